"""The first pass of an import: read all the audio and write nothing, so every fault is known."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft

from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.acoustics.recordings import (
    AudioFile,
    probe,
    resampled_length,
    segment_count,
    stream_mono,
)
from uabench_hf.arrays import Audio
from uabench_hf.console import progress
from uabench_hf.dataset_scripts.annotations.timeline import check_within
from uabench_hf.dataset_scripts.ships.library import Recording
from uabench_hf.errors import UABenchError
from uabench_hf.files import file_sha256, json_sha256
from uabench_hf.grouping import by_key
from uabench_hf.parallel import map_jobs


@dataclass(frozen=True)
class Scanned:
    recording: Recording
    file: AudioFile
    span: range
    file_sha256: str
    audio_sha256: str
    """Of the span's samples, so that it is the same whatever the header or format."""
    mean: float
    rms: float
    """About the mean."""
    front_end: FrontEnd
    share_above_band: float
    """Of its power without the DC offset, the part that the front end's sample rate discards."""

    @property
    def samples(self) -> int:
        return resampled_length(len(self.span), self.file.rate_hz, self.front_end.sample_rate_hz)

    @property
    def segments(self) -> int:
        return segment_count(self.samples, self.front_end)


def _span(recording: Recording, file: AudioFile) -> range:
    end_s = file.duration_s if recording.end_s is None else recording.end_s
    check_within(file, recording.start_s, end_s)
    span = range(
        round(recording.start_s * file.rate_hz), min(round(end_s * file.rate_hz), file.frames)
    )
    if not span:
        raise UABenchError(f"the span holds no sample of {file.path.name}.")
    return span


def _energy_above(block: Audio, rate_hz: int, edge_hz: float) -> float:
    """Return the part of the block's sum of squares that lies above a frequency."""
    length = fft.next_fast_len(len(block), real=True)
    above = fft.rfft(block - block.mean(), length)[int(edge_hz / rate_hz * length) + 1 :]
    return 2 * float(np.square(np.abs(above), dtype=np.float64).sum()) / length


def _scan_span(
    recording: Recording, file: AudioFile, sha256: str, channel: int | None, front_end: FrontEnd
) -> Scanned:
    span = _span(recording, file)
    audio_hash = hashlib.sha256(str(file.rate_hz).encode())
    total = squares = above = 0.0
    for block in stream_mono(file, channel, span):
        audio_hash.update(block.data)
        total += float(block.sum(dtype=np.float64))
        squares += float(np.square(block, dtype=np.float64).sum())
        if file.rate_hz > front_end.sample_rate_hz:
            above += _energy_above(block, file.rate_hz, front_end.sample_rate_hz / 2)
    mean = total / len(span)
    rms = max(squares / len(span) - mean**2, 0.0) ** 0.5
    share = min(above / len(span) / rms**2, 1.0) if rms else 0.0
    audio_sha256 = audio_hash.hexdigest()
    return Scanned(recording, file, span, sha256, audio_sha256, mean, rms, front_end, share)


def _scan_file(
    recordings: Sequence[Recording], channel: int | None, front_end: FrontEnd, is_download: bool
) -> list[Scanned | str]:
    """Scan the spans of one file. A problem takes the place of each that cannot be used."""
    results: list[Scanned | str] = []
    file, sha256 = None, ""
    for recording in recordings:
        try:
            file = file or probe(recording.path, wrong_header="refuse" if is_download else "quiet")
            sha256 = sha256 or file_sha256(file.path)
            results.append(_scan_span(recording, file, sha256, channel, front_end))
        except UABenchError as error:
            results.append(f"{recording.where}: {error}" if recording.where else str(error))
    return results


def scan(
    recordings: Sequence[Recording],
    channel: int | None,
    front_end: FrontEnd,
    workers: int | None,
    is_download: bool,
) -> tuple[list[Scanned], list[str]]:
    """Return the usable recordings and the problems."""
    by_path = by_key(recordings, lambda recording: recording.path)
    per_file = map_jobs(
        partial(_scan_file, channel=channel, front_end=front_end, is_download=is_download),
        list(by_path.values()),
        workers,
    )
    results = [
        result for found in progress(per_file, "Checking", len(by_path), "file") for result in found
    ]
    return (
        [result for result in results if isinstance(result, Scanned)],
        [result for result in results if isinstance(result, str)],
    )


def with_unique_keys(scanned: Sequence[Scanned]) -> list[Scanned]:
    """Sort by key. A file unpacked twice is kept once; different ones with one name both stay."""
    versions: dict[str, dict[str, Scanned]] = defaultdict(dict)
    for item in scanned:
        content = json_sha256([item.recording.label, item.audio_sha256])[:8]
        versions[item.recording.key].setdefault(content, item)
    unique = []
    for key, by_content in versions.items():
        for content, item in by_content.items():
            if len(by_content) > 1:
                # They keep one recording_id, since one may be an edited copy of the other.
                parent = item.recording.recording_id
                renamed = replace(item.recording, key=f"{key}~{content}", parent=parent)
                item = replace(item, recording=renamed)
            unique.append(item)
    return sorted(unique, key=lambda item: item.recording.key)
