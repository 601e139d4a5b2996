"""Choosing the most probable option letter at turns 1 and 2, in place of a written reply."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import TypeAdapter, ValidationError

from uabench_hf.errors import UABenchError
from uabench_hf.model import Dialogue, Model, Reply
from uabench_hf.tasks.dialogue.conversation import end_batch

NEGLIGIBLE_PROBABILITY = 1e-4
"""Below this for all letters together, the model was about to write something else."""

_LOG_PROBABILITIES = TypeAdapter(list[dict[str, float]])


@runtime_checkable
class _ScoresLetters(Model, Protocol):
    def letter_log_probabilities(self, dialogues: Sequence[Dialogue]) -> list[dict[str, float]]: ...


def _likeliest(log_probabilities: Mapping[str, float], letters: Sequence[str]) -> Reply:
    """Return the first of the likeliest letters, or no answer if all are negligible."""
    values = [log_probabilities.get(letter, math.nan) for letter in letters]
    if not all(value < math.inf for value in values):
        raise UABenchError(
            f"letter_log_probabilities() must give a number for each of {', '.join(letters)}, "
            f"not {log_probabilities!r:.80}."
        )
    excess = max(0.0, float(np.logaddexp.reduce(values)))  # rounding can make their sum exceed 1
    probabilities = {
        letter: math.exp(value - excess) for letter, value in zip(letters, values, strict=True)
    }
    if sum(probabilities.values()) < NEGLIGIBLE_PROBABILITY:
        return Reply("", "negligible", probabilities)
    return Reply(letters[values.index(max(values))], "complete", probabilities)


class ByLikelihood:
    """A model whose choices are read from its probabilities. It still writes the explanation."""

    def __init__(self, model: Model, name: str) -> None:
        if not isinstance(model, _ScoresLetters):
            raise UABenchError(
                f"{name} gives no probabilities of letters, so it cannot run with --choose "
                "likelihood. A model of your own needs letter_log_probabilities(dialogues)."
            )
        self._model = model

    def end_batch(self) -> None:
        end_batch(self._model)

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        if not dialogues[0].options:
            return self._model.reply(dialogues)
        returned = self._model.letter_log_probabilities(dialogues)
        try:
            scored = _LOG_PROBABILITIES.validate_python(returned)
        except ValidationError:
            scored = []
        if len(scored) != len(dialogues):
            raise UABenchError(
                "letter_log_probabilities() must return a dict from letter to number for each "
                f"dialogue, not {returned!r:.80}."
            )
        return [
            _likeliest(each, list(asked.options))
            for each, asked in zip(scored, dialogues, strict=True)
        ]
