"""A working directory that holds, in tiny form, all that the manual's reader is assumed to have."""

import csv
import shutil
from pathlib import Path

import pytest
import soundfile

import uabench_hf
from tests.support import manual
from tests.support.ship_runs import boat_sound, save_tiny_backbone
from tests.support.ship_trees import write_rows
from tests.support.tiny_checkpoints import (
    QWEN_ENCODER,
    chatml_tokenizer,
    decoder,
    write_letter_checkpoint,
)

SHIPSEAR_TABLE = manual.ROOT / "dataset_scripts" / "ships" / "shipsear_recordings.csv"


def write_boat(path, kind, seconds, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, boat_sound(kind, seconds, seed), 16_000)


def _write_checkpoints(root):
    """A folder of a Hub id's name stands for that model, so commands run as they are written."""
    transformers = pytest.importorskip("transformers", reason="needs the models extra")
    for name in ("Qwen/Qwen2.5-Omni-7B", "Qwen/Qwen2-Audio-7B-Instruct"):
        write_letter_checkpoint(root / name)
    save_tiny_backbone(root / "microsoft/resnet-18")
    sizes = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
    encoder = QWEN_ENCODER | {"encoder_layers": 2, "max_source_positions": 200}
    config = transformers.WhisperConfig(**encoder, **sizes)
    extractor = transformers.WhisperFeatureExtractor(config.num_mel_bins, chunk_length=4)
    for part in (transformers.WhisperForConditionalGeneration(config), extractor):
        part.save_pretrained(root / "openai/whisper-tiny")
    tokenizer = chatml_tokenizer({})
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(**decoder(tokenizer)))
    for part in (llama, tokenizer):
        part.save_pretrained(root / "HuggingFaceTB/SmolLM2-135M-Instruct")


def _write_downloads(root):
    with SHIPSEAR_TABLE.open() as table:
        for row in csv.DictReader(table):
            kind = {"passengers": "passenger", "motorboat": "motorboat"}.get(row["label"], "tug")
            path = root / "downloads/shipsEar" / f"{row['id']}__10_07_13_ship.wav"
            write_boat(path, kind, 3, [1, int(row["id"])])
    labels = {"passengership": "passenger", "pleasurecraft": "motorboat", "tug": "tug"}
    scenario = root / "downloads/vtuad/inclusion_4000_exclusion_6000"
    rows = [["label", "path", "MMSI"]]
    for at, (label, kind) in enumerate([*labels.items()] * 4):
        write_boat(scenario / f"vessel/{at}.wav", kind, 3, [2, at])
        rows.append([label, f"vessel/{at}.wav", 316_000_000 + at])
    write_rows(scenario / "metadata.csv", rows)
    for at, kind in enumerate([*labels.values()] * 10):
        write_boat(root / "recordings" / kind / f"{10 * at}.wav", kind, 3, [3, at])


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("manual")
    _write_checkpoints(root)
    _write_downloads(root)
    where = {"data": root / "uabench", "workers": 1}
    for recipe in ("replica", "ocean"):
        uabench_hf.build(recipe, scale=manual.SCALE, **where)
    uabench_hf.import_dataset("shipsear", root / "downloads/shipsEar", **where)
    uabench_hf.import_dataset("vtuad", root / "downloads/vtuad", **where)
    return root


@pytest.fixture
def follow_from_nothing(cli, capsys, tmp_path, monkeypatch, request):
    """Enter an empty folder, and return a function that follows the test's page."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    # A run's own page takes longer than its tiny model. The commands that report still draw theirs.
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: Path("skipped"))
    name = request.node.name.removeprefix("test_").replace("_", "-")
    page = manual.page_named("README" if name == "readme" else name)
    return lambda replacements=None: manual.follow(page, cli, capsys, replacements or {})


@pytest.fixture
def follow(prepared, follow_from_nothing):
    """The same, in a copy of the prepared folder."""
    shutil.copytree(prepared, Path.cwd(), dirs_exist_ok=True)
    return follow_from_nothing
