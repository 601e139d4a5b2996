"""The authors' audio files: inspected first, then stored as 24-bit FLAC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.recordings import probe, stream_mono
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import file_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.shards import Row, audio_cell

MAX_CLIP_S = 600
_SMALLEST_STEP = 2.0**-23
# 60 dB under the peak: quieter than this before the signal starts is a lead-in, not the signal.
_ONSET_SHARE = 1e-3


@dataclass(frozen=True)
class ClipFacts:
    frames: int
    sha256: str
    is_silent: bool
    lead_in_s: float


def _samples(path: Path) -> Audio:
    file = probe(path, wrong_header="refuse")
    if (file.rate_hz, file.channels) != (SAMPLE_RATE_HZ, 1):
        raise UABenchError(
            f"{path.name} has {file.channels} channels at {file.rate_hz} Hz, but the release is "
            f"mono at {SAMPLE_RATE_HZ} Hz."
        )
    check_limit(path.name, file.duration_s, MAX_CLIP_S, "seconds")
    return np.concatenate(list(stream_mono(file)))


def inspect_clip(path: Path) -> ClipFacts | str:
    """Return the facts, or what is wrong with the file."""
    try:
        levels = np.abs(_samples(path))
    except UABenchError as error:
        return str(error)
    peak = float(levels.max())
    if peak > 1:
        return f"{path.name} peaks at {peak:.3g}, above full scale, so storing it would clip it."
    onset = int(np.argmax(levels > _ONSET_SHARE * peak))
    return ClipFacts(len(levels), file_sha256(path), peak < _SMALLEST_STEP, onset / SAMPLE_RATE_HZ)


def with_clips(rows: Sequence[tuple[Row, Path]]) -> Iterator[Row]:
    for row, file in rows:
        yield {**row, "audio": audio_cell(row["id"], encode_flac(_samples(file), bits=24))}
