"""From a recorder's files and an AIS log to scored passages, and the parts of that."""

import csv
import json
import shutil
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.stats import chi2
from sklearn.metrics import roc_curve

import uabench_hf
from tests.support import port
from tests.support.port import Visit
from uabench_hf import UABenchError, ships
from uabench_hf.tasks.ship_noise.deployment import periods
from uabench_hf.tasks.ship_noise.deployment.detection import ClassTruth, hourly_rate
from uabench_hf.tasks.ship_noise.deployment.held_out import best_threshold, held_out_threshold
from uabench_hf.tasks.ship_noise.deployment.smoothing import smoothed
from uabench_hf.tasks.ship_noise.trained import TrainedModel

NEXT_WEEK = port.DAY + timedelta(days=7)


def smooth(text, least):
    """A letter is a window of one second, and a dot is background."""
    labels = np.array(list(text.encode()))
    return bytes(smoothed(labels, np.arange(len(text) + 1.0), least, b".").tolist()).decode()


@pytest.mark.parametrize(
    ("given_labels", "expected"),
    [
        (".........TTTTTTT.........", "........................."),
        (".....TTTTTTTT.....", ".....TTTTTTTT....."),
        (".........TTTT.TTFTT.........", ".........TTTTTTTTTT........."),
        ("TTTTTTTTFFFFF.........", "TTTTTTTT.............."),
        ("TTTTTTTTCCFFFFFFFF", "TTTTTTTTTFFFFFFFFF"),
        ("TTTTTTTTCCCCCFFFFFFFF", "TTTTTTTTCCCCCFFFFFFFF"),
        ("TTTTTFFFFFCCCCCC", "TTTTTFFFFFCCCCCC"),
        ("T......T......T", "..............."),
        ("TTF", "TTT"),
    ],
)
def test_smoothing_drops_short_runs_and_stretches_none(given_labels, expected):
    assert smooth(given_labels, 8) == expected


@given(
    strategies.lists(
        strategies.tuples(strategies.sampled_from("TF."), strategies.integers(1, 12)), min_size=1
    )
)
def test_smoothing_keeps_every_run_that_is_long_enough(runs):
    text = "".join(letter * length for letter, length in runs)
    result, at = smooth(text, 8), 0
    for letter, run in groupby(text):
        length = len(list(run))
        assert length < 8 or result[at : at + length] == letter * length
        at += length


_PERIODS = strategies.lists(
    strategies.tuples(strategies.integers(0, 40), strategies.integers(1, 9))
)


@given(_PERIODS, _PERIODS)
def test_periods_agree_with_sets_of_seconds(first, second):
    def seconds(rows):
        return {at for start, end in rows for at in range(int(start), int(end))}

    ours, others = ([(at, at + length) for at, length in each] for each in (first, second))
    joined, joined_others = periods.union(ours), periods.union(others)
    assert seconds(periods.within(joined, joined_others)) == seconds(ours) & seconds(others)
    assert seconds(periods.without(joined, joined_others)) == seconds(ours) - seconds(others)
    assert periods.overlap_s(joined, joined_others).sum() == len(seconds(ours) & seconds(others))


@pytest.mark.parametrize(
    ("passages", "found", "false_alarms"),
    [
        ([(900, 1150)], 1, 0),
        ([(100, 110), (1050, 1060), (1070, 1080)], 1, 1),
        ([(1000, 1900)], 1, 1),
        ([(0, 3600)], 2, 3),
        ([], 0, 0),
    ],
)
def test_what_is_found_and_what_is_a_false_alarm(passages, found, false_alarms):
    parts, scored = np.array([(1000.0, 1100), (2000, 2100)]), np.array([(0.0, 3600)])
    truth = ClassTruth(parts, np.arange(2), ["a", "b"], scored, periods.without(scored, parts))
    scores = truth.scores("tug", periods.union(passages))
    assert (scores["found"], scores["false_alarms_an_hour"]["value"]) == (found, false_alarms)


def test_the_hourly_interval_is_poissons_and_wider_for_a_burst():
    scored = np.array([(0.0, 18_000), (50_000, 68_000)])
    even = hourly_rate(np.array([1000.0, 5000, 9000, 51_000, 60_000]), scored)
    exact = chi2.ppf([0.025, 0.975], [10, 12]) / 2 / 10
    assert [even["value"], even["low"], even["high"]] == pytest.approx([0.5, *exact])
    assert hourly_rate(np.arange(5.0), scored)["high"] > 2 * even["high"]
    assert hourly_rate(np.zeros(0), scored)["high"] == pytest.approx(-np.log(0.025) / 10)


