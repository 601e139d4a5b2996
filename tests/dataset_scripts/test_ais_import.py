"""`uabench import ais`: one scripted morning, in every form of log."""

import gzip
import zipfile
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest
from pyais import encode_dict

import uabench_hf
from tests.support import port
from tests.support.port import Visit
from tests.support.ship_trees import read_rows, stored
from uabench_hf import UABenchError
from uabench_hf.dataset_scripts.ais import table_rows
from uabench_hf.dataset_scripts.ais.importing import AisLabeller, ais_rules
from uabench_hf.dataset_scripts.ais.log_files import log_files
from uabench_hf.dataset_scripts.ais.places import parse_position
from uabench_hf.dataset_scripts.ais.traffic import MAX_LOG_BYTES
from uabench_hf.dataset_scripts.annotations.annotation import ReadingOptions
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder

TUG, CARGO, FERRY, UNTYPED = range(219_000_001, 219_000_005)
VISITS = [
    Visit(TUG, 52, 60, 180),
    Visit(CARGO, 70, 240, 360),
    Visit(FERRY, 60, 300, 420, east_km=2),  # outside the radius, within the margin
    Visit(UNTYPED, 0, 660, 720),
]
REPORTS = sorted(port.reports(VISITS, minutes=13, gap=range(8, 11)))
# first minute, minute after the last, label or why there is none, MMSI
EXPECTED = [
    (0, 1, "background", None),
    (1, 3, "tug", TUG),
    (3, 4, "background", None),
    (4, 5, "cargo", CARGO),
    (5, 6, "several vessels", None),
    (6, 7, "one vessel near, but outside the radius", None),
    (7, 8, "background", None),
    (8, 11, "a gap in the log", None),
    (11, 12, "other", UNTYPED),
    (12, 13, "background", None),
]
HEADER = "mmsi,time,lat,lon,ship type"


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    samples = np.random.default_rng(0).normal(0, 0.1, 13 * 60 * 200)
    return port.write_recordings(tmp_path_factory.mktemp("port"), samples, 200, file_s=100)


@pytest.fixture
def labelled(audio):
    def stretches(log, moored=False, outage_minutes=None, zone=None, skip_bad=False):
        rules = ais_rules(500, None, outage_minutes, moored)
        site = parse_position(port.POSITION)
        labeller = AisLabeller(log_files([log]), site, rules, ReadingOptions(zone=zone), skip_bad)
        labeller.listing(AudioFolder(audio, {path.name: path for path in audio.iterdir()}))
        first_s = port.DAY.timestamp()
        return [
            ((s.begin_s - first_s) / 60, (s.end_s - first_s) / 60, s.why_not or s.label, s.mmsi)
            for s in labeller.recorded
        ]

    return stretches


def plain(path, time=str, header=HEADER, rows=REPORTS):
    return port.write_table(path, header, ([m, time(at), *rest] for at, m, *rest in rows))


def test_each_passage_is_a_recording_with_its_vessel(cli, audio, tmp_path):
    log = port.write_marine_cadastre(tmp_path / "ais.csv", REPORTS)
    data = tmp_path / "data"
    printed = cli(
        *("import", "ais", audio, "--log", log, "--position", port.POSITION, "--radius-m", 500),
        *("--name", "port", "--data", data, "--segment-seconds", 20, "--sample-rate", 8000),
    )
    hours = [" ".join(line.split()) for line in printed.err.splitlines()]
    assert {"tug 0.03", "background 0.07", "no label: a gap in the log 0.05"} <= {*hours}
    _, rows = stored(data, "port")
    tug = [row for row in rows if row["label"] == "tug"]
    assert sorted((row["source_file"][14:20], row["offset_s"]) for row in tug) == [
        *(("080000", at_s) for at_s in (60, 70, 80)),
        *(("080140", at_s) for at_s in range(0, 61, 10)),
    ]
    assert {(row["vessel_id"], row["day"]) for row in tug} == {(str(TUG), "2024-05-01")}
    assert len({row["group"] for row in tug}) == 1 and len({row["group"] for row in rows}) == 7
    truth = read_rows(data / "port-truth.csv")
    assert (truth[1]["start"], truth[1]["label"]) == ("2024-05-01T08:01:00Z", "tug")
    assert [row["label"] for row in truth].count("(unknown)") == 3


