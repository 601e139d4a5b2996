"""The rows of a ship config, and reading them back as segments.

`audio` is 24-bit FLAC of the true samples times `gain`, a power of two. The gain is 1 unless a
segment would clip, or is so quiet that 24 bits would blur its features.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from uabench_hf.acoustics.audio import decode, encode_flac
from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.acoustics.logmel import without_dc
from uabench_hf.arrays import Audio, Ints
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import StoredConfig

if TYPE_CHECKING:
    from datasets import Features

FEATURE_KINDS = ("logmel",)

_FULL_SCALE = 2**23
_QUIET_RMS = 2.0**-11  # -66 dBFS
_MAX_GAIN_EXPONENT = 64

Rows = Sequence[int] | Ints


def front_end_of(info: ConfigInfo) -> FrontEnd:
    stored = info.settings.get("front_end", PAPER_FRONT_END.stored())
    return FrontEnd.from_stored(stored, f"the config {info.name}")


def check_paper_front_end(info: ConfigInfo, subject: str) -> None:
    """Refuse a config with another front end, for a subject that is defined on the paper's."""
    if (front_end := front_end_of(info)) != PAPER_FRONT_END:
        raise UABenchError(
            f"{subject} needs {PAPER_FRONT_END}, and {info.name} has {front_end}. Import it under "
            "another --name, without --segment-seconds and --sample-rate."
        )


def ship_features(classes: Sequence[str], rate_hz: int = SAMPLE_RATE_HZ) -> "Features":
    from datasets import Audio as AudioFeature
    from datasets import ClassLabel, Features, Value

    return Features(
        {
            "id": Value("string"),
            "audio": AudioFeature(sampling_rate=rate_hz, decode=False),
            "label": ClassLabel(names=list(classes)),
            "shared_label": Value("string"),  # null where the mapping excludes the class
            "recording_id": Value("string"),  # shared by all clips cut from one recording
            "group": Value("string"),  # what the split keeps together
            "vessel_id": Value("string"),  # null where unknown
            "day": Value("string"),  # null where unknown
            "site": Value("string"),  # null where unknown
            "source_file": Value("string"),  # relative to the folder that was imported
            "source_sha256": Value("string"),  # of that file, which tells it under any name
            "offset_s": Value("float64"),  # within source_file
            "padded": Value("bool"),
            "gain": Value("float64"),
        }
    )


def encode_segment(samples: Audio, rate_hz: int = SAMPLE_RATE_HZ) -> tuple[bytes, float]:
    """Return the FLAC bytes and the gain that they carry."""
    steps = samples * np.float32(_FULL_SCALE)
    whole_steps = np.rint(steps)
    clips = whole_steps.max() >= _FULL_SCALE or whole_steps.min() < -_FULL_SCALE
    exponent = 0
    if clips or (samples.std() < _QUIET_RMS and not np.array_equal(steps, whole_steps)):
        # The peak goes just under full scale; the margin keeps rounding from reaching it.
        peak = float(np.abs(samples).max())
        exponent = min(-math.frexp(peak * 1.001)[1], _MAX_GAIN_EXPONENT)
        whole_steps = np.rint(np.ldexp(steps, exponent))
    return encode_flac(whole_steps / np.float32(_FULL_SCALE), 24, rate_hz), 2.0**exponent


def decode_segments(clips: Sequence[bytes], gains: Sequence[float], remove_dc: bool) -> Audio:
    """Return the true samples, of shape (n, samples), of one or more segments of a config."""
    segments = np.stack([decode(clip) for clip in clips])
    segments /= np.array(gains, np.float32)[:, None]
    return without_dc(segments) if remove_dc else segments


def segment_batches(
    config: StoredConfig,
    split: str,
    rows: Rows | None = None,
    *,
    remove_dc: bool = False,
    batch_size: int = 64,
) -> Iterator[Audio]:
    """Yield (n, samples) arrays of a split, or of these rows of it. Rising rows read fastest."""
    gains = config.table(split, ["gain"])["gain"].to_pylist()
    clips = config.audio(split)
    chosen = range(len(gains)) if rows is None else [int(row) for row in rows]
    for start in range(0, len(chosen), batch_size):
        batch = chosen[start : start + batch_size]
        yield decode_segments([clips[at] for at in batch], [gains[at] for at in batch], remove_dc)


def clip_name(segment_id: str, gain: float) -> str:
    """Return the audio cell's file name, without its suffix."""
    name = segment_id.replace("/", "_")
    return name if gain == 1 else f"{name}_gain{round(math.log2(gain)):+d}"


def gain_in(clip_path: str | None) -> float:
    """Read the gain back from a clip's name, for a reader that sees the audio column alone."""
    match = re.search(r"_gain([+-]\d+)\.flac$", clip_path or "")
    return 2.0 ** int(match[1]) if match else 1.0
