"""A verdict in words, the same for both halves. Its figures are those of the tables."""

from uabench_hf.report.section import percent, with_interval
from uabench_hf.scoring.verdict import Finding, Verdict

ANSWER_TITLES: dict[Finding, str] = {
    "yes": "Yes",
    "no": "No",
    "cannot_tell": "The data cannot tell",
    "no_test": "No test was possible",
}


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return, for example, "1 source" or "2,000 sources"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def _answer(verdict: Verdict, figures: str, unit: str) -> str:
    title, reason = ANSWER_TITLES[verdict["answer"]], verdict["reason"]
    more = counted(verdict["more_groups"], f"more {unit}") if verdict["more_groups"] else ""
    if verdict["answer"] == "no_test":
        return f"{title}: {reason}." + (f" A test needs about {more}." if more else "")
    return f"{title}: {figures}, and {reason}." + (
        f" About {more} would settle it." if more else ""
    )


def score_answer(verdict: Verdict, score: str, reference: str, unit: str) -> str:
    """Word a verdict on a score, to follow a question that asks whether it beats its reference.

    Args:
        verdict: from `scoring.verdict`.
        score: its name, such as "balanced accuracy".
        reference: its name, such as "the best constant answer".
        unit: what a group is called, in the singular.
    """
    figures = (
        f"its {score} is {with_interval(verdict['score'])} percent, against "
        f"{percent(verdict['reference'])} for {reference}"
    )
    return _answer(verdict, figures, unit)


def difference_answer(verdict: Verdict, score: str, unit: str) -> str:
    """Word a verdict on a paired difference, to follow a question that asks for a gain."""
    points = with_interval(verdict["score"], signed=True)
    return _answer(verdict, f"the difference in {score} is {points} points", unit)
