import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks.ship_intervals import coverage_and_false_alarms, libraries, power
from uabench_hf.scoring.intervals import rate
from uabench_hf.scoring.labels import GroupedLabels


def ends(interval):
    return interval["low"], interval["high"]


@pytest.mark.parametrize(("right", "groups"), [(0, 20), (7, 20), (20, 20), (3, 3), (2, 4_000)])
def test_few_groups_or_rare_events_give_clopper_and_pearsons_interval(right, groups):
    ours = rate(3.0 * (np.arange(groups) < right), np.full(groups, 3.0))
    exact = binomtest(right, groups).proportion_ci(method="exact")
    # An end from 4,000 draws has a standard error of up to 2.7% of the width.
    assert ends(ours) == pytest.approx(tuple(exact), abs=0.08 * (exact.high - exact.low))


def test_many_groups_give_the_papers_bootstrap():
    trials = np.random.default_rng(0).integers(1, 3, 300)
    hits = np.random.default_rng(1).binomial(trials, 0.3)
    drawn = np.random.default_rng(20261008).integers(300, size=(10_000, 300))
    papers = np.percentile(hits[drawn].sum(axis=1) / trials[drawn].sum(axis=1), [2.5, 97.5])
    assert ends(rate(hits.astype(float), trials.astype(float))) == pytest.approx(papers, abs=1e-12)


def test_very_many_groups_give_the_normal_interval():
    hits = np.random.default_rng(0).binomial(2, np.tile([0.1, 0.6], 25_000)).astype(float)
    margin = 1.96 * (hits / 2).std() / np.sqrt(len(hits))
    expected = hits.mean() / 2 + np.array([-margin, margin])
    assert ends(rate(hits, np.full(len(hits), 2.0))) == pytest.approx(expected, abs=margin / 30)


def test_one_long_group_among_many_short_ones_widens_the_interval():
    trials = np.array([1_000.0] + [1.0] * 500)
    assert rate(np.append(1_000.0, np.arange(500) % 2), trials)["low"] < 0.4


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 30), st.sampled_from([0, 0.5, 1]))
def test_every_interval_holds_its_value_and_has_width_whatever_the_order(
    seed, classes, groups, skill
):
    random = np.random.default_rng(seed)
    sizes = random.geometric(0.1, groups)
    truth = random.integers(classes, size=groups).repeat(sizes)
    guesses = random.integers(classes + 1, size=len(truth))
    predicted = np.where(random.random(len(truth)) < skill, truth, guesses)
    names, order = np.arange(groups).repeat(sizes).astype(str), random.permutation(len(truth))
    scores = GroupedLabels(truth, names, "abcd"[:classes]).scores(predicted)
    for each in scores.values():
        if each["low"] is None:
            assert each["reason"]
        else:
            assert each["low"] <= each["value"] <= each["high"] and each["low"] < each["high"]
    expected = f1_score(truth, predicted, labels=range(classes), average="macro", zero_division=0)
    assert scores["macro_f1"]["value"] == pytest.approx(expected)
    assert (
        GroupedLabels(truth[order], names[order], "abcd"[:classes]).scores(predicted[order])
        == scores
    )


def test_scarce_classes_leave_balanced_accuracy_its_value_and_an_interval():
    library = libraries()["17 recordings, five classes"]
    predicted = library.model(np.full(5, 0.6), 1.0, np.random.default_rng(0))
    scores = library.scorer.scores(predicted)
    expected = balanced_accuracy_score(library.scorer.truth, predicted)
    assert scores["balanced_accuracy"]["value"] == pytest.approx(expected)
    assert scores["balanced_accuracy"]["low"] < expected < scores["balanced_accuracy"]["high"]
    assert "5 groups of each" in scores["macro_f1"]["reason"]


def balanced_accuracy_of(sizes, rights):
    """Of classes with so many groups of one row, of which so many are right."""
    truth = np.arange(len(sizes)).repeat(sizes)
    is_right = np.hstack([np.arange(n) < right for n, right in zip(sizes, rights, strict=True)])
    labels = GroupedLabels(truth, np.arange(len(truth)).astype(str), "abc"[: len(sizes)])
    predicted = np.where(is_right, truth, len(sizes))
    assert labels.scores(predicted)["balanced_accuracy"] == labels.balanced_accuracy(predicted)
    return labels.balanced_accuracy(predicted)


def test_classes_that_are_all_right_or_all_wrong_get_clopper_and_pearsons_bounds():
    of_five, of_forty = (binomtest(n, n).proportion_ci(method="exact").low for n in (5, 40))
    constant, perfect = (balanced_accuracy_of((5, 40), rights) for rights in ((5, 0), (5, 40)))
    assert ends(constant) == pytest.approx((of_five / 2, 1 - of_forty / 2))
    assert ends(perfect) == pytest.approx(((of_five + 1) / 2, 1))


@pytest.mark.parametrize(
    ("sizes", "recalls"),
    [
        ((5, 5), (0.58, 0)),
        ((5, 40), (0.58, 1)),
        ((5, 40), (0.42, 1)),
        ((5, 30, 30), (0.6, 1, 0)),
    ],
)
def test_balanced_accuracy_is_covered_where_classes_often_score_0_or_100(sizes, recalls):
    drawn = np.random.default_rng(0).binomial(sizes, recalls, (5_000, len(sizes)))
    outcomes, times = np.unique(drawn, axis=0, return_counts=True)
    intervals = [ends(balanced_accuracy_of(sizes, rights)) for rights in outcomes]
    assert np.average([a <= np.mean(recalls) <= b for a, b in intervals], weights=times) >= 0.95


def test_coverage_false_alarms_and_power_on_shipsears_test_split():
    library = libraries()["17 recordings, five classes"]
    covered, differed = coverage_and_false_alarms(library, 0.6, 0.5, trials=60)
    _, found, _ = power(library, trials=60)
    assert min(covered.values()) >= 0.9
    assert max(differed.values()) <= 0.1
    assert min(found.values()) >= 0.85
