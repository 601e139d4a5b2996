"""The paired test of every difference: sign flips over groups. Also Holm's correction.

A difference between two systems is a sum of each group's gain. If the systems are equally good,
each gain is as likely to have the other sign, and the p-value is how often random signs give a sum
as far from zero. The interval holds every difference that this test does not reject, so it excludes
zero exactly when the p-value is at most 5%.

Flipping the signs of some groups lowers the sum just when their own mean gain is positive. So the
p-value and the interval are both read from the mean gains of random subsets of the groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.measures import ratio
from uabench_hf.scoring.resampling import SEED

SIGNIFICANCE = 0.05
FEWEST_PAIRED_GROUPS = 6
"""Five groups all fall on one side by chance once in 16 times, which is more than 5%."""
SIGN_FLIPS = 9_999
MOST_ENUMERATED_GROUPS = 14
"""Up to here every choice of signs is tried, and the p-value is exact."""

_MOST_FLIPPED_GROUPS = 256
"""Those with the largest gains. The sum of any others is as good as normal, and is drawn so."""
_DECIMALS = 12


class Difference(Estimate):
    """One score minus another on the same groups."""

    p_value: float | None
    """Two-sided, and not corrected for other comparisons."""


@dataclass(frozen=True)
class Tally:
    """A score that is a mean of ratios, such as of each class's hits to its rows."""

    hits: Floats
    """(groups, ratios)"""
    trials: Floats
    """(groups, ratios)"""


@dataclass(frozen=True)
class GroupGains:
    """A difference between two scores, split among the groups."""

    gains: Floats
    """They sum to the difference. A group on which both systems do the same has none."""
    weights: Floats
    """Each group's share in the score. They sum to 1."""

    def __sub__(self, other: "GroupGains") -> "GroupGains":
        return GroupGains(self.gains - other.gains, (self.weights + other.weights) / 2)

    def summing_to(self, difference: float) -> "GroupGains":
        """Spread a rounding error over the groups that have gains."""
        shares = np.abs(self.gains) / (np.abs(self.gains).sum() or 1)
        return GroupGains(self.gains + (difference - self.gains.sum()) * shares, self.weights)


def _gains_of_pair(first: Tally, second: Tally) -> Floats:
    """Return gains and weights, stacked. All are NaN if either score is undefined."""
    ours, theirs = first.trials.sum(axis=0), second.trials.sum(axis=0)
    # Where the two have other trials, as in F1, a trial costs what it earns on average.
    pooled = ratio((first.hits + second.hits).sum(axis=0), ours + theirs)
    excess = first.hits - second.hits - pooled * (first.trials - second.trials)
    if not len(ours):
        return np.full((2, len(excess)), np.nan)
    gains = ratio(excess * (ours + theirs), 2 * ours * theirs)
    weights = ratio(first.trials + second.trials, ours + theirs)
    return np.array([gains.mean(axis=1), weights.mean(axis=1)])


def group_gains(first: Sequence[Tally], second: Sequence[Tally]) -> GroupGains:
    """Split the mean score of some systems, such as seeds, minus that of others."""
    return GroupGains(*np.mean([_gains_of_pair(*pair) for pair in product(first, second)], axis=0))


@lru_cache(4)
def _subsets(groups: int) -> Floats:
    """Return (subsets, groups) of zeros and ones: every subset but the empty one, or a sample."""
    if groups <= MOST_ENUMERATED_GROUPS:
        return (np.arange(1, 1 << groups)[:, None] >> np.arange(groups) & 1).astype(np.float64)
    return np.random.default_rng(SEED).integers(2, size=(SIGN_FLIPS, groups)).astype(np.float64)


def _subset_means(gains: Floats, weights: Floats) -> Floats:
    """Return the mean gain of each subset, NaN for one that happens to be empty."""
    by_size = np.column_stack([gains, weights])[np.argsort(-np.abs(gains), kind="stable")]
    largest, others = by_size[:_MOST_FLIPPED_GROUPS], by_size[_MOST_FLIPPED_GROUPS:]
    sums = _subsets(len(largest)) @ largest
    if len(others):
        spread = np.linalg.qr(others, mode="r")
        normal = np.random.default_rng(SEED).standard_normal((len(sums), len(spread)))
        sums += (others.sum(axis=0) + normal @ spread) / 2
    return ratio(sums[:, 0], sums[:, 1]).round(_DECIMALS)  # so that gains which cancel give zero


def paired_difference(split: GroupGains) -> Difference:
    """Return a difference with its interval and its p-value."""
    counted = split.weights > 0
    if not counted.any() or np.isnan(split.gains).any():
        reason = "one of the scores is undefined"
        return Difference(value=None, low=None, high=None, p_value=None, reason=reason)
    value = round(float(split.gains.sum()), _DECIMALS) + 0.0
    flipped = counted | (split.gains != 0)  # a term of no group's adds only variance
    means = _subset_means(split.gains[flipped], split.weights[flipped])
    # The empty subset leaves every sign as it is, so it counts against both directions.
    from_below = np.sort(np.append(np.nan_to_num(means, nan=-np.inf), -np.inf))
    from_above = np.sort(np.append(np.nan_to_num(-means, nan=-np.inf), -np.inf))
    as_extreme = min((from_below <= 0).sum(), (from_above <= 0).sum())
    p_value = min(1.0, 2 * int(as_extreme) / len(from_below))
    if counted.sum() < FEWEST_PAIRED_GROUPS:
        reason = f"a paired test needs {FEWEST_PAIRED_GROUPS} groups"
        return Difference(value=value, low=None, high=None, p_value=p_value, reason=reason)
    tail = int(SIGNIFICANCE / 2 * len(from_below))
    low, high = float(from_below[tail]) + 0.0, 0.0 - float(from_above[tail])  # never -0.0
    # Groups that all gain alike look certain, yet a share of unseen ones may gain nothing.
    diluted = value * (SIGNIFICANCE / 2) ** float(np.square(split.weights).sum())
    low, high = min(low, value, diluted), max(high, value, diluted)
    return Difference(value=value, low=low, high=high, p_value=p_value)


def also_unaveraged(averaged: Difference, alike: Difference) -> Difference:
    """Let a difference between means of unequally many repeats show only what `alike` shows too.

    A mean of many repeats wins a little in most groups, and loses much in a few, against one repeat
    of an equal system. Such gains do not flip signs evenly. `alike` has as many repeats a side.
    """
    value, low, high = averaged["value"], averaged["low"], averaged["high"]
    if value is None or alike["p_value"] is None:
        return averaged
    cautious = averaged.copy()
    cautious["p_value"] = max(averaged["p_value"] or 0, alike["p_value"])
    if not (low is None or high is None or alike["low"] is None or alike["high"] is None):
        cautious["low"], cautious["high"] = min(low, alike["low"]), max(high, alike["high"])
    return cautious


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Correct p-values for their number, so that any false alarm among them has a chance of 5%.

    A None is a test that was not made. It stays None, and is not counted.
    """
    made = sorted((p_value, at) for at, p_value in enumerate(p_values) if p_value is not None)
    corrected: list[float | None] = [None] * len(p_values)
    largest = 0.0
    for rank, (p_value, at) in enumerate(made):
        largest = max(largest, min(1.0, (len(made) - rank) * p_value))
        corrected[at] = largest
    return corrected
