"""A period cut into stretches, each with the label that an AIS log gives it, or with none."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from uabench_hf.dataset_scripts.ais.scenarios import EMPTY, OUTSIDE, SEVERAL, Occupancy, Rules
from uabench_hf.dataset_scripts.ais.ship_types import BACKGROUND, ship_class
from uabench_hf.sheets import write_csv

UNKNOWN = "(unknown)"
GAP = "a gap in the log"

_NOT_HEARD = -9
_WHY_NOT = {
    SEVERAL: "several vessels",
    OUTSIDE: "one vessel near, but outside the radius",
    _NOT_HEARD: GAP,
}
_DAY_MINUTES = 1440


@dataclass(frozen=True)
class Stretch:
    begin_s: int
    end_s: int
    label: str | None = None
    mmsi: int | None = None
    why_not: str = ""
    """Why it has no label."""


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def stretches_between(
    begin_s: float, end_s: float, occupancy: Occupancy, rules: Rules
) -> Iterator[Stretch]:
    """Background ends at each midnight, so that a stretch of it has one day."""
    minutes = np.arange(begin_s // 60, math.ceil(end_s / 60)).astype(np.int64)
    at = np.minimum(np.searchsorted(occupancy.minutes, minutes), len(occupancy.minutes) - 1)
    held = occupancy.occupants[max(rules.inclusion_radii_m)][at]
    held[occupancy.minutes[at] != minutes] = _NOT_HEARD
    is_first = np.diff(held, prepend=held[0] + 1) != 0
    is_first |= (held == EMPTY) & (minutes % _DAY_MINUTES == 0)
    for first, stop in pairwise([*np.flatnonzero(is_first).tolist(), len(minutes)]):
        times_s = 60 * int(minutes[first]), 60 * int(minutes[stop - 1] + 1)
        occupant = int(held[first])
        if occupant in _WHY_NOT:
            yield Stretch(*times_s, why_not=_WHY_NOT[occupant])
        elif occupant == EMPTY:
            yield Stretch(*times_s, BACKGROUND)
        else:
            yield Stretch(*times_s, ship_class(occupancy.ship_types.get(occupant, 0)), occupant)


def write_truth(path: Path, stretches: Iterable[Stretch]) -> None:
    rows = (
        (
            *(f"{utc(time_s):%Y-%m-%dT%H:%M:%SZ}" for time_s in (each.begin_s, each.end_s)),
            *(each.label or UNKNOWN, each.mmsi, each.why_not),
        )
        for each in stretches
    )
    write_csv(path, ["start", "end", "label", "mmsi", "note"], rows)
