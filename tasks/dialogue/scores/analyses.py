"""The paper's analyses of a dialogue run, beyond the scores of `metrics.json`.

All are of the original condition, gated and invalid records count as wrong, and intervals
vary whole sources. A part of the records, such as a family, is taken on its own.
"""

import math

import numpy as np

from uabench_hf.arrays import Bools
from uabench_hf.scoring.intervals import rates, unpaired_difference, without_interval
from uabench_hf.scoring.labels import balanced_accuracy
from uabench_hf.scoring.measures import confusion, f1, hits_predicted_support, number
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.protocol import OUTCOMES, Judgement
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.judged import Judged, judged_conditions
from uabench_hf.tasks.dialogue.scores.levels import (
    accuracy_estimates,
    leaf_support,
    leaf_totals,
    level_scores,
)
from uabench_hf.tasks.dialogue.scores.lexical import lexical_flags
from uabench_hf.tasks.dialogue.scores.references import (
    constant_totals,
    random_totals,
    references_for,
)
from uabench_hf.tasks.dialogue.scores.results import (
    AnalysedRun,
    Analyses,
    Confusion,
    Discordant,
    LeafScores,
    LexicalRates,
    OutcomeRates,
    PartScores,
    SnrBin,
    Terciles,
)
from uabench_hf.tasks.dialogue.scores.scorer import score_dialogue_run
from uabench_hf.taxonomy import L1_NAMES, L2_NAMES

INVALID, GATED = "invalid", "gated"
TERCILES = ("low", "middle", "high")
TERCILE_STRATA = {"active": "channel_gain_db", "passive": "tonal_ratio_db"}
SNR_BIN_DB = 5
_MOST_SNR_BINS = 24


def predicted_column(judgement: Judgement) -> str:
    """Return the predicted leaf, INVALID for a bad turn 2, or GATED if turn 2 was never asked."""
    return judgement.predicted_leaf or (INVALID if judgement.passed_gate else GATED)


def _level_summary(judged: Judged, chosen: Bools) -> PartScores:
    by_group = judged.part_by_group(chosen)
    return PartScores(
        n=int(chosen.sum()),
        scores=accuracy_estimates(by_group),
        references=references_for(leaf_support(by_group.sum(axis=0)), judged.taxonomy),
    )


def by_family(judged: Judged) -> dict[str, PartScores]:
    return {family: _level_summary(judged, judged.in_family(family)) for family in L2_NAMES}


def by_snr(judged: Judged) -> list[SnrBin]:
    """Return bins from `low_db` up to but not including `high_db`; none if no row has an SNR."""
    snr_db = judged.stratum("snr_db")
    if np.isnan(snr_db).all():
        return []
    span_db = np.nanmax(snr_db) - np.nanmin(snr_db)
    width_db = SNR_BIN_DB * max(1, math.ceil(span_db / (SNR_BIN_DB * _MOST_SNR_BINS)))
    bins = np.floor(snr_db / width_db)
    return [
        {
            "low_db": at * width_db,
            "high_db": (at + 1) * width_db,
            **_level_summary(judged, bins == at),
        }
        for at in range(int(np.nanmin(bins)), int(np.nanmax(bins)) + 1)
    ]


def by_class(judged: Judged) -> dict[str, LeafScores]:
    taxonomy, leaves = judged.taxonomy, judged.taxonomy.names
    hits, predicted, true = hits_predicted_support(leaf_totals(judged.by_group))
    support = true.sum(axis=0)
    precision, recall = rates(leaves, hits, predicted), rates(leaves, hits, true)
    own_f1 = rates(leaves, 2 * hits, (predicted + true) * (support > 0))
    random_f1 = f1(leaf_totals(random_totals(support, taxonomy)))
    constant_f1 = f1(leaf_totals(constant_totals(support, taxonomy))).diagonal()
    return {
        leaf: LeafScores(
            n=round(support[at]),
            precision=precision[leaf],
            recall=recall[leaf],
            f1=own_f1[leaf],
            random_f1=number(random_f1[at]),
            constant_f1=number(constant_f1[at]),
        )
        for at, leaf in enumerate(leaves)
    }


