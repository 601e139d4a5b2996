"""`export`, read back by `datasets` and transformers, and `finetune` on the same conversations."""

import contextlib
import json
from collections import Counter

import numpy as np
import pytest
import soundfile
import torch
import transformers
from datasets import load_dataset

import uabench_hf
from tests.support.tiny_checkpoints import NATIVE
from uabench_hf import UABenchError
from uabench_hf.model_adapters import hf
from uabench_hf.model_adapters.hf.answer_loss import AnswerLoss
from uabench_hf.store.dataset_folder import open_config, open_folder
from uabench_hf.tasks.dialogue.scores.claim_checks import is_true
from uabench_hf.tasks.dialogue.scores.claims import claims_in
from uabench_hf.tasks.dialogue.scores.true_values import true_values_of
from uabench_hf.tasks.dialogue.training.conversations import Curriculum, DialogueStream
from uabench_hf.tasks.dialogue.training.finetune import _add_lora
from uabench_hf.taxonomy import L3_NAMES, option_text, options_in

SWEEP = {
    "sweep": {"ask": "Which way?", "value": "upward", "choices": {"Up": True, "Down": False}},
}
PROMPTS = {"system": "Be brief.", "turn1": "Listen. {question}"}


@pytest.fixture
def index(tiny_data):
    return open_config(open_folder(tiny_data), "tiny-index")


def lines_of(export):
    return [json.loads(line) for line in export.path.read_text().splitlines()]


def texts_of(row):
    return [message["content"][-1]["text"] for message in row["messages"]]


def test_an_export_holds_training_records_with_their_own_clips(tiny_data, tmp_path, cli):
    command = ["export", "tiny-index", "--data", tiny_data, "--out", tmp_path, "--per-leaf"]
    cli(*command, 2)
    done = uabench_hf.export("tiny-index", out=tmp_path, per_leaf=1, data=tiny_data)
    rows, stored = lines_of(done), uabench_hf.load("tiny-index", "train", data=tiny_data)
    assert [row["leaf"] for row in rows] == list(L3_NAMES)
    assert len(list(tmp_path.glob("audio/train/*"))) == done.clips == 13
    ids = list(stored["id"])
    for row in rows:
        record = stored[ids.index(row["id"])]
        samples, rate_hz = soundfile.read(tmp_path / row["messages"][0]["content"][0]["audio"])
        assert rate_hz == 16_000 and np.array_equal(samples, record["audio"]["array"])
        _, _, second, letter, _, explanation = texts_of(row)
        assert options_in(second)[letter] == option_text(L3_NAMES[record["l3"]])
        assert explanation == record["answers"][2]

    done.path.write_text("my own edits")
    assert "your own files would be replaced" in cli(*command, 1, status=1).err
    assert "tiny-index" in cli("export", "tiny-eval", *command[2:-1], status=1).err


def test_stated_values_are_all_read_and_judged_true(index):
    stream = DialogueStream(index, "train", 0, 0, Curriculum(explanations="values"))
    stored = DialogueStream(index, "train", 0, 0)
    cells = index.table("train").drop_columns(["questions"]).to_pylist()
    for number in stream.numbers(30):
        record, text = stream.record(number), stream.messages(number)[-1].text
        truth = true_values_of(record.leaf, cells[record.position])
        assert all(is_true(claim, truth) for claim in claims_in(text)), text
        added = text.removeprefix(stored.messages(number)[-1].text)
        numbers = [word for word in added.split() if word[0].isdigit()]
        assert sum(len(claim.values) for claim in claims_in(added)) == len(numbers) >= 2, text


