"""Folds, views, windows, controls, confounds, comparisons and in-library leaderboard entries."""

import csv
import json
from importlib.resources import files

import numpy as np
import pytest
import soundfile
from scipy.signal import welch
from sklearn.metrics import accuracy_score

import uabench_hf
from tests.support.own_models import Bands, Nearest
from tests.support.ship_runs import TONES_HZ, boat_sound, import_boats
from uabench_hf import UABenchError, ships
from uabench_hf.acoustics.draws import Draws
from uabench_hf.dataset_scripts.ships.published_splits import published_split
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import open_config, open_folder
from uabench_hf.tasks.classification.conditions import Scene
from uabench_hf.tasks.classification.controls import CONTROLS
from uabench_hf.tasks.classification.folds import assign_folds, validation_groups
from uabench_hf.tasks.classification.pooling import windows_of
from uabench_hf.tasks.classification.segments import read_segments

XIE9_TEST = {9, 13, 20, 24, 27, 35, 42, 48, 50, 55, 57, 62, 65, 71, 72, 75, 78, 83, 87, 92, 95}

pytestmark = pytest.mark.usefixtures("no_pages")


class Coin:
    """Answers by the last digits of a sample, which say nothing."""

    def fit(self, train, validation, seed):
        self.classes = len(train.classes)

    def scores(self, clips):
        return np.eye(self.classes)[[int(abs(clip[9]) * 1e5) % self.classes for clip in clips]]


@pytest.fixture(scope="module")
def shipsear(tmp_path_factory):
    """DS3500's layout with generated sound: a clip of each recording, and all of recording 9."""
    root = tmp_path_factory.mktemp("shipsear")
    listing = files("uabench_hf.dataset_scripts.ships") / "shipsear_recordings.csv"
    folders = {"passengers": "2_0", "motorboat": "1_0", "pilot_ship": "1_1", "roro": "3_1"}
    sounds = {"passengers": "passenger", "roro": "tug"}
    numbered = dict.fromkeys(folders, 0)
    for row in csv.DictReader(listing.read_text().splitlines()):
        if folder := folders.get(label := row["label"]):
            clips = int(row["seconds"]) // 5
            (root / folder).mkdir(exist_ok=True)
            for at in range(clips if row["id"] == "9" else 1):
                sound = boat_sound(sounds.get(label, "motorboat"), 5, [int(row["id"]), at])
                soundfile.write(
                    root / folder / f"{folder}_{numbered[label] + at + 1}.wav", sound, 16_000
                )
            numbered[label] += clips
    uabench_hf.import_dataset("shipsear", root, data=root / "data", workers=1)
    return root / "data"


def test_five_classes_by_vessel_share_their_folds_between_models(shipsear, tmp_path, cli):
    task = {"classes": "five", "folds": 3, "group_by": "vessel", "data": shipsear}
    good, coin = (
        ships.train("shipsear", model=model, out=tmp_path / name, **task)
        for name, model in (("good", Bands()), ("coin", Coin()))
    )
    rows = good.to_pandas()
    assert set(rows["label"]) == {"C", "D"}  # no vessel of class B is known
    assert rows[["id", "fold"]].equals(coin.to_pandas()[["id", "fold"]])
    vessels = {
        s.id: s.vessel for s in read_segments(open_config(open_folder(shipsear), "shipsear"))
    }
    assert rows.groupby(rows["id"].map(vessels))["fold"].nunique().max() == 1

    accuracies = [run.metrics["over_seeds"]["accuracy"]["mean"] for run in (good, coin)]
    difference = uabench_hf.compare(good, coin)["difference"]["accuracy"]
    assert difference["value"] == pytest.approx(accuracies[0] - accuracies[1])
    assert "score alike on every vessel" in cli("compare", coin.path, coin.path).out
    printed = cli("score", coin.path).out
    assert "Yes" not in printed and "leaves nothing of B" in printed
    assert "take C (passengers) for D (ocean" in printed

    other = ships.train("shipsear", model=Bands(), out=tmp_path / "other", data=shipsear)
    with pytest.raises(UABenchError, match="same segments and classes"):
        uabench_hf.compare(good, other)
    printed = cli("leaderboard", coin.path, good.path, other.path, "--data", shipsear, "--json")
    board = json.loads(printed.out)
    assert not board["set_aside"]
    ranked = [
        (e["rank"], e["accuracy"]) for e in board["entries"] if "3 folds by vessel" in e["protocol"]
    ]
    assert ranked == [(1, accuracies[0]), (2, accuracies[1])] and len(board["entries"]) == 3


