"""Every trained model on every library's test split, with no adaptation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.console import note, progress, warn
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.registry import joint_title
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo, writing_run
from uabench_hf.tasks.classification.clips import CachedClips
from uabench_hf.tasks.classification.rows import answer_row
from uabench_hf.tasks.classification.segments import open_ships, read_segments
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.leakage import count_trained_on, fingerprints
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.label_sets import LabelSet, direction_between, mapping_title
from uabench_hf.tasks.ship_noise.settings import TrainSettings, TransferSettings
from uabench_hf.tasks.ship_noise.trained import (
    TrainedModel,
    mapped_answers,
    model_title,
    open_sources,
)


def _common_dc_setting(models: Mapping[str, TrainedModel]) -> bool | None:
    """Return whether the DC offset is removed, by the models for which that is a choice."""
    choices = {
        name: model.card.remove_dc
        for name, model in models.items()
        if "remove_dc" in model.run.info.settings
    }
    if len(set(choices.values())) > 1:
        raise problem_list(
            "Mismatched front ends: one matrix needs every model trained alike.",
            [
                f"{name}: DC offset {'removed' if is_removed else 'kept'}"
                for name, is_removed in choices.items()
            ],
        )
    return next(iter(choices.values()), None)


def _trained_on_frozen_split(model: TrainedModel) -> bool:
    info = model.run.info
    return "counts" in info.settings and TrainSettings.of(info).protocol.uses_frozen_split


def _open_targets(
    models: Mapping[str, TrainedModel], extra: Sequence[str], folder: DatasetFolder
) -> dict[str, StoredConfig]:
    stored = {info.name: info.digest for info in folder.index().configs}
    names = []
    for model in models.values():
        info = model.run.info
        if info.config not in stored:
            warn(f"{folder} does not hold {info.config}, so it is a source and not a target.")
        elif stored[info.config] != info.digest:
            raise UABenchError(
                f"{model.run.path} was trained on another {info.config} than {folder} holds "
                f"(digest {info.digest[:12]}, not {stored[info.config][:12]}), and may know "
                "its test split. Train again, or name the right folder with --data."
            )
        else:
            names.append(info.config)
    return {name: open_ships(folder, name) for name in dict.fromkeys([*names, *extra])}


def _plan_directions(
    models: Mapping[str, TrainedModel], targets: Mapping[str, StoredConfig], mapping: str
) -> tuple[list[Direction], list[str]]:
    """Return the directions that can be scored, and why each other one cannot."""
    directions, left_out = [], []
    for config in targets.values():
        target, segments = LabelSet.of(config.info), read_segments(config, ["test"])
        tested, test_audio = {each.label for each in segments}, fingerprints(config, segments)
        for name, model in models.items():
            source = model.label_set
            direction = direction_between(name, source, target, mapping)
            if direction.in_library and _trained_on_frozen_split(model):
                directions.append(direction)
                continue
            if direction.in_library:
                reason = (
                    "the model was not trained on the frozen split, so it knows test recordings"
                )
            elif source.is_same_corpus(target):
                reason = "they split one corpus, so the model may know the test recordings"
            elif known := count_trained_on(model.run, test_audio):
                reason = f"the model was trained on {known:,} of the test segments"
            elif not direction.shared_classes:
                reason = f"they have no shared classes under the mapping {mapping_title(mapping)}"
                reason += " (--mapping chooses another)"
            elif tested.isdisjoint(direction.mapped_target_classes):
                reason = f"the test split has no {' or '.join(direction.shared_classes)}"
            else:
                directions.append(direction)
                continue
            left_out.append(f"{name} on {target.name}, as {reason}.")
    if all(direction.in_library for direction in directions):
        if left_out:
            raise problem_list("No direction can be scored:", left_out)
        raise UABenchError("Transfer needs two libraries. Give another run, or --target CONFIG.")
    for reason in left_out:
        warn(f"Left out: {reason}")
    return sorted(directions, key=lambda each: list(models).index(each.model)), left_out


def transfer(
    paths: Sequence[Path],
    extra_targets: Sequence[str],
    mapping: str,
    folder: DatasetFolder,
    out: Path,
    named: Sequence[KnownClassifier] = (),
) -> RunFolder:
    models = open_sources(paths)
    remove_dc = _common_dc_setting(models)
    targets = _open_targets(models, extra_targets, folder)
    directions, left_out = _plan_directions(models, targets, mapping)
    classifiers = {name: model.load(named) for name, model in models.items()}
    for config in targets.values():
        note(config.summary())

    data = {name: RunData.of(config.info) for name, config in targets.items()}
    for model in models.values():
        data.setdefault(model.run.info.config, RunData(**model.run.info.model_dump()))
    first, *others = data.values()
    titles = [(model.card.family, model_title(model.run.info)) for model in models.values()]
    settings = TransferSettings(
        mapping=mapping_title(mapping),
        front_end=FRONT_END,
        remove_dc=remove_dc,
        directions=directions,
        left_out=left_out,
    )
    info = RunInfo(
        **first.model_dump(),
        other_data=others,
        kind=kinds.TRANSFER,
        model={
            "name": joint_title(titles),
            "models": {name: model.identity() for name, model in models.items()},
        },
        settings=settings.stored(),
        expected_rows=sum(targets[each.target].info.rows("test") for each in directions),
    )
    with writing_run(out, info) as run:
        attempt, done = run.next_attempt(), Counter(row["condition"] for row in run.rows())
        for direction in progress(directions, "Transfer", unit="direction"):
            config = targets[direction.target]
            if done[direction.name] == config.info.rows("test"):
                continue
            classifier, segments = classifiers[direction.model], read_segments(config, ["test"])
            scores = classifier.scores(CachedClips(config, segments))
            answers = mapped_answers(scores, classifier.card.classes, direction)
            pairs = zip(segments, answers, strict=True)
            run.append(
                (answer_row(each, direction.name, answer) for each, answer in pairs), attempt
            )
    return run
