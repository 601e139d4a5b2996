"""VTUAD's rules: which whole UTC minutes have exactly one vessel near, and which have none."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from uabench_hf import defaults
from uabench_hf.arrays import Floats, Ints
from uabench_hf.dataset_scripts.ais.places import Deployment, distances_m
from uabench_hf.dataset_scripts.ais.ship_types import ShipType
from uabench_hf.dataset_scripts.ais.traffic import Traffic

FILL_STEP_S = 20
LONGEST_FILLED_GAP_S = 1_200

# What a minute holds, if not one vessel's MMSI.
EMPTY, OUTSIDE, SEVERAL, NOT_HEARD = 0, -1, -2, -3

# A vessel is moored while it stays this near to where it was, and will be, this long from now.
_MOORED_M, _MOORED_S = 100, 300
_DEGREE_M = 111_200


@dataclass(frozen=True)
class Rules:
    inclusion_radii_m: tuple[float, ...]
    min_vessel_minutes: int = 1
    min_background_minutes: int = 1
    margin_m: float = defaults.AIS_MARGIN_M
    """The exclusion radius is this much wider than the inclusion radius."""
    outage_minutes: int = defaults.AIS_OUTAGE_MINUTES
    """A receiver that logs nothing for so long is down."""
    ignore_moored: bool = False

    def min_minutes(self, mmsi: int | None) -> int:
        return self.min_vessel_minutes if mmsi else self.min_background_minutes


@dataclass(frozen=True)
class Occupancy:
    minutes: Ints
    """Since 1970: those in which the receiver was working."""
    occupants: Mapping[float, Ints]
    """For each inclusion radius, what each of the minutes holds."""
    ship_types: Mapping[int, ShipType]
    nearest_m: float
    """The closest that any vessel came."""


def _positions_at(times_s: Floats, track: Floats) -> tuple[Floats, Floats]:
    longitudes = np.unwrap(track[:, 3], period=360)
    return np.interp(times_s, track[:, 0], track[:, 2]), np.interp(times_s, track[:, 0], longitudes)


def _filled_times(track: Floats) -> Floats:
    """Return the times of a vessel's fixes, and more within its short gaps."""
    gaps_s = np.diff(track[:, 0], append=track[-1, 0])
    steps = np.where(gaps_s <= LONGEST_FILLED_GAP_S, np.ceil(gaps_s / FILL_STEP_S), 1)
    steps = np.maximum(steps, 1).astype(int)
    nth = np.arange(steps.sum()) - np.repeat(np.cumsum(steps) - steps, steps)
    return np.repeat(track[:, 0], steps) + nth * np.repeat(gaps_s / steps, steps)


def _under_way(times_s: Floats, track: Floats) -> Floats:
    latitudes, longitudes = _positions_at(times_s, track)
    is_moving = np.zeros(len(times_s), bool)
    for shift_s in (-_MOORED_S, _MOORED_S):
        other_latitudes, other_longitudes = _positions_at(times_s + shift_s, track)
        east = (other_longitudes - longitudes) * np.cos(np.radians(latitudes))
        is_moving |= np.hypot(other_latitudes - latitudes, east) * _DEGREE_M > _MOORED_M
    return times_s[is_moving]


def _listening_minutes(heard: Ints, site: Deployment, outage_minutes: int) -> Ints:
    """Return the minutes that lie wholly within the deployment, and in no outage."""
    gaps = np.diff(heard, append=heard[-1:] + 1)
    spans = np.where(gaps <= outage_minutes, gaps, 1)
    minutes = np.repeat(heard - np.cumsum(spans) + spans, spans) + np.arange(spans.sum())
    return minutes[(minutes * 60 >= site.begin_s) & (minutes * 60 + 60 <= site.end_s)]


def occupancy_at(site: Deployment, traffic: Traffic, rules: Rules) -> Occupancy:
    minutes = _listening_minutes(traffic.heard_minutes(), site, rules.outage_minutes)
    occupants = {radius_m: np.full(len(minutes), EMPTY) for radius_m in rules.inclusion_radii_m}
    nearest_m = math.inf
    for track in traffic.vessels(site) if len(minutes) else ():
        if track[0, 0] == track[-1, 0]:
            continue  # heard once: usually a corrupted message
        times_s = _filled_times(track)
        if rules.ignore_moored:
            times_s = _under_way(times_s, track)
        ranges_m = distances_m(site, *_positions_at(times_s, track))
        nearest_m = float(ranges_m.min(initial=nearest_m))
        at = np.minimum(np.searchsorted(minutes, times_s // 60), len(minutes) - 1)
        listened = minutes[at] == times_s // 60
        for radius_m, occupant in occupants.items():
            is_near = listened & (ranges_m <= radius_m + rules.margin_m)
            present = np.unique(at[is_near])
            is_outside = np.isin(present, at[is_near & (ranges_m > radius_m)])
            alone = np.where(is_outside, OUTSIDE, int(track[0, 1]))
            occupant[present] = np.where(occupant[present] == EMPTY, alone, SEVERAL)
    return Occupancy(minutes, occupants, traffic.ship_types(), nearest_m)
