"""Whether a model still gives the replies that are stored under its name.

A name does not show a changed weights file, an edited module or another model behind a server. So
a few stored dialogues are asked again. An unchanged model may differ too, by sampling or because
another batch rounds differently. Where it does, it is asked several times more, and counts as
changed only if the stored replies stand out from its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError
from uabench_hf.model import Model
from uabench_hf.tasks.dialogue.conversation import (
    Conversation,
    is_out_of_memory,
    one_batch,
    take_turn,
)
from uabench_hf.tasks.dialogue.decoders.built_in import Decoder

DIALOGUES_ASKED_AGAIN = 16
CLIPS_CLASSIFIED_AGAIN = 256  # which costs little beside the fit, and shows a small change too
_FURTHER_BATCH_SIZES = (1, 3, 7)
_FALSE_ALARM_RATE = 0.001
# Rounding soon sends a long text another way, so only its start says anything of the model.
_COMPARED_CHARACTERS = 40

_Readings = list[list[str]]
"""For each dialogue, what each of its replies comes to."""


def _chance_of_standing_out(versions_by_reply: Iterable[Sequence[str]]) -> float:
    """Return the exact permutation p-value of the first versions disagreeing with the others."""
    odds: Floats = np.ones(1)
    observed = 0
    for versions in versions_by_reply:
        disagreements = [len(versions) - versions.count(each) for each in versions]
        odds = np.convolve(odds, np.bincount(disagreements) / len(versions))
        observed += disagreements[0]
    return float(odds[observed:].sum())


@dataclass
class Recheck:
    model: Model
    decoder: Decoder
    max_new_tokens: int
    batch_size: int

    def _readings(self, conversation: Conversation, replies: Sequence[str]) -> list[str]:
        choices = conversation.script.choices
        return [
            (self.decoder(reply, choices[at]) if at < len(choices) else None)
            or reply[:_COMPARED_CHARACTERS]
            for at, reply in enumerate(replies)
        ]

    def _ask_batch(self, stored: Sequence[Conversation]) -> _Readings:
        """Ask each turn with the stored history, so that one difference leads to no other."""
        replies: list[list[str]] = [[] for _ in stored]
        with one_batch(self.model):
            for turn in range(max(len(each.replies) for each in stored)):
                asked = {
                    at: replace(each, replies=each.replies[:turn])
                    for at, each in enumerate(stored)
                    if turn < len(each.replies)
                }
                take_turn(self.model, list(asked.values()), self.max_new_tokens)
                for at, conversation in asked.items():
                    replies[at].append(conversation.replies[-1])
        return list(map(self._readings, stored, replies))

    def _ask(self, stored: Sequence[Conversation], batch_size: int) -> _Readings:
        readings: _Readings = []
        for _, of_one_seed in groupby(stored, lambda each: each.seed):
            waiting = list(of_one_seed)
            while batch := waiting[: min(batch_size, self.batch_size)]:
                try:
                    readings += self._ask_batch(batch)
                    del waiting[: len(batch)]
                except Exception as error:
                    if not is_out_of_memory(error) or len(batch) == 1:
                        raise UABenchError(
                            "The model failed when it was asked some stored dialogues again, to "
                            f"see that it is unchanged. {type(error).__name__}: {error!s:.500}"
                        ) from error
                    self.batch_size = len(batch) // 2
        return readings

    def count_changed(self, stored: Sequence[Conversation]) -> int:
        """Return how many of the dialogues a changed model answers otherwise, or 0 if unchanged."""
        stored = sorted(stored, key=lambda each: (each.seed or 0, -len(each.audio)))
        before = [self._readings(each, each.replies) for each in stored]
        tries = [self._ask(stored, self.batch_size)]
        if tries[0] == before:
            return 0
        tries += [self._ask(stored, size) for size in _FURTHER_BATCH_SIZES]
        changed = sum(old != new for old, new in zip(before, tries[0], strict=True))
        if all(each == tries[0] for each in tries):
            # One near tie may have gone the other way in a batch that is not made again here.
            return changed if changed > 1 else 0
        by_reply = zip(*(chain.from_iterable(each) for each in (before, *tries)), strict=True)
        return changed if _chance_of_standing_out(by_reply) < _FALSE_ALARM_RATE else 0
