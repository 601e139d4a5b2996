"""Assembling an audio chat model that a CPU can train, from Whisper's encoder and a small LM.

The parts load into Qwen2-Audio's classes, so the result is an ordinary checkpoint.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from pydantic import BaseModel, Field

from uabench_hf.arrays import Audio
from uabench_hf.console import progress
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ, Message
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.hf.loading import loading_errors
from uabench_hf.taxonomy import OPTION_LINE, options_in

MAX_START_CLIPS = 100_000
TRAINED_PARTS = ("multi_modal_projector.", "language_model.layers.", "language_model.norm.")

_LINE_TOKENS = 1000
# Lines and audio enter this many times as large as a word, so that they outlast the first layer.
_EMPHASIS = 10
_RIDGE = 1e-3
# The last norm was tuned to the last layer. After an early one its logits are wild.
_LOGIT_SCALE = 0.3
_ENCODER_FRAMES_PER_S = 50
_AUDIO_TOKENS = {
    "audio_token": "<|AUDIO|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
}
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}<|audio_bos|><|AUDIO|><|audio_eos|>"
    "{% endif %}{% endfor %}{% endif %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class SmallOptions(BaseModel):
    encoder: str = "openai/whisper-tiny"
    decoder: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    layers: int = Field(2, ge=1)
    """How many of the decoder's first layers to keep."""
    window_s: int = Field(2, ge=1, le=30)
    """It hears this much of the start of a clip."""
    start_clips: int = Field(1300, ge=1, le=MAX_START_CLIPS)
    """How many training dialogues decide the line tokens and the projector's start."""


def _parts(line: str) -> tuple[str, ...]:
    """Return an option's letter and text, or else the whole line."""
    return match.groups() if (match := OPTION_LINE.match(line)) else (line,)


