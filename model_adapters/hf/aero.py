"""Aero-1-Audio, which runs the code in its own repository."""

from collections.abc import Mapping
from typing import Any

import transformers
from transformers.dynamic_module_utils import get_class_from_dynamic_module
from transformers.models.qwen2_audio import modeling_qwen2_audio

from uabench_hf.arrays import Audio
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.hf.family import ChatMessages
from uabench_hf.model_adapters.hf.remote_family import RemoteFamily, texts_and_clips


def _step_inputs(model: Any, input_ids: Any, **kwargs: Any) -> dict[str, Any]:
    """Replace its own method, which finds the first step by an argument that no longer exists."""
    step = transformers.GenerationMixin.prepare_inputs_for_generation(model, input_ids, **kwargs)
    if not kwargs.get("is_first_iteration"):
        return {name: value for name, value in step.items() if not name.startswith("audio_")}
    return step


class Aero(RemoteFamily):
    name = "aero-1-audio"
    model_types = ("aero",)
    batch_size = 1

    def load_processor(self, source: str, **options: Any) -> Any:
        # Its code, first run here, imports this removed class. Only flash attention uses it.
        removed = "Qwen2AudioFlashAttention2"
        stand_in = type(removed, (modeling_qwen2_audio.Qwen2AudioAttention,), {})
        vars(modeling_qwen2_audio).setdefault(removed, stand_in)
        return super().load_processor(source, **options)

    def load_model(self, source: str, config: Mapping[str, Any], **options: Any) -> Any:
        model_class = get_class_from_dynamic_module(
            config["auto_map"]["AutoModelForCausalLM"], source, revision=options.get("revision")
        )
        model_class.tie_weights = transformers.PreTrainedModel.tie_weights  # now takes arguments
        model_class.prepare_inputs_for_generation = _step_inputs
        return model_class.from_pretrained(source, **options)

    def audio_part(self, audio: Audio) -> dict[str, Any]:
        return {"type": "audio", "audio_url": "clip", "audio": audio}

    def encode(self, processor: Any, conversations: list[ChatMessages]) -> Any:
        # Its processor takes the audio as `audios`, which apply_chat_template does not pass.
        texts, clips = texts_and_clips(processor, conversations)
        return processor(
            text=texts,
            audios=clips,
            sampling_rate=SAMPLE_RATE_HZ,
            text_kwargs={"padding": True},  # it gives its feature extractor a padding of its own
            return_tensors="pt",
        )
