"""The shapes of a question run's metrics.json, and of a comparison of two."""

from typing import NotRequired, TypedDict

from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.significance import Difference
from uabench_hf.scoring.verdict import Verdict
from uabench_hf.tasks.dialogue.scores.results import ReplyCounts, RunFacts


class AccuracyBySeed(TypedDict):
    seeds: dict[str, float]
    mean: float
    deviation: float
    """The sample standard deviation."""


class AnswerScores(TypedDict):
    """Of one question, or of all with equal weights."""

    n: int
    groups: int
    chance: float
    """What random choice gets. The answers are balanced, so every constant gets the same."""
    accuracy: dict[str, Estimate]
    """By condition."""
    differences: dict[str, Difference]
    """The original minus each control."""
    replies: dict[str, ReplyCounts]
    """By condition."""
    verdict: Verdict
    """Against chance."""
    gains: dict[str, Verdict]
    """Against each control."""
    shortcuts: list[str]
    """The controls on which the model beats chance, although they hold no signal."""
    over_seeds: NotRequired[AccuracyBySeed]
    right_in_every_rotation: NotRequired[Estimate]


class QuestionScores(AnswerScores):
    confusion: dict[str, dict[str, int]]
    """By right answer, how often each answer was given."""
    letters: dict[str, float]
    """Each letter's share of the readable replies."""


class SetScores(TypedDict):
    n: int
    overall: AnswerScores
    questions: dict[str, QuestionScores]


class QuestionMetrics(RunFacts, SetScores):
    pass


class QuestionComparison(TypedDict):
    first: QuestionMetrics
    second: QuestionMetrics
    difference: dict[str, Difference]
    """Of the mean over the questions, as "accuracy"."""
    questions: dict[str, Difference]
