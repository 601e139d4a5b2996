"""Times in recorders' file names, and labels in clock time."""

import subprocess
import sys
from datetime import datetime

import pytest

from tests.support.labels import listed, spans, write_files, write_folder
from tests.support.ship_trees import write_rows
from uabench_hf.dataset_scripts.annotations.recorder_names import day_in_name, start_time_in
from uabench_hf.errors import UABenchError


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("1234.200305010000.wav", "2020-03-05T01:00"),
        ("20100312.210610033655.flac", "2021-06-10T03:36:55"),
        ("SITE_01_1678032935_181112190000.wav", "2018-11-12T19:00"),
        ("AMAR173.4.20190916T061248Z.wav", "2019-09-16T06:12:48Z"),
        ("AMAR613.1.32000.M36-V35-100.2019-09-16-06-12-48.wav", "2019-09-16T06:12:48"),
        ("20200406_040000.WAV", "2020-04-06T04:00"),
        ("24E144085F256163_20200406_040000T.WAV", "2020-04-06T04:00"),
        ("5E90A4D4.WAV", "2020-04-10T16:54:44Z"),
        ("SITE_03_170716_180000.x.wav", "2017-07-16T18:00"),
        ("SITE_03_170716_180000_df100.x.flac", "2017-07-16T18:00"),
        ("RBW1234_20190101_120000.wav", "2019-01-01T12:00"),
        ("ICLISTENHF1251_20170701T000105.178Z.wav", "2017-07-01T00:01:05.178Z"),
        ("20240101/site_202403251030.wav", "2024-03-25T10:30"),
        ("site_20240325T103000+0200.wav", "2024-03-25T10:30+02:00"),
        ("20240501T080000-0700.wav", "2024-05-01T08:00-07:00"),
        ("20240501T080000+02.wav", "2024-05-01T08:00+02:00"),
        ("20240501_080000_UTC-7.wav", "2024-05-01T08:00-07:00"),
        ("20240501_080000_UTC+10.wav", "2024-05-01T08:00+10:00"),
        ("20240501_080000+05:30.wav", "2024-05-01T08:00+05:30"),
        ("20240501_080000-0001.wav", "2024-05-01T08:00"),
        ("20240501_080000-090000.wav", "2024-05-01T08:00"),
        ("20240501T0800-0900.wav", "2024-05-01T08:00"),
    ],
)
def test_recorders_names_give_their_start(name, start):
    assert start_time_in(name) == datetime.fromisoformat(start)
    assert day_in_name(name) == start[:10]


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("site_200305010000.wav", None),
        ("site_170716_180000.wav", None),
        ("6a3f9b2c.wav", None),
        ("20230231_080000.wav", None),
        ("20240325_0001.wav", "2024-03-25"),
        ("2024-03-25/take1.wav", "2024-03-25"),
        ("20240325_080000_20240325_090000.wav", "2024-03-25"),
    ],
)
def test_a_name_in_doubt_gives_no_time(name, day):
    assert (start_time_in(name), day_in_name(name)) == (None, day)


def test_a_time_format_states_any_other_name():
    assert start_time_in("x/r7_050320_0100.wav", "%d%m%y_%H%M") == datetime(2020, 3, 5, 1)
    assert start_time_in("r7_0503201_0100.wav", "%d%m%y_%H%M") is None
    assert start_time_in("05Mar20.wav", "%d%b%y") is None
    assert day_in_name("05Mar20.wav", "%d%b%y") == "2020-03-05"
    for unusable in ("%H%M", "%Y%m%d%Q", "%Y%m%d%d", "%Y%m%d%"):
        with pytest.raises(UABenchError, match="needs a year"):
            start_time_in("a.wav", unusable)


def test_names_and_raven_tables_need_no_audio_library():
    modules = "uabench_hf.dataset_scripts.annotations"
    heavy = "{'numpy', 'soundfile', 'openpyxl', 'pyarrow'}"
    script = (
        f"import sys, {modules}.raven, {modules}.recorder_names; print(*{heavy} & {{*sys.modules}})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


FIRST, SECOND, LATER = "1007.230425235900.wav", "1007.230426000000.wav", "1007.230426000200.wav"
ACROSS = [(FIRST, 50, 60, "tug"), (SECOND, 0, 60, "tug"), (LATER, 0, 5, "tug")]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("audio"), dict.fromkeys([FIRST, SECOND, LATER], 60))


