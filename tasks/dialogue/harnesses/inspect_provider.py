"""An Inspect model provider over any MODEL that `uabench run` takes."""

import base64
import threading
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, ContentAudio, GenerateConfig, ModelAPI, ModelOutput

from uabench_hf.acoustics.audio import decode
from uabench_hf.defaults import MAX_NEW_TOKENS
from uabench_hf.errors import UABenchError
from uabench_hf.model import Dialogue, Message, outcome_of
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.model_adapters.registry import load_model
from uabench_hf.tasks.dialogue.conversation import end_batch
from uabench_hf.tasks.dialogue.declaration import TRAINED
from uabench_hf.tasks.dialogue.harnesses.inspect_task import (
    EXPLAINS_FIELD,
    KEY_FIELD,
    OPTIONS_FIELD,
    PROTOCOL_FIELD,
    TRAINED_FIELD,
    deciding_settings,
)
from uabench_hf.tasks.dialogue.inputs import check_takes
from uabench_hf.tasks.dialogue.models import chat_model, explains_itself

_HONOURED = ("max_tokens", "temperature", "top_p", "seed", "system_message")


def _dialogue(chat: list[ChatMessage], max_new_tokens: int) -> Dialogue:
    system = "\n\n".join(message.text for message in chat if message.role == "system")
    turns = [message for message in chat if message.role != "system"]
    metadata = chat[-1].metadata or {}
    roles = [message.role for message in turns]
    if KEY_FIELD not in metadata or roles != ["user", "assistant"] * (len(turns) // 2) + ["user"]:
        raise UABenchError("uabench/ models answer only the task uabench_hf/uabench.")
    clip = next(part for part in turns[0].content if isinstance(part, ContentAudio))
    return Dialogue(
        audio=decode(base64.b64decode(clip.audio.partition(",")[2])),
        messages=tuple(
            Message("user" if message.role == "user" else "assistant", message.text)
            for message in turns
        ),
        turn=len(turns) // 2 + 1,
        options=metadata[OPTIONS_FIELD],
        max_new_tokens=max_new_tokens,
        key=metadata[KEY_FIELD],
        system=system or None,
    )


def _sampling_options(config: GenerateConfig) -> dict[str, float]:
    """Return Inspect's settings as options of the model, refusing any that it would ignore."""
    if ignored := sorted(deciding_settings(config).keys() - set(_HONOURED)):
        raise UABenchError(
            f"uabench/ models cannot honour these settings: {', '.join(ignored)}. "
            f"They take: {', '.join(_HONOURED)}."
        )
    options = {
        "temperature": config.temperature or None,
        "top_p": config.top_p,
        "seed": config.seed,
    }
    return {name: value for name, value in options.items() if value is not None}


class AdapterAPI(ModelAPI):
    """It answers one dialogue at a time, so a local model carries its cache but does not batch."""

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
        **options: Any,
    ) -> None:
        config = config or GenerateConfig()
        super().__init__(model_name, base_url, api_key, [], config)
        if options.keys() & {"temperature", "top_p"}:
            raise UABenchError(
                "Give Inspect the temperature as --temperature, and top_p as --top-p, so that its "
                "log is right."
            )
        self._options = options | ({"base_url": base_url} if base_url else {})
        self._load(_sampling_options(config))
        self._lock = threading.Lock()
        self._key: str | None = None

    def _load(self, sampling: dict[str, float]) -> None:
        if "seed" in sampling and "seed" in self._options:
            raise UABenchError("The seed is given twice: as --seed and with -M.")
        loaded = load_model(self.model_name, self._options | sampling)
        # A classifier is fitted on replica, as Inspect does not tell a provider the task.
        self._model = chat_model(loaded, None)
        self._sampling, self._explains = sampling, explains_itself(loaded)

    def max_connections(self) -> int:
        return 1

    def _reply(self, dialogue: Dialogue, sampling: dict[str, float]) -> str:
        with self._lock:
            if sampling != self._sampling:  # the task's settings override the model's
                self._load(sampling)
            check_takes(self._model, system=dialogue.system)
            if self._key not in (None, dialogue.key):
                end_batch(self._model)
            self._key = dialogue.key
            (reply,) = self._model.reply([dialogue])
            return reply

    async def generate(
        self, input: list[ChatMessage], tools: Any, tool_choice: Any, config: GenerateConfig
    ) -> ModelOutput:
        dialogue = _dialogue(input, config.max_tokens or MAX_NEW_TOKENS)
        reply = await anyio.to_thread.run_sync(self._reply, dialogue, _sampling_options(config))
        is_cut = outcome_of(reply) == "cut"
        output = ModelOutput.from_content(
            self.model_name, str(reply), "max_tokens" if is_cut else "stop"
        )
        identity = identity_of(self._model)
        output.metadata = {
            TRAINED_FIELD: identity.get(TRAINED),
            PROTOCOL_FIELD: identity.get("protocol"),
            EXPLAINS_FIELD: self._explains,
        }
        return output
