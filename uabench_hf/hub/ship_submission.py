"""What is published of a ship run, and how it is scored again."""

import operator
from typing import Annotated, ClassVar, Final, Literal

from pydantic import Field

from uabench_hf.dataset_scripts.ships.cut_clips import cut_caveats
from uabench_hf.dataset_scripts.ships.label_map import SHIPSEAR_CLASSES
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256
from uabench_hf.hub.entries import (
    Benchmark,
    Board,
    ClaimedScores,
    Entry,
    Name,
    Strict,
    SubmissionBase,
    by_id,
    check_claims,
)
from uabench_hf.hub.privacy import public_name, scrubber
from uabench_hf.hub.veiled_ids import veiled
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.protocol import EVERY_SEGMENT, FoldCount, Protocol
from uabench_hf.tasks.classification.rows import AnswerRow, answer_row
from uabench_hf.tasks.classification.segments import Segment, read_segments
from uabench_hf.tasks.classification.sources import Sources, Unit, is_known
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores.compare import Contestant, contestants_in
from uabench_hf.tasks.ship_noise.scores.tested import Tested, untestable_reason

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
    scores: ClaimedScores
    predictions: dict[str, str]
    """The answer in the source's own words, by segment id, which may be veiled."""
    # A file's name holds its hash, so an optional field that is not set stays out of the file.
    protocol: SubmittedProtocol | None = Field(None, exclude_if=operator.not_)
    """Absent for the whole test split."""
    adapts: bool = Field(False, exclude_if=operator.not_)
    augmented: bool = Field(False, exclude_if=operator.not_)

    config_kind: ClassVar = "ships"

    @property
    def split(self) -> str | None:
        """None if it may be tested on any."""
        return None if self.protocol else "test"

    @property
    def trained_on_benchmark(self) -> bool:
        if self.tested_by.group_by == "config":
            return False
        return self.source == self.benchmark.config or self.source_digest == self.benchmark.digest

    @property
    def tested_by(self) -> Protocol:
        return Protocol(**self.protocol.model_dump()) if self.protocol else Protocol()

    @property
    def mapping_key(self) -> str:
        """A hash of the mapping itself, which decides what is scored whatever it is called."""
        return json_sha256([self.source_shared, self.target_shared])[:16]

    def task_scores(self) -> ClaimedScores:
        """Name each score by all that sets its task apart from others on the same config."""
        task = f"from_{self.source}_{self.mapping_key}"
        if not self.tested_by.uses_frozen_split:
            task += "_" + self.tested_by.title.replace(",", "").replace(" ", "_")
        task += "_augmented" if self.augmented else ""
        task += "_adapted" if self.adapts else ""
        return {f"{task}_{name}": value for name, value in self.scores.items()}

    def rescored(self, config: StoredConfig) -> Entry:
        return _entry(self, config)


class TransferSubmission(SubmissionBase):
    kind: Literal["transfer"] = "transfer"
    mapping: Name
    directions: Annotated[list[SubmittedDirection], Field(min_length=1, max_length=MAX_DIRECTIONS)]

    @property
    def claims(self) -> list[SubmittedDirection]:
        return self.directions

    @property
    def facts(self) -> dict[str, str]:
        return self.versions


# From a run to its submission.


def _submitted(
    contestant: Contestant, config: str, rows: list[AnswerRow], model: str, is_own: bool
) -> SubmittedDirection:
    trial, label_map = contestant.tested.trial, contestant.settings.label_map
    protocol, scrub = contestant.tested.protocol, scrubber()
    states_protocol = protocol != Protocol() or (label_map and label_map.name)
    class_of = label_map.class_of(config) if label_map else {label: label for label in trial.labels}
    # The entry is scored on this config alone, which may lack classes that the run's others have.
    own_labels = {name: trial.labels[name] for name in class_of.values()}
    scores = Tested(trial.but(labels=own_labels), [rows]).scores["by_segment"]
    digest = contestant.digests[config]
    is_source = digest in map(contestant.digests.get, trial.source.split("+"))
    predictions = {row["id"]: row["predicted"] for row in rows}
    return SubmittedDirection(
        model=public_name(model, scrub),
        source=public_name(trial.source, scrub),
        source_digest=digest if is_source else contestant.digests.get(trial.source),
        benchmark=Benchmark(config=config, digest=digest),
        source_classes=list(trial.answers),
        source_shared={answer: to for answer, to in trial.answers.items() if to},
        target_shared={label: to for label, name in class_of.items() if (to := trial.labels[name])},
        scores={name: scores[name]["value"] for name in TRANSFER_SCORES},
        predictions=veiled(predictions) if is_own else predictions,
        protocol=SubmittedProtocol(**protocol.model_dump()) if states_protocol else None,
        adapts=trial.adapts,
        augmented=bool(contestant.settings.augmentations_of(trial)),
    )


