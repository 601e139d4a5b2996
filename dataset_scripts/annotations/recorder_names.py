"""The start times and days that recorders write into file names.

Any name with a four-digit year, then month, day and time, is read: AMAR's, AudioMoth's and
icListen's are such. A two-digit year is read only in a known recorder's pattern, since it could be
a day. docs/your-recordings.md has an example of each.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache

from uabench_hf.errors import UABenchError

_SOUNDTRAP = re.compile(r"(?<!\d)\d{3,10}\.(\d{12})(?!\d)")
# Archives put an underscore after a SoundTrap's serial number.
_RENAMED_SOUNDTRAP = re.compile(r"(?<!\d)\d{8,10}_(\d{12})(?!\d)")
_HARP = re.compile(r"(?<!\d)(\d{6})[_-](\d{6})(?=.*\.x\.|[_.]df?\d+\.)", re.IGNORECASE)
_AUDIOMOTH_HEX = re.compile(r"(5[89A-F]|6[0-9A-F])[0-9A-F]{6}(?=\.WAV$)")
_STAMP = re.compile(
    r"(?<!\d)(?P<day>(?:19[7-9]\d|20\d\d)(?P<dash>[-_.]?)\d\d(?P=dash)\d\d)(?P<joint>[-_.T $]?)"
    r"(?P<minute>\d\d(?P<colon>[-_.:h]?)\d\d)"
    r"(?:(?:(?P=colon)|m)(?P<second>\d\d)(?:\.(?P<fraction>\d{3}|\d{6})(?=Z|\.[A-Za-z]))?)?(?!\d)"
    r"(?:(?P<offset>[-_ ]?(?:UTC|GMT)[+-][01]?\d(?:[:_]?(?:00|30|45))?"
    r"|_?\+[01]\d(?:[:_]?(?:00|30|45))?"
    # After a dash, anything less exact may be a counter, a channel or the time of the file's end.
    r"|(?(second)_?-(?:0[1-9]|1[0-2]):?[03]0|(?!)))(?!\d)"
    r"|(?P<utc>Z|[-_ ]?(?:UTC|GMT))(?![A-Za-z\d]))?"
)
_OFFSET = re.compile(r"([+-])(\d\d??)[:_]?(\d\d)?$")
_DAY = re.compile(r"(?<!\d)(20\d\d)([-_]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")
_TWELVE_DIGITS = re.compile(r"(?<!\d)\d{12}(?!\d)")

_PATTERN_OF_CODE = {
    **dict.fromkeys("ymdHMS", r"\d\d"),
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": "[A-Za-z]{3}",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
}


def _parsed(text: str, form: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, form)
    return None


def _short_year_time(digits: str) -> datetime | None:
    return _parsed("20" + digits, "%Y%m%d%H%M%S")


def _stamp_time(stamp: re.Match[str]) -> datetime | None:
    if not (stamp["second"] or stamp["colon"]) and stamp["joint"] not in ("", "T"):
        return None  # 20240325_0001 may be the day's first file
    digits = re.sub(r"\D", "", stamp["day"] + stamp["minute"]) + (stamp["second"] or "00")
    text = f"{digits[:8]}T{digits[8:]}.{stamp['fraction'] or 0}"
    if offset := _OFFSET.search(stamp["offset"] or ""):
        text += f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    elif stamp["utc"]:
        text += "Z"
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _reads_two_ways(digits: str) -> bool:
    """Whether twelve digits are a time both as yymmddHHMMSS and as yyyymmddHHMM."""
    stamp = _STAMP.fullmatch(digits)
    return bool(_short_year_time(digits) and stamp and _stamp_time(stamp))


@cache
def _format_pattern(time_format: str) -> re.Pattern[str]:
    parts = re.findall("%.?|[^%]", time_format)
    codes = [part[1:] for part in parts if part.startswith("%")]
    has_day = {"y", "Y"} & {*codes} and ("j" in codes or ("d" in codes and {"m", "b"} & {*codes}))
    if not has_day or len({*codes} & _PATTERN_OF_CODE.keys()) < len(codes):
        raise UABenchError(
            f"--time-format {time_format!r} needs a year, a month and a day, as in %d%m%y_%H%M%S. "
            f"Each of these codes may stand once: %{' %'.join(_PATTERN_OF_CODE)}."
        )
    pattern = "".join(
        _PATTERN_OF_CODE[part[1]] if part[0] == "%" else re.escape(part) for part in parts
    )
    # It never starts or ends inside a number. The lookahead finds matches that overlap.
    edge = r"(?:(?<!\d)|(?!\d))"
    return re.compile(f"{edge}(?=({pattern}){edge})")


def _formatted_time(name: str, time_format: str) -> datetime | None:
    found = {_parsed(text, time_format) for text in _format_pattern(time_format).findall(name)}
    found.discard(None)
    return found.pop() if len(found) == 1 else None


def check_time_format(time_format: str) -> None:
    _format_pattern(time_format)


def start_time_in(name: str, time_format: str | None = None) -> datetime | None:
    """Return when a file starts, or None if its name gives no time or can be read two ways.

    The time has a zone only if the name states one. `name` may have folders, parted by "/".
    `time_format` has `strptime` codes, matches any part of `name`, and replaces the known patterns.
    """
    if time_format is not None:
        found = _formatted_time(name, time_format)
        return found if "%H" in time_format else None
    name = name.rpartition("/")[2]
    if (match := _SOUNDTRAP.search(name)) and (found := _short_year_time(match[1])):
        return found
    if (match := _HARP.search(name)) and (found := _short_year_time(match[1] + match[2])):
        return found
    if match := _AUDIOMOTH_HEX.match(name):
        return datetime.fromtimestamp(int(match[0], 16), UTC)
    if any(map(_reads_two_ways, _TWELVE_DIGITS.findall(name))):
        return None
    readings = {
        *map(_stamp_time, _STAMP.finditer(name)),
        *map(_short_year_time, _RENAMED_SOUNDTRAP.findall(name)),
    } - {None}
    return readings.pop() if len(readings) == 1 else None


def day_in_name(name: str, time_format: str | None = None) -> str | None:
    """Return YYYY-MM-DD from a file's name, or else from its folders."""
    if time_format is not None:
        start = _formatted_time(name, time_format)
        return start.date().isoformat() if start else None
    if start := start_time_in(name):
        return start.date().isoformat()
    for part in reversed(name.split("/")):
        for match in _DAY.finditer(part):
            if not (_TWELVE_DIGITS.fullmatch(match[0]) and _reads_two_ways(match[0])):
                with suppress(ValueError):
                    return date(int(match[1]), int(match[3]), int(match[4])).isoformat()
    return None
