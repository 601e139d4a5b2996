"""A user's own system message and wording of the turns."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from uabench_hf.errors import UABenchError, unknown_name, validating
from uabench_hf.sheets import name_key, read_text
from uabench_hf.sheets.yaml_text import YamlFormat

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


def read_prompts(source: PromptSource | None) -> Prompts | None:
    """Read a YAML file, or take its content as a mapping."""
    if not isinstance(source, str | os.PathLike):
        with validating("--prompts"):
            return None if source is None else Prompts.model_validate(source)
    path, keys = Path(source).expanduser(), Prompts.model_fields
    text = read_text(path, MAX_PROMPT_FILE_BYTES)

    def spelling_of(key: str) -> str:
        return name_key(key) if name_key(key) in keys else key

    texts = YamlFormat(MAX_PROMPT_FILE_BYTES, keys, spelling_of).load(text, path)
    if not isinstance(texts, dict):
        raise UABenchError(f"{path} is not a prompt file: it holds no `key: text` lines.")
    if unknown := texts.keys() - keys:
        raise unknown_name(f"key in {path}:", min(unknown), keys)
    with validating(str(source)):
        return Prompts.model_validate(texts)
