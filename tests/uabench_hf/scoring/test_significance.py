import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.significance import GroupGains, holm, paired_difference


def of_gains(gains, sizes=None):
    sizes = np.ones(len(gains)) if sizes is None else sizes
    return paired_difference(GroupGains(gains / sizes.sum(), sizes / sizes.sum()))


@pytest.mark.parametrize("groups", [3, 6, 11])
def test_few_groups_get_scipys_exact_p_value(groups):
    random = np.random.default_rng(groups)
    gains, sizes = random.integers(-2, 6, groups).astype(float), random.integers(6, 60, groups)
    exact = stats.permutation_test([gains], np.sum, permutation_type="samples", n_resamples=np.inf)
    ours = of_gains(gains, sizes)
    assert ours["p_value"] == pytest.approx(exact.pvalue)
    assert (ours["low"] is None) == (groups < 6)


@pytest.mark.parametrize(
    ("won", "lost", "groups"), [(4, 0, 3_000), (20, 9, 100), (540, 470, 9_000)]
)
def test_single_rows_get_mcnemars_p_value(won, lost, groups):
    gains = np.repeat([1.0, -1.0, 0.0], [won, lost, groups - won - lost])
    assert of_gains(gains)["p_value"] == pytest.approx(
        stats.binomtest(won, won + lost).pvalue, rel=0.2
    )


def test_many_groups_get_students_interval():
    gains = np.random.default_rng(0).normal(0.05, 0.3, 2_000)
    ours, students = of_gains(gains), stats.ttest_1samp(gains, 0).confidence_interval()
    assert (ours["low"], ours["high"]) == pytest.approx(tuple(students), abs=0.0006)


def test_equal_gains_are_not_certain_and_no_gains_are_no_difference():
    assert of_gains(np.ones(15))["low"] == pytest.approx(0.025 ** (1 / 15))
    assert of_gains(np.zeros(15)) == {"value": 0, "low": 0, "high": 0, "p_value": 1}


@given(st.integers(0, 2**32), st.integers(6, 24), st.sampled_from([0.3, 0.6, 1]), st.integers(1, 3))
def test_a_difference_agrees_with_its_scores_and_its_p_value(seed, groups, skill, seeds):
    random = np.random.default_rng(seed)
    sizes = random.geometric(0.3, groups)
    truth = random.integers(3, size=groups).repeat(sizes)
    labels = GroupedLabels(truth, np.arange(groups).repeat(sizes).astype(str), "abcd")

    def system(skill):
        return np.where(
            random.random(len(truth)) < skill, truth, random.integers(5, size=len(truth))
        )

    first, second = [system(skill) for _ in range(seeds)], [system(0.3)]
    ours, theirs = [labels.scores(each) for each in first], labels.scores(second[0])
    reverse = labels.differences(second, first)
    for name, each in labels.differences(first, second).items():
        mean = np.mean([own[name]["value"] for own in ours])
        assert each["value"] == pytest.approx(mean - theirs[name]["value"], abs=1e-9)
        assert each["low"] <= each["value"] <= each["high"]
        assert (each["p_value"] <= 0.05) == (each["low"] > 0 or each["high"] < 0)
        assert reverse[name]["value"] == pytest.approx(-each["value"])


def test_one_group_that_differs_proves_nothing_on_any_score():
    truth = np.arange(40) % 2
    labels = GroupedLabels(truth, np.arange(40).astype(str), "ab")
    differences = labels.differences([truth], [np.append(1, truth[1:])])
    assert min(each["p_value"] for each in differences.values()) > 0.9


def test_holms_correction():
    assert holm([0.01, None, 0.04, 0.03, 0.005]) == pytest.approx([0.03, None, 0.06, 0.06, 0.02])
    assert holm([0.7, 0.6]) == [1.0, 1.0]


def test_a_mean_of_many_seeds_is_not_better_than_one_seed_of_an_equal_model():
    # Each is right once in 13 times, so one seed gets none of 26 in an eighth of the trials.
    labels = GroupedLabels(np.zeros(26, int), np.arange(26).astype(str), "ab")
    many = list(np.random.default_rng(0).random((12, 26)) > 1 / 13)
    unlucky = labels.differences([*np.array(many, int)], [np.ones(26, int)])["accuracy"]
    assert unlucky["p_value"] > 0.05 and unlucky["low"] <= 0 < unlucky["value"]
    clear = labels.differences([np.zeros(26, int)], [*np.array(many, int)])["accuracy"]
    assert clear["p_value"] < 0.01 and clear["low"] > 0
