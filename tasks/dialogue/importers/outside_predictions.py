"""Turning answers that were made elsewhere into a run: a sheet of leaves, or JSONL of replies."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from uabench_hf.console import note, warn
from uabench_hf.errors import (
    UABenchError,
    check_limit,
    nearest_hint,
    problem_list,
    unknown_name,
    validating,
)
from uabench_hf.files import json_sha256
from uabench_hf.model import Reply, ReplyOutcome
from uabench_hf.sheets import Column, Row, read_sheet
from uabench_hf.sheets.cells import plain_number
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig
from uabench_hf.store.json_lines import json_object, numbered_lines
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo, writing_run
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import MAX_REPLY_CHARACTERS
from uabench_hf.tasks.dialogue.declaration import TRAINED, as_declared_in, declare_training
from uabench_hf.tasks.dialogue.decoders.own import NamedDecoder
from uabench_hf.tasks.dialogue.protocol import TURNS, judge
from uabench_hf.tasks.dialogue.records import Record, Records
from uabench_hf.tasks.dialogue.rows import (
    ORIGINAL,
    DialogueRow,
    Rows,
    finished_rows,
    row_of,
    rows_by_condition,
)
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import Leaf, Taxonomy

_PROBLEMS_SHOWN = 30
_COLUMNS = {
    "id": Column("id", "record_id", "record"),
    # Not "label" or "l3": a sheet made from the dataset has the true class under those names.
    "prediction": Column(
        "prediction", "predicted", "predicted_leaf", "predicted_label", "predicted_class", "pred"
    ),
}

_PlacedRow = tuple[str, Callable[[], DialogueRow]]
"""A place in the user's file, and the function that reads it or raises."""


class _RepliesLine(BaseModel):
    model_config = ConfigDict(strict=True)

    id: str
    replies: list[str] = Field(min_length=1, max_length=TURNS)
    outcomes: list[ReplyOutcome] | None = None
    condition: str = ORIGINAL
    choices: JsonValue = None


class _AnswerReader:
    def __init__(self, config: StoredConfig, split: str, decoder: NamedDecoder) -> None:
        self._records = Records(config, split)
        self._by_id = self._records.by_id
        self._source = f"the {split} split of {config.info.name}"
        self._decoder = decoder
        self._replies_naming = cache(partial(_replies_naming, self._records.taxonomy))

    def _record(self, record_id: str) -> Record:
        if record_id not in self._by_id:
            # Searching a large split for the nearest id would take seconds for each row.
            hint = nearest_hint(record_id, self._by_id) if len(self._by_id) < 3000 else ""
            raise UABenchError(f"{record_id!r:.80} is not a record of {self._source}.{hint}")
        return self._by_id[record_id]

    def sheet_row(self, row: Row) -> DialogueRow:
        record = self._record(row.text("id"))
        replies = self._replies_naming(row.text("prediction"), record.leaf)
        return row_of(self._records, record, ORIGINAL, replies)

    def json_row(self, content: bytes) -> DialogueRow:
        fields = json_object(content)
        if fields is None:
            raise UABenchError("it is not a JSON object.")
        with validating("it"):
            line = _RepliesLine.model_validate(fields)
        if line.condition not in CONDITIONS:
            raise unknown_name("condition", line.condition, CONDITIONS)
        if line.choices is not None:
            raise UABenchError("it has choices, but letters are read in the stored order.")
        check_limit("A reply", max(map(len, line.replies)), MAX_REPLY_CHARACTERS, "characters")
        record, taxonomy = self._record(line.id), self._records.taxonomy
        outcomes = line.outcomes or ["complete"] * len(line.replies)
        if len(outcomes) != len(line.replies):
            raise UABenchError("it does not have one outcome for each reply.")
        replies = list(map(Reply, line.replies, outcomes))
        # Refuses a right turn 1 without a turn 2.
        judge(replies, record.leaf, None, self._decoder.decode, taxonomy)
        row = row_of(self._records, record, line.condition, replies)
        return self._decoder.with_letters(row, taxonomy)


def _predicted_leaf(text: str, taxonomy: Taxonomy) -> Leaf:
    if not text:
        raise UABenchError("the prediction is empty. Name a leaf, or leave the row out.")
    if leaf := taxonomy.find(text):
        return leaf
    numbered = {str(number): leaf for number, leaf in enumerate(taxonomy.leaves)}
    if (number := plain_number(text)) not in numbered:
        raise unknown_name("leaf class", text[:80], taxonomy.names)
    return numbered[number]


def _replies_naming(taxonomy: Taxonomy, prediction: str, true_leaf: str) -> list[str]:
    predicted = _predicted_leaf(prediction, taxonomy)
    letters = taxonomy.letters(predicted)
    return letters if predicted.l1 == taxonomy.leaf_named(true_leaf).l1 else letters[:1]


