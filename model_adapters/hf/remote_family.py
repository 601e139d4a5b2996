"""Families whose code lives in their own repositories and was written for transformers 4."""

import inspect
from typing import Any

import transformers
from accelerate import init_empty_weights

from uabench_hf.model_adapters.hf.family import ChatMessages, Family


class RemoteFamily(Family):
    model_class = "AutoModelForCausalLM"
    needs_remote_code = True
    stop_tokens = ("<|im_end|>",)

    def text_content(self, text: str) -> str:
        return text


def texts_and_clips(processor: Any, conversations: list[ChatMessages]) -> tuple[Any, list[Any]]:
    """Return what a processor takes when `apply_chat_template` cannot call it."""
    clips = [
        part["audio"]
        for chat in conversations
        for message in chat
        if message["role"] == "user"
        for part in message["content"]
        if part["type"] == "audio"
    ]
    return processor.apply_chat_template(conversations, add_generation_prompt=True), clips


def _rename_cache(_: Any, arguments: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if "cache" in keywords:
        keywords["past_key_values"] = keywords.pop("cache")
    return arguments, keywords


def pass_cache_by_its_old_name(model: Any) -> None:
    """`generate` now passes `cache`. Older code ignores that, and decodes without its context."""
    for module in model.modules():
        if isinstance(module, transformers.GenerationMixin):
            parameters = inspect.signature(module.forward).parameters
            if "past_key_values" in parameters and "cache" not in parameters:
                module.register_forward_pre_hook(_rename_cache, with_kwargs=True)


def restore_computed_buffers(model: Any) -> None:
    """Recompute the buffers that are not saved, such as a window or mel filters.

    transformers 5 loads them as uninitialised memory and leaves the rest to a hook that older code
    lacks. The model then runs without an error, and hears noise.
    """
    with init_empty_weights(include_buffers=False):
        rebuilt = type(model)(model.config)
    for name, buffer in model.named_non_persistent_buffers():
        buffer.copy_(rebuilt.get_buffer(name))
