import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.model_adapters.classifiers.quick import describe, fit_logistic

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_model_is_scikit_learns_regression(classes):
    labels = np.arange(30) % classes
    descriptions = RANDOM.normal(size=(30, 140))
    descriptions[:, :128] -= descriptions[:, :128].mean(axis=1, keepdims=True)
    weights, offsets = fit_logistic(descriptions, labels, classes, [str(at) for at in range(30)])
    penalty = {"alpha": 10} if "alpha" in LogisticRegression().get_params() else {"C": 0.1}
    regression = LogisticRegression(**penalty)
    theirs = make_pipeline(StandardScaler(), regression).fit(descriptions, labels)
    ours = softmax(descriptions @ weights + offsets, axis=1)
    np.testing.assert_allclose(ours, theirs.predict_proba(descriptions), atol=1e-3)


def test_a_long_recording_counts_no_more_than_a_short_one():
    descriptions, labels, groups = RANDOM.normal(size=(8, 140)), np.arange(8) // 4, list("12345678")
    longer = [0] * 50 + list(range(8))
    once, _ = fit_logistic(descriptions, labels, 2, groups)
    often, _ = fit_logistic(descriptions[longer], labels[longer], 2, [groups[at] for at in longer])
    np.testing.assert_allclose(often, once, atol=1e-4)


def test_the_blade_rate_shows_in_the_description():
    times_s = np.arange(48_000) / 16_000
    noise = RANDOM.normal(size=48_000) * (1 + 0.5 * np.sin(2 * np.pi * 9 * times_s))
    modulation = describe(log_mel(noise[None]))[0, 256:]
    assert np.fft.rfftfreq(147, 1 / 50)[modulation.argmax()] == pytest.approx(9, abs=0.2)
