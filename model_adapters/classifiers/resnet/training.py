"""The training loop, on accelerate: a CPU, a mixed-precision GPU, or several processes."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import Tensor

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Floats, Ints
from uabench_hf.console import note, progress
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.checkpoints import CheckpointFile, portable
from uabench_hf.model_adapters.classifiers.card import ClassifierCard
from uabench_hf.model_adapters.classifiers.resnet.batches import (
    as_spectrograms,
    epoch_batches,
    spec_augment,
)
from uabench_hf.model_adapters.classifiers.resnet.history import Epoch, Progress
from uabench_hf.model_adapters.classifiers.resnet.losses import weighted_cross_entropy
from uabench_hf.model_adapters.classifiers.resnet.network import (
    ShipResNet,
    as_batch,
    probabilities,
)
from uabench_hf.model_adapters.classifiers.resnet.recipes import Recipe
from uabench_hf.model_adapters.devices import default_device, own_accelerator
from uabench_hf.model_adapters.encoders.base import Values
from uabench_hf.parallel import read_ahead

# A covariance needs two segments.
_FEWEST_PER_PROCESS = 2


@dataclass(frozen=True)
class Alignment:
    """A penalty on the distance between source and target embeddings. It holds no target label."""

    target: Values
    distance: Callable[[Tensor, Tensor], Tensor]
    weight: float


@dataclass(frozen=True)
class TrainingPlan:
    """What one network is trained on, and how. Features are flat log-mel spectrograms."""

    train_features: Values
    train_labels: Ints
    validation_features: Values
    validation_labels: Ints
    recipe: Recipe
    seed: int
    alignment: Alignment | None = None


def resnet_accelerator() -> AbstractContextManager[Accelerator]:
    precision = None  # whatever `accelerate launch` was told
    if default_device().type == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return own_accelerator(precision)


def new_optimizer(network: ShipResNet, recipe: Recipe) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )


def seconds_per_segment(network: ShipResNet, recipe: Recipe, shape: Sequence[int]) -> float:
    """Time forward and backward passes on a copy of the network, over all processes together."""
    with resnet_accelerator() as accelerator:
        trial = copy.deepcopy(network).to(accelerator.device).train()
        size = 8 if accelerator.device.type == "cpu" else recipe.batch_size
        batch = torch.ones(size, *shape, device=accelerator.device)
        for _ in range(2):  # the first pass pays for setting up
            start = time.perf_counter()
            with accelerator.autocast():
                logits = trial(batch)[0]
            logits.sum().backward()
            trial.classifier[1].bias.grad.cpu()  # waits for a GPU
        return (time.perf_counter() - start) / size / accelerator.num_processes


class _Trainer:
    def __init__(
        self,
        network: ShipResNet,
        card: ClassifierCard,
        plan: TrainingPlan,
        checkpoint: Path | None,
        accelerator: Accelerator,
    ) -> None:
        self.card, self.plan, self.accelerator = card, plan, accelerator
        self.rank, self.processes = accelerator.process_index, accelerator.num_processes
        self.fewest = _FEWEST_PER_PROCESS * self.processes
        if min(plan.recipe.batch_size, len(plan.train_labels)) < self.fewest:
            raise UABenchError(
                f"The batch and the training split need at least {self.fewest} segments, "
                f"{_FEWEST_PER_PROCESS} for each process."
            )
        self.bare_network = network.to(accelerator.device)
        optimizer = new_optimizer(network, plan.recipe)
        self.progress = Progress()
        self.best_weights: dict[str, Tensor] = {}
        self.checkpoint = checkpoint and CheckpointFile(checkpoint, optimizer, "optimizer/")
        if self.checkpoint and self.checkpoint.path.exists():
            self.progress = self.checkpoint.restore(Progress, self._load_weights)
            if accelerator.scaler is not None and self.progress.scaler:
                accelerator.scaler.load_state_dict(self.progress.scaler)
        self.network, self.optimizer = accelerator.prepare(network, optimizer)
        weights = plan.recipe.class_weights(np.bincount(plan.train_labels).tolist())
        self.class_weights = torch.tensor(weights, dtype=torch.float32, device=accelerator.device)

    def _load_weights(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        self.bare_network.load_state_dict(under("network/"))
        self.best_weights = under("best/")

    def _inputs(self, features: Values, positions: Ints, *key: object) -> Floats:
        inputs = self.card.standardise(as_spectrograms(features.take(positions).read()))
        if self.plan.recipe.spec_augment:
            for segment, position in zip(inputs, positions.tolist(), strict=True):
                spec_augment(segment, Draws(self.plan.seed, "masks", *key, position))
        return inputs

    def _load(self, batch: Ints, epoch: int, step: int) -> tuple[Floats, Ints]:
        """Return this process's share of a batch, followed by as many target segments if any."""
        plan, own = self.plan, slice(self.rank, None, self.processes)
        inputs = self._inputs(plan.train_features, batch[own], epoch)
        if plan.alignment is not None:
            target = plan.alignment.target
            drawn = Draws(plan.seed, "target", epoch, step).uniforms(len(batch)) * len(target)
            unlabelled = self._inputs(target, drawn.astype(np.int64)[own], "target", epoch, step)
            inputs = np.concatenate([inputs, unlabelled])
        return inputs, plan.train_labels[batch[own]]

    def _step(self, inputs: Floats, labels: Ints, batch_size: int, learning_rate: float) -> float:
        device, own = self.accelerator.device, len(labels)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        logits, embeddings = self.network(as_batch(inputs, device))
        truth = torch.from_numpy(labels).to(device)
        loss = weighted_cross_entropy(logits[:own], truth, self.class_weights)
        if (alignment := self.plan.alignment) is not None:
            loss = loss + alignment.weight * alignment.distance(embeddings[:own], embeddings[own:])
        # Gradients are averaged over processes, whose shares of a batch can differ in size.
        loss = loss * (own * self.processes / batch_size)
        self.accelerator.backward(loss)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return self._finite(self.accelerator.reduce(loss.detach(), "mean").item(), "training")

    def _finite(self, loss: float, split: str) -> float:
        if not math.isfinite(loss):
            raise UABenchError(
                f"The {split} loss is {loss} in epoch {len(self.progress.epochs) + 1}, so "
                "training has diverged. Try a --learning-rate below "
                f"{self.plan.recipe.learning_rate:g}, with another --out."
            )
        return loss

    def _validate(self) -> tuple[float, float]:
        """Return the accuracy and the unweighted loss."""
        for buffer in self.bare_network.buffers():
            broadcast(buffer)  # each process has just updated its own batch statistics
        own, count = slice(self.rank, None, self.processes), len(self.plan.validation_labels)
        labels, totals = self.plan.validation_labels[own], np.zeros(2, dtype=np.float32)
        if len(labels):
            blocks = map(as_spectrograms, self.plan.validation_features.take(own).blocks())
            scores = np.concatenate(
                [probabilities(self.bare_network, self.card.standardise(each)) for each in blocks]
            )
            right = scores[np.arange(len(labels)), labels]
            totals[:] = (scores.argmax(axis=1) == labels).sum(), -np.log(right + 1e-30).sum()
        summed = self.accelerator.reduce(torch.from_numpy(totals).to(self.accelerator.device))
        hits, loss = summed.tolist()
        return hits / count, self._finite(loss / count, "validation")

    def _save_if_due(self) -> None:
        if self.rank == 0 and self.checkpoint and self.checkpoint.is_due():
            if self.accelerator.scaler is not None:
                self.progress.scaler = self.accelerator.scaler.state_dict()
            parts = {"network": self.bare_network.state_dict(), "best": self.best_weights}
            tensors = {f"{part}/{k}": v for part, own in parts.items() for k, v in own.items()}
            self.checkpoint.save(tensors, self.progress)

    def train_epoch(self, name: str) -> Epoch:
        plan, recipe, done = self.plan, self.plan.recipe, self.progress
        epoch, count = len(done.epochs), len(plan.train_labels)
        batches = epoch_batches(count, recipe.batch_size, self.fewest, plan.seed, epoch)
        batches = batches[: recipe.epoch_batches]
        steps = range(done.step, len(batches))
        loaded = read_ahead(lambda step: self._load(batches[step], epoch, step), steps)
        if self.rank == 0:
            title = f"{name}, epoch {epoch + 1} of up to {recipe.epochs}"
            loaded = bar = progress(loaded, title, len(batches) - done.step, "batch")
            bar.leave = False
        self.network.train()
        for inputs, labels in loaded:
            elapsed = (epoch + done.step / len(batches)) / recipe.epochs
            learning_rate = recipe.learning_rate * (1 + math.cos(math.pi * elapsed)) / 2
            done.loss_sum += self._step(inputs, labels, len(batches[done.step]), learning_rate)
            done.step += 1
            self._save_if_due()
        accuracy, loss = self._validate()
        result = Epoch(
            training_loss=done.loss_sum / len(batches),
            validation_accuracy=accuracy,
            validation_loss=loss,
        )
        done.epochs.append(result)
        done.step, done.loss_sum = 0, 0.0
        if done.best_epoch == len(done.epochs):
            self.best_weights = portable(self.bare_network.state_dict())
        return result


def train_network(
    network: ShipResNet,
    card: ClassifierCard,
    plan: TrainingPlan,
    checkpoint: Path | None,
    name: str,
) -> Progress:
    """Train a network in place, from the checkpoint if there is one, and leave it at its best."""
    with resnet_accelerator() as accelerator:
        trainer = _Trainer(network, card, plan, checkpoint, accelerator)
        done, recipe, is_main = trainer.progress, plan.recipe, trainer.rank == 0
        if is_main and done.step:
            note(f"{name}: resuming in epoch {len(done.epochs) + 1}, after batch {done.step}.")
        while len(done.epochs) < recipe.epochs and done.epochs_without_gain < recipe.patience:
            epoch = trainer.train_epoch(name)
            if is_main:
                note(
                    f"{name}, epoch {len(done.epochs)}: training loss {epoch.training_loss:.4f}, "
                    f"validation accuracy {epoch.validation_accuracy:.4f}"
                )
        network.load_state_dict(trainer.best_weights)
        accelerator.free_memory()
    return done
