"""Unsupervised domain adaptation on two libraries' shared classes, for the ResNet alone.

The target's training labels decide only which segments are of some shared class. Which class a
segment is of reaches the oracle alone, and no other method sees the target's validation split.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Protocol, runtime_checkable

from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.arrays import Audio
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.classification.clips import CachedClips
from uabench_hf.tasks.classification.segments import Segment, read_segments
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.leakage import count_among, fingerprints
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.folds import Partition
from uabench_hf.tasks.ship_noise.jobs import Job, run_jobs
from uabench_hf.tasks.ship_noise.label_sets import LabelSet, direction_between, mapping_title
from uabench_hf.tasks.ship_noise.settings import AdaptSettings
from uabench_hf.tasks.ship_noise.trained import seed_condition

METHODS = ("source-only", "coral", "mmd", "oracle")


@runtime_checkable
class Adaptable(Protocol):
    def adapted(
        self, target_clips: Sequence[Audio], method: str, weight: float
    ) -> KnownClassifier: ...


def _shared_direction(source: StoredConfig, target: StoredConfig, mapping: str) -> Direction:
    ends = LabelSet.of(source.info), LabelSet.of(target.info)
    if ends[0].is_same_corpus(ends[1]):
        raise UABenchError(
            f"Adaptation needs two libraries, and {ends[0].name} and {ends[1].name} are one."
        )
    trained_on = fingerprints(
        source, (each for each in read_segments(source) if each.split != "test")
    )
    if shared := count_among(fingerprints(target, read_segments(target, ["test"])), trained_on):
        raise UABenchError(
            f"{shared:,} test segments of {ends[1].name} come from recordings that {ends[0].name} "
            "trains on. Adaptation needs two libraries with no audio in common."
        )
    direction = direction_between("adapted", *ends, mapping)
    direction.check_shares_classes(at_least=2)
    return direction


def _shared_segments(config: StoredConfig, split: str, shared: Mapping[str, str]) -> list[Segment]:
    every = read_segments(config, [split])
    kept = [replace(each, label=shared[each.label]) for each in every if each.label in shared]
    if not kept:
        raise UABenchError(
            f"The {split} split of {config.info.name} has no segment of: {', '.join(shared)}."
        )
    return kept


def _training_partition(
    config: StoredConfig, shared: Mapping[str, str], test: Sequence[Segment]
) -> Partition:
    train, validation = (
        _shared_segments(config, split, shared) for split in ("train", "validation")
    )
    if missing := sorted(set(shared.values()) - {segment.label for segment in train}):
        raise UABenchError(
            f"{config.info.name} has no training segment of the shared class "
            f"{', '.join(missing)}. Import more of it, or leave it out with a --mapping sheet."
        )
    return Partition(train, validation, test)


def adapt(
    source: StoredConfig,
    target: StoredConfig,
    mapping: str,
    model: KnownClassifier,
    seeds: Sequence[int],
    methods: Sequence[str],
    penalty_weights: Mapping[str, float],
    out: Path,
) -> RunFolder:
    if not isinstance(model, Adaptable):
        raise UABenchError("Adaptation trains a network's embeddings, and takes only the ResNet.")
    if unknown := [name for name in methods if name not in METHODS]:
        raise unknown_name("method", unknown[0], METHODS)
    methods = [name for name in METHODS if name in methods or not methods]
    weights = {name: weight for name, weight in penalty_weights.items() if name in methods}
    if not all(0 <= weight < math.inf for weight in weights.values()):
        raise UABenchError("A penalty's weight must be finite, and 0 or more.")
    direction = _shared_direction(source, target, mapping)
    classes = direction.shared_classes
    from_source = {name: direction.source_shared[name] for name in direction.mapped_source_classes}
    from_target = {name: direction.target_shared[name] for name in direction.mapped_target_classes}
    test = _shared_segments(target, "test", from_target)
    unlabelled = CachedClips(target, _shared_segments(target, "train", from_target))
    on_source = _training_partition(source, from_source, test)
    on_target = _training_partition(target, from_target, test) if "oracle" in methods else on_source
    jobs = []
    for seed, method in product(seeds, methods):
        name = seed_condition(seed, method)
        own = model.adapted(unlabelled, method, weights[method]) if method in weights else model
        config, partition = (target, on_target) if method == "oracle" else (source, on_source)
        jobs.append(Job(own, name, seed, config, partition, classes, {name: None}, target))

    settings = AdaptSettings(
        front_end=FRONT_END,
        source=source.info.name,
        mapping=mapping_title(mapping),
        source_shared=from_source,
        target_shared=from_target,
        classes=classes,
        seeds=list(seeds),
        methods=methods,
        penalty_weights=weights,
    )
    processes, description = Processes.current(), model.describe(len(classes))
    info = RunInfo(
        **RunData.of(target.info).model_dump(),
        other_data=[RunData.of(source.info)],
        kind=kinds.ADAPT,
        model={"name": f"{source.info.name} to {target.info.name}", **description.identity},
        settings=description.settings | settings.stored(),
        expected_rows=len(jobs) * len(test),
        execution={"processes": processes.count, **model.execution()},
    )
    if processes.is_main:
        note(f"Source {source.summary()}\nTarget {target.summary()}")
    with processes.writing_run(out, info) as (run, attempt):
        run_jobs(jobs, run, attempt)
    return run
