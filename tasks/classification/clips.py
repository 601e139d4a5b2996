"""Segments as lazy clips: as they are stored, or changed by conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio
from uabench_hf.model_adapters.encoders.cache import Address, CachedClips
from uabench_hf.store.dataset_folder import SplitAudio, StoredConfig
from uabench_hf.store.ship_segments import decode_segments, front_end_of
from uabench_hf.tasks.classification.conditions import Condition, Scene
from uabench_hf.tasks.classification.segments import Segment

_OPEN_SPLITS = 12


@dataclass(frozen=True, slots=True)
class Changed:
    """A segment under some conditions."""

    segment: Segment
    conditions: Sequence[Condition]
    draw: tuple[object, ...]
    """With the segment's id, it seeds the draws."""
    background: Segment | None = None


class SegmentAudio:
    """Reads the segments of some configs."""

    def __init__(self, configs: Mapping[str, StoredConfig]) -> None:
        self._configs = configs
        self._rates_hz = {
            name: front_end_of(each.info).sample_rate_hz for name, each in configs.items()
        }
        self._splits: dict[tuple[str, str], SplitAudio] = {}

    def __reduce__(self) -> tuple[Any, ...]:  # a DataLoader's workers open the files anew
        return type(self), (self._configs,)

    def flac(self, segment: Segment) -> bytes:
        key = (segment.config, segment.split)
        if (audio := self._splits.get(key)) is None:
            if len(self._splits) >= _OPEN_SPLITS:  # each holds a block of audio in memory
                self._splits.clear()
            audio = self._splits[key] = self._configs[segment.config].audio(segment.split)
        return audio[segment.row]

    def _read(self, item: Segment | Changed) -> Audio:
        if isinstance(item, Segment):
            return decode_segments([self.flac(item)], [item.gain], remove_dc=False)[0]
        segment, clip = item.segment, self._read(item.segment)
        background = None if item.background is None else self._read(item.background)
        draws = Draws(*item.draw, segment.id)
        scene = Scene(self._rates_hz[segment.config], draws, segment.recording, background)
        for condition in item.conditions:
            clip = condition.change(clip, scene)
        return clip

    def _address(self, item: Segment | Changed) -> Address:
        if isinstance(item, Segment):
            return Address(self._configs[item.config].info.checksum, f"{item.split} {item.row}")
        shelf, name = self._address(item.segment)
        conditions = [(each.name, each.version) for each in item.conditions]
        background = item.background and self._address(item.background)
        return Address(f"{shelf} {item.draw[0]} {conditions}", f"{name} {item.draw} {background}")

    def clips(self, items: Sequence[Segment | Changed]) -> Sequence[Audio]:
        return CachedClips(self._read, items, self._address)
