"""Deciding what a config will hold: each recording's group and split, and the digest."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from uabench_hf.acoustics.front_end import PAPER_FRONT_END, FrontEnd
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.dataset_scripts.ships.library import Library, Recording, label_key
from uabench_hf.dataset_scripts.ships.manifest import SplitManifest, read_manifest
from uabench_hf.dataset_scripts.ships.scan import Scanned
from uabench_hf.dataset_scripts.ships.splits import (
    GroupBy,
    grouping_value,
    in_several,
    merge_groups,
    split_recordings,
)
from uabench_hf.errors import UABenchError
from uabench_hf.store.config_info import SPLITS, content_digest

DEFAULT_SEED = 42


@dataclass(frozen=True)
class ImportOptions:
    """None leaves a setting to the split file if there is one, else to its default."""

    name: str | None = None
    group_by: GroupBy | None = None
    seed: int | None = None
    channel: int | None = None
    sample_rate_hz: int | None = None
    segment_s: float | None = None
    recording_pattern: re.Pattern[str] | None = None
    split_file: Path | None = None
    skip_bad: bool = False
    overwrite: bool = False
    workers: int | None = None


@dataclass(frozen=True)
class SplitRule:
    group_by: GroupBy
    seed: int | None
    """None for a split that a file or the audio's folders give."""
    channel: int | None
    front_end: FrontEnd
    manifest: SplitManifest | None

    def config_name(self, library: Library) -> str:
        """The library's own name stands for the default settings alone."""
        parts = [library.name]
        parts += [self.group_by] if self.group_by != "recording" else []
        if self.seed != DEFAULT_SEED:
            parts.append("authors" if self.seed is None else f"seed{self.seed}")
        parts += [f"channel{self.channel}"] if self.channel else []
        if self.front_end.segment_s != PAPER_FRONT_END.segment_s:
            parts.append(f"{self.front_end.segment_s:g}s")
        if self.front_end.sample_rate_hz != PAPER_FRONT_END.sample_rate_hz:
            parts.append(f"{self.front_end.sample_rate_hz / 1000:g}khz")
        return "-".join(parts)


@dataclass(frozen=True)
class Placed(Scanned):
    group: str
    split: str


def split_rule(
    library: Library, recordings: Sequence[Recording], options: ImportOptions
) -> SplitRule:
    if options.split_file is None:
        seed = DEFAULT_SEED if options.seed is None else options.seed
        front_end = PAPER_FRONT_END.changed(options.sample_rate_hz, options.segment_s)
        rule = SplitRule(options.group_by or "recording", seed, options.channel, front_end, None)
        is_given = any(recording.given_split for recording in recordings)
        if is_given and options.seed is None and options.group_by is None:
            rule = replace(rule, seed=None)
        elif library.frozen_split and (rule.group_by, seed) == ("recording", DEFAULT_SEED):
            rule = replace(rule, manifest=read_manifest(library.frozen_split, library.name, ()))
    else:
        manifest = read_manifest(options.split_file, library.name, recordings)
        for flag, given, saved in (
            ("--group-by", options.group_by, manifest.group_by),
            ("--seed", options.seed, manifest.seed),
        ):
            if given not in (None, saved):
                raise UABenchError(f"--split-file fixes the split, so leave out {flag}.")
        channel = manifest.channel if options.channel is None else options.channel
        front_end = manifest.front_end.changed(options.sample_rate_hz, options.segment_s)
        rule = SplitRule(manifest.group_by, manifest.seed, channel, front_end, manifest)
    if recordings and rule.group_by != "recording":
        _check_groupable(library, recordings, rule.group_by)
    return rule


def _check_groupable(library: Library, recordings: Sequence[Recording], group_by: GroupBy) -> None:
    if not any(grouping_value(recording, group_by) for recording in recordings):
        source = "the sheet" if library.origin == "user" else f"this download of {library.name}"
        raise UABenchError(
            f"Cannot group by {group_by}: nothing in {source} gives any recording's {group_by}. "
            "Add the column or table that does, if there is one, or group by recording."
        )


def _fingerprints(
    library: Library, scanned: Sequence[Scanned], group_by: GroupBy
) -> Iterator[tuple[str, str | int]]:
    for item in scanned:
        # Both, since copies of a file may be labelled in spans that overlap and are not the same.
        if library.spans_share_split:
            yield item.recording.recording_id, item.file_sha256
        yield item.recording.recording_id, item.audio_sha256
        if group_by == "recording":  # a passage that runs across files is one recording of it
            yield from ((item.recording.recording_id, row) for row in item.recording.rows)