def _read_all(path: Path, entries: Iterable[_PlacedRow]) -> list[DialogueRow]:
    rows, problems = [], []
    places: dict[tuple[str, str], str] = {}
    for place, read in entries:
        try:
            row = read()
            if (earlier := places.setdefault((row["condition"], row["id"]), place)) != place:
                raise UABenchError(f"{row['id']} is also in {earlier}.")
            rows.append(row)
        except UABenchError as error:
            problems.append(f"{place}: {error}")
        if len(problems) == _PROBLEMS_SHOWN:
            problems.append("The rest was not checked.")
            break
    if problems:
        raise problem_list(f"{path} cannot be scored:", problems)
    if not rows:
        raise UABenchError(f"{path} is empty.")
    return rows


def logged_config(
    log: Path, logged_name: str | None, digest: str, folder: DatasetFolder, name: str | None
) -> StoredConfig:
    """Return the very config that a harness ran on. If the user names one, it must be that."""
    for info in sorted(folder.index().configs, key=lambda info: info.name != logged_name):
        if info.digest == digest and name in (None, info.name):
            config = StoredConfig(folder, info)
            note(config.summary())
            return config
    raise UABenchError(
        f"{log} is on {logged_name} with digest {digest[:12]}, and {folder} has no such "
        f"{name or 'config'}. Name its dataset folder with --data."
    )


def hub_models_in(logged_name: str) -> list[str]:
    """Return the Hub repositories in a model's name, such as hf:OWNER/NAME or vllm/OWNER/NAME."""
    hub_model = r"\b(?:hf:|hf/|vllm/|sglang/)(\w[\w.-]*/\w[\w.-]*+)(?!/)"
    return re.findall(hub_model, logged_name, re.ASCII)


def store_finished_run(rows: Rows, info: RunInfo, out: Path) -> RunFolder:
    trained = info.model.get(TRAINED)
    if (out / "run.json").is_file():
        info = as_declared_in(RunFolder(out).info, info)
    with writing_run(out, info) as run:
        if len(run.rows()) < info.expected_rows:
            run.append(chain(*rows.values()), run.next_attempt())
            run.remember(finished_rows, rows)  # reading them back would take as long as scoring
        return declare_training(run, trained)


def write_outside_run(
    rows: Sequence[DialogueRow],
    config: StoredConfig,
    settings: RunSettings,
    identity: Mapping[str, JsonValue],
    out: Path,
) -> RunFolder:
    """Store finished rows as a run. If they lack some of the split's records, it is partial."""
    conditions = rows_by_condition(rows)
    scored, whole = len({row["id"] for row in rows}), config.info.rows(settings.split)
    if scored < whole:
        warn(f"{whole - scored:,} of the {whole:,} records have no answer, so the run is partial.")
    settings = settings.on(config.info).changed(controls=list(conditions.keys() - {ORIGINAL}))
    replies = [[row["id"], row["replies"]] for row in chain(*conditions.values())]
    info = RunInfo(
        **RunData.of(config.info).model_dump(),
        kind="dialogue",
        model={**identity, "replies_sha256": json_sha256(replies)},
        settings=settings.model_dump(mode="json"),
        expected_rows=len(rows),
        partial=scored < whole,
    )
    return store_finished_run(conditions, info, out)


def first_line_has(path: Path, key: str) -> bool:
    """Tell JSONL of `replies` from that of the authors' evaluator, which has a `sample_id`."""
    if path.suffix.casefold() != ".jsonl" or not path.is_file():
        return False
    return key in (next((json_object(line) for _, line in numbered_lines(path)), None) or {})


def import_answers(
    path: Path,
    config: StoredConfig,
    out: Path,
    *,
    split: str,
    decoder: NamedDecoder,
    name: str | None,
) -> RunFolder:
    if not path.is_file():
        raise UABenchError(f"There is no file {path}.")
    note(config.summary())
    reader, is_sheet = _AnswerReader(config, split, decoder), path.suffix.casefold() != ".jsonl"
    if is_sheet and decoder.name != "strict":
        raise UABenchError("A sheet names leaves, so it has no replies for a --decoder to read.")
    entries: Iterable[_PlacedRow]
    if is_sheet:
        sheet = read_sheet(path, _COLUMNS)
        entries = ((f"row {row.line}", partial(reader.sheet_row, row)) for row in sheet.rows)
    else:
        entries = (
            (f"line {at}", partial(reader.json_row, line)) for at, line in numbered_lines(path)
        )
    settings = RunSettings(split=split, replies_from="sheet" if is_sheet else "file").changed(
        **decoder.settings
    )
    return write_outside_run(
        _read_all(path, entries), config, settings, {"name": name or path.stem}, out
    )
