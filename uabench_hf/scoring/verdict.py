"""Whether a score is above its reference: yes, no, the data cannot tell, or no test was possible.

A verdict is read from the score's own 95% interval and from nothing else, so it cannot disagree
with a table that shows that interval.
"""

import math
from typing import Literal, TypedDict

import numpy as np

from uabench_hf.arrays import Ints
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.significance import FEWEST_PAIRED_GROUPS, SIGNIFICANCE, Difference

NEGLIGIBLE_GAIN = 0.02
"""The answer is no once the interval rules out a larger gain than this."""

_ROUNDING = 1e-12

Finding = Literal["yes", "no", "cannot_tell", "no_test"]


class Verdict(TypedDict):
    """The answer to "is this score above that reference?"."""

    answer: Finding
    reason: str
    """A clause that can follow "because", with no full stop."""
    score: Estimate
    reference: float
    groups: int
    more_groups: int | None
    """About how many would settle an open question, if the score stayed as it is."""


def _counted(groups: int, unit: str) -> str:
    return f"1 {unit} is" if groups == 1 else f"{groups:,} {unit}s are"


def _more_groups(
    value: float, low: float, high: float, bars: tuple[float, float], groups: int
) -> int:
    """Return, to two digits, how many bring `low` above the first bar or `high` below the second.

    An interval narrows with the root of the number of groups. A score right on a bar never clears
    it, so the gap is taken to be at least half the negligible gain.
    """
    factors = [
        side / max(gap, NEGLIGIBLE_GAIN / 2)
        for side, gap in ((value - low, value - bars[0]), (high - value, bars[1] - value))
        if gap >= 0
    ]
    more = max(1, math.ceil(groups * (min(factors) ** 2 - 1)))
    return int(float(f"{more:.2g}"))


def verdict(
    score: Estimate,
    reference: float,
    groups: int,
    unit: str = "group",
    perfect: Estimate | None = None,
    margin: float = 0.0,
    is_constant: bool = False,
) -> Verdict:
    """Judge a score against a reference.

    Args:
        score: with the interval that the reader is shown.
        reference: the value to beat.
        groups: how many the score rests on.
        unit: what a group is called, in the singular, such as "recording".
        perfect: what a model with no errors would get on the same groups. If even that would not
            beat the reference, there is no test.
        margin: how far above the reference the interval must lie, up to `NEGLIGIBLE_GAIN`.
        is_constant: whether the model gave one answer throughout, which needs no test.
    """

    def answer(finding: Finding, reason: str, more_groups: int | None = None) -> Verdict:
        return Verdict(
            answer=finding,
            reason=reason,
            score=score,
            reference=reference,
            groups=groups,
            more_groups=more_groups,
        )

    value, low, high = score["value"], score["low"], score["high"]
    too_few = f"{_counted(groups, unit)} too few to tell"
    if value is None:
        return answer("no_test", "there is nothing to score")
    if reference >= 1 - _ROUNDING:
        return answer("no_test", "one constant answer is always right here")
    if low is None or high is None:
        return answer("no_test", too_few, max(1, FEWEST_PAIRED_GROUPS - groups))
    bar, negligible = reference + margin, reference + NEGLIGIBLE_GAIN
    if low > bar + _ROUNDING:
        return answer("yes", "the whole interval lies above it")
    if high < reference - _ROUNDING:
        return answer("no", "the whole interval lies below it")
    if high <= negligible:
        return answer(
            "no", f"the interval rules out a gain of over {100 * NEGLIGIBLE_GAIN:g} points"
        )
    if perfect and (best_low := perfect["low"] or 0.0) <= bar + _ROUNDING:
        # The lower end of a perfect score is about 0.025 ** (1 / groups).
        lowest, needed = np.log(np.clip([best_low, bar], _ROUNDING, 1 - _ROUNDING))
        more_groups = max(1, math.ceil(groups * (lowest / needed - 1)))
        return answer("no_test", f"{too_few}, even for a model with no errors", more_groups)
    if is_constant:
        return answer("no", "it always gives one answer")
    if low > reference + _ROUNDING:
        too_few += f": the interval lies above it, but not by the {100 * margin:g} points needed"
    return answer("cannot_tell", too_few, _more_groups(value, low, high, (bar, negligible), groups))


def verdict_against_constant(
    labels: GroupedLabels, predicted: Ints, unit: str = "group"
) -> Verdict:
    """Judge whether a classifier does better than any answer that ignores the audio.

    The score is balanced accuracy, on which every constant, and on average every way of guessing,
    gets one over the number of classes that have rows. The interval must clear that by more than a
    negligible gain: cross-validated folds share training data, so their luck is shared too, and
    small leads come about by chance more often than an interval over groups allows for.
    The rows of `labels.unjudged_classes` are left out.

    Args:
        labels: the rows' classes and groups.
        predicted: the classifier's answer to each row.
        unit: what a group is called, in the singular.
    """
    if unjudged := [labels.classes.index(name) for name in labels.unjudged_classes()]:
        is_judged = ~np.isin(labels.truth, unjudged)
        labels, predicted = labels.of_rows(is_judged), np.asarray(predicted)[is_judged]
    classes = len(labels.groups_by_class())
    score, perfect = (labels.balanced_accuracy(each) for each in (predicted, labels.truth))
    constant, is_constant = 1 / max(1, classes), len(np.unique(predicted)) == 1
    return verdict(score, constant, labels.group_count, unit, perfect, NEGLIGIBLE_GAIN, is_constant)


def without_test(found: Verdict, reason: str) -> Verdict:
    """Withdraw a verdict whose score does not measure the model, as when its replies were cut."""
    return {**found, "answer": "no_test", "reason": reason, "more_groups": None}


def verdict_on_difference(
    difference: Difference, groups: int, unit: str = "group", corrected_p_value: float | None = None
) -> Verdict:
    """Judge whether a paired difference is above zero.

    Args:
        difference: the first system's score minus the second's.
        groups: how many it rests on.
        unit: what a group is called, in the singular.
        corrected_p_value: from `significance.holm`, if this is one of several comparisons.
    """
    found = verdict(difference, 0.0, groups, unit)
    low, high = difference["low"], difference["high"]
    if low is None or high is None:
        return found
    if low == high == 0:
        return {**found, "reason": f"the two score alike on every {unit}"}
    if (low > 0 or high < 0) and (corrected_p_value or 0.0) > SIGNIFICANCE:
        reason = "the interval excludes zero, but among this many comparisons one may by chance"
        return {**found, "answer": "cannot_tell", "reason": reason, "more_groups": None}
    if low > 0 or high < 0:
        return {
            **found,
            "reason": f"the whole interval lies {'above' if low > 0 else 'below'} zero",
        }
    return found
