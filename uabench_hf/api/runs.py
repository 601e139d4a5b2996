"""`Run`: a run folder of any kind, as Python callers see it."""

import errno
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uabench_hf.api.arguments import PathLike, as_path
from uabench_hf.console import note, warn
from uabench_hf.errors import with_keyword_errors
from uabench_hf.report.formats.export import render
from uabench_hf.run_kinds import kind_of, report_of
from uabench_hf.store.dataset_folder import Location, open_folder
from uabench_hf.store.outputs import write_output_beside
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.showing import ShownRecord, show_record

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Run:
    """A run folder of any kind. It can be given wherever a run's path can."""

    path: Path
    """The run folder."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The scores, computed from the predictions. An incomplete run has none, and raises."""
        folder = RunFolder(self.path)
        return dict(kind_of(folder).score(folder))

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a row for each prediction and, for a finished dialogue, how it was judged."""
        import pandas

        folder = RunFolder(self.path)
        return pandas.DataFrame(kind_of(folder).flat_rows(folder))

    @with_keyword_errors
    def show(
        self,
        record: str,
        *,
        out: PathLike | None = None,
        condition: str = ORIGINAL,
        data: Location = None,
    ) -> ShownRecord:
        """Return one record's dialogue, ready to print, and write the clip that the model heard.

        Args:
            record: its id, as the report lists it.
            out: a .wav or .flac file. By default RECORD.flac, in the working directory.
            condition: original, or one of the run's controls.
            data: the dataset folder, which a record needs unless it is one of the run's samples.

        Example:
            print(uabench_hf.open_run("runs/dsp").show("lfm_000007_ch1", out="mistake.wav"))
        """
        path = None if out is None else as_path(out)
        return show_record(RunFolder(self.path), str(record), condition, path, open_folder(data))


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run folder that any function or command wrote.

    Args:
        path: the folder that holds `run.json`.
    """
    folder = RunFolder(as_path(path))
    _ = folder.info  # refuses what is not a run now, not at first use
    return Run(folder.path)


def scored_run(folder: RunFolder) -> Run:
    """Return a run that has its scores already, so that it need not read its folder again."""
    scored = Run(folder.path)
    vars(scored)["metrics"] = dict(folder.once(kind_of(folder).score))
    return scored


def finish_run(folder: RunFolder) -> Run:
    """Score a run, and write its metrics.json and report.html. Only the main process does."""
    if not Processes.current().is_main:
        return Run(folder.path)
    finished = scored_run(folder)
    try:
        folder.write_metrics(finished.metrics)
        note(f"Report: {write_run_report(folder)}")
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        warn(f"{folder.path} is read-only, so its metrics.json and report are not renewed.")
    return finished


def write_run_report(folder: RunFolder) -> Path:
    return write_output_beside(folder.path / "report.html", render(report_of([folder]), "html"))
