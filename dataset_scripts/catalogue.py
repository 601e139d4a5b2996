"""What a dataset folder holds, and how to get the standard configs that it lacks."""

from typing import Any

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
}


def _entry(info: ConfigInfo, is_default: bool) -> dict[str, Any]:
    return {
        **info.model_dump(include={"name", "kind", "origin", "digest", "redistributable"}),
        "default": is_default,
        "rows": {split: info.rows(split) for split in info.splits},
        "bytes": info.size_bytes,
        "test_coverage": coverage_of(info) if info.kind == "ships" else None,
    }


def catalogue(folder: DatasetFolder) -> dict[str, Any]:
    configs = folder.index().configs
    names = [info.name for info in configs]
    imports = {
        name: f"uabench import {name} PATH. {each.how_to_obtain}" for name, each in LOADERS.items()
    }
    return {
        "configs": [_entry(info, info.name == default_config(names)) for info in configs],
        "missing": {name: how for name, how in (_COMMANDS | imports).items() if name not in names},
    }
