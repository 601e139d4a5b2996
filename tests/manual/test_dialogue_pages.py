"""Each test follows the page of its name, as written but for the sizes, checkpoints and servers."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile

import uabench_hf
from tests.manual.conftest import write_boat
from tests.support import fake_hub
from tests.support.manual import page_named, scaled
from tests.support.official_release import write_release, write_their_run
from tests.support.ship_trees import write_rows
from tests.support.tiny_checkpoints import write_checkpoint
from uabench_hf.store.dataset_folder import open_config, open_folder

ANN = {"me/": "ann/"}


def scores_of(run):
    return uabench_hf.open_run(run).metrics["conditions"]["original"]


def rows_of(config, *columns):
    return open_config(open_folder(), config).table("test", list(columns)).to_pylist()


def write_archive():
    write_release(Path("export/testset_export"))
    return shutil.make_archive("testset_export_v2", "gztar", "export")


def test_readme(follow, tmp_path):
    with fake_hub.serving(tmp_path / "home") as hub:
        followed = follow(ANN | {"import official": f"import official {write_archive()}"})
        assert any("submissions/" in name for name in hub.dataset("ann/uabench-results").files())
    assert "\nA. Active" in followed.printed[0]
    assert uabench_hf.open_run("runs/omni").metrics["config"] == "official-eval"
    assert "beat the best constant answer? Yes" in followed.printed[-2]


def test_datasets(follow):
    write_archive()
    write_their_run(Path("results/original"))
    write_their_run(Path("results/silent"), manifest="1" * 64, reply="B")
    names = follow().names
    assert names["samples"].shape == (160_000,)
    assert names["clips"][0]["audio"]["array"].shape == (480_000,)
    metrics = uabench_hf.open_run("runs/their-omni").metrics
    assert metrics["standard"] and [*metrics["conditions"]] == ["original", "silence"]


def test_corpora(follow):
    assert follow().printed[-1].startswith("1.33348")
    rows = rows_of("quiet-eval", "snr_db", "profile")
    assert rows and all(0 <= row["snr_db"] <= 20 and row["profile"] == "june" for row in rows)


def test_dialogue(follow):
    write_rows(
        Path("answers.csv"), [["id", "prediction"], *map(dict.values, rows_of(None, "id", "l3"))]
    )
    write_boat(Path("hydrophone.wav"), "tug", 65, 0)
    follow()
    assert scores_of("runs/my-network")["l3_accuracy"] == 1
    own = uabench_hf.run("constant", decoder="decode.py:last_word", out="runs/own-decoder")
    assert scores_of(own.path)["l3_accuracy"] == pytest.approx(1 / 13)
    assert not uabench_hf.open_run("runs/reasoning").metrics["standard"]
    assert scores_of("runs/harbour")["l3_accuracy"] > 0.8


class AlwaysA(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": "A"}}
        body = json.dumps({"choices": [choice | {"finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_models(follow, quick_harness, monkeypatch):
    for package in ("openai", "inspect_ai"):
        pytest.importorskip(package, reason="needs the dev extra")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shutil.copytree("Qwen/Qwen2.5-Omni-7B", "models/small")
    write_checkpoint("idefics3", Path("HuggingFaceTB/SmolVLM-256M-Instruct"))
    with ThreadingHTTPServer(("127.0.0.1", 0), AlwaysA) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            follow({"localhost:8000": f"127.0.0.1:{server.server_port}"})
        finally:
            server.shutdown()
    assert scores_of("runs/served")["l1_accuracy"] == 8 / 13
    rows = rows_of(None, "l3", "frames")
    right = sum((row["l3"] >= 8) == (row["frames"] > 160_000) for row in rows)
    assert scores_of("runs/by-length")["l1_accuracy"] == right / len(rows)
    for run in ("runs/inspect", "runs/harness"):
        assert scores_of(run)["l1_accuracy"] == scores_of("runs/omni")["l1_accuracy"]


def test_training(follow, tmp_path):
    sizes = {"max_steps=2000": "max_steps=2", "range(500)": "range(8)"}
    local_base = {"hf:models/tuned": "hf:models/tuned -M base=Qwen/Qwen2-Audio-7B-Instruct"}
    with fake_hub.serving(tmp_path / "home") as hub:
        followed = follow(ANN | sizes | local_base)
        board = hub.dataset("ann/uabench-results").files()["README.md"].decode()
    assert followed.printed[-1] in board and "trained on the benchmark" in board
    assert Path("models/small/uabench_training.json").exists()
    assert followed.names["chat_trainer"].state.global_step == 2

    predicted = followed.names["trainer"].predict(uabench_hf.load(scaled("ocean-eval"), "test"))
    accuracy = np.mean(predicted.predictions.argmax(-1) == predicted.label_ids)
    assert predicted.metrics["test_l3_accuracy"] == accuracy
    for name in ("l1_accuracy", "l2_accuracy", "l3_accuracy", "l3_macro_f1"):
        assert scores_of("runs/ocean-classifier")[name] == predicted.metrics[f"test_{name}"]


def test_questions(follow):
    on_more_records = f"--config {scaled('replica-index')} --limit 20 --out"
    follow({"--out": on_more_records, "dsp duration": "dsp constant"})
    assert [*uabench_hf.open_run("runs/own-questions").metrics["questions"]] == [
        "sweep_law",
        "distance",
    ]
    page = page_named("questions").read_text("utf-8")
    sources = "".join(row["source_parameters"] for row in rows_of(None, "source_parameters"))
    assert all(f"`{key}`" in page for key in re.findall(r'"(\w+)":', sources))


def test_reports(follow):
    follow({"lfm_000007_ch1": rows_of(scaled("ocean-eval"), "id")[1]["id"]})
    assert soundfile.info("mistake.wav").duration == 10
    assert Path("data.html").exists() and [*Path("paper/tex").glob("ocean-*.tex")]


def test_hub(follow, tmp_path):
    with fake_hub.serving(tmp_path / "home") as hub:
        follow(ANN)
        assert "dsp" in hub.dataset("ann/uabench-results").files()["README.md"].decode()
    assert "dsp" in Path("board/space/index.html").read_text("utf-8")
