"""Ship-radiated noise: a modulated Gaussian continuum plus steady tones.

The continuum's one-sided density is 1 per hertz up to its corner, before modulation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from uabench_hf.acoustics.ambient import noise_spectrum
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.oscillators import cosines
from uabench_hf.arrays import Audio
from uabench_hf.model import SAMPLE_RATE_HZ

_DB_PER_DOUBLING = 10 * math.log10(2)
_ENVELOPE_FLOOR = 0.05


@dataclass(frozen=True)
class Modulation:
    frequency_hz: float
    depth: float
    phase_rad: float


@dataclass(frozen=True)
class TonalLine:
    frequency_hz: float
    level_db: float
    """Above the continuum's expected power in 1 Hz at that frequency."""
    phase_rad: float
    origin: str = "machinery"
    """Or "shaft" or "blade", for a harmonic of that rate."""


@dataclass(frozen=True)
class ShipSource:
    frames: int
    blades: int
    shaft_rate_hz: float
    corner_hz: float
    slope_db_per_octave: float
    """How fast the continuum falls above the corner."""
    modulations: tuple[Modulation, ...]
    lines: tuple[TonalLine, ...]

    @property
    def _exponent(self) -> float:
        return self.slope_db_per_octave / _DB_PER_DOUBLING

    def _line_powers(self) -> list[float]:
        """Return each tone's power, relative to the continuum's density at low frequencies."""
        return [
            10 ** (line.level_db / 10)
            * min(1.0, self.corner_hz / line.frequency_hz) ** self._exponent
            for line in self.lines
        ]

    @property
    def tonal_ratio_db(self) -> float:
        """Return all tones' power over the continuum's expected power: the paper's S_src."""
        decay = (1 - self._exponent) or 1e-9
        above_corner = math.expm1(decay * math.log(SAMPLE_RATE_HZ / 2 / self.corner_hz)) / decay
        return 10 * math.log10(sum(self._line_powers()) / (self.corner_hz * (1 + above_corner)))

    def sped_up(self, factor: float) -> "ShipSource":
        """Return the ship with every frequency scaled, which is cheaper than resampling it."""
        return replace(
            self,
            frames=int(self.frames / factor),
            shaft_rate_hz=self.shaft_rate_hz * factor,
            corner_hz=self.corner_hz * factor,
            modulations=tuple(
                replace(each, frequency_hz=each.frequency_hz * factor) for each in self.modulations
            ),
            lines=tuple(
                replace(line, frequency_hz=line.frequency_hz * factor) for line in self.lines
            ),
        )

    def continuum(self, draws: Draws) -> Audio:
        size = fft.next_fast_len(self.frames, real=True)
        bins = np.arange(size // 2 + 1, dtype=np.float32)
        over_corner = np.maximum(bins * np.float32(SAMPLE_RATE_HZ / size / self.corner_hz), 1)
        root_density = np.exp(np.log(over_corner) * np.float32(-self._exponent / 2))
        noise = fft.irfft(noise_spectrum(root_density, size, draws), size)[: self.frames]
        envelope = 1 + cosines(
            [each.frequency_hz for each in self.modulations],
            [each.depth for each in self.modulations],
            [each.phase_rad for each in self.modulations],
            self.frames,
        )
        np.maximum(envelope, _ENVELOPE_FLOOR, out=envelope)
        envelope /= envelope.mean()
        noise *= envelope
        return noise

    def tones(self) -> Audio:
        # Modulation adds power to the continuum, and the tones stand above what results.
        boost = 1 + sum(each.depth**2 for each in self.modulations) / 2
        return cosines(
            [line.frequency_hz for line in self.lines],
            [math.sqrt(2 * boost * power) for power in self._line_powers()],
            [line.phase_rad for line in self.lines],
            self.frames,
        )

    def render(self, draws: Draws) -> Audio:
        return self.continuum(draws) + self.tones()
