"""`build field`, from a user's labelled folder to a scored dialogue."""

import json
import shutil

import numpy as np
import pytest
import soundfile

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.acoustics.audio import decode
from uabench_hf.dataset_scripts.field.classes import field_classes
from uabench_hf.dataset_scripts.field.clips import levelled
from uabench_hf.dataset_scripts.ships.mappings import library_mapping, named_rows
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.taxonomy import branch, options_in

HUMS_HZ = {"Ferry (fast)": 300, "cargo": 900, "ambient": 0}
FRAMES = 72_000


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Six files a class, of 11 s and of unequal levels, as the config bay; and its bay-field."""
    root, draws = tmp_path_factory.mktemp("field"), np.random.default_rng(0)
    for label, hum_hz in HUMS_HZ.items():
        (root / "audio" / label).mkdir(parents=True)
        for number in range(6):
            time_s = np.arange(round((11 if number else 4.5) * 16_000)) / 16_000
            sound = np.sin(2 * np.pi * hum_hz * time_s) + draws.normal(0, 0.3, len(time_s))
            soundfile.write(
                root / "audio" / label / f"{number}.wav",
                sound * 0.01 * (number + 1) + 0.1,
                16_000,
                "FLOAT",
            )
    uabench_hf.import_dataset("table", root / "audio", name="bay", data=root / "data")
    uabench_hf.build("field", from_="bay", data=root / "data")
    return root


@pytest.fixture
def data(home, tmp_path):
    return shutil.copytree(home / "data", tmp_path / "data")


def clips_of(home):
    """Yield each row, its clip, and the samples of the user's own file that it starts from."""
    folder = LocalFolder(home / "data")
    field, ships = open_config(folder, "bay-field"), open_config(folder, "bay")
    for split in field.info.splits:
        segments = {row["id"]: row for row in ships.table(split).to_pylist()}
        for row, flac in zip(field.table(split).to_pylist(), field.audio(split), strict=True):
            segment = segments[row["first_segment_id"]]  # so it is of the same split
            assert row["source_id"] == segment["group"]
            start = round(segment["offset_s"] * 16_000)
            real, _ = soundfile.read(home / "audio" / segment["source_file"], FRAMES, start)
            yield row, decode(flac), real - real.mean()


def test_clips_have_one_length_and_level_and_ships_are_the_files_own_samples(home):
    categories = []
    for row, clip, real in clips_of(home):
        assert len(clip) == FRAMES and 20 * np.log10(clip.std()) == pytest.approx(-30, abs=0.01)
        assert (row["library_label"] == "ambient") == (row["l1"] == 0)
        categories.append(row["l1"])
        if row["l1"]:
            np.testing.assert_allclose(clip / clip.std(), real / real.std(), atol=1e-3)
    assert min(categories.count(0), categories.count(1)) >= 20


def test_signals_lie_in_real_background_at_their_recorded_snr(home):
    """The background is taken out again by its level far from the signal's band."""
    hertz, checked = np.fft.rfftfreq(FRAMES, 1 / 16_000), 0
    info = open_config(LocalFolder(home / "data"), "bay-field").info
    signals = info.settings["field"]["signals"]
    corpus = Corpus.model_validate(
        signals | {"recipe": signals["recipe"] | {"description": "", "caveats": []}}
    )
    for row, clip, real in clips_of(home):
        if row["l1"]:
            continue
        sent = corpus.record(row["id"].removeprefix("signal_") + "_ch0")
        low_hz, high_hz = sent.ambience.band_hz
        mixed, background = np.fft.rfft(clip), np.fft.rfft(real)
        outside = (hertz > 7500) | ((hertz > 1) & (hertz < 50))
        background *= np.median((mixed[outside] / background[outside]).real)
        band = (hertz >= low_hz) & (hertz <= high_hz)
        signal_power = np.sum(np.abs(mixed - background)[band] ** 2) / sent.source.signal.frames
        noise_power = np.sum(np.abs(background[band]) ** 2) / FRAMES
        assert 10 * np.log10(signal_power / noise_power) == pytest.approx(row["snr_db"], abs=0.3)
        checked += 1
    assert checked >= 20


def test_a_spike_is_clipped_and_the_level_still_holds():
    clip = np.random.default_rng(0).normal(0, 1, FRAMES).astype(np.float32)
    clip[5] = 1000
    assert np.abs(levelled(clip)).max() < 1
    assert levelled(clip).std() == pytest.approx(10**-1.5, rel=1e-3)


def test_the_config_has_its_own_options_and_says_what_is_real(home):
    config = open_config(LocalFolder(home / "data"), "bay-field")
    ship = next(row for row in config.table("test").to_pylist() if row["library_label"] == "cargo")
    options = options_in(ship["questions"][1])
    assert sorted(text.split(" > ")[-1] for text in options.values()) == ["Cargo", "Ferry (fast)"]
    assert options[ship["answers"][1]].endswith("Cargo")
    assert (config.info.origin, config.info.redistributable) == ("user", False)
    card = (home / "data" / "README.md").read_text()
    assert "active signals are generated" in card and "background's own character" in card


