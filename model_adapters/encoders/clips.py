"""Clips that are read only when they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar, overload

from uabench_hf.arrays import Audio

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False, repr=False)
class LazyClips(Sequence[Audio], Generic[Item]):
    read: Callable[[Item], Audio]
    items: Sequence[Item]

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, at: int) -> Audio: ...

    @overload
    def __getitem__(self, at: slice) -> Sequence[Audio]: ...

    def __getitem__(self, at: int | slice) -> Audio | Sequence[Audio]:
        if isinstance(at, slice):
            return replace(self, items=self.items[at])
        return self.read(self.items[at])
