"""Every kind of classifier through train, kill and resume, transfer, assess and predict."""

import inspect
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

import uabench_hf
from tests.support import own_models
from tests.support.own_models import Bands, Nearest, Unsaved
from uabench_hf import UABenchError, ships
from uabench_hf.store.run_folder import RunFolder

OWN = inspect.getfile(own_models)

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.fixture(params=["resnet", "quick", "probe:acoustic", "probe:hf", "own encoder", "own"])
def family(request, backbone):
    """The arguments that train it, and those that later use its run."""
    fast = {"recipe": "coarse", "epochs": 9, "batch_size": 4, "learning_rate": 0.01}
    model, options, again = {
        "resnet": ("resnet", fast | {"backbone": backbone}, None),
        "probe:hf": (f"probe:hf:{backbone}", {"layer": 1}, None),
        "own encoder": (f"probe:acoustic+{OWN}:Bands", {}, f"{OWN}:Bands"),
        "own": (f"{OWN}:Nearest", {}, f"{OWN}:Nearest"),
    }.get(request.param, (request.param, {}, None))
    return SimpleNamespace(model={"model": model, "model_options": options}, again=again)


def test_the_contract(family, boats, tmp_path, monkeypatch):
    def train(out):
        return ships.train("north", folds=2, data=boats.data, out=tmp_path / out, **family.model)

    whole = train("whole")
    rows, scores = whole.to_pandas(), whole.metrics["seeds"]["42"]
    assert scores["accuracy"]["value"] == accuracy_score(rows["label"], rows["predicted"]) > 0.6
    assert len(rows) == 30 and rows.groupby("group")["fold"].nunique().max() == 1

    append = RunFolder.append

    def dies_after_a_fold(run, *arguments):
        append(run, *arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "append", dies_after_a_fold)
        train("broken")
    first_fold = tmp_path / "broken/seed-42-fold-0/model.safetensors"
    written_ns = first_fold.stat().st_mtime_ns
    [part] = tmp_path.glob("broken/predictions/*")
    part.write_bytes(part.read_bytes()[:-50])  # so that the saved model has to answer again
    assert train("broken").to_pandas().equals(rows)
    assert first_fold.stat().st_mtime_ns == written_ns

    later = {"model": family.again}
    moved = ships.transfer(
        [whole], targets=["south"], mapping="auto", data=boats.data, out=tmp_path / "moved", **later
    )
    [direction] = moved.metrics["directions"].values()  # its own test split was trained on
    assert direction["target"] == "south" and direction["accuracy"]["value"] > 0.6

    # Two folds take less time than five, and the same path.
    monkeypatch.setattr("uabench_hf.tasks.ship_noise.experiments.assess.FOLDS", 2)
    judged = ships.assess(
        "south", others=[whole], data=boats.data, out=tmp_path / "a", **family.model
    )
    outcomes = [each["verdict"]["answer"] for each in judged.metrics["models"].values()]
    assert outcomes == ["no", "yes", "yes"]

    tug = boats.root / "audio-south/002.wav"
    for run in (whole, judged):
        [result] = ships.predict(run, [tug], out=tmp_path / f"{run.path.name}-labels", **later)
        assert result["seconds"] == {"tug": 3}
    for path in whole.path.rglob("*.*"):
        assert str(boats.root.parent).encode() not in path.read_bytes()
        assert b"own_models" not in path.read_bytes()


def test_a_killed_command_resumes_without_fitting_a_finished_fold_again(boats, tmp_path, cli):
    (switch := tmp_path / "fits").touch()
    model = ["--model", f"{OWN}:Nearest", "-M", f"kill_switch={switch}", "--folds", "3"]
    command = ["ships", "train", "north", *model, "--data", boats.data, "--out", tmp_path / "run"]
    killed = subprocess.run([sys.executable, "-m", "uabench_hf", *command], capture_output=True)
    assert killed.returncode == -9, killed.stderr
    assert "beat the best constant answer? Yes" in cli(*command).out
    assert len(switch.read_text()) == 3 + 1 + 1  # the folds, the model of all, and the lost fit


class Raises(Unsaved):
    def fit(self, train, validation, seed):
        raise RuntimeError("no such layer")


class Transposed(Unsaved):
    def scores(self, clips):
        return super().scores(clips).T


class NotANumber(Bands):
    def embed(self, clips):
        return super().embed(clips) * np.nan


class Dropout(Bands):
    def embed(self, clips):
        return super().embed(clips) + np.random.default_rng().normal(size=(len(clips), 6))


class BatchNormalised(Unsaved):
    def scores(self, clips):
        return super().scores(clips) - super().scores(clips).mean(axis=0)


class Forgetful(Nearest):
    def load(self, folder):
        self.means = np.load(folder / "means.npy")[::-1]


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Raises, r"failed in fit\. RuntimeError: no such layer \(.*contract\.py:\d+\)"),
        (Transposed, r"shape \(3, 6\) from scores, for 6 clips\. It must be \(6, 3\)"),
        (NotANumber, "NaN or infinity from embed"),
        (Dropout, "other values for the same clip"),
        (BatchNormalised, "other values for the same clip"),
        (Forgetful, "other scores after save and load"),
    ],
)
def test_a_faulty_model_is_named_with_its_fault(model, fault, boats, tmp_path):
    with pytest.raises(UABenchError, match=f"{model.__name__} .*{fault}"):
        ships.train("north", model=model(), data=boats.data, out=tmp_path)
    if not issubclass(model, Nearest):  # nothing was finished, so the folder is free again
        ships.train("north", model=Nearest(), data=boats.data, out=tmp_path)


