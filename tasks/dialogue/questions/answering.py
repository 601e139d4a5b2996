"""Classifiers as answerers of questions: by a measurement if they have one, else by a fit."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from pydantic import JsonValue

from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError
from uabench_hf.grouping import by_key
from uabench_hf.model import Classifier, Dialogue, Encoder, Examples
from uabench_hf.model_adapters.encoders.clips import LazyClips
from uabench_hf.model_adapters.encoders.measurements import Measurement
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.model_adapters.registry import as_classifier
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.dialogue.questions.definition import (
    AnswerOption,
    Question,
    comparable,
)
from uabench_hf.tasks.dialogue.questions.selection import answer_of
from uabench_hf.tasks.dialogue.questions.values import NamedValues, named_values
from uabench_hf.tasks.dialogue.training.clips import TrainingClips, clips_for
from uabench_hf.tasks.dialogue.training.fitting import fitted_copy
from uabench_hf.taxonomy import letter_of

_Answerer = Callable[[Sequence[Audio]], list[str]]


def _octaves_away(option: AnswerOption, value: float | bool) -> float:
    if option.holds(value):
        return 0
    ends = map(comparable, option.values) if option.values else option.span
    near = [end for end in ends if isinstance(end, float) and end > 0 and value > 0]
    return min((abs(math.log2(end / value)) for end in near), default=math.inf)


def _measured(question: Question, measure: Measurement, clips: Sequence[Audio]) -> list[str]:
    """Take the answer nearest to what is measured, and the first where nothing is heard."""
    return [
        question.options[0].text
        if value is None
        else min(question.options, key=partial(_octaves_away, value=value)).text
        for value in map(measure, clips)
    ]


def _predicted(classifier: Classifier, answers: Sequence[str], clips: Sequence[Audio]) -> list[str]:
    return [answers[at] for at in np.argmax(classifier.scores(clips), axis=1)]


def _labelled(
    question: Question, name: str, described: Callable[[], tuple[Examples, list[NamedValues]]]
) -> Examples:
    """Return as many training clips of each answer as the rarest has."""
    examples, values = described()
    positions = by_key(range(len(values)), lambda at: answer_of(question, values[at]))
    if lacking := [answer for answer in question.answers if answer not in positions]:
        raise UABenchError(
            f"A classifier cannot learn the question {question.name}: no training clip of {name} "
            f"has the answer {lacking[0]!r}."
        )
    count = min(len(positions[answer]) for answer in question.answers)
    # Spread evenly, since the clips come leaf by leaf.
    label_at = {
        positions[answer][step * len(positions[answer]) // count]: label
        for label, answer in enumerate(question.answers)
        for step in range(count)
    }
    chosen = sorted(label_at)
    return Examples(
        clips=LazyClips(examples.clips.__getitem__, chosen),
        labels=np.array([label_at[at] for at in chosen]),
        groups=[examples.groups[at] for at in chosen],
        classes=question.answers,
    )


@dataclass
class QuestionAnswerer:
    """It knows a question by its wording and options, as any model must."""

    answerers: Mapping[Question, _Answerer]
    described: dict[str, JsonValue]
    batch_size = 32

    def identity(self) -> dict[str, JsonValue]:
        return self.described

    def _question_in(self, dialogue: Dialogue) -> Question:
        text, answers = dialogue.messages[0].text, set(dialogue.options.values())
        fitting = (q for q in self.answerers if q.ask in text and set(q.answers) == answers)
        return max(fitting, key=lambda question: len(question.ask))

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        replies = {}
        for question, own in by_key(dialogues, self._question_in).items():
            answers = self.answerers[question]([each.audio for each in own])
            for dialogue, answer in zip(own, answers, strict=True):
                replies[dialogue] = letter_of(list(dialogue.options.values()).index(answer))
        return [replies[dialogue] for dialogue in dialogues]


def question_answerer(
    model: Classifier | Encoder,
    questions: Sequence[Question],
    config: StoredConfig,
    fit_on: str | None,
    seed: int | None,
) -> QuestionAnswerer:
    """Fit a copy of the model for each question whose value it cannot measure."""
    measurements: Mapping[str, Measurement] = getattr(model, "measurements", {})
    if (fit_on or seed is not None) and all(each.value in measurements for each in questions):
        raise UABenchError(
            "This model answers these questions by measuring. Nothing is fitted, so --fit-on and "
            "--seeds would change nothing."
        )
    identity = identity_of(as_classifier(model)) | {"trained_on_benchmark": False}
    clips = cache(partial(clips_for, config, fit_on))

    @cache
    def described() -> tuple[Examples, list[NamedValues]]:
        taxonomy = clips().taxonomy
        return clips().train(), [named_values(cells, taxonomy) for cells in clips().cells()]

    answerers: dict[Question, _Answerer] = {}
    fits: dict[str, JsonValue] = {}
    for question in questions:
        if question.value in measurements:
            answerers[question] = partial(_measured, question, measurements[question.value])
            continue
        name, key = clips().name, [clips().key, question.model_dump(mode="json")]
        own = TrainingClips(
            name, clips().taxonomy, key, partial(_labelled, question, name, described), list
        )
        classifier, fit = fitted_copy(model, own, seed)
        answerers[question] = partial(_predicted, classifier, classifier.card.classes)
        fits[question.name] = fit.pop("weights_sha256", None) or fit.pop("training_sha256")
        fit.pop("training_clips", None)
        identity = fit | {"fits_sha256": fits}
    return QuestionAnswerer(answerers, identity)
