"""Finding the recording that a file was cut from, since its cuts would leak between splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from uabench_hf.dataset_scripts.annotations.recorder_names import start_time_in
from uabench_hf.dataset_scripts.ships.library import SPLIT_OF_FOLDER, Recording, label_key
from uabench_hf.errors import UABenchError
from uabench_hf.store.config_info import ConfigInfo

if TYPE_CHECKING:
    from uabench_hf.dataset_scripts.ships.scan import Scanned

LOOKS_LIKE_CUTS = "These files look like cuts of longer recordings"
"""How the warning starts, by which it is found among a config's caveats."""

_FEWEST_FILES = 20
_LONGEST_S = 60
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,18})(\D*)")
_SECONDS = r"\d+(?:[.,]\d+)?"
_CUT_NAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A detector's score and count may come first: 0.83_2_RECORDING_12.0s_15.0s.
        rf"(?:[01]\.\d+_(?:\d+_)?)?(.+?)[-_ ]{_SECONDS}(?:m?s)?(?:[-_]|_to_){_SECONDS}m?s(?:_\D*)?",
        rf"(.+?)[-_ ]{_SECONDS}(?:s|sec|ms)",
        r"(.+?)[-_ .]+\d+\.\d+[-_]\d+\.\d+",
        r"(.+?)[-_ .]+(?:seg|segment|chunk|clip|cut|part|slice|win|window|offset)[-_ ]?\d+(?:_.*)?",
    )
]


def _stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]


def sources_in_names(names: Iterable[str]) -> dict[str, str]:
    """Return the recording of each file that is named as a cut of it, as in RECORDING_seg3.wav.

    A file that is no other's sibling is left out. One that is named as the recording is put in.
    """
    stems = {name: _stem(name) for name in names}
    sources = {}
    for name, stem in stems.items():
        match = next(filter(None, (pattern.fullmatch(stem) for pattern in _CUT_NAMES)), None)
        if match:
            sources[name] = match[1]
    named = set(sources.values())
    sources |= {name: stem for name, stem in stems.items() if stem in named}
    counts = Counter(sources.values())
    return {name: source for name, source in sources.items() if counts[source] > 1}


def recording_pattern(text: str) -> re.Pattern[str]:
    example = "as in '(.+)_take' for the monday of monday_take3.wav"
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise UABenchError(f"--recording-pattern is no regular expression: {error}.") from None
    if pattern.groups != 1:
        raise UABenchError(f"--recording-pattern needs one group in parentheses, {example}.")
    return pattern


def _stated_sources(names: Iterable[str], pattern: re.Pattern[str]) -> dict[str, str]:
    """Search the file's own name, or its path if the pattern has a slash."""
    searched = {name: name if "/" in pattern.pattern else name.rpartition("/")[2] for name in names}
    sources = {
        name: m[1] for name, text in searched.items() if (m := pattern.search(text)) and m[1]
    }
    if searched and not sources:
        raise UABenchError(
            f"--recording-pattern {pattern.pattern!r} fits no file's name, such as "
            f"{min(searched.values())!r}."
        )
    return sources


def _numbered_cuts(scanned: Sequence["Scanned"]) -> list["Scanned"]:
    """Return the numbered files if most files are of one short length and in sequence."""
    files = {item.file.path: item for item in scanned}
    undeclared = [item for item in files.values() if not item.recording.is_declared_cut]
    if not undeclared:
        return []
    length_s = Counter(round(item.file.duration_s, 2) for item in undeclared).most_common(1)[0][0]
    numbered = [
        (item, (parts[1], int(parts[2]), parts[3]))
        for item in undeclared
        if round(item.file.duration_s, 2) == length_s
        and (parts := _LAST_NUMBER.fullmatch(item.file.path.stem))
    ]
    names = {name for _, name in numbered}
    # A clip's number counts clips, or seconds or milliseconds into the recording.
    steps = {round(length_s), round(1000 * length_s)} - {0}
    in_sequence = sum(
        any(
            (before, number + sign * step, after) in names
            for step in (steps if start_time_in(item.file.path.name) else {1, *steps})
            for sign in (-1, 1)
        )
        for item, (before, number, after) in numbered
    )
    if length_s > _LONGEST_S or in_sequence < max(_FEWEST_FILES, len(files) / 2):
        return []
    return [item for item, _ in numbered]


def _numbered_sources(scanned: Sequence["Scanned"]) -> dict[str, str]:
    """Return what comes before each cut's number, if that says more than its class does."""
    sources, sources_of_class = {}, defaultdict(set)
    for item in _numbered_cuts(scanned):
        name, label = item.recording.recording_id, label_key(item.recording.label)
        folders = [
            each
            for each in name.split("/")[:-1]
            if label_key(each) not in (label, *SPLIT_OF_FOLDER)
        ]
        before = re.sub(r"[-_ .]*\d+\D*$", "", _stem(name))
        if source := "/".join([*folders, before]).strip("/"):
            sources[name] = source
            sources_of_class[label].add(source)
    return sources if any(len(own) > 1 for own in sources_of_class.values()) else {}


def _cut_from(scanned: Sequence["Scanned"], sources: dict[str, str]) -> list["Scanned"]:
    def cut(recording: Recording) -> Recording:
        if recording.is_declared_cut or recording.recording_id not in sources:
            return recording
        return replace(recording, parent=sources[recording.recording_id], is_declared_cut=True)

    return [replace(item, recording=cut(item.recording)) for item in scanned]


def with_sources(scanned: Sequence["Scanned"], pattern: re.Pattern[str] | None) -> list["Scanned"]:
    """Give files the recording that their names show, unless a sheet gave one.

    Until then, the `recording_id` of a user's recording is the path of its file.
    """
    names = {item.recording.recording_id for item in scanned if not item.recording.is_declared_cut}
    if pattern:
        return _cut_from(scanned, _stated_sources(names, pattern))
    named = _cut_from(scanned, sources_in_names(names))
    return _cut_from(named, _numbered_sources(named))


def cut_clips_warning(scanned: Sequence["Scanned"]) -> str | None:
    """Warn of files that look like cuts, and whose names do not show of which recordings."""
    if not (cuts := _numbered_cuts(scanned)):
        return None
    return (
        f"{LOOKS_LIKE_CUTS}: {len(cuts):,} last {cuts[0].file.duration_s:.3g} s and are numbered "
        "in sequence, and their names show no source. If cuts of one recording fall in different "
        "splits, scores will be far too high, so they get no verdict. Give each file's source in "
        "a sheet's `recording` column, or with --recording-pattern."
    )


def cut_caveats(info: ConfigInfo, held_out: str | None) -> list[str]:
    """Return a config's stored warning of cuts, unless more than recordings are held out."""
    if (held_out or info.settings.get("group_by", "recording")) != "recording":
        return []
    return [each for each in info.caveats if each.startswith(LOOKS_LIKE_CUTS)]
