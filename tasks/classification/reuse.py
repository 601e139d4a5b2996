"""Stored results are reused only for a model that would still give them.

A user's model can change while its class stays the same, through a weights file or an import.
"""

from collections.abc import Mapping, Sequence

from pydantic import TypeAdapter

from uabench_hf.console import note
from uabench_hf.errors import UABenchError, validating
from uabench_hf.files import write_json
from uabench_hf.model_adapters.classifiers.base import Fingerprint, KnownClassifier
from uabench_hf.model_adapters.classifiers.card import WEIGHTS_FILE
from uabench_hf.model_adapters.classifiers.own import SCORES_WITHIN
from uabench_hf.model_adapters.guards import is_unchanged
from uabench_hf.model_adapters.registry import load_saved
from uabench_hf.store.run_folder import Prediction, RunFolder
from uabench_hf.tasks.classification.answering import answered_rows, fitted_model
from uabench_hf.tasks.classification.experiment import Fit
from uabench_hf.tasks.classification.trial import Trial

FINGERPRINT_FILE = "fingerprint.json"

_CLIPS_ASKED_AGAIN = 8

StoredRows = Mapping[tuple[str, str, str], Prediction]
"""By condition, config and id."""


def _stored_fingerprint(run: RunFolder) -> Fingerprint:
    path = run.path / FINGERPRINT_FILE
    with validating(str(path)):
        return TypeAdapter(Fingerprint).validate_json(path.read_bytes()) if path.exists() else {}


def _finished_trial(fit: Fit, stored: StoredRows) -> Trial | None:
    tested = fit.partition.test
    for trial in fit.experiment.trials if tested else ():
        if all((trial.condition, each.config, each.id) in stored for each in tested):
            return trial
    return None


def _answers_as_stored(
    fit: Fit, trial: Trial, model: KnownClassifier, stored: StoredRows, most: int | None
) -> bool:
    tested = fit.partition.test
    if most and not trial.adapts:  # what a model adapts to is all of the tested audio
        tested = tested[:: -(-len(tested) // most)]
    before: list[float] = []
    now: list[float] = []
    for row in answered_rows(fit, trial, model, tested):
        old = stored[trial.condition, row["config"], row["id"]]
        if "scores" in old:
            before += old["scores"]
            now += row["scores"]
        else:
            before.append(old["confidence"])
            now.append(round(row["scores"][list(trial.answers).index(old["predicted"])], 4))
    return is_unchanged(before, now, SCORES_WITHIN)


def _changed(run: RunFolder, model: KnownClassifier, causes: Sequence[str]) -> UABenchError:
    cause = f"These have changed: {', '.join(causes[:5])}." if causes else ""
    return UABenchError(
        f"{model.identity()['name']} no longer gives the scores in {run.path}, which holds "
        f"another run. {cause or 'A weights file or a module that it uses has changed.'} Choose "
        "another --out, or restore the model."
    )


def stored_rows(run: RunFolder) -> StoredRows:
    return {(row["condition"], row["config"], row["id"]): row for row in run.rows()}


def check_models_unchanged(fits: Sequence[Fit], run: RunFolder, stored: StoredRows) -> None:
    """Ask each model of a user's again about stored clips, after a new fit if it seems changed."""
    for model in dict.fromkeys(fit.experiment.model for fit in fits):
        if not (fingerprint := model.fingerprint()):
            continue
        own = [fit for fit in fits if fit.experiment.model is model and len(fit.classes) != 1]
        is_fitted_here = any(fit.partition.train for fit in own)
        changes = model.changes_since(_stored_fingerprint(run)) if is_fitted_here else []
        finished = ((fit, trial) for fit in own if (trial := _finished_trial(fit, stored)))
        saved = [fit for fit in own if (run.path / fit.folder / WEIGHTS_FILE).exists()]
        fit, trial = next(finished, (None, None))
        if changes and any(isinstance(each, list) for each in fingerprint.values()):
            is_same = not (fit or saved)  # a response that has changed is proof enough
        elif fit and trial and changes:
            note(f"Fitting {fit.folder} again, to see whether the model has changed.")
            is_same = _answers_as_stored(fit, trial, fitted_model(fit), stored, None)
        elif fit and trial and (fit in saved or not is_fitted_here):
            again = load_saved(run.path / fit.folder, [model]) if is_fitted_here else model
            is_same = _answers_as_stored(fit, trial, again, stored, _CLIPS_ASKED_AGAIN)
        else:
            is_same = not (changes and saved)
        if not is_same:
            raise _changed(run, model, changes)
        if is_fitted_here:
            write_json(run.path / FINGERPRINT_FILE, fingerprint)
