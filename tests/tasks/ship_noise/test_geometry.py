import json

import librosa
import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_distances

from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.dataset_scripts.ships.waters import build_waters
from uabench_hf.store.dataset_folder import LocalFolder
from uabench_hf.store.ship_segments import segment_batches
from uabench_hf.tasks.classification.segments import read_segments
from uabench_hf.tasks.ship_noise.diagnostics import geometry
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import band_fractions, compare_datasets


def centroids(config):
    spectra = np.concatenate(list(map(log_mel, segment_batches(config, "train")))).mean(
        axis=2, dtype=float
    )
    labels = np.array([each.label for each in read_segments(config, ["train"])])
    return np.array([spectra[labels == name].mean(axis=0) for name in config.info.classes])


def test_band_fractions_of_a_flat_spectrum_count_the_mel_bands():
    centres_hz = librosa.mel_frequencies(130, fmax=8000)[1:-1]
    expected = np.histogram(centres_hz, [0, 500, 2000, 8000])[0] / 128
    assert band_fractions(np.full(128, -30.0)) == pytest.approx(expected)


def test_a_mapped_pair_is_ranked_among_all_cross_dataset_pairs():
    def at(degrees):
        return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    compared = compare_datasets(
        {"a": at(0), "b": at(10)}, {"x": at(60), "y": at(90)}, [("s", "a", "x"), ("t", "a", "y")]
    )
    assert [pair["distance"] for pair in compared["mapped_pairs"]] == pytest.approx([0.5, 1])
    assert [pair["percentile"] for pair in compared["mapped_pairs"]] == [0.5, 1]


def test_two_waters_with_and_without_the_dc_offset(cli, tmp_path):
    options = {"scale": 0.15, "seed": 42, "name": "w", "workers": 1, "overwrite": False}
    _, lake, _, strait = build_waters(LocalFolder(tmp_path / "data"), **options)
    where = ("--data", tmp_path / "data", "--out", tmp_path / "run")
    printed = cli("ships", "geometry", "w-lake", "w-strait", *where, "--json")
    kept, removed = json.loads(printed.out)["conditions"].values()

    first, second = centroids(lake), centroids(strait)
    gap, within = cosine_distances(first, second).mean(), cosine_distances(first).sum() / 12
    assert kept["pairs"][0]["domain_gap"] == pytest.approx(gap, rel=1e-3)
    assert kept["pairs"][0]["times_class_gap"][0] == pytest.approx(gap / within, rel=1e-3)
    assert [each["classes"][0] for each in kept["pairs"][0]["mapped_pairs"]] == [
        "motorboat",
        "passenger",
    ]
    naming = kept["name_that_dataset"]
    assert naming["balanced_accuracy"]["value"] == 1
    # Even a perfect score leaves doubt on so few groups: the exact binomial bound.
    bound = 0.025 ** (1 / naming["groups"])
    assert naming["balanced_accuracy"]["low"] == pytest.approx(bound, abs=0.02)
    levels = [
        [each["datasets"][name]["level_db"] for each in (kept, removed)]
        for name in ("w-lake", "w-strait")
    ]
    assert levels[0][0] == pytest.approx(levels[0][1], abs=0.1)
    assert levels[1][0] < levels[1][1] - 10
    assert "simulated audio" in (tmp_path / "run/report.html").read_text()


def test_like_datasets_cannot_be_named_and_classes_are_sampled(cli, boats, tmp_path, monkeypatch):
    monkeypatch.setattr(geometry, "SEGMENTS_PER_CLASS", 6)
    where = ("--data", boats.data, "--out", tmp_path)
    printed = cli("ships", "geometry", "north", "south", *where, "--json")
    naming = json.loads(printed.out)["conditions"]["dc_kept"]["name_that_dataset"]
    assert naming["segments"] == 2 * 3 * 6
    assert naming["balanced_accuracy"]["low"] < 0.5
