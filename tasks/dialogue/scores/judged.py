"""A run's rows with their judgements."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from uabench_hf.arrays import Bools, Floats, Ints
from uabench_hf.errors import UABenchError
from uabench_hf.scoring.intervals import rates
from uabench_hf.scoring.resampling import group_numbers, totals_by_group
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.decoders.built_in import VERSIONED_DECODERS, strict
from uabench_hf.tasks.dialogue.protocol import Judgement, judge, standard_choices
from uabench_hf.tasks.dialogue.rows import (
    DialogueRow,
    Rows,
    finished_rows,
    replies_of,
)
from uabench_hf.tasks.dialogue.scores.levels import level_estimates, row_counts
from uabench_hf.tasks.dialogue.scores.results import Estimates
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import UA_BENCH, Taxonomy

_JUDGED_FIELDS = ("label", "replies", "outcomes", "choices", "decoded")


def _judge_row(row: DialogueRow, decoder: str, taxonomy: Taxonomy) -> Judgement:
    replies, choices = replies_of(row), row.get("choices")
    if choices is not None:
        expected = standard_choices(taxonomy.leaf_named(row["label"]).l1, taxonomy)
        if list(map(sorted, choices)) != list(map(sorted, expected)):
            raise UABenchError("its choices are damaged")
    if decoder in VERSIONED_DECODERS:
        return judge(replies, row["label"], choices, VERSIONED_DECODERS[decoder], taxonomy)
    letters = row.get("decoded", [])
    if len(letters) != len(replies[:2]):
        raise UABenchError("it lacks the letters that this decoder read")
    return judge(replies_of(row, [*letters, *replies[2:]]), row["label"], choices, strict, taxonomy)


def judge_rows(
    rows: Sequence[DialogueRow], decoder: str, taxonomy: Taxonomy = UA_BENCH
) -> list[Judgement]:
    """Judge by a built-in decoder or, given any other name, by the letters stored in the rows."""
    judgements = []
    known: dict[str, Judgement] = {}  # a sheet's rows repeat a few dialogues
    for row in rows:
        try:
            key = repr([row.get(field) for field in _JUDGED_FIELDS])
            if key not in known:
                known[key] = _judge_row(row, decoder, taxonomy)
            judgements.append(known[key])
        except UABenchError as error:
            name = decoder.partition("/")[0]  # without its version
            raise UABenchError(
                f"Cannot score {row['id']} with the {name} decoder: {error}. The decoder "
                f"decides which turns are asked, so make a run with --decoder {name}."
            ) from None
    return judgements


@dataclass(frozen=True)
class Judged:
    """The records of one condition: each one's first row, with its judgement."""

    rows: Sequence[DialogueRow]
    judgements: Sequence[Judgement]
    taxonomy: Taxonomy
    with_repeats: "Judged | None" = None
    """Every row, where records were asked again by other seeds or in other rotations."""

    @classmethod
    def of(
        cls, rows: Sequence[DialogueRow], decoder: str, taxonomy: Taxonomy = UA_BENCH
    ) -> "Judged":
        every = cls(rows, judge_rows(rows, decoder, taxonomy), taxonomy)
        firsts = every.where(["repeat" not in row for row in rows])
        return every if len(firsts.rows) == len(rows) else replace(firsts, with_repeats=every)

    def where(self, chosen: Sequence[bool]) -> "Judged":
        rows, judgements = compress(self.rows, chosen), compress(self.judgements, chosen)
        return Judged(list(rows), list(judgements), self.taxonomy)

    @property
    def every_asking(self) -> "Judged":
        return self.with_repeats or self

    def mean_by_record(self, values: Floats) -> Floats:
        """Average (rows, columns) over each record's rows, which lie together."""
        ids = np.array([row["id"] for row in self.rows])
        starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
        return np.add.reduceat(values, starts) / np.diff(starts, append=len(ids))[:, None]

    @cached_property
    def counts(self) -> Floats:
        """Each record's `row_counts`: their mean, if it was asked more than once."""
        if self.with_repeats:
            return self.with_repeats.mean_by_record(self.with_repeats.counts)
        return row_counts(self.judgements, self.taxonomy)

    @cached_property
    def membership(self) -> Ints:
        return group_numbers([row["group"] for row in self.rows])

    @cached_property
    def by_group(self) -> Floats:
        return totals_by_group(self.counts, self.membership)

    @cached_property
    def estimates(self) -> Estimates:
        return level_estimates(self.by_group, self.taxonomy)

    @cached_property
    def correct(self) -> Bools:
        return np.array([judgement.outcome == "correct" for judgement in self.judgements])

    @cached_property
    def explained(self) -> Bools:
        return np.array([each.explanation is not None for each in self.judgements])

    @cached_property
    def leaves(self) -> list[str]:
        return [judgement.leaf for judgement in self.judgements]

    def is_among(self, leaves: Collection[str]) -> Bools:
        return np.array([leaf in leaves for leaf in self.leaves], dtype=bool)

    def in_family(self, l2: str) -> Bools:
        return self.is_among({leaf.name for leaf in self.taxonomy.leaves if leaf.l2 == l2})

    def part_by_group(self, chosen: Bools, counts: Floats | None = None) -> Floats:
        """Return the totals of `counts`, by default `self.counts`, in the chosen rows' groups."""
        membership = np.unique(self.membership[chosen], return_inverse=True)[1]
        return totals_by_group((self.counts if counts is None else counts)[chosen], membership)

    def shares(
        self, flags: Mapping[str, Bools | Floats], counted: Bools | None = None
    ) -> Estimates:
        """Return the share of the counted rows, by default of all, that have each flag."""
        counted = np.ones(len(self.rows), bool) if counted is None else counted
        by_group = self.part_by_group(counted, np.column_stack([counted, *flags.values()]))
        return rates(list(flags), by_group[:, 1:], by_group[:, :1])

    def stratum(self, name: str) -> Floats:
        """Return each row's value, NaN where it has none."""
        values = np.array([row.get("strata", {}).get(name) for row in self.rows], dtype=float)
        return np.where(np.isfinite(values), values, np.nan)


Conditions = Mapping[str, Judged]
"""The original condition, then each control, all on the same records."""


def judged_by_condition(rows: Rows, decoder: str, taxonomy: Taxonomy) -> Conditions:
    return {name: Judged.of(members, decoder, taxonomy) for name, members in rows.items()}


def judged_conditions(run: RunFolder) -> Conditions:
    settings, rows = run.once(RunSettings.of), run.once(finished_rows)
    return judged_by_condition(rows, settings.versioned_decoder, settings.classes)
