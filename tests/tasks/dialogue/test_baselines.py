import json

import numpy as np
import pytest
import soundfile
from sklearn.ensemble import RandomForestClassifier

import uabench_hf
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus
from uabench_hf.model_adapters.classifiers.forests import Forest
from uabench_hf.model_adapters.encoders.dsp_features import FEATURE_COUNT, dsp_features
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.tasks.dialogue.training import clips as training_clips


@pytest.fixture(autouse=True)
def few_training_clips(monkeypatch):
    monkeypatch.setattr(training_clips, "CLIPS_PER_LEAF", 60)


def test_the_stored_forest_predicts_as_scikit_learn_does(tmp_path):
    generator = np.random.default_rng(0)
    features, labels = generator.normal(size=(300, 5)), generator.choice([0, 1, 3], 300)
    theirs = RandomForestClassifier(10, min_samples_leaf=2, class_weight="balanced", random_state=0)
    fresh = generator.normal(size=(100, 5))
    odds = Forest.fit(features, labels, 4, trees=10, min_leaf=2).odds(fresh)
    expected = theirs.fit(features, labels).predict_proba(fresh)
    np.testing.assert_allclose(odds, np.insert(expected, 2, 0, axis=1), atol=1e-6)


@pytest.mark.parametrize("samples", [[0.0], [1.0], [0.5] * 5000, np.sin(np.arange(320))])
def test_features_of_degenerate_clips_are_finite(samples):
    features = dsp_features(np.array(samples, dtype=np.float32))
    assert features.shape == (FEATURE_COUNT,)
    assert np.isfinite(features).all()


def test_baselines_are_fitted_on_training_sources_only(tiny_data, monkeypatch):
    monkeypatch.setattr(training_clips, "CLIPS_PER_LEAF", 10_000)
    monkeypatch.setattr(Corpus, "render", lambda self, record: record.source.id)
    folder = LocalFolder(tiny_data)
    used = set(training_clips.clips_for(open_config(folder, "tiny-eval")).train().clips)
    assert used == set(open_config(folder, "tiny-index").table("train")["source_id"].to_pylist())


def test_duration_gains_exactly_nothing_over_silence(tiny_data, tmp_path):
    done = uabench_hf.run("duration", data=tiny_data, out=tmp_path, controls=["silence"])
    assert done.metrics["differences"]["silence"]["l3_accuracy"] == {
        "value": 0,
        "low": 0,
        "high": 0,
        "p_value": 1,
    }
    assert (tmp_path / "report.html").stat().st_size > 10_000


def test_dsp_hears_and_is_not_swayed_by_the_lettering(tiny_data, tmp_path):
    plain = uabench_hf.run("dsp", data=tiny_data, out=tmp_path / "a", controls=["silence"])
    shuffled = uabench_hf.run("dsp", data=tiny_data, out=tmp_path / "b", shuffle_options=True)
    assert plain.metrics["differences"]["silence"]["l3_accuracy"]["low"] > 0.25
    assert plain.metrics["conditions"]["original"] == shuffled.metrics["conditions"]["original"]
    assert plain.metrics["trained_on_benchmark"]


def test_ask_follows_the_models_own_first_answer(tmp_path, cli):
    soundfile.write(tmp_path / "a.wav", np.full((44100, 2), 0.25) * [1, 0], 44100)
    [answer] = json.loads(
        cli("ask", "constant", tmp_path / "a.wav", "-M", "leaf=fishing", "--json").out
    )
    assert answer["replies"][:2] == ["B", "C"]
    assert (answer["category"], answer["leaf"]) == ("passive", "fishing")
    (tmp_path / "m.py").write_text("class M:\n  def reply(self, d): return ['\\x1b[2JHm']")
    printed = cli("ask", f"{tmp_path}/m.py:M", tmp_path / "a.wav", "--channel", 2).out
    assert "invalid format" in printed and "Turn 2" not in printed and "\x1b" not in printed
    assert "took channel 2 of 2" in printed and "only silence" in printed


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "does not exist"), (b"", "empty"), (b"words" * 99, "cannot be read")],
)
def test_ask_refuses_what_is_not_audio(tmp_path, cli, content, cause):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    assert cause in cli("ask", "random", tmp_path / "a.wav", status=1).err


REAL_RECORDINGS = {
    "deepship/github/Tanker/21.wav": ["resampled from 32,000 Hz", "removed a DC offset"],
    "other/orcasound/live000.wav": ["mixed 2 channels", "resampled from 48,000 Hz"],
    "other/pypam/67416073.210610033655.flac": ["cut to 0-30 s", "resampled from 8,000 Hz"],
}


@pytest.mark.parametrize("model", ["dsp", "hf"])
def test_ask_says_how_it_prepared_real_recordings(samples, tiny_data, cli, request, model):
    if model == "hf":
        model = f"hf:{request.getfixturevalue('letter_checkpoint')}"
    files = [samples / "ships" / name for name in REAL_RECORDINGS]
    options = ["--config", "tiny-eval", "--data", tiny_data, "--json"]
    printed = cli("ask", model, *files, *options)
    for answer, steps in zip(json.loads(printed.out), REAL_RECORDINGS.values(), strict=True):
        assert all(step in "; ".join(answer["preparation"]) for step in steps)
        assert len(answer["replies"]) == 3 and answer["category"]
