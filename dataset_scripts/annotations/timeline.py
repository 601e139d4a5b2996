"""Placing a span in the files that hold it: by clock time, or along a sequence of files."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from uabench_hf.acoustics.recordings import AudioFile
from uabench_hf.dataset_scripts.annotations.annotation import ClockSpan, Offsets
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.clock import UnknownClock, in_utc
from uabench_hf.dataset_scripts.annotations.gaps import ClockStretch, clock_stretches
from uabench_hf.errors import UABenchError

END_TOLERANCE_S = 0.5
"""People round a file's length when they write it down."""

# Names give whole seconds, so a recorder's consecutive files may seem to overlap.
_SEAM_S = 2.0


@dataclass(frozen=True)
class Piece:
    """Seconds within one audio file."""

    name: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class _TimedStretch:
    """An unbroken stretch of a file."""

    start_s: float
    """Since 1970."""
    end_s: float
    name: str
    stretch: ClockStretch

    def piece(self, start_s: float, end_s: float) -> Piece:
        """Return its part of a span of time since 1970."""
        first_s = self.stretch.start_s
        return Piece(
            self.name,
            first_s + round(max(start_s - self.start_s, 0), 6),
            min(first_s + round(end_s - self.start_s, 6), self.stretch.end_s),
        )


def check_within(file: AudioFile, start_s: float, end_s: float) -> None:
    length = f"{file.path.name}, which is {file.duration_s:.2f} s long"
    if start_s >= file.duration_s:
        raise UABenchError(f"the span starts at {start_s:g} s, past the end of {length}.")
    if end_s >= file.duration_s + END_TOLERANCE_S:
        raise UABenchError(f"the span ends at {end_s:g} s, past the end of {length}.")


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


class Timeline:
    def __init__(self, audio: AudioFolder) -> None:
        self._audio = audio
        self.unusable: list[str] = []
        """Why files with a time in their name could not be placed by it."""

    @cached_property
    def _timed(self) -> list[_TimedStretch]:
        if not self._audio.has_start_times:
            raise UnknownClock(
                "The labels are in clock time, but no audio file's name gives its start time, as "
                f"{next(iter(self._audio.paths))!r} does not. State the names' pattern with "
                "--time-format."
            )
        files = []
        for name, written in self._audio.start_times.items():
            try:
                whose = f"The time in the name {name!r}"
                began = in_utc(written, self._audio.zone, whose, "--file-time-zone")
                files += [
                    _TimedStretch(each.began.timestamp(), each.ended.timestamp(), name, each)
                    for each in clock_stretches(self._audio.audio_file(name), began)
                ]
            except UnknownClock:
                raise
            except UABenchError as error:
                self.unusable.append(str(error))
        return sorted(files, key=lambda file: (file.start_s, file.name))

    @cached_property
    def _latest_ends_s(self) -> list[float]:
        return list(accumulate((file.end_s for file in self._timed), max))

    def by_clock(self, span: ClockSpan, name: str | None) -> list[Piece]:
        """Return what was recorded of a span. A named file stands for its folder's recorder."""
        start_s, end_s = span.start.timestamp(), span.end.timestamp()
        first = bisect_left(self._latest_ends_s, start_s)
        stop = bisect_left(self._timed, end_s, key=lambda file: file.start_s)
        files = [file for file in self._timed[first:stop] if file.end_s > start_s]
        if name is not None:
            own = next((file for file in files if file.name == name), None)
            if own is None:
                raise UABenchError(
                    f"{span.start:%Y-%m-%d %H:%M:%S} UTC is not within {name}, by its name."
                )
            files = [
                file
                for file in files
                if file.name == name
                or (_folder(file.name) == _folder(name) and not _overlap(file, own))
            ]
        for earlier, later in pairwise(files):
            if _overlap(earlier, later):
                raise UABenchError(
                    f"{earlier.name} and {later.name} were both recording then. Import one "
                    "recorder's folder, or add a column of files."
                )
        return [file.piece(start_s, end_s) for file in files]

    def bounds_s(self) -> tuple[float, float] | None:
        """Return when the first audio starts and the last ends, in seconds since 1970."""
        return (self._timed[0].start_s, self._latest_ends_s[-1]) if self._timed else None

    def recorded_period(self) -> str:
        times = [f"{time:%Y-%m-%d %H:%M:%S}" for time in self._audio.start_times.values()]
        return f"The files' names run from {min(times)} to {max(times)}."

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self._audio.paths)

    def _sequence(self, first: str, last: str) -> Sequence[str]:
        between = self._names[bisect_left(self._names, first) + 1 : bisect_left(self._names, last)]
        return [first, *(name for name in between if _folder(name) == _folder(first)), last]

    def by_offsets(self, span: Offsets, name: str, end_name: str | None) -> list[Piece]:
        """Return the span within its file, and its rest in the files up to `end_name`."""
        if span.start_s < 0:
            raise UABenchError("the start is negative.")
        if span.end_s is not None and span.end_s < span.start_s:
            raise UABenchError(
                f"the end ({span.end_s:g} s) is before the start ({span.start_s:g} s)."
            )
        names = [name] if end_name in (None, name) else self._sequence(name, str(end_name))
        pieces = []
        start_s, end_s = span.start_s, span.end_s
        for current in names:
            file = self._audio.audio_file(current)
            end_s = file.duration_s if end_s is None else end_s
            check_within(file, start_s, end_s if current == names[-1] else file.duration_s)
            if end_s < -END_TOLERANCE_S:
                raise UABenchError(
                    f"the span is too short to run from {name} through the files that follow it "
                    f"by name to {end_name}."
                )
            pieces.append(Piece(current, start_s, min(end_s, file.duration_s)))
            start_s, end_s = 0.0, end_s - file.duration_s
        return pieces


def _overlap(first: _TimedStretch, second: _TimedStretch) -> bool:
    shared_s = min(first.end_s, second.end_s) - max(first.start_s, second.start_s)
    return shared_s > _SEAM_S or first.start_s == second.start_s
