"""Turning the prediction files of the authors' evaluator into a run folder.

Only the raw replies are taken over; they are decoded and scored afresh.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.official.manifest import (
    RELEASED_SHA256_START,
    SILENCE_STATISTIC,
    leaf_of,
    source_of,
    strata_of,
)
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256
from uabench_hf.store.dataset_folder import Location, StoredConfig, open_config, open_folder
from uabench_hf.store.dialogue_columns import STRATA
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.dialogue.importers.official_files import (
    EvaluatorLine,
    EvaluatorRun,
    ModelSettings,
    read_runs,
)
from uabench_hf.tasks.dialogue.importers.outside_predictions import store_finished_run
from uabench_hf.tasks.dialogue.protocol import judge
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, Rows, rows_by_condition
from uabench_hf.tasks.dialogue.settings import RunSettings

_OFFICIAL_EVAL = "official-eval"
_OFFICIAL_EVAL_ROWS = 2600
_SILENCE = "silence"
# How the manifests' hashes begin in the authors' notes on the paper's runs.
_CONDITION_OF_MANIFEST = {
    RELEASED_SHA256_START: ORIGINAL,
    "049a9a35": ORIGINAL,
    "56e2050d": _SILENCE,
}
_SILENCE_FOLDER = re.compile(r"silen(t|ce)", re.IGNORECASE)


def _condition(run: EvaluatorRun, config: StoredConfig | None) -> str:
    """The files do not say, so it follows from the manifest's hash or else the folder's name."""
    manifest = run.first_line.manifest_sha256
    if config and manifest == config.info.statistics.get(SILENCE_STATISTIC):
        return _SILENCE
    by_name = _SILENCE if _SILENCE_FOLDER.search(run.folder.name) else ORIGINAL
    return _CONDITION_OF_MANIFEST.get(manifest[:8], by_name)


def _by_condition(
    runs: Sequence[EvaluatorRun], config: StoredConfig | None
) -> dict[str, EvaluatorRun]:
    by_condition = {_condition(run, config): run for run in runs}
    if len(by_condition) < len(runs):
        raise UABenchError(
            "These files mix several runs. Give one run and, if there is one, its silence run. "
            "If that is not recognised, put `silent` in its folder's name."
        )
    if ORIGINAL not in by_condition:
        raise UABenchError(
            f"{runs[0].folder} holds a silence run, which is a control and has no score of its "
            "own. Give the folder of the run with audio as well."
        )
    return by_condition


def _row_of(line: EvaluatorLine, condition: str) -> DialogueRow:
    leaf = leaf_of(line.gt)
    replies = [output for output in line.outputs if output is not None]
    if len(replies) < line.turns:
        raise UABenchError("it lacks the output of a turn that ran.")
    judged = judge(replies, leaf.name)
    decoded = [
        (line.turn1_pred, judged.predicted_l1),
        (line.turn2_pred.get("L3"), judged.predicted_leaf),
    ]
    for turn, (theirs, ours) in enumerate(decoded[: 2 if judged.passed_gate else 1]):
        if theirs not in (None, ours or "unknown"):
            raise UABenchError(
                f"it records {theirs!r:.30} at turn {turn + 1}, but the strict decoder reads "
                f"{replies[turn]!r:.60} otherwise, so it was made under another protocol."
            )
    meta = line.metadata if isinstance(line.metadata, dict) else {}
    return DialogueRow(
        id=line.sample_id,
        condition=condition,
        label=leaf.name,
        group=source_of(line.sample_id, meta),
        strata=dict.fromkeys(STRATA) | strata_of(leaf, meta),
        replies=replies if judged.passed_gate else replies[:1],
    )


def _rows(runs: Mapping[str, EvaluatorRun]) -> Rows:
    rows = []
    for condition, run in runs.items():
        for where, line in run.lines.values():
            try:
                rows.append(_row_of(line, condition))
            except UABenchError as error:
                raise UABenchError(f"{where}: {error}") from None
    return rows_by_condition(rows)


def _check_against(records: Records, config_name: str, rows: Sequence[DialogueRow]) -> None:
    """Check ids and labels, and take the groups and strata from the config."""
    for row in rows:
        record = records.by_id.get(row["id"])
        if record is None or record.leaf != row["label"]:
            raise UABenchError(f"{config_name} has no {row['label']} record {row['id']}.")
        row["group"], row["strata"] = record.source_id, records.strata(record)


def _prompt_departure(runs: Mapping[str, EvaluatorRun], records: Records | None) -> str | None:
    """Return how the prompts differ from the stored questions, or None if all are the same."""
    lines = [placed for run in runs.values() for placed in run.lines.values()]
    if records is None or any(None in line.prompts for _, line in lines):
        warn(
            "The prompts cannot be compared with the stored questions, so the run is ranked apart."
        )
        return "unchecked prompts"
    questions = {record.id: records.questions(record) for record in records.all}
    others = {
        prompt: where
        for where, line in lines
        for prompt, stored in zip(line.prompts, questions[line.sample_id], strict=False)
        if prompt is not None and prompt != stored
    }
    if not others:
        return None
    prompt, where = next(iter(others.items()))
    warn(f"Some prompts are not the stored questions, as in {where}: {prompt!r:.200}")
    return f"other prompts {json_sha256(sorted(others))[:8]}"


def _model_settings(runs: Mapping[str, EvaluatorRun]) -> ModelSettings:
    found = {condition: run.model_settings() for condition, run in runs.items()}
    for condition in (condition for condition, settings in found.items() if settings is None):
        warn(f"{runs[condition].folder} has no protocol file, so its decoding is taken on trust.")
    stated = set(filter(None, found.values()))
    if len(stated) > 1:
        raise UABenchError("The silence run has another model or decoding than the run with audio.")
    return stated.pop() if stated else ModelSettings()


def _stored_config(config: str | None, data: Location) -> StoredConfig | None:
    folder = open_folder(data)
    if not config and all(info.name != _OFFICIAL_EVAL for info in folder.index().configs):
        warn(f"{_OFFICIAL_EVAL} is not imported, so the files' own labels are taken on trust.")
        return None
    stored = open_config(folder, config or _OFFICIAL_EVAL, "dialogue")
    note(stored.summary())
    if stored.info.origin == "generated":
        # Their ids look like ours, but name other clips.
        raise UABenchError(f"{config} is generated here, so the authors' evaluator never ran it.")
    return stored


def import_predictions(
    files: Sequence[Path], config: str | None, data: Location, out: Path, name: str | None = None
) -> RunFolder:
    found = read_runs(files)
    stored = _stored_config(config, data)
    runs = _by_condition(found, stored)
    conditions, model, records = _rows(runs), _model_settings(runs), None
    rows, originals = list(chain(*conditions.values())), conditions[ORIGINAL]
    if stored:
        records = Records(stored, "test")
        _check_against(records, stored.info.name, rows)
        run_data, whole = RunData.of(stored.info), stored.info.rows("test")
    else:
        digest = json_sha256([(row["id"], row["label"]) for row in originals])
        run_data = RunData(
            config="official-unchecked", digest=digest, origin="imported", redistributable=False
        )
        whole = _OFFICIAL_EVAL_ROWS
    departure = _prompt_departure(runs, records)
    settings = RunSettings().changed(
        controls=list(runs.keys() - {ORIGINAL}),
        max_new_tokens=model.max_new_tokens or RunSettings().max_new_tokens,
        decoding={"temperature": model.temperature} if model.temperature else None,
        replies_from=departure and f"the authors' evaluator with {departure}",
    )
    info = RunInfo(
        **run_data.model_dump(),
        kind="dialogue",
        model={
            "name": name or model.name or runs[ORIGINAL].folder.name,
            "evaluator": "the UA-Bench authors'",
            "replies_sha256": json_sha256([row["replies"] for row in rows]),
        },
        settings=settings.model_dump(mode="json", exclude={"limit"}),
        expected_rows=len(rows),
        partial=len(originals) < whole,
    )
    return store_finished_run(conditions, info, out)
