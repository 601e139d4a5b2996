import csv
import json
import shutil
import threading
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support import labels
from tests.support.ship_runs import boat_sound
from uabench_hf import UABenchError, ships
from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.acoustics.recordings import cut_segments, probe, stream_resampled
from uabench_hf.model_adapters.classifiers.quick import SpectraEncoder
from uabench_hf.tasks.ship_noise.deployment.windows import BatchReader
from uabench_hf.tasks.ship_noise.diagnostics.novelty import NOVELTY_FILE, NoveltyModel

TONE = 0.3 * np.sin(2 * np.pi * 1000 * np.arange(9 * 16_000) / 16_000)


@pytest.fixture(scope="module")
def quick(boats, tmp_path_factory):
    out = tmp_path_factory.mktemp("quick")
    return ships.assess("north", model="quick", data=boats.data, out=out).path


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.ship_labelling.render_html", lambda sections: "")


@pytest.fixture
def passage(tmp_path):
    """A tug for 12 s and then a motorboat, on the first of two channels at 44.1 kHz."""
    parts = [boat_sound("tug", 12, 1, 44_100), boat_sound("motorboat", 10.25, 2, 44_100)]
    live = np.concatenate(parts)
    soundfile.write(tmp_path / "day.1.flac", np.stack([live, 0 * live], axis=1), 44_100)
    return tmp_path / "day.1.flac"


def write(path, *parts, rate_hz=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.concatenate(parts), rate_hz, **options)
    return path


