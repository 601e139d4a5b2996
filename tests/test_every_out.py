"""No command that takes --out loses a user's file, or an edit to what it wrote before."""

import json
import re
import shlex
import shutil

import pytest

import uabench_hf
from tests.support import onc_archive
from tests.support.interface import leaf_commands, parameters_of
from tests.support.ship_runs import import_boats, save_tiny_backbone
from tests.support.ship_trees import write_rows
from uabench_hf import ships
from uabench_hf.cli import main

MINE = "written by the user"
REFUSAL = re.compile(
    r"Error: .*(your own files|holds (other|something else)|is a file|File exists|Not a directory)"
)
# A folder with one of these is ours.
MARKERS = {"run.json", "uabench_training.json"}
# A run reads these back, and they have no place for an edit.
RECORDS = re.compile(r"samples\.json|confounds\.json|part-.*\.jsonl")
EDITABLE = {
    ".html",
    ".md",
    ".tex",
    ".csv",
    ".txt",
    ".json",
    ".jsonl",
    ".wav",
    ".png",
    ".pdf",
    ".parquet",
}

WITH_OUT = [
    " ".join(path)
    for path, command in leaf_commands()
    if any("--out" in each.opts for each in parameters_of(command))
]
# A new command fails the test until it has a line here.
ARGUMENTS = {
    "demo": "--workers 1 --out {out}",
    "run": "constant --config tiny-eval --limit 2 --out {out}",
    "score": "--predictions answers.csv --config tiny-eval --out {out}",
    "report": "runs/constant --format latex --out {out}",
    "show": "runs/constant {record} --out {out}/clip.wav",
    "finetune": "hf:{checkpoint} --config tiny-index --steps 1 --batch-size 2 --validate 0 "
    "--out {out}",
    "export": "tiny-eval --split test --per-leaf 1 --out {out}",
    "leaderboard": "runs/constant --out {out}",
    "ships demo": "--backbone backbone --out {out}",
    "ships train": "north --model quick --out {out}",
    "ships transfer": "runs/north runs/south --out {out}",
    "ships geometry": "north south --out {out}",
    "ships adapt": "north south --model quick --shots 1 --draws 2 --out {out}",
    "ships assess": "north --out {out}",
    "ships predict": "runs/north audio-south --workers 1 --out {out}",
    "ships rebuild-vtuad": "onc --start 2017-07-01T01:23 --end 2017-07-01T01:34 --workers 1 "
    "--position 49.080927,-123.338713 --out {out}",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, tiny_data, letter_checkpoint):
    root = tmp_path_factory.mktemp("every-out")
    data = shutil.copytree(tiny_data, root / "data")
    for seed, name in enumerate(("north", "south")):
        import_boats(root, name, ["motorboat", "passenger"] * 6, seed=seed)
        ships.train(name, model="quick", data=data, out=root / "runs" / name)
    done = uabench_hf.run("constant", "tiny-eval", data=data, out=root / "runs/constant")
    ids = list(done.to_pandas()["id"])
    write_rows(root / "answers.csv", [["id", "prediction"], *([each, "CW"] for each in ids)])
    save_tiny_backbone(root / "backbone")
    onc_archive.write_archive(root / "onc")
    return root, {"record": ids[0], "checkpoint": letter_checkpoint}


@pytest.fixture
def run_into(inputs, command, monkeypatch, capsys):
    """Return a function that runs the command, and says whether it wrote or refused."""
    root, names = inputs
    monkeypatch.chdir(root)
    monkeypatch.setenv("UABENCH_DATA", "data")
    for name, value in {
        "dialogue._DEMO_SCALE": 0.001,
        "dialogue._DEMO_MODELS": ("constant",),
        "ship_experiments.DEMO_SCALE": 0.1,
        "ship_experiments.DEMO_EPOCHS": 1,
    }.items():
        monkeypatch.setattr(f"uabench_hf.api.{name}", value)

    def run(out):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(f"{command} {ARGUMENTS[command].format(out=out, **names)}"))
        said = capsys.readouterr().err
        assert stop.value.code == 0 or REFUSAL.search(said), said
        return stop.value.code == 0

    return run


def visible_files(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if not any(part.startswith(".") for part in path.parts)]


def edit(path):
    content = json.loads(path.read_bytes()) if path.suffix == ".json" else None
    if isinstance(content, dict):
        path.write_text(json.dumps(content | {"note": MINE}))
    elif content is None:
        path.write_bytes(path.read_bytes() + f"\n{MINE}".encode())


def marked(folder):
    return {path for path in visible_files(folder) if MINE.encode() in (folder / path).read_bytes()}


@pytest.mark.parametrize("command", WITH_OUT)
def test_nothing_of_the_users_is_lost(command, run_into, tmp_path):
    ours, theirs, file = (tmp_path / name for name in ("ours", "theirs", "file"))
    assert run_into(ours)
    written = visible_files(ours)

    for path in written:
        if path.suffix in EDITABLE and not RECORDS.fullmatch(path.name):
            edit(ours / path)
        (ours / path).with_name("notes.txt").write_text(MINE)
    edited = marked(ours)
    assert edited & set(written)
    run_into(ours)
    assert marked(ours) == edited

    users_files = {path for path in written if path.name not in MARKERS}
    for path in users_files:
        (theirs / path).parent.mkdir(parents=True, exist_ok=True)
        (theirs / path).write_text(MINE)
    run_into(theirs)
    assert marked(theirs) == users_files

    file.write_text(MINE)
    assert not run_into(file) and file.read_text() == MINE
