"""Rows with their judgements, and the counts that every score and interval is computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uabench_hf.arrays import Bools, Floats
from uabench_hf.errors import UABenchError
from uabench_hf.scoring.bootstrap import Resampled, resample
from uabench_hf.scoring.measures import class_counts, f1, mean_over_present, ratio
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.decoders.built_in import DECODERS, strict
from uabench_hf.tasks.dialogue.protocol import Judgement, judge, standard_choices
from uabench_hf.tasks.dialogue.rows import DialogueRow, checked_rows, replies_of, rows_by_condition
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import UA_BENCH, Taxonomy

_LEVEL_COLUMNS = 4


def row_counts(judgements: Sequence[Judgement], taxonomy: Taxonomy = UA_BENCH) -> Floats:
    """Return each row's counts: 1, L1 right, L2 right, L3 right, then its `class_counts`."""
    family_of = {leaf.name: leaf.l2 for leaf in taxonomy.leaves}
    number_of = {name: at for at, name in enumerate(taxonomy.names)}
    levels = [
        (
            True,
            row.passed_gate,
            row.predicted_leaf is not None and family_of[row.predicted_leaf] == family_of[row.leaf],
            row.outcome == "correct",
        )
        for row in judgements
    ]
    truth = np.array([number_of[row.leaf] for row in judgements])
    predicted = np.array(
        [number_of[row.predicted_leaf] if row.predicted_leaf else -1 for row in judgements]
    )
    by_level = np.array(levels, dtype=np.float64).reshape(-1, _LEVEL_COLUMNS)
    return np.hstack([by_level, class_counts(truth, predicted, len(number_of))])


def leaf_totals(totals: Floats) -> Floats:
    """Return the part of summed `row_counts` that `scoring.measures` reads."""
    return totals[..., _LEVEL_COLUMNS:]


def level_scores(totals: Floats) -> dict[str, Floats]:
    rows, l1, l2, l3 = np.moveaxis(totals[..., :_LEVEL_COLUMNS], -1, 0)
    return {
        "l1_accuracy": ratio(l1, rows),
        "l2_accuracy": ratio(l2, rows),
        "l3_accuracy": ratio(l3, rows),
        "l2_given_l1": ratio(l2, l1),
        "l3_given_l2": ratio(l3, l2),
        "l3_macro_f1": mean_over_present(f1(leaf_totals(totals)).round(4)),
    }


def _judge_row(row: DialogueRow, decoder: str, taxonomy: Taxonomy) -> Judgement:
    replies, choices = replies_of(row), row.get("choices")
    if choices is not None:
        expected = standard_choices(taxonomy.leaf_named(row["label"]).l1, taxonomy)
        if list(map(sorted, choices)) != list(map(sorted, expected)):
            raise UABenchError("its choices are damaged")
    if decoder in DECODERS:
        return judge(replies, row["label"], choices, DECODERS[decoder], taxonomy)
    letters = row.get("decoded", [])
    if len(letters) != len(replies[:2]):
        raise UABenchError("it lacks the letters that this decoder read")
    return judge(replies_of(row, [*letters, *replies[2:]]), row["label"], choices, strict, taxonomy)


def judge_rows(
    rows: Sequence[DialogueRow], decoder: str, taxonomy: Taxonomy = UA_BENCH
) -> list[Judgement]:
    """Judge by a built-in decoder or, given any other name, by the letters stored in the rows."""
    judgements = []
    for row in rows:
        try:
            judgements.append(_judge_row(row, decoder, taxonomy))
        except UABenchError as error:
            raise UABenchError(
                f"Cannot score {row['id']} with the {decoder} decoder: {error}. The decoder "
                f"decides which turns are asked, so make a run with --decoder {decoder}."
            ) from None
    return judgements


@dataclass(frozen=True)
class Judged:
    """The rows of one condition, with their judgements."""

    rows: Sequence[DialogueRow]
    judgements: Sequence[Judgement]
    taxonomy: Taxonomy

    @classmethod
    def of(
        cls, rows: Sequence[DialogueRow], decoder: str, taxonomy: Taxonomy = UA_BENCH
    ) -> "Judged":
        return cls(rows, judge_rows(rows, decoder, taxonomy), taxonomy)

    @cached_property
    def counts(self) -> Floats:
        return row_counts(self.judgements, self.taxonomy)

    @cached_property
    def resampled(self) -> Resampled:
        return resample(self.counts, self.groups, level_scores)

    @cached_property
    def correct(self) -> Bools:
        return np.array([judgement.outcome == "correct" for judgement in self.judgements])

    @property
    def groups(self) -> list[str]:
        return [row["group"] for row in self.rows]

    @property
    def leaves(self) -> list[str]:
        return [judgement.leaf for judgement in self.judgements]

    def where(self, chosen: Sequence[bool] | Bools) -> "Judged":
        positions = np.flatnonzero(chosen)
        return Judged(
            [self.rows[at] for at in positions],
            [self.judgements[at] for at in positions],
            self.taxonomy,
        )

    def family(self, l2: str) -> "Judged":
        return self.where([self.taxonomy.leaf_named(leaf).l2 == l2 for leaf in self.leaves])

    def stratum(self, name: str) -> Floats:
        """Return each row's value, NaN where it has none."""
        values = np.array([row.get("strata", {}).get(name) for row in self.rows], dtype=float)
        return np.where(np.isfinite(values), values, np.nan)


Conditions = Mapping[str, Judged]
"""The original condition, then each control, all on the same records."""


def judged_by_condition(
    rows: Sequence[DialogueRow], decoder: str, taxonomy: Taxonomy
) -> dict[str, Judged]:
    return {
        name: Judged.of(members, decoder, taxonomy)
        for name, members in rows_by_condition(rows).items()
    }


def judged_conditions(run: RunFolder) -> dict[str, Judged]:
    settings = RunSettings.of(run)
    rows = checked_rows(run.complete_rows())
    return judged_by_condition(rows, settings.decoder, settings.classes)
