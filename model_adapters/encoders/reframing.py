"""Giving a model the sample rate and the length that it needs, whatever a config's front end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr

from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.arrays import Audio, Floats
from uabench_hf.model_adapters.encoders.base import KnownEncoder, segments_of
from uabench_hf.model_adapters.encoders.clips import LazyClips


@dataclass(frozen=True)
class Reframing:
    """Resamples a clip, and cuts it into pieces that cover it."""

    from_rate_hz: int
    rate_hz: int
    piece_s: float | None
    """None keeps the clip whole."""

    def changes(self, front_end: FrontEnd) -> bool:
        is_cut = self.piece_s not in (None, front_end.segment_s)
        return is_cut or self.rate_hz != front_end.sample_rate_hz

    def pieces(self, clip: Audio) -> Audio:
        if self.from_rate_hz != self.rate_hz:
            offset = clip.mean()  # which would ring at both ends
            clip = soxr.resample(clip - offset, self.from_rate_hz, self.rate_hz) + offset
        if self.piece_s is None:
            return clip[None]
        return segments_of(clip, round(self.piece_s * self.rate_hz), most=None)

    def count(self, front_end: FrontEnd) -> int:
        """Return the number of pieces of a segment."""
        return len(self.pieces(np.zeros(front_end.segment_samples, np.float32)))


def to_paper(front_end: FrontEnd) -> Reframing:
    paper = PAPER_FRONT_END
    return Reframing(front_end.sample_rate_hz, paper.sample_rate_hz, paper.segment_s)


def first_pieces(clips: Sequence[Audio], front_end: FrontEnd) -> Sequence[Audio]:
    """Return the first 3 s of each clip at 16 kHz, for diagnostics that compare any configs."""
    if not to_paper(front_end).changes(front_end):
        return clips
    return LazyClips(lambda clip: to_paper(front_end).pieces(clip)[0], clips)


class InPieces(KnownEncoder):
    """An encoder's values for the pieces of a segment: their mean, or all side by side."""

    def __init__(
        self,
        encoder: KnownEncoder,
        front_end: FrontEnd,
        reframings: Sequence[Reframing],
        averages: bool = True,
    ) -> None:
        self._encoder, self._reframings, self._averages = encoder, reframings, averages
        self.name, self.is_thread_safe = encoder.name, encoder.is_thread_safe
        self.batch_size = max(1, encoder.batch_size // max(r.count(front_end) for r in reframings))

    def identity(self) -> dict[str, Any]:
        return self._encoder.identity()

    def cache_key(self) -> Any:
        return [self._encoder.cache_key(), list(map(vars, self._reframings)), self._averages]

    def _embedded(self, clips: Sequence[Audio], reframing: Reframing) -> Floats:
        pieces = [piece for clip in clips for piece in reframing.pieces(clip)]
        size, embed = self._encoder.batch_size, self._encoder.embed
        batches = [embed(pieces[at : at + size]) for at in range(0, len(pieces), size)]
        values = np.concatenate(batches).reshape(len(clips), len(pieces) // len(clips), -1)
        return values.mean(axis=1) if self._averages else values.reshape(len(clips), -1)

    def embed(self, clips: Sequence[Audio]) -> Floats:
        return np.hstack([self._embedded(clips, each) for each in self._reframings])


def for_front_end(encoder: KnownEncoder, front_end: FrontEnd) -> KnownEncoder:
    """Return an encoder that takes this front end's segments."""
    rate_hz, piece_s = encoder.needs_sample_rate, encoder.needs_segment_seconds
    reframings = [Reframing(front_end.sample_rate_hz, rate_hz, piece_s)]
    if not reframings[0].changes(front_end):
        return encoder
    if encoder.hears_any_band and front_end.sample_rate_hz != rate_hz:
        # Played at the encoder's own rate, the whole band falls within its hearing.
        played = Reframing(rate_hz, rate_hz, piece_s)
        reframings = [*reframings, played] if front_end.sample_rate_hz > rate_hz else [played]
    return InPieces(encoder, front_end, reframings)
