"""What `uabench compare` shows of ship runs, from the result of `compare_ship_runs`."""

from uabench_hf.report.ablation import Contrast
from uabench_hf.report.section import Block, Table, p_value_text, percent, with_interval
from uabench_hf.report.ships.tables import Line, explained, verdict_table
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.tasks.ship_noise.scores.compare import Pairing, ShipComparison, Side
from uabench_hf.tasks.ship_noise.scores.metrics import COMPARED_SCORE

_TITLES = {"balanced_accuracy": "Balanced accuracy", "accuracy": "Accuracy", "macro_f1": "Macro-F1"}


def _pairings(comparison: ShipComparison) -> list[Pairing]:
    return [comparison, *comparison["others"]]


def _scores(side: Side) -> dict[str, Estimate]:
    scores = side["by_segment"]
    return {"Balanced accuracy": scores["balanced_accuracy"], "Accuracy": scores["accuracy"]}


def _note(comparison: ShipComparison) -> str:
    return "Simulated audio." if comparison["simulated"] else ""


def ship_contrasts(comparison: ShipComparison) -> list[Contrast]:
    def contrast(each: Pairing) -> Contrast:
        run, baseline, known = each["first"], each["second"], each["references"]
        return Contrast(
            task=each["task"],
            condition=each["control"] or "clean",
            scores=_scores(run),
            baseline_scores=_scores(baseline),
            references=[known["constant_balanced_accuracy"], known["chance"]],
            difference=each["difference"][COMPARED_SCORE],
            groups=each["groups"],
            unit=baseline["unit"],
            marks=run["marks"] + ([] if run["task"] == each["task"] else [run["task"]]),
            baseline_marks=baseline["marks"],
            note=f"Scores are by segment. {_note(comparison)}".strip(),
            untestable=each["untestable"],
        )

    return list(map(contrast, _pairings(comparison)))


def ship_comparison_details(comparison: ShipComparison) -> list[Block]:
    """Return what is shown of two runs alone: every score's difference, and each one's verdict."""
    pairings = _pairings(comparison)
    has_tasks = len({each["task"] for each in pairings}) > 1
    rows, lines = [], []
    for each in pairings:
        audio = ", ".join([*([each["task"]] if has_tasks else []), each["control"] or "clean"])
        for name, title in _TITLES.items():
            rows.append([audio, title])
            rows[-1] += [percent(side["scores"][name]) for side in (each["first"], each["second"])]
            for own in (each["difference"][name], each["difference_by_recording"][name]):
                rows[-1] += [with_interval(own, signed=True), p_value_text(own["p_value"])]
        lines += [Line([audio, "first"], each["first"]), Line([audio, "second"], each["second"])]
    caption = (
        "Each score by segment, in percent, as a mean over any seeds. Differences are the first "
        f"minus the second, with p-values that are not corrected. {_note(comparison)}"
    )
    columns = ["Audio", "Score", "First", "Second", "Difference", "p"]
    columns += ["By recording", "p by recording"]
    alone = f"Each run against the best constant answer. {_note(comparison)}"
    return [
        Table("differences", caption.strip(), columns, rows, 2),
        explained(verdict_table("verdicts", alone.strip(), ["Audio", "Run"], lines)),
    ]
