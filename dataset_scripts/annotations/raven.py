"""Raven selection tables.

`Begin Time` counts from the start of the whole sequence of files that was open, and `File Offset`
from the start of `Begin File`. A selection has a row for each view. A table without a file column
is named after its audio.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    FileName,
    Offsets,
    Reading,
    ReadingOptions,
)
from uabench_hf.dataset_scripts.annotations.columns import (
    NAMES,
    LabelCells,
    columns_for,
    filled,
    new_reading,
    read_rows,
)
from uabench_hf.dataset_scripts.annotations.time_cells import seconds_in
from uabench_hf.dataset_scripts.annotations.unread_columns import check_unread_columns
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Column, Row, Sheet, SheetFile, name_key

if TYPE_CHECKING:  # writing a Raven table needs no audio library
    from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder

TABLE_SUFFIX = ".Table.1.selections.txt"
"""What Raven adds to the stem of an audio file."""

_NAMES = {
    "file": ("begin path", "begin file", *NAMES["file"]),
    "start": ("begin time",),
    "end": ("end time",),
    "duration": ("delta time",),
    "offset": ("file offset",),
    "end file": ("end path", "end file"),
    "selection": ("selection",),
    **{role: NAMES[role] for role in ("label", "vessel", "day", "recording", "site")},
}
_OWN_COLUMNS = Column("selection", "view", "begin file", "begin path", "file offset")
_ROUNDING_S = 0.001  # File Offset has fewer decimals than Begin Time
_ADD_OFFSET = "In Raven, add the measurements Begin File and File Offset, and save the table again."


def fits(file: SheetFile, options: ReadingOptions) -> bool:
    columns = columns_for(_NAMES, {}, ["start"])
    # A user who names other columns of times wants those read as they stand.
    times = {"start", "end", "duration"} & options.headers.keys()
    if not all(columns[role].match(options.headers[role]) for role in times):
        return False
    headers = file.headers_with({"start": columns["start"]})
    ends = [
        header
        for header in headers
        if columns["end"].match(header) or columns["duration"].match(header)
    ]
    return bool(ends) and any(map(_OWN_COLUMNS.match, headers))


def _seconds(row: Row, role: str, sheet: Sheet) -> float:
    filled(row, role)
    return seconds_in(row, role, sheet.units[role]) or 0.0


def _file(row: Row, role: str, sheet: Sheet) -> FileName:
    return FileName(filled(row, role), has_foreign_folders="path" in name_key(sheet.headers[role]))


def _with_end_files(
    annotations: Sequence[Annotation], file_starts_s: dict[FileName, float]
) -> list[Annotation]:
    """Without End File, other rows may show in which file of the sequence a selection ends."""
    order = sorted(file_starts_s, key=file_starts_s.__getitem__)
    starts_s = [file_starts_s[file] for file in order]
    completed = []
    for item in annotations:
        if item.file and item.end_file is None and isinstance(item.time, Offsets):
            end_s = file_starts_s[item.file] + (item.time.end_s or 0) - _ROUNDING_S
            last = order[max(bisect_left(starts_s, end_s) - 1, 0)]
            if file_starts_s[last] > file_starts_s[item.file]:
                item = replace(item, end_file=last)
        completed.append(item)
    return completed


def _check_times_are_in_files(path: Path, reading: Reading, audio: "AudioFolder") -> None:
    """Without File Offset, refuse times that may run on from one file into the next."""
    starts_s: dict[FileName, list[float]] = defaultdict(list)
    for item in reading.annotations:
        if item.file and isinstance(item.time, Offsets):
            starts_s[item.file].append(item.time.start_s)
    if len(starts_s) == 1:
        ((file, own_starts_s),) = starts_s.items()
        # Raven names a table after the first file of its sequence.
        is_first = path.name.startswith(PureWindowsPath(file.written).stem)
        before_s = None if is_first else audio.duration_before_s(file)
        if before_s is not None and before_s <= min(own_starts_s) + _ROUNDING_S:
            raise UABenchError(
                f"In {path.name}, Begin Time may count from the start of an earlier file than "
                f"{file.written}. {_ADD_OFFSET}"
            )
    earlier_s = 0.0
    for file in sorted(starts_s, key=lambda file: min(starts_s[file])):
        if min(starts_s[file]) < earlier_s - _ROUNDING_S:
            return  # each file has its own times, as in tables that were joined by hand
        earlier_s += audio.known_duration_s(file) or 0.0
    if len(starts_s) > 1 and earlier_s:
        raise UABenchError(
            f"{path.name} covers several files, and its Begin Time may run on from one to the "
            f"next. {_ADD_OFFSET}"
        )


def read(file: SheetFile, options: ReadingOptions, audio: "AudioFolder") -> Reading:
    sheet = read_rows(file, columns_for(_NAMES, options.headers, ["start"]), options)
    if not sheet.rows:
        return Reading()
    if "label" not in sheet.headers:
        raise UABenchError(
            f"{file.path.name} is a Raven table without a known column of labels. Name one with "
            f"--label-column, from: {', '.join(sheet.other_headers[-20:])}."
        )
    check_unread_columns(sheet, "offsets")
    has_file, has_offset = "file" in sheet.headers, "offset" in sheet.headers
    cells = LabelCells(sheet)
    file_starts_s: dict[FileName, float] = {}

    def annotation_of(row: Row) -> Annotation:
        start_s = _seconds(row, "start", sheet)
        if "end" in sheet.headers:
            end_s = _seconds(row, "end", sheet)
        else:
            end_s = start_s + _seconds(row, "duration", sheet)
        file_start_s = start_s - _seconds(row, "offset", sheet) if has_offset else 0.0
        if abs(file_start_s) < _ROUNDING_S:
            file_start_s = 0.0
        if file_start_s and not has_file:
            raise row.error("offset", f"is in a later file, which is not named. {_ADD_OFFSET}")
        begin_file = _file(row, "file", sheet) if has_file else None
        if begin_file:
            file_starts_s[begin_file] = file_start_s
        time = Offsets(round(start_s - file_start_s, 9), round(end_s - file_start_s, 9))
        end_file = _file(row, "end file", sheet) if row.text("end file") else None
        return cells.annotation(row, time, begin_file, end_file)

    # Views repeat a selection's cells.
    selections: dict[tuple[object, ...], Row] = {}
    for row in sheet.rows:
        selections.setdefault(tuple(row.cells.items()), row)
    reading = new_reading(" of a Raven table", sheet, say_rivals_of=["label", "vessel", "day"])
    reading.add_rows(selections.values(), annotation_of)
    if has_offset:
        reading.annotations = _with_end_files(reading.annotations, file_starts_s)
    elif has_file and name_key(sheet.headers["file"]).startswith("begin"):
        _check_times_are_in_files(file.path, reading, audio)
    return reading
