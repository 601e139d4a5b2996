"""One contract for every loading script and layout, then what is particular to each."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import librosa
import numpy as np
import pytest
import soundfile
from datasets import load_dataset

from tests.support import ship_trees as trees
from tests.support.ship_trees import by_file, read_rows, stored, write_audio, write_rows
from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.acoustics.recordings import probe, resampled_length, segment_count
from uabench_hf.dataset_scripts.ships import deepship, oceanship, shipsear, vtuad
from uabench_hf.dataset_scripts.ships.importing import import_library
from uabench_hf.dataset_scripts.ships.mappings import library_mapping
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.dataset_scripts.ships.splits import merge_groups, split_recordings
from uabench_hf.store.dataset_folder import LocalFolder
from uabench_hf.store.ship_segments import segment_batches

WITH_REAL_NAMES = [
    *(trees.oceanship_with_table, trees.qiandaoear22, trees.vtuad_strict, trees.vtuad_container),
    *(trees.shipsear_flat, trees.shipsear_letter_folders, trees.shipsear_type_prefixes),
    *(trees.deepship_real, trees.deepship_full),
]
SELF_CONTAINED = [
    *(trees.oceanship_coarse, trees.vtuad_early, trees.vtuad_one_second),
    *(trees.shipsear_clips, trees.deepship_small),
]


@pytest.fixture(scope="module")
def imported(request, tmp_path_factory):
    """Build and import a tree, once."""
    done = {}

    def get(build):
        if build not in done:
            samples = request.getfixturevalue("samples") if build in WITH_REAL_NAMES else None
            root, data = tmp_path_factory.mktemp("download"), tmp_path_factory.mktemp("uabench")
            labels = build(root, samples)
            name = build.__name__.partition("_")[0]
            import_library(LOADERS[name], root, LocalFolder(data))
            config, rows = stored(data, name)
            done[build] = SimpleNamespace(
                name=name, root=root, data=data, labels=labels, config=config, rows=rows
            )
        return done[build]

    return get


@pytest.mark.parametrize("build", WITH_REAL_NAMES + SELF_CONTAINED, ids=lambda item: item.__name__)
class TestContract:
    def test_every_file_has_its_label_and_the_papers_segments(self, imported, build):
        tree = imported(build)
        assert by_file(tree.rows, "label") == tree.labels
        assert len({row["id"] for row in tree.rows}) == len(tree.rows)
        for name in tree.labels:
            seconds = soundfile.info(tree.root / name).duration
            offsets = [1.5 * at for at in range(20) if 1.5 * at + 3 <= seconds] or [0]
            rows = [row for row in tree.rows if row["source_file"] == name]
            assert [row["offset_s"] for row in rows] == offsets
            assert {row["padded"] for row in rows} == {seconds < 3}

    def test_no_recording_or_identical_file_crosses_a_split(self, imported, build):
        tree = imported(build)
        splits = defaultdict(set)
        for row in tree.rows:
            for tie in (
                row["recording_id"],
                row["group"],
                (tree.root / row["source_file"]).read_bytes(),
            ):
                splits[tie].add(row["split"])
        assert {len(found) for found in splits.values()} == {1}

    def test_plain_load_dataset_reads_it(self, imported, build):
        tree = imported(build)
        train = load_dataset(str(tree.data), tree.name, split="train")
        mapping = library_mapping(tree.name)
        assert train.features["label"].names == list(LOADERS[tree.name].classes) == list(mapping)
        assert train[0]["audio"]["bytes"].startswith(b"fLaC")
        for row in tree.rows:
            assert row["shared_label"] == mapping[row["label"]]

    def test_its_facts_are_stored_and_no_local_path(self, imported, build):
        tree = imported(build)
        info = tree.config.info
        assert info.licence and info.citations and LOADERS[tree.name].how_to_obtain
        assert info.redistributable == (tree.name == "vtuad")
        for path in tree.data.rglob("*"):
            assert path.is_dir() or tree.root.name.encode() not in path.read_bytes()

    def test_a_moved_copy_and_the_split_file_give_the_same_config(
        self, imported, build, cli, tmp_path
    ):
        tree = imported(build)
        shutil.copytree(tree.root, tmp_path / "else/where")
        manifest = tree.data / tree.config.info.split_manifest.path
        printed = cli(
            *("import", tree.name, tmp_path / "else", "--split-file", manifest),
            *("--data", tree.data, "--json"),
        )
        assert json.loads(printed.out)["digest"] == tree.config.info.digest
        assert "digest differs" not in printed.err


@pytest.mark.parametrize("name", LOADERS)
def test_a_wrong_folder_gets_the_expected_tree(cli, tmp_path, name):
    write_audio(tmp_path / "holiday/sea.wav", 1)
    for folder in ("holiday", "absent"):
        printed = cli("import", name, tmp_path / folder, "--data", tmp_path / "data", status=1)
        assert LOADERS[name].expected_tree in printed.err
    assert not (tmp_path / "data").exists()


def test_stored_features_match_librosa_on_the_real_recordings(imported):
    tree = imported(trees.deepship_real)
    signals = {name: librosa.load(tree.root / name, sr=16_000)[0] for name in tree.labels}
    batches = [
        batch
        for split in tree.config.info.splits
        for batch in map(log_mel, segment_batches(tree.config, split))
    ]
    for row, ours in zip(tree.rows, np.concatenate(batches), strict=True):
        segment = signals[row["source_file"]][round(row["offset_s"] * 16_000) :][:48_000]
        power = librosa.feature.melspectrogram(y=segment, sr=16_000, n_fft=1024, hop_length=320)
        assert np.abs(ours - librosa.power_to_db(power, ref=np.max)).max() < 0.05
    assert {row["gain"] for row in tree.rows} == {1}
    assert any("DC offset" in caveat for caveat in tree.config.info.caveats)


def test_deepship_names_a_ship_only_when_number_and_length_agree(imported):
    vessels = by_file(imported(trees.deepship_real).rows, "vessel_id")
    assert vessels["DeepShip-main/Tanker/9.wav"] == "SONGA RUBY"  # three rows have this number
    assert vessels["DeepShip-main/Tanker/33.wav"] is None
    assert vessels["DeepShip-main/Passengership/30.wav"] is None


def test_deepship_joins_the_full_corpus_to_its_metafiles(samples, tmp_path):
    for listing in (samples / "ships/deepship/zhu_split").iterdir():
        for name in listing.read_text().split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            trees.write_hollow_wav(tmp_path / name, 1, 32_000)
    for metafile in (samples / "ships/deepship/github").glob("*/*-metafile"):
        shutil.copy(metafile, tmp_path)
    found = {item.key: item for item in deepship.find(tmp_path).recordings}
    assert len(found) == 609
    assert found["Cargo/20171104-1/1"].day == "2017-11-04"
    assert len({item.vessel_id for item in found.values() if item.label == "Tug"} - {None}) == 16
    assert sum(item.vessel_id is not None for item in found.values()) > 550


def test_shipsear_at_its_listed_lengths_gives_the_papers_segments(samples, tmp_path):
    for row in read_rows(samples / "ships/shipsear/shipsear_90_files.csv"):
        trees.write_hollow_wav(tmp_path / row["filename"], int(row["duration_s"]), 52_734)
    files = [probe(item.path) for item in shipsear.find(tmp_path).recordings]
    segments = sum(segment_count(resampled_length(file.frames, file.rate_hz)) for file in files)
    assert len(files) == 90
    assert segments == pytest.approx(7_425, rel=0.01)


def test_no_shipsear_copy_moves_a_recording(imported):
    whole = {row["recording_id"]: row["split"] for row in imported(trees.shipsear_flat).rows}
    for build in (
        trees.shipsear_letter_folders,
        trees.shipsear_type_prefixes,
        trees.shipsear_clips,
    ):
        tree = imported(build)
        assert all(whole[row["recording_id"]] == row["split"] for row in tree.rows)
        assert any("not the whole corpus" in caveat for caveat in tree.config.info.caveats)


def test_the_shipped_shipsear_split_is_what_the_rule_gives():
    """So a change to the rule, which would move every user's splits, cannot pass unnoticed."""
    catalogue = shipsear.LIBRARY.catalogue
    shipped = json.loads(shipsear.LIBRARY.frozen_split.read_text())["splits"]
    drawn = split_recordings(catalogue, merge_groups(catalogue, "recording"), 42)
    assert drawn == {key: split for split, keys in shipped.items() for key in keys}
    assert len(drawn) == 90


