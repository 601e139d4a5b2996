"""What the sections of a ship-noise report share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from uabench_hf.acoustics.logmel import mel_centres_hz
from uabench_hf.report.heat_map import draw_heat_map
from uabench_hf.report.section import Block, Figure, Table, decimal, percent, with_interval
from uabench_hf.scoring.bootstrap import Estimate
from uabench_hf.scoring.classification import ratio
from uabench_hf.tasks.ship_noise.diagnostics.confounds import SIGNIFICANCE, Confound
from uabench_hf.tasks.ship_noise.scores.transfer import ClassScores, DirectionScores

INTERVALS = "Brackets hold 95% intervals over whole groups, by default recordings."
NOT_APPLICABLE = "n/a"

_LINE_STYLES = ("-", "--", ":", "-.")

StoredConfounds = Mapping[str, Mapping[str, float] | None]


def score_text(estimate: Estimate, signed: bool = False) -> str:
    return with_interval(estimate, decimal, signed)


def interval_note(estimates: Iterable[Estimate]) -> str:
    """Say what the brackets hold, and why any is missing."""
    reasons = dict.fromkeys(each["reason"] for each in estimates if "reason" in each)
    return f"{INTERVALS} Not estimable: {'; '.join(reasons)}." if reasons else INTERVALS


def against_constant(scores: DirectionScores) -> str:
    """Return "beats", "unclear" or "fails", by accuracy against the commonest class's share."""
    accuracy, constant = scores["accuracy"], scores["chance"] + 1e-9
    if (accuracy["low"] or 0) > constant:
        return "beats"
    return "unclear" if (accuracy["value"] or 0) > constant else "fails"


def class_cells(scores: ClassScores) -> list[str]:
    """Return a class's support, precision, recall and F1."""
    rates = [scores[name] for name in ("precision", "recall", "f1")]
    return [f"{scores['support']:,}", *(NOT_APPLICABLE if r is None else decimal(r) for r in rates)]


def _checked(confounds: StoredConfounds) -> dict[str, Confound]:
    return {fact: Confound.model_validate(found) for fact, found in confounds.items() if found}


def confound_warning(confounds: StoredConfounds) -> str:
    """Return a sentence to follow a verdict, or nothing."""
    found = [
        f"{fact} alone ({percent(each.balanced_accuracy)}%)"
        for fact, each in _checked(confounds).items()
        if each.predicts_class
    ]
    if not found:
        return ""
    constant = percent(next(iter(_checked(confounds).values())).constant)
    return (
        f" Caution: the class can be predicted from {' and from '.join(found)}, in balanced "
        f"accuracy against a constant's {constant}%. A model may be using that and not the ships."
    )


def confound_blocks(confounds: StoredConfounds) -> list[Block]:
    rows = [
        [
            fact,
            "yes" if each.predicts_class else "not shown",
            f"{each.recordings:,}",
            percent(each.balanced_accuracy),
            percent(each.constant),
            f"{each.p_value:.2g}",
        ]
        for fact, each in _checked(confounds).items()
    ]
    caption = (
        "Each recording's class, predicted from one fact alone with whole groups held out, in "
        f"percent. A yes needs a p-value of {SIGNIFICANCE} or less."
    )
    if unknown := [fact for fact, found in confounds.items() if found is None]:
        caption += f" The config does not record: {', '.join(unknown)}."
    columns = ["Fact", "Predicts the class", "n", "Balanced accuracy", "Constant's", "p"]
    table = Table("ship-confounds", caption, columns, rows, 2, bool(confound_warning(confounds)))
    return [table] if rows else []


def confusion_figure(title: str, classes: Sequence[str], confusion: list[list[int]]) -> Figure:
    counts, columns = np.array(confusion), [*classes, "unmapped"]
    if not counts[:, -1].any():
        counts, columns = counts[:, :-1], columns[:-1]

    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        shares = ratio(100.0 * counts, counts.sum(axis=1, keepdims=True))
        image = draw_heat_map(
            axes, shares, classes, columns, lambda r, c: str(counts[r, c] or ""), (0, 100)
        )
        axes.set(xlabel="Predicted", ylabel="True class")
        canvas.colorbar(image, label="Share of the true class (%)")

    side = min(2.4 + 0.33 * len(classes), 12)
    caption = f"Confusion matrix of {title}, in segments."
    return Figure("ship-confusion", caption, draw, (max(6.0, side + 1.8), side))


def draw_spectra(axes: Any, spectra_db: Mapping[str, Sequence[float]], **style: Any) -> None:
    for at, (name, spectrum) in enumerate(spectra_db.items()):
        own = {"color": f"C{at}", "linestyle": _LINE_STYLES[at // 10 % 4]}  # ten colours repeat
        axes.plot(mel_centres_hz(), spectrum, label=name, **own | style)
    axes.set_xscale("log")
    axes.set_xticks([30, 100, 300, 1000, 3000, 8000], ["30", "100", "300", "1k", "3k", "8k"])
    axes.set(xlabel="Frequency (Hz)", ylabel="dB below the peak")


def legend_below(axes: Any, columns: int) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, fontsize="small")
