"""Streaming the columns of an AIS table that may be far larger than memory."""

import codecs
import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from uabench_hf.dataset_scripts.ais.log_files import LogFile
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Column, SheetFile, open_sheet
from uabench_hf.sheets.grids import WORKBOOK_START, text_grids
from uabench_hf.sheets.headers import Header, find_header
from uabench_hf.sheets.text import decode_text

Cells = Mapping[str, pa.Array]
"""Some rows' cells as text, by column."""

_BLOCK_CHARACTERS = 4 << 20
_WORKBOOK_ROWS = 20_000


def _as_cells(rows: Sequence[Mapping[int, object]], positions: Mapping[str, int]) -> Cells:
    return {
        role: pa.array([str(row.get(at, "")) for row in rows], pa.string())
        for role, at in positions.items()
    }


@dataclass(frozen=True)
class LogTable:
    log: LogFile
    header: Header
    positions: Mapping[str, int]
    is_utf16: bool

    @classmethod
    def of(cls, log: LogFile, columns: Mapping[str, Column], worksheet: str | None) -> "LogTable":
        start = log.start()
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if start.startswith(WORKBOOK_START):
            sheet = open_sheet(log.path, worksheet)
        else:
            # The start of a long file may end within a character.
            text = decode_text(start if is_utf16 else start.rpartition(b"\n")[0] or start, log.path)
            sheet = SheetFile(log.path, text_grids(log.path, text), text)
        header = find_header(log.path, sheet.grids, columns)
        return cls(log, header, header.single_positions(log.path), is_utf16)

    @property
    def headers(self) -> dict[str, str]:
        return {role: self.header.names[at] for role, at in self.positions.items()}

    def blocks(self) -> Iterator[Cells]:
        """Yield all the rows below the header, though not in their order."""
        if self.header.grid.separator:
            yield from self._text_blocks(self.header.grid.separator)
            return
        rows = (cells for number, cells in self.header.grid.lines() if number > self.header.line)
        while block := list(islice(rows, _WORKBOOK_ROWS)):
            yield _as_cells(block, self.positions)

    def _ragged(self, lines: Sequence[str], separator: str) -> Cells:
        """Read rows that leave out empty cells at their end, or add some."""
        rows = [dict(enumerate(next(csv.reader([line], delimiter=separator)))) for line in lines]
        last_column = max(self.header.names)
        for line, row in zip(lines, rows, strict=True):
            is_long = any(cell.strip() for at, cell in row.items() if at > last_column)
            # An unclosed quotation mark would swallow the rows below it.
            if "\n" in line or (is_long and separator == "," and not line.startswith("#")):
                raise UABenchError(
                    f"{self.log.path} has a row that does not fit its header: {line[:200]!r}. "
                    "Put a pair of quotation marks around a cell that holds a comma."
                )
        return _as_cells(rows, self.positions)

    def _parsed(self, text: str, separator: str) -> Iterator[Cells]:
        ragged: list[str] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append(row.text)
            return "skip"

        names = [str(at) for at in range(max(self.header.names) + 1)]
        wanted = {role: names[at] for role, at in self.positions.items()}
        content = text.encode()
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            arrow_csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(
                include_columns=list(wanted.values()),
                column_types=dict.fromkeys(wanted.values(), pa.string()),
            ),
        )
        yield {role: table[name].combine_chunks() for role, name in wanted.items()}
        if ragged:
            yield self._ragged(ragged, separator)

    def _text_blocks(self, separator: str) -> Iterator[Cells]:
        # Numbers and times are ASCII, so it does no harm if a ship's name is in another encoding.
        encoding = "utf-16" if self.is_utf16 else "utf-8"
        with self.log.open() as stream, io.TextIOWrapper(stream, encoding, "replace") as file:
            for _ in range(self.header.line):
                file.readline()
            while text := file.read(_BLOCK_CHARACTERS) + file.readline(_BLOCK_CHARACTERS):
                try:
                    yield from self._parsed(text, separator)
                except (pa.ArrowInvalid, csv.Error) as error:
                    raise UABenchError(
                        f"{self.log.path} is not a valid table: {error!s:.200}"
                    ) from None
