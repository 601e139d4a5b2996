"""Noticing that a model is about to be tested on audio that it was trained on.

A run keeps two fingerprints of every training segment: one of the samples, and one of the file that
they were cut from. So the audio is known under any config's name, and so is another channel or cut
of the same file. A cut from a re-saved copy of that file is not.
"""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from uabench_hf.arrays import Ints
from uabench_hf.files import write_atomically
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.segments import Segment

FINGERPRINTS_FILE = "heard.u64"

# FLAC's header holds the MD5 of the samples, which is the same whatever encoded them.
_MD5_START = 26
# A shorter clip is digital silence, which unrelated recordings share.
_SILENT_BYTES = 1000


def fingerprints(config: StoredConfig, segments: Iterable[Segment]) -> Ints:
    """Return both fingerprints of each segment that is not silent, as (segments, 2)."""
    keys = bytearray()
    for split, members in groupby(segments, lambda segment: segment.split):
        clips = config.audio(split)
        files = config.table(split, ["source_sha256"])["source_sha256"].to_pylist()
        for segment in members:
            if len(clip := clips[segment.row]) > _SILENT_BYTES:
                keys += clip[_MD5_START : _MD5_START + 8] + bytes.fromhex(files[segment.row])[:8]
    return np.frombuffer(keys, "<u8").reshape(-1, 2)


def record_training_audio(
    run: RunFolder, config: StoredConfig, segments: Iterable[Segment]
) -> None:
    if not (run.path / FINGERPRINTS_FILE).exists():
        keys = np.unique(fingerprints(config, segments))
        write_atomically(run.path / FINGERPRINTS_FILE, keys.tobytes())


def count_trained_on(run: RunFolder, keys: Ints) -> int:
    return count_among(keys, np.fromfile(run.path / FINGERPRINTS_FILE, "<u8"))


def count_among(keys: Ints, known: Ints) -> int:
    return int(np.isin(keys, known).any(axis=1).sum())
