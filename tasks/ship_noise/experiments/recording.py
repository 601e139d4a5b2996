"""Running a command's experiments into a run folder: starting it, resuming it, or adding to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from uabench_hf.console import note
from uabench_hf.model_adapters.classifiers.base import Description, KnownClassifier
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.classification.experiment import AUGMENTED_COPIES, Experiment
from uabench_hf.tasks.classification.fingerprints import record_training_audio
from uabench_hf.tasks.classification.loop import expected_rows, run_experiments
from uabench_hf.tasks.classification.reuse import check_models_unchanged, stored_rows
from uabench_hf.tasks.classification.sources import Sources
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.diagnostics.confounds import record_confounds
from uabench_hf.tasks.ship_noise.diagnostics.novelty import record_novelty
from uabench_hf.tasks.ship_noise.settings import ExperimentSettings

# A later command may change these: they add rows, or only say how the rows are shown.
_FREE_SETTINGS = {"trials", "own_controls", "window_s", "counts", "may_leak"}
_FREE_SETTINGS |= {"caveats", "target_caveats", "left_out", "augmented_elsewhere"}


@dataclass(frozen=True)
class Plan:
    """What a command builds: its experiments, and what the run records of them."""

    kind: str
    experiments: Sequence[Experiment]
    settings: ExperimentSettings
    data: Sequence[RunData]
    description: Description
    title: str
    """Of the data and the model."""
    execution: Mapping[str, Any] = field(default_factory=dict)
    diagnose: Callable[[RunFolder], None] = lambda run: None
    """Writes the files that stand beside the rows."""

    @property
    def default_name(self) -> str:
        """The title, with the options that differ from the defaults."""
        options = list(self.description.changed_options)
        if self.settings.augmentations:
            options.append("augment " + "+".join(self.settings.augmentations))
        if self.settings.is_adapted:
            options.append("adapted")
        return f"{self.title} ({', '.join(options)})" if options else self.title


def model_for(model: KnownClassifier, sources: Sources, out: Path) -> KnownClassifier:
    """Return the model with the defaults for this audio, or those of the run that it resumes."""
    stored = RunFolder(out).info.settings if (out / "run.json").is_file() else {}
    return model.for_audio(sources.follows_paper).as_stored(stored)


class _CommonSettings(TypedDict):
    front_end: dict[str, Any]
    trials: list[Trial]
    augmentations: dict[str, str]
    augmented_copies: int


def settings_of(experiments: Sequence[Experiment]) -> _CommonSettings:
    """Return the settings that follow from the experiments, whichever command built them."""
    versions = {own.name: own.version for each in experiments for own in each.augmentations}
    return {
        "front_end": experiments[0].sources.front_end.stored(),
        "trials": [trial for each in experiments for trial in each.trials],
        "augmentations": versions,
        "augmented_copies": AUGMENTED_COPIES if versions else 0,
    }


def record_diagnostics(run: RunFolder, trained_on: Sources, every: Sources) -> None:
    """Store what later commands need to know of a model's training audio."""
    record_training_audio(run, trained_on.audio, trained_on.segments)
    record_novelty(run, trained_on)
    record_confounds(run, every)


def _only_adds(run: RunFolder, wanted: RunInfo, plan: Plan) -> bool:
    """Whether the wanted run keeps every row of the stored one."""
    if run.info.kind != wanted.kind:
        return False
    before, now, rows = ExperimentSettings.of(run.info), plan.settings, stored_rows(run)
    answered = {condition for condition, *_ in rows}
    fitted = [each for each in plan.experiments if any(len(fit.classes) > 1 for fit in each.fits)]
    own_conditions = {trial.condition for each in fitted for trial in each.trials}
    # If the first fit failed, a corrected model may take its place.
    has_no_model = answered.isdisjoint(own_conditions) and not any(run.path.glob("*/*.safetensors"))

    def fixed_part(info: RunInfo) -> list[object]:
        settings = {key: value for key, value in info.settings.items() if key not in _FREE_SETTINGS}
        model = None if fitted and has_no_model else info.model | {"name": None}
        return [[(data.config, data.digest) for data in info.all_data], model, settings]

    def is_kept(trial: Trial) -> bool:
        versions = {each.own_controls.get(trial.control or "") for each in (before, now)}
        return trial in now.trials and len(versions) == 1

    # A control is paired with the very model that gave the other rows, so that must be saved.
    needs_unsaved_model = any(
        not each.model.can_save and len({t.condition in answered for t in each.trials}) > 1
        for each in fitted
    )
    only_adds = (
        fixed_part(run.info) == fixed_part(wanted)
        and all(is_kept(trial) for trial in before.trials if trial.condition in answered)
        and not needs_unsaved_model
        and (now.window_s is None or all("start_s" in row for row in rows.values()))
    )
    if only_adds:  # now, since a refusal must leave the run as it was
        check_models_unchanged([fit for each in plan.experiments for fit in each.fits], run, rows)
    return only_adds


def run_plan(plan: Plan, out: Path, name: str | None = None) -> RunFolder:
    processes, description = Processes.current(), plan.description
    if name is None and (out / "run.json").is_file() and (begun := RunFolder(out)).rows():
        name = begun.info.model_name
    first, *others = {data.config: data for data in plan.data}.values()
    info = RunInfo(
        **first.model_dump(),
        other_data=others,
        kind=plan.kind,
        model={"name": name or plan.default_name, **description.identity},
        settings=description.settings | plan.settings.stored(),
        expected_rows=expected_rows(plan.experiments),
        execution={"processes": processes.count, **plan.execution},
    )
    if processes.is_main:
        configs = {name: c for each in plan.experiments for name, c in each.sources.configs.items()}
        for config in configs.values():
            note(config.summary())
    with processes.writing_run(
        out, info, extends=lambda _: _only_adds(RunFolder(out), info, plan)
    ) as (run, attempt):
        if processes.is_main:
            plan.diagnose(run)
        run_experiments(plan.experiments, run, attempt)
    return run
