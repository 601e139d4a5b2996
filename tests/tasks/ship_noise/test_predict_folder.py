"""A folder of predictions loses nothing, and a model hears a file as it did in training."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import resample

import uabench_hf
from uabench_hf import UABenchError, ships
from uabench_hf.store.outputs import writing_outputs

TONES_HZ = {"tug": 200, "ferry": 900}


def sound(label, seconds, seed, rate_hz=16_000):
    time_s = np.arange(seconds * rate_hz) / rate_hz
    noise = np.random.default_rng(seed).normal(0, 0.05, len(time_s))
    return noise + 0.1 * np.sin(2 * np.pi * TONES_HZ[label] * time_s)


def write(path, samples, rate_hz=16_000):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate_hz)
    return path


def rows_of(path, separator=","):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def labels_by_file(path="predictions/all.predictions.csv"):
    return {row["file"]: row["label"] for row in rows_of(path)}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two models of one sound, recorded at 16 kHz and at 48 kHz."""
    root, paths = tmp_path_factory.mktemp("tones"), {}
    for rate_hz in (16_000, 48_000):
        for seed, label in enumerate([*TONES_HZ] * 6):
            samples = resample(sound(label, 6, seed), 6 * rate_hz)
            write(root / f"{rate_hz}/{label}/{'abcdefghijkl'[seed]}.wav", samples, rate_hz)
        name, data = f"at-{rate_hz}", root / "data"
        uabench_hf.import_dataset("table", root / str(rate_hz), name=name, data=data)
        paths[rate_hz] = ships.train(name, model="quick", data=data, out=root / name).path
    return paths


