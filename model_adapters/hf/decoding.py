"""Logits processors that steer `generate`, which itself always takes the highest score."""

from collections.abc import Sequence

import torch
import transformers


class Sampler(transformers.LogitsProcessor):
    """Samples each row with its own generator. `do_sample` has one for the whole batch.

    The highest score after adding Gumbel noise is a draw from the softmax.
    """

    def __init__(self, temperature: float, seeds: Sequence[int], top_p: float = 1.0) -> None:
        self._temperature = temperature
        self._seeds = seeds
        self._nucleus = transformers.TopPLogitsWarper(top_p) if top_p < 1 else None
        self._generators: list[torch.Generator] = []

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not self._generators:
            self._generators = [torch.Generator(scores.device).manual_seed(s) for s in self._seeds]
        if self._nucleus:
            kept = self._nucleus(input_ids, scores / self._temperature)
            scores = scores.masked_fill(kept.isneginf(), -torch.inf)
        noise = torch.empty_like(scores)
        for row, generator in zip(noise, self._generators, strict=True):
            row.exponential_(generator=generator)
        return scores - self._temperature * noise.clamp(min=torch.finfo(noise.dtype).tiny).log()


class ForcedTokens(transformers.LogitsProcessor):
    """Makes the reply these tokens."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self._tokens = iter(tokens)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        forced = torch.full_like(scores, -torch.inf)
        forced[:, next(self._tokens)] = 0
        return forced
