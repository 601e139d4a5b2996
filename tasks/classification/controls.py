"""The built-in controls: test audio with one thing changed, to see what a model cannot bear.

Each draws from the segment or its recording alone, so every model is tested on the same audio.
"""

import math
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import fft

from uabench_hf.acoustics.ambient import ambient_spectrum, with_noise
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.environment import Environment
from uabench_hf.arrays import Audio, Complexes
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.tasks.classification.conditions import Condition, Scene, filtered, like

DC_OVER_RMS = 3.0
TILT_DB_PER_OCTAVE = -3.0
SNRS_DB = (20, 10, 0)

_LOWEST_HZ = 20.0
_WIND_MPS, _SHIPPING = 7.0, 0.5
_RANGE_M = (500.0, 2000.0)
_ANCHORS_HZ = (100.0, 1000.0, 4000.0, 8000.0)
_ECHOES = 40


def _with_offset(clip: Audio, scene: Scene) -> Audio:
    return clip + np.float32(DC_OVER_RMS * clip.std())


def _tilted(clip: Audio, scene: Scene) -> Audio:
    octaves = np.log2(np.maximum(fft.rfftfreq(len(clip), 1 / scene.sample_rate_hz), _LOWEST_HZ))
    return filtered(clip, 10 ** (TILT_DB_PER_OCTAVE * octaves / 20) + 0j)


def _noisy(clip: Audio, scene: Scene, snr_db: float) -> Audio:
    noise = ambient_spectrum(len(clip), _WIND_MPS, _SHIPPING, scene.draws, scene.sample_rate_hz)
    # with_noise counts hertz at 16 kHz.
    band_hz = (_LOWEST_HZ * SAMPLE_RATE_HZ / scene.sample_rate_hz, SAMPLE_RATE_HZ / 2)
    return like(with_noise(clip - clip.mean(), noise, snr_db, band_hz, len(clip)), clip)


@lru_cache(16)
def _channel_response(recording: str, samples: int, rate_hz: int) -> Complexes:
    from uabench_hf.acoustics.channel import impulse_response, keep_echoes  # imports numba
    from uabench_hf.acoustics.eigenrays import arrivals

    water = Environment(
        depth_m=(0, 20, 60),
        sound_speed_mps=(1505, 1503, 1492),
        source_depth_m=4,
        receiver_depth_m=40,
        range_m=math.exp(Draws("control", recording).uniform(*np.log(_RANGE_M))),
        bottom_speed_mps=1650,
        bottom_density_ratio=1.9,
        bottom_attenuation_db_per_wavelength=0.8,
    )
    paths = arrivals(water)
    echoes = [keep_echoes(paths, hz, _ECHOES, True, True) for hz in _ANCHORS_HZ]
    # The filter is made at 16 kHz, so time is stretched until one of its taps is one sample.
    stretch = rate_hz / SAMPLE_RATE_HZ
    stretched = [
        replace(each, frequency_hz=each.frequency_hz / stretch, delay_s=each.delay_s * stretch)
        for each in echoes
    ]
    taps, _ = impulse_response(stretched, samples)
    return fft.rfft(taps / np.abs(taps).max(), samples)


def _propagated(clip: Audio, scene: Scene) -> Audio:
    return filtered(clip, _channel_response(scene.recording, len(clip), scene.sample_rate_hz))


_TILT = f"a hydrophone whose response tilts by {TILT_DB_PER_OCTAVE:g} dB an octave"
_CHANNEL = f"a simulated channel, 60 m deep and {_RANGE_M[0]:g} to {_RANGE_M[1]:g} m long"

CONTROLS = {
    "dc": [Condition("dc", f"a DC offset of {DC_OVER_RMS:g} times the signal's RMS", _with_offset)],
    "tilt": [Condition("tilt", _TILT, _tilted)],
    "noise": [
        Condition(
            f"noise-{snr}db", f"ambient noise at an SNR of {snr} dB", partial(_noisy, snr_db=snr)
        )
        for snr in SNRS_DB
    ],
    "channel": [Condition("channel", _CHANNEL, _propagated)],
}
"""The conditions that each name of `--control` stands for."""

CONTROL_TITLES = {each.name: each.title for own in CONTROLS.values() for each in own}
