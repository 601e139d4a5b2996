"""Running a model over a dialogue config into a run folder, resumably."""

import hashlib
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.draws import Draws
from uabench_hf.console import note, progress, warn
from uabench_hf.errors import UABenchError
from uabench_hf.model import Model
from uabench_hf.model_adapters.registry import identity_of
from uabench_hf.parallel import read_ahead
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_clips import keep_clip, keep_questions
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import Conversation, converse
from uabench_hf.tasks.dialogue.decoders.built_in import decoder_named
from uabench_hf.tasks.dialogue.decoders.likelihood import ByLikelihood
from uabench_hf.tasks.dialogue.decoders.own import DecoderError, NamedDecoder
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.protocol import (
    Script,
    next_turn,
    reworded,
    script_for,
    shuffled_choices,
)
from uabench_hf.tasks.dialogue.records import Record, Records, balanced_subset
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, choices_cell, row_of
from uabench_hf.tasks.dialogue.samples import chosen_samples, judged_originals
from uabench_hf.tasks.dialogue.scores.scorer import with_letters
from uabench_hf.tasks.dialogue.settings import CLASSIFIER, RunSettings

DEFAULT_BATCH_SIZE = 16
_BATCHES_AHEAD = 2
_FAILED_BATCHES_BEFORE_STOPPING = 5


@dataclass(frozen=True)
class _Job:
    condition: str
    record: Record


_Batch = list[tuple[_Job, Conversation]]


def script_of(
    records: Records, record: Record, shuffle_options: bool = False, prompts: Prompts | None = None
) -> Script:
    taxonomy = records.taxonomy
    l1 = taxonomy.leaf_named(record.leaf).l1
    choices = shuffled_choices(l1, record.id, taxonomy) if shuffle_options else None
    return reworded(script_for(records.questions(record), l1, choices, taxonomy), prompts)


def check_takes_system_message(model: Model) -> None:
    if not getattr(model, "takes_system_message", True):
        raise UABenchError(
            f"{identity_of(model)['name']} takes no system message: its chat template has no place "
            "for one. Put that text into turn1 of --prompts instead."
        )


def dialogue_key(digest: str, condition: str, record_id: str) -> str:
    """Return a key that tells a model nothing: ids spell out the label."""
    return hashlib.sha256(f"{digest}/{condition}/{record_id}".encode()).hexdigest()[:20]


def is_out_of_memory(error: Exception) -> bool:
    # By name, so that a run without torch does not import it.
    by_type = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    text = str(error).lower()
    return by_type or "out of memory" in text or "can't allocate memory" in text


def _reuse_freed_memory() -> None:
    """Have glibc keep the memory of one batch's clips for the next, not return it to the system.

    It keeps up to twice the largest block that it has seen freed, if that was under 32 MiB. Getting
    fresh pages for every batch would cost as much as decoding.
    """
    np.empty(31 << 20, dtype=np.uint8)


@dataclass
class _Runner:
    model: Model
    records: Records
    settings: RunSettings
    decoder: NamedDecoder
    digest: str
    batch_size: int

    def _conversation(self, job: _Job) -> Conversation:
        settings = self.settings
        return Conversation(
            script_of(self.records, job.record, settings.shuffle_options, settings.prompts),
            CONDITIONS[job.condition](self.records, job.record),
            dialogue_key(self.digest, job.condition, job.record.id),
        )

    def _load(self, jobs: Sequence[_Job]) -> _Batch:
        return [(job, self._conversation(job)) for job in jobs]

    def batches(self, jobs: Sequence[_Job], retries: Sequence[_Job]) -> Iterator[_Batch]:
        """Yield batches whose audio threads have decoded while the model was busy."""
        _reuse_freed_memory()
        size = self.batch_size
        groups = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        # One at a time, so that a clip that the model cannot take fails alone.
        groups += [[job] for job in retries]
        return read_ahead(self._load, groups, _BATCHES_AHEAD)

    def answer(self, batch: _Batch) -> Iterator[tuple[_Batch, str | None]]:
        """Yield each part of the batch once it is over, with the model's error if there was one."""
        while batch:
            part = batch[: self.batch_size]
            conversations = [conversation for _, conversation in part]
            failure = None
            try:
                converse(
                    self.model, conversations, self.decoder.decode, self.settings.max_new_tokens
                )
            except DecoderError:
                raise
            except Exception as error:
                if is_out_of_memory(error) and len(part) > 1:
                    self.batch_size = len(part) // 2
                    warn(f"Out of memory; going on with batches of {self.batch_size}.")
                    for conversation in conversations:
                        conversation.replies.clear()
                    continue
                failure = f"{type(error).__name__}: {error}"[:500]
                place = traceback.extract_tb(error.__traceback__)[-1]
                where = (
                    "" if isinstance(error, UABenchError) else f" ({place.filename}:{place.lineno})"
                )
                warn(f"The model failed on a batch of {len(part)}. {failure}{where}")
            yield part, failure
            batch = batch[len(part) :]

    def row(self, job: _Job, conversation: Conversation, failure: str | None) -> DialogueRow:
        replies = conversation.replies
        if self.settings.replies_from == CLASSIFIER:
            replies = replies[:2]  # it explains nothing, so it gets no explanation scores
        row = row_of(self.records, job.record, job.condition, replies)
        if self.settings.shuffle_options:
            row["choices"] = choices_cell(conversation.script)
        if next_turn(conversation.script, conversation.replies, self.decoder.decode):
            row["error"] = failure
        return with_letters(row, self.decoder, self.records.taxonomy)


