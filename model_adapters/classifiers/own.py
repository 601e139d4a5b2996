"""A user's classifier, behind the checks that keep its faults out of the scores.

Its own files lie in `own/`. Nothing stored says where its code is, so a run cannot import any.
"""

import copy
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from pprint import pformat
from typing import Any, Self, TypeVar

import numpy as np

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.files import differences, json_sha256
from uabench_hf.model import Examples
from uabench_hf.model_adapters.classifiers.base import (
    Description,
    Fingerprint,
    KnownClassifier,
    options_in_words,
)
from uabench_hf.model_adapters.classifiers.card import Part, read_card
from uabench_hf.model_adapters.encoders.clips import LazyClips
from uabench_hf.model_adapters.encoders.reframing import Reframing
from uabench_hf.model_adapters.guards import (
    are_same,
    blaming,
    check_repeats,
    checked_rows,
    identity_of,
    is_unchanged,
    needs_of,
)
from uabench_hf.model_adapters.ingredients import ingredients_of
from uabench_hf.model_adapters.source_hash import source_sha256

OWN_FOLDER = "own"
SCORES_WITHIN = 0.02
"""How far another device's rounding may move a classifier's scores."""

_SCORING_SAMPLES = 128 * 48_000
_TEST_SIGNALS = 8

Given = TypeVar("Given")


def _identity(model: Any, options_identity: Mapping[str, str]) -> dict[str, Any]:
    if hasattr(model, "identity"):  # which may well leave its options out
        return identity_of(model) | dict(options_identity)
    # At this width pformat sorts sets, whose order differs between processes as addresses do.
    attributes = re.sub(r" at 0x[0-9a-fA-F]+", "", pformat(getattr(model, "__dict__", {}), width=1))
    return identity_of(model) | {
        "source_sha256": source_sha256(model),
        "attributes_sha256": json_sha256(attributes),
    }


def _test_signals(front_end: FrontEnd) -> list[Audio]:
    """Return noise of several colours, each with a tone."""
    count, signals = front_end.segment_samples, []
    for at in range(_TEST_SIGNALS):
        noise = np.convolve(Draws("test signal", at).normals(count), np.ones(2**at), "same")
        tone = np.sin(np.arange(count) * 2 / 1.8**at)
        signals.append((0.05 * (noise / noise.std() + tone)).astype(np.float32))
    return signals


