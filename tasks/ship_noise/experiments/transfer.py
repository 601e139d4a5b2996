"""`transfer`: every trained model on every library."""

from collections.abc import Mapping, Sequence

from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.ships.cut_clips import cut_caveats
from uabench_hf.dataset_scripts.ships.label_map import LabelMap, mapping_title
from uabench_hf.dataset_scripts.ships.mappings import DEFAULT_MAPPING
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.model_adapters.classifiers.base import Description, KnownClassifier
from uabench_hf.model_adapters.registry import joint_title
from uabench_hf.store.dataset_folder import DatasetFolder
from uabench_hf.store.run_folder import RunData
from uabench_hf.tasks.classification.experiment import Experiment
from uabench_hf.tasks.classification.fingerprints import fingerprints, was_trained_on
from uabench_hf.tasks.classification.protocol import EVERY_SEGMENT, Protocol
from uabench_hf.tasks.classification.segments import Segment, check_has_split
from uabench_hf.tasks.classification.sources import Sources, common_front_end, open_configs
from uabench_hf.tasks.classification.splitters import in_split, only_test
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.caveats import band_caveats
from uabench_hf.tasks.ship_noise.experiments.recording import Plan, settings_of
from uabench_hf.tasks.ship_noise.experiments.train import check_can_adapt
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings
from uabench_hf.tasks.ship_noise.trained import TrainedModel, augmentations_by_model, model_title


def _target_names(models: Mapping[str, TrainedModel], folder: DatasetFolder) -> list[str]:
    digests = {info.name: info.digest for info in folder.index().configs}
    names = []
    for model in models.values():
        for data in model.training_data:
            if data.config not in digests:
                warn(f"{folder} does not hold {data.config}, so it is a source and not a target.")
            elif digests[data.config] != data.digest:
                raise UABenchError(
                    f"{model.run.path} was trained on another {data.config} than {folder} holds "
                    f"(digest {data.digest[:12]}, not {digests[data.config][:12]}), and may know "
                    "its test split. Train again, or name the right folder with --data."
                )
            else:
                names.append(data.config)
    return names


def _joint_classes(maps: Sequence[LabelMap], targets: Sequence[LabelMap]) -> LabelMap | None:
    """Join the runs' label maps, if their sheets give every library the same classes."""
    names = " and ".join(dict.fromkeys(each.name for each in maps))
    joint = LabelMap(name=names, configs=[config for each in maps for config in each.configs])
    are_alike = all(
        each.name.startswith("file ") and {*each.classes} == {*joint.classes} for each in maps
    )
    agree = all(each.class_of == joint.class_of(each.name) for each in joint.configs)
    return joint if are_alike and agree and all(joint.class_of(t.title) for t in targets) else None


def _default_mapping(
    maps: Sequence[LabelMap], targets: Sequence[LabelMap], uses_all: bool
) -> str | LabelMap:
    """Return the runs' own classes, unless the paper's procedure, split and mapping, applies."""
    if (joint := _joint_classes(maps, targets)) is None:
        return DEFAULT_MAPPING
    trials = [Trial.between("", own, target, DEFAULT_MAPPING) for own in maps for target in targets]
    if uses_all or not any(each.classes for each in trials if not each.in_library):
        return joint
    note(
        "On the frozen test split, libraries are compared on the paper's shared classes. To use "
        f"those of {joint.name}, give that sheet as --mapping, or add --split all."
    )
    return DEFAULT_MAPPING


def _if_evaluable(trial: Trial, segments: list[Segment]) -> list[Segment] | str:
    if {each.label for each in segments}.isdisjoint(trial.mapped_labels):
        return f"the test split has no {' or '.join(trial.classes)}"
    return segments


