"""Turning dialogues into tokens with a checkpoint's own processor, and tokens into replies."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.model import SAMPLE_RATE_HZ, Message, Reply
from uabench_hf.model_adapters.hf import Chat
from uabench_hf.model_adapters.hf.carried_cache import Tokens, shared_length
from uabench_hf.model_adapters.hf.family import Family

_THINKING_MARKERS = {"<think>", "</think>", "[THINK]", "[/THINK]", "<|channel>", "<channel|>"}


def unpadded(batch: Any) -> list[Tokens]:
    rows = zip(batch["input_ids"], batch["attention_mask"], strict=True)
    return [ids[mask == 1].tolist() for ids, mask in rows]


def append_tokens(batch: Any, rows: Sequence[Tokens]) -> None:
    """Add equally many text tokens to the end of each prompt."""
    batch["input_ids"] = torch.cat([batch["input_ids"], torch.tensor(rows, dtype=torch.long)], 1)
    for name, value in (("attention_mask", 1), ("mm_token_type_ids", 0), ("token_type_ids", 0)):
        if name in batch:
            batch[name] = torch.nn.functional.pad(batch[name], (0, len(rows[0])), value=value)


@dataclass(frozen=True)
class Opening:
    """How a prompt begins, up to the end of its audio, and how it begins with the audio left out.

    With it a later turn's prompt follows from text alone, so features are extracted only once.
    """

    with_audio: Tokens
    without_audio: Tokens

    @classmethod
    def of(cls, prompt: Tokens, text_prompt: Tokens) -> "Opening":
        tail = shared_length(prompt[::-1], text_prompt[::-1])
        return cls(prompt[: len(prompt) - tail], text_prompt[: len(text_prompt) - tail])

    def prompt(self, text_prompt: Tokens) -> Tokens | None:
        """Return the prompt with its audio tokens, or None if it opens in another way."""
        length = len(self.without_audio)
        if text_prompt[:length] != self.without_audio or len(text_prompt) == length:
            return None
        return self.with_audio + text_prompt[length:]


def audio_extractor(processor: Any) -> Any:
    return getattr(processor, "feature_extractor", getattr(processor, "audio_processor", None))


def _placeholder_id(owners: Sequence[Any], medium: str) -> int | None:
    names = (f"{medium}_token_id", f"{medium}_token_index")
    found = (getattr(owner, name, None) for owner in owners for name in names)
    return next((id_ for id_ in found if id_ is not None), None)


class Prompter:
    def __init__(self, family: Family, processor: Any, model: Any, may_think: bool = False) -> None:
        """With `may_think`, the special tokens that mark a thought stay in a reply."""
        self.family = family
        self.processor = processor
        self.tokenizer = tokenizer = processor.tokenizer
        tokenizer.padding_side = "left"

        own_stops = model.generation_config.eos_token_id
        stops = [*(own_stops if isinstance(own_stops, list) else [own_stops])]
        stops += [tokenizer.eos_token_id]
        stops += map(tokenizer.get_vocab().get, family.stop_tokens) if family.stop_tokens else []
        self.stop_ids: list[int] = sorted({stop for stop in stops if stop is not None})
        if not self.stop_ids:
            raise UABenchError("The checkpoint names no stop token, so no reply would end.")
        if tokenizer.pad_token_id is None:
            tokenizer.pad_token_id = self.stop_ids[0]

        markers = _THINKING_MARKERS & tokenizer.get_vocab().keys() if may_think else set()
        self._markers = {tokenizer.convert_tokens_to_ids(token): token for token in markers}
        controls = [token for token in tokenizer.all_special_tokens if token not in markers]
        self._control_tokens = re.compile("|".join(map(re.escape, controls)))
        owners = (model.config, processor, tokenizer)
        self.audio_token_id = _placeholder_id(owners, "audio")
        self._image_token_id = _placeholder_id(owners, "image")
        self.takes_audio = audio_extractor(processor) is not None

    @cached_property
    def takes_pictures(self) -> bool:
        if hasattr(self.processor, "load_image_processor"):
            try:
                self.processor.load_image_processor()
            except (OSError, ValueError, ImportError) as error:
                cause = " ".join(str(error).split())
                raise UABenchError(
                    f"Cannot load the model's image processor: {cause:.400}"
                ) from None
        return hasattr(self.processor, "image_processor")

    def set_image_options(self, options: Mapping[str, Any]) -> None:
        """Change the image processor's settings, such as whether it cuts a picture into tiles."""
        if not self.takes_pictures:
            raise UABenchError("This model takes no pictures, so it has no images_kwargs.")
        own = self.processor.image_processor
        known = own.valid_kwargs.__annotations__
        for name in options.keys() - known.keys():
            raise unknown_name("option of the image processor", name, known)
        self.processor.image_processor = type(own).from_dict(own.to_dict() | dict(options))

    @cached_property
    def takes_system_message(self) -> bool:
        """Whether one reaches a prompt that has audio. A template may refuse it, or drop it."""
        asked = [Message("user", "Q")]
        clip = np.zeros(SAMPLE_RATE_HZ, np.float32) if self.takes_audio else None
        try:
            first, second = (unpadded(self._encode([Chat(asked, clip, text)])) for text in "AB")
        except Exception:  # each template and tokenizer raises its own
            return False
        return first != second

    def letter_token(self, letter: str) -> int:
        tokens = self.tokenizer.encode(self.family.reply_prefix + letter, add_special_tokens=False)
        if len(tokens) != 1:
            raise UABenchError(
                f"The tokenizer writes {letter} as {len(tokens)} tokens, so it cannot be chosen "
                "by the likelihood of one."
            )
        return tokens[0]

    def encode(self, chats: Sequence[Chat]) -> Any:
        """Return a left-padded batch of prompts."""
        for chat in chats:
            if chat.system is not None and not self.takes_system_message:
                raise UABenchError("This model's chat template takes no system message.")
            if chat.audio is not None and not self.takes_audio:
                raise UABenchError("This model takes no audio, only pictures.")
            if chat.spectrogram and not self.takes_pictures:
                raise UABenchError("This model takes no pictures.")
        batch = self._encode(chats)
        prompts = unpadded(batch)
        for prompt, chat in zip(prompts, chats, strict=True):
            if chat.audio is not None and self.audio_token_id not in (None, *prompt):
                raise UABenchError(
                    f"The processor made no audio token of a {len(chat.audio) / SAMPLE_RATE_HZ:g} "
                    "s clip, so the model would not hear it. Its chat template may leave audio out."
                )
            if chat.spectrogram and self._image_token_id not in (None, *prompt):
                raise UABenchError("The chat template leaves the picture out of the prompt.")
        # A repetition penalty counts masked tokens too. Padding with a token that the prompt has
        # anyway keeps a reply independent of the batch.
        for ids, prompt in zip(batch["input_ids"], prompts, strict=True):
            if prompt[0] not in (self.audio_token_id, self._image_token_id):
                ids[: len(ids) - len(prompt)] = prompt[0]
        return batch

    def text_prompts(self, chats: Sequence[Chat]) -> list[Tokens]:
        """Return the prompts as they would be without audio or a picture."""
        return unpadded(self._encode([Chat(each.messages, system=each.system) for each in chats]))

    def _encode(self, chats: Sequence[Chat]) -> Any:
        cleaned = (
            replace(each, messages=list(map(self._without_controls, each.messages)))
            for each in chats
        )
        return self.family.encode(self.processor, list(map(self.family.conversation, cleaned)))

    def _without_controls(self, message: Message) -> Message:
        """Drop control tokens that a reply spells out: an audio placeholder would be a crash."""
        if message.role == "user":
            return message
        return Message(message.role, self._control_tokens.sub("", message.text))

    def decode(self, generated: Tokens) -> Reply:
        """Return the text before the first stop token, trimmed as by the paper's evaluator."""
        end = next((at for at, id_ in enumerate(generated) if id_ in self.stop_ids), None)
        pieces = [
            marker
            or self.tokenizer.decode(
                list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            for marker, tokens in groupby(generated[:end], self._markers.get)
        ]
        return Reply("".join(pieces).strip(), "cut" if end is None else "complete")
