"""What release 0.2 added to format 1 must open in every later one. Never regenerate these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import uabench_hf
from tests.support.stored import assert_keeps

DATA = Path(__file__).parent / "data"
FIXTURES = DATA / "release-0.2"
OWN_MODEL = f"{Path(__file__).parent / 'support' / 'own_models.py'}:Nearest"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "release-0.2")


@pytest.mark.parametrize("config", ["north", "north-field"])
def test_configs_open_whole(stored, config):
    splits = uabench_hf.load(config, data=stored / "dataset")
    assert splits.num_rows == {"train": 2, "validation": 2, "test": 2}
    assert all(np.ptp(row["audio"]["array"]) > 0.01 for rows in splits.values() for row in rows)


@pytest.mark.parametrize("name", sorted(path.name for path in (FIXTURES / "runs").iterdir()))
def test_runs_score_as_they_did(stored, name):
    run = stored / "runs" / name
    assert_keeps(json.loads((run / "metrics.json").read_text()), uabench_hf.open_run(run).metrics)


@pytest.mark.parametrize(
    ("name", "options", "label"),
    [
        ("ships-folds", [], "large"),
        ("ships-assess", [], "passenger"),
        ("ships-own", ["--model", OWN_MODEL], "passenger"),
    ],
)
def test_stored_models_still_label_audio(stored, cli, name, options, label):
    recording = DATA / "format-1" / "north-audio" / "passenger" / "0.flac"
    run = stored / "runs" / name
    printed = cli("ships", "predict", run, recording, *options, "--out", stored, "--json")
    assert json.loads(printed.out)[0]["seconds"] == {label: 3}


def test_a_stored_model_detects_and_rejects_given_a_threshold(stored, cli):
    recording = DATA / "format-1" / "north-audio" / "passenger" / "0.flac"
    (stored / "truth.csv").write_text("file,start,end,label\n0.flac,0,3,passenger")
    command = ["ships", "predict", stored / "runs/ships-assess", recording, "--out", stored / "out"]
    command += ["--detect", "passenger", "--reject", "--truth", stored / "truth.csv"]
    assert "Give one with --threshold" in cli(*command, status=1).err
    printed = cli(*command, "--threshold", 0.5).out
    assert "found: 1 of 1" in printed and "no test" in printed


def test_a_damaged_shard_stops_the_leaderboard_and_blames_no_entry(stored):
    next((stored / "dataset" / "north").glob("*/train-*")).write_bytes(b"damaged")
    with pytest.raises(uabench_hf.UABenchError, match=r"^Cannot read the shard"):
        uabench_hf.leaderboard(stored / "runs" / "ships-folds", data=stored / "dataset")


def test_a_damaged_description_stops_the_leaderboard_and_blames_no_entry(stored):
    path = stored / "dataset" / "configs.json"
    index = json.loads(path.read_text())
    next(each for each in index["configs"] if each["name"] == "north-field")["classes"].reverse()
    path.write_text(json.dumps(index))
    with pytest.raises(uabench_hf.UABenchError, match=r"^The classes of north-field"):
        uabench_hf.leaderboard([*(stored / "submissions").iterdir()], data=stored / "dataset")


def test_leaderboard_entries_still_rank(stored, cli):
    entries = sorted((stored / "submissions").iterdir())
    printed = cli("leaderboard", *entries, "--data", stored / "dataset").out
    assert all(name in printed for name in ("random", "quick", "probe:acoustic"))
    assert "set aside" not in printed.lower()
