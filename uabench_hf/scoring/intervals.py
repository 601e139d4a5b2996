"""The 95% interval of a score between 0 and 1. The data decide which of two methods gives it.

The UA-Bench paper's percentile bootstrap of groups is used where it holds: the score rests on many
groups, and is not close to 0 or 1.

Elsewhere resampling fails, since a class can miss a resample and a few groups that agree look
certain. There every group gets a random positive weight instead (the Bayesian bootstrap), and one
unseen group joins them: all wrong for the lower end, and all right for the upper. With equal groups
that are each right or wrong, this is Clopper and Pearson's interval.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.scoring.measures import number, ratio
from uabench_hf.scoring.resampling import (
    REWEIGHTINGS,
    SEED,
    resampled_totals,
    reweighted_totals,
)

BOOTSTRAP_GROUPS = 100
"""The bootstrap needs a score to rest on this many groups. Uneven groups count as fewer."""
BOOTSTRAP_MARGIN_GROUPS = 10
"""It also needs the score to lie this many groups' worth away from both 0 and 1."""

Statistic = Callable[[Floats], Mapping[str, Floats]]
"""From totals of shape (..., columns) to named scores of shape (...), NaN where undefined."""


class Estimate(TypedDict):
    """A score and its 95% interval. None stands for "not estimable"."""

    value: float | None
    low: float | None
    high: float | None
    reason: NotRequired[str]
    """Why there is no interval."""


@dataclass(frozen=True)
class UnseenGroup:
    """One more group, of typical size, whose rows may be of several kinds, such as classes."""

    shares: Floats
    """(kinds,): how likely it is to be of each kind. They sum to 1."""
    fates: Sequence[Floats]
    """For each extreme way that it may fare, (kinds, columns): its totals if it is of that kind."""


def without_interval(value: float | Floats, reason: str) -> Estimate:
    return Estimate(value=number(value), low=None, high=None, reason=reason)


def typical_size(sizes: Floats) -> Floats:
    """Return, for each column of (groups, columns), the mean size of the group that a row is in.

    That is above the mean size of a group, as it should be: long groups are what moves a score.
    """
    return np.nan_to_num(ratio(np.square(sizes).sum(axis=0), sizes.sum(axis=0)))


def _bootstrap_holds(value: float, with_unseen_group: Sequence[Floats]) -> bool:
    one_group = float(np.ptp(with_unseen_group))  # how far one group can move the score
    return one_group * BOOTSTRAP_GROUPS <= 1 and one_group * BOOTSTRAP_MARGIN_GROUPS <= min(
        value, 1 - value
    )


def _spanning(value: float, draws: Sequence[Floats]) -> Estimate:
    lows, highs = np.percentile(draws, [2.5, 97.5], axis=1)
    low, high = np.clip([min(lows.min(), value), max(highs.max(), value)], 0, 1)
    return Estimate(value=value, low=float(low), high=float(high))


def estimate(by_group: Floats, statistic: Statistic, unseen: UnseenGroup) -> dict[str, Estimate]:
    """Return each score of a statistic with its interval.

    Args:
        by_group: (groups, columns), the counts of each group.
        statistic: gives the scores from summed counts.
        unseen: the best and worst that one more group could add to those counts.
    """
    totals = by_group.sum(axis=0)
    values = {name: float(value) for name, value in statistic(totals).items()}
    if len(by_group) < 2:
        return {name: without_interval(values[name], "it needs two groups") for name in values}
    moved = [statistic(totals + unseen.shares @ fate) for fate in unseen.fates]
    defined = {name for name, value in values.items() if not math.isnan(value)}
    by_bootstrap = {
        name for name in defined if _bootstrap_holds(values[name], [each[name] for each in moved])
    }
    estimates = {name: without_interval(math.nan, "no row counts towards it") for name in values}
    if by_bootstrap:
        resampled = statistic(resampled_totals(by_group))
        estimates |= {name: _spanning(values[name], [resampled[name]]) for name in by_bootstrap}
    if others := defined - by_bootstrap:
        shape = (REWEIGHTINGS, len(unseen.shares))
        weights = np.random.default_rng([SEED, 1]).gamma(unseen.shares, size=shape)
        reweighted = reweighted_totals(by_group)
        draws = [statistic(reweighted + weights @ fate) for fate in unseen.fates]
        estimates |= {
            name: _spanning(values[name], [each[name] for each in draws]) for name in others
        }
    return estimates


def rates(names: Sequence[str], hits: Floats, trials: Floats) -> dict[str, Estimate]:
    """Return several ratios of hits to trials, with their intervals.

    Args:
        names: one for each column.
        hits: (groups, columns), how many of each group's trials succeeded.
        trials: the same shape, or one column for all.
    """
    trials = np.broadcast_to(trials, hits.shape)
    sizes = typical_size(trials)[None]
    unseen = UnseenGroup(np.ones(1), [np.hstack([sizes, sizes]), np.hstack([0 * sizes, sizes])])

    def statistic(totals: Floats) -> dict[str, Floats]:
        return dict(zip(names, ratio(*np.split(totals, 2, axis=-1)).T, strict=True))

    return estimate(np.hstack([hits, trials]), statistic, unseen)


def rate(hits: Floats, trials: Floats) -> Estimate:
    """Return one ratio of hits to trials with its interval, from each group's counts."""
    return rates(["rate"], hits[:, None], trials[:, None])["rate"]


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """Return one score minus another on other rows, by Newcombe's rule of squared margins."""
    if first["value"] is None or second["value"] is None:
        return without_interval(math.nan, "one of the scores is undefined")
    value = first["value"] - second["value"]
    if first["low"] is None or first["high"] is None:
        return without_interval(value, first["reason"])
    if second["low"] is None or second["high"] is None:
        return without_interval(value, second["reason"])
    return Estimate(
        value=value,
        low=value - math.hypot(first["value"] - first["low"], second["high"] - second["value"]),
        high=value + math.hypot(first["high"] - first["value"], second["value"] - second["low"]),
    )
