import json

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import accuracy_score, f1_score

from tests.support.launch import in_two_processes
from tests.support.ship_runs import FAST, import_boats, with_defaults
from uabench_hf import open_run
from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.model_adapters import checkpoints
from uabench_hf.model_adapters.classifiers.resnet import training as fit
from uabench_hf.model_adapters.classifiers.resnet.batches import LogMelEncoder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.ship_segments import segment_batches
from uabench_hf.tasks.classification.sources import Sources
from uabench_hf.tasks.classification.splitters import in_split
from uabench_hf.tasks.ship_noise.trained import TrainedModel


@pytest.fixture
def train(cli, boats, backbone, tmp_path):
    def invoke(*options, config="north", data=boats.data, out="run", status=0):
        usual = {"--data": data, "--backbone": backbone, "--out": tmp_path / out, **FAST}
        return cli("ships", "train", config, *with_defaults(usual, *options), status=status)

    return invoke


def weights_of(run):
    return load_file(run / "seed-42" / "model.safetensors")


def epochs_of(run):
    return json.loads((run / "seed-42" / "history.json").read_text())["epochs"]


def test_training_learns_and_reports_mean_and_population_deviation(trained):
    metrics, rows = open_run(trained.north.path).metrics, trained.north.rows()
    by_seed = []
    for seed in ("42", "43"):
        own = [row for row in rows if row["condition"] == f"seed-{seed}"]
        truth, answers = [row["label"] for row in own], [row["predicted"] for row in own]
        scores = metrics["seeds"][seed]
        assert scores["accuracy"]["value"] == accuracy_score(truth, answers) > scores["chance"]
        by_seed.append(f1_score(truth, answers, average="macro"))
    assert metrics["over_seeds"]["macro_f1"] == pytest.approx(
        {"mean": sum(by_seed) / 2, "deviation": abs(by_seed[0] - by_seed[1]) / 2}
    )


def test_the_model_keeps_its_training_statistics_and_no_local_path(trained, boats):
    card = TrainedModel.at(trained.north.path).card
    features = np.concatenate(
        list(map(log_mel, segment_batches(boats.north, "train", remove_dc=True)))
    )
    assert (card.mean_db, card.deviation_db) == pytest.approx((features.mean(), features.std()))
    assert card.classes == boats.north.info.classes
    for path in trained.north.path.rglob("*.*"):
        assert str(boats.root.parent).encode() not in path.read_bytes()


def test_the_command_estimates_first_and_does_nothing_twice(train, tmp_path):
    first = train("--json")
    assert first.err.index("Estimate for one model") < first.err.index("epoch 1")
    assert json.loads(first.out) == json.loads((tmp_path / "run/metrics.json").read_text())
    assert (tmp_path / "run/report.html").exists()
    again = train()
    assert "epoch" not in again.err
    assert "Does it beat the best constant answer?" in again.out
    assert "holds another run" in train("--patience", 3, status=1).err


def test_an_interrupted_training_ends_with_the_same_weights(train, tmp_path, monkeypatch):
    options = ("--recipe", "tuned", "--epochs", 3)
    train(*options, out="whole")
    step, steps = fit._Trainer._step, []

    def dies_in_the_second_epoch(*arguments):
        steps.append(None)
        if len(steps) == 9:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(checkpoints, "INTERVAL_S", 0)
    monkeypatch.setattr(fit._Trainer, "_step", dies_in_the_second_epoch)
    train(*options, status=130)
    assert "resuming in epoch 2, after batch 3" in train(*options).err
    assert len(steps) == 3 * 5 + 1
    assert epochs_of(tmp_path / "run") == epochs_of(tmp_path / "whole")
    np.testing.assert_equal(weights_of(tmp_path / "run"), weights_of(tmp_path / "whole"))
    assert not list(tmp_path.rglob("*checkpoint*"))


def test_early_stopping_keeps_the_best_epoch(train, tmp_path, monkeypatch):
    accuracies, biases = iter([0.2, 0.9, 0.5, 0.6, 1.0]), []

    def validate(trainer):
        biases.append(trainer.bare_network.classifier[1].bias.detach().numpy().copy())
        return next(accuracies), 1.0

    monkeypatch.setattr(fit._Trainer, "_validate", validate)
    train("--epochs", 20, "--patience", 2)
    assert len(epochs_of(tmp_path / "run")) == 4
    np.testing.assert_array_equal(weights_of(tmp_path / "run")["classifier.1.bias"], biases[1])


