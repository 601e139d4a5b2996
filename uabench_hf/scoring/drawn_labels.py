"""Scores that are means over draws of a few training groups, each tested on the other groups.

Varying the tested groups is not enough here. The mean also depends on which draws were made, and
on which groups there were to draw from. As in Nadeau and Bengio's correction, that adds the
variance between the draws times 1 / draws + the share of the groups that a draw trains on.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy.special import ndtri, stdtrit

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.scoring import measures
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.labels import OVER_CLASSES, OVER_ROWS, GroupedLabels
from uabench_hf.scoring.significance import SIGNIFICANCE, Difference, GroupGains, paired_difference

_NORMAL_QUANTILE = float(ndtri(1 - SIGNIFICANCE / 2))


class DrawnLabels(GroupedLabels):
    """The tested rows of two draws or more. `draws` numbers each row's, from 0."""

    def __init__(
        self, truth: Ints, groups: Sequence[str], classes: Sequence[str], draws: Ints
    ) -> None:
        super().__init__(truth, groups, classes)
        self._draws, self._count_of_draws = draws, int(draws.max()) + 1

    def of_rows(self, is_kept: Bools) -> "DrawnLabels":
        groups = list(compress(self._groups, is_kept))
        return DrawnLabels(self.truth[is_kept], groups, self.classes, self._draws[is_kept])

    def _noise(self, name: str, predicted: Ints) -> Floats:
        """Return a term for each draw. They sum to zero, and their squares to the variance."""
        count, classes = self._count_of_draws, len(self.classes)
        totals = [
            measures.class_totals(self.truth[own], predicted[own], classes)
            for own in self._draws == np.arange(count)[:, None]
        ]
        scores = (OVER_ROWS | OVER_CLASSES)[name](np.array(totals))
        tested = len(np.unique(self._draws * self.group_count + self._membership)) / count
        share = 1 / count + 1 - tested / self.group_count
        few_draws = stdtrit(count - 1, 1 - SIGNIFICANCE / 2) / _NORMAL_QUANTILE
        return np.nan_to_num(scores - np.nanmean(scores)) * np.sqrt(share / (count - 1)) * few_draws

    def _widened(self, estimate: Estimate, name: str, predicted: Ints) -> Estimate:
        value, low, high = estimate["value"], estimate["low"], estimate["high"]
        if value is None or low is None or high is None:
            return estimate
        margin = _NORMAL_QUANTILE * np.linalg.norm(self._noise(name, predicted))
        below, above = np.hypot([value - low, high - value], margin).tolist()
        return Estimate(value=value, low=max(0.0, value - below), high=min(1.0, value + above))

    def balanced_accuracy(self, predicted: Ints) -> Estimate:
        return self._widened(super().balanced_accuracy(predicted), "balanced_accuracy", predicted)

    def scores(self, predicted: Ints) -> dict[str, Estimate]:
        scores = super().scores(predicted)
        return {name: self._widened(each, name, predicted) for name, each in scores.items()}

    def differences(self, first: Sequence[Ints], second: Sequence[Ints]) -> dict[str, Difference]:
        """The draws' terms change their signs as the groups' gains do, but weigh nothing."""
        [ours], [theirs], differences = first, second, {}
        for name, split in self.gains(first, second).items():
            noise = self._noise(name, ours) - self._noise(name, theirs)
            joined = GroupGains(np.append(split.gains, noise), np.append(split.weights, 0 * noise))
            differences[name] = paired_difference(joined)
        return differences