def _piece(reframing: Reframing, clips: Sequence[Audio], count: int, at: int) -> Audio:
    return reframing.pieces(clips[at // count])[at % count]


class OwnClassifier(KnownClassifier):
    family = "own"

    def __init__(
        self, model: Any, options: Mapping[str, Any], options_identity: Mapping[str, str]
    ) -> None:
        self._pristine = self._model = model
        self._options = options
        self.stated = _identity(model, options_identity)
        self.name = str(self.stated["name"])
        self.needs_validation = bool(getattr(model, "needs_validation", True))
        self.can_save = hasattr(model, "save") and hasattr(model, "load")
        self.adaptation = "adapt" if callable(getattr(model, "adapt", None)) else None
        self._needs_rate_hz, self._needs_length_s = needs_of(model, self.name)
        self._is_checked = False

    @classmethod
    def for_saved(cls, folder: Path, named: Sequence[KnownClassifier]) -> "OwnClassifier":
        parts = read_card(folder).parts
        given = {each: each.stated for each in named if isinstance(each, OwnClassifier)}
        return models_with_identity(parts[0].identity if parts else {}, given, folder)[0].unfitted()

    def describe(self, classes: int) -> Description:
        identity = {"family": self.family, "class": self.stated}
        return Description(self.name, identity, changed_options=options_in_words(self._options))

    def fingerprint(self) -> Fingerprint:
        return {"class": self.name, **ingredients_of(self._pristine)}

    def changes_since(self, fingerprint: Fingerprint) -> list[str]:
        now = self.fingerprint()
        changed = [name for name, stored in fingerprint.items() if now.get(name) != stored]
        if changed:
            # What differs between any two new objects, as random weights do, shows no change.
            with suppress(Exception):  # the class may need arguments that only its user has
                one, other = (
                    ingredients_of(type(self._pristine)(**self._options)) for _ in range(2)
                )
                changed = [name for name in changed if one.get(name) == other.get(name)]
        return changed

    def unfitted(self, workspace: Path | None = None) -> Self:
        # A deep copy, or weights made in __init__ would carry one fold's test clips to the next.
        fresh = copy.copy(self)
        with blaming(self.name, "copy.deepcopy, which gives each fit a model of its own"):
            fresh._model = copy.deepcopy(self._pristine)
        return fresh

    def _in_pieces(self, clips: Sequence[Audio]) -> tuple[Sequence[Audio], int]:
        """Return the clips as the model asks for them, and how many pieces each one gives."""
        rate_hz = self.front_end.sample_rate_hz
        reframing = Reframing(rate_hz, self._needs_rate_hz or rate_hz, self._needs_length_s)
        if not reframing.changes(self.front_end):
            return clips, 1
        count = reframing.count(self.front_end)
        return LazyClips(partial(_piece, reframing, clips, count), range(len(clips) * count)), count

    def _reframed(self, examples: Examples) -> Examples:
        clips, count = self._in_pieces(examples.clips)
        return replace(
            examples,
            clips=clips,
            labels=np.repeat(examples.labels, count),
            groups=[group for group in examples.groups for _ in range(count)],
            sites=[site for site in examples.sites for _ in range(count)],
            sample_rate=self._needs_rate_hz or examples.sample_rate,
            segment_seconds=self._needs_length_s or examples.segment_seconds,
        )

    def learn(self, train: Examples, validation: Examples, seed: int) -> None:
        with blaming(self.name, "fit"):
            self._model.fit(self._reframed(train), self._reframed(validation), seed)

    def scores(self, clips: Sequence[Audio]) -> Floats:
        pieces, count = self._in_pieces(clips)
        size, parts = max(1, _SCORING_SAMPLES * count // self.front_end.segment_samples), []
        for start in range(0, len(pieces), size):
            batch = [pieces[at] for at in range(start, min(start + size, len(pieces)))]
            parts.append(checked_rows(self.name, self._model.scores, batch, len(self.card.classes)))
            if not self._is_checked:
                check_repeats(self.name, self._model.scores, batch, parts[0])
                self._is_checked = True
        return np.concatenate(parts).reshape(len(clips), count, -1).mean(axis=1)

    def adapt(self, clips: Sequence[Audio]) -> None:
        with blaming(self.name, "adapt"):
            self._model = copy.deepcopy(self._model)
            self._model.adapt(self._in_pieces(clips)[0])

    def _response(self) -> list[float]:
        try:
            return self.scores(_test_signals(self.front_end)).ravel().tolist()
        except UABenchError:  # a model need not have an answer for sound that is unlike any ship's
            return []

    def tensors(self, folder: Path) -> Mapping[str, Floats]:
        shutil.rmtree(folder / OWN_FOLDER, ignore_errors=True)  # of an attempt that was killed
        (folder / OWN_FOLDER).mkdir(parents=True)
        with blaming(self.name, "save"):
            self._model.save(folder / OWN_FOLDER)
        loaded, clips = self.unfitted(), [self._training_clips[0], self._training_clips[-1]]
        loaded.restore({}, folder)
        if not are_same(self.scores(clips), loaded.scores(clips)):
            raise UABenchError(
                f"The model {self.name} gives other scores after save and load than before."
            )
        self.card.parts = [Part(kind="own", identity=self.stated, response=loaded._response())]
        return {}

    def restore(self, tensors: Mapping[str, Floats], folder: Path) -> None:
        with blaming(self.name, "load"):
            returned = self._model.load(folder / OWN_FOLDER)
        if hasattr(returned, "scores"):  # a classmethod that makes the model
            self._model = returned
        for part in self.card.parts:
            if part.response and not is_unchanged(part.response, self._response(), SCORES_WITHIN):
                raise changed_model(self.name, folder)


def changed_model(name: str, folder: Path) -> UABenchError:
    return UABenchError(
        f"{name} no longer gives what it gave when {folder} was trained, so it is another "
        "model: an option, a weights file or a module that it uses has changed. Restore that, or "
        "train again with another --out."
    )


def models_with_identity(
    stored: Mapping[str, Any], identities: Mapping[Given, dict[str, Any]], folder: Path
) -> list[Given]:
    """Return those of the models the user named which have the stored identity: at least one."""
    if matching := [model for model, identity in identities.items() if identity == stored]:
        return matching
    name = stored.get("name")
    if not identities:
        raise UABenchError(
            f"{folder} needs your own class {name}, and a run never imports code. Name it again "
            "with --model (on the command line, as file.py:Class)."
        )
    nearest = max(identities.values(), key=lambda identity: identity["name"] == name)
    raise problem_list(
        f"{folder} was trained with another model than --model names. Give that one, or train "
        "again. A class with an identity() decides for itself which changes count.",
        list(differences(dict(stored), nearest)),
    )
