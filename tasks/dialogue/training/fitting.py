"""Fitting a classifier on training sources, so that it can answer the dialogue."""

from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import JsonValue

from uabench_hf import defaults
from uabench_hf.console import note
from uabench_hf.files import cache_folder, file_sha256, json_sha256
from uabench_hf.model import Classifier, Encoder, Examples
from uabench_hf.model_adapters.baselines import AnsweringClassifier
from uabench_hf.model_adapters.registry import as_classifier, identity_of
from uabench_hf.tasks.dialogue.training import clips as training_clips
from uabench_hf.tasks.dialogue.training.clips import TrainingClips, train_and_validation
from uabench_hf.taxonomy import Taxonomy

# The first release fitted its baselines with this seed, and their runs resume by the weights' hash.
_CACHED_FIT_SEED = 0


@runtime_checkable
class CachedFit(Classifier, Protocol):
    """A classifier whose fit follows from its name, `fit_version` and clips. It saves one file."""

    fit_version: int

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...


def _fit_once(classifier: CachedFit, name: str, clips: TrainingClips) -> str:
    """Load the cached fit, making it first if need be. Return the hash of its weights."""
    key = json_sha256([classifier.fit_version, training_clips.CLIPS_PER_LEAF, clips.key])
    folder = cache_folder("baselines") / f"{name}-{key[:16]}"
    if not any(folder.glob("[!.]*")):
        note(f"Fitting {name} on training sources of {clips.name}. The result is cached.")
        train = clips.train()
        no_validation = Examples([], np.zeros(0, np.int64), [], train.classes)
        classifier.fit(train, no_validation, _CACHED_FIT_SEED)
        classifier.save(folder)
    classifier.load(folder)
    return file_sha256(next(folder.glob("[!.]*")))


def fitted(
    model: Classifier | Encoder, clips: TrainingClips, asked: Taxonomy
) -> AnsweringClassifier:
    """Fit a copy of a classifier, or a probe on an encoder, to answer questions about `asked`."""
    trained: dict[str, JsonValue] = {"fitted_on": clips.name, "trained_on_benchmark": True}
    if isinstance(model, CachedFit):
        identity = identity_of(model) | trained
        identity["weights_sha256"] = _fit_once(model, str(identity["name"]), clips)
        return AnsweringClassifier(model, clips.taxonomy.leaves, asked, identity)
    classifier = as_classifier(model).unfitted()
    identity = identity_of(classifier) | trained
    train, validation = train_and_validation(clips, classifier.needs_validation)
    note(f"Fitting {identity['name']} on {len(train):,} training clips of {clips.name}.")
    classifier.fit(train, validation, defaults.SEED)
    identity |= {"training_clips": len(train), "training_sha256": json_sha256(clips.key)}
    leaves = [clips.taxonomy.leaf_named(name) for name in train.classes]
    return AnsweringClassifier(classifier, leaves, asked, identity)
