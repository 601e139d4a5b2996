"""`train`: a classifier fitted and tested on its own configs, once for each seed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from uabench_hf.console import warn
from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunData
from uabench_hf.tasks.classification.conditions import Condition
from uabench_hf.tasks.classification.controls import CONTROL_TITLES
from uabench_hf.tasks.classification.experiment import Experiment
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.segments import check_has_split
from uabench_hf.tasks.classification.sources import Sources
from uabench_hf.tasks.classification.splitters import Partition, train_on_all
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.caveats import protocol_caveats
from uabench_hf.tasks.ship_noise.experiments.recording import (
    Plan,
    model_for,
    record_diagnostics,
    settings_of,
)
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import seed_condition


def checked_window(window_s: float | None, sources: Sources) -> float | None:
    least_s = sources.front_end.segment_s
    if window_s is not None and not (
        isinstance(window_s, int | float) and least_s <= window_s < math.inf
    ):
        raise UABenchError(f"--window takes {least_s:g} seconds or more, not {window_s!r}.")
    return None if window_s is None else float(window_s)


def segment_counts(partition: Partition, classes: Sequence[str]) -> dict[str, dict[str, int]]:
    parts = {
        "train": partition.train,
        "validation": partition.validation or (),
        "test": partition.test,
    }
    counted = {part: Counter(segment.label for segment in own) for part, own in parts.items()}
    return {part: {name: own[name] for name in classes} for part, own in counted.items()}


def resumed_protocol(
    protocol: Protocol, stored: ExperimentSettings | None
) -> tuple[Protocol, bool]:
    """Return the protocol, and whether it may leak. A run goes on as it was begun."""
    if stored and stored.may_leak and protocol.leaves_out_unknown:
        return protocol.model_copy(update={"leaves_out_unknown": False}), True
    return protocol, False


def own_trial(condition: str, label_map: LabelMap, protocol: Protocol, labelled: Sources) -> Trial:
    """Return a trial in the run's own classes, but for any that is in no fold."""
    trial = Trial.within(condition, label_map.title, label_map.classes)
    if not protocol.leaves_out_unknown:
        return trial
    tested = {each.label for each in protocol.tested(labelled)}
    return trial.but(labels={name: name if name in tested else None for name in trial.labels})


def _own_controls(
    controls: Sequence[Condition], augmentations: Sequence[Condition]
) -> dict[str, str]:
    """Return the version of each control that is a user's function."""
    versions = {each.name: each.version for each in controls if each.name not in CONTROL_TITLES}
    if both := [each.name for each in augmentations if each.version in versions.values()]:
        raise UABenchError(
            f"{both[0]} is both an augmentation and a control. A control tests a change that the "
            "model was not trained on."
        )
    return versions


def check_can_adapt(model: KnownClassifier) -> None:
    if model.adaptation is None:
        raise UABenchError(
            f"{model.identity()['name']} cannot adapt: that needs a method adapt(clips), which the "
            "probes, quick and the ResNet have."
        )


def _warn_of_unlearnt(name: str, counts: dict[str, dict[str, int]]) -> None:
    for label, tested in counts["test"].items():
        if not counts["train"][label] and Processes.current().is_main:
            errors = f", and its {tested:,} test segments as errors" if tested else ""
            warn(
                f"{name} has no training segment of {label}, so the model can never answer it. "
                f"Its F1 counts as zero{errors}."
            )


def plan_training(
    sources: Sources,
    label_map: LabelMap,
    protocol: Protocol,
    model: KnownClassifier,
    out: Path,
    *,
    seeds: Sequence[int],
    augmentations: Sequence[Condition] = (),
    controls: Sequence[Condition] = (),
    adapts: bool = False,
    window_s: float | None = None,
) -> Plan:
    protocol, may_leak = resumed_protocol(protocol, ExperimentSettings.in_folder(out, kinds.TRAIN))
    sources, model = protocol.grouped(sources), model_for(model, sources, out)
    labelled = sources.labelled(label_map)
    protocol.check_enough_groups(labelled)
    own_controls = _own_controls(controls, augmentations)
    if adapts:
        check_can_adapt(model)
    for info in sources.infos if model.needs_validation and protocol.uses_frozen_split else ():
        check_has_split(info, "validation")

    experiments = []
    for seed in seeds:
        name = seed_condition(seed)
        trial = own_trial(name, label_map, protocol, labelled).but(seed=seed, adapts=adapts)
        changed = [
            trial.but(condition=f"{name}/{each.name}", control=each.name) for each in controls
        ]
        experiment = Experiment(
            sources,
            label_map,
            protocol.splitter,
            model,
            [trial, *changed],
            augmentations,
            controls,
            seed,
            name,
        )
        experiment.check_learnable()
        experiments.append(experiment)
        if experiment.fits[0].partition.fold is not None and model.can_save:
            experiments.append(replace(experiment, splitter=train_on_all, trials=[]))

    overall = experiments[0].fits[0].partition
    if overall.fold is not None:
        overall = Partition(labelled.segments, protocol.tested(labelled))
    if not overall.test:
        raise UABenchError(f"{sources.title} has no test segment under: {protocol.title}.")
    settings = ExperimentSettings(
        **settings_of(experiments),
        protocol=protocol,
        label_map=label_map,
        model_folder=experiments[0].folder,
        own_controls=own_controls,
        window_s=checked_window(window_s, sources),
        may_leak=may_leak,
        counts=segment_counts(overall, label_map.classes),
        caveats=protocol_caveats(labelled, protocol, overall),
    )
    _warn_of_unlearnt(sources.title, settings.counts)
    description = model.describe(len({each.label for each in overall.train}))
    trained_on = labelled.only([*overall.train, *(overall.validation or ())])
    return Plan(
        kinds.TRAIN,
        experiments,
        settings,
        list(map(RunData.of, sources.infos)),
        description,
        f"{sources.title} {description.title}",
        model.execution(),
        partial(record_diagnostics, trained_on=trained_on, every=labelled),
    )
