import pytest

from uabench_hf.tasks.dialogue.decoders.built_in import final, lenient, strict
from uabench_hf.taxonomy import L1_NAMES, branch

SHIPS = branch("passive")


@pytest.mark.parametrize(
    "form",
    [
        "@",
        "(@).",
        "It sweeps upward.\nAnswer: @",
        "It is not noise, so the answer is @.",
        "Since it doesn't sweep, the answer is option @ because the level is steady.",
        "<think>It could be C. The answer is D?</think>@",
        "Maybe the answer is C.</think>\n\n**@**",
        "[THINK]Answer: C[/THINK]The correct answer is (@).",
        "<|channel>thought\nC or D<channel|>@",
        "A hum.\n<answer>@</answer>",
        "<think>C</think>\n<answer>\n@\n</answer>",
        r"A hum. \boxed{@}",
        r"The final answer is $\boxed{\text{@}}$.",
        "Some reasons.\n\\[\n\\boxed{@}\n\\]",
        "**Final Answer:** __@__",
        "### Answer\n\n@",
        "Reasons.\n\n**Answer**: `@`\n\nA steady hum settles it.",
        '{"answer": "@", "reasoning": "the answer is C, I first thought"}',
        'Here:\n```json\n{\n  "reason": "hum",\n  "final_answer": "@"\n}\n```',
        "{'answer': '@'}",
        "At first my answer is C. Wait, it hums. Final answer: @",
        "I thought the answer is C, but the final answer is @.",
        "The answer is @, not C.",
        "Answer: @\nThis answer is based on the hum. C is wrong.",
        "A hum is heard. I choose @.",
        "Answer: @\nThe level e(t) is steady for 3 s.",
        "It hums. Therefore, @.",
        "It hums, and option @ is the correct answer.",
        "It hums.\n\n@",
        "@\n\nA steady hum gives it away.",
        "@. A steady engine hum",
        "Answer: @\n\nOption C would show a short pulse.",
        "Answer: @\nOptions C, D and E are wrong.",
        "\u7b54\u6848\uff1a@",
        "<THINK>It hums.</THINK><RESPONSE>@</RESPONSE>",
        "\u25c1think\u25b7The answer is C.\u25c1/think\u25b7@",
        "Options:\nA. One\nB. Two\nC. Three\nAnswer: @",
    ],
)
def test_it_reads_the_last_announced_answer(form):
    assert [final(form.replace("@", letter), SHIPS) for letter in "AB"] == ["cargo", "cruise"]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A ship is passing.",
        "The answer is a cargo vessel.",
        "The answer is A signal that hums.",
        "Answer: A or B",
        "Answer: A, B",
        "Answer: A/B",
        "The answer is either A or B.",
        "The answer is A. It could also be B.",
        "Answer: A?",
        "Maybe the answer is A.",
        "I don't think the answer is A.",
        "If it hums, the answer is A.",
        "If it hums, the answer is A. If not, the answer is B.",
        "The answer is A if it hums.",
        "The answer is not A.",
        "Answer: A. Actually, the answer is unclear.",
        "Answer: A. Wait, let me listen",
        "Answer: A. On reflection the final answer is",
        "Answer: A\nB",
        "Answer: F",
        "Answer: AB",
        "Answer: B. Cargo vessel",
        "The answer is C-band noise.",
        "<think>The answer is A.",
        "<think>The answer is A.</think>",
        "<think>Answer: A</think>I cannot tell.",
        "<answer>A",
        r"Answer: B. So \boxed{A",
        r"\boxed{A} or \boxed{B}",
        r"\boxed{A}, \boxed{B}",
        r"It is not \boxed{A}",
        '{"answer": null, "reasoning": "the answer is A"}',
        '{"answer": ["A", "B"]}',
        '{"reasoning": "the answer is A, unless',
        "A. Cargo vessel\nB. Cruise ship",
        "Let me go through them:\nA.",
        "A\nB",
        "\u25c1think\u25b7The answer is A. Now the low band",
        "\u7b54\u6848\uff1aA \u6216 B",
        "B. A fits too",
        "Answer: B\n\nOption A would show that too.",
        "Answer: B\n\nOption A would have been better.",
        "<answer>cargo or cruise</answer>",
        "Answer: cargo?",
        "It is not\ncargo",
    ],
)
def test_it_never_guesses(reply):
    assert final(reply, SHIPS) is None


@pytest.mark.parametrize(
    "reply",
    [
        "B. Passive: noise that a source radiates as it runs",
        "answer: b",
        "Answer: B (Passive)",
        "<think>It hums.</think><answer>Passive</answer>",
        "It hums.\n**Answer:** Passive.",
        "Passive",
    ],
)
def test_an_option_may_be_quoted(reply):
    assert final(reply, L1_NAMES) == "passive"


def test_an_article_is_no_option_and_a_letter_is_no_class_name():
    assert lenient("B. A steady engine hum", L1_NAMES) == "passive"
    assert strict("B. A steady engine hum", L1_NAMES) is None
    assert final("<answer>Cruise ship</answer>", SHIPS) == "cruise"
    assert final("Answer: B", ["B", "A"]) == "A"


@pytest.mark.parametrize("decoder", [lenient, final])
@pytest.mark.parametrize("answer", ["No", "One pulse, steady or gliding", "Cargo vessel"])
def test_any_answer_of_a_question_may_be_quoted_after_its_own_letter(decoder, answer):
    choices = ["Yes", answer]
    for reply in (f"B. {answer}", f"**B) {answer.lower()}.**", f"Answer: B ({answer})"):
        assert decoder(reply, choices) == answer
    for reply in (f"B. {answer}?", f"A. Yes\nB. {answer}", f"A. {answer}"):
        assert decoder(reply, choices) is None


@pytest.mark.parametrize("form", ["@", "@.", "**@**", "It hops.\nAnswer: @", r"\boxed{@}"])
def test_a_number_is_read_only_as_the_answer_that_it_is(form):
    choices = ["4", "2", "15", "0.5"]
    assert [final(form.replace("@", each), choices) for each in choices] == choices
    for other in ("1", "3", "1.5", "-4", "05", ".2", "2 or 4", "1/5"):
        assert final(form.replace("@", other), choices) is None
    assert final(form.replace("@", "1"), L1_NAMES) is None  # a digit is never a position
