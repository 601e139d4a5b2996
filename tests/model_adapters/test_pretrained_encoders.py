"""The contract of every family that `probe:hf:` names, and checkpoints that need care."""

import re
import shlex

import numpy as np
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import fake_hub
from tests.support.ship_runs import import_boats
from tests.support.tiny_encoders import AUDIO, IMAGE, SIZES, save_tiny_encoder
from uabench_hf import UABenchError, ships
from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.model_adapters.audio_classifier import load_audio_classifier
from uabench_hf.model_adapters.encoders.families import READERS
from uabench_hf.model_adapters.encoders.layers import output_of
from uabench_hf.model_adapters.encoders.pretrained import load_encoder
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.options import EncoderOptions
from uabench_hf.tasks.ship_noise.trained import TrainedModel

pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filter")

RANDOM = np.random.default_rng(0)
CLIPS = [0.1 * RANDOM.normal(size=n).astype(np.float32) for n in (48_000, 900, 48_000, 170_081)]


def tone(frequency_hz, seed, seconds=1):
    """At a random level and phase, over one faint noise."""
    random, times_s = np.random.default_rng(seed), np.arange(seconds * 16_000) / 16_000
    wave = np.sin(2 * np.pi * (frequency_hz * times_s + random.uniform()))
    return np.float32(random.uniform(0.1, 0.2) * wave + 0.03 * CLIPS[0][: len(wave)])


def encoder_in(source, layer=None, **options):
    return load_encoder(Checkpoint.find(str(source)), EncoderOptions(layer=layer, **options))


def test_every_family_that_is_read_is_tested_and_documented(request):
    assert READERS.keys() == AUDIO.keys() | IMAGE.keys()
    page = (request.config.rootpath / "docs/ship-models.md").read_text("utf-8")
    assert not [name for name in READERS if f"`{name}`" not in page]


@pytest.mark.parametrize("family", READERS)
def test_a_family_repeats_ignores_the_batch_and_tells_two_tones_apart(family, tmp_path):
    save_tiny_encoder(family, tmp_path)
    encoder = encoder_in(tmp_path, 2)
    together = encoder.embed(CLIPS)
    alone = [encoder.embed([clip])[0] for clip in CLIPS[:2]]
    np.testing.assert_allclose(alone, together[:2], atol=1e-4 * np.abs(together).max())
    np.testing.assert_array_equal(encoder.embed(CLIPS[:1])[0], alone[0])

    labels = np.arange(16) % 2
    values = encoder.embed([tone((313, 2537)[at % 2], at) for at in range(16)])
    probe = make_pipeline(StandardScaler(), RidgeClassifier()).fit(values[:8], labels[:8])
    assert probe.score(values[8:], labels[8:]) == 1


@pytest.mark.parametrize("family", sorted(READERS.keys() - {"encodec"}))
def test_the_layers_are_transformers_hidden_states_and_later_ones_do_not_run(family, tmp_path):
    model, _ = save_tiny_encoder(family, tmp_path)
    reader = READERS[family](model, Checkpoint.find(str(tmp_path)))
    inputs = reader.inputs(reader.pieces(CLIPS[1]))
    first, second, *later = reader.layers(inputs)
    with torch.no_grad():
        states = reader.network(**inputs, output_hidden_states=True).hidden_states
    for layer in later:
        layer.register_forward_pre_hook(lambda *_: pytest.fail("a later layer ran"))
    for layer, state in zip((first, second), states[-2 - len(later) :], strict=False):
        ours = output_of(layer, reader.network, inputs)
        assert torch.equal(ours.flatten().sort().values, state.flatten().sort().values)


@pytest.mark.parametrize(
    ("family", "seconds"), [("whisper", 30), ("data2vec-audio", 3), ("parakeet_ctc", 3)]
)
def test_values_are_the_mean_and_deviation_of_a_hidden_state(family, seconds, tmp_path):
    model, extractor = save_tiny_encoder(family, tmp_path)
    clip = np.resize(CLIPS[0] - CLIPS[0].mean(), seconds * 16_000)
    inputs = extractor(clip, sampling_rate=16_000, return_tensors="pt")
    with torch.no_grad():
        own = model.encoder if family == "whisper" else model
        [frames] = own(**inputs, output_hidden_states=True).hidden_states[2]
    expected = torch.cat([frames.mean(0), frames.std(0)])
    np.testing.assert_allclose(encoder_in(tmp_path, 2).embed([clip])[0], expected, atol=1e-4)


