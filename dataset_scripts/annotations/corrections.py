"""Choosing among the copies of its labels that `ships predict` writes, of which one may be edited.

Each recording has a CSV, an Audacity track and a Raven table, and one sheet holds all recordings.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from uabench_hf.dataset_scripts.annotations.annotation import Annotation, Offsets, Reading, some
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.errors import UABenchError
from uabench_hf.store.outputs import FileState, file_states

_COPY = re.compile(r"(.+)\.predicted\.(?:.+\.)?(?:csv|txt)")
_SHEET_OF_ALL = re.compile(r"all\.predictions\.(?:.+\.)?csv")
_SUMMARY = re.compile(r"(?:skipped\.predictions|passages|detection-curve)\.(?:.+\.)?csv")

_RoundedSpans = frozenset[tuple[float, float, str]]


def _is_prediction(path: Path) -> bool:
    return bool(_COPY.fullmatch(path.name) or _SHEET_OF_ALL.fullmatch(path.name))


def summaries_among(paths: Collection[Path]) -> list[Path]:
    """Return the sheets that `predict` wrote beside its labels, and that are no labels."""
    folders = {path.parent for path in paths if _SHEET_OF_ALL.fullmatch(path.name)}
    folders.update(
        folder for path in paths if _COPY.fullmatch(path.name) for folder in path.parents
    )
    return [path for path in paths if path.parent in folders and _SUMMARY.fullmatch(path.name)]


@dataclass(frozen=True)
class _Version:
    """What one file says about one recording."""

    path: Path
    state: FileState
    annotations: Sequence[Annotation]

    @property
    def spans(self) -> _RoundedSpans:
        # Each format rounds times in its own way.
        return frozenset(
            (
                round(item.time.start_s, 3),
                round(item.time.end_s or 0, 3),
                "".join(item.label.split()),
            )
            for item in self.annotations
            if isinstance(item.time, Offsets)
        )


def _by_recording(reading: Reading, audio: AudioFolder) -> dict[str, list[Annotation]]:
    grouped: dict[str, list[Annotation]] = defaultdict(list)
    for item in reading.annotations:
        name = item.file.written if item.file else ""
        with suppress(UABenchError):  # which is reported when the label is placed
            name = audio.find(item.file) if item.file else name
        grouped[name].append(item)
    return grouped


def _versions(predicted: Mapping[Path, Reading], audio: AudioFolder) -> dict[str, list[_Version]]:
    """Return each recording's versions. A file from which its rows were deleted gives one too."""
    states = file_states(predicted)
    rows = {path: _by_recording(reading, audio) for path, reading in predicted.items()}
    stems = {path: path.with_name(m[1]) for path in rows if (m := _COPY.fullmatch(path.name))}
    names_at: dict[Path, set[str]] = defaultdict(set)
    for path, stem in stems.items():
        names_at[stem].update(rows[path])
    sheets = [path for path in rows if path not in stems]
    versions = defaultdict(list)
    for path in [*stems, *sheets]:
        names = set(rows[path])
        if states[path] is FileState.EDITED and path in stems:
            names |= names_at[stems[path]]
        # A second sheet was written because this one was edited, so this one lacks later files.
        elif (
            states[path] is FileState.EDITED
            and [each.parent for each in sheets].count(path.parent) == 1
        ):
            names.update(*(own for stem, own in names_at.items() if path.parent in stem.parents))
        for name in names:
            versions[name].append(_Version(path, states[path], rows[path].get(name, [])))
    return versions


def _chosen(name: str, versions: Sequence[_Version]) -> _Version:
    """Return the correction if there is one. A file that was only saved again is none."""
    ours = [each for each in versions if each.state is FileState.OURS]
    # The sheet of all may have been written from a corrected file.
    originals = [each for each in ours if _COPY.fullmatch(each.path.name)] or ours
    unchanged = {each.spans for each in originals}
    changed = [each for each in versions if each.state.is_users and each.spans not in unchanged]
    # Without a ledger, only a CSV is known to be edited. The other copies then agree.
    csvs = [each for each in changed if each.path.name.endswith(".predicted.csv")]
    others = [each.spans for each in changed if each not in csvs]
    is_odd_one = len(others) > 1 and len(set(others)) == 1
    if not ours and is_odd_one and [each.state for each in csvs] == [FileState.EDITED]:
        return csvs[0]
    candidates = changed or originals or versions
    if len({each.spans for each in candidates}) > 1:
        raise UABenchError(
            f"These files give {name} different labels, and nothing shows which is right: "
            f"{some(str(each.path) for each in candidates)}. Move away those that are wrong, or "
            "name the right ones with --labels."
        )
    return candidates[0]


def with_corrections(readings: Mapping[Path, Reading], audio: AudioFolder) -> list[Reading]:
    """Return the readings with each predicted recording once, as the user left it.

    A label file of the user's own replaces the unedited predictions of the recordings in it.
    """
    predicted = {path: reading for path, reading in readings.items() if _is_prediction(path)}
    own = [reading for path, reading in readings.items() if path not in predicted]
    if not predicted:
        return own
    labelled = {name for reading in own for name in _by_recording(reading, audio)}
    chosen, corrected = Reading(), []
    for name, versions in sorted(_versions(predicted, audio).items()):
        version = _chosen(name, versions)
        if version.state is FileState.EDITED or name in labelled:
            corrected.append(name)
        if version.state is FileState.EDITED or name not in labelled:
            chosen.annotations += version.annotations
    if corrected:
        chosen.notes.append(f"Your corrections replace the predictions for: {some(corrected)}.")
    return [*own, *(replace(reading, annotations=[]) for reading in predicted.values()), chosen]
