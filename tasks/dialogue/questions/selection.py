"""Which records each question is asked of, so that only listening can beat chance."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain

from uabench_hf.acoustics.draws import Draws
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.dialogue.questions.definition import Question, QuestionSet, Value, comparable
from uabench_hf.tasks.dialogue.questions.reading import perception
from uabench_hf.tasks.dialogue.questions.values import NamedValues, named_values
from uabench_hf.tasks.dialogue.records import Record, Records, from_each_in_turn
from uabench_hf.taxonomy import Taxonomy

_LENGTH_STEPS_PER_OCTAVE = 3
_LABEL_FIELDS = {"l1": "l1", "l2": "l2", "l3": "name"}


@dataclass(frozen=True, slots=True)
class AskedRecord(Record):
    """A record, with one question about it and the right answer."""

    question: Question
    answer: str

    @property
    def row_id(self) -> str:
        return f"{self.question.name}/{self.id}"

    @property
    def label(self) -> str:
        return self.answer


Round = Sequence[AskedRecord]
"""One record for each answer of a question."""


def answer_of(question: Question, values: NamedValues) -> str | None:
    """Return the right answer, or None for a record that the question is not asked of."""
    if not all(each.holds(values.get(each.name)) for each in question.where):
        return None
    if any(each.holds(values.get(each.name)) for each in question.unless):
        return None
    value = values.get(question.value)
    return next((each.text for each in question.options if each.holds(value)), None)


def _check_names(question: Question, examples: NamedValues, taxonomy: Taxonomy) -> None:
    """`examples` has a value under each name that any record has."""
    filters = [(each.name, each) for each in (*question.where, *question.unless)]
    for name, match in [*((question.value, each) for each in question.options), *filters]:
        if name not in examples:
            what = f"column or parameter in the question {question.name}:"
            raise unknown_name(what, name, sorted(examples))
        example = examples[name]
        if not match.values and example is not None and isinstance(comparable(example), str):
            raise UABenchError(
                f"The question {question.name} gives a range for {name}, which is not a number. "
                f"List its values instead, such as {example!r:.60}."
            )
        # A misspelt class would quietly leave its records out, or in.
        if name in _LABEL_FIELDS:
            labels = dict.fromkeys(getattr(leaf, _LABEL_FIELDS[name]) for leaf in taxonomy.leaves)
            for label in match.values:
                if comparable(label) not in map(comparable, labels):
                    raise unknown_name(f"{name} in the question {question.name}:", label, labels)


def _rounds(question: Question, asked: Sequence[AskedRecord]) -> list[Round]:
    """Group records of about one length, one for each answer. Those left over are not asked."""

    def place(record: Record) -> float:
        return Draws("question", question.name, record.id).uniform()

    by_length: dict[int, dict[str, list[AskedRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in sorted(asked, key=place):
        step = math.floor(_LENGTH_STEPS_PER_OCTAVE * math.log2(record.frames))
        by_length[0 if question.about_time else step][record.answer].append(record)
    rounds = (zip(*(own[a] for a in question.answers), strict=False) for own in by_length.values())
    return sorted(chain(*rounds), key=lambda each: Draws("round", each[0].row_id).uniform())


def _why_none(question: Question, asked: Sequence[AskedRecord], example: Value | None) -> str:
    answers = {record.answer for record in asked}
    if lacking := [each for each in question.answers if each not in answers]:
        known = (
            "It is always empty." if example is None else f"One of its values is {example!r:.60}."
        )
        return f"no record's {question.value} gives the answer {lacking[0]!r}. {known}"
    return "its answers share no clip length. If length is what it asks, add `about_time: true`."


def _record_values(config: StoredConfig, split: str, records: Records) -> Iterator[NamedValues]:
    for batch in config.table(split).drop_columns(["questions", "answers"]).to_batches(4096):
        yield from (named_values(cells, records.taxonomy) for cells in batch.to_pylist())


def rounds_of(
    questions: QuestionSet, config: StoredConfig, split: str, records: Records
) -> list[Round]:
    """Return all rounds, from each question in turn, so that any first few are balanced too.

    A built-in question that the config cannot answer is left out. A user's own is refused.
    """
    asked: dict[str, list[AskedRecord]] = defaultdict(list)
    examples: NamedValues = {}
    for record, values in zip(records.all, _record_values(config, split, records), strict=True):
        examples |= {name: each for name, each in values.items() if examples.get(name) is None}
        for question in questions.questions:
            if answer := answer_of(question, values):
                own = AskedRecord(**asdict(record), question=question, answer=answer)
                asked[question.name].append(own)
    by_question = [_rounds(question, asked[question.name]) for question in questions.questions]
    if questions != perception():
        for question, rounds in zip(questions.questions, by_question, strict=True):
            _check_names(question, examples, records.taxonomy)
            if not rounds:
                reason = _why_none(question, asked[question.name], examples[question.value])
                raise UABenchError(
                    f"The question {question.name} cannot be asked of the {split} split of "
                    f"{config.info.name}: {reason}"
                )
    if not any(by_question):
        raise UABenchError(
            f"{config.info.name} lacks the records or values that these questions need."
        )
    return from_each_in_turn(by_question)


def first_rounds(rounds: Sequence[Round], most: int | None) -> list[AskedRecord]:
    """Return the records of as many whole rounds as hold at most this many, and of at least one."""
    chosen: list[AskedRecord] = []
    for each in rounds:
        if chosen and most and len(chosen) + len(each) > most:
            break
        chosen += each
    return chosen
