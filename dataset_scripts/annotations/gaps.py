"""The clock time of a file's audio. Some recorders pause within a file, and note where they did."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uabench_hf.acoustics.recordings import AudioFile
from uabench_hf.errors import UABenchError

_HEADER_BYTES = 1 << 15
# A HARP's clock has milliseconds, and drifts a little from its sampling.
_SEAMLESS_S = 0.02
# An XWAV's `harp` chunk: 56 bytes with the number of blocks, then each block's time and size.
_HARP_HEADER = struct.Struct("<4xI36xH18x")
_HARP_BLOCK = struct.Struct("<6BH4xI16x")
# AudioMoth writes 256 samples in place of a pause. The first 32 are -1 or 1, and give its length
# in such blocks, lowest bit first. The others are 0.
_TRIGGERED_NAME = re.compile(r".*\dT\.wav", re.IGNORECASE)
_MOTH_BLOCK_FRAMES = 256
_MOTH_BITS = 32
_MOTH_BLOCKS_AT_ONCE = 1 << 13


@dataclass(frozen=True)
class ClockStretch:
    """Audio that was recorded without a pause."""

    start_s: float
    """Within its file."""
    end_s: float
    began: datetime

    @property
    def ended(self) -> datetime:
        return self.began + timedelta(seconds=self.end_s - self.start_s)


class _TimedFrames(NamedTuple):
    frames: range
    delay_s: float
    """Since the file began, by the clock."""


def _harp_blocks(file: AudioFile, header: bytes) -> Iterator[_TimedFrames]:
    # Found by name, since FLAC can keep a WAV's chunks inside its own metadata.
    (frame_bytes,) = struct.unpack_from("<20xH", header, header.index(b"fmt "))
    size, count = _HARP_HEADER.unpack_from(header, at := header.index(b"harp"))
    if not count or size != _HARP_HEADER.size - 8 + count * _HARP_BLOCK.size:
        raise ValueError("its layout is unknown")
    with file.path.open("rb") as stream:
        stream.seek(at + _HARP_HEADER.size)
        table = stream.read(count * _HARP_BLOCK.size)
    frame, first = 0, None
    for year, month, day, hour, minute, second, ms, size_bytes in _HARP_BLOCK.iter_unpack(table):
        began = datetime(2000 + year, month, day, hour, minute, second) + timedelta(milliseconds=ms)
        first = first or began.replace(microsecond=0)  # as the file's name gives it
        frames = range(frame, frame := frame + size_bytes // frame_bytes)
        yield _TimedFrames(frames, (began - first).total_seconds())


def _data_offset(header: bytes) -> int:
    at = 12
    while (chunk := struct.unpack_from("<4sI", header, at))[0] != b"data":
        at += 8 + chunk[1] + chunk[1] % 2
    return at + 8


def _audiomoth_pauses(path: Path) -> Iterator[tuple[int, int]]:
    """Yield the byte at which each pause is noted, and its length in frames."""
    block_bytes = 2 * _MOTH_BLOCK_FRAMES
    with path.open("rb") as stream:
        start = 0
        while content := stream.read(_MOTH_BLOCKS_AT_ONCE * block_bytes):
            samples = np.frombuffer(
                content, "<i2", len(content) // block_bytes * _MOTH_BLOCK_FRAMES
            )
            bits, rest = np.hsplit(samples.reshape(-1, _MOTH_BLOCK_FRAMES), [_MOTH_BITS])
            for at in np.flatnonzero((np.abs(bits) == 1).all(axis=1) & ~rest.any(axis=1)).tolist():
                if blocks := sum(1 << bit for bit in np.flatnonzero(bits[at] == 1).tolist()):
                    yield start + at * block_bytes, blocks * _MOTH_BLOCK_FRAMES
            start += len(content)


def _audiomoth_blocks(file: AudioFile, header: bytes) -> Iterator[_TimedFrames]:
    data_offset = _data_offset(header)
    start = skipped = 0
    for byte, frames in _audiomoth_pauses(file.path):
        stop = (byte - data_offset) // 2
        yield _TimedFrames(range(start, stop), (start + skipped) / file.rate_hz)
        start = stop + _MOTH_BLOCK_FRAMES
        skipped += frames - _MOTH_BLOCK_FRAMES
    yield _TimedFrames(range(start, file.frames), (start + skipped) / file.rate_hz)


def _blocks(file: AudioFile) -> list[_TimedFrames]:
    with file.path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    is_wav = header.startswith(b"RIFF")
    is_xwav = header[36:40] == b"harp" or (".x." in file.path.name.lower() and b"harp" in header)
    try:
        if is_xwav:
            return list(_harp_blocks(file, header))
        if is_wav and _TRIGGERED_NAME.fullmatch(file.path.name):
            return list(_audiomoth_blocks(file, header))
    except (ValueError, ZeroDivisionError, struct.error) as error:
        raise UABenchError(
            f"{file.path} may have pauses, and the times in its header cannot be read: {error}."
        ) from None
    return [_TimedFrames(range(file.frames), 0.0)]


def clock_stretches(file: AudioFile, began: datetime) -> list[ClockStretch]:
    """Return a file's unbroken stretches, in the order of its audio. Most files are one.

    A duty-cycled HARP file and an unexpanded AudioMoth T.WAV file have several.

    Args:
        file: from `probe`.
        began: the time in its name. The results have its zone, or none.
    """
    stretches: list[ClockStretch] = []
    for frames, delay_s in _blocks(file):
        start_s, end_s = frames.start / file.rate_hz, min(frames.stop, file.frames) / file.rate_hz
        if end_s <= start_s:
            continue
        own = ClockStretch(start_s, end_s, began + timedelta(seconds=delay_s))
        last = stretches[-1] if stretches else None
        pause_s = abs((own.began - last.ended).total_seconds()) if last else 0.0
        if last and last.end_s == start_s and pause_s < _SEAMLESS_S:
            stretches[-1] = replace(last, end_s=end_s)
        else:
            stretches.append(own)
    return stretches
