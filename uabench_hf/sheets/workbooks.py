"""The filled cells of an Excel workbook, at a cost that follows their number."""

import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.sheets.cells import UNCOMPUTED

MAX_WORKBOOK_BYTES = 64 << 20
"""Once unpacked."""

# openpyxl's streaming reader drops merges, and its other makes an object for every merged cell.
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([$\w:]+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")

Values = dict[int, dict[int, object]]
"""By row from 1, then by column from 0."""


def _check_size(path: Path, content: bytes, max_rows: int) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        check_limit(f"{path}, unpacked,", unpacked_bytes, MAX_WORKBOOK_BYTES, "bytes")
        for xml in map(archive.read, archive.namelist()):
            filled_cells = xml.count(b"</v>") + xml.count(b"</is>")
            check_limit(str(path), min(xml.count(b"</row>"), filled_cells), max_rows, "rows")


def _stored_cells(sheet: Any) -> Iterator[Any]:
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # or every row is padded to the width that the file claims
    return (cell for row in sheet.iter_rows() for cell in row if cell is not EMPTY_CELL)


def _values(sheet: Any, with_formulas: Callable[[], Any], xml: bytes) -> Values:
    from openpyxl.utils import range_boundaries

    rows: Values = {}
    blank = set()
    for cell in _stored_cells(sheet):
        if cell.value is not None:
            rows.setdefault(cell.row, {})[cell.column - 1] = cell.value
        elif cell.data_type == "n":
            blank.add((cell.row, cell.column))
    if blank and _FORMULA.search(xml):
        for cell in _stored_cells(with_formulas()[sheet.title]):
            if cell.data_type == "f" and (cell.row, cell.column) in blank:
                rows.setdefault(cell.row, {})[cell.column - 1] = UNCOMPUTED
    filled = sorted(rows)
    for merged in _MERGED_RANGE.findall(xml):
        left, top, right, bottom = range_boundaries(merged.decode())
        first = left - 1
        value = rows.get(top, {}).get(first)
        for at in range(bisect_left(filled, top), bisect_right(filled, bottom)):
            own = rows[filled[at]]
            for hidden in [column for column in own if first < column < right]:
                del own[hidden]
            # Downwards only: a cell merged over several rows speaks for each that holds anything.
            own[first] = value
    return {row: dict(sorted(rows[row].items())) for row in filled}


def read_workbook(path: Path, content: bytes, max_rows: int) -> dict[str, Values]:
    """Return each worksheet by its title."""
    from openpyxl import load_workbook
    from openpyxl.reader.excel import ExcelReader

    try:
        _check_size(path, content, max_rows)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
            reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
            reader.read()
            parts = {sheet.name: part.target for sheet, part in reader.parser.find_sheets()}
            with_formulas = cache(partial(load_workbook, io.BytesIO(content), read_only=True))
            return {
                sheet.title: _values(sheet, with_formulas, reader.archive.read(parts[sheet.title]))
                for sheet in reader.wb.worksheets
            }
    except UABenchError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip parsers raise
        raise UABenchError(
            f"{path} cannot be read as an Excel workbook ({error}). Save it as .xlsx or CSV."
        ) from None
