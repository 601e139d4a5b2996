"""A signature and its docstring are the only declaration of a command's flags."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Literal, TypedDict, Unpack

import click
import pytest

import uabench_hf
from tests.support.interface import leaf_commands
from uabench_hf.api.arguments import PathLike
from uabench_hf.cli.parsing import Command, FunctionCommand, explanation
from uabench_hf.errors import UABenchError, require_extra, with_keyword_errors


class Tuning(TypedDict, total=False):
    """Settings that several functions share.

    Args:
        learning_rate: its peak.
        remove_dc: subtract the mean.
    """

    learning_rate: float | None
    remove_dc: bool


@with_keyword_errors
def survey(
    config: str | Sequence[str],
    *,
    folds: int | Literal["all"] | None = None,
    group_by: Literal["site", "day"] | None = None,
    augments: Sequence[str] = (),
    shots: int | str | Iterable[int] = (1, 5),
    others: PathLike | Iterable[PathLike] = (),
    model_options: Mapping[str, Any] | None = None,
    fail: str = "",
    **tuning: Unpack[Tuning],
):
    """Return what was given.

    Args:
        config: the configs. In Python, a list.
        folds: how many folds hold out
            each `group_by`.
        group_by: what is held out.
        augments: a change to the audio.
        shots: how many examples.
        others: other runs.
        model_options: options for the model.
        fail: a message to raise.
        tuning: as in `Tuning`.
    """
    if fail:
        raise UABenchError(fail)
    given = {"folds": folds, "group_by": group_by, "augments": augments, "shots": shots}
    return {"config": config, "others": others, "options": model_options, **given, **tuning}


def difference(first: str, second: str, *more: str, shots: str = ""):
    """Return what was given.

    Args:
        shots: as for `survey`.
    """
    return first, second, more


@pytest.fixture
def typed(monkeypatch):
    """Run a function of this file as a command, and return its result."""
    module = SimpleNamespace(survey=survey, difference=difference)
    monkeypatch.setitem(sys.modules, "uabench_hf.api.example", module)

    def invoke(line):
        name, *words = line.split()
        got = []
        entry = Command(name, f"example:{name}", lambda call: got.append(call.result()), "Do.", "")
        FunctionCommand(name, entry).main(words, standalone_mode=False)
        return got[0] if got else None

    return invoke


def test_every_shape_of_keyword_becomes_its_flag(typed):
    assert typed(
        "survey a b --folds all --group-by SITE --augment x --augment y --shots 2,3 --with r "
        "-M layer=2 --model-option name=x --learning-rate 0.5 --remove-dc"
    ) == {
        "config": ["a", "b"],
        "folds": "all",
        "group_by": "site",
        "augments": ["x", "y"],
        "shots": "2,3",
        "others": ["r"],
        "options": {"layer": 2, "name": "x"},
        "learning_rate": 0.5,
        "remove_dc": True,
    }
    assert typed("survey a --folds 5") == survey(["a"], folds=5)
    assert typed("difference a b") == ("a", "b", ())
    assert typed("difference a b c d") == ("a", "b", ("c", "d"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("survey a --folds some", "takes a whole number or all, not 'some'"),
        ("survey a --group-by week", "takes site or day, not 'week'"),
        ("survey a --folds 2 --folds=3", "--folds takes one value, and is given 2 times"),
        ("survey --folds 2", "Missing argument 'CONFIG...'"),
    ],
)
def test_a_bad_command_line_is_refused(typed, line, message):
    with pytest.raises(click.UsageError) as refusal:
        typed(line)
    assert message in refusal.value.format_message()


def test_help_comes_from_the_docstrings(typed, capsys):
    typed("survey --help")
    typed("difference --help")
    survey_help, difference_help = " ".join(capsys.readouterr().out.split()).split("Usage:")[1:]
    assert "CONFIG... the configs. Options:" in survey_help
    assert "--folds N|all how many folds hold out each --group-by." in survey_help
    assert "how many examples. [default: 1,5]" in survey_help
    assert "--learning-rate NUMBER its peak." in survey_help
    assert "--shots SHOTS how many examples." in difference_help


def test_every_flag_of_every_command_is_explained():
    unexplained = [
        (path, option.keyword)
        for path, command in leaf_commands()
        for option in command.options
        if option.keyword != "self" and not explanation(option)
    ]
    assert not unexplained


def test_python_callers_see_keywords_in_messages_but_not_in_quoted_commands():
    message = "Give --with, --augment or --remove-dc, not --other, or run `uabench x --folds 2`."
    with pytest.raises(UABenchError) as refusal:
        survey("a", fail=message)
    assert refusal.value.command_line_message == message
    assert str(refusal.value) == (
        "Give `others`, `augments` or remove_dc=True, not --other, or run `uabench x --folds 2`."
    )


def test_an_unknown_keyword_is_refused_though_the_function_unpacks_some():
    with pytest.raises(TypeError, match="unexpected keyword argument 'learning_rat'"):
        survey("a", learning_rat=0.1)


def test_a_missing_extra_names_its_packages():
    with pytest.raises(UABenchError, match=r'Run: pip install "openai>=2"$'):
        require_extra("api", "not_an_installed_module")


def test_the_version_is_printed(cli):
    assert cli("--version").out == f"uabench {uabench_hf.__version__}\n"
