"""The scores of runs that fit a model for each seed: in-library training, and adaptation."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict, cast

import numpy as np

from uabench_hf.errors import UABenchError
from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.rows import AnswerRow, by_condition, checked_rows
from uabench_hf.tasks.ship_noise.controls import changes_of
from uabench_hf.tasks.ship_noise.diagnostics.confounds import stored_confounds
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.pooling import (
    PooledScores,
    pooled_answers,
    recordings_of,
    score_pooled,
    windows_of,
)
from uabench_hf.tasks.ship_noise.scores.transfer import Answers, DirectionScores, score_direction
from uabench_hf.tasks.ship_noise.settings import AdaptSettings, TrainSettings
from uabench_hf.tasks.ship_noise.trained import control_condition, seed_condition


class ControlScores(TypedDict):
    scores: dict[str, Estimate]
    difference: dict[str, Estimate]
    """The original minus the control, paired."""


class SeedScores(DirectionScores):
    """By segment, unless a key says otherwise."""

    by_recording: PooledScores | None
    by_window: NotRequired[PooledScores]
    controls: NotRequired[dict[str, ControlScores]]


class Spread(TypedDict):
    mean: float
    deviation: float
    """Of the population of seeds."""


class SeedsScores(TypedDict):
    over_seeds: dict[str, Spread]
    seeds: dict[str, SeedScores]


class TrainScores(SeedsScores):
    protocol: str
    self_reported: bool
    confounds: dict[str, dict[str, float] | None]


class AdaptScores(TypedDict):
    mapping: str
    methods: dict[str, SeedsScores]


def _score_seed(direction: Direction, rows: Sequence[AnswerRow]) -> SeedScores:
    scores = cast(SeedScores, {**score_direction(direction, rows), "by_recording": None})
    if all("recording" in row for row in rows):
        scores["by_recording"] = score_pooled(pooled_answers(direction, recordings_of(rows)))
    return scores


def _over_seeds(seeds: Mapping[int, SeedScores]) -> SeedsScores:
    over_seeds = {}
    for name in ("accuracy", "macro_f1", "macro_f1_present"):
        values = np.array([scores[name]["value"] for scores in seeds.values()])
        over_seeds[name] = Spread(mean=float(values.mean()), deviation=float(values.std()))
    return {"over_seeds": over_seeds, "seeds": {str(seed): own for seed, own in seeds.items()}}


def _score_control(
    direction: Direction, original: Sequence[AnswerRow], changed: Sequence[AnswerRow]
) -> ControlScores:
    if [row["id"] for row in original] != [row["id"] for row in changed]:
        raise UABenchError("A control's rows do not pair up with the original ones.")
    before, after = Answers.of(direction, original), Answers.of(direction, changed)
    difference = before.labels().differences([before.predicted], [after.predicted])
    return {"scores": after.scores(), "difference": difference}


def score_training(run: RunFolder) -> TrainScores:
    settings, rows = TrainSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    direction = Direction.within(run.info.model_name, run.info.config, settings.classes)
    seeds = {}
    for seed in settings.seeds:
        name = seed_condition(seed)
        scores = seeds[seed] = _score_seed(direction, rows[name])
        if settings.window_s:
            if not all("start_s" in row and "end_s" in row for row in rows[name]):
                raise UABenchError(f"{run.path} is damaged: a prediction lacks its start or end.")
            windows = list(windows_of(rows[name], settings.window_s))
            scores["by_window"] = score_pooled(pooled_answers(direction, windows))
        if settings.controls:
            scores["controls"] = {
                each: _score_control(direction, rows[name], rows[control_condition(name, each)])
                for each in changes_of(settings.controls)
            }
    return {
        "protocol": settings.protocol.title,
        "self_reported": settings.self_reported,
        **_over_seeds(seeds),
        "confounds": stored_confounds(run),
    }


def score_adaptation(run: RunFolder) -> AdaptScores:
    settings, rows = AdaptSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    direction = Direction.within(run.info.model_name, run.info.config, settings.classes)

    def score_method(method: str) -> SeedsScores:
        conditions = {seed: seed_condition(seed, method) for seed in settings.seeds}
        return _over_seeds({s: _score_seed(direction, rows[c]) for s, c in conditions.items()})

    return {
        "mapping": settings.mapping,
        "methods": {method: score_method(method) for method in settings.methods},
    }
