import numpy as np
import pytest
from scipy.special import ndtr, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from uabench_hf.scoring.curves import calibration, detection_curve, detection_curves


def scored(groups, rows_each, seed=0):
    random = np.random.default_rng(seed)
    truth = np.arange(groups) % 3
    logits = 1.5 * np.eye(3)[truth] + random.normal(size=(groups, 3))
    names = np.arange(groups).astype(str)
    return [each.repeat(rows_each, axis=0) for each in (truth, softmax(logits, axis=1), names)]


@pytest.mark.parametrize("decimals", [1, 9])
def test_areas_and_points_are_scikit_learns(decimals):
    truth, scores, groups = scored(600, 1)
    scores = scores.round(decimals)
    curves = detection_curves(truth, np.hstack([scores, 0 * scores]), groups, "abcd")
    assert list(curves) == ["a", "b", "c"]
    curve, pair = curves["b"], (truth == 1, scores[:, 1])
    assert curve["auc"]["value"] == pytest.approx(metrics.roc_auc_score(*pair))
    assert curve["average_precision"]["value"] == pytest.approx(
        metrics.average_precision_score(*pair)
    )
    false_alarms, found, thresholds = metrics.roc_curve(*pair, drop_intermediate=False)
    kept = np.isin(thresholds, curve["thresholds"])
    assert curve["false_alarm_rates"] == pytest.approx(false_alarms[kept])
    assert curve["detection_rates"] == pytest.approx(found[kept])


def test_two_normal_classes_have_their_known_equal_error_rate_and_area():
    is_class = np.arange(3_000) % 2 == 0
    scores = np.random.default_rng(0).normal(2.0 * is_class)
    curve = detection_curve(is_class, scores, (np.arange(3_000) // 10).astype(str))
    assert curve["equal_error_rate"] == pytest.approx(ndtr(-1), abs=0.015)
    assert curve["auc"]["low"] < ndtr(np.sqrt(2)) < curve["auc"]["high"]


def test_more_rows_of_the_same_groups_narrow_no_interval():
    once, often = (detection_curves(*scored(30, rows), "abc")["a"]["auc"] for rows in (1, 20))
    assert often == pytest.approx(once)
    assert once["high"] - once["low"] > 0.15


def test_a_perfect_detector_is_not_certain_and_a_scarce_class_has_no_interval():
    truth, _, groups = scored(18, 2)
    assert 0.5 < detection_curve(truth == 0, -1.0 * truth, groups)["auc"]["low"] < 0.9
    assert "5 groups" in detection_curves(*scored(9, 2), "abc")["a"]["auc"]["reason"]


def test_calibration_is_scikit_learns():
    truth, scores, groups = scored(300, 2)
    ours = calibration(truth, scores, groups)
    right, sure = calibration_curve(scores.argmax(axis=1) == truth, scores.max(axis=1), n_bins=10)
    assert [each["accuracy"]["value"] for each in ours["bins"]] == pytest.approx(right)
    assert [each["confidence"] for each in ours["bins"]] == pytest.approx(sure)
    sizes = [each["n"] for each in ours["bins"]]
    assert ours["expected_error"] == pytest.approx(np.average(abs(right - sure), weights=sizes))
    brier = sum(metrics.brier_score_loss(truth == at, scores[:, at]) for at in range(3))
    assert ours["brier"]["value"] == pytest.approx(brier)
    assert calibration(truth, np.log(scores), groups) is None
