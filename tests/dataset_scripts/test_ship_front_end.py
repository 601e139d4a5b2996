"""Sites, and front ends other than the paper's."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import uabench_hf
from tests.support.labels import write_files, write_folder
from tests.support.ship_trees import by_file, stored
from uabench_hf.dataset_scripts.ships import segmenting
from uabench_hf.errors import UABenchError
from uabench_hf.report.ships.dataset import ship_dataset_report
from uabench_hf.store.ship_segments import segment_batches


def write_tones(path, seconds, rate_hz, amplitude_by_hz):
    times_s = np.arange(seconds * rate_hz) / rate_hz
    samples = sum(size * np.cos(2 * np.pi * hz * times_s) for hz, size in amplitude_by_hz.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate_hz, "FLOAT")
    return samples.astype(np.float32)


def imported(tmp_path, name="own", **options):
    data = tmp_path / "data"
    return uabench_hf.import_dataset("table", tmp_path / "audio", name=name, data=data, **options)


def test_segments_are_cuts_of_the_resampled_file_across_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(segmenting, "SHARD_SEGMENTS", 5)
    samples = write_tones(tmp_path / "audio/tug/a.wav", 12, 44_100, {333.3: 0.2, 12_000: 0.2})
    info = imported(tmp_path, sample_rate=32_000, segment_seconds=2.5)
    config, rows = stored(tmp_path / "data", "own")
    assert len(info.shards()) == 3
    assert [row["offset_s"] for row in rows] == [1.25 * at for at in range(8)]
    whole = soxr.resample(samples, 44_100, 32_000)
    expected = [whole[40_000 * at :][:80_000] for at in range(8)]
    np.testing.assert_allclose(next(segment_batches(config, "train")), expected, atol=1e-5)

    cell = uabench_hf.load("own", "train", data=tmp_path / "data")[1]["audio"]
    assert cell["sampling_rate"] == 32_000
    np.testing.assert_allclose(cell["array"], expected[1], atol=1e-5)
    assert "2.5 s segments at 32 kHz" in (tmp_path / "data/README.md").read_text()
    assert "2.5 s segments at 32 kHz" in str(ship_dataset_report(config, include_audio=True))
    with pytest.raises(UABenchError, match="needs 3 s segments at 16 kHz"):
        uabench_hf.load("own", data=tmp_path / "data", features="logmel")
    with pytest.raises(UABenchError, match="needs 3 s segments at 16 kHz"):
        uabench_hf.build("field", from_="own", data=tmp_path / "data")

    again = imported(tmp_path, "again", split_file=config.folder.file(info.split_manifest.path))
    assert again.digest == info.digest != imported(tmp_path, "default").digest


def test_the_discarded_share_is_measured_and_said_only_when_there_is_one(tmp_path):
    write_tones(tmp_path / "audio/sonar/a.wav", 1, 48_000, {0: 0.5, 500: 0.1, 12_000: 0.2})
    write_tones(tmp_path / "audio/tug/b.wav", 3, 16_000, {500: 0.1})
    narrow, wide = imported(tmp_path), imported(tmp_path, "wide", sample_rate=48_000)
    assert narrow.statistics["power_above_band"] == {
        "all": pytest.approx(0.2, abs=1e-3),
        "by_class": {"sonar": pytest.approx(0.8, abs=1e-3), "tug": 0},
    }
    assert "above 8 kHz: 20.0% of the power, and most of that of sonar" in str(narrow.caveats)
    assert "discards" not in str(wide.caveats)


@pytest.mark.parametrize(
    "options",
    [
        *({"sample_rate": hz} for hz in (32, 96_001, 384_000)),
        *({"segment_seconds": seconds} for seconds in (0, 61, float("nan"))),
    ],
)
def test_a_front_end_beyond_the_limits_is_refused(tmp_path, options):
    write_folder(tmp_path / "audio", {"tug/a.wav": 1})
    with pytest.raises(UABenchError, match=next(iter(options))):
        imported(tmp_path, **options)


def test_sites_are_stored_and_can_be_the_groups(tmp_path):
    write_folder(tmp_path / "audio", dict.fromkeys(["a.wav", "b.wav", "c.wav"], 1))
    sheet = "file,label,Buoy\na,tug,north\nb,tug,North\nc,tug,south\n"
    labels = write_files(tmp_path, {"labels.csv": sheet})
    info = imported(tmp_path, labels=labels, site_column="buoy", group_by="site")
    rows = stored(tmp_path / "data", "own")[1]
    assert by_file(rows, "site") == {"a.wav": "north", "b.wav": "north", "c.wav": "south"}
    assert {row["group"] for row in rows} == {"site north", "site south"}
    assert info.settings["group_by"] == "site"


def test_shards_without_sites_give_nulls(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "data/release-0.2/dataset", tmp_path / "data")
    config, rows = stored(tmp_path / "data", "north")
    assert {row["site"] for row in rows} == {None}
    assert config.table("train", ["site", "id"]).column_names == ["site", "id"]
    assert config.table("train", ["site"]).num_rows == config.info.rows("train")
