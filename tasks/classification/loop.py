"""The one loop that fits and tests. What the run folder holds already is not done again."""

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from uabench_hf.console import note
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.card import WEIGHTS_FILE
from uabench_hf.model_adapters.registry import load_saved
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.answering import answered_rows, fitted_model
from uabench_hf.tasks.classification.experiment import Experiment, Fit
from uabench_hf.tasks.classification.reuse import check_models_unchanged, stored_rows
from uabench_hf.tasks.classification.trial import Trial


class _Work(NamedTuple):
    """What is left to do for one fit."""

    trials: list[Trial]
    needs_fitting: bool


def expected_rows(experiments: Sequence[Experiment]) -> int:
    return sum(
        len(each.trials) * len(fit.partition.test) for each in experiments for fit in each.fits
    )


def _saves(fit: Fit) -> bool:
    return fit.experiment.keeps_models and fit.experiment.model.can_save


def _work_left(fits: Sequence[Fit], run: RunFolder) -> list[_Work]:
    stored = stored_rows(run)
    check_models_unchanged(fits, run, stored)
    work = []
    for fit in fits:
        trials = [
            trial
            for trial in fit.experiment.trials
            if any((trial.condition, s.config, s.id) not in stored for s in fit.partition.test)
        ]
        is_saved = (run.path / fit.folder / WEIGHTS_FILE).exists()
        is_wanted = bool(trials) or _saves(fit)
        work.append(_Work(trials, is_wanted and not is_saved and len(fit.classes) > 1))
    return work


def _model_at_hand(fit: Fit, run: RunFolder) -> KnownClassifier | None:
    """Return the model of a fit that needs no fitting: saved, given, or none for a single class."""
    if not fit.partition.train:
        return fit.experiment.model
    if len(fit.classes) == 1:
        return None
    return load_saved(run.path / fit.folder, [fit.experiment.model])


def run_experiments(experiments: Sequence[Experiment], run: RunFolder, attempt: int) -> None:
    processes = Processes.current()
    fits = [fit for experiment in experiments for fit in experiment.fits]
    work = processes.from_main(_work_left(fits, run) if processes.is_main else [])
    to_fit = [fit for fit, left in zip(fits, work, strict=True) if left.needs_fitting]
    if processes.is_main and to_fit:
        sizes = [(fit.training_size, len(fit.partition.validation or ())) for fit in to_fit]
        to_fit[0].experiment.model.announce_costs(sizes, len(to_fit[0].classes), run.path)
    for fit, left in zip(fits, work, strict=True):
        folder, model = run.path / fit.folder, None
        if left.needs_fitting and processes.is_main:
            note(f"Fitting {fit.folder} on {fit.training_size:,} segments.")
        if left.needs_fitting and (processes.is_main or fit.experiment.model.is_distributed):
            model = fitted_model(fit, folder)
        if processes.is_main:
            if model and _saves(fit):
                model.save(folder)
            if left.trials:
                model, tested = model or _model_at_hand(fit, run), fit.partition.test
                # Together, so that a model that was not saved never shares them with a later fit.
                rows = [
                    r for trial in left.trials for r in answered_rows(fit, trial, model, tested)
                ]
                run.append(rows, attempt)
            if left.needs_fitting and not fit.experiment.keeps_models:
                shutil.rmtree(folder, ignore_errors=True)
        processes.wait()
