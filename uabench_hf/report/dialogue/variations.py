"""The tables that --seeds, --rotate-options and --no-gate add to a run's summary and report."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from uabench_hf.report.section import Block, Paragraph, Table, percent, with_interval
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.results import (
    LetterBias,
    Metrics,
    SpreadOverDraws,
    UngatedAccuracy,
)

Scores = TypeVar("Scores")

_REPEATED = (
    "Where a record was asked more than once, accuracies are means over its dialogues, and macro "
    "F1 pools them. Counts of outcomes, confusions, explanations and samples are those of its "
    "first dialogue."
)


def _titled(label: str, by_condition: Mapping[str, Scores]) -> dict[str, Scores]:
    return {
        label if condition == ORIGINAL else f"{label}, on {condition}": scores
        for condition, scores in by_condition.items()
    }


def _seed_table(spreads: Mapping[str, SpreadOverDraws]) -> Table:
    rows = [
        [
            title,
            name,
            *(percent(values[f"{level}_accuracy"]) for level in ("l1", "l2", "l3")),
            percent(values["l3_macro_f1"]),
        ]
        for title, spread in spreads.items()
        for name, values in {
            **spread["draws"],
            "mean": spread["mean"],
            "standard deviation": spread["deviation"],
        }.items()
    ]
    columns = ["Model", "Draw", "L1 (source)", "L2 (family)", "L3 (leaf)", "L3 macro F1"]
    caption = "Accuracy and macro F1 in percent, for each seed or epoch."
    return Table("seeds", caption, columns, rows, label_columns=2)


def _bias_blocks(biases: Mapping[str, LetterBias]) -> Iterator[Block]:
    rows = [
        [
            title,
            str(turn),
            letter,
            with_interval(use["chosen"]),
            percent(use["unbiased"]),
            with_interval(use["accuracy"]),
        ]
        for title, bias in biases.items()
        for turn, letters in enumerate(bias["turns"], 1)
        for letter, use in letters.items()
    ]
    columns = ["Model", "Turn", "Letter", "Chosen", "Without bias", "Accuracy"]
    caption = (
        "Letter bias over all rotations of the options, in percent: each letter's share of the "
        "readable answers, that share without a bias, and the accuracy when it is the right letter."
    )
    yield Table("letters", caption, columns, rows, label_columns=3)
    rows = [
        [title, *map(with_interval, bias["right_in_every_rotation"].values())]
        for title, bias in biases.items()
    ]
    caption = "The percentage of records that are right in every rotation."
    yield Table("rotations", caption, ["Model", "L1 (source)", "L3 (leaf)"], rows)


def _ungated_table(scores: Mapping[str, UngatedAccuracy]) -> Table:
    first = next(iter(scores.values()))
    rows = [[title, with_interval(each["accuracy"])] for title, each in scores.items()]
    rows += [["Random choice", percent(first["random"])]]
    rows += [["Best constant for each category", percent(first["constant"])]]
    caption = (
        "Turn 2 without the gate: accuracy in percent over all records, each asked about its true "
        "category. The other tables still apply the gate."
    )
    return Table("ungated", caption, ["Model", "Leaf, given the category"], rows)


def variation_blocks(runs: Mapping[str, Metrics]) -> list[Block]:
    """Return nothing for runs without these options."""
    spreads: dict[str, SpreadOverDraws] = {}
    biases: dict[str, LetterBias] = {}
    ungated: dict[str, UngatedAccuracy] = {}
    unvaried = []
    for label, run in runs.items():
        spreads |= _titled(label, run.get("over_seeds", {}))
        biases |= _titled(label, run.get("letter_bias", {}))
        ungated |= _titled(label, run.get("ungated", {}))
        if label in spreads and spreads[label]["same_replies"]:
            unvaried.append(label)
    blocks: list[Block] = [Paragraph(_REPEATED)] if spreads or biases else []
    if spreads:
        blocks.append(_seed_table(spreads))
    blocks += [
        Paragraph(f"{label} gave the same replies every time, so it may not use the seed.")
        for label in unvaried
    ]
    if biases:
        blocks += _bias_blocks(biases)
    if ungated:
        blocks.append(_ungated_table(ungated))
    return blocks
