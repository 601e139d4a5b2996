"""Each test follows the page of its name, as written but for the sizes, checkpoints and servers."""

from pathlib import Path

import pytest

import uabench_hf
from tests.manual.conftest import write_boat
from tests.support import manual, onc_archive
from tests.support.ship_trees import read_rows, write_rows
from uabench_hf import ships


def metrics_of(run):
    return uabench_hf.open_run(run).metrics


def test_ship_libraries(follow, monkeypatch, tmp_path):
    pytest.importorskip("onc", reason="needs the onc extra")
    monkeypatch.setenv("ONC_TOKEN", "0a1b2c3d")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    onc_archive.write_archive(tmp_path / "archive")
    with onc_archive.serving(tmp_path / "archive", "0a1b2c3d") as server:
        # One hour of the scripted day is enough audio to import.
        follow({"--end 2017-07-02": f"--end 2017-07-01T00:30 --server {server.url}"})
    assert "passengers" in Path("shipsear.html").read_text("utf-8")
    assert "vtuad-own" in [config["name"] for config in uabench_hf.list_configs()["configs"]]


def test_ship_experiments(follow):
    follow()
    assert metrics_of("runs/acoustic")["seeds"]["42"]["by_recording"]["n"] == 90
    assert [*metrics_of("runs/adapt")["methods"]] == [
        "source-only",
        "adabn",
        "coral",
        "mmd",
        "oracle",
    ]
    assert [*metrics_of("runs/shots")["shots"]] == ["0", "1", "3"]
    assert len(metrics_of("runs/waters")["overall"]["by_config"]) == 2
    (direction,) = metrics_of("runs/outside")["directions"].values()
    assert direction["accuracy"]["value"] == 0


def test_ship_models(follow):
    encoder = manual.blocks(manual.page_named("ship-models"))[0][2]
    assert len(encoder.splitlines()) <= 15
    follow()
    for name in ("encoder", "network"):
        assert metrics_of(f"runs/{name}")["seeds"]["42"]["accuracy"]["value"] > 0.8
    assert "beat the best constant answer? Yes" in Path("report.html").read_text("utf-8")


def test_your_recordings(follow):
    write_boat(Path("recordings/monday.wav"), "passenger", 80, 1)
    write_boat(Path("recordings/tuesday.flac"), "passenger", 6, 2)
    write_boat(Path("recordings/wednesday.wav"), "tug", 6, 3)
    write_boat(Path("deployment/1234.200305010000.wav"), "tug", 40, 4)
    span = ["2020-03-05 02:00:10", "2020-03-05 02:00:16"]
    write_rows(Path("ships.csv"), [["label", "start", "end"], ["tug", *span]])
    ships.train("vtuad", model="quick", out="runs/vtuad")
    followed = follow()
    assert "No test was possible" in followed.printed[1]
    assert read_rows(Path("predictions/all.predictions.csv"))[0]["clock_start"].startswith(
        "2020-03-05"
    )
    assert list(uabench_hf.load("bay", "all")["offset_s"]) == [10, 11.5, 13]
    assert "vtuad quick" in metrics_of("runs/with-vtuad")["models"]


def test_results(follow):
    follow()
    assert metrics_of("runs/xie9")["seeds"]["42"]["by_window"]["n"] == 21
    assert [*metrics_of("runs/leakage")["leakage"]][1:] == ["recording", "vessel", "day"]
