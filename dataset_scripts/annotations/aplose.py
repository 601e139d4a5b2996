"""APLOSE results.

The label is `annotation`; `type` says how it was drawn. A weak label covers a whole file, and means
that the sound is somewhere in it. `filename` is APLOSE's own cut of the audio. A correction names
the annotation that it replaces, and each reviewer has a column of True and False.
"""

from dataclasses import replace

from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    ClockSpan,
    FileName,
    Offsets,
    Reading,
    ReadingOptions,
)
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.clock import ClockCells, in_utc
from uabench_hf.dataset_scripts.annotations.columns import (
    NAMES,
    LabelCells,
    columns_for,
    filled,
    new_reading,
    read_rows,
)
from uabench_hf.dataset_scripts.annotations.unread_columns import NO, YES, check_unread_columns
from uabench_hf.sheets import Column, Row, Sheet, SheetFile, name_key

_NAMES = {
    "file": ("filename",),
    "label": ("annotation",),
    "start": ("start_time",),
    "end": ("end_time",),
    "clock start": ("start_datetime",),
    "clock end": ("end_datetime",),
    "id": ("annotation_id", "result_id"),
    "replaces": ("is_update_of_id",),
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


def _is_own(header: str) -> bool:
    return name_key(header).startswith(("signal", "confidence", "comments", "isbox"))


def _vote(row: Row, reviewer: str) -> int | None:
    """Return 1 for a reviewer's True, -1 for False, 0 for no answer and None for anything else."""
    answer = name_key(str(row.cells.get(reviewer, "")))
    if answer.isdigit():
        return None
    return 1 if answer in YES else -1 if answer in NO else None if answer else 0


def _reviewers(sheet: Sheet) -> list[str]:
    return [
        header
        for header in sheet.other_headers
        if not _is_own(header)
        and all(_vote(row, header) is not None for row in sheet.unread.values())
    ]


def _is_rejected(row: Row, reviewers: list[str]) -> bool:
    """Whether someone rejected it, and those who accepted it are no majority."""
    votes = [_vote(row, reviewer) or 0 for reviewer in reviewers]
    return -1 in votes and sum(votes) <= 0


def read(file: SheetFile, options: ReadingOptions, audio: AudioFolder) -> Reading:
    sheet = read_rows(file, columns_for(_NAMES, options.headers, ["file", "label"]), options)
    reviewers = _reviewers(sheet)
    others = [name for name in sheet.other_headers if not _is_own(name) and name not in reviewers]
    check_unread_columns(replace(sheet, other_headers=others), "offsets")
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
    replaced = {row.identifier("replaces") for row in sheet.rows} - {""}
    standing = [
        row
        for row in rows
        if row.identifier("id") not in replaced
        and not _is_rejected(sheet.unread[row.line], reviewers)
    ]
    if len(standing) < len(rows):
        reading.caveats.append("Annotations that reviewers rejected or replaced are left out.")
    reading.add_rows(standing, annotation_of)
    return reading
