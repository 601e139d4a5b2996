"""What a dataset folder holds, and how to get the standard configs that it lacks."""

from typing import TypedDict

from uabench_hf.dataset_scripts.ships.mappings import coverage_of
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.store.config_info import ConfigInfo, default_config
from uabench_hf.store.dataset_folder import DatasetFolder

_COMMANDS = {
    "replica-eval": "uabench build",
    "replica-index": "uabench build",
    "replica-full": "uabench build --full",
    "ocean-eval": "uabench build ocean",
    "ocean-index": "uabench build ocean",
    "ocean-full": "uabench build ocean --full",
    "official-eval": "uabench import official",
    "official-full": "uabench import official PATH, with the Hub dataset zhesun12/water_all",
    **{name: f"uabench import {name} PATH. {each.how_to_obtain}" for name, each in LOADERS.items()},
}


class CatalogueEntry(TypedDict):
    name: str
    kind: str
    origin: str
    digest: str
    redistributable: bool
    default: bool
    rows: dict[str, int]
    bytes: int
    test_coverage: float | None


class Catalogue(TypedDict):
    data: str
    configs: list[CatalogueEntry]
    missing: dict[str, str]


def _entry(info: ConfigInfo, is_default: bool) -> CatalogueEntry:
    return CatalogueEntry(
        name=info.name,
        kind=info.kind,
        origin=info.origin,
        digest=info.digest,
        redistributable=info.redistributable,
        default=is_default,
        rows={split: info.rows(split) for split in info.splits},
        bytes=info.size_bytes,
        test_coverage=coverage_of(info) if info.kind == "ships" else None,
    )


def catalogue(folder: DatasetFolder) -> Catalogue:
    configs = folder.index().configs
    names = [info.name for info in configs]
    return Catalogue(
        data=str(folder),
        configs=[_entry(info, info.name == default_config(names)) for info in configs],
        missing={name: how for name, how in _COMMANDS.items() if name not in names},
    )
