"""Labelling a deployment: threads read and describe the audio, and the caller's runs the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from uabench_hf.acoustics.recordings import RECORDING_SUFFIXES, AudioFile, check_channel, probe
from uabench_hf.console import note, printable, progress, warn
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.dataset_scripts.annotations.label_files import LABEL_SUFFIXES
from uabench_hf.dataset_scripts.annotations.recorder_names import start_time_in
from uabench_hf.dataset_scripts.ships.library import files_under
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.files import file_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.parallel import read_ahead
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.deployment.outputs import SKIPPED_FILE, Input, Outputs, Receipt
from uabench_hf.tasks.ship_noise.deployment.spans import UNKNOWN, SpanRules, Spans, WindowAnswers
from uabench_hf.tasks.ship_noise.deployment.windows import (
    Batch,
    BatchReader,
    batch_starts,
    window_count,
)
from uabench_hf.tasks.ship_noise.diagnostics.novelty import (
    ENCODER,
    NOVELTY_FILE,
    NoveltyModel,
    read_novelty,
)
from uabench_hf.tasks.ship_noise.trained import TrainedModel

_VERSION = 1  # raised whenever the outputs change, so that older ones are made again
_MUCH_OF_A_FILE = 1 / 3


@dataclass(frozen=True)
class Labeller:
    """All that decides a recording's spans."""

    trained: TrainedModel
    classifier: KnownClassifier
    novelty: NoveltyModel | None
    channel: int | None
    rules: SpanRules

    def settings(self) -> dict[str, Any]:
        return {
            "version": _VERSION,
            "model": [file_sha256(path) for path in files_under(self.trained.folder)],
            "novelty": self.novelty and self.novelty.sha256,
            "channel": self.channel,
            "rules": asdict(self.rules),
        }

    def answers(
        self, file: AudioFile, batches: Iterable[Batch | UABenchError]
    ) -> WindowAnswers | UABenchError:
        """Return the error of a damaged recording. One of the model's is raised."""
        count, done = window_count(file), 0
        scores = np.zeros((count, len(self.classifier.card.classes)))
        is_dead, is_unfamiliar = np.zeros((2, count), bool)
        for batch in batches:
            if isinstance(batch, UABenchError):
                return batch
            live = done + np.flatnonzero(~batch.is_dead)
            is_dead[done : done + len(batch.is_dead)] = batch.is_dead
            done += len(batch.is_dead)
            if batch.live:
                if self.novelty:
                    descriptions = batch.live.values(ENCODER).read()
                    is_unfamiliar[live] = self.novelty.is_unfamiliar(descriptions)
                scores[live] = self.classifier.scores(batch.live)
        return WindowAnswers(file.duration_s, scores, is_dead, is_unfamiliar)


def novelty_of(trained: TrainedModel, is_needed: bool) -> NoveltyModel | None:
    novelty = read_novelty(trained.run.path)
    if novelty is None and is_needed:
        fix = "Only `uabench ships train` and `uabench ships assess` write it."
        if trained.run.info.kind in (kinds.TRAIN, kinds.ASSESS):
            fix = (
                "Repeat the command that made the run: it adds the file and keeps the model. The "
                "training audio must have two groups or more."
            )
        raise UABenchError(f"--reject needs {NOVELTY_FILE}, which {trained.run.path} lacks. {fix}")
    return novelty


def _recordings_in(folder: Path) -> list[Input]:
    paths = list(files_under(folder))
    suffixes = {path.suffix.lower() for path in paths}
    if not suffixes & RECORDING_SUFFIXES:
        raise UABenchError(f"There is no audio file, such as WAV, FLAC or AIFF, in {folder}.")
    if others := sorted(suffixes - {*RECORDING_SUFFIXES, *LABEL_SUFFIXES, ""}):
        note(f"In {folder}, files of these kinds are left out: {some(others)}.")
    return [Input(path, folder) for path in paths if path.suffix.lower() in RECORDING_SUFFIXES]


def _inputs(paths: Sequence[Path], time_format: str | None) -> list[Input]:
    inputs: dict[Path, Input] = {}
    for path in paths:
        for item in _recordings_in(path) if path.is_dir() else [Input(path)]:
            inputs.setdefault(item.whole_path, item)
    names = [item.path.as_posix() for item in inputs.values()]
    if not names:
        raise UABenchError("There is nothing to label. Name a recording, or a folder of them.")
    if time_format is not None and not any(start_time_in(name, time_format) for name in names):
        raise UABenchError(
            f"--time-format {time_format!r} gives no time for any file, such as {names[0]!r}."
        )
    return list(inputs.values())


