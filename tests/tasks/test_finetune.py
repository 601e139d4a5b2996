import json
from collections import Counter

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import uabench_hf
from tests.support.dialogues import dialogue, sweep
from tests.support.launch import in_two_processes
from tests.support.tiny_checkpoints import (
    NATIVE,
    QWEN_ENCODER,
    chatml_tokenizer,
    decoder,
    write_checkpoint,
)
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters import checkpoints, hf
from uabench_hf.model_adapters.hf.answer_loss import AnswerLoss
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.hf.small import SmallOptions
from uabench_hf.store.dataset_folder import open_folder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.training.conversations import DialogueStream, training_config
from uabench_hf.tasks.dialogue.training.finetune import _add_lora
from uabench_hf.taxonomy import L3_NAMES, option_text, options_in

WEIGHTS = "adapter_model.safetensors"


@pytest.mark.parametrize("family", NATIVE)
def test_the_loss_is_that_of_the_answers_on_the_prompts_of_a_run(family, tiny_checkpoint):
    model = hf.load(str(tiny_checkpoint(family)), carry_cache=False)
    chats = [("Q1?", "A", "A longer Q2?", "C", "Q3", "x"), ("Other Q1", "B", "Q2", "D", "Why", "y")]
    clips = [sweep(0.4), sweep(1.1, 2000)]
    examples = [hf.Chat(dialogue(c, *t).messages, c) for c, t in zip(clips, chats, strict=True)]
    _add_lora(model.model, rank=2)
    losses, _ = AnswerLoss(model)(examples)
    assert any(
        part.training and getattr(part, "gradient_checkpointing", 0)
        for part in model.model.modules()
    )
    losses.mean().backward()
    recomputed = {name: weight.grad for name, weight in model.model.named_parameters()}
    model.model.eval().zero_grad()

    # The same from `generate`: force each answer, and read the odds of its letter and its end.
    tokenizer = model.prompter.tokenizer
    end = (
        tokenizer.convert_tokens_to_ids("<turn|>") if "gemma" in family else tokenizer.eos_token_id
    )
    for row, example in enumerate(examples):
        for turn in range(3):
            (letter,) = tokenizer.encode(chats[row][2 * turn + 1], add_special_tokens=False)
            inputs = model.prompter.encode(
                [hf.Chat(example.messages[: 2 * turn + 1], example.audio)]
            )
            logits = model.model.generate(
                **inputs,
                max_new_tokens=2,
                prefix_allowed_tokens_fn=lambda *_, letter=letter: [letter],
                output_logits=True,
                return_dict_in_generate=True,
            ).logits
            expected = torch.nn.functional.cross_entropy(
                torch.cat(logits), torch.tensor([letter, end])
            )
            assert losses[row, turn].item() == pytest.approx(expected.item(), abs=1e-3)

    # Recomputing activations, which saves memory, leaves the gradients as they are.
    AnswerLoss(model)(examples)[0].mean().backward()
    trained = {name: w for name, w in model.model.named_parameters() if w.requires_grad}
    assert all("language_model" in name and "lora_" in name for name in trained)
    for name, weight in trained.items():
        assert torch.allclose(weight.grad, recomputed[name], atol=1e-4)
        assert "lora_A" in name or weight.grad.abs().sum() > 0


def test_examples_are_balanced_shuffled_and_rightly_lettered(tiny_data):
    config = training_config(open_folder(tiny_data), None)
    assert config.info.name == "tiny-index"
    shuffled, stored = (DialogueStream(config, "train", 1, share) for share in (1.0, 0.0))
    letters = Counter()
    for number in range(13 * 20):
        leaf = L3_NAMES[number % 13]
        first, category, second, letter, _, explanation = (
            m.text for m in shuffled.messages(number)
        )
        assert options_in(second)[letter] == option_text(leaf)
        assert option_text(leaf).startswith(options_in(first)[category].partition(":")[0])
        assert explanation == stored.messages(number)[-1].text
        letters[leaf, letter] += 1
    assert max(letters.values()) < 12
    assert {stored.messages(13 * round_ + 1)[3].text for round_ in range(20)} == {"B"}


@pytest.fixture
def lora(letter_checkpoint, tiny_data):
    sizes = ["--steps", 3, "--batch-size", 3, "--learning-rate", 0.01, "--validate", 0]
    return ["finetune", f"hf:{letter_checkpoint}", "--data", tiny_data, *sizes, "--out"]


def test_lora_weights_run_as_a_marked_model(cli, lora, letter_checkpoint, tiny_data, tmp_path):
    out = tmp_path / "tuned"
    assert "-M base=FOLDER" in cli(*lora, out).out
    stored = b"".join(path.read_bytes() for path in out.glob("[!.]*"))
    assert str(letter_checkpoint.parent).encode() not in stored and not (out / ".training").exists()

    base = hf.load(str(letter_checkpoint))
    tuned = hf.load(str(out), base=str(letter_checkpoint))
    held_out = DialogueStream(training_config(open_folder(tiny_data), None), "validation", 0, 1.0)
    with torch.no_grad():
        before, after = (AnswerLoss(each)([held_out[0], held_out[9]])[0] for each in (base, tuned))
    assert after.mean() < before.mean() - 0.5

    settings = ["--data", tiny_data, "--limit", 2, "--max-new-tokens", 2, "--out", tmp_path / "run"]
    assert "-M base=FOLDER" in cli("run", f"hf:{out}", *settings, status=1).err
    other = write_checkpoint("qwen2-audio", tmp_path / "other", seed=1)
    refusal = cli("run", f"hf:{out}", "-M", f"base={other}", *settings, status=1)
    assert "not the checkpoint that tuned was trained on" in refusal.err
    cli("run", f"hf:{out}", "-M", f"base={letter_checkpoint}", *settings)
    assert RunFolder(tmp_path / "run").info.model["trained_on_benchmark"] is True

    assert "trained already" in cli(*lora, out).err
    assert "settings.seed" in cli(*lora, out, "--seed", 1, status=1).err


