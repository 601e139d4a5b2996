"""A classifier that keeps all that it is given, for tests of what the engine lets a model hear."""

from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from tests.support.own_models import Unsaved


def heard(clips):
    return {np.asarray(clip).tobytes() for clip in clips}


class Spy(Unsaved):
    fits: ClassVar[list] = []

    def identity(self):
        return {"name": "Spy"}

    def fit(self, train, validation, seed):
        super().fit(train, validation, seed)
        self.fits.append(
            SimpleNamespace(train=train, validation=validation, tested=set(), adapted=[])
        )

    def scores(self, clips):
        self.fits[-1].tested |= heard(clips)
        return super().scores(clips)

    def adapt(self, clips):
        self.fits[-1].adapted.append(heard(clips))
