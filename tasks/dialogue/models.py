"""Making any kind of model ready for the dialogue."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from uabench_hf.errors import UABenchError
from uabench_hf.model import Model
from uabench_hf.model_adapters import registry
from uabench_hf.model_adapters.baselines import AnsweringClassifier
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig
from uabench_hf.store.dialogue_columns import taxonomy_of
from uabench_hf.tasks.dialogue.declaration import TRAINED
from uabench_hf.tasks.dialogue.questions.definition import Question
from uabench_hf.taxonomy import UA_BENCH, Leaf, Taxonomy

_LABELS_SHOWN = 8


def _leaves_of_labels(name: str, labels: Sequence[str], asked: Taxonomy) -> list[Leaf]:
    for taxonomy in (asked, UA_BENCH):
        leaves = [leaf for label in labels if (leaf := taxonomy.find(label))]
        if len(set(leaves)) == len(labels):
            return leaves
    strange = [label for label in labels if not asked.find(label)] or list(labels)
    raise UABenchError(
        f"{name} is a classifier whose labels are not the leaves, each once. It has: "
        f"{', '.join(strange[:_LABELS_SHOWN]):.300}. The leaves are: {', '.join(asked.names)}. "
        "Correct id2label in its config.json, or fit a probe on it with probe:hf:."
    )


def _is_to_be_fitted(model: object) -> bool:
    return not hasattr(model, "reply") and (hasattr(model, "scores") or hasattr(model, "embed"))


def chat_model(
    model: Any,
    config: StoredConfig | None,
    fit_on: str | None = None,
    folder: DatasetFolder | None = None,
    seed: int | None = None,
) -> Model:
    """Return a model that can answer a config's questions, or UA-Bench's if there is no config.

    A classifier or an encoder is first fitted: on `fit_on` in the folder, else for the config.
    """
    asked = taxonomy_of(config.info) if config else UA_BENCH
    if fit_on and (hasattr(model, "reply") or hasattr(model, "fitted_classes")):
        raise UABenchError(
            "--fit-on is for a classifier or a probe. This model is trained already."
        )
    if hasattr(model, "fitted_classes"):
        identity = identity_of(model) | {TRAINED: True}
        leaves = _leaves_of_labels(str(identity["name"]), model.fitted_classes, asked)
        return AnsweringClassifier(model, leaves, asked, identity)
    if not _is_to_be_fitted(model):
        if hasattr(registry.check_model(model), "use_taxonomy"):
            model.use_taxonomy(asked)
        return model
    # Imported here because they load numba.
    from uabench_hf.tasks.dialogue.training.clips import clips_for, clips_named
    from uabench_hf.tasks.dialogue.training.fitting import fitted

    clips = clips_named(fit_on, folder) if fit_on and folder else clips_for(config)
    return fitted(model, clips, asked, seed)


def question_model(
    model: Any,
    questions: Sequence[Question],
    config: StoredConfig,
    fit_on: str | None = None,
    folder: DatasetFolder | None = None,
    seed: int | None = None,
) -> Model:
    """Return a model that can answer these questions, as `chat_model` does for the dialogue."""
    if hasattr(model, "fitted_classes"):
        raise UABenchError(
            "This classifier is trained to name classes, so it cannot answer --questions. Fit a "
            "probe on it with probe:hf:."
        )
    if not _is_to_be_fitted(model):
        if hasattr(model, "for_questions"):
            return chat_model(model.for_questions(), config, fit_on)
        return chat_model(model, config, fit_on)
    # Imported here because they load numba.
    from uabench_hf.tasks.dialogue.questions.answering import needs_fitting, question_answerer
    from uabench_hf.tasks.dialogue.training.clips import clips_for, clips_named

    if (fit_on or seed is not None) and not needs_fitting(model, questions):
        raise UABenchError(
            "This model answers these questions by measuring. Nothing is fitted, so --fit-on and "
            "--seeds would change nothing."
        )
    clips = (
        partial(clips_named, fit_on, folder) if fit_on and folder else partial(clips_for, config)
    )
    return question_answerer(model, questions, clips, seed)
