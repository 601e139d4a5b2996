"""From a MODEL argument to a chat model, a classifier or an encoder, and back from a folder."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, metadata
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.files import json_sha256
from uabench_hf.model import Classifier, Encoder, Model
from uabench_hf.model_adapters.baselines import ConstantModel, RandomModel
from uabench_hf.model_adapters.classifiers.base import KnownClassifier, options_in_words
from uabench_hf.model_adapters.classifiers.card import read_card
from uabench_hf.model_adapters.classifiers.own import OwnClassifier
from uabench_hf.model_adapters.classifiers.probe import Probe, pretrained_encoder
from uabench_hf.model_adapters.encoders.acoustic import AcousticEncoder
from uabench_hf.model_adapters.encoders.base import KnownEncoder
from uabench_hf.model_adapters.encoders.own import OwnEncoder
from uabench_hf.model_adapters.options import EncoderOptions

ENTRY_POINT_GROUP = "uabench_hf.models"

Factory = Callable[..., Any]

_BASELINES: dict[str, Factory] = {
    "random": RandomModel,
    "constant": ConstantModel,
}
_PREFIXED_MODULES = {"hf": "hf", "openai": "openai_server"}
_ENCODERS: dict[str, Factory] = {"acoustic": AcousticEncoder}

CLASSIFIERS = {
    "resnet": "uabench_hf.model_adapters.classifiers.resnet:create",
    "quick": "uabench_hf.model_adapters.classifiers.quick:QuickModel",
    "dsp": "uabench_hf.model_adapters.classifiers.forests:DspForest",
    "duration": "uabench_hf.model_adapters.classifiers.forests:DurationForest",
}
"""By family, what makes one from its options. It is imported on first use."""

_FAMILY_TITLES = {"resnet": "ResNet"}
_METHODS = ("reply", "scores", "embed")


def _import_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"uabench_model_{path.stem}", path)
    assert spec and spec.loader  # the name ends in .py
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))  # as Python does for a script
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UABenchError(f"Importing {path} failed. {type(error).__name__}: {error}") from error
    return module


def defined_in_file(given: str, kind: str) -> tuple[Path, Factory] | None:
    """Return the file and the callable that `file.py:name` names, or None for any other text.

    Args:
        given: what the user typed. It runs the file, so it must never come from a stored one.
        kind: what the callable is, such as "decoder".
    """
    file, _, name = given.rpartition(":")
    if not file.endswith(".py"):
        return None
    if not (path := Path(file).expanduser()).is_file():
        raise UABenchError(f"There is no {kind} file {path}.")
    callables = {key: each for key, each in vars(_import_file(path)).items() if callable(each)}
    if name not in callables:
        raise unknown_name(f"{kind} in {path}", name, callables)
    return path, callables[name]


def _construct(name: str, factory: Factory, options: Mapping[str, Any]) -> Any:
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        raise UABenchError(f"Wrong options for {name}: {error}. Use -M key=value.") from None
    try:
        return factory(**options)
    except (UABenchError, OSError):
        raise
    except Exception as error:
        raise UABenchError(f"Creating {name} failed. {type(error).__name__}: {error}") from error


def _factory_named(name: str, built_in: Mapping[str, Factory], forms: Sequence[str]) -> Factory:
    if found := defined_in_file(name, "model"):
        return found[1]
    if name in built_in:
        return built_in[name]
    plugins = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if name not in plugins.names:
        raise unknown_name("model", name, [*built_in, *sorted(plugins.names), *forms])
    return plugins[name].load()


def _layers(given: Any, encoders: int) -> list[int | None]:
    layers = list(given) if isinstance(given, list | tuple) else [given] * encoders
    are_whole = all(layer is None or type(layer) is int for layer in layers)
    if len(layers) != encoders or not are_whole:
        raise UABenchError(
            f"The option layer is for hf: encoders, and this probe has {encoders}. Give one whole "
            f"number, or a list with one for each, not {given!r}."
        )
    return layers


def _probe(names: Sequence[str], options: Mapping[str, Any]) -> Probe:
    """The hf: encoders, if there are any, get their options, and the user's own get the rest."""
    pretrained = [name for name in names if name.startswith("hf:")]
    has_own = any(name not in (*pretrained, *_ENCODERS) for name in names)
    rest = dict(options)
    known = EncoderOptions.model_fields
    shared = {key: rest.pop(key) for key in known if key in rest and (pretrained or not has_own)}
    if shared and not pretrained:
        raise UABenchError(
            f"The option {min(shared)} is for hf: encoders, and this probe has none."
        )
    layers = iter(_layers(shared.get("layer"), len(pretrained)))
    if rest and not has_own:
        raise unknown_name("option of a probe", next(iter(rest)), known)
    encoders = []
    for name in names:
        if name in pretrained:
            own = EncoderOptions.among(shared | {"layer": next(layers)})
            encoders.append(pretrained_encoder(name.removeprefix("hf:"), own))
        else:
            factory = _factory_named(name, _ENCODERS, ["hf:HUB_ID_OR_FOLDER", "file.py:Class"])
            encoder = _construct(name, factory, {} if name in _ENCODERS else rest)
            encoders.append(_as_encoder(encoder, options_identity(name, rest)))
    return Probe(encoders, options_in_words(options))


