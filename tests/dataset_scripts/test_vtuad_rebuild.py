"""`uabench ships rebuild-vtuad`, from a local archive and from a stand-in for ONC's API."""

import json
import shutil
from collections import Counter
from datetime import datetime

import numpy as np
import pyais
import pytest
import soundfile

from tests.support import onc_archive as day
from tests.support.ship_trees import by_file, read_rows, stored
from uabench_hf.dataset_scripts.ais.nmea import LogReader
from uabench_hf.dataset_scripts.ais.places import Deployment, distances_m
from uabench_hf.dataset_scripts.onc import download

TOKEN = "0a1b2c3d-stand-in-token"
SCENARIO = "inclusion_4000_exclusion_6000"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onc") / "archive"
    day.write_archive(folder)
    return folder


@pytest.fixture
def rebuild(cli, tmp_path):
    def invoke(folder, *flags, status=0):
        if not {"--position", "--download"} & {*flags} and not any(folder.glob("deployments.*")):
            flags += ("--position", f"{day.LATITUDE},{day.LONGITUDE}")
        return cli(
            "ships", "rebuild-vtuad", folder, "--out", tmp_path / "out", *flags, status=status
        )

    return invoke


def clips_in(folder):
    """Return the metadata in the form of EXPECTED, having checked every sample of every clip."""
    clips = []
    for row in read_rows(folder / "metadata.csv"):
        begin_s, end_s = (
            int((datetime.fromisoformat(row[key]) - day.DAY).total_seconds())
            for key in ("utc_begin", "utc_end")
        )
        ticks = soundfile.read(folder / row["path"], dtype="int32")[0] >> 8
        np.testing.assert_array_equal(ticks, np.arange(begin_s * day.RATE_HZ, end_s * day.RATE_HZ))
        assert float(row["duration_sec"]) == end_s - begin_s
        mmsi = int(row["MMSI"]) if row["MMSI"] else None
        clips.append((row["path"][2:], row["label"], begin_s / 60, end_s / 60, mmsi))
    assert len(list(folder.rglob("*.wav"))) == len(clips)
    return clips


def test_the_scripted_day_gives_exactly_the_expected_clips(rebuild, archive, tmp_path):
    printed = rebuild(archive, "--json")
    assert clips_in(tmp_path / "out" / SCENARIO) == day.EXPECTED
    assert json.loads(printed.out)["cargo"] == {"clips": 2, "minutes": 14}
    assert "3 were damaged" in printed.err


def test_import_vtuad_reads_the_result(rebuild, cli, archive, tmp_path):
    rebuild(archive, "--start", "2017-07-01T01:23", "--end", "2017-07-01T01:34")
    cli("import", "vtuad", tmp_path / "out", "--data", tmp_path / "data")
    config, rows = stored(tmp_path / "data", "vtuad")
    assert Counter(row["label"] for row in rows) == {"passengership": 79, "other": 79}
    assert by_file(rows, "vessel_id")[f"{SCENARIO}/vessel/0.wav"] == str(day.FERRY)
    assert config.info.settings["layout"] == "own rebuild"


def test_missing_or_damaged_audio_parts_a_clip(rebuild, archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    next(copy.glob("*T004605.180Z.*")).unlink()
    next(copy.glob("*T041605.180Z.*")).write_bytes(b"")
    assert "lost to missing audio" in rebuild(copy).err
    spans = [clip[2:4] for clip in clips_in(tmp_path / "out" / SCENARIO)]
    assert spans[1:3] == [(40, 46), (60, 66)]
    assert spans[-2:] == [(221, 256), (262, 300)]


def test_a_minute_goes_to_the_widest_radius_that_can_use_it(rebuild, archive, tmp_path):
    rebuild(archive, "--radius-km", 4, "--radius-km", 3, "--min-vessel-minutes", 5)
    wide = [clip[2:4] for clip in clips_in(tmp_path / "out" / SCENARIO)]
    narrow = [clip[1:4] for clip in clips_in(tmp_path / "out/inclusion_3000_exclusion_5000")]
    assert wide == [clip[2:4] for clip in day.EXPECTED if clip[1] != "other"]
    assert narrow == [("cargo", 66, 72)]


def test_another_receiver_does_not_hide_an_outage(rebuild, archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    far_away = pyais.encode_dict(
        {"type": 1, "mmsi": 316_000_999, "lat": 69.1, "lon": -105.1}, sentence_type="VDM"
    )[0]
    lines = [f"{day.stamp(60 * minute)} {far_away}\n" for minute in day.OUTAGE_MINUTES]
    (copy / "ARCTICAIS1_20170701T000000.000Z.txt").write_text("".join(lines))
    rebuild(copy)
    assert clips_in(tmp_path / "out" / SCENARIO) == day.EXPECTED
    (copy / day.LOG_NAME).rename(copy / "HARBOURAIS1_20170701T000000.000Z.txt")
    assert "--ais-device" in rebuild(copy, status=1).err
    rebuild(copy, "--ais-device", "HARBOURAIS1")


def test_other_clips_are_replaced_only_when_asked(rebuild, archive, tmp_path):
    rebuild(archive)
    rebuild(archive)
    assert "--overwrite" in rebuild(archive, "--end", "2017-07-01T00:50", status=1).err
    assert len(clips_in(tmp_path / "out" / SCENARIO)) == len(day.EXPECTED)
    rebuild(archive, "--end", "2017-07-01T00:50", "--overwrite")
    assert len(clips_in(tmp_path / "out" / SCENARIO)) == 2


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--position", "123,49"], "LAT,LON"),
        (["--start", "1/7/2017"], "such as 2017-07-01"),
        (["--start", "2017-07-01", "--end", "2017-07-01"], "must be after"),
        (["--start", "2018-01-01"], "no AIS log"),
        (["--hydrophone", "ICLISTENAF2556"], "no audio of ICLISTENAF2556"),
        (["--download"], "needs --start and --end"),
    ],
)
def test_mistakes_name_their_cause(rebuild, archive, flags, complaint):
    assert complaint in rebuild(archive, *flags, status=1).err


