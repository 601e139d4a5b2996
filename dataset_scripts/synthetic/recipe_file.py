"""Reading a recipe: one of ours by name, or a user's YAML file, which may extend one of ours."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from uabench_hf.dataset_scripts.synthetic.recipe import CorpusRecipe
from uabench_hf.errors import UABenchError, unknown_name, validating
from uabench_hf.sheets import read_text
from uabench_hf.sheets.yaml_text import YamlFormat
from uabench_hf.taxonomy import L3_NAMES

BUILT_IN = ("replica", "ocean")
MAX_RECIPE_BYTES = 1 << 20
MAX_RECIPE_VALUES = 500_000

_LEAF_SPELLING = {name.casefold(): name for name in L3_NAMES}


def _standard_key(key: str) -> str:
    folded = re.sub(r"[\s-]+", "_", key[:100].strip().casefold())
    return _LEAF_SPELLING.get(folded, folded)


_FORMAT = YamlFormat(MAX_RECIPE_VALUES, ("description", "name"), _standard_key, yaml.SafeLoader)


def _merged(base: Any, changes: Any) -> Any:
    """Mappings merge key by key; anything else, lists included, is replaced whole."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _fields(path: Path) -> dict[str, Any]:
    # YAML takes neither tabs nor non-breaking spaces for spaces, but editors insert them.
    text = unicodedata.normalize("NFKC", read_text(path, MAX_RECIPE_BYTES)).expandtabs(4)
    fields = _FORMAT.load(text.rstrip("\x1a \r\n"), path)
    if not isinstance(fields, dict):
        raise UABenchError(f"{path} is not a recipe: it holds no `field: value` lines.")
    if "extends" not in fields:
        return fields
    parent = str(fields.pop("extends")).casefold()
    if parent not in BUILT_IN:
        raise unknown_name("recipe to extend", parent, BUILT_IN)
    # The parent's description would claim that this corpus is the parent.
    own = {
        "description": f"Synthetic underwater sound from a user's variant of the {parent} recipe."
    }
    return _merged(_fields(_built_in_path(parent)) | own, fields)


def _built_in_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")


def load_recipe(name_or_path: str) -> CorpusRecipe:
    path = _built_in_path(name_or_path) if name_or_path in BUILT_IN else Path(name_or_path)
    if not path.suffix and not path.is_file():
        raise unknown_name("recipe", name_or_path, [*BUILT_IN, "waters", "a YAML file"])
    with validating(f"The recipe {name_or_path}"):
        return CorpusRecipe.model_validate(_fields(path))
