from fractions import Fraction

import evaluate
import numpy as np
import pytest

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.dataset_scripts.synthetic.questions import questions
from uabench_hf.tasks.dialogue.conversation import Conversation
from uabench_hf.tasks.dialogue.decoders import built_in as decoders
from uabench_hf.tasks.dialogue.protocol import (
    judge,
    next_turn,
    script_for,
    shuffled,
    standard_choices,
)
from uabench_hf.tasks.dialogue.scores.lexical import category
from uabench_hf.taxonomy import (
    L1_NAMES,
    L3_NAMES,
    LEAVES,
    UA_BENCH,
    branch,
    option_text,
    options_in,
)

SHIPS = branch("passive")


@pytest.fixture(scope="module")
def metric():
    return evaluate.load(uabench_hf.METRIC_PATH)


@pytest.mark.parametrize("reply", ["B", "b", " B\n", "\tb "])
def test_strict_takes_one_letter(reply):
    assert decoders.strict(reply, SHIPS) == "cruise"


@pytest.mark.parametrize("reply", ["", "B.", "(B)", "BB", "F", "\uff22", "\u0131", "cruise", "2"])
def test_strict_takes_nothing_else(reply):
    assert decoders.strict(reply, SHIPS) is None


@pytest.mark.parametrize(
    "reply",
    [
        "B.",
        "(b)",
        "**B**",
        "The answer is B",
        "Answer: B.",
        "Option B",
        "I choose option B.",
        "B. Passive > Ship-radiated noise > Cruise ship",
        "B because a propeller beats slowly",
    ],
)
def test_lenient_takes_an_announced_letter(reply):
    assert decoders.lenient(reply, SHIPS) == "cruise"


@pytest.mark.parametrize(
    "reply",
    [
        "A ship is passing",
        "A or B",
        "B, C",
        "b, a",
        "Not B",
        "The answer is not B",
        "B. Cargo vessel",
        "B. No wait, A",
        "B?",
        "F.",
        "I cannot hear any audio.",
        "Cruise ship",
    ],
)
def test_lenient_never_guesses(reply):
    assert decoders.lenient(reply, SHIPS) is None


@pytest.mark.parametrize(
    ("replies", "turn"),
    [([], 1), (["A"], 2), (["B"], None), (["A."], None), (["A", "?"], 3), (["A", "B", ""], None)],
)
def test_only_turn_1_gates(replies, turn):
    assert next_turn(script_for(questions("active", 0), "active"), replies) == turn


def test_history_holds_the_raw_replies():
    asked = questions("active", 9)
    dialogue = Conversation(
        script_for(asked, "active"), np.zeros(1), "key", [" a\n", "no idea"]
    ).dialogue()
    texts = [asked[0], " a\n", asked[1], "no idea", asked[2]]
    assert [message.text for message in dialogue.messages] == texts
    assert [message.role for message in dialogue.messages][:2] == ["user", "assistant"]
    assert (dialogue.turn, dialogue.options) == (3, {})


def test_shuffling_moves_text_and_meaning_together():
    orders = set()
    for number in range(40):
        choices = shuffled(standard_choices("passive"), f"cargo_ship_{number}")
        script = script_for(questions("passive", number), "passive", choices)
        for question, names in zip(script.questions, choices, strict=False):
            assert list(options_in(question).values()) == [option_text(name) for name in names]
        letters = ["AB"[choices[0].index("passive")], "ABCDE"[choices[1].index("cargo")]]
        assert judge(letters, "cargo", choices).outcome == "correct"
        orders.add(tuple(letters))
    assert len(orders) >= 8


def test_there_are_8_then_8_and_6_then_1_wordings():
    for l1, counts in zip(L1_NAMES, [(8, 8, 1), (8, 6, 1)], strict=True):
        turns = zip(*(questions(l1, template) for template in range(192)), strict=True)
        assert tuple(len(set(turn)) for turn in turns) == counts


def test_an_oracle_scores_1(metric):
    replies = [[*UA_BENCH.letters(leaf), "narrowband"] for leaf in LEAVES]
    scores = metric.compute(predictions=replies, references=np.arange(13))
    assert {scores[name] for name in scores["references"]["random"]} == {1}
    assert scores["outcomes"]["correct"] == 13
    assert scores["lexical"]["aligned"] == 1


