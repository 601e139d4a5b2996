"""Publishing a dataset folder's configs.

What goes up is listed from `configs.json`, never from the disk. Audio that may not be passed on
is not uploaded: its config is published as a split manifest, listed in `manifests.json`.
"""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import yaml
from huggingface_hub import HfApi
from huggingface_hub.errors import RevisionNotFoundError
from pydantic import BaseModel

from uabench_hf.console import note
from uabench_hf.errors import UABenchError
from uabench_hf.files import file_sha256, json_sha256, json_text
from uabench_hf.hub.cards import card_files
from uabench_hf.hub.private_sources import private_in_configs
from uabench_hf.hub.repository import Change, LargeFile, Outcome, Publisher, Repository, Snapshot
from uabench_hf.store.card import markdown_text, render_card
from uabench_hf.store.card_edits import Card
from uabench_hf.store.config_info import (
    FORMAT_VERSION,
    INDEX_FILE,
    ConfigInfo,
    FolderIndex,
    StoredFile,
)
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.store.dialogue_columns import is_field
from uabench_hf.store.hub_errors import hub_errors
from uabench_hf.store.versioned import read_versioned

MANIFESTS_FILE = "manifests.json"
RIGHTS_FLAG = "--i-have-the-right-to-share-audio"
_LABEL_FLAGS = {"table": "--labels SHEET", "ais": "--log LOG --position LAT,LON --radius-m M"}


class ManifestInfo(BaseModel):
    """All that is said of a config whose audio is not uploaded."""

    name: str
    digest: str
    provenance: str
    licence: str
    citations: list[str]
    rows: dict[str, int]
    importer: str
    file: StoredFile

    @classmethod
    def of(cls, info: ConfigInfo, manifest: StoredFile) -> "ManifestInfo":
        library = "official" if info.kind == "dialogue" else info.settings.get("library")
        return cls(
            **info.model_dump(include={"name", "digest", "provenance", "licence", "citations"}),
            rows={split: info.rows(split) for split in info.splits},
            importer=str(library),
            file=manifest.model_copy(update={"path": f"manifests/{info.name}.json"}),
        )


class ManifestIndex(BaseModel):
    format_version: int = FORMAT_VERSION
    manifests: list[ManifestInfo] = []


@dataclass(frozen=True)
class Catalogue:
    """What a dataset repository lists, by config name."""

    whole: dict[str, ConfigInfo]
    manifests: dict[str, ManifestInfo]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Catalogue":
        index, listed = FolderIndex(), ManifestIndex()
        if INDEX_FILE in snapshot.files:
            index = read_versioned(snapshot.fetch(INDEX_FILE), FolderIndex, FORMAT_VERSION)
        if MANIFESTS_FILE in snapshot.files:
            listed = read_versioned(snapshot.fetch(MANIFESTS_FILE), ManifestIndex, FORMAT_VERSION)
        return cls(
            {info.name: info for info in index.configs},
            {info.name: info for info in listed.manifests},
        )

    @property
    def digests(self) -> dict[str, str]:
        return {name: info.digest for name, info in (self.manifests | self.whole).items()}

    @property
    def paths(self) -> set[str]:
        stored = [file for info in self.whole.values() for file in info.files()]
        return {file.path for file in (*stored, *(info.file for info in self.manifests.values()))}

    @property
    def fingerprint(self) -> str:
        return json_sha256([self.digests, sorted(self.paths)])


def _recipe_section(info: ConfigInfo) -> list[str]:
    settings = yaml.safe_dump(info.settings, sort_keys=False, default_flow_style=None, width=100)
    # Indented, not fenced: no text in the settings can then end the block.
    heading = f"## Recipe and seed of {markdown_text(info.name)}"
    return [heading, textwrap.indent(settings, "    ").rstrip()]


