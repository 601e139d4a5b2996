"""Idefics3 and the first SmolVLM, which take pictures and no audio."""

from uabench_hf.model_adapters.hf.family import NativeFamily


class Idefics3(NativeFamily):
    name = "idefics3"
    model_types = ("idefics3",)
    model_class = "Idefics3ForConditionalGeneration"
    reply_prefix = " "  # its prompt ends in "Assistant:"
