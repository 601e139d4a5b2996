"""The one classifier contract: the user's protocol, with its optional members filled in."""

import copy
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256
from uabench_hf.model import Examples
from uabench_hf.model_adapters.classifiers.card import (
    ClassifierCard,
    damaged_model,
    mean_spectrum_db,
    own_band_spectrum_db,
    read_card,
    read_weights,
    write_weights,
)

Fingerprint = dict[str, str | list[float]]

_SECRET = re.compile("key|token|secret|pass", re.IGNORECASE)


@dataclass(frozen=True)
class Description:
    """What a run records of its model."""

    title: str
    """Follows the config's name in the run's."""
    identity: dict[str, Any]
    """With the "family", and without a "name"."""
    settings: dict[str, Any] = field(default_factory=dict)
    changed_options: list[str] = field(default_factory=list)
    """Those that differ from the defaults, in words, for the run's name."""


def options_in_words(options: Mapping[str, Any]) -> list[str]:
    """Describe options for a run's name. It may be published, so free text becomes a hash."""

    def shown(key: str, value: Any) -> object:
        is_plain = re.fullmatch(r"[A-Za-z]{1,12}|b?float\d\d|[-+.,e\d\[\] ]{1,24}", str(value))
        return value if is_plain and not _SECRET.search(key) else json_sha256(repr(value))[:4]

    return [f"{key}={shown(key, value)}" for key, value in options.items()]


class KnownClassifier(ABC):
    """A built-in classifier, or a user's behind its guard.

    A new one needs `family`, `learn`, `scores`, `tensors` and `restore`.
    """

    family: str
    needs_validation = False
    can_save = True
    is_distributed = False
    """Whether every process of `accelerate launch` takes part in `fit`."""
    adaptation: str | None = None
    """The name of what its `adapt` does, if it has one."""

    _card: ClassifierCard | None = None
    _training_clips: Sequence[Audio] = ()

    @abstractmethod
    def learn(self, train: Examples, validation: Examples, seed: int) -> None:
        """Fit the model. Its `card` is set by then."""

    @abstractmethod
    def scores(self, clips: Sequence[Audio]) -> Floats:
        """Return (clips, classes), for clips of the front end that it was fitted on."""

    @abstractmethod
    def tensors(self, folder: Path) -> Mapping[str, Floats]:
        """Return the weights to save, after writing any other file into the folder."""

    @abstractmethod
    def restore(self, tensors: Mapping[str, Floats], folder: Path) -> None:
        """Take back what `tensors` gave. Its `card` is set by then."""

    @property
    def card(self) -> ClassifierCard:
        if self._card is None:
            raise UABenchError(
                f"This {self.family} model is not fitted yet. Call fit or load first."
            )
        return self._card

    @property
    def front_end(self) -> FrontEnd:
        return FrontEnd.from_stored(self.card.front_end, f"the {self.family} model")

    def fit(self, train: Examples, validation: Examples, seed: int) -> None:
        front_end = PAPER_FRONT_END.changed(train.sample_rate, train.segment_seconds)
        self._card = ClassifierCard(
            family=self.family, classes=list(train.classes), front_end=front_end.stored()
        )
        self._training_clips = train.clips
        self.learn(train, validation, seed)

    def save(self, folder: str | os.PathLike[str]) -> None:
        if not self.card.mean_spectrum_db:  # left until now, since most fits are never saved
            self.card.mean_spectrum_db = mean_spectrum_db(self._training_clips, self.front_end)
        if self._training_clips and self.front_end.sample_rate_hz != PAPER_FRONT_END.sample_rate_hz:
            self.card.own_band_spectrum_db = own_band_spectrum_db(self._training_clips)
        write_weights(Path(folder), self.card, self.tensors(Path(folder)))

    def load(self, folder: str | os.PathLike[str]) -> None:
        card = read_card(Path(folder))
        if card.family != self.family:
            raise UABenchError(f"{folder} holds a {card.family} model, not a {self.family} model.")
        self._card = card
        try:
            self.restore(read_weights(Path(folder)), Path(folder))
        except KeyError as error:
            raise damaged_model(Path(folder), f"it lacks the weights {error}") from None

    def adapt(self, clips: Sequence[Audio]) -> None:
        """Adjust to unlabelled clips. Arrays are replaced and not changed, so copies stay apart."""
        raise UABenchError(f"{self.identity()['name']} has no adapt(clips), so it cannot adapt.")

    def describe(self, classes: int) -> Description:
        return Description(self.family, {"family": self.family})

    def identity(self) -> dict[str, Any]:
        description = self.describe(classes=2)
        return {"name": description.title, **description.identity, **description.settings}

    def unfitted(self, workspace: Path | None = None) -> Self:
        """Return a copy to fit. It may keep files in `workspace`, to resume after a kill."""
        return copy.copy(self)

    def for_audio(self, follows_paper: bool) -> Self:
        """Return the model as it is used on the cross-dataset paper's libraries, or elsewhere."""
        return self

    def as_stored(self, settings: Mapping[str, Any]) -> Self:
        """Return the model with the choices that a stored run made where the user made none."""
        return self

    def fingerprint(self) -> Fingerprint:
        """Return what could change a user's model while its identity stays the same."""
        return {}

    def changes_since(self, fingerprint: Fingerprint) -> list[str]:
        return []

    def announce_costs(self, sizes: Sequence[tuple[int, int]], classes: int, out: Path) -> None:  # noqa: B027
        """Say how long the fits take. A size is a number of training and of validation clips."""

    def execution(self) -> dict[str, Any]:
        """Return how it runs, which may differ when a run resumes."""
        return {} if self.can_save else {"saves_models": False}
