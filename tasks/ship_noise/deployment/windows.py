"""Reading recordings as batches of a model's windows. Each is read alone, so any thread can."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.acoustics.logmel import SEGMENT_SAMPLES
from uabench_hf.acoustics.recordings import (
    AudioFile,
    cut_segments,
    resampled_length,
    segment_count,
    stream_mono,
    stream_resampled,
)
from uabench_hf.arrays import Audio, Bools
from uabench_hf.files import json_sha256
from uabench_hf.model_adapters.encoders.base import KnownEncoder, Values
from uabench_hf.tasks.ship_noise.deployment.band_edge import BandEdge, as_if_resampled

_BATCH_SAMPLES = 32 * SEGMENT_SAMPLES
_FEWEST_WINDOWS = 4
_RESAMPLER_MARGIN_S = 1
_EDGE_PROBES = 8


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
    is_dead: Bools
    """For each window, whether its samples never change."""
    live: Windows
    """The others."""


@dataclass(frozen=True)
class BatchPlace:
    file: AudioFile
    frames: range
    """Of the unbroken audio that it is cut from."""
    windows: range

    def frames_between(self, start_s: float, end_s: float) -> range:
        return self.frames[round(start_s * self.file.rate_hz) : round(end_s * self.file.rate_hz)]


class BatchReader:
    """Also applies the thread-safe encoders that were asked for on earlier batches.

    So the costly part of `quick` or `probe:acoustic` runs on every core, while the model itself,
    which may be a user's class or hold a GPU, is only ever called by one thread.
    """

    def __init__(self, front_end: FrontEnd, channel: int | None, edge: BandEdge | None) -> None:
        """`edge` is that of the model's training audio."""
        self._front_end, self._channel, self._edge = front_end, channel, edge
        self._encoders: dict[str, KnownEncoder] = {}
        self._has_whole_band = lru_cache(16)(self._measure_whole_band)

    def _length(self, file: AudioFile, frames: range) -> int:
        return resampled_length(len(frames), file.rate_hz, self._front_end.sample_rate_hz)

    def window_count(self, file: AudioFile, frames: range) -> int:
        return segment_count(self._length(file, frames), self._front_end)

    def places(self, file: AudioFile, frames: range) -> Iterator[BatchPlace]:
        size = max(_FEWEST_WINDOWS, _BATCH_SAMPLES // self._front_end.segment_samples)
        windows = range(self.window_count(file, frames))
        return (BatchPlace(file, frames, windows[at : at + size]) for at in windows[::size])

    def _measure_whole_band(self, file: AudioFile) -> bool:
        starts = range(0, file.frames, max(SEGMENT_SAMPLES, file.frames // _EDGE_PROBES))
        spans = (range(file.frames)[start : start + SEGMENT_SAMPLES] for start in starts)
        clips = [np.concatenate(list(stream_mono(file, self._channel, span))) for span in spans]
        return BandEdge.of_clips(clips).is_whole

    def _samples(self, file: AudioFile, frames: range) -> Audio:
        rate_hz, edge = self._front_end.sample_rate_hz, self._edge

        def read(at_hz: int) -> Audio:
            return np.concatenate(list(stream_resampled(file, at_hz, self._channel, frames)))

        if edge and edge.is_whole and file.rate_hz > rate_hz:
            return edge.resampled(read(file.rate_hz), file.rate_hz, rate_hz)
        if edge and edge.is_resampled and file.rate_hz == rate_hz and self._has_whole_band(file):
            return as_if_resampled(read(rate_hz), rate_hz)
        return read(rate_hz)

    def _clips(self, place: BatchPlace) -> list[Audio]:
        front_end, rate_hz = self._front_end, self._front_end.sample_rate_hz
        start = place.windows.start * front_end.hop_samples
        stop = place.windows[-1] * front_end.hop_samples + front_end.segment_samples
        stop = min(stop, self._length(place.file, place.frames))
        # From a whole second, which is a sample at every rate.
        from_s = max(0, start // rate_hz - _RESAMPLER_MARGIN_S)
        frames = place.frames_between(from_s, stop / rate_hz + _RESAMPLER_MARGIN_S)
        # The length of a part may be rounded to one sample less than that of the whole.
        samples = np.pad(self._samples(place.file, frames), (0, 1))
        samples = samples[start - from_s * rate_hz : stop - from_s * rate_hz]
        return [segment.samples for segment in cut_segments([samples], front_end=front_end)]

    def _is_dead(self, place: BatchPlace, window: int, clip: Audio, ringing: float) -> bool:
        # Resampling adds ripple to a DC offset, and rings at its ends. So a window that is mostly
        # level is read again at the file's own rate.
        ranked = np.sort(clip[::100])
        low, middle, high = (ranked[len(ranked) * quarters // 4] for quarters in (1, 2, 3))
        if high - low > max(0.01 * abs(middle), ringing):
            return False
        start_s = window * self._front_end.hop_s
        frames = place.frames_between(start_s, start_s + self._front_end.segment_s)
        blocks = stream_mono(place.file, self._channel, frames)
        return bool(np.ptp([(block.min(), block.max()) for block in blocks]) == 0)

    def read(self, place: BatchPlace) -> Batch:
        clips = self._clips(place)
        # The sharp filter of a band edge rings on into silence, at a small share of the sound.
        ringing = 1e-3 * max(float(np.ptp(clip[::100])) for clip in clips)
        is_dead = [
            self._is_dead(place, window, clip, ringing)
            for window, clip in zip(place.windows, clips, strict=True)
        ]
        live = Windows(
            [clip for clip, dead in zip(clips, is_dead, strict=True) if not dead], self._encoders
        )
        if live:
            for encoder in list(self._encoders.values()):
                live.values(encoder)
        return Batch(np.array(is_dead), live)
