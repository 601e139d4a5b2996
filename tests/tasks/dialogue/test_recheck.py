"""A run is resumed or reused only for a model that would still give its replies."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import uabench_hf
from tests.support.chat_server import completion, scripted_server  # noqa: F401
from uabench_hf import UABenchError
from uabench_hf.dataset_scripts.synthetic.questions import questions
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.conversation import Conversation, converse
from uabench_hf.tasks.dialogue.decoders.built_in import strict
from uabench_hf.tasks.dialogue.protocol import script_for
from uabench_hf.tasks.dialogue.recheck import Recheck

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


class Model:
    def __init__(self, answer):
        self.answer = answer

    def identity(self):
        return {"name": "unchanging"}

    def reply(self, dialogues):
        return [self.answer(each, len(dialogues)) for each in dialogues]


@pytest.mark.parametrize("turn", [1, 2, 3])
def test_a_changed_weights_file_is_caught_and_nothing_is_lost(tiny_data, tmp_path, turn):
    weights = tmp_path / "weights.txt"
    model = Model(lambda asked, _: weights.read_text() if asked.turn == turn else "A")
    where = {"data": tiny_data, "out": tmp_path / "run"}
    weights.write_text("A")
    first = uabench_hf.run(model, **where).metrics
    weights.write_text("B")
    with pytest.raises(UABenchError, match=r"asked 16 of its dialogues again.*another `out`"):
        uabench_hf.run(model, resume=True, **where)
    weights.write_text("A")
    assert uabench_hf.run(model, **where).metrics == first


def refusals(make_before, make_after, trials=60):
    count = 0
    for trial in range(trials):
        chance = random.Random(trial)
        script = script_for(questions("active", 0), "active")
        stored = [Conversation(script, np.zeros(1), f"{trial}/{at}") for at in range(16)]
        converse(Model(make_before(chance)), stored)
        count += bool(Recheck(Model(make_after(chance)), strict, 9, 5).count_changed(stored))
    return count


def sampler(share_of_a):
    return lambda chance: lambda asked, _: "A" if chance.random() < share_of_a else "B"


def rounder(chance):
    """One reply in ten is a near tie, which the size of the batch decides."""

    def answer(asked, batch_size):
        is_tie = random.Random(f"{asked.key}/{asked.turn}").random() < 0.1
        return random.Random(f"{asked.key}/{batch_size}").choice("AB") if is_tie else "A"

    return answer


@pytest.mark.parametrize("make", [sampler(0.5), sampler(0.95), rounder])
def test_an_unchanged_model_that_samples_or_rounds_is_not_refused(make):
    assert refusals(make, make) == 0


def test_a_changed_model_that_samples_is_refused():
    assert refusals(sampler(0.9), sampler(0.1)) >= 57


@pytest.mark.parametrize("name", ["final", "served"])
def test_unfinished_runs_of_release_0_2_go_on_as_they_began(cli, server, tmp_path, name):
    stored = shutil.copytree(DATA / "release-0.2-dialogue" / name, tmp_path / "run")
    before = RunFolder(stored).rows()
    server.answer = lambda request: completion("B. A steady engine hum")
    options = {"final": ["--decoder", "final"], "served": ["-M", 'extra_body={"top_k": 1}']}[name]
    model = ["openai:m", "-M", f"base_url={server.url}", *options]
    printed = cli("run", *model, "--data", DATA / "format-1" / "dataset", "--out", stored)
    assert "Resuming" in printed.err and all(row in RunFolder(stored).rows() for row in before)
    metrics = uabench_hf.open_run(stored).metrics
    # That release's `final` took the article for option A.
    assert metrics["conditions"]["original"]["l1_accuracy"] == 0 and not metrics["standard"]


class Weighted:
    """A classifier and an encoder whose identity does not show its weights file."""

    needs_validation = False

    def __init__(self, path):
        self.weights = np.load(path)

    def identity(self):
        return {"name": "unchanging"}

    def values(self, clips):
        starts = np.stack([np.resize(clip, 1024) for clip in clips])
        return np.log(np.abs(np.fft.rfft(starts)) + 1e-6) @ self.weights


class WeightedClassifier(Weighted):
    scores = Weighted.values

    def fit(self, train, validation, seed):
        pass


class WeightedEncoder(Weighted):
    embed = Weighted.values


@pytest.mark.parametrize("kind", [WeightedClassifier, WeightedEncoder])
def test_a_classifier_or_encoder_with_other_weights_is_caught(
    tiny_data, tmp_path, monkeypatch, kind
):
    monkeypatch.setattr("uabench_hf.tasks.dialogue.training.clips.CLIPS_PER_LEAF", 14)

    def run(seed):
        weights = np.random.default_rng(seed).normal(size=(513, 13))
        np.save(tmp_path / "weights.npy", weights - weights.mean(axis=0))
        model = kind(tmp_path / "weights.npy")
        return uabench_hf.run(model, data=tiny_data, out=tmp_path / "run").metrics

    first = run(0)
    with pytest.raises(UABenchError, match="another model: asked 26 of its dialogues"):
        run(1)
    assert run(0) == first
