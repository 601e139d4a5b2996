"""What `uabench compare` shows of dialogue runs, from the result of `compare_runs`."""

from uabench_hf.report.ablation import Contrast
from uabench_hf.report.dialogue.summary import (
    GENERATED,
    SCORE_TITLES,
    data_paragraph,
    labelled,
    marks_of,
)
from uabench_hf.report.dialogue.verdicts import is_measured
from uabench_hf.report.section import Block, Table, p_value_text, with_interval
from uabench_hf.report.wording import counted
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.results import Comparison, Metrics
from uabench_hf.tasks.dialogue.scores.verdicts import UNIT
from uabench_hf.taxonomy import L2_TITLES


def _scores(run: Metrics) -> dict[str, Estimate]:
    scores = run["intervals"][ORIGINAL]
    return {"Leaf accuracy": scores["l3_accuracy"], "Category accuracy": scores["l1_accuracy"]}


def dialogue_contrasts(comparison: Comparison) -> list[Contrast]:
    run, baseline = comparison["first"], comparison["second"]
    unanswered = " and ".join(each["model"] for each in (run, baseline) if not is_measured(each))
    contrast = Contrast(
        task=f"{counted(run['n'], 'record')} of {run['config']}",
        scores=_scores(run),
        baseline_scores=_scores(baseline),
        difference=comparison["difference"]["l3_accuracy"],
        groups=run["groups"],
        unit=UNIT,
        marks=marks_of(run),
        baseline_marks=marks_of(baseline),
        note=GENERATED if run["origin"] == "generated" else "",
        untestable=unanswered and f"most replies of {unanswered} were cut off or unreadable",
    )
    return [contrast]


def comparison_details(comparison: Comparison) -> list[Block]:
    """Return what is shown of two runs alone: every score's difference, and each family's."""
    parts = [
        ("All records", title, comparison["n"], comparison["difference"][name])
        for name, title in SCORE_TITLES.items()
    ]
    leaf = SCORE_TITLES["l3_accuracy"]
    parts += [
        (L2_TITLES[family], leaf, part["n"], part["difference"]["l3_accuracy"])
        for family, part in comparison["families"].items()
    ]
    parts += [
        (f"Gain over {control}", SCORE_TITLES[name], comparison["n"], gains[name])
        for control, gains in comparison["gains"].items()
        for name in ("l1_accuracy", "l3_accuracy")
    ]
    rows = [
        [part, score, f"{n:,}", with_interval(each, signed=True), p_value_text(each["p_value"])]
        for part, score, n, each in parts
    ]
    caption = (
        "The first run minus the second in points, with p-values that are not corrected. Only the "
        f"first has the leaf right on {counted(comparison['only_first'], 'record')}, and only the "
        f"second on {comparison['only_second']:,}."
    )
    table = Table("differences", caption, ["Part", "Score", "n", "Difference", "p"], rows, 2)
    return [table, data_paragraph(labelled([comparison["first"], comparison["second"]]))]
