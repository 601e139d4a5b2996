"""Checkpoints of about a megabyte, with random weights, of each family built into transformers.

They run the real model and processor code. Their tokenizers, and most of their chat templates,
only imitate the published ones.
"""

import json
from pathlib import Path
from string import ascii_letters

import pytest

# Ten times the usual spread, so that audio moves the logits well above rounding error.
SPREAD = 0.2
QWEN_ENCODER = {
    "d_model": 32,
    "encoder_layers": 1,
    "encoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "initializer_range": SPREAD,
}
ENCODER = {
    "hidden_size": 40,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 160,
    "initializer_range": SPREAD,
}
QWEN_AUDIO_TOKENS = {
    "audio_token": "<|AUDIO|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
}


def byte_tokenizer(named, controls, **roles):
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({byte: id_ for id_, byte in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens([*controls, *named.values()])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, extra_special_tokens=named, **roles
    )


def chatml_tokenizer(named):
    controls = ["<|im_start|>", "<|im_end|>", "<|endoftext|>"]
    return byte_tokenizer(named, controls, eos_token="<|im_end|>", pad_token="<|endoftext|>")


def chat_template(opening, header, audio, footer, prompt, image=""):
    return (
        f"{opening}{{% for message in messages %}}{header}"
        "{% if message.content is string %}{{ message.content }}{% else %}"
        f"{{% for part in message.content %}}{{% if part.type == 'audio' %}}{audio}"
        f"{{% elif part.type == 'image' %}}{image}"
        "{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}"
        f"{footer}{{% endfor %}}{{% if add_generation_prompt %}}{prompt}{{% endif %}}"
    )


def chatml(audio, image=""):
    return chat_template(
        "<|im_start|>system\nListen.<|im_end|>\n",
        "<|im_start|>{{ message.role }}\n",
        audio,
        "<|im_end|>\n",
        "<|im_start|>assistant\n",
        image,
    )


def decoder(tokenizer, **changes):
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": SPREAD,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
        **changes,
    }


def _save_parts(folder, tokenizer, extractor, template, processor_class, **images):
    """Write a processor's files one by one: building it whole would need torchvision."""
    tokenizer.save_pretrained(folder)
    (folder / "chat_template.jinja").write_text(template)
    settings = json.loads(extractor.to_json_string()) | {"processor_class": processor_class}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings | images))


def _qwen2_audio(hf, folder, window_s=30):
    tokenizer = chatml_tokenizer(QWEN_AUDIO_TOKENS)
    extractor = hf.WhisperFeatureExtractor(feature_size=128, chunk_length=window_s)
    hf.Qwen2AudioProcessor(extractor, tokenizer).save_pretrained(folder)  # with its real template
    config = hf.Qwen2AudioConfig(
        audio_config=QWEN_ENCODER | {"max_source_positions": 50 * window_s},
        text_config=decoder(tokenizer, model_type="qwen2"),
        audio_token_index=tokenizer.audio_token_id,
    )
    return hf.Qwen2AudioForConditionalGeneration(config)


def _qwen_omni(hf, folder):
    vision = {
        "image_token": "<|IMAGE|>",
        "video_token": "<|VIDEO|>",
        "vision_bos_token": "<|vision_bos|>",
        "vision_eos_token": "<|vision_eos|>",
    }
    tokenizer = chatml_tokenizer(QWEN_AUDIO_TOKENS | vision)
    template = chatml(
        "<|audio_bos|><|AUDIO|><|audio_eos|>", "<|vision_bos|><|IMAGE|><|vision_eos|>"
    )
    extractor = hf.WhisperFeatureExtractor(feature_size=128, chunk_length=30)
    images = {
        "image_processor_type": "Qwen2VLImageProcessor",
        "min_pixels": 784,
        "max_pixels": 12544,
    }
    _save_parts(folder, tokenizer, extractor, template, "Qwen2_5OmniProcessor", **images)
    # The sections sum to half the size of a head.
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [2, 3, 3]}
    thinker = {
        "audio_config": QWEN_ENCODER | {"output_dim": 64},
        "vision_config": {
            "depth": 1,
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_heads": 2,
            "out_hidden_size": 64,
            "fullatt_block_indexes": [0],
        },
        "text_config": decoder(tokenizer, tie_word_embeddings=False, rope_parameters=rope),
        "audio_token_index": tokenizer.audio_token_id,
        "image_token_index": tokenizer.image_token_id,
        "video_token_index": tokenizer.video_token_id,
        "audio_start_token_id": tokenizer.audio_bos_token_id,
        "audio_end_token_id": tokenizer.audio_eos_token_id,
        "vision_start_token_id": tokenizer.vision_bos_token_id,
    }
    config = hf.Qwen2_5OmniConfig(thinker_config=thinker, enable_audio_output=False)
    return hf.Qwen2_5OmniForConditionalGeneration(config)