def _fair_segments(
    model: TrainedModel, trial: Trial, target: Sources, uses_all: bool, title: str
) -> list[Segment] | str:
    """Return the segments that a model can fairly be tested on, or else why there are none.

    `title` names the mapping.
    """
    if trial.in_library:
        if model.settings.protocol.uses_frozen_split:
            return _if_evaluable(trial, in_split(target, "test"))
        return "the model was not trained on the frozen split, so it knows test recordings"
    if model.label_map.shares_corpus(LabelMap.of(target.infos)):
        return "they split one corpus, so the model may know the test recordings"
    if not uses_all:
        check_has_split(target.infos[0], "test")
    segments = list(target.segments) if uses_all else in_split(target, "test")
    is_heard = was_trained_on(model.run, fingerprints(target.audio, segments))
    heard = {each.group for each, own in zip(segments, is_heard, strict=True) if own}
    unheard = [each for each in segments if each.group not in heard]
    if heard and not (uses_all and unheard):
        return f"the model was trained on {is_heard.sum():,} of the test segments"
    if not trial.classes:
        return f"they have no shared classes under the mapping {title} (--mapping chooses another)"
    return _if_evaluable(trial, unheard)


def plan_transfer(
    models: Mapping[str, TrainedModel],
    extra_targets: Sequence[str],
    folder: DatasetFolder,
    *,
    mapping: str | None,
    uses_all: bool,
    adapts: bool,
    named: Sequence[KnownClassifier],
) -> Plan:
    names = [*_target_names(models, folder), *extra_targets]
    targets = [Sources.of([config]) for config in (open_configs(folder, names) if names else ())]
    common_front_end(
        {name: each.front_end for name, each in models.items()}
        | {each.title: each.front_end for each in targets}
    )
    label_maps = [LabelMap.of(each.infos) for each in targets]
    trained_maps = [each.label_map for each in models.values()]
    shared = _default_mapping(trained_maps, label_maps, uses_all) if mapping is None else mapping
    shared_title = shared.name if isinstance(shared, LabelMap) else mapping_title(shared)
    experiments, left_out, caveats = [], [], [c for each in targets for c in band_caveats(each)]
    for name, model in models.items():
        classifier = model.load(named)
        if adapts:
            check_can_adapt(classifier)
        for target, labels in zip(targets, label_maps, strict=True):
            trial = Trial.between(name, model.label_map, labels, shared)
            segments = _fair_segments(model, trial, target, uses_all, shared_title)
            if isinstance(segments, str):
                left_out.append(f"{name} on {target.title}, as {segments}.")
                continue
            heard = len(target.segments) - len(segments)
            if heard and uses_all and not trial.in_library:
                caveats.append(
                    f"{name} is not tested on {heard:,} segments of {target.title}, whose "
                    "groups it was trained on."
                )
            trials = [trial.but(adapts=adapts and not trial.in_library)]
            experiments.append(
                Experiment(
                    target.only(segments), labels, only_test, classifier, trials, keeps_models=False
                )
            )
    if all(each.trials[0].in_library for each in experiments):
        if left_out:
            raise problem_list("No direction can be scored:", left_out)
        raise UABenchError("Transfer needs two libraries. Give another run, or --target CONFIG.")
    for reason in left_out:
        warn(f"Left out: {reason}")

    settings = ExperimentSettings(
        **settings_of(experiments),
        protocol=Protocol(split=EVERY_SEGMENT if uses_all else None),
        mapping=shared_title,
        augmented_elsewhere=augmentations_by_model(models),
        caveats=caveats,
        left_out=left_out,
        target_caveats={t.title: own for t in targets if (own := cut_caveats(t.infos[0], None))},
    )
    title = joint_title(
        [(each.card.family, model_title(each.run.info)) for each in models.values()]
    )
    data = [RunData.of(each.infos[0]) for each in targets]
    data += [each for model in models.values() for each in model.training_data]
    description = Description(
        title, {"models": {name: each.identity() for name, each in models.items()}}
    )
    return Plan(kinds.TRANSFER, experiments, settings, data, description, title)
