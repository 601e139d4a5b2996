"""Which labels of a ship config are background, and which passive leaf each of the others is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uabench_hf.dataset_scripts.ships.label_map import SHIPSEAR_CLASSES, LabelMap, is_background
from uabench_hf.dataset_scripts.ships.mappings import UA_BENCH_MAPPING, leaf_mapping
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.sheets import name_key
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.taxonomy import L1_NAMES, LEAVES, UA_BENCH, Leaf, Taxonomy

ACTIVE_LEAVES = tuple(leaf for leaf in LEAVES if leaf.l1 == "active")

# The last two are columns of the confusion matrix.
_TAKEN_NAMES = {*L1_NAMES, *(name_key(leaf.name) for leaf in ACTIVE_LEAVES), "invalid", "gated"}


@dataclass(frozen=True)
class FieldClasses:
    class_set: str | None
    taxonomy: Taxonomy
    leaf_of: dict[str, str]
    """By stored label. One that is absent is left out, or is background."""
    background: list[str]


def _background_labels(info: ConfigInfo, named: str | None) -> list[str]:
    if named is None:
        return list(filter(is_background, info.classes))
    found = [label for label in info.classes if name_key(label) == name_key(named)]
    if not found:
        raise unknown_name(f"class of {info.name}", named, info.classes)
    return found


def _in_words(label: str) -> str:
    return " ".join(label.replace("_", " ").split())


def _passive_leaf(name: str, members: Sequence[str]) -> Leaf:
    listed = ", ".join(map(_in_words, members))
    if len(name) == 1:  # as an option, a class such as ShipsEar's B would pass for a letter
        title = listed if len(listed) > 1 else f"class {name}"
    else:
        title = _in_words(name) if len(members) == 1 else f"{_in_words(name)} ({listed})"
    if len(name) == 1 or name_key(name) in _TAKEN_NAMES:
        name = f"class_{name}"
    return Leaf(name, "passive", "ship_noise", name, title[:1].upper() + title[1:])


def field_classes(
    info: ConfigInfo, class_set: str | Path | None, background: str | None
) -> FieldClasses:
    backgrounds = _background_labels(info, background)
    if class_set == UA_BENCH_MAPPING:
        mapped = leaf_mapping(info)
        leaf_of = {
            label: leaf for label, leaf in mapped.items() if leaf and label not in backgrounds
        }
        if not leaf_of:
            raise UABenchError(
                f"No class of {info.name} is one of UA-Bench's ship leaves: "
                f"{', '.join(UA_BENCH.branch('passive'))}. Leave --classes out to use its own."
            )
        return FieldClasses(UA_BENCH_MAPPING, UA_BENCH, leaf_of, backgrounds)
    if (
        class_set is not None
        and class_set not in SHIPSEAR_CLASSES
        and not Path(class_set).expanduser().is_file()
    ):
        known = [UA_BENCH_MAPPING, *SHIPSEAR_CLASSES]
        raise unknown_name("set of classes (it is not a file either)", str(class_set), known)
    chosen = LabelMap.of([info], class_set)
    leaves, leaf_of = [], {}
    for name in chosen.classes:
        if members := [label for label in chosen.members(name) if label not in backgrounds]:
            leaves.append(_passive_leaf(name, members))
            leaf_of |= dict.fromkeys(members, leaves[-1].name)
    try:
        taxonomy = Taxonomy((*ACTIVE_LEAVES, *leaves))
    except UABenchError as error:
        raise UABenchError(f"{error} Choose other classes of {info.name} with --classes.") from None
    return FieldClasses(None if class_set is None else chosen.name, taxonomy, leaf_of, backgrounds)
