"""A range-independent ocean with one source and one receiver, and the paths between them.

Depths are positive down. The surface is flat and pressure-release, the sound speed is linear
between the listed depths, and the last depth is the top of a fluid half-space.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import lt

from uabench_hf.arrays import Floats, Ints
from uabench_hf.errors import UABenchError, check_limit

MAX_PROFILE_POINTS = 2000


@dataclass(frozen=True)
class Environment:
    """A sound-speed profile over a flat fluid seabed, with one source and one receiver."""

    depth_m: Sequence[float]
    """The profile's depths, from 0 at the surface down to the seabed."""
    sound_speed_mps: Sequence[float]
    """The speed at each of those depths. It is linear between them."""
    source_depth_m: float
    """Below the surface, and above the seabed."""
    receiver_depth_m: float
    """Below the surface, and above the seabed."""
    range_m: float
    """The horizontal distance between the source and the receiver."""
    bottom_speed_mps: float
    """The speed of sound in the seabed."""
    bottom_density_ratio: float
    """The seabed's density over that of the water."""
    bottom_attenuation_db_per_wavelength: float
    """The seabed's loss."""
    fan_deg: float = 89.0
    """The steepest launch angle, from the horizontal."""

    def __post_init__(self) -> None:
        depths, speeds = self.depth_m, self.sound_speed_mps
        if len(depths) != len(speeds) or len(depths) < 2:
            raise UABenchError(
                "depth_m and sound_speed_mps need the same number of points, two or more; "
                f"they have {len(depths)} and {len(speeds)}."
            )
        check_limit("The sound-speed profile", len(depths), MAX_PROFILE_POINTS, "points")
        if depths[0] != 0 or not all(map(lt, depths, [*depths[1:], math.inf])):
            raise UABenchError("depth_m must start at 0, be finite and rise at every point.")
        if not all(map(math.isfinite, speeds)) or min(speeds) <= 0:
            raise UABenchError("sound_speed_mps must be positive and finite.")
        for name in ("source_depth_m", "receiver_depth_m"):
            if not 0 < getattr(self, name) < depths[-1]:
                raise UABenchError(
                    f"{name} is {getattr(self, name)}, but must lie inside the water: below the "
                    f"surface and above the bottom at {depths[-1]} m."
                )
        for name in ("range_m", "bottom_speed_mps", "bottom_density_ratio"):
            if not 0 < getattr(self, name) < math.inf:
                raise UABenchError(
                    f"{name} must be positive and finite, not {getattr(self, name)}."
                )
        if not 0 <= self.bottom_attenuation_db_per_wavelength < math.inf:
            raise UABenchError("bottom_attenuation_db_per_wavelength must be finite, 0 or more.")
        if not 0 < self.fan_deg < 90:
            raise UABenchError(f"fan_deg must lie between 0 and 90, not {self.fan_deg}.")


@dataclass(frozen=True)
class Arrivals:
    """Paths in order of delay, before volume absorption.

    At a frequency f they sum to
    `sum(amplitude * exp(1j * phase_rad - 2j * pi * f * delay_s - absorption(f) * length_m))`.
    """

    amplitude: Floats
    """Relative to the pressure at 1 m."""
    phase_rad: Floats
    """The shift that the path adds, apart from its delay."""
    delay_s: Floats
    """The travel time."""
    length_m: Floats
    """The length of the path."""
    launch_deg: Floats
    """The angle at the source, from the horizontal. It is positive downwards."""
    surface_bounces: Ints
    """How often the path is reflected at the surface."""
    bottom_bounces: Ints
    """How often it is reflected at the seabed."""

    def __len__(self) -> int:
        return len(self.delay_s)

    def take(self, positions: Ints) -> "Arrivals":
        """Return the paths at these positions."""
        return Arrivals(*(getattr(self, column.name)[positions] for column in fields(self)))