def _meanings(texts: Iterable[str], tokenizer: Any, table: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return a vector for each text, from its words' embeddings. Rare words count most."""
    pieces = {text: tokenizer.encode(text, add_special_tokens=False) for text in texts}
    uses = Counter(piece for ids in pieces.values() for piece in set(ids))
    centred = table - table.mean(0)
    length = _EMPHASIS * centred.norm(dim=1).mean()
    sums = {
        text: torch.tensor([1 / uses[piece] for piece in ids]) @ centred[ids]
        for text, ids in pieces.items()
    }
    return {text: length * total / total.norm() for text, total in sums.items()}


def _right_options(messages: Sequence[Message]) -> list[str]:
    turns = zip(messages[::2], messages[1::2], strict=True)
    return [text for ask, say in turns if (text := options_in(ask.text).get(say.text))]


@torch.no_grad()
def _fit_projector(
    model: Any, extractor: Any, clips: Iterable[Audio], targets: Sequence[torch.Tensor]
) -> None:
    """Start the projector as the ridge regression from a clip's frames to its target."""
    tower, linear = model.model.audio_tower, model.model.multi_modal_projector.linear
    gram = torch.zeros(linear.in_features + 1, linear.in_features + 1, dtype=torch.float64)
    cross = gram.new_zeros(len(gram), linear.out_features)
    bar = progress(clips, "Fitting the projector", len(targets), "clip")
    for clip, target in zip(bar, targets, strict=True):
        features = extractor(clip, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt")
        heard = max(1, len(clip[: extractor.n_samples]) * _ENCODER_FRAMES_PER_S // SAMPLE_RATE_HZ)
        mask = (torch.arange(tower.max_source_positions) < heard)[None, None, None]
        frames = tower(features["input_features"], mask).last_hidden_state[0, : max(1, heard // 2)]
        frames = torch.nn.functional.pad(frames, (0, 1), value=1.0).double()
        gram += frames.T @ frames / len(frames)
        cross += torch.outer(frames.mean(0), target.double())
    ridge = _RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
    solution = torch.linalg.solve(gram + ridge, cross)
    linear.load_state_dict({"weight": solution[:-1].T, "bias": solution[-1]})


def _pretrained(auto_class: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    with loading_errors(checkpoint.source):
        return auto_class.from_pretrained(
            checkpoint.source, **checkpoint.revision, trust_remote_code=False, **options
        )


def assemble(
    folder: Path, options: SmallOptions, chats: Sequence[Sequence[Message]], clips: Iterable[Audio]
) -> None:
    """Write the model that training starts from, given some training dialogues and their clips.

    Two things bring it within reach of a CPU. Each line that recurs in the questions becomes one
    token, which cuts a dialogue to a third. And the projector starts by mapping a clip to the
    embeddings of its right options, so that what is left to learn is mainly to match the two.
    """
    encoder, decoder = Checkpoint.find(options.encoder), Checkpoint.find(options.decoder)
    if encoder.config().get("model_type") != "whisper":
        raise UABenchError(f"The encoder must be a Whisper checkpoint, and {encoder.name} is not.")
    weights = {"dtype": torch.float32, "use_safetensors": True}
    whisper = _pretrained(transformers.WhisperModel, encoder, **weights).encoder
    language = _pretrained(transformers.AutoModelForCausalLM, decoder, **weights)
    tokenizer = _pretrained(transformers.AutoTokenizer, decoder)
    if language.config.model_type != "llama" or tokenizer.eos_token != "<|im_end|>":
        raise UABenchError(f"The decoder must be a Llama that speaks ChatML, not {decoder.name}.")
    if options.layers > (available := language.config.num_hidden_layers):
        raise UABenchError(f"{decoder.name} has only {available} layers.")

    questions = (message.text for chat in chats for message in chat[::2])
    counts = Counter(line for question in questions for line in question.splitlines(keepends=True))
    lines = sorted(
        line
        for line, count in counts.most_common(_LINE_TOKENS)
        if count > 1 and line.strip() and len(tokenizer.tokenize(line)) > 1
    )
    table = language.get_input_embeddings().weight.detach()[: len(tokenizer)]
    head = language.get_output_embeddings().weight.detach()[: len(tokenizer)]
    texts = sorted({part for line in counts if line.strip() for part in _parts(line)})
    meaning = _meanings(texts, tokenizer, table)
    new_rows = [table.mean(0)] * len(_AUDIO_TOKENS)
    new_rows += [torch.stack([meaning[part] for part in _parts(line)]).sum(0) for line in lines]
    tokenizer.add_special_tokens({"extra_special_tokens": list(_AUDIO_TOKENS.values())})
    tokenizer.add_tokens(lines)

    frames = _ENCODER_FRAMES_PER_S * options.window_s
    shape = ("num_mel_bins", "d_model", "encoder_layers", "encoder_attention_heads")
    audio_config = {name: getattr(whisper.config, name) for name in (*shape, "encoder_ffn_dim")}
    text_changes = {
        "num_hidden_layers": options.layers,
        "vocab_size": len(tokenizer),
        "tie_word_embeddings": False,
        "_name_or_path": "",
    }
    model = transformers.Qwen2AudioForConditionalGeneration(
        transformers.Qwen2AudioConfig(
            audio_config=audio_config | {"max_source_positions": frames},
            text_config=language.config.to_dict() | text_changes,
            audio_token_index=tokenizer.convert_tokens_to_ids(_AUDIO_TOKENS["audio_token"]),
        )
    )
    model.model.audio_tower.load_state_dict(
        whisper.state_dict() | {"embed_positions.weight": whisper.embed_positions.weight[:frames]}
    )
    decoder_weights = language.model.state_dict()
    decoder_weights["embed_tokens.weight"] = torch.cat([table, torch.stack(new_rows)])
    decoder_weights["norm.weight"] = decoder_weights["norm.weight"] * _LOGIT_SCALE
    kept = model.model.language_model
    kept.load_state_dict({name: decoder_weights[name] for name in kept.state_dict()})
    unspoken = head.mean(0).expand(len(tokenizer) - len(head), -1)
    model.lm_head.load_state_dict({"weight": torch.cat([head, unspoken])})

    extractor = transformers.WhisperFeatureExtractor(
        feature_size=whisper.config.num_mel_bins, chunk_length=options.window_s
    )
    targets = [
        sum((meaning[text] for text in _right_options(chat)), torch.zeros_like(table[0]))
        for chat in chats
    ]
    _fit_projector(model.eval(), extractor, clips, targets)
    model.save_pretrained(folder)
    transformers.Qwen2AudioProcessor(extractor, tokenizer, _TEMPLATE).save_pretrained(folder)
