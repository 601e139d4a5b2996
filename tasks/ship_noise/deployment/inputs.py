"""The recordings that a command names, each opened to see that it can be read."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from pathlib import Path

from uabench_hf.acoustics.recordings import RECORDING_SUFFIXES, AudioFile, check_channel, probe
from uabench_hf.console import note, printable
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.dataset_scripts.annotations.label_files import LABEL_SUFFIXES
from uabench_hf.dataset_scripts.annotations.recorder_names import start_time_in
from uabench_hf.dataset_scripts.ships.library import files_under
from uabench_hf.errors import UABenchError, problem_list

_FINGERPRINT_BYTES = 1 << 16


@dataclass(frozen=True)
class NameClock:
    """How to read the start times in files' names."""

    time_format: str | None = None
    zone: tzinfo | None = None
    """Of the times that state none. Without it, they stay as they are written."""

    def start_of(self, path: Path) -> datetime | None:
        start = start_time_in(path.as_posix(), self.time_format)
        if start and start.tzinfo is None and self.zone:
            # A fixed offset, since a recording goes on evenly while the clocks change.
            offset = start.replace(tzinfo=self.zone).utcoffset()
            return start.replace(tzinfo=timezone(offset)) if offset is not None else start
        return start


@dataclass(frozen=True)
class Input:
    path: Path
    folder: Path | None = None
    """The one that it was found in, unless it was named itself."""

    @property
    def whole_path(self) -> Path:
        return self.path.parent.resolve() / self.path.name

    def fingerprint(self) -> str:
        """Tell a recording that has been moved from another of the same name."""
        size_bytes = self.path.stat().st_size
        digest = hashlib.sha256(str(size_bytes).encode())
        with self.path.open("rb") as file:
            for at in (0, size_bytes // 2, max(0, size_bytes - _FINGERPRINT_BYTES)):
                file.seek(at)
                digest.update(file.read(_FINGERPRINT_BYTES))
        return digest.hexdigest()


@dataclass(frozen=True)
class Opened:
    file: AudioFile
    version: tuple[int, int]
    """The file's size and time of change."""


def _recordings_in(folder: Path) -> list[Input]:
    paths = list(files_under(folder))
    suffixes = {path.suffix.lower() for path in paths}
    if not suffixes & RECORDING_SUFFIXES:
        raise UABenchError(f"There is no audio file, such as WAV, FLAC or AIFF, in {folder}.")
    if others := sorted(suffixes - {*RECORDING_SUFFIXES, *LABEL_SUFFIXES, ""}):
        note(f"In {folder}, files of these kinds are left out: {some(others)}.")
    return [Input(path, folder) for path in paths if path.suffix.lower() in RECORDING_SUFFIXES]


def _listed(paths: Sequence[Path], clock: NameClock) -> list[Input]:
    by_path: dict[Path, Input] = {}
    for path in paths:
        for item in _recordings_in(path) if path.is_dir() else [Input(path)]:
            by_path.setdefault(item.whole_path, item)
    inputs = list(by_path.values())
    if not inputs:
        raise UABenchError("There is nothing to label. Name a recording, or a folder of them.")
    if clock.time_format is not None and not any(clock.start_of(item.path) for item in inputs):
        raise UABenchError(
            f"--time-format {clock.time_format!r} gives no time for any file, such as "
            f"{inputs[0].path.as_posix()!r}."
        )
    return inputs


def _opened(item: Input, channel: int | None) -> Opened:
    if printable(path := str(item.whole_path)) != path:
        raise UABenchError(f"{item.path} has a path that is not printable text. Rename it.")
    # Before the length is read, in case a recorder is still writing the file.
    status = item.path.stat() if item.path.is_file() else None
    file = probe(item.path)
    check_channel(file, channel)
    return Opened(file, (status.st_size, status.st_mtime_ns) if status else (0, 0))


def open_inputs(
    paths: Sequence[Path], channel: int | None, clock: NameClock, skip_bad: bool
) -> tuple[dict[Input, Opened], dict[Input, str]]:
    """Return the recordings that can be read, and what is wrong with each of the others."""
    opened, problems = {}, {}
    for item in _listed(paths, clock):
        try:
            opened[item] = _opened(item, channel)
        except UABenchError as error:
            problems[item] = str(error)
    if not opened:
        raise nothing_readable(list(problems.values()))
    if problems and not skip_bad:
        headline = "Nothing was labelled, as some files cannot be read. --skip-bad leaves them out:"
        raise problem_list(headline, list(problems.values()))
    return opened, problems


def nothing_readable(problems: Sequence[str]) -> UABenchError:
    return problem_list("Nothing was labelled, as no file can be read:", problems)
