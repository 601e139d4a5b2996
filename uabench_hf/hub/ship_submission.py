"""What is published of a ship run."""

import operator
from typing import Annotated, Any, Final, Literal

from pydantic import Field

from uabench_hf.errors import UABenchError
from uabench_hf.hub.privacy import Scrubber, public_name
from uabench_hf.hub.submission_fields import Benchmark, Name, Strict, SubmissionBase
from uabench_hf.hub.veiled_ids import veiled
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.protocol import FoldCount, Protocol
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.classification.sources import Unit
from uabench_hf.tasks.ship_noise.scores.compare import Contestant, contestants_in
from uabench_hf.tasks.ship_noise.scores.tested import Tested

MAX_CLASSES = 1_000
MAX_DIRECTIONS = 400
TRANSFER_SCORES: Final = ("accuracy", "macro_f1")

_Classes = Annotated[dict[Name, Name], Field(max_length=MAX_CLASSES)]


class SubmittedProtocol(Strict):
    """An in-library protocol. Its classes are the direction's `target_shared`."""

    split: Name | None
    folds: FoldCount | None
    group_by: Unit | None
    has_unstated_folds: bool = False
    leaves_out_unknown: bool = Field(False, exclude_if=operator.not_)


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
    """The answer in the source's own words, by segment id, which may be veiled."""
    # A file's name holds its hash, so an optional field that is not set stays out of the file.
    protocol: SubmittedProtocol | None = Field(None, exclude_if=operator.not_)
    """Absent for the whole test split."""
    adapts: bool = Field(False, exclude_if=operator.not_)
    augmented: bool = Field(False, exclude_if=operator.not_)

    @property
    def trained_on_benchmark(self) -> bool:
        if self.protocol and self.protocol.group_by == "config":
            return False
        return self.source == self.benchmark.config or self.source_digest == self.benchmark.digest


class TransferSubmission(SubmissionBase):
    kind: Literal["transfer"] = "transfer"
    mapping: Name
    directions: Annotated[list[SubmittedDirection], Field(min_length=1, max_length=MAX_DIRECTIONS)]


def _submitted(
    contestant: Contestant, config: str, rows: list[AnswerRow], model: str, scrub: Scrubber
) -> dict[str, Any]:
    trial, label_map = contestant.tested.trial, contestant.settings.label_map
    protocol = contestant.tested.protocol
    class_of = label_map.class_of(config) if label_map else {label: label for label in trial.labels}
    # The entry is scored on this config alone, which may lack classes that the run's others have.
    own_labels = {name: trial.labels[name] for name in class_of.values()}
    scores = Tested(trial.but(labels=own_labels), [rows]).scores["by_segment"]
    digest = contestant.digests[config]
    source_digests = map(contestant.digests.get, trial.source.split("+"))
    content = {
        "model": public_name(model, scrub),
        "source": public_name(trial.source, scrub),
        "source_digest": digest
        if digest in source_digests
        else contestant.digests.get(trial.source),
        "benchmark": {"config": config, "digest": digest},
        "source_classes": list(trial.answers),
        "source_shared": {answer: to for answer, to in trial.answers.items() if to},
        "target_shared": {
            label: to for label, name in class_of.items() if (to := trial.labels[name])
        },
        "scores": {name: scores[name]["value"] for name in TRANSFER_SCORES},
        "predictions": {row["id"]: row["predicted"] for row in rows},
        "adapts": trial.adapts,
        "augmented": bool(contestant.settings.augmentations_of(trial)),
    }
    if protocol != Protocol() or (label_map and label_map.name):
        content["protocol"] = protocol.model_dump()
    return content


def ship_content(run: RunFolder, name: str | None, scrub: Scrubber) -> dict[str, Any]:
    """Return an entry for each direction, each seed, and each config that was tested."""
    contestants = contestants_in(run)
    if name and len({each.tested.trial.model for each in contestants}) > 1:
        raise UABenchError(f"{run.path} holds several models, so --name cannot name them.")
    if (step := contestants[0].settings.segment_step) > 1:
        raise UABenchError(
            f"{run.path} tested only one in {step} segments, so it cannot be ranked. "
            "`uabench ships train --folds 5` tests them all."
        )
    directions = []
    for contestant in contestants:
        seeds = contestant.settings.seeds
        for at, rows in enumerate(contestant.tested.repeats):
            model = name or contestant.tested.trial.model
            if len(seeds) > 1:
                model = f"{model}, seed {seeds[at]}"
            for config in sorted({row["config"] for row in rows}):
                own = [row for row in rows if row["config"] == config]
                directions.append(_submitted(contestant, config, own, model, scrub))
    if any(data.is_own for data in run.info.all_data):
        directions = [each | {"predictions": veiled(each["predictions"])} for each in directions]
    mapping = public_name(str(run.info.settings.get("mapping", "in-library")), scrub)
    return {"kind": "transfer", "mapping": mapping, "directions": directions}
