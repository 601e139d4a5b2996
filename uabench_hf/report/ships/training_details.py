"""How one model was trained, and its scores by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from uabench_hf.arrays import Floats
from uabench_hf.errors import invalid_fields
from uabench_hf.model_adapters.classifiers.resnet.history import HISTORY_FILE, History
from uabench_hf.model_adapters.classifiers.resnet.recipes import Recipe, power_weights
from uabench_hf.report.section import Block, Figure, Paragraph, Table
from uabench_hf.report.ships.parts import NOT_APPLICABLE, class_cells
from uabench_hf.store.run_folder import RunFolder, RunInfo
from uabench_hf.tasks.ship_noise.scores.training import SeedScores
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings, ShipSettings


class _NetworkSettings(ShipSettings):
    recipe: Recipe | None = None
    remove_dc: bool = False
    selection: str = ""


def kept_epoch(run: RunFolder, folder: str) -> str:
    # A run can be passed on without its models, and under folds each has its own.
    path = run.path / folder / HISTORY_FILE
    if not path.exists() or any(run.path.glob(f"{folder}-fold-*")):
        return NOT_APPLICABLE
    try:
        history = History.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise invalid_fields(str(path), error) from None
    return f"{history.best_epoch} of {len(history.epochs)}"


def how_trained(info: RunInfo) -> str:
    settings, name = _NetworkSettings.of(info), info.model_name
    if encoders := info.model.get("encoders"):
        parts = [
            f"{each.get('name')}, layer {each['layer']}"
            if "layer" in each
            else str(each.get("name"))
            for each in encoders
        ]
        return f"{name}: ridge regression on the frozen values of {' and '.join(parts)}."
    if settings.recipe is None:
        return ""
    recipe = settings.recipe
    changes = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in recipe.changes.items())
    return (
        f"{name}: {info.model.get('parameters', 0):,} parameters, starting from "
        f"{info.model.get('backbone') or 'random weights'}; recipe {recipe.name}"
        f"{f', changed to {changes}' if changes else ''}; DC offset "
        f"{'removed' if settings.remove_dc else 'kept'}; checkpoint chosen by {settings.selection}."
    )


def _weights_figure(name: str, trained: Mapping[str, int], used: Floats) -> Figure:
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

    caption = f"{name}: class counts and their loss weights."
    return Figure("ship-class-weights", caption, draw, (8.0, 1.4 + 0.25 * len(sizes)))


def class_blocks(run: RunFolder, seed: str, scores: SeedScores) -> list[Block]:
    info, settings = run.info, ExperimentSettings.of(run.info)
    caption, columns = f"{info.model_name}, seed {seed}, by class.", ["Class"]
    rows = {name: [name] for name in scores["per_class"]}
    figures: list[Block] = []
    if settings.protocol.uses_frozen_split and not settings.self_reported:
        for part in ("train", "validation"):
            columns.append(part.capitalize())
            for name, row in rows.items():
                row.append(f"{settings.counts.get(part, {}).get(name, 0):,}")
        if recipe := _NetworkSettings.of(info).recipe:
            largest_first = sorted(settings.counts["train"].items(), key=lambda item: -item[1])
            trained = {name: count for name, count in largest_first if count}
            used = recipe.class_weights(list(trained.values()))
            weights = dict(zip(trained, used, strict=True))
            columns.append("Weight")
            for name, row in rows.items():
                row.append(f"{weights[name]:.4g}" if name in weights else "not trained")
            caption += f" The heaviest weighs {used.max() / used.min():,.1f} times the lightest."
            figures.append(_weights_figure(info.model_name, trained, used))
    if view := settings.label_map:
        merged = [name for name in view.classes if view.members(name) != [name]]
        caption += "".join(f" {name}: {', '.join(view.members(name))}." for name in merged)
    cells = [row + class_cells(scores["per_class"][name]) for name, row in rows.items()]
    table = Table("ship-classes", caption, [*columns, "Test", "Precision", "Recall", "F1"], cells)
    described = how_trained(info)
    return [*([Paragraph(described)] if described else []), table, *figures]
