"""Any other sheet of labels, whose columns are found by their usual names."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    ClockSpan,
    FileName,
    Offsets,
    Reading,
    ReadingOptions,
)
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.clock import (
    ClockCells,
    has_date,
    in_utc,
    may_be_excel_date,
    says_utc,
)
from uabench_hf.dataset_scripts.annotations.columns import (
    NAMES,
    LabelCells,
    columns_for,
    filled,
    new_reading,
    read_rows,
)
from uabench_hf.dataset_scripts.annotations.time_cells import MINUTES_SECONDS, seconds_in
from uabench_hf.dataset_scripts.annotations.unread_columns import Timing, check_unread_columns
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Row, Sheet, SheetFile, name_key

_CLOCK_FORMS = (
    "iso {} time",
    "{} datetime",
    "datetime {}",
    "utc {}",
    "{} timestamp",
    "{} iso",
    "{} utc",
    "{} time utc",
    "{} gmt",
    "{} time gmt",
    "{} local",
    "{} time local",
)
_CLOCK_NAMES = {
    "start": tuple(form.format(word) for word in ("start", "begin") for form in _CLOCK_FORMS),
    "end": tuple(form.format(word) for word in ("end", "stop") for form in _CLOCK_FORMS),
}
_DATE_NAMES = {
    "start day": ("start date", "begin date", "date start", "start day", "from date", "date from"),
    "end day": ("end date", "stop date", "date end", "end day", "to date", "date to"),
}
_EXCEL_HOURS = "Excel takes 1:30 for an hour and a half; for 90 s, type 0:01:30."
_LONGEST_OVER_MIDNIGHT = timedelta(hours=12)
_MAX_DURATION_S = 10**9


def _usual_names(
    headers: list[str], has_files: bool, audio: AudioFolder
) -> dict[str, tuple[str, ...]]:
    """Return the names to look for, some of which have a meaning only beside others."""
    usual, clock = columns_for(NAMES, {}, []), columns_for(_CLOCK_NAMES, {}, [])
    found = {role for role, column in usual.items() if any(map(column.match, headers))}
    names = dict(NAMES)
    has_end = bool({"end", "duration"} & found)
    if not has_end and any(name_key(header).startswith("onset") for header in headers):
        names["end"] += ("offset",)
    # Beside a file's name, a clock time may only say when that file starts.
    has_clock_span = (has_end or any(map(clock["end"].match, headers))) and audio.has_start_times
    matches = filter(None, map(usual["start"].match, headers))
    has_offsets = any(not match.is_loose for match in matches)
    if not has_offsets and (has_clock_span or not has_files):
        for role, clock_names in _CLOCK_NAMES.items():
            names[role] += clock_names
    return names


def _read_columns(file: SheetFile, options: ReadingOptions, audio: AudioFolder) -> Sheet:
    named = dict(options.headers)
    required = ["file", "label"]
    headers = file.headers_with(columns_for(NAMES, named, required))
    if not headers:
        any_start = NAMES | {"start": NAMES["start"] + _CLOCK_NAMES["start"]}
        headers = file.headers_with(columns_for(any_start, named, ["start", "label"]))
        if headers:
            required = ["start", "label"]
    names = _usual_names(headers, "file" in required, audio)
    if any(map(columns_for(names, named, [])["start"].match, headers)):
        names |= _DATE_NAMES
    sheet = read_rows(file, columns_for(names, named, required), options)
    is_empty = sheet.rows and not any("file" in row.cells for row in sheet.rows)
    if is_empty and {"file", "start"} <= sheet.headers.keys() and "file" not in named:
        return _read_columns(file.without([sheet.headers["file"]]), options, audio)
    if "duration" in sheet.headers and "start" not in sheet.headers and "duration" not in named:
        del names["duration"]  # it may be the files' own
        sheet = read_rows(file, columns_for(names, named, required), options)
    # Beside another column of files, "recording" may be what they were cut from.
    is_recording = name_key(sheet.headers.get("file", "")).startswith("recording")
    may_be_source = is_recording and "file" in sheet.rivals and not {"file", "recording"} & {*named}
    if may_be_source and not any(audio.holds(FileName(row.text("file"))) for row in sheet.rows):
        named["recording"] = sheet.headers["file"]
        sheet = read_rows(file, columns_for(names, named, required), options)
    return sheet


def _with_one_end(sheet: Sheet, options: ReadingOptions) -> Sheet:
    """Return the sheet with a start and either an end or a duration, or with none of them."""
    headers, unread = dict(sheet.headers), list(sheet.other_headers)
    if {"end", "duration"} <= headers.keys() and "duration" in options.headers:
        unread.append(headers.pop("end"))
    elif "duration" in headers and "end" in headers:
        unread.append(headers.pop("duration"))
    return replace(sheet, headers=headers, other_headers=unread)


def _last(sheet: Sheet) -> str:
    """Return the column that ends a span."""
    return "end" if "end" in sheet.headers else "duration"


def _may_be_minutes(row: Row, column: str, time: Offsets) -> bool:
    """Whether the times look like minutes and seconds that Excel took for hours and minutes."""
    is_whole = time.start_s % 60 == (time.end_s or 1) % 60 == 0
    return is_whole and row.text(column).count(":") == 2


def _offsets(row: Row, sheet: Sheet) -> Offsets:
    if "start" not in sheet.headers:
        return Offsets()
    last = _last(sheet)
    start_s = seconds_in(row, "start", sheet.units["start"]) or 0.0
    end_s = None if name_key(row.text(last)) == "end" else seconds_in(row, last, sheet.units[last])
    if end_s is None:
        return Offsets(start_s)
    end_s += start_s if last == "duration" else 0
    if end_s <= start_s:
        raise row.error(last, f"puts the end ({end_s:g} s) at or before the start ({start_s:g} s).")
    if start_s >= 0 and end_s < 0.1 and end_s - start_s < 0.01:
        raise row.error(last, f"is {row.text(last)}. Are these Excel's fractions of a day?")
    return Offsets(start_s, end_s)


def _check_not_minutes(row: Row, sheet: Sheet, end_s: float, length_s: float | None) -> None:
    last = _last(sheet)
    if sheet.units[last].casefold() in MINUTES_SECONDS and end_s >= 3600:
        raise row.error(last, f"is {row.text(last)}, which has hours. {_EXCEL_HOURS}")
    if length_s is not None and end_s / 60 <= length_s < end_s - 1:
        raise row.error(
            last,
            f"is {row.text(last)}, past the end of its file ({length_s:.2f} s). {_EXCEL_HOURS}",
        )


def _clock_span(row: Row, sheet: Sheet, clock: ClockCells, options: ReadingOptions) -> ClockSpan:
    def utc(moment: datetime, role: str) -> datetime:
        is_utc = any(says_utc(sheet.headers[end]) for end in ("start", role))
        zone = UTC if is_utc else options.zone
        return in_utc(moment, zone, f"{row.where}: {sheet.headers[role]}", "--label-time-zone")

    local_start = clock.moment(row, "start")
    start = utc(local_start, "start")
    if (last := _last(sheet)) == "duration":
        filled(row, last)
        seconds = seconds_in(row, last, sheet.units[last]) or 0.0
        end = start + timedelta(seconds=min(max(seconds, 0), _MAX_DURATION_S))
    else:
        local_end = clock.moment(row, last, same_day_as=local_start)
        end = utc(local_end, last)
        if end < start and not has_date(row, last) and not row.text("end day"):
            next_day = utc(local_end + timedelta(days=1), last)
            end = next_day if next_day - start < _LONGEST_OVER_MIDNIGHT else end
    if end <= start:
        raise row.error(last, "puts the end at or before the start.")
    return ClockSpan(start, end)


def read(
    file: SheetFile, options: ReadingOptions, audio: AudioFolder, is_named_after_audio: bool
) -> Reading:
    sheet = _with_one_end(_read_columns(file, options, audio), options)
    has_files, has_start = "file" in sheet.headers, "start" in sheet.headers
    if has_start != bool({"end", "duration"} & sheet.headers.keys()):
        has, lacks = ("start", "end") if has_start else ("end", "start")
        raise UABenchError(
            f"{file.path} has a column for {has} and none for {lacks}. Name it with "
            f"--{lacks}-column{', or a duration with --duration-column' if has_start else ''}."
        )
    reading = new_reading("", sheet)
    cells, clock = LabelCells(sheet), ClockCells(sheet.rows, ("start", "end"))
    has_dates = any(has_date(row, "start") or "start day" in row.cells for row in sheet.rows)
    is_in_one_file = is_named_after_audio or (len(audio.paths) == 1 and "day" not in sheet.headers)
    all_by_clock = not has_files and (has_dates or not is_in_one_file)
    has_dates = has_dates or any(may_be_excel_date(row, "start") for row in sheet.rows)
    if all_by_clock and not has_dates and "day" not in sheet.headers and sheet.rows:
        raise UABenchError(
            f"{file.path.name} has no column of file names, no dates, and is not named after an "
            "audio file. Give the header of its files with --file-column."
        )

    def is_by_clock(row: Row) -> bool:
        # Beside a file's name, a single date may only say on which day it was recorded.
        is_dated = has_date(row, "start") or (
            "end day" in row.cells and ":" in str(row.cells.get("start"))
        )
        return all_by_clock or (has_start and is_dated and audio.has_start_times)

    def length_s_of(row: Row) -> float | None:
        return audio.known_duration_s(FileName(str(row.cells.get("file"))))

    timing: Timing = "offsets" if has_start else "whole files"
    check_unread_columns(
        sheet, "clock" if any(map(is_by_clock, sheet.rows)) else timing, length_s_of
    )
    in_doubt = []

    def annotation_of(row: Row) -> Annotation:
        name = FileName(filled(row, "file")) if has_files else None
        if is_by_clock(row):
            return cells.annotation(row, _clock_span(row, sheet, clock, options), name)
        time = _offsets(row, sheet)
        if time.end_s is not None:
            in_doubt.append(_may_be_minutes(row, _last(sheet), time))
            if in_doubt[-1]:
                length_s = audio.known_duration_s(name) if name else None
                _check_not_minutes(row, sheet, time.end_s, length_s)
        return cells.annotation(row, time, name)

    reading.add_rows(sheet.rows, annotation_of)
    if in_doubt and all(in_doubt):
        reading.caveats.append(f"Every time in the sheet is a whole minute. {_EXCEL_HOURS}")
    return reading
