"""Making and listing configs."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict, Unpack, get_args

from uabench_hf import defaults
from uabench_hf.api.arguments import PathLike, as_path, as_paths, name_list
from uabench_hf.api.import_keywords import ImportKeywords, check_keywords
from uabench_hf.dataset_scripts.annotations.clock import time_zone
from uabench_hf.dataset_scripts.catalogue import Catalogue, catalogue
from uabench_hf.dataset_scripts.ships.cut_clips import recording_pattern
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.plan import ImportOptions
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.dataset_scripts.ships.splits import GroupBy
from uabench_hf.dataset_scripts.ships.table import Labels, import_table
from uabench_hf.errors import UABenchError, unknown_name, with_keyword_errors
from uabench_hf.parallel import Compute
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import (
    LocalFolder,
    Location,
    StoredConfig,
    local_folder,
    open_folder,
)


def _optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)


def _headers_by_role(keywords: Mapping[str, object]) -> dict[str, str]:
    """Return {"file": "Take"} for the keyword file_column="Take", and so on."""
    return {
        keyword.removesuffix("_column"): str(header)
        for keyword, header in keywords.items()
        if keyword.endswith("_column") and header
    }


class CastColumns(TypedDict, total=False):
    """The columns of a file of casts that are not found by name.

    Args:
        profile_column: the header of the column that names each profile in `profiles`.
        depth_column: the header of the depths in `profiles`.
        pressure_column: the header of the pressures in `profiles`.
        speed_column: the header of the sound speeds in `profiles`.
        temperature_column: the header of the temperatures in `profiles`.
        salinity_column: the header of the salinities in `profiles`.
    """

    profile_column: str | None
    depth_column: str | None
    pressure_column: str | None
    speed_column: str | None
    temperature_column: str | None
    salinity_column: str | None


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
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    data: Location = None,
    **columns: Unpack[CastColumns],
) -> list[ConfigInfo]:
    """Generate a corpus into the dataset folder, and return its configs. The same call resumes.

    Args:
        recipe: what to build: replica (the paper's signals and sea), ocean (a harder sea), waters
            (simulated ship libraries), field (a dialogue on real ships) or a YAML file.
        from_: for field, the ship config that becomes the dialogue config FROM-field.
        classes: for field, the ship classes that turn 2 offers: ua-bench, five, nine or a sheet. By
            default the ship config's own.
        background: for field, the class that signals are mixed into. By default any that is
            called background, ambient or noise.
        scale: multiplies the size of the corpus, so 0.1 gives a tenth.
        seed: the random seed, from which every record follows.
        name: call the configs NAME-eval and NAME-index. By default the name follows from the recipe
            and the settings.
        full: also store the audio of every record, as the config NAME-full.
        engine: what finds the sound's paths through the water: eigenray or bellhop.
        profiles: a file of measured sound-speed profiles, to use in place of the recipe's.
        workers: how many processes to use. By default, all cores.
        scheduler: the address of a Dask cluster to run on.
        overwrite: replace a config of the same name with other content.
        data: the dataset folder. By default UABENCH_DATA, else ./uabench.
        columns: the headers of `profiles`.

    Example:
        evaluation, index = uabench_hf.build("replica", scale=0.01, data="uabench")
        uabench_hf.load(evaluation.name, "test", data="uabench")
    """
    headers = _headers_by_role(columns)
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
            class_set=classes if isinstance(classes, str) else _optional_path(classes),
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


def _ship_options(
    given: ImportKeywords, name: str | None, overwrite: bool, workers: int | None
) -> ImportOptions:
    group_by, seed = given.get("group_by"), given.get("seed")
    if group_by not in (None, *get_args(GroupBy)):
        raise unknown_name("grouping", str(group_by), get_args(GroupBy))
    if seed is not None and seed < 0:
        raise UABenchError(f"--seed must be 0 or more, not {seed}.")
    pattern = given.get("recording_pattern")
    return ImportOptions(
        name=name,
        group_by=group_by,
        seed=seed,
        channel=given.get("channel"),
        sample_rate_hz=given.get("sample_rate"),
        segment_s=given.get("segment_seconds"),
        recording_pattern=None if pattern is None else recording_pattern(pattern),
        split_file=_optional_path(given.get("split_file")),
        skip_bad=given.get("skip_bad", False),
        overwrite=overwrite,
        workers=workers,
    )


def _labels(given: ImportKeywords) -> Labels:
    named = given.get("labels")
    paths = [] if named is None else as_paths(named)
    if named is not None and not paths:
        raise UABenchError("--labels names no file.")
    label_zone, file_zone = given.get("label_time_zone"), given.get("file_time_zone")
    return Labels(
        paths=paths,
        worksheet=given.get("sheet"),
        headers=_headers_by_role(given),
        mapping=_optional_path(given.get("mapping")),
        time_format=given.get("time_format"),
        zone=time_zone(label_zone) if label_zone else None,
        file_zone=time_zone(file_zone) if file_zone else None,
        channel=given.get("channel"),
        ignored=name_list(given.get("ignore_columns")),
        keep_where=name_list(given.get("keep_where")),
    )


def _import_ais(
    root: Path, given: ImportKeywords, folder: LocalFolder, options: ImportOptions
) -> StoredConfig:
    from uabench_hf.dataset_scripts.ais.importing import ais_rules, import_ais

    log, position, radius_m = given.get("log"), given.get("position"), given.get("radius_m")
    if log is None or position is None or radius_m is None:
        raise UABenchError("Importing ais needs --log, --position and --radius-m.")
    margin_m, outage_minutes = given.get("margin_m"), given.get("outage_minutes")
    rules = ais_rules(radius_m, margin_m, outage_minutes, given.get("ignore_moored", False))
    return import_ais(root, as_paths(log), position, rules, _labels(given), folder, options)


@with_keyword_errors
def import_dataset(
    dataset: str,
    path: PathLike | None = None,
    *,
    name: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    data: Location = None,
    **given: Unpack[ImportKeywords],
) -> ConfigInfo:
    """Add a downloaded corpus, or your own recordings, to the dataset folder.

    The result has the config's `name`, `digest`, `classes`, `statistics` and `caveats`. Where
    "official" writes two configs, it is the evaluation one.

    Args:
        dataset: official (the UA-Bench authors' clips), oceanship, qiandaoear22, vtuad, shipsear,
            deepship, or your own recordings: table (with labels) or ais (with an AIS log).
        path: the unpacked download, or your folder of audio. For official it may be the archive,
            which is downloaded if no path is given.
        name: the config's name, which table and ais need. official gives NAME-eval and NAME-full.
        overwrite: replace a config of the same name with other content.
        workers: how many processes to use. By default, all cores.
        data: the dataset folder. By default UABENCH_DATA, else ./uabench.
        given: how to read, cut and split it.

    Example:
        uabench_hf.import_dataset("shipsear", "downloads/shipsEar", data="uabench")
        uabench_hf.import_dataset("table", "recordings", labels="labels.xlsx", name="harbour")
    """
    check_keywords(dataset, given)
    folder = local_folder(data)
    if dataset == "official":
        from uabench_hf.dataset_scripts.official.importing import import_official

        evaluation, *_ = import_official(
            folder,
            _optional_path(path),
            name=defaults.OFFICIAL_NAME if name is None else name,
            split_file=_optional_path(given.get("split_file")),
            audio_root=_optional_path(given.get("audio_root")),
            workers=workers,
            overwrite=overwrite,
        )
        return evaluation.info

    if path is None:
        raise UABenchError(f"Importing {dataset} needs the path of its folder.")
    root, options = as_path(path), _ship_options(given, name, overwrite, workers)
    if dataset in LOADERS:
        return import_library(LOADERS[dataset], root, folder, options).info
    if name is None:
        raise UABenchError("Your own recordings need a config name: give --name.")
    if dataset == "ais":
        return _import_ais(root, given, folder, options).info
    return import_table(root, _labels(given), folder, options).info


@with_keyword_errors
def list_configs(data: Location = None) -> Catalogue:
    """Return the folder's name as "data", its "configs", and how to get those "missing" from it.

    Args:
        data: a dataset folder, or a Hub dataset as OWNER/NAME[@REVISION]. By default
            UABENCH_DATA, else ./uabench.

    Example:
        names = [config["name"] for config in uabench_hf.list_configs("uabench")["configs"]]
    """
    return catalogue(open_folder(data))
