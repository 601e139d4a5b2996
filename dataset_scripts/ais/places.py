"""Where a hydrophone stood, and how far a position is from it."""

import math
from dataclasses import dataclass

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError

_EQUATORIAL_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669437999014


@dataclass(frozen=True)
class Deployment:
    """Where a hydrophone stood, and when."""

    latitude: float
    longitude: float
    begin_s: float = -math.inf
    end_s: float = math.inf


def parse_position(position: str | tuple[float, float]) -> Deployment:
    try:
        parts = position.split(",") if isinstance(position, str) else position
        latitude, longitude = map(float, parts)
    except (TypeError, ValueError):
        latitude = longitude = math.nan
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise UABenchError(
            f"--position takes LAT,LON in degrees, as in 49.08,-123.34, not {position!r}."
        )
    return Deployment(latitude, longitude)


def distances_m(site: Deployment, latitudes: Floats, longitudes: Floats) -> Floats:
    """Return distances on the WGS 84 ellipsoid, good to centimetres within 15 km."""
    middle = np.radians((latitudes + site.latitude) / 2)
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(middle) ** 2
    east_radius_m = _EQUATORIAL_RADIUS_M / np.sqrt(flattening)
    north_radius_m = east_radius_m * (1 - _ECCENTRICITY_SQUARED) / flattening
    east = np.radians((longitudes - site.longitude + 180) % 360 - 180) * np.cos(middle)
    return np.hypot(np.radians(latitudes - site.latitude) * north_radius_m, east * east_radius_m)