@pytest.fixture
def read(root, tmp_path):
    def invoke(text, label_zone=None, file_zone="UTC"):
        (path,) = write_files(tmp_path, {"ships.csv": text})
        return listed(root, path, label_time_zone=label_zone, file_time_zone=file_zone)

    return invoke


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("start,end,label\n2023-04-25T23:59:50Z,2023-04-26T00:02:05Z,tug", None),
        ("start,end,label\n20230425T235950Z,20230426T000205Z,tug", "+05:00"),
        ("start,end,label\n2023-04-25 19:59:50-04:00,2023-04-25 20:02:05-04:00,tug", None),
        ("start_utc,duration,label\n25.04.2023 23:59:50,2:15,tug", "Europe/Madrid"),
        ("Start,End,Label\n4/25/2023 11:59:50 PM,4/26/2023 12:02:05 AM,tug", "utc"),
        (
            "Begin (local);End (local);Class\n26/04/2023 01:59:50;26/04/2023 02:02:05;tug",
            "europe/madrid",
        ),
        ("start,end,label\n45041.99988425926,45042.00144675926,tug", "UTC"),
        ("Date,From,To,Type\n2023-04-25,23:59:50,00:02:05,tug", "UTC"),
        (
            f"file,ISOStartTime,ISOEndTime,label\n{FIRST},2023-04-25T23:59:50Z,2023-04-26T00:02:05Z,tug",
            None,
        ),
    ],
)
def test_a_span_crosses_files_midnight_and_a_gap(read, text, zone):
    listing = read(text, zone)
    assert (spans(listing), listing.problems) == (ACROSS, [])


def test_a_workbooks_dates_are_clock_times(root, tmp_path):
    row = [datetime(2023, 4, 25, 23, 59, 50), datetime(2023, 4, 26, 0, 2, 5), "tug"]
    path = write_rows(tmp_path / "ships.xlsx", [["start", "end", "label"], row])
    assert spans(listed(root, path, label_time_zone="+02:00", file_time_zone="UTC+2")) == ACROSS


@pytest.mark.parametrize(
    ("zones", "complaint"),
    [
        ((None, "UTC"), "--label-time-zone"),
        (("UTC", None), "--file-time-zone"),
        (("UTC", "CET"), "Unknown time zone"),
        (("UTC", "+02:00"), "No label falls within any file"),
    ],
)
def test_time_zones_are_never_guessed(read, zones, complaint):
    with pytest.raises(UABenchError, match=complaint):
        read("start,end,label\n2023-04-25 23:59:50,2023-04-26 00:02:05,tug", *zones)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("01/04/2023 08:00,01/04/2023 08:05", "two ways"),
        ("2023-10-29 02:30,2023-10-29 04:00", "clocks change"),
        ("2023-04-26 02:00,01:59", "before the start"),
        ("2023-04-26 02:00,", "is empty"),
    ],
)
def test_a_time_in_doubt_is_reported(read, row, complaint):
    (problem,) = read(f"start,end,label\n{row},tug", "Europe/Madrid").problems
    assert complaint in problem


def test_two_recorders_at_once_need_a_column_of_files(tmp_path):
    root = write_folder(tmp_path / "audio", {f"{site}_20230401T080000Z.wav": 30 for site in "ab"})
    times = "2023-04-01T08:00:10Z,2023-04-01T08:00:20Z,tug"
    texts = {
        "1.csv": f"start,end,label\n{times}",
        "2.csv": f"file,start,end,label\nb_20230401T080000Z,{times}",
    }
    without, with_files = write_files(tmp_path, texts)
    assert "both recording" in listed(root, without).problems[0]
    assert spans(listed(root, with_files)) == [("b_20230401T080000Z.wav", 10, 20, "tug")]
