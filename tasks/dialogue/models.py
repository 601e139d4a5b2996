"""Making any kind of model ready for the dialogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import JsonValue

from uabench_hf.errors import UABenchError
from uabench_hf.model import Classifier, Dialogue, Encoder, Model
from uabench_hf.model_adapters import registry
from uabench_hf.model_adapters.baselines import AnsweringClassifier
from uabench_hf.model_adapters.classifiers.forests import ForestClassifier
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.dialogue_columns import taxonomy_of
from uabench_hf.tasks.dialogue.conversation import end_batch
from uabench_hf.tasks.dialogue.declaration import TRAINED
from uabench_hf.tasks.dialogue.plan import DialoguePlan
from uabench_hf.taxonomy import UA_BENCH, Leaf, Taxonomy

AnyModel = Model | Classifier | Encoder

_LABELS_SHOWN = 8


@dataclass
class GivenModel:
    """A model as a caller gave it. One that is named is loaded when first needed, and then kept."""

    model: AnyModel | str
    options: dict[str, Any]

    @classmethod
    def of(
        cls, model: AnyModel | str, options: Mapping[str, Any] | None, trust_remote_code: bool
    ) -> Self:
        options = ({"trust_remote_code": True} if trust_remote_code else {}) | dict(options or {})
        if options and not isinstance(model, str):
            raise UABenchError("model_options and trust_remote_code are for a model given by name.")
        return cls(model, options)

    @cached_property
    def loaded(self) -> AnyModel:
        if isinstance(self.model, str):
            return registry.load_model(self.model, self.options)
        return self.model

    def options_identity(self) -> dict[str, str]:
        return (
            registry.options_identity(self.model, self.options)
            if isinstance(self.model, str)
            else {}
        )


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
    model: Any, config: StoredConfig | None, fit_on: str | None = None, seed: int | None = None
) -> Model:
    """Return a model that can answer a config's questions, or UA-Bench's if there is no config.

    A classifier or an encoder is first fitted: on `fit_on` in its folder, else for the config.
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
    from uabench_hf.tasks.dialogue.training.clips import clips_for
    from uabench_hf.tasks.dialogue.training.fitting import fitted_copy

    clips = clips_for(config, fit_on)
    classifier, identity = fitted_copy(model, clips, seed)
    leaves = [clips.taxonomy.leaf_named(name) for name in classifier.card.classes]
    return AnsweringClassifier(classifier, leaves, asked, identity)


def _ready_once(model: Any, plan: DialoguePlan, seed: int | None = None) -> Model:
    config, fit_on = plan.config, plan.settings.fit_on
    if not plan.settings.questions:
        return chat_model(model, config, fit_on, seed)
    if hasattr(model, "fitted_classes"):
        raise UABenchError(
            "This classifier is trained to name classes, so it cannot answer --questions. Fit a "
            "probe on it with probe:hf:."
        )
    if not _is_to_be_fitted(model):
        return chat_model(
            model.for_questions() if hasattr(model, "for_questions") else model, config, fit_on
        )
    from uabench_hf.tasks.dialogue.questions.answering import question_answerer  # loads numba

    return question_answerer(model, plan.questions, config, fit_on, seed)


@dataclass
class _FitsBySeed:
    """Fitted classifiers, each of which answers the dialogues of its own seed."""

    fits: Mapping[int, Model]

    def identity(self) -> dict[str, JsonValue]:
        return identity_of(next(iter(self.fits.values())))

    def end_batch(self) -> None:
        for fit in self.fits.values():
            end_batch(fit)

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        seed = dialogues[0].seed  # a batch has one
        assert seed is not None
        return self.fits[seed].reply(dialogues)


def ready_for(plan: DialoguePlan, model: AnyModel) -> Model:
    """Return a chat model as it is, and a classifier fitted: once, or once for each seed."""
    settings = plan.settings
    if hasattr(model, "reply"):
        return _ready_once(model, plan)
    if settings.input:
        raise UABenchError(
            f"--input {settings.input} is for chat models. A classifier takes audio."
        )
    if settings.choose:
        raise UABenchError("--choose likelihood is for chat models. A classifier writes no reply.")
    if not settings.seeds:
        return _ready_once(model, plan)
    if hasattr(model, "fitted_classes"):
        raise UABenchError("This classifier is trained already, so --seeds would change nothing.")
    return _FitsBySeed({seed: _ready_once(model, plan, seed) for seed in settings.seeds})


def explains_itself(model: AnyModel) -> bool:
    """Chat models do, and so do the built-in baselines. Other classifiers have no turn 3."""
    return hasattr(model, "reply") or isinstance(model, ForestClassifier)


def identity_under_seeds(identity: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Return a model's identity without the seed of its own, which the run's seeds replace."""
    kept = {key: value for key, value in identity.items() if key != "seed"}
    if isinstance(decoding := kept.get("decoding"), dict):
        if decoding.get("greedy") is True:
            raise UABenchError(
                f"{identity['name']} decodes greedily, so all --seeds would give the same replies. "
                "To sample, add -M temperature=0.7 or the like."
            )
        kept["decoding"] = {key: value for key, value in decoding.items() if key != "seed"}
    return kept
