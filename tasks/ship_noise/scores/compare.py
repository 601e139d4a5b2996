"""The paired difference between two ship runs on the same segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.dataset_scripts.ships.library import Recording
from uabench_hf.dataset_scripts.ships.splits import merge_groups
from uabench_hf.errors import UABenchError
from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.folds import FOLDS
from uabench_hf.tasks.classification.pooling import recordings_of
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.rows import AnswerRow, by_condition, checked_rows
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.scores.transfer import (
    Answers,
    References,
    pooled_answers,
    references,
)
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings


@dataclass(frozen=True)
class Contestant:
    """One model's answers on one set of segments, under one protocol."""

    trial: Trial
    digests: Mapping[str, str]
    """By config."""
    protocol: Protocol
    rows_by_seed: dict[int | None, list[AnswerRow]]
    self_reported: bool = False
    label_map: LabelMap | None = None

    @property
    def title(self) -> str:
        trial = self.trial
        if not trial.in_library:
            return f"{trial.source} to {trial.target}"
        classes = (
            f"classes {self.label_map.name}, " if self.label_map and self.label_map.name else ""
        )
        return f"{trial.target}, {classes}{self.protocol.title}"

    @property
    def rows(self) -> list[AnswerRow]:
        return next(iter(self.rows_by_seed.values()))

    def aligned(self, by_cut: bool, config: str | None) -> tuple["Contestant", object]:
        """Return it with its evaluated rows in a fixed order, and what those rows are.

        Rows are known by their audio's content or, where a run lacks that, by digest and id.
        """
        mapped = set(self.trial.mapped_labels)

        def key(row: AnswerRow) -> tuple[str, str | None]:
            name = row["cut"] if by_cut else f"{self.digests.get(row['config'])} {row['id']}"
            return name, self.trial.labels[row["label"]]

        rows_by_seed = {
            seed: sorted(
                (r for r in rows if r["label"] in mapped and config in (None, r["config"])), key=key
            )
            for seed, rows in self.rows_by_seed.items()
        }
        ordered = replace(self, rows_by_seed=rows_by_seed)
        lengths_s = {round(row["end_s"] - row["start_s"]) for row in ordered.rows if by_cut}
        return ordered, (
            set(self.trial.classes),
            min(lengths_s, default=0),
            list(map(key, ordered.rows)),
        )


def contestants_in(run: RunFolder) -> list[Contestant]:
    """Return each direction of a transfer run, and of any other its own model."""
    settings, rows = ExperimentSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    digests = {data.config: data.digest for data in run.info.all_data}
    protocol, label_map = settings.protocol, settings.label_map
    if run.info.kind == kinds.TRANSFER:
        return [
            Contestant(
                each,
                digests,
                Protocol() if each.in_library else protocol,
                {None: rows[each.condition]},
                settings.self_reported,
            )
            for each in settings.trials
        ]
    if run.info.kind == kinds.ASSESS:
        own = [each for each in settings.trials if each.model and each.held_out]
        if not own:
            raise UABenchError(
                f"{run.path} has no scores to compare or rank: {run.info.config} has too little "
                "data to train and test a model."
            )
        # With fewer groups than folds, each group was a fold.
        folds = min(FOLDS, len({row["group"] for row in rows[own[0].condition]}))
        protocol = protocol.model_copy(update={"folds": folds})
    else:
        own = [each for each in settings.trials if each.control is None]
    by_seed = {each.seed: rows[each.condition] for each in own}
    trial = own[0].but(model=run.info.model_name)
    return [Contestant(trial, digests, protocol, by_seed, settings.self_reported, label_map)]


class Side(TypedDict):
    model: str
    seeds: int
    scores: dict[str, float]
    """Means over the seeds."""


class Pairing(TypedDict):
    task: str
    n: int
    groups: int
    tested_classes: int
    first: Side
    second: Side
    references: References
    difference: dict[str, Estimate]
    """The first minus the second, by segment."""
    difference_by_recording: dict[str, Estimate] | None


class ShipComparison(Pairing):
    simulated: bool
    others: list[Pairing]
    """Further directions that both runs have."""


def _renumbered(answers: Answers, classes: list[str]) -> Answers:
    numbers = np.array([*map(classes.index, answers.classes), len(classes)])
    return Answers(numbers[answers.truth], numbers[answers.predicted], answers.groups, classes)


def _difference(first: Sequence[Answers], second: Sequence[Answers]) -> dict[str, Estimate]:
    others = [_renumbered(each, first[0].classes).predicted for each in second]
    return first[0].labels().differences([each.predicted for each in first], others)


