"""What an import of labelled spans keeps, counts and holds together."""

from pathlib import Path

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import uabench_hf
from tests.support.labels import listed, write_files, write_folder
from tests.support.ship_runs import boat_sound
from tests.support.ship_trees import stored
from uabench_hf import leaderboard, ships
from uabench_hf.acoustics.front_end import PAPER_FRONT_END
from uabench_hf.dataset_scripts.ships.cut_clips import LOOKS_LIKE_CUTS, cut_clips_warning
from uabench_hf.dataset_scripts.ships.overlaps import Span, disjoint
from uabench_hf.dataset_scripts.ships.scan import scan

ROW = st.tuples(st.integers(0, 20), st.integers(1, 9), st.sampled_from("ab"), st.sampled_from("xy"))


@given(st.lists(ROW, min_size=1, max_size=8))
def test_each_second_with_one_label_is_kept_once(rows):
    labels_at = {}
    for start, length, label, _ in rows:
        for second in range(start, start + length):
            labels_at.setdefault(second, set()).add(label)
    given_spans = [
        Span("a", Path(), label, vessel_id=vessel, start_s=start, end_s=start + length)
        for start, length, label, vessel in rows
    ]
    kept, problems, contested_s = disjoint(given_spans, "a")
    seconds = [(at, span.label) for span in kept for at in range(span.start_s, span.end_s)]
    assert seconds == sorted((at, *labels) for at, labels in labels_at.items() if len(labels) == 1)
    assert contested_s == len(labels_at) - len(seconds)
    assert bool(problems) == bool(contested_s)


def imported(tmp_path, sheet=None, name="own", **options):
    labels = sheet and write_files(tmp_path, {"labels.csv": sheet})
    data = tmp_path / "data"
    uabench_hf.import_dataset(
        "table", tmp_path / "audio", labels=labels, name=name, data=data, **options
    )
    config, rows = stored(data, name)
    return config.info, rows


def test_the_count_of_what_was_left_out_is_of_rows(tmp_path):
    write_folder(tmp_path / "audio", {"a.wav": 30})
    rows = ["a,tug,0,4", "a,ferry,0,4", "a,rain,1,3", "a,tug,10,16", "a,ferry,13,19", "no,,x,"]
    info, _ = imported(tmp_path, "\n".join(["file,label,start,end", *rows]), skip_bad=True)
    assert info.statistics["skipped"] == 4
    assert "7.0 s that have two labels are left out." in info.caveats


def test_a_passage_that_crosses_files_is_in_one_group(tmp_path):
    write_folder(tmp_path / "audio", {f"20230401T0800{at}0Z.wav": 10 for at in range(3)})
    times = [("07", "13"), ("22", "25")]
    sheet = "".join(f"2023-04-01T08:00:{a}Z,2023-04-01T08:00:{b}Z,tug\n" for a, b in times)
    rows = imported(tmp_path, "start,end,label\n" + sheet)[1]
    first, second, third = (row["group"] for row in sorted(rows, key=lambda row: row["id"]))
    assert first == second != third


def test_cuts_get_a_stored_warning_until_their_recordings_are_declared(tmp_path):
    write_folder(tmp_path / "audio", {f"tug/c_{at}.wav": 0.5 for at in range(20)})
    assert sum(text.startswith(LOOKS_LIKE_CUTS) for text in imported(tmp_path)[0].caveats) == 1
    sheet = "clip,label,take\n" + "".join(f"c_{at},tug,r{at // 5}\n" for at in range(20))
    info, rows = imported(tmp_path, sheet, name="declared", recording_column="take")
    assert not any(text.startswith(LOOKS_LIKE_CUTS) for text in info.caveats)
    assert len({(row["group"], row["split"]) for row in rows}) == 4


