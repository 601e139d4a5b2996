"""Turning a model's answers for windows into labelled spans of time.

Windows overlap by half. Each speaks for its middle half; the first reaches back to the start of
the file, and the last on to its end. A label is a number into `label_names`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.dataset_scripts.ais.stretches import UNKNOWN
from uabench_hf.dataset_scripts.ships.label_map import is_background
from uabench_hf.tasks.ship_noise.deployment.smoothing import run_bounds, smoothed

SILENCE = "(no signal)"


def label_names(classes: Sequence[str]) -> list[str]:
    return [*classes, UNKNOWN, SILENCE]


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
    detect: str | None = None
    """The class that a window gets exactly when its score for it reaches `threshold`."""
    threshold: float = 0.0
    background: tuple[str, ...] = ()
    """The classes that are made of background labels, whatever they are called."""

    def is_background(self, label: str) -> bool:
        return label in self.background or is_background(label)

    def passage_classes(self, classes: Sequence[str]) -> list[str]:
        if self.detect is not None:
            return [self.detect]
        return [name for name in classes if not self.is_background(name)]


@dataclass(frozen=True)
class WindowAnswers:
    """Each array has a row for each window of one recording."""

    edges_s: Floats
    """Where each window's share of the time starts, and then where the recording ends."""
    scores: Floats
    is_dead: Bools
    is_unfamiliar: Bools

    def part(self, windows: slice) -> "WindowAnswers":
        edges_s = self.edges_s[windows.start : windows.stop + 1]
        return WindowAnswers(
            edges_s, self.scores[windows], self.is_dead[windows], self.is_unfamiliar[windows]
        )

    def unfamiliar_s(self) -> float:
        return float(np.diff(self.edges_s)[self.is_unfamiliar].sum())


@dataclass(frozen=True)
class Track:
    """The windows of a timeline, with only what decides their labels."""

    edges_s: Floats
    best: Ints
    """Each window's best label, apart from a class that is detected."""
    evidence: Floats | None
    """Each window's score for that class, or -inf if it can have no class."""

    @classmethod
    def of(
        cls, parts: Iterable[WindowAnswers], classes: Sequence[str], rules: SpanRules
    ) -> "Track":
        edges_s, best, evidence = [np.zeros(1)], [], []
        for answers in parts:
            scores = answers.scores.copy()
            is_refused = answers.is_unfamiliar & rules.reject
            if rules.detect is not None:
                column = classes.index(rules.detect)
                evidence.append(np.where(answers.is_dead | is_refused, -np.inf, scores[:, column]))
                scores[:, column] = -np.inf
            labels = scores.argmax(axis=1).astype(np.int16)
            labels[is_refused] = len(classes)
            # Levels are relative to a window's peak, so a dead channel would get a confident label.
            labels[answers.is_dead] = len(classes) + 1
            best.append(labels)
            edges_s.append(edges_s[-1][-1] + answers.edges_s[1:] - answers.edges_s[0])
        return cls(np.hstack(edges_s), np.hstack(best), np.hstack(evidence) if evidence else None)

    def detected(self, threshold: float, min_seconds: float) -> Ints:
        """Return 1 for each window in a detection, and 0 for the others."""
        assert self.evidence is not None
        is_above = (self.evidence >= threshold).astype(np.int8)
        return smoothed(is_above, self.edges_s, min_seconds, background=[0])

    def labels(self, classes: Sequence[str], rules: SpanRules) -> Ints:
        background = [at for at, name in enumerate(classes) if rules.is_background(name)]
        if rules.detect is None:
            return smoothed(self.best, self.edges_s, rules.min_seconds, background)
        detected, labels = self.detected(rules.threshold, rules.min_seconds), self.best.copy()
        for first, stop in pairwise(run_bounds(detected)):
            if detected[first]:
                labels[first:stop] = classes.index(rules.detect)
            else:
                edges_s = self.edges_s[first : stop + 1]
                labels[first:stop] = smoothed(
                    labels[first:stop], edges_s, rules.min_seconds, background
                )
        return labels


@dataclass(frozen=True)
class Spans:
    """A recording's spans, which are made anew each time that they are iterated."""

    answers: WindowAnswers
    labels: Ints
    classes: Sequence[str]
    merge: bool = True
    pauses: Sequence[int] = ()
    """The windows before which the recorder paused. No span crosses a pause."""

    def __iter__(self) -> Iterator[Span]:
        answers, names = self.answers, label_names(self.classes)
        bounds = run_bounds(self.labels) if self.merge else range(len(self.labels) + 1)
        for first, stop in pairwise(sorted({*bounds, *self.pauses})):
            label, live = (
                self.labels[first],
                answers.scores[first:stop][~answers.is_dead[first:stop]],
            )
            score, scores = None, [None] * len(self.classes)
            if label < len(self.classes) and len(live):
                scores = live.mean(axis=0).tolist()
                score = scores[label]
            start_s, end_s = answers.edges_s[[first, stop]].tolist()
            yield Span(start_s, end_s, names[label], score, scores)

    def seconds(self) -> dict[str, float]:
        """Return the time of each label, the longest first."""
        totals = np.bincount(self.labels, np.diff(self.answers.edges_s)).tolist()
        pairs = zip(label_names(self.classes), totals, strict=False)
        return {name: round(s, 3) for name, s in sorted(pairs, key=lambda pair: -pair[1]) if s}
