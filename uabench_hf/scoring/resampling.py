"""Summing rows by group, and two ways to draw other totals that the groups might have given.

The draws follow from the data and a fixed seed, so equal rows always get equal intervals.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from uabench_hf.arrays import Floats, Ints

SEED = 20261008
"""The UA-Bench paper's."""
RESAMPLES = 10_000
REWEIGHTINGS = 4_000

_DRAWS_PER_BLOCK = 1 << 18
_LARGEST_EXACT_FLOAT32 = 1 << 24
# With more groups than these, equal groups are drawn together. That gives the same distribution
# from far fewer random numbers.
_MOST_RESAMPLED_SINGLY = 3_000
_MOST_REWEIGHTED_SINGLY = 500


def group_numbers(groups: Sequence[str]) -> Ints:
    """Number each row's group from 0, in order of name, so that row order has no effect."""
    return np.unique(np.asarray(groups, dtype=str), return_inverse=True)[1]


def totals_by_group(counts: Floats, membership: Ints) -> Floats:
    """Sum (rows, columns) to (groups, columns), given each row's `group_numbers`."""
    rows = np.arange(len(membership))
    shape = (membership.max(initial=-1) + 1, len(rows))
    return sparse.csr_array((np.ones(len(rows)), (membership, rows)), shape=shape) @ counts


def _block_sizes(replicates: int, groups: int) -> list[int]:
    block = max(1, _DRAWS_PER_BLOCK // groups)
    return [min(block, replicates - start) for start in range(0, replicates, block)]


def _distinct(by_group: Floats) -> tuple[Floats, Ints]:
    """Return the distinct rows, and how often each occurs."""
    rows = np.ascontiguousarray(by_group)
    as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, copies = np.unique(as_bytes, return_index=True, return_counts=True)
    return rows[first], copies


def _times_drawn(groups: int) -> Iterator[Ints]:
    """Yield blocks of (groups, resamples): how often each resample holds each group."""
    generator = np.random.default_rng(SEED)
    for size in _block_sizes(RESAMPLES, groups):
        drawn = generator.integers(groups, size=(size, groups))
        drawn += groups * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * groups).reshape(size, groups)
        yield times.T.astype(np.uint8, order="C")  # a count above 255 has a chance below 1 / 256!


@lru_cache(8)
def _kept_times_drawn(groups: int) -> list[Ints]:
    return list(_times_drawn(groups))


def resampled_totals(by_group: Floats) -> Floats:
    """Return (RESAMPLES, columns): totals of as many groups, drawn with replacement."""
    groups = len(by_group)
    if groups > _MOST_RESAMPLED_SINGLY:
        distinct, copies = _distinct(by_group)
        generator, sizes = np.random.default_rng(SEED), _block_sizes(RESAMPLES, len(copies))
        return np.vstack(
            [generator.multinomial(groups, copies / groups, n) @ distinct for n in sizes]
        )
    is_whole = np.array_equal(by_group, np.rint(by_group))
    if is_whole and groups * np.abs(by_group).max(initial=0) <= _LARGEST_EXACT_FLOAT32:
        by_group = by_group.astype(np.float32)  # twice as fast, and no total is rounded
    # Most counts are zero. A sparse product also has no BLAS threads to wait for on a busy machine.
    by_column = sparse.csr_array(by_group.T)
    totals = [by_column @ times.astype(by_group.dtype) for times in _kept_times_drawn(groups)]
    return np.hstack(totals).T.astype(np.float64, order="C")


def reweighted_totals(by_group: Floats) -> Floats:
    """Return (REWEIGHTINGS, columns): totals with an exponential weight on each group."""
    copies: Ints = np.ones(len(by_group), np.int64)
    if len(by_group) > _MOST_REWEIGHTED_SINGLY:
        by_group, copies = _distinct(by_group)
    generator, sizes = np.random.default_rng(SEED), _block_sizes(REWEIGHTINGS, len(copies))
    # The sum of several exponential weights has a gamma distribution.
    return np.vstack([generator.standard_gamma(copies, (n, len(copies))) @ by_group for n in sizes])
