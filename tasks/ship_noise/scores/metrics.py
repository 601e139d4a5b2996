"""The metrics of `train` and `transfer`, and what those of every ship run share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.verdict import Verdict, verdict_on_difference, without_test
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.rows import AnswerRow, rows_by_condition
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.diagnostics.confounds import stored_confounds
from uabench_hf.tasks.ship_noise.scores.results import (
    ControlScores,
    PairedScores,
    RepeatSpread,
    SeedsScores,
    TrainScores,
    TransferScores,
    TrialScores,
)
from uabench_hf.tasks.ship_noise.scores.tested import Tested, untestable_reason
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

COMPARED_SCORE = "balanced_accuracy"
"""By segment, it is what every verdict on a paired difference is about."""


class RunTrials:
    """A run's trials and their rows."""

    def __init__(self, run: RunFolder) -> None:
        self.settings = ExperimentSettings.of(run.info)
        self.rows = rows_by_condition(run, AnswerRow)
        self.trials = [
            each.but(model=each.model or run.info.model_name) for each in self.settings.trials
        ]
        self._tested: dict[tuple[str, ...], Tested] = {}

    def where(self, **facts: object) -> list[Trial]:
        return [t for t in self.trials if all(getattr(t, key) == facts[key] for key in facts)]

    def tested(self, trials: Sequence[Trial]) -> Tested:
        """Join trials that differ only in their seed or draw. Their scores are computed once."""
        settings, conditions = self.settings, tuple(each.condition for each in trials)
        protocol = settings.protocol_of(trials[0])
        caveats = [*settings.caveats, *settings.target_caveats.get(trials[0].target, ())]
        reason = untestable_reason(protocol, caveats, settings.may_leak)
        tested = Tested(trials[0], [self.rows[each] for each in conditions], protocol, reason)
        return self._tested.setdefault(conditions, tested)

    def controls_of(self, trials: Sequence[Trial]) -> dict[str, Tested]:
        seeds = {each.seed for each in trials}
        return {
            name: self.tested([each for each in self.where(control=name) if each.seed in seeds])
            for name in dict.fromkeys(each.control for each in self.trials)
            if name
        }


def paired_verdict(
    paired: PairedScores, tested: Tested, corrected_p_value: float | None = None
) -> Verdict:
    groups = tested.scores["by_segment"]["groups"]
    difference = paired["difference"][COMPARED_SCORE]
    found = verdict_on_difference(difference, groups, tested.unit, corrected_p_value)
    return without_test(found, tested.untestable) if tested.untestable else found


def spread_of(values: Iterable[float | None]) -> RepeatSpread:
    numbers = np.array(list(values))
    return RepeatSpread(mean=float(numbers.mean()), deviation=float(numbers.std()))


def _control_scores(original: Tested, changed: Tested) -> ControlScores:
    loss = original.minus(changed)
    return {"scores": changed.flat_scores, **loss, "verdict": paired_verdict(loss, original)}


def _add_windows_and_controls(scores: TrialScores, run: RunTrials, trials: Sequence[Trial]) -> None:
    tested = run.tested(trials)
    if run.settings.window_s:
        scores["by_window"] = tested.window_scores(run.settings.window_s)
    if controls := run.controls_of(trials):
        scores["controls"] = {name: _control_scores(tested, own) for name, own in controls.items()}


def estimates_of(scores: TrialScores) -> dict[str, Estimate]:
    return {
        name: scores[name]
        for name in ("accuracy", "balanced_accuracy", "macro_f1", "macro_f1_present")
    }


def score_seeds(run: RunTrials, trials: Sequence[Trial]) -> SeedsScores:
    seeds = {}
    for trial in trials:
        seeds[str(trial.seed or 0)] = scores = run.tested([trial]).trial_scores
        _add_windows_and_controls(scores, run, [trial])
    overall = run.tested(trials).full_scores()
    if len(trials) > 1:  # or it is that seed's, and has them
        _add_windows_and_controls(overall, run, trials)
    over_seeds = {
        name: spread_of(estimates_of(each)[name]["value"] for each in seeds.values())
        for name in estimates_of(overall)
    }
    return {"overall": overall, "over_seeds": over_seeds, "seeds": seeds}


def score_training(folder: RunFolder) -> TrainScores:
    run = RunTrials(folder)
    return {
        "protocol": run.settings.title,
        "self_reported": run.settings.self_reported,
        **score_seeds(run, run.where(control=None)),
        "confounds": stored_confounds(folder),
    }


def score_transfer(folder: RunFolder) -> TransferScores:
    run = RunTrials(folder)
    return {
        "mapping": run.settings.mapping or "",
        "directions": {each.condition: run.tested([each]).full_scores() for each in run.trials},
    }


def ship_metrics(
    scorer: Callable[[RunFolder], Mapping[str, Any]], run: RunFolder
) -> Mapping[str, Any]:
    """Return the content of metrics.json."""
    return {
        "kind": run.info.kind,
        "data": {data.config: data.digest for data in run.info.all_data},
        "simulated": any(data.origin == "generated" for data in run.info.all_data),
        **scorer(run),
    }
