"""The authors' archive is not at hand, so these tests write one to its published description."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

import uabench_hf
from tests.support.official_release import (
    EVAL,
    record_of,
    write_lines,
    write_release,
    write_their_run,
)
from uabench_hf.dataset_scripts.official import archive
from uabench_hf.files import file_sha256
from uabench_hf.store.dataset_folder import LocalFolder, open_config
from uabench_hf.taxonomy import LEAVES


@pytest.fixture
def release(tmp_path):
    write_release(tmp_path / "in" / "testset_export")
    return tmp_path / "in" / "testset_export"


@pytest.fixture
def imported(cli, tmp_path):
    def run(*arguments, data="data", status=0):
        command = ["import", "official", *arguments, "--workers", 1, "--data", tmp_path / data]
        return cli(*command, status=status).err

    return run


def packed(release):
    return shutil.make_archive(release.parents[1] / "export", "gztar", release.parent)


def test_the_archive_and_its_folder_give_one_faithful_config(release, imported, tmp_path):
    messages = imported(packed(release))
    imported(release.parent, data="other")
    configs = [open_config(LocalFolder(tmp_path / name), None).info for name in ("data", "other")]
    assert configs[0] == configs[1]
    assert (configs[0].name, configs[0].redistributable) == ("official-eval", False)
    assert "Silent clips: 1, such as lfm_000001_ch0" in messages
    assert "differs from the pinned release" in messages
    assert not list((tmp_path / "data" / ".staging").iterdir())

    rows = uabench_hf.load("official-eval", "test", data=tmp_path / "data")
    for row, leaf in zip(rows, LEAVES, strict=True):
        record = record_of(leaf, 1)
        original, _ = soundfile.read(release / record["audio"].replace("\\", "/"))
        assert np.abs(row["audio"]["array"] - original).max() <= 2**-23
        assert row["questions"] == [turn["value"] for turn in record["conversations"][::2]]
        assert row["source_id"] == record["id"][:-4]
    modem, ship = rows[3], rows[8]
    assert (modem["duration_s"], modem["range_m"]) == (1603 / 16000, 2500)
    assert (modem["channel_gain_db"], modem["center_frequency_hz"]) == (-70.5, 4000)
    assert (ship["tonal_ratio_db"], ship["channel_gain_db"]) == (-11, None)
    parameters = {"other_mod_freqs_hz": [7.5], "lines": [{"frequency_hz": 50}], "M": None}
    assert json.loads(ship["source_parameters"]) == parameters


def test_stored_questions_reach_the_model_and_no_audio_reaches_the_report(
    release, imported, tmp_path
):
    imported(release)
    asked = []

    class Listener:
        def reply(self, dialogues):
            asked.extend(dialogue.messages[-1].text for dialogue in dialogues)
            return ["B"] * len(dialogues)

    uabench_hf.run(Listener(), data=tmp_path / "data", out=tmp_path / "run")
    assert set(asked) == {turn["value"] for turn in record_of(LEAVES[8], 1)["conversations"][::2]}
    assert "data:audio" not in (tmp_path / "run" / "report.html").read_text()
    assert not (tmp_path / "run" / "clips").exists()
    options = {"model_options": {"leaf": "warship"}, "shuffle_options": True}
    done = uabench_hf.run("constant", data=tmp_path / "data", out=tmp_path / "b", **options)
    assert done.to_pandas().query("outcome == 'correct'")["label"].tolist() == ["warship"]


def test_the_full_set_and_its_split_file(release, imported, tmp_path):
    write_release(release, "sft_train.jsonl", 2)
    assert "also needs sft_test.jsonl and sft_val.jsonl" in imported(release)
    write_release(release, "sft_val.jsonl", 3)
    shutil.copy(release / EVAL, release / "sft_test.jsonl")
    imported(release)
    full = open_config(LocalFolder(tmp_path / "data"), "official-full")
    assert list(full.info.splits) == ["train", "validation", "test"]
    split_file = full.folder.file(full.info.split_manifest.path)
    imported(release, "--split-file", split_file, data="again")
    assert LocalFolder(tmp_path / "again").index().configs == [full.info]
    soundfile.write(release / "audio/CW/cw_000002_ch0.wav", np.ones(1600) / 2, 16000)
    assert "differ" in imported(release, "--split-file", split_file, data="third", status=1)


def test_the_full_sets_audio_may_lie_elsewhere(imported, tmp_path):
    manifests, audio = tmp_path / "dataset", tmp_path / "processed_audio"
    manifests.mkdir()
    for number, name in enumerate(["sft_train.jsonl", "sft_val.jsonl", "sft_test.jsonl"], 2):
        write_release(audio, name, number)
        (audio / name).rename(manifests / name)
    write_lines(manifests / EVAL, [record_of(leaf, 1) for leaf in LEAVES])
    assert "with --audio-root" in imported(manifests, status=1)
    assert f"is not in {manifests}" in imported(manifests, "--audio-root", manifests, status=1)
    messages = imported(manifests, "--audio-root", audio)
    assert f"The audio of {EVAL} is not in" in messages
    (stored,) = LocalFolder(tmp_path / "data").index().configs
    assert (stored.name, stored.rows("train")) == ("official-full", 13)


def test_every_bad_line_is_refused_by_number(release, imported, tmp_path):
    records = write_release(release)
    records[1]["id"] = records[0]["id"]
    records[2]["audio"] = "audio/gone.wav"
    shutil.copy(release / "audio/CW/cw_000001_ch0.wav", release.parent / "outside.wav")
    records[3]["audio"] = "..\\outside.wav"
    records[4]["conversations"][3]["value"] = "A"
    records[5]["_gt"]["L2"] = "pulse"
    del records[6]["conversations"][4:]
    records[7]["conversations"][0]["value"] = "Origin?\nA. Passive\nB. Active"
    records[8] = [1, 2]
    records[9]["record_schema_version"] = "ua_bench_record_v2"
    records[10]["record_schema_version"] = "ua_bench_record_v1"
    write_lines(release / EVAL, records)
    lines = imported(release, status=1).split("nothing was written:\n")[1].splitlines()
    causes = ["duplicate", "missing", "leaves", "contradicts the label", "contradicts itself"]
    causes += ["three human turns", "option A of question 1 is passive", "not a JSON object"]
    causes += ["record schema is 'ua_bench_record_v2'"]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 2):
        assert f"line {number}:" in line and cause in line
    assert not LocalFolder(tmp_path / "data").index().configs


def test_bad_audio_is_refused_by_line(release, imported):
    (release / "audio/CW/cw_000001_ch0.wav").write_text("not audio at all")
    soundfile.write(release / "audio/HFM/hfm_000001_ch0.wav", np.zeros(99), 8000)
    refusal = imported(release, status=1)
    assert "line 1:" in refusal and "line 3: hfm_000001_ch0.wav has 1 channels at 8000" in refusal


def test_bad_archives_and_folders(release, imported, tmp_path):
    with tarfile.open(tmp_path / "up.tar", "w") as tar:
        tar.add(release / EVAL, "../escaped.jsonl")
    assert "leaves its folder" in imported(tmp_path / "up.tar", status=1)
    with Path(packed(release)).open("r+b") as file:
        file.truncate(20_000)
    assert "not a whole tar archive" in imported(tmp_path / "export.tar.gz", status=1)
    assert "Expected testset_export/" in imported(release / "audio", status=1)
    (release / EVAL).write_text("x" * (5 << 20))
    assert "Line 1" in imported(release, status=1)
    assert not list(tmp_path.rglob("escaped.jsonl"))


def test_the_download_is_pinned_and_its_hash_checked(release, imported, monkeypatch, tmp_path):
    path, requests = packed(release), []

    def download(*arguments, **options):
        requests.append((*arguments, options["revision"][:8]))
        return path

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert "not the release's 8d645c5f" in imported(status=1)
    monkeypatch.setattr(archive, "SHA256", file_sha256(tmp_path / "export.tar.gz"))
    assert "Stored official-eval" in imported()
    assert requests[0] == ("zhesun12/water", "testset_export_v2.tar.gz", "11708196")


def test_the_authors_prediction_files_are_scored_afresh(release, imported, tmp_path, cli):
    folder = tmp_path / "their-model"
    folder.mkdir()
    rows = [
        {
            "sample_id": record["id"],
            "gt": record["_gt"],
            "turn1_output": "A",
            "turn1_pred": "active",
            "turn2_output": "B" * (at < 8),
            "turn3_output": "a linear chirp" * (at < 8),
            "cascade_skipped": at >= 8,
            "shard_index": at % 2,
            "num_shards": 2,
        }
        for at, record in enumerate(write_release(release))
    ]
    score = ["score", folder, "--data", tmp_path / "data", "--json"]
    write_lines(folder / "predictions_shard_000.jsonl", rows[::2])
    assert "1 of its 2 shards" in cli(*score, status=1).err
    write_lines(folder / "predictions_shard_001.jsonl", rows[1::2])
    unchecked = json.loads(cli(*score).out)
    assert (unchecked["config"], unchecked["partial"]) == ("official-unchecked", True)

    imported(release)
    metrics = json.loads(cli(*score, "--out", tmp_path / "run").out)
    scores = metrics["conditions"]["original"]
    assert (metrics["model"], metrics["partial"]) == ("their-model", False)
    assert (scores["l1_accuracy"], scores["l3_accuracy"], scores["lexical_n"]) == (
        8 / 13,
        1 / 13,
        8,
    )
    assert uabench_hf.open_run(tmp_path / "run").metrics == metrics

    write_lines(folder / "predictions_shard_001.jsonl", rows[1::2] + rows[:1])
    assert "line 7: cw_000001_ch0 is a duplicate" in cli(*score, status=1).err


@pytest.fixture
def scored(release, imported, tmp_path):
    imported(release)
    return lambda *paths: uabench_hf.score(paths, data=tmp_path / "data").metrics


def test_the_command_prints_scores_without_a_run_folder(scored, cli, tmp_path):
    theirs = write_their_run(tmp_path / "theirs")
    score = ["score", theirs, "--data", tmp_path / "data"]
    assert json.loads(cli(*score, "--json").out) == scored(theirs)
    assert scored(theirs)["model"] in cli(*score).out


def test_only_the_papers_prompts_and_decoding_are_standard(scored, tmp_path):
    assert scored(write_their_run(tmp_path / "plain"))["standard"]
    assert not scored(write_their_run(tmp_path / "told", hint="\nIt is B."))["standard"]
    hot = scored(write_their_run(tmp_path / "hot", temperature=1.5, max_new_tokens=8))
    assert not hot["standard"] and hot["protocol"]["max_new_tokens"] == 8
    assert hot["protocol"]["decoding"] == {"temperature": 1.5}
    assert scored(write_their_run(tmp_path / "mock", backend="mock"))["model"] == "mock"
    shutil.copy(tmp_path / "plain" / "protocol_shard_000.json", tmp_path / "hot")
    with pytest.raises(uabench_hf.UABenchError, match="of another run"):
        scored(tmp_path / "hot")


def test_a_choice_that_they_decoded_otherwise_is_refused(scored, tmp_path):
    merged = write_their_run(tmp_path / "reordered") / "predictions.jsonl"
    lines = [json.loads(line) for line in merged.read_text().splitlines()]
    write_lines(merged, [lines[0] | {"turn2_pred": {"L3": "CW"}}, *lines[1:]])
    with pytest.raises(uabench_hf.UABenchError, match="line 1: it records 'CW' at turn 2"):
        scored(merged)


def test_both_merged_layouts_give_one_result(scored, tmp_path):
    flat, nested = write_their_run(tmp_path / "a"), write_their_run(tmp_path / "b", "shard_{}")
    expected = scored(*flat.glob("predictions_shard_*"))
    assert (expected["model"], expected["n"], expected["standard"]) == ("Omni-7B", 13, True)
    for paths in ([flat], [flat / "predictions.jsonl"], [nested], [nested / "merged"]):
        assert scored(*paths) == expected
    for protocol in nested.glob("*/protocol_*"):
        protocol.unlink()
    assert scored(nested / "merged")["model"] == "b"


@pytest.mark.parametrize("known_by", ["name", "published hash", "hash of this manifest"])
def test_their_silence_run_is_the_control(scored, release, tmp_path, known_by):
    records = map(json.loads, (release / EVAL).read_text().splitlines())
    silent_manifest = "".join(
        json.dumps(record | {"audio": f"audio/{at:06d}.wav"}, ensure_ascii=False) + "\n"
        for at, record in enumerate(records)
    )
    name, manifest = {
        "name": ("silent", "1" * 64),
        "published hash": ("run_2", "56e2050d" + "0" * 56),
        "hash of this manifest": ("run_2", hashlib.sha256(silent_manifest.encode()).hexdigest()),
    }[known_by]
    silent = write_their_run(tmp_path / name, manifest=manifest, reply="B")
    with pytest.raises(uabench_hf.UABenchError, match="holds a silence run"):
        scored(silent)
    metrics = scored(silent, write_their_run(tmp_path / "run_1"))
    accuracies = {name: each["l1_accuracy"] for name, each in metrics["conditions"].items()}
    assert accuracies == {"original": 8 / 13, "silence": 5 / 13} and metrics["standard"]
    with pytest.raises(uabench_hf.UABenchError, match="another model or decoding"):
        scored(silent, write_their_run(tmp_path / "run_3", model_id="other"))
    with pytest.raises(uabench_hf.UABenchError, match="mix several runs"):
        scored(tmp_path / "run_1", tmp_path / "run_3")
