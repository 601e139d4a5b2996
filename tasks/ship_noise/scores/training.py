"""The scores of runs that fit a model for each seed: in-library training, and adaptation."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict, cast

import numpy as np

from uabench_hf.errors import UABenchError
from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.pooling import recordings_of, windows_of
from uabench_hf.tasks.classification.rows import AnswerRow, by_condition, checked_rows
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.diagnostics.confounds import stored_confounds
from uabench_hf.tasks.ship_noise.scores.transfer import (
    Answers,
    DirectionScores,
    PooledScores,
    pooled_answers,
    score_direction,
    score_pooled,
)
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings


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


def _score_seed(trial: Trial, rows: Sequence[AnswerRow]) -> SeedScores:
    scores = cast(SeedScores, {**score_direction(trial, rows), "by_recording": None})
    if all("recording" in row for row in rows):
        scores["by_recording"] = score_pooled(pooled_answers(trial, recordings_of(rows)))
    return scores


def _over_seeds(seeds: Mapping[int, SeedScores]) -> SeedsScores:
    over_seeds = {}
    for name in ("accuracy", "macro_f1", "macro_f1_present"):
        values = np.array([scores[name]["value"] for scores in seeds.values()])
        over_seeds[name] = Spread(mean=float(values.mean()), deviation=float(values.std()))
    return {"over_seeds": over_seeds, "seeds": {str(seed): own for seed, own in seeds.items()}}


def _score_control(
    trial: Trial, original: Sequence[AnswerRow], changed: Sequence[AnswerRow]
) -> ControlScores:
    if [row["id"] for row in original] != [row["id"] for row in changed]:
        raise UABenchError("A control's rows do not pair up with the original ones.")
    before, after = Answers.of(trial, original), Answers.of(trial, changed)
    difference = before.labels().differences([before.predicted], [after.predicted])
    return {"scores": after.scores(), "difference": difference}


def _titled(run: RunFolder, trial: Trial) -> Trial:
    return trial.but(model=trial.model or run.info.model_name)


def score_training(run: RunFolder) -> TrainScores:
    settings, rows = ExperimentSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    seeds = {}
    for trial in (_titled(run, each) for each in settings.trials if each.control is None):
        own = rows[trial.condition]
        scores = seeds[trial.seed or 0] = _score_seed(trial, own)
        if settings.window_s:
            if not all("start_s" in row and "end_s" in row for row in own):
                raise UABenchError(f"{run.path} is damaged: a prediction lacks its start or end.")
            windows = list(windows_of(own, settings.window_s))
            scores["by_window"] = score_pooled(pooled_answers(trial, windows))
        if controls := {
            each.control: each
            for each in settings.trials
            if each.control and each.seed == trial.seed
        }:
            scores["controls"] = {
                name: _score_control(trial, own, rows[each.condition])
                for name, each in controls.items()
            }
    return {
        "protocol": settings.title,
        "self_reported": settings.self_reported,
        **_over_seeds(seeds),
        "confounds": stored_confounds(run),
    }


def score_adaptation(run: RunFolder) -> AdaptScores:
    settings, rows = ExperimentSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    by_method: dict[str, dict[int, SeedScores]] = {}
    for trial in (_titled(run, each) for each in settings.trials if each.shots is None):
        scores = _score_seed(trial.but(source=trial.target), rows[trial.condition])
        by_method.setdefault(trial.method or "", {})[trial.seed or 0] = scores
    return {
        "mapping": settings.mapping or "",
        "methods": {method: _over_seeds(seeds) for method, seeds in by_method.items()},
    }
