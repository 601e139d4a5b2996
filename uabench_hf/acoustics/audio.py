"""Encoding and decoding the audio that configs store, which is mono.

libsndfile reaches memory through Python callbacks, which swallow an interrupt and then give it
a wrong count or position. So signals wait until each call has returned.
"""

import io
from typing import Literal

import soundfile

from uabench_hf.arrays import Audio, Floats, Ints
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.signals import signals_deferred


class DamagedClip(UABenchError, soundfile.SoundFileError):
    """Encoded audio that cannot be decoded."""


def _encode(samples: Floats | Ints, rate_hz: int, container: str, subtype: str) -> bytes:
    buffer = io.BytesIO()
    with signals_deferred():
        soundfile.write(buffer, samples, rate_hz, format=container, subtype=subtype)
    return buffer.getvalue()


def encode_flac(
    samples: Floats | Ints, bits: Literal[16, 24] = 16, rate_hz: int = SAMPLE_RATE_HZ
) -> bytes:
    """Encode int16 samples, or floats within -1 to 1; libsndfile clips the rest."""
    return _encode(samples, rate_hz, "FLAC", f"PCM_{bits}")


def encode_wav(
    samples: Floats, subtype: Literal["PCM_16", "FLOAT"] = "FLOAT", rate_hz: int = SAMPLE_RATE_HZ
) -> bytes:
    return _encode(samples, rate_hz, "WAV", subtype)


def decode_with_rate(content: bytes) -> tuple[Audio, int]:
    try:
        with signals_deferred():
            return soundfile.read(io.BytesIO(content), dtype="float32")
    except (soundfile.LibsndfileError, ValueError):  # NumPy refuses a header's absurd length
        raise DamagedClip(
            "A stored clip is damaged. Build or import its config again, with --overwrite."
        ) from None


def decode(content: bytes) -> Audio:
    return decode_with_rate(content)[0]
