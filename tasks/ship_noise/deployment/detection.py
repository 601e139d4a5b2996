"""Scoring passages against the truth: the share found, and false alarms an hour.

Free time is the scored time in which the class truly is absent. A false alarm is an unbroken part
of a passage that lies in free time. But a passage may run on from a true one, or from unscored
time, over up to half of the free stretch beside it: a ship is heard for longer than it is logged.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
from scipy.special import gammaincinv

from uabench_hf.arrays import Floats, Ints
from uabench_hf.scoring.intervals import Estimate, rate, without_interval
from uabench_hf.scoring.resampling import group_numbers
from uabench_hf.tasks.ship_noise.deployment import periods
from uabench_hf.tasks.ship_noise.deployment.receipts import Take, Unbroken
from uabench_hf.tasks.ship_noise.deployment.smoothing import run_bounds
from uabench_hf.tasks.ship_noise.deployment.spans import SpanRules, Track, WindowAnswers
from uabench_hf.tasks.ship_noise.deployment.truth import TrueRow

_ALWAYS_FORGIVEN_S = 10.0
_SAME_PASSAGE_S = 2.0  # rows of one passage in consecutive files meet this closely
_BETWEEN_TIMELINES_S = 10.0
_CURVE_POINTS = 25
_HOUR_S = 3600


class PassageScores(TypedDict):
    label: str
    true_passages: int
    found: int
    share_found: Estimate
    false_alarms: int
    scored_hours: float
    false_alarms_an_hour: Estimate
    free_time_flagged: float | None
    """The share of the free time that lies in a passage."""


class TradeOff(TypedDict):
    threshold: float
    share_found: float | None
    false_alarms_an_hour: float | None
    free_time_flagged: float | None


class DeploymentScores(TypedDict):
    classes: list[PassageScores]
    curve: list[TradeOff]
    """For a detected class, by rising threshold."""
    threshold: float | None
    unlisted_time_is_free: bool
    training_recordings: int
    """How many of the scored recordings the model's run was made of."""


def hourly_rate(times_s: Floats, scored: Floats) -> Estimate:
    """Return events an hour, with the exact Poisson interval, widened if they come in bursts.

    The counts in equal parts of the scored time, of about an hour, show how much more they vary
    than independent events would.
    """
    hours = periods.total_s(scored) / _HOUR_S
    if not hours:
        return without_interval(np.nan, "no time is scored")
    parts, events = max(round(hours), 5), len(times_s)
    elapsed_s = periods.overlap_s(np.column_stack([0 * times_s, times_s]), scored)
    counts = np.histogram(elapsed_s, parts, (0, hours * _HOUR_S))[0]
    burst = max(1.0, float(counts.var(ddof=1) / counts.mean())) if events else 1.0
    low = gammaincinv(events / burst, 0.025) if events else 0.0
    high = gammaincinv(events / burst + 1, 0.975)
    return Estimate(
        value=events / hours, low=float(low * burst / hours), high=float(high * burst / hours)
    )


@dataclass(frozen=True)
class ClassTruth:
    """One class's truth, with all timelines laid end to end."""

    parts: Floats
    """The recorded parts of the true passages."""
    passage_of_part: Ints
    vessels: Sequence[str]
    """For each passage. One that is unknown has a name of its own."""
    scored: Floats
    free: Floats

    def found(self, passages: Floats) -> Ints:
        overlaps_s = periods.overlap_s(self.parts, passages)
        return (np.bincount(self.passage_of_part, overlaps_s, len(self.vessels)) > 1e-3).astype(int)

    def false_alarms(self, passages: Floats) -> Floats:
        pieces = periods.within(passages, self.free)
        middles_s, lengths_s = pieces.mean(axis=1), np.diff(pieces)[:, 0]
        passages_s, stretches_s = (
            np.diff(each)[np.searchsorted(each[:, 0], middles_s) - 1, 0]
            for each in (passages, self.free)
        )
        runs_on = lengths_s < passages_s - 1e-3
        return pieces[~(runs_on & (lengths_s <= np.maximum(stretches_s / 2, _ALWAYS_FORGIVEN_S)))]

    def free_time_flagged(self, passages: Floats) -> float | None:
        free_s = periods.total_s(self.free)
        return float(periods.overlap_s(passages, self.free).sum() / free_s) if free_s else None

    def trade_off(self, threshold: float, passages: Floats) -> TradeOff:
        hours = periods.total_s(self.scored) / _HOUR_S
        return TradeOff(
            threshold=threshold,
            share_found=float(self.found(passages).mean()) if self.vessels else None,
            false_alarms_an_hour=len(self.false_alarms(passages)) / hours if hours else None,
            free_time_flagged=self.free_time_flagged(passages),
        )

    def scores(self, label: str, passages: Floats) -> PassageScores:
        found, false_alarms = self.found(passages), self.false_alarms(passages)
        share = without_interval(np.nan, "there is no true passage")
        if self.vessels:  # one vessel's passages are found or missed together
            vessel = group_numbers(self.vessels)
            share = rate(
                np.bincount(vessel, found).astype(float), np.bincount(vessel).astype(float)
            )
        return PassageScores(
            label=label,
            true_passages=len(found),
            found=int(found.sum()),
            share_found=share,
            false_alarms=len(false_alarms),
            scored_hours=periods.total_s(self.scored) / _HOUR_S,
            false_alarms_an_hour=hourly_rate(false_alarms.mean(axis=1), self.scored),
            free_time_flagged=self.free_time_flagged(passages),
        )


