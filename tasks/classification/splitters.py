"""Splitters: functions from labelled sources and a seed to partitions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from uabench_hf.acoustics.draws import Draws
from uabench_hf.dataset_scripts.ships.published_splits import published_split, published_splits
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.tasks.classification.folds import assign_folds
from uabench_hf.tasks.classification.segments import Segment, check_has_split
from uabench_hf.tasks.classification.sources import Sources, Unit, is_known

MAX_HELD_OUT_GROUPS = 1_000


@dataclass(frozen=True)
class Partition:
    train: Sequence[Segment]
    test: Sequence[Segment]
    validation: Sequence[Segment] | None = None
    """If None, training groups are set aside for a model that needs some."""
    unlabelled: Sequence[Segment] = ()
    """What a model adapts to. By default it is the tested audio itself."""
    fold: int | None = None


Splitter = Callable[[Sources, int], list[Partition]]


def in_split(sources: Sources, split: str, config: str | None = None) -> list[Segment]:
    """Return a frozen split's segments, of one config or of all."""
    return [s for s in sources.segments if s.split == split and config in (None, s.config)]


def frozen_split(sources: Sources, seed: int) -> list[Partition]:
    for info in sources.infos:
        for split in ("train", "test"):
            check_has_split(info, split)
    train, test = in_split(sources, "train"), in_split(sources, "test")
    return [Partition(train, test, validation=in_split(sources, "validation"))]


def train_on_all(sources: Sources, seed: int) -> list[Partition]:
    """For a model of everything, to use later."""
    return [Partition(sources.segments, test=[])]


def only_test(sources: Sources, seed: int) -> list[Partition]:
    """For a model that is fitted already."""
    return [Partition([], sources.segments, validation=[])]


@dataclass(frozen=True)
class Published:
    name: str

    def __call__(self, sources: Sources, seed: int) -> list[Partition]:
        [is_test, *_] = [published_split(info, self.name).is_test for info in sources.infos]
        train = [each for each in sources.segments if not is_test(each.recording)]
        return [Partition(train, [each for each in sources.segments if is_test(each.recording)])]


@dataclass(frozen=True)
class Folds:
    """Each group is tested once. "all" leaves each group out in turn.

    A recording whose `unit` is unknown could be any fold's vessel, day or site, so it is in none.
    """

    count: int | Literal["all"]
    unit: Unit = "recording"

    def __call__(self, sources: Sources, seed: int) -> list[Partition]:
        segments = [each for each in sources.segments if is_known(each, self.unit)]
        groups = [each.group for each in segments]
        if self.count == "all":
            numbers = {group: at for at, group in enumerate(sorted(set(groups)))}
            check_limit("--folds all", len(numbers), MAX_HELD_OUT_GROUPS, "groups")
            folds = [numbers[group] for group in groups]
        else:
            folds = assign_folds([s.label for s in segments], groups, self.count, seed).tolist()
        return [
            Partition(
                train=[each for each, own in zip(segments, folds, strict=True) if own != fold],
                test=[each for each, own in zip(segments, folds, strict=True) if own == fold],
                fold=fold,
            )
            for fold in sorted(set(folds))
        ]


@dataclass(frozen=True)
class SegmentsAtRandom:
    """Folds that ignore recordings. They leak, and are there only to show what that is worth."""

    count: int

    def __call__(self, sources: Sources, seed: int) -> list[Partition]:
        def own_group(segment: Segment, name: str) -> Segment:
            prefix = f"{segment.config}/" if len(sources.configs) > 1 else ""
            return replace(segment, group=prefix + name)

        apart = sources.only(own_group(each, each.id) for each in sources.segments)
        return [
            replace(partition, test=[own_group(each, each.recording) for each in partition.test])
            for partition in Folds(self.count)(apart, seed)
        ]


@dataclass(frozen=True)
class OtherConfig:
    """Train on one config's frozen split, and test on another's."""

    source: str
    target: str
    needs_validation: bool

    def __call__(self, sources: Sources, seed: int) -> list[Partition]:
        def part(config: str, split: str) -> list[Segment]:
            check_has_split(sources.configs[config].info, split)
            if segments := in_split(sources, split, config):
                return segments
            raise UABenchError(f"The {split} split of {config} has no segment of a shared class.")

        train, validation = part(self.source, "train"), in_split(sources, "validation", self.source)
        if self.needs_validation:
            validation = part(self.source, "validation")
        test, unlabelled = part(self.target, "test"), part(self.target, "train")
        return [Partition(train, test, validation, unlabelled)]


@dataclass(frozen=True)
class Shots:
    """Train on the other configs and on `count` recordings a class of the target. Test the rest.

    A larger count adds to the recordings of the same draw.
    """

    target: str
    count: int
    draw: int
    uses_source: bool = True

    def __call__(self, sources: Sources, seed: int) -> list[Partition]:
        target = [each for each in sources.segments if each.config == self.target]
        recordings: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for each in target:
            recordings[each.label][each.group].add(each.recording)
        chosen: dict[str, str] = {}
        for label, by_group in sorted(recordings.items()):
            if self.count and len(by_group) <= self.count:
                raise UABenchError(
                    f"--shots {self.count} needs {self.count + 1} independent recordings of each "
                    f"class, so that one is left to test. {self.target} has {len(by_group)} of "
                    f"{label}."
                )
            draws = Draws(seed, "shots", self.draw, label)
            for group in draws.shuffled(sorted(by_group))[: self.count]:
                recording = Draws(seed, "shot", self.draw, group).choice(sorted(by_group[group]))
                chosen[recording] = group
        source = [each for each in sources.segments if each.config != self.target]
        shots, used = [each for each in target if each.recording in chosen], set(chosen.values())
        test = [each for each in target if each.group not in used]
        if untested := recordings.keys() - {each.label for each in test}:
            raise UABenchError(
                f"--shots {self.count} leaves no recording of {min(untested)} to test in "
                f"{self.target}, whose recordings hold several classes. Ask for fewer."
            )
        return [Partition([*source, *shots] if self.uses_source else shots, test)]


SPLITTERS: dict[str, Splitter] = {name: Published(name) for name in published_splits()}
"""What each name of `--split` stands for."""
