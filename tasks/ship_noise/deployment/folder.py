"""A folder of predictions. It holds one model's labels, and never loses a correction."""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from uabench_hf.arrays import Ints
from uabench_hf.console import printable, warn
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256, write_json
from uabench_hf.sheets import csv_text
from uabench_hf.store.outputs import FileState, OutputFolder
from uabench_hf.tasks.ship_noise.deployment.inputs import Input
from uabench_hf.tasks.ship_noise.deployment.outputs import (
    PASSAGES_FILE,
    SHEET_FILE,
    SKIPPED_FILE,
    file_names,
    recording_files,
    write_passages,
    write_sheet,
)
from uabench_hf.tasks.ship_noise.deployment.passages import (
    Passage,
    passages_in,
    seconds_of,
    timelines_of,
)
from uabench_hf.tasks.ship_noise.deployment.receipts import RECEIPTS_FOLDER, Receipt, Receipts, Take
from uabench_hf.tasks.ship_noise.deployment.spans import Span, Spans, Track, WindowAnswers


class PredictionFolder:
    def __init__(self, outputs: OutputFolder, model_sha256: str, classes: Sequence[str]) -> None:
        self.outputs, self.model_sha256, self.classes = outputs, model_sha256, classes
        self.receipts = Receipts(outputs.path)
        self._sheet_is_edited = outputs.state(SHEET_FILE) is FileState.EDITED
        self._labels: dict[Path, Ints] = {}
        self._outdated: set[str] = set()

    def _forget_deleted(self, named: Collection[Path]) -> None:
        """A user takes an earlier recording out of the folder by deleting its three files."""
        for receipt in list(self.receipts.by_recording.values()):
            paths = (self.outputs.path / name for name in file_names(receipt.name).values())
            is_deleted = receipt.spans_sha256 and not any(path.exists() for path in paths)
            if is_deleted and receipt.recording not in named:
                self.receipts.forget(receipt)

    def admit(self, inputs: Collection[Input]) -> dict[Input, str]:
        """Return the name of each recording's outputs, or refuse before any long work."""
        names = self.receipts.names_for(inputs)
        named = {item.whole_path for item in inputs}
        self._forget_deleted(named)
        others = self.receipts.labelled_otherwise(self.model_sha256)
        if left := sorted(others - named):
            raise UABenchError(
                f"{self.outputs.path} holds another model's labels for {some(map(str, left))}. One "
                "sheet cannot mix two models. Choose another --out, or label those again too."
            )
        anew = [
            file_name
            for item, name in names.items()
            if item.whole_path in others or item.whole_path not in self.receipts.by_recording
            for file_name in file_names(name).values()
        ]
        self.outputs.check([*anew, SHEET_FILE] if others else anew)
        return names

    def own_receipts(self) -> list[Receipt]:
        receipts = self.receipts.by_recording.values()
        return [receipt for receipt in receipts if receipt.model_sha256 == self.model_sha256]

    def spans(self, receipt: Receipt) -> Spans:
        answers, labels = self.receipts.answers(receipt), self._labels[receipt.recording]
        pauses = [part.first_window for part in receipt.parts]
        return Spans(answers, labels, self.classes, receipt.rules.merge, pauses)

    def _write_recording(self, receipt: Receipt) -> None:
        made_from = receipt.model_dump_json(exclude={"spans_sha256", "start"})
        labels_sha256 = hashlib.sha256(self._labels[receipt.recording].tobytes()).hexdigest()
        spans_sha256 = json_sha256([made_from, labels_sha256])
        states = [self.outputs.state(name) for name in file_names(receipt.name).values()]
        if receipt.spans_sha256 == spans_sha256 and FileState.ABSENT not in states:
            return
        # A correction is known by how it differs from the other files, so they all stay.
        is_corrected = any(state.is_users for state in states) or self._sheet_is_edited
        files = recording_files(receipt, self.spans(receipt))
        if is_corrected and set(states) != {FileState.ABSENT}:
            if receipt.spans_sha256 != spans_sha256:
                self._outdated.add(receipt.shown)
                return
            files = {name: files[name] for name in files if not self.outputs.state(name).is_users}
        self.receipts.save(receipt.model_copy(update={"spans_sha256": None}))
        self.outputs.write(files)
        self.receipts.save(receipt.model_copy(update={"spans_sha256": spans_sha256}))

    def _update(self, receipts: Collection[Receipt]) -> list[list[Take]]:
        """Bring these recordings' files up to date, and return their timelines."""
        for receipt in receipts:
            self._labels[receipt.recording] = np.zeros(receipt.parts[-1].stop_window, np.int16)
        timelines = list(timelines_of(receipts))
        for timeline in timelines:
            rules, at = timeline[0].receipt.rules, 0
            track = Track.of(map(self.receipts.answers_in, timeline), self.classes, rules)
            labels = track.labels(self.classes, rules)
            for take in timeline:
                own = self._labels[take.receipt.recording][take.windows]
                own[:] = labels[at : at + len(own)]
                at += len(own)
        for receipt in receipts:
            self._write_recording(receipt)
        return timelines

    def add(self, receipt: Receipt, answers: WindowAnswers) -> None:
        self.receipts.save(receipt, answers)
        if not receipt.rules.min_seconds:  # else its spans depend on the next recording's
            self._update([receipt])

    def _spans_in(self, takes: Iterable[Take]) -> Iterator[tuple[Take, Span]]:
        for take in takes:
            labels = self._labels[take.receipt.recording][take.windows]
            answers = self.receipts.answers_in(take)
            for span in Spans(answers, labels, self.classes, take.receipt.rules.merge):
                yield take, span

    def write_all(self) -> list[Passage]:
        """Bring every file up to date, earlier commands' too. Return all the passages."""
        # One that another model labelled, and that cannot be read now, stays out of the sheets.
        receipts = sorted(self.own_receipts(), key=lambda receipt: receipt.shown)
        takes = [take for receipt in receipts for take in receipt.takes()]
        passages = [
            passage
            for timeline in self._update(receipts)
            for passage in passages_in(
                self._spans_in(timeline), self.classes, timeline[0].receipt.rules
            )
        ]
        passages.sort(key=lambda each: seconds_of(each.start) if each.start else math.inf)
        self.outputs.write_beside(
            SHEET_FILE,
            lambda path: write_sheet(path, self._spans_in(takes), self.classes),
        )
        self.outputs.write_beside(PASSAGES_FILE, lambda path: write_passages(path, passages))
        if self._outdated:
            warn(
                "These recordings keep their earlier files, since you have edited those or "
                f"{SHEET_FILE}: {some(sorted(self._outdated))}. The sheets have their new spans."
            )
        return passages

    def write_skipped(self, problems: Mapping[Input, str], labelled: Collection[Input]) -> None:
        """List the files that this command, or an earlier one, left out."""
        memory = self.outputs.path / RECEIPTS_FOLDER / "skipped"
        rows: dict[str, list[str]] = {}
        with suppress(FileNotFoundError, ValueError):
            rows = json.loads(memory.read_bytes())
        for item in labelled:
            rows.pop(str(item.whole_path), None)
        for item, problem in problems.items():
            rows[str(item.whole_path)] = [printable(str(item.path)), printable(problem)]
        write_json(memory, rows)
        if rows:
            self.outputs.write_beside(SKIPPED_FILE, csv_text(["file", "problem"], rows.values()))
        else:
            self.outputs.remove(SKIPPED_FILE)
