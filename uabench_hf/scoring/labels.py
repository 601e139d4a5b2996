"""A classifier's scores with their intervals, and paired differences between classifiers.

Classes are numbered from 0. Any other prediction is "unmapped": wrong, and no class's false alarm.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress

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
    SIGNIFICANCE,
    Difference,
    GroupGains,
    Tally,
    also_unaveraged,
    group_gains,
    paired_difference,
)

MIN_GROUPS_PER_CLASS = 5
"""Fewer say too little of how the groups of one class vary."""

Measure = Callable[[Floats], Floats]
"""A score from the totals of `measures.class_counts`."""

OVER_ROWS = {"accuracy": measures.accuracy, "unmapped_rate": measures.unmapped_rate}
OVER_CLASSES = {
    "balanced_accuracy": measures.balanced_accuracy,
    "macro_f1": measures.macro_f1,
    "macro_f1_present": measures.macro_f1_present,
}


def _estimate(
    by_group: Floats, scores: Mapping[str, Measure], class_weights: Floats
) -> dict[str, Estimate]:
    """`class_weights` say how likely the unseen group is to be of each class."""
    support = measures.hits_predicted_support(by_group)[2]
    own, is_present = np.diag(typical_size(support)), support.any(axis=0)
    others = (own.sum(axis=1, keepdims=True) - own) * is_present
    false_alarms, nothing = others / max(1, is_present.sum() - 1), np.zeros_like(own)
    right, wrong, unmapped = [own, own], [nothing, false_alarms], [nothing, nothing]
    unseen = UnseenGroup(
        shares=class_weights / (class_weights.sum() or 1),
        fates=[np.hstack([*fate, own]) for fate in (right, wrong, unmapped)],
    )
    return estimate(
        by_group, lambda totals: {name: score(totals) for name, score in scores.items()}, unseen
    )


def _is_scarce(support: Floats) -> Bools:
    groups = np.count_nonzero(support, axis=0)
    return (groups > 0) & (groups < MIN_GROUPS_PER_CLASS)


def class_means(
    by_group: Floats, classes: Sequence[str], scores: Mapping[str, Measure]
) -> dict[str, Estimate]:
    """Return scores that average over classes. They have no interval if a class is scarce.

    Args:
        by_group: each group's totals of `measures.class_counts`.
        classes: the names of the classes.
        scores: the measures to estimate, by name.
    """
    support = measures.hits_predicted_support(by_group)[2]
    if scarce := list(compress(classes, _is_scarce(support))):
        reason = (
            f"it needs {MIN_GROUPS_PER_CLASS} groups of each class, and there are fewer of "
            + ", ".join(scarce)
        )
        totals = by_group.sum(axis=0)
        return {name: without_interval(score(totals), reason) for name, score in scores.items()}
    return _estimate(by_group, scores, support.any(axis=0).astype(float))


def _hidden_shortfall(groups: Floats) -> float:
    """Return how far recalls can sum short of 100% each, if all these groups are to come out right.

    That must still happen in 2.5% of trials. The sum is largest where each recall is in proportion
    to its class's number of groups, up to 100%. For one class this is Clopper and Pearson's bound.
    """
    groups = np.sort(groups)
    log_factors = (np.log(SIGNIFICANCE / 2) - np.cumsum(groups * np.log(groups))) / groups.cumsum()
    recalls = np.minimum(1, groups * np.exp(log_factors.max(initial=-np.inf)))
    return float((1 - recalls).sum())


def _widened_if_unanimous(balanced: Estimate, by_group: Floats) -> Estimate:
    """Reach the exact bounds where each class is all right or all wrong, and so shows no spread."""
    hits, _, support = measures.hits_predicted_support(by_group)
    recalls = measures.ratio(hits.sum(axis=0), support.sum(axis=0))
    is_right, is_wrong, classes = recalls == 1, recalls == 0, support.any(axis=0).sum()
    value, low, high = balanced["value"], balanced["low"], balanced["high"]
    if value is None or low is None or high is None or (is_right | is_wrong).sum() < classes:
        return balanced
    groups = measures.ratio(support.sum(axis=0), typical_size(support))  # uneven ones are fewer
    return Estimate(
        value=value,
        low=min(low, value - _hidden_shortfall(groups[is_right]) / int(classes)),
        high=max(high, value + _hidden_shortfall(groups[is_wrong]) / int(classes)),
    )


def balanced_accuracy(by_group: Floats, classes: Sequence[str]) -> Estimate:
    """Return the mean recall of the classes, which has an interval even if some are scarce.

    A scarce class cannot show how its own groups vary. The score is then treated as an accuracy in
    which each class weighs the same, so the differences between classes stand in for that.
    """
    hits, _, support = measures.hits_predicted_support(by_group)
    if _is_scarce(support).any():
        weights = np.nan_to_num(measures.ratio(np.ones(len(classes)), support.sum(axis=0)))
        found = rate((hits * weights).sum(axis=1), (support * weights).sum(axis=1))
    else:
        found = class_means(by_group, classes, {"": measures.balanced_accuracy})[""]
    return _widened_if_unanimous(found, by_group)


def class_tallies(by_group: Floats) -> dict[str, Tally]:
    """Return each score that a paired test can compare, as a mean of ratios."""
    parts = measures.hits_predicted_support(by_group)
    is_present = parts[2].any(axis=0)
    hits, answers, support = (part[:, is_present] for part in parts)
    return {
        "accuracy": Tally(hits.sum(axis=1, keepdims=True), support.sum(axis=1, keepdims=True)),
        "balanced_accuracy": Tally(hits, support),
        "macro_f1": Tally(2 * hits * is_present.mean(), answers + support),
        "macro_f1_present": Tally(2 * hits, answers + support),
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
        self._groups, self._membership = groups, group_numbers(groups)
        self.group_count = int(self._membership.max(initial=-1)) + 1
        self._support = self._count(self.truth, np.ones(len(truth), bool))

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
        return list(compress(self.classes, _is_scarce(self._support)))

    def unjudged_classes(self) -> list[str]:
        """Return the scarce classes if they are a minority, which would only blur a verdict."""
        scarce = self.scarce_classes()
        return scarce if 2 * len(scarce) < len(self.groups_by_class()) else []

    def of_rows(self, is_kept: Bools) -> "GroupedLabels":
        groups = list(compress(self._groups, is_kept))
        return GroupedLabels(self.truth[is_kept], groups, self.classes)

    def balanced_accuracy(self, predicted: Ints) -> Estimate:
        return balanced_accuracy(self._by_group(predicted), self.classes)

    def scores(self, predicted: Ints) -> dict[str, Estimate]:
        """Return accuracy, unmapped_rate, balanced_accuracy, macro_f1 and macro_f1_present."""
        by_group = self._by_group(predicted)
        scores = _estimate(by_group, OVER_ROWS, self._support.sum(axis=0))
        scores |= class_means(by_group, self.classes, OVER_CLASSES)
        if self.scarce_classes():
            scores["balanced_accuracy"] = balanced_accuracy(by_group, self.classes)
        scores["balanced_accuracy"] = _widened_if_unanimous(scores["balanced_accuracy"], by_group)
        return scores

    def gains(self, first: Sequence[Ints], second: Sequence[Ints]) -> dict[str, GroupGains]:
        ours, theirs = (
            [class_tallies(self._by_group(each)) for each in side] for side in (first, second)
        )
        return {
            name: group_gains([each[name] for each in ours], [each[name] for each in theirs])
            for name in ours[0]
        }

    def differences(self, first: Sequence[Ints], second: Sequence[Ints]) -> dict[str, Difference]:
        """Return the mean scores of some systems' predictions, such as seeds', minus others'."""
        found = {name: paired_difference(own) for name, own in self.gains(first, second).items()}
        if len(first) == len(second):
            return found
        fewer = min(len(first), len(second))
        alike = self.differences(first[:fewer], second[:fewer])
        return {name: also_unaveraged(own, alike[name]) for name, own in found.items()}
