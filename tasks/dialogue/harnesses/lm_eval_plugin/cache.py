"""The harness's `--use_cache`, kept apart for each model. Its own keys hold only the request."""

from collections.abc import Iterator
from typing import Any

from lm_eval.api.model import CacheHook
from pydantic import BaseModel, JsonValue

from uabench_hf.files import json_sha256
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.request import TurnRequest

_DIALOGUE_PREFIX = "dialogue/"


class CachedDialogue(BaseModel):
    """What is kept beside the harness's entries, whose keys are hashes, to ask the model again."""

    request: TurnRequest
    max_new_tokens: int
    replies: list[str]


class ReplyCache:
    def __init__(self, hook: CacheHook, owner: JsonValue) -> None:
        """Turn the harness's database to a table of the owner's. It has no setting for that."""
        self._entries: Any = hook.dbdict
        self._entries.close()
        table = f"uabench_{json_sha256(owner)[:32]}"
        self._entries.__init__(self._entries.filename, table, autocommit=True)

    def keep(self, dialogue: CachedDialogue) -> None:
        name = json_sha256(dialogue.model_dump(mode="json", exclude={"replies"}))
        self._entries[_DIALOGUE_PREFIX + name] = dialogue.model_dump_json()

    def dialogues(self) -> Iterator[CachedDialogue]:
        for key in sorted(self._entries):
            if key.startswith(_DIALOGUE_PREFIX):
                yield CachedDialogue.model_validate_json(self._entries[key])

    def clear(self) -> None:
        self._entries.clear()
