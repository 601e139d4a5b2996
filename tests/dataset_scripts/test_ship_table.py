"""`uabench import table`."""

import json
import socket
from datetime import date, time, timedelta

import numpy as np
import openpyxl
import pytest
import soundfile

from tests.support.ship_trees import by_file, read_rows, stored, write_audio, write_rows
from uabench_hf.dataset_scripts.ships.label_map import LabelMap, shared_labels
from uabench_hf.sheets.days import iso_days
from uabench_hf.store.dataset_folder import open_folder
from uabench_hf.store.ship_segments import segment_batches

CLEAN = """\
file,label,start,end,vessel,date
a.wav,Fähre,0,4.5,Ana,2024-03-25
a.wav,tug,61.5,65,Bo,2024-03-25
site/b.flac,tug,,,Bo,2024-03-01
"""


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    root = tmp_path_factory.mktemp("audio")
    write_audio(root / "a.wav", 70, channels=2)
    write_audio(root / "site/b.flac", 4, 96_000, "PCM_24", channels=4)
    return root


@pytest.fixture
def run(cli, audio, tmp_path):
    def invoke(sheet, *flags, name="own", status=0):
        if isinstance(sheet, str | bytes):
            content, sheet = sheet, tmp_path / "labels.csv"
            sheet.write_bytes(content.encode() if isinstance(content, str) else content)
        arguments = ["--labels", sheet, "--name", name, "--data", tmp_path / "data", *flags]
        return cli("import", "table", audio, *arguments, status=status)

    return invoke


def facts(tmp_path, name="own"):
    columns = ("source_file", "offset_s", "label", "vessel_id", "day")
    return sorted(tuple(row[key] for key in columns) for row in stored(tmp_path / "data", name)[1])


EXPECTED = [
    ("a.wav", 0, "Fähre", "Ana", "2024-03-25"),
    ("a.wav", 1.5, "Fähre", "Ana", "2024-03-25"),
    ("a.wav", 61.5, "tug", "Bo", "2024-03-25"),
    ("site/b.flac", 0, "tug", "Bo", "2024-03-01"),
]


def test_only_labelled_time_is_imported_offline_and_sources_are_untouched(
    run, audio, tmp_path, monkeypatch
):
    monkeypatch.setattr(socket, "socket", None)
    before = {path: path.stat().st_mtime_ns for path in audio.rglob("*")}
    run(CLEAN)
    assert facts(tmp_path) == EXPECTED
    assert {path: path.stat().st_mtime_ns for path in audio.rglob("*")} == before
    assert not stored(tmp_path / "data", "own")[0].info.redistributable


@pytest.mark.parametrize(
    "content",
    [
        "Survey; spring\r\n\r\nFILE NAME;Class;Start (s);End (s);Ship;Datum\r\n"
        "A.WAV;Fähre;0;4,5;Ana;25.03.2024\r\n"
        ";;;;;\r\na;Tug ;61,5;65;Bo;25.03.2024\r\n"
        "b;tug;;;Bo;01.03.2024\r\nb;tug;;;Bo;01.03.2024\r\n".encode("cp1252"),
        "type\tfrom\tto\tpath\tmmsi\tday\n"
        "Fa\u0308hre\t0:00\t0:04.5\tD:\\sea\\a.wav\tAna\t3/25/2024\n"
        "tug\t12:01:01.5 AM\t00:01:05\ta.wav\tBo\t3/25/2024\n"
        "tug\t0\tend\tsite\\b.flac\tBo\t3/1/2024\n".encode("utf-16"),
        "file,label,begin (ms),duration,vessel,date\na.wav,Fähre,0,4.5 s,Ana,25 March 2024\n"
        'a.wav,tug,61500,"3,5",Bo,2024/03/25\n./site/b.flac,t ug,,,Bo,20240301\n'.encode(
            "utf-8-sig"
        ),
    ],
)
def test_sheets_as_people_save_them_give_the_clean_result(run, tmp_path, content):
    clean = json.loads(run(CLEAN, "--json", name="clean").out)
    assert json.loads(run(content, "--json").out)["digest"] == clean["digest"]
    assert facts(tmp_path) == EXPECTED


