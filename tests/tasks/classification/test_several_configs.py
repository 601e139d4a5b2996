"""Experiments over several configs and sites."""

import numpy as np
import pytest
import soundfile
from sklearn.metrics import f1_score

import uabench_hf
from tests.support.own_models import Bands, Nearest
from tests.support.ship_runs import boat_sound, import_boats
from tests.support.spies import heard
from uabench_hf import UABenchError, ships
from uabench_hf.tasks.ship_noise.experiments import assess

KINDS = ["tug", "motorboat"] * 6
SHEET = "library,label,class\nbay,tug,slow\nbay,motorboat,fast\nfjord,slep,slow\nfjord,skiff,fast\n"


@pytest.fixture(scope="module")
def waters(tmp_path_factory):
    root = tmp_path_factory.mktemp("waters")
    import_boats(root, "bay", KINDS)
    sites = [f"pier {at // 4}" for at in range(12)]
    import_boats(root, "fjord", KINDS, ["slep", "skiff"] * 6, seed=1, site=sites)
    import_boats(root, "copy", KINDS[2:] + KINDS[:2], seed=0)  # much of it is the bay's audio
    import_boats(root, "tugs", ["tug"] * 4, seed=2)
    (root / "classes.csv").write_text(SHEET)
    return root


def train(waters, configs, out, **options):
    return ships.train(configs, data=waters / "data", out=out, **options)


def test_each_site_is_held_out_in_turn(waters, spy, tmp_path):
    task = {"classes": waters / "classes.csv", "group_by": "site", "folds": "all"}
    rows = train(waters, ["bay", "fjord"], tmp_path, model=spy, **task).to_pandas()
    sites = {"bay", "pier 0", "pier 1", "pier 2"}
    assert len(rows) == 24 and set(rows["site"]) == sites
    assert rows.groupby("fold")["site"].nunique().tolist() == [1] * 4
    assert set(rows[rows["site"] == "bay"]["config"]) == {"bay"}
    for fit, (_, tested) in zip(spy.fits, rows.groupby("fold"), strict=True):
        assert {*fit.train.sites, *fit.validation.sites} == sites - set(tested["site"])
    classes = list(spy.fits[0].train.classes)
    assert [classes[np.argmax(scores)] for scores in rows["scores"]] == list(rows["predicted"])


@pytest.mark.parametrize("task", [{}, {"folds": 3}, {"folds": "all", "group_by": "config"}])
def test_audio_in_two_configs_is_never_on_both_sides(task, waters, spy, tmp_path):
    import_boats(tmp_path, "bay", KINDS)
    import_boats(tmp_path, "more", KINDS * 2)  # the bay's twelve recordings, and twelve others
    import_boats(tmp_path, "other", KINDS, seed=5)
    run = train(tmp_path, ["bay", "more", "other"], tmp_path / "run", model=spy, **task)
    assert spy.fits and set(run.to_pandas()["config"]) == {"bay", "more", "other"}
    for fit in spy.fits:
        trained, validated = heard(fit.train.clips), heard(fit.validation.clips)
        assert fit.tested and fit.tested.isdisjoint(trained | validated)


def test_bad_input_is_refused_before_any_fit(waters, spy, tmp_path):
    def refusal(configs, **options):
        with pytest.raises(UABenchError) as error:
            train(waters, configs, tmp_path / "run", model=spy, **options)
        return str(error.value)

    (tmp_path / "short.csv").write_text(SHEET.replace("fjord,skiff,fast\n", ""))
    assert "'skiff'" in refusal(["bay", "fjord"], classes=tmp_path / "short.csv")
    assert "no label in common" in refusal(["bay", "fjord"])
    by_config = {"folds": "all", "group_by": "config"}
    assert "Holding out config bay leaves only tug" in refusal(["bay", "tugs"], **by_config)
    wide = {"name": "wide", "sample_rate": 32_000, "data": waters / "data"}
    (tmp_path / "audio/tug").mkdir(parents=True)
    soundfile.write(tmp_path / "audio/tug/0.wav", boat_sound("tug", 3, 0, 32_000), 32_000)
    uabench_hf.import_dataset("table", tmp_path / "audio", **wide)
    assert "wide: 3 s segments at 32 kHz" in refusal(["bay", "wide"])
    assert not spy.fits and not (tmp_path / "run").exists()


