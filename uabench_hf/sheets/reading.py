"""Reading the rows below a sheet's header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.sheets.cells import (
    Cell,
    Row,
    RowContext,
    decimal_marks,
    is_failed_formula,
    name_key,
)
from uabench_hf.sheets.grids import Grid, GridLine, grids_of
from uabench_hf.sheets.headers import Column, Header, MissingColumn, find_header

_TOTALS = ("total", "totals", "sum")
_SUMMARIES = (*_TOTALS, "mean", "average", "avg", "median", "min", "minimum", "max", "maximum")


@dataclass(frozen=True)
class Sheet:
    headers: dict[str, str]
    """The columns that were found, each with its header as written."""
    units: dict[str, str]
    """The unit that each header, or a row of units below it, names; or an empty string."""
    other_headers: list[str]
    rivals: dict[str, list[str]]
    """For a column that was found, the unread headers that fit it too."""
    rows: list[Row]
    skipped_lines: list[int]
    """The rows below the header that were taken for comments or totals."""
    unread: dict[int, Row] = field(default_factory=dict)
    """If they were asked for: by line, the cells of the other columns, under their headers."""


def _is_comment(cells: Mapping[int, Cell], header: Header) -> bool:
    start = "# " if len(cells) > 1 else "#"
    is_marked = str(cells.get(0)).startswith(start) and not is_failed_formula(cells.get(0))
    return is_marked and cells.keys() != header.names.keys()


def _first_word(cells: Mapping[int, Cell]) -> str:
    return name_key(str(cells[min(cells)]))


def _is_total(cells: Mapping[int, Cell], header: Header) -> bool:
    return cells.keys() != header.names.keys() and _first_word(cells) in _TOTALS


def _summary_lines(lines: Sequence[GridLine]) -> set[int]:
    """A word that starts several rows, such as "mean", is the name of something."""
    words = {number: _first_word(cells) for number, cells in lines}
    counts = Counter(words.values())
    return {number for number, word in words.items() if word in _SUMMARIES and counts[word] == 1}


def _units_in(cells: Mapping[str, Cell], columns: Mapping[str, Column]) -> dict[str, str] | None:
    """Return the units, if this row holds nothing but units and dashes."""
    named = {key: name_key(str(cell)) for key, cell in cells.items() if name_key(str(cell))}
    if all(unit in columns[key].units for key, unit in named.items()):
        return {key: columns[key].units[unit] for key, unit in named.items()}
    return None


def _body(path: Path, header: Header, skipped_lines: list[int]) -> Iterator[GridLine]:
    last_column = max(header.names)
    for number, cells in header.grid.lines():
        if number <= header.line or cells == header.names:
            continue
        if _is_comment(cells, header) or _is_total(cells, header):
            skipped_lines.append(number)
            continue
        # Only a comma can also be part of a number, and so shift the cells that follow it.
        if header.grid.separator == "," and max(cells) > last_column:
            raise UABenchError(
                f"{path.name}, row {number} has more cells than the header. Name every column, "
                "and put quotation marks around a cell that holds a comma."
            )
        yield number, cells


def _unit_of(path: Path, header: str, column: Column) -> str:
    unit = match.unit if (match := column.match(header)) else ""
    if unit and name_key(unit) not in column.units:
        raise UABenchError(
            f"{path}: the column {header!r} is in {unit}. Units that can be read include: "
            f"{', '.join(column.given_units[:12])}."
        )
    return unit


@dataclass(frozen=True)
class SheetFile:
    """A file that has been opened, for a caller that tries several layouts."""

    path: Path
    grids: Sequence[Grid]
    text: str | None = None
    """None for a workbook."""
    hidden: frozenset[str] = frozenset()

    def without(self, headers: Iterable[str]) -> "SheetFile":
        """Return the file as if it lacked these columns."""
        return replace(self, hidden=self.hidden.union(map(name_key, headers)))

    def headers_with(self, columns: Mapping[str, Column]) -> list[str]:
        """Return the row that names the required columns; it is empty if there is none."""
        try:
            names = find_header(self.path, self.grids, columns, self.hidden).names.values()
        except MissingColumn:
            return []
        return [name for name in names if name_key(name) not in self.hidden]

    def read(
        self,
        columns: Mapping[str, Column],
        may_be_empty: bool = False,
        measurements: bool = False,
        with_unread: bool = False,
    ) -> Sheet:
        """In a sheet of `measurements`, a full row that starts with Total or Mean is no data."""
        path = self.path
        header = find_header(path, self.grids, columns, self.hidden)
        position = header.single_positions(path)
        headers = {key: header.names[at] for key, at in position.items()}
        units = {key: _unit_of(path, name, columns[key]) for key, name in headers.items()}
        skipped_lines: list[int] = []
        lines = _body(path, header, skipped_lines)
        if measurements:
            listed = list(lines)
            summaries = _summary_lines(listed)
            skipped_lines = sorted([*skipped_lines, *summaries])
            lines = (line for line in listed if line[0] not in summaries)
        body = [
            (number, wanted)
            for number, cells in lines
            if (wanted := {key: cells[at] for key, at in position.items() if at in cells})
        ]
        if body and (below_header := _units_in(body[0][1], columns)) is not None:
            units |= below_header
            del body[0]
        if not body and not may_be_empty:
            raise UABenchError(f"{path} has a header and no rows.")
        marks = decimal_marks(cell for _, cells in body for cell in cells.values())
        # Spreadsheets separate with semicolons exactly where the comma is decimal.
        usual_mark = None if marks else "," if header.grid.separator == ";" else "."
        source = RowContext(path, headers, marks.pop() if len(marks) == 1 else None, usual_mark)
        other_at = {
            at: name
            for at, name in header.names.items()
            if at not in position.values() and name_key(name) not in self.hidden
        }
        others = list(other_at.values())
        rivals = {
            key: found for key in headers if (found := list(filter(columns[key].match, others)))
        }
        rows = [Row(source, number, cells) for number, cells in body]
        unread = {
            number: Row(source, number, {other_at[at]: cells[at] for at in other_at.keys() & cells})
            for number, cells in (_body(path, header, []) if with_unread else ())
        }
        return Sheet(headers, units, others, rivals, rows, skipped_lines, unread)


def open_sheet(path: Path, worksheet: str | None = None) -> SheetFile:
    grids, text = grids_of(path)
    if worksheet is not None:
        titles = [grid.worksheet for grid in grids if grid.worksheet]
        if not titles:
            raise UABenchError(f"{path} is not a workbook, so it has no worksheet {worksheet!r}.")
        grids = [grid for grid in grids if str(grid.worksheet).casefold() == worksheet.casefold()]
        if not grids:
            raise unknown_name("worksheet", worksheet, titles)
    return SheetFile(path, grids, text)


def read_sheet(path: Path, columns: Mapping[str, Column], worksheet: str | None = None) -> Sheet:
    """Read these columns. Titles, empty rows, comments, totals and other columns are skipped."""
    return open_sheet(path, worksheet).read(columns)
