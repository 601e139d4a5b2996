"""The two classical views of ship noise: narrow lines (LOFAR) and envelope spectra (DEMON)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from uabench_hf.arrays import Audio, Complexes, Floats
from uabench_hf.model import SAMPLE_RATE_HZ

TINY_POWER = 1e-12

_CONTINUUM_BLOCK_HZ = 25
_ONE_SECOND_WINDOW = np.hanning(SAMPLE_RATE_HZ + 1)[:-1].astype(np.float32)


def standardised(segments: Audio) -> Audio:
    """Give each segment a mean of 0 and a deviation of 1. A dead one becomes silence."""
    centred = segments.astype(np.float64)
    centred -= centred.mean(axis=-1, keepdims=True)
    # Not vecdot, which hands rows of this length to BLAS's threads, and so slows the caller's own.
    energy = np.einsum("...i,...i", centred, centred)
    deviation = np.sqrt(energy / centred.shape[-1])[..., None]
    centred *= 1 / np.where(deviation > 0, deviation, 1)
    return centred.astype(np.float32)


def one_hertz_power(segments: Audio) -> Floats:
    """Return (n, 8000): Welch's spectrum at 0 to 7,999 Hz, from 1 s frames every 0.5 s."""
    frames = sliding_window_view(segments, SAMPLE_RATE_HZ, axis=-1)[:, :: SAMPLE_RATE_HZ // 2]
    spectra = np.abs(fft.rfft(frames * _ONE_SECOND_WINDOW)[..., :-1])
    return np.square(spectra).mean(axis=1) / SAMPLE_RATE_HZ + np.float32(TINY_POWER)


def lofar_db(power: Floats) -> Floats:
    """Return how far each 1 Hz bin stands above the continuum, which is a running median."""
    level_db = 10 * np.log10(power)
    blocks_db = np.sort(level_db.reshape(len(power), -1, _CONTINUUM_BLOCK_HZ))
    medians = blocks_db[..., _CONTINUUM_BLOCK_HZ // 2]
    bins = np.arange(power.shape[1])
    centres = bins[_CONTINUUM_BLOCK_HZ // 2 :: _CONTINUUM_BLOCK_HZ]
    return level_db - np.array([np.interp(bins, centres, row) for row in medians], np.float32)


def band_envelope(spectra: Complexes, seconds: float, band_hz: tuple[float, float]) -> Floats:
    """Return a band's power over time, with a mean of 1, from each segment's rfft."""
    band = spectra[:, round(band_hz[0] * seconds) : round(band_hz[1] * seconds)]
    power = np.square(np.abs(fft.ifft(band, fft.next_fast_len(band.shape[1]))))
    return (power + TINY_POWER) / (power.mean(axis=1, keepdims=True) + TINY_POWER)


def demon_power(envelopes: Floats, seconds: float, highest_hz: float) -> Floats:
    """Return the envelopes' spectra in steps of 1 / seconds, where shaft and blade rates show."""
    spectra = fft.rfft((envelopes - 1) * np.hanning(envelopes.shape[1]).astype(np.float32))
    return np.square(np.abs(spectra[:, : round(highest_hz * seconds)])) / envelopes.shape[1]
