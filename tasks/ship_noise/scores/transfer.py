"""Scoring one model's answers in a shared label space, or in a library's own.

Only segments of a shared class are evaluated. A prediction outside the shared classes is an error,
counted in a column of its own. Macro-F1 counts a class with no test segments as zero.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from uabench_hf.arrays import Ints
from uabench_hf.scoring import classification
from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.scoring.weighted_groups import GroupedLabels
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.pooling import pooled_row
from uabench_hf.tasks.classification.rows import AnswerField, AnswerRow, by_condition, checked_rows
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

ClassScores = dict[str, float | None]
"""support, precision, recall and f1."""


class References(TypedDict):
    chance: float
    """The accuracy of always naming the commonest class, `constant_class`."""
    constant_class: str
    constant_macro_f1: float
    random_accuracy: float
    random_macro_f1: float


class DirectionScores(References):
    model: str
    source: str
    target: str
    segments: int
    evaluated: int
    groups: int
    coverage: float
    is_classification: bool
    """False if one class alone is evaluated. A constant answer would then be perfect."""
    accuracy: Estimate
    balanced_accuracy: Estimate
    macro_f1: Estimate
    macro_f1_present: Estimate
    unmapped_rate: Estimate
    restricted: dict[str, Estimate] | None
    per_class: dict[str, ClassScores]
    confusion: list[list[int]]
    """Rows and columns follow `per_class`, and the last column is "unmapped"."""
    destinations: dict[str, dict[str, int]]


class TransferScores(TypedDict):
    mapping: str
    directions: dict[str, DirectionScores]


@dataclass(frozen=True)
class Answers:
    """The evaluated rows, with classes as numbers. One past the last is "unmapped"."""

    truth: Ints
    predicted: Ints
    groups: list[str]
    classes: list[str]

    @classmethod
    def of(
        cls, trial: Trial, rows: Sequence[AnswerRow], field: AnswerField = "predicted"
    ) -> "Answers":
        truth = trial.number_labels([row["label"] for row in rows])
        classes = trial.classes
        if field == "restricted":  # which only evaluated rows need have
            rows = [row for row, number in zip(rows, truth, strict=True) if number < len(classes)]
            truth = truth[truth < len(classes)]
        predicted = trial.number_answers([row.get(field) or "" for row in rows])
        every = cls(truth, predicted, [row["group"] for row in rows], classes)
        return every.of_classes(range(len(classes)))

    def of_classes(self, numbers: Sequence[int]) -> "Answers":
        keep = np.flatnonzero(np.isin(self.truth, numbers))
        groups = [self.groups[at] for at in keep]
        return Answers(self.truth[keep], self.predicted[keep], groups, self.classes)

    def labels(self) -> GroupedLabels:
        return GroupedLabels(self.truth, self.groups, self.classes)

    def scores(self) -> dict[str, Estimate]:
        return self.labels().scores(self.predicted)

    def per_class(self) -> dict[str, ClassScores]:
        totals = classification.class_totals(self.truth, self.predicted, len(self.classes))
        return dict(zip(self.classes, classification.per_class_scores(totals), strict=True))

    def confusion(self) -> list[list[int]]:
        size = len(self.classes)
        return classification.confusion(self.truth, self.predicted, size, size + 1).tolist()


def references(truth: Ints, classes: Sequence[str]) -> References:
    """Return what always naming the commonest class scores, and guessing evenly among them."""
    shares = np.bincount(truth, minlength=len(classes)) / len(truth)
    majority, guess = float(shares.max()), 1 / len(classes)
    return {
        "chance": majority,
        "constant_class": classes[int(shares.argmax())],
        "constant_macro_f1": 2 * majority / (1 + majority) / len(classes),
        "random_accuracy": guess,
        "random_macro_f1": float(np.mean(2 * shares * guess / (shares + guess))),
    }


class PooledScores(References):
    """Means are over the classes that have rows."""

    n: int
    accuracy: Estimate
    balanced_accuracy: Estimate
    macro_f1: Estimate
    per_class: dict[str, ClassScores]


def score_pooled(answers: Answers) -> PooledScores:
    present, truth = np.unique(answers.truth, return_inverse=True)
    scores, names = answers.scores(), [answers.classes[at] for at in present]
    per_class = answers.per_class()
    return {
        "n": len(truth),
        "accuracy": scores["accuracy"],
        "balanced_accuracy": scores["balanced_accuracy"],
        "macro_f1": scores["macro_f1_present"],
        **references(truth, names),
        "per_class": {name: per_class[name] for name in names},
    }


def pooled_answers(
    trial: Trial, parts: Sequence[Sequence[AnswerRow]], field: AnswerField = "predicted"
) -> Answers:
    return Answers.of(trial, [pooled_row(trial, rows) for rows in parts], field)


def _destinations(trial: Trial, rows: Sequence[AnswerRow]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row["label"]][row["predicted"]] += 1
    return {
        name: dict(sorted(counts[name].items(), key=lambda item: (-item[1], item[0])))
        for name in trial.labels
        if name in counts
    }


def can_restrict(trial: Trial, rows: Sequence[AnswerRow]) -> bool:
    # With one shared class the restricted answer is always right, which says nothing.
    mapped = set(trial.mapped_labels)
    evaluated = (row for row in rows if row["label"] in mapped)
    return len(trial.classes) > 1 and all(row.get("restricted") for row in evaluated)


def score_direction(trial: Trial, rows: Sequence[AnswerRow]) -> DirectionScores:
    """Score the rows of one direction. They need only `label`, `group` and `predicted`."""
    answers = Answers.of(trial, rows)
    trial.check_evaluable([row["label"] for row in rows])
    scores, restricted = answers.scores(), None
    if can_restrict(trial, rows):
        restricted = Answers.of(trial, rows, "restricted").scores()
        del restricted["unmapped_rate"]
    return {
        "model": trial.model,
        "source": trial.source,
        "target": trial.target,
        "segments": len(rows),
        "evaluated": len(answers.truth),
        "groups": len(set(answers.groups)),
        "coverage": len(answers.truth) / len(rows),
        "is_classification": len(set(answers.truth.tolist())) > 1,
        "accuracy": scores["accuracy"],
        "balanced_accuracy": scores["balanced_accuracy"],
        "macro_f1": scores["macro_f1"],
        "macro_f1_present": scores["macro_f1_present"],
        "unmapped_rate": scores["unmapped_rate"],
        "restricted": restricted,
        **references(answers.truth, answers.classes),
        "per_class": answers.per_class(),
        "confusion": answers.confusion(),
        "destinations": _destinations(trial, rows),
    }


def score_transfer(run: RunFolder) -> TransferScores:
    """A transfer run holds a row for every test segment of each direction's target."""
    settings, rows = ExperimentSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    return {
        "mapping": settings.mapping or "",
        "directions": {
            each.condition: score_direction(each, rows[each.condition]) for each in settings.trials
        },
    }
