"""What a ship run stores under "settings". A field at its default is left out."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.errors import validating
from uabench_hf.store.run_folder import RunFolder, RunInfo
from uabench_hf.tasks.classification.protocol import EVERY_SEGMENT, Protocol
from uabench_hf.tasks.classification.trial import Trial


class ShipSettings(BaseModel):
    """A model family's own settings, such as a recipe, are stored beside these."""

    @classmethod
    def of(cls, info: RunInfo) -> Self:
        with validating("run.json, under settings,"):
            return cls.model_validate(info.settings)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class ExperimentSettings(ShipSettings):
    """Of `train`, `assess`, `transfer` and `adapt` alike."""

    front_end: dict[str, Any]
    trials: list[Trial]
    protocol: Protocol = Protocol()
    label_map: LabelMap | None = None
    """The classes of the run's own model, if other configs can be mapped to them."""
    model_folder: str | None = None
    """Of the model that stands for the run."""
    augmentations: dict[str, str] = {}
    """The version of each, in the order in which they apply."""
    augmented_copies: int = 0
    augmented_elsewhere: dict[str, list[str]] = {}
    """For each model of another run that had augmentations, their names."""
    own_controls: dict[str, str] = {}
    """The version of each control that is a user's function."""
    window_s: float | None = None
    mapping: str | None = None
    shared_classes: dict[str, dict[str, str]] = {}
    """In an adaptation: by config, the class that the mapping gave each label."""
    others: dict[str, dict[str, Any]] = {}
    """The identity of each model that an assessment took from another run."""
    penalty_weights: dict[str, float] = {}
    segment_step: int = 1
    """Above 1, only one in so many segments of each recording was used."""
    self_reported: bool = False
    """Whether the predictions came in a sheet, so that nobody checked what the model trained on."""
    may_leak: bool = False
    """Whether recordings of unknown vessel or day were held out as groups of their own."""
    counts: dict[str, dict[str, int]] = {}
    """Segments by part (train, validation, test) and class."""
    caveats: list[str] = []
    left_out: list[str] = []
    """Why each direction of a transfer that has no trial has none."""
    target_caveats: dict[str, list[str]] = {}
    """In a transfer: by target, the caveats that hold for its trials alone."""

    @classmethod
    def in_folder(cls, path: Path, kind: str) -> Self | None:
        """Return those of the run that a command is about to resume, if there is one."""
        info = RunFolder(path).info if (path / "run.json").is_file() else None
        return cls.of(info) if info and info.kind == kind else None

    @property
    def title(self) -> str:
        """Name the classes and the protocol."""
        classes = self.label_map and self.label_map.name
        return f"classes {classes}, {self.protocol.title}" if classes else self.protocol.title

    @property
    def joined_classes(self) -> dict[str, list[str]]:
        """The labels of each class that is not simply the label of its name."""
        label_map = self.label_map or LabelMap(configs=[])
        members = {name: label_map.members(name) for name in label_map.classes}
        return {name: labels for name, labels in members.items() if labels != [name]}

    @property
    def is_adapted(self) -> bool:
        """Whether `--adapt` was given. In an adaptation, that is one method among others."""
        return any(each.adapts and each.method is None for each in self.trials)

    def augmentations_of(self, trial: Trial) -> list[str]:
        """Name those that the trial's model was trained with, in this run or in its own."""
        own = [] if trial.model in self.others else list(self.augmentations)
        return self.augmented_elsewhere.get(trial.model, own)

    def protocol_of(self, trial: Trial) -> Protocol:
        """In a model's own library, a transfer keeps to the frozen test split."""
        is_frozen = trial.in_library and self.protocol.split == EVERY_SEGMENT
        return Protocol() if is_frozen else self.protocol

    @property
    def seeds(self) -> list[int]:
        return list({each.seed: None for each in self.trials if each.seed is not None})


class GeometrySettings(ShipSettings):
    front_end: dict[str, Any]
    seed: int
    segments_per_class: int
    mapping: str
    classes: dict[str, list[str]]
    shared: dict[str, dict[str, str]]
