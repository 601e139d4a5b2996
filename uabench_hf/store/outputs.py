"""Writing outputs. A file that we did not write, or that the user has edited, is never replaced.

A hidden ledger in the output folder holds the SHA-256 of each file that we wrote there. A file's
next hash is entered before the file moves into place, so a kill at any moment leaves it ours.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cache
from itertools import count
from pathlib import Path

from pydantic import BaseModel, ValidationError

from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError, os_errors, problem_list
from uabench_hf.files import exclusive, file_sha256, write_atomically
from uabench_hf.store import upgrade

LEDGER_FILE = ".uabench-outputs"
_MOST_LISTED = 10
_WAIT_S = 60

Content = str | bytes | Callable[[Path], None]
"""Text, bytes, or a function that writes a file at the path that it is given."""


class FileState(Enum):
    ABSENT = "does not exist"
    OURS = "is as uabench wrote it"
    EDITED = "has been edited since uabench wrote it"
    FOREIGN = "was not written by uabench"
    UNVERIFIED = "looks like uabench's, but no record says whether it has been edited"

    @property
    def is_users(self) -> bool:
        return self in (FileState.EDITED, FileState.FOREIGN)


class UsersFileError(UABenchError):
    """An output would replace a user's file. Nothing has been written."""


class _LedgerEntry(BaseModel):
    name: str
    """The path within the folder."""
    sha256s: list[str]
    """Two while the file is being replaced."""
    group: str | None = None


def _read_ledger(folder: Path) -> dict[str, _LedgerEntry]:
    """Return the last entry of each file. Without its entry, a file counts as the user's."""
    path = folder / LEDGER_FILE
    if not path.is_file():
        return {
            name: _LedgerEntry(name=name, sha256s=[sha256], group=group)
            for name, sha256, group in upgrade.outputs_without_ledger(folder)
        }
    entries = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValidationError):  # torn by a kill or a full disk
            entry = _LedgerEntry.model_validate_json(line)
            entries[entry.name] = entry
    return entries


def _state(path: Path, entry: _LedgerEntry | None) -> FileState:
    if not os.path.lexists(path):
        return FileState.ABSENT
    if path.is_symlink() or not path.is_file():
        return FileState.FOREIGN
    if entry is None:
        return FileState.UNVERIFIED if upgrade.is_unrecorded_output(path) else FileState.FOREIGN
    return FileState.OURS if file_sha256(path) in entry.sha256s else FileState.EDITED


def file_states(paths: Iterable[Path]) -> dict[Path, FileState]:
    """Say whose each file is, from the ledgers of the folders above it. This writes nothing."""
    ledger_of = cache(_read_ledger)
    states = {}
    for path in paths:
        whole = path.resolve()
        entries = (ledger_of(up).get(whole.relative_to(up).as_posix()) for up in whole.parents)
        states[path] = _state(whole, next(filter(None, entries), None))
    return states


def _names_beside(path: Path, word: str) -> Iterator[Path]:
    for number in count(1):
        yield path.with_stem(f"{path.stem}.{word}" + (f"-{number}" if number > 1 else ""))


def set_aside(path: Path) -> None:
    """Rename a file that is about to be renewed, and that may hold edits."""
    kept = next(each for each in _names_beside(path, "earlier") if not os.path.lexists(each))
    path.rename(kept)
    note(f"{path} is kept as {kept.name}, in case you had edited it.")


def _holds(path: Path, content: Content) -> bool:
    return path.read_bytes() == (content.encode() if isinstance(content, str) else content)


