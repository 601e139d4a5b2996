"""What a classifier's scores for each class show beyond its answers: detection and calibration.

Curves are over rows, and every interval varies whole groups. To weigh each recording alike, pass
one row for each.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.scoring.intervals import (
    Estimate,
    UnseenGroup,
    estimate,
    rate,
    rates,
    typical_size,
    without_interval,
)
from uabench_hf.scoring.labels import MIN_GROUPS_PER_CLASS
from uabench_hf.scoring.measures import confusion, ratio
from uabench_hf.scoring.resampling import group_numbers, totals_by_group

CALIBRATION_BINS = 10

_THRESHOLDS_PER_SIDE = 100


class DetectionCurve(TypedDict):
    """One class against the others, from the highest threshold to the lowest.

    The ROC curve is `detection_rates` against `false_alarm_rates`. The DET curve is the miss rate,
    one minus the detection rate, against the same, with both axes in normal deviates.
    """

    auc: Estimate
    """The area under the ROC curve. Guessing gets 0.5."""
    average_precision: Estimate
    prevalence: float
    """The class's share of the rows, which is the average precision of guessing."""
    equal_error_rate: float
    thresholds: list[float]
    """A row counts as a detection if its score is at least this."""
    detection_rates: list[float]
    false_alarm_rates: list[float]
    precisions: list[float]


class CalibrationBin(TypedDict):
    n: int
    confidence: float
    """The mean probability of the chosen class."""
    accuracy: Estimate


class Calibration(TypedDict):
    bins: list[CalibrationBin]
    """Those tenths of confidence that hold rows."""
    expected_error: float
    """The gap between confidence and accuracy, averaged over the rows' bins."""
    brier: Estimate
    """The summed squared error of a row's probabilities, from 0 to 2."""
    constant_brier: float
    """That of always giving each class its share of the rows."""


def _areas(totals: Floats) -> dict[str, Floats]:
    """The totals count the class's rows and then the others, each by falling score."""
    own, others = np.split(totals, 2, axis=-1)
    found, false_alarms = own.cumsum(axis=-1), others.cumsum(axis=-1)
    precisions = np.nan_to_num(ratio(found, found + false_alarms))
    pairs_in_order = (others * (found - own / 2)).sum(axis=-1)
    return {
        "auc": ratio(pairs_in_order, found[..., -1] * false_alarms[..., -1]),
        "average_precision": ratio((own * precisions).sum(axis=-1), found[..., -1]),
    }


def _counts_by_threshold(
    is_class: Bools, scores: Floats, thresholds: Floats, membership: Ints
) -> Floats:
    """Return (groups, columns of `_areas`). Each side has a spare column at either end."""
    width = len(thresholds) + 2
    columns = 1 + np.searchsorted(-thresholds, -scores) + np.where(is_class, 0, width)
    return confusion(membership, columns, membership.max() + 1, 2 * width).astype(np.float64)


def _area_intervals(by_group: Floats, exact: dict[str, Floats]) -> dict[str, Estimate]:
    sizes = np.column_stack([side.sum(axis=1) for side in np.split(by_group, 2, axis=1)])
    if np.count_nonzero(sizes, axis=0).min() < MIN_GROUPS_PER_CLASS:
        reason = f"it needs {MIN_GROUPS_PER_CLASS} groups of the class, and as many of others"
        return {name: without_interval(value, reason) for name, value in exact.items()}
    width = by_group.shape[1] // 2
    right, wrong = np.zeros((2, 2, 2 * width))
    right[[0, 1], [0, -1]] = wrong[[0, 1], [width - 1, width]] = typical_size(sizes)
    coarse = estimate(by_group, _areas, UnseenGroup(np.full(2, 0.5), [right, wrong]))
    return {
        name: Estimate(
            value=float(value),
            low=min(float(value), coarse[name]["low"] or 0.0),
            high=max(float(value), coarse[name]["high"] or 0.0),
        )
        for name, value in exact.items()
    }


