import json
import shutil
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.support.dialogues import dialogue, sweep
from tests.support.remote_code import write_remote_checkpoint
from tests.support.tiny_checkpoints import chatml, write_checkpoint
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters import hf
from uabench_hf.model_adapters.hf import loading, placement
from uabench_hf.model_adapters.hf.family import Family
from uabench_hf.tasks.dialogue.check_wiring import examine_cache


@pytest.fixture
def copy(tiny_checkpoint, tmp_path):
    return shutil.copytree(tiny_checkpoint("qwen2-audio"), tmp_path / "qwen2-audio")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_replies_equal_transformers_used_as_its_own_docs_use_it(copy):
    clip = sweep(1.2)
    processor = transformers.AutoProcessor.from_pretrained(copy)
    reference = transformers.Qwen2AudioForConditionalGeneration.from_pretrained(copy)
    model = hf.load(str(copy))
    chat, texts = [], []
    for question in ("First?", "Second?", "Third?"):
        audio = [] if chat else [{"type": "audio", "audio_url": "clip.wav"}]
        chat.append({"role": "user", "content": [*audio, {"type": "text", "text": question}]})
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        inputs = processor(text=prompt, audio=[clip], sampling_rate=16000, return_tensors="pt")
        ids = reference.generate(**inputs, max_new_tokens=6, do_sample=False)
        new = ids[0, inputs["input_ids"].shape[1] :]
        expected = processor.decode(new, skip_special_tokens=True).strip()
        texts.append(question)
        assert model.reply([dialogue(clip, *texts, max_new_tokens=6)]) == [expected]
        texts.append(expected)
        chat.append({"role": "assistant", "content": expected})


def test_a_reply_ends_at_the_templates_stop_token_though_no_config_names_it(tiny_checkpoint):
    model = hf.load(str(tiny_checkpoint("gemma-4-unified")))
    tokenizer = model.prompter.tokenizer
    a, end = tokenizer.convert_tokens_to_ids(["A", "<turn|>"])
    assert end != tokenizer.eos_token_id
    model.model.generation_config.sequence_bias = [[[a], 1e3], [[a, end], 1e4]]
    assert model.reply([dialogue(sweep(0.3), "Q", max_new_tokens=9)]) == ["A"]


def test_the_papers_settings_are_the_defaults(tiny_checkpoint):
    flamingo = hf.load(str(tiny_checkpoint("audio-flamingo-next")))
    assert flamingo.identity()["decoding"]["repetition_penalty"] == 1.2
    batch = [dialogue(sweep(0.3), "The quick brown fox jumps over a lazy dog.", max_new_tokens=40)]
    unpenalised = hf.load(str(tiny_checkpoint("audio-flamingo-next")), repetition_penalty=1)
    assert flamingo.reply(batch) != unpenalised.reply(batch)

    for family, order in (("gemma-4", "Q1<|audio>"), ("qwen2.5-omni", "<|audio_eos|>Q1")):
        prompter = hf.load(str(tiny_checkpoint(family))).prompter
        ids = prompter.encode([hf.Chat.of(dialogue(sweep(0.3), "Q1"))])["input_ids"]
        assert order in prompter.tokenizer.decode(ids[0])


def test_the_fingerprint_follows_all_that_decides_replies(copy, tiny_checkpoint, tmp_path):
    identity = hf.load(str(copy)).identity()
    assert str(tmp_path) not in json.dumps(identity) and "trained_on_benchmark" not in identity
    assert identity == hf.load(str(tiny_checkpoint("qwen2-audio")), batch_size=3).identity()
    changes = [{"dtype": "bfloat16"}, {"carry_cache": False}, {"repetition_penalty": 1.1}]
    others = [hf.load(str(copy), **change).identity() for change in changes]
    others.append(hf.load(str(write_checkpoint("qwen2-audio", copy, seed=1))).identity())
    assert len({each["fingerprint"] for each in [identity, *others]}) == 5


def test_a_model_spread_by_a_device_map_gives_the_same_replies(copy):
    batch = [dialogue(sweep(0.5), "Q")]
    spread = hf.load(str(copy), device_map={"model": "cpu", "lm_head": "cpu"}, dtype="float32")
    assert spread.reply(batch) == hf.load(str(copy)).reply(batch)


@pytest.mark.parametrize(("free_share", "expected"), [(2.0, {"": 5}), (1.0, "auto")])
def test_weights_that_fit_one_gpu_are_not_spread(copy, monkeypatch, free_share, expected):
    stored = transformers.Qwen2AudioForConditionalGeneration.from_pretrained(copy)
    stored.save_pretrained(copy, max_shard_size="200KB")
    (copy / "model.safetensors").unlink(missing_ok=True)
    bfloat16_bytes = 2 * stored.num_parameters()
    free = dict.fromkeys(range(8), bfloat16_bytes // 2) | {5: free_share * bfloat16_bytes}
    monkeypatch.setattr(placement, "get_max_memory", lambda: free | {"cpu": 10**12})
    monkeypatch.setattr(placement, "default_device", lambda: torch.device("cuda"))
    load_model, asked = Family.load_model, []

    def load_on_the_cpu(*arguments, device_map, **options):
        asked.append(device_map)
        monkeypatch.undo()
        return load_model(*arguments, **options)

    monkeypatch.setattr(Family, "load_model", load_on_the_cpu)
    hf.load(str(copy))
    assert asked == [expected]


def test_a_template_that_drops_the_system_message_says_so(copy):
    template = chatml("<|AUDIO|>").replace("in messages", "in messages if message.role != 'system'")
    (copy / "chat_template.jinja").write_text(template)
    assert not hf.load(str(copy)).takes_system_message


def _drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights[next(name for name in weights if "projector" in name)]
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / "cut.bin")
    (folder / "cut.bin").replace(folder / "model.safetensors")