def test_a_field_run_scores_reports_and_ranks_by_its_stored_taxonomy(data, tmp_path, cli):
    command = ["run", "dsp", "--config", "bay-field", "--shuffle-options", "--control", "silence"]
    printed = cli(*command, "--data", data, "--out", tmp_path / "run").out
    assert "background's own character" in printed
    assert "Turn 1 recall" in uabench_hf.render_report(tmp_path / "run")
    assert "audio=field" in cli("leaderboard", tmp_path / "run", "--data", data).out
    assert "Ferry (fast)" in json.dumps(
        json.loads(
            uabench_hf.render_report(tmp_path / "run", config="bay-field", data=data, format="json")
        )
    )
    shutil.rmtree(data)
    done = uabench_hf.score(tmp_path / "run")
    table = done.to_pandas().query("condition == 'original'")
    ships = table[table["label"].isin(HUMS_HZ)]
    assert (ships["predicted_leaf"] == ships["label"]).all() and len(set(ships["label"])) == 2
    assert done.metrics["categories"]["passive"]["recall"]["original"]["value"] == 1
    active_share = 1 - len(ships) / len(table)
    expected = active_share / 2 / 8 + (1 - active_share) / 2 / 2
    assert done.metrics["references"]["random"]["l3_accuracy"] == pytest.approx(expected)
    assert not done.metrics["standard"] and not done.metrics["conditions"]["original"]["lexical_n"]
    assert not (tmp_path / "run" / "clips").exists()


@pytest.mark.parametrize(("leaf", "is_scored"), [("CW", True), ("cargo", False)])
def test_explanations_are_scored_only_where_there_are_terms(
    data, tmp_path, leaf, is_scored, monkeypatch
):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")
    done = uabench_hf.run("constant", data=data, out=tmp_path / "r", model_options={"leaf": leaf})
    assert max(map(len, done.to_pandas()["replies"])) == 3
    assert bool(done.metrics["conditions"]["original"]["lexical_n"]) == is_scored


def test_without_background_it_is_passive_only(home, data, tmp_path, cli):
    audio = shutil.copytree(home / "audio", tmp_path / "audio", ignore=lambda *_: ["ambient"])
    uabench_hf.import_dataset("table", audio, name="quay", data=data)
    assert (
        "no active clips"
        in cli("build", "field", "--from", "quay", "--classes", "ua-bench", "--data", data).err
    )
    assert "taxonomy" not in open_config(LocalFolder(data), "quay-field").info.settings
    done = uabench_hf.run("random", "quay-field", data=data, out=tmp_path / "run")
    assert set(done.to_pandas()["label"]) == {"cargo"}
    assert done.metrics["references"]["constant"]["l1_accuracy"] == 1


def test_the_same_build_is_kept_and_another_is_refused(data):
    before = open_config(LocalFolder(data), "bay-field").info
    assert uabench_hf.build("field", from_="bay", data=data) == [before]
    for options, cause in [
        ({"from_": "bay", "seed": 1}, "other content"),
        ({"from_": "bay-field"}, "needs a ships one"),
        ({"from_": "bay", "background": "ambiant"}, "Did you mean 'ambient'"),
        ({"from_": "bay", "classes": "uabench"}, "Did you mean 'ua-bench'"),
        ({}, "Name one with `from_`"),
    ]:
        with pytest.raises(UABenchError, match=cause):
            uabench_hf.build("field", data=data, **options)


def test_classes_that_are_not_the_taxonomys_are_refused(data, tmp_path):
    index = json.loads((data / "configs.json").read_text())
    del index["configs"][-1]["settings"]["taxonomy"]
    (data / "configs.json").write_text(json.dumps(index))
    with pytest.raises(UABenchError, match="not the leaves of its taxonomy"):
        uabench_hf.run("random", data=data, out=tmp_path / "run")


def test_shipsears_views_and_the_mapping_to_the_papers_leaves(home):
    labels = list(library_mapping("shipsear"))
    bay = open_config(LocalFolder(home / "data"), "bay").info
    info = bay.model_copy(update={"classes": labels, "settings": {"library": "shipsear"}})
    five = field_classes(info, "five", None)
    assert five.taxonomy.branch("passive") == ("class_A", "class_B", "class_C", "class_D")
    assert five.taxonomy.option_text("class_D").endswith("> Ocean liner, roro")
    assert field_classes(info, "ua-bench", None).leaf_of["ocean_liner"] == "cruise"
    rows = named_rows("ua-bench")
    assert [(row.library, row.label) for row in rows] == [
        (row.library, row.label) for row in named_rows("paper")
    ]
    assert all(row.reason and row.shared_label in (*branch("passive"), None) for row in rows)
