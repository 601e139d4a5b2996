"""Finding consecutive audio in a ship config, whose rows are 3 s segments that overlap by half."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import numpy as np

from uabench_hf.acoustics.logmel import SEGMENT_HOP_SAMPLES, SEGMENT_SAMPLES
from uabench_hf.arrays import Audio
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.store.dataset_folder import StoredConfig

MOST_SEGMENTS = 5
"""In one clip: 9 s."""

_HOP_S = SEGMENT_HOP_SAMPLES / SAMPLE_RATE_HZ
_SHARE_LEFT_OUT = 0.1
_COLUMNS = ["id", "label", "group", "recording_id", "source_file", "offset_s", "padded"]


@dataclass(frozen=True)
class FieldStretch:
    """Rows of one split that follow each other in one file."""

    split: str
    label: str
    group: str
    first_row: int
    ids: list[str]


def stretches_of(config: StoredConfig, labels: Set[str]) -> list[FieldStretch]:
    """Return the stretches of these labels. A padded segment is partly a reflection, so is none."""
    found: list[FieldStretch] = []
    for split in config.info.splits:
        columns = config.table(split, _COLUMNS).to_pydict().values()
        expected_place, expected_s = None, 0.0
        for row, cells in enumerate(zip(*columns, strict=True)):
            segment_id, number, group, recording, file, offset_s, is_padded = cells
            label = config.info.classes[number]
            if is_padded or label not in labels:
                continue
            place = (label, group, recording, file)
            if (row, place) == expected_place and math.isclose(offset_s, expected_s, abs_tol=1e-3):
                found[-1].ids.append(segment_id)
            else:
                found.append(FieldStretch(split, label, group, row, [segment_id]))
            expected_place, expected_s = (row + 1, place), offset_s + _HOP_S
    return found


def segments_per_clip(stretches: Sequence[FieldStretch]) -> int:
    """Return the most that nine stretches in ten hold, and that costs no split a class."""
    longest: dict[tuple[str, str], int] = defaultdict(int)
    for stretch in stretches:
        key = stretch.split, stretch.label
        longest[key] = max(longest[key], len(stretch.ids))
    lengths = sorted(len(stretch.ids) for stretch in stretches)
    return min(MOST_SEGMENTS, lengths[int(_SHARE_LEFT_OUT * len(lengths))], *longest.values())


def clip_frames(segments: int) -> int:
    return SEGMENT_SAMPLES + (segments - 1) * SEGMENT_HOP_SAMPLES


def clips_in(stretch: FieldStretch, segments: int) -> Iterator[FieldStretch]:
    """Cut a stretch into clips. The segment between two is skipped, so that they share no audio."""
    for start in range(0, len(stretch.ids) - segments + 1, segments + 1):
        ids = stretch.ids[start : start + segments]
        yield FieldStretch(
            stretch.split, stretch.label, stretch.group, stretch.first_row + start, ids
        )


def joined(segments: Audio) -> Audio:
    """Return the audio that consecutive segments, of shape (n, 48000), were cut from."""
    return np.concatenate([segments[0], *segments[1:, -SEGMENT_HOP_SAMPLES:]])
