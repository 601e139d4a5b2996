"""What an import reports: counts beside the paper's, and whatever could mislead a result."""

from collections import Counter
from collections.abc import Iterable, Sequence

from uabench_hf.acoustics.recordings import cancelling_warning
from uabench_hf.dataset_scripts.annotations.annotation import some
from uabench_hf.dataset_scripts.ships.cut_clips import cut_clips_warning
from uabench_hf.dataset_scripts.ships.library import Library, Listing
from uabench_hf.dataset_scripts.ships.plan import Placed, SplitRule
from uabench_hf.dataset_scripts.ships.splits import grouping_value, in_several
from uabench_hf.grouping import by_key
from uabench_hf.store.config_info import SPLITS


def _copies(placed: Sequence[Placed]) -> list[list[Placed]]:
    by_audio = by_key(placed, lambda item: item.audio_sha256)
    return [copies for copies in by_audio.values() if len(copies) > 1]


def _label_conflicts(placed: Sequence[Placed]) -> list[str]:
    return [
        " = ".join(item.recording.key for item in same)
        for same in _copies(placed)
        if len({item.recording.label for item in same}) > 1
    ]


def _dc_dominated(placed: Sequence[Placed]) -> int:
    return sum(abs(item.mean) > item.rms for item in placed)


def _share_above_band(clips: Sequence[Placed]) -> float:
    """Average over time, since the clips' levels say more of their recorders than of the sea."""
    above = sum(clip.share_above_band * clip.samples for clip in clips)
    return round(above / sum(clip.samples for clip in clips), 4)


def _class_shares_above_band(placed: Sequence[Placed]) -> dict[str, float]:
    by_class = by_key(placed, lambda item: item.recording.label)
    return {label: _share_above_band(by_class[label]) for label in sorted(by_class)}


def statistics_of(
    classes: Sequence[str], placed: Sequence[Placed], listing: Listing, skipped: int
) -> dict[str, object]:
    segments: Counter[tuple[str, str]] = Counter()
    for item in placed:
        segments[item.split, item.recording.label] += item.segments
    groups = Counter(label for label, _ in {(item.recording.label, item.group) for item in placed})
    by_rate = by_key(placed, lambda item: item.file.rate_hz)
    front_end = placed[0].front_end
    samples = [item.samples for item in placed]
    vessels = {item.recording.vessel_id for item in placed} - {None}
    crossing = in_several((item.recording.vessel_id, item.split) for item in placed)
    return {
        "segments": {split: {name: segments[split, name] for name in classes} for split in SPLITS},
        "groups": {name: groups[name] for name in classes},
        "clips": len(placed),
        "recordings": len({item.recording.recording_id for item in placed}),
        "hours": round(sum(samples) / front_end.sample_rate_hz / 3600, 4),
        "duplicates": sum(len(same) - 1 for same in _copies(placed)),
        "label_conflicts": len(_label_conflicts(placed)),
        "padded": sum(count < front_end.segment_samples for count in samples),
        "missing_files": len(listing.missing),
        "skipped": skipped,
        "vessels": len(vessels),
        "vessels_crossing_splits": len(crossing),
        "dc_dominated": _dc_dominated(placed),
        "sample_rates_hz": {
            str(rate_hz): sorted({item.recording.recording_id for item in by_rate[rate_hz]})
            for rate_hz in sorted(by_rate)
        },
        "power_above_band": {
            "all": _share_above_band(placed),
            "by_class": _class_shares_above_band(placed),
        },
    }


def _class_warnings(classes: Sequence[str], placed: Sequence[Placed]) -> Iterable[str]:
    present = {item.recording.label for item in placed}
    if absent := [name for name in classes if name not in present]:
        yield f"These classes have no recordings: {', '.join(absent)}."
    for split in SPLITS:
        elsewhere = present - {item.recording.label for item in placed if item.split == split}
        if lacking := [name for name in classes if name in elsewhere]:
            yield f"These classes are missing from the {split} split: {', '.join(lacking)}."


def _completeness_warnings(
    library: Library, placed: Sequence[Placed], listing: Listing, rule: SplitRule
) -> Iterable[str]:
    files = len({item.file.path for item in placed})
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


def _band_warnings(rate_hz: int, placed: Sequence[Placed]) -> Iterable[str]:
    if max(item.file.rate_hz for item in placed) <= rate_hz:
        return
    most_lost = [name for name, share in _class_shares_above_band(placed).items() if share > 0.5]
    classes = f", and most of that of {some(most_lost)}" if most_lost else ""
    yield (
        f"Audio is stored at {rate_hz / 1000:g} kHz, which discards the sound above "
        f"{rate_hz / 2000:g} kHz: {_share_above_band(placed):.1%} of the power{classes}. A "
        "higher --sample-rate keeps it."
    )


def warnings_of(
    library: Library, placed: Sequence[Placed], listing: Listing, rule: SplitRule, skipped: int
) -> list[str]:
    found = [
        *_completeness_warnings(library, placed, listing, rule),
        *_class_warnings(listing.classes or library.classes, placed),
        *_band_warnings(rule.front_end.sample_rate_hz, placed),
    ]
    if skipped:
        found.append(f"{skipped:,} unusable files or rows were left out.")
    if leaking := in_several((item.group, item.split) for item in placed):
        found.append(
            f"The split file parts clips of one recording, or identical audio, in {len(leaking):,} "
            f"groups, so scores will be too high: {some(leaking)}."
        )
    if conflicts := _label_conflicts(placed):
        found.append(f"Identical audio has conflicting labels, and all is kept: {some(conflicts)}.")
    if rule.group_by != "recording" and (
        unknown := sum(not grouping_value(item.recording, rule.group_by) for item in placed)
    ):
        found.append(f"{unknown:,} clips name no {rule.group_by}, and are grouped by recording.")
    if rule.seed is None and not rule.manifest:
        found.append("The splits are those of the audio's folders. --seed draws new ones.")
    if library.origin == "user" and (cuts := cut_clips_warning(placed)):
        found.append(cuts)
    faults = {
        f"{item.file.path.name} {item.file.header_fault}": None
        for item in placed
        if item.file.header_fault
    }
    if faults:
        found.append(f"{len(faults):,} files have a wrong header: {some(faults)}.")
    files = (item.file for item in placed)
    if rule.channel is None and (cancelling := cancelling_warning(files)):
        found.append(cancelling)
    if silent := [item.recording.key for item in placed if not item.rms]:
        found.append(f"These are digital silence: {some(silent)}.")
    if dc_dominated := _dc_dominated(placed):
        found.append(
            f"A DC offset exceeds the signal in {dc_dominated:,} of {len(placed):,} "
            "clips, and is stored as it is. The ResNet takes it out, but on the paper's four "
            "libraries only with --remove-dc. `load` takes it out with remove_dc=True."
        )
    return found
