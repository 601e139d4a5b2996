"""Noticing that a model is about to be tested on audio that it was trained on.

A run keeps two fingerprints of every training segment: one of the samples, and one of the file that
they were cut from. So the audio is known under any config's name, and so is another channel or cut
of the same file. A cut from a re-saved copy of that file is not.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from uabench_hf.arrays import Bools, Ints
from uabench_hf.files import write_atomically
from uabench_hf.grouping import tied_groups
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.clips import SegmentAudio
from uabench_hf.tasks.classification.segments import Segment

FINGERPRINTS_FILE = "heard.u64"

# FLAC's header holds the MD5 of the samples, which is the same whatever encoded them.
_MD5_START = 26
# A shorter clip is digital silence, which unrelated recordings share.
_SILENT_BYTES = 1000


def fingerprints(audio: SegmentAudio, segments: Sequence[Segment]) -> Ints:
    """Return both fingerprints of each segment, as (segments, 2). A silent one's are 0."""
    keys = bytearray()
    for segment in segments:
        if len(flac := audio.flac(segment)) > _SILENT_BYTES:
            keys += flac[_MD5_START : _MD5_START + 8] + bytes.fromhex(segment.file_sha256)[:8]
        else:
            keys += bytes(16)
    return np.frombuffer(keys, "<u8").reshape(-1, 2)


def record_training_audio(run: RunFolder, audio: SegmentAudio, segments: Sequence[Segment]) -> None:
    if not (run.path / FINGERPRINTS_FILE).exists():
        keys = np.setdiff1d(fingerprints(audio, segments), np.zeros(1, "<u8"))
        write_atomically(run.path / FINGERPRINTS_FILE, keys.tobytes())


def was_trained_on(run: RunFolder, keys: Ints) -> Bools:
    """Return, for each segment's fingerprints, whether the run's model has heard it."""
    return np.asarray(np.isin(keys, np.fromfile(run.path / FINGERPRINTS_FILE, "<u8")).any(axis=1))


def with_shared_audio(
    audio: SegmentAudio, segments: Sequence[Segment], corpus_of: Mapping[str, str]
) -> list[Segment]:
    """Mark the recordings of which another config holds a file, a segment, or its corpus's copy."""
    holders: dict[Hashable, set[tuple[str, str]]] = defaultdict(set)
    keys = fingerprints(audio, segments)
    for segment, own in zip(segments, keys.tolist(), strict=True):
        for key in (*filter(None, own), (corpus_of[segment.config], segment.recording)):
            holders[key].add((segment.config, segment.recording))
    ties = [
        (f"{config}/{recording}", key)
        for key, held in holders.items()
        if len({config for config, _ in held}) > 1
        for config, recording in held
    ]
    name_of = tied_groups(ties)
    return [
        replace(each, shared_audio=name_of.get(f"{each.config}/{each.recording}"))
        for each in segments
    ]
