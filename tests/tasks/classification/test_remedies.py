"""Augmentation, adaptation and shots."""

import random

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import uabench_hf
from tests.support.own_models import Bands, Nearest, bands
from tests.support.ship_runs import boat_sound, import_boats
from tests.support.spies import heard
from uabench_hf import Examples, UABenchError, ships
from uabench_hf.model_adapters.classifiers.quick import SpectraEncoder, level_free
from uabench_hf.report.passages import model_caveats
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.augmentations import AUGMENTATIONS
from uabench_hf.tasks.classification.conditions import Condition
from uabench_hf.tasks.ship_noise.trained import TrainedModel

KINDS = ["tug", "motorboat", "passenger"] * 6
LABELS = ["tug", "motorboat", "background"] * 6


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("remedies")
    import_boats(root, "north", KINDS, LABELS, seconds=4.5)
    sites = [f"pier {at // 9}" for at in range(18)]
    import_boats(root, "south", KINDS, LABELS, seed=1, seconds=4.5, site=sites)
    return root / "data"


def test_no_augmentation_or_background_comes_from_a_tested_group(data, spy, tmp_path, monkeypatch):
    used = []

    def note(clip, scene):
        used.append((clip, scene.background))
        return clip

    monkeypatch.setitem(AUGMENTATIONS, "noise", [Condition("noise", "", note, "spy", True)])
    ships.train("north", model=spy, augments=["noise"], folds=3, data=data, out=tmp_path)
    for fit in spy.fits:
        originals = list(fit.train.clips[: len(fit.train) // 3])
        labels = [fit.train.classes[label] for label in fit.train.labels]
        background = heard(
            c for c, name in zip(originals, labels, strict=False) if name == "background"
        )
        used.clear()
        list(fit.train.clips)
        added = heard(noise for _, noise in used if noise is not None)
        assert heard(clip for clip, _ in used) == heard(originals)
        assert added and added <= background
        assert heard(originals).isdisjoint(fit.tested | heard(fit.validation.clips))


def test_copies_are_seeded_and_differ_from_the_controls(data, spy, tmp_path):
    task = {"augments": ["noise", "channel"], "controls": ["noise", "channel"], "data": data}
    for out, seed in (("first", 1), ("again", 1), ("other", 2)):
        ships.train("north", model=spy, seeds=seed, out=tmp_path / out, **task)
    first, again, other = (heard(fit.train.clips) for fit in spy.fits)
    assert first == again and len(first) == len(spy.fits[0].train) == 3 * len(first & other)
    assert first.isdisjoint(spy.fits[0].tested)
    settings = RunFolder(tmp_path / "first").info.settings
    assert (list(settings["augmentations"]), settings["augmented_copies"]) == (
        ["channel", "noise"],
        2,
    )


def test_a_probe_computes_the_values_of_its_copies_once(data, tmp_path):
    clips = []

    class Counted:
        def embed(self, batch):
            clips.extend(batch)
            return bands(batch)

    ships.train("north", model=Counted(), augments=["channel"], folds=3, data=data, out=tmp_path)
    assert 3 * 36 <= len(clips) < 3 * 36 + 15  # the rest are test signals and checks


def test_a_users_function_may_draw_from_the_global_generators(data, spy, tmp_path):
    def louder(samples, sample_rate):
        return samples * (1 + random.random() + np.random.rand() + sample_rate / 16_000)

    def quieter(samples, rng):
        return samples * rng.uniform(0.1, 0.9)

    state = random.getstate()
    for out in ("first", "again"):
        task = {"augments": [louder], "controls": [quieter], "data": data, "out": tmp_path / out}
        run = ships.train("north", model=spy, **task)
    first, again = (heard(fit.train.clips) for fit in spy.fits)
    assert first == again and len(first) == len(spy.fits[0].train)
    assert random.getstate() == state and list(run.metrics["seeds"]["42"]["controls"]) == [
        "quieter"
    ]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("def f(x): return x[1:]", "as many as it was given"),
        ("def f(x): return x * np.nan", "NaN"),
        ("def f(x): return x * np.random.default_rng().normal()", "other audio each time"),
        ("def f(x, label): return x", "may take the keywords"),
        ("def g(x): return x", "'f'. Choose from: g"),
    ],
)
def test_a_faulty_function_is_refused_before_any_fit(body, fault, data, spy, tmp_path):
    (tmp_path / "mine.py").write_text(f"import numpy as np\n{body}\n")
    with pytest.raises(UABenchError, match=fault):
        ships.train(
            "north", model=spy, augments=[f"{tmp_path}/mine.py:f"], data=data, out=tmp_path / "r"
        )
    assert not spy.fits


def test_a_control_that_has_changed_is_not_reused_and_none_is_trained_on(data, tmp_path):
    gain = [0.5]

    def scaled(samples):
        return samples * gain[0]

    task = {"model": Nearest(), "controls": [scaled], "data": data, "out": tmp_path}
    ships.train("north", **task)
    gain[0] = 0.001
    with pytest.raises(UABenchError, match="own_controls"):
        ships.train("north", **task)
    with pytest.raises(UABenchError, match="both an augmentation and a control"):
        ships.train("north", augments=[scaled], **task)


def test_standardising_on_the_target_is_scikit_learns():
    source = [boat_sound(kind, 3, at).astype(np.float32) for at, kind in enumerate(KINDS)]
    target = [np.convolve(clip, [1, 0.9], "same").astype(np.float32) for clip in source[:9]]
    train = Examples(source, np.arange(18) % 3, list(map(str, range(18))), KINDS[:3])
    model = uabench_hf.load_model("quick")
    model.fit(train, train, 0)
    model.adapt(target)

    def standardised(clips):
        return StandardScaler().fit_transform(level_free(SpectraEncoder().embed(clips)))

    theirs = LogisticRegression(C=0.1, max_iter=1000).fit(standardised(source), train.labels)
    np.testing.assert_allclose(
        model.scores(target), theirs.predict_proba(standardised(target)), atol=2e-3
    )


