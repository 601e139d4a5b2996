"""Columns that an import does not read: which stop it, and the flags that settle them."""

import pytest

from tests.support.labels import listed, spans, write_files, write_folder
from uabench_hf.errors import UABenchError

A = "s_20240501T080000Z.wav"
WHOLE = ("file,label", f"{A},tug")
SPAN = ("file,label,start,end", f"{A},tug,2,8")
CLOCK = ("date,start,end,label", "2024-05-01,08:00:02,08:00:08,tug")
RAVEN = ("Selection,Begin File,Begin Time (s),End Time (s),Tags", f"1,{A},2,8,tug")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("audio"), {A: 30})


@pytest.fixture
def read(root, tmp_path):
    def invoke(text, **options):
        # In a folder, beside another file, where a mere problem could be skipped.
        write_files(tmp_path, {"labels.csv": text, "notes.txt": "calm"})
        return spans(listed(root, tmp_path, label_time_zone="UTC", **options))

    return invoke


@pytest.mark.parametrize(
    ("sheet", "header", "cell", "flag"),
    [
        (WHOLE, "t_out", "8", "--end-column"),
        (WHOLE, "startSample", "4000", "--start-column"),
        (WHOLE, "time", "0:12", "--start-column"),
        (WHOLE, "duration", "6", "--duration-column"),
        (WHOLE, "End Date", "2024-05-01 08:00:08", "--end-column"),
        (SPAN, "unit", "min", "unit"),
        (SPAN, "Valid?", "no", "--keep-where"),
        (SPAN, "verified", "", None),
        (SPAN, "is_false_positive", "TRUE", "--keep-where"),
        (SPAN, "Review status", "rejected", "--keep-where"),
        (SPAN, "corrected label", "ferry", "--label-column"),
        (SPAN, "Channel", "2", "--channel"),
        (RAVEN, "Exclude", "x", "--keep-where"),
        (CLOCK, "Time zone", "PDT", "--label-time-zone"),
        (CLOCK, "finish_date", "2024-05-03", "End Date"),
        (WHOLE, "duration", "30", None),
        (WHOLE, "time", "08:00:00", None),
        (WHOLE, "start_utc", "2024-05-01 08:00:00", None),
        (WHOLE, "offset_in_recording_s", "5", None),
        (SPAN, "End Freq (Hz)", "900", None),
        (SPAN, "valid", "yes", None),
        (SPAN, "rejected", "0", None),
        (SPAN, "reviewed by", "Ana", None),
        (SPAN, "true label", "Tug", None),
        (SPAN, "notes", "#REF!", None),
    ],
)
def test_a_column_that_may_change_the_meaning_is_refused_by_name(read, sheet, header, cell, flag):
    clean, text = read("\n".join(sheet)), f"{sheet[0]},{header}\n{sheet[1]},{cell}\n"
    if flag is None:
        assert read(text) == clean
        return
    with pytest.raises(UABenchError) as refusal:
        read(text)
    assert all(part in str(refusal.value) for part in (repr(header), flag, "--ignore-column"))
    assert read(text, ignored=[header.lower()]) == clean


ROWS = f"file,label,start,end,QC,channel\n{A},a,0,4,1.0,1\n{A},b,5,9,0,1\n{A},c,10,14,,2\n"


@pytest.mark.parametrize(
    ("keep_where", "channel", "labels"),
    [(["qc=1"], None, "a"), (["qc=1", "QC="], 2, "c"), (["qc=0", "qc=1", "label=B"], None, "b")],
)
def test_rows_are_chosen_by_value_and_by_channel(read, keep_where, channel, labels):
    assert [span[3] for span in read(ROWS, keep_where=keep_where, channel=channel)] == [*labels]


def test_a_condition_on_no_column_is_refused(read):
    with pytest.raises(UABenchError, match="Unknown column"):
        read(ROWS, keep_where=["valid=1"])


def test_a_wholly_empty_column_gives_way(read):
    assert read(f"file,path,label,class\n,{A},,tug\n") == [(A, 0, 30, "tug")]
