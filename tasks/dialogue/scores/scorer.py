"""The one scorer of dialogues, behind runs, the metric, reports and the leaderboard.

Accuracies are over all records, so gated and invalid ones count as wrong. A conditional accuracy
is over the records whose parent level is right. Macro F1 is over the leaves that have records, each
F1 first rounded to four decimals as the paper's evaluator does. An undefined score is None.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.files import json_sha256
from uabench_hf.scoring.bootstrap import estimate, number
from uabench_hf.scoring.measures import ratio
from uabench_hf.store.run_folder import FORMAT_VERSION, RunFolder, RunInfo
from uabench_hf.tasks.dialogue.decoders.own import NamedDecoder
from uabench_hf.tasks.dialogue.protocol import OUTCOMES, Judgement, judge, standard_choices
from uabench_hf.tasks.dialogue.rows import ORIGINAL as ORIGINAL
from uabench_hf.tasks.dialogue.rows import DialogueRow, checked_rows
from uabench_hf.tasks.dialogue.scores.judged import (
    Conditions,
    judge_rows,
    judged_by_condition,
    level_scores,
    row_counts,
)
from uabench_hf.tasks.dialogue.scores.lexical import lexical_rates
from uabench_hf.tasks.dialogue.scores.results import (
    CategoryRecall,
    ConditionScores,
    Metrics,
    References,
    Scores,
    Values,
)
from uabench_hf.tasks.dialogue.settings import Protocol, RunSettings
from uabench_hf.taxonomy import L1_NAMES, UA_BENCH, Taxonomy

STANDARD_PROTOCOL = Protocol().model_dump()


def level_values(totals: Floats) -> Values:
    return {name: number(value) for name, value in level_scores(totals).items()}


def score_judgements(
    judgements: Sequence[Judgement], taxonomy: Taxonomy = UA_BENCH
) -> ConditionScores:
    levels = level_values(row_counts(judgements, taxonomy).sum(axis=0))
    outcomes = Counter(judgement.outcome for judgement in judgements)
    return ConditionScores(
        l1_accuracy=levels["l1_accuracy"],
        l2_accuracy=levels["l2_accuracy"],
        l3_accuracy=levels["l3_accuracy"],
        l2_given_l1=levels["l2_given_l1"],
        l3_given_l2=levels["l3_given_l2"],
        l3_macro_f1=levels["l3_macro_f1"],
        n=len(judgements),
        outcomes={outcome: outcomes[outcome] for outcome in OUTCOMES},
        lexical=lexical_rates(judgements),
        lexical_without_names=lexical_rates(judgements, with_names=False),
        lexical_n=sum(judgement.explanation is not None for judgement in judgements),
    )


def constant_totals(leaves: Sequence[str], taxonomy: Taxonomy = UA_BENCH) -> Floats:
    """Return (answers, columns): each constant answer's totals on rows with these true leaves."""
    support = Counter(leaves)
    totals = []
    for answer in taxonomy.leaves:
        replies = taxonomy.letters(answer)
        judgements = [judge(replies, leaf, taxonomy=taxonomy) for leaf in taxonomy.names]
        totals.append(
            np.array([support[leaf] for leaf in taxonomy.names]) @ row_counts(judgements, taxonomy)
        )
    return np.array(totals)


def random_totals(leaves: Sequence[str], taxonomy: Taxonomy = UA_BENCH) -> Floats:
    """Return the expected totals of choosing uniformly among the options at each turn."""
    odds = [1 / len(L1_NAMES) / len(taxonomy.branch(leaf.l1)) for leaf in taxonomy.leaves]
    return np.array(odds) @ constant_totals(leaves, taxonomy)


def reference_scores(leaves: Sequence[str], taxonomy: Taxonomy = UA_BENCH) -> References:
    """Return the scores of random choice and, for each score, of its best constant answer."""
    constants = level_scores(constant_totals(leaves, taxonomy))
    return {
        "random": level_values(random_totals(leaves, taxonomy)),
        "constant": {name: number(np.fmax.reduce(values)) for name, values in constants.items()},
    }


