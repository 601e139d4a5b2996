"""Voxtral Mini and Small, whose prompts mistral-common writes, with no chat template."""

import base64
from typing import Any

from uabench_hf.acoustics.audio import encode_wav
from uabench_hf.arrays import Audio
from uabench_hf.errors import require_extra
from uabench_hf.model_adapters.hf.family import ChatMessages, NativeFamily


class Voxtral(NativeFamily):
    name = "voxtral"
    model_types = ("voxtral",)
    model_class = "VoxtralForConditionalGeneration"
    batch_size = 128

    def load_processor(self, source: str, **options: Any) -> Any:
        require_extra("models", "mistral_common")
        return super().load_processor(source, **options)

    def audio_part(self, audio: Audio) -> dict[str, Any]:
        return {"type": "audio", "base64": base64.b64encode(encode_wav(audio)).decode()}

    def text_content(self, text: str) -> str:
        # The tokenizer refuses an empty message. It strips a space, leaving the empty turn.
        return text or " "

    def encode(self, processor: Any, conversations: list[ChatMessages]) -> Any:
        return processor.apply_chat_template(conversations)
