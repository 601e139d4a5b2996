"""Tables that people write or open: CSV, TSV and Excel workbooks.

    columns = {"depth": Column("depth", "z", units=("m",)), "note": Column("note", required=False)}
    for row in read_sheet(path, columns).rows:
        row.number("depth"), row.text("note"), row.where

A cell that cannot be read raises UABenchError, naming its row and column.
"""

from uabench_hf.sheets.cells import Row, name_key
from uabench_hf.sheets.headers import Column, MissingColumn, with_named
from uabench_hf.sheets.reading import Sheet, SheetFile, open_sheet, read_sheet
from uabench_hf.sheets.text import read_text
from uabench_hf.sheets.writing import csv_text, write_csv

__all__ = [
    "Column",
    "MissingColumn",
    "Row",
    "Sheet",
    "SheetFile",
    "csv_text",
    "name_key",
    "open_sheet",
    "read_sheet",
    "read_text",
    "with_named",
    "write_csv",
]
