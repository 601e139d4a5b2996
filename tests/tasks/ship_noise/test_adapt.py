import json
from dataclasses import replace

import pytest

from tests.support.ship_runs import FAST, import_boats, with_defaults
from uabench_hf.tasks.classification import sources as task


@pytest.fixture
def adapt(cli, boats, backbone, tmp_path):
    def invoke(*arguments, data=boats.data, out="run", status=0):
        where = ("--data", data, "--backbone", backbone, "--out", tmp_path / out)
        options = with_defaults({**FAST, "--epochs": 2, "--seeds": 42}, *arguments)
        return cli("ships", "adapt", *options, *where, status=status)

    return invoke


def weights_of(run):
    return {path.parent.name: path.read_bytes() for path in run.glob("*/model.safetensors")}


def tensors_of(run):
    # The header's metadata comes in no fixed order.
    return {
        name: content[8 + int.from_bytes(content[:8], "little") :]
        for name, content in weights_of(run).items()
    }


def test_target_labels_reach_only_the_oracle(adapt, tmp_path, monkeypatch):
    metrics = json.loads(adapt("north", "south", "--json").out)
    assert list(metrics["methods"]) == ["source-only", "adabn", "coral", "mmd", "oracle"]
    assert set(metrics["methods"]["mmd"]["seeds"]["42"]["per_class"]) == {
        "small_fast_craft",
        "passenger_ship",
    }
    read, swap = (
        task.read_segments,
        {"motorboat": "passenger", "passenger": "motorboat", "tug": "tug"},
    )

    def with_swapped_target_labels(config, splits=None):
        if config.info.name == "north":
            return read(config, splits)
        return [replace(each, label=swap[each.label]) for each in read(config, splits)]

    monkeypatch.setattr(task, "read_segments", with_swapped_target_labels)
    printed = adapt("north", "south", out="swapped")
    true, swapped = tensors_of(tmp_path / "run"), tensors_of(tmp_path / "swapped")
    assert len(set(true.values())) == 4
    assert [name for name in true if true[name] != swapped[name]] == ["oracle-seed-42"]
    assert "hyperparameters are ours" in printed.out


@pytest.mark.parametrize("method", ["coral", "mmd"])
def test_each_penalty_moves_the_weights(adapt, tmp_path, method):
    for weight in ("0", "50"):
        adapt("north", "south", "--method", method, f"--{method}-weight", weight, out=weight)
    assert tensors_of(tmp_path / "0") != tensors_of(tmp_path / "50")


def test_what_cannot_be_adapted_is_named(adapt, tmp_path):
    kinds, data = ["tug", "passenger"] * 3, tmp_path / "data"
    import_boats(tmp_path, "ferries", kinds)
    import_boats(tmp_path, "port", kinds, seed=1)
    import_boats(tmp_path, "whales", kinds, ["orca", "fin"] * 3, seed=2, shared={})
    assert "no shared classes" in adapt("port", "whales", data=data, status=1).err
    assert "share only passenger_ship" in adapt("port", "ferries", data=data, status=1).err
    assert "needs two libraries" in adapt("north", "north", status=1).err
    assert "Did you mean 'coral'" in adapt("north", "south", "--method", "corral", status=1).err


def test_two_configs_of_the_same_recordings_are_refused(cli, tmp_path, backbone):
    import_boats(tmp_path, "one", ["passenger", "motorboat"] * 6)
    import_boats(tmp_path, "two", ["passenger", "motorboat"] * 3)
    where = ["--backbone", backbone, "--data", tmp_path / "data", "--out", tmp_path / "run"]
    assert "no audio in common" in cli("ships", "adapt", "one", "two", *where, status=1).err
