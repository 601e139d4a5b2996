"""`uabench build`: names, recipes, workers, clusters, interruptions and plain `load_dataset`."""

import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import soundfile
from datasets import load_dataset

import uabench_hf
from uabench_hf import UABenchError
from uabench_hf.dataset_scripts import shard_writing
from uabench_hf.dataset_scripts.synthetic.build import base_name, define_corpus, plan_corpus
from uabench_hf.dataset_scripts.synthetic.profiles import read_profiles
from uabench_hf.dataset_scripts.synthetic.recipe_file import load_recipe
from uabench_hf.files import exclusive
from uabench_hf.parallel import Compute
from uabench_hf.store.dataset_folder import LocalFolder

SMALLEST = ["--scale", "0.001", "--workers", "1"]


@pytest.fixture
def short_recipe(tmp_path):
    """Short clips, so that rendering every record takes a second or two."""
    path = tmp_path / "short.yaml"
    path.write_text(
        "extends: replica\nship_duration_s: [1, 2]\ncommunication: {max_duration_s: 2}\n"
        "channel: {per_source: 1, redraw_failed: true}\n"
    )
    return path


def stored(root, field="digest"):
    return {info.name: getattr(info, field) for info in LocalFolder(root).index().configs}


def test_plain_load_dataset_needs_no_torch_and_streams(tiny_data):
    script = """
import io, os, sys
os.environ["USE_TORCH"] = "0"
import soundfile
from datasets import load_dataset
clips = load_dataset("uabench", split="test")
streamed = next(iter(load_dataset("uabench", split="test", streaming=True)))
assert streamed["audio"]["bytes"] == clips[0]["audio"]["bytes"]
samples, rate = soundfile.read(io.BytesIO(clips[0]["audio"]["bytes"]))
print(len(clips), rate, len(samples) == clips[0]["frames"], clips.features["l3"].names[1])
print(*load_dataset("uabench", "tiny-index"))
assert not {"torch", "torchcodec", "uabench_hf"} & sys.modules.keys()
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tiny_data.parent, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == "26 16000 True LFM\ntrain validation test\n"
    assert "not the UA-Bench authors' audio" in (tiny_data / "README.md").read_text()


@pytest.mark.parametrize("config", ["tiny-eval", "tiny-index"])
def test_a_users_map_can_change_the_audio(tiny_data, config):
    def cropped(row):
        row["audio"]["array"] = row["audio"]["array"][:100]
        return row

    clips = uabench_hf.load(config, "test", data=tiny_data).select(range(2))
    expected = clips[1]["audio"]["array"][:100]
    np.testing.assert_array_equal(clips.map(cropped)[1]["audio"]["array"], expected, strict=True)


def test_rewording_a_recipe_makes_no_new_corpus(tmp_path, cli, short_recipe):
    build = ["build", short_recipe, *SMALLEST, "--data", tmp_path]
    cli(*build)
    short_recipe.write_text(short_recipe.read_text() + "description: Other words.")
    assert "Planning" not in cli(*build).err
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    untracked = subprocess.check_output(["git", "status", "--short"], cwd=tmp_path, text=True)
    assert untracked == "?? short.yaml\n"


def test_a_rebuild_needs_overwrite_and_is_seen(tmp_path, cli):
    build = ["build", *SMALLEST, "--name", "mine", "--data", tmp_path]
    assert f"load_dataset({str(tmp_path)!r}, 'mine-eval')" in cli(*build).err
    first = list(load_dataset(str(tmp_path), split="test")["id"])
    assert "Planning" not in cli(*build).err
    assert "--overwrite" in cli(*build, "--seed", 7, status=1).err
    cli(*build, "--seed", 7, "--overwrite")
    second = list(load_dataset(str(tmp_path), split="test")["id"])
    assert first != second == list(uabench_hf.load(data=tmp_path, split="test")["id"])
    assert len(list((tmp_path / "mine-eval").iterdir())) == 1
    listing = json.loads(cli("list", "--data", tmp_path, "--json").out)
    assert listing["configs"][0]["rows"] == {"test": 13}
    assert "uabench build ocean" in cli("list", "--data", tmp_path).out


def test_a_damaged_shard_is_named_and_a_build_mends_it(tmp_path, cli):
    build = ["build", *SMALLEST, "--data", tmp_path / "d"]
    cli(*build)
    next(tmp_path.glob("d/*-eval/*/*.parquet")).write_bytes(b"rot")
    run = ["run", "random", "--data", tmp_path / "d", "--out", tmp_path / "run"]
    assert "Cannot read the shard" in cli(*run, status=1).err
    cli(*build)
    assert len(uabench_hf.load(data=tmp_path / "d", split="test")) == 13


def test_a_full_disk_loses_nothing_and_the_build_resumes(
    tiny_data, tmp_path, cli, monkeypatch, short_recipe
):
    root = shutil.copytree(tiny_data, tmp_path / "data")
    write_shard, written = shard_writing.write_shard, []

    def until_full(path, schema, rows):
        if "-full" in str(path) and sum("-full" in str(each) for each in written) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_shard(path, schema, rows)
        written.append(path)

    build = ["build", short_recipe, *SMALLEST, "--full", "--name", "big", "--data"]
    monkeypatch.setattr(shard_writing, "write_shard", until_full)
    assert "disk is full" in cli(*build, root, status=1).err
    assert "big-full" not in stored(root)
    assert len(load_dataset(str(root), "tiny-eval", split="test")) == 26
    monkeypatch.undo()
    assert "Resuming: 2 of" in cli(*build, root).err
    full = load_dataset(str(root), "big-full", split="train")
    index = uabench_hf.load("big-index", "train", data=root)
    assert stored(root)["big-full"] == stored(root)["big-index"]
    samples, _ = soundfile.read(io.BytesIO(full[-1]["audio"]["bytes"]), dtype="float32")
    np.testing.assert_array_equal(samples, index[-1]["audio"]["array"])
    assert not list((root / ".staging").iterdir())


def test_a_resumed_plan_needs_no_room_for_its_finished_parts(tmp_path, monkeypatch):
    corpus = define_corpus(scale=0.0001)
    first, _ = plan_corpus(corpus, tmp_path, Compute(1))
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert plan_corpus(corpus, tmp_path, Compute(1))[0]["id"] == first["id"]


def test_too_little_disk_is_refused_before_rendering(tmp_path, cli, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "Not enough disk space" in cli("build", *SMALLEST, "--data", tmp_path, status=1).err


def test_workers_and_a_cluster_that_loses_one_give_the_same_bytes(tmp_path, cli, short_recipe):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    build = ["build", short_recipe, "--scale", "0.001", "--full", "--data"]
    cli(*build, tmp_path / "one", "--workers", 1)
    cli(*build, tmp_path / "two", "--workers", 2)
    without_full = [word for word in build if word != "--full"]  # which is written by threads
    cli(*without_full, tmp_path / "two", "--workers", 2, "--overwrite")

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers, killed = client.run(os.getpid), []

        def kill_one_mid_shard():
            deadline = time.monotonic() + 300
            while not killed and time.monotonic() < deadline:
                if any(tmp_path.glob("dask/.staging/*-full/*/.*.parquet")):
                    busy = [name for name, tasks in client.processing().items() if tasks]
                    killed.extend(busy[:1])
                time.sleep(0.005)
            os.kill(workers[killed[0]], signal.SIGKILL)

        killer = threading.Thread(target=kill_one_mid_shard, daemon=True)
        killer.start()
        cli(*build, tmp_path / "dask", "--scheduler", cluster.scheduler_address)
        killer.join(10)
        assert killed and killed[0] not in client.scheduler_info()["workers"]
    for field in ("digest", "checksum"):
        results = [stored(tmp_path / name, field) for name in ("one", "two", "dask")]
        assert results[0] == results[1] == results[2]


def test_a_config_has_one_writer_and_a_foreign_folder_is_left_alone(tmp_path, cli):
    build = ["build", *SMALLEST, "--name", "x", "--data", tmp_path]
    with exclusive(tmp_path / ".locks" / "x.plan", "it"):
        assert "Another command" in cli(*build, status=1).err
    (tmp_path / "README.md").write_text("my project")
    assert "not a dataset folder" in cli(*build, status=1).err
    assert (tmp_path / "README.md").read_text() == "my project"


def test_a_name_means_one_thing(tmp_path):
    assert base_name(define_corpus(), "replica") == "replica"
    other = define_corpus("ocean", 0.5, 7)
    assert base_name(other, "ocean") == "ocean-scale0.5-seed7"
    (tmp_path / "replica.yaml").write_text("extends: ocean")
    path = str(tmp_path / "replica.yaml")
    assert base_name(define_corpus(path), path) == "replica-custom"
    for name in ("replica", "Official", "../up"):
        with pytest.raises(UABenchError, match="name"):
            base_name(other, "ocean", name)


def test_a_recipe_as_people_type_it(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: ocean\nsources: {LFM: 9}\nnoise: {snr_db: [0, 5]}")
    typed = (
        "\ufeff# Mine\r\n\r\nExtends: Ocean\r\nSources: {lfm: 9}\r\nNoise:\r\n\tSNR dB:\xa0[0, 5]"
    )
    (tmp_path / "b.yml").write_bytes(typed.encode())
    recipe = load_recipe(str(tmp_path / "a.yaml"))
    assert recipe == load_recipe(str(tmp_path / "b.yml"))
    assert (recipe.sources["LFM"], recipe.sources["CW"], recipe.noise.snr_db) == (9, 14000, (0, 5))


BOMB = "".join(f"k{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a recipe"),
        ("a: [", "not valid YAML"),
        ("extends: replika", "Did you mean 'replica'"),
        ("band_hz: [1, 2]", "sources: Field required"),
        ("extends: ocean\nnoise: {snr: [0, 1]}", "no field 'snr'. Did you mean 'snr_db'"),
        ("extends: ocean\nnoise: {snr_db: [5, 0]}", "noise.snr_db: a range is written [low, high]"),
        ("extends: ocean\nclip: {duration_s: 5}", "must hold the longest signal"),
        (
            "extends: replica\ngeometry: {all: {source_depth_m: [5, 6], receiver_depth_m: [5, 6],"
            " water_depth_m: [30, 30], range_km: [[1, 1]]}}",
            "no leaf would use geometry.all",
        ),
        ("extends: ocean\nnoise: null", "snr_bins needs noise"),
        ("extends: ocean\nclip: {peak: .nan}", "clip.peak"),
        ("extends: ocean\nextends: replica", "line 2: extends is given twice"),
        ("extends: replica\nband_hz: [100, 200]", "no room for a CW"),
        ("extends: replica\nsources: {CW: 1.0e+12}", "limit of 10,000,000 records"),
        ("k0: &a0 {x: 1}\n" + BOMB, "limit of 500,000 values"),
        ("extends: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, cli, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    assert cause in cli("build", tmp_path / "bad.yaml", *SMALLEST, "--data", tmp_path, status=1).err
    assert not stored(tmp_path)


CLEAN_PROFILES = (
    "profile_id,depth_m,sound_speed_mps\na,2,1500.5\na,30,1500.5\na,60,1490\nb,0,1480\nb,90,1482\n"
)


def test_profiles_are_read_as_people_save_them_and_used(tmp_path, cli):
    (tmp_path / "clean.csv").write_text(CLEAN_PROFILES)
    (tmp_path / "saved.csv").write_bytes(
        "Campaña 2024\r\n\r\nCast;Depth (m);Sound Speed (m/s)\r\nb;90;1482\r\nb;0;1480\r\n;;\r\n"
        "a;2;1500,5\r\na;30;1500,5\r\nA;60;1490\r\n".encode("cp1252")
    )
    profiles = read_profiles(tmp_path / "clean.csv")
    assert profiles == read_profiles(tmp_path / "saved.csv")
    assert (profiles[0].depth_m, profiles[0].sound_speed_mps) == (
        [0, 30, 60],
        [1500.5, 1500.5, 1490],
    )
    cli("build", "ocean", *SMALLEST, "--profiles", tmp_path / "clean.csv", "--data", tmp_path / "d")
    name = list(stored(tmp_path / "d"))[1]
    rows = uabench_hf.load(name, "train", data=tmp_path / "d").with_format(None).to_pandas()
    assert name.startswith("ocean-profiles")
    assert rows.groupby("profile")["water_depth_m"].max().to_dict() == {"a": 60, "b": 90}


def test_real_profiles_are_thinned_faithfully(samples):
    import pandas as pd

    path = samples / "profiles" / "argo_profiles.csv"
    casts, profiles = pd.read_csv(path).groupby("profile_id"), read_profiles(path)
    assert len(profiles) == 216
    for profile in profiles:
        cast = casts.get_group(profile.name)
        fitted = np.interp(cast["depth_m"], profile.depth_m, profile.sound_speed_mps)
        assert np.abs(fitted - cast["sound_speed_mps"]).max() <= 0.05 + 1e-9
