"""Adding a config to a dataset folder, so that an interruption never harms what is there.

Shards are written to a staging folder named after the digest, where a later attempt finds them.
Once whole they move to a folder named after their checksum; then the index and the card switch
to it, and only then do the old shards go.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from uabench_hf.console import note, warn
from uabench_hf.errors import UABenchError
from uabench_hf.files import (
    exclusive,
    file_sha256,
    json_sha256,
    remove_temporaries,
    write_atomically,
    write_json,
)
from uabench_hf.store.card import load_call, render_card
from uabench_hf.store.card_edits import CARD_FILE, ExistingCard
from uabench_hf.store.config_info import (
    FORMAT_VERSION,
    INDEX_COPY_FILE,
    INDEX_FILE,
    SPLITS,
    ConfigDescription,
    ConfigInfo,
    FolderIndex,
    Shard,
    StoredFile,
    check_config_name,
)
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig
from uabench_hf.store.outputs import set_aside
from uabench_hf.store.shards import fault_of
from uabench_hf.store.versioned import DamagedDocument, read_versioned

SPLIT_MANIFEST_FILE = "split.json"


def _is_whole(folder: LocalFolder, info: ConfigInfo) -> bool:
    return not any(
        fault_of(folder.file(file.path), file, trust_memory=False) for file in info.files()
    )


def _has_our_card(folder: LocalFolder) -> bool:
    return ExistingCard.read(folder.file(CARD_FILE)).purpose == "dataset"


def repaired_index(folder: LocalFolder) -> FolderIndex:
    """Return the index of a folder that is about to be written, restoring a damaged or lost one."""
    path, copy = folder.file(INDEX_FILE), folder.file(INDEX_COPY_FILE)
    if not copy.exists() and not _has_our_card(folder):
        return folder.index()  # a new folder, or one whose configs.json is someone else's
    with suppress(DamagedDocument):
        if path.exists():
            return folder.index()
    with _index_lock(folder):
        for source in (path, copy):  # another command may have restored it by now
            with suppress(DamagedDocument, FileNotFoundError):
                index = read_versioned(source, FolderIndex, FORMAT_VERSION)
                warn(f"{path} was damaged or missing, and is restored from its copy.")
                break
        else:
            index = FolderIndex()
            warn(f"{path} was damaged or missing. Build or import its other configs again.")
            if path.exists():
                path.replace(folder.file(f"{INDEX_FILE}.damaged"))
        write_json(path, index.model_dump())
    return index


def _check_folder(folder: LocalFolder, name: str) -> None:
    check_config_name(name)
    if folder.root.exists() and not folder.root.is_dir():
        raise UABenchError(f"{folder} is a file, not a dataset folder. Choose another with --data.")
    if not folder.file(INDEX_FILE).exists() and not _has_our_card(folder):
        for own_file in ("README.md", ".gitignore"):
            if folder.file(own_file).exists():
                raise UABenchError(
                    f"{folder} is not a dataset folder, and writing there would change its "
                    f"{own_file}. Choose another with --data."
                )


def already_stored(
    folder: LocalFolder, name: str, digest: str, overwrite: bool
) -> StoredConfig | None:
    """Return the config if this very content is stored whole; refuse to replace other content."""
    _check_folder(folder, name)
    index = repaired_index(folder)
    for info in index.configs:
        if info.name != name and info.name.casefold() == name.casefold():
            raise UABenchError(
                f"{folder} holds {info.name}, which differs from {name} only in case."
            )
        if info.name != name or overwrite:
            continue
        if info.digest != digest:
            raise UABenchError(
                f"{folder} already holds a {name} with other content (digest {info.digest[:12]}). "
                "Replace it with --overwrite, or choose another --name."
            )
        if _is_whole(folder, info):
            with _index_lock(folder):  # an interruption may have left the card behind the index
                _write_beside_index(folder, folder.index())
            return StoredConfig(folder, info)
    return None


def stored_with(
    folder: LocalFolder, name: str, is_wanted: Callable[[ConfigInfo], bool], overwrite: bool
) -> StoredConfig | None:
    """As `already_stored`, for content whose digest is known only after long work."""
    digests = {info.name: info.digest for info in repaired_index(folder).configs if is_wanted(info)}
    return already_stored(folder, name, digests.get(name, ""), overwrite)


@contextmanager
def _index_lock(folder: LocalFolder) -> Iterator[None]:
    with exclusive(folder.file(".locks/.index"), f"the index of {folder}", wait_s=60):
        yield


def _renew_card(folder: LocalFolder, index: FolderIndex) -> None:
    path = folder.file(CARD_FILE)
    existing = ExistingCard.read(path)
    card = render_card(index.configs, folder.root.resolve().name)
    if existing.edited_text:
        warn(f"The text that you edited in {path} stays, above the new. Delete what is outdated.")
    if existing.may_lose_edits(card):
        set_aside(path)
    write_atomically(path, existing.renewed(card))


def _ignore_in_git(folder: LocalFolder, names: Sequence[str]) -> None:
    """Add to .gitignore by name, since the folder may hold the user's own files too."""
    path = folder.file(".gitignore")
    lines = path.read_bytes().splitlines() if path.is_file() else []
    lacking = [line for line in (f"/{name}".encode() for name in names) if line not in lines]
    if lacking:  # they go first, so that the user's exceptions prevail
        write_atomically(path, b"".join(line + b"\n" for line in (*lacking, *lines)))


