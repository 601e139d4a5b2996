"""What a loading script provides: facts about its library, and a listing of a download."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from uabench_hf.errors import check_limit

MAX_FILES = 2_000_000
AUDIO_SUFFIXES = (".wav", ".flac")
SPLIT_OF_FOLDER = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


@dataclass(frozen=True)
class Recording:
    """A labelled audio file, or a labelled span of one."""

    key: str
    """Names it in every copy of the corpus, wherever that was unpacked."""
    path: Path
    label: str
    parent: str | None = None
    """The longer recording that it was cut from. Such clips always share a split."""
    vessel_id: str | None = None
    day: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    """None for the end of the file."""
    aliases: tuple[str, ...] = ()
    """What other people's manifests may call it."""
    where: str | None = None
    """The row of a sheet that lists it, for messages."""
    rows: tuple[int, ...] = ()
    """The labels that it comes from, by their number among all that were read."""
    is_declared_cut: bool = False
    """Whether a user's sheet or the file's name gave the parent."""
    site: str | None = None
    given_split: str | None = None
    """The split that its folder is named after."""

    @property
    def recording_id(self) -> str:
        return self.parent or self.key


@dataclass
class Listing:
    """What a loading script found. No recordings and no problems means a wrong folder."""

    recordings: list[Recording] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Files or rows that cannot be used. They stop the import, unless it skips them."""
    missing: list[str] = field(default_factory=list)
    """What the corpus's own tables list and the download lacks."""
    caveats: list[str] = field(default_factory=list)
    """Printed, and kept in the dataset card, so they hold no local path."""
    layout: str = "default"
    whole_files: int | None = None
    """How many audio files a whole download has in this layout, where that is known."""
    shared_labels: Mapping[str, str | None] | None = None
    """Each class's shared label, for a library that the built-in mappings do not cover."""
    excluded_classes: Sequence[str] = ()
    """Those that the user left out of comparisons, unlike those with no known shared label."""
    classes: Sequence[str] | None = None
    """The classes, for a library that has no fixed ones."""
    label_rows: int | None = None
    """How many rows of a user's labels should be imported, to count those that were not."""


@dataclass(frozen=True)
class Library:
    name: str
    classes: Sequence[str]
    find: Callable[[Path], Listing]
    """Lists the folder, which is given as an absolute path."""
    provenance: str
    licence: str
    origin: Literal["generated", "imported", "user"] = "imported"
    redistributable: bool = False
    citations: Sequence[str] = ()
    how_to_obtain: str = ""
    expected_tree: str = ""
    paper_segments: tuple[int, int, int] | None = None
    """Train, validation and test segments, as the cross-dataset paper reports them."""
    paper_test_segments: Mapping[str, int] = field(default_factory=dict)
    """Test segments of the classes for which the paper's text gives them."""
    catalogue: Sequence[Recording] = ()
    """The whole corpus, if it is known. It is what gets split, so a partial copy moves nothing."""
    frozen_split: Path | None = None
    """The manifest to apply under the default settings."""
    generator: Mapping[str, object] = field(default_factory=dict)
    """For generated audio: the version and settings that stand for it in the digest."""
    spans_share_split: bool = True
    """Whether all spans of one file are held together, and not only those of one recording."""


def label_key(label: str) -> str:
    """Labels that differ only in case or spaces are one label."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split())


def files_under(root: Path) -> Iterator[Path]:
    """Yield every file in a fixed order, following links, without archivers' hidden litter."""

    def refuse(error: OSError) -> None:
        raise error

    ancestors_of: dict[Path, frozenset[Path]] = {root: frozenset()}
    count = 0
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        ancestors, real = ancestors_of.pop(Path(folder)), Path(folder).resolve()
        if real in ancestors:  # a link that leads back up
            subfolders.clear()
            continue
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(".") and name != "__MACOSX"
        )
        ancestors_of |= {Path(folder, name): ancestors | {real} for name in subfolders}
        count += len(names) + 1
        check_limit(str(root), count, MAX_FILES, "files")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def relative_name(path: Path, root: Path) -> str:
    """Return a path below the root as every system spells it, and as Parquet can hold it."""
    text = os.fsencode(os.path.relpath(path, root)).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text.replace(os.sep, "/"))


def iso_day(digits: str) -> str:
    """Return YYYY-MM-DD for text that starts with YYYYMMDD."""
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}"
