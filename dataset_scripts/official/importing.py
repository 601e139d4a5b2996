"""`uabench import official`: the authors' manifests and audio, as official-eval and -full."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue

from uabench_hf.console import note, progress, warn
from uabench_hf.dataset_scripts.citations import UA_BENCH_CITATION
from uabench_hf.dataset_scripts.official import archive
from uabench_hf.dataset_scripts.official.clips import ClipFacts, inspect_clip, with_clips
from uabench_hf.dataset_scripts.official.layout import Manifest, find_parts
from uabench_hf.dataset_scripts.official.manifest import (
    EXTRA_DTYPES,
    RELEASED_SHA256_START,
    SILENCE_STATISTIC,
    audio_path,
    row_of,
    silence_manifest_sha256,
)
from uabench_hf.dataset_scripts.shard_writing import PlannedShard, write_shards
from uabench_hf.dataset_scripts.ships.splits import in_several
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.files import file_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.parallel import Compute, map_jobs
from uabench_hf.store.config_info import ConfigDescription, check_config_name, content_digest
from uabench_hf.store.config_writer import already_stored, announce_stored, writing_config
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig
from uabench_hf.store.dialogue_columns import dialogue_schema
from uabench_hf.store.json_lines import json_object, numbered_lines
from uabench_hf.store.versioned import read_versioned
from uabench_hf.taxonomy import L3_NAMES

IMPORTER_VERSION = 1
_CLIPS_PER_SHARD = 160  # at most 230 MB of 30 s clips
_STORED_BYTES_PER_FRAME = 2.7
_SUSPECT_LEAD_IN_S = 0.25
_PROBLEMS_SHOWN = 50


class OfficialSplitManifest(BaseModel):
    """All that a push shares of these configs by default."""

    format_version: int = 1
    library: str = "official"
    config: str
    part: str
    digest: str
    splits: dict[str, list[str]]


@dataclass(frozen=True)
class _ManifestEntry:
    where: str
    split: str
    row: dict[str, Any]
    file: Path


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        shown = [*problems[:_PROBLEMS_SHOWN], *([f"... and {more:,} more."] if more > 0 else [])]
        raise problem_list("The release cannot be imported, and nothing was written:", shown)


def _read_entries(manifests: Mapping[str, Manifest]) -> list[_ManifestEntry]:
    entries, problems = [], []
    first_use: dict[str | Path, str] = {}
    for split, found in manifests.items():
        manifest, root, lines = found.path, found.audio_root, 0
        for lines, line in progress(numbered_lines(manifest), manifest.name, unit="line"):
            where = f"{manifest.name}, line {lines}"
            try:
                if (record := json_object(line)) is None:
                    raise UABenchError("it is not a JSON object.")
                entry = _ManifestEntry(where, split, row_of(record), audio_path(record, root))
                for what, key in (("id", entry.row["id"]), ("audio file", entry.file)):
                    if first_use.setdefault(key, where) != where:
                        raise UABenchError(f"its {what} is a duplicate of {first_use[key]}.")
                entries.append(entry)
            except UABenchError as error:
                problems.append(f"{where}: {error}")
        if not lines:
            problems.append(f"{manifest.name} is empty.")
    _refuse(problems)
    return entries


def _inspect(entries: Sequence[_ManifestEntry], workers: int | None) -> list[ClipFacts]:
    results = map_jobs(inspect_clip, [entry.file for entry in entries], workers)
    found = list(progress(results, "Checking audio", len(entries), "clip"))
    pairs = zip(entries, found, strict=True)
    _refuse([f"{entry.where}: {fault}" for entry, fault in pairs if isinstance(fault, str)])
    return found


def _audit(
    entries: Sequence[_ManifestEntry], facts: Sequence[ClipFacts]
) -> tuple[dict[str, JsonValue], list[str]]:
    """Return statistics and warnings. The clips in question stay, as they are the benchmark."""
    by_id = {entry.row["id"]: each for entry, each in zip(entries, facts, strict=True)}
    placements = ((entry.row["source_id"], entry.split) for entry in entries)
    suspects = {
        "silent_clips": [name for name, each in by_id.items() if each.is_silent],
        "clips_with_leading_silence": [
            name for name, each in by_id.items() if each.lead_in_s > _SUSPECT_LEAD_IN_S
        ],
        "sources_in_several_splits": in_several(placements),
    }
    warnings = [
        f"{what.replace('_', ' ').capitalize()}: {len(names):,}, such as {', '.join(names[:5])}."
        for what, names in suspects.items()
        if names
    ]
    versions = Counter(entry.row["channel_model_version"] or "not stated" for entry in entries)
    note(f"Channel model versions: {', '.join(f'{k} ({n:,})' for k, n in versions.items())}.")
    counts = {what: len(names) for what, names in suspects.items()}
    return {**counts, "channel_model_versions": {**versions}}, warnings


def _planned_shards(entries: Sequence[_ManifestEntry]) -> Iterator[PlannedShard]:
    for start in range(0, len(entries), _CLIPS_PER_SHARD):
        rows = [(each.row, each.file) for each in entries[start : start + _CLIPS_PER_SHARD]]
        frames = sum(row["frames"] for row, _ in rows)
        yield PlannedShard(partial(with_clips, rows), len(rows), frames * _STORED_BYTES_PER_FRAME)


def _import_part(
    folder: LocalFolder,
    name: str,
    part: str,
    manifests: Mapping[str, Manifest],
    expected: OfficialSplitManifest | None,
    workers: int | None,
    overwrite: bool,
) -> StoredConfig:
    entries = _read_entries(manifests)
    facts = _inspect(entries, workers)
    statistics, warnings = _audit(entries, facts)
    if part == "eval":
        statistics[SILENCE_STATISTIC] = silence_manifest_sha256(manifests["test"].path)
        if not file_sha256(manifests["test"].path).startswith(RELEASED_SHA256_START):
            warnings.append(
                "The manifest differs from the pinned release's, so scores may not be comparable "
                "with the paper's."
            )
    for warning in warnings:
        warn(warning)
    settings = {"library": "official", "importer_version": IMPORTER_VERSION}
    identities = []
    for entry, each in zip(entries, facts, strict=True):
        row = entry.row
        row.update(frames=each.frames, duration_s=each.frames / SAMPLE_RATE_HZ)
        labels = (row["id"], row["source_id"], entry.split, L3_NAMES[row["l3"]])
        identities.append((*labels, row["questions"], each.frames, each.sha256))
    digest = content_digest(settings, identities)
    if expected and expected.digest != digest:
        raise UABenchError(
            f"This copy of the release has digest {digest[:12]}, but the split file is for "
            f"{expected.digest[:12]}: its records, questions or audio differ."
        )
    if stored := already_stored(folder, name, digest, overwrite):
        return stored

    description = ConfigDescription(
        name=name,
        kind="dialogue",
        origin="imported",
        digest=digest,
        provenance="The UA-Bench authors' synthetic clips and questions, imported unchanged "
        "apart from storing the audio as 24-bit FLAC.",
        classes=list(L3_NAMES),
        redistributable=False,
        licence="None is stated for the data; ask its authors.",
        citations=[UA_BENCH_CITATION],
        caveats=warnings,
        settings=settings,
        statistics=statistics,
    )
    by_split = {split: [each for each in entries if each.split == split] for split in manifests}
    ids = {split: [each.row["id"] for each in members] for split, members in by_split.items()}
    manifest = OfficialSplitManifest(config=name, part=part, digest=digest, splits=ids)
    shards = {split: list(_planned_shards(members)) for split, members in by_split.items()}
    schema = dialogue_schema(True, EXTRA_DTYPES)
    with writing_config(folder, name, digest, overwrite) as writer:
        paths = write_shards(writer, name, schema, shards, Compute(workers), "row")
        return writer.commit(description, paths, json.dumps(manifest.model_dump()))


def import_official(
    folder: LocalFolder,
    path: Path | None,
    *,
    name: str = "official",
    split_file: Path | None = None,
    audio_root: Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> list[StoredConfig]:
    """Import an archive or its unpacked folder; with no path, download the pinned archive."""
    check_config_name(f"{name}-eval")
    if name.casefold() in ("replica", "ocean", "demo"):
        raise UABenchError(f"The name {name} is kept for generated audio. Choose another.")
    expected = read_versioned(split_file, OfficialSplitManifest, 1) if split_file else None
    source = path or archive.download()
    if not source.exists():
        raise UABenchError(f"{source} does not exist.")
    with writing_config(folder, f"{name}.unpacked", "archive", overwrite=True) as scratch:
        try:
            root = source.parent if source.suffix == ".jsonl" else source
            if root.is_file():
                shutil.rmtree(root := scratch.staging)  # a killed attempt may have left files
                archive.unpack(source, root)
            parts = find_parts(root, audio_root)
            if expected and expected.part not in parts:
                raise UABenchError(
                    f"The split file is for {expected.config}, which is not in {source}."
                )
            configs = [
                _import_part(folder, f"{name}-{part}", part, found, expected, workers, overwrite)
                for part, found in parts.items()
                if not expected or part == expected.part
            ]
        finally:
            shutil.rmtree(scratch.staging.parent)
    for config in configs:
        announce_stored(folder, config)
    return configs
