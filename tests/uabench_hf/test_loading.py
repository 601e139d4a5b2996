"""`load` gives the same samples through every call of `datasets`."""

import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
from datasets import (
    DatasetDict,
    IterableDatasetDict,
    concatenate_datasets,
    load_dataset,
    load_from_disk,
)
from numpy.testing import assert_array_equal

import uabench_hf
from tests.support.fake_hub import Repo, serving
from tests.support.small_ships import import_arguments, write_recordings
from uabench_hf import ships
from uabench_hf.acoustics.logmel import log_mel
from uabench_hf.cli import main
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus
from uabench_hf.store.dataset_folder import LocalFolder, open_config

ROWS = 4
RELEASED = Path(__file__).parents[1] / "data/format-1/dataset"


@pytest.fixture(scope="module")
def data(tiny_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("loading")
    shutil.copytree(tiny_data, root / "data")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(import_arguments(write_recordings(root / "audio"), root / "data"))
    return root / "data"


@pytest.fixture(scope="module", params=["tiny-eval", "tiny-index", "own"])
def case(request, data):
    """The last rows of a split, and their samples as found without `load`."""
    name, split = request.param, "train" if request.param == "own" else "test"
    plain = load_dataset(str(data), name, split=f"{split}[-{ROWS}:]")
    if name == "tiny-index":
        corpus = Corpus.of(open_config(LocalFolder(data), name).info)
        expected = [corpus.clip(each) for each in plain["id"]]
    else:
        expected = [
            soundfile.read(io.BytesIO(row["audio"]["bytes"]), dtype="float32")[0]
            / row.get("gain", 1)
            for row in plain
        ]
    assert name != "own" or plain[-1]["gain"] > 1
    load = partial(uabench_hf.load, name, data=data)
    whole = load(split)
    clips = whole.select(range(len(whole) - ROWS, len(whole)))
    return SimpleNamespace(load=load, split=split, clips=clips, expected=expected)


def arrays(rows):
    return [row["audio"]["array"] for row in rows]


def with_peak(row):
    return {"peak": row["audio"]["array"].max()}


def only_samples(row):
    return {"samples": row["audio"]["array"]}


def doubled(row):
    row["audio"]["array"] *= 2
    return row


def in_workers(clips):
    torch = pytest.importorskip("torch", reason="needs the models extra")
    batches = torch.utils.data.DataLoader(clips.select_columns("audio"), num_workers=2)
    return [batch["audio"]["array"][0] for batch in batches]


def as_torch(clips):
    pytest.importorskip("torch", reason="needs the models extra")
    return clips.with_format("torch")


def saved(clips, folder):
    clips.save_to_disk(folder)
    return load_from_disk(folder)


def as_a_plain_reader_sees(path):
    """Return each row's samples, read by pyarrow and soundfile and divided by any gain."""
    table = pq.read_table(path)
    features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
    assert features["audio"] == {"_type": "Audio", "decode": False}
    return [
        soundfile.read(io.BytesIO(row["audio"]["bytes"]), dtype="float32")[0] / row.get("gain", 1)
        for row in table.to_pylist()
    ]


def exported(clips, folder):
    clips.to_parquet(folder / "rows.parquet")
    return as_a_plain_reader_sees(folder / "rows.parquet")


def last(case, **options):
    return case.load(f"{case.split}[-{ROWS}:]", **options)


CALLS = {
    "row": lambda c, _: [c.clips[at]["audio"]["array"] for at in range(ROWS)],
    "batch": lambda c, _: [cell["array"] for cell in c.clips[:]["audio"]],
    "column": lambda c, _: [cell["array"] for cell in c.clips["audio"]],
    "select_columns": lambda c, _: arrays(c.clips.select_columns(["audio", "id"])),
    "torch": lambda c, _: arrays(as_torch(c.clips)),
    "numpy": lambda c, _: arrays(c.clips.with_format("numpy")),
    "concatenate": lambda c, _: arrays(concatenate_datasets([c.clips, c.clips]))[ROWS:],
    "iterable": lambda c, _: arrays(c.clips.to_iterable_dataset()),
    "filter": lambda c, _: arrays(c.clips.filter(lambda row: row["audio"]["array"].any())),
    "map, removing": lambda c, _: c.clips.map(only_samples, remove_columns="audio", num_proc=2)[
        "samples"
    ],
    "map, keeping": lambda c, _: arrays(c.clips.map(with_peak)),
    "map, changing": lambda c, _: [each / 2 for each in arrays(c.clips.map(doubled))],
    "map, twice": lambda c, _: [each / 4 for each in arrays(c.clips.map(doubled).map(doubled))],
    "map, as torch": lambda c, _: [each / 2 for each in arrays(as_torch(c.clips).map(doubled))],
    "save_to_disk": lambda c, folder: arrays(saved(c.clips, folder)),
    "to_parquet": lambda c, folder: exported(c.clips, folder),
    "to_parquet, audio alone": lambda c, folder: exported(c.clips.select_columns("audio"), folder),
    "to_parquet, mapped": lambda c, folder: [x / 2 for x in exported(c.clips.map(doubled), folder)],
    "to_parquet, streaming": lambda c, folder: exported(last(c, streaming=True), folder),
    "pickle": lambda c, _: arrays(pickle.loads(pickle.dumps(c.clips))),
    "DataLoader": lambda c, _: in_workers(as_torch(c.clips)),
    "slice": lambda c, _: arrays(last(c)),
    "sum": lambda c, _: arrays(c.load(f"{c.split}[-{ROWS}:-1]+{c.split}[-1:]")),
    "streaming": lambda c, _: arrays(last(c, streaming=True)),
    "streaming, all": lambda c, _: arrays(
        c.load(streaming=True)[c.split].skip(len(c.load(c.split)) - ROWS)
    ),
    "streaming, map": lambda c, _: [x / 2 for x in arrays(last(c, streaming=True).map(doubled))],
    "streaming, workers": lambda c, _: in_workers(as_torch(last(c, streaming=True))),
}


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("call", CALLS)
def test_every_call_gives_the_same_samples(case, call, tmp_path):
    for found, expected in zip(CALLS[call](case, tmp_path), case.expected, strict=True):
        assert_array_equal(np.asarray(found), expected)


@pytest.mark.parametrize("split", ["train[:1%]", "train[40%:41%]+validation[-3:]", "all"])
def test_slices_hold_the_rows_that_datasets_picks(data, split):
    expected = list(load_dataset(str(data), "tiny-index", split=split)["id"])
    assert list(uabench_hf.load("tiny-index", split, data=data)["id"]) == expected
    streamed = uabench_hf.load("tiny-index", split, data=data, streaming=True).decode(False)
    assert [row["id"] for row in streamed.take(99)] == expected[:99]


def test_indexes_of_different_corpora_concatenate(data):
    other = uabench_hf.load("brief-index", "test[:1]", data=RELEASED)
    parts = [
        other,
        *(uabench_hf.load(f"tiny-{n}", "test[:1]", data=data) for n in ("index", "eval")),
    ]
    for found, part in zip(arrays(concatenate_datasets(parts)), parts, strict=True):
        assert_array_equal(found, part[0]["audio"]["array"])


@pytest.mark.parametrize("streaming", [False, True])
def test_ship_features_survive_too(data, streaming):
    true = np.array(arrays(uabench_hf.load("own", "train[-2:]", data=data)))
    centred = true - true.mean(axis=1, keepdims=True)
    clips = uabench_hf.load(
        "own", "train[-2:]", data=data, features="logmel", remove_dc=True, streaming=streaming
    )
    np.testing.assert_allclose(arrays(clips), centred, atol=1e-10)
    shifted = clips.map(lambda row: {"logmel": row["logmel"] + 1})
    for rows, shift in [(clips.select_columns("logmel").with_format("numpy"), 0), (shifted, 1)]:
        features = [row["logmel"] - shift for row in rows]
        np.testing.assert_allclose(features, log_mel(centred), atol=0.01)
    raised = clips.map(lambda row: {"audio": row["audio"] | {"array": row["audio"]["array"] + 1}})
    assert arrays(raised)[0].mean() == pytest.approx(1)


@pytest.mark.parametrize("streaming", [False, True])
def test_push_to_hub_sends_real_audio(data, tmp_path, streaming):
    rows = uabench_hf.load("tiny-index", "test[:2]", data=data, streaming=streaming)
    with serving(tmp_path / "home") as hub:
        (IterableDatasetDict if streaming else DatasetDict)(test=rows).push_to_hub("ann/rows")
        files = hub.dataset("ann/rows").files()
    (tmp_path / "shard").write_bytes(files["data/test-00000-of-00001.parquet"])
    for found, wanted in zip(as_a_plain_reader_sees(tmp_path / "shard"), arrays(rows), strict=True):
        assert_array_equal(found, wanted)
    assert b"decoded_audio" not in files["README.md"] and b"audio:" in files["README.md"]


def test_push_to_hub_keeps_own_recordings_private(data, tmp_path):
    own = uabench_hf.load("own", "train", data=data, features="logmel").select([0])
    rows = concatenate_datasets([own, own.map(with_peak).remove_columns("peak")])
    with serving(tmp_path / "home") as hub:
        rows.push_to_hub("ann/new")
        assert hub.dataset("ann/new").private
        pushed = load_dataset("ann/new", split="train")
        np.testing.assert_allclose(pushed[0]["logmel"], own[0]["logmel"])
        public = hub.repos["dataset", "ann/open"] = Repo()
        with pytest.raises(uabench_hf.UABenchError, match="private=False"):
            rows.remove_columns(["audio", "logmel"]).push_to_hub("ann/open")
        assert public.files() == {}
        rows.push_to_hub("ann/open", private=False)
        assert public.files()


def test_a_missing_split_and_a_dataset_for_a_name_are_explained(data, tmp_path):
    with pytest.raises(uabench_hf.UABenchError, match="train split is in the config tiny-index"):
        uabench_hf.load("tiny-eval", "train", data=data)
    rows = uabench_hf.load("tiny-eval", "test", data=data)
    for call in (
        partial(uabench_hf.load, rows),
        partial(uabench_hf.run, "constant", rows, out=tmp_path),
        partial(ships.train, rows, model="quick", out=tmp_path),
    ):
        with pytest.raises(uabench_hf.UABenchError, match=r"by its name.* not as a Dataset"):
            call(data=data)


def test_a_map_can_return_audio_in_any_shape(data):
    clips = uabench_hf.load("tiny-eval", "test[:1]", data=data)
    samples = clips[0]["audio"]["array"]

    def after(change):
        return clips.map(lambda row: {"audio": change(row["audio"])})[0]["audio"]

    slower = after(lambda cell: {"array": cell["array"][::2], "sampling_rate": 8000})
    assert_array_equal(slower["array"], samples[::2], strict=True)
    assert slower["sampling_rate"] == 8000
    assert_array_equal(after(lambda cell: cell["array"]), samples)
    assert after(lambda cell: cell | {"note": "mine"})["note"] == "mine"
    assert np.shape(after(lambda cell: {"array": cell["array"][None]})["array"]) == (
        1,
        len(samples),
    )
    assert clips.map(with_peak).data["audio"] == clips.data["audio"]


def test_casting_resamples_and_decodes_a_plain_dataset(data):
    plain = load_dataset(str(data), "tiny-eval", split="test[:1]")
    cell = plain.cast_column("audio", uabench_hf.DecodedAudio(sampling_rate=48_000))[0]["audio"]
    assert (cell["sampling_rate"], len(cell["array"])) == (48_000, 3 * plain[0]["frames"])


def test_a_saved_index_opens_in_another_process_or_says_what_it_needs(data, tmp_path):
    clips = uabench_hf.load("tiny-index", "test[:1]", data=data)
    clips.save_to_disk(tmp_path / "copy")
    script = """
import sys
from datasets import load_from_disk
from uabench_hf import DecodedAudio, UABenchError, load
copy = load_from_disk(sys.argv[1])
try:
    copy[0]
except UABenchError as error:
    print(error)
load("tiny-index", "test", data=sys.argv[2], streaming=True)
print(copy[0]["audio"]["array"].std())
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "copy", data],
        env=os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "empty"), "USE_TORCH": "0"},
        text=True,
    ).splitlines()
    assert "Call uabench_hf.load on that index once" in printed[0]
    assert printed[1] == str(clips[0]["audio"]["array"].std())


@pytest.mark.parametrize(
    ("split", "cause"),
    [("tset[:1]", "Did you mean 'test'"), ("test[1", "Write it as"), ("test[:0]", "no rows")],
)
def test_bad_splits_are_named(data, split, cause):
    with pytest.raises(uabench_hf.UABenchError, match=cause):
        uabench_hf.load("tiny-eval", split, data=data)
