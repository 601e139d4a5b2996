"""The ResNet as a classifier of clips."""

import copy
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from tqdm import tqdm

from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.arrays import Audio, Floats
from uabench_hf.console import format_bytes, note
from uabench_hf.errors import UABenchError
from uabench_hf.files import check_free_space, write_json
from uabench_hf.model import Examples
from uabench_hf.model_adapters.checkpoints import portable
from uabench_hf.model_adapters.classifiers.base import Description, KnownClassifier
from uabench_hf.model_adapters.classifiers.card import ClassifierCard, read_card
from uabench_hf.model_adapters.classifiers.resnet import losses, network, training
from uabench_hf.model_adapters.classifiers.resnet.batches import (
    FEATURE_SHAPE,
    LogMelEncoder,
    as_spectrograms,
    feature_statistics,
)
from uabench_hf.model_adapters.classifiers.resnet.history import HISTORY_FILE, History
from uabench_hf.model_adapters.classifiers.resnet.recipes import Recipe
from uabench_hf.model_adapters.devices import default_device
from uabench_hf.model_adapters.encoders.base import value_blocks, values_of

CHECKPOINT_FILE = "checkpoint.safetensors"

_DISTANCES = {"coral": losses.coral, "mmd": losses.multi_kernel_mmd}
_INFERENCE_COST = 0.3  # of a training pass
_CHECKPOINT_COPIES = 8  # weights, two moments and the best weights, old file and new


@dataclass(frozen=True)
class _Adaptation:
    target_clips: Sequence[Audio]
    method: str
    weight: float


class ResNetClassifier(KnownClassifier):
    family = "resnet"
    needs_validation = True
    is_distributed = True

    def __init__(self, recipe: Recipe, backbone: str | None, remove_dc: bool) -> None:
        self.recipe, self.backbone, self.remove_dc = recipe, backbone, remove_dc
        self.history: History | None = None
        self._workspace: Path | None = None
        self._adaptation: _Adaptation | None = None

    def describe(self, classes: int) -> Description:
        start = network.build_resnet(classes, self.backbone)
        parameters = sum(parameter.numel() for parameter in start.parameters())
        identity = {"family": self.family, "parameters": parameters, "backbone": None}
        if self.backbone is not None:
            digest = hashlib.sha256()
            for tensor in portable(dict(start.resnet.named_parameters())).values():
                digest.update(tensor.numpy().data)
            is_folder = Path(self.backbone).is_dir()  # its path stays out of what may be published
            name = Path(self.backbone).resolve().name if is_folder else self.backbone
            identity |= {"backbone": name, "backbone_sha256": digest.hexdigest()}
        settings = {
            "recipe": self.recipe.stored(),
            "remove_dc": self.remove_dc,
            "selection": "validation accuracy, then validation loss",
        }
        return Description(self.recipe.name, identity, settings)

    def execution(self) -> dict[str, Any]:
        with training.resnet_accelerator() as used:
            return {"device": used.device.type, "mixed_precision": used.mixed_precision}

    def unfitted(self, workspace: Path | None = None) -> Self:
        fresh = copy.copy(self)
        fresh._workspace = workspace
        return fresh

    def adapted(self, target_clips: Sequence[Audio], method: str, weight: float) -> Self:
        """Return a copy whose training also pulls its embeddings towards unlabelled clips."""
        fresh = copy.copy(self)
        fresh._adaptation = _Adaptation(target_clips, method, weight)
        return fresh

    def announce_costs(self, sizes: Sequence[tuple[int, int]], classes: int, out: Path) -> None:
        trial = network.build_resnet(classes, self.backbone)
        model_bytes = 4 * sum(parameter.numel() for parameter in trial.parameters())
        run_bytes = (len(sizes) + _CHECKPOINT_COPIES) * model_bytes
        most = (self.recipe.epoch_batches or math.inf) * self.recipe.batch_size
        passes = sum(min(train, most) + _INFERENCE_COST * held_out for train, held_out in sizes)
        epoch_s = passes * training.seconds_per_segment(trial, self.recipe, FEATURE_SHAPE)
        note(
            f"Estimate for {len(sizes)} model(s) of {self.recipe.epochs} epochs on "
            f"{self.execution()['device']}: {tqdm.format_interval(self.recipe.epochs * epoch_s)}, "
            f"less if training stops early. Disk: up to {format_bytes(run_bytes)} in {out}."
        )
        check_free_space(out, run_bytes, "the models and their checkpoint")

    def fit(self, train: Examples, validation: Examples, seed: int) -> None:
        if not len(validation):
            raise UABenchError(
                "The ResNet chooses its epoch on validation groups, and there are too few groups "
                "to spare one. Use --model quick, or import more recordings."
            )
        encoder = LogMelEncoder(self.remove_dc)
        features = values_of(train.clips, encoder)
        mean_db, deviation_db, spectrum_db = feature_statistics(features, seed)
        if deviation_db < 1e-3:
            raise UABenchError("The training audio is silent.")
        self.card = ClassifierCard(
            family=self.family,
            classes=list(train.classes),
            front_end=FRONT_END,
            remove_dc=self.remove_dc,
            mean_db=mean_db,
            deviation_db=deviation_db,
            mean_spectrum_db=spectrum_db,
        )
        alignment = None
        if towards := self._adaptation:
            target = values_of(towards.target_clips, encoder)
            alignment = training.Alignment(target, _DISTANCES[towards.method], towards.weight)
        plan = training.TrainingPlan(
            train_features=features,
            train_labels=train.labels,
            validation_features=values_of(validation.clips, encoder),
            validation_labels=validation.labels,
            recipe=self.recipe,
            seed=seed,
            alignment=alignment,
        )
        torch.manual_seed(seed)
        self.network = network.build_resnet(len(train.classes), self.backbone)
        checkpoint = self._workspace and self._workspace / CHECKPOINT_FILE
        name = self._workspace.name if self._workspace else self.family
        done = training.train_network(self.network, self.card, plan, checkpoint, name)
        self.history = History(best_epoch=done.best_epoch, epochs=done.epochs)

    def scores(self, clips: Sequence[Audio]) -> Floats:
        blocks = map(as_spectrograms, value_blocks(clips, LogMelEncoder(self.card.remove_dc)))
        return np.concatenate(
            [network.probabilities(self.network, self.card.standardise(each)) for each in blocks]
        )

    def save(self, folder: Path) -> None:
        if self.history:
            write_json(folder / HISTORY_FILE, self.history.model_dump())
        network.save_network(self.network, self.card, folder)
        for leftover in folder.glob(f"*{CHECKPOINT_FILE}"):  # torn copies too
            leftover.unlink()
        self.load(folder)  # so that the scores are those of the file, not of mixed precision

    def load(self, folder: Path) -> None:
        self.card = read_card(folder)
        self.network = network.load_network(folder, len(self.card.classes)).to(default_device())
