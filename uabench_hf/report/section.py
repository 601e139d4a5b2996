"""A report as plain data. Every string is literal text, which each format escapes."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from uabench_hf.scoring.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

NOT_ESTIMABLE = "not estimable"


class Number(str):
    """A cell's text, which remembers the unrounded number and interval that it shows."""

    value: float | None
    low: float | None
    high: float | None
    reason: str
    """Why a score has no interval."""

    def __new__(
        cls,
        text: str,
        value: float | None = None,
        low: float | None = None,
        high: float | None = None,
        reason: str = "",
    ) -> Self:
        number = super().__new__(cls, text)
        number.value, number.low, number.high, number.reason = value, low, high, reason
        return number


@dataclass(frozen=True)
class Findings:
    """A verdict in parts: a sentence that names the model and its task, and then a list."""

    lead: str
    points: Sequence[str]

    def __str__(self) -> str:
        return " ".join([self.lead, *self.points])


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Sorting:
    """Lets the reader of a page sort a table by any column."""

    reference_rows: int
    """How many rows stay at the bottom."""
    ranked_by: int | None = None
    """The column whose highest value comes first, until the reader chooses another."""


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure. Each becomes files of its own, which get copied out alone."""

    name: str
    """Unique in its section, and fit for a file name."""
    caption: str
    _: KW_ONLY
    long_name: str = ""
    """The stem of its files, which says the config and the model. See `attributed`."""
    subject: str = ""
    """The model and config that it is about, for captions in exported files."""
    counterpart: str = ""
    """What corresponds to it in a paper, such as "Table 4 of the UA-Bench paper"."""

    def notes(self) -> list[str]:
        """Return the sentences that every format adds to the caption."""
        return [f"Its counterpart is {self.counterpart}."] if self.counterpart else []

    def full_caption(self, with_subject: bool = True) -> str:
        subject = [f"{self.subject}."] if with_subject and self.subject else []
        return " ".join([*subject, self.caption, *self.notes()])


@dataclass(frozen=True)
class Table(Exhibit):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_columns: int = 1
    """How many columns hold words and go on the left; the rest hold numbers."""
    best: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each cell that is set in bold."""
    sorting: Sorting | None = None
    links: Mapping[int, str] = field(default_factory=dict)
    """By column, the anchor of the section that its title leads to."""
    confusion_of: str = ""
    """For confusion counts, the model. A page's cells lead to its records, if it lists them."""
    folded_under: str = ""
    """A page shows only this line, until the reader opens it."""

    def notes(self) -> list[str]:
        cells = (cell for row in self.rows for cell in row if isinstance(cell, Number))
        reasons = dict.fromkeys(cell.reason for cell in cells if cell.reason)
        missing = f"Where a score has no interval, {'; or '.join(reasons)}."
        return [missing, *super().notes()] if reasons else super().notes()


@dataclass(frozen=True)
class Figure(Exhibit):
    draw: Callable[["Canvas"], None]
    """Draws on an empty matplotlib figure. It runs only for formats that show pictures."""
    size_inches: tuple[float, float] = (8.0, 4.5)
    in_page: bool = True
    """False where the page shades a table instead."""


@dataclass(frozen=True)
class Sample:
    """One record to look at and listen to."""

    title: str
    true_class: str
    predicted_class: str
    lines: Sequence[tuple[str, str]]
    """(speaker or field, text) pairs."""
    flac: bytes | None
    """None where the audio may not be passed on."""
    model: str = ""
    record_id: str = ""


@dataclass(frozen=True)
class Outcomes:
    """How every record fared."""

    classes: Sequence[str]
    """All that can be predicted, in the order for a menu."""
    ids: Sequence[str]
    true_classes: Sequence[str]
    answers: Mapping[str, Sequence[tuple[str, str]]]
    """By model, each record's predicted class and outcome."""


@dataclass(frozen=True)
class Samples:
    """Shown in HTML only, with filters for the model, the classes and mistakes."""

    items: Sequence[Sample]
    outcomes: Outcomes | None = None


