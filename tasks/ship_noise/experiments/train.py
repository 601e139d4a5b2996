"""The in-library experiment: a classifier fitted and tested on one config, once for each seed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.classification.clips import Change
from uabench_hf.tasks.classification.segments import SEGMENT_S, Segment, check_has_split
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.controls import changes_of, checked_controls
from uabench_hf.tasks.ship_noise.diagnostics.caveats import protocol_caveats
from uabench_hf.tasks.ship_noise.diagnostics.confounds import record_confounds
from uabench_hf.tasks.ship_noise.diagnostics.leakage import record_training_audio
from uabench_hf.tasks.ship_noise.diagnostics.novelty import record_novelty
from uabench_hf.tasks.ship_noise.folds import Partition, with_validation
from uabench_hf.tasks.ship_noise.jobs import Job, run_jobs
from uabench_hf.tasks.ship_noise.label_sets import LabelSet
from uabench_hf.tasks.ship_noise.protocol import Protocol
from uabench_hf.tasks.ship_noise.settings import TrainSettings, is_same_but_for
from uabench_hf.tasks.ship_noise.trained import control_condition, seed_condition


def checked_window(window_s: float | None) -> float | None:
    if window_s is not None and not (
        isinstance(window_s, int | float) and SEGMENT_S <= window_s < math.inf
    ):
        raise UABenchError(f"--window takes {SEGMENT_S:g} seconds or more, not {window_s!r}.")
    return None if window_s is None else float(window_s)


def class_counts(partition: Partition, classes: Sequence[str]) -> dict[str, dict[str, int]]:
    parts = {"train": partition.train, "validation": partition.validation, "test": partition.test}
    counted = {part: Counter(segment.label for segment in own) for part, own in parts.items()}
    return {part: {name: own[name] for name in classes} for part, own in counted.items()}


def _check_learnable(name: str, counts: dict[str, dict[str, int]]) -> None:
    learnable = [label for label, count in counts["train"].items() if count]
    if len(learnable) < 2:
        raise UABenchError(
            f"The training split of {name} holds only {learnable[0]}, and a classifier needs at "
            "least two classes. Import more recordings."
        )
    for label, tested in counts["test"].items():
        if label not in learnable and Processes.current().is_main:
            errors = f", and its {tested:,} test segments as errors" if tested else ""
            warn(
                f"{name} has no training segment of {label}, so the model can never answer it. "
                f"Its F1 counts as zero{errors}."
            )


def _jobs(
    config: StoredConfig,
    segments: Sequence[Segment],
    model: KnownClassifier,
    settings: TrainSettings,
) -> Iterator[Job]:
    protocol = settings.protocol
    for seed in settings.seeds:
        name = seed_condition(seed)
        conditions: dict[str, Change | None] = {name: None}
        for control, change in changes_of(settings.controls).items():
            conditions[control_condition(name, control)] = change
        partitions = protocol.partitions(config.info, segments, seed)
        if protocol.folds and model.can_save:  # a model of everything, for later use
            partitions.append(Partition(segments, [], []))
        for partition in partitions:
            if model.needs_validation and not protocol.uses_frozen_split:
                partition = with_validation(partition, seed)
            folder = name if partition.fold is None else f"{name}-fold-{partition.fold}"
            yield Job(model, folder, seed, config, partition, settings.classes, conditions)


def train(
    config: StoredConfig,
    model: KnownClassifier,
    out: Path,
    *,
    seeds: Sequence[int],
    protocol: Protocol,
    window_s: float | None = None,
    controls: Sequence[str] = (),
    name: str | None = None,
) -> RunFolder:
    info, processes = config.info, Processes.current()
    segments, classes = protocol.segments(config), protocol.classes(info)
    overall = protocol.partitions(info, segments, seeds[0])[0]
    if protocol.folds:
        overall = Partition(segments, [], segments)
    settings = TrainSettings(
        front_end=FRONT_END,
        seeds=list(seeds),
        taxonomy=LabelSet.of(info, protocol.view),
        classes=classes,
        counts=class_counts(overall, classes),
        protocol=protocol,
        window_s=checked_window(window_s),
        controls=checked_controls(controls),
        caveats=protocol_caveats(info, protocol, overall),
    )
    _check_learnable(info.name, settings.counts)
    if model.needs_validation and protocol.uses_frozen_split:
        check_has_split(info, "validation")
    if processes.is_main:
        note(config.summary())
    jobs = list(_jobs(config, segments, model, settings))
    description = model.describe(len(jobs[-1].learnable))
    run_info = RunInfo(
        **RunData.of(info).model_dump(),
        kind=kinds.TRAIN,
        model={"name": name or f"{info.name} {description.title}", **description.identity},
        settings=description.settings | settings.stored(),
        expected_rows=sum(len(job.conditions) * len(job.partition.test) for job in jobs),
        execution={"processes": processes.count, **model.execution()},
    )

    def only_adds(stored: RunInfo) -> bool:
        """Controls and a window can be added later, since the saved models stay the same."""
        rows = RunFolder(out).rows()
        if not rows and not any(out.glob("*/*.safetensors")):
            # The first fit failed, so a corrected model may take its place.
            return is_same_but_for(
                stored.model_copy(update={"model": run_info.model}), run_info, ()
            )
        if not is_same_but_for(stored, run_info, ["controls", "window_s", "caveats"]):
            return False
        before = set(TrainSettings.of(stored).controls)
        adds_controls = before < set(settings.controls) and model.can_save
        has_times = settings.window_s is None or all("start_s" in row for row in rows)
        return has_times and (adds_controls or before == set(settings.controls))

    with processes.writing_run(out, run_info, extends=only_adds) as (run, attempt):
        if processes.is_main:
            record_training_audio(run, config, [*overall.train, *overall.validation])
            record_novelty(run, config, [*overall.train, *overall.validation])
            record_confounds(run, config, segments)
        run_jobs(jobs, run, attempt)
    return run