def detection_curve(
    is_class: Bools, scores: Floats, groups: Sequence[str]
) -> DetectionCurve | None:
    """Return how well a score finds one class, or None unless some rows are of it and some not.

    The areas and the equal error rate use every threshold. The points and the intervals use at most
    200, spread evenly over the rows of the class and over the others.

    Args:
        is_class: whether each row is of the class.
        scores: each row's score for it. Higher means more likely.
        groups: each row's group.
    """
    if is_class.all() or not is_class.any():
        return None
    membership, every = group_numbers(groups), np.unique(scores)[::-1]
    (totals,) = _counts_by_threshold(is_class, scores, every, np.zeros_like(membership))
    found, false_alarms = (side.cumsum()[:-1] for side in np.split(totals, 2))
    detection_rates, false_alarm_rates = found / found[-1], false_alarms / false_alarms[-1]
    steps = np.linspace(0, 1, _THRESHOLDS_PER_SIDE)
    sides = [np.quantile(scores[side], steps, method="nearest") for side in (is_class, ~is_class)]
    thresholds = np.unique(sides)[::-1]
    points = 1 + np.searchsorted(-every, -thresholds)
    areas = _area_intervals(
        _counts_by_threshold(is_class, scores, thresholds, membership), _areas(totals)
    )
    return DetectionCurve(
        auc=areas["auc"],
        average_precision=areas["average_precision"],
        prevalence=float(is_class.mean()),
        equal_error_rate=float(
            np.interp(1, detection_rates + false_alarm_rates, false_alarm_rates)
        ),
        thresholds=thresholds.tolist(),
        detection_rates=detection_rates[points].tolist(),
        false_alarm_rates=false_alarm_rates[points].tolist(),
        precisions=ratio(found, found + false_alarms)[points].tolist(),
    )


def detection_curves(
    truth: Ints, scores: Floats, groups: Sequence[str], classes: Sequence[str]
) -> dict[str, DetectionCurve]:
    """Return the `detection_curve` of each class that has one, from (rows, classes) scores."""
    curves = {
        name: detection_curve(truth == at, scores[:, at], groups) for at, name in enumerate(classes)
    }
    return {name: curve for name, curve in curves.items() if curve}


def calibration(truth: Ints, scores: Floats, groups: Sequence[str]) -> Calibration | None:
    """Return how far confidence matches accuracy, or None if the scores are no probabilities.

    Args:
        truth: each row's class, as a column of `scores`.
        scores: (rows, classes).
        groups: each row's group.
    """
    if not len(truth) or scores.min() < 0 or not np.allclose(scores.sum(axis=1), 1, atol=0.01):
        return None
    membership, is_true = group_numbers(groups), truth[:, None] == np.arange(scores.shape[1])
    confidence, is_right = scores.max(axis=1), scores.argmax(axis=1) == truth
    tenths = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    in_bin = (tenths[:, None] == np.unique(tenths)).astype(np.float64)
    hits, rows = (
        totals_by_group(each, membership) for each in (in_bin * is_right[:, None], in_bin)
    )
    sizes, summed_confidence = rows.sum(axis=0), confidence @ in_bin
    accuracies = rates([str(at) for at in range(len(sizes))], hits, rows).values()
    errors = np.square(scores - is_true).sum(axis=1)
    halves = totals_by_group(errors[:, None] / 2, membership)[:, 0]  # a rate is at most 1
    half = rate(halves, rows.sum(axis=1))
    brier = half.copy()
    for end in ("value", "low", "high"):
        brier[end] = None if (own := half[end]) is None else 2 * own
    return Calibration(
        bins=[
            CalibrationBin(n=int(size), confidence=float(summed / size), accuracy=accuracy)
            for size, summed, accuracy in zip(sizes, summed_confidence, accuracies, strict=True)
        ],
        expected_error=float(np.abs(summed_confidence - hits.sum(axis=0)).sum() / len(truth)),
        brier=brier,
        constant_brier=float(1 - np.square(is_true.mean(axis=0)).sum()),
    )
