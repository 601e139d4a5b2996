"""Segments as a lazy sequence of clips, with each encoder's values computed once and kept."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from uabench_hf.arrays import Audio, Floats
from uabench_hf.console import progress
from uabench_hf.files import cache_folder, check_free_space, exclusive, json_sha256
from uabench_hf.model import Examples
from uabench_hf.model_adapters.encoders.base import KnownEncoder, Values, embedded_batches
from uabench_hf.store.dataset_folder import SplitAudio, StoredConfig
from uabench_hf.store.ship_segments import decode_segments
from uabench_hf.tasks.classification.segments import Segment, read_segments

Change = Callable[[Audio, Segment], Audio]

_HEADER_BYTES = 8  # the number of values in a row


class SegmentClips(Sequence[Audio]):
    """Decodes a clip when it is asked for, and applies `change` if there is one."""

    def __init__(
        self, config: StoredConfig, segments: Sequence[Segment], change: Change | None = None
    ) -> None:
        self._config, self._segments, self._change = config, segments, change

    def __reduce__(self) -> tuple[Any, ...]:  # a DataLoader's workers open the files anew
        return type(self), (self._config, self._segments, self._change)

    @cached_property
    def _audio(self) -> dict[str, SplitAudio]:
        return {split: self._config.audio(split) for split in self._config.info.splits}

    def __len__(self) -> int:
        return len(self._segments)

    @overload
    def __getitem__(self, at: int) -> Audio: ...

    @overload
    def __getitem__(self, at: slice) -> Sequence[Audio]: ...

    def __getitem__(self, at: int | slice) -> Audio | Sequence[Audio]:
        if isinstance(at, slice):
            return type(self)(self._config, self._segments[at], self._change)
        segment = self._segments[at]
        flac = self._audio[segment.split][segment.row]
        [clip] = decode_segments([flac], [segment.gain], remove_dc=False)
        return self._change(clip, segment) if self._change else clip


class CachedClips(SegmentClips):
    """Unchanged clips, whose values are kept for each split in the assets cache."""

    def values(self, encoder: KnownEncoder) -> Values:
        splits = list(dict.fromkeys(segment.split for segment in self._segments))
        tables = [_split_values(self._config, split, encoder) for split in splits]
        starts = dict(zip(splits, np.cumsum([0, *map(len, tables)]).tolist(), strict=False))
        return Values(tables, np.array([starts[each.split] + each.row for each in self._segments]))


def examples_of(
    config: StoredConfig, segments: Sequence[Segment], classes: Sequence[str]
) -> Examples:
    """Return those of the segments that are of these classes."""
    numbers = {name: at for at, name in enumerate(classes)}
    kept = [segment for segment in segments if segment.label in numbers]
    labels = np.array([numbers[segment.label] for segment in kept], dtype=np.int64)
    return Examples(CachedClips(config, kept), labels, [each.group for each in kept], list(classes))


def cache_path(config: StoredConfig, split: str, encoder: KnownEncoder) -> Path:
    key = json_sha256([config.info.checksum, encoder.cache_key()])[:20]
    return cache_folder("values") / f"{config.info.name}-{split}-{key}.f32"


def _width_and_rows(path: Path) -> tuple[int, int]:
    if not path.exists() or path.stat().st_size < _HEADER_BYTES:
        return 0, 0
    width = int(np.fromfile(path, "<u8", 1)[0])
    return width, (path.stat().st_size - _HEADER_BYTES) // (4 * width) if width else 0


def _compute_values(config: StoredConfig, split: str, encoder: KnownEncoder, path: Path) -> None:
    partial, segments = path.with_suffix(".partial"), read_segments(config, [split])
    width, done = _width_and_rows(partial)  # of an attempt that was killed
    done = min(done, len(segments))
    left = len(segments) - done
    title = f"{encoder.name} on {config.info.name}, {split}"
    with partial.open("ab") as file, progress(None, title, left, "segment") as bar:
        file.truncate(_HEADER_BYTES + 4 * width * done if done else 0)
        batches = embedded_batches(SegmentClips(config, segments[done:]), encoder)
        for at, batch in enumerate(batches):
            if at == 0:
                needed_bytes = 4 * batch.shape[1] * left
                check_free_space(path.parent, needed_bytes, "values (HF_ASSETS_CACHE moves them)")
            if at == done == 0:
                file.write(np.array(batch.shape[1], "<u8").tobytes())
            file.write(np.ascontiguousarray(batch, "<f4").data)
            file.flush()
            bar.update(len(batch))
        os.fsync(file.fileno())
    partial.replace(path)


def _mapped(path: Path) -> Floats:
    width, rows = _width_and_rows(path)
    return np.memmap(path, "<f4", "r", _HEADER_BYTES, (rows, width))


def _split_values(config: StoredConfig, split: str, encoder: KnownEncoder) -> Floats:
    path = cache_path(config, split, encoder)
    clips = SegmentClips(config, read_segments(config, [split]))
    with exclusive(path.with_suffix(".lock"), path.name, wait_s=-1):
        if _width_and_rows(path)[1] != len(clips):
            _compute_values(config, split, encoder, path)
        # Also after computing, which may have gone on from another encoder's unfinished values.
        if not encoder.confirms(path.name, clips, _mapped(path)):
            _compute_values(config, split, encoder, path)
        return _mapped(path)
