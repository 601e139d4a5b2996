"""What a folder of predictions remembers of each recording, in hidden files.

A receipt says what a recording's outputs were made from, and beside it lie the model's answers.
So a later command runs the model only on what is new, and still covers the earlier recordings.
"""

import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from uabench_hf.errors import UABenchError
from uabench_hf.files import atomic_path, json_sha256, write_atomically
from uabench_hf.tasks.ship_noise.deployment.inputs import Input
from uabench_hf.tasks.ship_noise.deployment.spans import SpanRules, WindowAnswers

RECEIPTS_FOLDER = ".predicted"


class _Claim(BaseModel):
    """The least that any receipt says."""

    recording: Path


class Unbroken(NamedTuple):
    """Audio that was recorded without a pause. Most files are one such."""

    start_s: float
    end_s: float
    """Within the file."""
    delay_s: float
    """From the file's start to its own, by the clock."""
    first_window: int
    stop_window: int


class Receipt(_Claim):
    name: str
    """Its outputs' path within the folder, without their suffixes."""
    shown: str
    """Its path as the user gave it, for the sheets."""
    fingerprint: str
    model_sha256: str
    audio_version: tuple[int, int]
    asked_channel: int | None
    channel: int | None
    """The one that was heard, or None for the mean."""
    parts: list[Unbroken]
    high_hz: float
    """The highest frequency that the model heard."""
    start: datetime | None
    rules: SpanRules
    spans_sha256: str | None = None
    """Stands for the spans in its outputs, once they are written."""

    def takes(self) -> list["Take"]:
        return [Take(self, part) for part in self.parts]


@dataclass(frozen=True)
class Take:
    """An unbroken part of a labelled recording."""

    receipt: Receipt
    part: Unbroken

    @property
    def windows(self) -> slice:
        return slice(self.part.first_window, self.part.stop_window)

    @property
    def duration_s(self) -> float:
        return self.part.end_s - self.part.start_s

    @property
    def began(self) -> datetime | None:
        return self.clock_at(self.part.start_s)

    def clock_at(self, offset_s: float) -> datetime | None:
        since_s = self.part.delay_s + offset_s - self.part.start_s
        return self.receipt.start and self.receipt.start + timedelta(seconds=since_s)


class Receipts:
    """Use it only while the folder is locked."""

    def __init__(self, out: Path) -> None:
        self._folder = out / RECEIPTS_FOLDER
        self._last_read: tuple[Path, WindowAnswers] | None = None
        self._owners: dict[Path, Path] = {}
        self.by_recording: dict[Path, Receipt] = {}
        for path in sorted(self._folder.glob("*.json")):
            with suppress(ValidationError):
                content = path.read_bytes()
                self._owners[path] = _Claim.model_validate_json(content).recording
                receipt = Receipt.model_validate_json(content)
                if path == self._path(receipt.name) and path.with_suffix(".npz").is_file():
                    self.by_recording[receipt.recording] = receipt
        self._shown = {receipt.shown for receipt in self.by_recording.values()}

    def _path(self, name: str) -> Path:
        return self._folder / f"{json_sha256(name.casefold())[:32]}.json"

    def labelled_otherwise(self, model_sha256: str) -> set[Path]:
        """Return the recordings whose outputs do not come from this model."""
        own = {
            path for path, each in self.by_recording.items() if each.model_sha256 == model_sha256
        }
        return set(self._owners.values()) - own

    def _follow_moves(self, inputs: Collection[Input]) -> None:
        gone = {
            (each.fingerprint, path.name): each
            for path, each in self.by_recording.items()
            if not path.exists()
        }
        for item in inputs if gone else ():
            if item.whole_path not in self.by_recording and (
                receipt := gone.pop((item.fingerprint(), item.path.name), None)
            ):
                del self.by_recording[receipt.recording]
                moved = {"recording": item.whole_path, "shown": str(item.path)}
                self.save(receipt.model_copy(update=moved))

    def names_for(self, inputs: Collection[Input]) -> dict[Input, str]:
        """Name outputs after their files, with the folder and a number where names would clash.

        A folder's subfolders are kept. A recording keeps its name, even when it has been moved.
        """
        self._follow_moves(inputs)
        plain = {
            item: item.path.relative_to(item.folder).with_suffix("").as_posix()
            if item.folder
            else item.path.stem
            for item in inputs
        }
        counts = Counter(name.casefold() for name in plain.values())
        names, taken = {}, set()
        for item, wanted in plain.items():
            if receipt := self.by_recording.get(item.whole_path):
                names[item] = receipt.name
                continue
            choices = _names_with_folder(item, wanted)
            names[item] = next(
                name
                for name in (choices if counts[wanted.casefold()] > 1 else chain([wanted], choices))
                if name.casefold() not in taken
                and self._owners.get(self._path(name), item.whole_path) == item.whole_path
            )
            taken.add(names[item].casefold())
        return names

    def distinct_path(self, item: Input) -> str:
        """Return a recording's path as it was given, unless another was given so from elsewhere."""
        return str(item.whole_path if str(item.path) in self._shown else item.path)

    def save(self, receipt: Receipt, answers: WindowAnswers | None = None) -> None:
        path = self._path(receipt.name)
        if answers is not None:
            self._last_read = None
            # No receipt may vouch for other answers, even after a kill.
            write_atomically(path, _Claim(recording=receipt.recording).model_dump_json())
            with atomic_path(path.with_suffix(".npz")) as temporary:
                np.savez(temporary, **asdict(answers))
        write_atomically(path, receipt.model_dump_json())
        self._owners[path], self.by_recording[receipt.recording] = receipt.recording, receipt

    def forget(self, receipt: Receipt) -> None:
        path = self._path(receipt.name)
        path.unlink()
        path.with_suffix(".npz").unlink()
        del self._owners[path], self.by_recording[receipt.recording]

    def answers(self, receipt: Receipt) -> WindowAnswers:
        path = self._path(receipt.name).with_suffix(".npz")
        if self._last_read and self._last_read[0] == path:  # as for each take of a recording
            return self._last_read[1]
        try:
            with np.load(path) as arrays:
                self._last_read = path, WindowAnswers(**arrays)
        except (EOFError, TypeError, ValueError, zipfile.BadZipFile):
            raise UABenchError(
                f"{path} is damaged. Delete it, and label {receipt.recording} again."
            ) from None
        return self._last_read[1]

    def answers_in(self, take: Take) -> WindowAnswers:
        return self.answers(take.receipt).part(take.windows)


def _names_with_folder(item: Input, plain: str) -> Iterator[str]:
    if item.folder:
        name = Path(item.folder.resolve().name, plain).as_posix()
    else:
        name = f"{item.whole_path.parent.name}-{plain}"
    return chain([name], (f"{name}-{copy}" for copy in count(2)))
