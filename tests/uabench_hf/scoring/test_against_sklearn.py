import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from uabench_hf.scoring import measures


@st.composite
def labelled(draw):
    """Classes, truths, and predictions of which some are no class at all."""
    classes = draw(st.integers(1, 6))
    pairs = st.tuples(st.integers(0, classes - 1), st.integers(0, classes))
    truth, predicted = np.array(draw(st.lists(pairs, min_size=1, max_size=40))).T
    return classes, truth, predicted


@given(labelled())
def test_every_score_matches(case):
    classes, truth, predicted = case
    totals = measures.class_counts(truth, predicted, classes).sum(axis=0)
    labels = list(range(classes))
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        truth, predicted, labels=labels, zero_division=np.nan
    )
    assert measures.accuracy(totals) == pytest.approx(metrics.accuracy_score(truth, predicted))
    np.testing.assert_allclose(measures.precision(totals), precision)
    np.testing.assert_allclose(measures.recall(totals), recall)
    np.testing.assert_allclose(measures.f1(totals), np.where(support > 0, f1, np.nan))
    for mean, over in (
        (measures.mean_over_all, labels),
        (measures.mean_over_present, np.unique(truth)),
    ):
        expected = metrics.f1_score(truth, predicted, labels=over, average="macro", zero_division=0)
        assert mean(measures.f1(totals)) == pytest.approx(expected)


@given(labelled())
def test_the_confusion_matrix_matches(case):
    classes, truth, predicted = case
    expected = metrics.confusion_matrix(truth, predicted, labels=range(classes + 1))[:classes]
    assert (measures.confusion(truth, predicted, classes, classes + 1) == expected).all()
