"""Grouping recordings, and dealing the groups 70/15/15 into train, validation and test.

A split depends on the seed and on the groups' names and labels, and on nothing else.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from fractions import Fraction
from typing import Literal

from uabench_hf.acoustics.draws import Draws
from uabench_hf.dataset_scripts.ships.library import Recording, label_key
from uabench_hf.grouping import tied_groups

GroupBy = Literal["recording", "vessel", "day", "site"]

# Who is served first when groups are scarce.
_PRIORITY = ("train", "test", "validation")


def grouping_value(recording: Recording, group_by: GroupBy) -> str | None:
    """Return the vessel, day or site that ties a recording to others, where it is known."""
    facts = {"vessel": recording.vessel_id, "day": recording.day, "site": recording.site}
    return facts.get(group_by)


def in_several(placements: Iterable[tuple[str | None, str | None]]) -> list[str]:
    """Given names, each with a split, return in order those that are in more than one."""
    counts = Counter(name for name, _ in set(placements) if name)
    return sorted(name for name, count in counts.items() if count > 1)


def merge_groups(
    recordings: Sequence[Recording],
    group_by: GroupBy,
    same_audio: Iterable[tuple[str, Hashable]] = (),
) -> dict[str, str]:
    """Return the group of each recording_id.

    Recordings that share audio, given as (recording_id, fingerprint) pairs, are one group. So are
    those that share a vessel, day or site, when grouping by it; such a group is named after it.
    """
    names = [
        (recording.recording_id, f"{group_by} {value}")
        for recording in recordings
        if (value := grouping_value(recording, group_by))
    ]
    alone = [(each.recording_id, ("itself", each.recording_id)) for each in recordings]
    return tied_groups([*alone, *same_audio], names)


def quotas(groups: int) -> dict[str, int]:
    """Share out one class's groups: test gets one from two groups up, validation from three."""
    held_out = (3 * groups + 5) // 10
    test = max((held_out + 1) // 2, int(groups >= 2))
    validation = max(held_out // 2, int(groups >= 3))
    return {"train": groups - test - validation, "test": test, "validation": validation}


def deal(labels_of: Mapping[str, Set[str]], seed: int) -> dict[str, str]:
    """Return each group's split. Rare classes choose first, as a group may hold several."""
    groups_of: dict[str, list[str]] = defaultdict(list)
    for group in sorted(labels_of, key=lambda name: (Draws(seed, "split", name).uniform(), name)):
        for label in labels_of[group]:
            groups_of[label].append(group)
    quota = {label: quotas(len(groups)) for label, groups in groups_of.items()}
    dealt: Counter[tuple[str, str]] = Counter()

    def lack(label: str, split: str) -> Fraction:
        wanted = quota[label][split]
        return Fraction(wanted - dealt[label, split], max(wanted, 1))

    split_of: dict[str, str] = {}
    for label in sorted(groups_of, key=lambda label: (len(groups_of[label]), label)):
        for group in groups_of[label]:
            if group in split_of:
                continue
            need = {
                split: (
                    lack(label, split) == 1,
                    lack(label, split) > 0,
                    sum(lack(held, split) for held in labels_of[group]),
                )
                for split in _PRIORITY
            }
            split_of[group] = max(_PRIORITY, key=need.__getitem__)
            dealt.update((held, split_of[group]) for held in labels_of[group])
    return split_of


def split_recordings(
    recordings: Sequence[Recording], group_of: Mapping[str, str], seed: int
) -> dict[str, str]:
    """Return the split of each recording_id."""
    labels_of: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        labels_of[group_of[recording.recording_id]].add(label_key(recording.label))
    split_of = deal(labels_of, seed)
    return {item.recording_id: split_of[group_of[item.recording_id]] for item in recordings}
