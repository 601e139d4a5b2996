"""The usual names of a label file's columns, and the cells that all tables share."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    ClockSpan,
    FileName,
    Offsets,
    Reading,
    ReadingOptions,
    UnreadColumn,
    some,
)
from uabench_hf.dataset_scripts.annotations.time_cells import TIME_UNITS
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.sheets import Column, Row, Sheet, SheetFile, name_key, with_named
from uabench_hf.sheets.cells import is_failed_formula, plain_number
from uabench_hf.sheets.days import iso_days

# The likeliest first. A new name goes last, so that no sheet changes its meaning.
_NAMES = {
    "file": "file, file name, file path, audio file, wav file, sound file, begin file, path, "
    "audio, wav, recording, recording name, clip, datei, dateiname, fichier, archivo, "
    "wav filename, audio filename, sound filename, sound files, wav name, wav path, audio path, "
    "clip name, fname, begin path, in file",
    "label": "label, class, class name, category, vessel type, ship type, vessel class, "
    "ship class, event label, type, annotation, tag, klasse, classe, clase, etiqueta, étiquette, "
    "labels, annotations, tags, species, sound type, call type, signal type, event type, "
    "common name, species code, sound source, manual id, classification",
    "start": "start, start time, time start, t start, begin, begin time, from, onset, t0, "
    "clip start, segment start, event start, tmin, beginn, von, début, inicio",
    "end": "end, end time, time end, t end, stop, stop time, finish, to, until, t1, "
    "clip end, segment end, event end, tmax, ende, bis, fin",
    "duration": "duration, dauer, durée, duración, delta time, dur",
    "vessel": "mmsi, vessel id, ship id, vessel, vessel name, ship, ship name, imo, hull, boat, "
    "schiff, navire, buque",
    "day": "day, date, recording date, datum, fecha",
    "recording": "recording id, source recording, original recording, parent recording, "
    "recording, recording name",
    "site": "site, site id, site name, station, station id, station name",
}
NAMES = {role: tuple(names.split(", ")) for role, names in _NAMES.items()}

_CHANNEL = Column("channel", "chan", "ch", "channel number")
_TIME_ROLES = ("start", "end", "duration", "offset")


def columns_for(
    names: Mapping[str, tuple[str, ...]], named: Mapping[str, str], required: Iterable[str]
) -> dict[str, Column]:
    """Return a column for each role, under its usual names or the header that the user named."""
    usual = {
        role: Column(
            *own,
            required=role in required,
            units=TIME_UNITS if role in _TIME_ROLES else (),
            flag=f"--{role}-column" if role in NAMES else "",
        )
        for role, own in names.items()
    }
    return with_named(usual, named)


def _kept_where(sheet: Sheet, conditions: Sequence[str]) -> Sheet:
    allowed: dict[str, set[str]] = defaultdict(set)
    for condition in conditions:
        header, equals, value = condition.partition("=")
        if not equals:
            raise UABenchError(f"--keep-where takes HEADER=VALUE, not {condition!r}.")
        allowed[name_key(header)].add(plain_number(value).casefold())
    rows, unread = sheet.rows, {name_key(header): header for header in sheet.other_headers}
    roles = {name_key(header): role for role, header in sheet.headers.items()}
    for key, values in allowed.items():
        if key in roles:
            texts = [row.text(roles[key]) for row in rows]
        elif key in unread:
            texts = [sheet.unread[row.line].text(unread[key]) for row in rows]
        else:
            known = [*sheet.headers.values(), *sheet.other_headers]
            raise UnreadColumn(unknown_name("column for --keep-where", key, known))
        rows = [
            row
            for row, text in zip(rows, texts, strict=True)
            if plain_number(text).casefold() in values
        ]
    others = [header for header in sheet.other_headers if name_key(header) not in allowed]
    return replace(sheet, rows=rows, other_headers=others)


def _on_channel(sheet: Sheet, channel: int | None) -> Sheet:
    """Keep the chosen channel's rows. Channel 1 alone says nothing: tools write it by default."""
    header = next(filter(_CHANNEL.match, sheet.other_headers), None)
    if header is None:
        return sheet
    channels = [sheet.unread[row.line].identifier(header) for row in sheet.rows]
    if set(channels) <= {"", "1"} or set(channels) <= {"", "0"}:
        return sheet
    wanted = ("", str(channel or 1))
    rows = [row for row, own in zip(sheet.rows, channels, strict=True) if own in wanted]
    # Raven repeats a selection for each channel that is on view.
    kept = {tuple(row.cells.items()) for row in rows}
    if channel is None and any(tuple(row.cells.items()) not in kept for row in sheet.rows):
        named = some(sorted(set(channels) - {""}))
        raise UnreadColumn(
            f"{sheet.rows[0].source.path.name} has the channels {named} in its column {header!r}. "
            "Import one channel and its rows with --channel, or the mean of all with "
            f"--ignore-column {shlex.quote(header)}."
        )
    return replace(sheet, rows=rows)


def read_rows(file: SheetFile, columns: Mapping[str, Column], options: ReadingOptions) -> Sheet:
    """Read the rows that the user wants. A wholly empty column gives way to one that fits too."""
    sheet = file.read(columns, may_be_empty=True, with_unread=True)
    empty = [
        header
        for role, header in sheet.headers.items()
        if role in sheet.rivals
        and role not in options.headers
        and not any(role in row.cells for row in sheet.rows)
    ]
    if sheet.unread and empty:
        return read_rows(file.without(empty), columns, options)
    if not sheet.rows:
        return sheet
    return _on_channel(_kept_where(sheet, options.keep_where), options.channel)


def new_reading(kind: str, sheet: Sheet, say_rivals_of: Iterable[str] = tuple(NAMES)) -> Reading:
    """Start a reading that says which columns and rows were taken."""
    taken = ", ".join(f"{role} from {header!r}" for role, header in sheet.headers.items())
    reading = Reading(notes=[f"Columns{kind}: {taken}"])
    for role in say_rivals_of:
        if role in sheet.rivals and role in sheet.headers:
            reading.warnings.append(
                f"The {role} is taken from {sheet.headers[role]!r}, not from "
                f"{' or '.join(map(repr, sheet.rivals[role]))}. --{role}-column chooses."
            )
    if sheet.skipped_lines:
        rows = some(map(str, sheet.skipped_lines))
        reading.caveats.append(f"These rows are taken for comments or totals and left out: {rows}.")
    return reading


def filled(row: Row, role: str) -> str:
    if not (text := row.text(role)):
        raise row.error(role, "is empty.")
    if text.casefold() in ("nan", "<na>"):
        raise row.error(role, f"is {text}, which stands for an empty cell.")
    return text


class LabelCells:
    """Makes an annotation of a row's label, vessel, day, site and recording."""

    def __init__(self, sheet: Sheet) -> None:
        self._days = iso_days(
            row.text("day") for row in sheet.rows if not is_failed_formula(row.cells.get("day"))
        )

    def annotation(
        self,
        row: Row,
        time: Offsets | ClockSpan,
        file: FileName | None,
        end_file: FileName | None = None,
    ) -> Annotation:
        return Annotation(
            where=row.where,
            label=filled(row, "label"),
            time=time,
            file=file,
            end_file=end_file,
            vessel=row.text("vessel") or None,
            day=self._days[row.text("day")] or None,
            site=row.text("site") or None,
            recording=row.text("recording") if row.identifier("recording") else None,
        )
