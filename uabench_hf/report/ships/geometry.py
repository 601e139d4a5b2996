"""The report on the domain gap in feature space."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from uabench_hf.acoustics.logmel import mel_centres_hz
from uabench_hf.report.section import Block, Figure, Findings, Table, percent, with_interval
from uabench_hf.report.ships.figures import draw_spectra, legend_below
from uabench_hf.report.ships.overview import RunStory
from uabench_hf.report.ships.tables import NOT_APPLICABLE
from uabench_hf.report.ships.verdicts import listed
from uabench_hf.report.wording import ANSWER_TITLES, score_answer
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import (
    ConditionGeometry,
    DatasetGeometry,
    GeometryScores,
)

_DC_WORDS = {"dc_kept": "kept", "dc_removed": "removed"}

ByDcOffset = Mapping[str, ConditionGeometry]


def _shown(value: float | None, form: str = ".4f") -> str:
    return NOT_APPLICABLE if value is None else format(value, form)


def _each(conditions: ByDcOffset) -> Iterator[tuple[str, str, DatasetGeometry]]:
    """Yield each dataset's figures with the DC offset kept, then removed."""
    for name in conditions["kept"]["datasets"]:
        for dc, scores in conditions.items():
            yield name, dc, scores["datasets"][name]


def _range(values: list[float], form: str) -> str:
    low, high = format(min(values), form), format(max(values), form)
    return low if low == high else f"{low} to {high}"


def _how_much(ratio: float) -> str:
    times = f"{ratio:.1f} times"
    return f"about as much ({times})" if 0.8 <= ratio <= 1.25 else f"{times} as much"


def _pair_points(scores: ConditionGeometry) -> Iterator[str]:
    for pair in scores["pairs"]:
        ratios = [
            f"{_how_much(ratio)} as the classes of {name} do"
            for name, ratio in zip(pair["configs"], pair["times_class_gap"], strict=True)
            if ratio
        ]
        if ratios:
            both = " and ".join(pair["configs"])
            yield f"In mean spectrum, {both} differ {', and '.join(ratios)}."


def _findings(conditions: ByDcOffset) -> Findings:
    """Judge the spectra without their DC offsets, which are a recorder's and no sound."""
    scores, points = conditions["removed"], []
    named, with_dc = scores["name_that_dataset"], conditions["kept"]["name_that_dataset"]
    if named and with_dc:
        answer = score_answer(named["verdict"], "balanced accuracy", "a constant", "group")
        points.append(f"Can a linear model tell which config a segment is from? {answer}")
    points += _pair_points(scores)
    for name, dataset in scores["datasets"].items():
        low = [100 * each["band_fractions"][0] for each in dataset["classes"].values()]
        points.append(
            f"In {name}, the share of power below 500 Hz is {_range(low, '.1f')} percent, by class."
        )
    if named and with_dc:
        kept = percent(with_dc["balanced_accuracy"]["value"])
        points.append(f"All that is without DC offsets. With them, the linear model gets {kept}.")
    names = listed(list(scores["datasets"]))
    return Findings(f"On {names}: how do the spectra of the segments differ?", points)


def _dataset_tables(conditions: ByDcOffset) -> list[Table]:
    summary, by_class = [], []
    for name, dc, dataset in _each(conditions):
        bands = zip(*(each["band_fractions"] for each in dataset["classes"].values()), strict=True)
        ranges = [_range([100 * share for share in band], ".1f") for band in bands]
        summary.append(
            [name, dc, f"{dataset['level_db']:.1f}", _shown(dataset["class_gap"]), *ranges]
        )
        by_class += [
            [
                name,
                dc,
                label,
                str(each["segments"]),
                *map(percent, each["band_fractions"]),
                _shown(each["dispersion"]),
            ]
            for label, each in dataset["classes"].items()
        ]
    bands_hz = ["Below 500 Hz", "500 Hz to 2 kHz", "Above 2 kHz"]
    return [
        Table(
            "bands",
            "Each dataset's class centroids: mean level below the segment's peak, mean cosine "
            "distance between classes (the class gap), and the range of their shares of power, "
            "in percent.",
            ["Config", "DC", "Level (dB)", "Class gap", *bands_hz],
            summary,
            label_columns=2,
        ),
        Table(
            "classes",
            "Each class's shares of power, in percent. Dispersion is the mean cosine distance of "
            "its segments to its centroid.",
            ["Config", "DC", "Class", "n", *bands_hz, "Dispersion"],
            by_class,
            label_columns=3,
            folded_under="Each class",
        ),
    ]


