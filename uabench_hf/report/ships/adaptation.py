"""The report on adaptation from one library to another, without or with target labels."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from uabench_hf.report.section import (
    Block,
    Figure,
    Findings,
    Heading,
    Paragraph,
    Table,
    p_value_text,
    with_interval,
)
from uabench_hf.report.ships.details import confusion_blocks, curve_blocks
from uabench_hf.report.ships.overview import RunStory
from uabench_hf.report.ships.tables import (
    Line,
    ScoreLevel,
    level_tables,
    spread_text,
    verdict_table,
)
from uabench_hf.report.ships.training_details import seed_table, training_blocks
from uabench_hf.report.ships.verdicts import Appraisal, against_constant
from uabench_hf.report.wording import ANSWER_TITLES, counted, difference_answer
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.scores.adaptation import BOTH, ORACLE, SOURCE_ONLY, TARGET_ONLY
from uabench_hf.tasks.ship_noise.scores.compare import marks_of
from uabench_hf.tasks.ship_noise.scores.metrics import COMPARED_SCORE
from uabench_hf.tasks.ship_noise.scores.results import AdaptScores, Gain, ShotScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

ScoresByShots = Mapping[str, Mapping[str, ShotScores]]

_LEVELS: tuple[ScoreLevel, ...] = ("by_recording", "by_segment")
_TRAINED_ON = {SOURCE_ONLY: "the source", TARGET_ONLY: "those alone", BOTH: "those and the source"}
_SHOT_METHODS = (
    f"With shots, {SOURCE_ONLY} learns from the source, {TARGET_ONLY} from so many labelled "
    f"recordings of each of the target's classes, and {BOTH} from the two. All three are tested on "
    "the target's other recordings, and scores are means over the draws of those shots."
)


def _gain_answer(gain: Gain, unit: str) -> str:
    return difference_answer(gain["verdict"], "balanced accuracy by segment", unit)


def _method_findings(
    metrics: AdaptScores, appraisals: Mapping[str, Appraisal]
) -> Iterator[Findings]:
    for name, each in appraisals.items():
        further = []
        if gain := metrics["methods"][name].get("gain"):
            answer = _gain_answer(gain, each.scores["unit"])
            further.append(f"Is it better than {SOURCE_ONLY}? {answer}")
        if name == ORACLE:
            further.append("It is trained on the target's labels, so it is no competitor.")
        brief = each.findings() if name == SOURCE_ONLY else each.brief()
        yield Findings(brief.lead, [*brief.points, *further])


def _shot_findings(shots: ScoresByShots, task: str, model: str) -> Iterator[Findings]:
    for count, own in shots.items():
        lead = f"On {task}: {model}, with no labelled recording of the target."
        if count != "0":
            lead = (
                f"On {task}: {model}, with {counted(int(count), 'labelled recording')} of each of "
                f"the target's classes, over {counted(own[BOTH]['repeats'], 'draw')}."
            )
        points = [
            f"Trained on {_TRAINED_ON[name]}, does it beat a constant? {against_constant(each)}"
            for name, each in own.items()
            if count == "0" or name != SOURCE_ONLY
        ]
        if both := own.get(BOTH):
            answer = _gain_answer(both["gain"], both["unit"])
            points.append(f"Does adding them to the source help? {answer}")
        yield Findings(lead, points)


def _gain_blocks(gains: Mapping[tuple[str, str], Gain]) -> list[Block]:
    rows = [
        [
            *labels,
            with_interval(each["difference"][COMPARED_SCORE], signed=True),
            p_value_text(each["difference"][COMPARED_SCORE]["p_value"]),
            p_value_text(each["corrected_p_value"]),
            ANSWER_TITLES[each["verdict"]["answer"]],
        ]
        for labels, each in gains.items()
    ]
    caption = (
        f"Balanced accuracy by segment minus that of {SOURCE_ONLY} on the same segments, in "
        "points, with 95% intervals. Corrected p-values allow for all the rows, by Holm's method."
    )
    columns = ["Method", "Shots", "Gain", "p", "Corrected p", "Better?"]
    return [Table("gains", caption, columns, rows, 2)] if rows else []


def _shot_figure(shots: ScoresByShots, title: str) -> Figure:
    def draw(canvas: Any) -> None:
        places, panels = np.arange(len(shots)), canvas.subplots(1, 2, sharey=True)
        for axes, level in zip(panels, _LEVELS, strict=True):
            for at, method in enumerate((SOURCE_ONLY, TARGET_ONLY, BOTH)):
                # With no shots, "both" is the source alone, and there is no "target-only".
                first = None if method == TARGET_ONLY else shots["0"][SOURCE_ONLY]
                scores = [own.get(method, first) for own in shots.values()]
                ends = [
                    [each[level]["balanced_accuracy"][end] if each else None for each in scores]
                    for end in ("value", "low", "high")
                ]
                values, lows, highs = 100 * np.array(ends, float)
                shifted = places + 0.04 * (at - 1)
                axes.plot(shifted, values, f"{'osD'[at]}-", color=f"C{at}", label=method)
                axes.vlines(shifted, lows, highs, color=f"C{at}", alpha=0.6)
            constant = 100 * shots["0"][SOURCE_ONLY][level]["constant_balanced_accuracy"]
            axes.axhline(constant, linestyle=":", color="grey", label="constant")
            axes.set_xticks(places, list(shots))
            axes.set(title=level.replace("_", " ").capitalize(), ylim=(-2, 102))
            axes.set_xlabel("Labelled recordings of each class")
        panels[0].set_ylabel("Balanced accuracy (%)")
        canvas.suptitle(title, wrap=True)
        canvas.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)

    caption = (
        f"Score against the number of shots. {_SHOT_METHODS} Bars hold 95% intervals of the "
        "mean, which allow for the chance in both the tested recordings and the drawn ones."
    )
    return Figure("shots", caption, draw, (8.0, 4.2))


def _draw_table(shots: ScoresByShots) -> Table:
    rows = [
        [method, count, str(each["repeats"])]
        + [spread_text(each["over_draws"][level], each["repeats"]) for level in _LEVELS]
        for count, own in list(shots.items())[1:]
        for method, each in own.items()
    ]
    caption = (
        "How much the choice of recordings matters: balanced accuracy in percent, as the mean ± "
        "the deviation over the draws. The recordings that you label are one such draw."
    )
    columns = ["Method", "Shots", "Draws", "By recording", "By segment"]
    return Table("draws", caption, columns, rows, 2)


def adaptation_story(run: RunFolder, metrics: AdaptScores) -> RunStory:
    settings, methods, shots = ExperimentSettings.of(run.info), metrics["methods"], metrics["shots"]
    trial = settings.trials[0].but(adapts=False)
    direction = f"{trial.source} to {trial.target}"
    model = run.info.model_name.removeprefix(f"{direction}, ")
    if marks := marks_of(trial.but(model=model), settings):
        model += f" ({', '.join(marks)})"
    appraisals = {
        name: Appraisal(f"{direction}, frozen split", f"{model}, {name}", trial, own["overall"])
        for name, own in methods.items()
    }
    lines = [
        Line([name, "all" if name == ORACLE else "0"], each.scores, name != ORACLE)
        for name, each in appraisals.items()
    ]
    gains = {(name, "0"): own["gain"] for name, own in methods.items() if "gain" in own}
    verdicts: list[str | Findings] = [*_method_findings(metrics, appraisals)]
    caption = f"The classes are {', '.join(trial.classes)}."
    if weights := ", ".join(f"{name} {each:g}" for name, each in settings.penalty_weights.items()):
        caption += f" The hyperparameters are ours, not the paper's, with the weights {weights}."
    if shots:
        for count, own in shots.items():
            shown = "0, on all of the target" if methods and count == "0" else count
            lines += [Line([name, shown], each, count) for name, each in own.items()]
            gains |= {(name, count): each["gain"] for name, each in own.items() if "gain" in each}
        verdicts += _shot_findings(shots, direction, model)
        caption += f" {_SHOT_METHODS}"
    titles = ["Method", "Shots"]

    def details() -> list[Block]:
        blocks = _gain_blocks(gains)
        if shots:
            blocks = [_shot_figure(shots, f"{model} on {direction}"), *blocks, _draw_table(shots)]
        each = list(appraisals.values())
        blocks += [*confusion_blocks(each), Heading("Every score"), *level_tables(titles, lines)]
        if methods:
            blocks.append(seed_table(run, {name: (own, name) for name, own in methods.items()}))
        note = (
            "These models know only the shared classes, so their scores do not compare with those "
            "of a transfer run."
        )
        return [*blocks, Paragraph(note), *curve_blocks(each), *training_blocks(run)]

    table = verdict_table("adaptation", caption, titles, lines)
    competing = [each for name, each in appraisals.items() if name != ORACLE]
    return RunStory(direction, model, [*verdicts, *settings.caveats], table, details, competing)
