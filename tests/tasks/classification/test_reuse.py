"""A result is reused only for a model that would still give it."""

import sys

import numpy as np
import pytest

import uabench_hf
from tests.support.own_models import bands
from tests.support.ship_runs import import_boats
from uabench_hf import UABenchError, ships

HELPER = """
from tests.support.own_models import bands
def values(clips):
    return {sign} * (bands(clips) - bands(clips).mean(axis=1, keepdims=True))[:, [1, 4]]
"""
MODELS = """
import numpy as np, stale_helper

class InInit:
    def __init__(self):
        self.weights = np.load("weights.npy")[:2]
        self.unused = np.random.default_rng().normal(size=2000)
    def fit(self, train, validation, seed): pass
    def scores(self, clips): return stale_helper.values(clips) @ self.weights
    def save(self, folder): np.save(folder / "w.npy", self.weights)
    def load(self, folder): self.weights = np.load(folder / "w.npy")
    def identity(self): return {"name": "net"}

class InFit(InInit):
    def __init__(self): pass
    def fit(self, train, validation, seed): self.weights = np.load("weights.npy")[:2]

class Encoder:
    def embed(self, clips): return stale_helper.values(clips) @ np.load("weights.npy")[:2]
    def identity(self): return {"name": "encoder"}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    import_boats(tmp_path, "port", ["tug", "motorboat"] * 4)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UABENCH_DATA", "data")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "models.py").write_text(MODELS)

    def write(weights=((0, 1), (1, 0)), sign=1, spare=0):
        np.save("weights.npy", np.array([*weights, (spare, spare)], float))
        (tmp_path / "stale_helper.py").write_text(HELPER.format(sign=sign))
        sys.modules.pop("stale_helper", None)

    write()
    return write


def accuracy(model, **options):
    run = ships.train("port", model=f"models.py:{model}", out="run", **options)
    return run.metrics["seeds"]["42"]["accuracy"]["value"]


@pytest.mark.parametrize("model", ["InInit", "InFit", "Encoder"])
@pytest.mark.parametrize("change", [{"weights": ((1, 0), (0, 1))}, {"sign": -1}])
def test_a_changed_weights_file_or_module_is_another_model(model, change, project):
    assert accuracy(model) == accuracy(model) == 1
    project(**change)
    for options in ({}, {"controls": ["dc"]}):
        with pytest.raises(UABenchError, match="no longer gives"):
            accuracy(model, **options)
    assert uabench_hf.open_run("run").metrics["seeds"]["42"]["accuracy"]["value"] == 1
    project()
    assert accuracy(model) == 1


def test_a_change_that_moves_no_score_is_no_other_model(project):
    accuracy("InFit")
    project(spare=5)
    assert accuracy("InFit") == 1


@pytest.mark.parametrize("model", ["InInit", "Encoder"])
def test_predict_refuses_a_model_whose_module_has_changed(model, project):
    accuracy(model)
    project(sign=-1)
    with pytest.raises(UABenchError, match="no longer gives"):
        ships.predict("run", "audio-port/000.wav", model=f"models.py:{model}")


def test_another_devices_rounding_is_no_change(project):
    rounding = [0.0]

    class Encoder:
        def embed(self, clips):
            values = bands(clips)
            return values * (1 + rounding[0] * np.sin(1e4 * values))

    first = ships.train("port", model=Encoder(), out="run").metrics
    rounding[0] = 1e-3  # TF32 keeps ten bits
    assert ships.train("port", model=Encoder(), out="run").metrics == first
    assert ships.predict("run", "audio-port/000.wav", model=Encoder())[0]["seconds"] == {"tug": 3}


@pytest.mark.parametrize("name", ["quick", "probe:acoustic", "dsp"])
def test_a_built_in_model_is_saved_loaded_and_wrapped_like_a_users(name, project):
    class Wrapper:
        def __init__(self):
            self.inner = uabench_hf.load_model(name)

        def fit(self, train, validation, seed):
            self.inner.fit(train, validation, seed)

        def scores(self, clips):
            return self.inner.scores(clips)

        def save(self, folder):
            self.inner.save(folder)

        def load(self, folder):
            self.inner.load(folder)

    ships.train("port", model=name, out="plain")
    ships.train("port", model=Wrapper(), out="wrapped")
    for run, model in (("plain", None), ("wrapped", Wrapper())):
        [result] = ships.predict(run, "audio-port/000.wav", model=model, out=f"{run}-labels")
        assert result["seconds"] == {"tug": 3}
    with pytest.raises(UABenchError, match="not fitted yet"):
        uabench_hf.load_model(name).save("nothing")
