"""Sinusoids in blocks: a block's samples are its start phase times one shared table."""

from collections.abc import Sequence

import numpy as np

from uabench_hf.acoustics.compiling import compiled
from uabench_hf.arrays import Audio, Complexes, Floats
from uabench_hf.model import SAMPLE_RATE_HZ

_BLOCK_FRAMES = 512


@compiled()
def _product(left: Floats, right: Floats) -> Audio:
    # Not BLAS, whose rounding can depend on its thread count: a clip must be the same everywhere.
    result = np.zeros((left.shape[0], right.shape[1]), dtype=np.float32)
    for row in range(left.shape[0]):
        for inner in range(left.shape[1]):
            weight = left[row, inner]
            for column in range(right.shape[1]):
                result[row, column] += weight * right[inner, column]
    return result


def real_product(left: Complexes, right: Complexes) -> Audio:
    """Return the real part of a matrix product, row after row."""
    if right.shape[1] < 32 < len(left):  # the inner loop is fast only when it is long
        return real_product(right.T, left.T).reshape(right.shape[1], -1).T.ravel()
    parts = np.hstack([left.real, -left.imag]), np.vstack([right.real, right.imag])
    return _product(*(np.ascontiguousarray(part, dtype=np.float32) for part in parts)).ravel()


def _angles(cycles: Floats) -> Audio:
    # Whole cycles go first, in double precision; single precision is then enough, and far faster.
    return (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)


def sine(cycles: Floats) -> Audio:
    return np.sin(_angles(cycles))


def phasors(cycles: Floats) -> Complexes:
    angles = _angles(cycles)
    return np.cos(angles) + 1j * np.sin(angles)


def cosines(
    frequencies_hz: Sequence[float],
    amplitudes: Sequence[float],
    phases_rad: Sequence[float],
    frames: int,
) -> Audio:
    """Return the sum of steady cosines."""
    steps = np.asarray(frequencies_hz) / SAMPLE_RATE_HZ
    block_starts = np.outer(np.arange(0, frames, _BLOCK_FRAMES), steps)
    starts = np.asarray(amplitudes) * phasors(block_starts + np.asarray(phases_rad) / (2 * np.pi))
    return real_product(starts, phasors(np.outer(steps, np.arange(_BLOCK_FRAMES))))[:frames]
