"""A submission: one run's predictions and provenance, in one file. It holds no labels."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from uabench_hf.errors import UABenchError, check_limit, invalid_fields
from uabench_hf.hub.privacy import Scrubber, public_identity, public_name, scrubber
from uabench_hf.hub.ship_submission import TransferSubmission
from uabench_hf.hub.submission_fields import Benchmark, Name, SubmissionBase
from uabench_hf.hub.veiled_ids import veiled
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES
from uabench_hf.tasks.dialogue.conversation import MAX_REPLY_CHARACTERS
from uabench_hf.tasks.dialogue.protocol import TURNS
from uabench_hf.tasks.dialogue.rows import DialogueRow
from uabench_hf.tasks.dialogue.scores.judged import Judged, judge_rows, judged_conditions
from uabench_hf.tasks.dialogue.scores.scorer import level_values
from uabench_hf.tasks.dialogue.settings import Protocol, RunSettings

FOLDER = "submissions"
MAX_SUBMISSION_BYTES = MAX_DOCUMENT_BYTES

_Letter = Annotated[str, Field(pattern="^[A-Z]?$")]
_Reply = Annotated[str, Field(max_length=MAX_REPLY_CHARACTERS)]


class DialogueProtocol(Protocol):
    """A setting that this release does not know may matter, so it cannot be ranked here."""

    model_config = ConfigDict(strict=True, extra="forbid")


class DialogueSubmission(SubmissionBase):
    kind: Literal["dialogue"] = "dialogue"
    model: Name
    identity: dict[str, Any]
    trained_on_benchmark: bool
    benchmark: Benchmark
    protocol: DialogueProtocol
    scores: dict[str, dict[str, float | None]]
    """What the submitter computed, by condition. The leaderboard only checks these."""
    predictions: dict[str, dict[str, Annotated[list[_Reply], Field(max_length=TURNS)]]]
    """The replies, by condition and record id."""
    decoded: dict[str, dict[str, Annotated[list[_Letter], Field(max_length=2)]]] | None = None
    """Likewise the letters that a user's own decoder read, which the leaderboard cannot run."""


Submission = DialogueSubmission | TransferSubmission
_READER: TypeAdapter[Submission] = TypeAdapter(Annotated[Submission, Field(discriminator="kind")])
SubmissionContent = Callable[[RunFolder, str | None, Scrubber], dict[str, Any]]
"""From a run and the name to publish it under, to the fields of its kind of submission."""


def parse_submission(content: bytes) -> Submission:
    try:
        return _READER.validate_json(content)
    except ValidationError as error:
        raise invalid_fields("The file", error) from None


def submission_file(submission: Submission) -> tuple[str, bytes]:
    """Return its path and content. The path holds the hash, so none overwrites another."""
    fields = {key: value for key, value in submission.model_dump().items() if value is not None}
    content = (json.dumps(fields, separators=(",", ":")) + "\n").encode()
    check_limit("The submission", len(content), MAX_SUBMISSION_BYTES, "bytes")
    title = submission.model if isinstance(submission, DialogueSubmission) else "transfer"
    slug = re.sub(r"[^a-z0-9]+", "-", title.lower())[:60].strip("-") or "model"
    return f"{FOLDER}/{slug}-{hashlib.sha256(content).hexdigest()[:16]}.json", content


def _scrubbed(judged: Judged, decoder: str, scrub: Scrubber) -> list[DialogueRow]:
    @cache  # most replies are one of a few letters
    def clean(reply: str) -> str:
        return scrub(reply.encode(errors="replace").decode())  # JSON readers refuse lone surrogates

    cleaned: list[DialogueRow] = [
        {**row, "replies": list(map(clean, row["replies"]))} for row in judged.rows
    ]
    again = judge_rows(cleaned, decoder, judged.taxonomy)
    for row, before, after in zip(cleaned, judged.judgements, again, strict=True):
        if (before.outcome, before.predicted_leaf) != (after.outcome, after.predicted_leaf):
            raise UABenchError(
                f"A reply for {row['id']} holds an address, key or path, and removing it would "
                "change the answer."
            )
    return cleaned


def dialogue_content(run: RunFolder, name: str | None, scrub: Scrubber) -> dict[str, Any]:
    conditions, settings = judged_conditions(run), RunSettings.of(run)
    predictions: dict[str, dict[str, list[str]]] = defaultdict(dict)
    decoded: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for condition in sorted(conditions):
        for row in _scrubbed(conditions[condition], settings.decoder, scrub):
            predictions[condition][row["id"]] = row["replies"]
            if "decoded" in row:
                decoded[condition][row["id"]] = row["decoded"]
    if run.info.is_own:
        for answers in (predictions, decoded):
            answers.update({condition: veiled(each) for condition, each in answers.items()})
    protocol = settings.protocol.model_dump(mode="json")
    if settings.prompts:
        protocol["prompts"] = {key: scrub(text) for key, text in settings.prompts.texts().items()}
    return {
        "kind": "dialogue",
        "model": public_name(name or run.info.model_name, scrub),
        "identity": public_identity(run.info.model, scrub),
        "trained_on_benchmark": bool(run.info.model.get("trained_on_benchmark")),
        "benchmark": {"config": run.info.config, "digest": run.info.digest},
        "protocol": protocol,
        "scores": {
            condition: level_values(judged.counts.sum(axis=0))
            for condition, judged in conditions.items()
        },
        "predictions": dict(predictions),
        "decoded": dict(decoded) or None,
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
    try:
        return _READER.validate_python(content)
    except ValidationError as error:
        raise invalid_fields(f"The submission from {run.path}", error) from None
