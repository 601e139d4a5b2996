"""A file of casts as rows of depth and sound speed, from whatever it measured."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Column, Row, Sheet, SheetFile, name_key, open_sheet, with_named
from uabench_hf.sheets.cells import NO_VALUE
from uabench_hf.sheets.grids import Grid, GridLine

# Latitude changes a depth from pressure by under 0.3%.
LATITUDE = 45.0

_METRES = ("m", "metres", "meters", "metre", "meter")
_PER_SECOND = ("/s", "/sec", " per second", " s-1", "ps")
_FOOT_M = 0.3048
_CELSIUS = ("°C", "deg C", "celsius", "degree Celsius", "degrees Celsius", "degrees C", "ITS-90")
_SALINITY = ("psu", "ppt", "pss", "PSS-78", "1e-3")
_FACTORS = {
    "depth": dict.fromkeys(_METRES, 1.0) | dict.fromkeys(("ft", "feet"), _FOOT_M),
    "speed": {length + per: 1.0 for per in _PER_SECOND for length in _METRES}
    | {length + per: _FOOT_M for per in _PER_SECOND for length in ("ft", "feet")},
    "pressure": dict.fromkeys(("dbar", "db", "decibar", "decibars", "dbars"), 1.0),
    "temperature": dict.fromkeys((*_CELSIUS, "ITS-90 deg C", "IPTS-68", "ITS-68"), 1.0),
    "salinity": dict.fromkeys(
        (*_SALINITY, "practical salinity scale", "practical salinity units"), 1.0
    ),
}
_FACTOR_OF = {
    role: {name_key(unit): factor for unit, factor in factors.items()} | {"": 1.0}
    for role, factors in _FACTORS.items()
}
# Names such as depSM are Sea-Bird's, and those such as CTDPRS are WHP-Exchange's.
_NAMES = {
    "depth": "depth, z, dep, deph, water depth, profundidad, profondeur, tiefe, depSM, depFM",
    "speed": "sound speed, sound velocity, speed, sv, c, speed of sound, velocity of sound, "
    "soundvel, svel, ssp, sos, velocity, calc sound velocity, svCM, svDM, svWM",
    "pressure": "pressure, pres, press, sea pressure, sea water pressure, p, prDM, prdM, prSM, "
    "prM, CTDPRS",
    "temperature": "temperature, temp, water temperature, sea water temperature, t, t090C, tv290C, "
    "CTDTMP",
    "salinity": "salinity, psal, sal, practical salinity, salinity practical, "
    "sea water salinity, sea water practical salinity, s, sal00, CTDSAL",
    "profile": "profile id, profile, cast id, cast, station, name, cast number, station id, "
    "profile number, station name",
}
# An Argo file tells its profiles apart by the float and its cycle or date.
_ARGO_COLUMNS = {
    "platform": Column("platform code", "platform number", required=False),
    "cycle": Column("cycle number", "date", "time", "juld", required=False),
}
_QUALITY = {
    "pressure": ("pres qc", "CTDPRS_FLAG_W", "CTDPRS_FLAG_I"),
    "temperature": ("temp qc", "CTDTMP_FLAG_W", "CTDTMP_FLAG_I"),
    "salinity": ("psal qc", "CTDSAL_FLAG_W", "CTDSAL_FLAG_I"),
}
_BAD_QUALITY = ("3", "4", "9")  # doubtful, bad and missing, for Argo, WOCE and IGOSS alike
_LAYOUTS = (
    ("depth", "speed"),
    ("pressure", "speed"),
    ("depth", "temperature", "salinity"),
    ("pressure", "temperature", "salinity"),
)
_PLAUSIBLE = {"temperature": (-3, 45), "salinity": (0, 45), "pressure": (-20, 12_500)}
_NO_VALUE = (*NO_VALUE, "-", "-9.990e-29")
_FILL_VALUES = (-999, -9999, 99_999, -99_999)
_WITH_UNIT = re.compile(r"(.*?\d\.?) *((?![eE][+-]?\d)[^\W\d].*|°.*)")

_CNV_COLUMN = re.compile(r"^# name (\d+) = [^:\n]*: *(.*?)\s*$", re.MULTILINE)
_INSTRUMENTS = {
    ".hex": "Convert Sea-Bird's raw data to .cnv with SBE Data Processing.",
    ".rsk": "Export RBR's data from Ruskin as CSV or Excel.",
}
_WHAT_TO_EXPORT = (
    "Export the cast as CSV, Excel, WHP-Exchange or Sea-Bird .cnv, with a header that names "
    "depth or pressure, and either sound speed or both temperature and salinity."
)


@dataclass(frozen=True)
class Level:
    row: Row
    depth_m: float
    speed_mps: float
    salinity: float | None


def _cnv_lines(path: Path, text: str) -> Iterator[GridLine]:
    """A .cnv file names each column on a line of its own, and parts its values by spaces."""
    head, _, data = text.partition("*END*")
    names: dict[int, str] = {}
    for at, name in _CNV_COLUMN.findall(re.sub(r"\r\n?", "\n", head)):
        # "Pressure, Digiquartz [db]" and "Temperature, 2 [...]": the first sensor of a kind serves.
        quantity = re.split(r"[,\[]", name)[0].strip()
        unit = "".join(re.findall(r"\[.*\]", name))
        is_repeat = any(known.startswith(f"{quantity} ") for known in names.values())
        names[int(at)] = f"unread {at}" if is_repeat else f"{quantity} {unit}"
    first = len(head.splitlines()) + 1
    yield first, {at: name.strip() for at, name in names.items()}
    for number, line in enumerate(data.splitlines()[1:], first + 1):
        values = line.split()
        if values and len(values) != len(names):  # a value may fill its 11 characters
            values = [line[at : at + 11].strip() for at in range(0, len(line.rstrip()), 11)]
        if values and len(values) != len(names):
            raise UABenchError(f"{path.name}, row {number} does not have {len(names)} values.")
        if values:
            yield number, dict(enumerate(values))


def _columns(roles: tuple[str, ...], headers: Mapping[str, str]) -> dict[str, Column]:
    columns = {
        role: Column(
            *_NAMES[role].split(", "),
            required=role in roles,
            units=tuple(_FACTORS.get(role, ())),
            flag=f"--{role}-column",
        )
        for role in (*roles, "profile")
    }
    quality = {
        f"{role} quality": Column(*_QUALITY[role], required=False)
        for role in roles
        if role in _QUALITY
    }
    return with_named(columns | quality, headers)


def _without_utc_row(sheet: Sheet, columns: Mapping[str, Column]) -> Sheet:
    """ERDDAP's row of units says UTC below the time, which has no units of its own here."""
    first = sheet.rows[0]
    if first.text("cycle") != "UTC":
        return sheet
    units = {role: first.text(role) for role in sheet.headers if columns[role].units}
    return replace(sheet, units=sheet.units | units, rows=sheet.rows[1:])


