"""Writing files atomically, locking folders, and hashing."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from uabench_hf.console import format_bytes
from uabench_hf.errors import UABenchError, os_errors
from uabench_hf.signals import signals_deferred

_HASH_TRUSTED_S = 7 * 24 * 3600
_COARSEST_FILE_TIME_S = 2

# Its input closes when the parent dies. The pause lets the parent's workers end first.
_REMOVE_AFTER_PARENT = (
    "import shutil, sys, time; sys.stdin.read(); time.sleep(1); shutil.rmtree(sys.argv[1], True)"
)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        with os_errors():
            yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporaries(folder: Path, name: str = "*") -> None:
    """Remove what `atomic_path` left in a process that was killed. Hold the folder's lock."""
    for path in folder.glob(f".{'[0-9a-f]' * 8}.{name}"):
        if path.is_file():
            path.unlink(missing_ok=True)


@contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder, which is removed even if this process is killed."""
    with ExitStack() as stack:
        with signals_deferred():
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            remover = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _REMOVE_AFTER_PARENT, folder.absolute()],
                stdin=subprocess.PIPE,
                start_new_session=True,  # out of reach of signals to this process group
            )
            stack.enter_context(remover)
            stack.callback(remover.kill)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def write_atomically(path: Path, content: str | bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json_text(value))


@contextmanager
def exclusive(lock_path: Path, what: str, wait_s: float = 0) -> Iterator[None]:
    """Hold a lock that the operating system drops when the process dies."""
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_path)
    try:
        lock.acquire(timeout=wait_s)
    except Timeout:
        raise UABenchError(f"Another command is writing {what}. Wait for it to finish.") from None
    try:
        yield
    finally:
        lock.release()


def check_free_space(folder: Path, needed_bytes: float, what: str) -> None:
    folder = folder.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free_bytes = shutil.disk_usage(existing).free
    if needed_bytes > free_bytes:
        raise UABenchError(
            f"Not enough disk space for {what}: it needs about {format_bytes(needed_bytes)}, "
            f"and {existing} has {format_bytes(free_bytes)} free."
        )


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_sha256(path: Path, trust_memory: bool = True) -> str:
    """Return a file's hash, reading the file only if it has changed since it was last hashed.

    A failing disk changes no time stamp, so a hash is remembered for a week at most.
    """
    status, now = path.stat(), time.time()
    state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
    memory = None
    with suppress(OSError):  # the cache only saves time, and may be read-only
        memory = cache_folder("hashes") / json_sha256(str(path.resolve()))
        known = memory.read_bytes().decode(errors="replace")
        is_recent = now - memory.stat().st_mtime < _HASH_TRUSTED_S
        if trust_memory and is_recent and known.startswith(state):
            return known.removeprefix(state)
    sha256 = file_sha256(path)
    # A file that was written just now could change again under the same time stamps.
    if memory and now - status.st_ctime > _COARSEST_FILE_TIME_S:
        with suppress(OSError):
            write_atomically(memory, state + sha256)
    return sha256


def json_sha256(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def cache_folder(name: str) -> Path:
    """Return a folder under the Hugging Face cache, for what can be computed again."""
    from huggingface_hub import cached_assets_path

    return cached_assets_path("uabench", name, "v1")


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    """Yield a line for each place where two JSON values differ."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from differences(stored.get(key), wanted.get(key), f"{name}.{key}".lstrip("."))
    elif stored != wanted:
        yield f"{name}: it has {stored!r:.80}, and this command has {wanted!r:.80}"
