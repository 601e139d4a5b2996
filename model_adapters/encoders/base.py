"""What every encoder that a probe is given can do, and getting its values for some clips."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import joblib
import numpy as np

from uabench_hf.acoustics.front_end import PAPER_FRONT_END
from uabench_hf.acoustics.logmel import SEGMENT_SAMPLES
from uabench_hf.arrays import Audio, Floats, Ints
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.parallel import read_ahead

MAX_VALUES = 10_000
"""For a probe, whose fit holds a square matrix of this side."""

_BLOCK_ROWS = 256
_MOST_SEGMENTS_OF_A_CLIP = 8


class KnownEncoder(ABC):
    """A built-in encoder, or a user's behind its guard."""

    name: str
    batch_size = 32
    is_thread_safe = False
    """If so, batches run on all cores at once. torch spreads each batch by itself."""
    needs_sample_rate = SAMPLE_RATE_HZ
    needs_segment_seconds: float | None = PAPER_FRONT_END.segment_s
    """A ship segment of another length is given to it in pieces of this length."""
    hears_any_band = False
    """Whether its values still mean something for audio that is played slower or faster."""

    @abstractmethod
    def embed(self, clips: Sequence[Audio]) -> Floats: ...

    @abstractmethod
    def identity(self) -> dict[str, Any]: ...

    def cache_key(self) -> Any:
        return self.identity()

    def response(self) -> list[float]:
        """Sum up what it makes of test signals, if its identity does not decide its values."""
        return []


@dataclass(frozen=True)
class Values:
    """Some rows of tables that follow each other, and that usually lie on disk."""

    tables: Sequence[Floats]
    rows: Ints

    @classmethod
    def of(cls, table: Floats) -> "Values":
        return cls([table], np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return int(self.tables[0].shape[1])

    def take(self, positions: Ints | slice) -> "Values":
        return Values(self.tables, self.rows[positions])

    def divided(self, parts: int) -> "Values":
        """Cut each row into this many rows."""
        tables = [table.reshape(len(table) * parts, -1) for table in self.tables]
        return Values(tables, (self.rows[:, None] * parts + np.arange(parts)).ravel())

    def read(self) -> Floats:
        values, start = np.empty((len(self), self.width), np.float32), 0
        for table in self.tables:
            is_here = (start <= self.rows) & (self.rows < start + len(table))
            values[is_here] = table[self.rows[is_here] - start]
            start += len(table)
        return values

    def blocks(self) -> Iterator[Floats]:
        for start in range(0, len(self), _BLOCK_ROWS):
            yield self.take(slice(start, start + _BLOCK_ROWS)).read()


@runtime_checkable
class CachingClips(Protocol):
    """Clips whose owner keeps encoders' values, so that a classifier need not know where."""

    def values(self, encoder: KnownEncoder) -> Values: ...


def embedded_batches(clips: Sequence[Audio], encoder: KnownEncoder) -> Iterator[Floats]:
    def read(start: int) -> list[Audio]:
        return [clips[at] for at in range(start, min(start + encoder.batch_size, len(clips)))]

    starts = range(0, len(clips), encoder.batch_size)
    if encoder.is_thread_safe and len(starts) > 1:
        return read_ahead(lambda start: encoder.embed(read(start)), starts, joblib.cpu_count())
    return map(encoder.embed, read_ahead(read, starts))


def values_of(clips: Sequence[Audio], encoder: KnownEncoder) -> Values:
    if isinstance(clips, CachingClips):
        return clips.values(encoder)
    return Values.of(np.concatenate(list(embedded_batches(clips, encoder))))


def segments_of(
    clip: Audio, samples: int = SEGMENT_SAMPLES, most: int | None = _MOST_SEGMENTS_OF_A_CLIP
) -> Audio:
    """Return (n, samples): segments spread over a clip, or a short one reflected."""
    if len(clip) <= samples:
        return np.pad(clip, (0, samples - len(clip)), "reflect")[None]
    covering = -(-len(clip) // samples)
    starts = np.linspace(0, len(clip) - samples, min(covering, most or covering)).astype(int)
    return np.stack([clip[start : start + samples] for start in starts])


def mean_over_segments(clips: Sequence[Audio], describe: Callable[[Audio], Floats]) -> Floats:
    """Apply a description of 3 s segments to clips of any length."""
    segments = [segments_of(clip) for clip in clips]
    counts = np.array([len(each) for each in segments])
    totals = np.add.reduceat(describe(np.concatenate(segments)), np.cumsum(counts) - counts)
    return (totals / counts[:, None]).astype(np.float32)
