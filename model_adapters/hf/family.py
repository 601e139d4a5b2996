"""What differs between families of chat models. The base class is the general adapter."""

import io
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import transformers
from PIL import Image

from uabench_hf.arrays import Audio
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.hf import Chat

ChatMessages = list[dict[str, Any]]


class Family:
    name = "general"
    model_types: tuple[str, ...] = ()
    """The values of `model_type` in config.json that select this family."""
    model_class: str | None = None
    """Its name in transformers. No one Auto class loads every family with a text head."""
    needs_remote_code = False
    carries_cache = False
    """Whether the contract suite has shown that carrying the cache leaves its logits alone."""
    carries_pictures = True
    """Whether that holds for a prompt with a picture too."""
    audio_first = True
    reply_prefix = ""
    """What a reply's first token has before its text, such as a space."""
    shortest_clip_s = 0.2
    """Shorter clips are padded with zeros: encoders crash on them, or yield no audio token."""
    batch_size = 8
    stop_tokens: tuple[str, ...] = ()
    """Added to the checkpoint's and the tokenizer's own."""
    generation: Mapping[str, Any] = MappingProxyType({})
    template_options: Mapping[str, Any] = MappingProxyType({})

    def load_model(self, source: str, config: Mapping[str, Any], **options: Any) -> Any:
        """Return what `from_pretrained` returns."""
        auto_classes = [name for name in config.get("auto_map", {}) if "ModelFor" in name]
        names = [self.model_class, *auto_classes, *(config.get("architectures") or [])]
        known = (name for name in names if name and hasattr(transformers, name))
        model_class = getattr(transformers, next(known, "AutoModelForMultimodalLM"))
        return model_class.from_pretrained(source, **options)

    def load_processor(self, source: str, **options: Any) -> Any:
        return transformers.AutoProcessor.from_pretrained(source, **options)

    def audio_part(self, audio: Audio) -> dict[str, Any]:
        return {"type": "audio", "audio": audio}

    def text_content(self, text: str) -> Any:
        """Return the content of a reply or a system message, in the form the template reads."""
        return [{"type": "text", "text": text}]

    def conversation(self, chat: Chat) -> ChatMessages:
        """Return transformers' chat format, with the audio and picture in the first message."""
        messages: ChatMessages = [
            {"role": "user", "content": [{"type": "text", "text": message.text}]}
            if message.role == "user"
            else {"role": "assistant", "content": self.text_content(message.text)}
            for message in chat.messages
        ]
        opening = messages[0]["content"]
        if chat.audio is not None:
            missing = max(0, round(self.shortest_clip_s * SAMPLE_RATE_HZ) - len(chat.audio))
            part = self.audio_part(np.pad(chat.audio, (0, missing)))
            opening.insert(0 if self.audio_first else 1, part)
        if chat.spectrogram is not None:
            opening.insert(0, {"type": "image", "image": Image.open(io.BytesIO(chat.spectrogram))})
        if chat.system is not None:
            messages.insert(0, {"role": "system", "content": self.text_content(chat.system)})
        return messages

    def encode(self, processor: Any, conversations: list[ChatMessages]) -> Any:
        """Return one batch of prompts, padded on the left, with their audio features."""
        return processor.apply_chat_template(
            conversations,
            tokenize=True,
            add_generation_prompt=True,
            return_dict=True,
            return_tensors="pt",
            # Outside text_kwargs, padding would reach the feature extractor too.
            processor_kwargs={"text_kwargs": {"padding": True, "padding_side": "left"}},
            **self.template_options,
        )

    def new_tokens(self, sequences: Any, prompt_width: int) -> Any:
        return sequences[:, prompt_width:]

    def forget_batch(self, model: Any) -> None:
        """Clear what the model itself remembers of its last batch, before a cache is reused."""


class NativeFamily(Family):
    """A family that is built into transformers and covered by the contract suite."""

    carries_cache = True
    # The benchmark's shortest clip, so that each of its clips reaches the model unchanged.
    shortest_clip_s = 0.1


def load_audio_only_processor(class_name: str, source: str, **options: Any) -> Any:
    """Load a processor without its image and video parts, which may need torchvision."""
    unused = "unused"  # None would have it loaded

    class AudioOnlyProcessor(getattr(transformers, class_name)):  # type: ignore[misc]
        def check_argument_for_proper_class(self, name: str, argument: Any) -> Any:
            if argument is not unused:
                return super().check_argument_for_proper_class(name, argument)

        def load_image_processor(self) -> None:
            self.image_processor = transformers.AutoImageProcessor.from_pretrained(
                source, **options
            )

    return AudioOnlyProcessor.from_pretrained(
        source, image_processor=unused, video_processor=unused, **options
    )
