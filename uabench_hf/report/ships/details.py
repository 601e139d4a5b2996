"""What a page shows of each model on each task: its confusions, its parts and its curves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from uabench_hf.report.section import (
    Block,
    Figure,
    Heading,
    Paragraph,
    Table,
    attributed,
    decimal,
    percent,
    with_interval,
)
from uabench_hf.report.ships.figures import calibration_figure, confusion_exhibits, curve_figure
from uabench_hf.report.ships.tables import Line, class_table, part_tables, verdict_table
from uabench_hf.report.ships.verdicts import Appraisal

MOST_DRAWN = 4
"""Of more models or directions in one run, a page has the curves' areas and not their figures."""


def _each(
    heading: str, appraisals: Sequence[Appraisal], blocks_of: Callable[[Appraisal], list[Block]]
) -> list[Block]:
    blocks: list[Block] = []
    for at, each in enumerate(appraisals, 1):
        own = blocks_of(each)
        if own and len(appraisals) > 1:
            own = attributed(own, each.task, each.model)
            own = [
                replace(block, name=f"{block.name}-{at}")
                if isinstance(block, Table | Figure)
                else block
                for block in own
            ]
            if not isinstance(own[0], Figure):  # whose title says whose it is
                blocks.append(Paragraph(f"{each.model} on {each.task}:"))
        blocks += own
    return [Heading(heading), *blocks] if blocks else []


def confusion_blocks(appraisals: Sequence[Appraisal]) -> list[Block]:
    def blocks_of(each: Appraisal) -> list[Block]:
        return [*confusion_exhibits(each), class_table(each.scores, each.titles)]

    return _each("What it confuses", appraisals, blocks_of)


def part_blocks(appraisals: Sequence[Appraisal]) -> list[Block]:
    return _each("Where it works", appraisals, lambda each: part_tables(each.scores))


def _curve_blocks(appraisal: Appraisal, is_drawn: bool) -> list[Block]:
    curves, calibration = appraisal.scores["curves"], appraisal.scores["calibration"]
    if not curves:
        return []
    rows = [
        [
            appraisal.titles.get(name, name),
            with_interval(each["auc"]),
            percent(each["equal_error_rate"]),
            with_interval(each["average_precision"]),
            percent(each["prevalence"]),
        ]
        for name, each in curves.items()
    ]
    caption = (
        "How well each class's score finds its segments, in percent. Guessing gets 50 for the area "
        "under the ROC curve and for the equal error rate, and the class's share for average "
        f"precision. Brackets hold 95% intervals over whole {appraisal.scores['unit']}s."
    )
    columns = ["Class", "ROC area", "Equal error rate", "Average precision", "Share"]
    blocks: list[Block] = [Table("detection", caption, columns, rows)]
    if is_drawn:
        blocks.insert(0, curve_figure(appraisal, curves))
    if calibration is None:
        return [*blocks, Paragraph("These scores are no probabilities, so have no calibration.")]
    if is_drawn:
        blocks.append(calibration_figure(appraisal, calibration))
    summary = (
        f"On average, confidence is {percent(calibration['expected_error'])} points away from "
        f"accuracy. The Brier score, on which lower is better, is "
        f"{with_interval(calibration['brier'], decimal)}; giving each class its share would get "
        f"{decimal(calibration['constant_brier'])}."
    )
    return [*blocks, Paragraph(summary)]


def curve_blocks(appraisals: Sequence[Appraisal]) -> list[Block]:
    is_drawn = len(appraisals) <= MOST_DRAWN
    return _each("Thresholds and confidence", appraisals, lambda a: _curve_blocks(a, is_drawn))


def restricted_blocks(appraisals: Sequence[Appraisal]) -> list[Block]:
    lines = [
        Line([each.trial.target, each.model], scores)
        for each in appraisals
        if (scores := each.scores["restricted"])
        and len(each.trial.mapped_answers) < len(each.trial.answers)
    ]
    caption = (
        "Some models know classes that are not scored here. This is what they would get if they "
        "could answer only with the scored ones, which is an easier task than the verdicts judge."
    )
    return [verdict_table("restricted", caption, ["Tested on", "Model"], lines)] if lines else []


def pairing_blocks(appraisals: Sequence[Appraisal]) -> list[Block]:
    """Show how other libraries' classes were matched, since a verdict depends on it."""
    rows = [
        [
            each.trial.target,
            each.model,
            label,
            ", ".join(a for a in each.trial.mapped_answers if each.trial.answers[a] == meaning)
            or "none, so it is left out",
        ]
        for each in appraisals
        if not each.trial.in_library
        for label, meaning in each.trial.labels.items()
    ]
    caption = "The answers that count as right for each label. --mapping changes them."
    columns = ["Tested on", "Model", "Label", "Right answers"]
    folded = "Which answers count as right"
    return [Table("mapping", caption, columns, rows, 4, folded_under=folded)] if rows else []
