"""Makes a click command from a function's signature and the `Args:` of its docstring."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource

from uabench_hf.cli.results import Call
from uabench_hf.errors import UABenchError
from uabench_hf.options import REQUIRED, Option, is_path, options_of

_SHORT_FLAGS = {"model_options": ["-M"]}
# Python takes these by position too. Where they are optional, the command line has a flag.
_FLAGS_IF_OPTIONAL = ("config", "data")
# Help calls a flag's value by the last word of its name, unless that says nothing.
_VALUE_NAMES = {
    "by": "GROUP",
    "data": "FOLDER",
    "from": "CONFIG",
    "on": "CONFIG",
    "option": "KEY=VALUE",
    "other": "RUN",
    "out": "PATH",
    "to": "REPO",
}
_NUMBER_NAMES = {int: "N", float: "NUMBER"}


@dataclass(frozen=True)
class Command:
    """A command. Its arguments, flags and their help come from its function."""

    path: str
    function: str
    """As MODULE:NAME, with a module of `uabench_hf.api`."""
    prints: Callable[[Call], None] | None
    """Makes the call and prints its result. A command that has one also takes --json."""
    help: str
    example: str
    """What follows the path in an example."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Keywords that the command sets itself."""
    only: Collection[str] = ()
    """The keywords that it offers, if not all."""
    without: Sequence[str] = ()
    """Patterns of keywords that it does not offer."""
    required: Collection[str] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Defaults to show where the function has None and decides for itself."""
    repeated: Collection[str] = ()
    """Keywords in the singular whose flag repeats all the same."""
    passes_on: str | None = None
    """The keyword that gets every word that the command does not know."""


class _WordType(click.ParamType[Any]):
    """A word on the command line, as the first of an option's types that it fits."""

    def __init__(self, option: Option) -> None:
        types = option.types
        literals = [get_args(each) for each in types if get_origin(each) is Literal]
        self.words = {str(word).casefold(): word for words in literals for word in words}
        self.takes_text = str in types or option.takes_pairs or any(map(is_path, types))
        self.numbers = [] if self.takes_text else [each for each in (int, float) if each in types]
        if not (self.words or self.takes_text or self.numbers):
            raise TypeError(f"The command line cannot give {option.keyword} any of {types}.")
        last_word = option.name.split("-")[-1]
        text = _VALUE_NAMES.get(last_word, last_word.upper())
        forms = [text] if self.takes_text else [_NUMBER_NAMES[each] for each in self.numbers[-1:]]
        self.name = "|".join([*forms, *self.words])

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        if value.casefold() in self.words:
            return self.words[value.casefold()]
        if self.takes_text:
            return value
        for number in self.numbers:
            try:
                return number(value)
            except ValueError:
                continue
        wanted = ["a whole number" if each is int else "a number" for each in self.numbers[-1:]]
        self.fail(f"it takes {' or '.join([*wanted, *self.words])}, not {value!r}.", param, ctx)


@cache
def _explanations(documented: Any) -> dict[str, str]:
    from docstring_parser import google

    parameters = google.parse(inspect.getdoc(documented) or "").params
    return {
        each.arg_name.lstrip("*"): " ".join((each.description or "").split()) for each in parameters
    }


def explanation(option: Option) -> str:
    """Return the option's `Args:` line. "as for `train`." stands for that function's line."""
    text = _explanations(option.documented_in).get(option.keyword, "")
    if reference := re.fullmatch(r"as for `(\w+)`\.", text):
        other = getattr(inspect.getmodule(option.documented_in), reference[1], None)
        for same in options_of(other) if other else ():
            if same.keyword == option.keyword:
                return explanation(same)
    return text


def _is_argument(option: Option) -> bool:
    if option.keyword in _FLAGS_IF_OPTIONAL and option.default is not REQUIRED:
        return False
    return option.kind is not inspect.Parameter.KEYWORD_ONLY


def _default(option: Option) -> dict[str, Any]:
    if option.default is REQUIRED:
        return {"required": True}
    if option.repeats or option.default is None or option.default == ():
        return {"required": False}
    if isinstance(option.default, tuple):
        return {"default": ",".join(map(str, option.default))}
    if isinstance(option.default, int) and str in option.types:
        return {"default": str(option.default)}
    return {"default": option.default}


def _placeholder(option: Option) -> str:
    """Name an argument as a usage line does: RUN, RUN... or [RUN...]."""
    name = "RUN" if option.keyword == "self" else option.name.upper()
    if option.repeats:
        name += "..."
    return name if option.default is REQUIRED else f"[{name}]"