@dataclass(frozen=True)
class ClassExample:
    """One class of a dataset, to look at and listen to."""

    title: str
    text: str
    picture: Figure
    flac: bytes | None


@dataclass(frozen=True)
class ClassExamples:
    """Only HTML shows their pictures and audio. Other formats have the text."""

    items: Sequence[ClassExample]


Block = Heading | Paragraph | Table | Figure | Samples | ClassExamples


@dataclass(frozen=True)
class Section:
    title: str
    verdicts: Sequence[str | Findings]
    """The plain sentences that lead the report."""
    blocks: Sequence[Block]
    anchor: str = ""


@dataclass(frozen=True)
class Report:
    sections: list[Section]
    results: list[Mapping[str, Any]]
    """The unrounded numbers behind the sections, an entry for each run or config."""

    def __add__(self, other: "Report") -> "Report":
        return Report(self.sections + other.sections, self.results + other.results)


def percent(fraction: float | None, signed: bool = False) -> str:
    """Show a score. All are in percent, F1 too, and their differences in points."""
    sign = "+" if signed else ""
    return Number(NOT_ESTIMABLE if fraction is None else f"{100 * fraction:{sign}.1f}", fraction)


def decimal(value: float | None, signed: bool = False) -> str:
    sign = "+" if signed else ""
    return Number(NOT_ESTIMABLE if value is None else f"{value:{sign}.3f}", value)


def p_value_text(p_value: float | None) -> str:
    if p_value is None:
        return Number(NOT_ESTIMABLE)
    # Rounded up, so that one just above 0.05 does not read as 0.05.
    rounded = math.ceil(round(1000 * p_value, 6)) / 1000
    return Number("under 0.001" if p_value < 0.001 else f"{rounded:.3f}", p_value)


def with_interval(
    estimate: Estimate, show: Callable[[float | None, bool], str] = percent, signed: bool = False
) -> str:
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if value is None:
        return Number(NOT_ESTIMABLE)
    if low is None:
        return Number(show(value, signed), value, reason=estimate.get("reason", ""))
    text = f"{show(value, signed)} [{show(low, signed)}, {show(high, signed)}]"
    return Number(text, value, low, high)


def with_best(table: Table, contest_of: Callable[[Sequence[str], str], Hashable]) -> Table:
    """Mark the highest of the numbers that compete, and any that equal it.

    `contest_of` takes a cell's row and its column's title. Cells compete if it gives them the same
    key, and None or False keeps a cell out. Where all are equal, or none is above zero, none wins.
    """
    contests: dict[Hashable, dict[tuple[int, int], float]] = defaultdict(dict)
    for row_at, row in enumerate(table.rows):
        for column_at, (title, cell) in enumerate(zip(table.columns, row, strict=True)):
            value = cell.value if isinstance(cell, Number) else None
            if value is not None and (key := contest_of(row, title)):
                contests[key][row_at, column_at] = round(value, 12)
    best = (
        place
        for values in contests.values()
        for place, value in values.items()
        if value == max(values.values()) > max(0, min(values.values()))
    )
    return replace(table, best=frozenset(best))


def with_caption_mark(blocks: Sequence[Block], mark: str) -> list[Block]:
    """End every caption with a sentence, since tables and figures get copied out alone."""
    return [
        replace(block, caption=f"{block.caption} {mark}")
        if isinstance(block, Table | Figure)
        else block
        for block in blocks
    ]


def attributed(
    blocks: Sequence[Block],
    config: str,
    model: str = "",
    counterparts: Mapping[str, str] | None = None,
) -> list[Block]:
    """Say whose each table and figure is, in its files' names and in its exported caption.

    Args:
        blocks: those that have a subject already are left as they are.
        config: the data that they are about.
        model: the model, if they are about one alone.
        counterparts: by a block's name, the table or figure of a paper that corresponds to it.
    """
    return [
        replace(
            block,
            long_name=f"{config}-{block.name}-{model}",
            subject=f"{model} on {config}" if model else config,
            counterpart=(counterparts or {}).get(block.name, block.counterpart),
        )
        if isinstance(block, Table | Figure) and not block.subject
        else block
        for block in blocks
    ]