def test_a_model_without_save_scores_and_cannot_be_used_later(boats, tmp_path):
    run = ships.train("north", model=Unsaved(), data=boats.data, out=tmp_path / "run")
    assert run.metrics["over_seeds"]["accuracy"]["mean"] == 1
    with pytest.raises(UABenchError, match=r"Unsaved lacks save\(folder\)"):
        ships.predict(run, boats.root / "audio-south/002.wav", model=Unsaved(), out=tmp_path)


def test_a_run_imports_nothing_and_takes_only_the_same_class(boats, tmp_path, cli):
    run = ships.train("north", model=Bands(), data=boats.data, out=tmp_path / "run")
    use = ["ships", "predict", run.path, boats.root / "audio-south/002.wav", "--out", tmp_path]
    assert "never imports code. Name it again with --model" in cli(*use, status=1).err
    named = ["--model", f"{OWN}:Bands"]
    assert "another model" in cli(*use, *named, "-M", "power=2", status=1).err
    assert "tug 3.0 s" in cli(*use, *named).out
    with pytest.raises(UABenchError, match=r"holds another run\. .* Choose another `out`"):
        ships.train("north", model=Bands(power=2), data=boats.data, out=run)


def test_every_fit_starts_from_the_users_own_object(boats, tmp_path):
    class Remembers(Unsaved):
        def fit(self, train, validation, seed):
            assert not hasattr(self, "means")
            super().fit(train, validation, seed)

    run = ships.train("north", model=Remembers(), folds=2, data=boats.data, out=tmp_path)
    assert run.metrics["seeds"]["42"]["evaluated"] == 30


def test_an_encoders_values_are_computed_once(boats, tmp_path):
    clips = []

    class Counted:
        def embed(self, batch):
            clips.extend(batch)
            return own_models.bands(batch)

    counts = []
    for out, folds in (("first", 3), ("second", 5)):
        ships.train("north", model=Counted(), folds=folds, data=boats.data, out=tmp_path / out)
        counts.append(len(clips))
    checks = 4  # the test signals, in a batch and alone
    assert counts == [30 + checks, 30 + 2 * checks + 3]  # three cached clips are asked again


def test_settings_that_a_model_would_ignore_are_refused(boats, tmp_path, cli):
    def refusal(*options):
        where = ("--data", boats.data, "--out", tmp_path / "run")
        return cli("ships", "train", "north", *where, *options, status=1).err

    assert "--epochs is the ResNet's" in refusal("--model", "quick", "--epochs", 3)
    assert "layer is for hf: encoders" in refusal("--model", "probe:acoustic", "-M", "layer=1")
    assert "dtype is for hf:" in refusal("--model", "probe:acoustic", "-M", "dtype=bfloat16")
    assert "named probe:acoustic" in refusal("--model", "acoustic")
    assert "is neither" in refusal("--model", "random")
    assert "--group-by goes with --folds" in refusal("--model", "quick", "--group-by", "day")
    assert not (tmp_path / "run").exists()


def test_public_functions_document_every_argument():
    every = [getattr(module, name) for module in (uabench_hf, ships) for name in module.__all__]
    for function in filter(inspect.isfunction, every):
        for name in inspect.signature(function).parameters:
            assert f" {name}:" in function.__doc__, f"{function.__name__}({name})"


EDITED = """
from tests.support.own_models import Nearest

def helper(scores):
    return SIGN * scores

class Mine(Nearest):
    def scores(self, clips):
        return helper(super().scores(clips))
SIGN = {}
"""


@pytest.mark.parametrize("has_file", [True, False])
def test_a_class_whose_helper_was_edited_is_another_model(has_file, boats, tmp_path):
    def train(name, code):
        (path := tmp_path / f"{name}.py").write_text(code)
        exec(code, namespace := {"__name__": "notebook"})
        model = f"{path}:Mine" if has_file else namespace["Mine"]()
        return ships.train("north", model=model, data=boats.data, out=tmp_path / "run")

    train("first", EDITED.format(1))
    train("with_a_script", EDITED.format(1) + "# a comment\nunrelated = 3\n")
    with pytest.raises(UABenchError, match=r"(?s)holds another run.*source_sha256"):
        train("edited", EDITED.format(-1))


def test_cached_values_are_checked_on_real_clips(boats, tmp_path):
    broken = [True]

    class Hidden:
        def embed(self, clips):  # the same for the test signals, which have another level
            is_lost = np.array([[broken[0] and 0.049 < clip.std() < 0.051] for clip in clips])
            return own_models.bands(clips) * ~is_lost

    def accuracy(out):
        run = ships.train("north", model=Hidden(), data=boats.data, out=tmp_path / out)
        return run.metrics["over_seeds"]["accuracy"]["mean"]

    assert accuracy("broken") < 0.5
    broken[0] = False
    assert accuracy("fixed") == 1


def test_options_count_even_where_an_identity_leaves_them_out(boats, tmp_path):
    (tmp_path / "m.py").write_text(
        "from tests.support.own_models import Bands\n"
        "class Named(Bands):\n    def identity(self):\n        return {'name': 'named'}\n"
    )
    task = {"model": f"{tmp_path}/m.py:Named", "data": boats.data, "out": tmp_path / "run"}
    ships.train("north", model_options={"power": 1}, **task)
    with pytest.raises(UABenchError, match="holds another run"):
        ships.train("north", model_options={"power": 2}, **task)
