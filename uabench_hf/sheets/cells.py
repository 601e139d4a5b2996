"""A row of a sheet, and reading its cells as text, numbers and times."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path

from uabench_hf.errors import UABenchError

Cell = str | float | date | time | timedelta | None
UNCOMPUTED = "a formula without a stored result"
NO_VALUE = ("", "nan", "<na>", "na", "n/a", "null")
"""How programs write an empty cell, in lower case."""

# As in #REF!, #NAME? and #N/A, also in other languages; and a column that was too narrow.
_FAILED_FORMULA = re.compile(r"#[¡¿]?[^\W\da-z][^\Wa-z]+(/0)?[!?]|#\w/\w|#NV|Err:\d{3}|#{4,}")
# Not 8.000, which may be eight thousand.
_FLOAT = re.compile(r"(?!\d{1,3}[.,]000$)\d{1,30}[.,]0+|\d(?:[.,]\d+)?[eE]\+?[01]?\d")
_DIGIT_SPACES = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_NUMBER_WITH = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def name_key(text: str) -> str:
    """Return what a name is without its case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def is_failed_formula(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_FAILED_FORMULA.fullmatch(cell))


def plain_number(text: str) -> str:
    """Return a whole number in ASCII digits, as in 8 for 8.0, and any other text in NFKC form."""
    text = unicodedata.normalize("NFKC", text).strip()
    if text.isdecimal():
        return "".join(str(int(digit)) for digit in text)
    if _FLOAT.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return str(int(number))
    return text


def _compact(text: str) -> str:
    spaced = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return _DIGIT_SPACES.sub("", spaced)


def decimal_marks(cells: Iterable[Cell]) -> set[str]:
    """Return the marks that some cell can only be using as its decimal mark."""
    marks: set[str] = set()
    for cell in {cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)}:
        fitting = [mark for mark, form in _NUMBER_WITH.items() if form.fullmatch(_compact(cell))]
        if len(fitting) == 1:
            marks.update(fitting)
    return marks


@dataclass(frozen=True)
class RowContext:
    """What the rows of one sheet share."""

    path: Path
    headers: Mapping[str, str]
    decimal_mark: str | None
    """How to read 1.500 and 1,500, if the sheet shows it."""
    usual_mark: str | None
    """Otherwise, the mark that is safely decimal in a sheet with this separator."""


@dataclass(frozen=True, slots=True)
class Row:
    source: RowContext
    line: int
    """The row number that a spreadsheet shows."""
    cells: Mapping[str, Cell]

    @property
    def where(self) -> str:
        return f"{self.source.path.name}, row {self.line}"

    def error(self, column: str, complaint: str) -> UABenchError:
        header = self.source.headers.get(column, column)
        return UABenchError(f"{self.where}: {header} {complaint}")

    def text(self, column: str) -> str:
        """Return a cell without outer spaces: empty if it is blank or the column is absent."""
        cell = self.cells.get(column)
        if cell == UNCOMPUTED:
            raise self.error(column, f"is {UNCOMPUTED}. Open the workbook and save it again.")
        if is_failed_formula(cell):
            raise self.error(column, f"is {cell}, a formula that failed. Correct it or clear it.")
        if isinstance(cell, float) and cell.is_integer():
            return str(int(cell))
        return "" if cell is None else str(cell)

    def identifier(self, column: str) -> str:
        """Return a name or a number, such as a fold's. 8.0 and 08 are 8, and NaN is empty."""
        text = plain_number(self.text(column))
        if text.isdecimal():
            return text.lstrip("0") or "0"
        return "" if text.casefold() in NO_VALUE else self.text(column)

    def number(self, column: str) -> float:
        """Return a finite number, written with either decimal mark."""
        cell = self.cells.get(column)
        if isinstance(cell, float) and math.isfinite(cell):
            return cell
        if cell is None:
            raise self.error(column, "is empty.")
        return self.number_in(column, self.text(column))

    def number_in(self, column: str, text: str) -> float:
        """Read part of a cell as a number."""
        compact = _compact(text)
        marks = [mark for mark, form in _NUMBER_WITH.items() if form.fullmatch(compact)]
        if either := _EITHER_MARK.fullmatch(compact):
            marks = [self.source.decimal_mark or either[1]]
            if not self.source.decimal_mark and either[1] != self.source.usual_mark:
                raise self.error(
                    column,
                    f"is {text!r}, which could have a decimal mark or a thousands separator. "
                    f"Write {compact}0 or {compact.replace(either[1], '')}.",
                )
        if marks:
            thousands = "," if marks[0] == "." else "."
            value = float(compact.replace(thousands, "").replace(",", "."))
            if math.isfinite(value):
                return value
        raise self.error(column, f"is {self.text(column)!r}, which is not a number.")
