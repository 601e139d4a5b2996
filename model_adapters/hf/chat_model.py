"""The generation loop that every family shares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import transformers

from uabench_hf.arrays import Floats
from uabench_hf.model import Dialogue
from uabench_hf.model_adapters.hf import Chat
from uabench_hf.model_adapters.hf.carried_cache import CarriedCache, padded_left
from uabench_hf.model_adapters.hf.decoding import ForcedTokens, Sampler
from uabench_hf.model_adapters.hf.prompts import Opening, Prompter, append_tokens, unpadded
from uabench_hf.model_adapters.options import SamplingOptions

_CACHE_PROBE_TEXT = "It is a steady tone"
_CACHE_PROBE_TOKENS = 4


@contextmanager
def logits_only_at(model: Any, pick: Callable[[torch.Tensor], torch.Tensor]) -> Iterator[None]:
    """Give the output layer only the hidden states that `pick` keeps.

    Qwen2-Audio and Qwen2.5-Omni otherwise score the whole vocabulary at every position.
    """
    head = model.get_output_embeddings()
    hook = head and head.register_forward_pre_hook(lambda _, inputs: (pick(inputs[0]),))
    try:
        yield
    finally:
        if hook:
            hook.remove()


@dataclass(frozen=True)
class _Carried:
    """Where one dialogue lies in the carried cache."""

    row: int
    dialogue: Dialogue
    opening: Opening

    def holds_clip_of(self, dialogue: Dialogue) -> bool:
        same_picture = dialogue.spectrogram == self.dialogue.spectrogram
        return same_picture and np.array_equal(dialogue.audio, self.dialogue.audio)


@dataclass(eq=False, repr=False)
class ChatModel:
    model: Any
    prompter: Prompter
    described: Mapping[str, Any]
    batch_size: int
    carry_cache: bool
    generation: Mapping[str, Any]
    sampling: SamplingOptions
    _cache: CarriedCache | None = None
    _carried: dict[str, _Carried] = field(default_factory=dict)

    def identity(self) -> dict[str, Any]:
        return dict(self.described)

    @property
    def takes_system_message(self) -> bool:
        return self.prompter.takes_system_message

    @property
    def takes_audio(self) -> bool:
        return self.prompter.takes_audio

    @property
    def takes_spectrogram(self) -> bool:
        return self.prompter.takes_pictures

    def end_batch(self) -> None:
        self._cache, self._carried = None, {}

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        if not dialogues:
            return []
        limit = max(dialogue.max_new_tokens for dialogue in dialogues)
        processors = []
        if temperature := self.sampling.temperature:
            seeds = list(map(self.sampling.seed_for, dialogues))
            processors.append(Sampler(temperature, seeds, self.sampling.top_p))
        rows, _ = self._generate(dialogues, max_new_tokens=limit, logits_processor=processors)
        return [
            self.prompter.decode(row[: dialogue.max_new_tokens])
            for row, dialogue in zip(rows, dialogues, strict=True)
        ]

    def next_token_logits(self, dialogues: Sequence[Dialogue]) -> Floats:
        """Return the scores of each reply's first token, by the very path that `reply` takes."""
        _, logits = self._generate(dialogues, max_new_tokens=1, output_logits=True)
        return logits[0].float().cpu().numpy()

    def letter_log_probabilities(self, dialogues: Sequence[Dialogue]) -> list[dict[str, float]]:
        """These are the model's own, before any penalty or temperature."""
        if not dialogues:
            return []
        rows = torch.from_numpy(self.next_token_logits(dialogues)).log_softmax(-1)
        return [
            {letter: row[self.prompter.letter_token(letter)].item() for letter in dialogue.options}
            for row, dialogue in zip(rows, dialogues, strict=True)
        ]

    @torch.inference_mode()
    def logits_with_and_without_cache(self, dialogue: Dialogue) -> tuple[Floats, Floats]:
        """Return (tokens, vocabulary) along a fixed reply: as generated, and each read afresh.

        `use_cache=False` would not do: transformers ignores it when it starts from embeddings.
        """
        tokens = self.prompter.tokenizer.encode(_CACHE_PROBE_TEXT, add_special_tokens=False)
        tokens = tokens[:_CACHE_PROBE_TOKENS]

        def logits(start: int, end: int) -> Any:
            batch = self.prompter.encode([Chat.of(dialogue)])
            append_tokens(batch, [tokens[:start]])
            output = self._continue(
                batch.to(self.model.device, dtype=self.model.dtype),
                max_new_tokens=end - start,
                logits_processor=[ForcedTokens(tokens[start:end])],
                output_logits=True,
            )
            return torch.cat(output.logits).float().cpu().numpy()

        with logits_only_at(self.model, lambda hidden: hidden[:, -1:]):
            afresh = np.concatenate([logits(at, at + 1) for at in range(len(tokens))])
            return logits(0, len(tokens)), afresh

    def _continue(self, inputs: Mapping[str, Any], **settings: Any) -> Any:
        return self.model.generate(
            **inputs,
            **self.generation,
            **settings,
            do_sample=False,
            num_beams=1,
            use_cache=True,
            eos_token_id=self.prompter.stop_ids,
            pad_token_id=self.prompter.tokenizer.pad_token_id,
            return_dict_in_generate=True,
        )

    @torch.inference_mode()
    def _generate(
        self, dialogues: Sequence[Dialogue], **settings: Any
    ) -> tuple[list[list[int]], Any]:
        cache, carried = self._cache, self._carried
        self.end_batch()  # an exception may leave the cache half moved
        with logits_only_at(self.model, lambda hidden: hidden[:, -1:]):
            continued = cache and self._continued_inputs(dialogues, cache, carried)
            del cache  # if it was of no use, its memory is needed now
            inputs, openings = continued or self._fresh_inputs(dialogues)
            output = self._continue(inputs, **settings)
        if openings:
            self._cache = CarriedCache.after(output, inputs["attention_mask"])
            self._carried = {
                dialogue.key: _Carried(row, dialogue, openings[row])
                for row, dialogue in enumerate(dialogues)
            }
        width = inputs["input_ids"].shape[1]
        return self.prompter.family.new_tokens(output.sequences, width).tolist(), output.logits

    def _fresh_inputs(self, dialogues: Sequence[Dialogue]) -> tuple[dict[str, Any], list[Opening]]:
        chats = list(map(Chat.of, dialogues))
        batch = self.prompter.encode(chats)
        carry: dict[str, Any] = {}
        openings = []
        has_pictures = any(chat.spectrogram for chat in chats)
        if self.carry_cache and (self.prompter.family.carries_pictures or not has_pictures):
            text_prompts = self.prompter.text_prompts(chats)
            openings = list(map(Opening.of, unpadded(batch), text_prompts))
            # Made without a config, a cache keeps every column, even in sliding-window layers.
            carry["cache"] = transformers.DynamicCache()
        return {**batch.to(self.model.device, dtype=self.model.dtype), **carry}, openings

    def _continued_inputs(
        self, dialogues: Sequence[Dialogue], cache: CarriedCache, carried: Mapping[str, _Carried]
    ) -> tuple[dict[str, Any], list[Opening]] | None:
        """Return inputs that need no audio, or None unless the cache holds all of every clip."""
        if not all(
            dialogue.key in carried and carried[dialogue.key].holds_clip_of(dialogue)
            for dialogue in dialogues
        ):
            return None
        entries = [carried[dialogue.key] for dialogue in dialogues]
        text_prompts = self.prompter.text_prompts(list(map(Chat.of, dialogues)))
        prompts = []
        for entry, text_prompt in zip(entries, text_prompts, strict=True):
            if (prompt := entry.opening.prompt(text_prompt)) is None:
                return None
            prompts.append(prompt)
        self.prompter.family.forget_batch(self.model)
        ids, mask = padded_left(prompts)
        inputs = {
            "input_ids": ids.to(self.model.device),
            "attention_mask": mask.to(self.model.device),
            "cache": cache.advance(self.model, [entry.row for entry in entries], prompts),
        }
        return inputs, [entry.opening for entry in entries]
