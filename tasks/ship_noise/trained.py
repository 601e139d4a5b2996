"""Finding the model that a path names: a run folder, or one model's folder inside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import file_sha256
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.card import WEIGHTS_FILE, ClassifierCard, read_card
from uabench_hf.model_adapters.registry import load_saved
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

MAX_MODELS = 32


def seed_condition(seed: int, method: str | None = None) -> str:
    """Name one trained model's rows, and its folder inside the run."""
    return f"seed-{seed}" if method is None else f"{method}-seed-{seed}"


def model_title(info: RunInfo) -> str:
    """Return a run's name for its model, without those of its configs."""
    label_map = ExperimentSettings.of(info).label_map
    return info.model_name.removeprefix(f"{label_map.title if label_map else info.config} ")


@dataclass(frozen=True)
class TrainedModel:
    run: RunFolder
    folder: Path
    card: ClassifierCard

    @classmethod
    def at(cls, path: Path) -> "TrainedModel":
        """Open a model's folder, or a run's own model: its first seed's, or the assessed one."""
        if (path / WEIGHTS_FILE).is_file():
            run, folder = RunFolder(path.resolve().parent), path
        else:
            run = RunFolder(path)
            folder = path / _default_folder(run)
        if not (folder / WEIGHTS_FILE).is_file():
            if run.info.execution.get("saves_models") is False:
                raise UABenchError(
                    f"{path} has scores but no model, since {model_title(run.info)} lacks "
                    "save(folder) or load(folder). Add both, and train again."
                )
            raise UABenchError(
                f"{path} has no finished model. Repeat the command that made it: it goes on "
                "from where it stopped, or says why there is none."
            )
        return cls(run, folder, read_card(folder))

    @cached_property
    def settings(self) -> ExperimentSettings:
        return ExperimentSettings.of(self.run.info)

    @property
    def front_end(self) -> FrontEnd:
        return FrontEnd.from_stored(self.card.front_end, f"the model {self.folder}")

    @property
    def label_map(self) -> LabelMap:
        if self.settings.label_map is None:
            raise UABenchError(
                f"{self.folder} knows only shared classes. Give a run of `uabench ships train`."
            )
        return self.settings.label_map

    @property
    def training_data(self) -> list[RunData]:
        """The configs that it learnt from. An assessment also lists those of other models."""
        label_map = self.settings.label_map
        own = (d for d in self.run.info.all_data if not label_map or label_map.class_of(d.config))
        return [RunData(**data.model_dump()) for data in own]

    @property
    def channel(self) -> int | None:
        """The channel that its training audio was imported from, if not the mean of all."""
        label_map = self.settings.label_map
        channels = {config.channel for config in label_map.configs} if label_map else set()
        return channels.pop() if len(channels) == 1 else None

    def identity(self) -> dict[str, Any]:
        info = self.run.info
        return info.model | {
            "trained_on": {"config": info.config, "digest": info.digest},
            "checkpoint": self.folder.name,
            "weights_sha256": file_sha256(self.folder / WEIGHTS_FILE),
        }

    def load(self, named: Sequence[KnownClassifier] = ()) -> KnownClassifier:
        """Any class of the user's that it needs must be among the models `named`."""
        _ = self.front_end  # refuses features that this release does not compute
        return load_saved(self.folder, named)


def _default_folder(run: RunFolder) -> str:
    if run.info.kind == kinds.ADAPT:
        saved = sorted(path.parent for path in run.path.glob(f"*/{WEIGHTS_FILE}"))
        example = f", such as {saved[0]}" if saved else ""
        raise UABenchError(f"{run.path} holds several models. Name one's folder{example}.")
    has_one = run.info.kind in (kinds.TRAIN, kinds.ASSESS)
    if not has_one or not (folder := ExperimentSettings.of(run.info).model_folder):
        raise UABenchError(
            f"{run.path} holds no model. `uabench ships train` and `uabench ships assess` make one."
        )
    return Path(folder).name


def augmentations_by_model(models: Mapping[str, TrainedModel]) -> dict[str, list[str]]:
    return {name: own for name, each in models.items() if (own := [*each.settings.augmentations])}


def open_models(paths: Sequence[Path]) -> dict[str, TrainedModel]:
    """Open trained models, each under a name of its own."""
    models = list({model.folder.resolve(): model for model in map(TrainedModel.at, paths)}.values())
    check_limit("The number of models", len(models), MAX_MODELS, "models")
    named: dict[str, TrainedModel] = {}
    for model in models:
        name = model.run.info.model_name
        if sum(other.run.info.model_name == name for other in models) > 1:
            name = f"{name} ({model.run.path.resolve().name}/{model.folder.name})"
        named[name if name not in named else f"{name} {len(named) + 1}"] = model
    return named
