"""Scoring a submission's predictions against a dataset's own ids, labels and groups."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.hub.submission import DialogueSubmission, SubmittedDialogue
from uabench_hf.hub.submission_fields import Benchmark
from uabench_hf.hub.veiled_ids import Answer, unveiled
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.verdict import Verdict
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import DatasetFolder, StoredConfig
from uabench_hf.store.dialogue_columns import taxonomy_of
from uabench_hf.store.run_folder import Prediction
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.plan import letterings
from uabench_hf.tasks.dialogue.protocol import Choices, standard_choices
from uabench_hf.tasks.dialogue.questions.definition import KIND
from uabench_hf.tasks.dialogue.questions.scorer import (
    answered_by_condition,
    questions_in,
    score_answers,
)
from uabench_hf.tasks.dialogue.questions.selection import first_rounds, rounds_of
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.rows import (
    ORIGINAL,
    Rows,
    checked_rows,
    rows_by_condition,
)
from uabench_hf.tasks.dialogue.scores.judged import judged_by_condition
from uabench_hf.tasks.dialogue.scores.scorer import score_conditions

_TOLERANCE = 1e-9


class SetAside(Exception):
    """The fault is the entry's. Any other error stops the leaderboard, and blames no entry."""


@contextmanager
def entrys_fault() -> Iterator[None]:
    try:
        yield
    except UABenchError as error:
        raise SetAside(str(error)) from None


@dataclass(frozen=True)
class Board:
    """What entries must share to be ranked together."""

    kind: str
    config: str
    digest: str
    origin: str
    protocol: str
    title: str = field(default="", compare=False)
    """The protocol for a reader, if it holds a hash. Two boards may have one title."""
    details: str = field(default="", compare=False)
    """Sentences that say what the title leaves out."""


@dataclass(frozen=True)
class Entry:
    board: Board
    model: str
    trained_on_benchmark: bool | None
    n: int
    scores: Mapping[str, Estimate]
    """The first is what ranks."""
    references: Mapping[str, Mapping[str, float | None]]
    gain_over_silence: Estimate | None = None
    verdict: Verdict | None = None
    """For ships: whether it beats the best constant answer."""


def entry_marks(trained_on_benchmark: bool | None) -> str:
    if trained_on_benchmark is None:
        return "self-reported, training data not declared"
    return "self-reported, trained on the benchmark" if trained_on_benchmark else "self-reported"


class Truth:
    """The labels of the configs in some dataset folders, each read once."""

    def __init__(self, folders: Sequence[DatasetFolder]) -> None:
        self._configs = [
            StoredConfig(folder, info) for folder in folders for info in folder.index().configs
        ]
        if not self._configs:
            raise UABenchError(
                f"Entries are scored against the dataset's own labels, and there is no config in "
                f"{', '.join(map(str, folders))}. Name a dataset folder or repository with --data."
            )
        self._rows: dict[tuple[str, str], list[Prediction]] = {}
        self.used: list[ConfigInfo] = []
        """The configs that entries have been scored against."""

    def config(self, benchmark: Benchmark, kind: str, split: str | None) -> StoredConfig:
        """Return a config that has the benchmark's digest and, if one is named, the split."""
        for config in self._configs:
            info = config.info
            if (info.digest, info.kind) == (benchmark.digest, kind) and split in (
                None,
                *info.splits,
            ):
                self.used.append(info)
                return config
        part = f"{split} split of " if split else ""
        raise SetAside(
            f"It cannot be checked: --data holds no {part}{benchmark.config} with digest "
            f"{benchmark.digest[:12]}."
        )

    def records(self, config: StoredConfig, split: str) -> list[Prediction]:
        """Return the id, label and group of each record of a dialogue config."""
        key = config.info.digest, split
        if key not in self._rows:
            self._rows[key] = [
                {
                    "id": row["id"],
                    "label": config.info.classes[row["l3"]],
                    "group": row["source_id"],
                }
                for row in config.table(split, ["id", "l3", "source_id"]).to_pylist()
            ]
        return self._rows[key]


def by_id(submitted: Mapping[str, Answer], ids: Sequence[str]) -> Mapping[str, Answer]:
    """Return the predictions unveiled, refusing those that are not of exactly these ids."""
    predictions, wanted = unveiled(submitted, ids), set(ids)
    if predictions.keys() != wanted:
        raise SetAside(
            f"It lacks {len(wanted - predictions.keys()):,} of the dataset's {len(wanted):,} ids, "
            f"and has {len(predictions.keys() - wanted):,} that the dataset lacks."
        )
    return predictions


def check_claims(claimed: Mapping[str, float | None], found: Mapping[str, Estimate]) -> None:
    for name, estimate in found.items():
        claim, value = claimed.get(name), estimate["value"]
        if claim != value and (
            claim is None or value is None or not math.isclose(claim, value, abs_tol=_TOLERANCE)
        ):
            raise SetAside(
                f"Its scores disagree with its predictions: it claims {name} {claim}, and the "
                f"dataset's labels give {value}."
            )