def _remaining(run: RunFolder, jobs: Sequence[_Job]) -> tuple[list[_Job], list[_Job]]:
    """Return the jobs that have not run, and those that failed."""
    failed = {(row["condition"], row["id"]): "error" in row for row in run.rows()}
    states = [failed.get((job.condition, job.record.id)) for job in jobs]
    return (
        [job for job, state in zip(jobs, states, strict=True) if state is None],
        [job for job, state in zip(jobs, states, strict=True) if state],
    )


def _keep_samples(
    run: RunFolder, records: Records, settings: RunSettings, with_audio: bool
) -> None:
    ids, questions = set(chosen_samples(judged_originals(run))), {}
    for record in (record for record in records.all if record.id in ids):
        script = script_of(records, record, settings.shuffle_options, settings.prompts)
        questions[record.id] = script.questions
        if with_audio:
            keep_clip(run, record.id, encode_flac(records.audio(record)))
    keep_questions(run, questions)


def run_dialogues(
    model: Model,
    config: StoredConfig,
    out: Path,
    settings: RunSettings,
    *,
    decoder: NamedDecoder | None = None,
    batch_size: int | None = None,
    may_resume: bool = True,
    include_audio: bool = False,
    more_identity: Mapping[str, str] | None = None,
) -> RunFolder:
    """Run whatever the folder still lacks. Failed rows are recorded, and scoring refuses them.

    `decoder` is needed for a user's own, which the settings only name.
    """
    identity = identity_of(model) | dict(more_identity or {})
    if settings.prompts and settings.prompts.system:
        check_takes_system_message(model)
    answering = ByLikelihood(model, identity["name"]) if settings.choose else model
    processes = Processes.current()
    records = Records(config, settings.split)
    chosen = balanced_subset(records.all, settings.limit or len(records.all))
    # Longest first: batches need little padding, and a lack of memory shows at once.
    # Ties go at random: by id, equal-length clips would reach the model sorted by class.
    chosen.sort(key=lambda record: (-record.frames, Draws("order", record.id).uniform()))
    jobs = [_Job(name, record) for name in (ORIGINAL, *settings.controls) for record in chosen]

    if batch_size is None:
        batch_size = getattr(model, "batch_size", DEFAULT_BATCH_SIZE)
    if not isinstance(batch_size, Integral) or int(batch_size) < 1:
        raise UABenchError(f"batch_size must be a whole number from 1, not {batch_size!r}.")
    batch_size = int(batch_size)
    partial = len(chosen) < len(records.all)
    settings = settings.on(config.info).changed(limit=len(chosen) if partial else None)
    info = RunInfo(
        **RunData.of(config.info).model_dump(),
        kind="dialogue",
        model=identity,
        settings=settings.model_dump(mode="json"),
        expected_rows=len(jobs),
        partial=partial,
        execution={"batch_size": batch_size, "processes": processes.count},
    )
    decoder = decoder or NamedDecoder(settings.decoder, decoder_named(settings.decoder))
    runner = _Runner(answering, records, settings, decoder, config.info.digest, batch_size)
    with processes.writing_run(out, info, may_resume) as (run, attempt):
        # Each job belongs to one process, so reading while the others append is safe.
        own_jobs = jobs[processes.rank :: processes.count]
        fresh, retries = _remaining(run, own_jobs)
        if done := len(own_jobs) - len(fresh) - len(retries):
            note(f"Resuming: {done:,} of {len(own_jobs):,} dialogues are done.")
        parts = (part for batch in runner.batches(fresh, retries) for part in runner.answer(batch))
        failures_in_a_row, fresh_left = 0, len(fresh)
        with progress(None, info.model_name, len(fresh) + len(retries), "dialogue") as bar:
            for part, failure in parts:
                rows = [runner.row(job, conversation, failure) for job, conversation in part]
                run.append(rows, attempt, processes.rank)
                bar.update(len(rows))
                failures_in_a_row = failures_in_a_row + 1 if failure else 0
                fresh_left -= len(rows)
                # Retries never stop it: rows that always fail would keep the later ones waiting.
                if fresh_left > 0 and failures_in_a_row == _FAILED_BATCHES_BEFORE_STOPPING:
                    warn(f"Stopping after {failures_in_a_row} failed batches in a row.")
                    break
        processes.wait()
        if processes.is_main and not any(_remaining(run, jobs)):
            _keep_samples(run, records, settings, config.info.redistributable or include_audio)
    return run
