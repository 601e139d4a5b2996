"""`adapt`: from one library to another on their shared classes, without or with target labels.

Without shots, the target's training labels decide only which segments are of some shared class.
Which class a segment is of reaches the oracle alone.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, runtime_checkable

from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.ships.cut_clips import cut_caveats
from uabench_hf.dataset_scripts.ships.label_map import LabelMap, mapping_title
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.store.run_folder import RunData
from uabench_hf.tasks.classification.conditions import Condition
from uabench_hf.tasks.classification.experiment import Experiment
from uabench_hf.tasks.classification.sources import Sources
from uabench_hf.tasks.classification.splitters import OtherConfig, Shots
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.caveats import band_caveats
from uabench_hf.tasks.ship_noise.experiments.recording import Plan, model_for, settings_of
from uabench_hf.tasks.ship_noise.scores.adaptation import BOTH, ORACLE, SOURCE_ONLY, TARGET_ONLY
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import seed_condition

ALIGNMENTS = ("coral", "mmd")


@runtime_checkable
class Alignable(Protocol):
    def aligned(
        self, target_clips: Sequence[Audio], method: str, weight: float
    ) -> KnownClassifier: ...


def _shared_map(sources: Sources, mapping: str) -> LabelMap:
    """Return the map of the target's and the source's labels to the classes that both have."""
    source, target = (LabelMap.of([info]) for info in sources.infos)
    if source.shares_corpus(target):
        raise UABenchError(
            f"Adaptation needs two libraries, and {source.title} and {target.title} are one."
        )
    trial = Trial.between("", source, target, mapping)
    trial.check_shares_classes(at_least=2)
    mappings = [
        {label: trial.labels[label] for label in trial.mapped_labels},
        {label: trial.answers[label] for label in trial.mapped_answers},
    ]
    return LabelMap(configs=[*target.configs, *source.configs]).relabelled(
        mapping_title(mapping), mappings
    )


def _checked_methods(model: KnownClassifier, given: Sequence[str], has_shots: bool) -> list[str]:
    own = [
        *([model.adaptation] if model.adaptation else []),
        *(ALIGNMENTS if isinstance(model, Alignable) else ()),
    ]
    known = [SOURCE_ONLY, *own, ORACLE]
    if unknown := [name for name in given if name not in known]:
        raise unknown_name(f"method for {model.describe(2).title}", unknown[0], known)
    return [name for name in known if name in given or not (given or has_shots)]


def _without_labels(
    base: Experiment, methods: Sequence[str], weights: Mapping[str, float]
) -> Iterator[Experiment]:
    """Yield one seed's experiments on the frozen splits."""
    [trial], model, folder = base.trials, base.model, partial(seed_condition, base.seed)

    def trials(*names: str) -> list[Trial]:
        return [
            trial.but(condition=folder(name), method=name, adapts=name == model.adaptation)
            for name in names
            if name in methods
        ]

    # One fit serves both, since a model adapts after it is fitted.
    if shared := trials(SOURCE_ONLY, model.adaptation or ""):
        yield replace(base, trials=shared, folder=folder(SOURCE_ONLY))
    for method, weight in weights.items():
        assert isinstance(model, Alignable)  # or the method was refused
        unlabelled = base.sources.audio.clips(base.fits[0].partition.unlabelled)
        aligned = model.aligned(unlabelled, method, weight)
        yield replace(base, model=aligned, trials=trials(method), folder=folder(method))
    if ORACLE in methods:
        target = base.label_map.configs[0].name
        splitter = OtherConfig(target, target, model.needs_validation)
        yield replace(base, splitter=splitter, trials=trials(ORACLE), folder=folder(ORACLE))


def _with_shots(base: Experiment, shots: Sequence[int], draws: int) -> Iterator[Experiment]:
    """The source's model is tested once, on all of the target. Each draw scores a part."""
    [trial], target = base.trials, base.label_map.configs[0].name

    def experiment(method: str, count: int, draw: int) -> Experiment:
        name = f"{method}-{count}-shots-draw-{draw}"
        return replace(
            base,
            splitter=Shots(target, count, draw, uses_source=method != TARGET_ONLY),
            trials=[trial.but(condition=name, method=method, shots=count, draw=draw)],
            folder=name,
            keeps_models=False,
        )

    yield experiment(SOURCE_ONLY, 0, 0)
    for count in shots:
        for draw in range(draws):
            yield from (experiment(method, count, draw) for method in (TARGET_ONLY, BOTH))


def _check_fit_for_adaptation(experiment: Experiment) -> None:
    [fit], classes = experiment.fits, experiment.label_map.classes
    if missing := [name for name in classes if name not in fit.classes]:
        trained_on = " and ".join(dict.fromkeys(each.config for each in fit.partition.train))
        raise UABenchError(
            f"{trained_on or 'The source'} has no training segment of the shared class "
            f"{', '.join(missing)}. Import more of it, or leave it out with a --mapping sheet."
        )


def plan_adaptation(
    stored: Sources,
    model: KnownClassifier,
    out: Path,
    *,
    mapping: str,
    seeds: Sequence[int],
    methods: Sequence[str],
    penalty_weights: Mapping[str, float],
    augmentations: Sequence[Condition],
    shots: Sequence[int],
    draws: int,
) -> Plan:
    """`stored` holds the source, and then the target."""
    label_map, model = _shared_map(stored, mapping), model_for(model, stored, out)
    source, target = stored.configs
    methods = _checked_methods(model, methods, bool(shots))
    weights = {name: weight for name, weight in penalty_weights.items() if name in methods}
    if not all(0 <= weight < math.inf for weight in weights.values()):
        raise UABenchError("A penalty's weight must be finite, and 0 or more.")
    trained = {
        s.shared_audio
        for s in stored.segments
        if s.config == source and (shots or s.split != "test")
    }
    tested = [s for s in stored.segments if s.config == target and (shots or s.split == "test")]
    if shared := sum(each.shared_audio in trained for each in tested if each.shared_audio):
        raise UABenchError(
            f"{shared:,} test segments of {target} come from recordings that {source} trains on. "
            "Adaptation needs two libraries with no audio in common."
        )
    # Only the target is tested, so its groups keep the names that they have in other runs.
    sources = stored.regrouped(lambda each: each.group.removeprefix(f"{target}/"))

    def base(seed: int) -> Experiment:
        trial = Trial.within("", target, label_map.classes, seed=seed).but(source=source)
        splitter = OtherConfig(source, target, model.needs_validation)
        return Experiment(sources, label_map, splitter, model, [trial], augmentations, seed=seed)

    experiments = [each for seed in seeds for each in _without_labels(base(seed), methods, weights)]
    if shots:
        experiments += _with_shots(base(seeds[0]), shots, draws)
    for experiment in experiments:
        _check_fit_for_adaptation(experiment)
    settings = ExperimentSettings(
        **settings_of(experiments),
        mapping=mapping_title(mapping),
        shared_classes={each.name: each.class_of for each in label_map.configs},
        penalty_weights=weights,
        caveats=band_caveats(sources) + cut_caveats(stored.configs[target].info, None),
    )
    description = model.describe(len(label_map.classes))
    data = list(map(RunData.of, reversed(stored.infos)))
    title = f"{source} to {target}, {description.title}"
    return Plan(kinds.ADAPT, experiments, settings, data, description, title, model.execution())