class Tape:
    """Timelines laid end to end, so that any moment of any recording is one number."""

    def __init__(self, timelines: Iterable[Sequence[Take]]) -> None:
        self._places: dict[Path, list[tuple[float, Unbroken]]] = defaultdict(list)
        bounds_s, at_s = [], 0.0
        for timeline in timelines:
            start_s = at_s
            for take in timeline:
                self._places[take.receipt.recording].append((at_s - take.part.start_s, take.part))
                at_s += take.duration_s
            bounds_s.append((start_s, at_s))
            at_s += _BETWEEN_TIMELINES_S
        self.recorded = np.array(bounds_s)

    def _parts(self, rows: Iterable[TrueRow]) -> list[tuple[float, float]]:
        return [
            (shift_s + max(start_s, part.start_s), shift_s + min(end_s, part.end_s))
            for row in rows
            for path, start_s, end_s in row.pieces
            for shift_s, part in self._places[path]
            if start_s < part.end_s and part.start_s < end_s
        ]

    def _true_passages(self, rows: Iterable[TrueRow]) -> Iterable[tuple[str | None, Floats]]:
        """A row is one passage, even across a gap. Rows of one vessel that meet are one too."""
        unbroken: dict[str | None, list[Floats]] = defaultdict(list)
        for row in rows:
            parts = periods.union(self._parts([row]), _SAME_PASSAGE_S)
            if len(parts) > 1:
                yield row.vessel, parts
            else:
                unbroken[row.vessel] += list(parts)
        for vessel, own in unbroken.items():
            joined = periods.union((each.tolist() for each in own), _SAME_PASSAGE_S)
            yield from ((vessel, part[None]) for part in joined)

    def truth_of(self, label: str, rows: Sequence[TrueRow], unlisted_is_free: bool) -> ClassTruth:
        passages = list(self._true_passages(row for row in rows if row.label == label))
        parts = np.vstack([np.zeros((0, 2)), *(own for _, own in passages)])
        listed = periods.union(self._parts(row for row in rows if row.label), _SAME_PASSAGE_S)
        unknown = periods.union(self._parts(row for row in rows if not row.label), _SAME_PASSAGE_S)
        scored = periods.without(self.recorded if unlisted_is_free else listed, unknown)
        return ClassTruth(
            parts=parts,
            passage_of_part=np.repeat(np.arange(len(passages)), [len(own) for _, own in passages]),
            vessels=[vessel or f"passage {at}" for at, (vessel, _) in enumerate(passages)],
            scored=scored,
            free=periods.without(scored, periods.union(parts.tolist())),
        )

    def passages(self, tracks: Sequence[Track], marks: Iterable[Ints], least_s: float) -> Floats:
        """Return the runs of marked windows that are long enough."""
        found = []
        for (start_s, _), track, is_marked in zip(self.recorded, tracks, marks, strict=True):
            bounds = run_bounds(is_marked)
            runs = np.column_stack([track.edges_s[bounds[:-1]], track.edges_s[bounds[1:]]])
            is_long = np.diff(runs)[:, 0].round(6) >= least_s
            found.append(start_s + runs[(is_marked[bounds[:-1]] == 1) & is_long])
        return np.vstack(found)


def _curve_thresholds(tracks: Sequence[Track], used: float) -> list[float]:
    """Spread them evenly over the scores' range, and over their ranks."""
    scores = np.hstack([track.evidence for track in tracks if track.evidence is not None])
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return [used]
    by_rank = np.quantile(scores, 1 - np.geomspace(1e-3, 1, _CURVE_POINTS // 2))
    by_value = np.linspace(scores.min(), scores.max(), _CURVE_POINTS // 2 + 2)[1:-1]
    return sorted({used, *by_rank.tolist(), *by_value.tolist()})


def score_passages(
    timelines: Sequence[Sequence[Take]],
    answers_of: Callable[[Take], WindowAnswers],
    truth: Sequence[TrueRow],
    classes: Sequence[str],
    rules: SpanRules,
    training_recordings: int,
) -> DeploymentScores:
    """A sheet that lists background says nothing about the time that it leaves out."""
    tape = Tape(timelines)
    tracks = [Track.of(map(answers_of, timeline), classes, rules) for timeline in timelines]
    labels = [track.labels(classes, rules) for track in tracks]
    unlisted_is_free = not any(row.label and rules.is_background(row.label) for row in truth)
    scores, curve = [], []
    for label in rules.passage_classes(classes):
        marks = ((own == classes.index(label)).astype(np.int8) for own in labels)
        class_truth = tape.truth_of(label, truth, unlisted_is_free)
        scores.append(class_truth.scores(label, tape.passages(tracks, marks, rules.min_seconds)))
    for threshold in _curve_thresholds(tracks, rules.threshold) if rules.detect else ():
        marks = (track.detected(threshold, rules.min_seconds) for track in tracks)
        passages = tape.passages(tracks, marks, rules.min_seconds)
        curve.append(class_truth.trade_off(threshold, passages))
    return DeploymentScores(
        classes=scores,
        curve=curve,
        threshold=rules.threshold if rules.detect else None,
        unlisted_time_is_free=unlisted_is_free,
        training_recordings=training_recordings,
    )
