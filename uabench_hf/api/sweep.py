"""Running several models on several configs."""

import gc
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, name_list
from uabench_hf.api.dialogue import run
from uabench_hf.api.runs import Run
from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError, problem_list, with_keyword_errors
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.store.dataset_folder import Location, open_config, open_folder
from uabench_hf.store.processes import Processes
from uabench_hf.tasks.dialogue.models import AnyModel, GivenModel

_LONGEST_FOLDER_NAME = 120

_Entrant = tuple[AnyModel | str, str | None]
"""A model, and the name that the user gave it."""


def _by_folder(models: Sequence[AnyModel | str], names: Sequence[str]) -> dict[str, _Entrant]:
    """A folder's name does not depend on the other models, so a sweep can grow and resume."""
    if not models:
        raise UABenchError("Name at least one model.")
    if names and len(names) != len(models):
        raise UABenchError(f"Give one --name for each of the {len(models)} models, or none.")
    entrants: dict[str, _Entrant] = {}
    for at, model in enumerate(models):
        name = names[at] if names else None
        title = name or (model if isinstance(model, str) else identity_of(model)["name"])
        folder = (
            re.sub(r"[^\w.+-]+", "-", str(title))[-_LONGEST_FOLDER_NAME:].strip(".-") or "model"
        )
        for other, entrant in entrants.items():
            if other.casefold() == folder.casefold() and entrant != (model, name):
                raise UABenchError(
                    f"Two models would share the folder {folder}. Give each its own --name."
                )
        entrants[folder] = model, name
    return entrants


def _options_for(model: AnyModel | str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Give `base` only to adapters, so that they can share a sweep with their base."""
    if "base" in options and isinstance(model, str) and model.startswith("hf:"):
        from uabench_hf.model_adapters.hf.checkpoint import Checkpoint

        with suppress(UABenchError):  # the run reports a checkpoint that is not found
            if not Checkpoint.find(model.removeprefix("hf:"), options.get("revision")).is_adapter:
                return {key: value for key, value in options.items() if key != "base"}
    return dict(options)


@with_keyword_errors
def sweep(
    models: AnyModel | str | Sequence[AnyModel | str],
    configs: str | Iterable[str] = (),
    *,
    out: PathLike,
    names: str | Sequence[str] = (),
    data: Location = None,
    model_options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    **options: Any,
) -> list[Run]:
    """Run each model on each config, into OUT/CONFIG/MODEL. The same call resumes.

    Each model is loaded once, and only one at a time. If some runs fail, the others are still
    made, and this then raises UABenchError.

    Args:
        models: models of any kind, or their names as on the command line.
        configs: the dialogue configs. By default the one that `run` takes.
        out: the folder of runs.
        names: what tables and folders call the models, one name for each.
        data: as for `run`.
        model_options: options for every model, as with -M. Only adapters get a base.
        trust_remote_code: run the Python code that comes with a checkpoint.
        options: any other keywords of `run`, which hold for every run.

    Example:
        uabench_hf.sweep(["dsp", "duration"], ["replica-eval", "ocean-eval"], out="runs/sweep")
        uabench_hf.write_report("runs/sweep", out="paper")
    """
    several = [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    entrants = _by_folder(several, name_list(names))
    home, folder = as_path(out), open_folder(data)
    if home.is_file() or (home / "run.json").exists():
        raise UABenchError(f"{home} is not a folder of runs. Choose another --out.")
    wanted: list[str | None] = [configs] if isinstance(configs, str) else [*configs]
    stored = [open_config(folder, name, "dialogue") for name in dict.fromkeys(wanted or [None])]
    for config in stored:  # fails or downloads now, and not hours into the sweep
        config.shard_paths(options.get("split", defaults.DIALOGUE_SPLIT))

    finished, failures = [], defaultdict(list)
    for folder_name, (model, name) in entrants.items():
        entrant = GivenModel.of(model, model_options, trust_remote_code)
        entrant.options = _options_for(model, entrant.options)
        gc.collect()  # frees the last model before this one is loaded
        for config in stored:
            path = home / config.info.name / folder_name
            note(f"Run: {path}")
            try:
                done = run(entrant, config.info.name, out=path, name=name, data=data, **options)
            except UABenchError as error:
                if Processes.current().count > 1:
                    raise  # it may have failed in this process alone, and the others would part
                reason = error.command_line_message or str(error)
                warn(reason)
                failures[reason].append(f"{config.info.name}/{folder_name}")
            else:
                finished.append(done)
    if failures:
        total = len(entrants) * len(stored)
        raise problem_list(
            f"{total - len(finished)} of {total} runs failed. The same command resumes.",
            [f"{', '.join(pairs)}: {reason}" for reason, pairs in failures.items()],
        )
    return finished
