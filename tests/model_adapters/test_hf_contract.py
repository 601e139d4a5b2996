"""What every hf: family must do, on a tiny checkpoint loaded through from_pretrained."""

import numpy as np
import pytest

from tests.support.dialogues import dialogue, sweep
from tests.support.tiny_checkpoints import NATIVE
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters import hf

ROUNDING = 2e-4
CLEAR_CHANGE = 1e-2

CLIPS = [sweep(1, 300), sweep(2.3, 900), sweep(0.4, 2000), sweep(1.7, 600)]
# The second questions differ by more than a first question and its audio together, as the
# benchmark's lists of eight and of five options do.
QUESTIONS = [
    ("Active or passive?" + " Say." * row, "Which? " + "A B C D " * (1 + 12 * (row % 2)), "Why?")
    for row in range(len(CLIPS))
]


@pytest.fixture(scope="module", params=[*NATIVE, "general"])
def family(request):
    return request.param


@pytest.fixture(scope="module")
def folder(family, tiny_checkpoint):
    return str(tiny_checkpoint(family))


@pytest.fixture(scope="module")
def model(folder):
    return hf.load(folder)


@pytest.fixture(scope="module")
def plain(folder):
    return hf.load(folder, carry_cache=False)


def logits(model, audio, *texts):
    model.end_batch()
    return model.next_token_logits([dialogue(audio, *texts)])[0]


def gap(first, second):
    return np.abs(first - second).max()


def converse(model, rows):
    """Hold a batch of dialogues, gating row 1 out. Returns replies and logits by row and turn."""
    texts = {row: [] for row in rows}
    seen = {}
    for turn in range(3):
        # Reversed at each turn: only the key says which dialogue a row of the cache belongs to.
        rows = [row for row in reversed(rows) if turn == 0 or row != 1]
        for row in rows:
            texts[row].append(QUESTIONS[row][turn])
        batch = [dialogue(CLIPS[row], *texts[row], key=str(row)) for row in rows]
        if batch:
            scores = model.next_token_logits(batch)
            for row, reply, row_scores in zip(rows, model.reply(batch), scores, strict=True):
                texts[row].append(reply)
                seen[row, turn] = (reply, row_scores)
    model.end_batch()
    return seen


def test_the_config_chooses_the_family(model, family):
    assert model.identity()["family"] == family
    assert model.identity()["carry_cache"] == (family in NATIVE)


def test_audio_reaches_the_model_at_every_turn(model):
    for texts in (["Q1"], ["Q1", "A", "Q2"], ["Q1", "A", "Q2", "B", "Q3"]):
        heard = logits(model, CLIPS[0], *texts)
        assert gap(heard, logits(model, np.zeros_like(CLIPS[0]), *texts)) > CLEAR_CHANGE


def test_history_reaches_the_model(model):
    usual = logits(model, CLIPS[2], "Q1", "A", "Q2")
    assert gap(usual, logits(model, CLIPS[2], "Q1", "B", "Q2")) > CLEAR_CHANGE
    assert gap(usual, logits(model, CLIPS[2], "Q7", "A", "Q2")) > CLEAR_CHANGE


def test_a_gated_batch_equals_the_plain_loop(model, plain):
    rows = list(range(len(CLIPS)))
    batched = converse(model, rows)
    single = {key: value for row in rows for key, value in converse(plain, [row]).items()}
    assert batched.keys() == single.keys() and len(single) == 10
    for key, (reply, scores) in single.items():
        assert batched[key][0] == reply
        assert gap(batched[key][1], scores) < ROUNDING


def test_a_carried_clip_is_encoded_once(model, family, monkeypatch):
    encoded = []
    encode = model.prompter.encode
    monkeypatch.setattr(
        model.prompter, "encode", lambda chats: encoded.extend(chats) or encode(chats)
    )
    converse(model, [0, 1, 3])
    assert len(encoded) == (3 if family in NATIVE else 14)


def test_a_key_that_returns_with_other_audio_is_encoded_again(model):
    silence = np.zeros_like(CLIPS[2])
    model.reply([dialogue(CLIPS[2], "Q1")])
    after = model.next_token_logits([dialogue(silence, "Q1", "A", "Q2")])[0]
    assert gap(after, logits(model, silence, "Q1", "A", "Q2")) < ROUNDING


@pytest.mark.parametrize("seconds", [0.02, 0.1])
def test_very_short_clips_are_heard(model, seconds):
    clip = sweep(seconds)
    assert gap(logits(model, clip, "Q1"), logits(model, 0 * clip, "Q1")) > CLEAR_CHANGE


def test_the_longest_clip_is_answered(model):
    assert np.isfinite(logits(model, sweep(30), "Q1")).all()


def test_odd_replies_can_be_history(model, plain):
    placeholder = model.prompter.tokenizer.convert_ids_to_tokens(model.prompter.audio_token_id)
    for reply in ["", placeholder]:
        model.reply([dialogue(CLIPS[2], "Q1")])
        texts = ("Q1", "A", "Q2", reply, "Q3")
        carried = model.next_token_logits([dialogue(CLIPS[2], *texts)])[0]
        assert gap(carried, logits(plain, CLIPS[2], *texts)) < ROUNDING


def test_a_system_message_reaches_the_model_or_is_refused(model, plain, family):
    def first_turn(system):
        return [dialogue(CLIPS[2], "Q1", system=system)]

    assert model.takes_system_message == (family != "voxtral")
    if family == "voxtral":
        with pytest.raises(UABenchError, match="takes no system message"):
            model.reply(first_turn("Be brief."))
        return
    # The same key and clip: a carried cache must not hide the change.
    other, brief = (model.next_token_logits(first_turn(text)) for text in ("Be kind.", "Be brief."))
    assert gap(other, brief) > CLEAR_CHANGE
    later = [dialogue(CLIPS[2], "Q1", "A", "Q2", system="Be brief.")]
    assert gap(model.next_token_logits(later), plain.next_token_logits(later)) < ROUNDING


def test_later_tokens_are_the_same_with_and_without_the_cache(model):
    cached, afresh = model.logits_with_and_without_cache(dialogue(CLIPS[2], "Q1"))
    assert gap(cached, afresh) < ROUNDING and gap(cached[0], cached[-1]) > CLEAR_CHANGE
