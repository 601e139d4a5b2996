"""A submission: one run's predictions and provenance, in one file. It holds no labels."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter

from uabench_hf.errors import UABenchError, check_limit, validating
from uabench_hf.hub.privacy import Scrubber, public_identity, public_name, scrubber
from uabench_hf.hub.ship_submission import TransferSubmission
from uabench_hf.hub.submission_fields import Benchmark, Name, Strict, SubmissionBase
from uabench_hf.hub.veiled_ids import veiled
from uabench_hf.model import ReplyOutcome, outcome_of
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES
from uabench_hf.tasks.dialogue.conversation import MAX_REPLY_CHARACTERS
from uabench_hf.tasks.dialogue.declaration import is_trained
from uabench_hf.tasks.dialogue.protocol import TURNS
from uabench_hf.tasks.dialogue.questions.scorer import answered_conditions, given_answer
from uabench_hf.tasks.dialogue.rows import (
    DialogueRow,
    finished_rows,
    replies_of,
)
from uabench_hf.tasks.dialogue.scores.judged import judge_rows, judged_conditions
from uabench_hf.tasks.dialogue.scores.references import level_values
from uabench_hf.tasks.dialogue.settings import DialogueProtocol, RunSettings

FOLDER = "submissions"
MAX_SUBMISSION_BYTES = MAX_DOCUMENT_BYTES

_Letter = Annotated[str, Field(pattern="^[A-Z]?$")]
_Reply = Annotated[str, Field(max_length=MAX_REPLY_CHARACTERS)]
_Replies = Annotated[list[_Reply], Field(max_length=TURNS)]
_Letters = Annotated[list[_Letter], Field(max_length=2)]


class SubmittedDialogueProtocol(DialogueProtocol):
    """A setting that this release does not know may matter, so it cannot be ranked here."""

    model_config = ConfigDict(strict=True, extra="forbid")


class SubmittedDialogue(Strict):
    replies: _Replies
    outcomes: list[ReplyOutcome] | None = None
    decoded: _Letters | None = None


class DialogueSubmission(SubmissionBase):
    kind: Literal["dialogue"] = "dialogue"
    model: Name
    identity: dict[str, Any]
    trained_on_benchmark: bool | None = None
    """None if nobody has said."""
    benchmark: Benchmark
    protocol: SubmittedDialogueProtocol
    scores: dict[str, dict[str, float | None]]
    """What the submitter computed, by condition. The leaderboard only checks these."""
    predictions: dict[str, dict[str, _Replies]]
    """The replies, by condition and record id."""
    decoded: dict[str, dict[str, _Letters]] | None = None
    """Likewise the letters that a user's own decoder read, which the leaderboard cannot run."""
    outcomes: dict[str, dict[str, list[ReplyOutcome]]] | None = None
    """Likewise how each reply ended. Without them, all are complete."""
    repeats: dict[str, dict[str, list[SubmittedDialogue]]] | None = None
    """Likewise a record's further dialogues, by other seeds or in other rotations, in order."""


Submission = DialogueSubmission | TransferSubmission
_READER: TypeAdapter[Submission] = TypeAdapter(Annotated[Submission, Field(discriminator="kind")])
SubmissionContent = Callable[[RunFolder, str | None, Scrubber], dict[str, Any]]
"""From a run and the name to publish it under, to the fields of its kind of submission."""


def parse_submission(content: bytes) -> Submission:
    with validating("The file"):
        return _READER.validate_json(content)


def submission_file(submission: Submission) -> tuple[str, bytes]:
    """Return its path and content. The path holds the hash, so none overwrites another."""
    fields = {key: value for key, value in submission.model_dump().items() if value is not None}
    content = (json.dumps(fields, separators=(",", ":")) + "\n").encode()
    check_limit("The submission", len(content), MAX_SUBMISSION_BYTES, "bytes")
    title = submission.model if isinstance(submission, DialogueSubmission) else "transfer"
    slug = re.sub(r"[^a-z0-9]+", "-", title.lower())[:60].strip("-") or "model"
    return f"{FOLDER}/{slug}-{hashlib.sha256(content).hexdigest()[:16]}.json", content


def _reading(row: DialogueRow, settings: RunSettings) -> object:
    if settings.questions:
        return given_answer(row, settings.versioned_decoder)
    [judgement] = judge_rows([row], settings.versioned_decoder, settings.classes)
    return judgement.outcome, judgement.predicted_leaf


