"""Cutting scenarios out of the archive's five-minute files, sample for sample."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import soundfile

from uabench_hf.acoustics.recordings import MAX_PLAIN_WAV_BYTES, AudioFile, probe
from uabench_hf.console import warn
from uabench_hf.dataset_scripts.ais.occupancy import Rules
from uabench_hf.dataset_scripts.ais.stretches import Stretch
from uabench_hf.dataset_scripts.onc.archive import ArchiveName
from uabench_hf.errors import UABenchError

# File times jitter by milliseconds. Any longer gap is missing audio, and ends a clip.
JOIN_TOLERANCE_S = 0.1

_BLOCK_FRAMES = 1 << 18


@dataclass(frozen=True)
class _Timed:
    file: AudioFile
    start_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + self.file.duration_s


@dataclass(frozen=True)
class Clip:
    scenario: Stretch
    parts: tuple[tuple[AudioFile, range], ...]

    @property
    def rate_hz(self) -> int:
        return self.parts[0][0].rate_hz

    @property
    def frames(self) -> int:
        return sum(len(span) for _, span in self.parts)

    @property
    def max_bytes(self) -> int:
        return 4 * self.frames * self.parts[0][0].channels


def files_during(scenario: Stretch, starts_s: Sequence[float]) -> range:
    """Return which files may hold a scenario: from the last to start before it, to its end."""
    first = max(bisect_right(starts_s, scenario.begin_s) - 1, 0)
    return range(first, bisect_left(starts_s, scenario.end_s))


def _unbroken(files: Sequence[_Timed]) -> Iterator[list[_Timed]]:
    joined: list[_Timed] = []
    for timed in files:
        if joined and (
            timed.start_s > joined[-1].end_s + JOIN_TOLERANCE_S
            or timed.file.rate_hz != joined[-1].file.rate_hz
            or timed.file.channels != joined[-1].file.channels
        ):
            yield joined
            joined = []
        joined.append(timed)
    if joined:
        yield joined


def _parts(joined: Sequence[_Timed], scenario: Stretch) -> Iterator[tuple[AudioFile, range]]:
    reached_s = float(scenario.begin_s)
    for timed in joined:
        first, stop = (
            round((at_s - timed.start_s) * timed.file.rate_hz)
            for at_s in (reached_s, scenario.end_s)
        )
        if span := range(max(first, 0), min(stop, timed.file.frames)):
            yield timed.file, span
            reached_s = timed.end_s


def plan_clips(
    scenarios: Sequence[Stretch],
    names: Sequence[ArchiveName],
    paths: Mapping[str, Path],
    rules: Rules,
) -> list[Clip]:
    """Return the clips: each scenario's whole minutes of unbroken audio, if they are enough."""
    starts_s = [name.start_s for name in names]
    opened: dict[int, _Timed] = {}
    for at in sorted({at for scenario in scenarios for at in files_during(scenario, starts_s)}):
        try:
            opened[at] = _Timed(probe(paths[names[at].name]), starts_s[at])
        except UABenchError as error:
            warn(f"{error} It counts as missing audio.")
    clips = []
    for scenario in scenarios:
        files = [opened[at] for at in files_during(scenario, starts_s) if at in opened]
        reached_s = scenario.begin_s
        for joined in _unbroken(files):
            begin_s = max(reached_s, 60 * math.ceil((joined[0].start_s - JOIN_TOLERANCE_S) / 60))
            end_s = min(scenario.end_s, 60 * int((joined[-1].end_s + JOIN_TOLERANCE_S) // 60))
            if end_s - begin_s >= 60 * rules.min_minutes(scenario.mmsi):
                covered = replace(scenario, begin_s=begin_s, end_s=end_s)
                clips.append(Clip(covered, tuple(_parts(joined, covered))))
                reached_s = end_s
    return clips


def write_clip(clip: Clip, path: Path) -> None:
    """Copy the samples at their own rate and depth."""
    path.parent.mkdir(parents=True, exist_ok=True)
    subtypes = {soundfile.info(file.path).subtype for file, _ in clip.parts}
    subtype = next(iter(subtypes)) if subtypes in ({"PCM_16"}, {"PCM_24"}, {"PCM_32"}) else "FLOAT"
    dtype: Literal["float32", "int32"] = "float32" if subtype == "FLOAT" else "int32"
    container = "WAV" if clip.max_bytes < MAX_PLAIN_WAV_BYTES // 2 else "RF64"
    channels = clip.parts[0][0].channels
    with soundfile.SoundFile(path, "w", clip.rate_hz, channels, subtype, format=container) as out:
        for file, span in clip.parts:
            try:
                for block in soundfile.blocks(
                    file.path, _BLOCK_FRAMES, start=span.start, stop=span.stop, dtype=dtype
                ):
                    out.write(block)
            except soundfile.LibsndfileError as error:
                raise UABenchError(
                    f"Cannot copy from {file.path} ({error.error_string}). If it is damaged, "
                    "delete it and download it again."
                ) from None
