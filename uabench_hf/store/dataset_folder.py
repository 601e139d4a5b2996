"""Reading a dataset folder, on disk or in a Hub repository."""

import os
import re
import threading
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from uabench_hf.console import format_bytes
from uabench_hf.errors import UABenchError, nearest_hint, unknown_name
from uabench_hf.store.config_info import (
    FORMAT_VERSION,
    INDEX_COPY_FILE,
    INDEX_FILE,
    SPLITS,
    ConfigInfo,
    FolderIndex,
    Shard,
    default_config,
)
from uabench_hf.store.hub_errors import hub_errors
from uabench_hf.store.shards import ShardAudio, fault_of, read_columns
from uabench_hf.store.versioned import DamagedDocument, read_versioned

Location = str | os.PathLike[str] | None

_REPOSITORY = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>.+))?")


class DatasetFolder(Protocol):
    def index(self) -> FolderIndex: ...

    def file(self, relative_path: str) -> Path:
        """Return where a file of the folder lies on disk, fetching it first if need be."""
        ...

    def how_to_repair(self, path: Path) -> str: ...


@dataclass(frozen=True)
class LocalFolder:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def index(self) -> FolderIndex:
        path = self.root / INDEX_FILE
        if not path.exists():
            return FolderIndex()
        try:
            return read_versioned(path, FolderIndex, FORMAT_VERSION)
        except DamagedDocument as error:
            fix = "Run again each command that built or imported a config here."
            if (copy := self.root / INDEX_COPY_FILE).exists():
                fix = f"Copy {copy} over it. Any build or import into this folder does so too."
            raise DamagedDocument(f"{error}\n{fix}") from None

    def how_to_repair(self, path: Path) -> str:
        return "Build or import its config again: the same command repairs it."

    def file(self, relative_path: str) -> Path:
        return self.root / relative_path


@dataclass
class HubFolder:
    repo_id: str
    revision: str | None

    def __str__(self) -> str:
        return f"the Hub dataset {self.repo_id}"

    def _download(self, relative_path: str, revision: str | None) -> Path:
        from huggingface_hub import hf_hub_download

        with hub_errors(f"{self.repo_id} (it is not a folder here either)"):
            return Path(
                hf_hub_download(self.repo_id, relative_path, repo_type="dataset", revision=revision)
            )

    @cached_property
    def _index_path(self) -> Path:
        return self._download(INDEX_FILE, self.revision)

    def index(self) -> FolderIndex:
        try:
            index = read_versioned(self._index_path, FolderIndex, FORMAT_VERSION)
        except DamagedDocument as error:
            raise DamagedDocument(f"{error}\n{self.how_to_repair(self._index_path)}") from None
        for info in index.configs:
            info.hub_dataset = self.repo_id
        return index

    def how_to_repair(self, path: Path) -> str:
        return (
            f"Delete {path.resolve()}, and it is downloaded again. If that does not help, the "
            f"owner of {self.repo_id} must push it again."
        )

    def file(self, relative_path: str) -> Path:
        # The cache names a snapshot after its commit. Keeping to it guards against a push mid-run.
        return self._download(relative_path, self._index_path.parent.name)


def _location_text(location: Location) -> str:
    return os.fspath(location or os.environ.get("UABENCH_DATA") or "uabench")


def local_folder(location: Location = None) -> LocalFolder:
    """Return the folder to write to: the one given, else UABENCH_DATA, else ./uabench."""
    return LocalFolder(Path(_location_text(location)).expanduser())


def open_folder(location: Location = None) -> DatasetFolder:
    """Return the folder to read. Text like OWNER/NAME[@REVISION] that is no path is a Hub repo."""
    local = local_folder(location)
    repository = _REPOSITORY.fullmatch(_location_text(location))
    if repository and not isinstance(location, os.PathLike) and not local.root.exists():
        return HubFolder(repository["repo"], repository["revision"])
    return local


