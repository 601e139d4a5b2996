import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from tests.support.ship_runs import TONES_HZ, import_boats, with_defaults
from uabench_hf import ships
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.verdict import verdict_against_constant
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.folds import assign_folds
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import cross_validate

PAIR = ["tug", "motorboat"]


@pytest.fixture
def assess(cli, tmp_path):
    def invoke(*options, config="mine", data=tmp_path / "data", status=0):
        where = ("--data", data, "--out", tmp_path / "run")
        options = with_defaults({"--model": "quick"}, *options)
        return cli("ships", "assess", config, *where, *options, status=status)

    return invoke


def models_of(tmp_path):
    return json.loads((tmp_path / "run/metrics.json").read_text())["models"]


def test_the_default_is_the_acoustic_probe_but_a_stored_run_keeps_its_model(boats, tmp_path):
    new = ships.assess("north", data=boats.data, out=tmp_path / "new")
    assert new.metrics["models"]["probe:acoustic model"]["verdict"]["answer"] == "yes"
    stored = ships.assess("north", model="quick", data=boats.data, out=tmp_path / "stored").metrics
    assert ships.assess("north", data=boats.data, out=tmp_path / "stored").metrics == stored


def test_a_quick_model_and_one_from_elsewhere_beat_the_constant(assess, boats, trained, tmp_path):
    printed = assess("--with", trained.north.path, config="south", data=boats.data)
    assert printed.out.count("Does it beat the best constant answer? Yes") == 2
    assert "north coarse is right on" in printed.out and printed.out.count("| ---") == 7
    rows = [row for row in RunFolder(tmp_path / "run").rows() if row["condition"] == "north coarse"]
    expected = balanced_accuracy_score(
        *zip(*((r["label"], r["predicted"]) for r in rows), strict=True)
    )
    scores = models_of(tmp_path)["north coarse"]["by_segment"]
    assert (scores["n"], scores["balanced_accuracy"]["value"]) == (30, pytest.approx(expected))
    spectra = json.loads((tmp_path / "run/spectra.json").read_text())["models"]["north coarse"]
    np.testing.assert_allclose(spectra["yours"], spectra["training"], atol=1.5)


def test_shuffled_labels_are_no_success_and_clips_stay_home(assess, tmp_path):
    kinds = PAIR * 8
    labels = np.random.default_rng(0).permutation(kinds).tolist()
    import_boats(tmp_path, "mine", kinds, labels, seconds=6)
    printed = assess()
    assert "Yes" not in printed.out
    scores = models_of(tmp_path)["quick model"]
    assert scores["verdict"]["answer"] in ("no", "cannot_tell")
    assert (scores["by_recording"]["n"], scores["by_segment"]["n"]) == (16, 48)

    page = tmp_path / "run/report.html"
    assert "most confident mistakes" in page.read_text()
    assert "data:audio" not in page.read_text()
    assert not (tmp_path / "run/clips").exists()
    assess("--include-audio")
    assert "data:audio" in page.read_text()
    assess()
    assert "data:audio" not in page.read_text()


def test_recognising_recordings_does_not_pass_for_recognising_classes():
    """Each recording is unmistakable and its label is random: the trap of a split by segment."""
    random, groups = np.random.default_rng(1), np.repeat(np.arange(12), 5)
    names, claims = list(map(str, groups)), 0
    for _ in range(40):
        descriptions = random.normal(size=(12, 130))[groups] + 0.05 * random.normal(size=(60, 130))
        truth = random.permutation(np.arange(12) % 2)[groups]
        answers = cross_validate(descriptions, list(map(str, truth)), names)
        labels = GroupedLabels(truth, names, "01")
        claims += verdict_against_constant(labels, np.array(answers, int))["answer"] == "yes"
    assert claims <= 1


@pytest.mark.parametrize(
    ("kinds", "reason"),
    [
        (PAIR * 2, "4 recordings are too few to tell, even for a model with no errors. A test ne"),
        (["tug"] * 5, "there is too little data, with 5 recordings of 1 class."),
        (["tug"], "there is too little data, with 1 recording of 1 class."),
    ],
)
def test_too_little_data_gets_no_test(assess, tmp_path, kinds, reason):
    import_boats(tmp_path, "mine", kinds, seconds=9)
    printed = assess()
    assert f"No test was possible: {reason}" in printed.out
    assert "Yes" not in printed.out


def test_with_four_recordings_it_ranks_as_four_folds(assess, cli, tmp_path):
    import_boats(tmp_path, "mine", PAIR * 2, seconds=9)
    assess()
    printed = cli("leaderboard", tmp_path / "run", "--data", tmp_path / "data", "--json")
    (entry,) = json.loads(printed.out)["entries"]
    assert entry["protocol"].endswith("4 folds by recording")


