"""The report on a model that was trained and tested on its own configs."""

from collections.abc import Iterator, Mapping

from uabench_hf.report.section import (
    Block,
    Heading,
    Table,
    p_value_text,
    percent,
    with_interval,
)
from uabench_hf.report.ships.confounds import confound_blocks, confound_warnings
from uabench_hf.report.ships.details import confusion_blocks, curve_blocks, part_blocks
from uabench_hf.report.ships.overview import RunStory
from uabench_hf.report.ships.tables import (
    LEVEL_COLUMNS,
    Line,
    intervals_note,
    level_cells,
    parts_of,
    verdict_table,
)
from uabench_hf.report.ships.training_details import seed_table, training_blocks
from uabench_hf.report.ships.verdicts import Appraisal
from uabench_hf.report.wording import difference_answer
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.controls import CONTROL_TITLES
from uabench_hf.tasks.ship_noise.scores.results import ControlScores, FullScores, TrainScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import model_title

_MOST_PRINTED_PARTS = 30


def _further_points(scores: FullScores, window_s: float | None) -> Iterator[str]:
    if windows := scores.get("by_window"):
        yield (
            f"It is right on {with_interval(windows['accuracy'])} percent of {windows['n']:,} "
            f"windows of {window_s:g} s."
        )
    for name, each in scores.get("controls", {}).items():
        right = percent(each["scores"]["accuracy"]["value"])
        loss = difference_answer(each["verdict"], "balanced accuracy by segment", scores["unit"])
        yield f"Under {name} it is right on {right} percent of segments. Is that a loss? {loss}"


def _headline_table(appraisal: Appraisal) -> Table:
    """Return the verdict's table, with each config, site or held-out group if they are few."""
    parts: list[Line] = []
    for kind, each in parts_of(appraisal.scores).items():
        if len(each) <= _MOST_PRINTED_PARTS and kind != "held-out recording":
            unit = kind.split()[-1]
            parts += [
                Line([f"{unit} {name.removeprefix(f'{unit} ')}"], own)
                for name, own in each.items()
                if not any(line.scores == own and name in line.labels[0] for line in parts)
            ]
    if not parts:
        return verdict_table("verdict", "", ["Model"], [appraisal.line(appraisal.model)])
    return verdict_table("verdict", "", ["Tested on"], [Line(["all"], appraisal.scores), *parts])


def _level_table(scores: FullScores, window_s: float | None) -> Table:
    levels = {"segment": scores["by_segment"], "recording": scores["by_recording"]}
    if "by_window" in scores:
        levels[f"{window_s:g} s window"] = scores["by_window"]
    rows = [[title, *level_cells(each)] for title, each in levels.items()]
    caption = (
        "Each score beside that of the best constant answer. Macro-F1 counts a class that is not "
        f"tested as zero. Guessing evenly gets {percent(scores['random_accuracy'])} for accuracy. "
        f"{intervals_note([Line([], scores)])}"
    )
    if "by_window" in scores:
        caption += " Windows overlap by half."
    return Table("scores", caption, ["By", *LEVEL_COLUMNS], rows)


def _control_blocks(scores: FullScores, controls: Mapping[str, ControlScores]) -> list[Block]:
    rows = [["none", with_interval(scores["balanced_accuracy"]), "", ""]]
    rows[0] += [with_interval(scores["accuracy"]), "", ""]
    for name, each in controls.items():
        rows.append([name])
        for score in ("balanced_accuracy", "accuracy"):
            loss = each["difference"][score]
            rows[-1] += [with_interval(each["scores"][score]), with_interval(loss, signed=True)]
            rows[-1].append(p_value_text(loss["p_value"]))
    meanings = (f"{name}: {CONTROL_TITLES.get(name, 'your own function')}." for name in controls)
    caption = (
        "The same model and segments with one thing changed. A loss is the original minus the "
        "control, in points, with a p-value that is not corrected for the number of controls. "
        f"{intervals_note([Line([], scores)])} {' '.join(meanings)}"
    )
    columns = ["Control", "Balanced accuracy", "Loss", "p"]
    columns += ["Accuracy", "Loss in accuracy", "p of accuracy"]
    return [Heading("Controls"), Table("controls", caption, columns, rows)] if controls else []


def training_story(run: RunFolder, metrics: TrainScores) -> RunStory:
    settings, scores = ExperimentSettings.of(run.info), metrics["overall"]
    own = Appraisal.of(model_title(run.info), settings.trials[0], scores, settings)
    cautions = [*confound_warnings(metrics["confounds"]), *settings.caveats]

    def details() -> list[Block]:
        return [
            *confusion_blocks([own]),
            *_control_blocks(scores, scores.get("controls", {})),
            *part_blocks([own]),
            Heading("Every score"),
            _level_table(scores, settings.window_s),
            seed_table(run, {own.model: (metrics, None)}),
            *confound_blocks(metrics["confounds"]),
            *curve_blocks([own]),
            *training_blocks(run),
        ]

    findings = own.findings(*_further_points(scores, settings.window_s), *cautions)
    return RunStory(own.task, own.model, [findings], _headline_table(own), details, [own])
