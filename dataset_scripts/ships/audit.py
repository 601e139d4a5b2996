"""What an import reports: counts beside the paper's, and whatever could mislead a result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from uabench_hf.acoustics.recordings import cancelling_warning
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.dataset_scripts.ships.cut_clips import cut_clips_warning
from uabench_hf.dataset_scripts.ships.library import Library, Listing
from uabench_hf.dataset_scripts.ships.plan import Placed, SplitRule
from uabench_hf.dataset_scripts.ships.splits import grouping_value
from uabench_hf.store.config_info import SPLITS


def _crossing(placed: Sequence[Placed], name_of: Callable[[Placed], str | None]) -> list[str]:
    splits: dict[str | None, set[str]] = defaultdict(set)
    for item in placed:
        splits[name_of(item)].add(item.split)
    return sorted(name for name, found in splits.items() if name and len(found) > 1)


def _copies(placed: Sequence[Placed]) -> list[list[Placed]]:
    by_audio: dict[str, list[Placed]] = defaultdict(list)
    for item in placed:
        by_audio[item.scanned.audio_sha256].append(item)
    return [copies for copies in by_audio.values() if len(copies) > 1]


def _recordings_by_rate(placed: Sequence[Placed]) -> dict[str, list[str]]:
    by_rate: dict[int, set[str]] = defaultdict(set)
    for item in placed:
        by_rate[item.scanned.file.rate_hz].add(item.recording.recording_id)
    return {str(rate_hz): sorted(by_rate[rate_hz]) for rate_hz in sorted(by_rate)}


def _share_above_band(placed: Iterable[Placed]) -> float:
    """Average over time, since the clips' levels say more of their recorders than of the sea."""
    clips = [item.scanned for item in placed]
    above = sum(clip.share_above_band * clip.samples for clip in clips)
    return round(above / sum(clip.samples for clip in clips), 4)


def _power_above_band(placed: Sequence[Placed]) -> dict[str, Any]:
    by_class: dict[str, list[Placed]] = defaultdict(list)
    for item in placed:
        by_class[item.recording.label].append(item)
    return {
        "all": _share_above_band(placed),
        "by_class": {label: _share_above_band(by_class[label]) for label in sorted(by_class)},
    }


def statistics_of(
    classes: Sequence[str], placed: Sequence[Placed], listing: Listing, skipped: int
) -> dict[str, Any]:
    segments: Counter[tuple[str, str]] = Counter()
    for item in placed:
        segments[item.split, item.recording.label] += item.scanned.segments
    groups = Counter(label for label, _ in {(item.recording.label, item.group) for item in placed})
    copies = _copies(placed)
    front_end = placed[0].scanned.front_end
    samples = [item.scanned.samples for item in placed]
    vessels = {item.recording.vessel_id for item in placed} - {None}
    return {
        "segments": {split: {name: segments[split, name] for name in classes} for split in SPLITS},
        "groups": {name: groups[name] for name in classes},
        "clips": len(placed),
        "recordings": len({item.recording.recording_id for item in placed}),
        "hours": round(sum(samples) / front_end.sample_rate_hz / 3600, 4),
        "duplicates": sum(len(same) - 1 for same in copies),
        "label_conflicts": sum(len({item.recording.label for item in same}) > 1 for same in copies),
        "padded": sum(count < front_end.segment_samples for count in samples),
        "missing_files": len(listing.missing),
        "skipped": skipped,
        "vessels": len(vessels),
        "vessels_crossing_splits": len(_crossing(placed, lambda item: item.recording.vessel_id)),
        "dc_dominated": sum(abs(item.scanned.mean) > item.scanned.rms for item in placed),
        "sample_rates_hz": _recordings_by_rate(placed),
        "power_above_band": _power_above_band(placed),
    }


def _class_warnings(statistics: dict[str, Any]) -> Iterable[str]:
    if absent := [name for name, count in statistics["groups"].items() if not count]:
        yield f"These classes have no recordings: {', '.join(absent)}."
    for split, counts in statistics["segments"].items():
        if lacking := [name for name, count in counts.items() if not count and name not in absent]:
            yield f"These classes are missing from the {split} split: {', '.join(lacking)}."