def _pairing(first: Contestant, second: Contestant) -> Pairing:
    def by_segment(contestant: Contestant) -> list[Answers]:
        return [Answers.of(contestant.trial, rows) for rows in contestant.rows_by_seed.values()]

    def by_recording(contestant: Contestant) -> list[Answers]:
        every = contestant.rows_by_seed.values()
        mapped = set(contestant.trial.mapped_labels)
        kept = ([row for row in rows if row["label"] in mapped] for rows in every)
        return [pooled_answers(contestant.trial, recordings_of(rows)) for rows in kept]

    def side(contestant: Contestant) -> Side:
        each = [answers.scores() for answers in by_segment(contestant)]
        means = {
            name: float(np.mean([own[name]["value"] or 0 for own in each])) for name in each[0]
        }
        mark = " (self-reported)" if contestant.self_reported else ""
        return {"model": contestant.trial.model + mark, "seeds": len(each), "scores": means}

    rows = (
        row
        for contestant in (first, second)
        for own in contestant.rows_by_seed.values()
        for row in own
    )
    # A recording with several stored labels has another vote for each, unless a view joins them.
    has_same_labels = first.trial.labels == second.trial.labels
    knows_recordings = has_same_labels and all("recording" in row for row in rows)
    answers, task = by_segment(first), first.title
    if second.title != task:
        task += f" (the second: {second.title})"
    return {
        "task": task,
        "n": len(answers[0].truth),
        "groups": len(set(answers[0].groups)),
        "tested_classes": len(set(answers[0].truth.tolist())),
        "first": side(first),
        "second": side(second),
        "references": references(answers[0].truth, answers[0].classes),
        "difference": _difference(answers, by_segment(second)),
        "difference_by_recording": (
            _difference(by_recording(first), by_recording(second)) if knows_recordings else None
        ),
    }


def _in_joint_groups(first: Contestant, second: Contestant) -> list[Contestant]:
    """Give both the groups that either run keeps together, since only those are independent."""
    pairs = {
        (ours["group"], theirs["group"])
        for ours, theirs in zip(first.rows, second.rows, strict=True)
    }
    joint = merge_groups([Recording(ours, Path(), "") for ours, _ in pairs], "recording", pairs)

    def regrouped(rows: Sequence[AnswerRow]) -> list[AnswerRow]:
        joined = [row.copy() for row in rows]
        for row, ours in zip(joined, first.rows, strict=True):
            row["group"], row["config"] = joint[ours["group"]], ours["config"]
            if "recording" in ours and "recording" in row:
                row["recording"] = ours["recording"]
        return joined

    return [
        replace(
            each, rows_by_seed={seed: regrouped(rows) for seed, rows in each.rows_by_seed.items()}
        )
        for each in (first, second)
    ]


def _on_same_segments(first: Contestant, second: Contestant) -> list[tuple[Contestant, Contestant]]:
    """Pair all their rows or, failing that, those of each config that one of them shares."""
    by_cut = all("cut" in row for each in (first, second) for row in each.rows)

    def parts(contestant: Contestant) -> list[tuple[Contestant, object]]:
        configs = sorted({row["config"] for row in contestant.rows})
        return [
            contestant.aligned(by_cut, each)
            for each in [None, *(configs if len(configs) > 1 else [])]
        ]

    ours, theirs = parts(first), parts(second)
    pairs = [
        (a, b)
        for a, our_rows in ours
        for b, their_rows in theirs
        if a.rows and our_rows == their_rows
    ]
    return pairs[:1] if ours[0][1] == theirs[0][1] else pairs


def compare_ship_runs(first: RunFolder, second: RunFolder) -> ShipComparison:
    ours, theirs = contestants_in(first), contestants_in(second)
    pairs = [pair for one in ours for other in theirs for pair in _on_same_segments(one, other)]
    # In two transfer matrices, a direction is paired with the same direction.
    alike = [(one, other) for one, other in pairs if one.trial.source == other.trial.source]
    pairings = [_pairing(*_in_joint_groups(*pair)) for pair in alike or pairs]
    if not pairings:
        described = " and ".join(
            f"{run.path} has {'; '.join(each.title for each in contestants) or 'no model'} (digest "
            f"{run.info.digest[:12]})"
            for run, contestants in ((first, ours), (second, theirs))
        )
        raise UABenchError(f"Runs are paired only on the same segments and classes: {described}.")
    simulated = any(data.origin == "generated" for data in first.info.all_data)
    return {**pairings[0], "simulated": simulated, "others": pairings[1:]}
