"""Reports on runs and configs, and the paired comparison of runs."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from uabench_hf.api.arguments import PathLike, as_path, as_paths, as_run_paths
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, with_keyword_errors
from uabench_hf.report.formats.export import export, format_named, format_of_file, render
from uabench_hf.report.section import Report
from uabench_hf.run_kinds import comparison_of, report_of
from uabench_hf.store.dataset_folder import Location, open_config, open_folder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.scores.truthfulness import add_true_values


def _report(runs: list[Path], config: str | None, data: Location, include_audio: bool) -> Report:
    if not runs and config is None:
        raise UABenchError("Name at least one run folder, or a config with --config.")
    stored = None if config is None else open_config(open_folder(data), config)
    folders = [RunFolder(path) for path in as_run_paths(runs)]
    for folder in folders:
        add_true_values(folder, open_folder(data))
    report = report_of(folders)
    if stored is not None:
        # Imported here because they load matplotlib.
        from uabench_hf.report.dialogue.dataset import dataset_report
        from uabench_hf.report.ships.dataset import ship_dataset_report

        note(f"Describing {stored.summary()}")
        describe = ship_dataset_report if stored.info.kind == "ships" else dataset_report
        report += describe(stored, include_audio)
    return report


@with_keyword_errors
def write_report(
    runs: PathLike | Iterable[PathLike] = (),
    *,
    out: PathLike | None = None,
    format: str | None = None,
    config: str | None = None,
    include_audio: bool = False,
    data: Location = None,
) -> list[Path]:
    """Write the tables and figures of some runs, and return the files, the main one first.

    Args:
        runs: runs of any kind, their folders, or folders of runs.
        out: a .html, .md, .tex or .json file, or a folder for all formats, figures and tables.
            By default report.html, inside the folder of `runs` if there is just one.
        format: html, markdown, latex or json, to write only that one into a folder.
        config: also describe this config.
        include_audio: picture and play the config's audio even if it may not be redistributed.
        data: the dataset folder that holds `config`.

    Example:
        uabench_hf.write_report(["runs/dsp", "runs/duration"], out="paper")
    """
    paths, chosen = as_paths(runs), format_named(format) if format else None
    if out is None:
        out = (paths[0] if len(paths) == 1 and config is None else Path()) / "report.html"
    format_of_file(as_path(out), chosen)  # refuses before the work, not after it
    return export(_report(paths, config, data, include_audio), as_path(out), chosen)


@with_keyword_errors
def render_report(
    runs: PathLike | Iterable[PathLike] = (),
    *,
    format: str = "markdown",
    config: str | None = None,
    include_audio: bool = False,
    data: Location = None,
) -> str:
    """Return a report as text.

    Args:
        runs: runs of any kind, their folders, or folders of runs.
        format: markdown, latex, json or html. Only html holds the figures.
        config: also describe this config.
        include_audio: picture and play the config's audio even if it may not be redistributed.
        data: the dataset folder that holds `config`.
    """
    chosen = format_named(format)
    return render(_report(as_paths(runs), config, data, include_audio), chosen)


@with_keyword_errors
def compare(
    first: PathLike, second: PathLike, *more: PathLike, format: str | None = None
) -> dict[str, Any] | str:
    """Return each run's scores minus the last run's, with paired intervals and p-values.

    Of two runs, the result has `difference`. Of more, `comparisons` has such a result for each.
    Either way, `ablation` has the tested differences, with corrected p-values and verdicts.

    Args:
        first: a run, or its folder.
        second: another, on the same records or segments.
        more: further runs. The last of all is the baseline.
        format: markdown, latex, html or json, to get the verdicts and the table as text.

    Example:
        uabench_hf.compare("runs/dsp", "runs/duration")["difference"]["l3_accuracy"]
    """
    chosen = format_named(format) if format else None
    report = comparison_of([RunFolder(as_path(run)) for run in (first, second, *more)])
    if chosen == "json":
        return json.dumps(report.results[0], indent=2, allow_nan=False) + "\n"
    return render(report, chosen) if chosen else dict(report.results[0])