def test_a_position_is_never_assumed(cli, archive, tmp_path):
    assert "--position" in cli("ships", "rebuild-vtuad", archive, "--out", tmp_path, status=1).err


def test_a_wrong_folder_gets_the_expected_names(rebuild, tmp_path):
    assert day.LOG_NAME in rebuild(tmp_path, status=1).err


def test_distances_agree_with_the_published_length_of_a_degree():
    # At 45 degrees on WGS 84, a degree is 111,132 m of latitude and 78,847 m of longitude.
    found = distances_m(Deployment(45, 179.95), np.array([45.1, 45]), np.array([179.95, -179.95]))
    assert found == pytest.approx([11_113.3, 7_884.7], abs=0.2)


def test_the_real_samples_parse_as_pyais_reads_them(samples):
    line = (samples / "ships/onc/ais_one_real_line.txt").read_bytes()
    ((time_s, message),) = LogReader().messages([line])
    assert time_s == datetime.fromisoformat("2026-08-17T00:00:00.199Z").timestamp()
    assert (message.mmsi // 10**6, round(message.lat)) == (316, 49)

    sentences = (samples / "ships/other/pyais/nmea_data_sample.txt").read_bytes().splitlines()
    reader = LogReader()
    ours = [found for _, found in reader.messages(b"20170701T000000.000Z " + s for s in sentences)]
    theirs = [
        found.decode()
        for found in pyais.IterMessages(sentences)
        if found.is_valid and found.payload and found.ais_id in (1, 2, 3, 5, 18, 19, 24)
    ]
    assert ours == theirs
    assert reader.lines == 898 and len(ours) > 700


@pytest.fixture
def server(archive, monkeypatch):
    monkeypatch.setenv("ONC_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRY_WAITS_S", (0, 0))
    with day.serving(archive, TOKEN) as serving:
        yield serving


@pytest.fixture
def fetch(rebuild, server, tmp_path):
    def invoke(start="2017-07-01", end="2017-07-02", status=0):
        flags = ["--download", "--start", start, "--end", end, "--server", server.url]
        printed = rebuild(tmp_path / "fetched", *flags, status=status)
        assert TOKEN not in printed.out + printed.err
        return printed

    return invoke


def test_downloading_pages_survives_errors_and_takes_only_what_is_needed(
    fetch, server, archive, tmp_path
):
    flaky, missing = (next(archive.glob(f"*T{at}05.180Z.*")).name for at in ("0006", "0116"))
    server.faults = {flaky: [503, "cut"], missing: [400]}
    assert "File not found" in fetch(status=1).err
    fetch()
    assert clips_in(tmp_path / "out" / SCENARIO) == day.EXPECTED

    asked = Counter(query["filename"] for query in server.requests if "filename" in query)
    assert (asked.pop(flaky), asked.pop(missing), set(asked.values())) == (3, 2, {1})
    assert any(query.get("page") == "3" for query in server.requests)
    starts_s = [day.FIRST_FILE_S + 300 * number for number in range(62)]
    needed = {
        f"{day.HYDROPHONE}_{day.stamp(start_s)}"
        for start_s in starts_s
        for _, _, first, stop, _ in day.EXPECTED
        if start_s < 60 * stop and start_s + 300 > 60 * first
    }
    assert {path.stem for path in (tmp_path / "fetched").glob("ICL*")} == needed
    assert len(needed) < 50
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or TOKEN.encode() not in path.read_bytes()


def test_a_refused_or_absent_token_is_explained(fetch, server, monkeypatch):
    server.token = "another"
    assert "token is valid" in fetch(status=1).err
    assert len(server.requests) == 1
    monkeypatch.delenv("ONC_TOKEN")
    assert "Set ONC_TOKEN" in fetch(status=1).err


def test_a_time_outside_every_deployment_lists_them(fetch):
    assert "2017-06-24 to now" in fetch("2015-01-01", "2015-01-02", status=1).err