def _stage(content: Content, path: Path) -> str:
    """Write a file in full where it harms nothing, and return its hash."""
    if callable(content):
        with os_errors():
            content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """A locked folder, from `writing_outputs`. Files are named by their POSIX path within it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ledger = path / LEDGER_FILE
        self._entries = _read_ledger(path)

    def state(self, name: str) -> FileState:
        return _state(self.path / name, self._entries.get(name))

    def check(self, names: Iterable[str]) -> None:
        """Refuse if any of these files is the user's. For use before long work."""
        self._refuse({name: self.state(name) for name in names})

    def _refuse(self, states: Mapping[str, FileState]) -> None:
        problems = [f"{self.path / name} {s.value}." for name, s in states.items() if s.is_users]
        if len(problems) > _MOST_LISTED:
            problems[_MOST_LISTED:] = [f"There are {len(problems) - _MOST_LISTED:,} more."]
        if problems:
            headline = (
                "Nothing was written, because your own files would be replaced. "
                "Move or delete them, or choose another --out:"
            )
            raise UsersFileError(str(problem_list(headline, problems)))

    def write(
        self, files: Mapping[str, Content], *, group: str | None = None, overwrite: bool = False
    ) -> None:
        """Write all the files, or none if one is the user's and would change.

        Args:
            files: the content of each file.
            group: a name for this set. Unedited files of an earlier set of that name are removed.
            overwrite: the user has asked, in so many words, for their files to be replaced.
        """
        staging = self.path / f"{LEDGER_FILE}.staging"
        shutil.rmtree(staging, ignore_errors=True)  # left by a kill
        staging.mkdir(exist_ok=True)
        try:
            staged = {name: staging / f"{at}{Path(name).suffix}" for at, name in enumerate(files)}
            hashes = {name: _stage(files[name], path) for name, path in staged.items()}
            self._commit(staged, hashes, group, overwrite)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _commit(
        self,
        staged: Mapping[str, Path],
        hashes: Mapping[str, str],
        group: str | None,
        overwrite: bool,
    ) -> None:
        stale = self._stale(group, staged) if group else []
        states = {name: self.state(name) for name in staged}
        held = {
            name: file_sha256(self.path / name) for name in staged if (self.path / name).is_file()
        }
        same = {name for name in held if held[name] == hashes[name]}
        # A correction that we happen to agree with is still the user's.
        states = {name: s for name, s in states.items() if not (s.is_users and name in same)}
        if not overwrite:
            self._refuse(states)
        for name, state in states.items():
            if (self.path / name).is_dir():
                raise UsersFileError(f"{self.path / name} is a folder. Choose another --out.")
            if state is FileState.UNVERIFIED and name not in same:
                set_aside(self.path / name)
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)

        entries = [_LedgerEntry(name=name, sha256s=[hashes[name]], group=group) for name in states]
        self._enter(
            entry.model_copy(update={"sha256s": [held[entry.name], *entry.sha256s]})
            if states[entry.name] is FileState.OURS
            else entry
            for entry in entries
        )
        for name in states:
            shutil.move(staged[name], self.path / name)
        self._enter(entries)
        for name in stale:
            if not self.remove(name):
                warn(f"{self.path / name} is out of date, but it has been edited, so it stays.")

    def _stale(self, group: str, names: Collection[str]) -> list[str]:
        """Return the group's earlier files that are not among these."""
        by_folded = {name.casefold(): name for name in names}
        stale = []
        for name, entry in list(self._entries.items()):
            if entry.group == group and name not in names:
                twin = by_folded.get(name.casefold())
                with suppress(OSError):  # where letter case is ignored, the two are one file
                    if twin and (self.path / twin).samefile(self.path / name):
                        self._entries[twin] = self._entries.pop(name).model_copy(
                            update={"name": twin}
                        )
                        continue
                stale.append(name)
        return stale

    def _enter(self, entries: Iterable[_LedgerEntry]) -> None:
        with self._ledger.open("ab") as ledger:
            for entry in entries:
                ledger.write(b"\n" + entry.model_dump_json().encode())
                self._entries[entry.name] = entry
            ledger.flush()
            os.fsync(ledger.fileno())

    def name_beside(self, name: str, content: Content) -> str:
        """Return this name or, if the user's file has it, NAME.new.SUFFIX."""
        state, path = self.state(name), self.path / name
        if not state.is_users or (path.is_file() and _holds(path, content)):
            return name
        others = (each.as_posix() for each in _names_beside(Path(name), "new"))
        other = next(each for each in others if not self.state(each).is_users)
        warn(f"{path} {state.value}, so it stays. The new one is {other}.")
        if name in self._entries:
            self._entries[name].group = None  # it is no stale file to warn of again
        return other

    def write_beside(self, name: str, content: Content) -> Path:
        """Write a file, beside the user's if that is in its place. Return its path."""
        name = self.name_beside(name, content)
        self.write({name: content})
        return self.path / name

    def remove(self, name: str) -> bool:
        """Remove a file if it is ours and unedited. Return whether it is gone."""
        path, state = self.path / name, self.state(name)
        # A ledger may have come with a folder from someone else.
        if state is FileState.OURS and path.resolve().is_relative_to(self.path.resolve()):
            path.unlink()
            with suppress(OSError):  # its folder is not empty
                path.parent.rmdir()
        elif state is not FileState.ABSENT:
            return False
        self._entries.pop(name, None)
        return True

    def _compact(self) -> None:
        lines = (entry.model_dump_json() for entry in self._entries.values())
        write_atomically(self._ledger, "\n".join(lines))


@contextmanager
def writing_outputs(folder: Path, wait_s: float = _WAIT_S) -> Iterator[OutputFolder]:
    """Lock a folder of outputs. Another command waits `wait_s` for it, and is then refused."""
    if folder.exists() and not folder.is_dir():
        raise UABenchError(f"{folder} is a file, not a folder. Choose another --out.")
    with exclusive(folder / f"{LEDGER_FILE}.lock", f"to {folder}", wait_s):
        outputs = OutputFolder(folder)
        outputs._compact()
        yield outputs
        outputs._compact()


def write_output(path: Path, content: Content) -> None:
    """Write one file, or refuse if the user's is in its place."""
    with writing_outputs(path.parent) as outputs:
        outputs.write({path.name: content})


def write_output_beside(path: Path, content: Content) -> Path:
    """Write one file that the user did not name, beside their own if need be. Return its path."""
    with writing_outputs(path.parent) as outputs:
        return outputs.write_beside(path.name, content)