def test_questions_are_exported_as_a_run_asks_them(tiny_data, index, tmp_path):
    options = {"questions": SWEEP, "prompts": PROMPTS, "data": tiny_data}
    rows = lines_of(uabench_hf.export("tiny-index", out=tmp_path / "e", per_leaf=8, **options))
    table = index.table("train", ["id", "source_parameters"]).to_pylist()
    upward = {f"sweep/{x['id']}": '"upward":true' in x["source_parameters"] for x in table}
    for row in rows:
        _, question, letter = texts_of(row)
        assert options_in(question)[letter] == ("Up" if upward[row["id"]] else "Down")
        assert [len(each["content"]) for each in row["messages"]] == [1, 2, 1]
    assert Counter(upward[row["id"]] for row in rows) == {True: 8, False: 8}

    asked = set()

    class Listener:
        def reply(self, dialogues):
            asked.update((each.system, each.messages[0].text) for each in dialogues)
            return ["A"] * len(dialogues)

    out = tmp_path / "run"
    uabench_hf.run(Listener(), "tiny-index", out=out, limit=2, rotate_options=True, **options)
    assert asked == {tuple(texts_of(row)[:2]) for row in rows}
    with pytest.raises(UABenchError, match="ask for no explanation"):
        uabench_hf.export("tiny-index", out=tmp_path / "f", explanations="values", **options)


def test_an_export_trains_in_the_trainer_of_transformers(tiny_data, tiny_checkpoint, tmp_path):
    done = uabench_hf.export(
        "tiny-index", out=tmp_path, questions=SWEEP, per_leaf=2, data=tiny_data
    )
    rows = load_dataset("json", data_files=str(done.path), split="train")
    folder = tiny_checkpoint("qwen2-audio")
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.Qwen2AudioForConditionalGeneration.from_pretrained(folder)

    def collate(rows):
        with contextlib.chdir(tmp_path):
            batch = processor.apply_chat_template(
                [row["messages"] for row in rows],
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"text_kwargs": {"padding": True}},
            )
        assert len(batch["input_features"]) == len(rows)
        return {**batch, "labels": batch["input_ids"].where(batch["attention_mask"] == 1, -100)}

    projector = model.model.multi_modal_projector.linear.weight
    before = projector.detach().clone()
    settings = {"max_steps": 4, "learning_rate": 0.01, "logging_steps": 1, "save_strategy": "no"}
    arguments = transformers.TrainingArguments(
        tmp_path / "trainer", remove_unused_columns=False, use_cpu=True, **settings
    )
    trainer = transformers.Trainer(model, arguments, collate, rows)
    trainer.train()
    losses = [each["loss"] for each in trainer.state.log_history if "loss" in each]
    assert len(losses) == 4 and losses[-1] < 0.9 * losses[0]
    assert not torch.equal(before, projector)  # only audio reaches it


@pytest.mark.parametrize("family", NATIVE)
def test_the_projector_of_every_family_can_be_trained(family, tiny_checkpoint, index):
    model = hf.load(str(tiny_checkpoint(family)))
    _add_lora(model.model, rank=2, with_projector=True)
    stream = DialogueStream(index, "validation", 0, 0, Curriculum.read(None, SWEEP, "stored"))
    AnswerLoss(model)([stream[0]])[0].mean().backward()
    own = [w for n, w in model.model.named_parameters() if "lora_B" in n and "language" not in n]
    assert own and all(weight.grad.abs().sum() > 0 for weight in own)


def test_finetune_takes_prompts_questions_and_the_projector(
    tiny_checkpoint, tiny_data, tmp_path, index
):
    base, out = str(tiny_checkpoint("qwen2-audio")), tmp_path / "tuned"
    options = {"steps": 3, "batch_size": 2, "learning_rate": 0.01, "validate": 2, "data": tiny_data}
    content = {"questions": SWEEP, "prompts": PROMPTS, "train_projector": True}
    record = uabench_hf.finetune(f"hf:{base}", out=out, **content, **options)
    assert len(record.results["validation"]["shuffled"]["loss_by_turn"]) == 1
    tuned = hf.load(str(out), base=base)
    assert tuned.model.model.multi_modal_projector.linear.lora_B["default"].weight.any()

    losses = []
    for prompts in (PROMPTS, PROMPTS | {"system": "Think it over."}):
        stream = DialogueStream(index, "train", 0, 0, Curriculum.read(prompts, SWEEP, "stored"))
        losses.append(AnswerLoss(tuned)([stream[0]])[0].item())
    assert losses[0] != losses[1]
    with pytest.raises(UABenchError, match=r"settings\.prompts"):
        uabench_hf.finetune(f"hf:{base}", out=out, **content | {"prompts": None}, **options)