def _write_beside_index(folder: LocalFolder, index: FolderIndex) -> None:
    """Write the files that follow from the index: its copy, the card and .gitignore."""
    write_json(folder.file(INDEX_COPY_FILE), index.model_dump())
    _renew_card(folder, index)
    own = [".gitignore", ".locks", ".staging", CARD_FILE, INDEX_FILE, INDEX_COPY_FILE]
    for name in own:
        remove_temporaries(folder.root, name)
    _ignore_in_git(folder, [*own, *(info.name for info in index.configs)])


def _remove_files(folder: LocalFolder, info: ConfigInfo) -> None:
    """Remove a replaced config's files, and nothing that the user has put among them."""
    for file in info.files():
        folder.file(file.path).unlink(missing_ok=True)
    with suppress(OSError):
        folder.file(f"{info.name}/{info.checksum[:12]}").rmdir()


@dataclass(frozen=True)
class ConfigWriter:
    folder: LocalFolder
    staging: Path

    def shard_path(self, split: str, number: int) -> Path:
        """Return where to write a shard. One that exists is whole, from an earlier attempt."""
        return self.staging / f"{split}-{number:05d}.parquet"

    def commit(
        self,
        description: ConfigDescription,
        shards: Mapping[str, Sequence[Path]],
        split_manifest: str | None = None,
    ) -> StoredConfig:
        """Publish the shards, given by split in row order. Splits without shards are left out."""
        hashes = {path.name: file_sha256(path) for paths in shards.values() for path in paths}
        if split_manifest is not None:
            write_atomically(self.staging / SPLIT_MANIFEST_FILE, split_manifest)
            hashes[SPLIT_MANIFEST_FILE] = file_sha256(self.staging / SPLIT_MANIFEST_FILE)
        checksum = json_sha256(hashes)
        home = f"{description.name}/{checksum[:12]}"

        def stored(name: str) -> StoredFile:
            size = (self.staging / name).stat().st_size
            return StoredFile(path=f"{home}/{name}", bytes=size, sha256=hashes[name])

        info = ConfigInfo(
            **description.model_dump(),
            checksum=checksum,
            splits={
                split: [
                    Shard(**stored(path.name).model_dump(), rows=pq.read_metadata(path).num_rows)
                    for path in shards[split]
                ]
                for split in SPLITS
                if shards.get(split)
            },
            split_manifest=None if split_manifest is None else stored(SPLIT_MANIFEST_FILE),
        )
        self.folder.file(home).mkdir(parents=True, exist_ok=True)
        for name in hashes:
            (self.staging / name).replace(self.folder.file(home) / name)
        with _index_lock(self.folder):
            earlier = self.folder.index()
            index = earlier.with_config(info)
            write_json(self.folder.file(INDEX_FILE), index.model_dump())
            _write_beside_index(self.folder, index)
        for old in earlier.configs:
            if old.name == info.name and old.checksum != checksum:
                _remove_files(self.folder, old)
        shutil.rmtree(self.staging.parent)
        return StoredConfig(self.folder, info)


@contextmanager
def writing_config(
    folder: LocalFolder, name: str, digest: str, overwrite: bool
) -> Iterator[ConfigWriter]:
    """Lock one config and yield its writer. Other configs can be written at the same time."""
    _check_folder(folder, name)
    with exclusive(folder.file(f".locks/{name}"), f"{name} in {folder}"):
        # Again, now under the lock: another command may have finished since the caller looked.
        already_stored(folder, name, digest, overwrite)
        staging = folder.file(f".staging/{name}/{digest[:16]}")
        staging.mkdir(parents=True, exist_ok=True)
        for abandoned in set(staging.parent.iterdir()) - {staging}:
            shutil.rmtree(abandoned)
        yield ConfigWriter(folder, staging)


def announce_stored(folder: LocalFolder, config: StoredConfig) -> None:
    # From another directory the short name would give a stale cached copy, so show the full path.
    note(f"Stored {config.summary()}")
    note(f"  {load_call(str(folder.root.resolve()), config.info)}")
