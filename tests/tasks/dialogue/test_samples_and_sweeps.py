"""Finding a run's mistakes, and running several models on several configs."""

import json
import shutil

import numpy as np
import pytest
import soundfile

import uabench_hf
from tests.support.made_runs import made_rows, made_run, replies_naming
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.store.run_clips import kept_clip, kept_questions
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue import samples
from uabench_hf.tasks.dialogue.records import Records

MODELS = """
from pathlib import Path

class Counted:
    def __init__(self):
        self.log("load")

    def log(self, word):
        with Path(__file__).with_suffix(".log").open("a") as log:
            print(word, file=log)

    def identity(self):
        return {"name": "counted"}

    def reply(self, dialogues):
        self.log("reply")
        return ["A"] * len(dialogues)
"""


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


def test_a_good_models_few_mistakes_are_all_among_its_samples(tmp_path):
    rows = made_rows({"original": 1}, 10)
    for at, answer in {3: "HFM", 4: "LFM", 50: "cargo", 259: "CW"}.items():
        rows[at]["replies"] = replies_naming(rows[at]["label"], answer)
    chosen = samples.chosen_samples(made_run(tmp_path / "run", rows))
    assert set(chosen[:4]) == {rows[at]["id"] for at in (3, 4, 50, 259)}
    assert len(set(chosen)) == 39


def test_each_kind_of_confusion_has_a_sample(tmp_path):
    run = made_run(tmp_path / "run", made_rows({"original": 0.1}, 20))
    table = uabench_hf.open_run(run.path).to_pandas().fillna({"predicted_leaf": ""})
    kinds = table.set_index("id")[["label", "outcome", "predicted_leaf"]]
    chosen = kinds.loc[samples.chosen_samples(run)]
    assert 39 < len(chosen) == len(chosen.drop_duplicates()) == len(kinds.drop_duplicates())


def test_any_record_is_shown_with_what_the_model_was_given(cli, tiny_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(samples, "MOST_SAMPLES", 3)
    asked = {}

    class Listener:
        def reply(self, dialogues):
            asked.update({each.audio.tobytes(): each.messages[-1].text for each in dialogues})
            return ["?"] * len(dialogues)

    run = uabench_hf.run(
        Listener(), data=tiny_data, out="run", shuffle_options=True, controls=["noise"]
    )
    records = Records(open_config(LocalFolder(tiny_data), "tiny-eval"), "test")
    kept = kept_questions(RunFolder(run.path))
    sample = next(each for each in records.all if each.id in kept)
    other = next(each for each in records.all if not kept_clip(RunFolder(run.path), each.id))
    for record, data in ((sample, "nowhere"), (other, tiny_data)):
        shown = run.show(record.id, data=data)
        audio = soundfile.read(shown.clip, dtype="float32")[0]
        assert np.array_equal(audio, records.audio(record))
        assert shown.dialogue == [("Question 1", asked[audio.tobytes()]), ("Reply 1", "?")]
    printed = cli("show", "run", other.id, "--data", tiny_data)
    assert f"True: {other.leaf}. Predicted: gated." in printed.out
    cli("show", "run", other.id, "--data", tiny_data, "--condition", "noise", "--out", "n.wav")
    assert soundfile.read("n.wav", dtype="float32")[0].tobytes() in asked

    alone = cli("show", "run", other.id, "--json")
    assert json.loads(alone.out)["dialogue"] == [["Reply 1", "?"]] and "--data" in alone.err
    assert "Did you mean" in cli("show", "run", other.id + "x", status=1).err
    assert ".wav or .flac" in cli("show", "run", other.id, "--out", "a.mp3", status=1).err
    assert "original, noise" in cli("show", "run", other.id, "--condition", "swap", status=1).err
    (tmp_path / f"{sample.id}.flac").write_text("mine")
    assert "Nothing was written" in cli("show", "run", sample.id, status=1).err


def test_a_sweep_loads_each_model_once_and_resumes(cli, tiny_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_data, "uabench")
    index = json.loads((tmp_path / "uabench/configs.json").read_text())
    twin = next(each for each in index["configs"] if each["name"] == "tiny-eval")
    index["configs"].append(twin | {"name": "twin", "digest": "e" * 64})
    (tmp_path / "uabench/configs.json").write_text(json.dumps(index))
    shutil.copytree("uabench/tiny-eval", "uabench/twin")
    (tmp_path / "m.py").write_text(MODELS)
    where = ["--config", "tiny-eval", "--config", "twin", "--out", "runs"]

    failed = cli("run", "rando", "m.py:Counted", *where, status=1).err
    assert "2 of 4 runs failed" in failed and "tiny-eval/rando, twin/rando: Unknown" in failed
    log = (tmp_path / "m.log").read_text().split()
    assert log.count("load") == 1
    stored = {path: path.read_bytes() for path in tmp_path.glob("runs/*/m.py*/predictions/*")}
    printed = cli("run", "m.py:Counted", "random", *where).out
    assert printed.startswith("# 2 models on 2 configs")
    cli("run", "m.py:Counted", "--config", "twin", "--out", "runs/twin/m.py-Counted")
    assert (tmp_path / "m.log").read_text().split().count("load") == 3
    # The model is asked again about stored dialogues, and no row is added for that.
    now = {path: path.read_bytes() for path in tmp_path.glob("runs/*/m.py*/predictions/*")}
    assert len(stored) == 2 and now == stored

    entries = json.loads(cli("leaderboard", "runs", "runs/twin", "--json").out)["entries"]
    assert {entry["submission"] for entry in entries} == {
        f"{config}/{model}"
        for config in ("tiny-eval", "twin")
        for model in ("m.py-Counted", "random")
    }
    assert len(entries) == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["random", "constant", "--name", "a"], "one --name for each"),
        (["random", "constant", "--name", "a b", "--name", "A/B"], "share the folder"),
        (["random", "--config", "tiny-eval", "--config", "none"], "no config 'none'"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(cli, tiny_data, tmp_path, arguments, cause):
    assert cause in cli("run", *arguments, "--data", tiny_data, "--out", tmp_path, status=1).err
    assert not list(tmp_path.iterdir())
