"""Turning the answers for a recording's windows into labelled spans of time.

Windows are 3 s long and start every 1.5 s. Each speaks for its middle 1.5 s; the first reaches
back to the start of the file, and the last on to its end.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from uabench_hf.arrays import Floats, Ints
from uabench_hf.tasks.ship_noise.deployment.windows import HOP_S

SILENCE = "(no signal)"
UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Span:
    start_s: float
    end_s: float
    label: str
    score: float | None
    """Of its label. None unless that is one of the model's classes."""
    scores: Sequence[float | None]
    """By class, averaged over the span's windows."""


@dataclass(frozen=True)
class SpanRules:
    merge: bool = True
    reject: bool = False
    min_seconds: float = 0.0


@dataclass(frozen=True)
class WindowAnswers:
    """Each array has a row for each window of one recording."""

    duration_s: float
    scores: Floats
    is_dead: NDArray[np.bool_]
    is_unfamiliar: NDArray[np.bool_]

    def edges_s(self) -> Floats:
        return np.hstack([0, (np.arange(1, len(self.scores)) + 0.5) * HOP_S, self.duration_s])

    def unfamiliar_s(self) -> float:
        return float(np.diff(self.edges_s())[self.is_unfamiliar].sum())


def smoothed(labels: Ints, least: int) -> Ints:
    """Change as few labels as possible so that every run is `least` long, or is the only one."""
    count, least = len(labels), min(least, len(labels))
    names = np.unique(labels)
    # votes[end, name] is how many of the first `end` labels are that name.
    votes = np.vstack([np.zeros(len(names)), np.cumsum(labels[:, None] == names, axis=0)])
    # Of the first `end` labels, kept[end] can stay. The last run then has this start and name.
    kept = np.full(count + 1, -np.inf)
    last_start, last_name = np.zeros((2, count + 1), int)
    kept[0] = 0
    best_opening, best_start = np.full(len(names), -np.inf), np.zeros(len(names), int)
    for end in range(least, count + 1):
        opening = kept[end - least] - votes[end - least]
        best_start[opening > best_opening] = end - least
        best_opening = np.maximum(best_opening, opening)
        totals = best_opening + votes[end]
        name = totals.argmax()
        kept[end], last_start[end], last_name[end] = totals[name], best_start[name], names[name]
    result, end = np.empty_like(labels), count
    while end:
        result[last_start[end] : end] = last_name[end]
        end = last_start[end]
    return result


class Spans:
    """A recording's spans, which are made anew each time that they are iterated."""

    def __init__(self, answers: WindowAnswers, classes: Sequence[str], rules: SpanRules) -> None:
        self._answers, self._classes = answers, classes
        self._names = [*classes, UNKNOWN, SILENCE]
        labels = answers.scores.argmax(axis=1)
        if rules.reject:
            labels[answers.is_unfamiliar] = len(classes)
        # Levels are relative to a window's peak, so a dead channel would get a confident label.
        labels[answers.is_dead] = len(classes) + 1
        if rules.min_seconds > HOP_S:
            labels = smoothed(labels, math.ceil(rules.min_seconds / HOP_S))
        changes = np.flatnonzero(np.diff(labels)) + 1 if rules.merge else np.arange(1, len(labels))
        self._labels, self._bounds = labels, np.hstack([0, changes, len(labels)])

    def __iter__(self) -> Iterator[Span]:
        answers, edges_s = self._answers, self._answers.edges_s()
        for first, end in pairwise(self._bounds):
            label = self._labels[first]
            score, scores = None, [None] * len(self._classes)
            if label < len(self._classes):
                scores = answers.scores[first:end][~answers.is_dead[first:end]].mean(0).tolist()
                score = scores[label]
            start_s, end_s = float(edges_s[first]), round(float(edges_s[end]), 6)
            yield Span(start_s, end_s, self._names[label], score, scores)

    def seconds(self) -> dict[str, float]:
        """Return the time of each label, the longest first."""
        totals = np.bincount(self._labels, np.diff(self._answers.edges_s())).tolist()
        pairs = sorted(zip(self._names, totals, strict=False), key=lambda pair: -pair[1])
        return {name: round(total, 3) for name, total in pairs if total}