def confusion_matrix(judged: Judged) -> Confusion:
    leaves = list(judged.taxonomy.names)
    columns = [*leaves, INVALID, GATED]
    truth = np.array([leaves.index(leaf) for leaf in judged.leaves])
    predicted = np.array([columns.index(predicted_column(each)) for each in judged.judgements])
    counts = confusion(truth, predicted, len(leaves), len(columns))
    return Confusion(rows=leaves, columns=columns, counts=counts.tolist())


def by_tercile(judged: Judged, l1: str) -> Terciles:
    """Return the mean of a branch's per-leaf recalls in each leaf's own thirds of its stratum.

    Low is up to and including the 1/3 quantile, and high is above the 2/3 one, so equal values stay
    together. A tercile in which any leaf has no record is not estimable.
    """
    stratum, leaves = TERCILE_STRATA[l1], judged.taxonomy.branch(l1)
    values, thirds = judged.stratum(stratum), np.full(len(judged.rows), -1)
    for leaf in leaves:
        if (own := judged.is_among([leaf]) & ~np.isnan(values)).any():
            cuts = np.quantile(values[own], [1 / 3, 2 / 3])
            thirds[own] = np.searchsorted(cuts, values[own], side="left")
    sizes, recall = {}, {}
    for at, name in enumerate(TERCILES):
        by_group = judged.part_by_group(thirds == at)
        sizes[name] = int((thirds == at).sum())
        if np.count_nonzero(leaf_support(by_group).sum(axis=0)) < len(leaves):
            recall[name] = without_interval(math.nan, "a leaf has no record there")
        else:
            recall[name] = balanced_accuracy(leaf_totals(by_group), judged.taxonomy.names)
    return {
        "stratum": stratum,
        "n": sizes,
        "recall": {**recall, "high_minus_low": unpaired_difference(recall["high"], recall["low"])},
        "references": {"random": 1 / len(L1_NAMES) / len(leaves), "constant": 1 / len(leaves)},
    }


def outcome_rates(judged: Judged) -> OutcomeRates:
    """Return the share of each outcome, and what random choice and the best constant would get."""
    outcomes = np.array([each.outcome for each in judged.judgements])
    flags: dict[str, Bools] = {name: outcomes == name for name in OUTCOMES}
    support = leaf_support(judged.by_group.sum(axis=0))
    references: dict[str, dict[str, float]] = {}
    for name, totals in (
        ("random", random_totals(support, judged.taxonomy)),
        ("constant", constant_totals(support, judged.taxonomy)[support.argmax()]),
    ):
        scores = level_scores(totals)
        l1, l3 = float(scores["l1_accuracy"]), float(scores["l3_accuracy"])
        references[name] = dict(zip(OUTCOMES, (0.0, 1 - l1, 0.0, l1 - l3, l3), strict=True))
    return {"rates": judged.shares(flags), "references": references}


def lexical_estimates(judged: Judged) -> LexicalRates:
    return LexicalRates(
        n=int(judged.explained.sum()),
        with_names=judged.shares(lexical_flags(judged.judgements, True), judged.explained),
        without_names=judged.shares(lexical_flags(judged.judgements, False), judged.explained),
    )


def discordant(first_right: Bools, second_right: Bools) -> Discordant:
    """Count the paired records whose leaf only one side has right."""
    return {
        "only_first": int((first_right & ~second_right).sum()),
        "only_second": int((second_right & ~first_right).sum()),
    }


def analyse_run(run: RunFolder) -> AnalysedRun:
    """Return the result of `score_dialogue_run`, with every further analysis under "analyses"."""
    controls = dict(run.once(judged_conditions))
    judged = controls.pop(ORIGINAL)
    analyses = Analyses(
        families=by_family(judged),
        outcomes=outcome_rates(judged),
        classes=by_class(judged),
        confusion=confusion_matrix(judged),
        terciles={l1: by_tercile(judged, l1) for l1 in L1_NAMES},
        snr=by_snr(judged),
        lexical=lexical_estimates(judged),
        discordant={
            name: discordant(judged.correct, other.correct) for name, other in controls.items()
        },
    )
    return {**run.once(score_dialogue_run), "analyses": analyses}
