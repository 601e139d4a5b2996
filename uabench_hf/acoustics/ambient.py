"""Gaussian noise of a given spectrum, and the ambient noise of the sea."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio, Complexes, Floats
from uabench_hf.model import SAMPLE_RATE_HZ

# A hydrophone's input filter: without one, turbulence below hearing would set the clip's peak.
_HIGH_PASS_HZ = 10.0


def noise_spectrum(root_density: Floats, frames: int, draws: Draws) -> Complexes:
    """Return the rfft of noise whose one-sided power per hertz is `root_density` squared."""
    spectrum = draws.normals(2 * len(root_density)).view(np.complex64)
    spectrum *= root_density * np.float32(math.sqrt(frames * SAMPLE_RATE_HZ) / 2)
    spectrum[0] = 0
    return spectrum


def _wenz_parts(frequency_hz: Floats) -> Floats:
    """Return densities in µPa²/Hz, by Coates's fit to the Wenz curves.

    They are: turbulence plus thermal noise, middling shipping, and the surface at no wind.
    """
    khz = np.maximum(frequency_hz, 1.0) / 1000
    decades = np.log10(khz)
    turbulence, thermal, shipping, wind = 10 ** (
        np.array(
            [
                17 - 30 * decades,
                -15 + 20 * decades,
                40 + 26 * decades - 60 * np.log10(khz + 0.03),
                50 + 20 * decades - 40 * np.log10(khz + 0.4),
            ]
        )
        / 10
    )
    return np.array([turbulence + thermal, shipping, wind])


@lru_cache(4)
def _filtered_parts(frames: int, rate_hz: int) -> Floats:
    bins_hz = fft.rfftfreq(frames, 1 / rate_hz)
    high_pass = bins_hz**4 / (bins_hz**4 + _HIGH_PASS_HZ**4)
    return (_wenz_parts(bins_hz) * high_pass).astype(np.float32)


def ambient_spectrum(
    frames: int, wind_mps: float, shipping: float, draws: Draws, rate_hz: int = SAMPLE_RATE_HZ
) -> Complexes:
    """Return the rfft of ambient noise, in µPa. Shipping runs from 0 to 1."""
    steady, ships, surface = _filtered_parts(frames, rate_hz)
    density = steady + 10 ** (2 * shipping - 1) * ships + 10 ** (0.75 * wind_mps**0.5) * surface
    return noise_spectrum(np.sqrt(density), frames, draws)


def with_noise(
    signal: Audio,
    noise: Complexes,
    snr_db: float,
    band_hz: tuple[float, float],
    signal_frames: int,
) -> Audio:
    """Add noise, given as its rfft, at an in-band signal-to-noise ratio.

    The signal's power is its energy in the band over `signal_frames`, the length that was sent, so
    a short pulse is not diluted by the rest of the clip.
    """
    spectrum = fft.rfft(signal)
    low, high = (round(edge_hz * len(signal) / SAMPLE_RATE_HZ) for edge_hz in band_hz)
    signal_energy, noise_energy = (
        float(np.square(np.abs(each[low : high + 1]), dtype=np.float64).sum())
        for each in (spectrum, noise)
    )
    ratio = (signal_energy / min(signal_frames, len(signal))) / (noise_energy / len(signal))
    spectrum += noise * np.float32(math.sqrt(ratio / 10 ** (snr_db / 10)))
    return fft.irfft(spectrum, len(signal))