def test_an_interrupted_training_ends_as_an_unbroken_one(cli, lora, tmp_path, monkeypatch):
    cli(*lora, tmp_path / "whole")
    save = checkpoints.CheckpointFile.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "INTERVAL_S", 0)
        patch.setattr(checkpoints.CheckpointFile, "save", save_and_stop)
        cli(*lora, tmp_path / "broken", status=130)
    with pytest.raises(UABenchError, match="unfinished"):
        hf.load(str(tmp_path / "broken"))
    # Two processes take over, with shares of two dialogues and of one.
    in_two_processes(*lora, tmp_path / "broken", "--micro-batch-size", 1)
    whole, resumed = (load_file(tmp_path / name / WEIGHTS) for name in ("whole", "broken"))
    for name, weight in whole.items():
        assert (weight - resumed[name]).abs().mean() < 1e-3 * weight.abs().mean()


@pytest.fixture(scope="module")
def tiny_parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    torch.manual_seed(0)
    sizes = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
    whisper = transformers.WhisperModel(transformers.WhisperConfig(**QWEN_ENCODER, **sizes))
    whisper.save_pretrained(folder / "whisper")
    tokenizer = chatml_tokenizer({})
    tokenizer.save_pretrained(folder / "llama")
    config = transformers.LlamaConfig(**decoder(tokenizer, num_hidden_layers=3))
    transformers.LlamaForCausalLM(config).save_pretrained(folder / "llama")
    return ["-M", f"encoder={folder / 'whisper'}", "-M", f"decoder={folder / 'llama'}"]


def train_small(cli, tiny_data, out, *options):
    sizes = ["--batch-size", 2, "--validate", 2, "-M", "start_clips=26"]
    printed = cli(
        "finetune", "small", "--data", tiny_data, "--out", out, *sizes, *options, "--json"
    )
    model = hf.load(str(out))
    assert model.identity()["trained_on_benchmark"] is True
    heard, silent = model.next_token_logits(
        [dialogue(clip, "Q", key=str(clip.any())) for clip in (sweep(1), 0 * sweep(1))]
    )
    assert np.abs(heard - silent).max() > 1e-2
    return json.loads(printed.out), model


def test_small_is_assembled_trained_and_marked(cli, tiny_parts, tiny_data, tmp_path):
    too_deep = ["--data", tiny_data, "--out", tmp_path, *tiny_parts, "-M", "layers=4"]
    assert "only 3 layers" in cli("finetune", "small", *too_deep, status=1).err
    record, model = train_small(cli, tiny_data, tmp_path, *tiny_parts, "--steps", 4)
    assert record["results"]["validation"].keys() == {"stored", "shuffled"}
    assert model.prompter.tokenizer.tokenize("Options:\n") == ["Options:\n"]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("*.json"))
    assert str(tmp_path.parent).encode() not in stored


def test_small_from_its_real_parts(cli, tiny_data, tmp_path):
    try:
        for name in (SmallOptions().encoder, SmallOptions().decoder):
            Checkpoint.find(name)
    except UABenchError as error:
        pytest.skip(str(error))
    _, model = train_small(cli, tiny_data, tmp_path, "--steps", 2)
    assert 60e6 < model.model.num_parameters() < 80e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dsp"], "takes small or hf:"),
        (["small", "--config", "tiny-eval"], "no train split. Choose from: tiny-index"),
        (["small", "--lora-rank", 4], "no --lora-rank"),
        (["small", "--learning-rate", "nan"], "--learning-rate must"),
        (["small", "--steps", 10**7], "over the limit"),
        (["small", "-M", "layer=3"], "Did you mean 'layers'"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(cli, tiny_data, tmp_path, arguments, message):
    out = tmp_path / "out"
    assert message in cli("finetune", *arguments, "--data", tiny_data, "--out", out, status=1).err
    assert not out.exists()


def test_another_folder_is_left_alone(cli, lora, letter_checkpoint):
    assert "holds other things" in cli(*lora, letter_checkpoint, status=1).err


def test_an_offloaded_model_is_refused(letter_checkpoint, tiny_data, tmp_path):
    offloaded = {"device_map": {"model": "cpu", "lm_head": "disk"}, "dtype": "float32"}
    with pytest.raises(UABenchError, match=r"partly offloaded.*device_map=cpu"):
        uabench_hf.finetune(
            f"hf:{letter_checkpoint}", out=tmp_path / "out", model_options=offloaded, data=tiny_data
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"steps": 0}, "steps: "), ({"lora_rank": 4}, "no `lora_rank`"), ({"seed": "x"}, "seed: ")],
)
def test_python_callers_get_the_commands_checks(tiny_data, tmp_path, keywords, message):
    with pytest.raises(UABenchError, match=message):
        uabench_hf.finetune("small", out=tmp_path, data=tiny_data, **keywords)
