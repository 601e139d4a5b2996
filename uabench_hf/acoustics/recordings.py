"""Reading audio files of any length, rate and channel count, in bounded memory.

    file = probe(path)
    for segment in cut_segments(stream_resampled(file, 16_000)): ...

Channels are numbered from 1, as on a recorder; None takes their mean, unless they cancel in it. A
span is a range of the file's own frames. `probe` reads little of a sound file, so damage within it
shows while streaming.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile
import soxr

from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.acoustics.logmel import MAX_AMPLITUDE
from uabench_hf.arrays import Audio
from uabench_hf.console import warn
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model import SAMPLE_RATE_HZ

MIN_SAMPLE_RATE_HZ = 100
MAX_SAMPLE_RATE_HZ = 4_000_000
MAX_RECORDING_HOURS = 1_000
MAX_PLAIN_WAV_BYTES = 2**32 + 8

RECORDING_SUFFIXES = frozenset(
    {f".{name.lower()}" for name in soundfile.available_formats() if name != "RAW"}
    | {".aif", ".aifc", ".bwf", ".oga", ".opus", ".snd", ".sph"}
)
"""Of the formats that libsndfile reads, in lower case."""

_BLOCK_SAMPLES = 1 << 18
_FLAC_BLOCK_FRAMES = 4096
_CHANNEL_PROBES, _PROBE_FRAMES = 8, 4096
# Channels cancel if their mean has less than this share of the power that unrelated ones give.
_CANCELLED_POWER = 0.1
# Their length is a claim in the header, and does not follow from the file's size.
_COMPRESSED = ("FLAC", "MP3", "OGG")
_UNKNOWN_FRAMES = 2**63 - 1
# More than a recorder's metadata, in a file that claims to have no samples.
_HEADER_BYTES = 1 << 14
_REPAIR = "for example with: sox --ignore-length IN.wav OUT.flac"
# libsndfile opens a file that was cut short as if it were whole, and says so only in its log.
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND|riff) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_SHORT_RF64 = re.compile(r"frame count (\d+) does not match value from 'ds64' chunk of (\d+)")
_STRAY_BYTES = re.compile(r"^\s*data : \d+\n.*marker.* at position (\d+)", re.MULTILINE)
# What programs that write to a pipe put in place of a length.
_UNKNOWN_LENGTHS = (0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000)


@dataclass(frozen=True)
class AudioFile:
    path: Path
    rate_hz: int
    channels: int
    frames: int
    """Those that can be read."""
    header_fault: str | None = None
    """What is wrong with the length in its header, to follow the file's name in a sentence."""
    clear_channel: int | None = None
    """The loudest channel, which stands in for the mean if the channels cancel in that."""

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate_hz


@dataclass(frozen=True, eq=False)
class CutSegment:
    samples: Audio
    offset_s: float
    padded: bool


