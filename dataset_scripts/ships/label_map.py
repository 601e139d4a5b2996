"""The label map: which class, if any, each label of each config is."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from uabench_hf.dataset_scripts.ships import shipsear
from uabench_hf.dataset_scripts.ships.label_sheets import (
    classes_in_sheet,
    read_label_sheet,
    rows_for,
)
from uabench_hf.dataset_scripts.ships.library import label_key
from uabench_hf.dataset_scripts.ships.mappings import (
    DEFAULT_MAPPING,
    NAMED_MAPPINGS,
    ClassMapping,
    ConfigLabels,
    library_mapping,
    mapping_of,
    named_rows,
)
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.sheets import name_key
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import DatasetFolder

AUTO_MAPPING = "auto"
"""Every built-in mapping at once, and classes of the same name that no user excluded."""

_FIVE = {
    "A": ("dredger", "fishboat", "mussel_boat", "trawler", "tugboat"),
    "B": ("motorboat", "pilot_ship", "sailboat"),
    "C": ("passengers",),
    "D": ("ocean_liner", "roro"),
    "E": ("background",),
}
_NOT_IN_NINE = ("pilot_ship", "trawler", "tugboat")
SHIPSEAR_CLASSES = {
    "five": {label: name for name, labels in _FIVE.items() for label in labels},
    "nine": {label: label for label in shipsear.CLASSES if label not in _NOT_IN_NINE},
}

_BACKGROUND_NAMES = (
    *("background", "backgroundnoise", "ambient", "ambientnoise", "naturalambientnoise", "noise"),
    *("noship", "novessel", "noboat", "none", "quiet"),
)


def is_background(label: str) -> bool:
    """Whether a label's name says that it is the water's own sound."""
    return name_key(label) in _BACKGROUND_NAMES


class LabelMap(BaseModel):
    name: str = ""
    """Empty if each label is a class of its own."""
    configs: list[ConfigLabels]

    @classmethod
    def of(cls, infos: Sequence[ConfigInfo], classes: str | PathLike[str] | None = None) -> Self:
        """Return the map that `--classes` names: five, nine or a sheet. None joins by name."""
        own = cls(configs=list(map(ConfigLabels.of, infos)))
        if classes is None:
            return own._joined_by_name()
        if isinstance(classes, str) and classes in SHIPSEAR_CLASSES:
            for config in own.configs:
                if config.library != "shipsear":
                    raise UABenchError(
                        f"The classes `{classes}` are ShipsEar's, and {config.name} is not "
                        "ShipsEar. Give --classes a sheet with the columns label and class."
                    )
            return own.relabelled(classes, [SHIPSEAR_CLASSES[classes]] * len(infos))
        path = Path(classes).expanduser()
        if not path.is_file():
            raise unknown_name(
                "set of classes (it is not a file either)", str(path), SHIPSEAR_CLASSES
            )
        rows = read_label_sheet(path, "class")
        mappings = [
            classes_in_sheet(
                path, each.name, each.class_of, rows_for(rows, [each.library, each.name])
            )
            for each in own.configs
        ]
        listed = own.relabelled(f"file {path.name}", mappings)
        if len(listed.classes) < 2:
            raise UABenchError(
                f"{path} leaves fewer than two classes, so there is nothing to learn."
            )
        return listed

    @classmethod
    def of_library(cls, name: str, folder: DatasetFolder) -> Self:
        """Return the labels of a published library, which need not be imported, or of a config."""
        if labels := library_mapping(name):
            class_of = {label: label for label in labels}
            return cls(
                configs=[
                    ConfigLabels(name=name, library=name, origin="imported", class_of=class_of)
                ]
            )
        configs = {info.name: info for info in folder.index().configs if info.kind == "ships"}
        if name not in configs:
            libraries = dict.fromkeys(row.library for row in named_rows(DEFAULT_MAPPING))
            raise unknown_name("ship library or config", name, libraries | configs)
        return cls.of([configs[name]])

    def relabelled(self, name: str, mappings: Sequence[Mapping[str, str | None]]) -> Self:
        """Return a map of the same configs, with the classes that one mapping for each gives."""
        configs = [
            config.model_copy(update={"class_of": {k: to for k, to in mapping.items() if to}})
            for config, mapping in zip(self.configs, mappings, strict=True)
        ]
        return type(self)(name=name, configs=configs)

    def _joined_by_name(self) -> Self:
        keys = [set(map(label_key, config.class_of)) for config in self.configs]
        if len(keys) == 1:
            return self
        for at, config in enumerate(self.configs):
            if keys[at].isdisjoint(set().union(*keys[:at], *keys[at + 1 :])):
                raise UABenchError(
                    f"{config.name} has no label in common with the other configs. Give --classes "
                    "a sheet with the columns library, label and class."
                )
        spelling: dict[str, str] = {}
        mappings = [
            {label: spelling.setdefault(label_key(label), label) for label in config.class_of}
            for config in self.configs
        ]
        return self.relabelled("", mappings)

    @property
    def title(self) -> str:
        return "+".join(config.name for config in self.configs)

    @property
    def classes(self) -> list[str]:
        return list({name: None for config in self.configs for name in config.class_of.values()})

    def class_of(self, config_name: str) -> dict[str, str]:
        """Return the class of each label of a config, or nothing if the map lacks that config."""
        return next((each.class_of for each in self.configs if each.name == config_name), {})

    def members(self, name: str) -> list[str]:
        """Return the labels that make up a class."""
        pairs = (pair for config in self.configs for pair in config.class_of.items())
        return list({label: None for label, own in pairs if own == name})

    def shares_corpus(self, other: "LabelMap") -> bool:
        """Whether both have one config, or two splits of one library."""
        return any(
            ours.name == theirs.name or (ours.library == theirs.library and ours.origin != "user")
            for ours in self.configs
            for theirs in other.configs
        )

    def comparable_classes(self) -> list[str]:
        """Return the classes that a stored mapping of the user's does not exclude."""
        excluded = {label for config in self.configs for label in config.excluded}
        return [name for name in self.classes if name not in excluded]

    def shared(self, mapping: str) -> dict[str, str]:
        """Return the shared label of each class that has one. All its labels must agree."""
        meanings: dict[str, set[str | None]] = {name: set() for name in self.classes}
        for config in self.configs:
            merged: ClassMapping = {}
            for each in NAMED_MAPPINGS if mapping == AUTO_MAPPING else [mapping]:
                merged = {
                    label: to for label, to in mapping_of(config, each).items() if to
                } | merged
            for label, name in config.class_of.items():
                meanings[name].add(merged.get(label))
        return {name: to for name, (to, *others) in meanings.items() if to and not others}


