"""From a name and options to a model that is ready to answer."""

import copy
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import torch
import transformers
from pydantic import ConfigDict, Field, JsonValue
from safetensors import SafetensorError

from uabench_hf.console import warn
from uabench_hf.errors import UABenchError
from uabench_hf.files import json_sha256
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.hf.adapters import base_of, with_adapter
from uabench_hf.model_adapters.hf.aero import Aero
from uabench_hf.model_adapters.hf.audio_flamingo import AudioFlamingoNext
from uabench_hf.model_adapters.hf.chat_model import ChatModel
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.hf.family import Family
from uabench_hf.model_adapters.hf.gemma4 import Gemma4, Gemma4Unified
from uabench_hf.model_adapters.hf.idefics3 import Idefics3
from uabench_hf.model_adapters.hf.midashenglm import MiDashengLM
from uabench_hf.model_adapters.hf.placement import default_device_map, one_gpu_or_all
from uabench_hf.model_adapters.hf.prompts import Prompter, audio_extractor
from uabench_hf.model_adapters.hf.qwen2_audio import Qwen2Audio
from uabench_hf.model_adapters.hf.qwen_omni import QwenOmni
from uabench_hf.model_adapters.hf.remote_family import (
    pass_cache_by_its_old_name,
    restore_computed_buffers,
)
from uabench_hf.model_adapters.hf.voxtral import Voxtral
from uabench_hf.model_adapters.options import MAX_BATCH_SIZE, SamplingOptions, parse_options

FAMILIES = (
    Qwen2Audio(),
    QwenOmni(),
    Voxtral(),
    Gemma4(),
    Gemma4Unified(),
    AudioFlamingoNext(),
    MiDashengLM(),
    Aero(),
    Idefics3(),
)

_CPU_BATCH_SIZE = 16
_SET_BY_THE_PROTOCOL = {"messages", "add_generation_prompt"}


