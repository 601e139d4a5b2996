"""Finding the header of a sheet by its column names."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.sheets.cells import name_key
from uabench_hf.sheets.grids import Grid, GridLine

MAX_TITLE_ROWS = 200

_BRACKETED = re.compile(r"([^(\[]*)[(\[]([^(\[]*)[)\]]\W*")


class MissingColumn(UABenchError):
    """No row of the file names the required columns."""


class Match(NamedTuple):
    is_loose: bool
    """Whether the header adds something in brackets that is not a known unit."""
    rank: int
    unit: str


class Column:
    """A column, by the names that people give it, the likeliest first.

    Names match whatever their case, accents, spaces and punctuation. A header may add one of
    `units`, as in "Depth (m)" or "depth_m"; another unit in brackets is refused. `flag` is the
    option with which a user can name the column, for messages.
    """

    def __init__(
        self, *names: str, required: bool = True, units: tuple[str, ...] = (), flag: str = ""
    ) -> None:
        self.names = names
        self.flag = flag
        self.required = required
        self.units = {name_key(unit): unit for unit in reversed(units)}
        self.given_units = units
        suffixes = {f"in{key}": unit for key, unit in self.units.items()} | self.units | {"": ""}
        self._spellings = {
            name_key(name) + suffix: Match(False, rank, unit)
            for rank, name in reversed(list(enumerate(names)))
            for suffix, unit in suffixes.items()
        }

    def match(self, header: str) -> Match | None:
        if found := self._spellings.get(name_key(header)):
            return found
        parts = _BRACKETED.fullmatch(header)
        if not parts or not (found := self._spellings.get(name_key(parts[1]))):
            return None
        unit = parts[2].rpartition(",")[2].strip()  # as in "Depth [salt water, m]"
        if name_key(unit) in self.units:
            return Match(False, found.rank, self.units[name_key(unit)])
        return Match(True, found.rank, parts[2].strip() if self.units else "")


def with_named(columns: Mapping[str, Column], named: Mapping[str, str]) -> dict[str, Column]:
    """Require the headers that the user `named`, by role, in place of the usual names."""
    own = {
        role: Column(named[role], units=column.given_units, flag=column.flag)
        for role, column in columns.items()
        if role in named
    }
    # They come first and so choose first, and no usual name takes their column.
    return own | {role: column for role, column in columns.items() if role not in own}


@dataclass(frozen=True)
class Header:
    grid: Grid
    line: int
    names: dict[int, str]
    positions: dict[str, list[int]]
    """For each column found, where its best name stands: more than once if it is repeated."""

    def single_positions(self, path: Path) -> dict[str, int]:
        """Return where each column stands, refusing one that is repeated."""
        for key, (at, *repeats) in self.positions.items():
            if repeats:
                raise UABenchError(
                    f"{path} has two columns for {key}: {self.names[at]!r} and "
                    f"{self.names[repeats[0]]!r}. Remove or rename one."
                )
        return {key: found[0] for key, found in self.positions.items()}


def _as_header(
    grid: Grid, line: GridLine, columns: Mapping[str, Column], hidden: Collection[str]
) -> Header:
    names = {at: str(cell) for at, cell in line[1].items()}
    shown = {at: name for at, name in names.items() if name_key(name) not in hidden}
    matches = {
        key: {at: found for at, name in shown.items() if (found := column.match(name))}
        for key, column in columns.items()
    }
    positions: dict[str, list[int]] = {}
    for is_loose in (False, True):
        for key in columns:
            taken = {at for found in positions.values() for at in found}
            ranks = {
                at: found.rank
                for at, found in matches[key].items()
                if at not in taken and found.is_loose == is_loose
            }
            if ranks and key not in positions:
                best = min(ranks.values())
                positions[key] = [at for at, rank in ranks.items() if rank == best]
    return Header(
        grid, line[0], names, {key: positions[key] for key in columns if key in positions}
    )


def find_header(
    path: Path, grids: Sequence[Grid], columns: Mapping[str, Column], hidden: Collection[str] = ()
) -> Header:
    required = {key for key, column in columns.items() if column.required}
    tried: list[Header] = []
    complete: list[Header] = []
    damage: list[UABenchError] = []
    for grid in grids:
        try:
            for line in islice(grid.lines(), MAX_TITLE_ROWS + 1):
                tried.append(header := _as_header(grid, line, columns, hidden))
                if header.positions and required <= header.positions.keys():
                    complete.append(header)
                    break
        except UABenchError as error:  # with the wrong separator, quotation marks are misplaced
            damage.append(error)
    worksheets = [header.grid.worksheet for header in complete if header.grid.worksheet]
    if len(worksheets) > 1:
        raise UABenchError(
            f"{path} has several worksheets with these columns: {', '.join(worksheets)}. "
            "Name one with --sheet where the command has it, or save that one alone."
        )
    if complete:
        return max(complete, key=lambda header: len(header.positions))
    if not tried:
        raise damage[0] if damage else MissingColumn(f"{path} is empty.")
    nearest = max(tried, key=lambda header: (len(header.positions), len(header.names)))
    wanted = [
        f"{key}: name it {' or '.join(column.names[:4])}"
        + (f", or give its header with {column.flag}" if column.flag else "")
        for key, column in columns.items()
        if key not in nearest.positions and (column.required or not required)
    ]
    found = ", ".join(nearest.names.values())[:300]
    headline = f"{path} lacks a column. Its row {nearest.line} has: {found}"
    raise MissingColumn(problem_list(headline, wanted))
