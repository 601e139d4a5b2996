"""The report section for the domain gap in feature space."""

from collections.abc import Iterator, Mapping
from typing import Any

from uabench_hf.report.section import Block, Figure, Section, Table, decimal
from uabench_hf.report.ships.parts import NOT_APPLICABLE, draw_spectra, interval_note, score_text
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import (
    ConditionGeometry,
    DatasetGeometry,
    score_geometry,
)
from uabench_hf.tasks.ship_noise.scores.metrics import scored

_DC_WORDS = {"dc_kept": "kept", "dc_removed": "removed"}

Conditions = Mapping[str, ConditionGeometry]


def _shown(value: float | None, form: str = ".4f") -> str:
    return NOT_APPLICABLE if value is None else format(value, form)


def _each(conditions: Conditions) -> Iterator[tuple[str, str, DatasetGeometry]]:
    """Yield each dataset's figures with the DC offset kept, then removed."""
    for name in conditions["kept"]["datasets"]:
        for dc, scores in conditions.items():
            yield name, dc, scores["datasets"][name]


def _range(values: list[float], form: str) -> str:
    low, high = format(min(values), form), format(max(values), form)
    return low if low == high else f"{low} to {high}"


def _verdicts(conditions: Conditions) -> list[str]:
    verdicts = []
    for dc, scores in conditions.items():
        ratios = [ratio for pair in scores["pairs"] for ratio in pair["times_class_gap"] if ratio]
        low = [
            100 * each["band_fractions"][0]
            for dataset in scores["datasets"].values()
            for each in dataset["classes"].values()
        ]
        parts = [f"{_range(low, '.1f')}% of a class centroid's power lies below 500 Hz"]
        if ratios:
            parts.append(f"the domain gap is {_range(ratios, '.1f')} times the class gap")
        if named := scores["name_that_dataset"]:
            parts.append(
                "a linear model names a segment's dataset with balanced accuracy "
                f"{decimal(named['balanced_accuracy']['value'])} "
                f"(chance {decimal(named['chance'])})"
            )
        verdicts.append(f"With the DC offset {dc}, {'; '.join(parts)}.")
    return verdicts


def _dataset_tables(conditions: Conditions) -> list[Block]:
    summary, by_class = [], []
    for name, dc, dataset in _each(conditions):
        bands = zip(*(each["band_fractions"] for each in dataset["classes"].values()), strict=True)
        ranges = [_range(list(band), ".3f") for band in bands]
        summary.append(
            [name, dc, f"{dataset['level_db']:.1f}", _shown(dataset["class_gap"]), *ranges]
        )
        by_class += [
            [
                name,
                dc,
                label,
                str(each["segments"]),
                *map(decimal, each["band_fractions"]),
                _shown(each["dispersion"]),
            ]
            for label, each in dataset["classes"].items()
        ]
    bands_hz = ["Below 500 Hz", "500 Hz to 2 kHz", "Above 2 kHz"]
    return [
        Table(
            "ship-geometry-datasets",
            "Each dataset's class centroids: mean level below the segment's peak, mean cosine "
            "distance between classes (the class gap), and the range of their shares of power.",
            ["Config", "DC", "Level (dB)", "Class gap", *bands_hz],
            summary,
            label_columns=2,
            headline=True,
        ),
        Table(
            "ship-geometry-classes",
            "Each class. Dispersion is the mean cosine distance of its segments to its centroid.",
            ["Config", "DC", "Class", "n", *bands_hz, "Dispersion"],
            by_class,
            label_columns=3,
        ),
    ]


def _pair_tables(conditions: Conditions) -> list[Block]:
    gaps, mapped, named, estimates = [], [], [], []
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
        estimates.append(naming["balanced_accuracy"])
        counts = [f"{naming['segments']:,}", f"{naming['groups']:,}"]
        named.append(
            [dc, *counts, score_text(naming["balanced_accuracy"]), decimal(naming["chance"])]
        )
    tables = [
        Table(
            "ship-domain-gap",
            "The domain gap, which is the mean cosine distance between two datasets' class "
            "centroids, and how many times each one's class gap it is.",
            ["First", "Second", "DC", "Domain gap", "Median", "Over first's", "Over second's"],
            sorted(gaps, key=lambda row: row[:2]),
            label_columns=3,
            headline=True,
        ),
        Table(
            "ship-mapped-pairs",
            "Classes that the mapping joins. The percentile is the share of the two datasets' "
            "class pairs that are no further apart.",
            ["First", "Second", "DC", "Distance", "Percentile"],
            sorted(mapped, key=lambda row: row[:2]),
            label_columns=3,
        ),
        Table(
            "ship-name-that-dataset",
            "Naming the dataset from the shape of one segment's mean spectrum, by logistic "
            f"regression, cross-validated over whole groups. {interval_note(estimates)}",
            ["DC", "n", "Groups", "Balanced accuracy", "Chance"],
            named,
        ),
    ]
    return [table for table in tables if table.rows]


def _centroid_figure(conditions: Conditions) -> Figure:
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
    return Figure("ship-centroids", caption, draw, (9.0, 0.6 + 2.4 * len(names)))


def geometry_section(run: RunFolder) -> Section:
    conditions = {
        _DC_WORDS[name]: each for name, each in scored(score_geometry, run)["conditions"].items()
    }
    pair_tables = _pair_tables(conditions) if conditions["kept"]["pairs"] else []
    blocks = [_centroid_figure(conditions), *pair_tables, *_dataset_tables(conditions)]
    return Section("The domain gap in feature space", _verdicts(conditions), blocks)
