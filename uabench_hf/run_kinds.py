"""What each kind of run means: its scorer, its report and its comparison.

Nothing else asks a run which kind it is in order to choose among these.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from uabench_hf.errors import UABenchError, check_limit, unknown_name
from uabench_hf.report.comparing import Comparer, comparison_report
from uabench_hf.report.dialogue.comparison import comparison_details, dialogue_contrasts
from uabench_hf.report.dialogue.full import dialogue_report
from uabench_hf.report.dialogue.questions import (
    question_contrasts,
    question_details,
    question_report,
    question_summary,
)
from uabench_hf.report.dialogue.summary import summary_section
from uabench_hf.report.section import Report, Section
from uabench_hf.report.ships.adaptation import adaptation_story
from uabench_hf.report.ships.assess import assessment_story
from uabench_hf.report.ships.comparison import ship_comparison_details, ship_contrasts
from uabench_hf.report.ships.geometry import geometry_story
from uabench_hf.report.ships.overview import RunStory, ship_sections, ship_summary
from uabench_hf.report.ships.training import training_story
from uabench_hf.report.ships.transfer import transfer_story
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.questions.results import QuestionMetrics
from uabench_hf.tasks.dialogue.questions.scorer import (
    answered_rows,
    compare_question_runs,
    score_question_run,
)
from uabench_hf.tasks.dialogue.scores.paired import compare_runs
from uabench_hf.tasks.dialogue.scores.results import Metrics, RunFacts
from uabench_hf.tasks.dialogue.scores.scorer import judged_rows, score_dialogue_run
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import score_geometry
from uabench_hf.tasks.ship_noise.scores.adaptation import score_adaptation
from uabench_hf.tasks.ship_noise.scores.assessment import score_assessment
from uabench_hf.tasks.ship_noise.scores.compare import compare_ship_runs
from uabench_hf.tasks.ship_noise.scores.metrics import score_training, score_transfer, ship_metrics

MAX_REPORTED_RUNS = 60


@dataclass(frozen=True)
class RunKind:
    score: Callable[[RunFolder], Mapping[str, Any]]
    """Returns the content of metrics.json."""
    report: Callable[[Sequence[RunFolder]], Report]
    """Kinds that share this function are reported together."""
    summary: Callable[[RunFolder, Any], Section]
    """From a run and its scores to what a command prints."""
    flat_rows: Callable[[RunFolder], Sequence[Mapping[str, Any]]] = RunFolder.rows
    comparer: Comparer | None = None


@dataclass(frozen=True)
class _ShipKind:
    scorer: Callable[[RunFolder], Mapping[str, Any]]
    story: Callable[[RunFolder, Any], RunStory]
    """From a run and its scores to what is shown of it."""
    comparer: Comparer | None = None


_SHIP_COMPARER = Comparer(compare_ship_runs, ship_contrasts, ship_comparison_details)
_SHIP_KINDS = {
    kinds.TRANSFER: _ShipKind(score_transfer, transfer_story, _SHIP_COMPARER),
    kinds.GEOMETRY: _ShipKind(score_geometry, geometry_story),
    kinds.ADAPT: _ShipKind(score_adaptation, adaptation_story),
    kinds.ASSESS: _ShipKind(score_assessment, assessment_story, _SHIP_COMPARER),
    kinds.TRAIN: _ShipKind(score_training, training_story, _SHIP_COMPARER),
}


def _ship_report(runs: Sequence[RunFolder]) -> Report:
    metrics = [run.once(kind_of(run).score) for run in runs]
    stories = [
        _SHIP_KINDS[run.info.kind].story(run, own) for run, own in zip(runs, metrics, strict=True)
    ]
    return Report(ship_sections(runs, stories), metrics)


def _ship_summary(run: RunFolder, metrics: Any) -> Section:
    story, page = _SHIP_KINDS[run.info.kind].story(run, metrics), run.path / "report.html"
    return ship_summary(run, story, page if page.is_file() else None)


def _page_with(run: RunFolder, metrics: RunFacts) -> Path | None:
    page = run.path / "report.html"
    # Scores by another decoder are not those of the page.
    is_on_page = page.is_file() and metrics["protocol"]["decoder"] == RunSettings.of(run).decoder
    return page if is_on_page else None


def _dialogue_summary(run: RunFolder, metrics: Metrics) -> Section:
    return summary_section([metrics], _page_with(run, metrics))


def _question_summary(run: RunFolder, metrics: QuestionMetrics) -> Section:
    return question_summary([metrics], _page_with(run, metrics))


RUN_KINDS = {
    "dialogue": RunKind(
        score=score_dialogue_run,
        report=dialogue_report,
        summary=_dialogue_summary,
        flat_rows=judged_rows,
        comparer=Comparer(compare_runs, dialogue_contrasts, comparison_details),
    ),
    "questions": RunKind(
        score=score_question_run,
        report=question_report,
        summary=_question_summary,
        flat_rows=answered_rows,
        comparer=Comparer(compare_question_runs, question_contrasts, question_details),
    ),
    **{
        name: RunKind(
            partial(ship_metrics, kind.scorer), _ship_report, _ship_summary, comparer=kind.comparer
        )
        for name, kind in _SHIP_KINDS.items()
    },
}


def kind_of(run: RunFolder) -> RunKind:
    if run.info.kind not in RUN_KINDS:
        raise unknown_name("kind of run", run.info.kind, RUN_KINDS)
    return RUN_KINDS[run.info.kind]


def report_of(runs: Sequence[RunFolder]) -> Report:
    runs = list({run.path.resolve(): run for run in runs}.values())
    check_limit("The number of runs in one report", len(runs), MAX_REPORTED_RUNS, "runs")
    report = Report([], [])
    for make in dict.fromkeys(kind.report for kind in RUN_KINDS.values()):
        if own := [run for run in runs if kind_of(run).report is make]:
            report += make(own)
    return report


def comparison_of(runs: Sequence[RunFolder]) -> Report:
    """Return the report of each run minus the last."""
    check_limit("The number of runs in one comparison", len(runs), MAX_REPORTED_RUNS, "runs")
    last = runs[-1]
    for run in runs[:-1]:
        comparer = kind_of(run).comparer
        if comparer is None or comparer != kind_of(last).comparer:
            raise UABenchError(
                f"{run.path} is a {run.info.kind} run and {last.path} a {last.info.kind} run, "
                "which cannot be paired. `uabench report` shows runs of any kind."
            )
    assert comparer is not None
    return comparison_report(runs, comparer)
