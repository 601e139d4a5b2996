"""Refusing a sheet whose unread columns may change its times, its labels, or which rows count."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from uabench_hf.dataset_scripts.annotations.annotation import UnreadColumn
from uabench_hf.dataset_scripts.annotations.clock import has_date
from uabench_hf.dataset_scripts.annotations.time_cells import seconds_in
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.sheets import Row, Sheet, name_key
from uabench_hf.sheets.cells import plain_number

Timing = Literal["whole files", "offsets", "clock"]
"""How the columns that were read place a label."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


YES = _set("1 y yes true ok good x ja wahr oui vrai si verdadero")
NO = _set("0 n no false nein falsch non faux falso")

_START = _set("start starts starttime begin begins begintime onset tin anfang inicio debut")
_END = _set("end ends endtime stop stoptime finish tout toff ende fin")
_EDGE = _START | _END | _set("offset")
_WITHIN = _set("time timestamp duration length position second seconds sec secs")
_DATE = _set("date day datum fecha")
_ZONE = _set("zone timezone tz utcoffset")
# With one of these, a start or an end is of something else than the label.
_OTHER_QUANTITY = _set(
    "freq frequency hz khz lat latitude lon long longitude depth range bearing speed level db "
    "distance temperature recording source original parent deployment voyage trip port review"
)
_COUNTS = _set(
    "valid validated validation validity verified verification accept accepted approved confirmed "
    "correct include included keep use usable status review reviewed checked qc present presence "
    "detected positive tp"
)
_DOES_NOT_COUNT = _set(
    "invalid reject rejected exclude excluded discard discarded ignore skip delete deleted remove "
    "removed drop bad wrong incorrect false fp absent absence unusable"
)
_GOOD_STATES = _set("done complete completed finished final pass passed")
# As in "reviewed by" and "nav status".
_NOT_VALIDITY = _set("by date on at time nav navigation navigational ais battery")
_LABEL = _set("label class annotation species type category tag id")
_CORRECTED = _set("corrected correction revised true actual final new manual verified reviewed")


def _words(header: str) -> frozenset[str]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return frozenset({name_key(header), *map(name_key, re.findall(r"[^\W\d_]+", parted))})


@dataclass(frozen=True)
class _Unread:
    header: str
    rows: Sequence[Row]
    """With the cells of all unread columns."""

    @property
    def words(self) -> frozenset[str]:
        return _words(self.header)

    @property
    def values(self) -> set[str]:
        return {name_key(plain_number(str(row.cells.get(self.header, "")))) for row in self.rows}

    @property
    def has_dates(self) -> bool:
        return any(has_date(row, self.header) for row in self.rows)


def _decides_validity(column: _Unread) -> bool:
    if column.words & (_NOT_VALIDITY | _OTHER_QUANTITY - {"review"} | _LABEL | {"score"}):
        return False
    if column.words & _DOES_NOT_COUNT:
        return not column.values <= {"", *NO}
    return bool(column.words & _COUNTS) and not column.values <= YES | _COUNTS | _GOOD_STATES


def _corrects_labels(column: _Unread, labelled: Sequence[Row]) -> bool:
    is_named_so = column.words & _CORRECTED and column.words & (_LABEL | {"correction"})
    return bool(is_named_so) and any(
        name_key(other.text(column.header)) not in ("", name_key(row.text("label")))
        for row, other in zip(labelled, column.rows, strict=True)
    )


def _may_lie_within(column: _Unread, lengths_s: Iterator[float | None]) -> bool:
    """Whether the cells could be times inside their files, and are not just the files' lengths."""
    with suppress(UABenchError):
        pairs = [
            (seconds_in(row, column.header, "") or 0.0, length_s)
            for row, length_s in zip(column.rows, lengths_s, strict=True)
            if length_s is not None
        ]
        is_inside = all(0 <= time_s <= length_s + 1 for time_s, length_s in pairs)
        return is_inside and any(0 < time_s < length_s - 1 for time_s, length_s in pairs)
    return False


def _is_dated(row: Row, sheet: Sheet) -> bool:
    """Whether the columns that were read leave no doubt about the day of a row's end."""
    return "end day" in sheet.headers or has_date(row, "end" if "end" in sheet.headers else "start")


def _time_advice(
    column: _Unread, sheet: Sheet, timing: Timing, length_s_of: Callable[[Row], float | None]
) -> str | None:
    words = column.words
    if words & (_OTHER_QUANTITY | {"score"}) or column.values <= {"", "0"}:
        return None
    if timing == "whole files":
        # By itself, a clock time only says when the file starts.
        is_edge = words & _END or (words & _EDGE and not column.has_dates and not words & _DATE)
        if is_edge or (words & _WITHIN and _may_lie_within(column, map(length_s_of, sheet.rows))):
            return "Name it with --start-column, --end-column or --duration-column"
    elif timing == "offsets":
        if name_key(column.header) in ("offset", "timeoffset", "unit", "units", "timeunit"):
            return "Give times from the start of each file, with any unit in their header"
    elif words & _ZONE or {"utc", "offset"} <= words:
        return "Write the zone in the times, or give --label-time-zone"
    elif words & _DATE and words & _EDGE and not all(_is_dated(row, sheet) for row in sheet.rows):
        return "Call it Start Date or End Date"
    return None


def check_unread_columns(
    sheet: Sheet, timing: Timing, length_s_of: Callable[[Row], float | None] = lambda row: None
) -> None:
    """Raise an error that names each such column. `length_s_of` gives that of a row's file."""
    others = [sheet.unread[row.line] for row in sheet.rows]
    problems = []
    for header in sheet.other_headers:
        if not any(header in row.cells for row in others):
            continue
        column = _Unread(header, others)
        if _decides_validity(column):
            doubt = "say which rows count"
            advice = f"Choose them with --keep-where {shlex.quote(f'{header}=VALUE')}"
        elif _corrects_labels(column, sheet.rows):
            doubt, advice = "correct the labels", "Name it with --label-column"
        elif time_advice := _time_advice(column, sheet, timing, length_s_of):
            doubt, advice = "bear on the times", time_advice
        else:
            continue
        ignore = f"--ignore-column {shlex.quote(header)}"
        problems.append(f"{header!r} may {doubt}. {advice}, or pass it over with {ignore}.")
    if problems:
        name = sheet.rows[0].source.path.name
        raise UnreadColumn(problem_list(f"{name} has columns that are not understood:", problems))
