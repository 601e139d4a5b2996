"""Damaged data is never used, and the command that stored it repairs it."""

import errno
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from datasets import load_dataset
from safetensors.numpy import save_file

import uabench_hf
from tests.support.fake_hub import serving
from tests.support.small_ships import import_arguments, write_recordings
from uabench_hf import files
from uabench_hf.acoustics.audio import decode, encode_flac
from uabench_hf.store.card import render_card
from uabench_hf.store.dataset_folder import LocalFolder, open_config

ROOT = Path(__file__).parents[2]


def flip_a_bit(path, keep_times=True):
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    if keep_times:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def importing(cli, tmp_path):
    """Import `own` into tmp_path/data, and return a function that does so again."""
    arguments = import_arguments(write_recordings(tmp_path / "audio", 4, 3), tmp_path / "data")
    cli(*arguments)
    unnamed = arguments[: arguments.index("--name")] + arguments[arguments.index("--name") + 2 :]
    return lambda *more: cli(*(unnamed if "--name" in more else arguments), *more)


def test_every_reader_refuses_a_flipped_bit_by_name(tiny_data, tmp_path, cli):
    data = shutil.copytree(tiny_data, tmp_path / "data")
    run = uabench_hf.run("constant", "tiny-eval", data=data, out=tmp_path / "run")
    shard = sorted(data.glob("tiny-eval/*/*.parquet"))[-1]
    flip_a_bit(shard)
    for read in (
        lambda: uabench_hf.run("constant", "tiny-eval", data=data, out=tmp_path / "second"),
        lambda: uabench_hf.leaderboard(run, data=data),
        lambda: uabench_hf.load("tiny-eval", data=data),
        lambda: list(uabench_hf.load("tiny-eval", "test", data=data, streaming=True)),
        lambda: open_config(LocalFolder(data), "tiny-eval").audio("test")[25],
    ):
        with pytest.raises(uabench_hf.UABenchError, match=f"{re.escape(str(shard))}.*repairs it"):
            read()


def test_the_same_import_repairs_any_file_of_its_config(importing, tmp_path):
    stored = list(tmp_path.glob("data/own/*/*"))
    assert {path.suffix for path in stored} == {".parquet", ".json"}
    for path in stored:
        whole = path.read_bytes()
        flip_a_bit(path)
        importing()
        assert path.read_bytes() == whole


def test_a_wrong_row_count_would_misalign_audio_and_is_refused(importing, tmp_path):
    index = json.loads((path := tmp_path / "data/configs.json").read_text())
    index["configs"][0]["splits"]["train"][0]["rows"] -= 1
    path.write_text(json.dumps(index))
    with pytest.raises(uabench_hf.UABenchError, match="number of rows"):
        uabench_hf.load("own", data=tmp_path / "data")


def test_unchanged_files_are_hashed_once_a_week(tiny_data, tmp_path, monkeypatch):
    config = open_config(LocalFolder(shutil.copytree(tiny_data, tmp_path / "d")), "tiny-eval")
    hashed, sha256, shards = [], files.file_sha256, len(config.info.shards())
    monkeypatch.setattr(files, "file_sha256", lambda path: hashed.append(path) or sha256(path))
    monkeypatch.setattr(files, "_COARSEST_FILE_TIME_S", 0.02)
    time.sleep(0.05)
    paths = config.shard_paths("test")
    config.table("test")
    assert len(hashed) == shards
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda now=time.time(): now + 8 * 86_400)  # noqa: B008
        config.table("test")
    assert len(hashed) == 2 * shards
    flip_a_bit(paths[0])
    with pytest.raises(uabench_hf.UABenchError, match="damaged"):
        config.table("test")


def test_a_damaged_download_is_named_and_its_cure_works(tiny_data, tmp_path):
    with serving(tmp_path / "home"):
        uabench_hf.push_dataset("ann/ua", configs="tiny-eval", data=tiny_data)
        uabench_hf.load("tiny-eval", data="ann/ua")
        flip_a_bit(next(tmp_path.glob("home/hub/*/snapshots/*/tiny-eval/*/*.parquet")))
        with pytest.raises(uabench_hf.UABenchError, match="downloaded again") as refusal:
            uabench_hf.load("tiny-eval", data="ann/ua")
        Path(re.search(r"Delete (\S+),", str(refusal.value))[1]).unlink()
        assert len(list(uabench_hf.load("tiny-eval", "test", data="ann/ua", streaming=True))) == 26


