"""A ship config's segments as experiments need them: what each is, and where in its recording."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from uabench_hf.acoustics.logmel import FRONT_END, SEGMENT_SAMPLES
from uabench_hf.dataset_scripts.ships.views import ClassView
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig, open_config

SEGMENT_S = SEGMENT_SAMPLES / SAMPLE_RATE_HZ

_COLUMNS = ["id", "label", "group", "recording_id", "vessel_id", "day", "source_file"]
_COLUMNS += ["offset_s", "gain"]


@dataclass(frozen=True, slots=True)
class Segment:
    id: str
    label: str
    group: str
    recording: str
    vessel: str | None
    day: str | None
    split: str
    row: int
    """Within its stored split."""
    gain: float
    file: str
    offset_s: float
    """Within its file."""
    start_s: float
    """Within its recording, whose files are taken to follow each other."""
    end_s: float


def check_front_end(front_end: dict[str, Any], whose: str) -> None:
    """Refuse a model or a config that was made with other features than this release computes."""
    differing = [key for key in front_end | FRONT_END if front_end.get(key) != FRONT_END.get(key)]
    if differing:
        details = "; ".join(
            f"{key} is {front_end.get(key)}, not {FRONT_END.get(key)}" for key in differing
        )
        raise UABenchError(
            f"Mismatched front ends: in {whose}, {details}. Scores across front ends mean nothing, "
            "so import or train it again with this release."
        )


def open_ships(folder: DatasetFolder, name: str) -> StoredConfig:
    config = open_config(folder, name, "ships")
    check_front_end(config.info.settings.get("front_end", FRONT_END), f"the config {name}")
    return config


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _clip_seconds(info: ConfigInfo, covered_s: set[float]) -> float | None:
    """Return the files' common length, if they have one. Its last part may be in no segment."""
    if len(covered_s) > 1 or not info.statistics.get("clips"):
        return None
    return round(3600 * info.statistics["hours"] / info.statistics["clips"], 1)


def _placed_in_recordings(info: ConfigInfo, segments: list[Segment]) -> list[Segment]:
    covered_s: dict[str, dict[str, float]] = defaultdict(dict)
    for each in segments:
        files = covered_s[each.recording]
        files[each.file] = max(files.get(each.file, 0), each.end_s)
    if all(len(files) == 1 for files in covered_s.values()):
        return segments
    clip_s = _clip_seconds(info, {end for files in covered_s.values() for end in files.values()})
    file_start_s = {}
    for recording, files in covered_s.items():
        elapsed_s = 0.0
        for file in sorted(files, key=_natural_order):
            file_start_s[recording, file] = elapsed_s
            elapsed_s += clip_s or files[file]

    def placed(each: Segment) -> Segment:
        start_s = file_start_s[each.recording, each.file]
        ends_file = each.end_s == covered_s[each.recording][each.file]
        end_s = clip_s if clip_s and ends_file else each.end_s
        return replace(each, start_s=start_s + each.offset_s, end_s=start_s + end_s)

    return [placed(each) for each in segments]


def read_segments(config: StoredConfig, splits: Iterable[str] | None = None) -> list[Segment]:
    """Return the segments of some splits, by default all, in stored order."""
    info, segments = config.info, []
    for split in info.splits if splits is None else splits:
        check_has_split(info, split)
        segments += [
            Segment(
                id=stored["id"],
                label=info.classes[stored["label"]],
                group=stored["group"],
                recording=stored["recording_id"],
                vessel=stored["vessel_id"],
                day=stored["day"],
                split=split,
                row=row,
                gain=stored["gain"],
                file=stored["source_file"],
                offset_s=stored["offset_s"],
                start_s=stored["offset_s"],
                end_s=stored["offset_s"] + SEGMENT_S,
            )
            for row, stored in enumerate(config.table(split, _COLUMNS).to_pylist())
        ]
    return _placed_in_recordings(info, segments)


def check_has_split(info: ConfigInfo, split: str) -> None:
    if split not in info.splits:
        raise UABenchError(
            f"{info.name} has no {split} split, as it has too few groups. --folds and "
            "`uabench ships assess` work without splits."
        )


def in_view(segments: Sequence[Segment], view: ClassView | None) -> list[Segment]:
    """Keep the segments that a view has a class for, under that class."""
    if view is None:
        return list(segments)
    kept = (each for each in segments if each.label in view.class_of)
    return [replace(each, label=view.class_of[each.label]) for each in kept]
