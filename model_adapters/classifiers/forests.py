"""The `duration` and `dsp` classifiers: random forests over features of the clip."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import save

from uabench_hf.arrays import Audio, Floats
from uabench_hf.model import SAMPLE_RATE_HZ, Examples
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.forest import Forest
from uabench_hf.model_adapters.encoders.base import KnownEncoder, values_of
from uabench_hf.model_adapters.encoders.dsp_features import dsp_features
from uabench_hf.model_adapters.encoders.measurements import MEASUREMENTS
from uabench_hf.model_adapters.encoders.reframing import for_front_end

_TREES = 200
_VERSION = 1
"""Raised whenever the features or the forest change, so that nothing cached is reused."""


class _Features(KnownEncoder):
    batch_size = 8
    is_thread_safe = True
    needs_segment_seconds = None

    def __init__(self, name: str, measure: Callable[[Audio], Floats]) -> None:
        self.name, self._measure = name, measure

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "version": _VERSION}

    def embed(self, clips: Sequence[Audio]) -> Floats:
        return np.array(list(map(self._measure, clips)), np.float32)


class ForestClassifier(KnownClassifier):
    features: ClassVar[KnownEncoder]
    min_leaf: ClassVar[int]
    explanation: ClassVar[str]
    """Its reply at turn 3 of the dialogue. It describes the method, and claims no cue."""

    scores_add_up = True

    def identity(self) -> dict[str, Any]:
        return {"name": self.family}

    def _values(self, clips: Sequence[Audio]) -> Floats:
        return values_of(clips, for_front_end(self.features, self.front_end)).read()

    def learn(self, train: Examples, validation: Examples, seed: int) -> None:
        values, classes = self._values(train.clips), len(train.classes)
        self._forest = Forest.fit(values, train.labels, classes, _TREES, self.min_leaf, seed)

    def scores(self, clips: Sequence[Audio]) -> Floats:
        return self._forest.odds(self._values(clips))

    def tensors(self, folder: Path) -> Mapping[str, Floats]:
        return asdict(self._forest)

    def restore(self, tensors: Mapping[str, Any], folder: Path) -> None:
        self._forest = Forest(**{each.name: tensors[each.name] for each in fields(Forest)})

    def weights_sha256(self) -> str:
        return hashlib.sha256(save(asdict(self._forest))).hexdigest()


def _duration_s(audio: Audio) -> Floats:
    return np.array([len(audio) / SAMPLE_RATE_HZ])


class DurationForest(ForestClassifier):
    family = "duration"
    features = _Features(family, _duration_s)
    min_leaf = 25
    explanation = "I went by the length of the clip alone."


class DspForest(ForestClassifier):
    family = "dsp"
    features = _Features(family, dsp_features)
    measurements = MEASUREMENTS
    """It answers a question about one of these values by measuring it, without a forest."""
    min_leaf = 2
    explanation = "I went by spectral lines, sweep fits and envelope spectra."
