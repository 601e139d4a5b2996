"""The report section for a transfer run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from uabench_hf.report.heat_map import draw_heat_map
from uabench_hf.report.section import Block, Figure, Paragraph, Section, Table, decimal, with_best
from uabench_hf.report.ships.parts import (
    NOT_APPLICABLE,
    against_constant,
    class_cells,
    interval_note,
    score_text,
)
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.scores.metrics import scored
from uabench_hf.tasks.ship_noise.scores.transfer import DirectionScores, score_transfer
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

_DESTINATIONS_SHOWN = 3
_OUTCOMES = {"beats": "yes", "unclear": "not shown", "fails": "no"}
_FINDINGS = {"beats": "beats", "unclear": "is not shown to beat", "fails": "does not beat"}

Scores = DirectionScores


def _figures(each: Scores) -> str:
    return (
        f"On {each['evaluated']:,} test segments of {each['target']}, {each['model']} "
        f"{_FINDINGS[against_constant(each)]} the best constant: its accuracy is "
        f"{score_text(each['accuracy'])} against {decimal(each['chance'])}, and its macro-F1 "
        f"{decimal(each['macro_f1']['value'])} against {decimal(each['constant_macro_f1'])}."
    )


def _transfer_verdict(across: Sequence[Scores]) -> str:
    outcomes = [against_constant(each) for each in across]
    worked, unclear, total = outcomes.count("beats"), outcomes.count("unclear"), len(across)
    if worked == total:
        finding = "Transfer worked."
    elif worked:
        finding = "Transfer worked in some directions only."
    else:
        finding = "Transfer is not shown to work." if unclear else "Transfer did not work."
    if total == 1:
        return f"{finding} {_figures(across[0])}"
    return (
        f"{finding} Of {total} directions, accuracy is clearly above the best constant's in "
        f"{worked}, above it within what chance could give in {unclear}, and no higher in "
        f"{total - worked - unclear}."
    )


def _one_class_verdict(each: Scores) -> str:
    [name] = [name for name, scores in each["per_class"].items() if scores["support"]]
    return (
        f"{each['model']} on {each['target']} is no classification result, and is not ranked: "
        f"{name} is the only shared class that is tested, so always answering it would be "
        "perfect. Choose a mapping that shares more classes: --mapping wide, auto or a sheet."
    )


def _verdicts(across: Sequence[Scores], within: Sequence[Scores]) -> list[str]:
    if across:
        return [_transfer_verdict(across)]
    return [_figures(each) for each in within]


def _note(directions: Sequence[Scores]) -> str:
    return interval_note(own for each in directions for own in (each["accuracy"], each["macro_f1"]))


def _score_rows(
    directions: Sequence[Scores], last: Literal["unmapped_rate", "macro_f1_present"]
) -> list[list[str]]:
    return [
        [
            each["model"],
            each["target"],
            _OUTCOMES[against_constant(each)],
            f"{each['evaluated']:,}",
            score_text(each["accuracy"]),
            decimal(each["chance"]),
            score_text(each["macro_f1"]),
            decimal(each["constant_macro_f1"]),
            decimal(each[last]["value"]),
        ]
        for each in directions
    ]


def _across_tables(across: Sequence[Scores], columns: list[str], mapping: str) -> list[Block]:
    restricted_rows = [
        [
            each["model"],
            each["target"],
            decimal(each["coverage"]),
            f"{each['groups']:,}",
            *(
                score_text(each["restricted"][name]) if each["restricted"] else NOT_APPLICABLE
                for name in ("accuracy", "macro_f1")
            ),
            f"{decimal(each['random_accuracy'])} / {decimal(each['random_macro_f1'])}",
        ]
        for each in across
    ]
    tables = [
        Table(
            "ship-transfer",
            f"Transfer without adaptation, on the shared classes of the mapping {mapping}. A "
            "prediction outside them is unmapped, and an error. Chance is the majority class's "
            f"share. {_note(across)}",
            [*columns, "Unmapped"],
            _score_rows(across, "unmapped_rate"),
            label_columns=3,
            headline=True,
        ),
        Table(
            "ship-transfer-restricted",
            "The same segments, with each model restricted to its mapped classes. Coverage is the "
            "share of the target's test split that is evaluated.",
            [
                "Model",
                "Target",
                "Coverage",
                "Groups",
                "Accuracy",
                "Macro-F1",
                "Random: accuracy / F1",
            ],
            restricted_rows,
            label_columns=2,
            headline=True,
        ),
    ]
    # Models compete where they were scored on as many of one target's segments.
    contests = {
        (each["model"], each["target"]): (each["target"], each["evaluated"]) for each in across
    }
    ranked = ("Accuracy", "Macro-F1")
    return [
        with_best(
            table, lambda row, column: column in ranked and (column, contests[row[0], row[1]])
        )
        for table in tables
    ]


def _matrix_figure(directions: Sequence[Scores]) -> Figure:
    models = list(dict.fromkeys(each["model"] for each in directions))
    sources = [each["source"] for each in directions]
    found = [each["target"] for each in directions]
    targets = list(dict.fromkeys([name for name in sources if name in found] + found))
    by_pair = {(each["model"], each["target"]): each for each in directions}

    def matrix(of: Any) -> Any:
        cells = [[by_pair.get((model, target)) for target in targets] for model in models]
        return np.array([[np.nan if each is None else of(each) for each in row] for row in cells])

    def draw_panel(axes: Any, title: str, score: str, reference: str) -> Any:
        values = matrix(lambda each: each[score]["value"])
        gains = values - matrix(lambda each: each[reference])
        axes.set(title=title, xlabel="Tested on")
        return draw_heat_map(
            axes, gains, models, targets, lambda r, c: f"{values[r, c]:.2f}", (-1, 1), "RdBu"
        )

    def draw(canvas: Any) -> None:
        panels = canvas.subplots(1, 2, sharey=True)
        draw_panel(panels[0], "Accuracy", "accuracy", "chance")
        image = draw_panel(panels[1], "Macro-F1", "macro_f1", "constant_macro_f1")
        panels[0].set_ylabel("Model")
        canvas.colorbar(image, ax=panels, label="Score minus the constant's")

    caption = (
        "The transfer matrix: blue is above the best constant, and red below it. In its own "
        "library a model is scored on all classes, elsewhere on the shared ones."
    )
    return Figure("ship-transfer-matrix", caption, draw, (9.0, 2.2 + 0.5 * len(models)))


def _destination_text(counts: Mapping[str, int]) -> str:
    named = [f"{name} {count:,}" for name, count in list(counts.items())[:_DESTINATIONS_SHOWN]]
    others = sum(list(counts.values())[_DESTINATIONS_SHOWN:])
    return ", ".join([*named, f"others {others:,}"] if others else named)


def _detail_tables(directions: Sequence[Scores]) -> list[Table]:
    class_rows = [
        [each["model"], each["target"], name, *class_cells(scores), f"{confused[-1]:,}"]
        for each in directions
        for (name, scores), confused in zip(
            each["per_class"].items(), each["confusion"], strict=True
        )
    ]
    destination_rows = [
        [
            each["model"],
            each["target"],
            name,
            _destination_text(counts),
            f"{sum(counts.values()):,}",
        ]
        for each in directions
        for name, counts in each["destinations"].items()
    ]
    return [
        Table(
            "ship-transfer-classes",
            "Each evaluated class. Precision is n/a where a class was never predicted.",
            ["Model", "Target", "Class", "n", "Precision", "Recall", "F1", "Unmapped"],
            class_rows,
            label_columns=3,
        ),
        Table(
            "ship-transfer-destinations",
            "Where each target class's predictions went, mapped or not, in the source's words.",
            ["Model", "Target", "Class", "Predicted as", "n"],
            destination_rows,
            label_columns=4,
        ),
    ]


def transfer_section(run: RunFolder) -> Section:
    metrics, settings = scored(score_transfer, run), ExperimentSettings.of(run.info)
    every = list(metrics["directions"].values())
    directions = [each for each in every if each["is_classification"]]
    one_class = [each for each in every if not each["is_classification"]]
    across = [each for each in directions if each["source"] != each["target"]]
    within = [each for each in directions if each["source"] == each["target"]]
    columns = ["Model", "Target", "Beats the constant", "n", "Accuracy", "Chance", "Macro-F1"]
    columns.append("Constant's F1")
    blocks: list[Block] = [_matrix_figure(directions)] if len(directions) > 1 else []
    if across:
        blocks += _across_tables(across, columns, metrics["mapping"])
    if within:
        caption = f"Each model in its own library. {_note(within)}"
        rows = _score_rows(within, "macro_f1_present")
        columns = [*columns, "Macro-F1, present classes"]
        blocks.append(Table("ship-in-library", caption, columns, rows, 3, headline=True))
    notes = [f"Left out: {reason}" for reason in settings.left_out]
    by_class, destinations = _detail_tables([*(across or within), *one_class])
    blocks += [*map(Paragraph, notes), by_class, replace(destinations, headline=bool(one_class))]
    verdicts = [*map(_one_class_verdict, one_class), *_verdicts(across, within), *settings.caveats]
    return Section("Transfer between ship libraries", verdicts, blocks)
