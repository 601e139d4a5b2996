"""A splitter, an augmentation and a classifier are each one new file and one line."""

from tests.support.last_day_splitter import last_day
from tests.support.reversal_augmentation import REVERSAL
from tests.support.ship_runs import import_boats
from tests.support.spies import heard
from uabench_hf import ships
from uabench_hf.model_adapters.registry import CLASSIFIERS
from uabench_hf.tasks.classification.augmentations import AUGMENTATIONS
from uabench_hf.tasks.classification.splitters import SPLITTERS

KINDS = ["tug", "motorboat"] * 4


def test_a_splitter(tmp_path, monkeypatch, cli):
    monkeypatch.setitem(SPLITTERS, "last-day", last_day)
    import_boats(tmp_path, "port", KINDS, day=[f"2024-05-0{1 + at // 2}" for at in range(8)])
    where = ["--data", tmp_path / "data", "--out", tmp_path / "run"]
    printed = cli("ships", "train", "port", "--model", "quick", "--split", "last-day", *where)
    assert "split last-day" in printed.out
    run = ships.train("port", model="quick", split="last-day", data=where[1], out=where[3])
    assert list(run.to_pandas()["recording"]) == ["006", "007"]


def test_an_augmentation(tmp_path, monkeypatch, spy):
    monkeypatch.setitem(AUGMENTATIONS, "reversal", [REVERSAL])
    import_boats(tmp_path, "port", KINDS)
    ships.train(
        "port", model=spy, augments=["reversal"], data=tmp_path / "data", out=tmp_path / "r"
    )
    [fit] = spy.fits
    originals = fit.train.clips[: len(fit.train) // 3]
    assert heard(fit.train.clips) == heard(originals) | heard(clip[::-1] for clip in originals)


def test_a_classifier(tmp_path, monkeypatch):
    monkeypatch.setitem(CLASSIFIERS, "centroid", "tests.support.centroid_family:Centroid")
    for seed, name in enumerate(["north", "south"]):
        import_boats(tmp_path, name, KINDS, seed=seed)
    run = ships.train("north", model="centroid", data=tmp_path / "data", out=tmp_path / "run")
    task = {"targets": ["south"], "mapping": "auto", "data": tmp_path / "data"}
    moved = ships.transfer(run, out=tmp_path / "moved", **task)
    assert moved.metrics["directions"]["north centroid -> south"]["accuracy"]["value"] == 1
