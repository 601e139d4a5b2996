"""What a recipe may say. replica.yaml and ocean.yaml show every field in use."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from uabench_hf.acoustics.environment import MAX_PROFILE_POINTS
from uabench_hf.errors import nearest_hint
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.taxonomy import L2_NAMES, L3_NAMES, LEAVES, Leaf, branch

MAX_DURATION_S = 120
# The resampler that shifts a clip for Doppler passes nothing much higher.
_MAX_DOPPLER_BAND_HZ = 7200


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _low_then_high(pair: tuple[float, float]) -> tuple[float, float]:
    _require(pair[0] <= pair[1], "a range is written [low, high]")
    return pair


_ORDERED = AfterValidator(_low_then_high)
_SOME = Field(min_length=1)

Hertz = Annotated[float, Field(gt=0, lt=SAMPLE_RATE_HZ / 2)]
Seconds = Annotated[float, Field(gt=0, le=MAX_DURATION_S)]
Metres = Annotated[float, Field(gt=0, le=12_000)]
Kilometres = Annotated[float, Field(ge=0.001, le=1000)]
Fraction = Annotated[float, Field(ge=0, le=1)]
SoundSpeed = Annotated[float, Field(ge=1300, le=1800)]
Decibels = Annotated[float, Field(ge=-100, le=100)]
Slope = Annotated[float, Field(ge=0, le=24)]
Gradient = Annotated[float, Field(ge=-10, le=10)]
Velocity = Annotated[float, Field(ge=-50, le=50)]
WindSpeed = Annotated[float, Field(ge=0, le=50)]
Count = Annotated[int, Field(ge=1, le=100)]
HertzRange = Annotated[tuple[Hertz, Hertz], _ORDERED]
SecondsRange = Annotated[tuple[Seconds, Seconds], _ORDERED]
MetresRange = Annotated[tuple[Metres, Metres], _ORDERED]
FractionRange = Annotated[tuple[Fraction, Fraction], _ORDERED]
DecibelRange = Annotated[tuple[Decibels, Decibels], _ORDERED]
GradientRange = Annotated[tuple[Gradient, Gradient], _ORDERED]
VelocityRange = Annotated[tuple[Velocity, Velocity], _ORDERED]


class _RecipePart(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            hint = "" if name in cls.model_fields else nearest_hint(str(name), cls.model_fields)
            _require(name in cls.model_fields, f"there is no field {name!r}.{hint}")
        return given


class Subband(_RecipePart):
    center_hz: HertzRange
    pulse_s: SecondsRange
    min_chirp_hz: Hertz
    min_modem_hz: Annotated[Hertz, Field(ge=10)]


class Communication(_RecipePart):
    max_duration_s: Seconds
    min_symbols: Annotated[int, Field(ge=8)]
    fsk_indices: Annotated[list[Annotated[float, Field(gt=0, le=20)]], _SOME]
    psk_roll_offs: Annotated[list[Fraction | None], _SOME]
    ofdm_subbands: Annotated[list[Count], _SOME]
    ofdm_bandwidths_hz: Annotated[list[Hertz], _SOME]
    ofdm_subcarriers: Annotated[list[Annotated[int, Field(ge=2)]], _SOME]
    ofdm_cyclic_prefixes: Annotated[list[Fraction], _SOME]
    ofdm_max_symbols: Annotated[int, Field(ge=1)]

    @model_validator(mode="after")
    def _whole_symbols(self) -> Self:
        divides = all(SAMPLE_RATE_HZ % width == 0 for width in self.ofdm_bandwidths_hz)
        _require(divides, f"each of ofdm_bandwidths_hz must divide {SAMPLE_RATE_HZ}")
        return self


class ShipClass(_RecipePart):
    blades: Annotated[list[Count], _SOME]
    shaft_rate_hz: HertzRange
    main_modulation: FractionRange
    modulation_floor: Fraction
    corner_hz: HertzRange
    slope_db_per_octave: Annotated[tuple[Slope, Slope], _ORDERED]
    tones: Annotated[tuple[Count, Count], _ORDERED]
    tone_band_hz: HertzRange
    tone_level_db: DecibelRange


class Geometry(_RecipePart):
    source_depth_m: MetresRange
    receiver_depth_m: MetresRange
    water_depth_m: MetresRange
    range_km: Annotated[list[Annotated[tuple[Kilometres, Kilometres], _ORDERED]], _SOME]

    @model_validator(mode="after")
    def _room_for_both_ends(self) -> Self:
        _require(self.water_depth_m[0] >= 3, "water_depth_m must be 3 m or more")
        return self


class MeasuredProfile(_RecipePart):
    name: str
    depth_m: Annotated[list[float], Field(min_length=2, max_length=MAX_PROFILE_POINTS)]
    sound_speed_mps: list[SoundSpeed]

    @model_validator(mode="after")
    def _from_the_surface_down(self) -> Self:
        depths = self.depth_m
        _require(len(depths) == len(self.sound_speed_mps), "each depth needs one sound speed")
        rising = all(above < below for above, below in pairwise(depths))
        _require(rising and depths[0] == 0, "depth_m must start at 0 and rise")
        _require(depths[-1] >= 3, "a profile must reach 3 m or deeper")
        return self


class WaterLayer(_RecipePart):
    thickness_m: MetresRange
    gradient_per_s: GradientRange


class ProfileFamily(_RecipePart):
    name: str
    surface_speed_mps: Annotated[tuple[SoundSpeed, SoundSpeed], _ORDERED]
    layers: Annotated[list[WaterLayer], Field(max_length=100)]
    deep_gradient_per_s: GradientRange


def _profile_kind(profile: Any) -> str:
    has_depths = "depth_m" in profile if isinstance(profile, dict) else hasattr(profile, "depth_m")
    return "measured" if has_depths else "family"


Profile = Annotated[
    Annotated[MeasuredProfile, Tag("measured")] | Annotated[ProfileFamily, Tag("family")],
    Discriminator(_profile_kind),
]


class Seabed(_RecipePart):
    name: str
    speed_mps: Annotated[float, Field(ge=1000, le=8000)]
    density_ratio: Annotated[float, Field(ge=1, le=5)]
    attenuation_db_per_wavelength: Annotated[float, Field(ge=0, le=20)]


class Channel(_RecipePart):
    per_source: Count
    jitter: Annotated[float, Field(ge=0, le=0.5)]
    max_arrivals: Annotated[int, Field(ge=1, le=1000)]
    phases: bool
    absorption: bool
    redraw_failed: bool
    radial_speed_mps: VelocityRange
    """Positive when closing."""
    ship_frequencies_hz: Annotated[list[Hertz], _SOME, Field(max_length=32), AfterValidator(sorted)]
    profiles: Annotated[list[Profile], _SOME]
    seabeds: Annotated[list[Seabed], _SOME]


class ClipRules(_RecipePart):
    duration_s: Seconds | None
    """None makes each clip as long as its source."""
    ramp_s: Fraction
    tail_s: Annotated[float, Field(ge=0, le=MAX_DURATION_S)]
    """The time left for multipath after the latest end of a signal."""
    peak: Annotated[float, Field(gt=0, le=0.999)]


class Noise(_RecipePart):
    snr_db: DecibelRange
    wind_mps: Annotated[tuple[WindSpeed, WindSpeed], _ORDERED]
    shipping: FractionRange
    ship_band_hz: HertzRange


class Evaluation(_RecipePart):
    per_leaf: Annotated[int, Field(ge=1)]
    pool: Annotated[int, Field(ge=1)] | None
    """Draw from this many records of highest gain or tonal ratio; None takes one a source."""
    snr_bins: Count | None


class CorpusRecipe(_RecipePart):
    description: str
    caveats: list[str]
    sources: dict[str, Annotated[int, Field(ge=1)]]
    band_hz: HertzRange
    subbands: Annotated[list[Subband], _SOME]
    communication: Communication
    ship_duration_s: SecondsRange
    ships: dict[str, ShipClass]
    geometry: dict[str, Geometry | None]
    channel: Channel
    clip: ClipRules
    noise: Noise | None
    evaluation: Evaluation

    def geometry_of(self, leaf: Leaf) -> Geometry:
        for key in (leaf.name, leaf.l2, "all"):
            if geometry := self.geometry.get(key):
                return geometry
        raise ValueError(f"geometry has no entry for {leaf.name}, {leaf.l2} or all")

    @model_validator(mode="after")
    def _covers_every_leaf(self) -> Self:
        for name, wanted in (("sources", L3_NAMES), ("ships", branch("passive"))):
            _require(set(getattr(self, name)) == set(wanted), f"{name} must list exactly {wanted}")
        unknown = set(self.geometry) - {*L3_NAMES, *L2_NAMES, "all"}
        _require(not unknown, f"geometry names {sorted(unknown)}: no leaf, family or 'all'")
        shared = self.geometry.get("all")
        _require(
            not shared or any(self.geometry_of(leaf) is shared for leaf in LEAVES),
            "no leaf would use geometry.all, since each has a more specific entry, perhaps "
            "inherited: set those that it should replace to null",
        )
        for leaf in LEAVES:
            allowed = {1, len(self.subbands)} if leaf.l1 == "active" else {1}
            _require(
                len(self.geometry_of(leaf).range_km) in allowed,
                f"the range_km of {leaf.name} needs one range, or if active one a subband",
            )
        return self

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        _require(
            max(self.communication.ofdm_subbands) <= len(self.subbands),
            "ofdm_subbands names a subband that is not listed",
        )
        _require(self.ship_duration_s[0] >= 1, "ship_duration_s must be 1 s or more")
        if any(self.channel.radial_speed_mps):
            _require(
                self.band_hz[1] <= _MAX_DOPPLER_BAND_HZ,
                f"with a radial_speed_mps, band_hz must end by {_MAX_DOPPLER_BAND_HZ}",
            )
        if self.clip.duration_s:
            pulses_s = [subband.pulse_s[1] for subband in self.subbands]
            longest_s = max(self.communication.max_duration_s, *pulses_s) + self.clip.tail_s
            _require(
                longest_s <= self.clip.duration_s <= self.ship_duration_s[0],
                f"clip.duration_s must hold the longest signal and its tail ({longest_s:g} s), "
                "and be no longer than the shortest ship_duration_s",
            )
        pool, bins = self.evaluation.pool, self.evaluation.snr_bins
        _require(not bins or (self.noise and not pool), "snr_bins needs noise, and pool: null")
        _require(not pool or pool >= self.evaluation.per_leaf, "pool is smaller than per_leaf")
        return self
