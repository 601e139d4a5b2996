"""A trial with its rows, and the one scorer that every ship command uses.

Only segments of a scored class are evaluated. An answer outside those classes is "unmapped": an
error, counted in a column of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from uabench_hf.arrays import Floats, Ints
from uabench_hf.dataset_scripts.ships.cut_clips import LOOKS_LIKE_CUTS
from uabench_hf.errors import UABenchError
from uabench_hf.scoring import measures
from uabench_hf.scoring.curves import calibration, detection_curves
from uabench_hf.scoring.drawn_labels import DrawnLabels
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.significance import Difference
from uabench_hf.scoring.verdict import verdict_against_constant, without_test
from uabench_hf.tasks.classification.pooling import pooled_row, recordings_of, windows_of
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.rows import AnswerField, AnswerRow
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores.results import (
    FlatScores,
    FullScores,
    LevelScores,
    PairedScores,
    ShipScores,
    TrialScores,
)

Rows = Sequence[AnswerRow]

_UNKNOWN_SOURCES = (
    "the files look like cuts of longer recordings, so they may be independent neither of each "
    "other nor of the training audio. Import them again with their sources or, if each is a "
    "recording of its own, with --recording-pattern '(.+)'"
)


def untestable_reason(protocol: Protocol, caveats: Iterable[str], may_leak: bool) -> str:
    """Say why no verdict is possible whatever the figures, or return nothing."""
    unit = protocol.group_by
    if unit in (None, "recording") and any(each.startswith(LOOKS_LIKE_CUTS) for each in caveats):
        return _UNKNOWN_SOURCES
    if may_leak:
        return (
            f"recordings of unknown {unit} were held out as groups of their own, so a tested "
            f"{unit} may have been trained on. A new run leaves them out"
        )
    return ""


@dataclass(frozen=True)
class Answers:
    """Evaluated rows, with classes as numbers. One past the last is "unmapped"."""

    truth: Ints
    predicted: Ints
    groups: list[str]
    classes: list[str]
    draws: Ints | None = None
    """Each row's, if the rows are of several draws of shots."""

    @cached_property
    def labels(self) -> GroupedLabels:
        if self.draws is not None:
            return DrawnLabels(self.truth, self.groups, self.classes, self.draws)
        return GroupedLabels(self.truth, self.groups, self.classes)

    @property
    def balanced_accuracy(self) -> float:
        totals = measures.class_totals(self.truth, self.predicted, len(self.classes))
        return float(measures.balanced_accuracy(totals))

    def scores(self, repeats: int) -> LevelScores:
        size, estimates = len(self.classes), self.labels.scores(self.predicted)
        totals = measures.class_totals(self.truth, self.predicted, size)
        return {
            "n": round(len(self.truth) / repeats),
            "groups": self.labels.group_count,
            "accuracy": estimates["accuracy"],
            "balanced_accuracy": estimates["balanced_accuracy"],
            "macro_f1": estimates["macro_f1"],
            "macro_f1_present": estimates["macro_f1_present"],
            "unmapped_rate": estimates["unmapped_rate"],
            **measures.reference_scores(self.truth, self.classes),
            "per_class": dict(zip(self.classes, measures.per_class_scores(totals), strict=True)),
            "confusion": measures.confusion(self.truth, self.predicted, size, size + 1).tolist(),
        }


