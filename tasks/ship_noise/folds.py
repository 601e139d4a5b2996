"""Dealing whole groups into folds, so that no model is tested on a group that it was trained on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uabench_hf import defaults
from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Ints
from uabench_hf.dataset_scripts.ships.library import Recording
from uabench_hf.dataset_scripts.ships.splits import GroupBy, merge_groups
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.tasks.classification.segments import Segment

FOLDS = 5
GROUPINGS: tuple[GroupBy, ...] = ("recording", "vessel", "day")

_VALIDATION_PARTS = 6


@dataclass(frozen=True)
class Partition:
    train: Sequence[Segment]
    validation: Sequence[Segment]
    test: Sequence[Segment]
    fold: int | None = None


def fact_of(segment: Segment, group_by: GroupBy) -> str | None:
    return {"recording": segment.recording, "vessel": segment.vessel, "day": segment.day}[group_by]


def grouping_for(info: ConfigInfo, group_by: str | None) -> GroupBy:
    """Return what is held out whole. A stricter import cannot be undone."""
    wanted = info.settings["group_by"] if group_by in (None, "recording") else group_by
    for name in GROUPINGS:
        if name == wanted:
            return name
    raise unknown_name("grouping", str(wanted), GROUPINGS)


def regrouped(segments: Sequence[Segment], group_by: GroupBy, config_name: str) -> list[Segment]:
    """Join the groups that share a vessel or a day. What is together already stays so."""
    if not any(fact_of(segment, group_by) for segment in segments):
        raise UABenchError(
            f"{config_name} does not say which {group_by} any recording is of. Import it from a "
            f"sheet with a {group_by} column."
        )
    facts = {(each.recording, each.vessel, each.day, each.group) for each in segments}
    recordings = [
        Recording(key, Path(), "", vessel_id=ship, day=day) for key, ship, day, _ in facts
    ]
    ties = [(key, ("group", group)) for key, *_, group in facts]
    group_of = merge_groups(recordings, group_by, ties)
    return [replace(segment, group=group_of[segment.recording]) for segment in segments]


def assign_folds(
    labels: Sequence[str], groups: Sequence[str], folds: int = FOLDS, seed: object = defaults.SEED
) -> Ints:
    """Deal groups to folds, class by class. A group of several classes counts as its rarest."""
    labels_of: dict[str, set[str]] = defaultdict(set)
    for label, group in zip(labels, groups, strict=True):
        labels_of[group].add(label)
    spread = Counter(label for held in labels_of.values() for label in held)
    # The default seed stays out of the key, which keeps the folds of stored assessments.
    key = ("fold",) if seed == defaults.SEED else ("fold", seed)

    def place(group: str) -> tuple[tuple[int, str], float]:
        rarest = min((spread[label], label) for label in labels_of[group])
        return rarest, Draws(*key, group).uniform()

    fold_of = {group: at % folds for at, group in enumerate(sorted(labels_of, key=place))}
    return np.array([fold_of[group] for group in groups])


def _dealt(segments: Sequence[Segment], folds: int, seed: object) -> list[int]:
    labels, groups = [each.label for each in segments], [each.group for each in segments]
    return assign_folds(labels, groups, folds, seed).tolist()


def with_validation(partition: Partition, seed: int) -> Partition:
    """Set aside about a sixth of the training groups, but never a class's last one."""
    train = partition.train
    labels_of: dict[str, set[str]] = defaultdict(set)
    for segment in train:
        labels_of[segment.group].add(segment.label)
    groups_left = Counter(label for held in labels_of.values() for label in held)
    parts = _dealt(train, _VALIDATION_PARTS, f"validation {seed}")
    ranked = sorted({(part, each.group) for part, each in zip(parts, train, strict=True)})
    chosen: set[str] = set()
    for _, group in ranked:
        is_spare = all(groups_left[label] > 1 for label in labels_of[group])
        if is_spare and len(chosen) * _VALIDATION_PARTS < len(labels_of):
            chosen.add(group)
            groups_left.subtract(labels_of[group])
    return replace(
        partition,
        train=[each for each in train if each.group not in chosen],
        validation=[each for each in train if each.group in chosen],
    )


def fold_partitions(segments: Sequence[Segment], folds: int, seed: int) -> list[Partition]:
    dealt = list(zip(segments, _dealt(segments, folds, seed), strict=True))
    return [
        Partition(
            train=[segment for segment, own in dealt if own != fold],
            validation=[],
            test=[segment for segment, own in dealt if own == fold],
            fold=fold,
        )
        for fold in sorted({own for _, own in dealt})
    ]