def ungroupable(library: Library, recordings: Sequence[Recording], rule: SplitRule) -> set[str]:
    """Return the keys of the recordings whose vessel, day or site could be in any split.

    A class in which no vessel is named, such as background, is taken to have none.
    """
    if rule.group_by == "recording":
        return set()
    everything = [*recordings, *library.catalogue]
    known = [each for each in everything if grouping_value(each, rule.group_by)]
    known_passages = {(each.recording_id, each.label) for each in known}
    labels = {each.label for each in (known if rule.group_by == "vessel" else everything)}
    listed = rule.manifest.split_by_name() if rule.manifest else {}
    return {
        each.key
        for each in everything
        if each.label in labels
        and (each.recording_id, each.label) not in known_passages
        and not _listed_split(each, listed)
    }


def _listed_split(recording: Recording, split_of: Mapping[str, str]) -> str | None:
    file_name = recording.key.rpartition("@")[0]
    names = (recording.key, recording.recording_id, file_name)
    return next((split_of[name] for name in names if name in split_of), None)


def _given_splits(recordings: Sequence[Recording], group_of: Mapping[str, str]) -> dict[str, str]:
    if parted := in_several((group_of[each.recording_id], each.given_split) for each in recordings):
        raise UABenchError(
            "The folders put cuts of one recording, or identical audio, in different splits, so "
            f"scores would be too high: {some(parted)}. Give --seed to draw a new split."
        )
    return {each.key: each.given_split for each in recordings if each.given_split}


def place(
    library: Library, scanned: Sequence[Scanned], rule: SplitRule, left_out: Set[str]
) -> tuple[list[Placed], list[str]]:
    """Return the recordings with their groups and splits, and those that the manifest omits."""
    scanned = [item for item in scanned if item.recording.key not in left_out]
    recordings = [item.recording for item in scanned]
    recordings += [each for each in library.catalogue if each.key not in left_out]
    fingerprints = _fingerprints(library, scanned, rule.group_by)
    group_of = merge_groups(recordings, rule.group_by, fingerprints)
    if rule.manifest:
        split_of = rule.manifest.split_by_name()
    elif rule.seed is None:
        split_of = _given_splits(recordings, group_of)
    else:
        split_of = split_recordings(recordings, group_of, rule.seed)
    placed, problems = [], []
    for item in scanned:
        recording = item.recording
        if split := _listed_split(recording, split_of):
            placed.append(Placed(**vars(item), group=group_of[recording.recording_id], split=split))
        else:
            problems.append(f"{recording.path} is not in the split file.")
    return placed, problems


def digest_of(
    library: Library, classes: Sequence[str], placed: Sequence[Placed], rule: SplitRule
) -> str:
    """Hash one row a recording, which with the front end determines all of its segments."""
    header: Mapping[str, object] = {
        "front_end": rule.front_end.stored(),
        "library": library.name,
        "generator": dict(library.generator),
        "classes": [label_key(name) for name in classes],
        "group_by": rule.group_by,
        "seed": rule.seed,
        "channel": rule.channel,
    }
    rows = (
        (
            *(item.recording.key, item.recording.recording_id, item.group, item.split),
            *(label_key(item.recording.label), item.recording.vessel_id, item.recording.day),
            *(item.span.start, len(item.span)),
            # Generated samples may differ in their last bit from one machine to the next.
            None if library.origin == "generated" else item.file_sha256,
            *([item.recording.site] if item.recording.site else []),
            *([clear] if not rule.channel and (clear := item.file.clear_channel) else []),
        )
        for item in placed
    )
    return content_digest(header, rows)


def manifest_of(
    library: Library, placed: Sequence[Placed], rule: SplitRule, digest: str
) -> SplitManifest:
    parted = set(in_several((item.recording.recording_id, item.split) for item in placed))
    names: dict[str, set[str]] = {split: set() for split in SPLITS}
    for item in placed:
        recording_id = item.recording.recording_id
        names[item.split].add(item.recording.key if recording_id in parted else recording_id)
    return SplitManifest.model_validate(
        {
            "library": library.name,
            "group_by": rule.group_by,
            "seed": rule.seed,
            "channel": rule.channel,
            "front_end": rule.front_end,
            "digest": digest,
            "splits": {split: sorted(found) for split, found in names.items()},
        }
    )
