"""The `duration` and `dsp` classifiers: random forests over features of the clip."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import save

from uabench_hf.arrays import Audio, Floats, Ints
from uabench_hf.model import SAMPLE_RATE_HZ, Examples
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.encoders.base import KnownEncoder, values_of
from uabench_hf.model_adapters.encoders.dsp_features import dsp_features
from uabench_hf.model_adapters.encoders.measurements import MEASUREMENTS
from uabench_hf.model_adapters.encoders.reframing import for_front_end

_TREES = 200
_VERSION = 1
"""Raised whenever the features or the forest change, so that nothing cached is reused."""


@dataclass(frozen=True)
class Forest:
    """A scikit-learn random forest kept as plain arrays, so that storing it needs no pickle.

    All trees' nodes are in one table. A leaf is its own child.
    """

    roots: Ints
    children: Ints
    feature: Ints
    threshold: Floats
    class_odds: Floats

    @classmethod
    def fit(
        cls, features: Floats, labels: Ints, classes: int, trees: int, min_leaf: int, seed: int = 0
    ) -> "Forest":
        from sklearn.ensemble import RandomForestClassifier

        model = RandomForestClassifier(
            trees, min_samples_leaf=min_leaf, class_weight="balanced", random_state=seed
        ).fit(features, labels)
        grown = [estimator.tree_ for estimator in model.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
        children = []
        for root, tree in zip(roots, grown, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
        seen_odds = np.concatenate([tree.value[:, 0] for tree in grown])
        class_odds = np.zeros((len(seen_odds), classes), dtype=np.float32)
        class_odds[:, model.classes_] = seen_odds
        return cls(
            roots=roots,
            children=np.concatenate(children),
            feature=np.concatenate([tree.feature for tree in grown]).clip(0),
            threshold=np.concatenate([tree.threshold for tree in grown]),
            class_odds=class_odds,
        )

    def odds(self, features: Floats) -> Floats:
        """Return (rows, classes), as `predict_proba` does."""
        values = features.astype(np.float32)  # what scikit-learn compares
        rows = np.arange(len(values))[:, None]
        nodes = np.broadcast_to(self.roots, (len(values), len(self.roots)))
        while True:
            goes_right = values[rows, self.feature[nodes]] > self.threshold[nodes]
            below = self.children[nodes, goes_right.astype(int)]
            if np.array_equal(below, nodes):
                return self.class_odds[nodes].mean(axis=1)
            nodes = below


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
