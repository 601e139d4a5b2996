"""APLOSE results.

The label is `annotation`; `type` says how it was drawn. A weak label covers a whole file, and means
that the sound is somewhere in it. `filename` is APLOSE's own cut of the audio.
"""

from typing import TYPE_CHECKING

from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    ClockSpan,
    FileName,
    Offsets,
    Reading,
    ReadingOptions,
)
from uabench_hf.dataset_scripts.annotations.clock import ClockCells, in_utc
from uabench_hf.dataset_scripts.annotations.columns import (
    NAMES,
    LabelCells,
    columns_for,
    filled,
    new_reading,
)
from uabench_hf.sheets import Column, Row, SheetFile

if TYPE_CHECKING:
    from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder

_NAMES = {
    "file": ("filename",),
    "label": ("annotation",),
    "start": ("start_time",),
    "end": ("end_time",),
    "clock start": ("start_datetime",),
    "clock end": ("end_datetime",),
    "shape": ("type", "is_box"),
    **{role: NAMES[role] for role in ("vessel", "day", "recording", "site")},
}
_LAYOUT = ("dataset", "filename", "start_time", "end_time", "annotation", "annotator")
_CLOCK = ("clock start", "clock end")


def fits(file: SheetFile, options: ReadingOptions) -> bool:
    if {"start", "end", "duration"} & options.headers.keys():
        return False
    return bool(file.headers_with({name: Column(name) for name in _LAYOUT}))


def _shape(row: Row) -> str:
    shape = row.text("shape").casefold()
    return {"0": "weak", "false": "weak", "1": "box", "true": "box"}.get(shape, shape)


def read(file: SheetFile, options: ReadingOptions, audio: "AudioFolder") -> Reading:
    sheet = file.read(columns_for(_NAMES, options.headers, ["file", "label"]), may_be_empty=True)
    reading = new_reading(" of APLOSE results", sheet, say_rivals_of=[])
    cells, clock = LabelCells(sheet), ClockCells(sheet.rows, _CLOCK)
    # Someone who has the original recordings, and not the cuts, is served by the clock times.
    by_clock = (
        set(_CLOCK) <= sheet.headers.keys()
        and audio.has_start_times
        and not any(audio.holds(FileName(row.text("file"))) for row in sheet.rows)
    )

    def annotation_of(row: Row) -> Annotation:
        if by_clock:
            start, end = (
                in_utc(clock.moment(row, role), options.zone, row.where, "--label-time-zone")
                for role in _CLOCK
            )
            return cells.annotation(row, ClockSpan(start, end), None)
        start_s = row.number("start")
        end_s = start_s if _shape(row) == "point" else row.number("end")
        return cells.annotation(row, Offsets(start_s, end_s), FileName(filled(row, "file")))

    def subject(row: Row) -> tuple[str, str]:
        return row.text("file"), row.text("label")

    # A file that was opened and not labelled has a row too.
    labelled = [row for row in sheet.rows if row.text("label")]
    boxed = {subject(row) for row in labelled if _shape(row) == "box"}
    rows = [row for row in labelled if _shape(row) != "weak" or subject(row) not in boxed]
    if len(rows) < len(labelled):
        reading.caveats.append("Where a label has boxes in a file, its weak label is left out.")
    reading.add_rows(rows, annotation_of)
    return reading
