"""Reading recordings as batches of 3 s windows. Each batch is read alone, so any thread can."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uabench_hf.acoustics.logmel import SEGMENT_HOP_SAMPLES, SEGMENT_SAMPLES
from uabench_hf.acoustics.recordings import (
    AudioFile,
    cut_segments,
    resampled_length,
    segment_count,
    stream_16k,
    stream_mono,
)
from uabench_hf.arrays import Audio
from uabench_hf.files import json_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.base import KnownEncoder, Values
from uabench_hf.tasks.classification.segments import SEGMENT_S

HOP_S = SEGMENT_HOP_SAMPLES / SAMPLE_RATE_HZ

_BATCH_WINDOWS = 32  # even, so that a batch starts on a whole second: a sample at every rate
_BATCH_SAMPLES = (_BATCH_WINDOWS - 1) * SEGMENT_HOP_SAMPLES + SEGMENT_SAMPLES
_BATCH_S = _BATCH_SAMPLES / SAMPLE_RATE_HZ
_RESAMPLER_MARGIN_S = 2


def window_count(file: AudioFile) -> int:
    return segment_count(resampled_length(file.frames, file.rate_hz))


class Windows(list[Audio]):
    """Clips that keep each encoder's values, so that a model and the novelty test share them."""

    def __init__(self, clips: list[Audio], encoders: dict[str, KnownEncoder]) -> None:
        super().__init__(clips)
        self._encoders = encoders
        self._values: dict[str, Values] = {}

    def _embedded(self, encoder: KnownEncoder) -> Values:
        size = encoder.batch_size
        parts = [encoder.embed(self[at : at + size]) for at in range(0, len(self), size)]
        return Values.of(np.concatenate(parts))

    def values(self, encoder: KnownEncoder) -> Values:
        if not encoder.is_thread_safe:
            return self._embedded(encoder)
        key = json_sha256(encoder.cache_key())
        if key not in self._values:
            self._encoders[key] = encoder
            self._values[key] = self._embedded(encoder)
        return self._values[key]


@dataclass(frozen=True)
class Batch:
    is_dead: NDArray[np.bool_]
    """For each window, whether its samples never change."""
    live: Windows
    """The others."""


def batch_starts(file: AudioFile) -> range:
    """Return the number of each batch's first window."""
    return range(0, window_count(file), _BATCH_WINDOWS)


class BatchReader:
    """Also applies the thread-safe encoders that were asked for on earlier batches.

    So the costly part of `quick` or `probe:acoustic` runs on every core, while the model itself,
    which may be a user's class or hold a GPU, is only ever called by one thread.
    """

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._encoders: dict[str, KnownEncoder] = {}

    def _clips(self, file: AudioFile, start_s: int) -> Iterator[Audio]:
        lead_s = min(start_s, _RESAMPLER_MARGIN_S)
        span = _frames(file, start_s - lead_s, start_s + _BATCH_S + _RESAMPLER_MARGIN_S)
        resampled = np.concatenate(list(stream_16k(file, self._channel, span)))
        left = resampled_length(file.frames, file.rate_hz) - start_s * SAMPLE_RATE_HZ
        # The length of a part may be rounded to one sample less than that of the whole.
        samples = np.pad(resampled, (0, 1))[lead_s * SAMPLE_RATE_HZ :][: min(left, _BATCH_SAMPLES)]
        return (segment.samples for segment in cut_segments([samples]))

    def _is_dead(self, file: AudioFile, start_s: float, clip: Audio) -> bool:
        # Resampling adds ripple to a DC offset, and rings at its ends. So a window that is mostly
        # level is read again at the file's own rate.
        low, middle, high = np.sort(clip[::100])[[120, 240, 360]]
        if high - low > 0.01 * abs(middle):
            return False
        blocks = stream_mono(file, self._channel, _frames(file, start_s, start_s + SEGMENT_S))
        extremes = [(block.min(), block.max()) for block in blocks]
        return bool(np.ptp(extremes) == 0)

    def read(self, file: AudioFile, first_window: int) -> Batch:
        start_s = round(first_window * HOP_S)
        clips = list(self._clips(file, start_s))
        is_dead = [self._is_dead(file, start_s + at * HOP_S, clip) for at, clip in enumerate(clips)]
        live = Windows(
            [clip for clip, dead in zip(clips, is_dead, strict=True) if not dead], self._encoders
        )
        if live:
            for encoder in list(self._encoders.values()):
                live.values(encoder)
        return Batch(np.array(is_dead), live)


def _frames(file: AudioFile, start_s: float, end_s: float) -> range:
    return range(round(start_s * file.rate_hz), min(round(end_s * file.rate_hz), file.frames))