def test_the_danish_table_has_the_day_first_and_things_that_are_no_ships(labelled, tmp_path):
    fixed = [Visit(mmsi, 0, 0, 780) for mmsi in (2_190_064, 992_191_518, 111_219_505)]
    lost = [(port.DAY, FERRY, 91, 181, 0), (port.DAY, FERRY, "", "", 0)]
    rows = [*port.reports([*VISITS, *fixed], minutes=13, gap=range(8, 11)), *lost]
    assert labelled(port.write_danish(tmp_path / "aisdk.csv", rows)) == EXPECTED


@pytest.mark.parametrize(
    "time",
    [
        lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
        lambda at: f"{at:%Y%m%dT%H%M%S.000Z}",
        lambda at: at.astimezone(ZoneInfo("America/Vancouver")).isoformat(),
        lambda at: f"{at + timedelta(hours=5):%d.%m.%Y %I:%M:%S %p} UTC+5",
        lambda at: f"{at:%d %b %Y %H:%M}:{at.second:02d},5",
        lambda at: int(at.timestamp()),
        lambda at: int(at.timestamp() * 1000),
        lambda at: at.timestamp() / 86_400 + 25_569,
    ],
)
def test_times_in_any_spelling(labelled, tmp_path, time):
    assert labelled(plain(tmp_path / "ais.csv", time)) == EXPECTED


def test_a_day_that_reads_two_ways_is_settled_by_any_row_or_refused(
    labelled, tmp_path, monkeypatch
):
    monkeypatch.setattr(table_rows, "_BLOCK_CHARACTERS", 2000)

    def american(at):
        return f"{at:%m/%d/%Y %H:%M:%S}"

    with pytest.raises(UABenchError, match="'05/01/2024', which can be read two ways"):
        labelled(plain(tmp_path / "ais.csv", american))
    later = (port.DAY + timedelta(days=20), *REPORTS[0][1:])
    assert labelled(plain(tmp_path / "ais.csv", american, rows=[*REPORTS, later])) == EXPECTED


def test_local_time_needs_its_zone(labelled, tmp_path):
    zone = ZoneInfo("Europe/Copenhagen")
    header = HEADER.replace("time", "Time (local)")
    log = plain(tmp_path / "ais.csv", lambda at: f"{at.astimezone(zone):%Y-%m-%d %H:%M}", header)
    with pytest.raises(UABenchError, match="--label-time-zone"):
        labelled(log)
    assert labelled(log, zone=zone)[:5] == EXPECTED[:5]


def test_a_sheet_as_a_european_spreadsheet_saves_it(labelled, tmp_path):
    lines = [
        f"{at:%d.%m.%Y};{at:%H:%M:%S};"
        + f" {mmsi}.0;{lat};{lon};{port.DANISH_TYPES[kind]};Søby;".replace(".", ",")
        for at, mmsi, lat, lon, kind in reversed(REPORTS)
    ]
    header = "DATE;Time (UTC);MMSI;Latitude (°);Longitude (°);Type of ship;Name"
    text = "\r\n".join(["Traffic", "", header, *lines[:9], ";;;;;;", header, *lines[9:], "Total"])
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / "ais.csv").write_bytes(text.encode(encoding))
        assert labelled(tmp_path / "ais.csv") == EXPECTED


def test_workbooks_archives_and_folders(labelled, tmp_path):
    (tmp_path / "logs").mkdir()
    book = openpyxl.Workbook()
    book.active.append(HEADER.split(","))
    for at, mmsi, *rest in REPORTS[:45]:
        book.active.append([mmsi, at.replace(tzinfo=None), *rest])
    book.save(tmp_path / "logs/a.xlsx")
    part = plain(tmp_path / "b.csv", rows=REPORTS[45:70])
    (tmp_path / "logs/b.csv.gz").write_bytes(gzip.compress(part.read_bytes()))
    with zipfile.ZipFile(tmp_path / "logs/c.zip", "w") as archive:
        archive.write(plain(tmp_path / "c.csv", rows=REPORTS[70:]), "c.csv")
    assert labelled(tmp_path / "logs") == EXPECTED
    (tmp_path / "logs/b.csv.gz").write_bytes(gzip.compress(part.read_bytes())[:-40])
    with pytest.raises(UABenchError, match="cannot be read to its end"):
        labelled(tmp_path / "logs")


