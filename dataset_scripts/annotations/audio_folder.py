"""The user's audio files: finding the one that a label names, and its length and start time."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import pairwise, takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from uabench_hf.acoustics.recordings import RECORDING_SUFFIXES, AudioFile, probe
from uabench_hf.dataset_scripts.annotations.annotation import FileName
from uabench_hf.dataset_scripts.annotations.recorder_names import start_time_in
from uabench_hf.errors import UABenchError, nearest_hint

# Names compared in search of near misses, so that a wholly wrong sheet is refused quickly.
_HINT_BUDGET = 200_000


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _path(file: FileName) -> PurePosixPath:
    return PurePosixPath(file.written.replace("\\", "/"))


def _folders(path: PurePosixPath | Path) -> tuple[str, ...]:
    """Return the folders, the innermost first."""
    return tuple(_folded(part) for part in reversed(path.parts[:-1]) if part not in ("/", ".."))


def _agreement(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return len(list(takewhile(bool, map(eq, first, second))))


class AudioFolder:
    """A name matches with or without its suffix and its folders, in any letter case."""

    def __init__(
        self,
        root: Path,
        paths: Mapping[str, Path],
        time_format: str | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        """`paths` is keyed by the path below `root`. `zone` is that of the times in names."""
        self.root, self.paths, self.time_format, self.zone = root, paths, time_format, zone
        self._budget = _HINT_BUDGET
        self._hints: dict[str, str] = {}
        self._probed: dict[str, AudioFile | str] = {}
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        for name in paths:
            stem = os.path.splitext(_folded(name))[0]  # noqa: PTH122
            for spelling in {_folded(name), stem}:
                self._whole[spelling].append(name)
                parts = spelling.split("/")
                for start in range(1, len(parts)):
                    self._endings["/".join(parts[start:])].append(name)

    def _candidates(self, file: FileName) -> list[str]:
        path = _path(file)
        if str(path) in self.paths:
            return [str(path)]
        parts = [_folded(part) for part in path.parts]
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        # The sheet may give fewer folders than lead to the file, or more, from another computer.
        for at, ending in enumerate(endings):
            found = self._whole.get(ending)
            if not found and (at == 0 or file.has_foreign_folders):
                found = self._endings.get(ending)
            if found:
                # A compressed copy beside a recording does not make its name ambiguous.
                lossless = [name for name in found if name.lower().endswith((".wav", ".flac"))]
                is_one_stem = len({name.rpartition(".")[0] for name in found}) == 1
                return lossless if lossless and is_one_stem else found
        return []

    def holds(self, file: FileName) -> bool:
        return bool(self._candidates(file))

    def find(self, file: FileName) -> str:
        found, path = self._candidates(file), _path(file)
        if len(found) > 1:
            raise UABenchError(
                f"{file.written!r} could be {' or '.join(found[:5])}. Give its path."
            )
        if not found:
            kind = "" if path.suffix.lower() in ("", *RECORDING_SUFFIXES) else "audio "
            raise UABenchError(f"there is no {kind}file {file.written!r}.{self._hint(str(path))}")
        return found[0]

    def _hint(self, name: str) -> str:
        if name not in self._hints and self._budget > 0:
            self._budget -= len(self.paths)
            by_name = {path.rpartition("/")[2]: path for path in self.paths}
            self._hints[name] = nearest_hint(name, self.paths) or nearest_hint(
                name.rpartition("/")[2], by_name
            )
        return self._hints.get(name, "")

    def find_all(self, files: Iterable[FileName]) -> dict[FileName, str | UABenchError]:
        """Find each file, or say why not. Two different paths never lead to one file."""
        found: dict[FileName, str | UABenchError] = {}
        claims: dict[str, list[FileName]] = defaultdict(list)
        for file in dict.fromkeys(files):
            try:
                found[file] = name = self.find(file)
                claims[name].append(file)
            except UABenchError as error:
                found[file] = error
        # If some paths go through the audio folder by name, those through another are elsewhere.
        sites: dict[FileName, str] = {}
        for name, claimants in claims.items():
            depth = name.count("/")
            for file in claimants:
                if len(folders := _folders(_path(file))) > depth and not file.has_foreign_folders:
                    sites[file] = folders[depth]
            for file, rival in self._outbid(name, claimants):
                found[file] = UABenchError(
                    f"{file.written!r} and {rival.written!r} are different paths, and cannot both "
                    f"be {self.paths[name]}. Import the folder that holds both."
                )
        if (own_site := _folded(self.root.name)) in sites.values():
            for file, site in sites.items():
                if site != own_site and isinstance(found[file], str):
                    found[file] = UABenchError(f"{file.written!r} is not in {self.root}.")
        return found

    def _outbid(self, name: str, claimants: list[FileName]) -> list[tuple[FileName, FileName]]:
        """Pair each path with one that contradicts it and is at least as like the file's own."""
        true_folders = _folders(self.paths[name])
        folders = {file: _folders(_path(file)) for file in claimants}
        likeness = {file: _agreement(own, true_folders) for file, own in folders.items()}
        best_first = sorted(claimants, key=lambda file: (-likeness[file], -len(folders[file])))
        pairs = []
        for file, own in folders.items():
            for rival in best_first:
                if likeness[rival] < likeness[file] or likeness[file] == len(own):
                    break
                if _agreement(own, folders[rival]) < min(len(own), len(folders[rival])):
                    pairs.append((file, rival))
                    break
        return pairs

    def audio_file(self, name: str) -> AudioFile:
        if name not in self._probed:
            try:
                self._probed[name] = probe(self.paths[name], wrong_header="quiet")
            except UABenchError as error:
                self._probed[name] = str(error)
        if isinstance(probed := self._probed[name], str):
            raise UABenchError(probed)
        return probed

    def known_duration_s(self, file: FileName) -> float | None:
        """Return None for a file that is missing or unreadable, which is reported elsewhere."""
        if len(found := self._candidates(file)) == 1:
            with suppress(UABenchError):
                return self.audio_file(found[0]).duration_s
        return None

    @cached_property
    def _name_before(self) -> dict[str, str]:
        return {name: before for before, name in pairwise(sorted(self.paths))}

    def duration_before_s(self, file: FileName) -> float | None:
        """Return the length of the file that comes before this one by name, if there is one."""
        found = self._candidates(file)
        before = self._name_before.get(found[0]) if len(found) == 1 else None
        return self.known_duration_s(FileName(before)) if before else None

    @cached_property
    def start_times(self) -> dict[str, datetime]:
        """Of the files whose names give one, as it is written there."""
        times = {name: start_time_in(name, self.time_format) for name in self.paths}
        return {name: time for name, time in times.items() if time}

    @property
    def has_start_times(self) -> bool:
        return bool(self.start_times)
