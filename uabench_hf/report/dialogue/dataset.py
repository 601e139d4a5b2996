"""What a dialogue config holds: examples, ship spectra, and how its records were selected."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue
from scipy.signal import welch

from uabench_hf.arrays import Audio, Floats
from uabench_hf.grouping import by_key
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.report.dialogue.counterparts import COUNTERPARTS
from uabench_hf.report.dialogue.examples import CANDIDATES, class_example, clearest, examples_figure
from uabench_hf.report.dialogue.summary import GENERATED, with_origin
from uabench_hf.report.section import (
    NOT_ESTIMABLE,
    Block,
    ClassExamples,
    Figure,
    Heading,
    Number,
    Paragraph,
    Report,
    Section,
    Table,
    attributed,
)
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.dialogue_columns import STRATA, is_field
from uabench_hf.tasks.dialogue.records import Record, Records, balanced_subset
from uabench_hf.taxonomy import L2_NAMES, L2_TITLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

CENTROID_CLIPS_PER_LEAF = 40
_EXAMPLES = (
    "Each picture is drawn to show what marks its class, from the clearest of up to "
    f"{CANDIDATES} records. Most are harder to read: the water adds echoes, and may add noise."
)
_NO_AUDIO = (
    "This audio may not be redistributed, so the page has players only with --include-audio."
)
_QUANTITIES = {
    "duration_s": "Duration (s)",
    "center_frequency_hz": "Centre frequency (Hz)",
    "channel_gain_db": "Channel gain (dB)",
    "tonal_ratio_db": "Tonal ratio (dB)",
    "snr_db": "SNR (dB)",
}

_Values = dict[tuple[str, str], Floats]
"""The known values of each (family, quantity)."""


def _spectrum(audio: Audio) -> tuple[Floats, Floats]:
    return welch(audio, SAMPLE_RATE_HZ, nperseg=min(len(audio), SAMPLE_RATE_HZ))


def _ship_figure(records: Records, by_leaf: Mapping[str, Sequence[Record]]) -> Figure:
    leaves = [leaf for leaf in records.taxonomy.branch("passive") if leaf in by_leaf]

    def draw(canvas: "Canvas") -> None:
        left, right = canvas.subplots(1, 2, width_ratios=(3, 2))
        centroids_hz = []
        for at, leaf in enumerate(leaves):
            spectra = [_spectrum(records.audio(record)) for record in by_leaf[leaf]]
            centroids_hz.append([hz @ power / power.sum() for hz, power in spectra if power.any()])
            hz, power = spectra[0]
            level_db = 10 * np.log10(np.maximum(power / (power.max() or 1), 1e-6))
            left.semilogx(hz[1:], level_db[1:] - 45 * at, lw=0.6)
        left.set_yticks([-45 * at - 10 for at in range(len(leaves))], leaves)
        left.set(xlim=(5, SAMPLE_RATE_HZ / 2), xlabel="Frequency (Hz)")
        left.set_title("Spectrum of one record (45 dB between rows)")
        right.boxplot(centroids_hz)
        right.set_xticks(range(1, len(leaves) + 1), leaves, rotation=30, ha="right")
        right.set(title="Spectral centroid", ylabel="Hz")

    caption = (
        "Ship noise: Welch spectra of single records, not class averages, and the power-weighted "
        f"centroids of up to {CENTROID_CLIPS_PER_LEAF} records of each class."
    )
    return Figure("ship-spectra", caption, draw, (10, 4.5))


def _values(config: StoredConfig, split: str) -> _Values:
    table = config.table(split, ["l2", *STRATA])
    families = table["l2"].to_numpy()
    found = {}
    for at, family in enumerate(L2_NAMES):
        for name in _QUANTITIES:
            values = table[name].to_numpy()[families == at]
            found[family, name] = values[np.isfinite(values)]
    return found


def _whole_test_split(config: StoredConfig, split: str) -> StoredConfig | None:
    """Return the sibling config that an evaluation set was drawn from, if the folder has it."""
    stem = config.info.name.removesuffix("-eval")
    siblings = {info.name: info for info in config.folder.index().configs if "test" in info.splits}
    ids = set(config.table(split, ["id"])["id"].to_pylist())
    for name in (f"{stem}-index", f"{stem}-full"):
        if name in siblings:
            sibling = StoredConfig(config.folder, siblings[name])
            if ids <= set(sibling.table("test", ["id"])["id"].to_pylist()):
                return sibling
    return None


def _distribution_figure(sets: Mapping[str, _Values]) -> Figure:
    own = next(iter(sets.values()))
    shown = [[name for name in _QUANTITIES if len(own[family, name])] for family in L2_NAMES]

    def draw(canvas: "Canvas") -> None:
        grid = canvas.subplots(len(L2_NAMES), max(1, *map(len, shown)), squeeze=False)
        handles = {}
        for row, family, names in zip(grid, L2_NAMES, shown, strict=True):
            for axes in row[len(names) :]:
                axes.set_axis_off()
            for axes, name in zip(row, names, strict=False):
                edges = np.histogram_bin_edges(
                    np.concatenate([values[family, name] for values in sets.values()]), 25
                )
                for at, (label, values) in enumerate(sets.items()):
                    counts, _ = np.histogram(values[family, name], edges)
                    handles[label] = axes.stairs(
                        100 * counts / max(1, counts.sum()),
                        edges,
                        fill=True,
                        alpha=0.55,
                        fc=f"C{at}",
                    )
                axes.set_xlabel(_QUANTITIES[name])
            row[0].set_ylabel(f"{L2_TITLES[family]}\n(% of records)")
        canvas.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=2)

    return Figure("distributions", "The records' conditions, by family.", draw, (10, 6.5))


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None


def _medians(sets: Mapping[str, _Values]) -> tuple[Table, list[JsonValue]]:
    """Return the table, and its unrounded numbers."""
    rows, results = [], list[JsonValue]()
    for family, name in (key for key, own in next(iter(sets.values())).items() if len(own)):
        sizes = {label: len(values[family, name]) for label, values in sets.items()}
        medians = {label: _median(values[family, name]) for label, values in sets.items()}
        cells = [
            NOT_ESTIMABLE
            if median is None
            else Number(f"{median:,.2f} (n = {sizes[label]:,})", median)
            for label, median in medians.items()
        ]
        rows.append([L2_TITLES[family], _QUANTITIES[name], *cells])
        results.append({"family": family, "quantity": name, "n": {**sizes}, "median": {**medians}})
    return Table("medians", "Medians.", ["Family", "Quantity", *sets], rows, 2), results


def dataset_report(config: StoredConfig, include_audio: bool) -> Report:
    info = config.info
    split = "test" if "test" in info.splits else next(iter(info.splits))
    records = Records(config, split)
    chosen = balanced_subset(records.all, CENTROID_CLIPS_PER_LEAF * len(records.taxonomy.leaves))
    by_leaf = by_key(chosen, lambda record: record.leaf)
    examples = [
        clearest(records, by_leaf[leaf]) for leaf in records.taxonomy.names if leaf in by_leaf
    ]
    with_audio = info.redistributable or include_audio

    sets = {f"{info.name}, {split} split": _values(config, split)}
    blocks: list[Block] = [Paragraph(text) for text in (info.provenance, *info.caveats)]
    blocks += [
        Heading("The classes"),
        Paragraph(_EXAMPLES if with_audio else f"{_EXAMPLES} {_NO_AUDIO}"),
        ClassExamples([class_example(each, with_audio) for each in examples]),
        examples_figure(examples),
    ]
    if by_leaf.keys() & set(records.taxonomy.branch("passive")):
        blocks.append(_ship_figure(records, by_leaf))
    blocks.append(Heading("Conditions"))
    if info.name.endswith("-eval"):
        if whole := _whole_test_split(config, split):
            sets[f"{whole.info.name}, whole test split"] = _values(whole, "test")
        else:
            blocks.append(
                Paragraph(
                    f"The comparison with the whole test split is {NOT_ESTIMABLE}: the dataset "
                    "folder has no -index or -full config that holds these records."
                )
            )
    median_table, medians = _medians(sets)
    blocks += [_distribution_figure(sets), median_table]
    lead = f"The {split} split of {info.name} has {len(records.all):,} records."
    lead += f" Its digest is {info.digest[:12]}."
    if info.origin == "generated":
        lead += f" {GENERATED}"
    is_mixed = is_field(info) and not by_leaf.keys().isdisjoint(records.taxonomy.branch("active"))
    result = {"kind": "dataset", "config": info.name, "digest": info.digest, "medians": medians}
    blocks = attributed(with_origin(blocks, info.origin, is_mixed), info.name, "", COUNTERPARTS)
    return Report([Section(f"The {info.name} config", [lead], blocks)], [result])
