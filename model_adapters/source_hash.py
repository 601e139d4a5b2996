"""A hash of a user's class that changes with its code, but not with the script around it."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType

from uabench_hf.files import json_sha256


def _names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    found = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in found if isinstance(each.ctx, context)}


def _defined_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return (
        _names(statement, ast.Store) if isinstance(statement, ast.Assign | ast.AnnAssign) else set()
    )


def _source_parts(kind: type) -> list[str]:
    """Return the class, and the definitions in its file that it uses, without comments."""
    module = ast.parse(inspect.getsource(sys.modules[kind.__module__]))
    parts: list[ast.AST] = [ast.parse(textwrap.dedent(inspect.getsource(kind)))]
    unused = list(module.body)
    for part in parts:  # which grows
        wanted = _names(part, ast.Load) - _names(part, ast.Store)
        used = [statement for statement in unused if _defined_names(statement) & wanted]
        unused = [statement for statement in unused if statement not in used]
        parts += used
    return [ast.unparse(part) for part in parts]


def code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def _compiled_parts(kind: type) -> list[str]:
    """The same for a class without a file, as in a notebook, from its functions' bytecode."""
    own = (base for base in kind.__mro__ if base.__module__ == kind.__module__)
    members = (inspect.unwrap(member) for base in own for member in vars(base).values())
    functions, parts = [each for each in members if isinstance(each, FunctionType)], []
    for function in functions:  # which grows
        for code in code_objects(function.__code__):
            plain = [each for each in code.co_consts if isinstance(each, str | int | float | tuple)]
            parts.append(repr((code.co_code, code.co_names, plain, function.__defaults__)))
            for used in map(function.__globals__.get, code.co_names):
                if isinstance(used, str | int | float):
                    parts.append(repr(used))
                elif (
                    isinstance(used, FunctionType)
                    and used.__module__ == kind.__module__
                    and used not in functions
                ):
                    functions.append(used)
    return parts


def source_sha256(model: object) -> str:
    try:
        return json_sha256(_source_parts(type(model)))
    except (OSError, TypeError, KeyError, SyntaxError):
        return json_sha256(_compiled_parts(type(model)))