def test_shipsear_clips_find_their_recordings(imported):
    recordings = by_file(imported(trees.shipsear_clips).rows, "recording_id")
    dredger = [recordings[f"shipsear_5s_16k/0/0_0/0_0_{number}.wav"] for number in (1, 12, 13)]
    assert dredger == ["80", "80", "93"]  # recording 80 is 60 s long


def test_shipsear_joins_on_the_number_and_shuns_simulated_audio(tmp_path):
    for name in (
        "06_10_07_13_marDeCangas_Entra",
        "36__19_07_13_MinoUno_Sale",
        "DS3500/0_0_1",
        "44__x",
    ):
        write_audio(tmp_path / f"{name}.wav", 0.1)
    write_rows(tmp_path / "shipsEar.xlsx", [["ID", "Type"], [36, "Motorboat"]])
    listing = shipsear.find(tmp_path)
    assert {item.key: item.label for item in listing.recordings} == {
        "6": "passengers",
        "36": "motorboat",
    }
    assert len(listing.problems) == 1 and len(listing.missing) == 88
    assert "simulated" in " ".join(listing.caveats)


def test_oceanship_names_agree_with_every_real_row(samples):
    rows = read_rows(samples / "ships/oceanship/oceanship_fg_test.csv")
    assert len(rows) == 8_071
    labels = [oceanship.label_in_name(Path(row["wav_path"]).stem) for row in rows]
    assert labels == [row["label"] for row in rows]


