"""Reading the kinds of argument that many public functions take: paths, and one name or several."""

import os
from collections.abc import Iterable
from pathlib import Path

from uabench_hf.errors import UABenchError
from uabench_hf.store.run_search import runs_in

PathLike = str | os.PathLike[str]


def name_list(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UABenchError(f"A run or a file is given by its path, not as {path!r:.60}.")
    return Path(path).expanduser()


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Take one path or run, or several."""
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable):
        return [as_path(paths)]
    return [as_path(path) for path in paths]


def as_run_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Take runs, and folders of runs. What is neither stays, to be refused when it is read."""
    return [run for path in as_paths(paths) for run in runs_in(path) or [path]]