def _manifest_section(info: ManifestInfo, repository: str) -> list[str]:
    counts = ", ".join(f"{split} {rows:,}" for split, rows in info.rows.items())
    facts = [
        f"Rows: {counts}.",
        f"Licence: {info.licence}",
        *(f"Cite: {c}" for c in info.citations),
    ]
    labels = _LABEL_FLAGS.get(info.importer)
    own = f" {labels} --name {info.name}" if labels else ""
    commands = (
        f"hf download {repository} {info.file.path} --repo-type dataset --local-dir .\n"
        f"uabench import {info.importer} PATH{own} --split-file {info.file.path}"
    )
    return [
        f"## {markdown_text(info.name)} (split only, no audio)",
        markdown_text(info.provenance),
        "\n".join(f"- {markdown_text(fact)}" for fact in [f"Digest: {info.digest}", *facts]),
        "With your own copy of the audio in PATH, this rebuilds the same config:",
        textwrap.indent(commands, "    "),
    ]


def _card(catalogue: Catalogue, repository: str) -> Card:
    configs = list(catalogue.whole.values())
    parts = []
    if runnable := [info.name for info in configs if info.kind == "dialogue" and info.has_audio]:
        command = f"uabench run MODEL --data {repository} --config {runnable[0]} --out RUN"
        parts += ["## Running a model", f"    {command}"]
    parts += [part for info in configs if info.settings for part in _recipe_section(info)]
    for info in catalogue.manifests.values():
        parts += _manifest_section(info, repository)
    appendix = "".join(f"\n{part}\n" for part in parts)
    return render_card(configs, repository, appendix)


@dataclass(frozen=True)
class _DatasetPush:
    folder: LocalFolder
    whole: Sequence[ConfigInfo]
    split_only: Sequence[ConfigInfo]
    overwrite: bool

    def merged(self, snapshot: Snapshot) -> Catalogue:
        before = Catalogue.of(snapshot)
        for info in (*self.whole, *self.split_only):
            theirs = before.digests.get(info.name, info.digest)
            if theirs != info.digest and not self.overwrite:
                raise UABenchError(
                    f"{snapshot.repository} holds a different {info.name} (digest {theirs[:12]}, "
                    f"yours is {info.digest[:12]}). Replace it with --overwrite."
                )
        whole, manifests = dict(before.whole), dict(before.manifests)
        for info in self.whole:
            # Another machine's copy of the same benchmark may differ in its bytes. It stays.
            theirs_is_whole = info.name in whole and all(
                file.path in snapshot.files for file in whole[info.name].files()
            )
            if self.overwrite or not theirs_is_whole:
                whole[info.name] = info
            manifests.pop(info.name, None)
        for info in self.split_only:
            assert info.split_manifest  # _choose saw to it
            if before.digests.get(info.name) != info.digest:
                whole.pop(info.name, None)
            if info.name not in whole:
                manifests[info.name] = ManifestInfo.of(info, info.split_manifest)
        return Catalogue(whole, manifests)

    def _manifest(self, info: ConfigInfo) -> bytes:
        assert info.split_manifest
        path = self.folder.file(info.split_manifest.path)
        if not path.is_file() or file_sha256(path) != info.split_manifest.sha256:
            raise UABenchError(f"{path} is missing or has changed. Import its config again.")
        return path.read_bytes()

    def change(self, snapshot: Snapshot) -> Change:
        before = Catalogue.of(snapshot)
        after = self.merged(snapshot)
        files = {
            after.manifests[info.name].file.path: self._manifest(info)
            for info in self.split_only
            if info.name in after.manifests
        }
        if after.manifests or before.manifests:
            listed = ManifestIndex(manifests=list(after.manifests.values()))
            files[MANIFESTS_FILE] = json_text(listed.model_dump()).encode()
        index = FolderIndex(configs=list(after.whole.values()))
        files[INDEX_FILE] = json_text(index.model_dump()).encode()
        files |= card_files(snapshot, _card(after, snapshot.repository.name), self.overwrite)
        large_files = {
            file.path: LargeFile(self.folder.file(file.path), file.bytes, file.sha256)
            for info in self.whole
            if after.whole[info.name] is info
            for file in info.files()
        }
        names = ", ".join(info.name for info in (*self.whole, *self.split_only))
        return Change(
            f"Publish {names}"[:150], files, large_files, sorted(before.paths - after.paths)
        )


