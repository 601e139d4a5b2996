"""Fitting a classifier on training sources, so that it can answer the dialogue."""

import numpy as np
from pydantic import JsonValue

from uabench_hf import defaults
from uabench_hf.console import note
from uabench_hf.files import cache_folder, json_sha256
from uabench_hf.model import Classifier, Encoder, Examples
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.card import WEIGHTS_FILE
from uabench_hf.model_adapters.classifiers.forests import ForestClassifier
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.model_adapters.registry import as_classifier
from uabench_hf.tasks.dialogue.training import clips as training_clips
from uabench_hf.tasks.dialogue.training.clips import TrainingClips, train_and_validation

# A forest's run records the hash of its weights, and resumes only if that is the same.
_FOREST_SEED = 0


def _fit_once(forest: ForestClassifier, clips: TrainingClips, seed: int) -> None:
    """Load the cached fit, making it first if need be. It has a score for every leaf."""
    key = json_sha256([forest.features.identity(), training_clips.CLIPS_PER_LEAF, clips.key, seed])
    folder = cache_folder("baselines") / f"{forest.family}-{key[:16]}"
    if not (folder / WEIGHTS_FILE).exists():
        note(f"Fitting {forest.family} on training sources of {clips.name}. The result is cached.")
        train = clips.train()
        forest.fit(train, Examples([], np.zeros(0, np.int64), [], train.classes), seed)
        forest.save(folder)
    forest.load(folder)


def fitted_copy(
    model: Classifier | Encoder, clips: TrainingClips, seed: int | None
) -> tuple[KnownClassifier, dict[str, JsonValue]]:
    """Return a fitted copy of a classifier, or a probe on an encoder, and its identity."""
    # Generated clips have no DC offset, so the ResNet keeps the paper's features.
    classifier = as_classifier(model).for_audio(follows_paper=True).unfitted()
    trained: dict[str, JsonValue] = {"fitted_on": clips.name, "trained_on_benchmark": True}
    identity = identity_of(classifier) | trained
    if isinstance(classifier, ForestClassifier):
        _fit_once(classifier, clips, _FOREST_SEED if seed is None else seed)
        identity["weights_sha256"] = classifier.weights_sha256()
    else:
        train, validation = train_and_validation(clips, classifier.needs_validation)
        note(f"Fitting {identity['name']} on {len(train):,} training clips of {clips.name}.")
        classifier.fit(train, validation, defaults.SEED if seed is None else seed)
        identity |= {"training_clips": len(train), "training_sha256": json_sha256(clips.key)}
    return classifier, identity
