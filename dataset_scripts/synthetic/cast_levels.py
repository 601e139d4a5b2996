"""From a cast as it was logged, in air and on the way down and up, to one speed at each depth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from uabench_hf.dataset_scripts.synthetic.cast_files import Level
from uabench_hf.grouping import by_key

SPEEDS_MPS = (1300, 1800)
MAX_DEPTH_M = 12_000
SURFACE_M = 2.0
"""A pressure sensor in air reads within this of zero."""

_FRESH_PSU = 2
_SEA_PSU = 10
_MAX_REPEAT_SPREAD_MPS = 3.0
_RAW_LEG_LEVELS = 20
_RAW_LEVELS_A_METRE = 20


def downwards(levels: Sequence[Level]) -> Sequence[Level]:
    """Some files give heights, which are negative under water."""
    depths_m = [level.depth_m for level in levels]
    if max(depths_m) > 0 or min(depths_m) >= -SURFACE_M:
        return levels
    return [replace(level, depth_m=abs(level.depth_m)) for level in levels]


def is_raw(levels: Sequence[Level]) -> bool:
    """Whether these are all of an instrument's scans, which crowd wherever it waited."""
    most_in_a_metre = max(Counter(int(level.depth_m) for level in levels).values())
    depths_m = {level.depth_m for level in levels}
    return min(most_in_a_metre, len(depths_m)) > _RAW_LEVELS_A_METRE


def below_soak(levels: Sequence[Level]) -> list[Level]:
    """Near the surface, scans made on deck or before the pump starts look like any others."""
    return [level for level in levels if abs(level.depth_m) > SURFACE_M]


def in_water(levels: Sequence[Level]) -> list[Level]:
    is_sea = max(level.salinity or 0 for level in levels) > _SEA_PSU

    def is_in_air(level: Level) -> bool:
        is_dry = is_sea and (level.salinity or 0) < _FRESH_PSU
        is_wild = not SPEEDS_MPS[0] <= level.speed_mps <= SPEEDS_MPS[1]
        return abs(level.depth_m) <= SURFACE_M and (level.depth_m < 0 or is_wild or is_dry)

    return [level for level in levels if not is_in_air(level)]


def _by_depth(levels: Sequence[Level]) -> dict[float, list[float]]:
    depths = by_key(levels, lambda level: level.depth_m)
    return {depth_m: [level.speed_mps for level in depths[depth_m]] for depth_m in sorted(depths)}


def _averaged(levels: Sequence[Level]) -> dict[float, float]:
    return {
        depth_m: speeds[0] if len({*speeds}) == 1 else round(fmean(speeds), 3)
        for depth_m, speeds in _by_depth(levels).items()
    }


def _binned(levels: Sequence[Level]) -> dict[float, float]:
    """Return the median depth and speed in each metre. A median ignores spikes."""
    metres = by_key(levels, lambda level: int(level.depth_m))
    speeds = {}
    for _, scans in sorted(metres.items()):
        depth_m = round(median(scan.depth_m for scan in scans), 3)
        speeds[depth_m] = round(median(scan.speed_mps for scan in scans), 3)
    return speeds


def faults_of(levels: Sequence[Level]) -> list[str]:
    faults = []
    for level in levels:
        row, headers = level.row, level.row.source.headers
        if not 0 <= level.depth_m <= MAX_DEPTH_M:
            role = "depth" if "depth" in headers else "pressure"
            faults.append(
                row.error(role, f"is {row.text(role)}, but depths are metres below the surface.")
            )
        elif not SPEEDS_MPS[0] <= level.speed_mps <= SPEEDS_MPS[1]:
            low, high = SPEEDS_MPS
            faults.append(
                row.error(
                    "speed", f"is {level.speed_mps:g}, but sound in water goes {low} to {high} m/s."
                )
            )
    return list(map(str, faults))


def second_cast(levels: Sequence[Level]) -> Level | None:
    """Return a level that shows these to be several casts, which must not be averaged."""
    spreads = {
        depth_m: max(speeds) - min(speeds)
        for depth_m, speeds in _by_depth(levels).items()
        if len({*speeds}) > 1
    }
    if not spreads:
        return None
    # An instrument comes up through the water, whereas a sheet jumps to the next cast's top.
    deepest_m = max(level.depth_m for level in levels)
    for at, (deep, shallow) in enumerate(pairwise(levels)):
        if deep.depth_m - shallow.depth_m > deepest_m / 2:
            later_m = max(level.depth_m for level in levels[at + 1 :])
            if later_m - shallow.depth_m > max(SURFACE_M, deepest_m / 10):
                return shallow
    if median(spreads.values()) > _MAX_REPEAT_SPREAD_MPS:
        return next(level for level in reversed(levels) if level.depth_m in spreads)
    return None


def one_speed_a_depth(levels: Sequence[Level], in_bins: bool) -> dict[float, float]:
    """Join the levels of each depth, or metre. The ways down and up are averaged as two curves."""
    joined = _binned if in_bins else _averaged
    depths_m = np.array([level.depth_m for level in levels])
    turn = int(depths_m.argmax())
    legs = [joined(levels[: turn + 1]), joined(levels[turn:])]
    # Shuffled rows travel much further than an instrument does.
    is_one_trip = np.abs(np.diff(depths_m)).max(initial=0) < np.ptp(depths_m) / 4
    if not is_one_trip or min(map(len, legs)) < _RAW_LEG_LEVELS:
        return joined(levels)
    grid_m = np.union1d(*map(list, legs))
    curves = [np.interp(grid_m, list(leg), list(leg.values()), left=np.nan) for leg in legs]
    return dict(zip(grid_m.tolist(), np.nanmean(curves, axis=0).round(3).tolist(), strict=True))
