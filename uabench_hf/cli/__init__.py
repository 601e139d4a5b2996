"""The `uabench` command. A command imports its function on first use, so --help stays quick."""

import errno
import io
import sys
from typing import Any, NoReturn

import click

from uabench_hf import __version__
from uabench_hf.cli.commands import COMMANDS, GROUPS
from uabench_hf.cli.parsing import FunctionCommand
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, os_errors
from uabench_hf.signals import stopping_on_signals


class _CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the table's order, not the alphabet's

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)  # click would print "Aborted!" and exit with 1


def _app() -> click.Group:
    groups = {
        name: _CommandGroup(name, help=text, short_help=text) for name, text in GROUPS.items()
    }
    root = groups[""]
    for command in COMMANDS:
        group_name, _, name = command.path.rpartition(" ")
        if group_name:
            root.add_command(groups[group_name])
        groups[group_name].add_command(FunctionCommand(name, command))
    return click.version_option(__version__, message="%(prog)s %(version)s")(root)


app = _app()


def _fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(1)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stopping_on_signals(owns_process=arguments is None), os_errors():
            app(arguments, prog_name="uabench")
    except UABenchError as error:
        _fail(error.command_line_message or str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _fail(
                "The disk is full. What was stored is safe: free some space and run the same "
                "command again."
            )
        _fail(str(error))
