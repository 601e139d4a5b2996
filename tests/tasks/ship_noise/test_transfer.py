import json

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_score

from tests.support.ship_runs import TONES_HZ, import_boats
from uabench_hf.acoustics import front_end
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.ship_segments import segment_batches
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores import tested
from uabench_hf.tasks.ship_noise.trained import TrainedModel

LAKE_TO_SEA = Trial(
    condition="",
    model="m",
    source="lake",
    target="sea",
    answers={"ferry": "big", "skiff": "small", "noise": None},
    labels={"liner": "big", "cruiser": "big", "yacht": "small", "tug": "work"},
)


@pytest.fixture
def transfer(cli, boats, tmp_path):
    def invoke(*arguments, data=boats.data, status=0):
        where = ("--data", data, "--out", tmp_path / "run")
        return cli("ships", "transfer", *arguments, *where, status=status)

    return invoke


def score_direction(trial, rows):
    return tested.Tested(trial, [rows]).trial_scores


def random_rows(count, groups):
    random = np.random.default_rng(3)
    return [
        {
            "id": str(at),
            "config": "sea",
            "label": random.choice(list(LAKE_TO_SEA.labels)),
            "predicted": random.choice(list(LAKE_TO_SEA.answers)),
            "restricted": random.choice(["ferry", "skiff"]),
            "group": str(at % groups),
        }
        for at in range(count)
    ]


def test_scores_agree_with_scikit_learn():
    rows = random_rows(400, groups=20)
    scores = score_direction(LAKE_TO_SEA, rows)
    kept = [row for row in rows if row["label"] != "tug"]  # the source has no "work" class
    truth, shared = [LAKE_TO_SEA.labels[row["label"]] for row in kept], ["big", "small"]
    for field, own in (("restricted", scores["restricted"]), ("predicted", scores)):
        answers = [LAKE_TO_SEA.answers[row[field]] or "unmapped" for row in kept]
        assert own["accuracy"]["value"] == pytest.approx(accuracy_score(truth, answers))
        macro_f1 = f1_score(truth, answers, labels=shared, average="macro")
        assert own["macro_f1"]["value"] == pytest.approx(macro_f1)
        assert own["macro_f1"]["low"] < macro_f1 < own["macro_f1"]["high"]
    precisions = precision_score(truth, answers, labels=shared, average=None)
    assert [each["precision"] for each in scores["per_class"].values()] == pytest.approx(precisions)
    assert sum(row[-1] for row in scores["confusion"]) == answers.count("unmapped")
    assert scores["coverage"] == len(kept) / 400
    assert sum(scores["destinations"]["tug"].values()) == 400 - len(kept)
    constants = [f1_score(truth, [name] * len(truth), average="macro") for name in shared]
    assert scores["constant_macro_f1"] == pytest.approx(max(constants))


def test_intervals_count_recordings_and_not_segments():
    rows = random_rows(400, groups=20)
    once, often = (score_direction(LAKE_TO_SEA, rows * times)["accuracy"] for times in (1, 10))
    assert often == pytest.approx(once)
    assert score_direction(LAKE_TO_SEA, random_rows(400, groups=1))["accuracy"]["low"] is None


def test_every_ordered_pair_is_scored_with_the_sources_normalisation(
    transfer, trained, boats, tmp_path
):
    printed = transfer(trained.north.path, trained.south.path, "--json")
    directions = json.loads(printed.out)["directions"]
    assert list(directions) == [
        f"{source} coarse -> {target}"
        for source in ("north", "south")
        for target in ("north", "south")
    ]
    assert directions["north coarse -> south"]["coverage"] == pytest.approx(2 / 3)

    rows = RunFolder(tmp_path / "run").rows()
    model = TrainedModel.at(trained.north.path).load()
    scores = model.scores(np.concatenate(list(segment_batches(boats.south, "test"))))
    ids = boats.south.table("test", ["id"])["id"].to_pylist()
    across = {row["id"]: row for row in rows if row["condition"] == "north coarse -> south"}
    assert [across[each]["confidence"] for each in ids] == pytest.approx(scores.max(1), abs=1e-4)
    assert [across[each]["restricted"] for each in ids] == [
        ["motorboat", "passenger"][at] for at in scores[:, :2].argmax(axis=1)
    ]
    own = [row["predicted"] for row in rows if row["condition"] == "north coarse -> north"]
    assert own == [
        row["predicted"] for row in trained.north.rows() if row["condition"] == "seed-42"
    ]


def test_two_seeds_of_one_run_can_meet_a_config_without_a_model(transfer, trained):
    seeds = [trained.north.path / f"seed-{seed}" for seed in (42, 43)]
    printed = transfer(*seeds, "--target", "south", "--mapping", "wide")
    assert "north coarse (run-north/seed-43)" in printed.out
    assert "mapping wide" in printed.out


def test_one_library_is_not_a_transfer(transfer, trained):
    assert "needs two libraries" in transfer(trained.north.path, status=1).err


def test_no_shared_classes(transfer, trained, tmp_path):
    import_boats(tmp_path, "whales", ["tug"] * 4, ["orca", "fin"] * 2, seed=9, shared={})
    printed = transfer(trained.north.path, "--target", "whales", data=tmp_path / "data", status=1)
    assert "no shared classes under the mapping paper" in printed.err


def test_the_training_audio_under_another_name_is_not_a_target(transfer, trained, tmp_path):
    import_boats(tmp_path, "again", list(TONES_HZ) * 7, seed=0)
    printed = transfer(trained.north.path, "--target", "again", data=tmp_path / "data", status=1)
    assert "the model was trained on" in printed.err


def test_a_config_that_changed_since_training_is_refused(transfer, trained, tmp_path):
    import_boats(tmp_path, "north", list(TONES_HZ) * 3, seed=5)
    printed = transfer(trained.north.path, trained.south.path, data=tmp_path / "data", status=1)
    assert "trained on another north" in printed.err


def test_mismatched_front_ends(transfer, trained, monkeypatch):
    monkeypatch.setattr(front_end, "FRONT_END", front_end.FRONT_END | {"mel_bands": 64})
    printed = transfer(trained.north.path, trained.south.path, status=1)
    assert "mel_bands is 128, not 64" in printed.err