def _scrubbed(
    rows: Sequence[DialogueRow], settings: RunSettings, scrub: Scrubber
) -> list[DialogueRow]:
    @cache  # most replies are one of a few letters
    def clean(reply: str) -> str:
        return scrub(reply.encode(errors="replace").decode())  # JSON readers refuse lone surrogates

    cleaned: list[DialogueRow] = [
        {**row, "replies": list(map(clean, row["replies"]))} for row in rows
    ]
    for row, after in zip(rows, cleaned, strict=True):
        if row != after and _reading(row, settings) != _reading(after, settings):
            raise UABenchError(
                f"A reply for {row['id']} holds an address, key or path, and removing it would "
                "change the answer."
            )
    return cleaned


def _scrubbed_value(value: JsonValue, scrub: Scrubber) -> JsonValue:
    if isinstance(value, dict):
        return {key: _scrubbed_value(each, scrub) for key, each in value.items()}
    if isinstance(value, list):
        return [_scrubbed_value(each, scrub) for each in value]
    return scrub(value) if isinstance(value, str) else value


def _dialogue_fields(run: RunFolder, settings: RunSettings, scrub: Scrubber) -> dict[str, Any]:
    """Return `predictions`, and those of `decoded`, `outcomes` and `repeats` that the run needs."""
    fields: dict[str, Any] = defaultdict(dict)
    for condition, rows in sorted(run.once(finished_rows).items()):
        by_id = defaultdict(list)
        for row in _scrubbed(rows, settings, scrub):
            outcomes = list(map(outcome_of, replies_of(row)))
            by_id[row["id"]].append(
                SubmittedDialogue(
                    replies=row["replies"], outcomes=outcomes, decoded=row.get("decoded")
                )
            )
        dialogues = veiled(by_id) if run.info.is_own else by_id
        firsts = {key: first for key, (first, *_) in dialogues.items()}
        fields["predictions"][condition] = {key: each.replies for key, each in firsts.items()}
        if any(each.decoded is not None for each in firsts.values()):
            fields["decoded"][condition] = {key: each.decoded for key, each in firsts.items()}
        if any(set(each.outcomes or ()) != {"complete"} for each in firsts.values()):
            fields["outcomes"][condition] = {key: each.outcomes for key, each in firsts.items()}
        if len(rows) > len(firsts):
            fields["repeats"][condition] = {key: rest for key, (_, *rest) in dialogues.items()}
    return fields


def _claimed_scores(run: RunFolder, settings: RunSettings) -> dict[str, dict[str, float | None]]:
    if settings.questions:
        answered = answered_conditions(run)
        return {name: {"accuracy": each.share()["value"]} for name, each in answered.items()}
    judged = judged_conditions(run)
    return {name: level_values(each.counts.sum(axis=0)) for name, each in judged.items()}


def dialogue_content(run: RunFolder, name: str | None, scrub: Scrubber) -> dict[str, Any]:
    """A run of questions is a dialogue whose protocol holds them."""
    settings = RunSettings.of(run)
    protocol = settings.protocol.model_dump(mode="json")
    if settings.questions:
        protocol["questions"] = _scrubbed_value(protocol["questions"], scrub)
    if settings.prompts:
        protocol["prompts"] = {key: scrub(text) for key, text in settings.prompts.texts().items()}
    if settings.model_protocol:
        protocol["model_protocol"] = _scrubbed_value(settings.model_protocol, scrub)
    return {
        "kind": "dialogue",
        "model": public_name(name or run.info.model_name, scrub),
        "identity": public_identity(run.info.model, scrub),
        "trained_on_benchmark": is_trained(run.info),
        "benchmark": {"config": run.info.config, "digest": run.info.digest},
        "protocol": protocol,
        "scores": _claimed_scores(run, settings),
        **_dialogue_fields(run, settings, scrub),
    }


def submission_from(run: RunFolder, name: str | None, content_of: SubmissionContent) -> Submission:
    """Return what may be published of a run. `name` replaces the model's own."""
    info = run.info
    if info.partial:
        raise UABenchError(
            f"{run.path} is partial: it covers only some of the records, so it cannot be ranked. "
            "Run it on all of them, without --limit."
        )
    scrub = scrubber()
    versions = {package: scrub(version) for package, version in info.versions.items()}
    content = {"created": info.created, "versions": versions, **content_of(run, name, scrub)}
    with validating(f"The submission from {run.path}"):
        return _READER.validate_python(content)
