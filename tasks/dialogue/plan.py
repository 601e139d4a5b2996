"""What a run asks: one job for each row, and the conversation that each job starts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from uabench_hf.acoustics.draws import Draws
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import Conversation
from uabench_hf.tasks.dialogue.inputs import with_input
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.protocol import (
    Choices,
    Script,
    question_script,
    reworded,
    rotations,
    script_for,
    shuffled,
    standard_choices,
)
from uabench_hf.tasks.dialogue.questions.definition import Question
from uabench_hf.tasks.dialogue.questions.selection import AskedRecord, first_rounds, rounds_of
from uabench_hf.tasks.dialogue.records import Record, Records, balanced_subset
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, choices_cell, row_of
from uabench_hf.tasks.dialogue.samples import chosen_samples
from uabench_hf.tasks.dialogue.settings import CLASSIFIER, DialogueProtocol, RunSettings
from uabench_hf.taxonomy import Taxonomy


def stored_choices(record: Record, taxonomy: Taxonomy) -> Choices:
    if isinstance(record, AskedRecord):
        return [record.question.answers]
    return standard_choices(taxonomy.leaf_named(record.leaf).l1, taxonomy)


def letterings(protocol: DialogueProtocol, row_id: str, stored: Choices) -> list[Choices]:
    """Return each order in which a record's options are shown."""
    first = shuffled(stored, row_id) if protocol.shuffle_options else stored
    return rotations(first) if protocol.rotate_options else [first]


def script_of(
    records: Records, record: Record, choices: Choices | None = None, prompts: Prompts | None = None
) -> Script:
    """Return what is asked of a record, by default in the stored order and wording."""
    choices = choices or stored_choices(record, records.taxonomy)
    if isinstance(record, AskedRecord):
        return reworded(question_script(record.question.ask, choices[0]), prompts)
    l1 = records.taxonomy.leaf_named(record.leaf).l1
    return reworded(script_for(records.questions(record), l1, choices, records.taxonomy), prompts)


def dialogue_key(digest: str, condition: str, record_id: str) -> str:
    """Return a key that tells a model nothing: ids spell out the label."""
    return hashlib.sha256(f"{digest}/{condition}/{record_id}".encode()).hexdigest()[:20]


@dataclass(frozen=True, slots=True)
class DialogueJob:
    """One dialogue, which becomes one row."""

    condition: str
    record: Record
    seed: int | None = None
    rotation: int = 0
    repeat: int = 0
    """Numbers the jobs of one record and condition: seed by seed, each through its rotations."""

    @property
    def row_name(self) -> tuple[str, str, int]:
        return self.condition, self.record.row_id, self.repeat


@dataclass(frozen=True)
class DialoguePlan:
    """The dialogue of each chosen record or, if the settings have questions, its one question."""

    config: StoredConfig
    records: Records
    settings: RunSettings
    chosen: Sequence[Record]

    @property
    def questions(self) -> list[Question]:
        """Those of the set that are asked of any record."""
        asked = (each.question for each in self.chosen if isinstance(each, AskedRecord))
        return list(dict.fromkeys(asked))

    def _letterings(self, record: Record) -> list[Choices]:
        return letterings(
            self.settings, record.row_id, stored_choices(record, self.records.taxonomy)
        )

    def script(self, record: Record, rotation: int = 0) -> Script:
        choices = self._letterings(record)[rotation]
        script = script_of(self.records, record, choices, self.settings.prompts)
        return replace(script, has_gate=False) if self.settings.no_gate else script

    def samples(self, run: RunFolder) -> list[Record]:
        """Return the records that a finished run keeps for its report."""
        if self.settings.questions:  # one for each answer, the same for every model
            asked = (each for each in reversed(self.chosen) if isinstance(each, AskedRecord))
            return list({(each.question.name, each.answer): each for each in asked}.values())
        ids = set(chosen_samples(run))
        return [record for record in self.records.all if record.id in ids]

    def jobs(self) -> list[DialogueJob]:
        """Return the jobs in the order in which they are asked."""
        # Longest first: batches need little padding, and a lack of memory shows at once.
        # Ties go at random: by id, equal-length clips would reach the model sorted by class.
        ordered = sorted(
            self.chosen, key=lambda each: (-each.frames, Draws("order", each.row_id).uniform())
        )
        counts = [len(self._letterings(record)) for record in ordered]
        seeds: Sequence[int | None] = self.settings.seeds or [None]
        conditions = (ORIGINAL, *self.settings.controls)
        passes = product(enumerate(seeds), conditions, range(max(counts, default=0)))
        return [
            DialogueJob(condition, record, seed, rotation, draw * count + rotation)
            for (draw, seed), condition, rotation in passes
            for record, count in zip(ordered, counts, strict=True)
            if rotation < count
        ]

    def conversation(self, job: DialogueJob) -> Conversation:
        key = dialogue_key(self.config.info.digest, job.condition, job.record.row_id)
        if job.rotation:
            key = dialogue_key(key, "rotation", str(job.rotation))
        conversation = Conversation(
            self.script(job.record, job.rotation),
            CONDITIONS[job.condition](self.records, job.record),
            key,
            seed=job.seed,
        )
        return with_input(conversation, self.settings.input)

    def row(self, job: DialogueJob, conversation: Conversation) -> DialogueRow:
        replies = conversation.replies
        if self.settings.replies_from == CLASSIFIER:
            replies = replies[:2]  # it explains nothing, so it gets no explanation scores
        row = row_of(self.records, job.record, job.condition, replies)
        if self.settings.shuffle_options or self.settings.rotate_options or self.settings.questions:
            row["choices"] = choices_cell(conversation.script)
        if job.repeat:
            row["repeat"] = job.repeat
        if job.seed is not None:
            row["seed"] = job.seed
        return row


def plan_of(config: StoredConfig, settings: RunSettings) -> DialoguePlan:
    """Choose what is asked. That needs no model, so a mistake shows before one is loaded."""
    records = Records(config, settings.split)
    chosen: Sequence[Record]
    if settings.questions:
        rounds = rounds_of(settings.questions, config, settings.split, records)
        total, chosen = sum(map(len, rounds)), first_rounds(rounds, settings.limit)
    else:
        total = len(records.all)
        chosen = balanced_subset(records.all, settings.limit or total)
    limit = len(chosen) if len(chosen) < total else None
    return DialoguePlan(config, records, settings.on(config.info).changed(limit=limit), chosen)