class HfOptions(SamplingOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    batch_size: int | None = Field(None, ge=1, le=MAX_BATCH_SIZE)
    carry_cache: bool | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    device_map: str | dict[str, int | str] | None = None
    attn_implementation: Literal["sdpa", "eager", "flash_attention_2"] | None = None
    repetition_penalty: float | None = Field(None, gt=0, allow_inf_nan=False)
    revision: str | None = None
    base: str | None = None
    chat_template_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    images_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    trained_on_benchmark: bool | None = None
    trust_remote_code: bool = False


def family_of(config: Mapping[str, Any]) -> Family:
    model_type = config.get("model_type")
    return next((family for family in FAMILIES if model_type in family.model_types), Family())


@contextmanager
def loading_errors(name: str) -> Iterator[None]:
    """Restate what transformers raises for missing, damaged or unsupported files."""
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield
    except UABenchError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise UABenchError(f"Cannot load {name}: {' '.join(str(error).split()):.600}") from None


def _with_template_options(
    family: Family, processor: Any, given: Mapping[str, JsonValue]
) -> Family:
    if not given:
        return family
    if type(family).encode is not Family.encode:
        raise UABenchError(f"The {family.name} adapter takes no chat_template_kwargs.")
    words = set(re.findall(r"\w+", str(processor.chat_template))) - _SET_BY_THE_PROTOCOL
    if unused := sorted(given.keys() - words):
        raise UABenchError(f"The chat template has no option {', '.join(unused)}.")
    changed = copy.copy(family)
    changed.template_options = {**family.template_options, **given}
    return changed


def _load_parts(
    checkpoint: Checkpoint, with_processor: Checkpoint, options: HfOptions
) -> tuple[Any, Prompter]:
    config = checkpoint.config()
    family = family_of(config)
    is_native = config.get("model_type") in transformers.CONFIG_MAPPING
    is_remote = family.needs_remote_code or ("auto_map" in config and not is_native)
    if is_remote and not options.trust_remote_code:
        raise UABenchError(
            f"{checkpoint.name} comes with its own Python code. Read that code and, if you trust "
            "it, pass --trust-remote-code."
        )
    if options.carry_cache and not family.carries_cache:
        raise UABenchError(f"The {family.name} adapter cannot carry the cache between turns.")

    trust = {"trust_remote_code": options.trust_remote_code}
    processor = family.load_processor(with_processor.source, **with_processor.revision, **trust)
    extractor, sees = audio_extractor(processor), hasattr(processor, "image_processor")
    if (extractor is None and not sees) or not hasattr(processor, "tokenizer"):
        raise UABenchError(
            f"{checkpoint.name} takes no audio and no picture: its processor is for other input."
        )
    if not isinstance(family, Voxtral) and not processor.chat_template:
        raise UABenchError(f"{checkpoint.name} has no chat template, so it cannot hold a dialogue.")
    if (rate_hz := getattr(extractor, "sampling_rate", SAMPLE_RATE_HZ)) != SAMPLE_RATE_HZ:
        raise UABenchError(
            f"{checkpoint.name} takes audio at {rate_hz} Hz, and hf: models get {SAMPLE_RATE_HZ} "
            "Hz. Write an adapter that resamples: see docs/models.md."
        )

    family = _with_template_options(family, processor, options.chat_template_kwargs)

    device_map = options.device_map or default_device_map()
    # The paper ran in bfloat16, which is many times slower than float32 on most CPUs.
    dtype = getattr(torch, options.dtype or ("float32" if device_map == "cpu" else "bfloat16"))
    model, report = family.load_model(
        checkpoint.source,
        config,
        **checkpoint.revision,
        **trust,
        dtype=dtype,
        device_map=one_gpu_or_all(checkpoint, dtype) if device_map == "auto" else device_map,
        attn_implementation=options.attn_implementation,
        use_safetensors=True,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise UABenchError(
            f"{checkpoint.name} lacks {len(missing)} of the model's weights, which would be left "
            f"random. The first is {missing[0]}."
        )
    if is_remote or model.is_remote_code():
        restore_computed_buffers(model)
        pass_cache_by_its_old_name(model)
    if {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()) and device_map != "cpu":
        warn(f"{checkpoint.name} is partly off the GPU, which is slow.")
    return model.eval(), Prompter(family, processor, model, bool(options.chat_template_kwargs))


def load_chat_model(name: str, given: Mapping[str, Any]) -> ChatModel:
    options = parse_options(HfOptions, given, "hf:")
    checkpoint = weights = Checkpoint.find(name, options.revision)
    training = checkpoint.training()
    if training and training.results is None:
        raise UABenchError(f"The training of {name} is unfinished. Run its command again.")
    if checkpoint.is_adapter:
        weights = base_of(checkpoint, options.base)
    elif options.base:
        raise UABenchError(f"{name} is a whole checkpoint and not an adapter, so it has no base.")
    is_tuned_here = bool(training or weights.training())
    if is_tuned_here and options.trained_on_benchmark is False:
        raise UABenchError(f"{name} was trained on the benchmark, by `uabench finetune`.")

    # Trainers save the processor beside an adapter, with the chat template that it learnt.
    has_processor = checkpoint.has("processor_config.json", "preprocessor_config.json")
    with loading_errors(name):
        model, prompter = _load_parts(weights, checkpoint if has_processor else weights, options)
        if weights is not checkpoint:
            model = with_adapter(model, checkpoint)

    if options.images_kwargs:
        prompter.set_image_options(options.images_kwargs)
    family = prompter.family
    generation = dict(family.generation)
    usual_penalty = generation.get("repetition_penalty", model.generation_config.repetition_penalty)
    protocol: dict[str, JsonValue] = {}
    if options.repetition_penalty not in (None, usual_penalty or 1.0):
        protocol["repetition_penalty"] = generation["repetition_penalty"] = (
            options.repetition_penalty
        )
    # A cache that is handed to `generate` cannot be combined with one that the checkpoint names.
    model.generation_config.cache_implementation = None
    carry_cache = family.carries_cache if options.carry_cache is None else options.carry_cache

    penalty = options.repetition_penalty or usual_penalty
    settings = {
        "family": family.name,
        "weights": checkpoint.fingerprint(),
        "dtype": str(model.dtype).removeprefix("torch."),
        "attention": model.config._attn_implementation,
        "carry_cache": carry_cache,
        "decoding": options.decoding() | {"repetition_penalty": penalty or 1.0},
    }
    if weights is not checkpoint and not training:  # our own record holds the base's fingerprint
        settings["base_weights"] = weights.fingerprint()
    if options.chat_template_kwargs:
        protocol["chat_template_kwargs"] = options.chat_template_kwargs
    if options.images_kwargs:
        protocol["images_kwargs"] = options.images_kwargs
    identity = {"name": checkpoint.name, **settings, "fingerprint": json_sha256(settings)}
    if checkpoint.commit:
        identity |= {"hub_id": checkpoint.source, "revision": checkpoint.commit}
    if protocol:
        identity["protocol"] = protocol
    if is_tuned_here or options.trained_on_benchmark is not None:
        identity["trained_on_benchmark"] = is_tuned_here or options.trained_on_benchmark

    most = _CPU_BATCH_SIZE if model.device.type == "cpu" else MAX_BATCH_SIZE
    batch_size = options.batch_size or min(family.batch_size, most)
    return ChatModel(model, prompter, identity, batch_size, carry_cache, generation, options)
