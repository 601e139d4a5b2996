"""MiDashengLM, which runs the code in its own repository."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, is_typeddict
from unittest.mock import patch

import torch

from uabench_hf.model_adapters.hf.family import ChatMessages
from uabench_hf.model_adapters.hf.remote_family import RemoteFamily, texts_and_clips


def _on_cpu(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def call(*arguments: Any, **keywords: Any) -> torch.Tensor:
        with torch.device("cpu"):
            return function(*arguments, **keywords)

    return call


class MiDashengLM(RemoteFamily):
    name = "midashenglm"
    model_types = ("midashenglm",)
    audio_first = False
    batch_size = 32

    def load_model(self, source: str, config: Mapping[str, Any], **options: Any) -> Any:
        from torchaudio import functional

        # transformers builds a model on the meta device, where torchaudio cannot make mel filters.
        with patch.object(functional, "melscale_fbanks", _on_cpu(functional.melscale_fbanks)):
            return super().load_model(source, config, **options)

    def load_processor(self, source: str, **options: Any) -> Any:
        processor = super().load_processor(source, **options)
        # Its class of keywords lacks total=False, so transformers 5 would demand every one.
        module = type(processor).__module__
        for value in vars(sys.modules[module]).values():
            if is_typeddict(value) and value.__module__ == module:
                value.__total__ = False
        return processor

    def encode(self, processor: Any, conversations: list[ChatMessages]) -> Any:
        # It passes the sampling rate on by itself, and apply_chat_template would add a second.
        texts, clips = texts_and_clips(processor, conversations)
        return processor(text=texts, audio=clips)

    def new_tokens(self, sequences: Any, prompt_width: int) -> Any:
        # It generates from embeddings, so the prompt is not in its output.
        return sequences
