"""hf: models that are shown a spectrogram, on tiny checkpoints."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.support.dialogues import dialogue, sweep
from uabench_hf.acoustics.spectrogram import spectrogram_png
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters import hf
from uabench_hf.tasks.dialogue.inputs import check_takes

ROUNDING = 2e-4
CLEAR_CHANGE = 1e-2
CLIPS = [sweep(0.4, 300), sweep(0.7, 4000)]
PICTURES = list(map(spectrogram_png, CLIPS))
NO_AUDIO = CLIPS[0][:0]


def logits(model, rows, *texts):
    """Each row is a clip and a picture. Their questions differ in length, so they are padded."""
    return model.next_token_logits(
        [
            replace(
                dialogue(audio, *texts[:-1], texts[-1] + "?" * at, key=str(at)), spectrogram=png
            )
            for at, (audio, png) in enumerate(rows)
        ]
    )


def gap(first, second):
    return np.abs(first - second).max()


@pytest.mark.parametrize("family", ["idefics3", "qwen2.5-omni", "gemma-4"])
def test_the_picture_reaches_every_turn_of_a_batch_as_in_the_plain_loop(tiny_checkpoint, family):
    folder = str(tiny_checkpoint(family))
    model, plain = hf.load(folder), hf.load(folder, carry_cache=False)
    clips = CLIPS if model.takes_audio else [NO_AUDIO] * 2
    rows = list(zip(clips, PICTURES, strict=True))
    for texts in (["Q1"], ["Q1", "A", "Q2"]):
        batched = logits(model, rows, *texts)
        assert gap(batched[0], logits(plain, rows[:1], *texts)[0]) < ROUNDING
        assert gap(batched[1], logits(plain, rows[1:], *texts[:-1], texts[-1] + "?")[0]) < ROUNDING
    # The same key and audio: what is carried must not hide the change.
    assert gap(batched[0], logits(model, [(clips[0], PICTURES[1])], *texts)[0]) > CLEAR_CHANGE
    if model.takes_audio:
        assert gap(batched[0], logits(model, [(NO_AUDIO, PICTURES[0])], *texts)[0]) > CLEAR_CHANGE


def test_a_model_is_refused_what_it_cannot_take(tiny_checkpoint):
    hearing, seeing = (hf.load(str(tiny_checkpoint(name))) for name in ("qwen2-audio", "idefics3"))
    for given in ("spectrogram", "both"):
        with pytest.raises(UABenchError, match="takes no pictures"):
            check_takes(hearing, given)
    for given in (None, "both"):
        with pytest.raises(UABenchError, match=r"takes no audio.*--input spectrogram"):
            check_takes(seeing, given)
    with pytest.raises(UABenchError, match="takes no audio"):  # as a harness would ask it
        seeing.reply([dialogue(CLIPS[0], "Q1")])


def test_a_template_that_drops_the_picture_is_refused(tiny_checkpoint, tmp_path):
    folder = shutil.copytree(tiny_checkpoint("gemma-4"), tmp_path / "copy")
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text().replace("<|image|>", ""))
    with pytest.raises(ValueError, match=r"picture|image"):
        logits(hf.load(str(folder)), [(CLIPS[0], PICTURES[0])], "Q1")


def test_image_options_are_used_and_recorded(tiny_checkpoint):
    folder, whole = str(tiny_checkpoint("idefics3")), {"do_image_splitting": False}
    tiled, untiled = hf.load(folder), hf.load(folder, images_kwargs=whole)
    chat = [hf.Chat(dialogue(NO_AUDIO, "Q1").messages, spectrogram=PICTURES[0])]
    tiles = [each.prompter.encode(chat)["pixel_values"].shape[1] for each in (tiled, untiled)]
    assert tiles == [5, 1] and untiled.identity()["protocol"] == {"images_kwargs": whole}
    with pytest.raises(UABenchError, match="do_image_splitting"):
        hf.load(folder, images_kwargs={"do_image_spliting": False})