def _pair_tables(conditions: ByDcOffset) -> list[Table]:
    gaps, mapped, named = [], [], []
    for dc, scores in conditions.items():
        for pair in scores["pairs"]:
            distances = [_shown(pair["domain_gap"]), _shown(pair["median_distance"])]
            ratios = [_shown(ratio, ".1f") for ratio in pair["times_class_gap"]]
            gaps.append([*pair["configs"], dc, *distances, *ratios])
            mapped += [
                [
                    *map(": ".join, zip(pair["configs"], each["classes"], strict=True)),
                    dc,
                    _shown(each["distance"]),
                    _shown(each["percentile"], ".0%"),
                ]
                for each in pair["mapped_pairs"]
            ]
        if (naming := scores["name_that_dataset"]) is None:
            continue
        verdict = naming["verdict"]
        counts = [f"{naming['segments']:,}", f"{naming['groups']:,}"]
        named.append(
            [
                dc,
                *counts,
                with_interval(verdict["score"]),
                percent(verdict["reference"]),
                ANSWER_TITLES[verdict["answer"]],
            ]
        )
    tables = [
        Table(
            "name-that-dataset",
            "Naming the config from the shape of one segment's mean spectrum, by logistic "
            "regression, with whole groups held out. Balanced accuracy is the percentage of a "
            "config's segments that are named right, averaged over the configs, with its 95% "
            "interval. A constant always names one config.",
            ["DC offset", "Segments", "Groups", "Balanced accuracy", "Constant", "Beats it?"],
            named,
        ),
        Table(
            "domain-gap",
            "The domain gap, which is the mean cosine distance between two datasets' class "
            "centroids, and how many times each one's class gap it is.",
            ["First", "Second", "DC", "Domain gap", "Median", "Over first's", "Over second's"],
            sorted(gaps, key=lambda row: row[:2]),
            label_columns=3,
        ),
        Table(
            "mapped-pairs",
            "Classes that the mapping joins. The percentile is the share of the two datasets' "
            "class pairs that are no further apart.",
            ["First", "Second", "DC", "Distance", "Percentile"],
            sorted(mapped, key=lambda row: row[:2]),
            label_columns=3,
        ),
    ]
    return [table for table in tables if table.rows]


def _centroid_figure(conditions: ByDcOffset) -> Figure:
    names = list(conditions["kept"]["datasets"])

    def draw(canvas: Any) -> None:
        grid = canvas.subplots(len(names), 2, sharex=True, sharey=True, squeeze=False)
        for axes, (name, dc, dataset) in zip(grid.flat, _each(conditions), strict=True):
            spectra = {label: each["centroid_db"] for label, each in dataset["classes"].items()}
            draw_spectra(axes, spectra, linewidth=1)
            axes.set_title(f"{name}, DC {dc}")
            axes.label_outer()
            if dc == "removed":
                axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="x-small")

    caption = "Centroid spectra: each class's mean log-mel spectrum over its sampled segments."
    return Figure("centroids", caption, draw, (9.0, 0.6 + 2.4 * len(names)))


def _joint_figure(datasets: Mapping[str, DatasetGeometry]) -> Figure:
    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        for at, (name, dataset) in enumerate(datasets.items()):
            spectra = np.array([each["centroid_db"] for each in dataset["classes"].values()])
            draw_spectra(axes, {name: spectra.mean(axis=0)}, color=f"C{at}")
            axes.fill_between(
                mel_centres_hz(), spectra.min(axis=0), spectra.max(axis=0), fc=f"C{at}", alpha=0.2
            )
        legend_below(axes, 4)

    caption = (
        "Each config's mean spectrum without DC offsets. A band spans the spectra of its classes, "
        "so where two bands lie apart, the configs differ more than their classes do."
    )
    return Figure("spectra", caption, draw, (8.0, 4.4))


def geometry_story(run: RunFolder, metrics: GeometryScores) -> RunStory:
    conditions = {_DC_WORDS[name]: each for name, each in metrics["conditions"].items()}
    datasets = conditions["removed"]["datasets"]
    first, *others = [*_pair_tables(conditions), *_dataset_tables(conditions)]
    details: list[Block] = [_joint_figure(datasets), *others, _centroid_figure(conditions)]
    task = f"Spectra of {listed(list(datasets))}"
    return RunStory(task, "", [_findings(conditions)], first, lambda: details)