def test_the_threshold_is_the_best_point_of_the_roc_curve_with_groups_counting_equally():
    random = np.random.default_rng(0)
    groups = random.choice(12, 400, p=np.arange(1, 13) / 78)
    is_target = groups % 3 == 0
    scores = random.normal(is_target + groups / 10)
    chosen = best_threshold(scores, is_target, groups)
    false, hits, at = roc_curve(is_target, scores, sample_weight=1 / np.bincount(groups)[groups])
    best = (hits - false).argmax()
    assert (chosen.hit_rate, chosen.false_alarm_rate) == pytest.approx((hits[best], false[best]))
    assert ((scores >= chosen.value) == (scores >= at[best])).all()


def week(root, name, visits, minutes, **options):
    port.write_week(root / name, root / f"{name}.csv", visits, minutes, **options)
    place = {"log": root / f"{name}.csv", "position": port.POSITION, "radius_m": 500}
    uabench_hf.import_dataset("ais", root / name, name=name, data=root / "data", **place)


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    root = tmp_path_factory.mktemp("harbour")
    week(root, "first", port.TUGS_AND_FERRIES, 6)
    visits = [
        Visit(219_000_011, 52, 65, 115),  # across two files
        Visit(219_000_012, 52, 180, 240),  # two ships at once
        Visit(219_000_013, 60, 180, 240),
        Visit(219_000_014, 52, 540, 600),
    ]
    # One is in the log's gap, and one sends no AIS. A lost file parts the last two.
    unlogged = [Visit(0, 52, *times) for times in [(305, 355), (425, 475), (510, 540), (630, 660)]]
    week(root, "second", visits, 11, day=NEXT_WEEK, unlogged=unlogged, gap=range(4, 7), lost=[6])
    run = ships.assess("first", model="quick", data=root / "data", out=root / "run").path
    return SimpleNamespace(root=root, run=run, truth=root / "data/second-truth.csv")


