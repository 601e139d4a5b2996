"""A set of questions, as a run stores it."""

import math
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from string import ascii_uppercase
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from uabench_hf.sheets import name_key

KIND = "questions"
"""Of the runs that ask them."""
MAX_QUESTIONS = 100

Value = int | float | str
"""What a record has under one name."""

_Text = Annotated[str, Field(min_length=1, max_length=2000)]
_TRUTH_WORDS = {"yes": "true", "no": "false"}


@lru_cache(4096, typed=True)
def comparable(value: Value) -> float | str:
    """Return a value in the form in which 2 equals "2.0", True "yes", and "LFM" "lfm"."""
    with suppress(ValueError):
        if math.isfinite(number := float(str(value))):
            return number
    key = name_key(str(value))
    return _TRUTH_WORDS.get(key, key)


class _Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ValueMatch(_Definition):
    """Some values or, without any, the numbers from `low` up to but not including `high`."""

    values: tuple[_Text, ...] = ()
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        low, high = self.span
        if low >= high:
            raise ValueError(f"nothing lies from {low:g} up to {high:g}. Give the lower end first.")
        return self

    @property
    def span(self) -> tuple[float, float]:
        low, high = self.low, self.high
        return -math.inf if low is None else low, math.inf if high is None else high

    def holds(self, value: Value | None) -> bool:
        if value is None:
            return False
        own, (low, high) = comparable(value), self.span
        if self.values:
            return own in map(comparable, self.values)
        return isinstance(own, float) and low <= own < high

    def overlaps(self, other: "ValueMatch") -> bool:
        if self.values or other.values:
            return any(map(other.holds, self.values)) or any(map(self.holds, other.values))
        return self.span[0] < other.span[1] and other.span[0] < self.span[1]


class AnswerOption(ValueMatch):
    text: _Text


class RecordFilter(ValueMatch):
    name: _Text


class Question(_Definition):
    name: Annotated[str, Field(pattern=r"^[\w -]{1,60}$")]
    ask: _Text
    value: _Text
    """The name of the value that decides the answer."""
    options: tuple[AnswerOption, ...]
    where: tuple[RecordFilter, ...] = ()
    """A record is asked only if all of these hold."""
    unless: tuple[RecordFilter, ...] = ()
    """And none of these."""
    about_time: bool = False
    """Otherwise every answer gets clips of the same lengths."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if not 2 <= len(self.options) <= len(ascii_uppercase):
            raise ValueError(
                f"a question needs 2 to {len(ascii_uppercase)} answers, and this has "
                f"{len(self.options)}."
            )
        for one, other in combinations(self.options, 2):
            if one.text.casefold() == other.text.casefold():
                raise ValueError(f"the answer {one.text!r} is given twice.")
            if one.overlaps(other):
                raise ValueError(
                    f"{one.text!r} and {other.text!r} overlap, so a clip could have both answers."
                )
        return self

    @property
    def answers(self) -> list[str]:
        return [option.text for option in self.options]


class QuestionSet(_Definition):
    questions: Annotated[tuple[Question, ...], Field(min_length=1, max_length=MAX_QUESTIONS)]

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for one, other in combinations(self.questions, 2):
            if name_key(one.name) == name_key(other.name):
                raise ValueError(f"the question {one.name} is given twice.")
        return self

    def named(self, name: str) -> Question:
        return next(question for question in self.questions if question.name == name)