def _voxtral(hf, folder):
    import mistral_common
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    # mistral-common's own tokenizer, cut down to its bytes and given audio tokens.
    bundled = Path(mistral_common.__file__).parent / "data" / "tekken_240911.json"
    tekken = json.loads(bundled.read_bytes())
    names = {token["rank"]: token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS}
    names |= {24: "[AUDIO]", 25: "[BEGIN_AUDIO]", 34: "[TRANSCRIBE]"}
    sizes = {"num_vocab_tokens": 256, "default_vocab_size": 296, "default_num_special_tokens": 40}
    spectrogram = {"num_mel_bins": 128, "hop_length": 160, "window_size": 400}
    tiny = {
        "config": tekken["config"] | sizes | {"version": "v7"},
        "vocab": tekken["vocab"][:256],
        "special_tokens": [
            {"rank": rank, "token_str": names.get(rank, f"<SPECIAL_{rank}>"), "is_control": True}
            for rank in range(40)
        ],
        "audio": {
            "sampling_rate": 16000,
            "frame_rate": 12.5,
            "chunk_length_s": 30.0,
            "audio_encoding_config": spectrogram,
        },
    }
    (folder / "tekken.json").write_text(json.dumps(tiny))
    hf.WhisperFeatureExtractor(feature_size=128).save_pretrained(folder)
    tokenizer = hf.MistralCommonBackend.from_pretrained(str(folder))
    config = hf.VoxtralConfig(
        audio_config=ENCODER | {"model_type": "voxtral_encoder"},
        text_config=decoder(tokenizer, model_type="llama", head_dim=16),
        audio_token_id=24,
    )
    return hf.VoxtralForConditionalGeneration(config)


def _gemma(hf, folder, prefix, audio_config, prompt_ending, vision_config=None, **text_changes):
    named = {
        "audio_token": "<|audio|>",
        "boa_token": "<|audio>",
        "eoa_token": "<audio|>",
        "image_token": "<|image|>",
        "boi_token": "<|image>",
        "eoi_token": "<image|>",
        "video_token": "<|video|>",
    }
    controls = ["<pad>", "<bos>", "<eos>", "<|turn>", "<turn|>", "<|channel>", "<channel|>"]
    tokenizer = byte_tokenizer(
        named, controls, bos_token="<bos>", eos_token="<eos>", pad_token="<pad>"
    )
    header = "<|turn>{{ 'model' if message.role == 'assistant' else message.role }}\n"
    template = chat_template(
        "{{ bos_token }}",
        header,
        "<|audio|>",
        "<turn|>\n",
        "<|turn>model\n" + prompt_ending,
        "<|image|>",
    )
    extractor = getattr(hf, f"{prefix}AudioFeatureExtractor")()
    _save_parts(
        folder,
        tokenizer,
        extractor,
        template,
        f"{prefix}Processor",
        image_processor_type=f"{prefix}ImageProcessor",
        max_soft_tokens=70,
    )
    # A window shorter than a dialogue, so that a misplaced cache entry shows.
    attention = {
        "head_dim": 16,
        "global_head_dim": 32,
        "sliding_window": 48,
        "layer_types": ["sliding_attention", "full_attention"],
    }
    config = getattr(hf, f"{prefix}Config")(
        text_config=decoder(tokenizer, **attention | text_changes),
        audio_config=audio_config,
        vision_config=vision_config,
        initializer_range=SPREAD,
        eoa_token_index=tokenizer.eoa_token_id,
        **{f"{name}_id": getattr(tokenizer, f"{name}_id") for name in named if name != "eoa_token"},
    )
    return getattr(hf, f"{prefix}ForConditionalGeneration")(config)


