"""Reading a recipe: one of ours by name, or a user's YAML file, which may extend one of ours."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from uabench_hf.dataset_scripts.synthetic.recipe import CorpusRecipe
from uabench_hf.errors import UABenchError, check_limit, unknown_name, validating
from uabench_hf.sheets import read_text
from uabench_hf.sheets.yaml_text import check_not_cut
from uabench_hf.taxonomy import L3_NAMES

BUILT_IN = ("replica", "ocean")
MAX_RECIPE_BYTES = 1 << 20
MAX_RECIPE_VALUES = 500_000

_FREE_TEXT_FIELDS = ("description", "name")
_LEAF_SPELLING = {name.casefold(): name for name in L3_NAMES}


def _tidy_keys(root: yaml.Node, text: str, path: Path) -> None:
    """Give keys their standard spelling, refusing repeats and aliases that expand without end."""
    waiting, visited = [root], 0
    while waiting:
        node = waiting.pop()
        visited += 1
        check_limit(f"The recipe {path}", visited + len(waiting), MAX_RECIPE_VALUES, "values")
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                folded = re.sub(r"[\s-]+", "_", str(key.value)[:100].strip().casefold())
                key.value = _LEAF_SPELLING.get(folded, folded)
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise UABenchError(f"{path}, line {line}: {key.value} is given twice.")
                if key.value in _FREE_TEXT_FIELDS:
                    check_not_cut(value, text, path)
                seen.add(key.value)
                waiting.append(value)


def _merged(base: Any, changes: Any) -> Any:
    """Mappings merge key by key; anything else, lists included, is replaced whole."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _fields(path: Path) -> dict[str, Any]:
    # YAML takes neither tabs nor non-breaking spaces for spaces, but editors insert them.
    text = unicodedata.normalize("NFKC", read_text(path, MAX_RECIPE_BYTES)).expandtabs(4)
    try:
        loader = yaml.SafeLoader(text.rstrip("\x1a \r\n"))
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise UABenchError(f"{path} is not a recipe: it holds no `field: value` lines.")
        _tidy_keys(root, text, path)
        fields = loader.construct_document(root)
    except (yaml.YAMLError, RecursionError) as error:
        raise UABenchError(f"{path} is not valid YAML: {error}") from None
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
