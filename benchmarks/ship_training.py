"""Training speed against a bare forward-and-backward loop, on ResNet-18 with batches of 64.

    python -m benchmarks.ship_training

The bare loop reuses one tensor and takes no optimiser step. Training also reads features from a
file, standardises and masks them, steps AdamW, checks the loss and keeps the best weights. The
variants take turns, and are timed in CPU seconds over all threads.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from uabench_hf.model_adapters.classifiers.card import ClassifierCard
from uabench_hf.model_adapters.classifiers.resnet.batches import FEATURE_SHAPE
from uabench_hf.model_adapters.classifiers.resnet.network import build_resnet
from uabench_hf.model_adapters.classifiers.resnet.recipes import resolve_recipe
from uabench_hf.model_adapters.classifiers.resnet.training import TrainingPlan, train_network
from uabench_hf.model_adapters.encoders.base import Values

CLASSES, BATCH, BATCHES, ROUNDS = 15, 64, 3, 3
SEGMENTS = BATCH * BATCHES


def main(scratch: Path) -> None:
    features = np.memmap(scratch / "features", "<f4", "w+", shape=(SEGMENTS, *FEATURE_SHAPE))
    features[:] = np.random.default_rng(0).normal(size=features.shape)
    card = ClassifierCard(
        family="resnet",
        classes=list(map(str, range(CLASSES))),
        front_end={},
        remove_dc=False,
        mean_spectrum_db=[],
    )
    network = build_resnet(CLASSES, None)
    inputs, labels = torch.tensor(features[:BATCH]), torch.arange(BATCH) % CLASSES

    def bare(batches: int = BATCHES) -> None:
        network.train()
        for _ in range(batches):
            torch.nn.functional.cross_entropy(network(inputs)[0], labels).backward()
            network.zero_grad()

    def training(validation_segments: int) -> Callable[[], object]:
        train, validation = (
            (Values([features.reshape(SEGMENTS, -1)], np.arange(count)), np.arange(count) % CLASSES)
            for count in (SEGMENTS, validation_segments)
        )
        plan = TrainingPlan(*train, *validation, resolve_recipe("tuned-sqrt", epochs=1), seed=42)
        return lambda: train_network(network, card, plan, None, "benchmark")

    variants = {
        "bare forward and backward": bare,
        "training": training(1),
        "training and validation at 70/15": training(round(SEGMENTS * 15 / 70)),
    }
    bare(1)
    seconds = dict.fromkeys(variants, 0.0)
    for _ in range(ROUNDS):
        for name, variant in variants.items():
            start = time.process_time()
            variant()
            seconds[name] += time.process_time() - start
    print(f"{torch.get_num_threads()} thread(s)")
    for name, spent in seconds.items():
        share = seconds["bare forward and backward"] / spent
        print(f"{name}: {ROUNDS * SEGMENTS / spent:.1f} segments a CPU second, {share:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