@pytest.mark.parametrize("damage", [b"", b'{"format_version": 1, "configs": [{}]}', None])
def test_a_damaged_index_is_restored_with_its_other_configs(importing, tmp_path, cli, damage):
    importing("--name", "other")
    index = tmp_path / "data/configs.json"
    whole = index.read_bytes()
    if damage is None:
        index.unlink()
    else:
        index.write_bytes(damage)
        assert ".configs-copy.json over it" in cli("list", "--data", index.parent, status=1).err
    assert "restored from its copy" in importing().err
    assert index.read_bytes() == whole


def test_a_damaged_index_of_the_first_release_is_rebuilt(importing, tmp_path, cli):
    (tmp_path / "data/.configs-copy.json").unlink()
    (tmp_path / "data/configs.json").write_text('{"format_ver')
    assert "Run again each command" in cli("list", "--data", tmp_path / "data", status=1).err
    importing()
    assert uabench_hf.load("own", "train", data=tmp_path / "data")[0]["label"] == 0
    assert (tmp_path / "data/configs.json.damaged").read_text() == '{"format_ver'


def test_someone_elses_configs_json_is_left_alone(tmp_path, cli):
    (tmp_path / "configs.json").write_text("[]")
    arguments = import_arguments(write_recordings(tmp_path / "audio", 1, 3), tmp_path)
    assert "did not write it" in cli(*arguments, status=1).err
    assert (tmp_path / "configs.json").read_text() == "[]"


def test_a_clip_that_was_stored_damaged_names_its_cure():
    flac = encode_flac(np.random.default_rng(0).normal(0, 0.1, 48_000))
    with pytest.raises(uabench_hf.UABenchError, match="--overwrite"):
        decode(flac[:9000] + flac[12_000:])


def test_a_damaged_baseline_in_the_cache_names_its_cure(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"torn")
    with pytest.raises(
        uabench_hf.UABenchError, match=r"is damaged: .* Delete .*model\.safetensors"
    ):
        uabench_hf.load_model("dsp").load(tmp_path)


def test_a_file_that_safetensors_cannot_write_is_an_os_error(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, limits[1]))
    try:
        with pytest.raises(OSError) as failure, files.atomic_path(tmp_path / "model") as temporary:
            save_file({"weights": np.zeros(1 << 16)}, temporary)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())


def test_a_read_only_run_is_scored(cli, tmp_path, monkeypatch):
    run = shutil.copytree(ROOT / "tests/data/format-1/runs/dialogue", tmp_path / "run")

    def refuse(*_):  # permission bits do not stop root, whom tests may run as
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    printed = cli("score", run, "--json")
    assert json.loads(printed.out)["n"] == 13
    assert "read-only" in printed.err


@pytest.mark.parametrize("name", ["a (1) [x]", "a (1)", "it's *"])
def test_the_printed_call_and_the_cards_code_work_in_any_folder(name, cli, tmp_path, monkeypatch):
    recordings = write_recordings(tmp_path / "audio", 3, 3)
    printed = cli(*import_arguments(recordings, tmp_path / name)).err
    clips = eval(re.search(r"load_dataset\(.*", printed)[0], {"load_dataset": load_dataset})
    assert sum(clips.num_rows.values()) == 6
    monkeypatch.chdir(tmp_path)
    card, found = (tmp_path / name / "README.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], found)
    assert found["samples"].shape == (48_000,)


def test_a_labels_escape_character_is_spelled_out_in_the_card(tiny_data):
    info = open_config(LocalFolder(tiny_data), "tiny-eval").info
    card = render_card([info.model_copy(update={"classes": ["\x1b[2Jtug"]})], "uabench").text
    assert "\x1b" not in card and r"\\x1b\[2Jtug" in card


def test_a_checkout_without_symbolic_links_works(tmp_path):
    for name in ("uabench_hf", "dataset_scripts", "model_adapters", "tasks"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    for link in [path for path in (tmp_path / "uabench_hf").iterdir() if path.is_symlink()]:
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    script = (
        "import os, uabench_hf, uabench_hf.tasks.dialogue.decoders.built_in as module;"
        "print(module.__file__, os.path.isfile(uabench_hf.METRIC_PATH))"
    )
    # -S and PYTHONPATH keep the packages, but not an editable install's own way to the checkout.
    packages = os.pathsep.join(path for path in sys.path if path.endswith("site-packages"))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": packages}, "text": True}
    printed = subprocess.check_output([sys.executable, "-S", "-c", script], **options)
    assert printed == f"{tmp_path / 'tasks/dialogue/decoders/built_in.py'} True\n"
    command = [sys.executable, "-S", "-m", "uabench_hf", "list"]
    assert "replica-eval" in subprocess.check_output(command, **options)
