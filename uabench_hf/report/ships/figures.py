"""The figures that the reports on ship runs share."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from uabench_hf.acoustics.logmel import mel_centres_hz
from uabench_hf.report.heat_map import draw_heat_map
from uabench_hf.report.section import Figure, Table
from uabench_hf.report.ships.verdicts import Appraisal
from uabench_hf.scoring.curves import Calibration, DetectionCurve
from uabench_hf.scoring.measures import ratio

_LINE_STYLES = ("-", "--", ":", "-.")
_DET_TICKS_PERCENT = (1, 5, 20, 50, 80, 95)
_LABEL_CHARACTERS = 28
_MOST_CURVES = 20


def _line_style(at: int) -> dict[str, str]:
    return {"color": f"C{at}", "linestyle": _LINE_STYLES[at // 10 % 4]}  # ten colours repeat


def _title(appraisal: Appraisal, inches: float) -> str:
    return textwrap.fill(f"{appraisal.model} on {appraisal.task}", int(12 * inches))


def _short_names(appraisal: Appraisal, classes: Sequence[str]) -> list[str]:
    titles = (appraisal.titles.get(name, name) for name in classes)
    return [t if len(t) <= _LABEL_CHARACTERS else f"{t[: _LABEL_CHARACTERS - 1]}…" for t in titles]


def confusion_exhibits(appraisal: Appraisal) -> tuple[Table, Figure]:
    """A page shows the table. Each unmapped answer gets a column, under the model's own word."""
    trial, scores = appraisal.trial, appraisal.scores
    classes = list(scores["per_class"])
    others = [name for name in trial.answers if name not in trial.mapped_answers]
    elsewhere = np.zeros((len(classes), len(others)), int)
    for label in trial.mapped_labels:
        given = scores["destinations"].get(label, {})
        elsewhere[classes.index(trial.labels[label] or "")] += np.array(
            [given.get(name, 0) for name in others], int
        )
    is_given = elsewhere.any(axis=0)
    counts = np.hstack([np.array(scores["confusion"])[:, :-1], elsewhere[:, is_given]])
    rows = _short_names(appraisal, classes)
    columns = rows + [f"{others[at]}*" for at in np.flatnonzero(is_given)]
    margin = 0.05 * max(map(len, columns))
    width, height = (min(2.0 + margin + 0.4 * len(side), 12) for side in (columns, rows))
    width = max(6.0, width + 1.2)

    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        shares = ratio(100.0 * counts, counts.sum(axis=1, keepdims=True))
        image = draw_heat_map(
            axes, shares, rows, columns, lambda r, c: str(counts[r, c] or ""), (0, 100)
        )
        axes.set(xlabel="The model's answer", ylabel="True class")
        canvas.suptitle(_title(appraisal, width))
        canvas.colorbar(image, label="Share of the true class (%)")

    caption = "How many segments of each class got each answer. Right answers lie on the diagonal."
    if is_given.any():
        caption += " A starred answer is unmapped: it means none of the classes, so it is wrong."
    if scores["repeats"] > 1:
        caption += f" The counts are summed over {scores['repeats']} seeds."
    cells = [[name, *map(str, own)] for name, own in zip(rows, counts, strict=True)]
    return (
        Table("confusion", caption, ["True class", *columns], cells, confusion_of=appraisal.model),
        Figure("confusion-matrix", caption, draw, (width, height), in_page=False),
    )


def curve_figure(appraisal: Appraisal, curves: Mapping[str, DetectionCurve]) -> Figure:
    shown = dict(sorted(curves.items(), key=lambda item: -item[1]["prevalence"])[:_MOST_CURVES])
    ticks = ndtri(np.array(_DET_TICKS_PERCENT) / 100)
    limits = (ticks[0] - 0.3, ticks[-1] + 0.3)

    def draw(canvas: Any) -> None:
        roc, det, precision = canvas.subplots(1, 3)
        names = [name for name in curves if name in shown]
        for at, (name, label) in enumerate(zip(names, _short_names(appraisal, names), strict=True)):
            found = np.array([0, *shown[name]["detection_rates"]])
            alarms = np.array([0, *shown[name]["false_alarm_rates"]])
            roc.plot(100 * alarms, 100 * found, label=label, **_line_style(at))
            det.plot(*ndtri(np.clip([alarms, 1 - found], 1e-4, 1 - 1e-4)), **_line_style(at))
            precisions = 100 * np.array(shown[name]["precisions"])
            precision.step(100 * found, [precisions[0], *precisions], **_line_style(at))
        roc.plot([0, 100], [0, 100], ":", color="grey", label="guessing")
        det.plot(limits, np.negative(limits), ":", color="grey")
        roc.set(title="ROC", xlabel="False alarms (%)", ylabel="Found (%)")
        det.set(title="DET", xlabel="False alarms (%)", ylabel="Missed (%)")
        det.set_xticks(ticks, _DET_TICKS_PERCENT)
        det.set_yticks(ticks, _DET_TICKS_PERCENT)
        det.set(xlim=limits, ylim=limits)
        precision.set(title="Precision", xlabel="Found (%)", ylabel="Detections that are right (%)")
        precision.set_ylim(-4, 104)
        canvas.suptitle(_title(appraisal, 9))
        canvas.legend(loc="outside lower center", ncols=4, fontsize="small")

    caption = (
        "Each class against the rest, by segment, as the threshold on its score moves. A false "
        "alarm is a segment of another class that passes the threshold."
    )
    if len(shown) < len(curves):
        caption += f" These are the {len(shown)} largest classes."
    return Figure("curves", caption, draw, (9.0, 3.7 + 0.05 * len(shown)))


def calibration_figure(appraisal: Appraisal, calibration: Calibration) -> Figure:
    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        axes.plot([0, 100], [0, 100], ":", color="grey")
        for each in calibration["bins"]:
            accuracy, confidence = each["accuracy"], 100 * each["confidence"]
            if accuracy["low"] is not None and accuracy["high"] is not None:
                axes.vlines(confidence, 100 * accuracy["low"], 100 * accuracy["high"], alpha=0.5)
            axes.plot(confidence, 100 * (accuracy["value"] or 0), "o", color="C0")
            axes.text(confidence, 104, f"{each['n']:,}", ha="center", size=7)
        axes.set(xlabel="The model's confidence (%)", ylabel="Segments right (%)", ylim=(-4, 110))
        canvas.suptitle(_title(appraisal, 6))

    caption = (
        "Calibration: how often the model is right in each tenth of confidence, with 95% intervals "
        "and the number of segments. Below the dotted line it is too sure of itself."
    )
    return Figure("calibration", caption, draw, (6.0, 4.0))


def draw_spectra(axes: Any, spectra_db: Mapping[str, Sequence[float]], **style: Any) -> None:
    for at, (name, spectrum) in enumerate(spectra_db.items()):
        axes.plot(mel_centres_hz(), spectrum, label=name, **_line_style(at) | style)
    axes.set_xscale("log")
    axes.set_xticks([30, 100, 300, 1000, 3000, 8000], ["30", "100", "300", "1k", "3k", "8k"])
    axes.set(xlabel="Frequency (Hz)", ylabel="dB below the peak")


def legend_below(axes: Any, columns: int) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, fontsize="small")
