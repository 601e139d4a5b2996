"""A user's own system message and wording of the turns."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import yaml
from pydantic import BaseModel, ConfigDict, model_validator

from uabench_hf.errors import UABenchError, unknown_name, validating
from uabench_hf.sheets import name_key, read_text
from uabench_hf.sheets.yaml_text import check_not_cut

OPTIONS = "{options}"
QUESTION = "{question}"
MAX_PROMPT_FILE_BYTES = 100_000

PromptSource = str | os.PathLike[str] | Mapping[str, str]


class Prompts(BaseModel):
    """A turn that is None keeps each record's stored question."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    system: str | None = None
    turn1: str | None = None
    turn2: str | None = None
    turn3: str | None = None

    @model_validator(mode="after")
    def _check_texts(self) -> Self:
        if not self.texts():
            raise ValueError("it sets none of system, turn1, turn2 and turn3.")
        for key, text in self.texts().items():
            has_options = key in ("turn1", "turn2")
            if not text.strip():
                raise ValueError(f"{key} is empty.")
            if has_options and OPTIONS not in text and QUESTION not in text:
                raise ValueError(
                    f"{key} lacks {OPTIONS}, which stands for the lettered options, or {QUESTION}, "
                    "which stands for the stored question with its options."
                )
            if not has_options and OPTIONS in text:
                raise ValueError(f"{key} has {OPTIONS}, but only turns 1 and 2 have options.")
        return self

    def check_single_turn(self) -> None:
        if self.turn2 or self.turn3 or QUESTION not in (self.turn1 or QUESTION):
            raise UABenchError(
                f"With --questions, --prompts may set only system and turn1, and turn1 needs "
                f"{QUESTION}, which stands for each question with its options."
            )

    def texts(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    def question(self, turn: int, stored: str, options: Mapping[str, str]) -> str:
        template = (self.turn1, self.turn2, self.turn3)[turn - 1] or QUESTION
        lines = "\n".join(f"{letter}. {text}" for letter, text in options.items())
        # Not str.format: a prompt may show JSON or \boxed{A}.
        fillings = {OPTIONS: lines, QUESTION: stored}
        return re.sub(r"\{\w+\}", lambda field: fillings.get(field[0], field[0]), template)


def _texts_in(path: Path) -> dict[str, str]:
    # As nodes, since loading would drop a repeated key and turn the text "No" into False.
    text = read_text(path, MAX_PROMPT_FILE_BYTES)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UABenchError(
            f"{path} is not valid YAML. Text that begins with a brace, or holds a colon, goes in "
            f"quotes or below `key: |`. {error}"
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise UABenchError(f"{path} is not a prompt file: it holds no `key: text` lines.")
    texts: dict[str, str] = {}
    for key_node, text_node in root.value:
        where = f"{path}, line {key_node.start_mark.line + 1}"
        if not isinstance(key_node, yaml.ScalarNode) or not isinstance(text_node, yaml.ScalarNode):
            raise UABenchError(f"{where}: this is not text. Put it in quotes, or below `key: |`.")
        key = name_key(key_node.value)
        if key not in Prompts.model_fields:
            raise unknown_name(f"key in {path}:", key_node.value, Prompts.model_fields)
        if key in texts:
            raise UABenchError(f"{where}: {key} is given twice.")
        check_not_cut(text_node, text, path)
        texts[key] = "" if text_node.tag.endswith(":null") else text_node.value
    return texts


def read_prompts(source: PromptSource | None) -> Prompts | None:
    """Read a YAML file, or take its content as a mapping."""
    if source is None:
        return None
    is_file = isinstance(source, str | os.PathLike)
    with validating(str(source) if is_file else "--prompts"):
        if isinstance(source, str | os.PathLike):
            return Prompts.model_validate(_texts_in(Path(source).expanduser()))
        return Prompts.model_validate(source)
