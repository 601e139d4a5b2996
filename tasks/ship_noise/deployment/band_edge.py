"""Giving a model the top of its band as it heard it in training, whatever a file's sample rate.

Audio that is recorded at the model's rate has sound right up to half of that rate. The import's
resampler takes the last 5% off audio of a higher rate. A model that has heard only one kind is
thrown by the other, so the other is made like it. One that has heard both needs nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from uabench_hf.acoustics.logmel import log_mel, mel_centres_hz, without_dc
from uabench_hf.arrays import Audio, Floats
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.base import segments_of

# The top mel band lies about 15 dB below the third from the top once audio has been resampled.
_EDGE_BANDS = 3
_WHOLE_DB, _RESAMPLED_DB = -5.0, -11.0


def _cosine_spectrum(samples: Audio) -> Floats:
    """Unlike a Fourier transform, it does not join the end of the audio to its start."""
    length = 2 * fft.next_fast_len(len(samples) // 2 + 1, real=True)
    return fft.dct(np.pad(samples, (0, length - len(samples)), "symmetric"), norm="forward")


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

    def halved(self, samples: Audio) -> Audio:
        """Take audio at twice the model's rate to that rate, with this edge."""
        spectrum = np.split(_cosine_spectrum(samples), 2)[0]
        centres = mel_centres_hz()[-_EDGE_BANDS:] / (SAMPLE_RATE_HZ / 2) * len(spectrum)
        first = int(centres[0])
        gains_db = np.interp(
            np.arange(first, len(spectrum)), centres, np.minimum(self.levels_db, 0)
        )
        spectrum[first:] *= 10 ** (gains_db / 20)
        return fft.idct(spectrum, norm="forward")[: (len(samples) + 1) // 2]


def as_if_resampled(samples: Audio) -> Audio:
    """Take off the top of the band, exactly as the import does."""
    offset = samples.mean()  # which would ring at both ends
    spectrum = _cosine_spectrum(samples - offset)
    doubled = fft.idct(spectrum, n=2 * len(spectrum), norm="forward")[: 2 * len(samples)]
    return soxr.resample(doubled, 2, 1, "HQ") + offset
