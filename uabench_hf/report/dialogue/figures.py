"""The figures of a dialogue report, from the results of `analyse_run`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.console import printable
from uabench_hf.report.dialogue.summary import ACCURACIES, SCORE_TITLES
from uabench_hf.report.dialogue.tables import OUTCOME_TITLES, TERCILE_TITLES, AnalysedRuns
from uabench_hf.report.dialogue.verdicts import REFERENCE_TITLES
from uabench_hf.report.heat_map import draw_heat_map
from uabench_hf.report.section import NOT_ESTIMABLE, Figure
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.measures import ratio
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.analyses import TERCILES
from uabench_hf.tasks.dialogue.scores.results import AnalysedRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_LABEL_CHARACTERS = 44
_OUTCOME_COLOURS = ("#7b3294", "#d95f02", "#c2a5cf", "#fdb863", "#1b7f79")
_REFERENCE_STYLES = {"random": ":", "constant": "--"}
_MARKERS = "osD^vP"


def _short(text: str, differs_at: int | None = None) -> str:
    if len(text) <= _LABEL_CHARACTERS:
        return text
    if differs_at is None:
        half = _LABEL_CHARACTERS // 2
        return f"{text[:half]}…{text[1 - half :]}"
    quarter = _LABEL_CHARACTERS // 4
    start = max(quarter, differs_at - quarter // 2)
    return f"{text[: quarter - 1]}…{text[start : start + 2 * quarter]}…{text[1 - quarter :]}"


def short_labels(labels: Iterable[str]) -> list[str]:
    """Shorten long labels to where they differ. No two come out the same."""
    texts = [" ".join(printable(label).split()) for label in labels]
    shortened = []
    for text in texts:
        alike = [other for other in texts if _short(other) == _short(text)]
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False))
        shortened.append(_short(text, len(list(shared)) if len(alike) > 1 else None))
    if len(set(shortened)) == len(shortened):
        return shortened
    return [f"{text} #{at}" for at, text in enumerate(shortened, 1)]


def percents(scores: Sequence[Estimate]) -> Floats:
    """Return values, lows and highs, NaN where not estimable: nothing is drawn there."""
    return 100 * np.array([[s["value"], s["low"], s["high"]] for s in scores], dtype=float).T


def _name_rows(axes: "Axes", runs: AnalysedRuns) -> None:
    axes.set_yticks(range(len(runs)), short_labels(runs))
    axes.set_ylim(len(runs) - 0.5, -0.5)


def _legend(canvas: "Canvas", entries: Iterable[tuple[str, Any]], columns: int) -> None:
    labels, handles = zip(*entries, strict=True)
    canvas.legend(handles, labels, loc="outside lower center", ncols=columns)


def accuracy_figure(runs: AnalysedRuns) -> Figure:
    conditions = list(dict.fromkeys(name for run in runs.values() for name in run["intervals"]))
    references = next(iter(runs.values()))["references"]
    missing = Estimate(value=None, low=None, high=None)

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(ACCURACIES), sharey=True)
        handles: dict[str, Any] = {}
        for axes, score in zip(panels, ACCURACIES, strict=True):
            for at, condition in enumerate(conditions):
                value, low, high = percents(
                    [
                        run["intervals"].get(condition, {}).get(score, missing)
                        for run in runs.values()
                    ]
                )
                rows = np.arange(len(runs)) + 0.7 * ((at + 0.5) / len(conditions) - 0.5)
                axes.plot([low, high], [rows, rows], "|-", color=f"C{at}", lw=1, ms=8, mew=0.8)
                marker = _MARKERS[at % len(_MARKERS)]
                (handles[_short(condition)],) = axes.plot(value, rows, marker, color=f"C{at}", ms=3)
            for name, style in _REFERENCE_STYLES.items():
                handles[REFERENCE_TITLES[name]] = axes.axvline(
                    100 * (references[name][score] or 0), color="0.35", ls=style, lw=1
                )
            axes.set(title=SCORE_TITLES[score], xlim=(-4, 104), xlabel="Accuracy (%)")
        _name_rows(panels[0], runs)
        _legend(canvas, handles.items(), len(handles))

    caption = "Accuracy at each level in each condition, with 95% intervals and the references."
    return Figure("accuracy-levels", caption, draw, (9, 1.5 + 0.45 * len(runs)))


def outcome_figure(runs: AnalysedRuns) -> Figure:
    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        left = np.zeros(len(runs))
        handles = {}
        for (name, title), colour in zip(OUTCOME_TITLES.items(), _OUTCOME_COLOURS, strict=True):
            counts = [run["conditions"][ORIGINAL]["outcomes"][name] for run in runs.values()]
            shares = 100 * np.array(counts) / [run["n"] for run in runs.values()]
            handles[title] = axes.barh(range(len(runs)), shares, 0.65, left, color=colour)
            left = left + shares
        axes.set(xlim=(0, 100), xlabel="Dialogues (%)")
        _name_rows(axes, runs)
        _legend(canvas, handles.items(), len(handles))

    return Figure("outcome-stages", "The five outcomes.", draw, (9, 1.1 + 0.35 * len(runs)))


def confusion_figure(name: str, label: str, short_label: str, run: AnalysedRun) -> Figure:
    matrix = run["analyses"]["confusion"]
    counts = np.array(matrix["counts"])

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        shares = ratio(100.0 * counts, counts.sum(axis=1, keepdims=True))
        image = draw_heat_map(
            axes,
            shares,
            matrix["rows"],
            matrix["columns"],
            cell_text=lambda row, column: str(counts[row, column] or ""),
            limits=(0, 100),
        )
        for row in np.flatnonzero(counts.sum(axis=1) == 0):
            axes.text(0, row, "no records", va="center", c="0.4", size=7)
        axes.axvline(len(matrix["rows"]) - 0.5, color="0.3", lw=0.8)
        axes.set(xlabel="Predicted", ylabel="True class", title=short_label)
        canvas.colorbar(image, label="Share of the true class (%)")

    return Figure(
        name,
        f"Confusion matrix for {label}. Numbers count records.",
        draw,
        (8, max(5.2, 0.3 * len(counts))),
        in_page=False,
    )


def _draw_trends(
    axes: "Axes",
    positions: Sequence[float],
    trends: Mapping[str, Sequence[Estimate]],
    references: Mapping[str, Sequence[float | None]],
) -> list[tuple[str, Any]]:
    """Draw a line with intervals for each run, and return the legend's entries."""
    entries = []
    step = positions[1] - positions[0] if len(positions) > 1 else 1
    for at, (label, scores) in enumerate(zip(short_labels(trends), trends.values(), strict=True)):
        value, low, high = percents(scores)
        # Side by side, so that no interval hides another.
        shift = min(0.03, 0.4 / len(trends)) * step * (at - (len(trends) - 1) / 2)
        own = np.add(positions, shift)
        style = f"{_MARKERS[at // 10 % len(_MARKERS)]}{'--' if at // 10 % 2 else '-'}"
        (line,) = axes.plot(own, value, style, color=f"C{at}", ms=4)
        entries.append((label, line))
        axes.vlines(own, low, high, color=f"C{at}", lw=1)
    for name, style in _REFERENCE_STYLES.items():
        level = 100 * np.array(references[name], dtype=float)
        (line,) = axes.plot(positions, level, style, color="0.35", lw=1)
        entries.append((REFERENCE_TITLES[name], line))
    if all(score["value"] is None for scores in trends.values() for score in scores):
        axes.text(0.5, 0.6, NOT_ESTIMABLE, ha="center", transform=axes.transAxes)
    axes.set_ylim(-3, 103)
    return entries


