"""What a dialogue run shows: whether it hears the category, and apart from that the leaf.

Leaf accuracy mixes the two. A model that hears only the category, and then guesses, doubles it. So
turn 2 is judged on the records whose category is right, against the best guess on those records.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import compress

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.model import outcome_of
from uabench_hf.scoring.intervals import rate
from uabench_hf.scoring.resampling import totals_by_group
from uabench_hf.scoring.significance import Tally, group_gains, paired_difference
from uabench_hf.scoring.verdict import Verdict, verdict, verdict_on_difference, without_test
from uabench_hf.tasks.dialogue.rows import ORIGINAL, replies_of
from uabench_hf.tasks.dialogue.scores.judged import Conditions, Judged
from uabench_hf.tasks.dialogue.scores.levels import L1_RIGHT, L3_RIGHT, RECORDS, leaf_support
from uabench_hf.tasks.dialogue.scores.references import best_guess
from uabench_hf.tasks.dialogue.scores.results import (
    DialogueVerdicts,
    LevelVerdicts,
    Mistake,
    ReplyCounts,
    Scores,
    TurnCounts,
)

UNIT = "source"


def count_replies(asked: int, unanswered: Iterable[str]) -> ReplyCounts:
    outcomes = Counter(map(outcome_of, unanswered))
    return ReplyCounts(
        asked=asked,
        cut=outcomes["cut"],
        negligible=outcomes["negligible"],
        unreadable=outcomes["complete"],
    )


def without_refusals(counts: ReplyCounts) -> ReplyCounts:
    """To refuse a control is to react to its audio, but a reply that was cut shows nothing."""
    return {**counts, "unreadable": 0}


def reply_counts(judged: Judged) -> TurnCounts:
    def of_turn(turn: int, asked: int) -> ReplyCounts:
        pairs = zip(judged.rows, judged.judgements, strict=True)
        invalid = (row for row, each in pairs if each.outcome == f"turn{turn}_invalid")
        return count_replies(asked, (replies_of(row)[turn - 1] for row in invalid))

    passed = sum(each.passed_gate for each in judged.judgements)
    return TurnCounts(turn1=of_turn(1, len(judged.rows)), turn2=of_turn(2, passed))


def is_mostly_unanswered(counts: ReplyCounts) -> bool:
    return 2 * (counts["cut"] + counts["negligible"] + counts["unreadable"]) > counts["asked"]


def commonest_mistake(judged: Judged) -> Mistake | None:
    mistakes = Counter(
        (each.leaf, each.predicted_leaf or each.predicted_l1 or "")
        for each in judged.judgements
        if each.outcome in ("turn1_wrong", "turn2_wrong")
    )
    if not mistakes:
        return None
    [((leaf, taken_for), count)] = mistakes.most_common(1)
    return Mistake(leaf=leaf, taken_for=taken_for, count=count, of=judged.leaves.count(leaf))


def _category_verdict(judged: Judged, constant: float) -> Verdict:
    records = judged.by_group[:, RECORDS]
    return verdict(
        judged.estimates["l1_accuracy"],
        constant,
        len(records),
        UNIT,
        perfect=rate(records, records),
        is_constant=len({each.predicted_l1 for each in judged.every_asking.judgements}) == 1,
    )


def _leaf_verdict(judged: Judged) -> Verdict:
    asked, right = judged.by_group[judged.by_group[:, L1_RIGHT] > 0][:, [L1_RIGHT, L3_RIGHT]].T
    support = judged.counts[:, L1_RIGHT] @ leaf_support(judged.counts)
    answers = {(each.predicted_l1, each.predicted_leaf) for each in judged.every_asking.judgements}
    leaves_by_category = Counter(l1 for l1, leaf in answers if leaf)
    found = verdict(
        rate(right, asked),
        best_guess(support, judged.taxonomy),
        len(asked),
        UNIT,
        perfect=rate(asked, asked),
        is_constant=set(leaves_by_category.values()) == {1},
    )
    return found if len(asked) else without_test(found, "its category is never right")


def _categories_among(judged: Judged, weights: Floats) -> set[str]:
    return {judged.taxonomy.leaf_named(leaf).l1 for leaf in compress(judged.leaves, weights > 0)}


def _leaf_gain_verdict(original: Judged, control: Judged, may_beat_guess: bool) -> Verdict:
    """Pair the records whose category is right both with the audio and with the control."""
    ours, theirs = original.counts, control.counts
    counts = [
        ours[:, L1_RIGHT] * theirs[:, L1_RIGHT],
        ours[:, L3_RIGHT] * theirs[:, L1_RIGHT],
        ours[:, L1_RIGHT] * theirs[:, L3_RIGHT],
    ]
    asked, right, right_without = np.hsplit(
        totals_by_group(np.column_stack(counts), original.membership), len(counts)
    )
    gain = paired_difference(group_gains([Tally(right, asked)], [Tally(right_without, asked)]))
    found = verdict_on_difference(gain, int(np.count_nonzero(asked)), UNIT)
    if not asked.any():
        return without_test(found, "no category is right both times")
    # What lets it beat a guess may lie wholly in a category that the control never gets right.
    unpaired = _categories_among(original, ours[:, L3_RIGHT]) - _categories_among(
        original, counts[0]
    )
    if unpaired and may_beat_guess and found["answer"] == "no":
        return without_test(found, f"no {min(unpaired)} record has the right category both times")
    return found


def _unless_unanswered(verdicts: LevelVerdicts, counts: TurnCounts, whose: str) -> LevelVerdicts:
    category, leaf = verdicts["category"], verdicts["leaf"]
    if is_mostly_unanswered(counts["turn1"]):
        reason = f"most {whose} were no answer at turn 1"
        category, leaf = without_test(category, reason), without_test(leaf, reason)
    elif is_mostly_unanswered(counts["turn2"]):
        leaf = without_test(leaf, f"most {whose} were no answer at turn 2")
    return LevelVerdicts(category=category, leaf=leaf)


def dialogue_verdicts(
    conditions: Conditions, scores: Scores, replies: dict[str, TurnCounts]
) -> DialogueVerdicts:
    original, own_replies = conditions[ORIGINAL], replies[ORIGINAL]
    constant = scores["references"]["constant"]["l1_accuracy"] or 0.0
    own = LevelVerdicts(
        category=_category_verdict(original, constant), leaf=_leaf_verdict(original)
    )
    controls = {}
    for name, differences in scores["differences"].items():
        gains = LevelVerdicts(
            category=verdict_on_difference(differences["l1_accuracy"], scores["groups"], UNIT),
            leaf=_leaf_gain_verdict(original, conditions[name], own["leaf"]["answer"] != "no"),
        )
        stopped = TurnCounts(
            turn1=without_refusals(replies[name]["turn1"]),
            turn2=without_refusals(replies[name]["turn2"]),
        )
        gains = _unless_unanswered(gains, stopped, f"replies on {name}")
        controls[name] = _unless_unanswered(gains, own_replies, "replies")
    return {**_unless_unanswered(own, own_replies, "replies"), "controls": controls}