def test_an_assessment_takes_several_configs_and_thins_what_is_too_much(tmp_path, monkeypatch):
    for week in (1, 2):
        import_boats(tmp_path, f"week-{week}", KINDS[:6], seed=week, seconds=9)
    monkeypatch.setattr(assess, "MOST_SEGMENTS", 20)
    run = ships.assess(["week-1", "week-2"], data=tmp_path / "data", out=tmp_path / "run")
    counts = {"segments": 12, "recordings": 6, "groups": 6}  # two of each recording's five
    assert run.metrics["classes"] == {"motorboat": counts, "tug": counts}
    assert list(run.metrics["leakage"]) == ["segment", "recording", "config"]
    assert "one in 3 of each recording" in uabench_hf.render_report(run.path)
    with pytest.raises(UABenchError, match="only one in 3 segments, so it cannot be ranked"):
        uabench_hf.push_results(run.path, to="me/results", dry_run=True)


@pytest.mark.parametrize("group_by", ["recording", "config"])
def test_a_run_on_configs_with_different_classes_is_ranked_on_each(group_by, tmp_path):
    import_boats(tmp_path, "bay", KINDS[:6])
    for seed, name in enumerate(["port", "pier"], 1):
        import_boats(tmp_path, name, ["tug", "motorboat", "passenger"] * 3, seed=seed)
    task = {"model": Nearest(), "folds": 3, "group_by": group_by}
    run = train(tmp_path, ["bay", "port", "pier"], tmp_path / "run", **task)
    board = uabench_hf.leaderboard(run.path, data=tmp_path / "data")
    assert not board.set_aside
    rows = run.to_pandas()
    for entry in board.entries:
        own = rows[rows["config"] == entry["config"]]
        expected = f1_score(
            own["label"], own["predicted"], labels=own["label"].unique(), average="macro"
        )
        assert entry["macro_f1"] == pytest.approx(expected)
        assert entry["trained_on_benchmark"] == (group_by == "recording")
    assert len(board.entries) == 3


def test_transfer_on_all_leaves_out_only_what_the_model_heard(tmp_path):
    import_boats(tmp_path, "bay", KINDS)
    import_boats(tmp_path, "more", KINDS * 2)
    run = train(tmp_path, "bay", tmp_path / "run", model="quick", folds=2)
    task = {"targets": ["more"], "mapping": "auto", "data": tmp_path / "data"}
    moved = ships.transfer(run, split="all", out=tmp_path / "all", **task).to_pandas()
    assert sorted(moved["recording"]) == [f"{at:03d}" for at in range(12, 24)]


def test_runs_that_share_a_class_sheet_transfer_on_its_classes(waters, tmp_path):
    task = {"model": Nearest(), "classes": waters / "classes.csv"}
    runs = [train(waters, name, tmp_path / name, **task) for name in ("bay", "fjord")]

    def moved(out, runs=runs, **options):
        where = {"data": waters / "data", "out": tmp_path / out}
        return ships.transfer(runs, model=Nearest(), **where, **options).metrics

    assert moved("default") == moved("named", mapping=waters / "classes.csv")
    with pytest.raises(UABenchError, match="no shared classes under the mapping paper"):
        moved("paper", mapping="paper")
    # Here the sheet says nothing of a target, and here two runs disagree about the bay.
    assert moved("target", targets=["tugs", "copy"], split="all")["mapping"] == "paper"
    (tmp_path / "swapped.csv").write_text("label,class\ntug,fast\nmotorboat,slow\n")
    other = train(
        waters, "bay", tmp_path / "other", model="quick", classes=tmp_path / "swapped.csv"
    )
    with pytest.raises(UABenchError, match="no shared classes under the mapping paper"):
        moved("disagreeing", [*runs, other])


def test_on_the_frozen_split_the_papers_mapping_comes_before_a_class_sheet(tmp_path):
    (tmp_path / "speed.csv").write_text("label,class\ntug,slow\nmotorboat,fast\n")
    task = {"model": Nearest(), "classes": tmp_path / "speed.csv"}
    runs = []
    for seed, name in enumerate(["bay", "port"]):
        import_boats(tmp_path, name, KINDS[:6], seed=seed)
        runs.append(train(tmp_path, name, tmp_path / name, **task))
    for split, mapping in {"test": "paper", "all": "file speed.csv"}.items():
        where = {"data": tmp_path / "data", "out": tmp_path / split}
        moved = ships.transfer(runs, model=Nearest(), split=split, **where)
        assert moved.metrics["mapping"] == mapping


def test_a_run_of_several_configs_has_windows_and_transfers(waters, tmp_path):
    # The fjord gives only its tugs a class, and "tugs" is a third library.
    (tmp_path / "classes.csv").write_text(SHEET.replace("skiff,fast", "skiff,"))
    task = {"model": Nearest(), "classes": tmp_path / "classes.csv", "window": 6}
    run = train(waters, ["bay", "fjord"], tmp_path / "run", **task)
    tested = run.to_pandas()
    assert run.metrics["overall"]["by_window"]["n"] == len(tested)  # one segment a recording
    (tmp_path / "shared.csv").write_text(
        "label,shared_label\ntug,a\nslep,a\nmotorboat,b\nskiff,b\n"
    )
    task = {"model": Nearest(), "mapping": tmp_path / "shared.csv", "data": waters / "data"}
    moved = ships.transfer(run, targets=["tugs"], split="all", out=tmp_path / "moved", **task)
    evaluated = {each["target"]: each["evaluated"] for each in moved.metrics["directions"].values()}
    assert evaluated == {**tested["config"].value_counts(), "tugs": 4}