def _completeness_warnings(
    library: Library, placed: Sequence[Placed], listing: Listing, rule: SplitRule
) -> Iterable[str]:
    files = len({item.scanned.file.path for item in placed})
    if listing.whole_files and files < listing.whole_files:
        yield f"This is not the whole corpus: {files:,} of {listing.whole_files:,} files. " + (
            "They keep the splits that they have in the whole."
            if rule.manifest or library.catalogue
            else "Its split may differ from that of another copy; --split-file applies one."
        )
    if listing.missing:
        yield f"{len(listing.missing):,} listed files are missing: {some(listing.missing)}."
    elif rule.manifest:
        present = {
            name for item in placed for name in (item.recording.key, item.recording.recording_id)
        }
        if absent := sorted(rule.manifest.split_by_name().keys() - present):
            yield f"{len(absent):,} recordings of the split file are not here: {some(absent)}."


def _band_warnings(rate_hz: int, statistics: dict[str, Any]) -> Iterable[str]:
    if max(map(int, statistics["sample_rates_hz"])) <= rate_hz:
        return
    power = statistics["power_above_band"]
    most_lost = [name for name, share in power["by_class"].items() if share > 0.5]
    classes = f", and most of that of {some(most_lost)}" if most_lost else ""
    yield (
        f"Audio is stored at {rate_hz / 1000:g} kHz, which discards the sound above "
        f"{rate_hz / 2000:g} kHz: {power['all']:.1%} of the power{classes}. A higher "
        "--sample-rate keeps it."
    )


def warnings_of(
    library: Library,
    placed: Sequence[Placed],
    listing: Listing,
    rule: SplitRule,
    statistics: dict[str, Any],
) -> list[str]:
    found = [*_completeness_warnings(library, placed, listing, rule), *_class_warnings(statistics)]
    found += _band_warnings(rule.front_end.sample_rate_hz, statistics)
    if statistics["skipped"]:
        found.append(f"{statistics['skipped']:,} unusable files or rows were left out.")
    if leaking := _crossing(placed, lambda item: item.group):
        found.append(
            f"The split file parts clips of one recording, or identical audio, in {len(leaking):,} "
            f"groups, so scores will be too high: {some(leaking)}."
        )
    conflicts = [
        " = ".join(item.recording.key for item in same)
        for same in _copies(placed)
        if len({item.recording.label for item in same}) > 1
    ]
    if conflicts:
        found.append(f"Identical audio has conflicting labels, and all is kept: {some(conflicts)}.")
    if rule.group_by != "recording" and (
        unknown := sum(not grouping_value(item.recording, rule.group_by) for item in placed)
    ):
        found.append(f"{unknown:,} clips name no {rule.group_by}, and are grouped by recording.")
    if rule.seed is None and not rule.manifest:
        found.append("The splits are those of the audio's folders. --seed draws new ones.")
    if library.origin == "user" and (cuts := cut_clips_warning([item.scanned for item in placed])):
        found.append(cuts)
    faults = {
        f"{item.scanned.file.path.name} {item.scanned.file.header_fault}": None
        for item in placed
        if item.scanned.file.header_fault
    }
    if faults:
        found.append(f"{len(faults):,} files have a wrong header: {some(faults)}.")
    files = (item.scanned.file for item in placed)
    if rule.channel is None and (cancelling := cancelling_warning(files)):
        found.append(cancelling)
    if silent := [item.recording.key for item in placed if not item.scanned.rms]:
        found.append(f"These are digital silence: {some(silent)}.")
    if statistics["dc_dominated"]:
        found.append(
            f"A DC offset exceeds the signal in {statistics['dc_dominated']:,} of {len(placed):,} "
            "clips, and is stored as it is. The ResNet takes it out, but on the paper's four "
            "libraries only with --remove-dc. `load` takes it out with remove_dc=True."
        )
    return found
