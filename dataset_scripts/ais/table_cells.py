"""Reading whole columns of an AIS table as numbers and times. A cell that is neither gives NaN."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from uabench_hf.arrays import Floats
from uabench_hf.dataset_scripts.annotations.clock import in_utc, time_zone
from uabench_hf.errors import UABenchError
from uabench_hf.sheets.days import from_excel_days, possible_days

_DECIMAL = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MMSI = re.compile(r"(\d{1,9}|\d{1,3}(?:[ ,.'\u2019]\d{3}){2})(?:[.,]0*)?")
_MOMENT = (
    r"(?i)^(?:(?P<day>.*?\d),?(?:T|_|\s+))?(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>.*)$"
)
_COMPACT = r"^(\d{8})[T_ ]?(\d\d)(\d\d)(\d\d(?:\D.*)?)$"
_TICKS_A_SECOND = (1, 10**3, 10**6, 10**9)
_YEARS_2001_TO_2096_S = (1e9, 4e9)
_EXCEL_DAYS = (30_000, 60_000)


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, " \t\xa0\ufeff\u200b\x1a\"'")


def by_value(cells: pa.Array, read: Callable[[str], float]) -> Floats:
    """Read each different cell once."""
    encoded = cells.dictionary_encode()
    values = np.array([read(text) for text in encoded.dictionary.to_pylist()], float)
    return values[encoded.indices.to_numpy()]


def decimals(cells: pa.Array) -> Floats:
    """Neither degrees nor times are written with thousands, so a comma is a decimal mark."""
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        plain = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\N{MINUS SIGN}", "-")
        numbers = pc.if_else(pc.match_substring_regex(plain, _DECIMAL), plain, "nan")
        return numbers.cast(pa.float64()).to_numpy()


def mmsi_in(text: str) -> float:
    """2.24123E+08 is no MMSI: a spreadsheet has dropped its last digits."""
    match = _MMSI.fullmatch(" ".join(text.split()))
    return float(re.sub(r"\D", "", match[1])) if match else np.nan


def _moments(cells: pa.Array) -> dict[str, pa.Array]:
    spaced = pc.replace_substring_regex(cells, r"[\x{a0}\x{202f}]", " ")
    parts = pc.extract_regex(pc.replace_substring_regex(spaced, _COMPACT, r"\1T\2:\3:\4"), _MOMENT)
    return {
        field.name: values.fill_null("")
        for field, values in zip(parts.type, parts.flatten(), strict=True)
    }


def days_in(cells: pa.Array) -> list[str]:
    return pc.unique(_moments(pc.unique(cells))["day"]).to_pylist()


def _counted_seconds(numbers: Floats, zone: tzinfo) -> Floats:
    """Read Unix times in any unit, and dates that lost their format in Excel."""
    seconds = np.full(len(numbers), np.nan)
    for ticks in _TICKS_A_SECOND:
        fits = np.digitize(numbers / ticks, _YEARS_2001_TO_2096_S) == 1
        seconds[fits] = numbers[fits] / ticks
    for at in np.flatnonzero(np.digitize(numbers, _EXCEL_DAYS) == 1):
        seconds[at] = from_excel_days(numbers[at]).replace(tzinfo=zone).timestamp()
    return seconds


class LogClock:
    """Reads the times of one table. One date such as 25/03/2024 settles the order for all."""

    def __init__(self, where: str, zone: tzinfo, all_days: Callable[[], Iterable[str]]) -> None:
        """`all_days` is called only if some day can be read two ways."""
        self._where, self._zone = where, zone
        self._settled_days = cache(lambda: list(all_days()))
        self._day = cache(self._read_day)
        self._hour_s = cache(self._read_hour)

    def _read_day(self, text: str) -> date | None:
        days = possible_days([text])[text]
        if len(days) > 1:
            days = possible_days([text, *self._settled_days()])[text]
        if len(days) < 2:
            return date.fromisoformat(days[0]) if days else None
        raise UABenchError(
            f"{self._where} has the date {text!r}, which can be read two ways, and no date in it "
            "settles the order. Write dates as 2024-03-25."
        )

    def _read_hour(self, key: str) -> float:
        day_text, hour_text, half, zone_text = key.split("\n")[:4]
        day = self._day(day_text) if day_text and hour_text else None
        if day is None or int(hour_text) > (12 if half else 24):
            return np.nan
        hour = int(hour_text) % 12 + 12 * (half[0] in "pP") if half else int(hour_text)
        try:
            zone = time_zone(zone_text) if zone_text else None
        except UABenchError:
            return np.nan
        moment = datetime(day.year, day.month, day.day, tzinfo=zone) + timedelta(hours=hour)
        whose = f"{self._where}: {moment:%Y-%m-%d %H:%M}"
        return in_utc(moment, self._zone, whose, "--label-time-zone").timestamp()

    def _written_seconds(self, cells: pa.Array, days: pa.Array | None) -> Floats:
        parts = _moments(cells)
        day = parts["day"]
        if days is not None:
            day = pc.if_else(pc.equal(day, ""), days, day)
        hours = pc.binary_join_element_wise(day, parts["hour"], parts["half"], parts["zone"], "\n")
        within_hour_s = 60 * decimals(parts["minute"]) + np.nan_to_num(decimals(parts["second"]))
        seconds = by_value(hours, self._hour_s) + within_hour_s
        if (unread := np.isnan(seconds)).any():
            seconds[unread] = _counted_seconds(decimals(cells.filter(unread)), self._zone)
        return seconds

    def seconds(self, cells: pa.Array, days: pa.Array | None) -> Floats:
        """`days` is the column of dates, for times that have none."""
        if days is not None:
            return self._written_seconds(cells, days)
        encoded = cells.dictionary_encode()
        texts = encoded.dictionary
        seconds = _iso_seconds(texts) if self._zone is UTC else None
        if seconds is None:
            seconds = self._written_seconds(texts, None)
        return seconds[encoded.indices.to_numpy()]


def _iso_seconds(texts: pa.Array) -> Floats | None:
    """Arrow reads the usual form many times faster. It would take a bare date for midnight."""
    if len(texts) and pc.min(pc.binary_length(texts)).as_py() >= len("2024-03-25 08:00"):
        for zone in (None, "UTC"):
            try:
                return texts.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() / 1e6
            except pa.ArrowInvalid:
                continue
    return None
