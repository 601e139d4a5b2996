"""VTUAD: the paper's rebuild on Zenodo, the original on IEEE DataPort, and one's own rebuild.

The paper's counts fit Zenodo's container audio, which is used if the path holds both kinds; name
strict_interval_wav for the other. DataPort's release has five of the twelve classes. Its 1 s clips
are each padded to 3 s, and regrouped by recording because its own split leaks. Vessels come from
the registry or metadata.csv.

vessel/6.wav and background/6.wav are different recordings, so a clip is known by folder and number.
If the path holds several scenarios, one vessel's clips of one day are one recording.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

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
from uabench_hf.sheets import Column, Row, name_key, read_sheet

CLASSES = (
    *("passengership", "tug", "tanker", "cargo", "background", "pleasurecraft"),
    *("fishing", "sailing", "pilotvessel", "rescue", "dredger", "other"),
)

_COLUMNS = {
    "label": Column("label"),
    "path": Column("path"),
    "vessel": Column("hull_id", "MMSI", required=False),
    **{
        name: Column(name, required=False)
        for name in ("date", "clip_uid", "duration_sec", "file_index", "hydrophone")
    },
}
_TABLE_NAMES = ("registry_anonymized.csv", "metadata.csv")
_SCENARIO = re.compile(r"inclusion_\d+_exclusion_\d+")
_ONE_SECOND_CLIP = re.compile(r".*/(train|validation|test)/audio/[^/]+/[^/]+", re.DOTALL)
_STRICT_FOLDER = "strict_interval_wav"
_FOLDERS = ("vessel", "background")
_LEVELS_UP = 3
_ZENODO_CLIPS = 525
_ZENODO_LAYOUTS = ("container", "strict")
_NOT_THE_PAPERS = "This is not the release that the paper used, so its clips and counts differ."
# When a folder holds several layouts, the first of these is imported.
_CAVEATS = {
    "container": "By its authors' account, 167 of these clips run 300 s beyond their labelled "
    "interval. The strict audio does not.",
    "strict": "The strict audio is shorter than the container audio that the paper used.",
    "own rebuild": _NOT_THE_PAPERS,
    "original": f"{_NOT_THE_PAPERS} It has five of the twelve classes.",
    "original, 1 s clips": f"{_NOT_THE_PAPERS} It has five of the twelve classes, and every clip "
    "is padded from 1 s to 3 s. Its own split parts recordings, and is not used.",
}


def _name_in(row: Row) -> str:
    """Return the clip that a row describes, such as vessel/6."""
    return "/".join(PurePosixPath(row.text("path").replace("\\", "/")).with_suffix("").parts[-2:])


def _scenario(path: Path) -> str:
    found = _SCENARIO.findall(str(path))
    return f"{found[-1]}/" if found else ""


def _recording(path: Path, row: Row, key: str, parent: str | None = None) -> Recording:
    label = name_key(row.text("label"))
    if label not in CLASSES:
        raise UABenchError(f"{path} has the unknown label {row.text('label')!r} ({row.where}).")
    vessel = row.text("vessel").removesuffix(".0")
    date = re.sub(r"\D", "", row.text("date"))
    return Recording(
        *(key, path, label, parent),
        vessel_id=None if vessel in ("", "0", "nan") else vessel,
        day=iso_day(date) if len(date) >= 8 else None,
        aliases=(row.text("clip_uid"),) if row.text("clip_uid") else (),
    )


class _ClipTable:
    def __init__(self, path: Path) -> None:
        sheet = read_sheet(path, _COLUMNS)
        self.path, self.columns = path, sheet.headers
        self.rows = [row for row in sheet.rows if PurePosixPath(row.text("path")).name]
        self._called: dict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            name = _name_in(row)
            spellings = {name.rpartition("/")[2], name.replace("/", "_"), row.text("clip_uid")}
            for stem in {row.text("file_index")} if "file_index" in self.columns else spellings:
                self._called[stem].append(row)

    def row_of(self, path: Path) -> Row:
        """Return a file's row, by its name and its folder, which gives its kind or its label."""
        folder = path.parent.name.removeprefix("vtuad_wav_")
        rows = self._called.get(path.stem, [])
        if folder in CLASSES:
            rows = [row for row in rows if name_key(row.text("label")) == folder]
        if path.parent.name in _FOLDERS and "file_index" not in self.columns:
            in_folder = [row for row in rows if _name_in(row).startswith(f"{folder}/")]
            # A folder of the label "background" also holds the vessel clips with that label.
            rows = in_folder or (rows if folder == "background" else [])
        if len(rows) > 1 and "duration_sec" in self.columns:
            seconds = probe(path, wrong_header="refuse").duration_s
            rows = [row for row in rows if abs(row.number("duration_sec") - seconds) < 1]
        if len(rows) != 1:
            raise UABenchError(f"{path} has no single row in {self.path.name}.")
        return rows[0]


def _table_path(clip: Path, root: Path, tables: Sequence[Path]) -> Path | None:
    """Return the table nearest to a clip: beside it, above it, or elsewhere in the root."""
    if split := _ONE_SECOND_CLIP.fullmatch(clip.as_posix()):
        split_folder = clip.parents[2]
        beside = [path for path in tables if path.parent == split_folder]
        above = [
            path for path in tables if path.parent == split_folder.parent and split[1] in path.name
        ]
        return next(iter(beside + above), None)
    folders = clip.parents[: len(clip.parts) - len(root.parts) + _LEVELS_UP]
    nearby = [folder / name for folder in folders for name in _TABLE_NAMES]
    elsewhere = [path for name in _TABLE_NAMES for path in tables if path.name == name]
    return next(
        (
            path
            for path in nearby + elsewhere
            if path.is_file() and _scenario(path) in ("", _scenario(clip) or _scenario(path))
        ),
        None,
    )


