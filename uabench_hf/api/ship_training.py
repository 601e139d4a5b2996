"""The ship experiments that fit models: `train`, `assess` and `adapt`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from uabench_hf import defaults
from uabench_hf.api.runs import PathLike, Run, as_path, as_paths, finish_run
from uabench_hf.api.ship_arguments import ModelArgument, Options, name_list, named_again, seed_list
from uabench_hf.errors import UABenchError, with_keyword_errors
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.registry import load_classifier
from uabench_hf.store.dataset_folder import Location, open_folder
from uabench_hf.tasks.classification.segments import open_ships
from uabench_hf.tasks.ship_noise.experiments import adapt as adapting
from uabench_hf.tasks.ship_noise.experiments import assess as assessing
from uabench_hf.tasks.ship_noise.experiments import train as training
from uabench_hf.tasks.ship_noise.protocol import Protocol, view_named


def _classifier(
    model: ModelArgument, options: Options, resnet: Mapping[str, Any]
) -> KnownClassifier:
    """`resnet` holds the arguments that only the ResNet takes."""
    given = {
        key: value
        for key, value in resnet.items()
        if value is not None and value is not False and value != defaults.RECIPE
    }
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
    config: str,
    *,
    out: PathLike,
    model: ModelArgument = defaults.SHIP_MODEL,
    model_options: Options = None,
    classes: PathLike | None = None,
    split: str | None = None,
    folds: int | None = None,
    group_by: str | None = None,
    window: float | None = None,
    controls: Sequence[str] = (),
    seeds: int | str | Iterable[int] = defaults.SEED,
    name: str | None = None,
    recipe: str = defaults.RECIPE,
    backbone: PathLike | None = None,
    no_pretrained: bool = False,
    remove_dc: bool = False,
    epochs: int | None = None,
    patience: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weighting: str | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    data: Location = None,
) -> Run:
    """Fit a classifier on a ship config, and score it. The same call resumes.

    Args:
        config: a ship config.
        out: the run folder.
        model: "resnet", "quick", "probe:ENCODER", "file.py:Class" or an entry point; a
            `Classifier`; an `Encoder`, which gets a linear probe; or a list of encoders.
        model_options: keywords for a model that is given by name, such as {"layer": 2}.
        classes: "five" or "nine" for ShipsEar, or a sheet with the columns label and class.
        split: "xie9" or "zhu", a published split, in place of the frozen one.
        folds: cross-validate over whole groups, in this many folds.
        group_by: what the folds hold out whole: "recording", "vessel" or "day".
        window: also score windows of this many seconds, by the vote of their segments.
        controls: test again with a change: "dc", "tilt", "noise" or "channel". These and
            `window` can be added to a finished run.
        seeds: one model is trained for each. A seed also deals the folds.
        name: what tables call the model.
        recipe: "coarse", "tuned" or "tuned-sqrt". This and all down to `beta` are the ResNet's.
        backbone: a transformers ResNet, as a Hub id or a folder.
        no_pretrained: start from random weights.
        remove_dc: subtract each segment's mean.
        epochs: the most epochs.
        patience: stop after this many epochs without a gain.
        batch_size: over all processes.
        learning_rate: in place of the recipe's.
        weighting: "power" or "effective" class weights.
        alpha: the power: 0 is no weighting, and 1 is inverse frequency.
        beta: for effective-number weights.
        data: the dataset folder.

    Example:
        ships.train("shipsear", model="probe:acoustic", classes="five", folds=5, out="runs/probe")
    """
    stored, seed_numbers = open_ships(open_folder(data), config), seed_list(seeds)
    protocol = Protocol.of(stored.info, classes, split, folds, group_by)
    resnet = {
        "recipe": recipe,
        "backbone": backbone,
        "no_pretrained": no_pretrained,
        "remove_dc": remove_dc,
        "epochs": epochs,
        "patience": patience,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "weighting": weighting,
        "alpha": alpha,
        "beta": beta,
    }
    folder = training.train(
        stored,
        _classifier(model, model_options, resnet),
        as_path(out),
        seeds=seed_numbers,
        protocol=protocol,
        window_s=window,
        controls=controls,
        name=name,
    )
    return finish_run(folder)


@with_keyword_errors
def assess(
    config: str,
    *,
    out: PathLike,
    model: ModelArgument = defaults.ASSESSED_MODEL,
    model_options: Options = None,
    classes: PathLike | None = None,
    others: PathLike | Iterable[PathLike] = (),
    other_models: Sequence[ModelArgument] = (),
    group_by: str | None = None,
    mapping: PathLike = defaults.ASSESS_MAPPING,
    include_audio: bool = False,
    data: Location = None,
) -> Run:
    """Say whether a model beats the best constant on a config, and fit one on all of it.

    Args:
        config: a ship config, usually of your own recordings.
        out: the run folder.
        model: the model to cross-validate, as for `train`.
        model_options: keywords for a model that is given by name.
        classes: other classes, as for `train`.
        others: runs that were trained elsewhere, to judge too.
        other_models: your own classes, if those runs need any other than `model`.
        group_by: what is held out whole: "recording", "vessel" or "day".
        mapping: which classes of `others` are which of yours: paper, wide, auto or a sheet.
        include_audio: put the worst mistakes' clips in the report, even if they are restricted.
        data: the dataset folder.

    Example:
        ships.assess("my-harbour", others=["runs/shipsear"], out="runs/my-harbour")
    """
    stored = open_ships(open_folder(data), config)
    folder = assessing.assess(
        stored,
        load_classifier(model, model_options),
        as_path(out),
        others=as_paths(others),
        named=named_again(list(other_models), None),
        mapping=os.fspath(mapping),
        group_by=group_by,
        view=view_named(stored.info, classes),
        include_audio=include_audio,
    )
    return finish_run(folder)


@with_keyword_errors
def adapt(
    source: str,
    target: str,
    *,
    out: PathLike,
    methods: Sequence[str] = (),
    seeds: int | str | Iterable[int] = defaults.ADAPT_SEEDS,
    mapping: PathLike = defaults.MAPPING,
    coral_weight: float = defaults.CORAL_WEIGHT,
    mmd_weight: float = defaults.MMD_WEIGHT,
    recipe: str = defaults.RECIPE,
    backbone: PathLike | None = None,
    no_pretrained: bool = False,
    remove_dc: bool = False,
    epochs: int | None = None,
    patience: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    data: Location = None,
) -> Run:
    """Compare domain adaptation methods on two configs' shared classes. It trains only the ResNet.

    Args:
        source: the config with labels.
        target: the config to adapt to.
        out: the run folder.
        methods: some of "source-only", "coral", "mmd" and "oracle". By default all.
        seeds: one model is trained for each, with each method.
        mapping: which classes are the same: paper, wide, auto or a sheet.
        coral_weight: of the CORAL penalty.
        mmd_weight: of the MMD penalty.
        recipe: as for `train`.
        backbone: as for `train`.
        no_pretrained: as for `train`.
        remove_dc: as for `train`.
        epochs: as for `train`.
        patience: as for `train`.
        batch_size: as for `train`.
        learning_rate: as for `train`.
        data: the dataset folder.

    Example:
        ships.adapt("vtuad", "shipsear", out="runs/vtuad-to-shipsear")
    """
    folder, seed_numbers = open_folder(data), seed_list(seeds)
    ends = open_ships(folder, source), open_ships(folder, target)
    resnet = {
        "recipe": recipe,
        "backbone": backbone,
        "no_pretrained": no_pretrained,
        "remove_dc": remove_dc,
        "epochs": epochs,
        "patience": patience,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
    }
    run = adapting.adapt(
        *ends,
        mapping=os.fspath(mapping),
        model=_classifier("resnet", None, resnet),
        seeds=seed_numbers,
        methods=name_list(methods),
        penalty_weights={"coral": coral_weight, "mmd": mmd_weight},
        out=as_path(out),
    )
    return finish_run(run)