@pytest.mark.parametrize(("recipe", "ratio"), [("coarse", 1), ("tuned-sqrt", 2), ("tuned", 4)])
def test_the_recipes_weights_and_masks_reach_the_loop(train, tmp_path, monkeypatch, recipe, ratio):
    import_boats(tmp_path, "skewed", ["tug"] * 12 + ["motorboat"] * 4)  # 8 and 2 in training
    step, seen = fit._Trainer._step, []

    def watched(trainer, inputs, *rest):
        seen.append((trainer.class_weights, (inputs == 0).any()))
        return step(trainer, inputs, *rest)

    monkeypatch.setattr(fit._Trainer, "_step", watched)
    train("--recipe", recipe, "--epochs", 1, config="skewed", data=tmp_path / "data")
    (motorboat, tug), is_masked = seen[0]
    assert (motorboat / tug).item() == pytest.approx(ratio)
    assert is_masked == (recipe != "coarse")


def test_without_pretrained_weights_it_is_a_whole_resnet_18(cli, tmp_path):
    import_boats(tmp_path, "few", ["tug", "motorboat"] * 3)
    where = ("--data", tmp_path / "data", "--out", tmp_path / "run")
    cli("ships", "train", "few", "--no-pretrained", "--epochs", 1, *where)
    model = RunFolder(tmp_path / "run").info.model
    assert (model["backbone"], model["parameters"]) == (None, 11_170_240 + 2 * 513)


def test_a_diverging_loss_is_named(train, tmp_path):
    assert "training has diverged" in train("--learning-rate", 1e30, status=1).err
    assert not (tmp_path / "run/seed-42/model.safetensors").exists()


def test_a_class_without_training_segments_is_named_and_scores_zero(train, tmp_path):
    config = import_boats(tmp_path, "gap", ["tug", "motorboat"] * 4)
    index = json.loads((tmp_path / "data/configs.json").read_text())
    index["configs"][0]["classes"] = [*config.info.classes, "zeppelin"]
    (tmp_path / "data/configs.json").write_text(json.dumps(index))
    printed = train("--json", config="gap", data=tmp_path / "data")
    assert "no training segment of zeppelin" in printed.err
    scores = json.loads(printed.out)["over_seeds"]
    assert scores["macro_f1"]["mean"] == pytest.approx(scores["macro_f1_present"]["mean"] * 2 / 3)


def test_too_few_classes_or_groups_are_refused(train, tmp_path):
    import_boats(tmp_path, "one", ["tug"] * 4)
    import_boats(tmp_path, "few", ["tug", "motorboat"] * 2)
    assert "holds only tug" in train(config="one", data=tmp_path / "data", status=1).err
    assert "no validation split" in train(config="few", data=tmp_path / "data", status=1).err


def test_features_are_computed_once_and_resume_after_a_kill(boats, monkeypatch, tmp_path):
    expected = np.concatenate(
        list(map(log_mel, segment_batches(boats.south, "train", remove_dc=True)))
    )
    expected, encoder = expected.reshape(len(expected), -1), LogMelEncoder(remove_dc=True)
    sources = Sources.of([boats.south])
    stored = sources.audio.clips(in_split(sources, "train"))
    monkeypatch.setattr("uabench_hf.model_adapters.encoders.cache.cache_folder", lambda _: tmp_path)
    stored.values(encoder)
    [path] = tmp_path.glob("*/values.f32")
    path.write_bytes(path.read_bytes()[: 3 * expected[0].nbytes + 77])
    embedded, embed = [], encoder.embed
    monkeypatch.setattr(encoder, "embed", lambda batch: embedded.append(len(batch)) or embed(batch))
    for _ in range(2):
        np.testing.assert_array_equal(stored.values(encoder).read(), expected)
    assert sum(embedded) == len(expected) - 3


def test_a_dc_offset_is_kept_only_on_the_papers_libraries(train, boats, tmp_path, monkeypatch):
    clip = np.random.default_rng(0).normal(0, 0.01, (1, 48_000)).astype(np.float32)

    def hears_offset(run, follows_paper):
        model = TrainedModel.at(tmp_path / run).load().for_audio(follows_paper)
        return not np.allclose(model.scores(clip), model.scores(clip + 0.5), atol=1e-3)

    train("--epochs", 1, out="own")
    train("--epochs", 1, "-M", "remove_dc=false", out="asked")
    monkeypatch.setattr("uabench_hf.tasks.classification.sources._PAPERS_LIBRARIES", ["table"])
    train("--epochs", 1, out="papers")
    assert not hears_offset("own", True) and hears_offset("asked", False)
    assert hears_offset("papers", True) and not hears_offset("papers", False)


def test_two_processes_train_one_model(boats, backbone, tmp_path):
    where = ("--data", boats.data, "--backbone", backbone, "--out", tmp_path)
    uneven = ("--batch-size", 7, "--epochs", 10)
    printed = in_two_processes(
        "ships", "train", "north", *where, *with_defaults(FAST, *uneven), "--json"
    )
    assert RunFolder(tmp_path).info.execution["processes"] == 2
    assert len(RunFolder(tmp_path).complete_rows()) == boats.north.info.rows("test")
    scores = json.loads(printed)["seeds"]["42"]
    assert scores["accuracy"]["value"] > scores["chance"]
