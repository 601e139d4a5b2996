"""What is published of a dialogue run, and how it is scored again.

A run of questions is a dialogue whose protocol holds them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, JsonValue

from uabench_hf.errors import UABenchError, unknown_name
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
from uabench_hf.hub.privacy import Scrubber, public_identity, public_name, scrubbed, scrubber
from uabench_hf.hub.veiled_ids import unveiled, veiled
from uabench_hf.model import ReplyOutcome, outcome_of
from uabench_hf.report.dialogue.summary import ACCURACIES
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import MAX_REPLY_CHARACTERS
from uabench_hf.tasks.dialogue.declaration import is_trained
from uabench_hf.tasks.dialogue.plan import DialoguePlan, letterings, plan_of, stored_choices
from uabench_hf.tasks.dialogue.protocol import TURNS
from uabench_hf.tasks.dialogue.questions.definition import KIND
from uabench_hf.tasks.dialogue.questions.scorer import (
    answered_by_condition,
    answered_conditions,
    given_answer,
    questions_in,
    score_answers,
)
from uabench_hf.tasks.dialogue.questions.selection import AskedRecord
from uabench_hf.tasks.dialogue.rows import (
    ORIGINAL,
    DialogueRow,
    Rows,
    checked_rows,
    finished_rows,
    replies_of,
    rows_by_condition,
)
from uabench_hf.tasks.dialogue.scores.judged import (
    judge_rows,
    judged_by_condition,
    judged_conditions,
)
from uabench_hf.tasks.dialogue.scores.references import level_values
from uabench_hf.tasks.dialogue.scores.scorer import score_conditions
from uabench_hf.tasks.dialogue.settings import DialogueProtocol, RunSettings

_Letter = Annotated[str, Field(pattern="^[A-Z]?$")]
_ReplyText = Annotated[str, Field(max_length=MAX_REPLY_CHARACTERS)]
_Replies = Annotated[list[_ReplyText], Field(max_length=TURNS)]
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
    identity: dict[str, JsonValue]
    trained_on_benchmark: bool | None = None
    """None if nobody has said."""
    benchmark: Benchmark
    protocol: SubmittedDialogueProtocol
    scores: dict[str, ClaimedScores]
    """By condition."""
    predictions: dict[str, dict[str, _Replies]]
    """The replies, by condition and record id."""
    decoded: dict[str, dict[str, _Letters]] | None = None
    """Likewise the letters that a user's own decoder read, which the leaderboard cannot run."""
    outcomes: dict[str, dict[str, list[ReplyOutcome]]] | None = None
    """Likewise how each reply ended. Without them, all are complete."""
    repeats: dict[str, dict[str, list[SubmittedDialogue]]] | None = None
    """Likewise a record's further dialogues, by other seeds or in other rotations, in order."""

    config_kind: ClassVar = "dialogue"

    @property
    def split(self) -> str:
        return self.protocol.split

    @property
    def claims(self) -> list[Self]:
        return [self]

    @property
    def facts(self) -> dict[str, str]:
        """What it says of its model and of how it was run."""
        controls = ", ".join(sorted(self.predictions.keys() - {ORIGINAL})) or "none"
        return dict(_flattened(self.identity)) | {"controls": controls} | self.versions

    def task_scores(self) -> ClaimedScores:
        if settings := self.protocol.departures():
            raise UABenchError(
                f"--model-repo takes only runs by the standard protocol, and {self.model} "
                f"has {', '.join(settings)}. Push it without --model-repo."
            )
        return {name: self.scores[ORIGINAL][name] for name in (*ACCURACIES, "l3_macro_f1")}

    def rescored(self, config: StoredConfig) -> Entry:
        # The records, their answers and the order of their options are all chosen again.
        plan = plan_of(config, RunSettings.checked(dict(self.protocol)))
        rows = (row for each in self.predictions for row in _condition_rows(self, each, plan))
        entry_of = _question_entry if self.protocol.questions else _dialogue_entry
        return entry_of(self, plan, rows_by_condition(checked_rows(rows)))