def _condition_rows(
    submission: DialogueSubmission,
    condition: str,
    records: Sequence[Prediction],
    orders_of_each: Sequence[Sequence[Choices]],
) -> Iterator[Prediction]:
    if condition not in CONDITIONS:
        raise unknown_name("condition", condition, CONDITIONS)
    protocol, ids = submission.protocol, [record["id"] for record in records]
    replies = by_id(submission.predictions[condition], ids)
    outcomes = unveiled((submission.outcomes or {}).get(condition, {}), ids)
    decoded = unveiled((submission.decoded or {}).get(condition, {}), ids)
    repeats = unveiled((submission.repeats or {}).get(condition, {}), ids)
    for key, record, own in zip(ids, records, orders_of_each, strict=True):
        first = SubmittedDialogue(
            replies=replies[key], outcomes=outcomes.get(key), decoded=decoded.get(key)
        )
        dialogues = [first, *repeats.get(key, [])]
        orders = [*own] * (protocol.draws or 1)
        if len(dialogues) != len(orders):
            raise SetAside(
                f"Its protocol asks a record {len(orders)} times, and it has {len(dialogues)}."
            )
        for repeat, (dialogue, choices) in enumerate(zip(dialogues, orders, strict=True)):
            cells = {**dialogue.model_dump(), "choices": choices, "repeat": repeat or None}
            given = {name: value for name, value in cells.items() if value is not None}
            yield record | {"condition": condition} | given


def _submitted_rows(
    submission: DialogueSubmission,
    records: Sequence[Prediction],
    orders_of_each: Sequence[Sequence[Choices]],
) -> Rows:
    """Return the rows as the run had them, given how the protocol letters each record."""
    rows = checked_rows(
        row
        for condition in submission.predictions
        for row in _condition_rows(submission, condition, records, orders_of_each)
    )
    return rows_by_condition(rows)


def question_entry(submission: DialogueSubmission, truth: Truth) -> Entry:
    """Choose the records and their answers again, by the questions in the protocol."""
    protocol, questions = submission.protocol, questions_in(submission.protocol)
    config = truth.config(submission.benchmark, "dialogue", protocol.split)
    info, stored = config.info, Records(config, protocol.split)
    with entrys_fault():
        asked = first_rounds(rounds_of(questions, config, protocol.split, stored), None)
        records = [{"id": x.row_id, "label": x.answer, "group": x.source_id} for x in asked]
        orders = [letterings(protocol, each.row_id, [each.question.answers]) for each in asked]
        rows = _submitted_rows(submission, records, orders)
        scored = score_answers(answered_by_condition(rows, protocol.versioned_decoder), protocol)
    overall = scored["overall"]
    for condition, estimate in overall["accuracy"].items():
        check_claims(submission.scores.get(condition, {}), {"accuracy": estimate})
    # The question mark keeps a question's name apart from a score's.
    parts = {"accuracy": overall} | {f"{name}?": own for name, own in scored["questions"].items()}
    chances = {name: own["chance"] for name, own in parts.items()}
    details = "Accuracy is the mean over these questions. " + " ".join(
        f"{name}: {questions.named(name).ask}" for name in scored["questions"]
    )
    described = f"non-standard protocol: {', '.join(protocol.departures())}"
    return Entry(
        Board(KIND, info.name, info.digest, info.origin, described, details=details),
        submission.model,
        submission.trained_on_benchmark,
        scored["n"],
        {name: own["accuracy"][ORIGINAL] for name, own in parts.items()},
        {"random": chances, "constant": chances},
        overall["differences"].get("silence"),
    )


def dialogue_entry(submission: DialogueSubmission, truth: Truth) -> Entry:
    protocol = submission.protocol
    config = truth.config(submission.benchmark, "dialogue", protocol.split)
    info, records = config.info, truth.records(config, protocol.split)
    taxonomy = taxonomy_of(info)
    with entrys_fault():
        stored = {leaf.name: standard_choices(leaf.l1, taxonomy) for leaf in taxonomy.leaves}
        orders = [letterings(protocol, each["id"], stored[each["label"]]) for each in records]
        rows = _submitted_rows(submission, records, orders)
        scored = score_conditions(judged_by_condition(rows, protocol.versioned_decoder, taxonomy))
    for condition, estimates in scored["intervals"].items():
        check_claims(submission.scores.get(condition, {}), estimates)
    settings = ", ".join(protocol.departures())
    described = f"non-standard protocol: {settings}" if settings else "standard protocol"
    shown = ("l3_accuracy", "l1_accuracy", "l2_accuracy", "l3_macro_f1")
    return Entry(
        Board("dialogue", info.name, info.digest, info.origin, described),
        submission.model,
        submission.trained_on_benchmark,
        scored["n"],
        {name: scored["intervals"][ORIGINAL][name] for name in shown},
        scored["references"],
        scored["differences"].get("silence", {}).get("l3_accuracy"),
    )
