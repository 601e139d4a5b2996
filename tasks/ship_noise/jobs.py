"""Fitting models and testing them into a run folder. What the folder holds is not done again."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.console import note
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.classifiers.card import WEIGHTS_FILE
from uabench_hf.model_adapters.registry import load_saved
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.store.processes import Processes
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.clips import CachedClips, Change, SegmentClips, examples_of
from uabench_hf.tasks.classification.rows import Answer, AnswerRow, answer_row
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.ship_noise.folds import Partition

RowMaker = Callable[[Segment, str, Answer], AnswerRow]


@dataclass(frozen=True)
class Job:
    """One model to fit, and the rows that it is to give."""

    model: KnownClassifier
    folder: str
    """Inside the run."""
    seed: int
    config: StoredConfig
    partition: Partition
    classes: Sequence[str]
    """The model learns those that have a training segment."""
    conditions: Mapping[str, Change | None] = field(default_factory=dict)
    """The test segments are answered once for each."""
    test_config: StoredConfig | None = None
    """If it is another."""
    keeps_model: bool = True

    @property
    def learnable(self) -> list[str]:
        present = {segment.label for segment in self.partition.train}
        return [name for name in self.classes if name in present]


def best_answers(scores: Floats, classes: Sequence[str]) -> list[Answer]:
    best = zip(scores.argmax(axis=1).tolist(), scores.max(axis=1).tolist(), strict=True)
    return [{"predicted": classes[at], "confidence": round(score, 4)} for at, score in best]


def _fit(job: Job, folder: Path, processes: Processes) -> KnownClassifier:
    model, partition = job.model.unfitted(folder), job.partition
    train = examples_of(job.config, partition.train, job.learnable)
    model.fit(train, examples_of(job.config, partition.validation, job.learnable), job.seed)
    if processes.is_main and job.keeps_model and model.can_save:
        model.save(folder)
    return model


def _test(
    job: Job, model: KnownClassifier | None, condition: str, make_row: RowMaker
) -> list[AnswerRow]:
    config, segments = job.test_config or job.config, job.partition.test
    change = job.conditions[condition]
    clips = SegmentClips(config, segments, change) if change else CachedClips(config, segments)
    scores = np.ones((len(segments), 1)) if model is None else model.scores(clips)
    rows = []
    for segment, answer in zip(segments, best_answers(scores, job.learnable), strict=True):
        rows.append(make_row(segment, condition, answer))
        if job.partition.fold is not None:
            rows[-1]["fold"] = job.partition.fold
    return rows


def run_jobs(
    jobs: Sequence[Job], run: RunFolder, attempt: int, make_row: RowMaker = answer_row
) -> None:
    processes = Processes.current()
    done = {(row["condition"], row["id"]) for row in run.rows()}

    def state(job: Job) -> tuple[list[str], bool, bool]:
        """Return the conditions that lack rows, and whether it is saved, and is to be fitted."""
        tested = job.partition.test
        missing = [c for c in job.conditions if any((c, each.id) not in done for each in tested)]
        is_saved = (run.path / job.folder / WEIGHTS_FILE).exists()
        is_wanted = bool(missing) or (job.keeps_model and job.model.can_save)
        # Where a fold leaves one class to train on, that class is the answer.
        return missing, is_saved, is_wanted and not is_saved and len(job.learnable) > 1

    states = processes.from_main([state(job) for job in jobs])
    to_fit = [job for job, (_, _, needs_fit) in zip(jobs, states, strict=True) if needs_fit]
    if processes.is_main and to_fit:
        sizes = [(len(job.partition.train), len(job.partition.validation)) for job in to_fit]
        to_fit[0].model.announce_costs(sizes, len(to_fit[0].learnable), run.path)
    for job, (missing, is_saved, needs_fit) in zip(jobs, states, strict=True):
        folder, model = run.path / job.folder, None
        if needs_fit and (processes.is_main or job.model.is_distributed):
            if processes.is_main:
                note(f"Fitting {job.folder} on {len(job.partition.train):,} segments.")
            model = _fit(job, folder, processes)
        if processes.is_main:
            if is_saved and missing:
                model = load_saved(folder, [job.model])
            # Together, so that a model that was not saved never shares them with a later fit.
            rows = [row for condition in missing for row in _test(job, model, condition, make_row)]
            if rows:
                run.append(rows, attempt)
            if not job.keeps_model:
                shutil.rmtree(folder, ignore_errors=True)
        processes.wait()
