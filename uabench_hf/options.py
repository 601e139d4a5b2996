"""A public function's options. Its signature declares each once, as a keyword and as a flag."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

# A flag is its keyword with hyphens, in the singular if it repeats. These are the exceptions.
_IRREGULAR_FLAGS = {
    "labels": "--labels",
    "other_models": "--with-model",
    "others": "--with",
    "questions": "--questions",
    "radii_km": "--radius-km",
}

REQUIRED = inspect.Parameter.empty


def alternatives(annotation: Any) -> list[Any]:
    """Return the types of a union, without None, or else the type itself."""
    is_union = get_origin(annotation) in (Union, UnionType)
    members = get_args(annotation) if is_union else (annotation,)
    return [each for each in members if each is not NoneType]


def is_path(kind: Any) -> bool:
    kind = get_origin(kind) or kind
    return isinstance(kind, type) and issubclass(kind, os.PathLike)


@dataclass(frozen=True)
class Option:
    keyword: str
    types: Sequence[Any]
    """What one value on the command line may be."""
    repeats: bool
    default: Any
    kind: inspect._ParameterKind
    documented_in: Any
    """The function whose docstring explains it."""

    @property
    def name(self) -> str:
        """The keyword as the command line has it, such as model-option for model_options."""
        name = self.keyword.removesuffix("s") if self.repeats else self.keyword
        return name.rstrip("_").replace("_", "-")

    @property
    def flag(self) -> str:
        return _IRREGULAR_FLAGS.get(self.keyword, f"--{self.name}")

    @property
    def is_switch(self) -> bool:
        return list(self.types) == [bool]

    @property
    def takes_pairs(self) -> bool:
        """Whether it is a mapping, which the command line writes as KEY=VALUE."""
        return all(get_origin(each) is Mapping for each in self.types)


def _option(parameter: inspect.Parameter, documented_in: Any) -> Option:
    types = alternatives(parameter.annotation)
    items = [
        item
        for each in types
        if get_origin(each) in (Iterable, Sequence, list)
        for item in alternatives(get_args(each)[0])
    ]
    # In `int | str | Iterable[int]` the text is already a list, with commas, so it is given once.
    if items and (str in items or str not in types):
        types, repeats = items, True
    else:
        is_mapping = all(get_origin(each) is Mapping for each in types)
        repeats = is_mapping or parameter.kind is parameter.VAR_POSITIONAL
    default = () if parameter.kind is parameter.VAR_POSITIONAL else parameter.default
    return Option(parameter.name, types, repeats, default, parameter.kind, documented_in)


def unpacked(function: Callable[..., Any]) -> tuple[inspect.Signature, str | None]:
    """Return a function's signature and docstring, with `**name: Unpack[SomeTypedDict]` spelt out.

    Its keys are off or None unless given, and the TypedDict's own `Args:` lines explain them.
    """
    signature, docstring = inspect.signature(function), function.__doc__
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.kind is not parameter.VAR_KEYWORD or not get_args(parameter.annotation):
            parameters.append(parameter)
            continue
        [typed_dict] = get_args(parameter.annotation)
        parameters += [
            inspect.Parameter(
                key,
                parameter.KEYWORD_ONLY,
                default=False if hint is bool else None,
                annotation=hint,
            )
            for key, hint in get_type_hints(typed_dict).items()
        ]
        lines = inspect.cleandoc(typed_dict.__doc__ or "").partition("Args:\n")[2]
        before, _, after = inspect.cleandoc(docstring or "").partition(f"    {parameter.name}:")
        docstring = before + lines + after[after.find("\n") :] if after else docstring
    return signature.replace(parameters=parameters), docstring


def options_of(function: Callable[..., Any]) -> list[Option]:
    return [_option(each, function) for each in inspect.signature(function).parameters.values()]
