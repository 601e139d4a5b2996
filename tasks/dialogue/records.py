"""The records of one split of a dialogue config, with their audio on demand."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import TypeVar

import pyarrow as pa

from uabench_hf.acoustics.audio import decode
from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio
from uabench_hf.grouping import by_key
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig
from uabench_hf.store.dialogue_columns import STRATA, taxonomy_of
from uabench_hf.taxonomy import L3_NAMES

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Record:
    position: int
    id: str
    source_id: str
    leaf: str
    frames: int

    @property
    def row_id(self) -> str:
        return self.id

    @property
    def label(self) -> str:
        """The right answer."""
        return self.leaf


class Records:
    def __init__(self, config: StoredConfig, split: str) -> None:
        self._config, self._split = config, split
        self.taxonomy = taxonomy_of(config.info)
        self._clips = config.audio(split)
        table = config.table(split, ["id", "source_id", "l3", "frames"])
        columns = zip(*table.to_pydict().values(), strict=True)
        self.all = [
            Record(position, record_id, source_id, self.taxonomy.names[l3], frames)
            for position, (record_id, source_id, l3, frames) in enumerate(columns)
        ]

    @cached_property
    def by_id(self) -> dict[str, Record]:
        return {record.id: record for record in self.all}

    @cached_property
    def _texts(self) -> pa.Table:
        """They stay in Arrow: as Python strings, a training split's would take a gigabyte."""
        return self._config.table(self._split, ["questions", "answers"])

    @cached_property
    def _strata(self) -> dict[str, list[float | None]]:
        return self._config.table(self._split, list(STRATA)).to_pydict()

    def questions(self, record: Record) -> list[str]:
        return self._texts["questions"][record.position].as_py()

    def answers(self, record: Record) -> list[str]:
        """Return the reference answers, whose letters are those of the stored questions."""
        return self._texts["answers"][record.position].as_py()

    def strata(self, record: Record) -> dict[str, float | None]:
        return {name: self._strata[name][record.position] for name in STRATA}

    def audio(self, record: Record) -> Audio:
        """Decode the stored clip or, for an index, render it."""
        if self._config.info.has_audio:
            return decode(self._clips[record.position])
        from uabench_hf.dataset_scripts.synthetic.corpus import Corpus  # imports numba

        return Corpus.of(self._config.info).clip(record.id)


def config_with_digest(folder: DatasetFolder, digest: str, split: str) -> StoredConfig | None:
    """Return the very config that a run read, under any name, if the folder has it."""
    found = (each for each in folder.index().configs if each.digest == digest)
    return next((StoredConfig(folder, info) for info in found if split in info.splits), None)


def from_each_in_turn(queues: Iterable[Iterable[Item]]) -> list[Item]:
    """Return the first item of every queue, then the second of every queue, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*queues)) if item is not None]


def varied(items: Iterable[Item], kind_of: Callable[[Item], Hashable]) -> list[Item]:
    """Return the items with one of each kind first, then a second of each, and so on."""
    return from_each_in_turn(by_key(items, kind_of).values())


def balanced_subset(records: Sequence[Record], size: int) -> list[Record]:
    """Take records from each leaf in turn, in a fixed random order, so larger subsets nest."""
    shuffled = sorted(records, key=lambda record: Draws("subset", record.id).uniform())
    by_leaf = by_key(shuffled, lambda record: record.leaf)
    leaves = [*L3_NAMES, *sorted(by_leaf.keys() - set(L3_NAMES))]
    return from_each_in_turn(by_leaf.get(leaf, []) for leaf in leaves)[:size]
