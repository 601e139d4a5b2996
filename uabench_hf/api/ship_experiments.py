"""The ship experiments across libraries: `transfer`, `geometry`, and the demo of both."""

import os
from collections.abc import Iterable, Sequence
from typing import Literal

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, as_paths, name_list
from uabench_hf.api.reports import write_report
from uabench_hf.api.runs import Run, finish_run
from uabench_hf.api.ship_arguments import ModelArgument, Options, named_again
from uabench_hf.api.ship_training import train
from uabench_hf.console import note
from uabench_hf.errors import unknown_name, with_keyword_errors
from uabench_hf.model_adapters.registry import load_classifier
from uabench_hf.store.dataset_folder import Location, local_folder, open_folder
from uabench_hf.tasks.ship_noise.diagnostics import geometry as measuring
from uabench_hf.tasks.ship_noise.experiments.recording import run_plan
from uabench_hf.tasks.ship_noise.experiments.transfer import plan_transfer
from uabench_hf.tasks.ship_noise.trained import open_models

DEMO_SCALE = 1.0
DEMO_EPOCHS = 5
# Small batches give batch normalisation enough steps to settle in so few epochs.
_DEMO_BATCH_SIZE = 16


@with_keyword_errors
def transfer(
    runs: PathLike | Iterable[PathLike],
    *,
    out: PathLike,
    targets: Sequence[str] = (),
    mapping: PathLike | None = None,
    split: Literal["test", "all"] = "test",
    adapt: bool = False,
    model: ModelArgument | None = None,
    model_options: Options = None,
    name: str | None = None,
    data: Location = None,
) -> Run:
    """Score every trained model on every other library.

    Args:
        runs: runs of `train` or `assess`. Each gives its first seed; RUN/seed-43 names another.
        out: the run folder.
        targets: further configs to test on, which need no run.
        mapping: which classes are the same: paper, wide, auto or a sheet. By default it is paper,
            or the runs' own classes if their sheets give every library the same ones. On the test
            split, paper comes first if it shares any class.
        split: test uses each target's frozen test split, as the paper does. With all, a model is
            tested on every segment of another library that it has never heard.
        adapt: let each model adapt to the unlabelled audio of each tested site before it answers.
        name: what tables call the run.
        model: your own class, or a list of them, if a run was trained with one. It is checked
            against the stored identity.
        model_options: keywords for a class that is given by name.
        data: the dataset folder.

    Example:
        ships.transfer(["runs/shipsear"], targets=["deepship"], mapping="wide", out="runs/moved")
    """
    if split not in ("test", "all"):
        raise unknown_name("split", str(split), ["test", "all"])
    plan = plan_transfer(
        open_models(as_paths(runs)),
        name_list(targets),
        open_folder(data),
        mapping=None if mapping is None else os.fspath(mapping),
        uses_all=split == "all",
        adapts=adapt,
        named=named_again(model, model_options),
    )
    return finish_run(run_plan(plan, as_path(out), name))


@with_keyword_errors
def geometry(
    configs: Sequence[str],
    *,
    out: PathLike,
    mapping: PathLike = defaults.MAPPING,
    seed: int = defaults.SEED,
    data: Location = None,
) -> Run:
    """Measure how far apart libraries and classes lie, with and without the DC offset.

    Args:
        configs: ship configs.
        out: the run folder.
        mapping: which classes are the same: paper, wide, auto or a sheet.
        seed: for sampling each class's segments.
        data: the dataset folder.

    Example:
        ships.geometry(["shipsear", "vtuad"], out="runs/geometry")
    """
    names, folder = name_list(configs), open_folder(data)
    return finish_run(measuring.geometry(names, os.fspath(mapping), seed, folder, as_path(out)))


@with_keyword_errors
def demo(
    *,
    out: PathLike = defaults.SHIPS_DEMO_FOLDER,
    backbone: PathLike | None = None,
    no_pretrained: bool = False,
    data: Location = None,
) -> list[Run]:
    """Simulate four libraries and train on each. Return the transfer, geometry and training runs.

    Args:
        out: for the runs, and report.html on all of them.
        backbone: as for `train`.
        no_pretrained: as for `train`.
        data: the dataset folder.

    Example:
        ships.demo(out="runs/ships-demo")
    """
    from uabench_hf.dataset_scripts.ships.waters import build_waters  # imports numba

    options = {"backbone": backbone, "no_pretrained": no_pretrained, "epochs": DEMO_EPOCHS}
    model = load_classifier("resnet", options | {"batch_size": _DEMO_BATCH_SIZE})
    folder, root = local_folder(data), as_path(out)
    configs = build_waters(
        folder, scale=DEMO_SCALE, seed=defaults.SEED, name="demo", workers=None, overwrite=False
    )
    names = [config.info.name for config in configs]
    trained = [train(name, model=model, out=root / name, data=folder.root) for name in names]
    runs = [
        transfer(trained, out=root / "transfer", data=folder.root),
        geometry(names, out=root / "geometry", data=folder.root),
        *trained,
    ]
    note(f"Report: {write_report(runs, out=root / 'report.html')[0]}")
    return runs