class _Forward(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which fails at the true end of a FLAC file
        # whose header is wrong. An explicit seek still works.
        return False

    def skip_to(self, frame: int) -> None:
        """Go from the start to a frame, by decoding up to it where the codec cannot seek."""
        if super().seekable():
            self.seek(frame)
            return
        for start in range(0, frame, _BLOCK_SAMPLES):
            self.read(min(_BLOCK_SAMPLES, frame - start), dtype="int16")


@contextmanager
def _opened(path: Path) -> Iterator[_Forward]:
    try:
        # By descriptor, since soundfile would trust a suffix such as .raw over the content.
        with path.open("rb") as file, _Forward(os.dup(file.fileno())) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        raise UABenchError(f"{path} cannot be read as audio: {error.error_string}") from None
    except OSError as error:
        raise UABenchError(f"{path} cannot be read: {error.strerror}.") from None


def _is_truncated(log: str) -> bool:
    if match := _SHORT_DATA.search(log):
        return int(match[1]) > int(match[2]) and int(match[1]) not in _UNKNOWN_LENGTHS
    match = _SHORT_RF64.search(log)
    return match is not None and int(match[1]) < int(match[2])


def _truncation(path: Path) -> UABenchError:
    return UABenchError(f"{path} is truncated: it holds less audio than its header says.")


def _reaches(path: Path, frames: int) -> bool:
    with _opened(path) as sound, suppress(soundfile.LibsndfileError):
        sound.seek(frames - 1)
        return len(sound.read(1)) == 1
    return False


def _decodable_frames(path: Path) -> int:
    frames = 0
    # A file that was cut off ends in a broken block, which is an error.
    with _opened(path) as sound, suppress(soundfile.LibsndfileError):
        while read := len(sound.read(_FLAC_BLOCK_FRAMES, dtype="int16")):
            frames += read
    return frames


def _measured(path: Path) -> tuple[AudioFile, bool]:
    """Return the file, and whether it holds less than its header says."""
    size_bytes = path.stat().st_size
    with _opened(path) as sound:
        rate_hz, channels, frames = sound.samplerate, sound.channels, sound.frames
        container, log = sound.format, sound.extra_info
    if container in ("WAV", "WAVEX") and size_bytes > MAX_PLAIN_WAV_BYTES:
        # libsndfile would read its beginning, and say nothing.
        raise UABenchError(
            f"{path} is over 4 GiB, which a plain WAV header cannot describe. Convert it to "
            f"FLAC or RF64, {_REPAIR}"
        )
    stray = _STRAY_BYTES.search(log)
    stray_bytes = size_bytes - int(stray[1]) if stray else 0
    if frames == 0 and (stray_bytes or size_bytes > _HEADER_BYTES):
        raise UABenchError(
            f"{path} has {size_bytes:,} bytes, but its header gives a length of zero, as after a "
            f"power cut. Repair it, {_REPAIR}"
        )
    fault, is_short = None, _is_truncated(log)
    if frames == _UNKNOWN_FRAMES:
        frames, fault = _decodable_frames(path), "has no length in its header"
    elif container in _COMPRESSED and frames and not _reaches(path, frames):
        stated, frames = frames, _decodable_frames(path)
        is_short = frames < stated
    elif "wasn't closed properly" in log:
        fault = "has no length in its header"
    elif stray_bytes > _HEADER_BYTES:
        fault = f"has {stray_bytes:,} bytes beyond the length in its header"
    if is_short:
        fault = "holds less audio than its header says"
    fault = fault and f"{fault}; {frames / rate_hz:.2f} s are read"
    return AudioFile(path, rate_hz, channels, frames, fault), is_short


def _clear_channel(file: AudioFile) -> int | None:
    """One hydrophone on two inputs of opposite polarity leaves only their noise in the mean."""
    powers, power_of_sum = np.zeros(file.channels), 0.0
    starts = range(0, file.frames, max(_PROBE_FRAMES, file.frames // _CHANNEL_PROBES))
    # Damage, and a codec that cannot seek, leave what has been read.
    with (
        _opened(file.path) as sound,
        suppress(soundfile.LibsndfileError),
        np.errstate(all="ignore"),
    ):
        for start in starts:
            if start:
                sound.seek(start)
            if len(block := sound.read(min(_PROBE_FRAMES, file.frames - start))):
                powers += block.var(axis=0)
                power_of_sum += block.sum(axis=1).var()
    return int(powers.argmax()) + 1 if power_of_sum < _CANCELLED_POWER * powers.sum() else None


def cancelling_warning(files: Iterable[AudioFile]) -> str | None:
    """For files that are read without a stated channel."""
    names = list(dict.fromkeys(file.path.name for file in files if file.clear_channel))
    if not names:
        return None
    where = names[0] if len(names) == 1 else f"{len(names):,} files, such as {names[0]},"
    return (
        f"The channels of {where} cancel in their mean, so the loudest one is used in its place. "
        "--channel picks another."
    )


def probe(path: Path, wrong_header: Literal["warn", "quiet", "refuse"] = "warn") -> AudioFile:
    """Recorders leave wrong lengths in headers, and such a file is read as far as it can be.

    In a download, a file that is shorter than its header says is damaged, so `refuse` it.
    """
    if not path.is_file():
        raise UABenchError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.stat().st_size == 0:
        raise UABenchError(f"{path} is empty.")
    file, is_short = _measured(path)
    if is_short and (wrong_header == "refuse" or file.frames == 0):
        raise _truncation(path)
    if file.frames == 0:
        raise UABenchError(f"{path} is empty: it has a header and no samples.")
    if not MIN_SAMPLE_RATE_HZ <= file.rate_hz <= MAX_SAMPLE_RATE_HZ:
        raise UABenchError(
            f"{path} has a sample rate of {file.rate_hz:,} Hz, outside the limits of "
            f"{MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ:,} Hz."
        )
    check_limit(f"The length of {path}", file.duration_s / 3600, MAX_RECORDING_HOURS, "hours")
    if file.header_fault and wrong_header == "warn":
        warn(f"{path} {file.header_fault}.")
    return replace(file, clear_channel=_clear_channel(file)) if file.channels > 1 else file


def check_channel(file: AudioFile, channel: int | None) -> None:
    if channel is not None and not 1 <= channel <= file.channels:
        raise UABenchError(
            f"{file.path} has no channel {channel}: it has {file.channels}, numbered from 1."
        )


def stream_mono(
    file: AudioFile, channel: int | None = None, span: range | None = None
) -> Iterator[Audio]:
    """Yield mono blocks at the file's own rate."""
    check_channel(file, channel)
    channel = channel or file.clear_channel
    span = range(file.frames) if span is None else span
    # A block is also short in time, so that it stays small when a low rate is resampled.
    block_frames = min(_BLOCK_SAMPLES // file.channels, 16 * file.rate_hz)
    with _opened(file.path) as sound:
        if span.start:
            sound.skip_to(span.start)
        for start in span[::block_frames]:
            wanted = min(block_frames, span.stop - start)
            block = sound.read(wanted, dtype="float32", always_2d=True)
            if len(block) < wanted:
                raise _truncation(file.path)
            columns = block.T if channel is None else block.T[channel - 1 : channel]
            with np.errstate(over="ignore", invalid="ignore"):
                mono = np.asarray(sum(columns[1:], columns[0]) / np.float32(len(columns)))
            if not (usable := np.abs(mono) <= MAX_AMPLITUDE).all():
                at_s = (start + int(usable.argmin())) / file.rate_hz
                raise UABenchError(
                    f"{file.path} has samples that are not finite, or beyond "
                    f"{MAX_AMPLITUDE:.0e}, at {at_s:.2f} s."
                )
            yield mono


def resampled_length(frames: int, rate_hz: int, new_rate_hz: int = SAMPLE_RATE_HZ) -> int:
    """Return the length at another rate, rounded as librosa rounds it."""
    return math.ceil(frames * (new_rate_hz / rate_hz))


def stream_resampled(
    file: AudioFile, rate_hz: int, channel: int | None = None, span: range | None = None
) -> Iterator[Audio]:
    """Yield mono blocks that, joined, are what `librosa.load(sr=rate_hz)` returns."""
    blocks = stream_mono(file, channel, span)
    if file.rate_hz == rate_hz:
        yield from blocks
        return
    left = resampled_length(file.frames if span is None else len(span), file.rate_hz, rate_hz)
    resampler = soxr.ResampleStream(file.rate_hz, rate_hz, 1, "float32", "HQ")
    for block in blocks:
        resampled = resampler.resample_chunk(block)
        left -= len(resampled)
        yield resampled
    tail = resampler.resample_chunk(np.zeros(0, np.float32), last=True)[:left]
    yield np.pad(tail, (0, left - len(tail)))


def segment_count(samples: int, front_end: FrontEnd = PAPER_FRONT_END) -> int:
    """Return how many segments `cut_segments` makes of this many samples."""
    return 1 + max(0, samples - front_end.segment_samples) // front_end.hop_samples


def cut_segments(
    blocks: Iterable[Audio], start_s: float = 0.0, front_end: FrontEnd = PAPER_FRONT_END
) -> Iterator[CutSegment]:
    """Cut segments that overlap by half, and drop the remainder.

    The blocks are at the front end's rate. Audio under one segment gives one, reflect-padded.
    """
    length, hop = front_end.segment_samples, front_end.hop_samples
    pending: Audio = np.zeros(0, np.float32)
    count = 0
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) >= length:
            offset_s = start_s + count * hop / front_end.sample_rate_hz
            yield CutSegment(pending[:length].copy(), offset_s, padded=False)
            pending = pending[hop:]
            count += 1
    if count == 0 and len(pending):
        yield CutSegment(
            np.pad(pending, (0, length - len(pending)), "reflect"), start_s, padded=True
        )
