"""The gated dialogue as a pure state machine, whose state is the list of raw replies so far.

Turn 1 asks for the source category, and a wrong or invalid answer ends the dialogue. After a right
one, turn 2 (the leaf) and turn 3 (an explanation) both follow, whatever turn 2 brings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, get_args

from uabench_hf.acoustics.draws import Draws
from uabench_hf.errors import UABenchError
from uabench_hf.model import Message, outcome_of
from uabench_hf.tasks.dialogue.decoders.built_in import Decoder, strict
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.taxonomy import (
    L1_NAMES,
    OPTION_LINE,
    UA_BENCH,
    Taxonomy,
    has_terms,
    letter_of,
    options_in,
)

TURNS = 3
_CLOSING = "Reply with the capital letter of the right option, and nothing else."

DialogueOutcome = Literal["turn1_invalid", "turn1_wrong", "turn2_invalid", "turn2_wrong", "correct"]
OUTCOMES: tuple[DialogueOutcome, ...] = get_args(DialogueOutcome)

Choices = Sequence[Sequence[str]]
"""For turns 1 and 2, the class behind each letter from A on."""


def standard_choices(l1: str, taxonomy: Taxonomy = UA_BENCH) -> Choices:
    return L1_NAMES, taxonomy.branch(l1)


def shuffled(choices: Choices, row_id: str) -> Choices:
    """Return a record's own lettering, the same for every model and condition."""
    draws = Draws("options", row_id)
    return [draws.shuffled(names) for names in choices]


def rotations(choices: Choices) -> list[Choices]:
    """Return every rotation of turn 1's options with every one of turn 2's, the given one first."""
    by_turn = [[[*names[at:], *names[:at]] for at in range(len(names))] for names in choices]
    return list(product(*by_turn))


@dataclass(frozen=True)
class Script:
    """What is asked about one record, and the category that opens the gate."""

    questions: Sequence[str]
    choices: Choices
    l1: str
    options: Sequence[Mapping[str, str]]
    """For each turn, letter to text."""
    system: str | None = None
    has_gate: bool = True
    """Without it, every turn is asked whatever turn 1 brings."""


def _relettered(question: str, standard: Sequence[str], wanted: Sequence[str]) -> str:
    if list(wanted) == list(standard):
        return question
    text_of = dict(zip(standard, options_in(question).values(), strict=True))
    texts = (text_of[name] for name in wanted)
    return OPTION_LINE.sub(lambda line: f"{line[1]}. {next(texts)}", question)


def script_for(
    questions: Sequence[str], l1: str, choices: Choices | None = None, taxonomy: Taxonomy = UA_BENCH
) -> Script:
    """Return a script of the stored questions: unchanged, or re-lettered to the given choices."""
    standard = standard_choices(l1, taxonomy)
    choices = choices or standard
    questions = [*map(_relettered, questions, standard, choices), questions[2]]
    options = [options_in(questions[0]), options_in(questions[1]), {}]
    return Script(questions, choices, l1, options)


def question_script(ask: str, answers: Sequence[str]) -> Script:
    """Return one turn, with the answers lettered in this order."""
    options = {letter_of(at): text for at, text in enumerate(answers)}
    lines = (f"{letter}. {text}" for letter, text in options.items())
    text = "\n".join([ask, "Options:", *lines, _CLOSING])
    return Script([text], [answers], "", [options], has_gate=False)


def reworded(script: Script, prompts: Prompts | None) -> Script:
    """Return the script in a user's wording, with the same options under the same letters."""
    if prompts is None:
        return script
    questions = [
        prompts.question(turn, stored, options)
        for turn, (stored, options) in enumerate(
            zip(script.questions, script.options, strict=True), 1
        )
    ]
    return replace(script, questions=questions, system=prompts.system)


def choice_in(reply: str, choices: Sequence[str], decoder: Decoder = strict) -> str | None:
    """Return what a reply chose. Only a complete one chooses: a cut one may be in mid-thought."""
    return decoder(reply, choices) if outcome_of(reply) == "complete" else None


def next_turn(script: Script, replies: Sequence[str], decoder: Decoder = strict) -> int | None:
    """Return the turn to ask now, or None when the dialogue is over."""
    if len(replies) >= len(script.questions):
        return None
    if (
        script.has_gate
        and replies
        and choice_in(replies[0], script.choices[0], decoder) != script.l1
    ):
        return None
    return len(replies) + 1


def messages_for(script: Script, replies: Sequence[str]) -> tuple[Message, ...]:
    """Return the history, with the model's raw replies, and then the next question."""
    messages = []
    for question, reply in zip(script.questions, replies, strict=False):
        messages += [Message("user", question), Message("assistant", reply)]
    return (*messages, Message("user", script.questions[len(replies)]))


@dataclass(frozen=True)
class Judgement:
    leaf: str
    outcome: DialogueOutcome
    predicted_l1: str | None
    predicted_leaf: str | None
    """None when gated out or invalid."""
    explanation: str | None
    """None when turn 3 did not run, or the taxonomy has no terms to score it by."""
    turn2_choice: str | None = None
    """What turn 2 chose, even past a closed gate."""

    @property
    def passed_gate(self) -> bool:
        return not self.outcome.startswith("turn1")


def judge(
    replies: Sequence[str],
    leaf: str,
    choices: Choices | None = None,
    decoder: Decoder = strict,
    taxonomy: Taxonomy = UA_BENCH,
) -> Judgement:
    """Judge a finished dialogue. Replies past a closed gate do not change its outcome."""
    truth = taxonomy.leaf_named(leaf)
    choices = choices or standard_choices(truth.l1, taxonomy)
    if not 1 <= len(replies) <= TURNS:
        raise UABenchError(f"a dialogue has 1 to {TURNS} replies, and this has {len(replies)}")
    l1 = choice_in(replies[0], choices[0], decoder)
    predicted = choice_in(replies[1], choices[1], decoder) if len(replies) > 1 else None
    if l1 != truth.l1:
        gated: DialogueOutcome = "turn1_wrong" if l1 else "turn1_invalid"
        return Judgement(truth.name, gated, l1, None, None, predicted)
    if len(replies) == 1:
        raise UABenchError("turn 1 is right, so turn 2 is due, but there is no reply to it")
    outcome: DialogueOutcome = "turn2_wrong" if predicted else "turn2_invalid"
    if predicted == truth.name:
        outcome = "correct"
    explanation = replies[2] if len(replies) == TURNS and has_terms(truth) else None
    if explanation == "" and outcome_of(explanation) == "cut":
        explanation = None  # it was still thinking, which is not a vague explanation
    return Judgement(truth.name, outcome, l1, predicted, explanation, predicted)