@pytest.mark.parametrize(("pattern", "answer"), [(None, "no_test"), ("(.+)", "yes")])
def test_cuts_of_unknown_recordings_earn_no_yes(tmp_path, pattern, answer):
    for at, kind in enumerate(["tug"] * 12 + ["motorboat"] * 12):
        (tmp_path / "audio" / kind).mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / f"audio/{kind}/{at}.wav", boat_sound(kind, 3, at), 16_000)
    imported(tmp_path, recording_pattern=pattern, workers=1)
    run = ships.train("own", model="quick", folds=2, data=tmp_path / "data", out=tmp_path / "run")
    assert run.metrics["overall"]["verdict"]["answer"] == answer
    [entry] = leaderboard(run.path, data=tmp_path / "data").entries
    assert entry["beats_constant"] == answer


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("0.9{n}1_{n}_2024050{r}_080000_{n}0.0s_{n}3.0s", None),
        ("rec{r}_0{n}5s", None),
        ("rec{r}-Chunk-{n}", None),
        ("rec{r}_{n}", None),
        ("rec{r}/{n}", None),
        ("{n}of{r}", r"of(\d)"),
    ],
)
def test_files_whose_names_show_one_recording_are_one_group(tmp_path, form, pattern):
    recording_of = {
        f"{'ab'[n // 4]}/{form.format(r=r, n=n)}.wav": r for r in range(1, 5) for n in range(6)
    }
    write_folder(tmp_path / "audio", dict.fromkeys(recording_of, 0.5))
    info, rows = imported(tmp_path, recording_pattern=pattern)
    pairs = {(recording_of[row["source_file"]], row["group"], row["split"]) for row in rows}
    assert len(pairs) == info.statistics["recordings"] == 4
    assert not any(text.startswith(LOOKS_LIKE_CUTS) for text in info.caveats)


def test_a_pattern_can_keep_files_apart_and_must_fit_one(tmp_path):
    write_folder(tmp_path / "audio", {"a/x_part1.wav": 1, "a/x_part2.wav": 1})
    assert imported(tmp_path, recording_pattern="(.+)")[0].statistics["recordings"] == 2
    for pattern, complaint in {"x": "one group", "(": "no regular", "(y)": "fits no"}.items():
        with pytest.raises(uabench_hf.UABenchError, match=complaint):
            imported(tmp_path, recording_pattern=pattern)


@pytest.mark.parametrize(("group_by", "kept"), [("vessel", "abd"), ("day", "ab")])
def test_a_recording_that_could_be_in_any_group_is_in_no_split(tmp_path, group_by, kept):
    write_folder(tmp_path / "audio", {f"{name}.wav": 1 for name in "abcd"})
    sheet = "file,label,vessel,day\na,tug,Ana,1\nb,tug,Bo,2\nc,tug,,\nd,rain,,\n"
    info, rows = imported(tmp_path, sheet, group_by=group_by)
    assert "".join(sorted(row["source_file"][0] for row in rows)) == kept
    assert f"their {group_by} is unknown and could be in any split: c.wav" in str(info.caveats)
    manifest = tmp_path / "data" / info.split_manifest.path
    assert imported(tmp_path, sheet, "again", split_file=manifest)[0].digest == info.digest


@pytest.mark.parametrize("file_header", ["file", "clip"])
def test_a_column_called_recording_declares_cuts(tmp_path, file_header):
    root = write_folder(tmp_path / "audio", {"1.wav": 1, "2.wav": 1, "3.wav": 1})
    sheet = f"recording,{file_header},label\nMonday,1,tug\nmonday,2,tug\n,3,tug\n"
    listing = listed(root, *write_files(tmp_path, {"labels.csv": sheet}))
    assert [item.recording_id for item in listing.recordings] == ["Monday", "Monday", "3.wav"]


@pytest.mark.parametrize(
    "files",
    [
        {f"tug/{at}.wav": 1 + at / 10 for at in range(20)},
        {f"tug/{at}.wav": 61 for at in range(20)},
        {f"tug/20230401_{at:02d}0000.wav": 5 for at in range(20)},
    ],
    ids=["of many lengths", "long", "on a duty cycle"],
)
def test_ordinary_recordings_do_not_look_like_cuts(tmp_path, files):
    scanned, _ = scan(
        listed(write_folder(tmp_path, files)).recordings,
        None,
        PAPER_FRONT_END,
        1,
        is_download=False,
    )
    assert len(scanned) == 20 and cut_clips_warning(scanned) is None
