"""The one path from a loading script's recordings to a stored config."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.dataset_scripts.shard_writing import write_shards
from uabench_hf.dataset_scripts.ships.audit import statistics_of, warnings_of
from uabench_hf.dataset_scripts.ships.cut_clips import with_sources
from uabench_hf.dataset_scripts.ships.library import Library, Listing, Recording, relative_name
from uabench_hf.dataset_scripts.ships.mappings import DEFAULT_MAPPING, library_mapping
from uabench_hf.dataset_scripts.ships.plan import (
    ImportOptions,
    Placed,
    SplitRule,
    digest_of,
    manifest_of,
    place,
    split_rule,
    ungroupable,
)
from uabench_hf.dataset_scripts.ships.scan import scan, with_unique_keys
from uabench_hf.dataset_scripts.ships.segmenting import Segmenter
from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.files import json_sha256
from uabench_hf.parallel import Compute
from uabench_hf.store.config_info import SPLITS, ConfigDescription, check_config_name
from uabench_hf.store.config_writer import already_stored, announce_stored, writing_config
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig
from uabench_hf.store.ship_segments import ship_features

# Less audio than this is imported before other processes could start.
_PARALLEL_BYTES = 100 << 20
_NOT_THE_PAPERS_SPLIT = "This split is not the paper's, whose rule was not published."


def _list(library: Library, root: Path) -> Listing:
    tree = f" Expected, at any depth:\n{library.expected_tree}" if library.expected_tree else ""
    if not root.is_dir():
        what = "is a file, not a folder; unpack any archive" if root.exists() else "does not exist"
        raise UABenchError(f"{root} {what}.{tree}")
    listing = library.find(root.resolve())
    if not listing.recordings and (library.origin == "imported" or not listing.problems):
        headline = f"Found no {library.name} recordings in {root}."
        raise UABenchError("\n  ".join([headline, *listing.problems[:3]]) + "\n" + tree.strip())
    return listing


def _is_small(listing: Listing) -> bool:
    paths = {recording.path for recording in listing.recordings}
    return sum(path.stat().st_size for path in paths if path.exists()) < _PARALLEL_BYTES


def _refuse_or_skip(problems: Sequence[str], anything_usable: bool, skip_bad: bool) -> None:
    if problems and not (skip_bad and anything_usable):
        fix = ", or leave them out with --skip-bad" if anything_usable else ""
        raise problem_list(
            f"Nothing was written. Fix these problems ({len(problems):,}){fix}:", problems
        )
    for problem in problems:
        warn(f"Skipped: {problem}")


def _left_out(listing: Listing, usable: Sequence[Recording], problems: Sequence[str]) -> int:
    """Count the rows of which nothing is imported or, without a sheet, the unusable files."""
    if listing.label_rows is None:
        return len(problems)
    return listing.label_rows - len({row for recording in usable for row in recording.rows})


def _describe(
    library: Library, listing: Listing, placed: Sequence[Placed], rule: SplitRule, skipped: int
) -> ConfigDescription:
    classes = list(listing.classes or library.classes)
    shared_labels = listing.shared_labels or library_mapping(library.name, DEFAULT_MAPPING)
    caveats = [*listing.caveats, *warnings_of(library, placed, listing, rule, skipped)]
    if library.paper_segments and rule.seed is not None:
        caveats.append(_NOT_THE_PAPERS_SPLIT)
    return ConfigDescription(
        name=rule.config_name(library),
        kind="ships",
        origin=library.origin,
        digest=digest_of(library, classes, placed, rule),
        provenance=library.provenance,
        classes=classes,
        redistributable=library.redistributable,
        licence=library.licence,
        citations=list(library.citations),
        caveats=caveats,
        settings={
            "library": library.name,
            "layout": listing.layout,
            "front_end": rule.front_end.stored(),
            "group_by": rule.group_by,
            "seed": rule.seed,
            "channel": rule.channel,
            "shared_labels": {name: shared_labels.get(name) for name in classes},
            **({"excluded_classes": listing.excluded_classes} if listing.excluded_classes else {}),
            **({"generator": dict(library.generator)} if library.generator else {}),
        },
        statistics=statistics_of(classes, placed, listing, skipped),
    )


def _store(
    folder: LocalFolder,
    description: ConfigDescription,
    root: Path,
    placed: Sequence[Placed],
    manifest: str,
    options: ImportOptions,
) -> StoredConfig:
    name, classes, settings = description.name, description.classes, description.settings
    schema = ship_features(classes, placed[0].front_end.sample_rate_hz).arrow_schema
    segmenter = Segmenter(root, classes, settings["shared_labels"], settings["channel"])
    shards = {
        split: list(segmenter.plan_shards([item for item in placed if item.split == split]))
        for split in SPLITS
    }
    with writing_config(folder, name, description.digest, options.overwrite) as writer:
        # An interrupted attempt's shards serve only if what the digest leaves out is the same too.
        sources = [relative_name(item.recording.path, root) for item in placed]
        attempt = writer.staging / json_sha256([description.model_dump(), sources])
        if not attempt.exists():
            shutil.rmtree(writer.staging)
            attempt.mkdir(parents=True)
        paths = write_shards(writer, name, schema, shards, Compute(options.workers), "segment")
        return writer.commit(description, paths, split_manifest=manifest)


def _stored_already(
    folder: LocalFolder, description: ConfigDescription, overwrite: bool
) -> StoredConfig | None:
    config = already_stored(folder, description.name, description.digest, overwrite)
    if config and any(
        config.info.settings.get(key) != description.settings.get(key)
        for key in ("shared_labels", "excluded_classes")
    ):
        raise UABenchError(
            f"{folder} already holds {description.name} with another label mapping or spelling. "
            "Replace it with --overwrite."
        )
    return config


def import_library(
    library: Library, root: Path, folder: LocalFolder, options: ImportOptions | None = None
) -> StoredConfig:
    """Add the recordings under `root` to the dataset folder, as one config."""
    options = options or ImportOptions()
    if options.name is not None:
        check_config_name(options.name)
    if options.channel is not None and options.channel < 1:
        raise UABenchError(f"There is no channel {options.channel}: they are numbered from 1.")
    listing = _list(library, root)
    rule = split_rule(library, listing.recordings, options)
    if options.workers is None and _is_small(listing):
        options = replace(options, workers=1)

    scanned, unreadable = scan(
        listing.recordings,
        rule.channel,
        rule.front_end,
        options.workers,
        is_download=library.origin == "imported",
    )
    if library.origin == "user":
        scanned = with_sources(scanned, options.recording_pattern)
    scanned = with_unique_keys(scanned)
    left_out = ungroupable(library, [item.recording for item in scanned], rule)
    if unknown := [item.recording.key for item in scanned if item.recording.key in left_out]:
        listing.caveats.append(
            f"These are left out, because their {rule.group_by} is unknown and could be in any "
            f"split: {some(unknown)}."
        )
    placed, unplaced = place(library, scanned, rule, left_out)
    problems = [*listing.problems, *unreadable, *unplaced]
    _refuse_or_skip(problems, bool(placed), options.skip_bad)

    usable = [item.recording for item in placed]
    usable += [item.recording for item in scanned if item.recording.key in left_out]
    description = _describe(library, listing, placed, rule, _left_out(listing, usable, problems))
    description.name = options.name or description.name
    config = _stored_already(folder, description, options.overwrite)
    if config is None:
        manifest = manifest_of(library, placed, rule, description.digest).text()
        config = _store(folder, description, root.resolve(), placed, manifest, options)
    else:  # the digest covers neither, so report the counts and caveats that were found now
        found_now = {"statistics": description.statistics, "caveats": description.caveats}
        config = StoredConfig(folder, config.info.model_copy(update=found_now))
    for caveat in description.caveats:
        warn(caveat)
    saved = rule.manifest
    if (
        saved
        and saved.front_end == rule.front_end
        and saved.digest not in (None, config.info.digest)
    ):
        warn(
            "The digest differs from the split file's: the files, labels or channel are not the "
            "same as its author's, so scores will not compare."
        )
    announce_stored(folder, config)
    if config.info.split_manifest:
        note(f"  Its split, for --split-file: {folder.file(config.info.split_manifest.path)}")
    return config