def test_xie9_tests_its_own_recordings_in_windows(shipsear, tmp_path):
    run = ships.train(
        "shipsear", model=Nearest(), split="xie9", window=30, data=shipsear, out=tmp_path
    )
    rows, scores = run.to_pandas(), run.metrics["seeds"]["42"]
    assert set(rows["recording"].astype(int)) <= XIE9_TEST
    assert "pilot_ship" not in scores["per_class"]
    # Recording 9 lasts 60 s, which makes three windows, and each other is one short window.
    assert scores["by_window"]["n"] == scores["by_recording"]["n"] + 2
    assert scores["by_recording"]["n"] == rows["recording"].nunique()


def test_zhu_is_the_published_split(samples):
    info = ConfigInfo.model_construct(name="d", settings={"library": "deepship", "layout": "full"})
    for part in ("train", "test"):
        paths = (samples / f"ships/deepship/zhu_split/{part}.txt").read_text().split()
        keys = [path.removeprefix("DeepShip/").removesuffix(".wav") for path in paths]
        assert set(map(published_split(info, "zhu").is_test, keys)) == {part == "test"}


def test_windows_overlap_by_half_and_stop_at_a_gap():
    starts_s = [*np.arange(0, 27.1, 1.5), *np.arange(100, 104, 1.5)]
    rows = [
        {"config": "c", "label": "a", "group": "g", "start_s": at, "end_s": at + 3}
        for at in starts_s
    ]
    windows = [(own[0]["start_s"], own[-1]["start_s"]) for own in windows_of(rows, 12)]
    assert windows == [(0, 9), (4.5, 15), (10.5, 21), (16.5, 27), (100, 103)]


def test_validation_takes_a_sixth_of_the_groups_and_spares_rare_classes():
    labels, groups = ["rare", *"ab" * 11, "a"], [str(at) for at in range(24)]
    assert list(assign_folds(labels, groups, 5, 1)) != list(assign_folds(labels, groups, 5, 2))
    for seed in range(20):
        chosen = validation_groups(labels, groups, seed)
        assert len(chosen) == 4 and "0" not in chosen


def test_a_sheet_of_classes_as_people_save_it(boats, tmp_path):
    def train(text):
        (tmp_path / "c.csv").write_text(text)
        where = {"data": boats.data, "out": tmp_path / "run"}
        return ships.train("north", model=Bands(), classes=tmp_path / "c.csv", **where)

    with pytest.raises(UABenchError, match=r"(?s)needs a row for every label.*Did you mean 'tugg'"):
        train("label,class\nmotorboat,small\npassenger,big\ntugg,big\n")
    run = train("My classes\n\nLabel;Class\nMotorboat;small\n;\nPASSENGER;Big\ntug; big\n")
    assert list(run.metrics["seeds"]["42"]["per_class"]) == ["small", "Big"]
    moved = ships.transfer(
        run, model=Bands(), targets=["south"], data=boats.data, out=tmp_path / "t"
    )
    assert moved.metrics["directions"]["north probe:Bands -> north"]["accuracy"]["value"] == 1


def test_each_control_changes_one_thing():
    clip = boat_sound("passenger", 3, 0) + 0.01
    changed = {
        each.name: each.change(clip.astype(np.float32), Scene(16_000, Draws(0), "000"))
        for own in CONTROLS.values()
        for each in own
    }
    np.testing.assert_allclose(changed.pop("dc") - clip, 3 * clip.std(), rtol=1e-4)
    for each in changed.values():
        assert (each.mean(), each.std()) == pytest.approx((clip.mean(), clip.std()), rel=1e-3)
    gain_db = 10 * np.log10(welch(changed["tilt"])[1] / welch(clip)[1])
    assert gain_db[96] - gain_db[48] == pytest.approx(-3, abs=0.1)
    for snr_db in (20, 10, 0):
        share = np.corrcoef(clip, changed[f"noise-{snr_db}db"])[0, 1] ** 2
        assert 10 * np.log10(share / (1 - share)) == pytest.approx(snr_db, abs=1.5)
    assert abs(np.corrcoef(clip, changed["channel"])[0, 1]) < 0.9


