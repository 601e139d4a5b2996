"""The transfer scorer as an `evaluate` metric."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import datasets
import evaluate

from uabench_hf.dataset_scripts.ships.label_map import ClassNames, LabelMap
from uabench_hf.dataset_scripts.ships.mappings import DEFAULT_MAPPING
from uabench_hf.errors import UABenchError
from uabench_hf.store.dataset_folder import Location, open_folder
from uabench_hf.tasks.classification.rows import AnswerRow
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores.tested import Tested

DESCRIPTION = (
    "Scores a ship-noise classifier on another library's segments, in their shared label space. "
    "A prediction outside that space is an error."
)
INPUTS = """
Args:
    predictions: for each segment, a class of the source library, by name or number.
    references: for each segment, its class in the target library, by name or number.
    source, target: oceanship, qiandaoear22, vtuad, shipsear, deepship, or a config in the dataset
        folder. If they are the same, every class of that library is scored.
    mapping: "paper" (the default), "wide", "auto", or the path of a mapping sheet.
    data: the dataset folder, if not the default one.
Returns:
    accuracy, macro_f1, macro_f1_present, unmapped_rate: fractions of the evaluated segments.
    evaluated, coverage: how many segments are of a shared class, and their share of all.
    is_classification: false if one class alone is evaluated, so that a constant is perfect.
    chance, constant_macro_f1: what always naming the commonest evaluated class scores.
    random_accuracy, random_macro_f1: what guessing evenly among the shared classes scores.
    per_class: support, precision, recall and F1 of each shared class.
"""

_ESTIMATES = ("accuracy", "macro_f1", "macro_f1_present", "unmapped_rate")
_REFERENCES = ("chance", "constant_macro_f1", "random_accuracy", "random_macro_f1")


def _as_texts(values: Any, name: str) -> list[str]:
    if hasattr(values, "tolist"):  # an array or a tensor
        values = values.tolist()
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise UABenchError(f"{name} must be a list of classes, not {values!r:.60}.")
    texts = []
    for at, value in enumerate(values):
        if isinstance(value, bool) or not isinstance(value, str | Integral):
            raise UABenchError(f"{name}[{at}] is {value!r:.60}, not a class's name or number.")
        texts.append(str(value))
    return texts


class UABenchTransfer(evaluate.Metric):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # In memory there is no cache file, and so no lock for a failed compute to leave behind.
        options.setdefault("keep_in_memory", options.get("num_process", 1) == 1)
        super().__init__(*arguments, **options)

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": text})
        return evaluate.MetricInfo(DESCRIPTION, "", features, INPUTS)

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add segments. evaluate appends to this docstring, so there must be one."""
        answers, labels = _as_texts(predictions, "predictions"), _as_texts(references, "references")
        if not answers or len(answers) != len(labels):
            raise UABenchError(
                f"There are {len(answers)} predictions and {len(labels)} references. Give one of "
                "each for every segment."
            )
        super().add_batch(predictions=answers, references=labels)

    def add(self, *, prediction: Any = None, reference: Any = None, **plural: Any) -> None:
        """Add one segment."""
        one = {"predictions": prediction, "references": reference} | plural
        self.add_batch(**{name: [value] for name, value in one.items()})

    def _compute(
        self,
        predictions: list[str],
        references: list[str],
        source: str | None = None,
        target: str | None = None,
        mapping: str = DEFAULT_MAPPING,
        data: Location = None,
    ) -> dict[str, Any]:
        if source is None or target is None:
            raise UABenchError('Name both libraries, as in source="oceanship", target="shipsear".')
        ends = [LabelMap.of_library(name, open_folder(data)) for name in (source, target)]
        answers, labels = (ClassNames(end.title, end.classes) for end in ends)
        # One group for all: the metric is not told the recordings, so it gives no intervals.
        rows = [
            AnswerRow(
                id="",
                condition="",
                config="",
                group="",
                label=labels.resolve(label),
                predicted=answers.resolve(answer),
            )
            for answer, label in zip(predictions, references, strict=True)
        ]
        trial = Trial.between("model", ends[0], ends[1], str(mapping))
        scores: Mapping[str, Any] = Tested(trial, [rows]).trial_scores
        return {name: scores[name]["value"] for name in _ESTIMATES} | {
            name: scores[name]
            for name in ("evaluated", "coverage", "is_classification", *_REFERENCES, "per_class")
        }
