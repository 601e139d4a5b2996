"""Choosing by likelihood and sampling, against transformers used directly."""

from collections import Counter

import pytest
import torch
import transformers
from scipy import stats

import uabench_hf
from tests.support.dialogues import dialogue, sweep
from tests.support.tiny_checkpoints import write_checkpoint
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters import hf
from uabench_hf.model_adapters.hf.decoding import Sampler

CLIPS = [sweep(0.3 + 0.25 * row, 300 + 500 * row) for row in range(6)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(write_checkpoint("qwen2-audio", tmp_path_factory.mktemp("short"), window_s=2))


def test_letter_likelihoods_are_those_of_a_plain_forward_pass(folder):
    processor = transformers.AutoProcessor.from_pretrained(folder)
    reference = transformers.Qwen2AudioForConditionalGeneration.from_pretrained(folder)

    def expected(asked):
        chat = [{"role": each.role, "content": each.text} for each in asked.messages]
        text = {"type": "text", "text": chat[0]["content"]}
        chat[0]["content"] = [{"type": "audio", "audio_url": "clip.wav"}, text]
        chat.insert(0, {"role": "system", "content": asked.system})
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        inputs = processor(
            text=prompt, audio=[asked.audio], sampling_rate=16000, return_tensors="pt"
        )
        with torch.no_grad():
            row = reference(**inputs).logits[0, -1].log_softmax(-1)
        ids = processor.tokenizer.convert_tokens_to_ids(list(asked.options))
        return dict(zip(asked.options, row[ids].tolist(), strict=True))

    # Neither the penalty nor the temperature may touch them.
    batched, alone = hf.load(folder, repetition_penalty=1.5, temperature=2), hf.load(folder)
    texts = {row: ["A or B?" + " Say." * row] for row in range(len(CLIPS))}
    chosen = set()
    for letters in ("AB", "ABCDEFGH"):
        batch = [
            dialogue(CLIPS[row], *said, key=str(row), letters=letters, system="Listen.")
            for row, said in texts.items()
        ]
        for asked, found in zip(batch, batched.letter_log_probabilities(batch), strict=True):
            wanted = expected(asked)
            best = max(wanted, key=wanted.get)
            for each in (found, *alone.letter_log_probabilities([asked])):
                assert each == pytest.approx(wanted, abs=2e-4) and max(each, key=each.get) == best
            texts[int(asked.key)] += [best, "Which?" + " Think." * int(asked.key)]
            chosen.add(best)
        texts.pop(1, None)  # gated out
    assert len(chosen) > 1


def test_sampling_depends_on_the_seed_and_the_dialogue_alone(folder):
    batch = [dialogue(CLIPS[0], "Q", key=str(row), max_new_tokens=12) for row in range(4)]
    model = hf.load(folder, temperature=1.5, seed=7)
    replies = model.reply(batch)
    assert len(set(replies)) == 4
    again = hf.load(folder, temperature=1.5, seed=7)
    assert [again.reply([each])[0] for each in reversed(batch)] == replies[::-1]
    other_seed = hf.load(folder, temperature=1.5, seed=8)
    assert not set(other_seed.reply(batch)) & set(replies)

    greedy = hf.load(folder, temperature=0)
    assert hf.load(folder, temperature=1e-6).reply(batch) == greedy.reply(batch)
    assert greedy.identity()["decoding"] == {"greedy": True, "repetition_penalty": 1.0}
    sampling = {"greedy": False, "temperature": 1.5, "seed": 7, "repetition_penalty": 1.0}
    assert model.identity()["decoding"] == sampling
    assert len({each.identity()["fingerprint"] for each in (model, other_seed, greedy)}) == 3


def test_samples_follow_the_softmax_at_that_temperature():
    logits, rows = torch.tensor([2.0, 0.5, -1.0, -torch.inf]), 4000
    counts = Counter(Sampler(2.0, range(rows))(None, logits.repeat(rows, 1)).argmax(-1).tolist())
    expected = rows * (logits[:3].double() / 2).softmax(0)
    assert stats.chisquare([counts[token] for token in range(3)], expected).pvalue > 0.01


def test_a_seed_that_would_go_unused_is_refused(folder):
    with pytest.raises(UABenchError, match="greedy decoding uses no seed"):
        hf.load(folder, seed=1)


def test_a_run_by_likelihood_that_samples_its_explanations_ignores_batching(
    folder, tiny_data, tmp_path
):
    model = hf.load(folder, temperature=1.0)
    settings = {"data": tiny_data, "limit": 13, "choose": "likelihood", "max_new_tokens": 4}
    batched, alone = (
        uabench_hf.run(model, out=tmp_path / str(size), batch_size=size, **settings)
        for size in (13, 1)
    )
    replies = batched.to_pandas()["replies"].tolist()
    assert replies == alone.to_pandas()["replies"].tolist()
    assert {each[0] for each in replies} <= {"A", "B"} and max(map(len, replies)) == 3
    assert not batched.metrics["standard"]


def test_top_p_keeps_the_smallest_set_that_reaches_it():
    logits = 2 * torch.tensor([0.5, 0.3, 0.15, 0.05]).log()  # these shares at a temperature of 2
    drawn = Sampler(2.0, range(300), top_p=0.9)(None, logits.repeat(300, 1)).argmax(-1)
    assert set(drawn.tolist()) == {0, 1, 2}


def test_a_reply_without_a_stop_token_is_cut(folder):
    prompter = hf.load(folder).prompter
    letter, stop = prompter.letter_token("A"), prompter.stop_ids[0]
    replies = [prompter.decode([letter, stop]), prompter.decode([letter])]
    assert [(reply, reply.outcome) for reply in replies] == [("A", "complete"), ("A", "cut")]


def test_a_thinking_switch_reaches_the_template_and_the_thought_stays_marked(tiny_checkpoint):
    folder = str(tiny_checkpoint("gemma-4-unified"))
    thinker = hf.load(folder, chat_template_kwargs={"enable_thinking": True})
    assert thinker.identity()["protocol"] == {"chat_template_kwargs": {"enable_thinking": True}}
    tokenizer, chat = thinker.prompter.tokenizer, [hf.Chat.of(dialogue(CLIPS[0], "Q"))]
    prompts = [each.prompter.text_prompts(chat)[0] for each in (thinker, hf.load(folder))]
    assert ["<channel|>" in tokenizer.decode(each) for each in prompts] == [False, True]
    reply = "<|channel>thought\nA?<channel|>B"
    assert thinker.prompter.decode(tokenizer.encode(reply, add_special_tokens=False)) == reply
    with pytest.raises(UABenchError, match="template has no option enable_thinkng"):
        hf.load(folder, chat_template_kwargs={"enable_thinkng": True})
