"""Finding the model that a path names: a run folder, or one model's folder inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import file_sha256
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.card import WEIGHTS_FILE, ClassifierCard, read_card
from uabench_hf.model_adapters.registry import load_saved
from uabench_hf.store.run_folder import RunFolder, RunInfo
from uabench_hf.tasks.classification.rows import Answer
from uabench_hf.tasks.classification.segments import check_front_end
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.jobs import best_answers
from uabench_hf.tasks.ship_noise.label_sets import LabelSet
from uabench_hf.tasks.ship_noise.settings import Settings

MAX_MODELS = 32


def seed_condition(seed: int, method: str | None = None) -> str:
    """Name one trained model's rows, and its folder inside the run."""
    return f"seed-{seed}" if method is None else f"{method}-seed-{seed}"


def control_condition(condition: str, control: str) -> str:
    return f"{condition}/{control}"


def model_title(info: RunInfo) -> str:
    """Return a run's name for its model, without the config's."""
    return info.model_name.removeprefix(f"{info.config} ")


class _ModelSettings(Settings):
    """What says which models a run holds, whatever its kind."""

    taxonomy: LabelSet | None = None
    seeds: tuple[int, ...] = ()
    methods: tuple[str, ...] = ()
    self_reported: bool = False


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
        card = read_card(folder)
        check_front_end(card.front_end, f"the model {folder}")
        return cls(run, folder, card)

    @property
    def label_set(self) -> LabelSet:
        label_set = _ModelSettings.of(self.run.info).taxonomy
        if label_set is None:
            raise UABenchError(
                f"{self.folder} knows only shared classes. Give a run of `uabench ships train`."
            )
        return label_set

    @property
    def channel(self) -> int | None:
        """The channel that its training audio was imported from, if not the mean of all."""
        label_set = _ModelSettings.of(self.run.info).taxonomy
        return label_set.settings.get("channel") if label_set else None

    def identity(self) -> dict[str, Any]:
        info = self.run.info
        return info.model | {
            "trained_on": {"config": info.config, "digest": info.digest},
            "checkpoint": self.folder.name,
            "weights_sha256": file_sha256(self.folder / WEIGHTS_FILE),
        }

    def load(self, named: Sequence[KnownClassifier] = ()) -> KnownClassifier:
        """Any class of the user's that it needs must be among the models `named`."""
        return load_saved(self.folder, named)


def _default_folder(run: RunFolder) -> str:
    settings = _ModelSettings.of(run.info)
    if settings.methods and settings.seeds:
        example = run.path / seed_condition(settings.seeds[0], settings.methods[0])
        raise UABenchError(f"{run.path} holds several models. Name one, such as {example}.")
    if settings.taxonomy is None or settings.self_reported:
        raise UABenchError(
            f"{run.path} holds no model. `uabench ships train` and `uabench ships assess` make one."
        )
    return (
        seed_condition(settings.seeds[0]) if settings.seeds else str(run.info.model.get("family"))
    )


def open_sources(paths: Sequence[Path]) -> dict[str, TrainedModel]:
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


def mapped_answers(scores: Floats, classes: Sequence[str], direction: Direction) -> list[Answer]:
    """Return each row's best class and score, and its best class among the mapped ones."""
    mapped = [at for at, name in enumerate(classes) if name in direction.mapped_source_classes]
    answers = best_answers(scores, classes)
    restricts = bool(mapped) and not direction.in_library
    for answer, row in zip(answers, scores, strict=True):
        answer["restricted"] = classes[mapped[row[mapped].argmax()]] if restricts else None
    return answers
