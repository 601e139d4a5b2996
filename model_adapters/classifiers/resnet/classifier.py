"""The ResNet as a classifier of clips."""

import copy
import hashlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from tqdm import tqdm

from uabench_hf import defaults
from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio, Floats
from uabench_hf.console import format_bytes, note
from uabench_hf.errors import UABenchError
from uabench_hf.files import check_free_space, write_json
from uabench_hf.model import Examples
from uabench_hf.model_adapters.checkpoints import portable
from uabench_hf.model_adapters.classifiers.base import Description, KnownClassifier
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
from uabench_hf.model_adapters.encoders.base import (
    KnownEncoder,
    Values,
    embedded_batches,
    values_of,
)
from uabench_hf.model_adapters.encoders.clips import LazyClips
from uabench_hf.model_adapters.encoders.reframing import InPieces, to_paper

CHECKPOINT_FILE = "checkpoint.safetensors"

_DISTANCES = {"coral": losses.coral, "mmd": losses.multi_kernel_mmd}
_ADAPTING_CLIPS = 512
_INFERENCE_COST = 0.3  # of a training pass
_CHECKPOINT_COPIES = 8  # weights, two moments and the best weights, old file and new


@dataclass(frozen=True)
class _TargetAudio:
    target_clips: Sequence[Audio]
    method: str
    weight: float


