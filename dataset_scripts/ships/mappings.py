"""Label mappings: which shared label, if any, each class of a config stands for.

The named mappings are in mappings.csv, with a reason for every choice.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from uabench_hf.console import warn
from uabench_hf.dataset_scripts.ships.label_sheets import (
    LabelRow,
    classes_in_sheet,
    read_label_sheet,
    rows_for,
)
from uabench_hf.dataset_scripts.ships.library import label_key
from uabench_hf.errors import nearest_hint, unknown_name
from uabench_hf.sheets import name_key, write_csv
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.taxonomy import UA_BENCH

DEFAULT_MAPPING = "paper"
NAMED_MAPPINGS = {
    "paper": ("passenger_ship", "small_fast_craft"),
    "wide": ("cargo", "tanker", "tug", "passenger"),
}
"""Each mapping's shared labels."""
UA_BENCH_MAPPING = "ua-bench"
"""To the dialogue's ship leaves, for field configs. It is no mapping between libraries."""

ClassMapping = dict[str, str | None]

_SAME_MEANING = {"passenger_ship": "passenger", "passenger": "passenger_ship"}
_SHARED_LABELS = [label for labels in NAMED_MAPPINGS.values() for label in labels]


class ConfigLabels(BaseModel):
    """A config's labels. A trained run keeps this, so that it can travel without the config."""

    name: str
    library: str
    origin: str
    class_of: dict[str, str]
    """The class of each label. A label that is absent is left out."""
    shared_labels: ClassMapping = {}
    """As the import stored them."""
    excluded: list[str] = []
    """The labels that the user's stored mapping keeps out of comparisons."""
    channel: int | None = None
    """The one that was imported, if not the mean of all."""

    @classmethod
    def of(cls, info: ConfigInfo) -> "ConfigLabels":
        """Return it with each label as a class of its own."""
        return cls(
            name=info.name,
            library=info.settings.get("library", info.name),
            origin=info.origin,
            class_of={label: label for label in info.classes},
            shared_labels=info.settings.get("shared_labels", {}),
            excluded=info.settings.get("excluded_classes", []),
            channel=info.settings.get("channel"),
        )


@cache
def named_rows(name: str) -> tuple[LabelRow, ...]:
    with Path(__file__).with_name("mappings.csv").open(encoding="utf-8", newline="") as file:
        return tuple(
            LabelRow(row["library"], row["label"], row["shared_label"] or None, row["reason"])
            for row in csv.DictReader(file)
            if row["mapping"] == name
        )


def library_mapping(library: str, name: str = DEFAULT_MAPPING) -> ClassMapping:
    """Return a published library's classes, in order, under a named mapping; else nothing."""
    return {row.label: row.shared_label for row in named_rows(name) if row.library == library}


def leaf_mapping(info: ConfigInfo) -> ClassMapping:
    """Return each class's ship leaf of UA-Bench: by mappings.csv, or else by being named as one."""
    listed = library_mapping(info.settings.get("library", ""), UA_BENCH_MAPPING)
    leaves = {name: UA_BENCH.find(name) for name in info.classes}
    named = {name: leaf.name for name, leaf in leaves.items() if leaf and leaf.l1 == "passive"}
    return {name: listed.get(name, named.get(name)) for name in info.classes}


@cache  # a command reads its mapping once for each pair of libraries
def _warn_if_misspelt(shared: str, path: Path) -> None:
    if shared not in _SHARED_LABELS and (hint := nearest_hint(shared, _SHARED_LABELS)):
        warn(f"{path}: no built-in mapping has the shared label {shared!r}.{hint}")


def _read_mapping(path: Path) -> list[LabelRow]:
    rows = read_label_sheet(path, "shared_label", _SHARED_LABELS)
    libraries_of = Counter(to for to, _ in {(row.shared_label, row.library) for row in rows})
    for shared, libraries in libraries_of.items():
        if shared and libraries == 1:  # one that joins two of the sheet's libraries is meant
            _warn_if_misspelt(shared, path)
    return rows


def own_mapping(path: Path, config_name: str, classes: Sequence[str]) -> ClassMapping:
    """Return a user's classes as their sheet maps them."""
    return classes_in_sheet(
        path, config_name, classes, rows_for(_read_mapping(path), [config_name])
    )


def _within(config: ConfigLabels, shared_labels: Set[str | None]) -> ClassMapping:
    """Map each label to whichever of these shared labels it is known to stand for."""
    known = [
        *(library_mapping(config.library, name) for name in NAMED_MAPPINGS),
        config.shared_labels,
    ]
    mapping: ClassMapping = {}
    for name in config.class_of:
        meanings = [label for source in known if (label := source.get(name))]
        meanings += [_SAME_MEANING[label] for label in meanings if label in _SAME_MEANING]
        mapping[name] = next((label for label in meanings if label in shared_labels), None)
    return mapping


def mapping_of(config: ConfigLabels, name_or_path: str | Path = DEFAULT_MAPPING) -> ClassMapping:
    """Return each label's shared label, or None, under a named mapping or a user's sheet.

    A label that the sheet does not mention keeps its built-in shared label if the sheet uses that,
    so a sheet of one's own labels is enough to compare with the libraries.
    """
    path = Path(name_or_path).expanduser()
    if name_or_path in NAMED_MAPPINGS:
        return _within(config, set(NAMED_MAPPINGS[str(name_or_path)]))
    if not path.exists():
        raise unknown_name("mapping (it is not a file either)", str(path), NAMED_MAPPINGS)
    every_row = _read_mapping(path)
    rows = rows_for(every_row, [config.library, config.name])
    listed = [label for label in config.class_of if label_key(label) in rows]
    needed = list(config.class_of) if listed and config.origin == "user" else listed
    built_in = _within(config, {row.shared_label for row in every_row})
    return built_in | classes_in_sheet(path, config.name, needed, rows)


def coverage_of(info: ConfigInfo, name_or_path: str | Path = DEFAULT_MAPPING) -> float | None:
    """Return the fraction of test segments that have a shared label, or None without a test."""
    counts: dict[str, int] = info.statistics["segments"]["test"]
    mapping = mapping_of(ConfigLabels.of(info), name_or_path)
    mapped = sum(count for name, count in counts.items() if mapping[name])
    return mapped / sum(counts.values()) if any(counts.values()) else None


def propose_mapping(classes: Sequence[str]) -> ClassMapping:
    """Map the labels that are named as a shared label or as a library's class. Guess no more."""
    meanings: dict[str, set[str]] = defaultdict(set)
    for name in NAMED_MAPPINGS:
        for row in named_rows(name):
            if row.shared_label:
                for spelling in (row.label, row.shared_label):
                    meanings[name_key(spelling)].add(row.shared_label)
    return {name: max(meanings[name_key(name)], key=len, default=None) for name in classes}


def write_mapping(path: Path, mapping: ClassMapping) -> None:
    choices = [*NAMED_MAPPINGS["paper"], *NAMED_MAPPINGS["wide"][:-1]]
    advice = f"Left out of comparisons. To include it, enter one of: {' / '.join(choices)}"
    rows = [
        (name, shared, "Matched by name" if shared else advice) for name, shared in mapping.items()
    ]
    write_csv(path, ("label", "shared_label", "note"), rows)
