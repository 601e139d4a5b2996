"""Scoring the rows of a question run, for its metrics, a comparison and the leaderboard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from statistics import fmean, stdev

import numpy as np

from uabench_hf.arrays import Floats
from uabench_hf.errors import UABenchError
from uabench_hf.scoring.intervals import Estimate, rate
from uabench_hf.scoring.resampling import group_numbers, totals_by_group
from uabench_hf.scoring.significance import (
    Difference,
    Tally,
    also_unaveraged,
    group_gains,
    paired_difference,
)
from uabench_hf.scoring.verdict import (
    NEGLIGIBLE_GAIN,
    verdict,
    verdict_on_difference,
    without_test,
)
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.decoders.built_in import VERSIONED_DECODERS, strict
from uabench_hf.tasks.dialogue.protocol import choice_in
from uabench_hf.tasks.dialogue.questions.definition import QuestionSet
from uabench_hf.tasks.dialogue.questions.results import (
    AccuracyBySeed,
    AnswerScores,
    QuestionComparison,
    QuestionMetrics,
    QuestionScores,
    SetScores,
)
from uabench_hf.tasks.dialogue.rows import (
    ORIGINAL,
    DialogueRow,
    Rows,
    checked_rows,
    finished_rows,
    flattened,
    replies_of,
)
from uabench_hf.tasks.dialogue.scores.paired import check_same_data
from uabench_hf.tasks.dialogue.scores.results import ReplyCounts
from uabench_hf.tasks.dialogue.scores.scorer import run_facts
from uabench_hf.tasks.dialogue.scores.verdicts import (
    UNIT,
    count_replies,
    is_mostly_unanswered,
    without_refusals,
)
from uabench_hf.tasks.dialogue.settings import DialogueProtocol, RunSettings
from uabench_hf.taxonomy import letter_of

NO_ANSWER = "(no answer)"

_EMPTY_CONTROLS = ("silence", "noise")


def question_of(row: DialogueRow) -> str:
    return row["id"].partition("/")[0]


def given_answer(row: DialogueRow, decoder: str) -> str | None:
    """Read a reply by a built-in decoder or, given any other name, from the stored letter."""
    letters = None if decoder in VERSIONED_DECODERS else row.get("decoded", [])
    choices = row.get("choices", [[]])[0]
    if len(row["replies"] if letters is None else letters) != 1 or row["label"] not in choices:
        raise UABenchError(f"Cannot score {row['id']}: it needs its options and one reply.")
    [reply] = replies_of(row, letters)
    return choice_in(reply, choices, VERSIONED_DECODERS.get(decoder, strict))


@dataclass(frozen=True)
class Answered:
    """Rows of one condition, sorted by id, with the answer that each gave."""

    rows: Sequence[DialogueRow]
    answers: Sequence[str | None]

    def where(self, chosen: Sequence[bool]) -> "Answered":
        return Answered(list(compress(self.rows, chosen)), list(compress(self.answers, chosen)))

    def to(self, question: str) -> "Answered":
        return self.where([question_of(row) == question for row in self.rows])

    @cached_property
    def right(self) -> Floats:
        pairs = zip(self.rows, self.answers, strict=True)
        return np.array([row["label"] == answer for row, answer in pairs], dtype=np.float64)

    @cached_property
    def weights(self) -> Floats:
        """Every question weighs the same, however many rows it has."""
        sizes = Counter(map(question_of, self.rows))
        return np.array([min(sizes.values()) / sizes[question_of(row)] for row in self.rows])

    def tally(self, hits: Floats | None = None) -> Tally:
        counts = [(self.right if hits is None else hits) * self.weights, self.weights]
        groups = group_numbers([row["group"] for row in self.rows])
        return Tally(*np.hsplit(totals_by_group(np.column_stack(counts), groups), 2))

    def share(self, hits: Floats | None = None) -> Estimate:
        tally = self.tally(hits)
        return rate(tally.hits[:, 0], tally.trials[:, 0])

    def minus(self, other: "Answered") -> Difference:
        # Two runs may ask a record unequally often, so each score is made of its own shares.
        ours, theirs = (
            Tally(tally.hits / tally.trials.sum(), tally.trials / tally.trials.sum())
            for tally in (self.tally(), other.tally())
        )
        found = paired_difference(group_gains([ours], [theirs]))
        if len(self.rows) == len(other.rows):
            return found
        once, other_once = (e.where(["repeat" not in r for r in e.rows]) for e in (self, other))
        return also_unaveraged(found, once.minus(other_once))

    def reply_counts(self) -> ReplyCounts:
        unread = self.where([answer is None for answer in self.answers]).rows
        return count_replies(len(self.rows), (replies_of(row)[0] for row in unread))


def answered_by_condition(rows: Rows, decoder: str) -> dict[str, Answered]:
    return {
        name: Answered(own, [given_answer(row, decoder) for row in own])
        for name, own in rows.items()
    }


def answered_conditions(run: RunFolder) -> dict[str, Answered]:
    decoder = run.once(RunSettings.of).versioned_decoder
    return answered_by_condition(run.once(finished_rows), decoder)


def _seed_spread(answered: Answered, seeds: Sequence[int]) -> AccuracyBySeed:
    draws = {str(s): answered.where([row["seed"] == s for row in answered.rows]) for s in seeds}
    scores = {s: float(np.average(own.right, weights=own.weights)) for s, own in draws.items()}
    return AccuracyBySeed(
        seeds=scores, mean=fmean(scores.values()), deviation=stdev(scores.values())
    )


def _answer_scores(conditions: Mapping[str, Answered], protocol: DialogueProtocol) -> AnswerScores:
    original = conditions[ORIGINAL]
    rows, groups = original.rows, len({row["group"] for row in original.rows})
    chance = float(np.average([1 / len(r["choices"][0]) for r in rows], weights=original.weights))
    accuracy = {name: each.share() for name, each in conditions.items()}
    replies = {name: each.reply_counts() for name, each in conditions.items()}
    differences = {n: original.minus(each) for n, each in conditions.items() if n != ORIGINAL}
    given = set(zip(map(question_of, rows), original.answers, strict=True))
    own = verdict(
        accuracy[ORIGINAL],
        chance,
        groups,
        UNIT,
        perfect=original.share(np.ones(len(rows))),
        is_constant=len(given) == len({question for question, _ in given}),
    )
    gains = {name: verdict_on_difference(each, groups, UNIT) for name, each in differences.items()}
    for name in gains:
        if is_mostly_unanswered(without_refusals(replies[name])):
            gains[name] = without_test(gains[name], f"most replies on {name} were no answer")
    if is_mostly_unanswered(replies[ORIGINAL]):
        reason = "most replies were no answer"
        own = without_test(own, reason)
        gains = {name: without_test(gain, reason) for name, gain in gains.items()}
    scores = AnswerScores(
        n=len({row["id"] for row in rows}),
        groups=groups,
        chance=chance,
        accuracy=accuracy,
        differences=differences,
        replies=replies,
        verdict=own,
        gains=gains,
        shortcuts=[
            name
            for name in _EMPTY_CONTROLS
            if name in accuracy and (accuracy[name]["low"] or 0) > chance + NEGLIGIBLE_GAIN
        ],
    )
    if len(seeds := sorted({row["seed"] for row in rows if "seed" in row})) > 1:
        scores["over_seeds"] = _seed_spread(original, seeds)
    if protocol.rotate_options:
        missed = {row["id"] for row in compress(rows, original.right == 0)}
        always = np.array([row["id"] not in missed for row in rows], dtype=np.float64)
        scores["right_in_every_rotation"] = original.share(always)
    return scores


def _question_scores(
    conditions: Mapping[str, Answered], answers: Sequence[str], protocol: DialogueProtocol
) -> QuestionScores:
    pairs = list(zip(conditions[ORIGINAL].rows, conditions[ORIGINAL].answers, strict=True))
    given = Counter((row["label"], answer or NO_ANSWER) for row, answer in pairs)
    places = Counter(row["choices"][0].index(answer) for row, answer in pairs if answer)
    return {
        **_answer_scores(conditions, protocol),
        "confusion": {
            right: {each: given[right, each] for each in (*answers, NO_ANSWER)} for right in answers
        },
        "letters": {
            letter_of(at): places[at] / places.total() for at in range(len(answers)) if places
        },
    }


def questions_in(protocol: DialogueProtocol) -> QuestionSet:
    if protocol.questions is None:
        raise UABenchError("The run is damaged: its settings lack its questions.")
    return protocol.questions


def score_answers(conditions: Mapping[str, Answered], protocol: DialogueProtocol) -> SetScores:
    asked = set(map(question_of, conditions[ORIGINAL].rows))
    overall = _answer_scores(conditions, protocol)
    questions = {
        question.name: _question_scores(
            {name: each.to(question.name) for name, each in conditions.items()},
            question.answers,
            protocol,
        )
        for question in questions_in(protocol).questions
        if question.name in asked
    }
    return SetScores(n=overall["n"], overall=overall, questions=questions)


def score_question_run(run: RunFolder) -> QuestionMetrics:
    """Return the content of metrics.json."""
    scores = score_answers(run.once(answered_conditions), run.once(RunSettings.of))
    return {**run_facts(run), **scores}


def answered_rows(run: RunFolder) -> list[dict[str, object]]:
    """Return flat rows: each with its question, and the answer that was read from its reply."""
    decoder, flat_rows = RunSettings.of(run).versioned_decoder, []
    for row in checked_rows(run.rows()):
        question, _, record_id = row["id"].partition("/")
        found: dict[str, object] = {"question": question, "record": record_id}
        if "error" not in row:
            answer = given_answer(row, decoder)
            found |= {"answer": answer, "correct": answer == row["label"]}
        flat_rows.append(flattened(row, found))
    return flat_rows


def compare_question_runs(first: RunFolder, second: RunFolder) -> QuestionComparison:
    """Return first minus second, over all questions and for each."""
    check_same_data(first, second)
    ours, theirs = (run.once(answered_conditions)[ORIGINAL] for run in (first, second))
    asked = [{(row["id"], row["label"]) for row in each.rows} for each in (ours, theirs)]
    if asked[0] != asked[1]:
        raise UABenchError(
            f"{first.path} and {second.path} were not asked the same, so they cannot be paired. "
            "Run both with the same --questions, --split and --limit."
        )
    metrics = [run.once(score_question_run) for run in (first, second)]
    return QuestionComparison(
        first=metrics[0],
        second=metrics[1],
        difference={"accuracy": ours.minus(theirs)},
        questions={name: ours.to(name).minus(theirs.to(name)) for name in metrics[0]["questions"]},
    )
