"""Dealing whole groups into folds, and setting some aside for validation."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from uabench_hf import defaults
from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Ints

FOLDS = 5

_VALIDATION_PARTS = 6

Label = TypeVar("Label", bound=Hashable)


def _labels_by_group(labels: Iterable[Label], groups: Iterable[str]) -> dict[str, set[Label]]:
    labels_of: dict[str, set[Label]] = defaultdict(set)
    for label, group in zip(labels, groups, strict=True):
        labels_of[group].add(label)
    return labels_of


def assign_folds(
    labels: Sequence[str], groups: Sequence[str], folds: int = FOLDS, seed: object = defaults.SEED
) -> Ints:
    """Deal groups to folds, class by class. A group of several classes counts as its rarest."""
    labels_of = _labels_by_group(labels, groups)
    spread = Counter(label for held in labels_of.values() for label in held)
    # The default seed's key is fixed, since stored runs and published figures rest on its folds.
    key = ("fold",) if seed == defaults.SEED else ("fold", seed)

    def place(group: str) -> tuple[tuple[int, str], float]:
        rarest = min((spread[label], label) for label in labels_of[group])
        return rarest, Draws(*key, group).uniform()

    fold_of = {group: at % folds for at, group in enumerate(sorted(labels_of, key=place))}
    return np.array([fold_of[group] for group in groups])


def spare_groups(
    labels: Iterable[Label], groups: Iterable[str], candidates: Iterable[str]
) -> list[str]:
    """Return the candidates that can be set aside in turn, leaving every class one to train on."""
    labels_of, spare = _labels_by_group(labels, groups), []
    groups_left = Counter(label for held in labels_of.values() for label in held)
    for group in dict.fromkeys(candidates):
        if all(groups_left[label] > 1 for label in labels_of[group]):
            spare.append(group)
            groups_left.subtract(labels_of[group])
    return spare


def validation_groups(labels: Sequence[str], groups: Sequence[str], seed: int) -> set[str]:
    """Choose about a sixth of the groups."""
    parts = assign_folds(labels, groups, _VALIDATION_PARTS, f"validation {seed}").tolist()
    ranked = [group for _, group in sorted(set(zip(parts, groups, strict=True)))]
    return set(spare_groups(labels, groups, ranked)[: -(-len(ranked) // _VALIDATION_PARTS)])
