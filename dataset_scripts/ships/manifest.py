"""Split manifests: a split without its audio. Ours is JSON; the paper's authors' is three CSVs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.dataset_scripts.ships.library import Recording, label_key
from uabench_hf.dataset_scripts.ships.splits import GroupBy, in_several
from uabench_hf.errors import UABenchError, validating
from uabench_hf.sheets import Column, Row, read_sheet
from uabench_hf.store.config_info import SPLITS
from uabench_hf.store.versioned import read_versioned

FORMAT_VERSION = 1

_AUTHORS_FILES = dict(zip(SPLITS, ("train", "val", "test"), strict=True))
# The most exact first. The authors' whole header is not known, so any one of them will do.
_AUTHORS_COLUMNS = {
    "clip_uid": Column("clip_uid", required=False),
    "file": Column(
        *("source_file", "source_path", "source", "wav_path", "wav", "file", "filename", "path"),
        required=False,
    ),
    "group": Column("group", required=False),
}


class SplitManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    library: str
    group_by: GroupBy = "recording"
    seed: int | None = None
    """None for a split that was not drawn here."""
    channel: int | None = None
    front_end: FrontEnd = PAPER_FRONT_END
    digest: str | None = None
    """Of the config that it was saved with."""
    splits: dict[Literal["train", "validation", "test"], list[str]]
    """Each recording_id; or the keys of its clips, if they are in different splits."""

    @model_validator(mode="after")
    def _each_in_one_split(self) -> Self:
        listed = ((name, split) for split, names in self.splits.items() for name in names)
        if repeated := in_several(listed):
            raise ValueError(f"these are in more than one split: {', '.join(repeated[:10])}")
        return self

    def split_by_name(self) -> dict[str, str]:
        return {name: split for split, names in self.splits.items() for name in names}

    def text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def _spellings(name: str) -> list[str]:
    """Return a path's last two parts and its last part, each without an audio or feature suffix."""
    parts = PurePosixPath(re.sub(r"\.(wav|flac|npy|pt)$", "", name.casefold().replace("\\", "/")))
    return ["/".join(parts.parts[-2:]), parts.name]


class _Finder:
    """Finds the recordings that a row of the authors' manifests means."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self._called: dict[str, dict[str, Recording]] = defaultdict(dict)
        for recording in recordings:
            file = "/".join(recording.path.parts[-2:])
            for name in (recording.key, recording.recording_id, file, *recording.aliases):
                for spelling in _spellings(name):
                    self._called[spelling][recording.key] = recording

    def find(self, row: Row) -> list[Recording]:
        names = filter(None, map(row.text, _AUTHORS_COLUMNS))
        for spelling in (spelling for name in names for spelling in _spellings(name)):
            found = list(self._called.get(spelling, {}).values())
            label = label_key(row.text("label"))
            found = [item for item in found if label_key(item.label) == label] or found
            # A name that several recordings go by, such as VTUAD's "6", says nothing.
            if len({item.recording_id for item in found}) == 1:
                return found
        return []


def _read_authors(folder: Path, library: str, recordings: Sequence[Recording]) -> SplitManifest:
    finder = _Finder(recordings)
    columns = _AUTHORS_COLUMNS | {"label": Column("label", required=False)}
    names: dict[str, set[str]] = {split: set() for split in SPLITS}
    for split, suffix in _AUTHORS_FILES.items():
        rows = read_sheet(folder / f"manifest_{suffix}.csv", columns).rows
        for row in {tuple(row.cells.items()): row for row in rows}.values():
            unknown = next(filter(None, map(row.text, _AUTHORS_COLUMNS)), row.where)
            names[split].update([item.key for item in finder.find(row)] or [f"? {unknown}"])
    with validating(f"The split in {folder}"):
        return SplitManifest.model_validate({"library": library, "splits": names})


def read_manifest(path: Path, library: str, recordings: Sequence[Recording]) -> SplitManifest:
    """Read our JSON, or the authors' three CSVs given one of them or their folder."""
    if not path.exists():
        raise UABenchError(f"The split file {path} does not exist.")
    if path.is_dir() or path.suffix.lower() == ".csv":
        return _read_authors(path if path.is_dir() else path.parent, library, recordings)
    manifest = read_versioned(path, SplitManifest, FORMAT_VERSION)
    if manifest.library != library:
        raise UABenchError(f"{path} is a split of {manifest.library}, not of {library}.")
    return manifest
