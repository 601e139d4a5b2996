"""`assess`: cross-validating a model on all of a user's recordings, and trying others on them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from uabench_hf import defaults
from uabench_hf.console import warn
from uabench_hf.dataset_scripts.ships.label_map import LabelMap, mapping_title
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.quick import QuickModel
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunData, RunFolder
from uabench_hf.tasks.classification.conditions import Condition
from uabench_hf.tasks.classification.experiment import Experiment
from uabench_hf.tasks.classification.fingerprints import fingerprints, was_trained_on
from uabench_hf.tasks.classification.folds import FOLDS
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.sources import (
    UNITS,
    Sources,
    Unit,
    common_front_end,
    fact_of,
    is_known,
)
from uabench_hf.tasks.classification.splitters import (
    Folds,
    Partition,
    SegmentsAtRandom,
    only_test,
    train_on_all,
)
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.caveats import protocol_caveats
from uabench_hf.tasks.ship_noise.diagnostics.exhibits import write_spectra
from uabench_hf.tasks.ship_noise.experiments.recording import (
    Plan,
    model_for,
    record_diagnostics,
    settings_of,
)
from uabench_hf.tasks.ship_noise.experiments.train import own_trial, resumed_protocol
from uabench_hf.tasks.ship_noise.scores.assessment import AT_RANDOM, CONSTANT
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import TrainedModel, augmentations_by_model

MOST_SEGMENTS = 300_000
"""Of more, each recording is thinned evenly, which bounds the time and the memory."""
MAX_CLASSES = 100


def segment_step(configs: Sequence[StoredConfig]) -> int:
    return -(-sum(config.info.rows() for config in configs) // MOST_SEGMENTS)


def default_model(out: Path) -> str:
    """A stored assessment goes on with the model that it has."""
    stored = RunFolder(out).info.model if (out / "run.json").is_file() else {}
    is_quick = stored.get("family") == QuickModel.family
    return QuickModel.family if is_quick else defaults.ASSESSED_MODEL


def _commonest_class(sources: Sources, seed: int) -> list[Partition]:
    """Train on the commonest class alone, which makes it the answer."""
    [(name, _)] = Counter(each.label for each in sources.segments).most_common(1)
    first = next(each for each in sources.segments if each.label == name)
    return [Partition([replace(first, shared_audio=None)], sources.segments, validation=[])]


def _trial_of_other(
    name: str, other: TrainedModel, tested: Sources, own: LabelMap, mapping: str
) -> Trial:
    source = other.label_map
    common_front_end({tested.title: tested.front_end, name: other.front_end})
    is_heard = was_trained_on(other.run, fingerprints(tested.audio, tested.segments)).any()
    namesakes = [
        each.name for each in own.configs if each.origin == "user" and source.class_of(each.name)
    ]
    if namesakes and not is_heard:
        raise UABenchError(
            f"{other.run.path} was trained on another config that is also called {namesakes[0]}. "
            "Import yours under another name, so that the report can tell them apart."
        )
    if is_heard or own.shares_corpus(source):
        raise UABenchError(
            f"{other.run.path} was trained on {source.title}, which has recordings of "
            f"{own.title}. --with takes models that were trained on none of them."
        )
    trial = Trial.between(name, source, own, mapping)
    trial.check_shares_classes(at_least=2)  # with one, no model can beat a constant
    trial.check_evaluable(each.label for each in tested.labelled(own).segments)
    # Each shared class is called after the user's own classes.
    words: dict[str | None, str] = {
        shared: " or ".join(label for label, to in trial.labels.items() if to == shared)
        for shared in trial.classes
    }
    return trial.but(
        condition=name,
        answers={answer: words.get(to) for answer, to in trial.answers.items()},
        labels={label: words.get(to) for label, to in trial.labels.items()},
    )


def _leakage_experiments(
    main: Experiment, stored: Sources, assessed: Unit, begun: Sequence[Trial]
) -> Iterator[Experiment]:
    """Repeat the folds with each other unit held out, the loosest first."""

    def held_out(unit: str, name: str) -> list[Trial]:
        return [
            Trial.within(f"held out: {name}", stored.title, main.label_map.classes, held_out=unit)
        ]

    yield replace(main, splitter=SegmentsAtRandom(FOLDS), trials=held_out(AT_RANDOM, AT_RANDOM))
    imported_by = stored.unit_for(None)
    has_sites = any(each.site not in (None, each.config) for each in stored.segments)
    for unit in UNITS:
        is_recorded = any(fact_of(each, unit) for each in stored.segments) and (
            has_sites or unit != "site"
        )
        if unit == assessed or not is_recorded:
            continue
        loose = stored
        if imported_by not in ("recording", unit):
            loose = stored.regrouped(lambda each: f"{each.config}/{each.recording}")
        experiment = replace(
            main, sources=loose.grouped_by(unit), splitter=Folds(FOLDS), trials=held_out(unit, unit)
        )
        has_unknown = not all(is_known(each, unit) for each in experiment.labelled.segments)
        if has_unknown and experiment.trials[0] not in begun:
            experiment = replace(
                experiment, splitter=Folds(FOLDS, unit), trials=held_out(unit, f"known {unit}")
            )
        if len(experiment.fits) > 1 and all(fit.classes for fit in experiment.fits):
            yield experiment


def plan_assessment(
    stored: Sources,
    label_map: LabelMap,
    model: KnownClassifier,
    out: Path,
    *,
    group_by: str | None,
    augmentations: Sequence[Condition],
    others: Mapping[str, TrainedModel],
    named: Sequence[KnownClassifier],
    mapping: str,
    include_audio: bool,
) -> Plan:
    check_limit(stored.title, len(label_map.classes), MAX_CLASSES, "classes for assess")
    begun, model = ExperimentSettings.in_folder(out, kinds.ASSESS), model_for(model, stored, out)
    protocol, may_leak = resumed_protocol(
        Protocol.of(stored.labelled(label_map), None, FOLDS, group_by), begun
    )
    unit, sources = stored.unit_for(group_by), protocol.grouped(stored)
    labelled, tested = sources.labelled(label_map), sources.only(protocol.tested(sources))
    segments = tested.labelled(label_map).segments
    if not segments:
        raise UABenchError(f"{stored.title} has no segment of the classes that --classes keeps.")
    description = model.describe(len({each.label for each in labelled.segments}))
    trial = own_trial(CONSTANT, label_map, protocol, labelled).but(model=CONSTANT)
    subject = f"{description.title} model"

    constant = Experiment(tested, label_map, _commonest_class, model, [trial], keeps_models=False)
    experiments = [constant]
    for name, other in others.items():
        its_trial = _trial_of_other(name, other, sources, label_map, mapping)
        fitted = other.load([model, *named])
        experiments.append(replace(constant, splitter=only_test, model=fitted, trials=[its_trial]))
    main = Experiment(
        sources,
        label_map,
        protocol.splitter,
        model,
        [trial.but(condition=subject, model=subject, held_out=unit)],
        augmentations,
        folder="round-1",
        keeps_models=False,
    )
    folder = begun.model_folder if begun and begun.model_folder else model.family
    if len({each.label for each in segments}) > 1 and len({each.group for each in segments}) > 1:
        if unit in ("site", "config"):  # more recordings would not mend such a fold
            main.check_learnable()
        final = replace(
            main, splitter=train_on_all, trials=[], folder=Path(folder).name, keeps_models=True
        )
        repeats = _leakage_experiments(main, stored, unit, begun.trials if begun else [])
        experiments += [main, final]
        experiments += (replace(each, folder=f"round-{at}") for at, each in enumerate(repeats, 2))

    step = segment_step(list(stored.configs.values()))
    caveats = protocol_caveats(labelled, protocol, Partition(labelled.segments, segments))
    if step > 1:
        caveats.append(
            f"There are more than {MOST_SEGMENTS:,} segments, so one in {step} of each recording "
            "was used, evenly spread. `uabench ships train` uses them all."
        )
    settings = ExperimentSettings(
        **settings_of(experiments),
        protocol=protocol,
        label_map=label_map,
        model_folder=folder,
        mapping=mapping_title(mapping),
        others={name: other.identity() for name, other in others.items()},
        augmented_elsewhere=augmentations_by_model(others),
        segment_step=step,
        may_leak=may_leak,
        caveats=caveats,
    )
    for caveat in settings.caveats if Processes.current().is_main else ():
        warn(caveat)

    def diagnose(run: RunFolder) -> None:
        record_diagnostics(run, labelled, labelled)
        write_spectra(run, labelled, others)

    elsewhere = [data for each in others.values() for data in each.training_data]
    return Plan(
        kinds.ASSESS,
        experiments,
        settings,
        [*map(RunData.of, stored.infos), *elsewhere],
        description,
        f"{stored.title} {description.title}",
        {"include_audio": include_audio, **model.execution()},
        diagnose,
    )
