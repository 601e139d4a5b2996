"""Ship runs that release 0.2 left unfinished end as its unbroken ones did.

tests/data/release-0.2-unfinished was written by that release, and is never regenerated.
"""

import json
import shutil
from pathlib import Path

import pytest

import uabench_hf
from uabench_hf import ships
from uabench_hf.store.run_folder import RunFolder

DATA = Path(__file__).parent / "data"
OWN = Path(__file__).parent / "support" / "own_models.py"
BACKBONE = DATA / "format-1-unfinished" / "backbone"
UNBROKEN = json.loads((DATA / "release-0.2-unfinished" / "unbroken.json").read_text())

COMMANDS = {
    "dsp": "train north --model dsp",
    "own-encoder": f"train north --model probe:{OWN}:Bands",
    "folds": "train north --model quick --folds 3 --control noise --seeds 42,43",
    "own-classifier": f"train north --model {OWN}:Nearest --folds 3",
    "unknown-days": "train days --model quick --folds 2 --group-by day",
    "assess-days": "assess days",
    "assess": "assess south --with runs/dsp --with-model dsp",
    "transfer": f"transfer runs/own-encoder --target south --model {OWN}:Bands",
    "adapt": f"adapt north south --seeds 42 --epochs 1 --batch-size 2 --backbone {BACKBONE}",
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(DATA / "release-0.2-unfinished", tmp_path, dirs_exist_ok=True)
    shutil.copytree(DATA / "format-1" / "dataset", tmp_path / "uabench")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_finishes_the_run(name, cli):
    run = Path("runs", name)
    before = {path: path.read_bytes() for path in run.glob("*/*") if path.is_file()}
    data = "dataset" if "days" in name else "uabench"
    cli("ships", *COMMANDS[name].split(), "--data", data, "--out", run, "--json")
    rows = [[r["condition"], r["id"], r["predicted"]] for r in RunFolder(run).complete_rows()]
    if name == "adapt":  # an untrained network's answers turn on rounding, and AdaBN's are new
        assert [row[:2] for row in rows if "adabn" not in row[0]] == [r[:2] for r in UNBROKEN[name]]
    else:
        assert rows == UNBROKEN[name]
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize(("name", "model"), [("dsp", None), ("own-encoder", f"{OWN}:Bands")])
def test_finished_runs_score_and_label_audio(name, model):
    recording = DATA / "format-1" / "north-audio" / "passenger" / "0.flac"
    [result] = ships.predict(f"runs/{name}", recording, model=model)
    assert list(result["seconds"].values()) == [3]
    stored = json.loads(Path("runs", name, "metrics.json").read_text())["seeds"]["42"]
    now = uabench_hf.open_run(f"runs/{name}").metrics["seeds"]["42"]
    assert now["confusion"] == stored["confusion"]
