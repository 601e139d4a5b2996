"""How commands that make a run end: they print its main tables, or its scores as JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from uabench_hf.cli.common import print_json, print_text

if TYPE_CHECKING:
    from uabench_hf.api.runs import Run
    from uabench_hf.report.section import Section


def print_section(section: "Section") -> None:
    from uabench_hf.report.formats.markdown import render_markdown

    print_text(render_markdown(section).removesuffix("\n"))


def print_run(run: "Run", as_json: bool) -> None:
    from uabench_hf.run_kinds import RUN_KINDS
    from uabench_hf.store.processes import Processes
    from uabench_hf.store.run_folder import RunFolder

    if not Processes.current().is_main:
        return
    if as_json:
        print_json(run.metrics)
    else:
        print_section(RUN_KINDS[run.metrics["kind"]].summary(RunFolder(run.path), run.metrics))


def print_sweep(runs: Sequence["Run"], as_json: bool) -> None:
    from uabench_hf.report.dialogue.overview import overview_section
    from uabench_hf.report.dialogue.summary import labelled, same_records
    from uabench_hf.store.processes import Processes
    from uabench_hf.tasks.dialogue.scores.results import Metrics

    if not Processes.current().is_main:
        return
    metrics = [cast(Metrics, run.metrics) for run in runs]
    if as_json:
        print_json(metrics)
    else:
        print_section(overview_section([labelled(group) for group in same_records(metrics)]))