def _legend_columns(runs: AnalysedRuns) -> int:
    return 2 if max(map(len, runs)) > 30 else 3


def _trend_size(runs: AnalysedRuns) -> tuple[float, float]:
    return 9, 3.2 + 0.24 * len(runs) / _legend_columns(runs)


def tercile_figure(runs: AnalysedRuns) -> Figure:
    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(TERCILE_TITLES), sharey=True)
        for axes, (l1, title) in zip(panels, TERCILE_TITLES.items(), strict=True):
            parts = {label: run["analyses"]["terciles"][l1] for label, run in runs.items()}
            references = next(iter(parts.values()))["references"]
            handles = _draw_trends(
                axes,
                range(len(TERCILES)),
                {label: [part["recall"][t] for t in TERCILES] for label, part in parts.items()},
                {name: [value] * len(TERCILES) for name, value in references.items()},
            )
            axes.set_xticks(range(len(TERCILES)), TERCILES)
            axes.set(title=title, xlim=(-0.3, 2.3))
        panels[0].set_ylabel("Mean recall (%)")
        _legend(canvas, handles, _legend_columns(runs))

    return Figure("tercile-recall", "Recall by tercile.", draw, _trend_size(runs))


def snr_figure(runs: AnalysedRuns) -> Figure:
    by_run = {label: run["analyses"]["snr"] for label, run in runs.items()}
    bins = next(iter(by_run.values()))

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(ACCURACIES), sharey=True)
        for axes, score in zip(panels, ACCURACIES, strict=True):
            handles = _draw_trends(
                axes,
                [(part["low_db"] + part["high_db"]) / 2 for part in bins],
                {label: [part["scores"][score] for part in own] for label, own in by_run.items()},
                {name: [b["references"][name][score] for b in bins] for name in REFERENCE_TITLES},
            )
            axes.set(title=SCORE_TITLES[score], xlabel="SNR (dB)")
        panels[0].set_ylabel("Accuracy (%)")
        _legend(canvas, handles, _legend_columns(runs))

    return Figure("snr-accuracy", "Accuracy against SNR.", draw, _trend_size(runs))
