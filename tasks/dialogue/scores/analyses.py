"""The paper's analyses of a dialogue run, beyond the scores of `metrics.json`.

All are of the original condition, gated and invalid records count as wrong, and intervals
resample sources. A part of the records, such as a family, is resampled on its own.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.scoring.bootstrap import MIN_GROUPS, Estimate, estimate, number
from uabench_hf.scoring.measures import confusion, f1, precision, ratio, recall
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.protocol import OUTCOMES, Judgement
from uabench_hf.tasks.dialogue.scores.judged import (
    Judged,
    judged_conditions,
    leaf_totals,
    level_scores,
)
from uabench_hf.tasks.dialogue.scores.lexical import CATEGORIES, category
from uabench_hf.tasks.dialogue.scores.results import (
    AnalysedRun,
    Analyses,
    ClassScores,
    Confusion,
    Discordant,
    Estimates,
    LexicalRates,
    OutcomeRates,
    PartScores,
    SnrBin,
    Terciles,
)
from uabench_hf.tasks.dialogue.scores.scorer import (
    ORIGINAL,
    constant_totals,
    random_totals,
    reference_scores,
    score_dialogue_run,
)
from uabench_hf.taxonomy import L1_NAMES, L2_NAMES

INVALID, GATED = "invalid", "gated"
TERCILES = ("low", "middle", "high")
TERCILE_STRATA = {"active": "channel_gain_db", "passive": "tonal_ratio_db"}
SNR_BIN_DB = 5
_MOST_SNR_BINS = 24


def predicted_column(judgement: Judgement) -> str:
    """Return the predicted leaf, INVALID for a bad turn 2, or GATED if turn 2 was never asked."""
    return judgement.predicted_leaf or (INVALID if judgement.passed_gate else GATED)


def _level_summary(part: Judged) -> PartScores:
    return PartScores(
        n=len(part.rows),
        scores=part.resampled.estimates(),
        references=reference_scores(part.leaves, part.taxonomy),
    )


def by_family(judged: Judged) -> dict[str, PartScores]:
    return {family: _level_summary(judged.family(family)) for family in L2_NAMES}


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
            **_level_summary(judged.where(bins == at)),
        }
        for at in range(int(np.nanmin(bins)), int(np.nanmax(bins)) + 1)
    ]


def _if_enough_groups(score: Estimate, basis: Judged) -> Estimate:
    """Drop the interval of a score that rests on the records of too few sources."""
    if len(set(basis.groups)) < MIN_GROUPS:
        return Estimate(value=score["value"], low=None, high=None)
    return score


def by_class(judged: Judged) -> dict[str, ClassScores]:
    taxonomy = judged.taxonomy

    def class_scores(totals: Floats) -> dict[str, Floats]:
        return {
            f"{leaf} {score.__name__}": values
            for score in (precision, recall, f1)
            for leaf, values in zip(taxonomy.names, np.moveaxis(score(totals), -1, 0), strict=True)
        }

    scores = estimate(leaf_totals(judged.counts), judged.groups, class_scores)
    random_f1 = f1(leaf_totals(random_totals(judged.leaves, taxonomy)))
    constant_f1 = f1(leaf_totals(constant_totals(judged.leaves, taxonomy))).diagonal()
    classes = {}
    for at, leaf in enumerate(taxonomy.names):
        true = judged.where([name == leaf for name in judged.leaves])
        predicted = judged.where([each.predicted_leaf == leaf for each in judged.judgements])
        classes[leaf] = ClassScores(
            n=len(true.rows),
            precision=_if_enough_groups(scores[f"{leaf} precision"], predicted),
            recall=_if_enough_groups(scores[f"{leaf} recall"], true),
            f1=_if_enough_groups(scores[f"{leaf} f1"], true),
            random_f1=number(random_f1[at]),
            constant_f1=number(constant_f1[at]),
        )
    return classes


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
    part = judged.where(np.isin(judged.leaves, leaves) & ~np.isnan(judged.stratum(stratum)))
    values, part_leaves = part.stratum(stratum), np.array(part.leaves)
    member = np.zeros((len(values), len(TERCILES), len(leaves)))
    for at, leaf in enumerate(leaves):
        if len(own := np.flatnonzero(part_leaves == leaf)):
            cuts = np.quantile(values[own], [1 / 3, 2 / 3])
            member[own, np.searchsorted(cuts, values[own], side="left"), at] = 1
    cells = member.reshape(len(values), len(TERCILES) * len(leaves))

    def recalls(totals: Floats) -> dict[str, Floats]:
        per_cell = ratio(*np.split(totals, 2, axis=-1))
        low, middle, high = (third.mean(axis=-1) for third in np.split(per_cell, 3, axis=-1))
        return {"low": low, "middle": middle, "high": high, "high_minus_low": high - low}

    return {
        "stratum": stratum,
        "n": dict(zip(TERCILES, member.sum(axis=(0, 2)).astype(int).tolist(), strict=True)),
        "recall": estimate(np.hstack([cells * part.correct[:, None], cells]), part.groups, recalls),
        "references": {"random": 1 / len(L1_NAMES) / len(leaves), "constant": 1 / len(leaves)},
    }


def _rates(flags: Mapping[str, Sequence[bool]], groups: Sequence[str]) -> dict[str, Estimate]:
    """Return the share of the rows that have each flag."""
    counts = np.column_stack([np.ones(len(groups)), *flags.values()])
    return estimate(
        counts,
        groups,
        lambda totals: {
            name: ratio(totals[..., at], totals[..., 0]) for at, name in enumerate(flags, 1)
        },
    )


def outcome_rates(judged: Judged) -> OutcomeRates:
    """Return the share of each outcome, and what random choice and the best constant would get."""
    flags: dict[str, list[bool]] = {
        name: [each.outcome == name for each in judged.judgements] for name in OUTCOMES
    }
    commonest = int(np.argmax([judged.leaves.count(leaf) for leaf in judged.taxonomy.names]))
    references: dict[str, dict[str, float]] = {}
    for name, totals in (
        ("random", random_totals(judged.leaves, judged.taxonomy)),
        ("constant", constant_totals(judged.leaves, judged.taxonomy)[commonest]),
    ):
        scores = level_scores(totals)
        l1, l3 = float(scores["l1_accuracy"]), float(scores["l3_accuracy"])
        references[name] = dict(zip(OUTCOMES, (0.0, 1 - l1, 0.0, l1 - l3, l3), strict=True))
    return {"rates": _rates(flags, judged.groups), "references": references}


def lexical_estimates(judged: Judged) -> LexicalRates:
    part = judged.where([each.explanation is not None for each in judged.judgements])

    def rates(with_names: bool) -> Estimates:
        found = [
            category(each.explanation or "", each.predicted_leaf, with_names)
            for each in part.judgements
        ]
        flags = {kind: [each == kind for each in found] for kind in CATEGORIES}
        flags["contradiction"] = [each in ("term_stacking", "concept_confusion") for each in found]
        return _rates(flags, part.groups)

    return LexicalRates(n=len(part.rows), with_names=rates(True), without_names=rates(False))


def discordant(first: Judged, second: Judged) -> Discordant:
    """Count the paired records whose leaf only one side has right."""
    return {
        "only_first": int((first.correct & ~second.correct).sum()),
        "only_second": int((second.correct & ~first.correct).sum()),
    }


def analyse_run(run: RunFolder) -> AnalysedRun:
    """Return the result of `score_dialogue_run`, with every further analysis under "analyses"."""
    controls = judged_conditions(run)
    judged = controls.pop(ORIGINAL)
    analyses = Analyses(
        families=by_family(judged),
        outcomes=outcome_rates(judged),
        classes=by_class(judged),
        confusion=confusion_matrix(judged),
        terciles={l1: by_tercile(judged, l1) for l1 in L1_NAMES},
        snr=by_snr(judged),
        lexical=lexical_estimates(judged),
        discordant={name: discordant(judged, other) for name, other in controls.items()},
    )
    return {**run.once(score_dialogue_run), "analyses": analyses}
