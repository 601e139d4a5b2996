"""The manual's links, flags and Python reference, and the help, held to the product."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import python_reference
from tests.support.interface import leaf_commands, parameters_of
from tests.support.manual import PAGES, ROOT, TUTORIALS, blocks, command_lines
from uabench_hf.cli import app

FLAGS = {flag for _, command in leaf_commands() for p in parameters_of(command) for flag in p.opts}
# Of Inspect, lm-evaluation-harness and pip.
OTHER_FLAGS = {"--max-tokens", "--temperature", "--system-message", "--no-log-images", "--no-index"}
OTHER_FLAGS |= {
    "--system_instruction",
    "--gen_kwargs",
    "--top-p",
    "--wheel-dir",
    "--device",
    "--use_cache",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def check_command_line(line):
    """Parse a line with the real parser, which refuses unknown commands and flags."""
    words, command = shlex.split(line, comments=True)[1:], app
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("uabench", words)


def examples_of(pages):
    """Return the commands, files and programs that some pages show."""
    return {
        example
        for page in pages
        for _, language, text in blocks(page)
        if language != "text"
        for example in (map(tuple, command_lines(text)) if language == "sh" else [text])
    }


def test_ci_finds_the_readmes_two_commands():
    (pattern,) = re.findall(r"grep '(.*)' README.md", (ROOT / ".ci" / "run").read_text())
    first, second = re.findall(
        f"{pattern}.*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
    assert first.endswith("uabench demo") and "pytest" in second


@each_page
def test_a_page_with_examples_has_a_test_that_follows_it(page):
    """A page that only repeats a tutorial's commands needs none."""
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*_pages.py"))
    has_test = f"def test_{page.stem.lower().replace('-', '_')}(follow" in tests
    assert has_test == bool(examples_of([page]) - examples_of(set(TUTORIALS) - {page}))


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"


@each_page
def test_flags_in_the_text_exist(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    for code in re.findall(r"`([^`]+)`", prose):
        flags = set(re.findall(r"(?<!\S)--[\w-]+", code))
        if script := re.search(r"(?:benchmarks/|^)(\w+\.py) ", code):
            source = (ROOT / "benchmarks" / script[1]).read_text("utf-8")
            assert all(f'"{flag}"' in source for flag in flags), code
        else:
            assert flags <= FLAGS | OTHER_FLAGS, code


def test_the_benchmarks_import_and_are_documented():
    scripts = [
        path for path in (ROOT / "benchmarks").glob("*.py") if "__main__" in path.read_text()
    ]
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert scripts and not [path.name for path in scripts if path.name not in manual]
    pytest.importorskip("torch", reason="needs the dev extra")
    # A script sees its own folder, and one that is run with `python -m` sees the root.
    imports = "import sys; sys.path.append('benchmarks'); import "
    imports += ", ".join(path.stem for path in scripts)
    subprocess.run([sys.executable, "-c", imports], cwd=ROOT, check=True)


def test_the_python_reference_is_current():
    assert python_reference.PAGE.read_text("utf-8") == python_reference.reference(), (
        "Run: python -m tests.support.python_reference"
    )


@pytest.mark.parametrize("module", python_reference.MODULES, ids=lambda module: module.__name__)
def test_public_functions_document_their_arguments(module):
    for name, value in python_reference.public_objects(module).items():
        if not inspect.isclass(value):
            section = inspect.getdoc(value).partition("Args:\n")[2].split("\n\n")[0]
            documented = re.findall(r"^    \**(\w+):", section, re.MULTILINE)
            assert sorted(documented) == sorted(inspect.signature(value).parameters), name


@pytest.mark.parametrize(
    ("path", "command"), list(leaf_commands()), ids=lambda each: getattr(each, "name", "")
)
def test_every_command_has_an_example_that_parses(path, command):
    examples = re.findall(rf"uabench {' '.join(path)}\b.*", command.help)
    assert examples
    check_command_line(examples[-1])


def test_help_imports_nothing_heavy():
    script = """
import sys
from uabench_hf.cli import app
for words in ([], ["ships"], ["import"], ["push"]):
    app([*words, "--help"], standalone_mode=False)
assert not {"numpy", "torch", "datasets"} & {*sys.modules}
for words in (["score"], ["run"], ["list"], ["ships", "train"], ["ships", "predict"]):
    app([*words, "--help"], standalone_mode=False)
heavy = {"torch", "datasets", "pandas", "sklearn", "numba", "scipy.stats", "huggingface_hub.hf_api"}
assert not heavy & {*sys.modules}, heavy & {*sys.modules}
"""
    assert "rebuild-vtuad" in subprocess.check_output([sys.executable, "-c", script], text=True)
