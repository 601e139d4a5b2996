"""The built-in augmentations. They share no model of the sea, and no draw, with the controls."""

import math

import numpy as np
from scipy import fft

from uabench_hf.acoustics.ambient import noise_spectrum
from uabench_hf.arrays import Audio
from uabench_hf.tasks.classification.conditions import Condition, Scene, filtered, like

_ECHOES = (2, 30)
_MEAN_DELAY_S = (0.002, 0.08)
_RESPONSE_KNOTS, _RESPONSE_STEP_DB, _LOWEST_HZ = 7, 5.0, 10.0

_SNR_DB = (0.0, 30.0)
_KNEE_HZ = (20.0, 500.0)
_SLOPE_DB_PER_OCTAVE = (-7.0, -1.0)


def _through_channel(clip: Audio, scene: Scene) -> Audio:
    """Add random echoes that fade with their delay, and a hydrophone's smooth random response."""
    draws, rate_hz = scene.draws, scene.sample_rate_hz
    count = draws.integer(*_ECHOES)
    lateness = -np.log1p(-draws.uniforms(count))  # exponential, with a mean of 1
    delays = (lateness * draws.uniform(*_MEAN_DELAY_S) * rate_hz).astype(int) % len(clip)
    taps = np.bincount(delays, draws.normals(count) * np.exp(-lateness / 2), len(clip))
    taps[0] += 1
    octaves = np.log2(np.maximum(fft.rfftfreq(len(clip), 1 / rate_hz), _LOWEST_HZ))
    knots = np.linspace(octaves[0], octaves[-1], _RESPONSE_KNOTS)
    gain_db = np.interp(octaves, knots, _RESPONSE_STEP_DB * draws.normals(len(knots)).cumsum())
    gain = np.exp(gain_db.astype(np.float32) * np.float32(math.log(10) / 20))
    return filtered(clip, fft.rfft(taps.astype(np.float32)) * gain)


def _in_noise(clip: Audio, scene: Scene) -> Audio:
    """Add real background if there is some, or noise that falls off above a knee."""
    draws, noise = scene.draws, scene.background
    if noise is None:
        hertz = fft.rfftfreq(len(clip), 1 / scene.sample_rate_hz).astype(np.float32)
        exponent = draws.uniform(*_SLOPE_DB_PER_OCTAVE) / (20 * math.log10(2))
        shape = np.maximum(hertz, draws.uniform(*_KNEE_HZ)) ** exponent
        noise = fft.irfft(noise_spectrum(shape, len(clip), draws), len(clip))
    level = float(clip.std()) * 10 ** (-draws.uniform(*_SNR_DB) / 20)
    return like(clip + noise * (level / (float(noise.std()) or 1)), clip)


AUGMENTATIONS = {
    "channel": [Condition("channel", "random echoes and hydrophone responses", _through_channel)],
    "noise": [Condition("noise", "noise at SNRs of 0 to 30 dB", _in_noise, uses_background=True)],
}
"""The conditions that each name of `--augment` stands for. They apply in this order."""
