"""A generated corpus: any record's parameters, and its clip, from the seed and its id alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import soxr
from pydantic import BaseModel, ConfigDict

from uabench_hf.acoustics.active_sources import ActiveSource
from uabench_hf.acoustics.ambient import ambient_spectrum, with_noise
from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.bellhop import bellhop_arrivals
from uabench_hf.acoustics.channel import Echoes, keep_echoes, propagate, ramped
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.eigenrays import arrivals
from uabench_hf.acoustics.environment import Arrivals, Environment
from uabench_hf.acoustics.ship_source import ShipSource
from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.synthetic.recipe import CorpusRecipe
from uabench_hf.dataset_scripts.synthetic.source_sampling import sample_active, sample_ship
from uabench_hf.dataset_scripts.synthetic.water_sampling import (
    Placement,
    Water,
    sample_placement,
    sample_water,
)
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.taxonomy import LEAVES, Leaf

# Any change to a record or its audio needs a new version, and stored indexes still need this one.
GENERATOR_VERSION = 1
# Fewer would leave a long-range leaf without a test record.
MIN_SOURCES_PER_LEAF = 24

_REDRAWS = 100
_NOMINAL_SOUND_SPEED_MPS = 1500.0
_FULL_SCALE = 32768
_RECORD_ID = re.compile(r"(?P<prefix>\w+)_(?P<number>\d+)_ch(?P<channel>\d+)")
_LEAF_OF_PREFIX = {leaf.id_prefix: leaf for leaf in LEAVES}

_Solution = list[tuple[float, Arrivals]]
"""Each frequency that a source needs, in hertz, with the paths at it."""


@dataclass(frozen=True)
class SoundSource:
    id: str
    leaf: Leaf
    subband: int | None
    signal: ActiveSource | ShipSource
    placement: Placement


@dataclass(frozen=True)
class Ambience:
    snr_db: float
    band_hz: tuple[float, float]
    wind_mps: float
    shipping: float


@dataclass(frozen=True)
class Realization:
    """A source and one usable channel: all that a record's clip follows from."""

    id: str
    source: SoundSource
    water: Water
    responses: list[Echoes]
    frames: int
    onset_frames: int
    """Where the earliest arrival starts in the clip; negative if that was before the clip."""
    radial_speed_mps: float
    ambience: Ambience | None


def source_id(leaf: Leaf, number: int) -> str:
    return f"{leaf.id_prefix}_{number:06d}"


