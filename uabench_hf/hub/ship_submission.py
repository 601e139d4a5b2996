"""What is published of a ship run."""

from typing import Annotated, Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from uabench_hf.dataset_scripts.ships.splits import GroupBy
from uabench_hf.errors import UABenchError
from uabench_hf.hub.privacy import Scrubber, public_name
from uabench_hf.hub.submission_fields import Benchmark, Name, Strict, SubmissionBase
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.ship_noise.protocol import MAX_FOLDS, Protocol
from uabench_hf.tasks.ship_noise.scores.compare import Trial, TrialsOf
from uabench_hf.tasks.ship_noise.scores.transfer import Answers

MAX_CLASSES = 1_000
MAX_DIRECTIONS = 400
TRANSFER_SCORES = ("accuracy", "macro_f1")

_Classes = Annotated[dict[Name, Name], Field(max_length=MAX_CLASSES)]


class SubmittedProtocol(Strict):
    """An in-library protocol. Its classes are the direction's `target_shared`."""

    split: Name | None
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None
    group_by: GroupBy | None
    has_unstated_folds: bool = False


class SubmittedDirection(Strict):
    model: Name
    source: Name
    source_digest: Name | None
    benchmark: Benchmark
    source_classes: Annotated[list[Name], Field(max_length=MAX_CLASSES)]
    source_shared: _Classes
    target_shared: _Classes
    scores: dict[str, float | None]
    predictions: dict[str, str]
    """The answer in the source's own words, by segment id."""
    protocol: SubmittedProtocol | None = None
    """Absent for the whole test split."""

    @model_serializer(mode="wrap")
    def _without_default(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        # A file's name holds its hash, so a run pushed by release 0.1 must give the same file.
        return {k: v for k, v in serialise(self).items() if k != "protocol" or v is not None}


class TransferSubmission(SubmissionBase):
    kind: Literal["transfer"] = "transfer"
    mapping: Name
    directions: Annotated[list[SubmittedDirection], Field(min_length=1, max_length=MAX_DIRECTIONS)]


def _submitted(
    trial: Trial, rows: list[AnswerRow], model: str, run: RunFolder, scrub: Scrubber
) -> dict[str, Any]:
    direction, protocol = trial.direction, trial.protocol
    scores = Answers.of(direction, rows).scores()
    digests = {data.config: data.digest for data in run.info.all_data}
    content = {
        **direction.model_dump(include={"source_classes", "source_shared", "target_shared"}),
        "model": public_name(model, scrub),
        "source": public_name(direction.source, scrub),
        "source_digest": digests.get(direction.source),
        "benchmark": {"config": direction.target, "digest": trial.digest},
        "scores": {name: scores[name]["value"] for name in TRANSFER_SCORES},
        "predictions": {row["id"]: row["predicted"] for row in rows},
    }
    if protocol.view:
        content["target_shared"] = protocol.view.class_of
    if protocol != Protocol():
        content["protocol"] = protocol.model_dump(exclude={"view"})
    return content


def ship_content(
    trials_of: TrialsOf, run: RunFolder, name: str | None, scrub: Scrubber
) -> dict[str, Any]:
    """Return an entry for each direction, and for each seed."""
    trials = trials_of(run)
    if name and len({trial.direction.model for trial in trials}) > 1:
        raise UABenchError(f"{run.path} holds several models, so --name cannot name them.")
    directions = []
    for trial in trials:
        for seed, rows in trial.rows_by_seed.items():
            model = name or trial.direction.model
            if len(trial.rows_by_seed) > 1:
                model = f"{model}, seed {seed}"
            directions.append(_submitted(trial, rows, model, run, scrub))
    mapping = public_name(str(run.info.settings.get("mapping", "in-library")), scrub)
    return {"kind": "transfer", "mapping": mapping, "directions": directions}
