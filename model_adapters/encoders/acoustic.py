"""`acoustic`: what a sonar operator looks at, without torch or weights.

A 3 s segment gives band levels, their fluctuation and ripple, narrow lines (LOFAR) and envelope
spectra (DEMON). None depends on the level or on a DC offset. Fixed random Fourier features of these
follow, which let a linear probe draw curved boundaries.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import fft

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.logmel import EDGE_FRAMES, log_mel
from uabench_hf.acoustics.sonar import (
    band_envelope,
    demon_power,
    lofar_db,
    one_hertz_power,
    standardised,
)
from uabench_hf.arrays import Audio, Floats, Ints, product_on_this_thread
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.base import KnownEncoder, mean_over_segments

VERSION = 1
"""Raised whenever the values change, so that no cached value or stored probe is misused."""

_DEMON_BANDS_HZ = ((50, 300), (300, 1000), (1000, 2000), (2000, 4000), (4000, 8000))
_DEMON_HZ = 100
_LINE_SPECTRUM_HZ, _LINE_WIDTH_HZ = 600, 3
_FOURIER_FEATURES, _FOURIER_FREQUENCY = 1000, 1.3
_TINY = 1e-9

# Each measure is divided by about how much it varies between segments of ship noise, so that all
# count alike in the Fourier features.
_LEVEL_DB, _PEAK_LINE_DB, _MEAN_LINE_DB, _RIPPLE = 9.0, 4.0, 2.0, 0.5
_MODULATION, _IMPULSIVENESS, _FLUCTUATION = 1.5, 0.5, 0.25


@cache
def _log_edges(low: int, high: int, bands: int) -> Ints:
    return np.unique(np.geomspace(low, high, bands + 1).round().astype(int))


def _band_means(values: Floats, edges: Ints) -> Floats:
    return np.add.reduceat(values[:, : edges[-1]], edges[:-1], axis=1) / np.diff(edges)


def _spectrum_measures(power: Floats, lines_db: Floats) -> Iterator[Floats]:
    levels_db = 10 * np.log10(_band_means(power, _log_edges(10, 8000, 100)))
    yield (levels_db - levels_db.mean(axis=1, keepdims=True)) / _LEVEL_DB
    edges = _log_edges(20, 8000, 24)
    yield np.maximum.reduceat(lines_db, edges[:-1], axis=1) / _PEAK_LINE_DB
    yield np.sqrt(_band_means(np.square(lines_db), edges)) / _MEAN_LINE_DB
    # The cepstrum shows evenly spaced harmonics, and the ripple that echoes leave.
    cepstrum = np.abs(fft.dct(10 * np.log10(power), axis=1))
    yield np.log(_band_means(cepstrum, _log_edges(2, 4000, 40)) + _TINY) / _RIPPLE


def _quantiles(rows: Floats, shares: Floats) -> Floats:
    """Return NumPy's quantiles of each row. Sorting is vectorised, and its partition is not."""
    ranked, places = np.sort(rows).T, shares * (rows.shape[1] - 1)
    below = places.astype(int)
    return ranked[below] + (places - below)[:, None] * (ranked[below + 1] - ranked[below])


def _envelope_measures(segments: Audio) -> Iterator[Floats]:
    spectra, seconds = fft.rfft(segments), segments.shape[1] / SAMPLE_RATE_HZ
    for band_hz in _DEMON_BANDS_HZ:
        envelopes = band_envelope(spectra, seconds, band_hz)
        rates = demon_power(envelopes, seconds, _DEMON_HZ)
        yield np.log(_band_means(rates, _log_edges(1, rates.shape[1], 12)) + _TINY) / _MODULATION
        kurtosis, typical = np.square(envelopes).mean(axis=1), np.log(envelopes).mean(axis=1)
        quantiles = _quantiles(envelopes, np.array([0.5, 0.9, 0.99]))
        yield np.vstack([np.log(kurtosis), typical, np.log(quantiles)]).T / _IMPULSIVENESS


def _fluctuation_measures(segments: Audio) -> Iterator[Floats]:
    """Yield how much each of 32 mel bands varies: overall, frame by frame, and slowly."""
    mel_db = log_mel(segments)[:, :, EDGE_FRAMES:-EDGE_FRAMES]
    slow_db = mel_db.reshape(*mel_db.shape[:2], 7, -1).mean(axis=3)
    for spread_db in (
        mel_db.std(axis=2),
        np.abs(np.diff(mel_db)).mean(axis=2),
        slow_db.std(axis=2),
    ):
        yield np.log(spread_db.reshape(len(segments), 32, -1).mean(axis=2) + 0.1) / _FLUCTUATION


@cache
def _fourier_basis(width: int) -> tuple[Floats, Floats]:
    draws = Draws("acoustic", VERSION)
    directions = draws.normals(width * _FOURIER_FEATURES).reshape(width, -1)
    phases = 2 * np.pi * draws.uniforms(_FOURIER_FEATURES)
    # By column, so that the product need not copy them for each batch.
    return directions.astype(np.float64, order="F") * _FOURIER_FREQUENCY / np.sqrt(width), phases


def describe(segments: Audio) -> Floats:
    """Return (n, values) for (n, 48000) segments."""
    segments = standardised(segments)
    power = one_hertz_power(segments)
    lines_db = lofar_db(power)
    measures = np.hstack(
        [
            *_spectrum_measures(power, lines_db),
            *_envelope_measures(segments),
            *_fluctuation_measures(segments),
        ]
    )
    low_lines_db = lines_db[:, :_LINE_SPECTRUM_HZ].reshape(len(segments), -1, _LINE_WIDTH_HZ)
    directions, phases = _fourier_basis(measures.shape[1])
    curved = np.cos(product_on_this_thread(measures, directions) + phases)
    return np.hstack([measures, np.maximum(low_lines_db.max(axis=2), 0), curved])


class AcousticEncoder(KnownEncoder):
    name = "acoustic"
    batch_size = 16
    is_thread_safe = True
    hears_any_band = True

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "version": VERSION}

    def embed(self, clips: Sequence[Audio]) -> Floats:
        return mean_over_segments(clips, describe)
