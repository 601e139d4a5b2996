"""What `quick` and the probes share: a linear function of frozen encoders' values."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from uabench_hf.arrays import Audio, Floats, Ints, product_on_this_thread
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model import Examples
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.ridge import ReadRows, row_blocks
from uabench_hf.model_adapters.encoders.base import MAX_VALUES, KnownEncoder, values_of
from uabench_hf.model_adapters.encoders.reframing import for_front_end

# A value that varies less than this share of its deviation in training is only shifted.
_LEAST_DEVIATION = 0.01


def _mean_and_deviation(read: ReadRows, count: int) -> Floats:
    total, squares = 0.0, 0.0
    for rows in row_blocks(count):
        values = read(rows).astype(np.float64)
        total, squares = total + values.sum(axis=0), squares + np.square(values).sum(axis=0)
    mean = np.asarray(total) / count
    return np.array([mean, np.sqrt(np.maximum(squares / count - mean**2, 0))])


class LinearClassifier(KnownClassifier):
    adaptation = "standardise"

    def __init__(self, encoders: Sequence[KnownEncoder]) -> None:
        self.encoders = encoders

    @abstractmethod
    def solve(self, read: ReadRows, train: Examples, seed: int) -> tuple[Floats, Floats]:
        """Return the weights and offsets that turn values into logits."""

    def prepared(self, values: Floats) -> Floats:
        return values

    def _reader(self, clips: Sequence[Audio]) -> ReadRows:
        parts = [values_of(clips, encoder) for encoder in self._framed]

        def read(rows: Ints) -> Floats:
            return self.prepared(np.hstack([values.take(rows).read() for values in parts]))

        return read

    def learn(self, train: Examples, validation: Examples, seed: int) -> None:
        self._framed = [for_front_end(each, self.front_end) for each in self.encoders]
        read = self._reader(train.clips)
        width = read(np.arange(1)).shape[1]
        check_limit("What the encoders give for a clip", width, MAX_VALUES, "values")
        weights, offsets = self.solve(read, train, seed)
        self._fitted = {"weights": weights, "offsets": offsets}
        self._fitted["moments"] = _mean_and_deviation(read, len(train))

    def scores(self, clips: Sequence[Audio]) -> Floats:
        logits = np.empty((len(clips), len(self.card.classes)))
        read, weights = self._reader(clips), self._fitted["weights"]
        for rows in row_blocks(len(clips)):
            values = read(rows)
            if values.shape[1] != len(weights):
                raise UABenchError(
                    f"{self.identity()['name']} was fitted on {len(weights)} values a clip, and "
                    f"now gets {values.shape[1]}."
                )
            logits[rows] = product_on_this_thread(values, weights) + self._fitted["offsets"]
        return softmax(logits, axis=1)

    def adapt(self, clips: Sequence[Audio]) -> None:
        """Shift and scale each value, so that these clips have the training clips' moments."""
        if "moments" not in self._fitted:
            raise UABenchError(
                "This model was saved without the statistics that adaptation needs. Train it "
                "again, with another --out."
            )
        mean, deviation = self._fitted["moments"]
        moments = new_mean, new_deviation = _mean_and_deviation(self._reader(clips), len(clips))
        varies = new_deviation > _LEAST_DEVIATION * deviation
        scale = np.divide(deviation, new_deviation, out=np.ones_like(mean), where=varies)
        weights, offsets = self._fitted["weights"], self._fitted["offsets"]
        self._fitted = {
            "weights": weights * scale[:, None],
            "offsets": offsets + (mean - new_mean * scale) @ weights,
            "moments": moments,
        }

    def tensors(self, folder: Path) -> Mapping[str, Floats]:
        return self._fitted

    def restore(self, tensors: Mapping[str, Floats], folder: Path) -> None:
        self._framed = [for_front_end(each, self.front_end) for each in self.encoders]
        self._fitted = {**tensors, "weights": tensors["weights"], "offsets": tensors["offsets"]}
