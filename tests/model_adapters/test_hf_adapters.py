"""A user's own PEFT adapter, against peft used directly."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import uabench_hf
from tests.support.dialogues import dialogue, sweep
from uabench_hf import UABenchError
from uabench_hf.model_adapters import hf

BATCH = [dialogue(sweep(0.3), "Q")]


@pytest.fixture(scope="module")
def saved(letter_checkpoint, tmp_path_factory):
    """The adapter as peft saves it, and the same model merged."""
    folder = tmp_path_factory.mktemp("peft")
    base = transformers.Qwen2AudioForConditionalGeneration.from_pretrained(letter_checkpoint)
    torch.manual_seed(0)
    config = peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(base, config)
    tuned.save_pretrained(folder / "adapter")
    tuned.merge_and_unload().save_pretrained(shutil.copytree(letter_checkpoint, folder / "merged"))
    return folder


def test_an_adapter_gives_the_merged_models_logits(saved, letter_checkpoint):
    adapted, merged, base = (
        hf.load(str(each)).next_token_logits(BATCH)
        for each in (saved / "adapter", saved / "merged", letter_checkpoint)
    )
    assert np.abs(adapted - merged).max() < 1e-3 < np.abs(adapted - base).max()


def test_a_base_and_its_adapter_share_a_sweep(
    saved, letter_checkpoint, tiny_data, tmp_path, monkeypatch
):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")
    models = [f"hf:{letter_checkpoint}", f"hf:{saved / 'adapter'}"]
    options = {"model_options": {"base": str(letter_checkpoint)}, "limit": 2, "max_new_tokens": 2}
    runs = uabench_hf.sweep(models, out=tmp_path, data=tiny_data, **options)
    assert [run.metrics["model"] for run in runs] == ["letters", "adapter"]
    assert [run.metrics["trained_on_benchmark"] for run in runs] == [None, None]


def test_an_adapter_that_lacks_weights_or_is_pickled_is_refused(saved, tmp_path):
    folder = shutil.copytree(saved / "adapter", tmp_path / "adapter")
    path = folder / "adapter_model.safetensors"
    save_file(dict(list(load_file(path).items())[1:]), path)
    with pytest.warns(UserWarning), pytest.raises(UABenchError, match="does not fit its base"):
        hf.load(str(folder))
    path.rename(path.with_suffix(".bin"))
    with pytest.raises(UABenchError, match="pickled weights are not loaded"):
        hf.load(str(folder))
