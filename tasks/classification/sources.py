"""An experiment's sources: the segments of one or more configs, and what is held out whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.errors import UABenchError, check_limit, problem_list, unknown_name
from uabench_hf.grouping import tied_groups
from uabench_hf.sheets.keys import day_keys, site_key, vessel_key
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig, open_config
from uabench_hf.store.ship_segments import front_end_of
from uabench_hf.tasks.classification.clips import SegmentAudio
from uabench_hf.tasks.classification.fingerprints import with_shared_audio
from uabench_hf.tasks.classification.segments import Segment, read_segments

Unit = Literal["recording", "vessel", "day", "site", "config"]
"""What is held out whole."""
UNITS: tuple[Unit, ...] = get_args(Unit)

MAX_CONFIGS = 200

_PAPERS_LIBRARIES = ("oceanship", "qiandaoear22", "vtuad", "shipsear")


def fact_of(segment: Segment, unit: Unit) -> str | None:
    return getattr(segment, unit)


def is_known(segment: Segment, unit: Unit) -> bool:
    """Whether a segment can be held out by this unit. Background has no vessel to give away."""
    return fact_of(segment, unit) is not None or (unit == "vessel" and segment.is_background)


def open_configs(folder: DatasetFolder, names: str | Iterable[str]) -> list[StoredConfig]:
    is_one = isinstance(names, str) or hasattr(names, "column_names")  # a Dataset is refused below
    wanted: list[Any] = [names] if is_one else list(dict.fromkeys(names))
    if not wanted:
        raise UABenchError("Name at least one config.")
    check_limit("The number of configs", len(wanted), MAX_CONFIGS, "configs")
    return [open_config(folder, name, "ships") for name in wanted]


def common_front_end(front_ends: Mapping[str, FrontEnd]) -> FrontEnd:
    if len(set(front_ends.values())) > 1:
        raise problem_list(
            "Mismatched front ends: one experiment needs one sample rate and one segment length. "
            "Import again with the same --sample-rate and --segment-seconds.",
            [f"{name}: {front_end}" for name, front_end in front_ends.items()],
        )
    return next(iter(front_ends.values()))


def _thinned(segments: Sequence[Segment], step: int) -> list[Segment]:
    """Keep every `step`-th segment of each recording's class, so that no recording is lost."""
    seen = Counter[tuple[str, str]]()
    kept = []
    for segment in segments:
        if seen[segment.recording, segment.label] % step == 0:
            kept.append(segment)
        seen[segment.recording, segment.label] += 1
    return kept


def _in_one_spelling(segments: Sequence[Segment]) -> list[Segment]:
    """Give each vessel, day and site the first of its spellings, over all the configs."""

    def spellings(unit: Unit, key_of: Callable[[str], str | None]) -> dict[str | None, str | None]:
        first: dict[str | None, str | None] = {None: None}
        texts = sorted({fact for each in segments if (fact := fact_of(each, unit)) is not None})
        return {None: None} | {text: first.setdefault(key_of(text), text) for text in texts}

    vessels = spellings("vessel", vessel_key)
    days = spellings("day", day_keys({each.day for each in segments if each.day}).get)
    configs = {each.config for each in segments}
    sites = spellings("site", lambda text: text if text in configs else site_key(text))
    return [
        replace(each, vessel=vessels[each.vessel], day=days[each.day], site=sites[each.site])
        for each in segments
    ]


@dataclass(frozen=True)
class Sources:
    configs: Mapping[str, StoredConfig]
    front_end: FrontEnd
    audio: SegmentAudio
    segments: Sequence[Segment]

    @classmethod
    def of(cls, configs: Sequence[StoredConfig], step: int = 1) -> Self:
        """Read the configs' segments, or every `step`-th of each recording."""
        by_name = {config.info.name: config for config in configs}
        front_end = common_front_end(
            {name: front_end_of(each.info) for name, each in by_name.items()}
        )
        audio = SegmentAudio(by_name)
        segments = [each for config in configs for each in _thinned(read_segments(config), step)]
        if len(configs) > 1:
            corpus_of = {
                info.name: info.settings["library"]
                if info.origin == "imported"
                else f"config {info.name}"
                for info in (config.info for config in configs)
            }
            segments = [replace(each, group=f"{each.config}/{each.group}") for each in segments]
            segments = with_shared_audio(audio, segments, corpus_of)
        return cls(by_name, front_end, audio, _in_one_spelling(segments))

    @property
    def infos(self) -> list[ConfigInfo]:
        return [config.info for config in self.configs.values()]

    @property
    def title(self) -> str:
        return "+".join(self.configs)

    @property
    def follows_paper(self) -> bool:
        """Whether all of it is the cross-dataset paper's data, whose procedure then applies."""
        return all(info.settings.get("library") in _PAPERS_LIBRARIES for info in self.infos)

    def only(self, segments: Iterable[Segment]) -> Self:
        return replace(self, segments=list(segments))

    def regrouped(self, group_of: Callable[[Segment], str]) -> Self:
        return self.only(replace(each, group=group_of(each)) for each in self.segments)

    def labelled(self, label_map: LabelMap) -> Self:
        """Keep the segments that the map has a class for, under that class."""
        class_of = {name: label_map.class_of(name) for name in self.configs}
        return self.only(
            each if name == each.label else replace(each, label=name)
            for each in self.segments
            if (name := class_of[each.config].get(each.label))
        )

    def unit_for(self, group_by: str | None) -> Unit:
        """Return what is held out whole. A stricter import cannot be undone."""
        imported = {info.settings["group_by"] for info in self.infos}
        wanted = group_by or "recording"
        if wanted == "recording" and len(imported) == 1:
            [wanted] = imported
        for unit in UNITS:
            if unit == wanted:
                return unit
        raise unknown_name("grouping", wanted, UNITS)

    def grouped_by(self, unit: Unit) -> Self:
        """Join the groups that share this unit. What is together already stays so."""
        if unit == "config":
            return self.regrouped(lambda each: f"config {each.config}")
        if not any(fact_of(each, unit) for each in self.segments):
            raise UABenchError(
                f"{self.title} does not say which {unit} any recording is of. Import it from a "
                f"sheet with a {unit} column."
            )

        def name_of(each: Segment) -> str:
            return f"{each.config}/{each.recording}" if len(self.configs) > 1 else each.recording

        ties = {(name_of(each), ("group", each.group)) for each in self.segments}
        if unit != "site":  # two sites stay apart, and the engine keeps the copies out of training
            ties |= {
                (name_of(s), ("audio", s.shared_audio)) for s in self.segments if s.shared_audio
            }
        named = () if unit == "recording" else self.segments
        names = {
            (name_of(each), f"{unit} {fact}") for each in named if (fact := fact_of(each, unit))
        }
        group_of = tied_groups(ties, names)
        return self.regrouped(lambda each: group_of[name_of(each)])
