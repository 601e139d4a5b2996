"""A user's own recordings, labelled by label files or by class folders."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from pathlib import Path

from uabench_hf.acoustics.recordings import RECORDING_SUFFIXES
from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.annotations.annotation import ReadingOptions, some
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.label_files import LABEL_SUFFIXES, read_labels
from uabench_hf.dataset_scripts.annotations.recorder_names import check_time_format, day_in_name
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.library import (
    SPLIT_OF_FOLDER,
    Library,
    Listing,
    Recording,
    files_under,
    label_key,
    relative_name,
)
from uabench_hf.dataset_scripts.ships.mappings import own_mapping, propose_mapping, write_mapping
from uabench_hf.dataset_scripts.ships.plan import ImportOptions
from uabench_hf.dataset_scripts.ships.table_spans import list_annotations
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.sheets import name_key
from uabench_hf.sheets.keys import day_keys, site_key, vessel_key
from uabench_hf.store.dataset_folder import LocalFolder, StoredConfig

MAX_CLASSES = 1_000

_OTHER_AUDIO = (".aac", ".m4a", ".raw", ".sud", ".wma", ".wv")


@dataclass(frozen=True)
class Labels(ReadingOptions):
    """Where a user's labels are, and how to read them."""

    paths: Sequence[Path] = ()
    """Label files, or folders of them. Without any, the audio's folders are the labels."""
    labeller: Callable[[AudioFolder], Listing] | None = None
    """Labels the audio in place of label files, as an AIS log does."""
    mapping: Path | None = None
    time_format: str | None = None
    """Of the start times in the audio files' names."""
    file_zone: tzinfo | None = None
    """Of those start times that state none."""


def _label_files_in(folder: Path) -> list[Path]:
    paths = [
        path
        for path in files_under(folder)
        # Excel keeps a lock file beside a workbook that is open.
        if path.suffix.lower() in LABEL_SUFFIXES and not path.name.startswith("~$")
    ]
    if not paths:
        raise UABenchError(f"{folder} holds no label file ({', '.join(LABEL_SUFFIXES)}).")
    return paths


def _list_labelled(audio: AudioFolder, labels: Labels) -> Listing:
    named = [path for path in labels.paths if not path.is_dir()]
    found = [path for folder in labels.paths if folder.is_dir() for path in _label_files_in(folder)]
    reading = read_labels(named, found, labels, audio)
    for text in dict.fromkeys(reading.notes):
        note(text)
    for text in dict.fromkeys(reading.warnings):
        warn(text)
    return list_annotations(reading, audio)


def _list_folders(files: Mapping[str, Path], time_format: str | None) -> Listing:
    """The outermost folders are the classes, unless they are splits that hold the classes."""
    listing = Listing(layout="class folders")
    outermost = {label_key(name.partition("/")[0]) for name in files if "/" in name}
    splits = outermost & SPLIT_OF_FOLDER.keys()
    has_splits = len(splits) > 1 or splits == outermost
    for name, path in files.items():
        folders = [folder.strip() for folder in name.split("/")[:-1]]
        split = SPLIT_OF_FOLDER.get(label_key(folders.pop(0))) if has_splits and folders else None
        if not folders or not folders[0]:
            listing.problems.append(f"{path} is in no class's folder, and there is no --labels.")
        elif has_splits and not split:
            listing.problems.append(
                f"{path} is not in {' or '.join(sorted(splits))}, as others are."
            )
        else:
            day = day_in_name(name, time_format)
            listing.recordings.append(Recording(name, path, folders[0], day=day, given_split=split))
    return listing


def _usual_spellings(
    names: Sequence[str], key_of: Callable[[str], str | None]
) -> dict[str, str | None]:
    """Return one spelling for all names of one key, and None for those that have no key.

    It is the shortest, as 7 is beside 7.0; then the commonest; then the most lower-case.
    """
    counts = Counter(" ".join(name.split()) for name in names)
    rising = sorted(counts, key=lambda name: (-len(label_key(name)), counts[name], name))
    usual = {key: name for name in rising if (key := key_of(name))}
    return {name: usual.get(key_of(" ".join(name.split())) or "") for name in set(names)}


