"""The section of `uabench compare`, from the result of `compare_runs`."""

from uabench_hf.report.dialogue.summary import (
    ACCURACIES,
    CONDITIONALS,
    SCORE_TITLES,
    data_paragraph,
    labelled,
    main_tables,
    score_cell,
)
from uabench_hf.report.dialogue.verdicts import side_of
from uabench_hf.report.section import Block, Section, Table, with_interval
from uabench_hf.scoring.bootstrap import MIN_GROUPS
from uabench_hf.tasks.dialogue.scores.results import Comparison
from uabench_hf.taxonomy import L2_TITLES

_FINDINGS = {
    1: "is better than",
    -1: "is worse than",
    0: "does not clearly differ from",
    None: f"cannot, with under {MIN_GROUPS} sources, be told from",
}


def comparison_section(comparison: Comparison) -> Section:
    runs = labelled([comparison["first"], comparison["second"]])
    first, second = runs
    leaf = comparison["difference"]["l3_accuracy"]
    verdict = (
        f"{first} {_FINDINGS[side_of(leaf)]} {second}: the difference in leaf accuracy is "
        f"{with_interval(leaf, signed=True)} points. Only the first has the leaf right on "
        f"{comparison['only_first']:,} records, and only the second on "
        f"{comparison['only_second']:,}."
    )
    parts = [("All records", comparison["n"], comparison["difference"])]
    parts += [
        (L2_TITLES[family], part["n"], part["difference"])
        for family, part in comparison["families"].items()
    ]
    parts += [
        (f"Gain over {control}", comparison["n"], gains)
        for control, gains in comparison["gains"].items()
    ]
    caption = f"{first} minus {second}, in points, with 95% intervals. Both share every resample."
    blocks: list[Block] = [data_paragraph(runs)]
    # A family's macro F1 leaves out false alarms from the others, so it is not shown.
    for name, title, scores, shown in (
        ("differences", caption, ACCURACIES, parts),
        ("conditional-differences", "The same for the other scores.", CONDITIONALS, parts[:1]),
    ):
        rows = [
            [label, f"{n:,}", *(score_cell(score, values[score], signed=True) for score in scores)]
            for label, n, values in shown
        ]
        blocks.append(
            Table(name, title, ["Part", "n", *map(SCORE_TITLES.__getitem__, scores)], rows)
        )
    return Section(f"{first} against {second}", [verdict], blocks + main_tables(runs, False))
