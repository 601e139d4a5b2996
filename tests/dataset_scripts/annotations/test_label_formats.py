"""One contract for every label format, and then the rules of each."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.support.labels import listed, spans, write_files, write_folder
from uabench_hf.dataset_scripts.annotations import raven
from uabench_hf.errors import UABenchError

A, B = "s_20230401T080000Z.wav", "s_20230401T080020Z.wav"
FILE_START_S = {A: 0, B: 20, "gone_20230402T080000Z.wav": 80}
SPANS = [(A, 2.25, 8, "Fähre"), (A, 12, 19.5, "tug, small"), (B, 5, 17, "Fähre")]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
APLOSE = (
    "dataset,filename,start_time,end_time,annotation,annotator,start_datetime,end_datetime,type"
)


def clock(name, offset_s):
    return (datetime(2023, 4, 1, 8) + timedelta(seconds=FILE_START_S[name] + offset_s)).isoformat()


def lines(header, rows, separator):
    cells = [[f'"{cell}"' if separator in str(cell) else str(cell) for cell in row] for row in rows]
    return "".join(f"{line}\n" for line in [*filter(None, [header]), *map(separator.join, cells)])


def per_file(rows, suffix, text_of):
    names = dict.fromkeys(row[0] for row in rows)
    return {
        Path(name).stem + suffix: text_of([row[1:] for row in rows if row[0] == name])
        for name in names
    }


def raven_rows(rows):
    return [
        [number, view, 1, start_s, end_s, 0, 100, *rest]
        for number, (start_s, end_s, *rest) in enumerate(rows, 1)
        for view in ("Waveform 1", "Spectrogram 1")
    ]


def raven_sequence(rows):
    others = "Begin Date\tBegin Clock Time\tBegin Hour\tBegin Sample (samples)\tDur 90% (s)"
    cells = [
        (
            *(FILE_START_S[name] + start_s, FILE_START_S[name] + end_s),
            *("2023/4/1", "08:00:02.25", 8, 450, 1.5, name, f"E:\\survey\\{name}", start_s, label),
        )
        for name, start_s, end_s, label in rows
    ]
    header = f"{RAVEN}\t{others}\tBegin File\tBegin Path\tFile Offset (s)\tAnnotation"
    return {"table.txt": lines(header, raven_rows(cells), "\t")}


def aplose(rows, prefix=""):
    cells = [
        (
            "bay",
            prefix + name,
            start,
            end,
            label,
            "ann",
            clock(name, start) + "Z",
            clock(name, end) + "Z",
            "BOX",
        )
        for name, start, end, label in rows
    ]
    return {"results.csv": lines(APLOSE, cells, ",")}


FORMATS = {
    "sheet": lambda rows: {"labels.csv": lines("file,start,end,label", rows, ",")},
    "sheet with durations": lambda rows: {
        "labels.tsv": lines(
            "wav_filename\tonset\tduration_s\tspecies",
            [(name, start, end - start, label) for name, start, end, label in rows],
            "\t",
        )
    },
    "sheet per file": lambda rows: per_file(
        rows, ".csv", lambda own: lines("onset;offset;sound type", own, ";")
    ),
    "raven per file": lambda rows: per_file(
        rows, raven.TABLE_SUFFIX, lambda own: lines(f"{RAVEN}\tSpecies", raven_rows(own), "\t")
    ),
    "raven sequence": raven_sequence,
    "audacity": lambda rows: per_file(rows, ".txt", lambda own: lines("", own, "\t")),
    "aplose": aplose,
    "predicted track": lambda rows: per_file(
        rows,
        ".predicted.txt",
        lambda own: "".join(f"{a:.6f}\t{b:.6f}\t{label} (0.93)\n" for a, b, label in own),
    ),
}
CLOCK_FORMATS = {
    "clock": lambda rows: {
        "ships.csv": lines(
            "Start (UTC),End (UTC),Labels",
            [(clock(name, start), clock(name, end), label) for name, start, end, label in rows],
            ",",
        )
    },
    "aplose without its cuts": lambda rows: aplose(rows, prefix="cut_"),
}
EVERY_FORMAT = pytest.mark.parametrize("form", FORMATS | CLOCK_FORMATS)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("audio"), {A: 20, B: 60})


@pytest.fixture
def read(root, tmp_path):
    def invoke(files, **options):
        write_files(tmp_path, files if isinstance(files, dict) else {"table.txt": files})
        return listed(root, tmp_path, **options)

    return invoke


def written(form, rows):
    return (FORMATS | CLOCK_FORMATS)[form](rows)


@EVERY_FORMAT
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_every_format_gives_the_same_spans(root, tmp_path, form, encoding):
    for name, text in written(form, SPANS).items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        listing = listed(root, *paths)
        assert (spans(listing), listing.problems) == (SPANS, [])
        assert {item.day for item in listing.recordings} == {"2023-04-01"}


@EVERY_FORMAT
def test_every_format_joins_one_label_and_loses_only_contested_time(read, form):
    rows = [(B, 5, 17, "tug"), (B, 16, 30, "tug"), (B, 25, 40, "ferry"), (B, 50, 50.0625, "knock")]
    listing = read(written(form, rows))
    assert spans(listing) == [(B, 5, 25, "tug"), (B, 30, 40, "ferry")]
    (problem,) = listing.problems
    assert "'ferry' from 25 s overlaps 'tug'" in problem
    assert sum("under 0.1 s" in caveat for caveat in listing.caveats) == 1


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ((B, 50, 70, "tug"), "past the end"),
        ((B, 30, 25, "tug"), "before the start"),
        (("gone_20230402T080000Z.wav", 1, 5, "tug"), "gone_"),
    ],
)
def test_every_format_names_a_bad_row_once_and_keeps_the_others(read, form, row, complaint):
    listing = read(written(form, [*SPANS, row]))
    assert spans(listing) == SPANS
    assert [complaint in problem for problem in listing.problems] == [True]


def test_a_raven_selection_runs_on_into_the_next_file(read):
    expected = [(A, 15, 20, "tug"), (B, 0, 6, "tug")]
    header = f"{RAVEN}\tBegin File\tFile Offset (s)\tEnd File\tTags"
    assert spans(read(lines(header, raven_rows([(15, 26, A, 15, B, "tug")]), "\t"))) == expected
    # Without End File, only another selection can show which file follows.
    assert spans(read(raven_sequence([(A, 15, 26, "tug"), (B, 9, 12, "x")])))[:2] == expected
    assert "past the end" in read(raven_sequence([(A, 15, 26, "tug")])).problems[0]


def test_raven_times_without_file_offset_are_read_only_if_they_cannot_run_on(read):
    def table(start_s):
        rows = raven_rows([(2, 8, A, "tug"), (start_s, 37, B, "ferry")])
        return lines(f"{RAVEN}\tBegin File\tAnnotation", rows, "\t")

    assert spans(read(table(5)))[1] == (B, 5, 37, "ferry")
    with pytest.raises(UABenchError, match="add the measurements Begin File and File Offset"):
        read(table(25))


def test_a_raven_table_of_one_file_is_refused_only_if_an_earlier_file_could_lead_it(read, tmp_path):
    def table(start_s):
        rows = raven_rows([(start_s, 37, B, "ferry")])
        return lines(f"{RAVEN}\tBegin File\tAnnotation", rows, "\t")

    assert spans(read(table(5))) == [(B, 5, 37, "ferry")]
    with pytest.raises(UABenchError, match="from the start of an earlier file"):
        read(table(25))
    (tmp_path / "table.txt").unlink()
    assert spans(read({f"{B[:-4]}.Table.1.selections.txt": table(25)})) == [(B, 25, 37, "ferry")]


def test_a_raven_table_needs_its_label_column_named_if_it_is_unusual(read):
    table = {f"{A[:-4]}.selections.txt": lines(f"{RAVEN}\tWhat", raven_rows([(2, 8, "tug")]), "\t")}
    with pytest.raises(UABenchError, match=r"--label-column.*What"):
        read(table)
    assert spans(read(table, headers={"label": "what"})) == [(A, 2, 8, "tug")]


def test_aplose_boxes_replace_their_weak_label_and_points_have_no_length(read):
    rows = [
        (A, 0, 20, "Tug", "WEAK"),
        (A, 2, 8, "Tug", "BOX"),
        (B, 0, 60, "Rain", "WEAK"),
        (B, 9, "", "Click", "POINT"),
    ]
    listing = read(lines(APLOSE, [("bay", *row[:4], "ann", "", "", row[4]) for row in rows], ","))
    assert (spans(listing), listing.problems) == ([(A, 2, 8, "Tug"), (B, 0, 60, "Rain")], [])


def test_a_folder_may_hold_empty_tables_and_other_files(read):
    others = {
        B[:-4] + raven.TABLE_SUFFIX: RAVEN + "\n",
        "CONFIG.TXT": "Gain : 2\n",
        "empty.txt": "",
    }
    listing = read(written("audacity", SPANS[:2]) | others)
    assert (spans(listing), listing.problems) == (SPANS[:2], [])
    assert any("left out: CONFIG.TXT, empty.txt" in caveat for caveat in listing.caveats)


def test_a_track_is_given_to_the_only_file_unless_it_is_named_after_another(tmp_path):
    root = write_folder(tmp_path / "audio", {"0800.wav": 9})
    default, other = write_files(tmp_path, dict.fromkeys(["Labels 1.txt", "0900.txt"], "1\t5\ttug"))
    assert spans(listed(root, default)) == [("0800.wav", 1, 5, "tug")]
    with pytest.raises(UABenchError, match="none is called 0900"):
        listed(root, other)


def test_the_column_that_was_taken_and_its_rival_are_named(read, capsys):
    assert spans(read(f"file,Label (old),class\n{A},x,tug\n")) == [(A, 0, 20, "tug")]
    assert "label is taken from 'class', not from 'Label (old)'" in capsys.readouterr().err


def test_a_named_duration_is_used_in_place_of_an_end(read):
    listing = read(f"file,label,start,end,len\n{A},tug,2,9,3\n", headers={"duration": "len"})
    assert spans(listing) == [(A, 2, 5, "tug")]


@pytest.mark.parametrize(
    ("written_paths", "reported"),
    [
        (["east/x.wav", "west/x.wav"], [2, 3]),
        (["D:/north/x.wav", "south/x.wav"], [3]),
        (["north/x.wav", "south/y.wav"], [3]),
        (["D:/copy/x.wav", "x", "copy/X.WAV"], []),
    ],
)
def test_different_paths_never_lead_to_one_file(tmp_path, written_paths, reported):
    root = write_folder(tmp_path / "north", {"x.wav": 1, "y.wav": 1})
    sheet = lines("file,label", [(path, "tug") for path in written_paths], ",")
    problems = listed(root, *write_files(tmp_path, {"l.csv": sheet})).problems
    assert [problem.partition(":")[0] for problem in problems] == [
        f"l.csv, row {at}" for at in reported
    ]
