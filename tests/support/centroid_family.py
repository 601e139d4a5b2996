"""A whole built-in classifier: the nearest class mean. One line in `CLASSIFIERS` adds it."""

import numpy as np

from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.quick import SpectraEncoder
from uabench_hf.model_adapters.encoders.base import values_of
from uabench_hf.model_adapters.encoders.reframing import for_front_end


class Centroid(KnownClassifier):
    family = "centroid"

    def values(self, clips):
        return values_of(clips, for_front_end(SpectraEncoder(), self.front_end)).read()

    def learn(self, train, validation, seed):
        values = self.values(train.clips)
        self.means = np.array(
            [values[train.labels == at].mean(0) for at in np.unique(train.labels)]
        )

    def scores(self, clips):
        return -np.linalg.norm(self.values(clips)[:, None] - self.means, axis=2)

    def tensors(self, folder):
        return {"means": self.means}

    def restore(self, tensors, folder):
        self.means = tensors["means"]
