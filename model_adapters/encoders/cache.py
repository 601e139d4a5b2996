"""The cache of encoder values, keyed by audio, condition and encoder.

A shelf holds the clips of one config under one condition. For each encoder it has two files that
only grow: rows of values, and the key of each row. A key is written after its row is on the disk,
so a kill loses only the last few rows.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from uabench_hf.arrays import Audio, Floats, Ints
from uabench_hf.console import progress
from uabench_hf.files import cache_folder, check_free_space, exclusive, json_sha256
from uabench_hf.model_adapters.encoders.base import KnownEncoder, Values, embedded_batches
from uabench_hf.model_adapters.encoders.clips import Item, LazyClips
from uabench_hf.model_adapters.guards import is_unchanged

_HEADER_BYTES = 8  # the number of values in a row
_KEY_BYTES = 8
_BATCHES_PER_WRITE = 8
_CLIPS_ASKED_AGAIN = 3

_confirmed: WeakKeyDictionary[KnownEncoder, set[Path]] = WeakKeyDictionary()


class Address(NamedTuple):
    shelf: str
    name: str
    """Of the clip, on its shelf."""


class _Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._values, self._keys = folder / "values.f32", folder / "keys.u64"

    def table(self) -> Floats:
        if not self._keys.exists() or not self._values.exists():
            return np.empty((0, 0), np.float32)
        width = int(np.fromfile(self._values, "<u8", 1).sum())
        whole_rows = (self._values.stat().st_size - _HEADER_BYTES) // (4 * width) if width else 0
        if not (count := min(whole_rows, self._keys.stat().st_size // _KEY_BYTES)):
            return np.empty((0, 0), np.float32)
        return np.memmap(self._values, "<f4", "r", _HEADER_BYTES, (count, width))

    def rows_of(self, keys: Ints) -> Ints:
        """Return each key's row, or -1."""
        if not (count := len(self.table())):
            return np.full(len(keys), -1)
        stored = np.fromfile(self._keys, "<u8", count)
        order = np.argsort(stored)
        nearest = order[np.searchsorted(stored, keys, sorter=order) % count]
        return np.where(stored[nearest] == keys, nearest, -1)

    def append(self, keys: Ints, rows: Floats) -> None:
        count, width = len(self.table()), rows.shape[1]
        with self._values.open("ab") as values, self._keys.open("ab") as stored_keys:
            stored_keys.truncate(_KEY_BYTES * count)  # a killed writer may have left torn ends
            values.truncate(_HEADER_BYTES + 4 * width * count if count else 0)
            if not count:
                values.write(np.array(width, "<u8").tobytes())
            values.write(np.ascontiguousarray(rows, "<f4").data)
            values.flush()
            os.fsync(values.fileno())
            stored_keys.write(keys.tobytes())

    def clear(self) -> None:
        self._keys.unlink(missing_ok=True)
        self._values.unlink(missing_ok=True)


def _keys_of(names: Iterable[str]) -> Ints:
    digests = (hashlib.blake2b(name.encode(), digest_size=_KEY_BYTES).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def _forget_if_changed(
    shelf: _Shelf, keys: Ints, clips: Sequence[Audio], encoder: KnownEncoder
) -> None:
    """Code in another file, or weights on disk, can change and leave every key as it was."""
    confirmed = _confirmed.setdefault(encoder, set())
    if shelf.folder in confirmed:
        return
    rows = shelf.rows_of(keys)
    if len(known := np.flatnonzero(rows >= 0)):
        asked = np.unique(known[np.linspace(0, len(known) - 1, _CLIPS_ASKED_AGAIN).astype(int)])
        fresh = encoder.embed([clips[at] for at in asked.tolist()])
        if not is_unchanged(shelf.table()[rows[asked]], fresh):
            shelf.clear()
    if len(known) or not len(shelf.table()):
        confirmed.add(shelf.folder)


def _cached_values(
    shelf_name: str, names: Sequence[str], clips: Sequence[Audio], encoder: KnownEncoder
) -> tuple[Floats, Ints]:
    """Return the shelf's table and each clip's row in it, computing the rows that it lacks."""
    shelf = _Shelf(cache_folder("values") / json_sha256([shelf_name, encoder.cache_key()])[:20])
    keys = _keys_of(names)
    with exclusive(shelf.folder / ".lock", "cached values", wait_s=-1):
        _forget_if_changed(shelf, keys, clips, encoder)
        missing = np.flatnonzero(shelf.rows_of(keys) < 0)
        if len(missing):
            batches = iter(
                embedded_batches(LazyClips(clips.__getitem__, missing.tolist()), encoder)
            )
            with progress(None, encoder.name, len(missing), "clip") as bar:
                while chunk := list(islice(batches, _BATCHES_PER_WRITE)):
                    rows = np.concatenate(chunk)
                    needed_bytes = 4 * rows.shape[1] * len(missing)
                    check_free_space(
                        shelf.folder, needed_bytes, "values (HF_ASSETS_CACHE moves them)"
                    )
                    shelf.append(keys[missing[: len(rows)]], rows)
                    missing = missing[len(rows) :]
                    bar.update(len(rows))
        return shelf.table(), shelf.rows_of(keys)


@dataclass(frozen=True, eq=False, repr=False)
class CachedClips(LazyClips[Item]):
    """Clips that have an address, under which each encoder's values are computed only once."""

    address: Callable[[Item], Address]

    def values(self, encoder: KnownEncoder) -> Values:
        names_on: dict[str, dict[int, str]] = defaultdict(dict)
        for at, (shelf, name) in enumerate(map(self.address, self.items)):
            names_on[shelf][at] = name
        tables: list[Floats] = []
        rows = np.empty(len(self), np.int64)
        for shelf, names in names_on.items():
            clips = LazyClips(self.read, [self.items[at] for at in names])
            table, own_rows = _cached_values(shelf, list(names.values()), clips, encoder)
            rows[list(names)] = sum(map(len, tables)) + own_rows
            tables.append(table)
        return Values(tables, rows)
