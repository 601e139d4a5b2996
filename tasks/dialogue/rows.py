"""The prediction rows of a dialogue run, and their validation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # before Python 3.12, pydantic refuses typing's

from uabench_hf.errors import UABenchError, invalid_fields
from uabench_hf.model import Reply, ReplyOutcome, outcome_of
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.protocol import Script
from uabench_hf.tasks.dialogue.records import Record, Records

DIALOGUE_KINDS = ("dialogue", "questions")
"""The kinds of run that have such rows."""
ORIGINAL = "original"
_COMPLETE: ReplyOutcome = "complete"


@with_config(ConfigDict(extra="allow"))
class DialogueRow(TypedDict):
    id: str
    condition: str
    label: str
    group: str
    repeat: NotRequired[Annotated[int, Field(ge=1)]]
    """Where a record is asked again, by another seed or in another rotation: which time, from 1."""
    seed: NotRequired[int]
    epoch: NotRequired[int]
    strata: NotRequired[dict[str, float | None]]
    replies: list[str]
    outcomes: NotRequired[list[ReplyOutcome]]
    """One for each reply. Without it, all are complete."""
    probabilities: NotRequired[list[dict[str, float]]]
    """Where answers were chosen by likelihood: for turns 1 and 2, each letter's probability."""
    choices: NotRequired[Annotated[list[list[str]], Field(min_length=1, max_length=2)]]
    """Where the options were moved: for turns 1 and 2, the class behind each letter. A
    question always has its answers here."""
    decoded: NotRequired[Annotated[list[str], Field(max_length=2)]]
    """The letters that a user's own decoder read. An empty one is an invalid reply."""
    questions: NotRequired[list[str]]
    """Never written, and read only by `upgrade.questions_in_rows`."""
    error: NotRequired[str | None]


_ROW = TypeAdapter(DialogueRow)


def checked_rows(rows: Iterable[Mapping[str, object]]) -> list[DialogueRow]:
    checked = []
    for row in rows:
        try:
            checked.append(_ROW.validate_python(row))
        except ValidationError as error:
            raise invalid_fields(f"The damaged prediction for {row.get('id')}", error) from None
    return checked


def row_of(records: Records, record: Record, condition: str, replies: Sequence[str]) -> DialogueRow:
    row = DialogueRow(
        id=record.row_id,
        condition=condition,
        label=record.label,
        group=record.source_id,
        strata=records.strata(record),
        replies=list(map(str, replies)),
        outcomes=list(map(outcome_of, replies)),
    )
    weighed = (reply.probabilities for reply in replies if isinstance(reply, Reply))
    if probabilities := [dict(each) for each in weighed if each]:
        row["probabilities"] = probabilities
    return row


def replies_of(row: DialogueRow, texts: Sequence[str] | None = None) -> list[str]:
    """Return a row's replies, or `texts` in their place, each with its stored outcome."""
    texts = row["replies"] if texts is None else texts
    outcomes = row.get("outcomes", [_COMPLETE] * len(texts))
    if len(outcomes) != len(texts):
        raise UABenchError("it does not have one outcome for each reply")
    return [
        text if outcome == "complete" else Reply(text, outcome)
        for text, outcome in zip(texts, outcomes, strict=True)
    ]


def flattened(row: DialogueRow, added: Mapping[str, object]) -> dict[str, object]:
    """Return a table's row: the stored fields, the added ones, and each stratum on its own."""
    stored = {key: value for key, value in row.items() if key != "strata"}
    return {**stored, **added, **row.get("strata", {})}


def choices_cell(script: Script) -> list[list[str]]:
    return [list(names) for names in script.choices]


def _askings(rows: Sequence[DialogueRow]) -> list[tuple[str, str, int]]:
    return [(row["id"], row["group"], row.get("repeat", 0)) for row in rows]


Rows = Mapping[str, Sequence[DialogueRow]]
"""The original condition, then each control, all sorted by id and checked to pair up."""


def rows_by_condition(rows: Iterable[DialogueRow]) -> Rows:
    grouped: dict[str, list[DialogueRow]] = defaultdict(list, {ORIGINAL: []})
    for row in sorted(rows, key=lambda row: (row["condition"], row["id"], row.get("repeat", 0))):
        grouped[row["condition"]].append(row)
    originals = grouped[ORIGINAL]
    for condition, members in grouped.items():
        if not originals or (members is not originals and _askings(members) != _askings(originals)):
            raise UABenchError(f"The {condition} rows do not pair up with the original ones.")
    return dict(grouped)


def finished_rows(run: RunFolder) -> Rows:
    return rows_by_condition(checked_rows(run.complete_rows()))
