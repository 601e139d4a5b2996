"""The shared import: faults, duplicates, names, interruptions and long recordings."""

import json
import shutil
from dataclasses import replace

import librosa
import numpy as np
import pytest
import soundfile

import uabench_hf
from tests.support.ship_trees import by_file, deepship_small, stored, write_audio, write_rows
from uabench_hf.dataset_scripts import shard_writing
from uabench_hf.dataset_scripts.ships import deepship, segmenting
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.store.dataset_folder import LocalFolder
from uabench_hf.store.ship_segments import segment_batches


@pytest.fixture
def root(tmp_path):
    deepship_small(tmp_path / "download")
    return tmp_path / "download"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "uabench"


@pytest.fixture
def run(cli, root, data):
    return lambda *flags, status=0: cli(
        "import", "deepship", root, "--data", data, *flags, status=status
    )


def test_all_faults_are_listed_at_once_and_nothing_is_written(run, root, data):
    (root / "Tug/10.wav").write_text("not audio")
    (root / "Tug/11.wav").write_bytes((root / "Tug/1.wav").read_bytes()[:50_000])
    soundfile.write(root / "Tug/12.wav", np.r_[np.zeros(999), np.nan], 32_000, "FLOAT")
    write_audio(root / "Submarine/13.wav", 3)
    message = run(status=1).err
    assert all(f"{number}.wav" in message for number in (10, 11, 12, 13))
    assert "--skip-bad" in message and not data.exists()
    run("--skip-bad")
    config, rows = stored(data, "deepship")
    assert (len(rows), config.info.statistics["skipped"]) == (8, 4)


def test_the_summary_reports_counts_and_classes_that_miss_a_split(run, root):
    write_audio(root / "Tanker/1.wav", 1)
    printed = run()
    lines = [line.replace("|", " ").split() for line in printed.out.splitlines()]
    assert ["Cargo", "2", "1", "1", "4", "4"] in lines
    assert "Padded clips: 1" in printed.out
    assert "missing from the test split: Tanker." in printed.err
    assert "9 of 609 files" in printed.err
    assert "DC offset" not in printed.err


def test_the_papers_counts_stand_beside_ours(cli, tmp_path, data):
    write_audio(tmp_path / "copy/6__10_07_13_marDeCangas_Entra.wav", 3)
    printed = cli("import", "shipsear", tmp_path / "copy", "--data", data)
    assert printed.out.count("4,962") == 1 and "not the paper's" in printed.err


def test_identical_audio_is_one_group_whatever_its_format(run, root, data):
    write_audio(root / "Cargo/7.wav", 3, sound="same")
    soundfile.write(root / "Tug/8.flac", *soundfile.read(root / "Cargo/7.wav", dtype="int16"))
    assert "Cargo/7 = Tug/8" in run().err
    groups = by_file(stored(data, "deepship")[1], "group")
    assert groups["Cargo/7.wav"] == groups["Tug/8.flac"]


def test_one_name_keeps_different_recordings_and_not_a_second_unpacking(run, root, data):
    shutil.copytree(root / "Tug", root / "again/Tug")
    write_audio(root / "again/Tug/1.wav", 3, sound="another")
    run()
    rows = stored(data, "deepship")[1]
    assert len({row["id"] for row in rows}) == len(rows) == 9


def test_a_name_means_one_thing(run, root, data):
    run()
    run("--seed", 7)
    assert stored(data, "deepship")[0].info.digest != stored(data, "deepship-seed7")[0].info.digest
    assert "Writing" not in run().err
    write_audio(root / "Tug/1.wav", 3, 32_000, "FLOAT", sound="edited")
    assert "--overwrite" in run(status=1).err
    run("--overwrite")


def test_grouping_needs_something_to_group_by(run):
    assert "Cannot group by vessel" in run("--group-by", "vessel", status=1).err


