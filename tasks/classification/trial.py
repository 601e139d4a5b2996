"""A trial: one model's answers on one set of segments, and what makes an answer right."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from uabench_hf.arrays import Ints
from uabench_hf.dataset_scripts.ships.label_map import LabelMap, shared_labels
from uabench_hf.errors import UABenchError, unknown_name


def _with_rest(mapped: Mapping[str, str], every: Iterable[str]) -> dict[str, str | None]:
    return {**mapped, **{name: None for name in every if name not in mapped}}


class Trial(BaseModel):
    """A run stores its trials, so that its scores follow from its folder alone."""

    model_config = ConfigDict(frozen=True)

    condition: str
    """Names its rows."""
    model: str = ""
    """Empty for the model that the run is named after."""
    source: str
    """The configs that the model was trained on."""
    target: str
    answers: dict[str, str | None]
    """For each of the model's classes, in order, the scored class that it means, if any."""
    labels: dict[str, str | None]
    """The same for each tested label. A segment without a scored class is not evaluated."""
    seed: int | None = None
    control: str | None = None
    adapts: bool = False
    """Whether the model first adapts to unlabelled audio of each tested site."""
    method: str | None = None
    """Of adaptation."""
    shots: int | None = None
    draw: int | None = None
    held_out: str | None = None
    """In an assessment: what its folds hold out."""

    @classmethod
    def within(cls, condition: str, name: str, classes: Sequence[str], **facts: Any) -> Self:
        """Return a trial on the model's own configs, where every class stands for itself."""
        itself: dict[str, str | None] = {each: each for each in classes}
        return cls(
            condition=condition, source=name, target=name, answers=itself, labels=itself, **facts
        )

    @classmethod
    def between(
        cls, model: str, source: LabelMap, target: LabelMap, mapping: str | LabelMap
    ) -> Self:
        """Return the trial of a model with the source's classes, on the target's.

        A label map, as the mapping, gives the target's labels the source's own classes.
        """
        answers, source_name = {each: each for each in source.classes}, source.title
        if labels := source.class_of(target.title):  # one of the configs that it was trained on
            source_name = target.title
        elif isinstance(mapping, LabelMap):
            labels = mapping.class_of(target.title)
        else:
            answers, labels = shared_labels(source, target, mapping)
        return cls(
            condition=f"{model} -> {target.title}",
            model=model,
            source=source_name,
            target=target.title,
            answers={name: answers.get(name) for name in source.classes},
            labels=_with_rest(labels, target.classes),
        )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def in_library(self) -> bool:
        return self.source == self.target

    @property
    def classes(self) -> list[str]:
        """The scored classes: those that both an answer and a label can mean."""
        known = set(self.answers.values())
        return [name for name in dict.fromkeys(self.labels.values()) if name and name in known]

    @property
    def mapped_answers(self) -> list[str]:
        classes = self.classes
        return [answer for answer, name in self.answers.items() if name in classes]

    @property
    def mapped_labels(self) -> list[str]:
        classes = self.classes
        return [label for label, name in self.labels.items() if name in classes]

    def check_shares_classes(self, at_least: int = 1) -> None:
        if len(shared := self.classes) < at_least:
            lack = f"share only {', '.join(shared)}" if shared else "have no shared classes"
            raise UABenchError(
                f"{self.source} and {self.target} {lack} under this mapping, and this needs "
                f"{at_least}. Choose another with --mapping: paper, wide, auto or a sheet."
            )

    def check_evaluable(self, labels: Iterable[str]) -> None:
        """Refuse a trial in which none of these labels can be scored."""
        self.check_shares_classes()
        if set(labels).isdisjoint(self.mapped_labels):
            raise UABenchError(
                f"There is nothing to score: no segment of {self.target} here is of a class that "
                f"it shares with {self.source} ({', '.join(self.classes)})."
            )

    def number_labels(self, labels: Sequence[str]) -> Ints:
        """Number labels by scored class. One past the last stands for "unmapped"."""
        return self._numbers(labels, self.target, self.labels)

    def number_answers(self, answers: Sequence[str]) -> Ints:
        return self._numbers(answers, self.source, self.answers)

    def _numbers(self, names: Sequence[str], whose: str, meaning: Mapping[str, str | None]) -> Ints:
        if unknown := set(names) - meaning.keys():
            raise unknown_name(f"class of {whose}", min(unknown), meaning)
        places: dict[str | None, int] = {name: at for at, name in enumerate(self.classes)}
        return np.array([places.get(meaning[name], len(places)) for name in names], dtype=np.int64)