def test_every_choice_once_gives_the_papers_random_reference(metric):
    predictions, references = [], []
    for leaf in LEAVES:
        letters = "ABCDEFGH"[: len(branch(leaf.l1))]
        for first in "AB":
            predictions += [[first, second, ""] for second in letters] * (40 // len(letters))
            references += [leaf.name] * 40
    scores = metric.compute(predictions=predictions, references=references)
    expected = {
        "l1_accuracy": Fraction(1, 2),
        "l2_given_l1": Fraction(37, 52),
        "l3_given_l2": Fraction(8, 37),
        "l3_accuracy": Fraction(1, 13),
    }
    for name, fraction in expected.items():
        assert scores[name] == pytest.approx(float(fraction), abs=1e-12)
    assert scores["references"]["random"] == pytest.approx(
        {name: scores[name] for name in scores["references"]["random"]}
    )


def test_always_active_gives_8_of_13(metric):
    scores = metric.compute(predictions=[["A", "A", ""]] * 13, references=L3_NAMES)
    assert scores["l1_accuracy"] == scores["references"]["constant"]["l1_accuracy"] == 8 / 13
    assert scores["lexical_n"] == 8


def test_the_five_outcomes_and_undefined_scores(metric):
    predictions = [["A."], ["B"], ["A", "Z", "chirp"], ["A", "C", "chirp"], ["a", "b", "chirp"]]
    scores = metric.compute(predictions=predictions, references=["LFM"] * 5)
    assert set(scores["outcomes"].values()) == {1}
    assert (scores["l2_given_l1"], scores["l3_given_l2"]) == (2 / 3, 1 / 2)
    assert scores["lexical"]["concept_confusion"] == 1 / 3
    gated = metric.compute(predictions=[["B"]], references=["LFM"])
    assert (gated["l2_given_l1"], gated["lexical"]["aligned"]) == (None, None)


def test_rows_added_one_by_one_accumulate(metric):
    metric.add(prediction=["A", "B"], reference="LFM")
    metric.add(predictions=["A"], references=8)
    assert metric.compute()["l3_accuracy"] == 0.5


@pytest.mark.parametrize(
    ("predictions", "references", "cause"),
    [
        ([["A", "B"], "AB"], ["LFM", "LFM"], r"predictions\[1\] must be a list of replies"),
        ([["A", "B"]], ["LFM", "CW"], "1 predictions but 2 references"),
        ([["A", None]], ["LFM"], "must be a string"),
        ([["A", "B"]], ["carg0"], "Did you mean 'cargo'"),
        ([["A", "B"]], [13], "0 to 12"),
        ([["A"]], ["LFM"], "turn 2 is due"),
        ([[]], ["LFM"], "1 to 3 replies"),
        ([], [], "no predictions"),
        ([["A" * 100_001]], ["LFM"], "limit"),
    ],
)
def test_the_metric_names_bad_input_and_recovers(metric, predictions, references, cause):
    with pytest.raises(UABenchError, match=cause):
        metric.compute(predictions=predictions, references=references)
    assert metric.compute(predictions=[["B"]], references=["CW"])["n"] == 1


@pytest.mark.parametrize(
    ("text", "leaf", "expected", "without_names"),
    [
        ("A Linear Chirp.", "LFM", "aligned", "aligned"),
        ("a linear chirp", "HFM", "concept_confusion", "concept_confusion"),  # longer than "chirp"
        ("a nonlinear chirp", "HFM", "aligned", "aligned"),
        ("a non-linear sweep", "HFM", "concept_confusion", "concept_confusion"),
        ("chirps", "LFM", "vague", "vague"),
        ("a chirp and a single tone", "CW", "term_stacking", "term_stacking"),
        ("narrowband", None, "concept_confusion", "concept_confusion"),
        ("", "CW", "vague", "vague"),
        ("It is a cargo vessel.", "cargo", "aligned", "vague"),
        ("BPSK (binary phase shift keying)", "BPSK", "aligned", "vague"),
    ],
)
def test_lexical_categories(text, leaf, expected, without_names):
    assert category(text, leaf) == expected
    assert category(text, leaf, with_names=False) == without_names
