"""What the table says about a command, and what a command hands to its printer."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Call:
    """A public function, and what the command line gave for it."""

    function: Callable[..., Any]
    keywords: Mapping[str, Any]
    as_json: bool

    def result(self) -> Any:
        given = inspect.signature(self.function).parameters.values()
        variadic = next((each.name for each in given if each.kind is each.VAR_POSITIONAL), None)
        keywords, positional = dict(self.keywords), []
        if variadic in keywords:
            leading = [each.name for each in given if each.kind is each.POSITIONAL_OR_KEYWORD]
            positional = [*map(keywords.pop, leading), *keywords.pop(variadic)]
        return self.function(*positional, **keywords)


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