def test_encodec_gives_what_it_would_quantise(tmp_path):
    model, _ = save_tiny_encoder("encodec", tmp_path, sampling_rate=16_000)
    tf.EncodecFeatureExtractor(sampling_rate=16_000).save_pretrained(tmp_path)
    with torch.no_grad():
        [frames] = model.encoder(torch.from_numpy(CLIPS[0] - CLIPS[0].mean())[None, None])
    expected = torch.cat([frames.mean(1), frames.std(1)])
    np.testing.assert_allclose(encoder_in(tmp_path).embed(CLIPS[:1])[0], expected, atol=1e-5)


def test_the_rewritten_resnet_gives_the_values_of_the_original(tmp_path):
    model, _ = save_tiny_encoder("resnet", tmp_path)
    picture = torch.from_numpy(log_mel([CLIPS[0] - CLIPS[0].mean()]) + 40) / 15
    with torch.no_grad():
        state = model(picture.expand(1, 3, -1, -1), output_hidden_states=True).hidden_states[2]
    values = encoder_in(tmp_path, 2).embed(CLIPS[:1])
    np.testing.assert_allclose(values, state.mean(3).flatten(1), atol=1e-4)


@pytest.mark.parametrize(
    ("family", "bands"), [("clap", 8), ("clap_audio_model", 8), ("vit_mae", 4), ("segformer", 56)]
)
def test_the_frequency_axis_is_kept_in_order(family, bands, tmp_path):
    save_tiny_encoder(family, tmp_path)
    clips = [tone(frequency_hz, 0, seconds=3) for frequency_hz in (250, 1500, 6000)]
    values = encoder_in(tmp_path, 1).embed(clips).reshape(3, -1, bands)
    low, middle, high = np.abs(values - np.median(values, axis=0)).sum(axis=1).argmax(axis=1)
    assert low < middle < high


@pytest.mark.parametrize(
    ("family", "version"), [("whisper", 1), ("resnet", 1), ("data2vec-audio", 2), ("vit_mae", 2)]
)
def test_only_families_whose_values_changed_have_another_identity(family, version, tmp_path):
    save_tiny_encoder(family, tmp_path)
    assert encoder_in(tmp_path, 1).identity() == {
        "name": f"hf:{tmp_path.name}",
        "on_hub": False,
        "weights": Checkpoint.find(str(tmp_path)).fingerprint(),
        "layer": 1,
        "version": version,
    }


def test_a_probe_keeps_its_precision_and_size_of_picture(tmp_path):
    import_boats(tmp_path, "north", ["tug", "motorboat"] * 5)
    save_tiny_encoder("dinov2", source := tmp_path / "dinov2")
    options = {"dtype": "bfloat16", "image_size": 64}
    task = {"model_options": options, "data": tmp_path / "data", "out": tmp_path / "run"}
    run = ships.train("north", model=f"probe:hf:{source}", **task)
    assert "(dtype=bfloat16, image_size=64)" in TrainedModel.at(run.path).run.info.model_name
    [stored] = TrainedModel.at(run.path).load().encoders
    assert stored.identity().items() > options.items()
    exact = encoder_in(source, image_size=64).embed(CLIPS[:1])
    assert 0 < np.abs(stored.embed(CLIPS[:1]) - exact).max() < 0.05 * np.abs(exact).max()
    assert exact.size == 2 * encoder_in(source).embed(CLIPS[:1]).size  # twice the rows of patches


