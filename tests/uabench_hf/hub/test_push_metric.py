import json
import os
import subprocess
import sys

from tests.support.fake_hub import LOOPBACK_ONLY, client_environment

ANOTHER_MACHINE = """
import json, datasets, evaluate

datasets.config.USE_PARQUET_EXPORT = False
clips = datasets.load_dataset("ann/ua", split="test")
metric = evaluate.load("ann/ua-bench")
dialogue = metric.compute(predictions=clips["answers"], references=clips["l3"])
transfer = evaluate.load("ann/ua-bench-transfer").compute(
    predictions=["Tug", "Passenger"], references=["passengers"] * 2,
    source="oceanship", target="shipsear"
)
print(json.dumps([dialogue["n"], dialogue["l3_accuracy"], transfer["accuracy"]]))
"""


def test_another_machine_loads_the_dataset_and_both_metrics(cli, hub, tiny_data, tmp_path):
    cli("push", "dataset", "ann/ua", "--config", "tiny-eval", "--data", tiny_data)
    cli("push", "metric", "ann/ua-bench")
    environment = os.environ | client_environment(hub, tmp_path / "theirs") | {"HF_TOKEN": ""}
    done = subprocess.run(
        [sys.executable, "-c", LOOPBACK_ONLY + ANOTHER_MACHINE],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [26, 1.0, 0.5]


def test_dry_run_card_and_repeat(cli, hub):
    planned = cli("push", "metric", "ann/gate", "--metric", "dialogue", "--dry-run").out
    assert hub.repos == {}
    cli("push", "metric", "ann/gate", "--metric", "dialogue")
    files, before = hub.repos["space", "ann/gate"].files(), hub.state()
    del files["style.css"]  # the Hub puts it in every new Space
    assert sorted(files) == ["README.md", "gate.py", "index.html"]
    assert all(f"{path} ({len(content):,} bytes)" in planned for path, content in files.items())
    assert b'evaluate.load("ann/gate")' in files["README.md"]
    assert "up to date" in cli("push", "metric", "ann/gate", "--metric", "dialogue").out
    assert hub.state() == before


def test_names_that_cannot_work(cli):
    assert "dot" in cli("push", "metric", "ann/v1.0", status=1).err
    assert "'transfer'" in cli("push", "metric", "ann/m", "--metric", "transfr", status=1).err
