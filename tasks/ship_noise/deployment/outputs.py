"""The folder that `predict` writes: three files for each recording, and one sheet for all.

A hidden receipt follows each recording's files and says what they were made from, so that a later
command does only what is missing or has changed.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel, ValidationError

from uabench_hf.acoustics.recordings import AudioFile
from uabench_hf.console import printable
from uabench_hf.dataset_scripts.annotations import raven
from uabench_hf.dataset_scripts.annotations.recorder_names import start_time_in
from uabench_hf.files import atomic_path, file_sha256, json_sha256, write_json
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.sheets import write_csv
from uabench_hf.sheets.writing import unguarded
from uabench_hf.tasks.ship_noise.deployment.spans import Span, Spans

SHEET_FILE = "all.predictions.csv"
SKIPPED_FILE = "skipped.predictions.csv"

# With ".predicted", a table never replaces one that an annotator saved under Raven's usual name.
_SUFFIXES = {
    "csv": ".predicted.csv",
    "audacity": ".predicted.txt",
    "raven": ".predicted" + raven.TABLE_SUFFIX,
}
_RECEIPTS_FOLDER = ".predicted"


@dataclass(frozen=True)
class Input:
    path: Path
    folder: Path | None = None
    """The one that it was found in, unless it was named itself."""

    @property
    def whole_path(self) -> Path:
        return self.path.parent.resolve() / self.path.name


class Receipt(BaseModel):
    recording: str
    made_from: str
    """A hash of the settings and of the recording's path, size and time of change."""
    csv_sha256: str
    duration_s: float
    seconds: dict[str, float]
    unfamiliar_s: float | None


def _track_line(span: Span) -> str:
    text = re.sub(r"\s+", " ", span.label)
    # `import table` knows a score in a label by this range.
    if span.score is not None and 0 <= span.score <= 1:
        text += f" ({span.score:.2f})"
    return f"{span.start_s:.6f}\t{span.end_s:.6f}\t{text}\n"


def _row(recording: Path, span: Span) -> list[object]:
    scores = [None if score is None else round(score, 4) for score in (span.score, *span.scores)]
    return [str(recording), span.start_s, span.end_s, span.label, *scores]


class Outputs:
    def __init__(
        self, folder: Path, inputs: Sequence[Input], classes: Sequence[str], settings: object
    ) -> None:
        """`settings` is JSON of all that decides the spans, apart from the recording."""
        self.folder, self._settings = folder, json_sha256(settings)
        self._score_headers = ["score", *(f"score_{name}" for name in classes)]
        self._names = self._names_for(inputs)

    def _receipt_path(self, name: str) -> Path:
        return self.folder / _RECEIPTS_FOLDER / f"{json_sha256(name.casefold())[:32]}.json"

    def _receipt_for(self, name: str) -> Receipt | None:
        try:
            return Receipt.model_validate_json(self._receipt_path(name).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _is_anothers(self, name: str, item: Input) -> bool:
        receipt = self._receipt_for(name)
        owner = Path(receipt.recording) if receipt else item.whole_path
        return owner != item.whole_path and owner.exists()

    def _names_for(self, inputs: Sequence[Input]) -> dict[Input, str]:
        """Name outputs after their files, with the folder and a number where names would clash.

        A folder's subfolders are kept, and so are the outputs of another folder's files.
        """
        plain = {
            item: item.path.relative_to(item.folder).with_suffix("").as_posix()
            if item.folder
            else item.path.stem
            for item in inputs
        }
        counts = Counter(name.casefold() for name in plain.values())
        names, taken = {}, set()
        for item, wanted in plain.items():
            clashes = counts[wanted.casefold()] > 1
            if item.folder and (clashes or self._is_anothers(wanted, item)):
                wanted = Path(item.folder.resolve().name, wanted).as_posix()
            elif clashes:
                wanted = f"{item.path.resolve().parent.name}-{wanted}"
            name, copy = wanted, 1
            while name.casefold() in taken or (item.folder and self._is_anothers(name, item)):
                copy += 1
                name = f"{wanted}-{copy}"
            names[item] = name
            taken.add(name.casefold())
        return names

    def paths(self, item: Input) -> dict[str, Path]:
        return {kind: self.folder / (self._names[item] + end) for kind, end in _SUFFIXES.items()}

    def made_from(self, item: Input) -> str:
        status, paths = item.path.stat(), [str(item.path), str(item.whole_path)]
        return json_sha256([self._settings, paths, status.st_size, status.st_mtime_ns])

    def finished(self, item: Input) -> Receipt | None:
        """Return the receipt, if the recording's files are those that this command would write."""
        receipt, paths = self._receipt_for(self._names[item]), self.paths(item)
        if not receipt or not all(path.is_file() for path in (item.path, *paths.values())):
            return None
        is_current = receipt.made_from == self.made_from(item)
        return receipt if is_current and receipt.csv_sha256 == file_sha256(paths["csv"]) else None

    def write(
        self, item: Input, file: AudioFile, made_from: str, spans: Spans, unfamiliar_s: float | None
    ) -> Receipt:
        paths, receipt_path = self.paths(item), self._receipt_path(self._names[item])
        receipt_path.unlink(missing_ok=True)
        header = ["file", "start_s", "end_s", "label", *self._score_headers]
        write_csv(paths["csv"], header, (_row(item.path, span) for span in spans))
        with (
            atomic_path(paths["audacity"]) as temporary,
            temporary.open("w", encoding="utf-8") as track,
        ):
            track.writelines(map(_track_line, spans))
        selections = (raven.Selection(s.start_s, s.end_s, s.label, s.score) for s in spans)
        high_hz = min(file.rate_hz, SAMPLE_RATE_HZ) / 2
        raven.write_table(paths["raven"], item.whole_path, selections, high_hz)
        receipt = Receipt(
            recording=str(item.whole_path),
            made_from=made_from,
            csv_sha256=file_sha256(paths["csv"]),
            duration_s=file.duration_s,
            seconds=spans.seconds(),
            unfamiliar_s=unfamiliar_s,
        )
        write_json(receipt_path, receipt.model_dump())
        return receipt

    def _sheet_rows(self, item: Input, time_format: str | None) -> Iterator[list[object]]:
        began = start_time_in(item.path.as_posix(), time_format)
        with self.paths(item)["csv"].open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file)
            next(rows)
            for _, start, end, label, *cells in rows:
                times_s = float(start), float(end)
                clock = [
                    began and (began + timedelta(seconds=each)).isoformat(timespec="milliseconds")
                    for each in times_s
                ]
                scores = [float(cell) if cell else None for cell in cells]
                yield [str(item.path), *times_s, *clock, unguarded(label), *scores]

    def write_sheet(self, items: Iterable[Input], time_format: str | None) -> None:
        header = ["file", "start_s", "end_s", "clock_start", "clock_end", "label"]
        rows = (row for item in items for row in self._sheet_rows(item, time_format))
        write_csv(self.folder / SHEET_FILE, [*header, *self._score_headers], rows)

    def write_skipped(self, problems: Mapping[Input, str]) -> None:
        path = self.folder / SKIPPED_FILE
        if problems:
            rows = ([printable(str(item.path)), printable(why)] for item, why in problems.items())
            write_csv(path, ["file", "problem"], rows)
        else:
            path.unlink(missing_ok=True)
