"""Reading the times of a labels sheet."""

import re
from datetime import date, datetime, time, timedelta

from uabench_hf.sheets import Row
from uabench_hf.sheets.days import EXCEL_DAY_ZERO

_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "in seconds"), 1.0),
    **dict.fromkeys(("ms", "milliseconds"), 0.001),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
_HOURS_MINUTES = ("hh:mm", "h:mm")
MINUTES_SECONDS = ("mm:ss", "m:ss", "min:sec")
TIME_UNITS = (*_SECONDS_IN, *_HOURS_MINUTES, "hh:mm:ss", "h:mm:ss", *MINUTES_SECONDS)

_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)(?: ?([ap])m)?")
_AMOUNT = re.compile(r"(\d[\d.,]*) ?([a-z]+) ?")
_AMOUNTS = re.compile(f"(?:{_AMOUNT.pattern})+")


def _clock_seconds(clock: re.Match[str], unit: str) -> float:
    hours, minutes, last = int(clock[1] or 0), int(clock[2]), float(clock[3].replace(",", "."))
    seconds = hours * 3600 + minutes * 60 + last
    if clock[1] is None and (unit in _HOURS_MINUTES or clock[4]):
        seconds *= 60
    if clock[4]:  # how an American spreadsheet saves 0:01:30 is 12:01:30 AM
        seconds = seconds % 43_200 + 43_200 * (clock[4] == "p")
    return seconds


def seconds_in(row: Row, column: str, unit: str) -> float | None:
    """Return a time from the start of the file, or None for a blank. 1:30 is 90 seconds."""
    cell, text, unit = row.cells.get(column), row.text(column).casefold(), unit.casefold()
    if cell is None:
        return None
    if isinstance(cell, datetime) and cell.year == 1900:  # how Excel shows 24 hours or more
        cell -= EXCEL_DAY_ZERO
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    clock = _CLOCK.fullmatch(text)
    if clock and (clock[1] is None or int(clock[2]) < 60):
        return _clock_seconds(clock, unit)
    if isinstance(cell, date) or ":" in text:
        raise row.error(
            column,
            f"is {row.text(column)!r}. Give the time from the start of the file, as in 90, 1:30 "
            "or 0:01:30. A clock time needs a date, and file names that give their start.",
        )
    amounts = _AMOUNT.findall(text) if _AMOUNTS.fullmatch(text) else []
    if amounts and all(name in _SECONDS_IN for _, name in amounts):
        return sum(row.number_in(column, amount) * _SECONDS_IN[name] for amount, name in amounts)
    return row.number(column) * _SECONDS_IN.get(unit, 1.0)
