"""A ship classifier that trains in seconds without torch: logistic regression on three spectra.

A segment is described by the shape of its mean spectrum, how much each band fluctuates, and the
spectrum of its envelope, where a propeller's shaft and blade rates show. Nothing is tuned.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from uabench_hf.acoustics.logmel import (
    EDGE_FRAMES,
    FRAMES,
    FRONT_END,
    MEL_BANDS,
    log_mel,
    without_dc,
)
from uabench_hf.arrays import Audio, Floats, Ints
from uabench_hf.model import Examples
from uabench_hf.model_adapters.classifiers.linear import LinearClassifier
from uabench_hf.model_adapters.classifiers.ridge import ReadRows
from uabench_hf.model_adapters.encoders.base import KnownEncoder, mean_over_segments

_VALUES = 2 * MEL_BANDS + (FRAMES - 2 * EDGE_FRAMES) // 2 + 1
_INVERSE_REGULARISATION = 0.1


def describe(features: Floats) -> Floats:
    """Reduce (n, bands, frames) log-mel features to (n, values). The mean spectrum comes first."""
    inner = features[:, :, EDGE_FRAMES:-EDGE_FRAMES]
    spectrum = inner.mean(axis=2)
    fluctuation = inner - spectrum[:, :, None]
    envelope = fluctuation.mean(axis=1) * np.hanning(inner.shape[2])
    modulation = np.log1p(np.abs(np.fft.rfft(envelope)))
    return np.hstack([spectrum, fluctuation.std(axis=2), modulation]).astype(np.float32)


def level_free(descriptions: Floats) -> Floats:
    """Take out the level below the peak, which one click can move."""
    shapes = descriptions.astype(np.float64)
    shapes[:, :MEL_BANDS] -= shapes[:, :MEL_BANDS].mean(axis=1, keepdims=True)
    return shapes


def _even_weights(labels: Sequence[Hashable], groups: Sequence[str]) -> Floats:
    """Give classes equal weight, and groups equal weight within a class, however long they are."""
    segments = Counter(zip(labels, groups, strict=True))
    groups_of = Counter(label for label, _ in segments)
    weights = np.array(
        [1 / (segments[cell] * groups_of[cell[0]]) for cell in zip(labels, groups, strict=True)]
    )
    # The penalty is weighed against the evidence, which is in groups and not in segments.
    return weights * len(segments) / weights.sum()


def fit_logistic(
    values: Floats, labels: Ints, classes: int, groups: Sequence[str]
) -> tuple[Floats, Floats]:
    """Return weights and offsets, with the standardisation folded in. Every class has a row."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    weights, offsets = np.zeros((values.shape[1], classes)), np.zeros(classes)
    if classes > 1:
        even = _even_weights(labels.tolist(), groups)
        scaler = StandardScaler()
        inputs = scaler.fit_transform(values, sample_weight=even)
        regression = LogisticRegression(max_iter=1000)
        # Scaled weights equal a stronger penalty, whose keyword differs between releases.
        regression.fit(inputs, labels, _INVERSE_REGULARISATION * even)
        # Of two classes, scikit-learn models the second against a logit of zero.
        modelled = slice(classes - len(regression.coef_), None)
        weights[:, modelled] = (regression.coef_ / scaler.scale_).T
        offsets[modelled] = regression.intercept_ - scaler.mean_ @ weights[:, modelled]
    return weights, offsets


class SpectraEncoder(KnownEncoder):
    name = "quick"
    is_thread_safe = True
    hears_any_band = True

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "front_end": FRONT_END}

    def embed(self, clips: Sequence[Audio]) -> Floats:
        return mean_over_segments(clips, lambda segments: describe(log_mel(without_dc(segments))))


class QuickModel(LinearClassifier):
    family = "quick"

    def __init__(self) -> None:
        super().__init__([SpectraEncoder()])

    def prepared(self, values: Floats) -> Floats:
        # At a higher sample rate, the values for the whole band follow those below 8 kHz.
        return level_free(values.reshape(-1, _VALUES)).reshape(len(values), -1)

    def solve(self, read: ReadRows, train: Examples, seed: int) -> tuple[Floats, Floats]:
        values = read(np.arange(len(train)))
        return fit_logistic(values, train.labels, len(train.classes), train.groups)
