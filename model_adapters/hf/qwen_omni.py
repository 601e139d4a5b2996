"""Qwen2.5-Omni. Only the thinker is loaded: the talker turns its text into speech."""

from typing import Any

from uabench_hf.model_adapters.hf.family import NativeFamily, load_audio_only_processor


class QwenOmni(NativeFamily):
    name = "qwen2.5-omni"
    model_types = ("qwen2_5_omni", "qwen2_5_omni_thinker")
    model_class = "Qwen2_5OmniThinkerForConditionalGeneration"
    batch_size = 32
    carries_pictures = False  # a picture shifts the positions of all later tokens
    # The published generation config has no stop token, so every reply would run on.
    stop_tokens = ("<|im_end|>",)

    def load_processor(self, source: str, **options: Any) -> Any:
        return load_audio_only_processor("Qwen2_5OmniProcessor", source, **options)

    def forget_batch(self, model: Any) -> None:
        # It keeps a position offset for each row of the last batch. Only images need one.
        model.model.rope_deltas = model.model.rope_deltas.new_zeros(1, 1)
