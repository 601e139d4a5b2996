"""Importing a folder of predictions of which some were corrected."""

import shutil
from pathlib import Path

import pytest

from tests.support.labels import listed, spans, write_files, write_folder
from uabench_hf.errors import UABenchError
from uabench_hf.store.outputs import writing_outputs

RELEASED = Path(__file__).parents[2] / "data/release-0.2-outputs/predictions"
NORTH = "north/20240101_120000"
CSV, TRACK = f"{NORTH}.predicted.csv", f"{NORTH}.predicted.txt"
RAVEN, SHEET = f"{NORTH}.predicted.Table.1.selections.txt", "all.predictions.csv"


class Predictions:
    def __init__(self, root, folder):
        self.root, self.folder = root, folder

    def edit(self, name, old, new):
        """Change the last place that has the old text."""
        before, _, after = (self.folder / name).read_text().rpartition(old)
        (self.folder / name).write_text(before + new + after)

    def labels(self):
        listing = listed(self.root, self.folder)
        assert listing.problems == []
        return [span[3] for span in spans(listing)]


@pytest.fixture(params=["with a ledger", "of release 0.2"])
def predictions(request, tmp_path):
    root = write_folder(tmp_path / "dep", {"b.wav": 6, f"{NORTH}.wav": 18})
    folder = tmp_path / "predictions"
    if request.param == "of release 0.2":
        shutil.copytree(RELEASED, folder)
    else:
        paths = RELEASED.rglob("*.predict*.*")
        files = {path.relative_to(RELEASED).as_posix(): path.read_bytes() for path in paths}
        with writing_outputs(folder) as outputs:
            outputs.write(files | {"passages.csv": "file,start,end,label\nb.wav,0,6,passage\n"})
    return Predictions(root, folder)


def test_unedited_predictions_are_read_once(predictions):
    assert predictions.labels() == ["ferry", "ferry", "=tug", "=tug"]


@pytest.mark.parametrize("name", [CSV, TRACK, RAVEN, SHEET])
def test_the_corrected_file_is_taken(predictions, name):
    old = "=tug" if name == TRACK else "'=tug"
    predictions.edit(name, old, "dredger")
    assert predictions.labels() == ["ferry", "ferry", "=tug", "dredger"]


def test_a_file_that_was_only_saved_again_is_no_correction(predictions):
    predictions.edit(TRACK, "=tug", "dredger")
    predictions.edit(SHEET, "\n", "\n\n")
    predictions.edit(RAVEN, "18.000000", "18")
    assert predictions.labels()[-1] == "dredger"


@pytest.mark.parametrize("predictions", ["with a ledger"], indirect=True)
@pytest.mark.parametrize("name", ["b.predicted.txt", SHEET])
def test_deleted_rows_stay_deleted(predictions, name):
    lines = (predictions.folder / name).read_text().splitlines(keepends=True)
    kept = [line for line in lines if name == SHEET and "b.wav" not in line]
    (predictions.folder / name).write_text("".join(kept))
    assert predictions.labels() == ["ferry", "=tug", "=tug"]


def test_a_table_saved_under_another_name_replaces_the_predictions(predictions):
    write_files(predictions.folder, {"b.txt": "1\t5\train\n"})
    assert predictions.labels() == ["rain", "ferry", "=tug", "=tug"]


def test_corrections_that_disagree_are_refused(predictions):
    predictions.edit(TRACK, "=tug", "dredger")
    predictions.edit(RAVEN, "'=tug", "rain")
    with pytest.raises(UABenchError, match="different labels"):
        predictions.labels()


def test_without_a_record_no_copy_is_preferred(predictions):
    copy = predictions.folder.with_name("copy")
    shutil.copytree(predictions.folder, copy, ignore=shutil.ignore_patterns(".*"))
    predictions.folder = copy
    assert predictions.labels() == ["ferry", "ferry", "=tug", "=tug"]
    predictions.edit(CSV, "'=tug", "dredger")
    with pytest.raises(UABenchError, match="nothing shows which is right"):
        predictions.labels()