def passages_in(out):
    def seconds(text):
        return (NEXT_WEEK.fromisoformat(text) - NEXT_WEEK).total_seconds()

    with Path(out, "passages.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [(row["label"], seconds(row["clock_start"]), seconds(row["clock_end"])) for row in rows]


def test_from_files_and_log_to_scored_passages(cli, harbour, tmp_path):
    command = ["ships", "predict", harbour.run, harbour.root / "second", "--out", tmp_path]
    printed = cli(*command, "--detect", "TUG", "--min-seconds", 45, "--truth", harbour.truth)
    assert "held-out groups" in printed.err and "no test" not in printed.out
    assert "found: 1 of 1" in printed.out and "False alarms: 1 in 0.09 hours" in printed.out
    found = [times for _, *times in passages_in(tmp_path) if not 170 < times[0] < 240]
    assert np.array(found) == pytest.approx(np.array([(65, 115), (305, 355), (425, 475)]), abs=2.5)
    curve = json.loads((tmp_path / "passage-scores.json").read_text())["curve"]
    # Of 270 s of free time, the 30 s after the lost file are too short for a passage.
    assert curve[0]["free_time_flagged"] == pytest.approx(240 / 270)
    assert curve[-1]["share_found"] == 0
    page = (tmp_path / "passages.html").read_text()
    assert "2024-05-08" in page and "08:00" in page and page.count("data:image/png") == 2

    assert "7 of 7 files are done" in cli(*command, "--min-seconds", 55).err
    assert [start for _, start, _ in passages_in(tmp_path) if not 170 < start < 240] == []
    assert not (tmp_path / "passage-scores.json").exists()


@pytest.fixture
def predict(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr("uabench_hf.api.ship_labelling.render_html", lambda sections: "")
    files = sorted((harbour.root / "second").iterdir())

    def labelled(numbers=(0, 1), run=harbour.run, **options):
        return ships.predict(run, [files[at] for at in numbers], out=tmp_path / "out", **options)

    return labelled


def test_a_passage_joins_across_two_commands(predict, tmp_path):
    predict([0], min_seconds=45)
    assert passages_in(tmp_path / "out") == []
    predict([1], min_seconds=45)
    assert passages_in(tmp_path / "out") == [
        ("tug", pytest.approx(65, abs=2.5), pytest.approx(115, abs=2.5))
    ]


@pytest.mark.parametrize(
    "sheet",
    [
        "start;end;label\n08.05.2024 10:01:05+02:00;08.05.2024 10:01:55+02:00;Tug",
        "file,start,end,label\nport_20240508T080000Z,65,90,tug\nport_20240508T080130Z,0,25,tug.",
    ],
)
def test_a_truth_by_clock_or_by_file_has_one_passage(predict, tmp_path, sheet):
    (tmp_path / "truth.csv").write_text(sheet)
    tug = predict(truth=tmp_path / "truth.csv", min_seconds=20).scores["classes"][-1]
    assert (tug["true_passages"], tug["found"], tug["false_alarms"]) == (1, 1, 0)
    assert tug["scored_hours"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("2024-05-09T08:01Z,2024-05-09T08:02Z,tug", "run from 2024-05-08"),
        ("2024-05-08T08:01Z,2024-05-08T08:02Z,towboat", "the model lacks: towboat"),
        ("2024-05-08 08:01,2024-05-08 08:02,tug", "label_time_zone"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused_before_any_work(predict, tmp_path, row, complaint):
    (tmp_path / "truth.csv").write_text(f"start,end,label\n{row}")
    with pytest.raises(UABenchError, match=complaint):
        predict(truth=tmp_path / "truth.csv", detect="tug", threshold=0.5)
    assert not (tmp_path / "out").exists()


def test_scores_on_training_audio_are_called_no_test(harbour, predict, tmp_path):
    truth, file = harbour.root / "data/first-truth.csv", min((harbour.root / "first").iterdir())
    assert "no test" in ships.predict(harbour.run, file, truth=truth, out=tmp_path).verdicts[1]


def test_a_training_file_is_known_though_no_row_was_cut_from_it(boats, tmp_path):
    run = ships.train("north", model="quick", data=boats.data, out=tmp_path / "run")
    name = uabench_hf.load("north", "train", data=boats.data)["source_file"][0]
    assert name not in set(run.to_pandas()["file"])
    renamed = shutil.copy(boats.root / "audio-north" / name, tmp_path / "other.wav")
    (tmp_path / "truth.csv").write_text("file,start,end,label\nother.wav,0,3,tug")
    scores = ships.predict(run.path, renamed, truth=tmp_path / "truth.csv", out=tmp_path).scores
    assert scores["training_recordings"] == 1


def test_a_sheet_of_classes_also_holds_for_passages_and_the_truth(harbour, predict, tmp_path):
    sheet = tmp_path / "classes.csv"
    sheet.write_text("label,class\nbackground,E\ntug,ship\npassengership,ship")
    task = {"classes": sheet, "folds": 2, "data": harbour.root / "data"}
    run = ships.train("first", model="quick", out=tmp_path / "run", **task).path
    [scores] = predict(run=run, truth=harbour.truth, min_seconds=20).scores["classes"]
    assert (scores["label"], scores["found"], scores["false_alarms"]) == ("ship", 1, 0)
    assert [label for label, *_ in passages_in(tmp_path / "out")] == ["ship"]


def test_weeks_of_another_front_end_give_a_detector(harbour, predict, tmp_path):
    place = {"position": port.POSITION, "radius_m": 500, "data": tmp_path / "data"}
    place |= {"sample_rate": 8000, "segment_seconds": 6}
    for name in ("first", "second"):
        audio, log = harbour.root / name, harbour.root / f"{name}.csv"
        uabench_hf.import_dataset("ais", audio, log=log, name=name, **place)
    run = ships.assess(["second", "first"], data=place["data"], out=tmp_path / "run")
    predict(run=run.path, detect="tug", min_seconds=30, reject=True)
    assert passages_in(tmp_path / "out") == [
        ("tug", pytest.approx(65, abs=5), pytest.approx(115, abs=5))
    ]
    rows = run.to_pandas().query("condition == 'probe:acoustic model'")
    column = np.argmax(rows.query("predicted == 'tug'")["scores"].iloc[0])
    scores = np.stack(rows["scores"])[:, column]
    expected = best_threshold(
        scores, (rows["label"] == "tug").to_numpy(), rows["group"].factorize()[0]
    )
    assert held_out_threshold(TrainedModel.at(run.path), "tug") == expected