def test_with_one_recording_there_is_nothing_to_rank(assess, cli, tmp_path):
    import_boats(tmp_path, "mine", ["tug"], seconds=9)
    assess()
    printed = cli("leaderboard", tmp_path / "run", "--data", tmp_path / "data", status=1)
    assert "mine has too little data to train and test" in printed.err


def test_a_rare_class_does_not_block_a_verdict_on_the_others(assess, tmp_path):
    import_boats(tmp_path, "mine", [*PAIR * 6, "passenger"])
    printed = assess()
    assert "is right on 12 of 13 recordings" in printed.out and "answer? Yes" in printed.out
    assert "That leaves out passenger, since a class needs 5 recordings" in printed.out


def test_grouping_by_vessel(assess, tmp_path):
    import_boats(tmp_path, "mine", PAIR * 6, vessel_id=[f"ship {at % 4}" for at in range(12)])
    assert "4 vessels occur in several groups" in assess().out
    (tmp_path / "run").rename(tmp_path / "by-recording")
    assert "4 vessels are too few to tell" in assess("--group-by", "vessel").out
    assert "does not say which day" in assess("--group-by", "day", status=1).err


def test_vessels_in_one_recording_stay_together(assess, tmp_path):
    vessels, parents = list("abcdefghijkl"), ["monday"] * 6 + ["tuesday"] * 6
    import_boats(tmp_path, "mine", PAIR * 6, vessel_id=vessels, parent=parents)
    printed = assess("--group-by", "vessel")
    assert "No test was possible" in printed.out
    assert "The 12 vessels make only 2 groups" in printed.out


def test_folds_keep_groups_whole_and_spread_each_class():
    labels = [*"aabb" * 5, *"cc" * 5]
    groups = [str(at // 2) for at in range(30)]
    folds = assign_folds(labels, groups)
    assert folds[::2].tolist() == folds[1::2].tolist()
    assert len(set(zip(labels, folds, strict=True))) == 15
    assert assign_folds(labels[::-1], groups[::-1]).tolist() == folds[::-1].tolist()


def test_a_model_that_heard_the_recordings_is_refused(assess, trained, tmp_path):
    import_boats(tmp_path, "mine", list(TONES_HZ) * 2, seed=0)
    assert "trained on none of them" in assess("--with", trained.north.path, status=1).err


def test_another_cut_of_a_heard_file_is_refused_too(assess, cli, tmp_path):
    import_boats(tmp_path, "first", PAIR * 2, seconds=4)
    cli("ships", "assess", "first", "--data", tmp_path / "data", "--out", tmp_path / "first")
    rows = "".join(f"{at:03d}.wav,{kind},0.5,4\n" for at, kind in enumerate(PAIR * 2))
    (tmp_path / "later.csv").write_text(f"file,label,start,end\n{rows}")
    sheet = ["--labels", tmp_path / "later.csv", "--data", tmp_path / "data", "--workers", 1]
    cli("import", "table", tmp_path / "audio-first", "--name", "mine", *sheet)
    assert "trained on none of them" in assess("--with", tmp_path / "first", status=1).err


def test_classes_recorded_on_their_own_days_get_a_caveat(assess, tmp_path):
    import_boats(tmp_path, "mine", PAIR * 2, day=["2024-05-01", "2024-05-02"] * 2)
    assert "recognising days" in assess().out


def test_a_mapping_sheet_joins_own_words_to_a_models(assess, trained, tmp_path):
    labels = ["<b>Schlepper</b>", "$Boot$"] * 6
    import_boats(tmp_path, "mine", PAIR * 6, labels, seed=7, shared={})
    assert "no shared classes" in assess("--with", trained.north.path, status=1).err
    sheet = tmp_path / "mapping.csv"
    sheet.write_text("label;shared_label\n<b>Schlepper</b>;tug\n$Boot$;small_fast_craft\n")
    assess("--with", trained.north.path, "--mapping", sheet)
    scores = models_of(tmp_path)["north coarse"]
    assert sorted(scores["groups_by_class"]) == sorted(set(labels))
    assert scores["restricted"]["by_recording"]["accuracy"]["value"] == 1
    assert "<b>Schlepper" not in (tmp_path / "run/report.html").read_text()


def test_assess_and_predict_need_no_torch(boats, tmp_path):
    script = """
import sys
from uabench_hf.cli import app
data, out, recording = sys.argv[1:]
app(["ships", "assess", "north", "--data", data, "--out", out], standalone_mode=False)
app(["ships", "predict", out, recording, "--out", out + "-labels"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    paths = [boats.data, tmp_path / "run", boats.root / "audio-south/002.wav"]
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "002.wav: tug 3.0 s" in done.stdout