def ship_submission(run: RunFolder, name: str | None) -> TransferSubmission:
    """Return an entry for each direction, each seed, and each config that was tested."""
    info, contestants, scrub = run.info, contestants_in(run), scrubber()
    if name and len({each.tested.trial.model for each in contestants}) > 1:
        raise UABenchError(f"{run.path} holds several models, so --name cannot name them.")
    if (step := contestants[0].settings.segment_step) > 1:
        raise UABenchError(
            f"{run.path} tested only one in {step} segments, so it cannot be ranked. "
            "`uabench ships train --folds 5` tests them all."
        )
    directions, is_own = [], any(data.is_own for data in info.all_data)
    for contestant in contestants:
        seeds = contestant.settings.seeds
        for at, rows in enumerate(contestant.tested.repeats):
            model = name or contestant.tested.trial.model
            if len(seeds) > 1:
                model = f"{model}, seed {seeds[at]}"
            for config in sorted({row["config"] for row in rows}):
                own = [row for row in rows if row["config"] == config]
                directions.append(_submitted(contestant, config, own, model, is_own))
    return TransferSubmission(
        created=info.created,
        versions={package: scrub(version) for package, version in info.versions.items()},
        mapping=public_name(str(info.settings.get("mapping", "in-library")), scrub),
        directions=directions,
    )


# From a submitted direction and the dataset to its entry.


def _tested_segments(submitted: SubmittedDirection, config: StoredConfig) -> list[Segment]:
    if submitted.protocol is None:
        return read_segments(config, ["test"])
    protocol = submitted.tested_by
    sources = protocol.grouped(Sources.of([config]))
    if protocol.split == EVERY_SEGMENT:  # which holds the labels that are not shared, too
        return list(sources.segments)
    return protocol.tested(
        sources.only(s for s in sources.segments if s.label in submitted.target_shared)
    )


def _board(submitted: SubmittedDirection, trial: Trial, info: ConfigInfo) -> Board:
    protocol, classes = submitted.tested_by, trial.classes
    class_sets = "".join(
        f" ({name})" for name, own in SHIPSEAR_CLASSES.items() if own == submitted.target_shared
    )
    how = "" if protocol.uses_frozen_split else f", {protocol.title}"
    how += ", with augmented training audio" if submitted.augmented else ""
    how += ", adapted to the tested audio" if submitted.adapts else ""
    source, key = f"trained on {submitted.source}", submitted.mapping_key

    def described(name: str) -> str:
        labels = [label for label, own in submitted.target_shared.items() if own == name]
        return name if labels == [name] else f"{name} ({', '.join(labels)})"

    return Board(
        "transfer",
        info.name,
        info.digest,
        info.origin,
        f"{source}, {len(classes)} shared classes, mapping {key}{class_sets}{how}",
        title=f"{source}, {len(classes)} classes{class_sets}{how}",
        details=f"The classes are {', '.join(map(described, classes))}. Mapping {key}.",
    )


def _entry(submitted: SubmittedDirection, config: StoredConfig) -> Entry:
    info, segments = config.info, _tested_segments(submitted, config)
    answers = by_id(submitted.predictions, [segment.id for segment in segments])
    trial = Trial(
        condition="",
        model=submitted.model,
        source=submitted.source,
        target=info.name,
        answers={name: submitted.source_shared.get(name) for name in submitted.source_classes},
        labels=submitted.target_shared
        | {each: submitted.target_shared.get(each) for each in info.classes},
    )
    rows = [answer_row(s, "", {"predicted": answers[s.id]}) for s in segments]
    protocol = submitted.tested_by
    unit = protocol.group_by
    may_leak = unit is not None and not all(is_known(each, unit) for each in segments)
    reason = untestable_reason(protocol, cut_caveats(info, unit), may_leak)
    tested = Tested(trial, [rows], protocol, reason)
    if unit:  # the entry may be one site of a run on several configs
        tested = tested.as_part()
    scored = tested.trial_scores
    scores = {name: scored[name] for name in TRANSFER_SCORES}
    check_claims(submitted.scores, scores)
    if not scored["is_classification"]:
        raise UABenchError(
            "It is no classification result: one shared class alone is tested. Transfer again "
            "with a wider mapping."
        )
    return Entry(
        _board(submitted, trial, info),
        submitted.model,
        submitted.trained_on_benchmark,
        scored["evaluated"],
        scores,
        {
            "random": {
                "accuracy": scored["random_accuracy"],
                "macro_f1": scored["random_macro_f1"],
            },
            "constant": {"accuracy": scored["chance"], "macro_f1": scored["constant_macro_f1"]},
        },
        verdict=scored["verdict"],
    )
