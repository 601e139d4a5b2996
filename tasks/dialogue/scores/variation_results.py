"""The shapes of what --seeds, --rotate-options and --no-gate add to metrics.json."""

from typing import TypedDict

from uabench_hf.scoring.intervals import Estimate


class SpreadOverDraws(TypedDict):
    draws: dict[str, dict[str, float | None]]
    """The scores of each seed, or of each epoch of Inspect, by a name such as "seed 1"."""
    mean: dict[str, float | None]
    deviation: dict[str, float | None]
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
    right_in_every_rotation: dict[str, Estimate]
    """The share of records, for l1_accuracy and l3_accuracy."""


class UngatedAccuracy(TypedDict):
    accuracy: Estimate
    """Of turn 2 over all records, each asked about its true category."""
    random: float
    constant: float
    """For the commonest leaf of each category."""


class Variations(TypedDict, total=False):
    over_seeds: dict[str, SpreadOverDraws]
    letter_bias: dict[str, LetterBias]
    ungated: dict[str, UngatedAccuracy]
