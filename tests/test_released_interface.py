"""What a release offered stays. tests/data/interface-*.json are never regenerated."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from tests.support import interface

RELEASED = [
    json.loads(path.read_text()) for path in (Path(__file__).parent / "data").glob("interface-*")
]
COMMANDS = interface.commands()

# CHANGELOG.md says how these defaults now depend on the run folders.
for release in RELEASED:
    for command, keyword in (("assess", "model"), ("transfer", "mapping")):
        release["commands"][f"ships {command}"]["options"].get(f"--{keyword}", {})["default"] = None
        function = release["python"].get(f"uabench_hf.ships.{command}", {})
        for parameter in function.get("parameters", ()):
            if parameter[0] == keyword:
                parameter[2] = "None"


def entries(part):
    return [pytest.param(*item, id=item[0]) for each in RELEASED for item in each[part].items()]


def assert_still_accepted(old, new, name):
    """A parameter may become optional or repeatable, but not the reverse."""
    assert new["is_switch"] == old["is_switch"], name
    assert new["repeats"] >= old["repeats"] and new["required"] <= old["required"], name
    assert old["required"] or new["default"] == old["default"], name


@pytest.mark.parametrize(("name", "old"), entries("commands"))
def test_commands_keep_their_arguments_flags_and_defaults(name, old):
    new = COMMANDS[name]
    assert not [each for each in new["arguments"][len(old["arguments"]) :] if each["required"]]
    for at, argument in enumerate(old["arguments"]):
        assert_still_accepted(argument, new["arguments"][at], f"argument {at}")
    for flag, option in old["options"].items():
        assert_still_accepted(option, new["options"][flag], flag)
    added = new["options"].keys() - old["options"].keys()
    assert not [flag for flag in added if new["options"][flag]["required"]]


@pytest.mark.parametrize(("name", "old"), entries("python"))
def test_python_names_keep_their_parameters_and_members(name, old):
    new = interface.python_name(name)
    assert set(old["members"]) <= set(new["members"])
    positional = [each for each in old["parameters"] if "POSITIONAL" in each[1]]
    assert new["parameters"][: len(positional)] == positional
    assert all(each in new["parameters"] for each in old["parameters"])
    added = [each for each in new["parameters"] if each not in old["parameters"]]
    assert not [each for each in added if each[2] == "required" and "VAR_" not in each[1]]


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("uabench_hf.tasks.dialogue.metric", "UABench"),
        ("uabench_hf.tasks.ship_noise.metric", "UABenchTransfer"),
    ],
)
def test_pushed_metric_scripts_find_what_they_import(module, name):
    assert callable(getattr(import_module(module), name).compute)


def test_both_entry_point_groups_stay():
    from uabench_hf.model_adapters.registry import ENTRY_POINT_GROUP

    assert ENTRY_POINT_GROUP == "uabench_hf.models"
    project = (Path(__file__).parents[1] / "pyproject.toml").read_text()
    assert 'inspect_ai]\nuabench_hf = "uabench_hf.tasks.dialogue.inspect_plugin"' in project
