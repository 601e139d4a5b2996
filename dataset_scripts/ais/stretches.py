"""A period cut into stretches, each with the label that an AIS log gives it, or with none."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uabench_hf.arrays import Ints
from uabench_hf.dataset_scripts.ais.occupancy import (
    EMPTY,
    NOT_HEARD,
    OUTSIDE,
    SEVERAL,
    Occupancy,
    Rules,
)
from uabench_hf.dataset_scripts.ais.ship_types import BACKGROUND, ShipType, ship_class
from uabench_hf.sheets import write_csv

UNKNOWN = "(unknown)"
GAP = "a gap in the log"

_WHY_NOT = {
    SEVERAL: "several vessels",
    OUTSIDE: "one vessel near, but outside the radius",
    NOT_HEARD: GAP,
}
_DAY_MINUTES = 1440


@dataclass(frozen=True)
class Stretch:
    """Consecutive whole minutes that hold the same."""

    begin_s: int
    end_s: int
    inclusion_m: float
    occupant: int
    ship_type: ShipType

    @property
    def mmsi(self) -> int | None:
        return self.occupant if self.occupant > 0 else None

    @property
    def why_not(self) -> str:
        """Why it has no label, or nothing if it has one."""
        return _WHY_NOT.get(self.occupant, "")

    @property
    def label(self) -> str:
        if self.why_not:
            return UNKNOWN
        return ship_class(self.ship_type) if self.mmsi else BACKGROUND


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _stretches(
    minutes: Ints, held: Ints, is_cut: NDArray[np.bool_], radius_m: float, occupancy: Occupancy
) -> Iterator[Stretch]:
    """A stretch starts wherever what is `held` changes, and at each minute that `is_cut`."""
    firsts = np.flatnonzero(is_cut | (np.diff(held, prepend=held[:1] + 1) != 0))
    for first, stop in pairwise([*firsts.tolist(), len(minutes)]):
        begin_s, end_s = 60 * int(minutes[first]), 60 * int(minutes[stop - 1] + 1)
        occupant = int(held[first])
        yield Stretch(begin_s, end_s, radius_m, occupant, occupancy.ship_types.get(occupant, 0))


def stretches_between(begin_s: float, end_s: float, occupancy: Occupancy) -> Iterator[Stretch]:
    """Cover a whole period. Background ends at each midnight, so that a stretch has one day."""
    minutes = np.arange(begin_s // 60, math.ceil(end_s / 60)).astype(np.int64)
    at = np.minimum(np.searchsorted(occupancy.minutes, minutes), len(occupancy.minutes) - 1)
    radius_m = max(occupancy.occupants)
    held = np.where(occupancy.minutes[at] == minutes, occupancy.occupants[radius_m][at], NOT_HEARD)
    is_new_day = (held == EMPTY) & (minutes % _DAY_MINUTES == 0)
    return _stretches(minutes, held, is_new_day, radius_m, occupancy)


def find_scenarios(occupancy: Occupancy, rules: Rules) -> Iterator[Stretch]:
    """Yield the labelled stretches that are long enough. The widest radius chooses first."""
    minutes = occupancy.minutes
    follows_outage = np.diff(minutes, prepend=0) != 1
    is_taken = np.zeros(len(minutes), bool)
    for radius_m in sorted(occupancy.occupants, reverse=True):
        held = np.where(is_taken, NOT_HEARD, occupancy.occupants[radius_m])
        for each in _stretches(minutes, held, follows_outage, radius_m, occupancy):
            first, stop = np.searchsorted(minutes, (each.begin_s // 60, each.end_s // 60))
            if not each.why_not and stop - first >= rules.min_minutes(each.mmsi):
                is_taken[first:stop] = True
                yield each


def write_truth(path: Path, stretches: Iterable[Stretch]) -> None:
    rows = (
        (
            *(f"{utc(time_s):%Y-%m-%dT%H:%M:%SZ}" for time_s in (each.begin_s, each.end_s)),
            *(each.label, each.mmsi, each.why_not),
        )
        for each in stretches
    )
    write_csv(path, ["start", "end", "label", "mmsi", "note"], rows)
