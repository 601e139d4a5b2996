"""Classifiers, probes and audio-classification checkpoints in the dialogue."""

import json

import numpy as np
import pytest
import soundfile

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.training import clips as training_clips
from uabench_hf.taxonomy import L3_NAMES, LEAVES, leaf_named

ENCODER = """
import numpy as np

class Length:
    def embed(self, clips):
        return np.array([[np.log(len(clip)), clip.std()] for clip in clips])
"""


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(training_clips, "CLIPS_PER_LEAF", 20)
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


class Fisher:
    """Its highest score is fishing's, although the active leaves' scores add up to more."""

    def __init__(self, remember=lambda train, validation: None):
        self.remember = remember

    def fit(self, train, validation, seed):
        self.remember(train, validation)
        self.row = [
            {"fishing": 0.2}.get(name, 0.1 * (name in L3_NAMES[:8])) for name in train.classes
        ]

    def scores(self, clips):
        return np.tile(self.row, (len(clips), 1))


def test_under_inspect_too_a_classifier_gets_no_explanation_scores(
    tiny_data, tmp_path, monkeypatch
):
    inspect_ai = pytest.importorskip("inspect_ai")
    from uabench_hf.tasks.dialogue.inspect_plugin import uabench

    monkeypatch.setattr(training_clips, "CLIPS_PER_LEAF", 2)
    (tmp_path / "fisher.py").write_text(
        "import numpy as np\n"
        "class Fisher:\n"
        "    needs_validation = False\n"
        "    def fit(self, train, validation, seed): self.classes = np.array(train.classes)\n"
        "    def scores(self, clips): return [self.classes == 'fishing'] * len(clips)\n"
    )
    task, model = uabench(data=str(tiny_data), limit=13), f"uabench/{tmp_path}/fisher.py:Fisher"
    (log,) = inspect_ai.eval(task, model, log_dir=str(tmp_path), log_images=False, display="none")
    scores = uabench_hf.score(log.location, data=tiny_data).metrics["conditions"]["original"]
    assert (scores["l1_accuracy"], scores["lexical_n"]) == (5 / 13, 0)
    assert "vague" not in log.results.scores[0].metrics


def test_a_classifier_is_fitted_on_training_sources_and_its_highest_score_answers(
    tiny_data, tmp_path
):
    given = []
    model = Fisher(lambda *parts: given.extend(parts))
    done = uabench_hf.run(model, data=tiny_data, out=tmp_path, shuffle_options=True)
    train, validation = given
    index = open_config(LocalFolder(tiny_data), "tiny-index").table("train", ["source_id", "l3"])
    label_of = dict(zip(*index.to_pydict().values(), strict=True))
    for part in given:
        assert [label_of[group] for group in part.groups] == part.labels.tolist() != []
    assert not set(train.groups) & set(validation.groups) and train.clips[0].dtype == np.float32
    assert set(done.to_pandas()["predicted_leaf"].dropna()) == {"fishing"}
    metrics = done.metrics
    assert metrics["trained_on_benchmark"] and not metrics["standard"]
    assert metrics["conditions"]["original"]["lexical_n"] == 0
    with pytest.raises(UABenchError, match="no identity"):
        uabench_hf.run(model, data=tiny_data, out=tmp_path, shuffle_options=True)


def test_a_probe_runs_by_name_and_fit_on_is_recorded(tiny_data, tmp_path, cli):
    (tmp_path / "mine.py").write_text(ENCODER)
    command = [
        "run",
        f"probe:{tmp_path}/mine.py:Length",
        "--data",
        tiny_data,
        "--out",
        tmp_path / "r",
    ]
    metrics = json.loads(cli(*command, "--fit-on", "tiny-index", "--json").out)
    assert metrics["protocol"]["fit_on"] == "tiny-index"
    assert metrics["conditions"]["original"]["l1_accuracy"] > 8 / 13
    assert "settings.fit_on" in cli(*command, "--resume", status=1).err
    assert "fit_on=tiny-index" in cli("leaderboard", tmp_path / "r", "--data", tiny_data).out
    with pytest.raises(UABenchError, match="`fit_on` is for a classifier"):
        uabench_hf.run("random", data=tiny_data, out=tmp_path / "no", fit_on="replica")


