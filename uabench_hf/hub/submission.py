"""A submission: one run's predictions and provenance, in one file. It holds no labels.

It has `claims`, each of which is one model's result on one benchmark. A claim can be `rescored`
against the dataset, and gives its `task_scores` for the Hub's own leaderboards.
"""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Annotated

from pydantic import Field, TypeAdapter

from uabench_hf.errors import UABenchError, check_limit, validating
from uabench_hf.hub.dialogue_submission import DialogueSubmission, dialogue_submission
from uabench_hf.hub.ship_submission import SubmittedDirection, TransferSubmission, ship_submission
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES
from uabench_hf.tasks.ship_noise import kinds

FOLDER = "submissions"
MAX_SUBMISSION_BYTES = MAX_DOCUMENT_BYTES

Submission = DialogueSubmission | TransferSubmission
Claim = DialogueSubmission | SubmittedDirection

_READER: TypeAdapter[Submission] = TypeAdapter(Annotated[Submission, Field(discriminator="kind")])
_BY_KIND_OF_RUN: dict[str, Callable[[RunFolder, str | None], Submission]] = {
    "dialogue": dialogue_submission,
    "questions": dialogue_submission,
    kinds.TRANSFER: ship_submission,
    kinds.ASSESS: ship_submission,
    kinds.TRAIN: ship_submission,
}


def submission_of(run: RunFolder, name: str | None = None) -> Submission:
    """Return what may be published of a run. `name` replaces the model's own."""
    if run.info.kind not in _BY_KIND_OF_RUN:
        raise UABenchError(
            f"{run.path} is a {run.info.kind} run. A leaderboard takes these kinds: "
            f"{', '.join(_BY_KIND_OF_RUN)}."
        )
    if run.info.partial:
        raise UABenchError(
            f"{run.path} is partial: it covers only some of the records, so it cannot be ranked. "
            "Run it on all of them, without --limit."
        )
    with validating(f"The submission from {run.path}"):
        return _BY_KIND_OF_RUN[run.info.kind](run, name)


def parse_submission(content: bytes) -> Submission:
    with validating("The file"):
        return _READER.validate_json(content)


def submission_file(submission: Submission) -> tuple[str, bytes]:
    """Return its path and content. The path holds the hash, so none overwrites another."""
    fields = {key: value for key, value in submission.model_dump().items() if value is not None}
    content = (json.dumps(fields, separators=(",", ":")) + "\n").encode()
    check_limit("The submission", len(content), MAX_SUBMISSION_BYTES, "bytes")
    title = fields.get("model", submission.kind)
    slug = re.sub(r"[^a-z0-9]+", "-", title.lower())[:60].strip("-") or "model"
    return f"{FOLDER}/{slug}-{hashlib.sha256(content).hexdigest()[:16]}.json", content
