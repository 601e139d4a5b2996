"""DeepShip: recordings labelled by their folder, with a metafile for each class.

Layouts: GitHub's Class/n.wav, and the full corpus's Class/date-n/time.wav. A file is a recording.

The metafiles' numbers restart and their lengths often disagree with the files. A file is given a
ship only when two facts agree, or when one ship alone is listed on its day. The metafiles cut names
at two words, so "QUEEN OF" is several ferries.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uabench_hf.acoustics.recordings import probe
from uabench_hf.dataset_scripts.ships.library import (
    Library,
    Listing,
    Recording,
    files_under,
    is_audio,
    iso_day,
)
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import read_text

CLASSES = ("Cargo", "Passengership", "Tanker", "Tug")

_CLASS_OF_FOLDER = {name.lower(): name for name in CLASSES} | {"passenger": "Passengership"}
_METAFILE = re.compile(r"([a-z]+)-metafile(\.txt|\.csv)?")
_DATED_FOLDER = re.compile(r"(?P<date>\d{8})[a-z]?-(?P<number>\d+)")
_LENGTH_TOLERANCE_S = 1


@dataclass(frozen=True)
class _MetafileRow:
    number: str
    ship: str
    date: str
    time: str
    seconds: int


def _read_metafile(path: Path) -> list[_MetafileRow]:
    rows = ([cell.strip() for cell in row] for row in csv.reader(read_text(path).splitlines()))
    return [
        _MetafileRow(row[0], " ".join(row[2].split()), row[3], row[4].zfill(6), int(row[5]))
        for row in rows
        if len(row) > 5 and row[5].isdecimal()
    ]


def _entry_of(
    path: Path, folder: re.Match[str] | None, entries: Sequence[_MetafileRow]
) -> _MetafileRow | None:
    try:
        seconds = probe(path, wrong_header="refuse").duration_s
    except UABenchError:  # the import reports it
        return None
    as_long = [entry for entry in entries if abs(entry.seconds - seconds) <= _LENGTH_TOLERANCE_S]
    if folder is None:
        attempts = [[entry for entry in as_long if entry.number == path.stem]]
    else:
        that_day = [entry for entry in entries if entry.date == folder["date"]]
        as_long = [entry for entry in as_long if entry in that_day]
        attempts = [
            [entry for entry in that_day if entry.time == path.stem],
            [entry for entry in as_long if entry.number == folder["number"]],
            as_long,
            that_day,
        ]
    agreed = (found for found in attempts if len({(item.ship, item.date) for item in found}) == 1)
    return next((found[0] for found in agreed), None)


def find(root: Path) -> Listing:
    files = list(files_under(root))
    entries: dict[str | None, list[_MetafileRow]] = defaultdict(list)
    for path in files:
        if metafile := _METAFILE.fullmatch(path.name.lower()):
            entries[_CLASS_OF_FOLDER.get(metafile[1])] += _read_metafile(path)

    listing = Listing(layout="github", whole_files=609)
    for path in filter(is_audio, files):
        parent = path.parent
        folder = _DATED_FOLDER.fullmatch(parent.name)
        label = _CLASS_OF_FOLDER.get((parent.parent if folder else parent).name.lower())
        if label is None:
            listing.problems.append(f"{path} is in no class's folder ({', '.join(CLASSES)}).")
            continue
        entry = _entry_of(path, folder, entries[label])
        date = folder["date"] if folder else entry.date if entry else None
        key = f"{label}/{parent.name}/{path.stem}" if folder else f"{label}/{path.stem}"
        vessel = entry.ship if entry else None
        listing.recordings.append(
            Recording(key, path, label, vessel_id=vessel, day=iso_day(date) if date else None)
        )
        if folder:
            listing.layout = "full"
    if unnamed := sum(recording.vessel_id is None for recording in listing.recordings):
        listing.caveats.append(f"No metafile row names the ship of {unnamed:,} recordings.")
    return listing


LIBRARY = Library(
    name="deepship",
    classes=CLASSES,
    find=find,
    provenance="DeepShip: passing ships recorded by Ocean Networks Canada, Strait of Georgia.",
    licence="None stated by its authors.",
    citations=[
        "Irfan et al. (2021). DeepShip: An underwater acoustic benchmark dataset and a separable "
        "convolution based autoencoder for classification. Expert Systems with Applications 183."
    ],
    how_to_obtain="Clone github.com/irfankamboh/DeepShip for 63 recordings and the metafiles; "
    "its issue tracker links to all 609.",
    expected_tree="""\
  {Cargo,Passengership,Tanker,Tug}/15.wav             (or Tanker/20161208a-62/200744.wav)
  Cargo/cargo-metafile                                (optional: they name the ships)""",
)