def _flattened(values: Mapping[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value)


# From a run to its submission.


def _reading(row: DialogueRow, settings: RunSettings) -> object:
    if settings.questions:
        return given_answer(row, settings.versioned_decoder)
    [judgement] = judge_rows([row], settings.versioned_decoder, settings.classes)
    return judgement.outcome, judgement.predicted_leaf


def _public_dialogues(
    rows: Sequence[DialogueRow], settings: RunSettings, scrub: Scrubber
) -> dict[str, list[SubmittedDialogue]]:
    """Return each record's dialogues, in order."""

    @cache  # most replies are one of a few letters
    def clean(reply: str) -> str:
        return scrub(reply.encode(errors="replace").decode())  # JSON readers refuse lone surrogates

    dialogues = defaultdict(list)
    for row in rows:
        replies = list(map(clean, row["replies"]))
        public: DialogueRow = {**row, "replies": replies}
        if public != row and _reading(public, settings) != _reading(row, settings):
            raise UABenchError(
                f"A reply for {row['id']} holds an address, key or path, and removing it would "
                "change the answer."
            )
        outcomes = list(map(outcome_of, replies_of(row)))
        dialogues[row["id"]].append(
            SubmittedDialogue(replies=replies, outcomes=outcomes, decoded=row.get("decoded"))
        )
    return dialogues


def _public_protocol(settings: RunSettings, scrub: Scrubber) -> SubmittedDialogueProtocol:
    protocol = settings.protocol.model_dump(mode="json")
    for free_text in protocol.keys() & {"questions", "prompts", "model_protocol"}:
        protocol[free_text] = scrubbed(protocol[free_text], scrub)
    return SubmittedDialogueProtocol.model_validate(protocol)


def _claimed_scores(run: RunFolder, settings: RunSettings) -> dict[str, ClaimedScores]:
    if settings.questions:
        answered = answered_conditions(run)
        return {name: {"accuracy": each.share()["value"]} for name, each in answered.items()}
    judged = judged_conditions(run)
    return {name: level_values(each.counts.sum(axis=0)) for name, each in judged.items()}


def dialogue_submission(run: RunFolder, name: str | None) -> DialogueSubmission:
    info, settings, scrub = run.info, RunSettings.of(run), scrubber()
    predictions, decoded, outcomes, repeats = {}, {}, {}, {}
    for condition, rows in sorted(run.once(finished_rows).items()):
        by_record = _public_dialogues(rows, settings, scrub)
        dialogues = veiled(by_record) if info.is_own else by_record
        firsts = {key: first for key, (first, *_) in dialogues.items()}
        predictions[condition] = {key: each.replies for key, each in firsts.items()}
        if any(each.decoded is not None for each in firsts.values()):
            decoded[condition] = {key: each.decoded or [] for key, each in firsts.items()}
        if any(set(each.outcomes or ()) != {"complete"} for each in firsts.values()):
            outcomes[condition] = {key: each.outcomes or [] for key, each in firsts.items()}
        if len(rows) > len(firsts):
            repeats[condition] = {key: rest for key, (_, *rest) in dialogues.items()}
    return DialogueSubmission(
        created=info.created,
        versions={package: scrub(version) for package, version in info.versions.items()},
        model=public_name(name or info.model_name, scrub),
        identity=public_identity(info.model, scrub),
        trained_on_benchmark=is_trained(info),
        benchmark=Benchmark(config=info.config, digest=info.digest),
        protocol=_public_protocol(settings, scrub),
        scores=_claimed_scores(run, settings),
        predictions=predictions,
        decoded=decoded or None,
        outcomes=outcomes or None,
        repeats=repeats or None,
    )


# From a submission and the dataset to its entry.


def _condition_rows(
    submission: DialogueSubmission, condition: str, plan: DialoguePlan
) -> Iterator[dict[str, object]]:
    """Yield the rows as the run had them."""
    if condition not in CONDITIONS:
        raise unknown_name("condition", condition, CONDITIONS)
    protocol, ids = submission.protocol, [record.row_id for record in plan.chosen]
    replies = by_id(submission.predictions[condition], ids)
    outcomes = unveiled((submission.outcomes or {}).get(condition, {}), ids)
    decoded = unveiled((submission.decoded or {}).get(condition, {}), ids)
    repeats = unveiled((submission.repeats or {}).get(condition, {}), ids)
    for key, record in zip(ids, plan.chosen, strict=True):
        first = SubmittedDialogue(
            replies=replies[key], outcomes=outcomes.get(key), decoded=decoded.get(key)
        )
        dialogues = [first, *repeats.get(key, [])]
        stored = stored_choices(record, plan.records.taxonomy)
        orders = letterings(protocol, key, stored) * (protocol.draws or 1)
        if len(dialogues) != len(orders):
            raise UABenchError(
                f"Its protocol asks a record {len(orders)} times, and it has {len(dialogues)}."
            )
        label = record.answer if isinstance(record, AskedRecord) else record.leaf
        row = {"id": key, "condition": condition, "label": label, "group": record.source_id}
        for repeat, (dialogue, choices) in enumerate(zip(dialogues, orders, strict=True)):
            cells = {**dialogue.model_dump(), "choices": choices, "repeat": repeat or None}
            yield row | {name: value for name, value in cells.items() if value is not None}


def _board(kind: str, info: ConfigInfo, protocol: DialogueProtocol, details: str = "") -> Board:
    settings = ", ".join(protocol.departures())
    described = f"non-standard protocol: {settings}" if settings else "standard protocol"
    return Board(kind, info.name, info.digest, info.origin, described, details=details)


def _question_entry(submission: DialogueSubmission, plan: DialoguePlan, rows: Rows) -> Entry:
    protocol, questions = submission.protocol, questions_in(submission.protocol)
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
    return Entry(
        _board(KIND, plan.config.info, protocol, details),
        submission.model,
        submission.trained_on_benchmark,
        scored["n"],
        {name: own["accuracy"][ORIGINAL] for name, own in parts.items()},
        {"random": chances, "constant": chances},
        overall["differences"].get("silence"),
    )


def _dialogue_entry(submission: DialogueSubmission, plan: DialoguePlan, rows: Rows) -> Entry:
    protocol, taxonomy = submission.protocol, plan.records.taxonomy
    scored = score_conditions(judged_by_condition(rows, protocol.versioned_decoder, taxonomy))
    for condition, estimates in scored["intervals"].items():
        check_claims(submission.scores.get(condition, {}), estimates)
    shown = ("l3_accuracy", "l1_accuracy", "l2_accuracy", "l3_macro_f1")
    return Entry(
        _board("dialogue", plan.config.info, protocol),
        submission.model,
        submission.trained_on_benchmark,
        scored["n"],
        {name: scored["intervals"][ORIGINAL][name] for name in shown},
        scored["references"],
        scored["differences"].get("silence", {}).get("l3_accuracy"),
    )