def test_controls_are_paired_and_can_be_added_to_a_finished_run(boats, tmp_path, cli):
    class Mean(Nearest):
        def scores(self, clips):  # an offset makes it answer the first class
            return super().scores(clips) + np.outer(
                [1e4 * (c.mean() > 0.1) for c in clips], [1, 0, 0]
            )

    task = {"model": Mean(), "folds": 2, "data": boats.data, "out": tmp_path}
    ships.train("north", **task)
    fitted_ns = (tmp_path / "seed-42-fold-1/model.safetensors").stat().st_mtime_ns
    controls = ships.train("north", controls=["dc"], **task).metrics["seeds"]["42"]["controls"]
    assert (tmp_path / "seed-42-fold-1/model.safetensors").stat().st_mtime_ns == fitted_ns
    loss = controls["dc"]["difference"]["accuracy"]
    assert loss["value"] == pytest.approx(2 / 3) and loss["low"] > 0 and loss["p_value"] < 0.001
    assert "Is that a loss? Yes" in cli("score", tmp_path).out
    assert "a DC offset of 3 times" in cli("report", tmp_path).out
    with pytest.raises(UABenchError, match="holds another run"):
        ships.train("north", **task)


@pytest.mark.parametrize("fact", ["sample rate", "DC offset", "level", "day", None])
def test_a_fact_that_predicts_the_class_is_named_in_the_verdict(fact, tmp_path, cli):
    rows = ["file,label,day"]
    for at in range(14):
        odd = dict.fromkeys(["sample rate", "DC offset", "level", "day"], 0) | {fact: at % 2}
        rate_hz = 16_000 - 8_000 * odd["sample rate"]
        noise = np.random.default_rng(at).normal(0, 0.05 + 0.1 * odd["level"], 3 * rate_hz)
        soundfile.write(tmp_path / f"{at}.wav", noise + 0.02 * odd["DC offset"], rate_hz)
        rows.append(f"{at}.wav,{'ab'[at % 2]},2024-05-0{1 + odd['day']}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    data = ["--data", tmp_path / "data"]
    cli("import", "table", tmp_path, "--labels", tmp_path / "labels.csv", "--name", "n", *data)
    verdict = cli("ships", "assess", "n", *data, "--out", tmp_path / "run").out
    assert verdict.count(" alone (") == (fact is not None)
    assert fact is None or f"{fact} alone (100.0)" in verdict


def test_a_config_without_sample_rates_still_works(tmp_path, cli):
    import_boats(tmp_path, "old", ["tug", "motorboat"] * 3)
    index = json.loads((path := tmp_path / "data/configs.json").read_text())
    del index["configs"][0]["statistics"]["sample_rates_hz"]
    path.write_text(json.dumps(index))
    run = ships.assess("old", data=tmp_path / "data", out=tmp_path / "run")
    assert "does not record: sample rate, day" in cli("report", run.path).out


def test_leakage_rows_show_what_recognising_a_recording_is_worth(tmp_path, cli):
    for at in range(12):  # each has a tone of its own, and a label that means nothing
        tone = 0.1 * np.sin(2 * np.pi * (200 + 230 * at) * np.arange(9 * 16_000) / 16_000)
        (tmp_path / "audio" / "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
        sound = tone + 0.1 * boat_sound("tug", 9, at)
        soundfile.write(tmp_path / "audio" / "ab"[at % 2] / f"{at}.wav", sound, 16_000)
    uabench_hf.import_dataset("table", tmp_path / "audio", name="t", data=tmp_path / "data")
    run = ships.assess("t", data=tmp_path / "data", out=tmp_path / "run")
    leakage = run.metrics["leakage"]
    assert (
        leakage["segment"]["accuracy"]["value"]
        > 0.9
        > 0.6
        > leakage["recording"]["accuracy"]["value"]
    )
    assert "segments at random (leaks)" in cli("report", run.path).out


def test_one_shared_class_is_no_result_and_is_not_ranked(tmp_path, cli):
    import_boats(tmp_path, "ferries", ["tug", "passenger"] * 4)
    import_boats(tmp_path, "port", list(TONES_HZ) * 4, seed=1)
    data = ["--data", tmp_path / "data"]
    cli("ships", "train", "ferries", "--model", "quick", *data, "--out", tmp_path / "run")
    transfer = ["ships", "transfer", tmp_path / "run", "--target", "port", *data, "--out"]
    printed = cli(*transfer, tmp_path / "one").out
    assert "no classification result" in printed and "--mapping wide" in printed
    assert "Yes" not in printed
    board = json.loads(cli("leaderboard", tmp_path / "one", *data, "--json").out)
    assert [entry["config"] for entry in board["entries"]] == ["ferries"]
    assert "no classification result" in board["set_aside"][0]["reason"]
    # Two test recordings are right, and too few to show it.
    assert (
        "No test was possible: 2 recordings are too few"
        in cli(*transfer, tmp_path / "two", "--mapping", "wide").out
    )


def test_out_of_fold_predictions_are_self_reported_and_checked(boats, tmp_path, cli):
    own = ships.train("north", model=Coin(), folds=3, data=boats.data, out=tmp_path / "own")
    rows = own.to_pandas()
    rows[["id", "predicted", "fold"]].to_csv(tmp_path / "mine.csv", index=False)
    score = [
        "score",
        "--predictions",
        tmp_path / "mine.csv",
        "--config",
        "north",
        "--data",
        boats.data,
    ]
    printed = cli(*score, "--out", tmp_path / "run").out
    assert "mine (self-reported)" in printed and "3 folds by recording" in printed
    scores = uabench_hf.open_run(tmp_path / "run").metrics["seeds"]["42"]
    assert scores["accuracy"]["value"] == accuracy_score(rows["label"], rows["predicted"])
    assert uabench_hf.compare(own, tmp_path / "run")["difference"]["accuracy"]["value"] == 0
    good = ships.train("north", model=Nearest(), folds=3, data=boats.data, out=tmp_path / "good")
    assert "Nearest better than mine? Yes" in cli("compare", good.path, tmp_path / "run").out

    rows[["id", "predicted"]].to_csv(tmp_path / "mine.csv", index=False)
    printed = cli(*score, "--out", tmp_path / "unstated").out
    assert "unstated folds" in printed and "hold only if" in printed
    board = cli("leaderboard", own.path, tmp_path / "unstated", "--data", boats.data, "--json")
    assert len({entry["protocol"] for entry in json.loads(board.out)["entries"]}) == 2

    config = import_boats(tmp_path, "long", ["tug", "motorboat"] * 3, seconds=6)
    lines = [f"{each.id},tug,{at % 2}" for at, each in enumerate(read_segments(config))]
    (tmp_path / "mine.csv").write_text("\n".join(["id,prediction,fold", *lines]))
    where = ["--config", "long", "--data", tmp_path / "data", "--out", tmp_path / "leak"]
    assert "several folds share 6," in cli(*score[:3], *where, status=1).err


def test_a_mapping_is_used_within_one_library(boats, tmp_path):
    lines = [f"{each.id},{each.label}" for each in read_segments(boats.north, ["test"])]
    (tmp_path / "mine.csv").write_text("\n".join(["id,prediction", *lines]))
    where = {"config": "north", "data": boats.data, "out": tmp_path / "run"}
    run = uabench_hf.score(predictions=tmp_path / "mine.csv", mapping="paper", **where)
    [scores] = run.metrics["directions"].values()
    assert set(scores["per_class"]) == {"small_fast_craft", "passenger_ship"}


@pytest.mark.parametrize("experiment", [ships.train, ships.assess])
def test_a_damaged_row_is_refused_and_never_dropped(experiment, boats, tmp_path):
    experiment("north", model="quick", data=boats.data, out=tmp_path)
    [part] = tmp_path.glob("predictions/*")
    first, *rest = part.read_text().splitlines(keepends=True)
    for change, message in (
        (("label", "barge"), "Unknown class of north 'barge'"),
        (("group", None), "group: Field required"),
    ):
        row = {k: v for k, v in (json.loads(first) | dict([change])).items() if v is not None}
        part.write_text("".join([json.dumps(row) + "\n", *rest]))
        with pytest.raises(UABenchError, match=message):
            _ = uabench_hf.open_run(tmp_path).metrics


def test_a_ship_config_is_pictured_only_if_asked(boats, tmp_path, cli):
    describe = ["report", "--config", "north", "--data", boats.data]
    [result] = json.loads(cli(*describe, "--json").out)
    assert (result["classes"]["tug"]["recordings"], result["classes"]["tug"]["minutes"]) == (
        10,
        0.5,
    )
    assert "no recording is pictured" in cli(*describe).out
    cli(*describe, "--include-audio", "--out", tmp_path / "north.md")
    assert len(list(tmp_path.glob("north-figures/north-lofar-demon-*"))) == 3