def _respelled(recordings: Sequence[Recording]) -> list[Recording]:
    """Give each label, vessel, day and site one spelling, so that none counts as two."""
    written_days = [" ".join((item.day or "").split()) for item in recordings]
    key_of_day = day_keys(written_days)
    labels = _usual_spellings([item.label for item in recordings], label_key)
    vessels = _usual_spellings([item.vessel_id or "" for item in recordings], vessel_key)
    sites = _usual_spellings([item.site or "" for item in recordings], site_key)
    days = _usual_spellings(written_days, key_of_day.get)
    days |= {text: key for text, key in key_of_day.items() if key in key_of_day}  # as YYYY-MM-DD
    return [
        replace(
            item,
            label=labels[item.label] or item.label,
            vessel_id=vessels[item.vessel_id or ""],
            day=days[day],
            site=sites[item.site or ""],
        )
        for item, day in zip(recordings, written_days, strict=True)
    ]


def list_recordings(root: Path, labels: Labels, config_name: str) -> Listing:
    everything = list(files_under(root))
    files = {
        relative_name(path, root): path
        for path in everything
        if path.suffix.lower() in RECORDING_SUFFIXES
    }
    if not files:
        raise UABenchError(f"There is no audio file, such as WAV, FLAC or AIFF, in {root}.")
    if labels.time_format and not any(day_in_name(name, labels.time_format) for name in files):
        raise UABenchError(
            f"--time-format {labels.time_format!r} fits no file's name, such as {min(files)!r}."
        )
    if labels.paths or labels.labeller:
        audio = AudioFolder(root, files, labels.time_format, labels.file_zone)
        listing = labels.labeller(audio) if labels.labeller else _list_labelled(audio, labels)
    else:
        listing = _list_folders(files, labels.time_format)
    listing.recordings = _respelled(listing.recordings)
    listing.classes = sorted({item.label for item in listing.recordings}, key=label_key)
    check_limit("The number of labels", len(listing.classes), MAX_CLASSES, "classes")
    alike = Counter(map(name_key, listing.classes))
    if similar := [name for name in listing.classes if alike[name_key(name)] > 1]:
        listing.caveats.append(f"These labels look alike, and are kept apart: {some(similar)}.")
    if labels.mapping:
        listing.shared_labels = own_mapping(labels.mapping, config_name, listing.classes)
        listing.excluded_classes = [name for name, to in listing.shared_labels.items() if not to]
    else:
        listing.shared_labels = propose_mapping(listing.classes)
    if others := [path.name for path in everything if path.suffix.lower() in _OTHER_AUDIO]:
        listing.caveats.append(
            f"These are left out. To import them, convert them to WAV or FLAC: {some(others)}."
        )
    return listing


TABLE = Library(
    name="table",
    classes=(),
    find=partial(list_recordings, labels=Labels(), config_name=""),
    provenance="The user's own recordings and labels.",
    licence="Not stated; the recordings belong to whoever imported them.",
    origin="user",
)


def import_table(
    root: Path,
    labels: Labels,
    folder: LocalFolder,
    options: ImportOptions,
    library: Library = TABLE,
) -> StoredConfig:
    if not (labels.paths or labels.labeller):
        if labels.worksheet or labels.headers or labels.ignored or labels.keep_where:
            raise UABenchError("Columns and worksheets belong to a sheet: name it with --labels.")
        if labels.zone or labels.file_zone:
            raise UABenchError("Time zones place labels in clock time: name those with --labels.")
    if labels.time_format is not None:
        check_time_format(labels.time_format)
    library = replace(
        library, find=partial(list_recordings, labels=labels, config_name=options.name or "")
    )
    config = import_library(library, root, folder, options)
    if labels.mapping is None:
        proposal = folder.file(f"{config.info.name}-mapping.csv")
        if not proposal.exists():  # it may have been edited
            write_mapping(proposal, config.info.settings["shared_labels"])
        note(f"To compare with other libraries, edit {proposal} and pass it as --mapping.")
    return config
