"""Making and listing configs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from uabench_hf import defaults
from uabench_hf.api.runs import PathLike, as_path, as_paths
from uabench_hf.dataset_scripts.catalogue import catalogue
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.plan import ImportOptions
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.dataset_scripts.ships.splits import GroupBy
from uabench_hf.errors import UABenchError, unknown_name, with_keyword_errors
from uabench_hf.parallel import Compute
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import Location, local_folder, open_folder


def _optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)


@with_keyword_errors
def build(
    recipe: PathLike = defaults.CORPUS_RECIPE,
    *,
    from_: str | None = None,
    classes: PathLike | None = None,
    background: str | None = None,
    scale: float = 1.0,
    seed: int = defaults.SEED,
    name: str | None = None,
    full: bool = False,
    engine: str = defaults.ENGINE,
    profiles: PathLike | None = None,
    profile_column: str | None = None,
    depth_column: str | None = None,
    pressure_column: str | None = None,
    speed_column: str | None = None,
    temperature_column: str | None = None,
    salinity_column: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    data: Location = None,
) -> list[ConfigInfo]:
    """Generate a corpus into the dataset folder, and return its configs. The same call resumes.

    Args:
        recipe: replica, ocean, waters (simulated ship libraries), field or a YAML file.
        from_: for field, the ship config that becomes the dialogue config FROM-field.
        classes: for field, the passive options: ua-bench, five, nine or a sheet. By default the
            ship config's own classes.
        background: for field, the class that signals are mixed into. By default any that is
            called background, ambient or noise.
        scale: shrinks or grows every count together.
        seed: decides every record.
        name: gives NAME-eval and NAME-index. By default it follows from the recipe and settings.
        full: also render every record, as NAME-full.
        engine: eigenray or bellhop.
        profiles: a file of measured sound-speed profiles, to use in place of the recipe's.
        profile_column: the header of its cast names, if it is not found by name.
        depth_column: the header of its depths, if it is not found by name.
        pressure_column: the header of its pressures, if it is not found by name.
        speed_column: the header of its sound speeds, if it is not found by name.
        temperature_column: the header of its temperatures, if it is not found by name.
        salinity_column: the header of its salinities, if it is not found by name.
        workers: how many processes to use. By default, all cores.
        scheduler: the address of a Dask cluster to run on.
        overwrite: replace a config of the same name with other content.
        data: the dataset folder. By default UABENCH_DATA, else ./uabench.

    Example:
        evaluation, index = uabench_hf.build("replica", scale=0.01, data="uabench")
        uabench_hf.load(evaluation.name, "test", data="uabench")
    """
    columns = {
        "profile": profile_column,
        "depth": depth_column,
        "pressure": pressure_column,
        "speed": speed_column,
        "temperature": temperature_column,
        "salinity": salinity_column,
    }
    headers = {role: header for role, header in columns.items() if header}
    if headers and profiles is None:
        raise UABenchError("Columns belong to a file of casts: name it with --profiles.")
    # The generators are imported here because they load numba.
    folder = local_folder(data)
    if recipe != "field" and (from_ or classes or background):
        raise UABenchError("--from, --classes and --background are for the recipe field.")
    if recipe == "field":
        from uabench_hf.dataset_scripts.field.build import build_field

        if from_ is None:
            raise UABenchError("field is made from a ship config. Name one with --from.")
        if full or profiles or engine != defaults.ENGINE:
            raise UABenchError("field takes no --full, --engine or --profiles.")
        field = build_field(
            folder,
            from_,
            view=classes if isinstance(classes, str) else _optional_path(classes),
            background=background,
            scale=float(scale),
            seed=seed,
            name=name,
            compute=Compute(workers, scheduler),
            overwrite=overwrite,
        )
        configs = [field]
    elif recipe == "waters":
        from uabench_hf.dataset_scripts.ships.waters import build_waters

        if full or profiles or scheduler or engine != defaults.ENGINE:
            raise UABenchError("waters takes no --full, --engine, --profiles or --scheduler.")
        configs = build_waters(
            folder, scale=float(scale), seed=seed, name=name, workers=workers, overwrite=overwrite
        )
    else:
        from uabench_hf.dataset_scripts.synthetic import build as synthetic

        recipe = recipe if isinstance(recipe, str) else str(as_path(recipe))
        corpus = synthetic.define_corpus(
            recipe, scale, seed, engine, _optional_path(profiles), headers
        )
        configs = synthetic.build_corpus(
            folder,
            corpus,
            synthetic.base_name(corpus, recipe, name),
            full=full,
            compute=Compute(workers, scheduler),
            overwrite=overwrite,
        )
    return [config.info for config in configs]


def _refuse_given(dataset: str, options: Mapping[str, object]) -> None:
    for keyword, value in options.items():
        if value is not None and value is not False:
            raise UABenchError(f"Importing {dataset} takes no --{keyword.replace('_', '-')}.")


@with_keyword_errors
def import_dataset(
    dataset: str,
    path: PathLike | None = None,
    *,
    name: str | None = None,
    group_by: GroupBy | None = None,
    seed: int | None = None,
    split_file: PathLike | None = None,
    skip_bad: bool = False,
    segment_seconds: float | None = None,
    sample_rate: int | None = None,
    labels: PathLike | Iterable[PathLike] | None = None,
    sheet: str | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    duration_column: str | None = None,
    vessel_column: str | None = None,
    day_column: str | None = None,
    site_column: str | None = None,
    recording_column: str | None = None,
    time_format: str | None = None,
    label_time_zone: str | None = None,
    file_time_zone: str | None = None,
    channel: int | None = None,
    mapping: PathLike | None = None,
    log: PathLike | Iterable[PathLike] | None = None,
    position: str | tuple[float, float] | None = None,
    radius_m: float | None = None,
    margin_m: float | None = None,
    outage_minutes: int | None = None,
    ignore_moored: bool = False,
    audio_root: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    data: Location = None,
) -> ConfigInfo:
    """Add a downloaded corpus, or your own recordings, to the dataset folder.

    The result has the config's `name`, `digest`, `classes`, `statistics` and `caveats`. Where
    "official" writes two configs, it is the evaluation one. The arguments from `group_by` to
    `sample_rate` are for ship recordings, those from `labels` to `mapping` for your own, and those
    from `log` to `ignore_moored` for "ais" alone.

    Args:
        dataset: official (the UA-Bench authors' clips), oceanship, qiandaoear22, vtuad, shipsear,
            deepship, or your own recordings: table (with labels) or ais (with an AIS log).
        path: the unpacked download, or your folder of audio. For official it may be the archive,
            which is downloaded if no path is given.
        name: the config's name, which table and ais need. official gives NAME-eval and NAME-full.
        group_by: what stays in one split: a recording (the default), a vessel, a day or a site.
        seed: the seed of the split. By default 42.
        split_file: a saved split to apply. For official, a split.json whose digest must result.
        skip_bad: leave out unreadable files and unusable labels.
        segment_seconds: the length of a segment, from 1 to 60. By default 3.
        sample_rate: the rate that audio is stored at, from 8000 to 192000 Hz. By default 16000.
        labels: sheets, Raven tables, Audacity tracks or APLOSE results: a file, a folder, or
            several. Without them, the audio's folders are the labels.
        sheet: the worksheet, if several would fit.
        file_column: the header of the file names, if it is not found by name.
        label_column: the header of the labels.
        start_column: the header of the start times.
        end_column: the header of the end times.
        duration_column: the header of the durations, in place of end times.
        vessel_column: the header of the vessels.
        day_column: the header of the days.
        site_column: the header of the sites.
        recording_column: the header of the recordings that the files were cut from.
        time_format: how the files' names give their start, as in "%d%m%y_%H%M%S", unless they are
            a known recorder's.
        label_time_zone: the zone of clock times in the labels that state none: "UTC", an offset
            such as "+02:00", or a place such as "Europe/Madrid".
        file_time_zone: the same for the times in the files' names.
        channel: the channel to use, from 1. By default their mean.
        mapping: a sheet that gives each label's shared label.
        log: AIS tables or NMEA logs, which may be compressed: a file, a folder, or several.
        position: the hydrophone's latitude and longitude in degrees, as in 49.08,-123.34.
        radius_m: a vessel gives its label while it is within this many metres.
        margin_m: no other vessel may be within this many metres beyond the radius. By default 2000.
        outage_minutes: a log without a report for this long has a gap. By default 3.
        ignore_moored: leave out a vessel while it moves under 100 m in five minutes.
        audio_root: for official, the folder that the manifests' audio paths start from.
        overwrite: replace a config of the same name with other content.
        workers: how many processes to use. By default, all cores.
        data: the dataset folder. By default UABENCH_DATA, else ./uabench.

    Example:
        uabench_hf.import_dataset("shipsear", "downloads/shipsEar", data="uabench")
        uabench_hf.import_dataset("table", "recordings", labels="labels.xlsx", name="harbour")
    """
    if dataset not in (known := ["official", *LOADERS, "table", "ais"]):
        raise unknown_name("dataset", str(dataset), known)
    columns = {
        "file": file_column,
        "label": label_column,
        "start": start_column,
        "end": end_column,
        "duration": duration_column,
        "vessel": vessel_column,
        "day": day_column,
        "site": site_column,
        "recording": recording_column,
    }
    clocks = {
        "time_format": time_format,
        "label_time_zone": label_time_zone,
        "file_time_zone": file_time_zone,
    }
    if dataset == "ais":
        unread = ("file", "end", "duration", "site", "recording")
        _refuse_given(dataset, {f"{role}_column": columns[role] for role in unread})
        _refuse_given(dataset, {"labels": labels})
    else:
        _refuse_given(dataset, {"log": log, "position": position, "radius_m": radius_m})
        _refuse_given(dataset, {"margin_m": margin_m, "outage_minutes": outage_minutes})
        _refuse_given(dataset, {"ignore_moored": ignore_moored})
    if dataset not in ("table", "ais"):
        _refuse_given(dataset, {f"{role}_column": header for role, header in columns.items()})
        _refuse_given(
            dataset,
            {"labels": labels, "sheet": sheet, "channel": channel, "mapping": mapping, **clocks},
        )
    if dataset != "official":
        _refuse_given(dataset, {"audio_root": audio_root})
    folder = local_folder(data)
    if dataset == "official":
        from uabench_hf.dataset_scripts.official.importing import import_official

        _refuse_given(dataset, {"group_by": group_by, "seed": seed, "skip_bad": skip_bad})
        _refuse_given(dataset, {"segment_seconds": segment_seconds, "sample_rate": sample_rate})
        configs = import_official(
            folder,
            _optional_path(path),
            name=defaults.OFFICIAL_NAME if name is None else name,
            split_file=_optional_path(split_file),
            audio_root=_optional_path(audio_root),
            workers=workers,
            overwrite=overwrite,
        )
        return configs[0].info

    if path is None:
        raise UABenchError(f"Importing {dataset} needs the path of its folder.")
    if group_by not in (None, *get_args(GroupBy)):
        raise unknown_name("grouping", str(group_by), get_args(GroupBy))
    if seed is not None and seed < 0:
        raise UABenchError(f"--seed must be 0 or more, not {seed}.")
    options = ImportOptions(
        name=name,
        group_by=group_by,
        seed=seed,
        channel=channel,
        sample_rate_hz=sample_rate,
        segment_s=segment_seconds,
        split_file=_optional_path(split_file),
        skip_bad=skip_bad,
        overwrite=overwrite,
        workers=workers,
    )
    if dataset in LOADERS:
        return import_library(LOADERS[dataset], as_path(path), folder, options).info

    from uabench_hf.dataset_scripts.ships.table import Labels, import_table

    if name is None:
        raise UABenchError("Your own recordings need a config name: give --name.")
    label_paths = [] if labels is None else as_paths(labels)
    if labels is not None and not label_paths:
        raise UABenchError("--labels names no file.")
    given = Labels(label_paths, sheet, columns, _optional_path(mapping), **clocks)
    if dataset == "ais":
        from uabench_hf.dataset_scripts.ais.importing import ais_rules, import_ais

        if log is None or position is None or radius_m is None:
            raise UABenchError("Importing ais needs --log, --position and --radius-m.")
        rules = ais_rules(radius_m, margin_m, outage_minutes, ignore_moored)
        return import_ais(
            as_path(path), as_paths(log), position, rules, given, folder, options
        ).info
    return import_table(as_path(path), given, folder, options).info


@with_keyword_errors
def list_configs(data: Location = None) -> dict[str, Any]:
    """Return the folder's name as "data", its "configs", and how to get those "missing" from it.

    Args:
        data: a dataset folder, or a Hub dataset as OWNER/NAME[@REVISION]. By default
            UABENCH_DATA, else ./uabench.

    Example:
        names = [config["name"] for config in uabench_hf.list_configs("uabench")["configs"]]
    """
    folder = open_folder(data)
    return {"data": str(folder), **catalogue(folder)}
