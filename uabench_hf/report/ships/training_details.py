"""How one model was trained, and what each seed scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.errors import validating
from uabench_hf.model_adapters.classifiers.resnet.history import HISTORY_FILE, History
from uabench_hf.model_adapters.classifiers.resnet.recipes import Recipe, power_weights
from uabench_hf.report.section import Block, Figure, Heading, Paragraph, Table, with_interval
from uabench_hf.report.ships.tables import NOT_APPLICABLE, spread_text
from uabench_hf.store.run_folder import RunFolder, RunInfo
from uabench_hf.tasks.ship_noise.scores.metrics import estimates_of
from uabench_hf.tasks.ship_noise.scores.results import SeedsScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings, ShipSettings
from uabench_hf.tasks.ship_noise.trained import seed_condition


class _NetworkSettings(ShipSettings):
    recipe: Recipe | None = None
    remove_dc: bool = False
    selection: str = ""


def _kept_epoch(run: RunFolder, folder: str) -> str:
    # A run can be passed on without its models, and under folds each has its own.
    path = run.path / folder / HISTORY_FILE
    if not path.exists() or any(run.path.glob(f"{folder}-fold-*")):
        return NOT_APPLICABLE
    with validating(str(path)):
        history = History.model_validate_json(path.read_bytes())
    return f"{history.best_epoch} of {len(history.epochs)}"


def _how_trained(info: RunInfo) -> str:
    settings = _NetworkSettings.of(info)
    if encoders := info.model.get("encoders"):
        parts = [
            f"{each.get('name')}, layer {each['layer']}"
            if "layer" in each
            else str(each.get("name"))
            for each in encoders
        ]
        return f"The model is a ridge regression on the frozen values of {' and '.join(parts)}."
    if settings.recipe is None:
        return ""
    recipe = settings.recipe
    changes = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in recipe.changes.items())
    return (
        f"The model has {info.model.get('parameters', 0):,} parameters, starting from "
        f"{info.model.get('backbone') or 'random weights'}; recipe {recipe.name}"
        f"{f', changed to {changes}' if changes else ''}; DC offset "
        f"{'removed' if settings.remove_dc else 'kept'}; checkpoint chosen by {settings.selection}."
    )


def _weights_figure(trained: Mapping[str, int], used: Floats) -> Figure:
    sizes = list(trained.values())

    def draw(canvas: Any) -> None:
        left, right = canvas.subplots(1, 2, sharey=True)
        places = np.arange(len(sizes))
        left.barh(places, sizes)
        left.set_yticks(places, list(trained))
        left.invert_yaxis()
        left.set_xlabel("Training segments")
        right.plot(power_weights(sizes, 1), places, "s", label="inverse frequency")
        right.plot(power_weights(sizes, 0.5), places, "^", label="square root")
        right.plot(used, places, "ko", markersize=11, fillstyle="none", label="used")
        right.set_xlabel("Loss weight")
        canvas.legend(loc="outside upper right", ncols=3)
        if sizes[0] > 30 * sizes[-1]:
            left.set_xscale("log")
            right.set_xscale("log")

    caption = "Class counts and their loss weights."
    return Figure("class-weights", caption, draw, (8.0, 1.4 + 0.25 * len(sizes)))


def _class_blocks(info: RunInfo, settings: ExperimentSettings) -> list[Block]:
    counts, label_map = settings.counts, settings.label_map
    if not (counts and label_map and settings.protocol.uses_frozen_split) or settings.self_reported:
        return []
    caption, columns = "Segments of each class, by split.", ["Class", *map(str.capitalize, counts)]
    rows = {
        name: [name, *(f"{own.get(name, 0):,}" for own in counts.values())]
        for name in label_map.classes
    }
    figures = []
    if recipe := _NetworkSettings.of(info).recipe:
        largest_first = sorted(counts["train"].items(), key=lambda item: -item[1])
        trained = {name: count for name, count in largest_first if count}
        used = recipe.class_weights(list(trained.values()))
        weights = dict(zip(trained, used, strict=True))
        columns.append("Loss weight")
        for name, row in rows.items():
            row.append(f"{weights[name]:.4g}" if name in weights else "not trained")
        caption += f" The heaviest weighs {used.max() / used.min():,.1f} times the lightest."
        figures.append(_weights_figure(trained, used))
    return [Table("training-classes", caption, columns, list(rows.values())), *figures]


def training_blocks(run: RunFolder) -> list[Block]:
    settings = ExperimentSettings.of(run.info)
    sentences = [_how_trained(run.info)]
    if settings.augmentations:
        sentences.append(
            f"It also learnt from {settings.augmented_copies} augmented copies of each training "
            f"segment, changed by {' and '.join(settings.augmentations)}."
        )
    if settings.is_adapted:
        sentences.append("Before each test it adapted to that site's audio, without its labels.")
    for name, labels in settings.joined_classes.items():
        sentences.append(f"The class {name} holds {', '.join(labels)}.")
    text = " ".join(filter(None, sentences))
    blocks = [*([Paragraph(text)] if text else []), *_class_blocks(run.info, settings)]
    return [Heading("How it was trained"), *blocks] if blocks else []


def seed_table(run: RunFolder, models: Mapping[str, tuple[SeedsScores, str | None]]) -> Table:
    """`models` has, under each name, its scores and its method of adaptation."""
    rows = []
    for name, (metrics, method) in models.items():
        for seed, scores in metrics["seeds"].items():
            epoch = _kept_epoch(run, seed_condition(int(seed), method))
            rows.append([name, seed, *map(with_interval, estimates_of(scores).values()), epoch])
        if (seeds := len(metrics["seeds"])) > 1:
            means = (spread_text(each, seeds) for each in metrics["over_seeds"].values())
            rows.append([name, "mean", *means, ""])
    caption = (
        "Each seed by segment, in percent, with 95% intervals. A mean over several has their "
        "population deviation."
    )
    columns = ["Model", "Seed", "Accuracy", "Balanced accuracy", "Macro-F1"]
    columns += ["Macro-F1, tested classes", "Epoch kept"]
    return Table("seeds", caption, columns, rows, 2)
