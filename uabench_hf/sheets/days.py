"""Reading dates, in the many ways that people and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from uabench_hf.sheets.cells import plain_number

EXCEL_DAY_ZERO = datetime(1899, 12, 31)

_DAY_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y_%m_%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y"),
    *("%d %b %y", "%b %d %Y", "%B %d %Y", "%A, %B %d, %Y", "%a, %d %b %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
)
_TIME_OF_DAY = re.compile(r",?[T ]\d{1,2}:\d\d.*|(?<=^\d{8})[T_ ]\d{4}.*")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b")


def from_excel_days(days: float) -> datetime:
    """Return a date that lost its format in Excel, which counts a 29 February 1900."""
    return EXCEL_DAY_ZERO + timedelta(days=-1, milliseconds=round(days * 86_400_000))


@lru_cache(1 << 14)
def _readings(date_text: str) -> tuple[tuple[str, str], ...]:
    """Return each form that fits, with the day that it gives."""
    text = _ORDINAL_ENDING.sub("", plain_number(date_text))
    if re.fullmatch(r"[34]\d{4}(\.\d+)?", text):
        return (("Excel", from_excel_days(int(text[:5])).date().isoformat()),)
    readings = []
    for form in _DAY_FORMS:
        with suppress(ValueError):
            readings.append((form, datetime.strptime(text, form).date().isoformat()))
    return tuple(readings)


def possible_days(texts: Iterable[str]) -> dict[str, list[str]]:
    """Return each text's readings as YYYY-MM-DD. A day such as 25/03/2024 settles their order."""
    readings = {text: _readings(_TIME_OF_DAY.sub("", text)) for text in texts}
    proven = {own[0][0] for own in readings.values() if len(own) == 1}
    possible = {}
    for text, own in readings.items():
        days = [day for form, day in own if form in proven] or [day for _, day in own]
        possible[text] = list(dict.fromkeys(days))
    return possible


def iso_days(texts: Iterable[str]) -> dict[str, str]:
    """Return each day as YYYY-MM-DD where it is certain, and else as it was written."""
    return {
        text: days[0] if len(days) == 1 else _TIME_OF_DAY.sub("", text)
        for text, days in possible_days(texts).items()
    }