@pytest.fixture
def run(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uabench_hf.api.ship_labelling.render_html", lambda sections: "")
    write("north/1.wav", sound("tug", 6, 20))
    write("south/1.wav", sound("ferry", 6, 21))
    return runs[16_000]


@pytest.mark.parametrize(
    "name",
    [
        "1.predicted.csv",
        "1.predicted.txt",
        "1.predicted.Table.1.selections.txt",
        "all.predictions.csv",
    ],
)
def test_a_correction_outlives_every_later_command(run, runs, name, capsys):
    ships.predict(run, "north")
    corrected = Path("predictions", name)
    corrected.write_text(corrected.read_text().replace("tug", "pilot"))
    before = {path: path.read_bytes() for path in [corrected, *corrected.parent.glob("1.*")]}
    ships.predict(run, Path("north").resolve())
    assert "keep their earlier files" not in capsys.readouterr().err
    write("north/1.wav", sound("ferry", 9, 22))
    assert ships.predict(run, "north", windows=True)[0]["seconds"] == {"ferry": 9}
    assert "keep their earlier files" in capsys.readouterr().err
    with pytest.raises(UABenchError, match="has been edited"):
        ships.predict(runs[48_000], "north")
    assert {path: path.read_bytes() for path in before} == before


def test_a_users_file_of_our_name_is_not_replaced(run):
    Path("predictions").mkdir()
    Path("predictions/1.predicted.txt").write_text("mine")
    with pytest.raises(UABenchError, match="was not written by uabench"):
        ships.predict(run, "north")
    assert Path("predictions/1.predicted.txt").read_text() == "mine"


@pytest.mark.parametrize("given", ["{}", "{}/1.wav"])
def test_recordings_of_one_name_and_of_two_commands_are_all_kept(run, given):
    results = [ships.predict(run, given.format(site))[0] for site in ("north", "south")]
    assert [rows_of(each["csv"])[0]["label"] for each in results] == ["tug", "ferry"]
    assert labels_by_file() == {"north/1.wav": "tug", "south/1.wav": "ferry"}
    assert [row["label"] for row in rows_of("predictions/passages.csv")] == ["tug", "ferry"]


def test_a_moved_recording_keeps_its_files_and_a_deleted_one_is_not_overwritten(run):
    first = ships.predict(run, "north")[0]
    Path("north").rename("archive")
    assert ships.predict(run, "archive")[0]["csv"] == first["csv"]
    shutil.rmtree("archive")
    assert ships.predict(run, "south")[0]["csv"] != first["csv"]
    assert labels_by_file() == {"archive/1.wav": "tug", "south/1.wav": "ferry"}
    for kind in ("csv", "audacity", "raven"):
        Path(first[kind]).unlink()
    ships.predict(run, "south")
    assert labels_by_file() == {"south/1.wav": "ferry"}


def test_a_folder_holds_one_models_labels(run, runs):
    ships.predict(run, "north")
    with pytest.raises(UABenchError, match=r"another model's labels for .*north/1\.wav"):
        ships.predict(runs[48_000], "south")
    with writing_outputs(Path("predictions")), pytest.raises(UABenchError, match="Another command"):
        ships.predict(run, "south")
    assert labels_by_file() == {"north/1.wav": "tug"}
    ships.predict(runs[48_000], ["north", "south"])
    assert len(labels_by_file()) == 2


def test_an_earlier_commands_unreadable_files_stay_listed(run):
    Path("north/2.wav").touch()
    ships.predict(run, "north", skip_bad=True)
    ships.predict(run, "south")
    assert [row["file"] for row in rows_of("predictions/skipped.predictions.csv")] == [
        "north/2.wav"
    ]


def test_the_raven_table_names_the_channel_that_was_heard(run):
    write("pair.wav", np.transpose([sound("tug", 6, 20), sound("ferry", 6, 21)]))
    [result] = ships.predict(run, "pair.wav", channel=2)
    [row] = rows_of(result["raven"], "\t")
    assert (row["Channel"], row["Annotation"]) == ("2", "ferry")


def test_channels_that_cancel_are_not_averaged(run, capsys):
    for seed, label in enumerate([*TONES_HZ] * 2, 20):
        self_noise = np.random.default_rng(0).normal(0, 0.001, (96_000, 2))
        write(f"wired/{label}/{seed}.wav", sound(label, 6, seed)[:, None] * [1, -1] + self_noise)
    results = ships.predict(run, "wired")
    assert [each["seconds"] for each in results] == [{"ferry": 6}] * 2 + [{"tug": 6}] * 2
    assert "cancel in their mean" in capsys.readouterr().err
    uabench_hf.import_dataset("table", "wired", name="wired", data="data")
    assert uabench_hf.load("wired", "train", data="data")[0]["audio"]["array"].std() > 0.05


@pytest.mark.parametrize("trained_at_hz", [16_000, 48_000])
def test_one_sound_gets_one_answer_at_any_sample_rate(run, runs, trained_at_hz):
    rates_hz = (16_000, 22_050, 32_000, 48_000)
    for rate_hz in rates_hz:
        write(f"rates/{rate_hz}.wav", resample(sound("tug", 30, 30), 30 * rate_hz), rate_hz)
    results = ships.predict(runs[trained_at_hz], "rates")
    scores = [float(rows_of(each["csv"])[0]["score_tug"]) for each in results]
    assert [each["seconds"] for each in results] == [{"tug": 30}] * 4
    assert np.ptp(scores) < 0.03
    assert np.ptp([each["unfamiliar_s"] for each in results]) <= 3


def test_so_it_does_for_a_model_of_another_sample_rate(run):
    for seed, label in enumerate([*TONES_HZ] * 6):
        write(f"low/{label}/{'abcdefghijkl'[seed]}.wav", sound(label, 6, seed, 8000), 8000)
    uabench_hf.import_dataset("table", "low", name="low", sample_rate=8000, data="data")
    model = ships.train("low", model="quick", data="data", out="run").path
    for rate_hz in (8000, 44_100):
        write(f"rates/{rate_hz}.wav", resample(sound("tug", 30, 30, 8000), 30 * rate_hz), rate_hz)
    results = ships.predict(model, "rates")
    assert np.ptp([float(rows_of(each["csv"])[0]["score_tug"]) for each in results]) < 0.03
    assert max(each["unfamiliar_s"] for each in results) < 10
