"""Whether a model beats the best constant on a user's own recordings.

The verdict rests on balanced accuracy by recording, the mean over classes of the share of
recordings that a model's vote gets right. Every constant scores exactly 1 / classes on it, and so
does guessing, on average; on macro-F1 a guesser would beat the constant.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Literal, NotRequired, TypedDict, TypeVar

from uabench_hf.scoring.bootstrap import MIN_GROUPS, Estimate
from uabench_hf.scoring.weighted_groups import MIN_GROUPS_PER_CLASS
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.pooling import RecordingVote, recording_vote, recordings_of
from uabench_hf.tasks.classification.rows import AnswerField, AnswerRow, by_condition, checked_rows
from uabench_hf.tasks.classification.sources import UNITS
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.diagnostics.confounds import (
    SIGNIFICANCE,
    p_value_over_constant,
    stored_confounds,
)
from uabench_hf.tasks.ship_noise.scores.transfer import (
    Answers,
    PooledScores,
    can_restrict,
    pooled_answers,
    score_pooled,
)
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

CONSTANT = "best constant"
AT_RANDOM = "segment"
"""The unit of the leakage row in which segments are dealt at random."""
WORST_MISTAKES = 12

_MISTAKES_PER_RECORDING = 2

Label = TypeVar("Label", bound=Hashable)


class Verdict(TypedDict):
    """It is on the classes that have enough groups. With too little data it has no figures."""

    outcome: Literal["beats", "not_shown", "does_not_beat", "too_little_data"]
    groups_needed: dict[str, int]
    classes_needed: int
    total_groups_needed: int
    classes: NotRequired[list[str]]
    recordings: NotRequired[int]
    balanced_accuracy: NotRequired[Estimate]
    constant: NotRequired[float]
    p_value: NotRequired[float]


class LevelScores(TypedDict):
    by_segment: PooledScores
    by_recording: PooledScores


class ModelScores(LevelScores):
    verdict: Verdict
    coverage: float
    restricted: LevelScores | None
    confusion: list[list[int]]
    """By segment, over `shared_classes`. The last column is "unmapped"."""
    shared_classes: list[str]
    recordings: list[RecordingVote]


class LeakageScores(PooledScores):
    leaks: bool
    groups: int


class AssessScores(TypedDict):
    group_by: str
    assessed: str
    """The name, among `models`, of the one that was cross-validated."""
    classes: dict[str, dict[str, int]]
    models: dict[str, ModelScores]
    leakage: dict[str, LeakageScores]
    """The assessed model by segment, for each unit that was held out."""
    confounds: dict[str, dict[str, float] | None]


def _groups_by_class(labels: Sequence[Label], groups: Sequence[str]) -> Counter[Label]:
    return Counter(label for label, _ in set(zip(labels, groups, strict=True)))


def verdict_on(by_recording: Answers) -> Verdict:
    classes = by_recording.classes
    held: Counter[int] = _groups_by_class(by_recording.truth.tolist(), by_recording.groups)
    enough = sorted(at for at, count in held.items() if count >= MIN_GROUPS_PER_CLASS)
    judged = by_recording.of_classes(enough)
    verdict: Verdict = {
        "outcome": "too_little_data",
        "groups_needed": {
            classes[at]: MIN_GROUPS_PER_CLASS - held[at] for at in sorted(held) if at not in enough
        },
        "classes_needed": max(0, 2 - len(held)),
        "total_groups_needed": max(0, MIN_GROUPS - len(set(by_recording.groups))),
    }
    if len(enough) < 2 or len(set(judged.groups)) < MIN_GROUPS:
        return verdict
    score, constant = judged.scores()["balanced_accuracy"], 1 / len(enough)
    p_value = p_value_over_constant(judged)
    verdict["outcome"] = "does_not_beat"
    if (score["value"] or 0) > constant + 1e-9:
        verdict["outcome"] = "beats" if p_value <= SIGNIFICANCE else "not_shown"
    return {
        **verdict,
        "classes": [classes[at] for at in enough],
        "recordings": len(judged.truth),
        "balanced_accuracy": score,
        "constant": constant,
        "p_value": p_value,
    }


def _score_model(trial: Trial, all_rows: Sequence[AnswerRow]) -> ModelScores:
    by_segment = Answers.of(trial, all_rows)  # refuses a label that is no class
    mapped = set(trial.mapped_labels)
    rows = [row for row in all_rows if row["label"] in mapped]
    recordings = recordings_of(rows)

    def score_levels(field: AnswerField) -> LevelScores:
        return {
            "by_segment": score_pooled(Answers.of(trial, rows, field)),
            "by_recording": score_pooled(pooled_answers(trial, recordings, field)),
        }

    has_others = len(trial.mapped_answers) < len(trial.answers)
    is_restricted = has_others and can_restrict(trial, rows)
    return {
        "verdict": verdict_on(pooled_answers(trial, recordings)),
        "coverage": len(rows) / len(all_rows),
        **score_levels("predicted"),
        "restricted": score_levels("restricted") if is_restricted else None,
        "shared_classes": by_segment.classes,
        "confusion": by_segment.confusion(),
        "recordings": [recording_vote(trial, own) for own in recordings],
    }


def worst_mistakes(run: RunFolder) -> list[AnswerRow]:
    """Return each model's most confident errors, few from any one recording."""
    rows, worst = by_condition(checked_rows(run, AnswerRow)), []
    for trial in ExperimentSettings.of(run.info).trials:
        if trial.model in (CONSTANT, ""):
            continue
        mapped = set(trial.mapped_labels)
        wrong = [
            row
            for row in rows[trial.condition]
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


def score_assessment(run: RunFolder) -> AssessScores:
    settings, rows = ExperimentSettings.of(run.info), by_condition(checked_rows(run, AnswerRow))
    every_segment, folded = rows[CONSTANT], [each for each in settings.trials if each.held_out]
    assessed = next((each.model for each in folded if each.model), "model")
    labels = [row["label"] for row in every_segment]
    groups = _groups_by_class(labels, [row["group"] for row in every_segment])
    recordings = Counter(own[0]["label"] for own in recordings_of(every_segment))
    leakage: dict[str, LeakageScores] = {}
    for trial in sorted(folded, key=lambda each: (AT_RANDOM, *UNITS).index(each.held_out or "")):
        unit, answers = trial.held_out or "", Answers.of(trial, rows[trial.condition])
        leakage[unit] = {
            **score_pooled(answers),
            "leaks": unit == AT_RANDOM,
            "groups": len(set(answers.groups)),
        }
    return {
        "group_by": settings.protocol.group_by or "recording",
        "assessed": assessed,
        "classes": {
            name: {"segments": count, "recordings": recordings[name], "groups": groups[name]}
            for name, count in sorted(Counter(labels).items())
        },
        "models": {
            each.model: _score_model(each, rows[each.condition])
            for each in settings.trials
            if each.model
        },
        "leakage": leakage,
        "confounds": stored_confounds(run),
    }
