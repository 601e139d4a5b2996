"""The report on an assessment of a user's own recordings."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from uabench_hf.errors import validating
from uabench_hf.report.section import Block, Figure, Findings, Heading, Sample, Samples, Table
from uabench_hf.report.ships.confounds import confound_blocks, confound_warnings
from uabench_hf.report.ships.details import (
    confusion_blocks,
    curve_blocks,
    pairing_blocks,
    part_blocks,
    restricted_blocks,
)
from uabench_hf.report.ships.figures import draw_spectra, legend_below
from uabench_hf.report.ships.overview import RunStory
from uabench_hf.report.ships.tables import Line, level_tables, verdict_table
from uabench_hf.report.ships.training_details import training_blocks
from uabench_hf.report.ships.verdicts import Appraisal
from uabench_hf.report.wording import counted
from uabench_hf.store.run_clips import kept_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.diagnostics.exhibits import SPECTRA_FILE, Spectra, clip_name
from uabench_hf.tasks.ship_noise.scores.assessment import CONSTANT, worst_mistakes
from uabench_hf.tasks.ship_noise.scores.compare import task_title
from uabench_hf.tasks.ship_noise.scores.results import AssessScores, ModelScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

RECORDINGS_SHOWN = 200


def _spectrum_figure(run: RunFolder, other_models: int) -> Figure:
    def draw(canvas: Any) -> None:
        with validating(str(run.path / SPECTRA_FILE)):
            spectra = Spectra.model_validate_json((run.path / SPECTRA_FILE).read_bytes())
        panels = canvas.subplots(1, 1 + len(spectra.models), sharey=True, squeeze=False)[0]
        draw_spectra(panels[0], spectra.classes)
        panels[0].set_title("Your classes, DC removed")
        for axes, (name, pair) in zip(panels[1:], spectra.models.items(), strict=True):
            draw_spectra(axes, {"your recordings": pair.yours}, color="black")
            draw_spectra(axes, {"its training data": pair.training}, color="C3", linestyle="--")
            axes.set_title(name)
        for axes in panels:
            legend_below(axes, 2 if other_models else 5)
            axes.label_outer()

    caption = "Mean spectra."
    if other_models:
        caption += (
            " Where yours is far from a model's training data, that model is hearing water, or a "
            "hydrophone, unlike any that it knows."
        )
    return Figure("spectra", caption, draw, (max(8.0, 3.5 * (1 + other_models)), 4.6))


def _mistake_blocks(run: RunFolder) -> list[Block]:
    samples, rows, mistakes = [], [], worst_mistakes(run)
    tested = {row["config"] for row in mistakes}
    may_play = all(
        data.redistributable for data in run.info.all_data if data.config in tested
    ) or run.info.execution.get("include_audio")
    for row in mistakes:
        seconds, tenths = divmod(round(10 * row.get("offset_s", 0)), 10)
        start = f"{timedelta(seconds=seconds)}.{tenths}"
        file = row.get("file", row["id"])
        score = f"{row.get('confidence', 0):.2f}"
        rows.append([row["condition"], file, row["label"], row["predicted"], start, score])
        if may_play and (flac := kept_clip(run, clip_name(run, row))):
            lines = [("Model", row["condition"]), ("Score", score)]
            title = f"{file} at {start}"
            samples.append(Sample(title, row["label"], row["predicted"], lines, flac))
    if not rows:
        return []
    caption = "The most confident mistakes. Some may be mistakes in the labels."
    if not may_play:
        caption += " Run again with --include-audio to put the clips in this report."
    columns = ["Model", "File", "Label", "Answer", "Start", "Score"]
    table = Table("mistakes", caption, columns, rows, label_columns=4)
    return [Heading("The worst mistakes"), table, *([Samples(samples)] if samples else [])]


def _leakage_blocks(metrics: AssessScores) -> list[Block]:
    lines = [
        Line(["segments at random (leaks)" if each["leaks"] else f"{unit}s"], each)
        for unit, each in metrics["leakage"].items()
    ]
    caption = (
        f"What leakage is worth: {metrics['assessed']}, as more is held out. The first row tests "
        "on recordings that were trained on, so never report it. A row leaves out the "
        "recordings whose vessel, day or site it needs and does not know."
    )
    return [verdict_table("leakage", caption, ["Held out"], lines)] if lines else []


def _recording_blocks(models: Mapping[str, ModelScores]) -> list[Block]:
    votes = sorted(
        ((name, row) for name, each in models.items() for row in each["recordings"]),
        key=lambda item: item[1]["right"] / item[1]["segments"],
    )
    rows = [
        [
            row["recording"],
            name,
            row["label"],
            row["predicted"],
            f"{row['right']} of {row['segments']}",
        ]
        for name, row in votes[:RECORDINGS_SHOWN]
    ]
    more = " metrics.json has the rest." if len(votes) > RECORDINGS_SHOWN else ""
    columns = ["Recording", "Model", "Label", "Vote", "Segments right"]
    caption, folded = f"Each recording, the worst first.{more}", "Every recording"
    return [Table("recordings", caption, columns, rows, 4, folded_under=folded)] if rows else []


def _data_table(metrics: AssessScores) -> Table:
    rows = [
        [name, *(f"{counts[key]:,}" for key in ("segments", "recordings", "groups"))]
        for name, counts in metrics["classes"].items()
    ]
    caption = (
        f"Your data. A group is a {metrics['group_by']}, joined with any that shares a file or "
        "audio with it. No model is tested on a group that it was trained on."
    )
    return Table("your-data", caption, ["Class", "Segments", "Recordings", "Groups"], rows)


def _unassessed(metrics: AssessScores, task: str) -> Findings:
    """With one class or one group, nothing is cross-validated."""
    has = counted(metrics["models"][CONSTANT]["groups"], metrics["group_by"])
    has += f" of {counted(len(metrics['classes']), 'class', 'classes')}"
    reason = (
        f"No test was possible: there is too little data, with {has}. Training and testing need "
        f"two classes, and a verdict needs at least three {metrics['group_by']}s of each."
    )
    return Findings(f"On {task}: no model was trained.", [reason])


def assessment_story(run: RunFolder, metrics: AssessScores) -> RunStory:
    settings = ExperimentSettings.of(run.info)
    task = task_title(settings.trials[0], settings)
    trials = sorted(
        (each for each in settings.trials if each.model not in ("", CONSTANT)),
        key=lambda each: each.model != metrics["assessed"],
    )
    every = [Appraisal.of(t.model, t, metrics["models"][t.model], settings) for t in trials]
    every = [
        each if each.trial.in_library else replace(each, task=f"all of {each.trial.target}")
        for each in every
    ]
    verdicts: list[str | Findings] = [each.findings() for each in every]
    if metrics["assessed"] not in metrics["models"]:
        verdicts.insert(0, _unassessed(metrics, task))
    verdicts += [*confound_warnings(metrics["confounds"]), *settings.caveats]
    lines = [Line([each.model], each.scores, league=task) for each in every]
    models = {each.model: metrics["models"][each.trial.model] for each in every}

    def details() -> list[Block]:
        scores = [Heading("Every score"), *level_tables(["Model"], lines)] if every else []
        return [
            *confusion_blocks(every),
            *pairing_blocks(every),
            *part_blocks(every),
            Heading("Your recordings"),
            *([_data_table(metrics)] if every else []),
            _spectrum_figure(run, len(settings.others)),
            *_leakage_blocks(metrics),
            *confound_blocks(metrics["confounds"]),
            *_mistake_blocks(run),
            *_recording_blocks(models),
            *scores,
            *restricted_blocks(every),
            *curve_blocks(every),
            *training_blocks(run),
        ]

    table = verdict_table("verdicts", "", ["Model"], lines) if every else _data_table(metrics)
    return RunStory(task, " and ".join(models), verdicts, table, details, every)
