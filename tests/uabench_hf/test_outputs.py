"""No output replaces a file that uabench did not write, or that has been edited."""

import shutil
from pathlib import Path

import pytest

from uabench_hf.errors import UABenchError
from uabench_hf.store import outputs
from uabench_hf.store.outputs import (
    LEDGER_FILE,
    FileState,
    UsersFileError,
    file_states,
    write_output,
    write_output_beside,
    writing_outputs,
)

RELEASED = Path(__file__).parents[1] / "data/release-0.2-outputs"


def write(folder, files, **options):
    with writing_outputs(folder) as held:
        held.write(files, **options)


def visible(folder):
    paths = folder.rglob("[!.]*")
    return {p.relative_to(folder).as_posix(): p.read_text() for p in paths if p.is_file()}


def test_our_files_are_replaced_and_the_stale_ones_of_a_group_removed(tmp_path):
    write(tmp_path, {"a": "1", "old/b": b"1", "c": "1"}, group="set")
    write(tmp_path, {"other": "1"})
    (tmp_path / "c").write_text("edited")
    write(tmp_path, {"a": lambda path: path.write_text("2")}, group="set")
    assert visible(tmp_path) == {"a": "2", "c": "edited", "other": "1"}
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize("was_ours", [True, False])
def test_one_file_of_the_users_stops_the_whole_set(tmp_path, was_ours):
    write(tmp_path, {"a": "1", "z": "1"} if was_ours else {"a": "1"})
    (tmp_path / "z").write_text("mine")
    cause = "z has been edited" if was_ours else "z was not written by uabench"
    with pytest.raises(UsersFileError, match=cause):
        write(tmp_path, {"a": "2", "new/b": "2", "z": "2"})
    assert visible(tmp_path) == {"a": "1", "z": "mine"}
    assert not (tmp_path / "new").exists()


def test_a_correction_stays_the_users_though_we_once_wrote_or_now_write_the_same(tmp_path):
    path = tmp_path / "labels.txt"
    write_output(path, "ferry")
    write_output(path, "tug")
    path.write_text("ferry")
    write_output(path, "ferry")
    with pytest.raises(UsersFileError):
        write_output(path, "tug")


def test_a_link_is_the_users(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    with pytest.raises(UsersFileError):
        write_output(tmp_path / "link", "1")


@pytest.mark.parametrize("has_moved", [True, False])
def test_a_file_is_still_ours_after_a_kill_around_its_move(tmp_path, monkeypatch, has_moved):
    write_output(tmp_path / "a", "1")

    def killed(staged, path):
        if has_moved:
            staged.replace(path)
        with (tmp_path / LEDGER_FILE).open("a") as ledger:
            ledger.write('\n{"name": "a", "sha')
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs.shutil, "move", killed)
        write_output(tmp_path / "a", "2")
    write_output(tmp_path / "a", "3")
    assert visible(tmp_path) == {"a": "3"}


def test_a_second_command_is_refused_while_the_first_writes(tmp_path):
    with (
        writing_outputs(tmp_path),
        pytest.raises(UABenchError, match="Another command is writing"),
        writing_outputs(tmp_path, wait_s=0),
    ):
        pass


def test_an_unnamed_output_goes_beside_the_users_file(tmp_path):
    for name in ("report.html", "report.new.html"):
        (tmp_path / name).write_text("mine")
    for text in "12":
        assert write_output_beside(tmp_path / "report.html", text).name == "report.new-2.html"
    assert list(map(visible(tmp_path).get, sorted(visible(tmp_path)))) == ["mine", "2", "mine"]


def test_states_are_found_from_any_folder_above_and_survive_a_copy(tmp_path):
    write(tmp_path / "first", {"in/a": "1", "in/b": "1"})
    inner = shutil.copytree(tmp_path / "first", tmp_path / "copy") / "in"
    for name in "bc":
        (inner / name).write_text("2")
    states = file_states(inner / name for name in "abcd")
    assert [state.name for state in states.values()] == ["OURS", "EDITED", "FOREIGN", "ABSENT"]


def test_a_ledger_removes_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "out", {"../thesis": "1"}, group="set")
    write(tmp_path / "out", {"a": "1"}, group="set")
    assert (tmp_path / "thesis").exists()


@pytest.mark.parametrize(
    "name",
    ["b.predicted.txt", "b.predicted.Table.1.selections.txt", "all.predictions.csv"],
)
def test_edits_to_predictions_of_release_0_2_are_told_apart(tmp_path, name):
    folder = shutil.copytree(RELEASED / "predictions", tmp_path / "predictions")
    (folder / name).write_text((folder / name).read_text().replace("\tferry", "\ttug"))
    (folder / name).write_text((folder / name).read_text().replace(",ferry", ",tug"))
    states = file_states(path for path in folder.rglob("*.*") if path.suffix in (".csv", ".txt"))
    assert states.pop(folder / name) is FileState.EDITED
    assert list(states.values()) == [FileState.OURS] * 7


def test_a_page_of_release_0_2_is_renewed_and_kept_in_case_it_was_edited(tmp_path):
    page = (RELEASED / "report.html").read_text()
    (tmp_path / "report.html").write_text(page)
    for text in "12":
        write_output(tmp_path / "report.html", text)
    assert visible(tmp_path) == {"report.html": "2", "report.earlier.html": page}
