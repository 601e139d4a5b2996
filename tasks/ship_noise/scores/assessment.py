"""The metrics of `assess`: each model on a user's own recordings, and what leakage is worth."""

from collections import Counter
from dataclasses import replace

from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.pooling import recording_vote
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.classification.sources import UNITS
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.diagnostics.confounds import stored_confounds
from uabench_hf.tasks.ship_noise.scores.metrics import RunTrials
from uabench_hf.tasks.ship_noise.scores.results import AssessScores, LeakageScores, ModelScores
from uabench_hf.tasks.ship_noise.scores.tested import Tested

CONSTANT = "best constant"
AT_RANDOM = "segment"
"""The unit of the leakage row in which segments are dealt at random."""
WORST_MISTAKES = 12

_MISTAKES_PER_RECORDING = 2


def worst_mistakes(folder: RunFolder) -> list[AnswerRow]:
    """Return each model's most confident errors, few from any one recording."""
    run, worst = RunTrials(folder), []
    for trial in run.settings.trials:
        if trial.model in (CONSTANT, ""):
            continue
        mapped = set(trial.mapped_labels)
        wrong = [
            row
            for row in run.rows[trial.condition]
            if row["label"] in mapped
            and trial.answers.get(row["predicted"]) != trial.labels[row["label"]]
        ]
        seen: Counter[str | None] = Counter()
        chosen = []
        for row in sorted(wrong, key=lambda row: -row.get("confidence", 0)):
            seen[row.get("recording")] += 1
            if seen[row.get("recording")] <= _MISTAKES_PER_RECORDING:
                chosen.append(row)
        worst += chosen[:WORST_MISTAKES]
    return worst


def _model_scores(tested: Tested) -> ModelScores:
    scores, trial = tested.full_scores(), tested.trial
    if len(trial.mapped_answers) == len(trial.answers):  # it can give no other answer anyway
        scores["restricted"] = None
    votes = [recording_vote(tested.by_class, rows) for rows in tested.recordings[0]]
    return {**scores, "shared_classes": trial.classes, "recordings": votes}


def _leakage_scores(run: RunTrials, trial: Trial) -> LeakageScores:
    tested = run.tested([trial])
    if trial.held_out == AT_RANDOM:
        reason = "the tested recordings were trained on"
        tested = replace(tested, protocol=Protocol(), untestable=reason)
    elif not trial.model:
        tested = replace(tested, protocol=Protocol.model_validate({"group_by": trial.held_out}))
    return {**tested.flat_scores, "leaks": trial.held_out == AT_RANDOM}


def score_assessment(folder: RunFolder) -> AssessScores:
    run = RunTrials(folder)
    trials = run.settings.trials
    models = {each.model: _model_scores(run.tested([each])) for each in trials if each.model}
    folded = {each.held_out: each for each in trials}
    every = models[CONSTANT]
    return {
        "group_by": run.settings.protocol.group_by or "recording",
        "assessed": next((each.model for each in trials if each.model and each.held_out), "model"),
        "segment_step": run.settings.segment_step,
        "classes": {
            name: {
                "segments": int(every["by_segment"]["per_class"][name]["support"] or 0),
                "recordings": int(every["by_recording"]["per_class"][name]["support"] or 0),
                "groups": groups,
            }
            for name, groups in sorted(every["groups_by_class"].items())
        },
        "models": models,
        "leakage": {
            unit: _leakage_scores(run, folded[unit])
            for unit in (AT_RANDOM, *UNITS)
            if unit in folded
        },
        "confounds": stored_confounds(folder),
    }
