"""What a dataset folder records about its configs, in `configs.json`."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from uabench_hf.errors import UABenchError

FORMAT_VERSION = 1
INDEX_FILE = "configs.json"
INDEX_COPY_FILE = ".configs-copy.json"
SPLITS = ("train", "validation", "test")
PREFERRED_DEFAULT = "replica-eval"

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,95}"
# No part can be "..", so an index from elsewhere cannot point outside its folder.
RelativePath = Annotated[str, Field(pattern=rf"^{_NAME}(/{_NAME})*$")]


class StoredFile(BaseModel):
    path: RelativePath
    bytes: int
    sha256: str


class Shard(StoredFile):
    rows: int


class ConfigDescription(BaseModel):
    """What a loading script says about the config that it writes."""

    name: Annotated[str, Field(pattern=rf"^{_NAME}$")]
    kind: Literal["dialogue", "ships"]
    origin: Literal["generated", "imported", "user"]
    """Generated here, a published corpus, or the user's own recordings."""
    digest: str
    provenance: str
    """A sentence or two on what the audio is and where it came from."""
    classes: list[str]
    redistributable: bool
    licence: str
    has_audio: bool = True
    citations: list[str] = []
    caveats: list[str] = []
    settings: dict[str, Any] = {}
    """What made it: recipe, seed, library, grouping. It is published, so it holds no local path."""
    statistics: dict[str, Any] = {}


class ConfigInfo(ConfigDescription):
    checksum: str
    splits: dict[str, list[Shard]]
    split_manifest: StoredFile | None = None
    hub_dataset: str | None = Field(default=None, exclude=True)
    """The Hub dataset that it is being read from."""

    def rows(self, split: str | None = None) -> int:
        return sum(shard.rows for shard in self.shards(split))

    def shards(self, split: str | None = None) -> list[Shard]:
        chosen = self.splits if split is None else [split]
        return [shard for name in chosen for shard in self.splits.get(name, [])]

    def files(self) -> list[StoredFile]:
        return [*self.shards(), *([self.split_manifest] if self.split_manifest else [])]

    @property
    def size_bytes(self) -> int:
        return sum(shard.bytes for shard in self.shards())


class FolderIndex(BaseModel):
    format_version: int = FORMAT_VERSION
    configs: list[ConfigInfo] = []
    """In the order first written."""

    def with_config(self, info: ConfigInfo) -> "FolderIndex":
        by_name = {config.name: config for config in self.configs} | {info.name: info}
        return FolderIndex(configs=list(by_name.values()))


def default_config(names: Sequence[str]) -> str:
    return PREFERRED_DEFAULT if PREFERRED_DEFAULT in names else names[0]


def check_config_name(name: str) -> None:
    if not re.fullmatch(_NAME, name) or name in (INDEX_FILE, "README.md"):
        raise UABenchError(
            f"{name!r} cannot name a config. Use up to 96 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit."
        )


def content_digest(header: Mapping[str, Any], rows: Iterable[Sequence[Any]]) -> str:
    """Return the digest that says which benchmark a config is.

    The header holds versions and settings. A row holds its id first, then its group, split, label,
    questions, frame count and any source-file hash: no computed float and no encoded byte, so that
    machines agree.
    """
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for row in sorted(rows, key=lambda row: row[0]):
        digest.update(b"\n" + json.dumps(list(row)).encode())
    return digest.hexdigest()