def _only_a_pickle(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def _text_only(folder):
    (folder / "processor_config.json").unlink()
    edit_json(folder / "tokenizer_config.json", processor_class=None)
    (folder / "config.json").write_text('{"model_type": "llama"}')


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_drop_a_weight, "lacks 1 of the model's weights"),
        (_only_a_pickle, "Cannot load .*safetensors"),
        (_text_only, "takes no audio"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "Cannot load"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json is damaged"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (shutil.rmtree, "There is no folder"),
    ],
)
def test_a_bad_checkpoint_is_refused(copy, spoil, message):
    spoil(copy)
    with pytest.raises(UABenchError, match=message):
        hf.load(str(copy))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batchsize": 2}, "Unknown option .* 'batchsize'. Did you mean 'batch_size'"),
        ({"batch_size": 0}, "batch_size"),
        ({"dtype": "int3"}, "dtype"),
        ({"device_map": "abacus"}, "abacus"),
        ({"revision": "main"}, "has no revision"),
        ({"base": "other"}, "not an adapter"),
        ({"carry_cache": True}, "general adapter cannot carry"),
    ],
)
def test_bad_options_are_refused(tiny_checkpoint, options, message):
    with pytest.raises(UABenchError, match=message):
        hf.load(str(tiny_checkpoint("general")), **options)


def test_a_template_that_leaves_audio_out_is_an_error_and_no_answer(copy):
    (copy / "chat_template.jinja").write_text("{{ messages[0].content[-1].text }}")
    with pytest.raises(ValueError, match=r"(?i)audio"):
        hf.load(str(copy)).reply([dialogue(sweep(0.3), "Q")])


@pytest.fixture
def torchaudio(monkeypatch):
    module = module_from_spec(ModuleSpec("torchaudio", None))
    module.functional = SimpleNamespace(melscale_fbanks=lambda size: torch.ones(()))
    monkeypatch.setitem(sys.modules, "torchaudio", module)


@pytest.mark.parametrize("model_type", ["midashenglm", "aero"])
def test_remote_code_runs_only_when_trusted_and_then_rightly(model_type, tmp_path, torchaudio):
    folder = tmp_path / model_type
    parts = write_remote_checkpoint(model_type, folder)
    with pytest.raises(UABenchError, match="--trust-remote-code"):
        hf.load(str(folder))
    assert not any(name.endswith(f"{model_type}.own_code") for name in sys.modules)

    model = hf.load(str(folder), trust_remote_code=True)
    assert model.identity()["family"].startswith(model_type)
    clip, tokenizer = sweep(0.1), model.prompter.tokenizer
    opening = "Q<|AUDIO|>" if model_type == "midashenglm" else "<|AUDIO|>Q"
    ids = tokenizer.encode(
        f"<|im_start|>system\nListen.<|im_end|>\n<|im_start|>user\n{opening}<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    with torch.no_grad():
        embeddings = parts.language_model.get_input_embeddings()(torch.tensor(ids))
        frame = torch.tensor(np.pad(clip, (0, 1600))) * torch.hann_window(3200)
        embeddings[ids.index(tokenizer.audio_token_id)] = parts.projector(frame)
        expected = parts.language_model.generate(inputs_embeds=embeddings[None], max_new_tokens=8)
    batch = [dialogue(clip, "Q", max_new_tokens=8), dialogue(sweep(1), "Q", max_new_tokens=8)]
    assert model.reply(batch)[0] == tokenizer.decode(expected[0], skip_special_tokens=True).strip()
    assert model.takes_system_message and examine_cache(model, batch[0]).status == "pass"


def test_check_finds_a_decoder_that_loses_its_cache(tmp_path, torchaudio, monkeypatch):
    write_remote_checkpoint("midashenglm", tmp_path / "old")
    monkeypatch.setattr(loading, "pass_cache_by_its_old_name", lambda model: None)
    model = hf.load(str(tmp_path / "old"), trust_remote_code=True)
    finding = examine_cache(model, dialogue(sweep(0.3), "Q"))
    assert finding.status == "fail" and "token 2 " in finding.detail


def test_rounding_in_bfloat16_is_no_fault_of_the_cache(copy):
    model = hf.load(str(copy), dtype="bfloat16")
    assert examine_cache(model, dialogue(sweep(0.3), "Q")).status == "pass"
