import time

import numpy as np
import pytest

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.dataset_scripts.ships import waters
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.classifiers.quick import describe
from uabench_hf.store.dataset_folder import LocalFolder
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import cross_validate

SMALLEST = {"scale": 0.01, "seed": 42, "name": None, "workers": 1, "overwrite": False}


def test_four_libraries_are_marked_as_simulated_and_built_once(tmp_path, monkeypatch):
    folder = LocalFolder(tmp_path)
    configs = waters.build_waters(folder, **SMALLEST)
    assert [config.info.name for config in configs] == [
        f"waters-{name}-scale0.01" for name in ("harbour", "lake", "shelf", "strait")
    ]
    for config in configs:
        assert config.info.origin == "generated"
        assert "Simulated" in config.info.provenance
        assert [config.info.rows(split) for split in config.info.splits] == [8, 8, 8]
    monkeypatch.delattr(waters, "simulate")
    assert [c.info for c in waters.build_waters(folder, **SMALLEST)] == [c.info for c in configs]


@pytest.mark.parametrize("water", waters.WATERS)
def test_the_classes_are_separable_in_each_water(water):
    labels = list(waters.VESSELS) * 6
    audio = np.stack(
        [
            waters.simulate(waters.WATERS[water], waters.VESSELS[label], Draws(at))[:48_000]
            for at, label in enumerate(labels)
        ]
    )
    answers = cross_validate(describe(log_mel(audio)), labels, list(map(str, range(24))))
    assert np.mean(np.array(answers) == labels) > 0.8


def test_a_hydrophone_is_3_db_down_at_its_corner_and_adds_its_offset():
    times_s = np.arange(16_000) / 16_000
    tones = sum(np.sin(2 * np.pi * hz * times_s) for hz in (200, 1200)).astype(np.float32)
    heard = waters.through_hydrophone(tones, waters.WATERS["strait"])
    levels = np.abs(np.fft.rfft(heard))
    assert 20 * np.log10(levels[1200] / levels[200]) == pytest.approx(-3, abs=0.05)
    assert heard.mean() / heard.std() == pytest.approx(6, rel=1e-3)


@pytest.mark.parametrize("scale", [0, -1, float("nan"), 1e6])
def test_a_bad_scale_is_refused(tmp_path, scale):
    with pytest.raises(UABenchError, match="scale"):
        waters.build_waters(LocalFolder(tmp_path), **SMALLEST | {"scale": scale})


def test_builds_at_different_times_store_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(waters, "WATERS", {"lake": waters.WATERS["lake"]})
    (first,) = waters.build_waters(LocalFolder(tmp_path / "a"), **SMALLEST)
    time.sleep(1)  # a WAV header can hold the second at which it was written
    (second,) = waters.build_waters(LocalFolder(tmp_path / "b"), **SMALLEST)
    assert first.info.checksum == second.info.checksum
