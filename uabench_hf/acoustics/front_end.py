"""The front end of a ship config: the sample rate and the length of its segments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from uabench_hf.acoustics.logmel import FRONT_END, SEGMENT_SAMPLES
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ

SAMPLE_RATE_LIMITS_HZ = (8_000, 192_000)
SEGMENT_LIMITS_S = (1, 60)

# Above it, a FLAC frame can state a rate only in tens of hertz.
_FLAC_ANY_RATE_HZ = 65_535


@dataclass(frozen=True)
class FrontEnd:
    """With its defaults it is the cross-dataset paper's. Segments overlap by half."""

    sample_rate_hz: int = SAMPLE_RATE_HZ
    segment_samples: int = SEGMENT_SAMPLES

    def changed(self, sample_rate_hz: int | None, segment_s: float | None) -> "FrontEnd":
        """Apply a user's --sample-rate and --segment-seconds. None keeps what this one has."""
        rate_hz = self.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
        length_s = self.segment_s if segment_s is None else segment_s
        lowest_hz, highest_hz = SAMPLE_RATE_LIMITS_HZ
        if not lowest_hz <= rate_hz <= highest_hz or rate_hz % 1:
            raise UABenchError(
                f"--sample-rate takes {lowest_hz} to {highest_hz} whole hertz, not {rate_hz}."
            )
        if rate_hz > _FLAC_ANY_RATE_HZ and rate_hz % 10:
            raise UABenchError(
                f"Above {_FLAC_ANY_RATE_HZ} Hz, --sample-rate takes multiples of 10, not {rate_hz}."
            )
        shortest_s, longest_s = SEGMENT_LIMITS_S
        if not shortest_s <= length_s <= longest_s:
            raise UABenchError(
                f"--segment-seconds takes {shortest_s} to {longest_s}, not {length_s:g}."
            )
        return FrontEnd(int(rate_hz), round(length_s * rate_hz))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], whose: str) -> Self:
        """Read what `stored()` wrote, refusing features that this release does not compute."""
        rate_hz, samples = stored.get("sample_rate_hz"), stored.get("segment_samples")
        is_usable = type(rate_hz) is int and type(samples) is int and min(rate_hz, samples) > 0
        front_end = cls(stored["sample_rate_hz"], stored["segment_samples"]) if is_usable else cls()
        ours = front_end.stored()
        if differing := [key for key in {**stored, **ours} if stored.get(key) != ours.get(key)]:
            details = "; ".join(
                f"{key} is {stored.get(key)}, not {ours.get(key)}" for key in differing
            )
            raise UABenchError(
                f"Mismatched front ends: in {whose}, {details}. Scores across front ends mean "
                "nothing, so import or train it again with this release."
            )
        return front_end

    def stored(self) -> dict[str, Any]:
        return FRONT_END | {
            "sample_rate_hz": self.sample_rate_hz,
            "segment_samples": self.segment_samples,
            "segment_hop_samples": self.hop_samples,
        }

    @property
    def hop_samples(self) -> int:
        return self.segment_samples // 2

    @property
    def segment_s(self) -> float:
        return self.segment_samples / self.sample_rate_hz

    @property
    def hop_s(self) -> float:
        return self.hop_samples / self.sample_rate_hz

    def __str__(self) -> str:
        return f"{self.segment_s:g} s segments at {self.sample_rate_hz / 1000:g} kHz"


PAPER_FRONT_END = FrontEnd()