def test_what_cannot_be_read_is_refused(tmp_path):
    save_tiny_encoder("resnet", tmp_path / "resnet")
    with pytest.raises(UABenchError, match="layers 1 to 3, not 4"):
        encoder_in(tmp_path / "resnet", 4)
    with pytest.raises(UABenchError, match="resnet model takes none"):
        encoder_in(tmp_path / "resnet", image_size=64)
    for config in (tf.BertConfig(), tf.MimiConfig(), tf.YolosConfig()):
        config.save_pretrained(tmp_path / "other")
        with pytest.raises(UABenchError, match=f"is a {config.model_type} model, which a probe"):
            encoder_in(tmp_path / "other")
    save_tiny_encoder("encodec", tmp_path / "stereo", audio_channels=2)
    with pytest.raises(UABenchError, match="takes stereo audio"):
        encoder_in(tmp_path / "stereo")


def test_a_checkpoint_gets_the_checks_of_a_users_encoder(tmp_path):
    model, _ = save_tiny_encoder("whisper", tmp_path, init_std=1.0)
    tf.WhisperFeatureExtractor(dither=1.0).save_pretrained(tmp_path)
    with pytest.raises(UABenchError, match="other values for the same clip"):
        encoder_in(tmp_path).embed([1e-3 * CLIPS[1]])
    model.encoder.conv1.bias.data[0] = 1e38
    model.save_pretrained(tmp_path)
    with pytest.raises(UABenchError, match="NaN or infinity"):
        encoder_in(tmp_path).embed(CLIPS[:1])


@pytest.fixture
def pickled(tmp_path):
    """Return a folder of .bin weights, their safetensors file's bytes, and their values."""
    folder = tmp_path / "wavlm"
    save_tiny_encoder("wavlm", folder)
    values, safe = encoder_in(folder).embed(CLIPS[:1]), folder / "model.safetensors"
    torch.save(load_file(safe), folder / "pytorch_model.bin")
    content = safe.read_bytes()
    safe.unlink()
    return folder, content, values


def test_a_folder_of_pickles_is_refused_with_a_command_that_works(pickled, monkeypatch):
    folder, _, values = pickled
    with pytest.raises(UABenchError, match="only as a pickle") as refusal:
        encoder_in(folder)
    monkeypatch.chdir(folder)
    _, _, program = shlex.split(re.search("python -c .*", str(refusal.value))[0])
    exec(program, {})
    np.testing.assert_array_equal(encoder_in(folder).embed(CLIPS[:1]), values)


def test_an_audio_classifier_of_pickles_gets_the_same_advice(tmp_path):
    config = tf.WavLMConfig(**SIZES, architectures=["WavLMForSequenceClassification"])
    config.save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"never read")
    with pytest.raises(UABenchError, match="only as a pickle"):
        load_audio_classifier(str(tmp_path), {})


def test_only_the_hubs_own_conversion_of_these_weights_is_used(pickled, tmp_path, monkeypatch):
    folder, converted, values = pickled
    authors, listed = {}, fake_hub._Handler.discussions

    def with_authors(*arguments, **parts):
        page = listed(*arguments, **parts)
        for each in page["discussions"]:
            each["author"] = {"name": authors[each["num"]]}
        return page

    def propose(number, author):
        authors[number], changes = author, {"model.safetensors": converted}
        repo.pull_requests[number] = "Adding `safetensors` variant of this model", changes
        return repo.write(changes, f"refs/pr/{number}")

    monkeypatch.setattr(fake_hub._Handler, "discussions", with_authors)
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was loaded"))
    with fake_hub.serving(tmp_path / "home") as hub:
        repo = hub.repos["model", "ann/wavlm"] = fake_hub.Repo()
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        repo.write(files | {"pytorch_model.bin": b"earlier weights"})
        propose(1, "SFconvertbot")
        repo.write(files)
        propose(2, "bob")
        with pytest.raises(UABenchError, match="Space safetensors/convert"):
            encoder_in("ann/wavlm")
        commit = propose(3, "SFconvertbot")
        repo.write({"README.md": b"A later change that leaves the weights alone."})
        encoder = encoder_in("ann/wavlm")
        assert encoder.identity()["weights"] == commit
        np.testing.assert_array_equal(encoder.embed(CLIPS[:1]), values)
        as_stored = load_encoder(Checkpoint.find("ann/wavlm", commit), EncoderOptions())
        assert as_stored.identity() == encoder.identity()
