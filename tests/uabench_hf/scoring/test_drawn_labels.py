import numpy as np
import pytest
from scipy import stats

from uabench_hf.scoring.drawn_labels import DrawnLabels
from uabench_hf.scoring.labels import GroupedLabels

GROUPS, DRAWS = 200, 10


def test_luck_that_all_groups_share_in_a_draw_widens_the_interval_and_the_test():
    """Seven draws are right on every group and three on none, so no group differs from another."""
    truth, draws = np.tile(np.arange(GROUPS) % 2, DRAWS), np.arange(DRAWS).repeat(GROUPS)
    rows = truth, np.tile(np.arange(GROUPS), DRAWS).astype(str).tolist(), "ab"
    predicted, half = (np.where(is_right, truth, 1 - truth) for is_right in (draws < 7, draws % 2))
    plain, drawn = GroupedLabels(*rows), DrawnLabels(*rows, draws)
    by_draw = np.arange(DRAWS) < 7
    low, _ = stats.t.interval(0.95, DRAWS - 1, 0.7, stats.sem(by_draw))
    assert plain.balanced_accuracy(predicted)["low"] > 0.68
    assert drawn.balanced_accuracy(predicted)["low"] == pytest.approx(low, abs=0.005)
    assert plain.differences([predicted], [half])["accuracy"]["p_value"] < 0.001
    gain = drawn.differences([predicted], [half])["accuracy"]
    assert gain["value"] == pytest.approx(0.2) and gain["p_value"] > 0.3 and gain["low"] < 0