def spans_in(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("family", ["quick", "resnet"])
def test_spans_follow_the_sound_and_cover_the_file(cli, quick, trained, passage, tmp_path, family):
    run = quick if family == "quick" else trained.north.path
    printed = cli("ships", "predict", run, passage, "--channel", 1, "--out", tmp_path / "out")
    assert "answers one of: motorboat, passenger, tug" in printed.err
    spans = spans_in(tmp_path / "out/day.1.predicted.csv")
    first, last = spans[0], spans[-1]
    assert (first["label"], first["start_s"]) == ("tug", "0.0")
    assert (last["label"], last["end_s"]) == ("motorboat", "22.25")
    assert 11.25 <= float(first["end_s"]) <= float(last["start_s"]) <= 12.75
    assert first["score"] == first["score_tug"]
    track = (tmp_path / "out/day.1.predicted.txt").read_text().splitlines()
    assert [
        (float(a), float(b), text.split()[0]) for a, b, text in (t.split("\t") for t in track)
    ] == [(float(span["start_s"]), float(span["end_s"]), span["label"]) for span in spans]


def test_windows_tile_the_file(cli, quick, passage, tmp_path):
    cli("ships", "predict", quick, passage, "--windows", "--out", tmp_path)
    spans = spans_in(tmp_path / "day.1.predicted.csv")
    assert len(spans) == 13
    assert [span["start_s"] for span in spans[1:]] == [span["end_s"] for span in spans[:-1]]


def test_a_dead_channel_gets_no_class(cli, quick, passage, tmp_path):
    printed = cli("ships", "predict", quick, passage, "--channel", 2, "--out", tmp_path, "--json")
    assert json.loads(printed.out)[0]["seconds"] == {"(no signal)": 22.25}


def test_short_files_of_one_name_are_both_kept(cli, quick, tmp_path):
    for kind in ("tug", "motorboat"):
        (tmp_path / kind).mkdir()
        soundfile.write(tmp_path / kind / "1.wav", boat_sound(kind, 1.2, 0), 16_000)
    cli("ships", "predict", quick, *tmp_path.glob("*/1.wav"), "--out", tmp_path / "out")
    for kind in ("tug", "motorboat"):
        [span] = spans_in(tmp_path / f"out/{kind}-1.predicted.csv")
        assert (span["label"], span["end_s"]) == (kind, "1.2")


def test_every_bad_file_is_named_before_any_work(cli, quick, passage, tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    files = [passage, tmp_path / "notes.wav", tmp_path / "gone.wav"]
    message = cli("ships", "predict", quick, *files, "--out", tmp_path / "out", status=1).err
    assert "notes.wav cannot be read" in message
    assert "gone.wav does not exist" in message
    assert not (tmp_path / "out").exists()
    assert "not a run folder" in cli("ships", "predict", tmp_path, passage, status=1).err


def test_memory_does_not_grow_with_the_recording(quick, tmp_path):
    peaks = []
    for minutes in (4, 12):
        soundfile.write(
            tmp_path / "long.wav", np.tile(boat_sound("tug", 6, 0), 10 * minutes), 16_000
        )
        tracemalloc.start()
        ships.predict(quick, tmp_path / "long.wav", out=tmp_path, windows=True, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 15e6  # the 8 minutes are 31 MB; threads' timing moves a batch


def test_the_channel_of_the_import_is_the_default(cli, tmp_path):
    for seed, kind in enumerate(["tug", "motorboat"] * 2):
        (tmp_path / "audio" / kind).mkdir(parents=True, exist_ok=True)
        channels = [5 * boat_sound("motorboat", 3, 9 + seed), boat_sound(kind, 3, seed)]
        soundfile.write(tmp_path / "audio" / kind / f"{seed}.wav", np.transpose(channels), 16_000)
    data = ["--data", tmp_path / "data"]
    cli("import", "table", tmp_path / "audio", "--name", "mine", "--channel", 2, *data)
    cli("ships", "assess", "mine", *data, "--out", tmp_path / "run")
    printed = cli(
        "ships", "predict", tmp_path / "run", tmp_path / "audio/tug/0.wav", "--out", tmp_path
    )
    assert "tug 3.0 s" in printed.out and "Using channel 2" in printed.err


@pytest.mark.parametrize(
    ("rate_hz", "front_end"),
    [
        (2_000, FrontEnd()),
        (16_000, FrontEnd()),
        (44_100, FrontEnd()),
        (44_100, FrontEnd(22_050, 99_999)),
    ],
)
def test_batches_hold_the_windows_of_the_whole_file(tmp_path, rate_hz, front_end):
    noise = np.random.default_rng(0).normal(0, 0.1, round(99.7 * rate_hz))
    path = write(tmp_path / "a.flac", noise, rate_hz=rate_hz)
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)  # no length, as after a power cut
    path.write_bytes(content)
    file = probe(path)
    reader = BatchReader(front_end, None, None)
    batches = [reader.read(place).live for place in reader.places(file, range(file.frames))]
    assert len(batches) == 3
    resampled = stream_resampled(file, front_end.sample_rate_hz)
    whole = [segment.samples for segment in cut_segments(resampled, front_end=front_end)]
    assert np.abs(np.concatenate(batches) - whole).max() < 1e-5


@pytest.mark.parametrize("rate_hz", [16_000, 44_100, 96_000])
def test_a_dc_offset_is_no_signal_unless_something_rides_on_it(quick, tmp_path, rate_hz):
    faint = 0.002 * boat_sound("tug", 6, 0, rate_hz)
    write(tmp_path / "in/dies.wav", 0.2 + faint, np.full(6 * rate_hz, 0.2), rate_hz=rate_hz)
    write(tmp_path / "in/long.wav", np.full(7 * rate_hz, -0.01), rate_hz=rate_hz)
    write(tmp_path / "in/short.wav", np.full(rate_hz // 2, 0.2), rate_hz=rate_hz)
    dies, long, short = ships.predict(quick, tmp_path / "in", out=tmp_path)
    assert dies["seconds"]["(no signal)"] == 5.25
    assert (long["seconds"], short["seconds"]) == ({"(no signal)": 7}, {"(no signal)": 0.5})


def test_a_lower_rate_is_labelled_only_by_a_model_that_learnt_from_it(cli, quick, tmp_path):
    for number, kind in product(range(3), ["tug", "motorboat"]):
        sound = boat_sound(kind, 3, number, 8_000)
        write(tmp_path / f"train/{kind}/{number}.wav", sound, rate_hz=8_000)
    new = write(tmp_path / "new.wav", boat_sound("tug", 6, 9, 8_000), rate_hz=8_000)
    with pytest.raises(UABenchError, match="no sound above 4 kHz"):
        ships.predict(quick, new, out=tmp_path / "refused")
    data = tmp_path / "data"
    cli("import", "table", tmp_path / "train", "--name", "x", "--workers", 1, "--data", data)
    narrow = ships.train("x", model="quick", data=data, out=tmp_path / "run")
    assert ships.predict(narrow, new, out=tmp_path / "out")[0]["seconds"] == {"tug": 6}


def test_one_empty_file_does_not_stop_the_others(cli, tmp_path):
    random = np.random.default_rng(0)
    for number, kind in product(range(5), ["tug", "ferry"]):
        write(tmp_path / f"train/{kind}/{number}.wav", random.normal(0, 0.05, 64_000))
    files = [write(tmp_path / f"new/{n}.wav", random.normal(0, 0.05, 80_000)) for n in (1, 2, 3)]
    files[1].write_bytes(b"")
    data, out = ["--data", tmp_path / "data"], tmp_path / "out"
    cli("import", "table", tmp_path / "train", "--name", "x", "--workers", 1, *data)
    cli("ships", "assess", "x", *data, "--out", tmp_path / "run")
    command = ["ships", "predict", tmp_path / "run", *files, "--out", out]
    assert "--skip-bad" in cli(*command, status=1).err
    printed = cli(*command, "--skip-bad")
    assert "1.wav: " in printed.out and "3.wav: " in printed.out and "2.wav is empty" in printed.err
    assert [row["file"] for row in spans_in(out / "skipped.predictions.csv")] == [str(files[1])]
    shutil.copy(files[0], files[1])
    assert "2 of 3 files are done" in cli(*command).err
    assert not (out / "skipped.predictions.csv").exists()


def test_damage_inside_a_file_keeps_what_is_done(quick, tmp_path):
    tug, out = boat_sound("tug", 3, 0), tmp_path / "out"
    for name in "ac":
        write(tmp_path / f"in/{name}.wav", tug)
    bad = write(tmp_path / "in/b.wav", np.zeros(60 * 16_000), [np.nan], tug, subtype="FLOAT")
    with pytest.raises(UABenchError, match=r"not finite.* 60\.00 s. skip_bad=True"):
        ships.predict(quick, tmp_path / "in", out=out)
    assert [path.name for path in out.glob("*.csv")] == ["a.predicted.csv"]
    results = ships.predict(quick, tmp_path / "in", out=out, skip_bad=True)
    assert [Path(result["file"]).name for result in results] == ["a.wav", "c.wav"]
    assert not list(out.glob("b.*"))
    with pytest.raises(UABenchError, match="no file can be read"):
        ships.predict(quick, bad, out=out, skip_bad=True)


def test_only_what_is_missing_or_changed_is_labelled_again(quick, trained, tmp_path):
    out = tmp_path / "out"
    for name in "abcd":
        write(tmp_path / f"in/{name}.wav", boat_sound("tug", 3, 0))

    def labelled(run=quick, **options):
        before = {path: path.stat().st_ino for path in out.glob("*.predicted.txt")}
        results = ships.predict(run, tmp_path / "in", out=out, **options)
        assert len(results) == len(spans_in(out / "all.predictions.csv")) == 4
        tracks = sorted(out.glob("*.predicted.txt"))
        return "".join(path.name[0] for path in tracks if path.stat().st_ino != before.get(path))

    assert (labelled(), labelled()) == ("abcd", "")
    write(tmp_path / "in/a.wav", boat_sound("motorboat", 4, 0))
    (out / "b.predicted.Table.1.selections.txt").unlink()
    assert labelled() == "ab"
    assert spans_in(out / "all.predictions.csv")[0]["label"] == "motorboat"
    assert labelled(min_seconds=6) == labelled(trained.north.path, min_seconds=6) == "abcd"


def test_folders_with_files_of_one_name_stay_apart(quick, tmp_path):
    for kind in ("tug", "motorboat"):
        write(tmp_path / kind / "day/1.wav", boat_sound(kind, 3, 0))
    folders = [tmp_path / "tug", tmp_path / "motorboat"]
    together = ships.predict(quick, folders, out=tmp_path / "together")
    in_turn = [ships.predict(quick, folder, out=tmp_path / "in-turn")[0] for folder in folders]
    for results in (together, in_turn):
        assert [spans_in(each["csv"])[0]["label"] for each in results] == ["tug", "motorboat"]


def test_the_sheet_for_all_has_clock_times_where_names_give_them(quick, tmp_path):
    for name in ("1234.200305235958", "b_20240325T080000Z", "c_250324-0800"):
        write(tmp_path / f"in/{name}.wav", boat_sound("tug", 3.5, 0))

    def clock_times(**options):
        ships.predict(quick, tmp_path / "in", out=tmp_path, **options)
        rows = spans_in(tmp_path / "all.predictions.csv")
        return [(row["clock_start"], row["clock_end"]) for row in rows]

    assert clock_times() == [
        ("2020-03-05T23:59:58.000", "2020-03-06T00:00:01.500"),
        ("2024-03-25T08:00:00.000+00:00", "2024-03-25T08:00:03.500+00:00"),
        ("", ""),
    ]
    assert clock_times(time_format="%d%m%y-%H%M")[2][0] == "2024-03-25T08:00:00.000"
    with pytest.raises(UABenchError, match="gives no time for any file"):
        clock_times(time_format="%Y/%j/%H")


@pytest.mark.parametrize("given", ["in", "in/*/*.wav"])
def test_all_that_it_writes_imports_again(quick, tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    name = "1234.200305010000.wav"
    write(tmp_path / "in/north" / name, boat_sound("tug", 9, 0), TONE, np.zeros(100_001))
    write(tmp_path / "in/south" / name, boat_sound("motorboat", 9, 1), boat_sound("tug", 7.3, 2))
    results = ships.predict(quick, sorted(Path().glob(given)), out="out", reject=True)
    expected = sorted(
        (
            row["file"][3:],
            *(round(float(row[end]), 4) for end in ("start_s", "end_s")),
            row["label"],
        )
        for result in results
        for row in spans_in(result["csv"])
    )
    assert {"tug", "motorboat", "(unknown)", "(no signal)"} <= {span[3] for span in expected}
    expected = [span for span in expected if not span[3].startswith("(")]
    forms = [[result[kind] for result in results] for kind in ("raven", "csv", "audacity")]
    for paths in (*forms, ["out/all.predictions.csv"], ["out"]):
        listing = labels.listed(tmp_path / "in", *map(Path, paths))
        assert (labels.spans(listing), listing.problems) == (expected, [])


def test_min_seconds_makes_passages(cli, quick, tmp_path):
    parts = [("tug", 15), ("motorboat", 4.5), ("tug", 15), ("passenger", 15)]
    file = write(tmp_path / "a.wav", *(boat_sound(kind, seconds, 0) for kind, seconds in parts))
    command = ["ships", "predict", quick, file, "--out", tmp_path]
    cli(*command)
    assert "motorboat" in [span["label"] for span in spans_in(tmp_path / "a.predicted.csv")]
    cli(*command, "--min-seconds", 14)
    tug, passenger = spans_in(tmp_path / "a.predicted.csv")
    assert (tug["label"], passenger["label"]) == ("tug", "passenger")
    assert float(tug["end_s"]) == pytest.approx(34.5, abs=0.75)
    assert "from 0" in cli(*command, "--min-seconds", "nan", status=1).err
    assert "Give one" in cli(*command, "--min-seconds", 5, "--windows", status=1).err


@pytest.mark.parametrize("family", ["quick", "resnet"])
def test_unfamiliar_sound_is_rejected_or_warned_of(cli, quick, trained, tmp_path, family):
    write(tmp_path / "in/noise.wav", np.random.default_rng(0).normal(0, 0.1, 9 * 16_000))
    write(tmp_path / "in/tone.wav", TONE)
    write(tmp_path / "in/tug.wav", boat_sound("tug", 30, 99))
    run = quick if family == "quick" else trained.north.path
    command = ["ships", "predict", run, tmp_path / "in", "--out", tmp_path, "--json"]
    printed = cli(*command)
    assert "tone.wav (100%)" in printed.err and "tug.wav" not in printed.err
    assert "(unknown)" not in printed.out
    noise, tone, tug = (each["seconds"] for each in json.loads(cli(*command, "--reject").out))
    assert noise == tone == {"(unknown)": 9} and tug["tug"] >= 24


def test_the_threshold_comes_from_other_groups_and_not_from_neighbours():
    kinds = ["tug", "motorboat", "passenger"] * 120
    values = SpectraEncoder().embed([boat_sound(kind, 3, at) for at, kind in enumerate(kinds)])
    # Each group holds one clip twice, so a segment's nearest neighbour tells nothing.
    model = NoveltyModel.fitted(np.repeat(values[:180], 2, 0), [str(n // 2) for n in range(360)])
    assert 0 < model.is_unfamiliar(values[180:]).mean() < 0.1


def test_a_run_without_the_novelty_file_gets_it_by_its_own_command(quick, boats, tmp_path):
    run, tone = shutil.copytree(quick, tmp_path / "run"), write(tmp_path / "tone.wav", TONE)
    content = (run / NOVELTY_FILE).read_bytes()
    (run / NOVELTY_FILE).write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    with pytest.raises(UABenchError, match="is damaged"):
        ships.predict(run, tone, out=tmp_path)
    (run / NOVELTY_FILE).unlink()
    assert ships.predict(run, tone, out=tmp_path)[0]["unfamiliar_s"] is None
    with pytest.raises(UABenchError, match="Repeat the command that made the run"):
        ships.predict(run, tone, out=tmp_path, reject=True)
    ships.assess("north", data=boats.data, out=run)
    assert (run / NOVELTY_FILE).read_bytes() == content
    assert ships.predict(run, tone, out=tmp_path)[0]["unfamiliar_s"] == 9


class OneThreadOnly:
    def fit(self, train, validation, seed):
        pass

    def scores(self, clips):
        assert threading.current_thread() is threading.main_thread()
        return np.tile([-3.0, -2.0, 12.5], (len(clips), 1))

    def save(self, folder):
        pass

    def load(self, folder):
        pass


def test_a_users_class_stays_on_the_callers_thread(boats, tmp_path):
    model = OneThreadOnly()
    run = ships.train("north", model=model, seeds=1, data=boats.data, out=tmp_path / "run")
    file = write(tmp_path / "in/a.wav", np.tile(boat_sound("tug", 6, 0), 25))
    [result] = ships.predict(run, file, model=model, out=tmp_path, workers=3)
    listing = labels.listed(tmp_path / "in", Path(result["audacity"]))
    assert labels.spans(listing) == [("a.wav", 0, 150, "tug")]
