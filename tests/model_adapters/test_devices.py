"""Several trainings in one process, as in a notebook."""

import pytest
import torch
import transformers
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from safetensors.torch import load_file

import uabench_hf
from tests.support.ship_runs import TONES_HZ, import_boats, save_tiny_backbone
from uabench_hf import ships
from uabench_hf.model_adapters.hf.placement import default_device_map


@pytest.fixture(autouse=True)
def fresh_process():
    for kind in (PartialState, AcceleratorState, GradientState):
        kind._reset_state()
    yield
    for kind in (PartialState, AcceleratorState, GradientState):
        kind._reset_state()


@pytest.fixture
def train_resnet(tmp_path, monkeypatch):
    """Return a function that trains a tiny ResNet, and returns its head's weights."""
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")
    import_boats(tmp_path, "north", list(TONES_HZ) * 4)
    options = {"backbone": save_tiny_backbone(tmp_path / "tiny"), "data": tmp_path / "data"}

    def train(name, precision):
        with monkeypatch.context() as patch:
            patch.setenv("ACCELERATE_MIXED_PRECISION", precision)
            ships.train("north", epochs=1, batch_size=2, out=tmp_path / name, **options)
        [weights] = (tmp_path / name).glob("*/model.safetensors")
        return load_file(weights)["classifier.1.weight"]

    return train


def test_trainings_of_different_precisions_leave_each_other_alone(
    train_resnet, letter_checkpoint, tiny_data, tmp_path
):
    in_bfloat16 = train_resnet("first", "bf16")
    sizes = {"steps": 1, "batch_size": 1, "validate": 0}
    uabench_hf.finetune(f"hf:{letter_checkpoint}", data=tiny_data, out=tmp_path / "lora", **sizes)
    in_float32 = train_resnet("second", "no")
    assert not torch.equal(in_bfloat16, in_float32)

    model = transformers.AutoModelForImageClassification.from_pretrained(tmp_path / "tiny")
    pictures = [{"pixel_values": torch.ones(3, 32, 32), "labels": at % 2} for at in range(4)]
    settings = {"use_cpu": True, "bf16": True, "gradient_accumulation_steps": 2, "max_steps": 1}
    arguments = transformers.TrainingArguments(tmp_path / "theirs", save_strategy="no", **settings)
    trainer = transformers.Trainer(model, arguments, train_dataset=pictures)
    trainer.train()
    assert torch.equal(train_resnet("third", "no"), in_float32)
    uabench_hf.finetune(f"hf:{letter_checkpoint}", data=tiny_data, out=tmp_path / "more", **sizes)
    assert trainer.accelerator.mixed_precision == "bf16"
    assert trainer.evaluate(pictures)["eval_loss"] > 0


def test_a_loop_that_was_stopped_between_two_steps_does_not_make_ours_skip_them(train_resnet):
    undisturbed = train_resnet("first", "no")
    theirs = Accelerator(gradient_accumulation_steps=2)
    with theirs.accumulate():
        assert not theirs.sync_gradients
    assert torch.equal(train_resnet("second", "no"), undisturbed)


def test_the_first_call_keeps_off_the_gpu_if_told_to(train_resnet, monkeypatch):
    gpu = torch.device("meta")  # nothing can be computed on it
    monkeypatch.setattr(PartialState, "default_device", gpu)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: gpu)
    monkeypatch.setattr("accelerate.accelerator.release_memory", lambda: None)
    assert default_device_map() == "auto"
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    assert default_device_map() == "cpu"
    assert train_resnet("run", "no").isfinite().all()
