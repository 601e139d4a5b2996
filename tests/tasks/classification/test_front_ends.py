"""Models on configs with another sample rate or segment length."""

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, sosfilt, welch

import uabench_hf
from tests.support.own_models import bands
from tests.support.ship_runs import save_tiny_backbone
from uabench_hf import ships
from uabench_hf.acoustics.draws import Draws
from uabench_hf.tasks.classification.conditions import Scene
from uabench_hf.tasks.classification.controls import CONTROLS


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two classes that differ only above 9 kHz."""
    root = tmp_path_factory.mktemp("sonar")
    for at in range(12):
        label, band_hz = [("low", (9_000, 12_000)), ("high", (12_000, 15_000))][at % 2]
        white = np.random.default_rng(at).normal(0, 0.02, (2, 6 * 32_000))
        sound = white[0] + 10 * sosfilt(
            butter(12, band_hz, "band", fs=32_000, output="sos"), white[1]
        )
        (root / "audio" / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(root / "audio" / label / f"{at}.wav", sound, 32_000)
    for name, options in {
        "wide": {"sample_rate": 32_000, "segment_seconds": 6},
        "narrow": {},
    }.items():
        uabench_hf.import_dataset("table", root / "audio", name=name, data=root / "data", **options)
    return root / "data"


def accuracy(run):
    return run.metrics["seeds"]["42"]["accuracy"]["value"]


@pytest.mark.parametrize("model", ["quick", "probe:acoustic"])
def test_built_in_models_hear_the_whole_band(model, data, tmp_path):
    assert accuracy(ships.train("wide", model=model, folds=3, data=data, out=tmp_path)) == 1


def test_a_verdict_says_that_the_sound_lay_above_the_band(data, tmp_path, cli):
    printed = cli("ships", "train", "narrow", "--model", "quick", "--data", data, "--out", tmp_path)
    assert "most of the sound of high, low lay above 8 kHz" in printed.out


def test_a_classifier_gets_the_configs_clips_or_what_it_needs(data, tmp_path, spy):
    ships.train("wide", model=spy, data=data, out=tmp_path / "own")
    spy.needs_sample_rate, spy.needs_segment_seconds = 16_000, 3
    run = ships.train("wide", model=spy, data=data, out=tmp_path / "needs")
    whole, cut = (fit.train for fit in spy.fits)
    assert (whole.sample_rate, whole.segment_seconds, len(whole.clips[0])) == (32_000, 6, 192_000)
    assert (cut.sample_rate, cut.segment_seconds, len(cut.clips[0])) == (16_000, 3, 48_000)
    assert list(cut.labels) == list(np.repeat(whole.labels, 2))
    assert len(spy.fits[1].tested) == 2 * len(run.to_pandas())


def test_an_encoder_gets_16_khz_unless_it_asks_for_more(data, tmp_path):
    lengths = set()

    class Encoder:
        def embed(self, clips):
            lengths.update(map(len, clips))
            return bands(clips)

    ships.train("wide", model=Encoder(), data=data, out=tmp_path / "default")
    assert lengths == {48_000, 96_000}  # the test signal, and a segment
    Encoder.needs_sample_rate = 32_000
    ships.train("wide", model=Encoder(), data=data, out=tmp_path / "more")
    assert max(lengths) == 192_000


def test_the_resnet_is_given_pieces(data, tmp_path):
    options = {"backbone": save_tiny_backbone(tmp_path / "tiny"), "epochs": 1, "batch_size": 4}
    run = ships.train("wide", controls=["channel"], data=data, out=tmp_path / "run", **options)
    assert np.stack(run.to_pandas()["scores"]).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_controls_keep_their_meaning_at_another_rate():
    clip, changed = Draws(0).normals(96_000), {}
    for condition in [*CONTROLS["tilt"], *CONTROLS["noise"]]:
        changed[condition.name] = condition.change(clip, Scene(32_000, Draws(1), "a"))
    gain_db = 10 * np.log10(welch(changed["tilt"])[1] / welch(clip)[1])
    assert gain_db[96] - gain_db[48] == pytest.approx(-3, abs=0.1)
    share = np.corrcoef(clip, changed["noise-10db"])[0, 1] ** 2
    assert 10 * np.log10(share / (1 - share)) == pytest.approx(10, abs=1.5)
