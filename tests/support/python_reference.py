"""docs/python.md, made from the public names' signatures and docstrings. Run this to write it."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import ForwardRef, Literal, Union, get_args, get_origin

import numpy as np
from docstring_parser import DocstringStyle, parse_from_object

import uabench_hf
from uabench_hf import acoustics, ships
from uabench_hf.cli.parsing import explanation
from uabench_hf.options import REQUIRED, options_of

PAGE = Path(__file__).parents[2] / "docs" / "python.md"
MODULES = (uabench_hf, ships, acoustics)

OPENING = """\
# Python reference

These names, the commands and their flags keep working in later releases. **Everything else is
private.** This page is made from the docstrings, which `help(uabench_hf.run)` shows too. The
[glossary](glossary.md) defines its words.

A keyword has the name of its flag, in the plural where the flag can be repeated. The arguments
after `...` in a call must be given by keyword. `PathLike` is a `pathlib.Path` or, where a run is
wanted, a `Run`. Bad input raises [`UABenchError`](#uabencherror).

`uabench_hf.METRIC_PATH` and `uabench_hf.TRANSFER_METRIC_PATH` are what `evaluate.load` takes for
the [dialogue's metric](dialogue.md#as-a-metric-of-evaluate), and for that of ships.
"""

_SECTION = re.compile(r"^(Args|Example|Optional members):\n", re.MULTILINE)
_PRIVATE_TYPES = ("GivenModel",)


def public_objects(module):
    """Return the functions, and then the classes, each in alphabetical order."""
    names = sorted(module.__all__, key=lambda name: (name[0].isupper(), name))
    return {name: getattr(module, name) for name in names if callable(getattr(module, name))}


def _alternatives(annotation):
    """Return the names of a type, or of each type in a union, without their modules."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    # NDArray is an alias of ndarray in older NumPy, and a type of its own in newer.
    if annotation == np.typing.ArrayLike or {np.ndarray, np.typing.NDArray} & {origin, annotation}:
        return ["array"]
    if origin in (Union, UnionType):
        names = [name for each in arguments for name in _alternatives(each)]
        return [name for name in dict.fromkeys(names) if name not in _PRIVATE_TYPES]
    if origin is Literal:
        return [f'"{each}"' for each in arguments]
    if origin is Callable or getattr(origin, "__name__", "") == "PathLike":
        return [origin.__name__]
    if origin:
        inner = ", ".join(" | ".join(_alternatives(each)) for each in arguments)
        return [f"{origin.__name__}[{inner}]"]
    if isinstance(annotation, ForwardRef):
        return [annotation.__forward_arg__]
    plain = {NoneType: "None", Ellipsis: "..."}.get(annotation, annotation)
    return [getattr(plain, "__name__", str(plain))]


def _type(annotation, between=", "):
    return between.join(f"`{name}`" for name in _alternatives(annotation))


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if rows else ""


def _sections(value):
    """Return a docstring's prose, and its sections by title."""
    prose, *parts = _SECTION.split(inspect.getdoc(value) or "")
    return prose.strip(), dict(zip(parts[::2], map(str.rstrip, parts[1::2]), strict=True))


def _call(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    shown = [
        f"*{each.name}" if each.kind is each.VAR_POSITIONAL else each.name
        for each in parameters
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.VAR_POSITIONAL)
    ]
    return f"{name}({', '.join(shown if len(shown) == len(parameters) else [*shown, '...'])})"


def _arguments(function):
    rows = []
    for option in options_of(function):
        parameter = inspect.signature(function).parameters[option.keyword]
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = ""
        else:
            default = "required" if option.default is REQUIRED else f"`{option.default!r}`"
        if option.keyword != "self":
            cells = [_type(parameter.annotation), default.replace("'", '"'), explanation(option)]
            rows.append([f"`{option.keyword}`", *cells])
    return _table(["Argument", "Type", "Default", "Meaning"], rows)


def _example(sections):
    # Indented, since the tests of the manual run every fenced block.
    return f"For example:\n\n{sections['Example']}" if "Example" in sections else ""


def _function(name, function):
    prose, sections = _sections(function)
    result = _type(inspect.signature(function).return_annotation, " or ")
    call = f"`{_call(name, function)}` returns {result}."
    return [prose, call, _arguments(function), _example(sections)]


def _own_methods(cls):
    """Return the documented methods and properties that a class adds to its bases."""
    members = {name: getattr(held, "func", held) for name, held in vars(cls).items()}
    return {
        name: function
        for name, function in members.items()
        if inspect.isfunction(function) and function.__doc__
        if not any(hasattr(base, name) for base in cls.__bases__)
    }


def _members(cls):
    """Return the rows of a class's own fields, properties and methods."""
    documented = parse_from_object(cls, DocstringStyle.GOOGLE).params
    meanings = {each.arg_name: each.description or "" for each in documented}
    rows = {}
    for name, annotation in inspect.get_annotations(cls).items():
        default = (
            f"By default `{vars(cls)[name]!r}`." if is_dataclass(cls) and name in vars(cls) else ""
        )
        rows[name] = [f"`{name}`", _type(annotation), f"{meanings.get(name, '')} {default}"]
    for name, method in _own_methods(cls).items():
        shown = name if isinstance(vars(cls)[name], cached_property) else _call(name, method)
        result = _type(inspect.signature(method).return_annotation)
        rows[name] = [f"`{shown}`", result, _sections(method)[0]]
    return [row for name, row in rows.items() if not name.startswith("_")]


def _class(name, cls):
    prose, sections = _sections(cls)
    parts = [prose, _table(["Member", "Type or result", "Meaning"], _members(cls))]
    if optional := sections.get("Optional members"):
        entries = (each.split(": ", 1) for each in re.split(r"\n(?=\S)", textwrap.dedent(optional)))
        parts.append(_table(["Optional member", "Use"], [[f"`{a}`", b] for a, b in entries]))
    for member, method in _own_methods(cls).items():
        if "Args" in _sections(method)[1]:
            parts += [f"`{name}.{member}` takes these arguments:", _arguments(method)]
    return [*parts, _example(sections)]


def reference():
    parts = [OPENING.rstrip()]
    for module in MODULES:
        parts.append(f"## `{module.__name__}`")
        for name, value in public_objects(module).items():
            parts += [
                f"### {name}",
                *(_class if inspect.isclass(value) else _function)(name, value),
            ]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
