"""The one scorer of dialogues, behind runs, the metric, reports and the leaderboard."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.files import json_sha256
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.declaration import is_trained
from uabench_hf.tasks.dialogue.protocol import OUTCOMES, Judgement
from uabench_hf.tasks.dialogue.rows import ORIGINAL, checked_rows, finished_rows, flattened
from uabench_hf.tasks.dialogue.scores.judged import Conditions, judge_rows, judged_conditions
from uabench_hf.tasks.dialogue.scores.levels import L1_RIGHT, level_differences, row_counts
from uabench_hf.tasks.dialogue.scores.lexical import lexical_flags
from uabench_hf.tasks.dialogue.scores.references import level_values, references_for
from uabench_hf.tasks.dialogue.scores.results import (
    METRICS_FORMAT_VERSION,
    CategoryRecall,
    ConditionScores,
    Metrics,
    References,
    RunFacts,
    Scores,
    Values,
)
from uabench_hf.tasks.dialogue.scores.truthfulness import claim_scores
from uabench_hf.tasks.dialogue.scores.variations import score_variations
from uabench_hf.tasks.dialogue.scores.verdicts import (
    commonest_mistake,
    dialogue_verdicts,
    reply_counts,
)
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import L1_NAMES, UA_BENCH, Taxonomy


def _condition_scores(judgements: Sequence[Judgement], counts: Floats) -> ConditionScores:
    levels = level_values(counts.sum(axis=0))
    outcomes = Counter(judgement.outcome for judgement in judgements)
    explained = sum(judgement.explanation is not None for judgement in judgements)

    def lexical_rates(with_names: bool) -> Values:
        flags = lexical_flags(judgements, with_names)
        return {
            name: int(own.sum()) / explained if explained else None for name, own in flags.items()
        }

    return ConditionScores(
        l1_accuracy=levels["l1_accuracy"],
        l2_accuracy=levels["l2_accuracy"],
        l3_accuracy=levels["l3_accuracy"],
        l2_given_l1=levels["l2_given_l1"],
        l3_given_l2=levels["l3_given_l2"],
        l3_macro_f1=levels["l3_macro_f1"],
        n=len(judgements),
        outcomes={outcome: outcomes[outcome] for outcome in OUTCOMES},
        lexical=lexical_rates(with_names=True),
        lexical_without_names=lexical_rates(with_names=False),
        lexical_n=explained,
    )


def score_judgements(
    judgements: Sequence[Judgement], taxonomy: Taxonomy = UA_BENCH
) -> ConditionScores:
    return _condition_scores(judgements, row_counts(judgements, taxonomy))


def reference_scores(leaves: Sequence[str], taxonomy: Taxonomy = UA_BENCH) -> References:
    """Return the references' scores on records with these true leaves."""
    support = Counter(leaves)
    return references_for(np.array([support[name] for name in taxonomy.names], float), taxonomy)


def _category_recall(conditions: Conditions, l1: str) -> CategoryRecall:
    original = conditions[ORIGINAL]
    members = original.is_among(original.taxonomy.branch(l1))
    return CategoryRecall(
        n=int(members.sum()),
        groups=len(set(original.membership[members])),
        recall={
            name: judged.shares({l1: judged.counts[:, L1_RIGHT]}, members)[l1]
            for name, judged in conditions.items()
        },
    )


def score_conditions(conditions: Conditions) -> Scores:
    """Score every condition, with intervals and original-minus-control differences by source."""
    original = conditions[ORIGINAL]
    return Scores(
        n=len(original.rows),
        groups=len(original.by_group),
        conditions={
            name: _condition_scores(judged.judgements, judged.counts)
            for name, judged in conditions.items()
        },
        intervals={name: judged.estimates for name, judged in conditions.items()},
        differences={
            name: level_differences(original.by_group, judged.by_group)
            for name, judged in conditions.items()
            if name != ORIGINAL
        },
        references=reference_scores(original.leaves, original.taxonomy),
        categories={l1: _category_recall(conditions, l1) for l1 in L1_NAMES},
    )


def run_facts(run: RunFolder) -> RunFacts:
    info, settings = run.info, run.once(RunSettings.of)
    ids = dict.fromkeys(row["id"] for row in run.once(finished_rows)[ORIGINAL])
    return RunFacts(
        format_version=METRICS_FORMAT_VERSION,
        kind=info.kind,
        config=info.config,
        digest=info.digest,
        origin=info.origin,
        model=info.model_name,
        trained_on_benchmark=is_trained(info),
        partial=info.partial,
        protocol=settings.protocol.model_dump(mode="json"),
        standard=not settings.departures(),
        ids_sha256=json_sha256(sorted(ids)),
    )


def score_dialogue_run(run: RunFolder) -> Metrics:
    """Return the content of metrics.json."""
    conditions = run.once(judged_conditions)
    scores = score_conditions(conditions)
    replies = {name: reply_counts(judged.every_asking) for name, judged in conditions.items()}
    return {
        **run_facts(run),
        **scores,
        **score_variations(run.once(RunSettings.of), conditions),
        "replies": replies,
        "verdicts": dialogue_verdicts(conditions, scores, replies),
        "commonest_mistake": commonest_mistake(conditions[ORIGINAL]),
        "claims": claim_scores(run, conditions),
    }


def judged_rows(run: RunFolder) -> list[dict[str, object]]:
    """Return flat rows: each finished dialogue with how it was judged."""
    settings = RunSettings.of(run)
    flat_rows = []
    for row in checked_rows(run.rows()):
        found: dict[str, object] = {}
        if "error" not in row:
            (judgement,) = judge_rows([row], settings.versioned_decoder, settings.classes)
            found["outcome"] = judgement.outcome
            found["predicted_l1"] = judgement.predicted_l1
            found["predicted_leaf"] = judgement.predicted_leaf
        flat_rows.append(flattened(row, found))
    return flat_rows