def shared_labels(
    source: LabelMap, target: LabelMap, mapping: str
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the shared label of each class of the source, and of the target, that has one."""
    of_source, of_target = source.shared(mapping), target.shared(mapping)
    if mapping == AUTO_MAPPING:
        namesakes = {label_key(name): name for name in source.comparable_classes()}
        for name in target.comparable_classes():
            if namesake := namesakes.get(label_key(name)):
                shared = of_source.get(namesake) or of_target.get(name, name)
                of_source.setdefault(namesake, shared)
                of_target.setdefault(name, shared)
    return of_source, of_target


def mapping_title(mapping: str) -> str:
    """Name a mapping as a run records it, without a local path."""
    is_named = mapping == AUTO_MAPPING or mapping in NAMED_MAPPINGS
    return mapping if is_named else f"file {Path(mapping).name}"


class ClassNames:
    """Reads a class as people give it: by name, whatever its case or spaces, or by number."""

    def __init__(self, library: str, classes: list[str]) -> None:
        self._library, self._classes = library, classes
        self._by_key = {label_key(name): name for name in classes}
        # Where a class is called by a number, a position could be mistaken for it.
        if not any(key.isdigit() for key in self._by_key):
            self._by_key |= {str(at): name for at, name in enumerate(classes)}

    def resolve(self, text: str) -> str:
        if label_key(text) not in self._by_key:
            raise unknown_name(f"class of {self._library}", text, self._classes)
        return self._by_key[label_key(text)]
