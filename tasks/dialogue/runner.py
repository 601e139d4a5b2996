"""Running a model over a dialogue config into a run folder, resumably."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.draws import Draws
from uabench_hf.console import note, progress, warn
from uabench_hf.errors import UABenchError
from uabench_hf.model import Model
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.parallel import read_ahead
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_clips import keep_clip, keep_questions
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo
from uabench_hf.store.upgrade import dialogue_run_as_begun
from uabench_hf.tasks.dialogue.conversation import (
    Conversation,
    batch_size_of,
    converse,
    is_out_of_memory,
)
from uabench_hf.tasks.dialogue.declaration import TRAINED, as_declared_in, declare_training
from uabench_hf.tasks.dialogue.decoders.built_in import VERSIONED_DECODERS
from uabench_hf.tasks.dialogue.decoders.likelihood import ByLikelihood
from uabench_hf.tasks.dialogue.decoders.own import DecoderError, NamedDecoder
from uabench_hf.tasks.dialogue.inputs import (
    check_takes,
)
from uabench_hf.tasks.dialogue.plan import DialogueJob, DialoguePlan
from uabench_hf.tasks.dialogue.protocol import next_turn
from uabench_hf.tasks.dialogue.questions.definition import KIND
from uabench_hf.tasks.dialogue.recheck import CLIPS_CLASSIFIED_AGAIN, DIALOGUES_ASKED_AGAIN, Recheck
from uabench_hf.tasks.dialogue.records import varied
from uabench_hf.tasks.dialogue.rows import ORIGINAL, DialogueRow, checked_rows
from uabench_hf.tasks.dialogue.scores.truthfulness import add_true_values
from uabench_hf.tasks.dialogue.settings import CLASSIFIER, RunSettings

_BATCHES_AHEAD = 2
_FAILED_BATCHES_BEFORE_STOPPING = 5


_Batch = list[tuple[DialogueJob, Conversation]]
_StoredRows = Mapping[tuple[str, str, int], DialogueRow]
"""By `DialogueJob.row_name`."""


def _reuse_freed_memory() -> None:
    """Have glibc keep the memory of one batch's clips for the next, not return it to the system.

    It keeps up to twice the largest block that it has seen freed, if that was under 32 MiB. Getting
    fresh pages for every batch would cost as much as decoding.
    """
    np.empty(31 << 20, dtype=np.uint8)


@dataclass
class _Runner:
    model: Model
    plan: DialoguePlan
    decoder: NamedDecoder
    batch_size: int

    def _load(self, jobs: Sequence[DialogueJob]) -> _Batch:
        return [(job, self.plan.conversation(job)) for job in jobs]

    def batches(
        self, jobs: Sequence[DialogueJob], retries: Sequence[DialogueJob]
    ) -> Iterator[_Batch]:
        """Yield batches whose audio threads have decoded while the model was busy."""
        _reuse_freed_memory()
        size, groups = self.batch_size, []
        # A dialogue has one key under every seed, so two seeds never share a batch.
        for same_seed in (list(members) for _, members in groupby(jobs, lambda job: job.seed)):
            groups += [same_seed[at : at + size] for at in range(0, len(same_seed), size)]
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
                    self.model,
                    conversations,
                    self.decoder.decode,
                    self.plan.settings.max_new_tokens,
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

    def row(self, job: DialogueJob, conversation: Conversation, failure: str | None) -> DialogueRow:
        row = self.plan.row(job, conversation)
        if next_turn(conversation.script, conversation.replies, self.decoder.decode):
            row["error"] = failure
        return self.decoder.with_letters(row, self.plan.records.taxonomy)

    def check_unchanged(self, run: RunFolder, jobs: Sequence[DialogueJob]) -> None:
        """Refuse to go on with stored rows that the model would no longer give."""
        stored = {name: row for name, row in _stored_rows(run).items() if "error" not in row}
        finished = [job for job in jobs if job.row_name in stored]
        # Under a control, two models are more likely to answer alike.
        finished = [job for job in finished if job.condition == ORIGINAL] or finished
        finished.sort(key=lambda job: Draws("recheck", *job.row_name).uniform())
        is_classifier = self.plan.settings.replies_from == CLASSIFIER
        most = CLIPS_CLASSIFIED_AGAIN if is_classifier else DIALOGUES_ASKED_AGAIN
        conversations = [
            replace(self.plan.conversation(job), replies=stored[job.row_name]["replies"])
            for job in varied(finished, lambda job: job.record.leaf)[:most]
        ]
        tokens = self.plan.settings.max_new_tokens
        recheck = Recheck(self.model, self.decoder.decode, tokens, self.batch_size)
        if changed := recheck.count_changed(conversations):
            raise UABenchError(
                f"{run.path} holds a run of another model: asked {len(conversations)} of its "
                f"dialogues again, this one answers {changed} differently. Its weights or its code "
                "may have changed. Choose another --out."
            )

    def finish(self, run: RunFolder, jobs: Sequence[DialogueJob], attempt: int, rank: int) -> None:
        """Add the rows that the run lacks, and then those that failed."""
        stored = _stored_rows(run)
        fresh = [job for job in jobs if job.row_name not in stored]
        retries = [job for job in jobs if "error" in stored.get(job.row_name, ())]
        if done := len(jobs) - len(fresh) - len(retries):
            note(f"Resuming: {done:,} of {len(jobs):,} dialogues are done.")
        parts = (part for batch in self.batches(fresh, retries) for part in self.answer(batch))
        failures_in_a_row, fresh_left = 0, len(fresh)
        with progress(None, run.info.model_name, len(fresh) + len(retries), "dialogue") as bar:
            for part, failure in parts:
                rows = [self.row(job, conversation, failure) for job, conversation in part]
                run.append(rows, attempt, rank)
                bar.update(len(rows))
                failures_in_a_row = failures_in_a_row + 1 if failure else 0
                fresh_left -= len(rows)
                # Retries never stop it: rows that always fail would keep the later ones waiting.
                if fresh_left > 0 and failures_in_a_row == _FAILED_BATCHES_BEFORE_STOPPING:
                    warn(f"Stopping after {failures_in_a_row} failed batches in a row.")
                    break


def _stored_rows(run: RunFolder) -> _StoredRows:
    rows = checked_rows(run.rows())
    return {(row["condition"], row["id"], row.get("repeat", 0)): row for row in rows}


def _keep_samples(run: RunFolder, plan: DialoguePlan, with_audio: bool) -> None:
    questions = {}
    for record in plan.samples(run):
        questions[record.row_id] = plan.script(record).questions
        if with_audio:
            keep_clip(run, record.row_id, encode_flac(plan.records.audio(record)))
    keep_questions(run, questions)


def run_dialogues(
    model: Model,
    plan: DialoguePlan,
    out: Path,
    *,
    decoder: NamedDecoder | None = None,
    batch_size: int | None = None,
    may_resume: bool = True,
    include_audio: bool = False,
    identity: Mapping[str, JsonValue] | None = None,
) -> RunFolder:
    """Run whatever the folder still lacks. Failed rows are recorded, and scoring refuses them.

    `decoder` is needed for a user's own, which the settings only name. `identity` is stored in
    place of the model's own.
    """
    config, settings, jobs = plan.config, plan.settings, plan.jobs()
    identity = identity or identity_of(model)
    check_takes(model, settings.input, settings.prompts.system if settings.prompts else None)
    answering = ByLikelihood(model, str(identity["name"])) if settings.choose else model
    batch_size, processes = batch_size_of(model, batch_size), Processes.current()
    info = RunInfo(
        **RunData.of(config.info).model_dump(),
        kind=KIND if settings.questions else "dialogue",
        model=dict(identity),
        settings=settings.model_dump(mode="json"),
        expected_rows=len(jobs),
        partial=settings.limit is not None,
        execution={"batch_size": batch_size, "processes": processes.count},
    )
    if (out / "run.json").is_file():
        begun = RunFolder(out).info
        info = as_declared_in(begun, info)
        info.model, info.settings = dialogue_run_as_begun(
            info.model, info.settings, begun.model, begun.settings
        )
    if decoder is None or decoder.sha256 is None:
        name = RunSettings.checked(info.settings).versioned_decoder
        decoder = NamedDecoder(settings.decoder, VERSIONED_DECODERS[name])
    runner = _Runner(answering, plan, decoder, batch_size)
    with processes.writing_run(out, info, may_resume) as (run, attempt):
        if processes.is_main:
            runner.check_unchanged(run, jobs)
        processes.wait()
        # Each job belongs to one process, so reading while the others append is safe.
        runner.finish(run, jobs[processes.rank :: processes.count], attempt, processes.rank)
        processes.wait()
        if processes.is_main:
            run = declare_training(run, identity.get(TRAINED))
            if sum("error" not in row for row in run.rows()) == len(jobs):
                _keep_samples(run, plan, config.info.redistributable or include_audio)
                add_true_values(run, config.folder)
    return run
