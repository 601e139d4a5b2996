"""What answers that ignore the audio, or all of it but the category, score on the same records.

`support` is always how many records each leaf of the taxonomy has.
"""

from functools import lru_cache

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.scoring.measures import number
from uabench_hf.tasks.dialogue.protocol import judge
from uabench_hf.tasks.dialogue.scores.levels import level_scores, row_counts
from uabench_hf.tasks.dialogue.scores.results import References, Values
from uabench_hf.taxonomy import L1_NAMES, UA_BENCH, Taxonomy


def level_values(totals: Floats) -> Values:
    return {name: number(value) for name, value in level_scores(totals).items()}


@lru_cache(8)
def _counts_by_answer(taxonomy: Taxonomy) -> Floats:
    """Return (answered leaf, true leaf, columns) of `row_counts`."""
    judgements = (
        [judge(taxonomy.letters(answer), leaf, taxonomy=taxonomy) for leaf in taxonomy.names]
        for answer in taxonomy.leaves
    )
    return np.array([row_counts(each, taxonomy) for each in judgements])


def _is_in_category(taxonomy: Taxonomy) -> Floats:
    """Return (categories, leaves) of ones and zeros."""
    return np.array([[leaf.l1 == l1 for leaf in taxonomy.leaves] for l1 in L1_NAMES], dtype=float)


def constant_totals(support: Floats, taxonomy: Taxonomy = UA_BENCH) -> Floats:
    """Return (answers, columns): the totals of always naming each leaf."""
    return support @ _counts_by_answer(taxonomy)


def random_totals(support: Floats, taxonomy: Taxonomy = UA_BENCH) -> Floats:
    """Return the expected totals of choosing uniformly among the options at each turn."""
    odds = [1 / len(L1_NAMES) / len(taxonomy.branch(leaf.l1)) for leaf in taxonomy.leaves]
    return np.array(odds) @ constant_totals(support, taxonomy)


def _guess_totals(support: Floats, taxonomy: Taxonomy) -> Floats:
    """Return the totals of always knowing the category, and then naming its commonest leaf."""
    by_answer = _counts_by_answer(taxonomy)
    by_category = _is_in_category(taxonomy) * support
    return np.sum([own @ by_answer[own.argmax()] for own in by_category], axis=0)


def best_guess(support: Floats, taxonomy: Taxonomy = UA_BENCH) -> float:
    """Return the leaf accuracy of "right category, then a guess"."""
    return level_values(_guess_totals(support, taxonomy))["l3_accuracy"] or 0.0


def references_for(support: Floats, taxonomy: Taxonomy = UA_BENCH) -> References:
    """Return the scores of random choice, of each score's best constant answer, and of a guess."""
    constants = level_scores(constant_totals(support, taxonomy))
    return {
        "random": level_values(random_totals(support, taxonomy)),
        "constant": {name: number(np.fmax.reduce(values)) for name, values in constants.items()},
        "category_then_guess": level_values(_guess_totals(support, taxonomy)),
    }