def test_an_encoders_training_values_are_computed_once(tiny_data, tmp_path):
    heard = []

    class Counting:
        def embed(self, clips):
            heard.extend(map(len, clips))
            return np.array([[len(clip), clip.max()] for clip in clips])

    first = uabench_hf.run(Counting(), data=tiny_data, out=tmp_path / "a", limit=2)
    assert len(heard) > 3 * 13
    heard.clear()
    second = uabench_hf.run(Counting(), data=tiny_data, out=tmp_path / "b", limit=2)
    assert len(heard) < 13 and first.metrics == second.metrics


def test_a_classifiers_wrong_shape_is_named(tiny_data, tmp_path):
    class Narrow(Fisher):
        def scores(self, clips):
            return np.ones((len(clips), 2))

    with pytest.raises(UABenchError, match=r"Narrow returned the shape \(\d+, 2\)"):
        uabench_hf.run(Narrow(), data=tiny_data, out=tmp_path, limit=2)


def test_ask_and_load_model_from_python(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.sin(np.arange(8000)), 16_000)
    model = uabench_hf.load_model("constant", model_options={"leaf": "OFDM"})
    (answer,) = uabench_hf.ask(model, tmp_path / "a.wav", prompts={"turn2": "Pick: {options}"})
    assert (answer.category, answer.leaf, answer.replies[:2]) == ("active", "OFDM", ["A", "H"])


def save_checkpoint(folder, family, labels):
    torch = pytest.importorskip("torch")
    import transformers

    torch.manual_seed(0)
    names = {"id2label": dict(enumerate(labels)), "classifier_proj_size": 8}
    if family == "wav2vec2":
        extractor = transformers.Wav2Vec2FeatureExtractor()
        sizes = {"conv_dim": [8, 8], "conv_stride": [40, 20], "conv_kernel": [40, 20]}
        config = transformers.Wav2Vec2Config(
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=16,
            initializer_range=1.0,
            **sizes,
            **names,
        )
    else:
        extractor = transformers.WhisperFeatureExtractor(chunk_length=2)
        config = transformers.WhisperConfig(
            d_model=16,
            encoder_layers=1,
            encoder_attention_heads=2,
            encoder_ffn_dim=16,
            decoder_attention_heads=2,
            max_source_positions=100,
            init_std=1.0,
            **names,
        )
    model = transformers.AutoModelForAudioClassification.from_config(config).eval()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model, extractor


@pytest.mark.parametrize("family", ["wav2vec2", "whisper"])
def test_a_checkpoint_answers_with_its_own_argmax(tiny_data, tmp_path, family):
    labels = [leaf.id_prefix for leaf in reversed(LEAVES)]
    model, extractor = save_checkpoint(tmp_path / "model", family, labels)
    done = uabench_hf.run(f"hf:{tmp_path}/model", data=tiny_data, out=tmp_path / "r", limit=13)
    records = Records(open_config(LocalFolder(tiny_data), "tiny-eval"), "test")
    by_id, rows = {record.id: record for record in records.all}, done.to_pandas()
    for row in rows.itertuples():
        inputs = extractor(records.audio(by_id[row.id]), sampling_rate=16_000, return_tensors="pt")
        best = LEAVES[12 - int(model(**inputs).logits.argmax())]
        assert row.predicted_l1 == best.l1
        assert best.l1 != leaf_named(row.label).l1 or row.predicted_leaf == best.name
    assert rows["predicted_leaf"].notna().any() and done.metrics["trained_on_benchmark"]


def test_a_checkpoint_with_other_labels_gets_a_message(tiny_data, tmp_path, cli):
    save_checkpoint(tmp_path / "model", "wav2vec2", ["dog", "CW"])
    printed = cli(
        "run", f"hf:{tmp_path}/model", "--data", tiny_data, "--out", tmp_path / "r", status=1
    )
    assert "labels are not the leaves" in printed.err and "It has: dog." in printed.err
