"""What every label reader is given, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from uabench_hf.dataset_scripts.annotations.clock import UnknownClock
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Row

_EXAMPLES = 5


class UnreadColumn(UABenchError):
    """A column may change what a sheet means. That concerns every row, so it is never skipped."""


def some(names: Iterable[str]) -> str:
    listed = list(names)
    rest = len(listed) - _EXAMPLES
    return ", ".join(listed[:_EXAMPLES]) + (f" and {rest:,} more" if rest > 0 else "")


@dataclass(frozen=True)
class Offsets:
    """Seconds from the start of a file. No end means the file's."""

    start_s: float = 0.0
    end_s: float | None = None


@dataclass(frozen=True)
class ClockSpan:
    """Both times are in UTC."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class FileName:
    """An audio file, as the labels give it."""

    written: str
    has_foreign_folders: bool = False
    """Whether its folders may differ from the audio folder's, as those of a tool's own path do."""


@dataclass(frozen=True)
class Annotation:
    where: str
    label: str
    time: Offsets | ClockSpan
    file: FileName | None = None
    """Without one, offsets are in the audio that the label file is named after."""
    end_file: FileName | None = None
    """Where a span ends that runs on through a sequence of files."""
    vessel: str | None = None
    day: str | None = None
    site: str | None = None
    recording: str | None = None
    """The longer recording that the file was cut from."""


@dataclass(frozen=True)
class ReadingOptions:
    worksheet: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The columns that the user named, by role."""
    zone: tzinfo | None = None
    """Of the clock times that state none."""
    channel: int | None = None
    ignored: Sequence[str] = ()
    """The headers of columns to pass over."""
    keep_where: Sequence[str] = ()
    """As HEADER=VALUE. A row is kept if it has one of the values of each header."""


@dataclass
class Reading:
    """One label file's annotations, and what its reader has to say."""

    annotations: list[Annotation] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Each starts with the label file's name."""
    bad_rows: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    """Warnings that are stored with the config."""

    def add_rows(self, rows: Iterable[Row], annotation_of: Callable[[Row], Annotation]) -> None:
        for row in rows:
            try:
                self.annotations.append(annotation_of(row))
            except UnknownClock:
                raise
            except UABenchError as error:
                self.problems.append(str(error))
                self.bad_rows += 1