def test_a_workbook_with_time_cells_merged_cells_and_other_sheets(run, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Log")
    sheet.append(["Harbour survey"])
    sheet.append([None, "File", "Label", "Start", "End", "Vessel", "Date"])
    sheet.append(
        [None, "a.wav", "Fähre", time(0), time(0, 0, 4, 500_000), "Ana", date(2024, 3, 25)]
    )
    sheet.append([None, None, "tug", timedelta(seconds=61.5), 65, "Bo", date(2024, 3, 25)])
    sheet.append([None, "b.flac", "tug", None, None, "Bo", date(2024, 3, 1)])
    sheet.merge_cells("B3:B4")
    book.save(tmp_path / "labels.xlsx")
    run(tmp_path / "labels.xlsx")
    assert facts(tmp_path) == EXPECTED


def test_every_problem_is_listed_by_row(run, tmp_path):
    rows = [
        ("sit/b.flac,tug,,", "Did you mean 'site/b.flac'"),
        ("a.wav,tug,0,10", None),
        ("a.wav,ferry,9,12", "overlaps 'tug' (labels.csv, row 3)"),
        ("a.wav,tug,60,80", "past the end of a.wav"),
        ("a.wav,,20,25", "label is empty"),
        ("a.wav,tug,soon,25", "not a number"),
        ("a.wav,tug,30,25", "before the start"),
        ("a.wav,tug,0.0004,0.0005", "fractions of a day"),
        ("a.wav,tug,00:30:00,00:40:00", "type 0:01:30"),
        ("a.wav,tug,2024-03-25 10:00:00,", "from the start of the file"),
        ("b.flac,tug,,", None),
    ]
    sheet = "\n".join(["file,label,start,end", *(row for row, _ in rows)])
    lines = run(sheet, status=1).err.splitlines()
    for number, (_, complaint) in enumerate(rows, 2):
        found = [line for line in lines if line.startswith(f"  labels.csv, row {number}:")]
        assert [complaint in line for line in found] == ([True] if complaint else [])
    assert not (tmp_path / "data").exists()
    run(sheet, "--skip-bad")
    kept = [(file, offset_s) for file, offset_s, label, *_ in facts(tmp_path) if label == "ferry"]
    assert kept == [("a.wav", 10)]
    assert stored(tmp_path / "data", "own")[0].info.statistics["skipped"] == 8


def test_flags_name_columns_and_a_half_found_span_is_refused(run, tmp_path):
    sheet = "take,what,start,t_off\na.wav,tug,3,6\n"
    assert "--file-column" in run(sheet, status=1).err
    named = ["--file-column", "Take", "--label-column", "what"]
    assert "--end-column" in run(sheet, *named, status=1).err
    run(sheet, *named, "--end-column", "t_off")
    assert facts(tmp_path) == [("a.wav", 3, "tug", None, None)]


def test_a_channel_is_picked_and_the_split_file_remembers_it(run, audio, tmp_path):
    sheet = "file,label,start,end\na.wav,tug,2,5\n"
    run(sheet, "--channel", 2, "--seed", 5)
    config = stored(tmp_path / "data", "own")[0]
    expected = soundfile.read(audio / "a.wav", start=32_000, frames=48_000)[0][:, 1]
    np.testing.assert_array_equal(next(segment_batches(config, "train"))[0], expected)
    manifest = tmp_path / "data" / config.info.split_manifest.path
    again = run(sheet, "--split-file", manifest, "--json", name="again")
    assert json.loads(again.out)["digest"] == config.info.digest
    assert "no channel 3" in run(sheet, "--channel", 3, status=1).err
    assert "numbered from 1" in run(sheet, "--channel", 0, status=1).err


def test_grouping_by_vessel_joins_files(run, tmp_path):
    assert "Vessels that cross splits: 1 of 2" in run(CLEAN).out
    assert "Vessels that cross splits: 0 of 2" in run(CLEAN, "--group-by", "vessel", name="v").out


def test_class_folders_are_labels(cli, tmp_path):
    names = {
        "tug/1.wav": "tug",
        "tug/old/1.wav": "tug",
        "Tug /2.WAV": "tug",
        "rain/x_20240325.flac": "rain",
    }
    for name in names:
        write_audio(tmp_path / "audio" / name, 3)
    cli("import", "table", tmp_path / "audio", "--name", "own", "--data", tmp_path / "data")
    rows = stored(tmp_path / "data", "own")[1]
    assert by_file(rows, "label") == names
    assert {row["day"] for row in rows} == {None, "2024-03-25"}


def test_a_name_that_fits_two_files_is_refused(cli, tmp_path):
    for folder in "xy":
        write_audio(tmp_path / folder / "1.wav", 1)
    sheet = write_rows(tmp_path / "labels.csv", [["file", "label"], ["1.wav", "tug"]])
    arguments = ["--labels", sheet, "--name", "own", "--data", tmp_path / "data"]
    assert "x/1.wav or y/1.wav" in cli("import", "table", tmp_path, *arguments, status=1).err


def test_a_mapping_is_proposed_kept_once_edited_and_applied(run, tmp_path):
    run(CLEAN)
    proposal = tmp_path / "data/own-mapping.csv"
    assert [(row["label"], row["shared_label"]) for row in read_rows(proposal)] == [
        ("Fähre", ""),
        ("tug", "tug"),
    ]
    write_rows(proposal, [["label", "shared_label"], ["fähre", "passenger_ship"], ["tug", ""]])
    run(CLEAN)
    assert "--overwrite" in run(CLEAN, "--mapping", proposal, status=1).err
    run(CLEAN, "--mapping", proposal, "--overwrite")
    rows = stored(tmp_path / "data", "own")[1]
    assert {row["label"]: row["shared_label"] for row in rows} == {
        "Fähre": "passenger_ship",
        "tug": None,
    }


def test_a_row_of_units_applies_and_lookalike_labels_are_pointed_out(run, tmp_path):
    printed = run("file,label,start,end,day\n,,ms,ms,\na,tug,0,3000,45376\na,tug.,9000,12000,\n")
    assert facts(tmp_path) == [
        ("a.wav", 0, "tug", None, "2024-03-25"),
        ("a.wav", 9, "tug.", None, None),
    ]
    assert "look alike" in printed.err


def test_a_day_that_could_be_read_two_ways_is_not_guessed():
    assert iso_days(["01/02/2024 10:00"]) == {"01/02/2024 10:00": "01/02/2024"}
    assert iso_days(["01/02/2024", "25/02/2024"])["01/02/2024"] == "2024-02-01"


def test_prefixed_time_columns_are_found(run, tmp_path):
    run("file,event_label,clip_start,clip_end\na.wav,tug,3,6\n")
    assert facts(tmp_path) == [("a.wav", 3, "tug", None, None)]


def test_a_failed_formula_is_not_a_label(run):
    assert "row 2: label is #N/A" in run("file,label\nb.flac,#N/A\n", status=1).err
    assert "row 2: label is NaN" in run("file,label\nb.flac,NaN\n", status=1).err


def test_minutes_that_excel_took_for_hours_do_not_pass_in_a_long_file(cli, tmp_path):
    write_audio(tmp_path / "audio/a.wav", 3700, 100)

    def imported(unit, status):
        book = openpyxl.Workbook()
        book.active.append(["File", "Label", f"Start{unit}", f"End{unit}"])
        book.active.append(["a.wav", "tug", time(1, 0), time(1, 1)])  # typed as 1:00 and 1:01
        book.save(tmp_path / "labels.xlsx")
        flags = ["--labels", tmp_path / "labels.xlsx", "--name", "own", "--data", tmp_path / "data"]
        return cli("import", "table", tmp_path / "audio", *flags, status=status).err

    assert "type 0:01:30" in imported(" (mm:ss)", status=1)
    assert "whole minute" in imported("", status=0)


def test_a_misspelt_shared_label_is_pointed_out(run, tmp_path):
    rows = [["label", "shared_label"], ["Fähre", "pasenger_ship"], ["tug", "workboat"]]
    printed = run(CLEAN, "--mapping", write_rows(tmp_path / "mapping.csv", rows)).err
    assert "Did you mean 'passenger_ship'?" in printed
    assert "workboat" not in printed


def test_a_stored_exclusion_stops_auto_from_joining_classes_by_name(run, tmp_path):
    def joined():
        folder = open_folder(tmp_path / "data")
        own, library = (LabelMap.of_library(name, folder) for name in ("own", "deepship"))
        return (
            list(shared_labels(library, own, "auto")[1]),
            list(shared_labels(own, library, "auto")[0]),
        )

    sheet = "file,label\na.wav,cargo\nb.flac,tug\n"
    run(sheet)
    assert joined() == (["cargo", "tug"], ["cargo", "tug"])
    mapping = tmp_path / "mapping.csv"
    write_rows(mapping, [["label", "shared_label"], ["cargo", "cargo"], ["tug", ""]])
    run(sheet, "--mapping", mapping, "--overwrite")
    assert joined() == (["cargo"], ["cargo"])


def test_storing_the_unedited_proposal_is_a_change_of_mapping(run, tmp_path):
    run(CLEAN)  # "Fähre" has no proposal, which excludes it only once the user has said so
    printed = run(CLEAN, "--mapping", tmp_path / "data/own-mapping.csv", status=1)
    assert "another label mapping" in printed.err


def test_rows_taken_for_comments_or_totals_are_named(run, tmp_path):
    printed = run(CLEAN + "# 3.wav,tug,0,4,,\nTotal,,,69.5,,\n")
    assert facts(tmp_path) == EXPECTED
    assert "comments or totals and left out: 5, 6." in " ".join(printed.err.split())
    assert "comments or totals" not in run(CLEAN, name="clean").err
