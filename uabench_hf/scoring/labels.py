"""A classifier's scores with their intervals, and paired differences between classifiers.

Classes are numbered from 0. Any other prediction is "unmapped": wrong, and no class's false alarm.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.scoring import measures
from uabench_hf.scoring.intervals import (
    Estimate,
    UnseenGroup,
    estimate,
    rate,
    typical_size,
    without_interval,
)
from uabench_hf.scoring.resampling import group_numbers
from uabench_hf.scoring.significance import (
    Difference,
    Tally,
    group_gains,
    paired_difference,
)

MIN_GROUPS_PER_CLASS = 5
"""Fewer say too little of how the groups of one class vary."""

Measure = Callable[[Floats], Floats]
"""A score from the totals of `measures.class_counts`."""

_OVER_ROWS = {"accuracy": measures.accuracy, "unmapped_rate": measures.unmapped_rate}
_OVER_CLASSES = {
    "balanced_accuracy": measures.balanced_accuracy,
    "macro_f1": measures.macro_f1,
    "macro_f1_present": measures.macro_f1_present,
}


class GroupedLabels:
    """The true classes and groups of some rows, on which any number of systems can be scored.

    Args:
        truth: each row's class, as a position in `classes`.
        groups: each row's group.
        classes: the names of the classes. Some may have no rows.
    """

    def __init__(self, truth: Ints, groups: Sequence[str], classes: Sequence[str]) -> None:
        self.truth, self.classes = np.asarray(truth, dtype=np.int64), classes
        self._membership = group_numbers(groups)
        self.group_count = int(self._membership.max(initial=-1)) + 1
        self._support = self._count(self.truth, np.ones(len(truth), bool))
        self._is_present = self._support.any(axis=0)

    def _count(self, columns: Ints, counted: Bools) -> Floats:
        shape = (self.group_count, len(self.classes))
        return measures.confusion(self._membership[counted], columns[counted], *shape).astype(float)

    def _by_group(self, predicted: Ints) -> Floats:
        """Return (groups, 3 * classes), in the columns of `measures.class_counts`."""
        predicted = np.asarray(predicted)
        hits = self._count(self.truth, predicted == self.truth)
        answers = self._count(predicted, (predicted >= 0) & (predicted < len(self.classes)))
        return np.hstack([hits, answers, self._support])

    def groups_by_class(self) -> dict[str, int]:
        """Return how many groups hold each class that has rows."""
        counts = np.count_nonzero(self._support, axis=0).tolist()
        return {name: count for name, count in zip(self.classes, counts, strict=True) if count}

    def scarce_classes(self) -> list[str]:
        """Return the classes that have rows, but in under `MIN_GROUPS_PER_CLASS` groups."""
        return [name for name, n in self.groups_by_class().items() if n < MIN_GROUPS_PER_CLASS]

    def _estimate(
        self, predicted: Ints, scores: Mapping[str, Measure], class_weights: Floats
    ) -> dict[str, Estimate]:
        own = np.diag(typical_size(self._support))
        others = (own.sum(axis=1, keepdims=True) - own) * self._is_present
        false_alarms, nothing = others / max(1, self._is_present.sum() - 1), np.zeros_like(own)
        right, wrong, unmapped = [own, own], [nothing, false_alarms], [nothing, nothing]
        unseen = UnseenGroup(
            shares=class_weights / max(1, class_weights.sum()),
            fates=[np.hstack([*fate, own]) for fate in (right, wrong, unmapped)],
        )
        return estimate(
            self._by_group(predicted),
            lambda totals: {name: measure(totals) for name, measure in scores.items()},
            unseen,
        )

    def class_means(self, predicted: Ints, scores: Mapping[str, Measure]) -> dict[str, Estimate]:
        """Return scores that average over classes. They have no interval if a class is scarce."""
        if scarce := self.scarce_classes():
            reason = (
                f"it needs {MIN_GROUPS_PER_CLASS} groups of each class, and there are fewer of "
                + ", ".join(scarce)
            )
            totals = self._by_group(predicted).sum(axis=0)
            return {name: without_interval(score(totals), reason) for name, score in scores.items()}
        return self._estimate(predicted, scores, self._is_present.astype(float))

    def balanced_accuracy(self, predicted: Ints) -> Estimate:
        """Return the mean recall of the classes, which has an interval even if some are scarce.

        A scarce class cannot show how its own groups vary. The score is then treated as an accuracy
        in which each class weighs the same, so the differences between classes stand in for that.
        """
        if not self.scarce_classes():
            return self.class_means(predicted, {"": measures.balanced_accuracy})[""]
        hits, _, support = self._of_present_classes(predicted)
        rows = support.sum(axis=0)
        return rate((hits / rows).sum(axis=1), (support / rows).sum(axis=1))

    def scores(self, predicted: Ints) -> dict[str, Estimate]:
        """Return accuracy, unmapped_rate, balanced_accuracy, macro_f1 and macro_f1_present."""
        scores = self._estimate(predicted, _OVER_ROWS, self._support.sum(axis=0))
        scores |= self.class_means(predicted, _OVER_CLASSES)
        if self.scarce_classes():
            scores["balanced_accuracy"] = self.balanced_accuracy(predicted)
        return scores

    def _of_present_classes(self, predicted: Ints) -> list[Floats]:
        parts = measures.hits_predicted_support(self._by_group(predicted))
        return [part[:, self._is_present] for part in parts]

    def tallies(self, predicted: Ints) -> dict[str, Tally]:
        """Return each score that a paired test can compare, as a mean of ratios."""
        hits, answers, support = self._of_present_classes(predicted)
        return {
            "accuracy": Tally(hits.sum(axis=1, keepdims=True), support.sum(axis=1, keepdims=True)),
            "balanced_accuracy": Tally(hits, support),
            "macro_f1": Tally(2 * hits * self._is_present.mean(), answers + support),
            "macro_f1_present": Tally(2 * hits, answers + support),
        }

    def differences(self, first: Sequence[Ints], second: Sequence[Ints]) -> dict[str, Difference]:
        """Return the mean scores of some systems' predictions, such as seeds', minus others'."""
        ours, theirs = ([self.tallies(each) for each in side] for side in (first, second))
        return {
            name: paired_difference(
                group_gains([each[name] for each in ours], [each[name] for each in theirs])
            )
            for name in ours[0]
        }