@dataclass(frozen=True, eq=False)
class Tested:
    """What one model answered in one trial."""

    trial: Trial
    repeats: Sequence[Rows]
    """The rows of each seed or draw. They are scored together, and add no groups."""
    protocol: Protocol = field(default_factory=Protocol)
    untestable: str = ""
    """Why no verdict is possible whatever the figures, as a clause that can follow "because"."""
    answer_field: AnswerField = "predicted"

    @cached_property
    def by_class(self) -> Trial:
        """The trial of `evaluated`, whose labels are the scored classes themselves."""
        return self.trial.but(labels={name: name for name in self.trial.classes})

    @cached_property
    def evaluated(self) -> list[list[AnswerRow]]:
        """Each repeat's rows of a scored class, labelled with it."""
        labels = list({row["label"] for rows in self.repeats for row in rows})
        self.trial.number_labels(labels)  # refuses one that is no class
        self.trial.check_evaluable(labels)
        class_of = {label: self.trial.labels[label] for label in self.trial.mapped_labels}
        return [
            [
                row if name == row["label"] else {**row, "label": name}
                for row in rows
                if (name := class_of.get(row["label"]))
            ]
            for rows in self.repeats
        ]

    @cached_property
    def recordings(self) -> list[list[list[AnswerRow]]]:
        """Each repeat's recordings. Their rows are in order of time, which settles a tied vote."""
        return [
            recordings_of(sorted(rows, key=lambda row: (row.get("start_s", 0), row["id"])))
            for rows in self.evaluated
        ]

    def _votes(self, parts: Iterable[Rows]) -> list[AnswerRow]:
        return [pooled_row(self.by_class, rows) for rows in parts]

    @cached_property
    def votes(self) -> list[list[AnswerRow]]:
        return [self._votes(each) for each in self.recordings]

    def answers(self, repeats: Sequence[Rows]) -> Answers:
        """Number and join some of `evaluated`, or of `votes`."""
        rows, trial = [row for own in repeats for row in own], self.by_class
        are_draws = self.trial.draw is not None and len(repeats) > 1
        return Answers(
            trial.number_labels([row["label"] for row in rows]),
            trial.number_answers([row.get(self.answer_field) or "" for row in rows]),
            [row["group"] for row in rows],
            trial.classes,
            np.arange(len(repeats)).repeat(list(map(len, repeats))) if are_draws else None,
        )

    @property
    def unit(self) -> str:
        """What a group is called."""
        if self.protocol.group_by not in (None, "recording"):
            return self.protocol.group_by or ""
        members = {(row["group"], row.get("recording")) for rows in self.votes for row in rows}
        return "recording" if len(members) == len(dict(members)) else "group"

    @cached_property
    def scores(self) -> ShipScores:
        votes, repeats = self.answers(self.votes), len(self.repeats)
        verdict = verdict_against_constant(votes.labels, votes.predicted, self.unit)
        return {
            "verdict": without_test(verdict, self.untestable) if self.untestable else verdict,
            "unit": self.unit,
            "repeats": repeats,
            "groups_by_class": votes.labels.groups_by_class(),
            "unjudged_classes": votes.labels.unjudged_classes(),
            "by_recording": votes.scores(repeats),
            "by_segment": self.answers(self.evaluated).scores(repeats),
        }

    @property
    def flat_scores(self) -> FlatScores:
        return {**self.scores["by_segment"], **self.scores}

    def window_scores(self, window_s: float) -> LevelScores:
        if not all("start_s" in row and "end_s" in row for own in self.evaluated for row in own):
            raise UABenchError("The run is damaged: a prediction lacks its start or end.")
        windows = [self._votes(windows_of(rows, window_s)) for rows in self.evaluated]
        return self.answers(windows).scores(len(self.repeats))

    def as_part(self) -> Self:
        """Return it as one part of a run. Within one held-out group, the recordings vary."""
        if len({row["group"] for rows in self.repeats for row in rows}) > 1:
            return self
        regrouped: list[Rows] = [
            [{**row, "group": f"{row['config']}/{row.get('recording')}"} for row in rows]
            for rows in self.repeats
        ]
        return replace(self, repeats=regrouped, protocol=Protocol())

    def _parts(self, key: Literal["group", "site", "config"]) -> dict[str, ShipScores]:
        members: dict[str, list[list[AnswerRow]]] = defaultdict(lambda: [[] for _ in self.repeats])
        for at, rows in enumerate(self.evaluated):
            for row in rows:
                members[row.get(key) or "unknown"][at].append(row)
        if len(members) < 2:
            return {}
        parts = (replace(self, trial=self.by_class, repeats=own) for own in members.values())
        scores = {name: part.as_part().scores for name, part in zip(members, parts, strict=True)}
        return dict(sorted(scores.items()))

    def _restricted(self) -> FlatScores | None:
        # With one shared class the restricted answer is always right, which says nothing.
        is_given = all(row.get("restricted") for rows in self.evaluated for row in rows)
        if len(self.trial.classes) < 2 or not is_given:
            return None
        return replace(self, answer_field="restricted").flat_scores

    def _destinations(self) -> dict[str, dict[str, int]]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row in (row for rows in self.repeats for row in rows):
            counts[row["label"]][row["predicted"]] += 1
        return {
            name: dict(sorted(counts[name].items(), key=lambda item: (-item[1], item[0])))
            for name in self.trial.labels
            if name in counts
        }

    @cached_property
    def trial_scores(self) -> TrialScores:
        segments, evaluated = len(self.repeats[0]), len(self.evaluated[0])
        return {
            "model": self.trial.model,
            "source": self.trial.source,
            "target": self.trial.target,
            "segments": segments,
            "evaluated": evaluated,
            "coverage": evaluated / segments,
            "is_classification": len(self.scores["groups_by_class"]) > 1,
            **self.flat_scores,  # type: ignore[typeddict-item]  # optional keys come later
            "restricted": self._restricted(),
            "destinations": self._destinations(),
        }

    def _class_scores(self) -> Floats | None:
        """Return (rows, scored classes). A class has the best score of the answers that mean it."""
        stored = [row.get("scores", ()) for rows in self.evaluated for row in rows]
        if any(len(each) != len(self.trial.answers) for each in stored):
            return None
        scores, meanings = np.array(stored), np.array(list(self.trial.answers.values()))
        return np.column_stack([scores[:, meanings == name].max(1) for name in self.trial.classes])

    def full_scores(self) -> FullScores:
        rows, scores = self.answers(self.evaluated), self._class_scores()
        return {
            **self.trial_scores,
            "by_config": self._parts("config"),
            "by_site": self._parts("site"),
            "by_group": self._parts("group") if self.protocol.folds == "all" else {},
            "curves": (
                {}
                if scores is None
                else detection_curves(rows.truth, scores, rows.groups, rows.classes)
            ),
            "calibration": None if scores is None else calibration(rows.truth, scores, rows.groups),
        }

    def minus(self, other: "Tested") -> PairedScores:
        """Return the paired differences from another's answers to the same rows, in one order."""

        def sides(tested: Tested, repeats: Sequence[Rows]) -> list[Answers]:
            """Seeds answer the same rows. Draws do not, so those are joined."""
            parts = [[rows] for rows in repeats] if self.trial.draw is None else [repeats]
            return list(map(tested.answers, parts))

        def difference(level: Callable[[Tested], Sequence[Rows]]) -> dict[str, Difference]:
            ours, theirs = sides(self, level(self)), sides(other, level(other))
            if any(each.groups != ours[0].groups for each in (*ours, *theirs)):
                raise UABenchError("The run is damaged: the rows of two trials do not pair up.")
            predicted = ([each.predicted for each in side] for side in (ours, theirs))
            return ours[0].labels.differences(*predicted)

        return {
            "difference": difference(lambda each: each.evaluated),
            "difference_by_recording": difference(lambda each: each.votes),
        }