def _layout(clip: Path, table: _ClipTable | None) -> str:
    if _STRICT_FOLDER in clip.parts:
        return "strict"
    if table is None or "clip_uid" in table.columns:
        return "container"
    if "file_index" in table.columns:
        return "original, 1 s clips"
    return "own rebuild" if "hydrophone" in table.columns else "original"


def _identify(path: Path, row: Row | None, layout: str) -> Recording:
    if row is None:
        zips = [part.removeprefix("vtuad_wav_") for part in path.parts if "vtuad_wav_" in part]
        if not zips or zips[-1] not in CLASSES:
            raise UABenchError(f"{path} has no label: add its {' or '.join(_TABLE_NAMES)}.")
        folder = path.parent.name if path.parent.name in _FOLDERS else zips[-1]
        return Recording(f"{folder}/{path.stem}", path, zips[-1])
    name = _name_in(row) if layout in _ZENODO_LAYOUTS else _scenario(path) + _name_in(row)
    if row.text("file_index"):
        return _recording(path, row, f"{name}/{path.parents[2].name}-{path.stem}", parent=name)
    return _recording(path, row, name)


def _clips_by_table(root: Path) -> dict[Path | None, list[Path]]:
    files = list(files_under(root))
    csv_files = [path for path in files if path.suffix.lower() == ".csv"]
    table_of: dict[Path, Path | None] = {}
    clips: dict[Path | None, list[Path]] = defaultdict(list)
    for path in filter(is_audio, files):
        if path.parent not in table_of:
            table_of[path.parent] = _table_path(path, root, csv_files)
        clips[table_of[path.parent]].append(path)
    return clips


def _add(listing: Listing, clips: Sequence[Path], table: _ClipTable | None) -> None:
    found = set()
    for path in clips:
        try:
            row = table.row_of(path) if table else None
            found.add(row.line if row else 0)
            listing.recordings.append(_identify(path, row, listing.layout))
        except UABenchError as error:
            listing.problems.append(str(error))
    if table:
        absent = [row for row in table.rows if row.line not in found]
        listing.missing += [row.text("file_index") or _name_in(row) for row in absent]
    elif listing.recordings:
        listing.caveats.append(f"Labels are from the folders. For vessels, add {_TABLE_NAMES[0]}.")


def find(root: Path) -> Listing:
    listings = {layout: Listing(layout=layout, caveats=[text]) for layout, text in _CAVEATS.items()}
    for table_path, clips in _clips_by_table(root).items():
        table = _ClipTable(table_path) if table_path else None
        for layout in {_layout(path, table) for path in clips}:
            _add(
                listings[layout], [path for path in clips if _layout(path, table) == layout], table
            )

    listing, *others = sorted(
        listings.values(), key=lambda item: (not item.recordings, not item.problems)
    )
    for other in others:
        if other.recordings:
            listing.caveats.append(f"The {other.layout} audio was left out; import its own folder.")
        else:
            listing.problems += other.problems
    if listing.layout in _ZENODO_LAYOUTS:
        listing.whole_files = _ZENODO_CLIPS
    if occupied := sum(
        bool(item.vessel_id) for item in listing.recordings if item.label == "background"
    ):
        listing.caveats.append(
            f"{occupied:,} clips labelled background hold a ship that broadcast no type."
        )
    if len({_scenario(item.path) for item in listing.recordings}) > 1:
        # One passage may lie in several scenarios, whose clips must then share a split.
        listing.recordings = [
            replace(item, parent=f"{item.day}/{item.vessel_id or item.label}") if item.day else item
            for item in listing.recordings
        ]
    return listing


LIBRARY = Library(
    name="vtuad",
    classes=CLASSES,
    find=find,
    provenance="VTUAD: single vessels and background recorded by Ocean Networks Canada in the "
    "Strait of Georgia, labelled from AIS.",
    licence="CC BY 4.0. Credit Ocean Networks Canada and the release's authors.",
    redistributable=True,
    citations=[
        "Domingos et al. VTUAD: Vessel Type Underwater Acoustic Data. doi:10.21227/msg0-ag12",
        "The rebuilt release: doi:10.5281/zenodo.22274549",
    ],
    how_to_obtain="Download registry_anonymized.csv and the audio zips from "
    "doi.org/10.5281/zenodo.22274549 (join any .part files), or run `uabench ships rebuild-vtuad`.",
    expected_tree="""\
  registry_anonymized.csv                             (or metadata.csv)
  strict_interval_wav/inclusion_4000_exclusion_6000/{vessel,background}/0.wav
or
  vtuad_wav_tug/0.wav                                 (the twelve container zips)
or
  inclusion_2000_exclusion_4000/{train,validation,test}/audio/tug/0.wav and a CSV per split""",
    paper_segments=(93_592, 20_479, 18_202),
    paper_test_segments={
        **{"tug": 6_492, "background": 3_431, "cargo": 2_706, "other": 1_434},
        **{"fishing": 1_195, "dredger": 279, "sailing": 239},
    },
)
