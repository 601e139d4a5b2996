"""Taking one batch of dialogues through a model, turn by turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral

from uabench_hf.arrays import Audio
from uabench_hf.defaults import MAX_NEW_TOKENS
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model import Dialogue, Model
from uabench_hf.tasks.dialogue.decoders.built_in import Decoder, strict
from uabench_hf.tasks.dialogue.protocol import Script, messages_for, next_turn

MAX_REPLY_CHARACTERS = 100_000
_DEFAULT_BATCH_SIZE = 16


@dataclass
class Conversation:
    script: Script
    audio: Audio
    key: str
    replies: list[str] = field(default_factory=list)
    seed: int | None = None
    spectrogram: bytes | None = None

    def dialogue(self, max_new_tokens: int = MAX_NEW_TOKENS) -> Dialogue:
        """Return what a model gets for the next turn."""
        return Dialogue(
            # A copy, so that a model that scales it in place hears the same clip at every turn.
            audio=self.audio.copy(),
            messages=messages_for(self.script, self.replies),
            turn=len(self.replies) + 1,
            options=dict(self.script.options[len(self.replies)]),
            max_new_tokens=max_new_tokens,
            key=self.key,
            system=self.script.system,
            seed=self.seed,
            spectrogram=self.spectrogram,
        )


def take_turn(
    model: Model, batch: Sequence[Conversation], max_new_tokens: int = MAX_NEW_TOKENS
) -> None:
    """Ask each conversation's next question, and add the model's replies."""
    replies: object = model.reply([each.dialogue(max_new_tokens) for each in batch])
    if not isinstance(replies, list | tuple) or not all(isinstance(r, str) for r in replies):
        raise UABenchError(f"reply() must return a list of strings, not {replies!r:.80}.")
    if len(replies) != len(batch):
        raise UABenchError(f"reply() returned {len(replies)} replies to {len(batch)} dialogues.")
    check_limit("A reply", max(map(len, replies)), MAX_REPLY_CHARACTERS, "characters")
    for conversation, reply in zip(batch, replies, strict=True):
        conversation.replies.append(reply)


def batch_size_of(model: Model, given: int | None = None) -> int:
    size = getattr(model, "batch_size", _DEFAULT_BATCH_SIZE) if given is None else given
    if not isinstance(size, Integral) or int(size) < 1:
        raise UABenchError(f"batch_size must be a whole number from 1, not {size!r}.")
    return int(size)


def is_out_of_memory(error: Exception) -> bool:
    # By name, so that a run without torch does not import it.
    by_type = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    text = str(error).lower()
    return by_type or "out of memory" in text or "can't allocate memory" in text


def end_batch(model: Model) -> None:
    if hasattr(model, "end_batch"):
        model.end_batch()


@contextmanager
def one_batch(model: Model) -> Iterator[None]:
    """Let the model free what it kept between turns, however the block ends."""
    try:
        yield
    finally:
        end_batch(model)


def converse(
    model: Model,
    batch: Sequence[Conversation],
    decoder: Decoder = strict,
    max_new_tokens: int = MAX_NEW_TOKENS,
) -> None:
    """Finish every conversation of the batch, dropping each as the gate closes on it."""
    with one_batch(model):
        while batch := [each for each in batch if next_turn(each.script, each.replies, decoder)]:
            take_turn(model, batch, max_new_tokens)
