"""Finding a checkpoint in a folder or on the Hub, and telling whether it has changed."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError
from pydantic import BaseModel
from safetensors import safe_open

from uabench_hf.console import progress
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import (
    json_sha256,
    remembered_sha256,
)
from uabench_hf.store.hub_errors import hub_errors
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES, read_versioned

TRAINING_FILE = "uabench_training.json"
TRAINING_FORMAT_VERSION = 1
ADAPTER_FILE = "adapter_config.json"

# Weights, settings, vocabularies, templates and remote code: all that can change a reply.
_LOADED_SUFFIXES = {".safetensors", ".json", ".model", ".txt", ".jinja", ".py"}
_SLOW_TO_HASH_BYTES = 1 << 30


class BaseCheckpoint(BaseModel):
    """The checkpoint that LoRA weights belong to. A local one is named without its path."""

    name: str
    on_hub: bool
    fingerprint: str


class TrainingRecord(BaseModel):
    """`uabench_training.json`, which marks a checkpoint as trained on the benchmark."""

    format_version: int = TRAINING_FORMAT_VERSION
    base: BaseCheckpoint | None
    """None when the folder holds a whole model."""
    config: str
    digest: str
    settings: dict[str, Any]
    results: dict[str, Any] | None = None
    """None until the training is over."""


class _ShardIndex(BaseModel):
    weight_map: dict[str, str]


@dataclass(frozen=True)
class Checkpoint:
    source: str
    """What `from_pretrained` takes."""
    commit: str | None
    """None for a folder."""

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> "Checkpoint":
        if not name:
            raise UABenchError("Name a checkpoint after hf:, as a Hub id or a folder.")
        folder = Path(name).expanduser()
        if folder.is_dir():
            if revision:
                raise UABenchError(f"{name} is a folder, so it has no revision to choose.")
            return cls(str(folder.resolve()), None)
        if folder.exists():
            raise UABenchError(f"{name} is a file. Name the folder that holds the checkpoint.")
        with hub_errors(f"{name} (it is not a folder here either)"):
            try:
                try:
                    path = hf_hub_download(name, "config.json", revision=revision)
                except EntryNotFoundError:
                    path = hf_hub_download(name, ADAPTER_FILE, revision=revision)
            except HFValidationError:
                raise UABenchError(f"There is no folder {name}, and it is not a Hub id.") from None
        # The cache names a snapshot after its commit.
        return cls(name, Path(path).parent.name)

    @property
    def name(self) -> str:
        return self.source if self.commit else Path(self.source).name

    @property
    def revision(self) -> dict[str, str]:
        """The keyword that keeps every file of a Hub checkpoint to one commit."""
        return {"revision": self.commit} if self.commit else {}

    def _file(self, name: str) -> Path | None:
        if self.commit is None:
            path = Path(self.source, name)
            return path if path.is_file() else None
        try:
            return Path(hf_hub_download(self.source, name, revision=self.commit))
        except EntryNotFoundError:
            return None

    def has(self, *names: str) -> bool:
        """Return whether it holds any of these files."""
        return any(map(self._file, names))

    @property
    def is_adapter(self) -> bool:
        """Whether it holds a PEFT adapter, such as LoRA weights, and not a whole model."""
        whole = ("model.safetensors.index.json", "model.safetensors")
        return self.has(ADAPTER_FILE) and not self.has(*whole)

    def config(self) -> dict[str, Any]:
        """Return config.json as plain data, so that no code of the checkpoint's runs."""
        path = self._file("config.json")
        if path is None:
            raise UABenchError(f"{self.source} is not a whole checkpoint: it has no config.json.")
        check_limit(str(path), path.stat().st_size, MAX_DOCUMENT_BYTES, "bytes")
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise UABenchError(f"{path} is damaged: {error}") from None

    def parameter_count(self) -> int:
        """Count the stored weights, from their files' headers."""
        names = {"model.safetensors"}
        if index := self._file("model.safetensors.index.json"):
            names = set(_ShardIndex.model_validate_json(index.read_bytes()).weight_map.values())
        count = 0
        for path in filter(None, map(self._file, sorted(names))):
            with safe_open(path, "numpy") as shard:
                keys = shard.keys()
                count += sum(math.prod(shard.get_slice(key).get_shape()) for key in keys)
        return count

    def training(self) -> TrainingRecord | None:
        path = self._file(TRAINING_FILE)
        return read_versioned(path, TrainingRecord, TRAINING_FORMAT_VERSION) if path else None

    def fingerprint(self) -> str:
        """Return the commit, or a hash of a folder's contents that does not depend on its place."""
        if self.commit:
            return self.commit
        paths = [
            path
            for path in sorted(Path(self.source).iterdir())
            if path.suffix in _LOADED_SUFFIXES and path.is_file()
        ]
        if sum(path.stat().st_size for path in paths) > _SLOW_TO_HASH_BYTES:
            paths = progress(paths, "Hashing the checkpoint", unit="file")
        return json_sha256({path.name: remembered_sha256(path) for path in paths})