def test_oceanship_chunks_share_a_recording_and_the_table_gives_vessels(imported):
    rows = imported(trees.oceanship_with_table).rows
    parent = "20200805T225206.374Z_3018_id_5_typecargo_70"
    chunks = [row for row in rows if row["recording_id"] == parent]
    assert len({row["source_file"] for row in chunks}) >= 2
    assert {(row["vessel_id"], row["day"]) for row in chunks} == {("311000717", "2020-08-05")}


def test_qiandao_keeps_both_cards_and_reports_copies_under_two_labels(imported):
    tree = imported(trees.qiandaoear22)
    noise = {row["recording_id"] for row in tree.rows if row["label"] == "noise"}
    assert {"noise/DATA0001/DATA0145", "noise/DATA0002/DATA0145"} <= noise
    statistics = tree.config.info.statistics
    assert (statistics["duplicates"], statistics["label_conflicts"], statistics["padded"]) == (
        2,
        2,
        0,
    )


@pytest.mark.parametrize("build", [trees.vtuad_strict, trees.vtuad_container])
def test_vtuad_keeps_both_sixes(imported, build):
    vessels = {row["recording_id"]: row["vessel_id"] for row in imported(build).rows}
    assert (vessels["vessel/6"], vessels["background/6"]) == ("H135", None)


def test_vtuad_regroups_the_leaking_one_second_release(imported):
    tree = imported(trees.vtuad_one_second)
    assert len({row["group"] for row in tree.rows}) == 3
    assert {row["vessel_id"] for row in tree.rows} == {"316001234", "477000111", None}
    assert "five of the twelve classes" in tree.config.info.caveats[0]


def test_vtuad_prefers_container_audio_and_finds_the_registry_above(samples, tmp_path):
    trees.vtuad_strict(tmp_path, samples)
    trees.vtuad_container(tmp_path, samples)
    (tmp_path / "vtuad_wav_tug/0.wav").unlink()
    both, strict = vtuad.find(tmp_path), vtuad.find(tmp_path / "strict_interval_wav")
    assert (both.layout, len(both.recordings), both.missing) == ("container", 11, ["vessel/0"])
    assert (strict.layout, len(strict.recordings), strict.missing) == ("strict", 12, [])


def test_the_authors_manifests_are_applied(imported, cli, tmp_path):
    tree = imported(trees.vtuad_strict)
    clips = read_rows(tree.root / "registry_anonymized.csv")
    wanted = {}
    for at, (suffix, split) in enumerate(
        {"train": "train", "val": "validation", "test": "test"}.items()
    ):
        rows = [
            [f"{clip['clip_uid']}_{n}", clip["clip_uid"], clip["label"], Path(clip["path"]).stem, n]
            for clip in clips[at::3]
            for n in (0, 1.5)
        ]
        header = ["segment_uid", "clip_uid", "label", "group", "offset"]
        write_rows(tmp_path / f"manifest_{suffix}.csv", [header, *rows])
        wanted |= {clip["path"][2:-4]: split for clip in clips[at::3]}
    data = tmp_path / "data"
    cli("import", "vtuad", tree.root, "--split-file", tmp_path / "manifest_val.csv", "--data", data)
    config, rows = stored(data, "vtuad-authors")
    assert {row["recording_id"]: row["split"] for row in rows} == wanted
    manifest = data / config.info.split_manifest.path
    again = cli("import", "vtuad", tree.root, "--split-file", manifest, "--data", data, "--json")
    assert json.loads(again.out)["digest"] == config.info.digest


def test_one_passage_in_several_vtuad_scenarios_is_one_recording(imported):
    rows = imported(trees.vtuad_early).rows
    assert len({row["source_file"] for row in rows}) == 6
    assert len({(row["label"], row["recording_id"], row["split"]) for row in rows}) == 3