def _choose(
    folder: LocalFolder, names: Sequence[str], may_share_audio: bool
) -> tuple[list[ConfigInfo], list[ConfigInfo]]:
    """Return the configs that go whole, and those of which only the split goes."""
    if may_share_audio and not names:
        raise UABenchError(f"With {RIGHTS_FLAG}, name each config that it is about with --config.")
    if names:
        chosen = [open_config(folder, name).info for name in dict.fromkeys(names)]
    else:
        open_config(folder, None)  # refuses an empty folder
        stored = folder.index().configs
        chosen = [info for info in stored if info.origin != "user"]
        if own := ", ".join(info.name for info in stored if info.origin == "user"):
            note(f"Your own configs go only when named with --config, so these stay: {own}.")
        if not chosen:
            raise UABenchError("There is nothing to push. Name a config with --config.")
    whole, split_only = [], []
    for info in chosen:
        if may_share_audio or (info.redistributable and info.origin != "user"):
            note(f"{info.name} goes whole: {info.rows():,} rows.")
            whole.append(info)
        elif info.split_manifest:
            note(f"{info.name}: only its split manifest goes, as its audio may not be passed on.")
            split_only.append(info)
        elif is_field(info) and not names:
            note(f"{info.name} stays, as its audio may not be passed on. `build field` remakes it.")
        else:
            raise UABenchError(
                f"{info.name} may not be passed on, and has no split manifest to publish instead. "
                "Import it again, or choose other configs with --config."
            )
    return whole, split_only


def _tag_exists(repository: Repository, tag: str, wanted: Catalogue) -> bool:
    """Say whether the tag is there already, refusing one that stands for other content."""
    with hub_errors(str(repository)):
        try:
            HfApi().dataset_info(repository.name, revision=tag)
        except RevisionNotFoundError:
            return False
    if Catalogue.of(repository.snapshot(tag)).fingerprint != wanted.fingerprint:
        raise UABenchError(
            f"The tag {tag} of {repository} stands for other configs, and tags do not move. "
            "Choose another with --tag."
        )
    return True


def push_dataset(
    publisher: Publisher,
    name: str,
    folder: LocalFolder,
    configs: Sequence[str] = (),
    *,
    may_share_audio: bool = False,
    tag: str | None = None,
    overwrite: bool = False,
) -> Outcome:
    repository = Repository(name, "dataset")
    if tag is not None and (tag == "main" or not re.fullmatch(r"\w+([.-]\w+)*", tag, re.ASCII)):
        raise UABenchError(f"{tag!r} cannot be a tag. Use letters, digits, '.', '_' and '-'.")
    push = _DatasetPush(folder, *_choose(folder, configs, may_share_audio), overwrite)
    publisher = publisher.holding(private_in_configs([*push.whole, *push.split_only]))
    snapshot = publisher.look(repository, may_create=True)
    catalogue = push.merged(snapshot)
    if tag and snapshot.commit:
        _tag_exists(repository, tag, catalogue)  # refuses before the upload, not after it
    outcome = publisher.publish(snapshot, push.change)
    if not publisher.dry_run:
        catalogue = Catalogue.of(repository.snapshot(outcome.commit))
    outcome.tag = tag or f"data-{catalogue.fingerprint[:12]}"
    if not publisher.dry_run and not _tag_exists(repository, outcome.tag, catalogue):
        with hub_errors(str(repository)):
            HfApi().create_tag(
                name, tag=outcome.tag, revision=outcome.commit, repo_type="dataset", exist_ok=True
            )
    return outcome
