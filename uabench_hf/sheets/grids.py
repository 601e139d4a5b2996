"""The ways in which a file might be a grid of cells: by separator, or by worksheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.sheets.cells import Cell
from uabench_hf.sheets.text import decode_text, read_bytes
from uabench_hf.sheets.workbooks import WorksheetCells, read_workbook
from uabench_hf.sheets.writing import unguarded

MAX_ROWS = 1_000_000

_FILLED_LINE = re.compile(rb'[^\s,;|"\0][^\r\n]*')
_SEPARATORS = ",;\t|"
WORKBOOK_START = b"PK\x03\x04"
_OLD_EXCEL_START = b"\xd0\xcf\x11\xe0"
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))

GridLine = tuple[int, dict[int, Cell]]
"""A row's number and its filled cells, by position from 0."""


@dataclass(frozen=True)
class Grid:
    lines: Callable[[], Iterator[GridLine]]
    separator: str | None = None
    worksheet: str | None = None


def as_cell(value: object) -> Cell:
    if value is None or isinstance(value, date | time | timedelta):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    text = str(value)
    if not text.isascii() or "\x1a" in text:
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return unguarded(text.strip()).strip() or None


def _text_lines(path: Path, text: str, separator: str) -> Iterator[GridLine]:
    # Strict, or an unclosed quote would silently swallow the rows below it.
    records = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, record in enumerate(records, 1):
            cells: dict[int, Cell] = {
                at: cell for at, raw in enumerate(record) if (cell := as_cell(raw))
            }
            if cells:
                yield number, cells
    except csv.Error as error:
        raise UABenchError(
            f"{path.name}, row {number + 1} is not valid CSV ({error}). Check its quotation marks."
        ) from None


def _worksheet_lines(rows: WorksheetCells) -> Iterator[GridLine]:
    for number, values in rows.items():
        cells: dict[int, Cell] = {
            at: cell for at, value in values.items() if (cell := as_cell(value)) is not None
        }
        if cells:
            yield number, cells


def text_grids(path: Path, text: str) -> list[Grid]:
    """Return a grid for each separator that the text may have."""
    return [Grid(partial(_text_lines, path, text, mark), separator=mark) for mark in _SEPARATORS]


def grids_of(path: Path) -> tuple[list[Grid], str | None]:
    """Return the grids and, unless the file is a workbook, its text."""
    content = read_bytes(path)
    if content.startswith(_OLD_EXCEL_START):
        raise UABenchError(
            f"{path} is an old .xls workbook, or has a password. Save it as plain .xlsx or CSV."
        )
    if content.startswith(WORKBOOK_START):
        worksheets = read_workbook(path, content, MAX_ROWS).items()
        return [
            Grid(partial(_worksheet_lines, rows), worksheet=title) for title, rows in worksheets
        ], None
    # Counted before any is parsed, so that a refusal is quick.
    filled_lines = sum(1 for _ in islice(_FILLED_LINE.finditer(content), MAX_ROWS + 1))
    check_limit(str(path), filled_lines, MAX_ROWS, "rows")
    text = decode_text(content, path)
    return text_grids(path, text), text
