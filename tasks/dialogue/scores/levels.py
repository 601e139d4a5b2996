"""The scores of each level of the dialogue, from counts that sum over records.

Accuracies are over all records, so gated and invalid ones count as wrong. A conditional accuracy
is over the records whose parent level is right. Macro F1 is over the leaves that have records, each
F1 first rounded to four decimals as the paper's evaluator does.
"""

from collections.abc import Sequence

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.scoring.intervals import Estimate, rates
from uabench_hf.scoring.labels import class_means, class_tallies
from uabench_hf.scoring.measures import (
    class_counts,
    f1,
    hits_predicted_support,
    mean_over_present,
    ratio,
)
from uabench_hf.scoring.significance import (
    Difference,
    GroupGains,
    Tally,
    group_gains,
    paired_difference,
)
from uabench_hf.tasks.dialogue.protocol import Judgement
from uabench_hf.taxonomy import UA_BENCH, Taxonomy

RECORDS, L1_RIGHT, L2_RIGHT, L3_RIGHT = _LEVEL_COLUMNS = range(4)
"""The first columns of `row_counts`."""

_ACCURACIES = {
    "l1_accuracy": (L1_RIGHT, RECORDS),
    "l2_accuracy": (L2_RIGHT, RECORDS),
    "l3_accuracy": (L3_RIGHT, RECORDS),
    "l2_given_l1": (L2_RIGHT, L1_RIGHT),
    "l3_given_l2": (L3_RIGHT, L2_RIGHT),
}
"""Each one's column of hits, and of trials."""
MACRO_F1 = "l3_macro_f1"


def row_counts(judgements: Sequence[Judgement], taxonomy: Taxonomy = UA_BENCH) -> Floats:
    """Return each row's counts: 1, L1 right, L2 right, L3 right, then its `class_counts`."""
    number_of = {name: at for at, name in enumerate(taxonomy.names)}
    truth = np.array([number_of[each.leaf] for each in judgements], dtype=int)
    predicted = np.array([number_of.get(each.predicted_leaf or "", -1) for each in judgements], int)
    families = np.array([*(leaf.l2 for leaf in taxonomy.leaves), "none"])
    return np.column_stack(
        [
            np.ones(len(truth)),
            [each.passed_gate for each in judgements],
            families[truth] == families[predicted],
            truth == predicted,
            class_counts(truth, predicted, len(number_of)),
        ]
    )


def leaf_totals(totals: Floats) -> Floats:
    """Return the part of summed `row_counts` that `scoring.measures` reads."""
    return totals[..., len(_LEVEL_COLUMNS) :]


def leaf_support(totals: Floats) -> Floats:
    """Return how many records each leaf has, from summed `row_counts`."""
    return hits_predicted_support(leaf_totals(totals))[2]


def _macro_f1(by_leaf: Floats) -> Floats:
    return mean_over_present(f1(by_leaf).round(4))


def level_scores(totals: Floats) -> dict[str, Floats]:
    accuracies = {
        name: ratio(totals[..., hits], totals[..., trials])
        for name, (hits, trials) in _ACCURACIES.items()
    }
    return {**accuracies, MACRO_F1: _macro_f1(leaf_totals(totals))}


def accuracy_estimates(by_group: Floats) -> dict[str, Estimate]:
    """Return every score but macro F1 with its interval, from each source's `row_counts`."""
    hits, trials = np.transpose(list(_ACCURACIES.values()))
    return rates(list(_ACCURACIES), by_group[:, hits], by_group[:, trials])


def level_estimates(by_group: Floats, taxonomy: Taxonomy = UA_BENCH) -> dict[str, Estimate]:
    macro_f1 = class_means(leaf_totals(by_group), taxonomy.names, {MACRO_F1: _macro_f1})
    return accuracy_estimates(by_group) | macro_f1


def _tallies(by_group: Floats) -> dict[str, Tally]:
    accuracies = {
        name: Tally(by_group[:, [hits]], by_group[:, [trials]])
        for name, (hits, trials) in _ACCURACIES.items()
    }
    return {**accuracies, MACRO_F1: class_tallies(leaf_totals(by_group))["macro_f1_present"]}


def level_gains(first: Floats, second: Floats) -> dict[str, GroupGains]:
    """Split each score's difference among the sources, from both sides' totals by source."""
    ours, theirs = _tallies(first), _tallies(second)
    gains = {name: group_gains([ours[name]], [theirs[name]]) for name in ours}
    # One source moves an F1 by less than its rounding, so the gains are of unrounded scores.
    rounded = [_macro_f1(leaf_totals(each.sum(axis=0))) for each in (first, second)]
    return {**gains, MACRO_F1: gains[MACRO_F1].summing_to(float(rounded[0] - rounded[1]))}


def level_differences(first: Floats, second: Floats) -> dict[str, Difference]:
    return {name: paired_difference(each) for name, each in level_gains(first, second).items()}
