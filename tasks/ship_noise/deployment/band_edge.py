"""Giving a model the top of its band as it heard it in training, whatever a file's sample rate.

Audio that is recorded at the model's rate has sound right up to half of that rate. The import's
resampler takes the last 5% off audio of a higher rate. A model that has heard only one kind is
thrown by the other, so the other is made like it. One that has heard both needs nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from uabench_hf.acoustics.logmel import log_mel, mel_centres_hz, without_dc
from uabench_hf.acoustics.recordings import resampled_length
from uabench_hf.arrays import Audio, Floats
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.base import segments_of

# The top mel band lies about 15 dB below the third from the top once audio has been resampled.
_EDGE_BANDS = 3
_WHOLE_DB, _RESAMPLED_DB = -5.0, -11.0
# An empty band lies near the floor of -80 dB, once it is clear of the mel bands that hold sound.
_EMPTY_DB, _SPILL = -70.0, 1.05
_KEPT_S, _MARGIN_S = 13, 1
_BLOCK_S = _KEPT_S + 2 * _MARGIN_S


def _resampled_whole(samples: Audio, rate_hz: int, new_rate_hz: int, gains: Floats) -> Audio:
    """Resample with no loss below half of the lower rate, but for `gains` at the top of that band.

    Whole seconds are a whole number of samples at any rate. A cosine transform mirrors a block's
    ends, and each block's margins are dropped.
    """
    seconds = _KEPT_S * math.ceil(len(samples) / rate_hz / _KEPT_S)
    after = (seconds + _MARGIN_S) * rate_hz - len(samples)
    padded = np.pad(samples, (_MARGIN_S * rate_hz, after), "symmetric")
    kept, parts = _BLOCK_S * min(rate_hz, new_rate_hz), []
    for start in range(0, seconds * rate_hz, _KEPT_S * rate_hz):
        spectrum = fft.dct(padded[start : start + _BLOCK_S * rate_hz], norm="forward")[:kept]
        spectrum[kept - len(gains) :] *= gains
        block = fft.idct(spectrum, n=_BLOCK_S * new_rate_hz, norm="forward")
        parts.append(block[_MARGIN_S * new_rate_hz : -_MARGIN_S * new_rate_hz])
    return np.concatenate(parts)[: resampled_length(len(samples), rate_hz, new_rate_hz)]


@dataclass(frozen=True)
class BandEdge:
    levels_db: Sequence[float]
    """Of the top mel bands, against the first of them."""

    @classmethod
    def of(cls, mel_spectrum_db: Sequence[float]) -> "BandEdge":
        top_db = np.array(mel_spectrum_db[-_EDGE_BANDS:])
        return cls((top_db - top_db[0]).tolist())

    @classmethod
    def of_clips(cls, clips: Sequence[Audio]) -> "BandEdge":
        """Take clips of any length. The mel bands stand for shares of their band, at any rate."""
        segments = np.stack([segments_of(clip)[0] for clip in clips])
        return cls.of(log_mel(without_dc(segments)).mean(axis=(0, 2)).tolist())

    @property
    def is_whole(self) -> bool:
        return self.levels_db[-1] > _WHOLE_DB

    @property
    def is_resampled(self) -> bool:
        return self.levels_db[-1] < _RESAMPLED_DB

    def resampled(self, samples: Audio, rate_hz: int, new_rate_hz: int) -> Audio:
        """Take audio to a lower rate, with this edge."""
        terms = _BLOCK_S * new_rate_hz
        centres = mel_centres_hz()[-_EDGE_BANDS:] / (SAMPLE_RATE_HZ / 2) * terms
        top = np.arange(int(centres[0]), terms)
        gains = 10 ** (np.interp(top, centres, np.minimum(self.levels_db, 0)) / 20)
        return _resampled_whole(samples, rate_hz, new_rate_hz, gains)


def has_sound_above(mel_spectrum_db: Sequence[float], share_of_band: float) -> bool:
    """Whether audio with this mean spectrum has sound that a narrower band would lack."""
    shares = mel_centres_hz()[: len(mel_spectrum_db)] / (SAMPLE_RATE_HZ / 2)
    above_db = np.array(mel_spectrum_db)[shares > share_of_band * _SPILL]
    return len(above_db) > 0 and bool(above_db.mean() > _EMPTY_DB)


def as_if_resampled(samples: Audio, rate_hz: int) -> Audio:
    """Take off the top of the band, exactly as the import does."""
    offset = samples.mean()  # which would ring at both ends
    doubled = _resampled_whole(samples - offset, rate_hz, 2 * rate_hz, np.ones(0))
    return soxr.resample(doubled, 2, 1, "HQ") + offset
