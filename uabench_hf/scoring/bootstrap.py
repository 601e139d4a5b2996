"""Cluster-bootstrap intervals for any statistic of summed counts.

Whole groups (sources, recordings, vessels) are resampled with replacement, without strata, and
the interval is the 95% percentile one. A statistic maps totals of shape (..., columns) to named
arrays of shape (...), NaN where undefined, so all replicates are one matrix product. The draws
follow from the number of groups alone. Two systems on the same rows therefore share every draw,
and subtracting their `Resampled` scores gives a paired difference.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from uabench_hf.arrays import Floats, Ints
from uabench_hf.scoring.intervals import Estimate as Estimate
from uabench_hf.scoring.measures import number as number

REPLICATES = 10_000
SEED = 20261008
MIN_GROUPS = 10
_DRAWS_PER_BLOCK = 1 << 18
_MOST_KEPT_DRAWS = 1 << 25
"""Of one number of groups, at a byte each. More are drawn again whenever they are needed."""
_LARGEST_EXACT_FLOAT32 = 1 << 24

Statistic = Callable[[Floats], Mapping[str, Floats]]


def totals_by_group(counts: Floats, groups: Sequence[str]) -> Floats:
    """Sum (rows, columns) to (groups, columns), sorted by name so that row order has no effect."""
    names, membership = np.unique(np.asarray(groups, dtype=str), return_inverse=True)
    rows = np.arange(len(membership))
    members = sparse.csr_array(
        (np.ones(len(rows)), (membership, rows)), shape=(len(names), len(rows))
    )
    return members @ counts


def _times_drawn(groups: int, replicates: int) -> Iterator[Ints]:
    """Yield blocks of (groups, replicates): how often each resample holds each group."""
    generator = np.random.default_rng(SEED)
    block = max(1, _DRAWS_PER_BLOCK // groups)
    for start in range(0, replicates, block):
        size = min(block, replicates - start)
        drawn = generator.integers(groups, size=(size, groups))
        drawn += groups * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * groups).reshape(size, groups)
        yield times.T.astype(np.uint8, order="C")  # a count above 255 has a chance below 1 / 256!


@lru_cache(8)
def _kept_times_drawn(groups: int, replicates: int) -> list[Ints]:
    return list(_times_drawn(groups, replicates))


def resampled_totals(by_group: Floats, replicates: int = REPLICATES) -> Floats:
    """Return (replicates, columns): the totals of each resample of the groups."""
    groups = len(by_group)
    draw = _kept_times_drawn if groups * replicates <= _MOST_KEPT_DRAWS else _times_drawn
    is_whole = np.array_equal(by_group, np.rint(by_group))
    if is_whole and groups * np.abs(by_group).max(initial=0) <= _LARGEST_EXACT_FLOAT32:
        by_group = by_group.astype(np.float32)  # twice as fast, and no total is rounded
    # Most counts are zero. A sparse product also has no BLAS threads to wait for on a busy machine.
    by_column = sparse.csr_array(by_group.T)
    totals = [by_column @ times.astype(by_group.dtype) for times in draw(groups, replicates)]
    return np.hstack(totals).T.astype(np.float64, order="C")


@dataclass(frozen=True)
class Resampled:
    """Each score of a statistic, on the rows as they are and on every resample."""

    values: Mapping[str, Floats]
    replicates: Mapping[str, Floats]
    """Empty with too few groups."""

    def __sub__(self, other: "Resampled") -> "Resampled":
        """Both must come from rows with the same groups."""
        return Resampled(
            {name: own - other.values[name] for name, own in self.values.items()},
            {name: own - other.replicates[name] for name, own in self.replicates.items()},
        )

    def estimates(self) -> dict[str, Estimate]:
        estimates = {
            name: Estimate(value=number(value), low=None, high=None)
            for name, value in self.values.items()
        }
        for name, values in self.replicates.items():
            defined = values[~np.isnan(values)]
            # With more undefined replicates than one tail holds, that tail could lie anywhere.
            if len(defined) >= 0.975 * len(values):
                low, high = np.percentile(defined, [2.5, 97.5])
                estimates[name].update({"low": float(low), "high": float(high)})
        return estimates


def resample(
    counts: Floats, groups: Sequence[str], statistic: Statistic, replicates: int = REPLICATES
) -> Resampled:
    by_group = totals_by_group(counts, groups)
    values = statistic(by_group.sum(axis=0))
    if len(by_group) < MIN_GROUPS:
        return Resampled(values, {})
    return Resampled(values, statistic(resampled_totals(by_group, replicates)))


def estimate(
    counts: Floats, groups: Sequence[str], statistic: Statistic, replicates: int = REPLICATES
) -> dict[str, Estimate]:
    """Return each score of the statistic with its interval, from per-row counts."""
    return resample(counts, groups, statistic, replicates).estimates()
