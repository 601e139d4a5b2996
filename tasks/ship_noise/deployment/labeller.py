"""Running a model over recordings: threads read and describe the audio, and the caller's scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np

from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.acoustics.recordings import AudioFile
from uabench_hf.arrays import Floats
from uabench_hf.console import progress
from uabench_hf.dataset_scripts.annotations.gaps import clock_stretches
from uabench_hf.dataset_scripts.ships.library import files_under
from uabench_hf.errors import UABenchError
from uabench_hf.files import file_sha256, json_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.classifiers.base import KnownClassifier
from uabench_hf.model_adapters.encoders.base import values_of
from uabench_hf.model_adapters.encoders.reframing import first_pieces
from uabench_hf.parallel import read_ahead
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.deployment.band_edge import BandEdge, has_sound_above
from uabench_hf.tasks.ship_noise.deployment.inputs import Input
from uabench_hf.tasks.ship_noise.deployment.receipts import Unbroken
from uabench_hf.tasks.ship_noise.deployment.spans import WindowAnswers
from uabench_hf.tasks.ship_noise.deployment.windows import Batch, BatchPlace, BatchReader
from uabench_hf.tasks.ship_noise.diagnostics.novelty import (
    ENCODER,
    NOVELTY_FILE,
    NoveltyModel,
    read_novelty,
)
from uabench_hf.tasks.ship_noise.trained import TrainedModel

_VERSION = 2  # raised whenever the answers change, so that older ones are not reused


@dataclass(frozen=True)
class Heard:
    parts: list[Unbroken]
    answers: WindowAnswers


@dataclass(frozen=True)
class Labeller:
    """All that decides the answers for a recording's windows."""

    trained: TrainedModel
    classifier: KnownClassifier
    novelty: NoveltyModel | None
    channel: int | None

    @property
    def classes(self) -> list[str]:
        return self.classifier.card.classes

    @cached_property
    def front_end(self) -> FrontEnd:
        return self.trained.front_end

    @cached_property
    def model_sha256(self) -> str:
        files = [file_sha256(path) for path in files_under(self.trained.folder)]
        return json_sha256([_VERSION, files, self.novelty and self.novelty.sha256])

    @cached_property
    def _training_spectrum_db(self) -> list[float]:
        card, is_16_khz = self.trained.card, self.front_end.sample_rate_hz == SAMPLE_RATE_HZ
        return card.mean_spectrum_db if is_16_khz else card.own_band_spectrum_db

    @cached_property
    def _reader(self) -> BatchReader:
        edge = BandEdge.of(self._training_spectrum_db) if self._training_spectrum_db else None
        return BatchReader(self.front_end, self.channel, edge)

    def _parts(self, file: AudioFile) -> list[Unbroken]:
        if has_sound_above(
            self._training_spectrum_db, file.rate_hz / self.front_end.sample_rate_hz
        ):
            raise UABenchError(
                f"{file.path} is sampled at {file.rate_hz / 1000:g} kHz, so it has no sound above "
                f"{file.rate_hz / 2000:g} kHz, where the model's training audio had some. Train a "
                "model on audio of that rate."
            )
        stretches, parts, first = clock_stretches(file, datetime.min), [], 0
        for each in stretches:
            count = self._reader.window_count(file, _frames(file, each.start_s, each.end_s))
            delay_s = (each.began - datetime.min).total_seconds()
            parts.append(Unbroken(each.start_s, each.end_s, delay_s, first, first := first + count))
        if not parts:
            raise UABenchError(f"{file.path} holds only pauses.")
        return parts

    def _heard(self, parts: list[Unbroken], batches: Iterable[Batch | str]) -> Heard | str:
        count, done = parts[-1].stop_window, 0
        scores = np.zeros((count, len(self.classes)))
        is_dead, is_unfamiliar = np.zeros((2, count), bool)
        for batch in batches:
            if isinstance(batch, str):
                return batch
            live = done + np.flatnonzero(~batch.is_dead)
            is_dead[done : done + len(batch.is_dead)] = batch.is_dead
            done += len(batch.is_dead)
            if batch.live:
                if self.novelty:
                    pieces = first_pieces(batch.live, self.front_end)
                    descriptions = values_of(pieces, ENCODER).read()
                    is_unfamiliar[live] = self.novelty.is_unfamiliar(descriptions)
                scores[live] = self.classifier.scores(batch.live)
        edges_s = _window_edges_s(parts, self.front_end.hop_s)
        return Heard(parts, WindowAnswers(edges_s, scores, is_dead, is_unfamiliar))

    def hear(
        self, files: Mapping[Input, AudioFile], threads: int
    ) -> Iterator[tuple[Input, Heard | str]]:
        """Yield each file's answers, or what is wrong with it. An error of the model's is raised.

        One batch is in memory for each thread.
        """
        parts = {}
        for item, file in files.items():
            try:
                parts[item] = self._parts(file)
            except UABenchError as error:
                yield item, str(error)

        def read(job: tuple[Input, BatchPlace]) -> tuple[Input, Batch | str]:
            try:
                return job[0], self._reader.read(job[1])
            except UABenchError as error:
                return job[0], str(error)

        def jobs() -> Iterator[tuple[Input, BatchPlace]]:
            for item, own in parts.items():
                for part in own:
                    frames = _frames(files[item], part.start_s, part.end_s)
                    yield from ((item, place) for place in self._reader.places(files[item], frames))

        total = sum(1 for _ in jobs())
        with progress(read_ahead(read, jobs(), threads), "Labelling", total, "batch") as batches:
            for item, own in groupby(batches, itemgetter(0)):
                yield item, self._heard(parts[item], map(itemgetter(1), own))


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


def _frames(file: AudioFile, start_s: float, end_s: float) -> range:
    return range(round(start_s * file.rate_hz), round(end_s * file.rate_hz))


def _window_edges_s(parts: Sequence[Unbroken], hop_s: float) -> Floats:
    """A window speaks for its middle half, but a part's first and last reach to its ends."""
    edges_s = [
        part.start_s
        + hop_s * np.hstack([0, np.arange(1, part.stop_window - part.first_window) + 0.5])
        for part in parts
    ]
    return np.hstack([*edges_s, parts[-1].end_s]).round(6)