class SplitAudio:
    """The encoded clips of one split, by row number."""

    def __init__(self, config: "StoredConfig", split: str) -> None:
        shards = config.info.shards(split)
        self._starts = [0, *accumulate(shard.rows for shard in shards)]
        self._open = lru_cache(64)(lambda at: ShardAudio(config.verified_path(shards[at])))
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, row: int) -> bytes:
        if not 0 <= row < len(self):
            raise IndexError(row)
        at = bisect_right(self._starts, row) - 1
        with self._lock:
            return self._open(at)[row - self._starts[at]]


@dataclass(frozen=True)
class StoredConfig:
    folder: DatasetFolder
    info: ConfigInfo

    def verified_path(self, shard: Shard) -> Path:
        """Return where a shard lies, refusing a damaged one. Every reader goes through here."""
        path = self.folder.file(shard.path)
        if fault := fault_of(path, shard):
            raise UABenchError(
                f"Cannot read the shard {path} of {self.info.name}: {fault}. "
                f"{self.folder.how_to_repair(path)}"
            )
        return path

    def check_split(self, split: str) -> None:
        """Refuse a split that the config lacks, and point to the related configs that have it."""
        if split in self.info.splits:
            return
        message = str(unknown_name(f"split of {self.info.name}", split, self.info.splits))
        family = self.info.name.removesuffix("-eval")
        related = [
            info.name
            for info in self.folder.index().configs
            if split in info.splits and info.name in (f"{family}-index", f"{family}-full")
        ]
        if related:
            message += f" The {split} split is in the config {' and in '.join(related)}."
        elif split in SPLITS and family != self.info.name and self.info.origin == "generated":
            message += f" `uabench build` stores the {split} split as the config {family}-index."
        raise UABenchError(message)

    def shard_paths(self, split: str) -> list[Path]:
        self.check_split(split)
        return [self.verified_path(shard) for shard in self.info.splits[split]]

    def table(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return a split's rows in stored order: the named columns, or all but the audio.

        A ship config's `site` is optional in its shards, and is null where they lack it.
        """
        table = pa.concat_tables(read_columns(path, columns) for path in self.shard_paths(split))
        if self.info.kind == "ships" and "site" not in table.column_names:
            sites = pa.nulls(self.info.rows(split), pa.string())
            table = pa.table([*table.columns, sites], [*table.column_names, "site"])
        return table.select(columns) if columns else table

    def audio(self, split: str) -> SplitAudio:
        return SplitAudio(self, split)

    def summary(self) -> str:
        info = self.info
        origin = ", generated audio" if info.origin == "generated" else ""
        return (
            f"{info.name}: {info.rows():,} rows, {format_bytes(info.size_bytes)}{origin}, "
            f"digest {info.digest[:12]}"
        )


def open_config(folder: DatasetFolder, name: str | None, kind: str | None = None) -> StoredConfig:
    """Return the named config, or the default one of a kind."""
    if not isinstance(name, str | None):
        raise UABenchError(
            f"A config is given by its name, such as 'replica-eval', and not as a "
            f"{type(name).__name__}. `uabench list` shows the names. To use your own audio, "
            "import it first with `uabench import table`."
        )
    configs = {info.name: info for info in folder.index().configs}
    suitable = [info.name for info in configs.values() if kind in (None, info.kind)]
    if name is None:
        if not suitable:
            raise UABenchError(
                f"There is no {kind or 'dataset'} config in {folder}. `uabench list` shows how to "
                "get one; --data or UABENCH_DATA names another folder."
            )
        name = default_config(suitable)
    if name not in configs:
        raise UABenchError(
            f"There is no config {name!r} in {folder}, which holds: "
            f"{', '.join(configs) or 'nothing'}.{nearest_hint(name, configs)} "
            "`uabench list` shows how to get the others."
        )
    if name not in suitable:
        raise UABenchError(f"{name} is a {configs[name].kind} config, and this needs a {kind} one.")
    return StoredConfig(folder, configs[name])
