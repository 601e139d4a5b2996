"""The ship experiments across libraries: `transfer`, `geometry`, and the demo of both."""

import os
from collections.abc import Iterable, Sequence

from uabench_hf import defaults
from uabench_hf.api.reports import write_report
from uabench_hf.api.runs import PathLike, Run, as_path, as_paths, finish_run
from uabench_hf.api.ship_arguments import ModelArgument, Options, name_list, named_again
from uabench_hf.api.ship_training import train
from uabench_hf.console import note
from uabench_hf.errors import with_keyword_errors
from uabench_hf.model_adapters.registry import load_classifier
from uabench_hf.store.dataset_folder import Location, local_folder, open_folder
from uabench_hf.tasks.ship_noise.diagnostics import geometry as measuring
from uabench_hf.tasks.ship_noise.experiments import transfer as transferring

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
    mapping: PathLike = defaults.MAPPING,
    model: ModelArgument | None = None,
    model_options: Options = None,
    data: Location = None,
) -> Run:
    """Score every trained model on every other library's test split, with no adaptation.

    Args:
        runs: runs of `train` or `assess`. Each gives its first seed; RUN/seed-43 names another.
        out: the run folder.
        targets: further configs to test on, which need no run.
        mapping: which classes are the same: paper, wide, auto or a sheet.
        model: your own class, or a list of them, if a run was trained with one. It is checked
            against the stored identity.
        model_options: keywords for a class that is given by name.
        data: the dataset folder.

    Example:
        ships.transfer(["runs/shipsear"], targets=["deepship"], mapping="wide", out="runs/moved")
    """
    folder = transferring.transfer(
        as_paths(runs),
        name_list(targets),
        os.fspath(mapping),
        open_folder(data),
        as_path(out),
        named_again(model, model_options),
    )
    return finish_run(folder)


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
