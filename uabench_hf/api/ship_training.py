"""The ship experiments that fit models: `train`, `assess` and `adapt`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Unpack

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, as_paths, name_list
from uabench_hf.api.runs import Run, finish_run
from uabench_hf.api.ship_arguments import (
    ModelArgument,
    Options,
    named_again,
    number_list,
    seed_list,
)
from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.dataset_scripts.ships.published_splits import classes_of_split
from uabench_hf.errors import UABenchError, with_keyword_errors
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.resnet import ResNetOptions
from uabench_hf.model_adapters.registry import load_classifier
from uabench_hf.store.dataset_folder import Location, open_folder
from uabench_hf.store.processes import Processes
from uabench_hf.tasks.classification.augmentations import AUGMENTATIONS
from uabench_hf.tasks.classification.controls import CONTROLS
from uabench_hf.tasks.classification.own_conditions import ConditionArgument, conditions_of
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.sources import Sources, Unit, open_configs
from uabench_hf.tasks.ship_noise.diagnostics.exhibits import keep_mistakes
from uabench_hf.tasks.ship_noise.experiments.adapt import plan_adaptation
from uabench_hf.tasks.ship_noise.experiments.assess import (
    default_model,
    plan_assessment,
    segment_step,
)
from uabench_hf.tasks.ship_noise.experiments.recording import run_plan
from uabench_hf.tasks.ship_noise.experiments.train import plan_training
from uabench_hf.tasks.ship_noise.trained import open_models

MAX_DRAWS = 200


def _classifier(
    model: ModelArgument, options: Options, recipe: str, resnet: Mapping[str, object]
) -> KnownClassifier:
    given = {
        key: value for key, value in resnet.items() if value is not None and value is not False
    }
    if recipe != defaults.RECIPE:
        given["recipe"] = recipe
    if given and not (isinstance(model, str) and model == "resnet"):
        flag = next(iter(given)).replace("_", "-")
        raise UABenchError(
            f"--{flag} is the ResNet's. Another model takes its settings from --model-option."
        )
    if twice := given.keys() & (options or {}).keys():
        raise UABenchError(f"{min(twice)} is given twice: by itself, and in --model-option.")
    return load_classifier(model, {**given, **(options or {})})


@with_keyword_errors
def train(
    config: str | Sequence[str],
    *,
    out: PathLike,
    model: ModelArgument = defaults.SHIP_MODEL,
    model_options: Options = None,
    classes: PathLike | None = None,
    split: str | None = None,
    folds: int | Literal["all"] | None = None,
    group_by: Unit | None = None,
    window: float | None = None,
    augments: Sequence[ConditionArgument] = (),
    controls: Sequence[ConditionArgument] = (),
    adapt: bool = False,
    seeds: int | str | Iterable[int] = defaults.SEED,
    name: str | None = None,
    recipe: str = defaults.RECIPE,
    data: Location = None,
    **resnet: Unpack[ResNetOptions],
) -> Run:
    """Fit a classifier on ship configs, and score it. The same call resumes.

    Args:
        config: one ship config, or several.
        out: the run folder.
        model: the classifier: resnet, quick, dsp, probe:ENCODER, file.py:Class or an entry point.
            From Python it may also be a classifier, an encoder or a list of encoders.
        model_options: keywords for a model that is given by name, such as layer=2.
        classes: other classes: five or nine for ShipsEar, or a sheet with the columns label and
            class, and optionally library.
        split: a published split, xie9 or zhu, in place of the frozen one.
        folds: cross-validate over whole groups in this many folds. With all, each group is held
            out in turn.
        group_by: what the folds hold out whole. By default it is what the import kept together.
        window: also score windows of this many seconds, by the vote of their segments.
        augments: also train on changed copies of each segment: channel, noise or file.py:function.
        controls: test again with a change: dc, tilt, noise, channel or file.py:function. Controls
            and `window` can be added to a finished run.
        adapt: let the model adapt to the unlabelled audio of each tested site before it answers.
        seeds: one model is trained for each seed, as in 42,43,44. A seed also deals the folds.
        name: what tables call the model. It can rename a finished run.
        recipe: the ResNet's recipe: coarse, tuned or tuned-sqrt.
        data: the dataset folder.
        resnet: the ResNet's further options.

    Example:
        ships.train("shipsear", model="probe:acoustic", classes="five", folds=5, out="runs/probe")
    """
    sources = Sources.of(open_configs(open_folder(data), config))
    label_map = LabelMap.of(sources.infos, classes or classes_of_split(sources.infos, split))
    plan = plan_training(
        sources,
        label_map,
        Protocol.of(sources.labelled(label_map), split, folds, group_by),
        _classifier(model, model_options, recipe, resnet),
        as_path(out),
        seeds=seed_list(seeds),
        augmentations=conditions_of(augments, "augmentation", AUGMENTATIONS, sources.front_end),
        controls=conditions_of(controls, "control", CONTROLS, sources.front_end),
        adapts=adapt,
        window_s=window,
    )
    return finish_run(run_plan(plan, as_path(out), name))


@with_keyword_errors
def assess(
    config: str | Sequence[str],
    *,
    out: PathLike,
    model: ModelArgument | None = None,
    model_options: Options = None,
    classes: PathLike | None = None,
    others: PathLike | Iterable[PathLike] = (),
    other_models: Sequence[ModelArgument] = (),
    group_by: Unit | None = None,
    augments: Sequence[ConditionArgument] = (),
    mapping: PathLike = defaults.ASSESS_MAPPING,
    include_audio: bool = False,
    name: str | None = None,
    data: Location = None,
) -> Run:
    """Say whether a model beats the best constant on your recordings, and fit one on all of them.

    Args:
        config: one ship config or several, usually of your own recordings.
        out: the run folder.
        model: as for `train`. By default it is probe:acoustic, or quick if `out` holds its run.
        model_options: as for `train`.
        classes: as for `train`.
        others: a run that was trained elsewhere, to judge too.
        other_models: your own class, as file.py:Class, if such a run needs another than `model`.
        group_by: as for `train`.
        augments: as for `train`.
        mapping: which classes of `others` are which of yours: paper, wide, auto or a sheet.
        include_audio: put the worst mistakes' clips in the report, even if they are restricted.
        name: as for `train`.
        data: the dataset folder.

    Example:
        ships.assess("my-harbour", others=["runs/shipsear"], out="runs/my-harbour")
    """
    configs = open_configs(open_folder(data), config)
    sources = Sources.of(configs, segment_step(configs))
    plan = plan_assessment(
        sources,
        LabelMap.of(sources.infos, classes),
        load_classifier(default_model(as_path(out)) if model is None else model, model_options),
        as_path(out),
        group_by=group_by,
        augmentations=conditions_of(augments, "augmentation", AUGMENTATIONS, sources.front_end),
        others=open_models(as_paths(others)),
        named=named_again(list(other_models), None),
        mapping=os.fspath(mapping),
        include_audio=include_audio,
    )
    folder = run_plan(plan, as_path(out), name)
    may_keep_audio = include_audio or all(info.redistributable for info in sources.infos)
    if may_keep_audio and Processes.current().is_main:
        keep_mistakes(folder, sources)
    return finish_run(folder)


@with_keyword_errors
def adapt(
    source: str,
    target: str,
    *,
    out: PathLike,
    model: ModelArgument = defaults.SHIP_MODEL,
    model_options: Options = None,
    methods: Sequence[str] = (),
    shots: int | str | Iterable[int] | None = None,
    draws: int | None = None,
    augments: Sequence[ConditionArgument] = (),
    seeds: int | str | Iterable[int] = defaults.ADAPT_SEEDS,
    mapping: PathLike = defaults.MAPPING,
    coral_weight: float = defaults.CORAL_WEIGHT,
    mmd_weight: float = defaults.MMD_WEIGHT,
    name: str | None = None,
    recipe: str = defaults.RECIPE,
    data: Location = None,
    **resnet: Unpack[ResNetOptions],
) -> Run:
    """Compare ways to adapt a model from one config to another, on their shared classes.

    Args:
        source: the config with labels.
        target: the config to adapt to.
        out: the run folder.
        model: as for `train`.
        model_options: as for `train`.
        methods: a method without target labels: source-only, oracle, and what the model has of
            standardise, adabn, adapt, coral and mmd. By default all run, unless `shots` is given.
        shots: add this many labelled recordings of each class from the target, as in 1,5,20.
        draws: how often the recordings of `shots` are drawn anew. By default 10.
        augments: as for `train`.
        seeds: one model is trained for each seed, with each method. `shots` uses the first.
        mapping: which classes are the same: paper, wide, auto or a sheet.
        coral_weight: the weight of the ResNet's CORAL penalty.
        mmd_weight: the weight of the ResNet's MMD penalty.
        name: as for `train`.
        recipe: as for `train`.
        data: the dataset folder.
        resnet: the ResNet's further options.

    Example:
        ships.adapt("vtuad", "shipsear", model="probe:acoustic", shots=[1, 5], out="runs/shots")
    """
    if source == target:
        raise UABenchError(f"Adaptation needs two libraries, and {source} and {target} are one.")
    counts = [] if shots is None else sorted(number_list(shots, "--shots", "1,5,20", least=1))
    if draws is not None and not (counts and isinstance(draws, int) and 1 <= draws <= MAX_DRAWS):
        raise UABenchError(f"--draws takes 1 to {MAX_DRAWS}, and goes with --shots.")
    sources = Sources.of(open_configs(open_folder(data), [source, target]))
    plan = plan_adaptation(
        sources,
        _classifier(model, model_options, recipe, resnet),
        as_path(out),
        mapping=os.fspath(mapping),
        seeds=seed_list(seeds),
        methods=name_list(methods),
        penalty_weights={"coral": coral_weight, "mmd": mmd_weight},
        augmentations=conditions_of(augments, "augmentation", AUGMENTATIONS, sources.front_end),
        shots=counts,
        draws=draws or defaults.DRAWS,
    )
    return finish_run(run_plan(plan, as_path(out), name))