def _probed(item: Input, channel: int | None) -> AudioFile:
    if printable(path := str(item.whole_path)) != path:
        raise UABenchError(f"{item.path} has a path that is not printable text. Rename it.")
    file = probe(item.path)
    check_channel(file, channel)
    return file


def _answered(
    labeller: Labeller, files: Mapping[Input, AudioFile], threads: int
) -> Iterator[tuple[Input, WindowAnswers | UABenchError]]:
    """Yield each file's answers in order, with one batch in memory for each thread."""
    reader = BatchReader(labeller.channel)

    def read(job: tuple[Input, int]) -> tuple[Input, Batch | UABenchError]:
        item, first_window = job
        try:
            return item, reader.read(files[item], first_window)
        except UABenchError as error:
            return item, UABenchError(str(error))  # without its traceback, which holds the audio

    jobs = ((item, first) for item, file in files.items() for first in batch_starts(file))
    total = sum(len(batch_starts(file)) for file in files.values())
    with progress(read_ahead(read, jobs, threads), "Labelling", total, "batch") as batches:
        for item, own in groupby(batches, itemgetter(0)):
            yield item, labeller.answers(files[item], map(itemgetter(1), own))


def _warn_of_low_rates(files: Iterable[AudioFile]) -> None:
    if narrow := [file.path.name for file in files if file.rate_hz < SAMPLE_RATE_HZ]:
        warn(
            f"{len(narrow)} file(s), such as {narrow[0]}, are sampled below 16 kHz, so their upper "
            "bands are empty. Unless the training audio was too, the labels are unreliable."
        )


def _warn_of_unfamiliar(receipts: Mapping[Input, Receipt]) -> None:
    shares = {item: (each.unfamiliar_s or 0) / each.duration_s for item, each in receipts.items()}
    odd = [f"{item.path} ({part:.0%})" for item, part in shares.items() if part >= _MUCH_OF_A_FILE]
    if odd:
        warn(
            f"Much of {len(odd):,} file(s) is unfamiliar: it is unlike the training audio, so its "
            f"labels mean little. --reject answers {UNKNOWN} there. They are: {some(odd)}."
        )


def predict(
    labeller: Labeller,
    paths: Sequence[Path],
    out: Path,
    *,
    skip_bad: bool = False,
    time_format: str | None = None,
    workers: int | None = None,
) -> list[dict[str, Any]]:
    """Write the spans of each recording that `out` lacks, and return what it holds for all."""
    if out.is_file():
        raise UABenchError(f"{out} is a file. --out takes a folder.")
    inputs, classes = _inputs(paths, time_format), labeller.classifier.card.classes
    outputs = Outputs(out, inputs, classes, labeller.settings())
    receipts, files, made_from, problems = {}, {}, {}, {}
    for item in inputs:
        if receipt := outputs.finished(item):
            receipts[item] = receipt
            continue
        try:
            # Before the length is read, in case a recorder is still writing the file.
            made_from[item] = outputs.made_from(item) if item.path.is_file() else ""
            files[item] = _probed(item, labeller.channel)
        except UABenchError as error:
            problems[item] = str(error)
    if problems and not skip_bad:
        headline = "Nothing was labelled, as some files cannot be read. --skip-bad leaves them out:"
        raise problem_list(headline, list(problems.values()))
    if receipts:
        note(f"Resuming: {len(receipts):,} of {len(inputs):,} files are done.")
    _warn_of_low_rates(files.values())

    for item, answers in _answered(labeller, files, workers or joblib.cpu_count()):
        if isinstance(answers, WindowAnswers):
            spans = Spans(answers, classes, labeller.rules)
            unfamiliar_s = round(answers.unfamiliar_s(), 3) if labeller.novelty else None
            receipts[item] = outputs.write(item, files[item], made_from[item], spans, unfamiliar_s)
        elif skip_bad:
            problems[item] = str(answers)
        else:
            raise UABenchError(f"{answers} --skip-bad leaves it out, and keeps what is done.")
    if not receipts:
        raise problem_list("Nothing was labelled, as no file can be read:", list(problems.values()))

    receipts = {item: receipts[item] for item in inputs if item in receipts}
    outputs.write_sheet(receipts, time_format)
    outputs.write_skipped(problems)
    if not labeller.rules.reject:
        _warn_of_unfamiliar(receipts)
    if problems:
        headline = f"{len(problems):,} file(s) are left out, and listed in {out / SKIPPED_FILE}:"
        warn("\n  ".join([headline, *problems.values()]))
    return [
        {
            "file": str(item.path),
            "seconds": receipt.seconds,
            **{kind: str(path) for kind, path in outputs.paths(item).items()},
            "unfamiliar_s": receipt.unfamiliar_s,
        }
        for item, receipt in receipts.items()
    ]