def _without_end_mark(sheet: Sheet) -> Sheet:
    """A WHP-Exchange file closes its levels with END_DATA."""
    if sheet.rows and "END_DATA" in (str(cell).upper() for cell in sheet.rows[-1].cells.values()):
        return replace(sheet, rows=sheet.rows[:-1])
    return sheet


def read_cast_sheet(path: Path, headers: Mapping[str, str]) -> Sheet:
    """Read the first layout that the file has. `headers` are those that the user named."""
    advice = _INSTRUMENTS.get(path.suffix.lower(), _WHAT_TO_EXPORT)
    try:
        file = open_sheet(path)
    except UABenchError as error:
        if path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xls") or not path.is_file():
            raise
        raise UABenchError(f"{path} cannot be read as a table of casts. {advice}") from error
    if file.text and "*END*" in file.text and _CNV_COLUMN.search(file.text):
        file = SheetFile(path, [Grid(partial(_cnv_lines, path, file.text))])
    layouts = [roles for roles in _LAYOUTS if headers.keys() - {"profile"} <= {*roles}]
    if not layouts:
        raise UABenchError(
            "Name a column of depth or of pressure, and one of speed or those of temperature and "
            "salinity, but no others."
        )
    for roles in layouts:
        columns = _columns(roles, headers)
        if found := file.headers_with(columns):
            if any(map(_ARGO_COLUMNS["platform"].match, found)):
                columns |= _ARGO_COLUMNS
            sheet = _without_utc_row(file.read(columns, measurements=True), columns)
            return _without_end_mark(sheet)
    try:
        return file.read(_columns(layouts[0], headers))
    except UABenchError as error:
        raise UABenchError(f"{error}\n{advice}") from None


def _measured(row: Row, role: str, sheet: Sheet) -> float | None:
    """Return a cell in metres, m/s, decibars, Celsius or PSU; or None if it marks no value."""
    text = row.text(role)
    if text.casefold() in _NO_VALUE or row.text(f"{role} quality") in _BAD_QUALITY:
        return None
    parts = _WITH_UNIT.fullmatch(text) if isinstance(row.cells[role], str) else None
    value = row.number_in(role, parts[1]) if parts else row.number(role)
    factor = _FACTOR_OF[role].get(name_key(parts[2] if parts else sheet.units[role]))
    if factor is None:
        raise row.error(role, f"is {text!r}, whose unit cannot be read.")
    if value in _FILL_VALUES:
        return None
    low, high = _PLAUSIBLE.get(role, (value, value))
    if not low <= value <= high:
        raise row.error(
            role, f"is {value:g}, outside {low:g} to {high:g} {next(iter(_FACTORS[role]))}."
        )
    return value * factor


def level_in(row: Row, sheet: Sheet) -> Level | None:
    """Return None for a row that lacks a value. Computed values are rounded, so machines agree."""
    values = {}
    for role in _FACTORS:
        if role in sheet.headers:
            if (value := _measured(row, role, sheet)) is None:
                return None
            values[role] = value
    if "depth" in values and "speed" in values:
        return Level(row, values["depth"], values["speed"], None)
    import gsw

    if "pressure" in values:
        pressure = values["pressure"]
        depth_m = round(-float(gsw.z_from_p(pressure, LATITUDE)), 3) + 0.0
    else:
        depth_m = values["depth"]
        pressure = float(gsw.p_from_z(-min(abs(depth_m), 12_000), LATITUDE))
    if "speed" in values:
        return Level(row, depth_m, values["speed"], None)
    absolute_salinity = gsw.SR_from_SP(values["salinity"])
    speed_mps = gsw.sound_speed_t_exact(absolute_salinity, values["temperature"], max(pressure, 0))
    return Level(row, depth_m, round(float(speed_mps), 3), values["salinity"])
