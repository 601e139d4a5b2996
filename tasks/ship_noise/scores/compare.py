"""The paired difference between two ship runs on the same segments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from uabench_hf.errors import UABenchError
from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.rows import AnswerRow, by_condition, checked_rows
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.pooling import pooled_answers, recordings_of
from uabench_hf.tasks.ship_noise.protocol import Protocol
from uabench_hf.tasks.ship_noise.scores.assessment import CONSTANT, assessed_name
from uabench_hf.tasks.ship_noise.scores.transfer import Answers, References, references
from uabench_hf.tasks.ship_noise.settings import AssessSettings, TrainSettings, TransferSettings
from uabench_hf.tasks.ship_noise.trained import model_title, seed_condition


@dataclass(frozen=True)
class Trial:
    """One model's answers on one set of segments, under one protocol."""

    direction: Direction
    digest: str | None
    """Of the config that it was tested on."""
    protocol: Protocol
    rows_by_seed: dict[int | None, list[AnswerRow]]
    self_reported: bool = False

    @property
    def title(self) -> str:
        direction = self.direction
        if direction.in_library:
            return f"{direction.target}, {self.protocol.title}"
        return f"{direction.source} to {direction.target}"

    def test_set(self) -> object:
        """Return all that two trials must share, to be paired."""
        direction, rows = self.direction, next(iter(self.rows_by_seed.values()))
        mapped = set(direction.mapped_target_classes)
        evaluated = [
            (row["id"], direction.target_shared[row["label"]], row["group"])
            for row in rows
            if row["label"] in mapped
        ]
        return self.digest, direction.source, set(direction.shared_classes), evaluated


TrialsOf = Callable[[RunFolder], list[Trial]]


def training_trials(run: RunFolder) -> list[Trial]:
    settings, rows = TrainSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    direction = Direction.within(run.info.model_name, run.info.config, settings.classes)
    by_seed: dict[int | None, list[AnswerRow]] = {
        s: rows[seed_condition(s)] for s in settings.seeds
    }
    return [Trial(direction, run.info.digest, settings.protocol, by_seed, settings.self_reported)]


def transfer_trials(run: RunFolder) -> list[Trial]:
    rows = by_condition(checked_rows(run, AnswerRow))
    is_sheet = "predictions_sha256" in run.info.model
    digests = {data.config: data.digest for data in run.info.all_data}
    return [
        Trial(each, digests.get(each.target), Protocol(), {None: rows[each.name]}, is_sheet)
        for each in TransferSettings.of(run.info).directions
    ]


def assessment_trials(run: RunFolder) -> list[Trial]:
    settings, rows = AssessSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    own = rows[assessed_name(model_title(run.info))]
    if not own:
        raise UABenchError(
            f"{run.path} has no scores to compare or rank: {run.info.config} has too little data "
            "to train and test a model."
        )
    direction = Direction.within(run.info.model_name, run.info.config, settings.taxonomy.classes)
    # With fewer groups than folds, each group was a fold.
    folds = min(settings.folds, len({row["group"] for row in rows[CONSTANT]}))
    protocol = Protocol.model_validate(
        {"view": settings.taxonomy.view, "folds": folds, "group_by": settings.group_by}
    )
    return [Trial(direction, run.info.digest, protocol, {None: own})]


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


def _pairing(first: Trial, second: Trial) -> Pairing:
    def by_segment(trial: Trial) -> list[Answers]:
        return [Answers.of(trial.direction, rows) for rows in trial.rows_by_seed.values()]

    def by_recording(trial: Trial) -> list[Answers]:
        every = trial.rows_by_seed.values()
        mapped = set(trial.direction.mapped_target_classes)
        kept = ([row for row in rows if row["label"] in mapped] for rows in every)
        return [pooled_answers(trial.direction, recordings_of(rows)) for rows in kept]

    def side(trial: Trial) -> Side:
        each = [answers.scores() for answers in by_segment(trial)]
        means = {
            name: float(np.mean([own[name]["value"] or 0 for own in each])) for name in each[0]
        }
        mark = " (self-reported)" if trial.self_reported else ""
        return {"model": trial.direction.model + mark, "seeds": len(each), "scores": means}

    rows = (row for trial in (first, second) for own in trial.rows_by_seed.values() for row in own)
    # A recording with several stored labels has another vote for each, unless a view joins them.
    has_same_labels = first.direction.target_shared == second.direction.target_shared
    knows_recordings = has_same_labels and all("recording" in row for row in rows)
    answers, task = by_segment(first), first.title
    if second.title != task:
        task += f" (the second: {second.protocol.title})"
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


def compare_ship_runs(first: RunFolder, second: RunFolder, trials_of: TrialsOf) -> ShipComparison:
    ours, theirs = trials_of(first), trials_of(second)
    their_sets = [trial.test_set() for trial in theirs]
    pairings = [
        _pairing(trial, other)
        for trial in ours
        for test_set in [trial.test_set()]
        for other, other_set in zip(theirs, their_sets, strict=True)
        if test_set == other_set
    ]
    if not pairings:
        described = " and ".join(
            f"{run.path} has {'; '.join(trial.title for trial in trials) or 'no model'} (digest "
            f"{run.info.digest[:12]})"
            for run, trials in ((first, ours), (second, theirs))
        )
        raise UABenchError(
            f"Runs are paired only on the same segments, classes and groups: {described}."
        )
    simulated = any(data.origin == "generated" for data in first.info.all_data)
    return {**pairings[0], "simulated": simulated, "others": pairings[1:]}