class ResNetClassifier(KnownClassifier):
    family = "resnet"
    needs_validation = True
    is_distributed = True
    adaptation = "adabn"

    def __init__(self, recipe: Recipe, backbone: str | None, remove_dc: bool | None) -> None:
        """If `remove_dc` is None, the offset is kept only on the paper's libraries."""
        self.recipe, self.backbone, self._asked_remove_dc = recipe, backbone, remove_dc
        self._follows_paper = False
        self.history: History | None = None
        self._workspace: Path | None = None
        self._alignment: _TargetAudio | None = None

    @property
    def remove_dc(self) -> bool:
        if self._card is not None:
            return self.card.remove_dc or not (self._follows_paper or self.card.keeps_dc_elsewhere)
        return not self._follows_paper if self._asked_remove_dc is None else self._asked_remove_dc

    def for_audio(self, follows_paper: bool) -> Self:
        fresh = copy.copy(self)
        fresh._follows_paper = follows_paper
        return fresh

    def as_stored(self, settings: Mapping[str, Any]) -> Self:
        fresh = copy.copy(self)
        removes_by_default = self._asked_remove_dc is None and not self._follows_paper
        if removes_by_default and settings.get("remove_dc") is False:
            fresh._asked_remove_dc = False
        return fresh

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
        changed = dict(self.recipe.changes)
        if self.backbone != defaults.BACKBONE:
            changed["backbone"] = identity["backbone"] or "random"
        if self._asked_remove_dc is not None:
            changed["remove_dc"] = self._asked_remove_dc
        in_words = [f"{key}={value}" for key, value in changed.items()]
        return Description(self.recipe.name, identity, settings, in_words)

    def execution(self) -> dict[str, Any]:
        with training.resnet_accelerator() as used:
            return {"device": used.device.type, "mixed_precision": used.mixed_precision}

    def unfitted(self, workspace: Path | None = None) -> Self:
        fresh = copy.copy(self)
        fresh._workspace, fresh._card = workspace, None
        return fresh

    def aligned(self, target_clips: Sequence[Audio], method: str, weight: float) -> Self:
        """Return a copy whose training also pulls its embeddings towards unlabelled clips."""
        fresh = copy.copy(self)
        fresh._alignment = _TargetAudio(target_clips, method, weight)
        return fresh

    def announce_costs(self, sizes: Sequence[tuple[int, int]], classes: int, out: Path) -> None:
        trial = network.build_resnet(classes, self.backbone)
        model_bytes = 4 * sum(parameter.numel() for parameter in trial.parameters())
        run_bytes = (len(sizes) + _CHECKPOINT_COPIES) * model_bytes
        most = (self.recipe.epoch_batches or math.inf) * self.recipe.batch_size
        passes = sum(min(train, most) + _INFERENCE_COST * held_out for train, held_out in sizes)
        epoch_s = passes * training.seconds_per_segment(trial, self.recipe, FEATURE_SHAPE)
        models = "one model" if len(sizes) == 1 else f"{len(sizes)} models"
        note(
            f"Estimate for {models} of {self.recipe.epochs} epochs on "
            f"{self.execution()['device']}: {tqdm.format_interval(self.recipe.epochs * epoch_s)}, "
            f"less if training stops early. Disk: up to {format_bytes(run_bytes)} in {out}."
        )
        check_free_space(out, run_bytes, "the models and their checkpoint")

    def _encoder(self) -> tuple[KnownEncoder, int]:
        """Return the encoder of a clip's 3 s pieces, side by side, and their number."""
        encoder, reframing = LogMelEncoder(self.remove_dc), to_paper(self.front_end)
        if not reframing.changes(self.front_end):
            return encoder, 1
        pieces = InPieces(encoder, self.front_end, [reframing], averages=False)
        return pieces, reframing.count(self.front_end)

    def learn(self, train: Examples, validation: Examples, seed: int) -> None:
        if not len(validation):
            note("No group can be spared for validation, so the training clips choose the epoch.")
            validation = train
        asked = self._asked_remove_dc
        self.card.remove_dc = not self._follows_paper if asked is None else asked
        self.card.keeps_dc_elsewhere = asked is False
        encoder, pieces = self._encoder()

        def features_of(clips: Sequence[Audio]) -> Values:
            return values_of(clips, encoder).divided(pieces)

        features, card = features_of(train.clips), self.card
        card.mean_db, card.deviation_db, card.mean_spectrum_db = feature_statistics(features, seed)
        if card.deviation_db < 1e-3:
            raise UABenchError("The training audio is silent.")
        alignment = None
        if towards := self._alignment:
            target = features_of(towards.target_clips)
            alignment = training.Alignment(target, _DISTANCES[towards.method], towards.weight)
        plan = training.TrainingPlan(
            train_features=features,
            train_labels=np.repeat(train.labels, pieces),
            validation_features=features_of(validation.clips),
            validation_labels=np.repeat(validation.labels, pieces),
            recipe=self.recipe,
            seed=seed,
            alignment=alignment,
        )
        torch.manual_seed(seed)
        self.network = network.build_resnet(len(train.classes), self.backbone)
        checkpoint = self._workspace and self._workspace / CHECKPOINT_FILE
        name = self._workspace.name if self._workspace else self.family
        done = training.train_network(self.network, card, plan, checkpoint, name)
        self.history = History(best_epoch=done.best_epoch, epochs=done.epochs)

    def _inputs(self, clips: Sequence[Audio]) -> Iterator[Floats]:
        """Features are not cached here: they are large, and cost little beside the network."""
        encoder, pieces = self._encoder()
        for flat in embedded_batches(clips, encoder):
            yield self.card.standardise(as_spectrograms(flat.reshape(len(flat) * pieces, -1)))

    def scores(self, clips: Sequence[Audio]) -> Floats:
        by_piece = np.concatenate(
            [network.probabilities(self.network, each) for each in self._inputs(clips)]
        )
        return by_piece.reshape(len(clips), -1, by_piece.shape[1]).mean(axis=1)

    def adapt(self, clips: Sequence[Audio]) -> None:
        # Shuffled, since a batch from one recording would understate the variance.
        order = Draws("adabn").shuffled(range(len(clips)))[:_ADAPTING_CLIPS]
        batches = self._inputs(LazyClips(clips.__getitem__, order))
        self.network = network.with_batch_statistics(self.network, batches)

    def tensors(self, folder: Path) -> Mapping[str, Floats]:
        if self.history:
            write_json(folder / HISTORY_FILE, self.history.model_dump())
        return network.network_tensors(self.network, self.card.classes, folder)

    def save(self, folder: str | os.PathLike[str]) -> None:
        super().save(folder)
        for leftover in Path(folder).glob(f"*{CHECKPOINT_FILE}"):  # torn copies too
            leftover.unlink()
        self.load(folder)  # so that the scores are those of the file, not of mixed precision

    def restore(self, tensors: Mapping[str, Floats], folder: Path) -> None:
        loaded = network.load_network(tensors, len(self.card.classes), folder)
        self.network = loaded.to(default_device())
