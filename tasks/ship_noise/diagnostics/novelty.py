"""Telling sound that is unlike a run's training audio, whatever model the run holds.

A classifier is confident about anything, so this stands beside it. A segment is unfamiliar if its
nearest training segment is further away than nearly all of those are from another group's.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.logmel import MEL_BANDS
from uabench_hf.arrays import Bools, Floats
from uabench_hf.errors import UABenchError
from uabench_hf.files import write_atomically
from uabench_hf.model_adapters.classifiers.quick import SpectraEncoder
from uabench_hf.model_adapters.encoders.base import values_of
from uabench_hf.model_adapters.encoders.reframing import first_pieces
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.classification.sources import Sources

NOVELTY_FILE = "novelty.safetensors"
ENCODER = SpectraEncoder()

_DIGEST_KEY = "uabench_novelty_1_sha256"  # the number rises whenever `_measures` changes
_MOST_SEGMENTS = 1024
_ACCEPTED_SHARE = 0.96
_WIDE_BANDS = 8
_FLOOR_DB = 0.1
_LEAST_SCALE = 0.01  # a band that is empty in all training audio does not vary at all


def _measures(descriptions: Floats) -> Floats:
    """Reduce the encoder's values to 25, none of which depends on the level.

    Steady noise lies close to every ship in the 128 mel bands themselves. What sets it apart is
    that its spectrum is smooth, so the roughness counts as much as the shape.
    """
    spectrum_db = descriptions[:, :MEL_BANDS].astype(np.float64)
    fluctuation_db = descriptions[:, MEL_BANDS : 2 * MEL_BANDS].astype(np.float64)
    steps_db = np.abs(np.diff(spectrum_db, prepend=spectrum_db[:, :1]))

    def in_wide_bands(values: Floats) -> Floats:
        return values.reshape(len(values), _WIDE_BANDS, -1).mean(axis=2)

    shape = in_wide_bands(spectrum_db - spectrum_db.mean(axis=1, keepdims=True))
    fluctuation = in_wide_bands(np.log(fluctuation_db + _FLOOR_DB))
    roughness = np.log(in_wide_bands(steps_db) + _FLOOR_DB)
    spread = np.log(spectrum_db.std(axis=1, keepdims=True) + _FLOOR_DB)
    return np.hstack([shape, fluctuation, roughness, spread])


@dataclass(frozen=True)
class NoveltyModel:
    references: Floats
    """The measures of the training segments, in units of `scales`."""
    scales: Floats
    threshold: float

    @classmethod
    def fitted(cls, descriptions: Floats, groups: Sequence[str]) -> "NoveltyModel":
        """Take ENCODER's values for segments of two groups or more."""
        measures = _measures(descriptions)
        scales = np.maximum(measures.std(axis=0), _LEAST_SCALE)
        references = measures / scales
        distances = scipy.spatial.distance.cdist(references, references)
        distances[np.equal.outer(groups, groups)] = np.inf
        return cls(references, scales, float(np.quantile(distances.min(axis=1), _ACCEPTED_SHARE)))

    def is_unfamiliar(self, descriptions: Floats) -> Bools:
        distances = scipy.spatial.distance.cdist(
            _measures(descriptions) / self.scales, self.references
        )
        return np.asarray(distances.min(axis=1) > self.threshold)

    @property
    def sha256(self) -> str:
        numbers = np.hstack([self.references.ravel(), self.scales, self.threshold])
        return hashlib.sha256(numbers.tobytes()).hexdigest()


def even_sample(segments: Sequence[Segment]) -> list[Segment]:
    """Take from every group and class in turn, so that no long recording sets the threshold."""
    taken = Counter[tuple[str, str]]()
    groups_of, places = Counter[str](), {}
    turns = []
    for at in Draws("novelty").shuffled(range(len(segments))):
        label = segments[at].label
        cell = (label, segments[at].group)
        if cell not in places:
            places[cell] = groups_of[label]
            groups_of[label] += 1
        turns.append((taken[cell], places[cell], at))
        taken[cell] += 1
    return [segments[at] for at in sorted(at for *_, at in sorted(turns)[:_MOST_SEGMENTS])]


def record_novelty(run: RunFolder, sources: Sources) -> None:
    """Store the model of the training segments, unless there is no second group to hold out."""
    if (run.path / NOVELTY_FILE).exists():
        return
    sample = even_sample(sources.segments)
    clips = first_pieces(sources.audio.clips(sample), sources.front_end)
    descriptions = values_of(clips, ENCODER).read()
    is_live = np.ptp(descriptions[:, :MEL_BANDS], axis=1) > 0
    groups = [each.group for each, live in zip(sample, is_live, strict=True) if live]
    if len(set(groups)) > 1:
        model = NoveltyModel.fitted(descriptions[is_live], groups)
        tensors = {name: np.asarray(value) for name, value in vars(model).items()}
        write_atomically(run.path / NOVELTY_FILE, save(tensors, {_DIGEST_KEY: model.sha256}))


def read_novelty(run_path: Path) -> NoveltyModel | None:
    path = run_path / NOVELTY_FILE
    if not path.exists():
        return None
    try:
        with safe_open(path, "numpy") as stored:
            references, scales = stored.get_tensor("references"), stored.get_tensor("scales")
            model = NoveltyModel(references, scales, stored.get_tensor("threshold").item())
            is_intact = (stored.metadata() or {}).get(_DIGEST_KEY) == model.sha256
    except (OSError, SafetensorError, ValueError):
        is_intact = False
    if not is_intact:
        raise UABenchError(
            f"{path} is damaged, or comes from another release. Delete it, and repeat the command "
            "that made the run."
        )
    return model
