import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.verdict import verdict_against_constant, verdict_on_difference


def verdict_of(truth, predicted):
    labels = GroupedLabels(np.array(truth), [str(at) for at in range(len(truth))], "ab")
    return verdict_against_constant(labels, np.array(predicted), "recording")


@pytest.mark.parametrize(
    ("truth", "predicted", "answer", "reason"),
    [
        ([0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1], "yes", "lies above"),
        ([0, 0, 0, 1, 1, 1, 1], [1, 1, 1, 0, 0, 0, 0], "no", "lies below"),
        ([0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1, 0], "cannot_tell", "7 recordings are too few"),
        (
            [0, 1] * 50,
            [0, 1] * 30 + [0, 0] + [1, 0] * 19,
            "cannot_tell",
            "not by the 2 points needed",
        ),
        ([0, 1] * 10, [1] * 20, "no", "always gives one answer"),
        ([0, 1] * 2_000, [0, 0, 1, 1] * 1_000, "no", "rules out a gain of over 2 points"),
        ([0, 0, 1, 1], [0, 0, 1, 1], "no_test", "even for a model with no errors"),
        ([0] + [1] * 30, [0] + [1] * 30, "no_test", "even for a model with no errors"),
        ([0] * 20, [0] * 20, "no_test", "one constant answer is always right"),
        ([], [], "no_test", "nothing to score"),
    ],
)
def test_each_answer_and_its_reason(truth, predicted, answer, reason):
    found = verdict_of(truth, predicted)
    assert found["answer"] == answer and reason in found["reason"]


def test_the_groups_that_it_asks_for_settle_the_question():
    truth, predicted = [0, 1] * 5, [0, 1] * 3 + [0, 0, 1, 0]
    copies = 1 + verdict_of(truth, predicted)["more_groups"] / len(truth)
    answers = [
        verdict_of(truth * times, predicted * times)["answer"]
        for times in (int(copies / 2), int(np.ceil(copies)))
    ]
    assert answers == ["cannot_tell", "yes"]


@given(st.integers(0, 2**32), st.integers(2, 40), st.floats(0, 1))
def test_a_verdict_agrees_with_the_interval_among_the_scores(seed, groups, skill):
    random = np.random.default_rng(seed)
    sizes = random.geometric(0.3, groups)
    truth = random.integers(3, size=groups).repeat(sizes)
    labels = GroupedLabels(truth, np.arange(groups).repeat(sizes).astype(str), "abc")
    predicted = np.where(random.random(len(truth)) < skill, truth, (truth + 1) % 3)
    found = verdict_against_constant(labels, predicted)
    is_common = np.bincount(truth[sizes.cumsum() - 1], minlength=3)[truth] >= 5
    kept = is_common if len(set(truth[is_common])) == 2 else np.ones(len(truth), bool)
    assert found["score"] == labels.of_rows(kept).scores(predicted[kept])["balanced_accuracy"]
    constant = 1 / len(set(truth[kept]))
    assert (found["answer"] == "yes") == (found["score"]["low"] > constant + 0.02)


def test_a_difference_that_the_correction_removes_is_open():
    gain = {"value": 0.1, "low": 0.01, "high": 0.2, "p_value": 0.03}
    assert verdict_on_difference(gain, 20)["answer"] == "yes"
    assert verdict_on_difference(gain, 20, corrected_p_value=0.09)["answer"] == "cannot_tell"
