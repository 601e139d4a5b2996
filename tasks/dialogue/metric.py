"""The dialogue scorer as an `evaluate` metric."""

from collections.abc import Iterable, Mapping
from typing import Any

import datasets
import evaluate

from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.model import outcome_of
from uabench_hf.scoring.resampling import group_numbers, totals_by_group
from uabench_hf.tasks.dialogue.conversation import MAX_REPLY_CHARACTERS
from uabench_hf.tasks.dialogue.decoders.built_in import decoder_named
from uabench_hf.tasks.dialogue.protocol import judge
from uabench_hf.tasks.dialogue.scores.levels import level_estimates, row_counts
from uabench_hf.tasks.dialogue.scores.scorer import (
    reference_scores,
    score_judgements,
)
from uabench_hf.taxonomy import L3_NAMES, LEAVES, UA_BENCH, leaf_named

DESCRIPTION = "Scores raw replies to UA-Bench's gated three-turn dialogue."
INPUTS = """
Args:
    predictions: for each record, the list of raw replies, as many as were asked; or a
        classifier's leaf, by its name or number, which answers turns 1 and 2.
    references: for each record, the leaf's name or its number in the l3 column.
    decoder: "strict", the paper's and the default, "lenient" or "final".
    groups: optional; for each record, its source_id.
Returns:
    l1_accuracy, l2_accuracy, l3_accuracy, l2_given_l1, l3_given_l2, l3_macro_f1: fractions, None
        where undefined.
    n, outcomes: the number of records, and of each of the five outcomes.
    lexical, lexical_without_names: rates among the lexical_n replies to turn 3.
    references: the six scores of random choice and of the best constant answer.
    intervals: only with groups. Each score's value, low and high, at 95%, from resampling whole
        groups. The ends are None under ten groups.
"""


def _as_list(values: Any, name: str, of: str) -> list[Any]:
    values = _plain(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise UABenchError(f"{name} must be a list of {of}, not {values!r:.60}.")
    return list(values)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value  # torch or NumPy


def _checked_replies(value: Any, name: str) -> list[str]:
    value = _plain(value)
    if isinstance(value, int):
        return UA_BENCH.letters(LEAVES[_checked_number(value, name)])
    if isinstance(value, str) and (leaf := UA_BENCH.find(value)):
        return UA_BENCH.letters(leaf)
    replies = _as_list(value, name, "replies, or a leaf's name or number")
    for reply in replies:
        if not isinstance(reply, str):
            fix = " For logits, pass their argmax." if isinstance(reply, float) else ""
            raise UABenchError(f"{name} holds {reply!r:.60}, but a reply must be a string.{fix}")
        check_limit(f"A reply in {name}", len(reply), MAX_REPLY_CHARACTERS, "characters")
    # evaluate keeps only a reply's text, and one that was cut must not be read as an answer.
    return [
        reply if outcome_of(reply) == "complete" or at >= 2 else ""
        for at, reply in enumerate(replies)
    ]


def _checked_number(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value < len(L3_NAMES):
        return value
    raise UABenchError(f"{name} is {value!r:.60}, and leaves are numbered from 0 to 12.")


def _checked_leaf(value: Any, name: str) -> str:
    if isinstance(value, str):
        return leaf_named(value).name
    return L3_NAMES[_checked_number(_plain(value), name)]


def _checked_groups(groups: Any, rows: int) -> list[str]:
    names = [_plain(each) for each in _as_list(groups, "groups", "source ids")]
    if len(names) != rows:
        raise UABenchError(f"There are {rows} predictions but {len(names)} groups.")
    for at, name in enumerate(names):
        if not isinstance(name, str | int):
            raise UABenchError(f"groups[{at}] is {name!r:.60}, not a string or a whole number.")
    return [str(name) for name in names]


class UABench(evaluate.Metric):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        if options.get("num_process", 1) == 1:
            options["keep_in_memory"] = True  # no cache file, so no lock left by a failed compute
        super().__init__(*arguments, **options)

    def _info(self) -> evaluate.MetricInfo:
        features = {
            "predictions": datasets.List(datasets.Value("string")),
            "references": datasets.Value("string"),
        }
        return evaluate.MetricInfo(
            description=DESCRIPTION,
            citation="",
            inputs_description=INPUTS,
            features=datasets.Features(features),
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add dialogues, checked first: evaluate would split a bare string into its letters."""
        dialogues = _as_list(predictions, "predictions", "lists of replies, or of leaves")
        leaves = _as_list(references, "references", "leaves")
        if len(dialogues) != len(leaves):
            raise UABenchError(
                f"There are {len(dialogues)} predictions but {len(leaves)} references."
            )
        if not dialogues:
            raise UABenchError("There are no predictions to score.")
        super().add_batch(
            predictions=[
                _checked_replies(each, f"predictions[{at}]") for at, each in enumerate(dialogues)
            ],
            references=[_checked_leaf(each, f"references[{at}]") for at, each in enumerate(leaves)],
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **plural: Any) -> None:
        """Add one dialogue. As in evaluate, `predictions` and `references` also name the two."""
        self.add_batch(
            predictions=[plural.get("predictions", prediction)],
            references=[plural.get("references", reference)],
        )

    def _compute(
        self,
        predictions: list[list[str]],
        references: list[str],
        decoder: str = "strict",
        groups: Any = None,
    ) -> dict[str, Any]:
        decode = decoder_named(decoder)
        judgements = []
        for at, (replies, leaf) in enumerate(zip(predictions, references, strict=True)):
            try:
                judgements.append(judge(replies, leaf, decoder=decode))
            except UABenchError as error:
                raise UABenchError(f"Cannot score predictions[{at}]: {error}.") from None
        scores = score_judgements(judgements) | {"references": reference_scores(references)}
        if groups is not None:
            names = _checked_groups(groups, len(judgements))
            by_group = totals_by_group(row_counts(judgements), group_numbers(names))
            scores["intervals"] = level_estimates(by_group)
        return scores