def load_model(name: str, options: Mapping[str, Any]) -> Model | Classifier | Encoder:
    """Return the named model, of any kind."""
    prefix, colon, rest = name.partition(":")
    if colon and prefix == "hf":
        from uabench_hf.model_adapters.audio_classifier import load_audio_classifier

        if classifier := load_audio_classifier(rest, options):
            return classifier
    if colon and prefix in _PREFIXED_MODULES:
        adapter = import_module(f"uabench_hf.model_adapters.{_PREFIXED_MODULES[prefix]}")
        return adapter.load(rest, **options)
    if colon and prefix == "probe":
        return _probe(rest.split("+"), options)
    if name in CLASSIFIERS:
        return _construct(name, resolve_name(CLASSIFIERS[name]), options)
    forms = [*CLASSIFIERS, "probe:ENCODER", "hf:HUB_ID_OR_FOLDER", "openai:NAME"]
    model = _construct(name, _factory_named(name, _BASELINES, [*forms, "file.py:Class"]), options)
    if not any(_has(model, method) for method in _METHODS):
        raise UABenchError(
            f"{name} is no model: it needs reply(dialogues), or fit and scores(clips), or "
            "embed(clips)."
        )
    return model


def _has(model: Any, *methods: str) -> bool:
    return not isinstance(model, type) and all(callable(getattr(model, m, None)) for m in methods)


def _as_encoder(model: Any, named_with: Mapping[str, str] | None = None) -> KnownEncoder:
    if not _has(model, "embed"):
        raise UABenchError(f"An encoder is an object with embed(clips), not {model!r:.80}.")
    return model if isinstance(model, KnownEncoder) else OwnEncoder(model, named_with or {})


def as_classifier(model: Any, options: Mapping[str, Any] | None = None) -> KnownClassifier:
    """Guard a user's classifier, or put a probe on an encoder or on a list of them.

    `options` are those of a model that was given by name.
    """
    options = options or {}
    named_with = options_identity("", options)
    if isinstance(model, KnownClassifier):
        return model
    if _has(model, "fit", "scores"):
        return OwnClassifier(model, options, named_with)
    if isinstance(model, list | tuple) and model:
        named = (
            _probe([each], {}).encoders[0] if isinstance(each, str) else each for each in model
        )
        return Probe([_as_encoder(each) for each in named])
    if _has(model, "embed"):
        return Probe([_as_encoder(model, named_with)], options_in_words(options))
    raise UABenchError(
        "This needs a classifier, which is an object with fit(train, validation, seed) and "
        f"scores(clips), or an encoder, which has embed(clips). {model!r:.80} is neither."
    )


def is_built_in_encoder(name: object) -> bool:
    return isinstance(name, str) and (name in _ENCODERS or name.startswith("hf:"))


def load_classifier(model: Any, options: Mapping[str, Any] | None = None) -> KnownClassifier:
    """Return a classifier that is named as on the command line, or given as an object."""
    if not isinstance(model, str):
        if options:
            raise UABenchError("Model options are for a model that is given by name.")
        return as_classifier(model)
    if is_built_in_encoder(model):
        raise UABenchError(f"{model} is no classifier. As an encoder, it is named probe:{model}.")
    return as_classifier(load_model(model, options or {}), options)


def load_saved(folder: Path, named: Sequence[KnownClassifier] = ()) -> KnownClassifier:
    """Return the fitted model in a folder. Any class of a user's must be among those `named`."""
    family = read_card(folder).family
    if family in CLASSIFIERS:
        model = resolve_name(CLASSIFIERS[family])()
    elif family in (Probe.family, OwnClassifier.family):
        model = (Probe if family == Probe.family else OwnClassifier).for_saved(folder, named)
    else:
        raise UABenchError(f"{folder} holds a {family} model, which needs a newer uabench-hf.")
    model.load(folder)
    return model


def joint_title(models: Sequence[tuple[str, str]]) -> str:
    """Name several models, given as (family, title), at once: "ResNet coarse, tuned"."""
    parts = []
    for family in dict.fromkeys(family for family, _ in models):
        titles = ", ".join(dict.fromkeys(title for own, title in models if own == family))
        parts.append(f"{_FAMILY_TITLES.get(family, '')} {titles}".strip())
    return "; ".join(parts)


def check_model(model: Any) -> Model:
    if not _has(model, "reply"):
        raise UABenchError(
            f"A model is an object with a reply(dialogues) method, not {model!r:.80}."
        )
    return model


def options_identity(name: str, options: Mapping[str, Any]) -> dict[str, str]:
    """Return a hash of the options, which a user's own identity() may well leave out."""
    deciding = {key: repr(value) for key, value in options.items() if key != "batch_size"}
    # Our adapters know which of their options can change a reply, and record those themselves.
    if not deciding or name.partition(":")[0] in _PREFIXED_MODULES:
        return {}
    return {"options_sha256": json_sha256(deciding)}
