"""Small inputs in the formats that people use, through the whole import. The values are made up."""

import pytest
import soundfile

from tests.support.labels import CASES, listed, spans, write_folder
from tests.support.ship_trees import stored, write_audio

TIMED = "SITE01_1234_20230401T080000Z.flac"
SEQUENCE = [("a.wav", 2, 8, "tug"), ("b.wav", 5, 17, "ferry")]
LABEL_CASES = {
    "absolute-times/ships.csv": ({TIMED: 120}, [(TIMED, 10, 40, "ship")]),
    "aplose-type-column/results.csv": (
        {"r1.wav": 10, "r2.wav": 10},
        [("r1.wav", 0, 10, "Ferry"), ("r2.wav", 0, 10, "Tug")],
    ),
    "aplose-rejected-by-reviewers/results.csv": (
        dict.fromkeys(["a.wav", "b.wav", "c.wav"], 30),
        [("a.wav", 2, 11, "tug"), ("c.wav", 12, 18, "ferry")],
    ),
    "table-name-with-suffix": (
        {f"Bay_20240501_0{hour}0000.wav": 30 for hour in (8, 9)},
        [("Bay_20240501_080000.wav", 2, 11, "tug"), ("Bay_20240501_090000.wav", 5, 20, "ferry")],
    ),
    "audacity-label-track/a.txt": (
        {"a.wav": 30},
        [("a.wav", 2, 8, "tug"), ("a.wav", 12, 21, "ferry")],
    ),
    "raven-file-sequence/table.txt": ({"a.wav": 20, "b.wav": 60}, SEQUENCE),
    "raven-short-selection/table.txt": ({"a.wav": 30}, [("a.wav", 10, 16, "boat")]),
    "raven-table-per-file/a.Table.1.selections.txt": ({"a.wav": 30, "b.wav": 30}, SEQUENCE[:1]),
    "raven-table-per-file": ({"a.wav": 30, "b.wav": 30}, [SEQUENCE[0], ("b.wav", 10, 19, "ferry")]),
    "same-label-overlap/labels.tsv": (
        {"a.wav": 60},
        [("a.wav", 2, 20.8, "boat"), ("a.wav", 40, 46, "rain")],
    ),
}


@pytest.fixture
def run(cli, tmp_path):
    def invoke(*flags, folder="audio", status=0):
        arguments = ["--name", "x", "--data", tmp_path / "data", *flags]
        return cli("import", "table", tmp_path / folder, *arguments, status=status).err

    return invoke


@pytest.mark.parametrize("case", LABEL_CASES)
def test_labels(run, tmp_path, case):
    files, expected = LABEL_CASES[case]
    root = write_folder(tmp_path / "audio", files)
    assert spans(listed(root, CASES / "labels" / case)) == expected
    printed = run("--labels", CASES / "labels" / case)
    rows = stored(tmp_path / "data", "x")[1]
    assert sorted((row["source_file"], row["offset_s"], row["label"]) for row in rows) == [
        (name, start_s + 1.5 * at, label)
        for name, start_s, end_s, label in expected
        for at in range(int((end_s - start_s - 1.5) // 1.5))
    ]
    assert "Excel" not in printed
    assert printed.count("under 0.1 s are left out: table.txt, row 2.") == ("short" in case)


DAYS = {f"2024050{day}_081000.wav": "ferry" if day == 5 else "dredger" for day in (1, 2, 3, 5)}
BY_DAY = (DAYS, 30, {}, [(name, 0, 30, label) for name, label in DAYS.items()])
WEST = ["20240501T080000-0700.wav", "20240501T150000-0700.wav"]
HARPS = ["SITE_01_190321_080000.x.wav", "SITE_01_190321_090000.x.wav"]
CLOCK_CASES = {
    "end-date-column/log.csv": BY_DAY,
    "end-date-column/log-start-date.csv": BY_DAY,
    "name-with-zone/ships.csv": (WEST, 60, {}, [(WEST[0], 10, 40, "tug")]),
    "triton-logger/log.csv": (
        HARPS,
        120,
        {"label": "Call"},
        [(HARPS[0], 10, 40, "Ship"), (HARPS[1], 60, 90, "Echosounder")],
    ),
}


@pytest.mark.parametrize("case", CLOCK_CASES)
def test_labels_in_clock_time(tmp_path, case):
    names, seconds, columns, expected = CLOCK_CASES[case]
    root = write_folder(tmp_path, dict.fromkeys(names, seconds))
    zones = {"label_time_zone": "UTC", "file_time_zone": "UTC"}
    listing = listed(root, CASES / "labels" / case, headers=columns, **zones)
    assert (spans(listing), listing.problems) == (expected, [])


def test_folders_named_after_splits_are_the_splits(run, tmp_path):
    names = [f"{split}/{label}/0.wav" for split in ("train", "val", "Test") for label in "ab"]
    write_folder(tmp_path / "audio", dict.fromkeys(names, 1))
    run()
    rows = stored(tmp_path / "data", "x")[1]
    assert [(row["split"], row["label"], row["source_file"][:3]) for row in rows] == [
        (split, label, folder)
        for split, folder in (("train", "tra"), ("validation", "val"), ("test", "Tes"))
        for label in "ab"
    ]
    write_folder(tmp_path / "audio", {"train/a/r_seg1.wav": 1, "Test/a/r_seg2.wav": 1})
    assert "--seed" in run("--overwrite", status=1)
    run("--overwrite", "--seed", 1)
    rows = stored(tmp_path / "data", "x")[1]
    assert len({row["split"] for row in rows if "seg" in row["id"]}) == 1


def test_a_file_of_the_same_name_at_another_site(run, tmp_path):
    write_folder(
        tmp_path / "audio", {f"{site}/20230401_080000.WAV": 30 for site in ("north", "south")}
    )
    labels = CASES / "labels/same-name-other-site/labels.csv"
    printed = run("--labels", labels, folder="audio/north", status=1)
    assert "row 3: 'south/20230401_080000.WAV'" in printed and "row 2" not in printed
    assert len(spans(listed(tmp_path / "audio", labels))) == 2


@pytest.mark.parametrize(
    ("name", "at", "patch"),
    [("a.aif", 0, b""), ("a.flac", 22, bytes(4)), ("a.wav", 40, (40_044).to_bytes(4, "little"))],
    ids=["aiff", "flac-unknown-length", "wav-size-44-too-large"],
)
def test_audio(run, tmp_path, name, at, patch):
    write_audio(tmp_path / "source.wav", 10, 2_000)
    path = tmp_path / "audio/tug" / name
    path.parent.mkdir(parents=True)
    container = "AIFF" if name == "a.aif" else None
    soundfile.write(path, *soundfile.read(tmp_path / "source.wav"), format=container)
    content = path.read_bytes()
    path.write_bytes(content[:at] + patch + content[at + len(patch) :])
    assert run().count("wrong header") == bool(patch)
    assert [row["label"] for row in stored(tmp_path / "data", "x")[1]] == ["tug"] * 5


def test_soundtrap_files_of_2020_are_two_days_and_not_twelve(run, tmp_path):
    days = {"tug": "05", "ferry": "06"}
    names = [
        f"{label}/1234.2003{days[label]}0{hour}0000.wav" for label in days for hour in range(1, 7)
    ]
    write_folder(tmp_path / "audio", dict.fromkeys(names, 1))
    run("--group-by", "day")
    groups = {row["group"] for row in stored(tmp_path / "data", "x")[1]}
    assert groups == {"day 2020-03-05", "day 2020-03-06"}
