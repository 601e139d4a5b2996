"""Classification scores as functions of summed counts, so that they bootstrap cheaply.

Classes are numbered from 0. A prediction outside that range (invalid, gated out, unmapped) is a
miss for the true class and a false alarm for none. Totals have shape (..., 3 * classes) and scores
are fractions, NaN where undefined.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from uabench_hf.arrays import Floats, Ints


class ReferenceScores(TypedDict):
    """What the best constant answer scores, and what guessing evenly among the classes does."""

    chance: float
    """The commonest class's share, which is the accuracy of always naming `constant_class`."""
    constant_class: str
    constant_balanced_accuracy: float
    constant_macro_f1: float
    random_accuracy: float
    random_macro_f1: float


def number(value: float | Floats) -> float | None:
    """Return a score as JSON can hold it: None where it is undefined."""
    return None if np.isnan(value) else float(value)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(denominator > 0, np.divide(numerator, denominator), np.nan)


def class_counts(truth: Ints, predicted: Ints, classes: int) -> Floats:
    """Return (rows, 3 * classes): each row's hit, prediction and truth, one column per class."""
    is_true = np.asarray(truth)[:, None] == np.arange(classes)
    is_predicted = np.asarray(predicted)[:, None] == np.arange(classes)
    return np.hstack([is_true & is_predicted, is_predicted, is_true]).astype(np.float64)


def hits_predicted_support(totals: Floats) -> list[Floats]:
    return np.split(totals, 3, axis=-1)


def accuracy(totals: Floats) -> Floats:
    hits, _, support = hits_predicted_support(totals)
    return ratio(hits.sum(axis=-1), support.sum(axis=-1))


def precision(totals: Floats) -> Floats:
    hits, predicted, _ = hits_predicted_support(totals)
    return ratio(hits, predicted)


def recall(totals: Floats) -> Floats:
    hits, _, support = hits_predicted_support(totals)
    return ratio(hits, support)


def f1(totals: Floats) -> Floats:
    """Return each class's F1, undefined for a class with no rows."""
    hits, predicted, support = hits_predicted_support(totals)
    return ratio(2 * hits, np.where(support > 0, predicted + support, 0))


def mean_over_present(per_class: Floats) -> Floats:
    """Average over the classes whose score is defined."""
    return ratio(np.nansum(per_class, axis=-1), (~np.isnan(per_class)).sum(axis=-1))


def mean_over_all(per_class: Floats) -> Floats:
    """Average over every class, an absent one counting as zero."""
    anything_present = (~np.isnan(per_class)).any(axis=-1)
    return ratio(np.nansum(per_class, axis=-1), anything_present * per_class.shape[-1])


def balanced_accuracy(totals: Floats) -> Floats:
    """Return the mean recall of the classes that have rows."""
    return mean_over_present(recall(totals))


def macro_f1(totals: Floats) -> Floats:
    """Return the mean F1 of every class. As in the cross-dataset paper, one with no rows has 0."""
    return mean_over_all(f1(totals))


def macro_f1_present(totals: Floats) -> Floats:
    """Return the mean F1 of the classes that have rows."""
    return mean_over_present(f1(totals))


def unmapped_rate(totals: Floats) -> Floats:
    """Return the share of rows whose prediction is none of the classes."""
    _, predicted, support = (part.sum(axis=-1) for part in hits_predicted_support(totals))
    return np.maximum(ratio(support - predicted, support), 0)


def class_totals(truth: Ints, predicted: Ints, classes: int) -> Floats:
    """Return the sum of `class_counts`, without a row for each record."""
    parts = (truth[truth == predicted], predicted[predicted < classes], truth)
    return np.hstack([np.bincount(part, minlength=classes) for part in parts]).astype(np.float64)


def per_class_scores(totals: Floats) -> list[dict[str, float | None]]:
    """Return support, precision, recall and F1 of each class, None where undefined."""
    columns = {"precision": precision(totals), "recall": recall(totals), "f1": f1(totals)}
    return [
        {"support": int(support)} | {name: number(row[at]) for name, row in columns.items()}
        for at, support in enumerate(hits_predicted_support(totals)[2])
    ]


def confusion(truth: Ints, predicted: Ints, classes: int, columns: int) -> Ints:
    """Count (true class, predicted column) pairs. Columns past the classes are other outcomes."""
    cells = np.asarray(truth, dtype=np.int64) * columns + np.asarray(predicted, dtype=np.int64)
    return np.bincount(cells, minlength=classes * columns).reshape(classes, columns)


def reference_scores(truth: Ints, classes: Sequence[str]) -> ReferenceScores:
    shares = np.bincount(truth, minlength=len(classes)) / len(truth)
    majority, guess = float(shares.max()), 1 / len(classes)
    return {
        "chance": majority,
        "constant_class": classes[int(shares.argmax())],
        "constant_balanced_accuracy": 1 / int(np.count_nonzero(shares)),
        "constant_macro_f1": 2 * majority / (1 + majority) / len(classes),
        "random_accuracy": guess,
        "random_macro_f1": float(np.mean(2 * shares * guess / (shares + guess))),
    }
