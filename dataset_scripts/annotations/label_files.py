"""Reading any number of label files, each by the rules of its own layout."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uabench_hf.dataset_scripts.annotations import aplose, audacity, plain_sheet, raven
from uabench_hf.dataset_scripts.annotations.annotation import (
    FileName,
    Offsets,
    Reading,
    ReadingOptions,
    UnreadColumn,
    some,
)
from uabench_hf.dataset_scripts.annotations.audio_folder import AudioFolder
from uabench_hf.dataset_scripts.annotations.clock import UnknownClock
from uabench_hf.dataset_scripts.annotations.corrections import summaries_among, with_corrections
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import MissingColumn, open_sheet
from uabench_hf.store.outputs import FileState, file_states

LABEL_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")

# What Raven, BirdNET, `ships predict` and people add to the name of the audio.
_ADDED_TO_NAME = re.compile(
    r"(\.predicted|\.BirdNET)?(\.Band\.Limited\.Energy\.Detector|\.Table\.\d+)?"
    r"(\.selections|\.selection\.table|[._ -](labels?|annotations?))?$",
    re.IGNORECASE,
)
_LATER_WORD = re.compile(r"(?<=\w)[-_. ]+(?=[^\W\d_]{2})")
_UNSPECIFIC = re.compile(r"(?i)(labels?|label track|annotations?|selections?|table)( ?\d)?")


def _audio_named_like(shown: str, audio: AudioFolder) -> FileName:
    """Return the audio that a label file is named after, whether or not there is any."""
    stem = os.path.splitext(shown)[0]  # noqa: PTH122
    bare = _ADDED_TO_NAME.sub("", stem, count=1)
    spellings = [FileName(text, has_foreign_folders=True) for text in (stem, bare)]
    if stem.endswith(".predicted"):  # files of one name were told apart as FOLDER-NAME
        name = bare.rpartition("/")[2]
        dashes = [at for at, character in enumerate(name) if character == "-"]
        spellings += [FileName(f"{name[:at]}/{name[at + 1 :]}") for at in dashes]
    # Words may follow the audio's name. A number would make it another recording's name.
    folder, slash, name = bare.rpartition("/")
    for word in reversed(list(_LATER_WORD.finditer(name))):
        spellings.append(FileName(folder + slash + name[: word.start()], has_foreign_folders=True))
    return next(filter(audio.holds, spellings), spellings[1])


def _read_one(
    path: Path, shown: str, options: ReadingOptions, audio: AudioFolder, is_alone: bool
) -> Reading:
    file = open_sheet(path, options.worksheet).without(options.ignored)
    namesake = _audio_named_like(shown, audio)
    if audacity.fits(file):
        reading = audacity.read(file)
    elif raven.fits(file, options):
        reading = raven.read(file, options, audio)
    elif aplose.fits(file, options):
        reading = aplose.read(file, options, audio)
    else:
        reading = plain_sheet.read(file, options, audio, audio.holds(namesake))
    unnamed = [not item.file and isinstance(item.time, Offsets) for item in reading.annotations]
    if any(unnamed) and not audio.holds(namesake):
        # A name such as Labels.txt says nothing, but 0800.txt is another recording's.
        if not (is_alone and len(audio.paths) == 1 and _UNSPECIFIC.fullmatch(path.stem)):
            raise UABenchError(
                f"{path.name} names no audio file, and none is called "
                f"{Path(namesake.written).name}. Name it after its audio, as in a.txt for a.wav."
            )
        namesake = FileName(next(iter(audio.paths)))
    reading.annotations = [
        replace(item, file=namesake) if is_unnamed else item
        for item, is_unnamed in zip(reading.annotations, unnamed, strict=True)
    ]
    return reading


def _shown_names(paths: Sequence[Path], audio: AudioFolder) -> list[str]:
    """Name each file from the audio folder if it is inside, else from the folder of them all."""
    whole = [path.parent.resolve() / path.name for path in paths]
    common = Path(os.path.commonpath([path.parent for path in whole]))
    return [
        path.relative_to(audio.root if path.is_relative_to(audio.root) else common).as_posix()
        for path in whole
    ]


def read_labels(
    named: Sequence[Path], found: Sequence[Path], options: ReadingOptions, audio: AudioFolder
) -> Reading:
    """Read the files that the user `named`, and those `found` in folders that hold labels."""
    summaries = summaries_among(found)
    paths = list(dict.fromkeys([*named, *(path for path in found if path not in summaries)]))
    shown_names = _shown_names(paths, audio)
    counts = Counter(path.name for path in paths)
    readings, passed_over = {}, []
    for path, shown in zip(paths, shown_names, strict=True):
        try:
            reading = _read_one(path, shown, options, audio, is_alone=len(paths) == 1)
        except UABenchError as error:
            if (
                len(paths) == 1
                or isinstance(error, UnknownClock | UnreadColumn)
                or not path.exists()
            ):
                raise
            if isinstance(error, MissingColumn) and path not in named:
                passed_over.append(shown)
                reading = Reading()
            else:
                reading = Reading(problems=[str(error)], bad_rows=1)
        else:
            if counts[path.name] > 1:
                folder = shown.removesuffix(path.name)
                reading.problems = [folder + problem for problem in reading.problems]
                reading.annotations = [
                    replace(item, where=folder + item.where) for item in reading.annotations
                ]
        readings[path] = reading

    whole = Reading()
    for reading in with_corrections(readings, audio):
        whole.annotations += reading.annotations
        whole.problems += reading.problems
        whole.bad_rows += reading.bad_rows
        whole.notes += reading.notes
        whole.warnings += reading.warnings
        whole.caveats += reading.caveats
    if edited := [
        path.name for path, state in file_states(summaries).items() if state is FileState.EDITED
    ]:
        whole.warnings.append(
            f"These only sum up the predictions, so changes to them are not read: {some(edited)}."
        )
    if passed_over:
        whole.caveats.append(
            f"These files have no known columns of labels, and are left out: {some(passed_over)}."
        )
    if not whole.annotations and not whole.problems:
        raise UABenchError(f"There are no rows of labels in {some(map(str, paths))}.")
    return whole
