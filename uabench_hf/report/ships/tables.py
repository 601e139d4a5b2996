"""The tables that all ship reports share. Scores are in percent."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from uabench_hf.report.section import Block, Number, Table, percent, with_best, with_interval
from uabench_hf.report.wording import ANSWER_TITLES
from uabench_hf.scoring.labels import MIN_GROUPS_PER_CLASS
from uabench_hf.tasks.ship_noise.scores.results import (
    ClassScores,
    FullScores,
    LevelScores,
    RepeatSpread,
    ShipScores,
)

NOT_APPLICABLE = "n/a"
MOST_PARTS_SHOWN = 100

_BY_RECORDING = "Balanced accuracy is by recording."

ScoreLevel = Literal["by_recording", "by_segment"]


@dataclass(frozen=True)
class Line:
    """A row of a table of scores."""

    labels: Sequence[str]
    scores: ShipScores
    league: Hashable = None
    """Lines compete for bold if they have the same one, and as many rows of the same classes."""


def intervals_note(lines: Sequence[Line]) -> str:
    units = " or ".join(dict.fromkeys(f"{line.scores['unit']}s" for line in lines))
    return f"Scores are in percent, and brackets hold 95% intervals over whole {units}."


def _with_best(table: Table, lines: Sequence[Line], columns: Sequence[str]) -> Table:
    contests = {
        id(row): (line.league, line.scores["by_segment"]["n"], *line.scores["groups_by_class"])
        for row, line in zip(table.rows, lines, strict=True)
        if line.league
    }
    best = with_best(
        table,
        lambda row, title: title in columns and id(row) in contests and (title, contests[id(row)]),
    ).best
    # Bold never singles out a model that is not shown to beat a constant.
    shown = (at for at in best if lines[at[0]].scores["verdict"]["answer"] == "yes")
    return replace(table, best=frozenset(shown))


def recordings_right(scores: ShipScores) -> str:
    """Return, for example, "61 of 88". Several seeds or draws give a mean."""
    n, accuracy = scores["by_recording"]["n"], scores["by_recording"]["accuracy"]["value"] or 0.0
    return Number(f"{round(accuracy * n):,} of {n:,}", accuracy)


def verdict_table(name: str, caption: str, titles: Sequence[str], lines: Sequence[Line]) -> Table:
    """Return the table that the verdicts are read from."""
    rows = [
        [
            *line.labels,
            with_interval(line.scores["verdict"]["score"]),
            percent(line.scores["verdict"]["reference"]),
            ANSWER_TITLES[line.scores["verdict"]["answer"]],
            recordings_right(line.scores),
            with_interval(line.scores["by_segment"]["accuracy"]),
            percent(line.scores["by_segment"]["chance"]),
        ]
        for line in lines
    ]
    columns = ["Balanced accuracy", "Constant", "Beats it?", "Recordings right"]
    columns += ["Segments right", "Commonest class"]
    caption += f" {_BY_RECORDING} {intervals_note(lines)}"
    if any(line.scores["unjudged_classes"] for line in lines):
        caption += (
            f" Where only a minority of classes have under {MIN_GROUPS_PER_CLASS} groups, this "
            "table's balanced accuracy and constant leave those out."
        )
    table = Table(name, caption.strip(), [*titles, *columns], rows, len(titles))
    return _with_best(table, lines, columns[:1])


def explained(table: Table) -> Table:
    """Define the terms of the first `verdict_table` that a reader meets."""
    terms = (
        "A recording's answer is the one that most of its segments get. Balanced accuracy is the "
        "share of a class's recordings that are right, averaged over the classes. A constant "
        "always gives the same answer; by naming the commonest class, it gets the share of "
        "segments in the last column."
    )
    return replace(table, caption=table.caption.replace(_BY_RECORDING, terms))


LEVEL_COLUMNS = [
    *("n", "Groups", "Balanced accuracy", "Constant (balanced)"),
    *("Accuracy", "Constant (accuracy)", "Macro-F1", "Constant (F1)"),
]


def level_cells(scores: LevelScores) -> list[str]:
    """Return those of `LEVEL_COLUMNS`."""
    return [
        f"{scores['n']:,}",
        f"{scores['groups']:,}",
        with_interval(scores["balanced_accuracy"]),
        percent(scores["constant_balanced_accuracy"]),
        with_interval(scores["accuracy"]),
        percent(scores["chance"]),
        with_interval(scores["macro_f1"]),
        percent(scores["constant_macro_f1"]),
    ]


def level_table(
    name: str, caption: str, titles: Sequence[str], lines: Sequence[Line], level: ScoreLevel
) -> Table:
    """Return every score by segment, or by recording, beside the best constant answer's."""
    rows = [[*line.labels, *level_cells(line.scores[level])] for line in lines]
    columns = [*titles, *LEVEL_COLUMNS]
    caption += f" Macro-F1 counts a class that is not tested as zero. {intervals_note(lines)}"
    unmapped = [line.scores[level]["unmapped_rate"]["value"] for line in lines]
    if any(unmapped):
        rows = [[*row, percent(share)] for row, share in zip(rows, unmapped, strict=True)]
        columns.append("Unmapped")
        caption += " An unmapped answer is none of the scored classes, and counts as wrong."
    table = Table(name, caption, columns, rows, len(titles))
    return _with_best(table, lines, ["Balanced accuracy", "Accuracy", "Macro-F1"])


