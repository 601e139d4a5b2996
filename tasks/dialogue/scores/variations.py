"""The scores that --seeds, --rotate-options and --no-gate add to a run, for each condition."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np

from uabench_hf.scoring.intervals import rate
from uabench_hf.scoring.resampling import totals_by_group
from uabench_hf.tasks.dialogue.rows import DialogueRow
from uabench_hf.tasks.dialogue.scores.judged import Conditions, Judged
from uabench_hf.tasks.dialogue.scores.references import level_values
from uabench_hf.tasks.dialogue.scores.results import (
    LetterBias,
    LetterUse,
    SpreadOverDraws,
    UngatedAccuracy,
    Variations,
)
from uabench_hf.tasks.dialogue.settings import DialogueProtocol
from uabench_hf.taxonomy import L1_NAMES, letter_of


def _draw_of(row: DialogueRow) -> str:
    return f"epoch {row['epoch']}" if "epoch" in row else f"seed {row.get('seed')}"


def _if_defined(
    statistic: Callable[[list[float]], float], values: Sequence[float | None]
) -> float | None:
    return None if None in values else statistic([value or 0.0 for value in values])


def spread_over_draws(judged: Judged) -> SpreadOverDraws:
    every = judged.every_asking
    names = list(map(_draw_of, every.rows))
    draws = {name: every.where([each == name for each in names]) for name in dict.fromkeys(names)}
    scores = {
        name: level_values(draw.mean_by_record(draw.counts).sum(axis=0))
        for name, draw in draws.items()
    }
    by_score = {score: [own[score] for own in scores.values()] for score in scores[names[0]]}
    first, *others = ([row["replies"] for row in draw.rows] for draw in draws.values())
    return SpreadOverDraws(
        draws=scores,
        mean={name: _if_defined(fmean, values) for name, values in by_score.items()},
        deviation={name: _if_defined(stdev, values) for name, values in by_score.items()},
        same_replies=all(each == first for each in others),
    )


def _letter_use(every: Judged, turn: int, place: int) -> LetterUse:
    counts = np.zeros((len(every.rows), 5))
    for at, (row, judgement) in enumerate(zip(every.rows, every.judgements, strict=True)):
        if len(row["replies"]) < turn:
            continue
        options = row["choices"][turn - 1]
        answer = judgement.predicted_l1 if turn == 1 else judgement.turn2_choice
        truth = every.taxonomy.leaf_named(judgement.leaf).l1 if turn == 1 else judgement.leaf
        here = options[place] if place < len(options) else None
        if answer is not None:
            counts[at, :3] = 1, answer == here, 1 / len(options) if here else 0
        counts[at, 3:] = truth == here, answer == truth == here
    answered, chosen, unbiased, is_right_letter, right = totals_by_group(counts, every.membership).T
    return LetterUse(
        chosen=rate(chosen, answered),
        unbiased=float(unbiased.sum() / answered.sum()) if answered.any() else None,
        accuracy=rate(right, is_right_letter),
    )


def letter_bias(judged: Judged) -> LetterBias:
    every = judged.every_asking
    widths = [max(len(row["choices"][at]) for row in every.rows) for at in (0, 1)]
    right = [(each.passed_gate, each.outcome == "correct") for each in every.judgements]
    always = every.mean_by_record(np.array(right, dtype=np.float64)) == 1
    return LetterBias(
        turns=[
            {letter_of(place): _letter_use(every, turn, place) for place in range(width)}
            for turn, width in enumerate(widths, 1)
        ],
        right_in_every_rotation={
            **judged.shares({"l1_accuracy": always[:, 0]}),
            **judged.shares({"l3_accuracy": always[:, 1]}),
        },
    )


def ungated_accuracy(judged: Judged) -> UngatedAccuracy:
    every, taxonomy, leaves = judged.every_asking, judged.taxonomy, judged.leaves
    right = [[each.turn2_choice == each.leaf] for each in every.judgements]
    by_record = every.mean_by_record(np.array(right, dtype=np.float64))[:, 0]
    commonest = [max(map(leaves.count, taxonomy.branch(l1)), default=0) for l1 in L1_NAMES]
    return UngatedAccuracy(
        accuracy=judged.shares({"right": by_record})["right"],
        random=fmean(1 / len(taxonomy.branch(taxonomy.leaf_named(leaf).l1)) for leaf in leaves),
        constant=sum(commonest) / len(leaves),
    )


def score_variations(protocol: DialogueProtocol, conditions: Conditions) -> Variations:
    found = Variations()
    if protocol.draws:
        found["over_seeds"] = {name: spread_over_draws(each) for name, each in conditions.items()}
    if protocol.rotate_options:
        found["letter_bias"] = {name: letter_bias(each) for name, each in conditions.items()}
    if protocol.no_gate:
        found["ungated"] = {name: ungated_accuracy(each) for name, each in conditions.items()}
    return found
