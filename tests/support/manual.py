"""Following a page of the manual: saving its files, and running its commands and its Python."""

import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
SCALE = 0.001

# A block is a file if the text before it ends with "as `name`:".
_BLOCK = re.compile(r"(?:as `([\w./]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def scaled(text):
    """Rename the standard configs to their small builds."""
    return re.sub(r"\b(replica|ocean)-(eval|index)", rf"\1-scale{SCALE}-\2", text)


def page_named(name):
    return next(page for page in PAGES if page.stem == name)


def blocks(page):
    """Return each block's file name, if it has one, its language and its text."""
    return _BLOCK.findall(page.read_text(encoding="utf-8"))


def command_lines(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines()]


def _scaled_down(words):
    """Return the flags that make a command take seconds."""
    match words:
        case ["build", "field", *_]:
            return ["--scale", "0.01", "--workers", "1"]
        case ["build", "waters", *_]:
            return ["--scale", "0.1", "--workers", "1"]
        case ["build", *_]:
            return ["--scale", str(SCALE), "--workers", "1"]
        case ["import", *_]:
            return ["--workers", "1"]
        case ["finetune", model, *_]:
            start = ["-M", "start_clips=13"] if model == "small" else []
            sizes = ["--steps", "2", "--batch-size", "2", "--validate", "2"]
            return [*start, *sizes, "--config", scaled("replica-index")]
        case ["export", *_]:
            return ["--per-leaf", "1"]
        case ["ask", *_]:
            return ["--config", scaled("replica-eval")]
        case ["run", model, *_] if model.startswith("hf:") and "classifier" not in model:
            return ["--max-new-tokens", "4"]
        case ["ships", "train" | "adapt", *rest] if not {"--model", "-M"} & {*rest}:
            return ["--epochs", "1"]
    return []


def _with_flags(words, flags):
    """Add flags that each take a value, in place of any that the page gives."""
    words = list(words)
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        if flag in words and flag != "-M":
            words[words.index(flag) + 1] = value
        else:
            words += [flag, value]
    return words


@dataclass
class Followed:
    printed: list[str] = field(default_factory=list)
    """What each command or block of Python printed."""
    names: dict = field(default_factory=dict)
    """What the Python defined."""


def follow(page, cli, capsys, replacements):
    """Do all that a page shows, in order, in the working directory."""
    followed = Followed()
    for file_name, language, text in blocks(page):
        text = scaled(text)
        for old, new in replacements.items():
            text = text.replace(old, new)
        if file_name:
            Path(file_name).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, followed.names)
            followed.printed.append(capsys.readouterr().out)
        elif language == "sh":
            for words in command_lines(text):
                if "venv" not in words:  # .ci/run does the README's installs
                    followed.printed.append(_run(words, cli))
        else:
            assert language == "text", f"{page.name} has a {language} block that nothing uses"
    return followed


def _run(words, cli):
    program, *arguments = (
        str(path) for word in words for path in ([*Path().glob(word)] if "*" in word else [word])
    )
    if program == "uabench":
        return cli(*_with_flags(arguments, _scaled_down(arguments))).out
    if program == "python":
        (script,) = arguments
        runpy.run_path(script, run_name="__main__")
        return ""
    assert program == "inspect", f"no test runs {program}"
    command = [sys.executable, "-m", "inspect_ai", *arguments, "--max-tokens", "4"]
    return subprocess.check_output(command, text=True)
