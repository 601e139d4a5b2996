"""Clock times in a sheet, and their time zones, which are stated and never guessed."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from uabench_hf.errors import UABenchError, nearest_hint
from uabench_hf.sheets import Row
from uabench_hf.sheets.cells import is_failed_formula
from uabench_hf.sheets.days import from_excel_days, iso_days

_OFFSET = r"(?:UTC|GMT)? ?([+-])([01]?\d)(?::?([0-5]\d))?"
_MOMENT = re.compile(
    r"(?:(?P<day>.*?\d),?(?:T| +))?(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    rf" ?(?P<zone>Z|UTC|GMT|{_OFFSET})?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"(\d{8})[T_ ](\d\d)(\d\d)(\d\d.*)")
_EXCEL_DAYS = re.compile(r"[34]\d{4}[.,]\d{5,}")


class UnknownClock(UABenchError):
    """A clock cannot be read. That concerns every row, so it is said once and never skipped."""


def time_zone(text: str) -> tzinfo:
    if text.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if offset := re.fullmatch(_OFFSET, text, re.IGNORECASE):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    # Places only: an abbreviation such as CET or EST leaves summer time in doubt.
    places = {name.casefold(): name for name in available_timezones() if "/" in name}
    if text.casefold() not in places:
        raise UABenchError(
            f"Unknown time zone {text!r}.{nearest_hint(text, places.values())} "
            "Give UTC, an offset such as +02:00, or a place such as Europe/Madrid."
        )
    return ZoneInfo(places[text.casefold()])


def says_utc(header: str) -> bool:
    """Whether a column's header names UTC itself, and not an offset from it."""
    return bool(re.search(r"(?i)(utc|gmt)(?! ?[+-] ?\d)", header))


def in_utc(moment: datetime, zone: tzinfo | None, whose: str, flag: str) -> datetime:
    """Return the moment in UTC. `zone` applies only if the moment has none of its own."""
    if moment.tzinfo is None:
        if zone is None:
            raise UnknownClock(
                f"{whose} has no time zone. State it with {flag} as UTC, an offset such as "
                "+02:00, or a place such as Europe/Madrid."
            )
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise UABenchError(
                f"{whose} is in the hour when the clocks change in {zone}. State its offset."
            )
    return moment.astimezone(UTC)


def _moment_in(text: str) -> re.Match[str] | None:
    spaced = " ".join(text.split())
    return _MOMENT.fullmatch(_COMPACT.sub(r"\1T\2:\3:\4", spaced))


def has_date(row: Row, column: str) -> bool:
    cell = row.cells.get(column)
    if isinstance(cell, datetime):
        return cell.year > 1900  # Excel shows a time of 24 hours or more as a date in 1900
    moment = _moment_in(cell) if isinstance(cell, str) else None
    return bool(moment and moment["day"])


def may_be_excel_date(row: Row, column: str) -> bool:
    """Whether a cell is a date and time that lost its format, unless it is a number of seconds."""
    return bool(_EXCEL_DAYS.fullmatch(str(row.cells.get(column))))


def _date_cell(row: Row, column: str) -> str:
    return "" if is_failed_formula(row.cells.get(column)) else row.text(column)


class ClockCells:
    """Reads the dates and times of one sheet. One date such as 25/03 settles the order for all."""

    def __init__(self, rows: Iterable[Row], columns: Iterable[str]) -> None:
        texts: set[str] = set()
        for row in rows:
            texts.update(_date_cell(row, role) for role in ("day", "start day", "end day"))
            for column in columns:
                if (moment := _moment_in(str(row.cells.get(column)))) and moment["day"]:
                    texts.add(moment["day"])
        self._days = iso_days(texts)

    def moment(self, row: Row, column: str, same_day_as: datetime | None = None) -> datetime:
        """A time without a date is on the day of its own date column, else of `same_day_as`,
        else of the day column.
        """
        text = row.text(column)
        if may_be_excel_date(row, column):
            return from_excel_days(float(text.replace(",", ".")))
        moment = _moment_in(text)
        if not moment or int(moment["hour"]) > (12 if moment["half"] else 24):
            complaint = f"is {text!r}" if text else "is empty"
            raise row.error(
                column, f"{complaint}. Give a date and time, as in 2024-03-25 08:00:10."
            )
        written_day = moment["day"] or row.text(f"{column} day")
        if written_day or same_day_as is None:
            day = self._day(row, column, written_day or row.text("day"))
        else:
            day = same_day_as.date()
        hour = int(moment["hour"])
        if moment["half"]:
            hour = hour % 12 + 12 * (moment["half"].lower() == "p")
        seconds = float((moment["second"] or "0").replace(",", "."))
        zone = time_zone(moment["zone"]) if moment["zone"] else None
        midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
        return midnight + timedelta(hours=hour, minutes=int(moment["minute"]), seconds=seconds)

    def _day(self, row: Row, column: str, text: str) -> date:
        if not text:
            raise row.error(column, "has no date.")
        try:
            return date.fromisoformat(self._days[text])
        except ValueError:
            raise row.error(
                column,
                f"is on {text!r}, which is no date or can be read two ways. Write 2024-03-25.",
            ) from None