def _gemma4(hf, folder):
    encoder = ENCODER | {"subsampling_conv_channels": [128, 8], "output_proj_dims": 32}
    del encoder["intermediate_size"]
    return _gemma(
        hf,
        folder,
        "Gemma4",
        encoder,
        prompt_ending="",
        vision_config=ENCODER
        | {"num_key_value_heads": 2, "head_dim": 20, "position_embedding_size": 64},
        # As in E2B: embeddings for each layer, and last layers that share earlier layers' cache.
        vocab_size_per_layer_input=270,
        hidden_size_per_layer_input=8,
        num_hidden_layers=4,
        num_kv_shared_layers=2,
        layer_types=["sliding_attention", "full_attention"] * 2,
    )


def _gemma4_unified(hf, folder):
    # History lacks this empty thought, so a later prompt is no plain extension of an earlier one.
    thought = "{% if not enable_thinking %}<|channel>thought\n<channel|>{% endif %}"
    return _gemma(hf, folder, "Gemma4Unified", {}, prompt_ending=thought)


def _flamingo(hf, folder, prefix, named):
    tokenizer = chatml_tokenizer(named)
    extractor = hf.WhisperFeatureExtractor(feature_size=128)
    processor = getattr(hf, f"{prefix}Processor")(extractor, tokenizer, chatml("<sound>"))
    processor.save_pretrained(folder)
    config = getattr(hf, f"{prefix}Config")(
        audio_config=ENCODER | {"model_type": "audioflamingo3_encoder"},
        text_config=decoder(tokenizer, model_type="qwen2"),
        **{f"{name}_id": getattr(tokenizer, f"{name}_id") for name in named},
    )
    return getattr(hf, f"{prefix}ForConditionalGeneration")(config)


def _audio_flamingo_next(hf, folder):
    marks = {"audio_bos_token": "<|sound_bos|>", "audio_eos_token": "<|sound_eos|>"}
    return _flamingo(hf, folder, "MusicFlamingo", {"audio_token": "<sound>"} | marks)


def _audio_flamingo_3(hf, folder):
    return _flamingo(hf, folder, "AudioFlamingo3", {"audio_token": "<sound>"})


def _idefics3(hf, folder):
    tokenizer = chatml_tokenizer({"image_token": "<image>"})
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    images = hf.Idefics3ImageProcessorPil(**sizes)
    processor = hf.Idefics3Processor(images, tokenizer, 4, chatml("", "<image>"))
    processor.save_pretrained(folder)
    config = hf.Idefics3Config(
        vision_config=ENCODER | {"image_size": 64, "patch_size": 16},
        text_config=decoder(tokenizer, model_type="llama"),
        image_token_id=tokenizer.image_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return hf.Idefics3ForConditionalGeneration(config)


NATIVE = {
    "qwen2-audio": _qwen2_audio,
    "qwen2.5-omni": _qwen_omni,
    "voxtral": _voxtral,
    "gemma-4": _gemma4,
    "gemma-4-unified": _gemma4_unified,
    "audio-flamingo-next": _audio_flamingo_next,
}
_BUILDERS = NATIVE | {"general": _audio_flamingo_3, "idefics3": _idefics3}


def write_checkpoint(family, folder, seed=0, **settings):
    """Write a checkpoint of a family in NATIVE, of "idefics3", or for the "general" adapter."""
    import torch
    import transformers

    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    _BUILDERS[family](transformers, folder, **settings).save_pretrained(folder)
    return folder


def write_letter_checkpoint(folder):
    """Write a tiny Qwen2-Audio that gives A or B to our two choices, and letters at turn 3.

    Which letters is up to its random weights, and so to the audio and the history.
    """
    import transformers

    write_checkpoint("qwen2-audio", folder, window_s=2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    asked = "alone.<|im_end|>\n<|im_start|>assistant\n"
    endings = [asked + letter + end for letter in "AB" for end in ("", "<|im_end|>")]
    allowed = tokenizer.encode(f"{ascii_letters}<|im_end|>")
    transformers.GenerationConfig(
        eos_token_id=tokenizer.eos_token_id,
        sequence_bias=[[tokenizer.encode(ending), 100.0] for ending in endings],
        suppress_tokens=sorted(set(range(len(tokenizer))) - set(allowed)),
    ).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def letter_checkpoint(tmp_path_factory):
    return write_letter_checkpoint(tmp_path_factory.mktemp("checkpoints") / "letters")


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    """A function from a family's name to its checkpoint's folder, which tests leave as it is."""
    root = tmp_path_factory.mktemp("checkpoints")
    return lambda name: (
        root / name if (root / name).exists() else write_checkpoint(name, root / name)
    )