def _parsed_pairs(pairs: Sequence[str]) -> dict[str, Any]:
    """Parse KEY=VALUE pairs. A value is JSON where it can be, and otherwise text."""
    options: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key:
            # The text is not echoed: it may be a key pasted in the wrong place.
            raise UABenchError("A model option is written -M key=value.")
        try:
            value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            value = text
        options[key.replace("-", "_")] = value
    return options


class FunctionCommand(click.Command):
    def __init__(self, name: str, command: Command) -> None:
        passes_on = command.passes_on is not None
        example = f"uabench {command.path} {command.example}".strip()
        super().__init__(
            name,
            help=f"{command.help}\n\n\b\nExample:\n  {example}",  # \b stops click from wrapping it
            short_help=re.split(r"(?<=\.)\s", command.help)[0],
            context_settings={"allow_extra_args": passes_on, "ignore_unknown_options": passes_on},
        )
        self.command = command

    @cached_property
    def function(self) -> Callable[..., Any]:
        return resolve_name(f"uabench_hf.api.{self.command.function}")

    @cached_property
    def options(self) -> list[Option]:
        """The function's options, as this command offers them."""
        command, offered = self.command, []
        hidden = [*command.fixed, *command.without, command.passes_on or ""]
        for option in options_of(self.function):
            keyword = option.keyword
            if any(fnmatchcase(keyword, pattern) for pattern in hidden):
                continue
            if command.only and keyword not in command.only:
                continue
            if keyword == "self":  # a method of Run, which the command line names by its path
                option = replace(option, types=[str])
            default = command.defaults.get(keyword, option.default)
            offered.append(
                replace(
                    option,
                    default=REQUIRED if keyword in command.required else default,
                    repeats=option.repeats or keyword in command.repeated,
                )
            )
        return offered

    def _help(self, option: Option) -> str:
        """Return the explanation, with each `keyword` as the command line writes it."""
        text = "a run folder." if option.keyword == "self" else explanation(option)
        text = text.partition(" In Python")[0]  # what follows is about objects
        for other in self.options:
            written = other.name.upper() if _is_argument(other) else other.flag
            text = text.replace(f"`{other.keyword}`", written)
        if option.repeats and not _is_argument(option):
            text += " It can be repeated."
        return text

    def _parameter(self, option: Option) -> click.Parameter:
        if _is_argument(option):
            return click.Argument(
                [option.keyword],
                type=_WordType(option),
                nargs=-1 if option.repeats else 1,
                metavar=_placeholder(option),
                **_default(option),
            )
        names = [option.keyword, *_SHORT_FLAGS.get(option.keyword, ()), option.flag]
        if option.is_switch:
            return click.Option(names, is_flag=True, help=self._help(option))
        return click.Option(
            names,
            type=_WordType(option),
            multiple=option.repeats,
            help=self._help(option),
            show_default=True,
            **_default(option),
        )

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self.params:
            self.params = [self._parameter(option) for option in self.options]
            if self.command.prints:
                as_json = click.Option(["--json"], is_flag=True, help="print the result as JSON.")
                self.params.append(as_json)
        return super().get_params(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            (_placeholder(each), self._help(each)) for each in self.options if _is_argument(each)
        ]
        if rows:
            with formatter.section("Arguments"):
                formatter.write_dl(rows)
        super().format_options(ctx, formatter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second value for a flag that takes one. click would keep only the last."""
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(occurrences).items():
            is_single = isinstance(parameter, click.Option) and not parameter.multiple
            if count > 1 and is_single and not getattr(parameter, "is_flag", False):
                ctx.fail(f"{parameter.opts[-1]} takes one value, and is given {count} times.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        # Only what was given is passed, so that every default is the function's own.
        keywords = dict(self.command.fixed)
        for option in self.options:
            value = ctx.params[option.keyword]
            is_given = ctx.get_parameter_source(option.keyword) is ParameterSource.COMMANDLINE
            if is_given and option.takes_pairs:
                keywords[option.keyword] = _parsed_pairs(value)
            elif is_given and value != ():
                keywords[option.keyword] = list(value) if option.repeats else value
        if self.command.passes_on:
            keywords[self.command.passes_on] = ctx.args
        call = Call(self.function, keywords, as_json=ctx.params.get("json", False))
        if self.command.prints:
            self.command.prints(call)
        else:
            call.result()
