"""What a run asks: one job for each row, and the conversation that each job starts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

from uabench_hf.acoustics.draws import Draws
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import Conversation
from uabench_hf.tasks.dialogue.inputs import with_input
from uabench_hf.tasks.dialogue.protocol import (
    Choices,
    Script,
    reworded,
    rotations,
    script_for,
    shuffled_choices,
    standard_choices,
)
from uabench_hf.tasks.dialogue.records import Record, Records
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, choices_cell, row_of
from uabench_hf.tasks.dialogue.samples import chosen_samples, judged_originals
from uabench_hf.tasks.dialogue.settings import CLASSIFIER, DialogueProtocol, RunSettings
from uabench_hf.taxonomy import Taxonomy

_PAPER = DialogueProtocol()


def letterings(
    protocol: DialogueProtocol, leaf: str, record_id: str, taxonomy: Taxonomy
) -> Sequence[Choices | None]:
    """Return each order in which a record's options are shown. None is the stored order."""
    l1 = taxonomy.leaf_named(leaf).l1
    first = shuffled_choices(l1, record_id, taxonomy) if protocol.shuffle_options else None
    return (
        rotations(first or standard_choices(l1, taxonomy)) if protocol.rotate_options else [first]
    )


def script_of(
    records: Records, record: Record, protocol: DialogueProtocol = _PAPER, rotation: int = 0
) -> Script:
    taxonomy = records.taxonomy
    choices = letterings(protocol, record.leaf, record.id, taxonomy)[rotation]
    l1 = taxonomy.leaf_named(record.leaf).l1
    script = reworded(
        script_for(records.questions(record), l1, choices, taxonomy), protocol.prompts
    )
    return replace(script, has_gate=False) if protocol.no_gate else script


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
    records: Records
    settings: RunSettings
    digest: str
    chosen: Sequence[Record]

    kind: ClassVar[str] = "dialogue"

    def rotation_count(self, record: Record) -> int:
        return len(letterings(self.settings, record.leaf, record.id, self.records.taxonomy))

    def script(self, record: Record, rotation: int = 0) -> Script:
        return script_of(self.records, record, self.settings, rotation)

    def samples(self, run: RunFolder) -> list[Record]:
        """Return the records that a finished run keeps for its report."""
        ids = set(chosen_samples(judged_originals(run)))
        return [record for record in self.records.all if record.id in ids]

    def jobs(self) -> list[DialogueJob]:
        """Return the jobs in the order in which they are asked."""
        # Longest first: batches need little padding, and a lack of memory shows at once.
        # Ties go at random: by id, equal-length clips would reach the model sorted by class.
        ordered = sorted(
            self.chosen, key=lambda each: (-each.frames, Draws("order", each.row_id).uniform())
        )
        counts = list(map(self.rotation_count, ordered))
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
        key = dialogue_key(self.digest, job.condition, job.record.row_id)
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
        if self.settings.shuffle_options or self.settings.rotate_options:
            row["choices"] = choices_cell(conversation.script)
        if job.repeat:
            row["repeat"] = job.repeat
        if job.seed is not None:
            row["seed"] = job.seed
        return row
