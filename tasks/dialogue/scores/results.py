"""The shapes of a dialogue run's metrics.json, of its further analyses, and of a comparison."""

from typing import TypedDict

from pydantic import JsonValue

from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.significance import Difference
from uabench_hf.scoring.verdict import Verdict

METRICS_FORMAT_VERSION = 1

Values = dict[str, float | None]
"""By the name of a score. None is undefined."""
Estimates = dict[str, Estimate]
References = dict[str, Values]
"""For "random", "constant" and "category_then_guess"."""
Differences = dict[str, Difference]


class ConditionScores(TypedDict):
    l1_accuracy: float | None
    l2_accuracy: float | None
    l3_accuracy: float | None
    l2_given_l1: float | None
    l3_given_l2: float | None
    l3_macro_f1: float | None
    n: int
    outcomes: dict[str, int]
    lexical: Values
    lexical_without_names: Values
    lexical_n: int


class CategoryRecall(TypedDict):
    """How often turn 1 is right on the records of one source category."""

    n: int
    groups: int
    recall: Estimates
    """By condition."""


class ReplyCounts(TypedDict):
    """The replies to one turn, and those among them that were no answer."""

    asked: int
    cut: int
    """It reached the token limit."""
    negligible: int
    """No option's letter had a usable probability."""
    unreadable: int
    """It was complete, and the decoder found no option in it."""


class TurnCounts(TypedDict):
    turn1: ReplyCounts
    turn2: ReplyCounts


class LevelVerdicts(TypedDict):
    category: Verdict
    """On turn 1."""
    leaf: Verdict
    """On turn 2 alone, so on the records whose category is right."""


class DialogueVerdicts(LevelVerdicts):
    """Against the best constant answer and, under `controls`, against each control."""

    controls: dict[str, LevelVerdicts]


class Mistake(TypedDict):
    """`count` of the `of` records of a leaf were taken for another leaf or category."""

    leaf: str
    taken_for: str
    count: int
    of: int


class ClaimScores(TypedDict):
    """Whether what the n explanations state is true."""

    n: int
    rates: dict[str, Estimates]
    """By kind of claim, or "all": the shares that are "true", "false" and "no_claim"."""


class Scores(TypedDict):
    n: int
    groups: int
    conditions: dict[str, ConditionScores]
    intervals: dict[str, Estimates]
    differences: dict[str, Differences]
    references: References
    categories: dict[str, CategoryRecall]


class RunFacts(TypedDict):
    format_version: int
    kind: str
    config: str
    digest: str
    origin: str
    model: str
    trained_on_benchmark: bool | None
    """None if nobody has said."""
    partial: bool
    protocol: dict[str, JsonValue]
    """A dumped `DialogueProtocol`."""
    standard: bool
    ids_sha256: str
    """Which records were scored."""


class SpreadOverDraws(TypedDict):
    draws: dict[str, Values]
    """The scores of each seed, or of each epoch of Inspect, by a name such as "seed 1"."""
    mean: Values
    deviation: Values
    """The sample standard deviation."""
    same_replies: bool
    """Whether every draw gave the very same replies."""


class LetterUse(TypedDict):
    chosen: Estimate
    """Its share of the readable answers."""
    unbiased: float | None
    """That share for a model without a bias."""
    accuracy: Estimate
    """Among the dialogues whose right answer has this letter."""


class LetterBias(TypedDict):
    turns: list[dict[str, LetterUse]]
    """For turns 1 and 2, by letter."""
    right_in_every_rotation: Estimates
    """The share of records, for l1_accuracy and l3_accuracy."""


class UngatedAccuracy(TypedDict):
    accuracy: Estimate
    """Of turn 2 over all records, each asked about its true category."""
    random: float
    constant: float
    """For the commonest leaf of each category."""


class Variations(TypedDict, total=False):
    """What --seeds, --rotate-options and --no-gate add, by condition."""

    over_seeds: dict[str, SpreadOverDraws]
    letter_bias: dict[str, LetterBias]
    ungated: dict[str, UngatedAccuracy]


class Metrics(RunFacts, Scores, Variations):
    replies: dict[str, TurnCounts]
    """By condition."""
    verdicts: DialogueVerdicts
    commonest_mistake: Mistake | None
    claims: dict[str, ClaimScores] | None
    """By condition. None if the run lacks the true values to check them against."""


class PartScores(TypedDict):
    n: int
    scores: Estimates
    references: References


class SnrBin(PartScores):
    low_db: int
    high_db: int


class LeafScores(TypedDict):
    n: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    random_f1: float | None
    constant_f1: float | None


class Confusion(TypedDict):
    rows: list[str]
    columns: list[str]
    counts: list[list[int]]


class Terciles(TypedDict):
    stratum: str
    n: dict[str, int]
    recall: Estimates
    references: dict[str, float]


class OutcomeRates(TypedDict):
    rates: Estimates
    references: dict[str, dict[str, float]]


class LexicalRates(TypedDict):
    n: int
    with_names: Estimates
    without_names: Estimates


class Discordant(TypedDict):
    only_first: int
    only_second: int


class Analyses(TypedDict):
    families: dict[str, PartScores]
    outcomes: OutcomeRates
    classes: dict[str, LeafScores]
    confusion: Confusion
    terciles: dict[str, Terciles]
    snr: list[SnrBin]
    lexical: LexicalRates
    discordant: dict[str, Discordant]


class AnalysedRun(Metrics):
    analyses: Analyses


class PartDifference(Discordant):
    n: int
    difference: Differences


class Comparison(PartDifference):
    first: Metrics
    second: Metrics
    families: dict[str, PartDifference]
    gains: dict[str, Differences]