def level_tables(titles: Sequence[str], lines: Sequence[Line]) -> list[Block]:
    by_recording = "By recording. One that holds several classes counts once for each."
    return [
        level_table("by-segment", "By segment.", titles, lines, "by_segment"),
        level_table("by-recording", by_recording, titles, lines, "by_recording"),
    ]


def parts_of(scores: FullScores) -> dict[str, Mapping[str, ShipScores]]:
    """Return the parts by what they are, without a division that repeats another."""
    divisions = {"config": scores["by_config"], "site": scores["by_site"]}
    divisions[f"held-out {scores['unit']}"] = scores["by_group"]
    kept: dict[str, Mapping[str, ShipScores]] = {}
    for kind, parts in divisions.items():
        if parts and not any(
            len(own) == len(parts) and all(each in own.values() for each in parts.values())
            for own in kept.values()
        ):
            kept[kind] = parts
    return kept


def part_tables(scores: FullScores) -> list[Block]:
    tables: list[Block] = []
    for kind, parts in parts_of(scores).items():
        lines = [Line([name], own) for name, own in parts.items()][:MOST_PARTS_SHOWN]
        name, titles = f"each-{kind.replace(' ', '-')}", [kind.capitalize()]
        caption = f"Each {kind}. The verdicts are not corrected for their number."
        if len(parts) > len(lines):
            caption += f" These are the first of {len(parts):,}; metrics.json has the rest."
        by_segment = level_table(
            f"{name}-by-segment", f"Each {kind}, by segment.", titles, lines, "by_segment"
        )
        tables += [
            verdict_table(name, caption, titles, lines),
            replace(by_segment, folded_under=f"Each {kind}, by segment"),
        ]
    return tables


def _class_cells(scores: ClassScores, repeats: int) -> list[str]:
    rates = [scores[name] for name in ("recall", "precision", "f1")]
    shown = (NOT_APPLICABLE if rate is None else percent(rate) for rate in rates)
    return [f"{round((scores['support'] or 0) / repeats):,}", *shown]


def class_table(scores: ShipScores, titles: Mapping[str, str]) -> Table:
    repeats, recordings = scores["repeats"], scores["by_recording"]["per_class"]
    rows = [
        [
            titles.get(name, name),
            *_class_cells(recordings[name], repeats)[:2],
            *_class_cells(own, repeats),
        ]
        for name, own in scores["by_segment"]["per_class"].items()
    ]
    caption = (
        "Each class, in percent. Recall is the share of the class that is found, and precision the "
        "share of the answers that name it which are right. F1 is their harmonic mean."
    )
    columns = ["Class", "Recordings", "Recordings found", "Segments", "Recall", "Precision", "F1"]
    return Table("classes", caption, columns, rows)


def spread_text(spread: RepeatSpread, repeats: int) -> str:
    mean = percent(spread["mean"])
    return (
        Number(f"{mean} ± {percent(spread['deviation'])}", spread["mean"]) if repeats > 1 else mean
    )
