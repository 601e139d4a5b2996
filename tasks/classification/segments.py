"""A ship config's segments as experiments need them: what each is, and where in its recording."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from uabench_hf.dataset_scripts.ships.label_map import is_background
from uabench_hf.errors import UABenchError
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.ship_segments import front_end_of

_COLUMNS = ["id", "label", "group", "recording_id", "vessel_id", "day", "site", "source_file"]
_COLUMNS += ["source_sha256", "offset_s", "gain"]
_BATCH_ROWS = 4096


@dataclass(frozen=True, slots=True)
class Segment:
    id: str
    label: str
    """As it is stored or, after a label map, its class."""
    is_background: bool
    config: str
    group: str
    """What is independent of other groups, and is never divided between training and testing."""
    recording: str
    """Within its config."""
    vessel: str | None
    day: str | None
    site: str | None
    """A config without sites is one site, which has the config's name."""
    split: str
    row: int
    """Within its stored split."""
    gain: float
    file: str
    file_sha256: str
    offset_s: float
    """Within its file."""
    start_s: float
    """Within its recording, whose files are taken to follow each other."""
    end_s: float
    shared_audio: str | None = None
    """If another config holds audio of its recording, a name that both copies have."""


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


def _stored_segments(config: StoredConfig, split: str) -> Iterator[Segment]:
    info, segment_s = config.info, front_end_of(config.info).segment_s
    check_has_split(info, split)
    has_sites = any(
        config.table(each, ["site"])["site"].null_count < info.rows(each) for each in info.splits
    )
    backgrounds = list(map(is_background, info.classes))
    batches = config.table(split, _COLUMNS).to_batches(_BATCH_ROWS)
    for row, stored in enumerate(each for batch in batches for each in batch.to_pylist()):
        yield Segment(
            id=stored["id"],
            label=info.classes[stored["label"]],
            is_background=backgrounds[stored["label"]],
            config=info.name,
            group=sys.intern(stored["group"]),
            recording=sys.intern(stored["recording_id"]),
            vessel=stored["vessel_id"],
            day=stored["day"],
            site=stored["site"] if has_sites else info.name,
            split=split,
            row=row,
            gain=stored["gain"],
            file=sys.intern(stored["source_file"]),
            file_sha256=sys.intern(stored["source_sha256"]),
            offset_s=stored["offset_s"],
            start_s=stored["offset_s"],
            end_s=stored["offset_s"] + segment_s,
        )


def read_segments(config: StoredConfig, splits: Iterable[str] | None = None) -> list[Segment]:
    """Return the segments of some splits, by default all, in stored order."""
    chosen = config.info.splits if splits is None else splits
    segments = [each for split in chosen for each in _stored_segments(config, split)]
    return _placed_in_recordings(config.info, segments)


def check_has_split(info: ConfigInfo, split: str) -> None:
    if split not in info.splits:
        raise UABenchError(
            f"{info.name} has no {split} split, as it has too few groups. --folds and "
            "`uabench ships assess` work without splits."
        )
