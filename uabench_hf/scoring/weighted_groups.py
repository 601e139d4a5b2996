"""Intervals for classification scores that hold with few, uneven groups.

Resampling groups fails there in two ways: a class can miss a resample, and a few groups that agree
look certain. So every group gets a random positive weight instead (the Bayesian bootstrap), and
one further, unseen group joins them: all wrong for the lower end, all right for the upper.
With equal groups that are each right or wrong, this is Clopper and Pearson's interval.

Classes are numbered from 0, and a prediction of one past the last is "unmapped".
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import sparse

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.scoring import measures
from uabench_hf.scoring.bootstrap import MIN_GROUPS, SEED, Estimate, number

REPLICATES = 4_000
MIN_GROUPS_PER_CLASS = 5
"""For a score that averages over classes. Fewer say too little of how a class's groups vary."""

_WEIGHTS_PER_BLOCK = 1 << 21

Statistic = Callable[[Floats], Mapping[str, Floats]]


def _pooled_scores(totals: Floats) -> dict[str, Floats]:
    _, predicted, support = (part.sum(-1) for part in measures.hits_predicted_support(totals))
    return {
        "accuracy": measures.accuracy(totals),
        "unmapped_rate": np.maximum(measures.ratio(support - predicted, support), 0),
    }


def _class_means(totals: Floats) -> dict[str, Floats]:
    f1 = measures.f1(totals)
    return {
        "balanced_accuracy": measures.mean_over_present(measures.recall(totals)),
        "macro_f1": measures.mean_over_all(f1),
        "macro_f1_present": measures.mean_over_present(f1),
    }


class GroupedLabels:
    """The true classes and groups of some rows, on which any number of systems can be scored."""

    def __init__(
        self,
        truth: Ints,
        groups: Sequence[str],
        classes: Sequence[str],
        replicates: int = REPLICATES,
    ) -> None:
        self._truth, self._classes, self._replicates = np.asarray(truth), classes, replicates
        # Sorted by name, so that the order of the rows has no effect.
        names, self._membership = np.unique(np.asarray(groups, dtype=str), return_inverse=True)
        self._shape = (len(names), len(classes))
        self._support = self._count(self._truth, np.ones(len(truth), bool))

    def _count(self, columns: Ints, counted: Bools) -> sparse.csr_array:
        cells = (self._membership[counted], columns[counted])
        return sparse.csr_array((np.ones(len(cells[0])), cells), self._shape)

    def _by_group(self, predicted: Ints) -> sparse.csr_array:
        """Return (groups, 3 * classes), in the columns of `measures.class_counts`."""
        hits = self._count(self._truth, predicted == self._truth)
        answers = self._count(predicted, predicted < len(self._classes))
        return sparse.hstack([hits, answers, self._support], format="csr")

    def _reason_for_no_interval(self, averages_classes: bool) -> str | None:
        if self._shape[0] < MIN_GROUPS:
            return f"an interval needs {MIN_GROUPS} groups, and there are {self._shape[0]}"
        groups = (self._support > 0).sum(axis=0)
        few = [
            self._classes[at]
            for at in np.flatnonzero((groups > 0) & (groups < MIN_GROUPS_PER_CLASS))
        ]
        if averages_classes and few:
            return (
                f"a mean over classes needs {MIN_GROUPS_PER_CLASS} groups of each, and there are "
                f"fewer of {', '.join(few)}"
            )
        return None

    def _reweighted(self, by_group: sparse.csr_array) -> Floats:
        generator, block = np.random.default_rng(SEED), max(1, _WEIGHTS_PER_BLOCK // self._shape[0])
        sizes = np.diff([*range(0, self._replicates, block), self._replicates])
        return np.vstack(
            [generator.standard_exponential((size, self._shape[0])) @ by_group for size in sizes]
        )

    def _unseen_groups(self, averages_classes: bool) -> dict[str, Floats]:
        """Return (replicates, 3 * classes) totals of the unseen group, for each way it may fare."""
        rows = self._support.sum(axis=0)
        is_present = rows > 0
        # The size of the group that a row lies in, on average: long groups are what moves a score.
        typical_size = self._support.power(2).sum(axis=0) / np.maximum(rows, 1)
        shares = is_present / is_present.sum() if averages_classes else rows / rows.sum()
        generator = np.random.default_rng([SEED, 1])
        shape = (self._replicates, len(rows))
        support = typical_size * generator.gamma(shares, size=shape)
        others = (support.sum(axis=1, keepdims=True) - support) * is_present
        false_alarms, nothing = others / max(1, is_present.sum() - 1), np.zeros(shape)
        return {
            "right": np.hstack([support, support, support]),
            "wrong": np.hstack([nothing, false_alarms, support]),
            "unmapped": np.hstack([nothing, nothing, support]),
        }

    def _estimate(
        self, systems: Sequence[Ints], signs: Sequence[float], fates: Sequence[Sequence[str]]
    ) -> dict[str, Estimate]:
        """Estimate a signed sum of systems' scores. A fate is how each does on the unseen group."""
        by_group = [self._by_group(np.asarray(predicted)) for predicted in systems]

        def combined(statistic: Statistic, totals: Sequence[Floats]) -> dict[str, Floats]:
            each = [statistic(own) for own in totals]
            return {
                name: np.tensordot(signs, [scores[name] for scores in each], 1) for name in each[0]
            }

        estimates: dict[str, Estimate] = {}
        reweighted: list[Floats] = []
        for statistic, averages_classes in ((_pooled_scores, False), (_class_means, True)):
            values = combined(statistic, [own.sum(axis=0) for own in by_group])
            if reason := self._reason_for_no_interval(averages_classes):
                estimates |= {
                    name: Estimate(value=number(value), low=None, high=None, reason=reason)
                    for name, value in values.items()
                }
                continue
            reweighted = reweighted or [self._reweighted(own) for own in by_group]
            unseen = self._unseen_groups(averages_classes)
            draws = [
                combined(
                    statistic,
                    [own + unseen[how] for own, how in zip(reweighted, fate, strict=True)],
                )
                for fate in fates
            ]
            for name, value in values.items():
                ends = np.percentile([each[name] for each in draws], [2.5, 97.5], axis=1)
                low, high = min(ends[0].min(), value), max(ends[1].max(), value)
                estimates[name] = Estimate(value=float(value), low=float(low), high=float(high))
        return estimates

    def scores(self, predicted: Ints) -> dict[str, Estimate]:
        """Return accuracy, unmapped_rate, balanced_accuracy, macro_f1 and macro_f1_present."""
        return self._estimate([predicted], [1.0], [["right"], ["wrong"], ["unmapped"]])

    def differences(self, first: Sequence[Ints], second: Sequence[Ints]) -> dict[str, Estimate]:
        """Return the mean scores of some systems, such as seeds, minus those of others.

        All share every weight, so the interval is a paired one.
        """
        signs = [1 / len(first)] * len(first) + [-1 / len(second)] * len(second)
        fates = [
            [one] * len(first) + [other] * len(second)
            for one, other in (("right", "wrong"), ("wrong", "right"))
        ]
        estimates = self._estimate([*first, *second], signs, fates)
        del estimates["unmapped_rate"]
        return estimates
