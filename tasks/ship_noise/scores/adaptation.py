"""The metrics of `adapt`: each method, with each number of shots, against source-only."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from uabench_hf.scoring.significance import holm
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.scores.metrics import (
    COMPARED_SCORE,
    RunTrials,
    paired_verdict,
    score_seeds,
    spread_of,
)
from uabench_hf.tasks.ship_noise.scores.results import AdaptScores, MethodScores, ShotScores
from uabench_hf.tasks.ship_noise.scores.tested import Tested

SOURCE_ONLY, TARGET_ONLY, BOTH, ORACLE = "source-only", "target-only", "both", "oracle"


def _shot_scores(tested: Tested) -> ShotScores:
    levels = {"by_recording": tested.votes, "by_segment": tested.evaluated}
    over_draws = {
        name: spread_of(tested.answers([rows]).balanced_accuracy for rows in draws)
        for name, draws in levels.items()
    }
    return cast(ShotScores, {**tested.scores, "over_draws": over_draws})


def _with_shots(run: RunTrials) -> Iterator[tuple[int, dict[str, Tested]]]:
    """The source's model answered all of the target once. Each draw takes its own test rows."""
    if not (trials := run.where(shots=0)):
        return
    whole = run.tested(trials)
    yield 0, {SOURCE_ONLY: whole}
    row_of = {row["id"]: row for row in whole.repeats[0]}
    for count in sorted({each.shots for each in run.trials if each.shots}):
        own = {
            name: run.tested(run.where(shots=count, method=name)) for name in (TARGET_ONLY, BOTH)
        }
        same_rows = [[row_of[row["id"]] for row in rows] for rows in own[BOTH].repeats]
        yield count, {SOURCE_ONLY: replace(whole, repeats=same_rows), **own}


def score_adaptation(folder: RunFolder) -> AdaptScores:
    run = RunTrials(folder)
    methods: dict[str, MethodScores] = {}
    shots: dict[str, dict[str, ShotScores]] = {}
    rivals: list[tuple[MethodScores | ShotScores, Tested, Tested]] = []
    source_only = run.where(shots=None, method=SOURCE_ONLY)
    for name in dict.fromkeys(each.method or "" for each in run.where(shots=None)):
        trials = run.where(shots=None, method=name)
        methods[name] = cast(MethodScores, score_seeds(run, trials))
        if source_only and name not in (SOURCE_ONLY, ORACLE):
            rivals.append((methods[name], run.tested(trials), run.tested(source_only)))
    for count, tested in _with_shots(run):
        own = shots[str(count)] = {name: _shot_scores(each) for name, each in tested.items()}
        rivals += [(own[n], tested[n], tested[SOURCE_ONLY]) for n in tested if n != SOURCE_ONLY]

    gains = [ours.minus(baseline) for _, ours, baseline in rivals]
    corrected = holm([each["difference"][COMPARED_SCORE]["p_value"] for each in gains])
    for (scores, ours, _), gain, p_value in zip(rivals, gains, corrected, strict=True):
        verdict = paired_verdict(gain, ours, p_value)
        scores["gain"] = {**gain, "corrected_p_value": p_value, "verdict": verdict}
    return {"mapping": run.settings.mapping or "", "methods": methods, "shots": shots}
