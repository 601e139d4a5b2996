"""The filled cells of an Excel workbook, at a cost that follows their number."""

import io
import posixpath
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.sheets.cells import UNCOMPUTED

MAX_WORKBOOK_BYTES = 64 << 20
"""Once unpacked."""

# openpyxl's streaming reader drops merges, and its other makes an object for every merged cell.
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([$\w:]+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")

WorksheetCells = dict[int, dict[int, object]]
"""By row from 1, then by column from 0."""


def _check_size(path: Path, archive: ZipFile, max_rows: int) -> None:
    unpacked_bytes = sum(member.file_size for member in archive.infolist())
    check_limit(f"{path}, unpacked,", unpacked_bytes, MAX_WORKBOOK_BYTES, "bytes")
    for xml in map(archive.read, archive.namelist()):
        filled_cells = xml.count(b"</v>") + xml.count(b"</is>")
        check_limit(str(path), min(xml.count(b"</row>"), filled_cells), max_rows, "rows")


def _links(archive: ZipFile, part: str, kind: str) -> dict[str, str]:
    """Return the parts of one kind that a part links to, by id, as ECMA-376 Part 2 defines."""
    folder, name = posixpath.split(part)
    links = fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    targets = {
        link.attrib["Id"]: posixpath.join("/", folder, link.attrib["Target"])
        for link in links
        if link.attrib["Type"].endswith(kind)
    }
    return {id_: posixpath.normpath(target).removeprefix("/") for id_, target in targets.items()}


def _worksheet_parts(archive: ZipFile) -> dict[str, str]:
    """Return the file of each worksheet, by title."""
    (book,) = _links(archive, "", "officeDocument").values()
    parts = _links(archive, book, "sheet")  # worksheet, chartsheet and so on
    return {
        sheet.attrib["name"]: parts[value]
        for sheet in fromstring(archive.read(book)).iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id") and value in parts
    }


def _stored_cells(sheet: Any) -> Iterator[Any]:
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # or every row is padded to the width that the file claims
    return (cell for row in sheet.iter_rows() for cell in row if cell is not EMPTY_CELL)


def _values(sheet: Any, with_formulas: Callable[[], Any], xml: bytes) -> WorksheetCells:
    from openpyxl.utils import range_boundaries

    rows: WorksheetCells = {}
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


def read_workbook(path: Path, content: bytes, max_rows: int) -> dict[str, WorksheetCells]:
    """Return each worksheet by its title."""
    from openpyxl import load_workbook

    try:
        # It warns about styles and extensions, which we do not read.
        with ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings(action="ignore"):
            _check_size(path, archive, max_rows)
            book = partial(load_workbook, io.BytesIO(content), read_only=True)
            parts, with_formulas = _worksheet_parts(archive), cache(book)
            return {
                sheet.title: _values(sheet, with_formulas, archive.read(parts[sheet.title]))
                for sheet in book(data_only=True).worksheets
            }
    except UABenchError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip parsers raise
        raise UABenchError(
            f"{path} cannot be read as an Excel workbook ({error}). Save it as .xlsx or CSV."
        ) from None
