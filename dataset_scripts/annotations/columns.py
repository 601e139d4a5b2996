"""The usual names of a label file's columns, and the cells that all tables share."""

from collections.abc import Iterable, Mapping

from uabench_hf.dataset_scripts.annotations.annotation import (
    Annotation,
    ClockSpan,
    FileName,
    Offsets,
    Reading,
    some,
)
from uabench_hf.dataset_scripts.annotations.time_cells import TIME_UNITS
from uabench_hf.sheets import Column, Row, Sheet
from uabench_hf.sheets.cells import is_failed_formula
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
CHANNEL_NOT_READ = "The channel column is not read: --channel picks one for all rows."

_TIME_ROLES = ("start", "end", "duration", "offset")


def columns_for(
    names: Mapping[str, tuple[str, ...]], named: Mapping[str, str], required: Iterable[str]
) -> dict[str, Column]:
    """Return a column for each role, under its usual names or the header that the user named."""
    # The named ones choose first, so that no usual name takes their column.
    return {
        role: Column(
            *([named[role]] if role in named else names[role]),
            required=role in named or role in required,
            units=TIME_UNITS if role in _TIME_ROLES else (),
            flag=f"--{role}-column" if role in NAMES else "",
        )
        for role in sorted(names, key=lambda role: role not in named)
    }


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
