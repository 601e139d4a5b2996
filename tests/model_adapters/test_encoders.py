"""The acoustic encoder and the probe's regression, against independent computations."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from uabench_hf.acoustics import sonar
from uabench_hf.model_adapters.classifiers import ridge
from uabench_hf.model_adapters.encoders.acoustic import AcousticEncoder

RANDOM = np.random.default_rng(0)
TIMES_S = np.arange(48_000) / 16_000
CLIPS = [
    0.1 * RANDOM.normal(size=size).astype(np.float32) for size in (48_000, 900, 48_000, 180_000)
]


def test_held_out_outputs_are_those_of_refitting_without_each_group():
    values, labels = RANDOM.normal(size=(40, 55)), np.arange(40) % 5 % 3
    groups, weights, targets = np.arange(40) % 7, ridge.clip_weights(labels), np.eye(3)[labels]
    ours = ridge.held_out_outputs(values, targets, weights, groups.astype(str))
    for at in (0, 6):
        for group in range(7):
            rest = groups != group
            theirs = Ridge(ridge.PENALTIES[at]).fit(values[rest], targets[rest], weights[rest])
            np.testing.assert_allclose(ours[at, ~rest], theirs.predict(values[~rest]), atol=1e-6)


def test_the_fit_is_scikit_learns_and_its_penalty_follows_the_evidence():
    labels, groups = np.arange(90) % 3, (np.arange(90) % 30).astype(str)
    of_group = RANDOM.normal(size=(30, 60))[np.arange(90) % 30]  # tells groups apart, not classes
    penalties = []
    for values in (of_group, of_group + 3 * np.eye(60)[labels]):
        values = np.hstack([values, np.full((90, 1), 7.0)])
        ours = ridge.fit_ridge(values.__getitem__, labels, 3, groups, seed=0)
        inputs = StandardScaler().fit_transform(values)
        theirs = Ridge(ours.penalty * 90).fit(inputs, np.eye(3)[labels]).predict(inputs)
        logits = values @ ours.weights + ours.offsets
        np.testing.assert_allclose(logits / logits.sum(1, keepdims=True), theirs, atol=1e-6)
        penalties.append(ours.penalty)
    assert penalties[0] >= 100 > penalties[1]


def test_lofar_finds_a_line_and_demon_a_blade_rate():
    noise = RANDOM.normal(size=48_000) * (1 + 0.4 * np.sin(2 * np.pi * 11 * TIMES_S))
    segments = sonar.standardised((noise + 0.2 * np.sin(2 * np.pi * 137 * TIMES_S))[None])
    assert sonar.lofar_db(sonar.one_hertz_power(segments)).argmax() == 137
    envelopes = sonar.band_envelope(np.fft.rfft(segments), 3, (1000, 4000))
    assert sonar.demon_power(envelopes, 3, 60).argmax() == 3 * 11


def test_acoustic_ignores_level_offset_and_neighbours_and_bears_silence():
    encoder, silence = AcousticEncoder(), np.zeros(48_000, np.float32)
    together = encoder.embed([*CLIPS, silence, silence + 0.3])
    assert np.isfinite(together).all()
    np.testing.assert_allclose(encoder.embed([5 * CLIPS[0] + 0.2])[0], together[0], atol=0.01)
    np.testing.assert_allclose(encoder.embed([CLIPS[3]])[0], together[3], atol=1e-4)