def without_prose(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that decide the records: rewording the card makes no new benchmark."""
    recipe = settings.get("recipe", {})
    deciding = {name: recipe[name] for name in recipe if name not in ("description", "caveats")}
    return settings | {"recipe": deciding}


def _time_scale(radial_speed_mps: float) -> float:
    return 1 + radial_speed_mps / _NOMINAL_SOUND_SPEED_MPS


class Corpus(BaseModel):
    model_config = ConfigDict(frozen=True)

    generator_version: int = GENERATOR_VERSION
    recipe: CorpusRecipe
    seed: int
    scale: float
    engine: Literal["eigenray", "bellhop"]

    @classmethod
    def of(cls, info: ConfigInfo) -> "Corpus":
        """Return the corpus that a stored config was drawn from."""
        if info.checksum not in _STORED:
            version = info.settings.get("generator_version")
            if version != GENERATOR_VERSION:
                raise UABenchError(
                    f"{info.name} needs generator version {version}, and this release has "
                    f"{GENERATOR_VERSION}. Upgrade uabench-hf."
                )
            _STORED[info.checksum] = cls.model_validate(info.settings)
        return _STORED[info.checksum]

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def source_count(self, leaf: Leaf) -> int:
        return max(MIN_SOURCES_PER_LEAF, round(self.recipe.sources[leaf.name] * self.scale))

    def split_rank(self, source_id: str) -> float:
        """Return a source's place in the shuffle that is cut into train, validation and test."""
        return Draws(self.seed, source_id, "split").uniform()

    def source(self, leaf: Leaf, number: int) -> SoundSource:
        """Return a source by its number, from 1. Numbers run through the subbands in order."""
        name, recipe = source_id(leaf, number), self.recipe
        draws = Draws(self.seed, name, "source")
        signal: ActiveSource | ShipSource
        if leaf.l1 == "passive":
            subband, signal = None, sample_ship(leaf.name, recipe, draws)
        else:
            every_subband = range(1, len(recipe.subbands) + 1)
            subbands = recipe.communication.ofdm_subbands if leaf.name == "OFDM" else every_subband
            subband = subbands[(number - 1) * len(subbands) // self.source_count(leaf)]
            signal = sample_active(leaf.name, recipe.subbands[subband - 1], recipe, draws)
        draws = Draws(self.seed, name, "place")
        placement = sample_placement(recipe.geometry_of(leaf), subband, draws)
        return SoundSource(name, leaf, subband, signal, placement)

    def waters(self, source: SoundSource, channel: int) -> Iterator[Water]:
        """Yield a channel's water and, if the recipe redraws failed ones, its replacements."""
        geometry, rules = self.recipe.geometry_of(source.leaf), self.recipe.channel
        draws = Draws(self.seed, source.id, channel, "water")
        yield sample_water(source.placement, geometry, rules, draws)
        for _ in range(_REDRAWS if rules.redraw_failed else 0):
            placement = sample_placement(geometry, source.subband, draws)
            yield sample_water(placement, geometry, rules, draws)

    def _solve(self, source: SoundSource, environment: Environment) -> _Solution:
        rules = self.recipe.channel
        if isinstance(source.signal, ShipSource):
            frequencies_hz = rules.ship_frequencies_hz
        else:
            frequencies_hz = [source.signal.center_frequency_hz]
        if self.engine == "bellhop":
            return [(each_hz, bellhop_arrivals(environment, each_hz)) for each_hz in frequencies_hz]
        # Without absorption all frequencies have one response, which interpolates to itself.
        frequencies_hz = frequencies_hz if rules.absorption else frequencies_hz[:1]
        paths = arrivals(environment)
        return [(each_hz, paths) for each_hz in frequencies_hz]

    def _responses(self, solution: _Solution) -> list[Echoes]:
        rules = self.recipe.channel
        responses = [
            keep_echoes(paths, each_hz, rules.max_arrivals, rules.phases, rules.absorption)
            for each_hz, paths in solution
            if paths
        ]
        return [echoes for echoes in responses if np.count_nonzero(echoes.weights)]

    def realize_all(self, channels: Sequence[tuple[SoundSource, int]]) -> list[Realization]:
        """Return, in order, the records of those channels through which sound gets.

        Each step is done for all channels before the next. Its code then stays in the processor's
        caches, which makes planning about 1.5 times as fast as going channel by channel.
        """
        untried = {at: self.waters(*channel) for at, channel in enumerate(channels)}
        usable: dict[int, tuple[Water, list[Echoes]]] = {}
        while waters := {at: water for at in untried if (water := next(untried[at], None))}:
            solutions = {at: self._solve(channels[at][0], waters[at].environment) for at in waters}
            for at, solution in solutions.items():
                if responses := self._responses(solution):
                    usable[at] = waters[at], responses
                    del untried[at]
        return [self._realization(*channels[at], *usable[at]) for at in sorted(usable)]

    def _realization(
        self, source: SoundSource, channel: int, water: Water, responses: list[Echoes]
    ) -> Realization:
        recipe, signal = self.recipe, source.signal
        draws = Draws(self.seed, source.id, channel, "reception")
        radial_speed_mps = draws.uniform(*recipe.channel.radial_speed_mps)
        scale = _time_scale(radial_speed_mps)
        frames, onset = signal.frames, 0
        if recipe.clip.duration_s:
            frames = round(recipe.clip.duration_s * SAMPLE_RATE_HZ)
            spare = frames - int(signal.frames / scale)
            if isinstance(signal, ShipSource):
                onset = min(spare, 0)  # the clip is the end, once every echo has set in
            else:
                onset = draws.integer(0, max(0, spare - round(recipe.clip.tail_s * SAMPLE_RATE_HZ)))
        ambience = None
        if noise := recipe.noise:
            low_hz, high_hz = (
                noise.ship_band_hz if isinstance(signal, ShipSource) else signal.band_hz
            )
            ambience = Ambience(
                snr_db=draws.uniform(*noise.snr_db),
                band_hz=(low_hz * scale, high_hz * scale),
                wind_mps=draws.uniform(*noise.wind_mps),
                shipping=draws.uniform(*noise.shipping),
            )
        record_id = f"{source.id}_ch{channel}"
        return Realization(
            record_id, source, water, responses, frames, onset, radial_speed_mps, ambience
        )

    def realize(self, source: SoundSource, channel: int) -> Realization | None:
        """Return the record for one of a source's channels, or None if no sound gets through."""
        return next(iter(self.realize_all([(source, channel)])), None)

    def realizations(self, leaf: Leaf, *numbers: int) -> list[Realization]:
        """Return the records of the sources with these numbers."""
        sources = [self.source(leaf, number) for number in numbers]
        return self.realize_all(list(product(sources, range(self.recipe.channel.per_source))))

    def received(self, record: Realization) -> Audio:
        """Return what arrives at the hydrophone from the source alone, at an arbitrary level."""
        signal, scale = record.source.signal, _time_scale(record.radial_speed_mps)
        draws = Draws(self.seed, record.source.id, "waveform")
        if isinstance(signal, ShipSource):
            sent = signal.sped_up(scale).render(draws)
        else:
            sent = signal.render(draws)
            ramped(sent, round(self.recipe.clip.ramp_s * SAMPLE_RATE_HZ))
            if scale != 1:
                sent = soxr.resample(sent, SAMPLE_RATE_HZ * scale, SAMPLE_RATE_HZ)
        return propagate(sent, record.responses, record.frames, record.onset_frames)

    def _levels(self, record: Realization) -> Audio:
        """Return the clip in whole 16-bit steps."""
        clip = self.received(record)
        if ambience := record.ambience:
            draws = Draws(self.seed, record.id, "noise")
            noise = ambient_spectrum(record.frames, ambience.wind_mps, ambience.shipping, draws)
            sent_frames = record.source.signal.frames
            clip = with_noise(clip, noise, ambience.snr_db, ambience.band_hz, sent_frames)
        clip *= self.recipe.clip.peak * _FULL_SCALE / max(clip.max(), -clip.min())
        return np.rint(clip, out=clip)

    def render(self, record: Realization) -> Audio:
        """Return the clip on the 16-bit grid, so that storing it changes no sample."""
        clip = self._levels(record)
        clip *= 1 / _FULL_SCALE
        return clip

    def record(self, record_id: str) -> Realization:
        parts = _RECORD_ID.fullmatch(record_id)
        leaf = _LEAF_OF_PREFIX.get(parts["prefix"]) if parts else None
        if parts and leaf and 1 <= int(parts["number"]) <= self.source_count(leaf):
            source = self.source(leaf, int(parts["number"]))
            if record := self.realize(source, int(parts["channel"])):
                return record
        raise UABenchError(f"This corpus has no record {record_id!r}.")

    def clip(self, record_id: str) -> Audio:
        return self.render(self.record(record_id))

    def flac(self, record_id: str) -> bytes:
        # libsndfile converts floats to the same integers, but slowly.
        return encode_flac(self._levels(self.record(record_id)).astype(np.int16))


_STORED: dict[str, Corpus] = {}
