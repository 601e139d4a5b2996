"""What a build holds: frozen, split by source, and the same however it is rendered."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

import uabench_hf
from tests.support.corpus import SCALE
from uabench_hf.acoustics.ambient import ambient_spectrum
from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.acoustics.draws import Draws
from uabench_hf.dataset_scripts.synthetic.build import build_corpus, define_corpus
from uabench_hf.dataset_scripts.synthetic.plan import plan_rows
from uabench_hf.dataset_scripts.synthetic.selection import split_sizes
from uabench_hf.parallel import Compute
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.tasks.dialogue.protocol import judge
from uabench_hf.tasks.dialogue.scores.lexical import category
from uabench_hf.taxonomy import L3_NAMES, LEAVES, leaf_named

FROZEN = Path(__file__).parents[2] / "data" / "frozen_corpora.json"


def whole_index(config):
    tables = [config.table(split).to_pandas().assign(split=split) for split in config.info.splits]
    return pd.concat(tables, ignore_index=True)


@pytest.fixture(scope="module")
def index(tiny_data):
    return whole_index(open_config(LocalFolder(tiny_data), "tiny-index"))


@pytest.fixture(scope="module")
def ocean(tmp_path_factory):
    folder = LocalFolder(tmp_path_factory.mktemp("ocean"))
    return build_corpus(folder, define_corpus("ocean", SCALE), "small", compute=Compute(1))


def fingerprint(corpus, evaluation, index):
    """Digests, the sum of every number in the plan, and probes of one clip a leaf."""
    rows = whole_index(index).sort_values("id")
    clips = {name: corpus.clip(name) for name in rows.groupby("l3")["id"].last()}
    return {
        "digests": [evaluation.info.digest, index.info.digest],
        "sums": rows.select_dtypes("number").sum().to_dict(),
        "clips": {
            name: [float(clip.std()), *clip[:: len(clip) // 7][1:7].tolist()]
            for name, clip in clips.items()
        },
    }


@pytest.mark.parametrize("recipe", ["replica", "ocean"])
def test_the_corpus_is_frozen(recipe, tiny_data, ocean):
    """If this fails, scores stop being comparable: undo the change, or version the generator."""
    tiny = [open_config(LocalFolder(tiny_data), f"tiny-{part}") for part in ("eval", "index")]
    found = fingerprint(define_corpus(recipe, SCALE), *(ocean if recipe == "ocean" else tiny))
    frozen = json.loads(FROZEN.read_text())[recipe]
    assert found["digests"] == frozen["digests"]
    assert found["sums"] == pytest.approx(frozen["sums"], rel=1e-7)
    assert found["clips"].keys() == frozen["clips"].keys()
    for name, probes in frozen["clips"].items():
        assert found["clips"][name] == pytest.approx(probes, abs=1e-4), name  # three 16-bit steps


@pytest.mark.parametrize("recipe", ["replica", "ocean"])
def test_planning_in_batches_and_encoding_integers_change_nothing(recipe):
    corpus, leaf, numbers = define_corpus(recipe), leaf_named("LFM"), range(1, 14_000, 200)
    alone = [row for at in numbers for row in plan_rows(corpus, leaf, range(at, at + 1))]
    assert list(plan_rows(corpus, leaf, numbers)) == alone
    assert corpus.flac(alone[-1]["id"]) == encode_flac(corpus.clip(alone[-1]["id"]))


@pytest.mark.parametrize(
    ("count", "sizes"), [(100, [70, 15, 15]), (10, [7, 2, 1]), (11, [8, 2, 1]), (5, [3, 1, 1])]
)
def test_splits_go_by_largest_remainder(count, sizes):
    assert split_sizes(count) == sizes


def test_splits_keep_sources_together_within_each_leaf(index):
    assert index["id"].is_unique
    assert (index.groupby("source_id")["split"].nunique() == 1).all()
    sources = index.drop_duplicates("source_id")
    counts = pd.crosstab(sources["l3"], sources["split"])[["train", "validation", "test"]]
    assert np.abs(counts - np.outer(counts.sum(axis=1), [0.7, 0.15, 0.15])).max().max() < 1


def test_dropped_channels_are_counted(tiny_data, index):
    statistics = open_config(LocalFolder(tiny_data), "tiny-index").info.statistics
    assert statistics["channels_attempted"] == 4800
    assert 0 < statistics["channels_dropped"] == 4800 - len(index)
    assert index["arrivals"].between(1, 20).all()


def test_eval_is_drawn_from_each_leafs_top_test_records(tiny_data, index):
    chosen = open_config(LocalFolder(tiny_data), "tiny-eval").table("test").to_pandas()
    test = index[index["split"] == "test"]
    test = test.assign(quality=test["channel_gain_db"].fillna(test["tonal_ratio_db"]))
    top = test.sort_values(["quality", "id"], ascending=[False, True]).groupby("l3").head(4)
    assert set(chosen["id"]) < set(top["id"])
    assert set(chosen["id"]) != set(top.groupby("l3").head(2)["id"])
    assert set(chosen["l3"].value_counts()) == {2}


def test_parameters_stay_within_the_recipe(index):
    active = index[index["l1"] == 0]
    modulated = active[active["l3"] > 0]
    assert (modulated["center_frequency_hz"] - modulated["bandwidth_hz"] / 2).min() >= 100
    assert (modulated["center_frequency_hz"] + modulated["bandwidth_hz"] / 2).max() <= 7900
    assert index["duration_s"].max() <= 30
    assert index[index["l2"] == 0]["duration_s"].between(0.1, 10).all()
    assert set(index[index["l3"] == L3_NAMES.index("OFDM")]["subband"]) == {3, 4}
    assert (index["water_depth_m"] - index["source_depth_m"]).min() >= 1 - 1e-9
    pairs = index.groupby("source_id")["range_m"].agg(["min", "max"])
    assert 1.15 < (pairs["max"] / pairs["min"]).max() <= 1.1 / 0.9
    for parameters in map(json.loads, index[index["l1"] == 1]["source_parameters"]):
        lines = parameters["lines"]
        assert 3 <= len(lines) <= 10
        assert np.diff(sorted(line["frequency_hz"] for line in lines)).min() >= 3
        harmonics = [line["frequency_hz"] for line in lines if line["origin"] != "machinery"]
        shaft_hz = parameters["shaft_rate_hz"]
        assert len(harmonics) == min(len(lines) // 3, 3)
        assert all(abs(hz - shaft_hz * round(hz / shaft_hz)) <= 0.3 for hz in harmonics)


def test_reference_answers_are_right_and_aligned(index):
    for row in index.sample(400, random_state=0).itertuples():
        assert judge(row.answers, L3_NAMES[row.l3]).outcome == "correct"
        assert category(row.answers[2], L3_NAMES[row.l3], with_names=False) == "aligned"


def test_the_index_renders_the_stored_clip_exactly(tiny_data):
    rendered = uabench_hf.load("tiny-index", data=tiny_data)["test"]
    position = {name: at for at, name in enumerate(rendered["id"])}
    for row in uabench_hf.load("tiny-eval", split="test", data=tiny_data):
        clip = row["audio"]["array"]
        np.testing.assert_array_equal(rendered[position[row["id"]]]["audio"]["array"], clip)
        assert (clip.dtype, len(clip)) == (np.float32, row["frames"])
        assert np.abs(clip).max() == pytest.approx(0.95, abs=1e-4)


def test_ocean_clips_share_one_length_and_lose_no_channel(ocean):
    evaluation, index = ocean
    assert index.info.statistics["channels_dropped"] == 0
    assert set(whole_index(index)["frames"]) == {160_000}
    clips = uabench_hf.load("small-eval", "test", data=evaluation.folder.root)
    assert {len(row["audio"]["array"]) for row in clips} == {160_000}


def test_ocean_eval_has_one_record_a_source_and_even_snr_bins(tmp_path):
    (tmp_path / "r.yaml").write_text("extends: ocean\nevaluation: {per_leaf: 200, snr_bins: 2}")
    corpus = define_corpus(str(tmp_path / "r.yaml"), SCALE)
    [evaluation, _] = build_corpus(LocalFolder(tmp_path / "d"), corpus, "x", compute=Compute(1))
    rows = evaluation.table("test").to_pandas()
    assert rows["source_id"].is_unique
    assert set(rows.groupby(["l3", rows["snr_db"] > 5]).size()) == {1}


def test_ocean_geometry_says_nothing_of_the_class():
    corpus = define_corpus("ocean", 500 / 14_000)
    rows = pd.DataFrame(row for leaf in LEAVES for row in plan_rows(corpus, leaf, range(1, 501)))
    columns = ["source_depth_m", "receiver_depth_m", "water_depth_m", "range_m", "arrivals"]
    features = pd.get_dummies(rows[[*columns, "radial_speed_mps", "profile", "seabed"]])
    model = ExtraTreesClassifier(30, min_samples_leaf=5, random_state=0)

    def accuracy(labels):
        folds = GroupKFold(2)
        return cross_val_score(model, features, labels, groups=rows["source_id"], cv=folds).mean()

    assert set(rows["l3"].value_counts()) == {1000}
    assert accuracy(rows["l3"]) < 0.10
    assert accuracy(rows["source_depth_m"] > 20) > 0.9  # the classifier can find what is there


@pytest.mark.parametrize("leaf", ["LFM", "QPSK", "fishing"])
def test_ocean_noise_is_at_the_recorded_in_band_snr(leaf):
    corpus = define_corpus("ocean")
    [record, _] = corpus.realizations(leaf_named(leaf), 9000)
    clean, noisy = corpus.received(record), corpus.render(record)
    hertz = np.fft.rfftfreq(len(clean), 1 / 16000)
    band = (hertz >= record.ambience.band_hz[0]) & (hertz <= record.ambience.band_hz[1])
    # The clip is some mix of the signal and this noise; least squares recovers how much of each.
    ambience, draws = record.ambience, Draws(corpus.seed, record.id, "noise")
    noise = ambient_spectrum(len(clean), ambience.wind_mps, ambience.shipping, draws)
    parts = np.column_stack([np.fft.rfft(clean), noise])[band].astype(complex)
    parts /= np.linalg.norm(parts, axis=0)
    signal_level, noise_level = np.abs(np.linalg.lstsq(parts, np.fft.rfft(noisy)[band])[0])
    duty = min(1, record.source.signal.frames / len(clean))
    measured = 20 * np.log10(signal_level / noise_level / duty**0.5)
    assert measured == pytest.approx(record.ambience.snr_db, abs=0.02)


def test_an_ocean_pulse_has_its_doppler_shift_onset_and_tail():
    corpus = define_corpus("ocean")
    [record, _] = corpus.realizations(leaf_named("CW"), 13_000)
    clip, tone = corpus.received(record), record.source.signal
    hertz, power = signal.periodogram(clip, 16000, nfft=1 << 20)
    shifted_hz = tone.center_frequency_hz * (1 + record.radial_speed_mps / 1500)
    assert abs(shifted_hz - tone.center_frequency_hz) > 2
    assert hertz[power.argmax()] == pytest.approx(shifted_hz, abs=0.2)
    sounding = np.flatnonzero(np.abs(clip) > 1e-3 * np.abs(clip).max())
    assert record.onset_frames <= sounding[0] < record.onset_frames + 400
    assert sounding[-1] > record.onset_frames + tone.frames * 1.007
