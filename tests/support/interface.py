"""The commands and Python names of this checkout, as plain data that can be stored and compared."""

import inspect
from importlib import import_module

import click

from uabench_hf.cli import app


def _plain(value):
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def leaf_commands(group=None, path=()):
    for name, command in (group or app).commands.items():
        if hasattr(command, "commands"):
            yield from leaf_commands(command, (*path, name))
        else:
            yield (*path, name), command


def parameters_of(command):
    return command.get_params(click.Context(command))


def commands():
    """Each command's positional arguments in order, and its options by flag."""

    def described(parameter):
        return {
            "required": parameter.required,
            "default": _plain(parameter.to_info_dict()["default"]),
            "repeats": parameter.multiple or parameter.nargs == -1,
            "is_switch": getattr(parameter, "is_flag", False),
        }

    return {
        " ".join(path): {
            "arguments": [
                described(p) for p in parameters_of(command) if p.param_type_name == "argument"
            ],
            "options": {
                flag: described(p)
                for p in parameters_of(command)
                if p.param_type_name == "option"
                for flag in p.opts
            },
        }
        for path, command in leaf_commands()
    }


def python_name(dotted):
    """A name's parameters in order and, for a class, its public members."""
    module, _, name = dotted.rpartition(".")
    value = getattr(import_module(module), name)
    is_class = inspect.isclass(value)
    parameters = []
    if callable(value) and not (is_class and issubclass(value, Exception)):
        parameters = [
            [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
            for p in inspect.signature(value).parameters.values()
        ]
    members = [member for member in vars(value) if member[0] != "_"] if is_class else []
    return {"parameters": parameters, "members": sorted(members)}