def test_runs_pair_on_the_same_segments_whatever_else_their_configs_hold(waters, tmp_path):
    alone = train(waters, "bay", tmp_path / "alone", model=Nearest(), folds=3)
    joined = train(waters, ["bay", "tugs"], tmp_path / "joined", model=Bands(), folds=3)
    assert uabench_hf.compare(joined, alone)["n"] == 12

    import_boats(tmp_path, "renamed", KINDS)
    again = train(tmp_path, "renamed", tmp_path / "again", model="quick", folds=2)
    assert uabench_hf.compare(again, alone)["difference"]["accuracy"]["value"] == 0
    import_boats(tmp_path, "bay", KINDS, seed=7)  # the same ids and labels, of other audio
    other = train(tmp_path, "bay", tmp_path / "other", model="quick", folds=2)
    with pytest.raises(UABenchError, match="same segments"):
        uabench_hf.compare(other, alone)


def test_a_finished_run_can_be_renamed_and_a_default_name_shows_its_options(waters, tmp_path):
    def name_after(**options):
        model = {"model": "tests/support/own_models.py:Bands", "model_options": {"power": 2}}
        run = train(waters, "bay", tmp_path, augments=["channel"], **model, **options)
        return run.metrics["seeds"]["42"]["model"]

    assert name_after() == "bay probe:Bands (power=2, augment channel)"
    assert name_after(name="mine") == name_after() == "mine"
    assert len(list(tmp_path.glob("predictions/*"))) == 1


def test_a_recording_of_unknown_day_is_in_no_fold(spy, tmp_path):
    days = ["2024-05-01"] * 4 + ["2024-05-02"] * 4 + [None] * 4
    import_boats(tmp_path, "port", KINDS, day=days)
    rows = train(tmp_path, "port", tmp_path / "run", model=spy, folds=2, group_by="day").to_pandas()
    assert sorted(rows["recording"]) == [f"{at:03d}" for at in range(8)]
    assert [len(fit.train) for fit in spy.fits] == [4, 4]


def test_background_needs_no_vessel_and_spellings_are_one_vessel(tmp_path):
    vessels = ["224123400", None, "224123400.0", None, "7", None, "8", None, None, None]
    import_boats(tmp_path, "port", KINDS[:10], ["tug", "Background"] * 5, vessel_id=vessels)
    run = train(tmp_path, "port", tmp_path / "run", model="quick", folds="all", group_by="vessel")
    groups = run.to_pandas().set_index("recording")["group"]
    assert "008" not in groups and len(groups) == 9
    assert groups["000"] == groups["002"] and groups.nunique() == 8


def test_no_command_gives_a_verdict_on_cuts_of_unknown_recordings(tmp_path):
    import_boats(tmp_path, "bay", KINDS)
    for at, kind in enumerate(KINDS * 4):
        (folder := tmp_path / "cuts" / kind).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"c_{at // 2}.wav", boat_sound(kind, 3, [9, at]), 16_000)
    data = tmp_path / "data"
    uabench_hf.import_dataset("table", tmp_path / "cuts", name="cuts", data=data)
    run = train(tmp_path, "bay", tmp_path / "run", model=Nearest())
    task = {"model": Nearest(), "mapping": "auto", "data": data}
    moved = ships.transfer(run, targets=["cuts"], out=tmp_path / "moved", **task)
    own, elsewhere = moved.metrics["directions"].values()
    assert "look like cuts" not in own["verdict"]["reason"]
    adapted = ships.adapt("bay", "cuts", methods=["oracle"], seeds=1, out=tmp_path / "a", **task)
    rows = moved.to_pandas()
    rows[rows["config"] == "cuts"][["id", "predicted"]].to_csv(tmp_path / "own.csv", index=False)
    outside = uabench_hf.score(
        predictions=tmp_path / "own.csv", config="cuts", data=data, out=tmp_path / "outside"
    )
    oracle = adapted.metrics["methods"]["oracle"]["overall"]
    for scores in (elsewhere, oracle, *outside.metrics["directions"].values()):
        assert scores["verdict"]["answer"] == "no_test"
        assert "look like cuts" in scores["verdict"]["reason"]
