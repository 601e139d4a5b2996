"""Opening AIS logs as they are downloaded: plain, compressed, in archives, or as workbooks."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa

from uabench_hf.dataset_scripts.ais.traffic import MAX_LOG_BYTES
from uabench_hf.dataset_scripts.ships.library import files_under
from uabench_hf.errors import UABenchError, check_limit

_LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".log", ".nmea", ".nm4", ".ais")
_PACKED_SUFFIXES = (".zip", ".gz", ".bz2", ".zst")
_START_BYTES = 1 << 18


class _Limited(io.RawIOBase):
    """A compressed stream does not state its size, so that is checked as it is read."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self._path, self._stream, self._read_bytes = path, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        try:
            content = self._stream.read(len(buffer))
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise UABenchError(f"{self._path} cannot be read to its end: {error}") from None
        self._read_bytes += len(content)
        check_limit(f"{self._path}, unpacked,", self._read_bytes, MAX_LOG_BYTES, "bytes")
        buffer[: len(content)] = content
        return len(content)


@dataclass(frozen=True)
class LogFile:
    path: Path
    """For a member of an archive, as if that were a folder."""
    unpacked: Callable[[], AbstractContextManager[IO[bytes]]]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.unpacked() as stream:
            yield io.BufferedReader(_Limited(self.path, stream), 1 << 16)

    def start(self) -> bytes:
        """Return enough to show what kind of log it is."""
        with self.open() as file:
            return file.read(_START_BYTES)


@contextmanager
def _member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as member:
        yield member


def _is_log(path: Path) -> bool:
    is_litter = path.name.startswith((".", "~$")) or path.stem.casefold() == "readme"
    return path.suffix.lower() in (*_LOG_SUFFIXES, *_PACKED_SUFFIXES) and not is_litter


def _logs_in(path: Path) -> Iterator[LogFile]:
    if not path.is_file():
        raise UABenchError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    check_limit(str(path), path.stat().st_size, MAX_LOG_BYTES, "bytes")
    if path.suffix.lower() != ".zip":
        yield LogFile(path, partial(pa.input_stream, path, compression="detect"))
        return
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if _is_log(Path(each.filename))]
    except zipfile.BadZipFile:
        raise UABenchError(f"{path} is not a whole zip archive. Download it again.") from None
    for member in members:
        inner = path / member.filename
        check_limit(f"{inner}, unpacked,", member.file_size, MAX_LOG_BYTES, "bytes")
        yield LogFile(inner, partial(_member, path, member.filename))


def log_files(paths: Sequence[Path]) -> list[LogFile]:
    """List the logs in files and folders. One that is too large is refused before any is read."""
    files = [
        file
        for path in paths
        for file in (filter(_is_log, files_under(path)) if path.is_dir() else [path])
    ]
    logs = [log for file in dict.fromkeys(files) for log in _logs_in(file)]
    if not logs:
        raise UABenchError(f"--log names no AIS log ({', '.join(_LOG_SUFFIXES)}).")
    return logs