def with_letters(row: DialogueRow, decoder: NamedDecoder, taxonomy: Taxonomy) -> DialogueRow:
    """Add what a user's own decoder reads, so that the row can be scored without it."""
    if decoder.sha256 is None:
        return row
    l1 = taxonomy.leaf_named(row["label"]).l1
    choices = row.get("choices") or standard_choices(l1, taxonomy)
    return {**row, "decoded": decoder.letters(row["replies"], choices)}


def _category_recall(conditions: Conditions, l1: str) -> CategoryRecall:
    def recall(totals: Floats) -> dict[str, Floats]:
        return {"recall": ratio(totals[..., 1], totals[..., 0])}

    original = conditions[ORIGINAL]
    members = np.isin(original.leaves, original.taxonomy.branch(l1))
    groups = original.where(members).groups
    return CategoryRecall(
        n=len(groups),
        groups=len(set(groups)),
        recall={
            name: estimate(judged.counts[members, :2], groups, recall)["recall"]
            for name, judged in conditions.items()
        },
    )


def score_conditions(conditions: Conditions) -> Scores:
    """Score every condition, with intervals and original-minus-control differences by source."""
    original = conditions[ORIGINAL]
    return Scores(
        n=len(original.rows),
        groups=len(set(original.groups)),
        conditions={
            name: score_judgements(judged.judgements, judged.taxonomy)
            for name, judged in conditions.items()
        },
        intervals={name: judged.resampled.estimates() for name, judged in conditions.items()},
        differences={
            name: (original.resampled - judged.resampled).estimates()
            for name, judged in conditions.items()
            if name != ORIGINAL
        },
        references=reference_scores(original.leaves, original.taxonomy),
        categories={l1: _category_recall(conditions, l1) for l1 in L1_NAMES},
    )


def metrics_of(info: RunInfo, settings: RunSettings, conditions: Conditions) -> Metrics:
    return {
        "format_version": FORMAT_VERSION,
        "kind": info.kind,
        "config": info.config,
        "digest": info.digest,
        "origin": info.origin,
        "model": info.model_name,
        "trained_on_benchmark": bool(info.model.get("trained_on_benchmark")),
        "partial": info.partial,
        "protocol": settings.protocol.model_dump(mode="json"),
        "standard": not settings.departures(),
        "ids_sha256": json_sha256(sorted(row["id"] for row in conditions[ORIGINAL].rows)),
        **score_conditions(conditions),
    }


def score_dialogue_run(run: RunFolder, decoder: NamedDecoder | None = None) -> Metrics:
    """Return the content of metrics.json, by the run's own decoder unless given another."""
    settings = RunSettings.of(run)
    rows = checked_rows(run.complete_rows())
    if decoder:
        settings = settings.changed(decoder=decoder.name, decoder_sha256=decoder.sha256)
        rows = [with_letters(row, decoder, settings.classes) for row in rows]
    conditions = judged_by_condition(rows, settings.decoder, settings.classes)
    return metrics_of(run.info, settings, conditions)


def judged_rows(run: RunFolder) -> list[dict[str, object]]:
    """Return flat rows: each finished dialogue with how it was judged."""
    settings = RunSettings.of(run)
    flat_rows = []
    for row in checked_rows(run.rows()):
        flat: dict[str, object] = {key: value for key, value in row.items() if key != "strata"}
        if "error" not in row:
            (judgement,) = judge_rows([row], settings.decoder, settings.classes)
            flat["outcome"] = judgement.outcome
            flat["predicted_l1"] = judgement.predicted_l1
            flat["predicted_leaf"] = judgement.predicted_leaf
        flat_rows.append({**flat, **row.get("strata", {})})
    return flat_rows