def test_a_split_file_holds_a_partial_copy_and_refuses_what_it_lacks(run, root, data):
    run("--seed", 3, "--name", "first")
    config, rows = stored(data, "first")
    manifest = data / config.info.split_manifest.path
    assert "leave out --seed" in run("--split-file", manifest, "--seed", 4, status=1).err

    (root / "Cargo/1.wav").rename(root / "Cargo/99.wav")
    assert "99.wav is not in the split file" in run("--split-file", manifest, status=1).err
    message = run("--split-file", manifest, "--skip-bad").err
    assert "not here: Cargo/1" in message and "digest differs" in message
    assert (
        by_file(stored(data, "deepship-seed3")[1], "split").items() < by_file(rows, "split").items()
    )


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({"library": "vtuad", "splits": {}}, "a split of vtuad"),
        ({"library": "deepship", "splits": {"train": ["a"], "test": ["a"]}}, "more than one split"),
        ({"library": "deepship", "splits": {"dev": []}}, "splits.dev"),
    ],
)
def test_an_unusable_split_file_is_refused(run, tmp_path, content, complaint):
    (tmp_path / "split.json").write_text(json.dumps({"format_version": 1, **content}))
    assert complaint in run("--split-file", tmp_path / "split.json", status=1).err


def test_a_split_file_that_parts_identical_audio_is_obeyed_with_a_warning(
    run, root, data, tmp_path
):
    shutil.copy(root / "Tug/1.wav", root / "Tug/4.wav")
    for suffix, numbers in {"train": (1, 2), "val": (3,), "test": (4,)}.items():
        rows = [[label, number] for label in ("Cargo", "Tug") for number in numbers]
        write_rows(tmp_path / f"manifest_{suffix}.csv", [["label", "group"], *rows])
    assert "scores will be too high" in run("--split-file", tmp_path).err
    assert by_file(stored(data, "deepship-authors")[1], "split")["Tug/4.wav"] == "test"


def test_an_interrupted_import_goes_on_from_its_shards(run, data, monkeypatch):
    write_shard, written = shard_writing.write_shard, []

    def fail_once(path, *arguments):
        written.append(path.name)
        if len(written) == 2:
            raise OSError("unplugged")
        write_shard(path, *arguments)

    monkeypatch.setattr(shard_writing, "write_shard", fail_once)
    run(status=1)
    run()
    assert written.count("train-00000.parquet") == 1
    assert len(stored(data, "deepship")[1]) == 8


def test_the_number_of_workers_changes_no_byte(run, root, data, monkeypatch):
    run("--workers", 1, "--name", "one")
    run("--workers", 2, "--name", "two")
    monkeypatch.chdir(data)  # the workers live on, in the folder where they started
    three = uabench_hf.import_dataset("deepship", root, name="three", workers=2, data=".")
    checksums = [stored(data, name)[0].info.checksum for name in ("one", "two")]
    assert checksums == [three.checksum] * 2


@pytest.mark.parametrize("rate_hz", [8_000, 52_734])
def test_a_recording_cut_in_pieces_has_no_seams(tmp_path, data, monkeypatch, rate_hz):
    monkeypatch.setattr(segmenting, "SHARD_SEGMENTS", 4)
    write_audio(tmp_path / "Tug/1.wav", 19.6, rate_hz, "FLOAT")
    config = import_library(deepship.LIBRARY, tmp_path, LocalFolder(data))
    whole = librosa.load(tmp_path / "Tug/1.wav", sr=16_000)[0]
    expected = librosa.util.frame(whole, frame_length=48_000, hop_length=24_000, axis=0)
    assert len(config.info.shards()) == 3
    assert config.table("train")["offset_s"].to_pylist() == [1.5 * at for at in range(12)]
    np.testing.assert_allclose(next(segment_batches(config, "train")), expected, atol=1e-5)


def test_generated_samples_stay_out_of_the_digest(root, tmp_path):
    library = replace(deepship.LIBRARY, origin="generated", generator={"version": 1})
    first = import_library(library, root, LocalFolder(tmp_path / "a"))
    write_audio(root / "Tug/1.wav", 3, 32_000, "FLOAT", sound="another machine")
    second = import_library(library, root, LocalFolder(tmp_path / "b"))
    newer = import_library(
        replace(library, generator={"version": 2}), root, LocalFolder(tmp_path / "c")
    )
    assert first.info.digest == second.info.digest != newer.info.digest


def test_links_are_followed_and_archivers_litter_is_not(run, root, data, tmp_path):
    write_audio(tmp_path / "disk/1.wav", 3)
    (root / "Tanker").symlink_to(tmp_path / "disk")
    (root / "Tug/loop").symlink_to(root)
    (root / "Tug/._1.wav").write_text("resource fork")
    run()
    assert len(stored(data, "deepship")[1]) == 9