def test_a_model_adapts_to_one_site_at_a_time_and_only_when_asked(data, spy, tmp_path, cli):
    task = {"model": spy, "folds": 2, "data": data}
    plain = ships.train("south", out=tmp_path / "plain", **task)
    assert not any(fit.adapted for fit in spy.fits)
    adapted = ships.train("south", adapt=True, out=tmp_path / "adapted", **task)
    for fit in spy.fits[2:]:
        one, other = fit.adapted
        assert one.isdisjoint(other) and one | other == fit.tested
    board = uabench_hf.leaderboard([plain, adapted], data=data)
    assert len({entry["protocol"] for entry in board.entries}) == 2
    with pytest.raises(UABenchError, match="Nearest cannot adapt"):
        ships.train("south", model=Nearest(), adapt=True, data=data, out=tmp_path / "none")


def test_an_augmented_model_is_ranked_apart_wherever_it_is_tested(data, tmp_path):
    runs = []
    for name, augments in {"plain": [], "other": ["channel"]}.items():
        task = {"name": name, "model": Nearest(), "data": data}
        trained = ships.train("north", augments=augments, out=tmp_path / name, **task)
        task |= {"targets": ["south"], "mapping": "auto", "out": tmp_path / f"{name}-moved"}
        runs += [trained, ships.transfer(trained, **task)]
    entries = uabench_hf.leaderboard(runs, data=data).entries
    assert {(e["model"], e["config"], "augmented" in e["protocol"]) for e in entries} == {
        (name, config, name == "other")
        for name in ("plain", "other")
        for config in ("north", "south")
    }
    assert "other (augment channel)" in uabench_hf.render_report(runs[-1].path)


def test_adapt_takes_any_model(data, spy, tmp_path):
    task = {"seeds": 1, "mapping": "auto", "data": data}
    run = ships.adapt("north", "south", model=Bands(), out=tmp_path / "probe", **task)
    assert list(run.metrics["methods"]) == ["source-only", "standardise", "oracle"]
    ships.adapt("north", "south", model=spy, methods=["adapt"], out=tmp_path / "own", **task)
    [fit] = spy.fits
    assert fit.adapted and fit.tested.isdisjoint(set().union(*fit.adapted))


def test_adapt_asks_for_a_validation_split_only_if_the_model_uses_one(spy, tmp_path):
    for seed, name in enumerate(["east", "west"]):
        assert "validation" not in import_boats(tmp_path, name, KINDS[:6], seed=seed).info.splits
    task = {"seeds": 1, "mapping": "auto", "data": tmp_path / "data"}
    run = ships.adapt("east", "west", model=Bands(), out=tmp_path / "probe", **task)
    assert list(run.metrics["methods"]) == ["source-only", "standardise", "oracle"]
    with pytest.raises(UABenchError, match="east has no validation split"):
        ships.adapt("east", "west", model=spy, out=tmp_path / "own", **task)


def test_shots_are_whole_recordings_that_methods_share_and_never_test(data, spy, tmp_path):
    spy.needs_validation = False
    task = {"model": spy, "mapping": "auto", "data": data}
    ships.adapt("north", "south", shots=[1, 2], draws=2, out=tmp_path / "run", **task)
    source, *fits = spy.fits
    assert len(source.tested) == 36 and set(source.train.sites) == {"north"}
    shots = []
    for count, alone, both in zip([1, 1, 2, 2], fits[::2], fits[1::2], strict=True):
        shots.append(heard(alone.train.clips))
        assert list(np.bincount(alone.train.labels)) == [2 * count] * 3
        assert heard(both.train.clips) == shots[-1] | heard(source.train.clips)
        assert alone.tested == both.tested == source.tested - shots[-1]
    assert shots[0] != shots[1] and shots[0] < shots[2] and shots[1] < shots[3]
    with pytest.raises(UABenchError, match=r"needs 7 independent recordings.*south has 6"):
        ships.adapt("north", "south", shots=[1, 6], out=tmp_path / "many", **task)


def test_an_adaptation_is_not_resumed_under_an_edited_mapping(data, tmp_path):
    sheet = tmp_path / "speed.csv"
    task = {"model": Nearest(), "methods": ["source-only"], "seeds": 1, "mapping": sheet}
    rows = "label,shared_label\ntug,slow\nmotorboat,fast\nbackground,"
    sheet.write_text(rows + "slow\n")
    ships.adapt("north", "south", data=data, out=tmp_path / "run", **task)
    sheet.write_text(rows + "fast\n")  # the same classes, and as many segments
    with pytest.raises(UABenchError, match="shared_classes"):
        ships.adapt("north", "south", data=data, out=tmp_path / "run", **task)


def test_a_users_function_cannot_pass_for_a_built_in_control(data, spy, tmp_path):
    def channel(samples):
        return samples / 2

    with pytest.raises(UABenchError, match="already called channel"):
        ships.train("north", model=spy, controls=[channel], data=data, out=tmp_path)


def test_a_model_of_several_configs_names_them_all(data, tmp_path):
    ships.train(["north", "south"], model=Nearest(), data=data, out=tmp_path)
    [caveat] = model_caveats(TrainedModel.at(tmp_path))
    assert "recordings of north and recordings of south" in caveat
