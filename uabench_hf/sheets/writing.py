"""Writing CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from uabench_hf.files import atomic_path

# Leading apostrophes count too, so that the reader can take off exactly the one that we added.
_FORMULA = re.compile(r"'*\s*[=+\-@]")

_Records = Iterable[Sequence[object]]


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _lines(header: Sequence[str], rows: _Records, separator: str = ",") -> Iterator[str]:
    """Yield each record with its newline. Give numbers as numbers; None is an empty cell."""
    for row in chain([header], rows):
        record = io.StringIO()
        csv.writer(record, delimiter=separator).writerow(map(_guarded, row))
        yield record.getvalue().removesuffix("\r\n") + "\n"


def csv_text(header: Sequence[str], rows: _Records) -> str:
    return "".join(_lines(header, rows))


def write_csv(path: Path, header: Sequence[str], rows: _Records, separator: str = ",") -> None:
    """Write UTF-8 atomically, a row at a time."""
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_lines(header, rows, separator))
