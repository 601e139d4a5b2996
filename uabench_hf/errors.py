"""The one exception for mistakes that a user can fix, and its recurring messages."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import wraps
from importlib import metadata
from importlib.util import find_spec
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from uabench_hf.options import options_of, unpacked

if TYPE_CHECKING:
    from pydantic import ValidationError


class UABenchError(ValueError):
    """Bad input or a missing resource. The message names the cause and, where known, the fix."""

    command_line_message: str | None = None
    """The message with flags, where `str(error)` has Python keywords in their place."""


Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# A command that a message quotes in backticks is to be typed as it stands.
_COMMAND_OR_FLAG = re.compile(r"`uabench [^`]*`|(?<![^\s(])--[a-z-]+(?=[\s.,;:)]|$)")


def with_keyword_errors(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a public function's errors name its keywords, where messages are written with flags."""
    signature, docstring = unpacked(function)
    has_typed_keys = signature != inspect.signature(function)

    @wraps(function)
    def public(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        # Python checks no keyword against `**name: Unpack[SomeTypedDict]`.
        if has_typed_keys and (unknown := keywords.keys() - signature.parameters.keys()):
            raise TypeError(
                f"{function.__name__}() got an unexpected keyword argument {min(unknown)!r}"
            )
        try:
            return function(*arguments, **keywords)
        except UABenchError as error:
            message = error.command_line_message = error.command_line_message or str(error)
            error.args = (_COMMAND_OR_FLAG.sub(lambda m: keyword_of_flag.get(m[0], m[0]), message),)
            raise

    vars(public)["__signature__"], public.__doc__ = signature, docstring
    keyword_of_flag = {
        option.flag: f"{option.keyword}=True" if option.is_switch else f"`{option.keyword}`"
        for option in options_of(public)
    }
    return public


@contextmanager
def os_errors() -> Iterator[None]:
    """Raise a failure such as a full disk as OSError. safetensors only puts it in words."""
    try:
        yield
    except Exception as error:
        number = re.search(r"\(os error (\d+)\)", str(error))
        if type(error).__name__ != "SafetensorError" or not number:
            raise
        raise OSError(int(number[1]), os.strerror(int(number[1]))) from None


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """Return ' Did you mean ...?' for the closest known name, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def unknown_name(what: str, name: str, known: Iterable[str]) -> UABenchError:
    choices = list(known)
    return UABenchError(
        f"Unknown {what} {name!r}.{nearest_hint(name, choices)} Choose from: {', '.join(choices)}."
    )


def problem_list(headline: str, problems: Sequence[str]) -> UABenchError:
    """Report every problem at once, so that one round of corrections is enough."""
    return UABenchError("\n  ".join([headline, *problems]))


def invalid_fields(what: str, error: "ValidationError") -> UABenchError:
    """Restate a pydantic error by field, without echoing the input."""
    problems = [
        f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors()
    ]
    return problem_list(f"{what} is not valid:", problems)


@contextmanager
def validating(what: str) -> Iterator[None]:
    """Raise what pydantic finds wrong in the block as `invalid_fields`."""
    from pydantic import ValidationError  # which `uabench --help` has no use for

    try:
        yield
    except ValidationError as error:
        raise invalid_fields(what, error) from None


def check_limit(what: str, amount: float, limit: int, unit: str) -> None:
    if amount > limit:
        raise UABenchError(f"{what} is over the limit of {limit:,} {unit}.")


def require_extra(extra: str, *modules: str) -> None:
    """Refuse, with the pip command, unless the top-level modules of an extra are installed."""
    for module in modules:
        if find_spec(module) is None:
            # The packages are named, since pip finds uabench-hf[extra] only in a checkout.
            requirements = (line.partition("; ") for line in metadata.requires("uabench-hf") or ())
            packages = [
                f'"{name}"' for name, _, when in requirements if when == f'extra == "{extra}"'
            ]
            raise UABenchError(
                f"This needs {module}, of the {extra} extra. Run: pip install {' '.join(packages)}"
            )
