"""The report on a transfer run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uabench_hf.report.heat_map import draw_heat_map
from uabench_hf.report.section import Block, Figure, Findings, Heading, Table, percent
from uabench_hf.report.ships.details import (
    confusion_blocks,
    curve_blocks,
    pairing_blocks,
    part_blocks,
    restricted_blocks,
)
from uabench_hf.report.ships.overview import RunStory
from uabench_hf.report.ships.tables import level_table, verdict_table
from uabench_hf.report.ships.verdicts import Appraisal, listed
from uabench_hf.report.wording import ANSWER_TITLES
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.scores.results import FullScores, TransferScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

_DESTINATIONS_SHOWN = 3


def _findings(each: Appraisal) -> Findings:
    if each.scores["is_classification"]:
        return each.findings()
    [name] = each.scores["groups_by_class"]
    return each.findings(
        f"This is no classification result, and is not ranked: {name} is the only shared class "
        "that is tested. Share more classes with --mapping wide, auto or a sheet."
    )


def _tally(across: Sequence[Appraisal]) -> str:
    answers = Counter(each.scores["verdict"]["answer"] for each in across)
    counts = [
        f"{title.lower()} in {answers[a]}" for a, title in ANSWER_TITLES.items() if answers[a]
    ]
    return (
        "Does a model beat the best constant answer in another library? Of "
        f"{len(across)} directions: {listed(counts)}."
    )


def _matrix_figure(appraisals: Sequence[Appraisal]) -> Figure:
    by_pair = {(each.scores["model"], each.trial.target): each.scores for each in appraisals}
    models, found = (list(dict.fromkeys(side)) for side in zip(*by_pair, strict=True))
    sources = [each.trial.source for each in appraisals]
    targets = list(dict.fromkeys([name for name in sources if name in found] + found))

    def gains(scores: FullScores | None) -> list[float]:
        if scores is None:
            return [np.nan, np.nan]
        verdict = scores["verdict"]
        return [
            (verdict["score"]["value"] or 0) - verdict["reference"],
            (scores["accuracy"]["value"] or 0) - scores["chance"],
        ]

    points = 100 * np.array([[gains(by_pair.get((m, t))) for t in targets] for m in models])

    def draw_panel(axes: Any, title: str, own: Any) -> Any:
        axes.set(title=title, xlabel="Tested on")
        return draw_heat_map(
            axes, own, models, targets, lambda r, c: f"{own[r, c]:+.1f}", (-100, 100), "RdBu"
        )

    def draw(canvas: Any) -> None:
        panels = canvas.subplots(1, 2, sharey=True)
        draw_panel(panels[0], "Balanced accuracy by recording", points[..., 0])
        image = draw_panel(panels[1], "Accuracy by segment", points[..., 1])
        panels[0].set_ylabel("Model")
        canvas.colorbar(image, ax=panels, label="Points above the constant")

    caption = (
        "The transfer matrix: each score minus that of the best constant answer. In its own "
        "library a model is scored on all its classes, and elsewhere on the shared ones."
    )
    return Figure("transfer-matrix", caption, draw, (9.0, 2.2 + 0.5 * len(models)))


def _destination_text(counts: Mapping[str, int]) -> str:
    named = [f"{name} {count:,}" for name, count in list(counts.items())[:_DESTINATIONS_SHOWN]]
    others = sum(list(counts.values())[_DESTINATIONS_SHOWN:])
    return ", ".join([*named, f"others {others:,}"] if others else named)


def _destination_table(appraisals: Sequence[Appraisal]) -> Table:
    rows = [
        [each.trial.target, each.model, name, _destination_text(own), f"{sum(own.values()):,}"]
        for each in appraisals
        for name, own in each.scores["destinations"].items()
    ]
    caption = "What each label's segments were heard as, scored or not, in the model's own words."
    return Table("destinations", caption, ["Tested on", "Model", "Label", "Heard as", "n"], rows, 4)


def _coverage_table(across: Sequence[Appraisal]) -> Table:
    rows = [
        [
            each.trial.target,
            each.model,
            f"{own['segments']:,}",
            percent(own["coverage"]),
            percent(own["random_accuracy"]),
            percent(own["random_macro_f1"]),
        ]
        for each in across
        for own in [each.scores]
    ]
    caption = (
        "Coverage is the percentage of the tested segments that are of a shared class, and so are "
        "scored. The last columns are what guessing evenly among those classes gets."
    )
    columns = ["Tested on", "Model", "Segments", "Coverage", "Random accuracy", "Random macro-F1"]
    return Table("coverage", caption, columns, rows, 2)


def transfer_story(run: RunFolder, metrics: TransferScores) -> RunStory:
    settings, titles = ExperimentSettings.of(run.info), ["Tested on", "Model"]
    every = [
        Appraisal.of(trial.model, trial, metrics["directions"][trial.condition], settings)
        for trial in settings.trials
    ]
    across = [each for each in every if not each.trial.in_library]
    judged = across or every
    lines = [
        each.line(each.trial.target + (" (its own)" if each.trial.in_library else ""), each.model)
        for each in sorted(every, key=lambda each: each.trial.in_library)
    ]
    caption = f"On the classes that are shared under the mapping {metrics['mapping']}."
    caption = caption if across else ""
    verdicts: list[str | Findings] = [_tally(across)] if len(across) > 1 else []
    verdicts += map(_findings, judged)
    verdicts += settings.caveats
    if settings.left_out:
        verdicts.append(Findings("Left out:", settings.left_out))

    def details() -> list[Block]:
        ranked = [each for each in every if each.scores["is_classification"]]
        return [
            *([_matrix_figure(ranked)] if len(ranked) > 1 else []),
            *confusion_blocks(judged),
            _destination_table(judged),
            *pairing_blocks(across),
            *part_blocks(judged),
            Heading("Every score"),
            level_table("transfer", f"By segment. {caption}", titles, lines, "by_segment"),
            level_table("by-recording", f"By recording. {caption}", titles, lines, "by_recording"),
            *restricted_blocks(across),
            _coverage_table(judged),
            *curve_blocks(judged),
        ]

    table = verdict_table("verdicts", caption, titles, lines)
    if len(every) == 1:
        return RunStory(every[0].task, every[0].model, verdicts, table, details, judged)
    libraries = dict.fromkeys(n for each in every for n in (each.trial.source, each.trial.target))
    task = f"{listed(list(libraries))} across libraries, {settings.protocol.title}"
    return RunStory(task, run.info.model_name, verdicts, table, details, judged)
