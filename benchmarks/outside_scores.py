"""CPU time of `score --predictions` on a whole train split, and of writing a run's page.

    python -m benchmarks.outside_scores [FOLDER]    (after `uabench build`)

The floor is reading the sheet, writing a line of JSON for each row, and reading those back.
"""

import csv
import json
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np

import uabench_hf
from benchmarks.measure import measure_uabench
from uabench_hf.api.runs import write_run_report
from uabench_hf.run_kinds import kind_of
from uabench_hf.store.dataset_folder import open_config, open_folder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.taxonomy import L3_NAMES


def floor_s(sheet: Path, run: RunFolder) -> float:
    rows = run.rows()
    began_s = time.process_time()
    with sheet.open(newline="") as file:
        list(csv.DictReader(file))
    list(map(json.loads, map(json.dumps, rows)))
    return time.process_time() - began_s


def score_sheet(data: str, scratch: Path) -> None:
    ids = open_config(open_folder(data), "replica-index").table("train", ["id"])["id"].to_pylist()
    leaves = np.random.default_rng(0).choice(L3_NAMES, len(ids))
    sheet, out = scratch / "answers.csv", scratch / "sheet"
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "prediction"), *zip(ids, leaves, strict=True)])
    task = ["--config", "replica-index", "--split", "train", "--data", data, "--out", out]
    cost = measure_uabench("score", "--predictions", sheet, *task, stdout=DEVNULL)
    print(
        f"score --predictions, {len(ids):,} rows: {cost.cpu_s:.1f} CPU s and {cost.peak_gb:.2f} "
        f"GB; {cost.cpu_s / floor_s(sheet, RunFolder(out)):.1f} times the floor"
    )


def write_page(data: str, scratch: Path, limit: int | None) -> None:
    """A model that answers at random makes every kind of mistake, so its page is the largest."""
    path = uabench_hf.run("random", data=data, limit=limit, out=scratch / f"random-{limit}").path
    run, began_s = RunFolder(path), time.process_time()
    rows = run.once(kind_of(run).score)["n"]
    scored_s = time.process_time()
    page = write_run_report(run)
    print(
        f"a run of {rows:,} clips: {scored_s - began_s:.1f} CPU s for its scores, and "
        f"{time.process_time() - scored_s:.1f} for its page of {page.stat().st_size / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    folder = sys.argv[1] if sys.argv[1:] else "uabench"
    with tempfile.TemporaryDirectory() as temporary:
        for most in (13, None):
            write_page(folder, Path(temporary), most)
        score_sheet(folder, Path(temporary))