@pytest.mark.parametrize(
    "form",
    [
        "{at:%Y%m%dT%H%M%S.000Z} {}",
        "{at:%Y-%m-%d %H:%M:%S},{}",
        "\\c:{unix}*00\\{}",
        "{},r1,{unix}",
    ],
)
def test_nmea_logs(labelled, tmp_path, form):
    lines = []
    for at, mmsi, lat, lon, kind in REPORTS:
        for fields in ({"type": 1, "lat": lat, "lon": lon}, {"type": 5, "ship_type": kind}):
            first, *rest = encode_dict(fields | {"mmsi": mmsi}, sentence_type="VDM")
            lines += [form.format(first, at=at, unix=int(at.timestamp())), *rest]
    (tmp_path / "ais.nmea").write_text("\n".join(lines))
    assert labelled(tmp_path / "ais.nmea") == EXPECTED


@pytest.mark.parametrize(("column", "cell"), [(0, "2.19E+08"), (1, "noon"), (2, "55°42N")])
def test_a_cell_that_cannot_be_read_is_named(labelled, tmp_path, column, cell):
    rows = [[mmsi, at, *rest] for at, mmsi, *rest in REPORTS]
    rows[20][column] = cell
    log = port.write_table(tmp_path / "ais.csv", HEADER, rows)
    with pytest.raises(UABenchError, match="cannot be read as its") as error:
        labelled(log)
    assert cell in str(error.value)
    assert labelled(log, skip_bad=True) == EXPECTED


def test_types_by_coast_guard_code_or_by_the_tables_own_word(labelled, tmp_path):
    words = {52: 1025, 70: "Container  Ship", 60: "Passenger, all ships", 0: "Unknown"}
    log = plain(tmp_path / "ais.csv", rows=[(*row[:4], words[row[4]]) for row in REPORTS])
    assert [row[2] for row in labelled(log) if row[3]] == ["tug", "container ship", "other"]


def test_a_moored_ship_prevents_every_label_unless_it_is_ignored(labelled, tmp_path):
    under_way = [replace(visit, north_knots=9) for visit in VISITS]
    moored = Visit(219_000_500, 70, 0, 780, east_km=1, north_knots=0)
    rows = list(port.reports([*under_way, moored], minutes=13, gap=range(8, 11)))
    with pytest.raises(UABenchError, match=r"No minute .* --ignore-moored"):
        labelled(plain(tmp_path / "ais.csv", rows=rows))
    assert labelled(tmp_path / "ais.csv", moored=True) == EXPECTED


def test_a_longer_outage_limit_takes_silence_for_background(labelled, tmp_path):
    assert labelled(plain(tmp_path / "ais.csv"), outage_minutes=4)[6] == (7, 11, "background", None)


def test_a_log_that_misses_the_recordings_is_refused_with_both_ranges(audio, tmp_path):
    def refusal(rows=REPORTS, position=port.POSITION):
        log, data = plain(tmp_path / "ais.csv", rows=rows), tmp_path / "data"
        with pytest.raises(UABenchError) as error:
            uabench_hf.import_dataset(
                "ais", audio, log=log, position=position, radius_m=500, name="x", data=data
            )
        return str(error.value)

    late = refusal([(at + timedelta(days=3), *rest) for at, *rest in REPORTS])
    assert "2024-05-04 08:00 to 2024-05-04 08:13" in late and "2024-05-01 08:00 to" in late
    elsewhere = refusal(position=(55.7, -12.6))
    assert "longitude -12.6" in elsewhere and "longitudes 12.6048 to 13.0772" in elsewhere
    assert "The nearest came within 5," in refusal(position=(55.75, 12.6))


def test_a_log_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "ais.csv").open("wb") as file:
        file.truncate(MAX_LOG_BYTES + 1)
    with pytest.raises(UABenchError, match="over the limit"):
        log_files([tmp_path / "ais.csv"])
