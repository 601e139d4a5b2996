"""The keywords of `import_dataset`: what each means, and which datasets take it."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

from uabench_hf.api.arguments import PathLike
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.dataset_scripts.ships.splits import GroupBy
from uabench_hf.errors import UABenchError, unknown_name


class ImportKeywords(TypedDict, total=False):
    """Those from `group_by` to `sample_rate` are for ship recordings, those from `labels` to
    `mapping` for your own, and those from `log` to `ignore_moored` for "ais" alone.

    Args:
        group_by: what stays in one split: a recording (the default), a vessel, a day or a site.
        seed: the seed of the split. By default 42.
        split_file: a saved split to apply. For official, a split.json whose digest must result.
        skip_bad: leave out unreadable files and unusable labels.
        segment_seconds: the length of the segments that recordings are cut into, from 1 to 60. By
            default 3.
        sample_rate: the rate that audio is stored at, from 8000 to 192000 Hz. By default 16000.
        labels: sheets, Raven tables, Audacity tracks or APLOSE results: a file, a folder, or
            several. Without them, the audio's folders are the labels.
        sheet: the worksheet of a workbook, if several would fit.
        file_column: the header of the file names, if it is not found by name.
        label_column: the header of the labels.
        start_column: the header of the start times.
        end_column: the header of the end times.
        duration_column: the header of the durations, in place of end times.
        vessel_column: the header of the vessels.
        day_column: the header of the days.
        site_column: the header of the sites.
        recording_column: the header of the recordings that the files were cut from.
        recording_pattern: a regular expression whose one group finds, in a file's name, the
            recording that it was cut from. By default the usual forms are found.
        ignore_columns: read the labels as if they lacked the column with this header.
        keep_where: HEADER=VALUE, to import only the rows that have this value.
        time_format: how the files' names give their start, as in "%d%m%y_%H%M%S", unless they are
            a known recorder's.
        label_time_zone: the zone of clock times in the labels that state none: "UTC", an offset
            such as "+02:00", or a place such as "Europe/Madrid".
        file_time_zone: the zone of times in the files' names that state none.
        channel: the channel to use, from 1. By default their mean.
        mapping: a sheet that gives each label a name that it shares with other libraries.
        log: AIS tables or NMEA logs, which may be compressed: a file, a folder, or several.
        position: the hydrophone's latitude and longitude in degrees, as in 49.08,-123.34.
        radius_m: a vessel gives its label while it is within this many metres.
        margin_m: no other vessel may be within this many metres beyond the radius. By default 2000.
        outage_minutes: a log without a report for this long has a gap. By default 3.
        ignore_moored: leave out a vessel while it moves under 100 m in five minutes.
        audio_root: for official, the folder that the manifests' audio paths start from.
    """

    group_by: GroupBy | None
    seed: int | None
    split_file: PathLike | None
    skip_bad: bool
    segment_seconds: float | None
    sample_rate: int | None
    labels: PathLike | Iterable[PathLike] | None
    sheet: str | None
    file_column: str | None
    label_column: str | None
    start_column: str | None
    end_column: str | None
    duration_column: str | None
    vessel_column: str | None
    day_column: str | None
    site_column: str | None
    recording_column: str | None
    recording_pattern: str | None
    ignore_columns: str | Sequence[str] | None
    keep_where: str | Sequence[str] | None
    time_format: str | None
    label_time_zone: str | None
    file_time_zone: str | None
    channel: int | None
    mapping: PathLike | None
    log: PathLike | Iterable[PathLike] | None
    position: str | tuple[float, float] | None
    radius_m: float | None
    margin_m: float | None
    outage_minutes: int | None
    ignore_moored: bool
    audio_root: PathLike | None


_OF_SHIPS = {"group_by", "seed", "split_file", "skip_bad", "segment_seconds", "sample_rate"}
_OF_OWN_RECORDINGS = _OF_SHIPS | {
    *("sheet", "label_column", "start_column", "vessel_column", "day_column"),
    *("time_format", "label_time_zone", "file_time_zone", "channel", "mapping"),
}
_OF_LABELS = {
    *("labels", "file_column", "end_column", "duration_column", "site_column"),
    *("recording_column", "recording_pattern", "ignore_columns", "keep_where"),
}
_OF_AIS = {"log", "position", "radius_m", "margin_m", "outage_minutes", "ignore_moored"}
_KEYWORDS_OF = {
    "official": {"split_file", "audio_root"},
    **dict.fromkeys(LOADERS, _OF_SHIPS),
    "table": _OF_OWN_RECORDINGS | _OF_LABELS,
    "ais": _OF_OWN_RECORDINGS | _OF_AIS,
}


def check_keywords(dataset: str, given: ImportKeywords) -> None:
    """Refuse an unknown dataset, and a keyword that would have no effect on it."""
    if dataset not in _KEYWORDS_OF:
        raise unknown_name("dataset", str(dataset), _KEYWORDS_OF)
    for keyword, value in given.items():
        if keyword not in _KEYWORDS_OF[dataset] and value is not None and value is not False:
            flag = keyword.replace("_", "-").replace("columns", "column")
            raise UABenchError(f"Importing {dataset} takes no --{flag}.")
