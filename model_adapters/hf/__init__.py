"""`hf:HUB_ID_OR_FOLDER`: chat models that run in this process, through transformers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from uabench_hf.arrays import Audio
from uabench_hf.errors import require_extra
from uabench_hf.model import Dialogue, Message

if TYPE_CHECKING:
    from uabench_hf.model_adapters.hf.chat_model import ChatModel


@dataclass(frozen=True)
class Chat:
    """What a prompt is made of, when a model is asked and when it is trained."""

    messages: Sequence[Message]
    audio: Audio | None = None
    system: str | None = None
    spectrogram: bytes | None = None

    @classmethod
    def of(cls, dialogue: Dialogue) -> "Chat":
        """An empty clip beside a picture is left out."""
        audio = None if dialogue.spectrogram and not len(dialogue.audio) else dialogue.audio
        return cls(dialogue.messages, audio, dialogue.system, dialogue.spectrogram)


def load(name: str, /, **options: Any) -> "ChatModel":
    require_extra("models", "torch", "transformers", "accelerate")
    from uabench_hf.model_adapters.hf.loading import load_chat_model

    return load_chat_model(name, options)
