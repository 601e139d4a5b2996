"""Putting a user's own recording through the dialogue, with no label to gate on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uabench_hf.acoustics.recordings import check_channel, probe, stream_resampled
from uabench_hf.arrays import Audio
from uabench_hf.dataset_scripts.synthetic.questions import questions
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import json_sha256
from uabench_hf.model import SAMPLE_RATE_HZ, Model
from uabench_hf.tasks.dialogue.conversation import Conversation, end_batch, take_turn
from uabench_hf.tasks.dialogue.decoders.built_in import Decoder
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.protocol import Script, choice_in, next_turn, reworded, script_for
from uabench_hf.taxonomy import L1_NAMES, Taxonomy

MAX_CLIP_S = 600
_PEAK = 0.95


@dataclass(frozen=True)
class PreparedClip:
    path: Path
    audio: Audio
    steps: list[str]
    """What was done to the file, in words."""


def prepare_clip(path: Path, start_s: float, length_s: float, channel: int | None) -> PreparedClip:
    """Make a file like the benchmark's clips: mono, 16 kHz, short, and at their level."""
    check_limit("--seconds", length_s, MAX_CLIP_S, "seconds")
    file = probe(path)
    check_channel(file, channel)
    channel = channel or file.clear_channel
    if not 0 <= start_s < file.duration_s or not length_s > 0:
        raise UABenchError(
            f"{path} lasts {file.duration_s:g} s, so it has no {length_s:g} s from {start_s:g} s."
        )
    first = int(start_s * file.rate_hz)
    span = range(first, min(file.frames, first + max(1, round(length_s * file.rate_hz))))
    audio = np.concatenate(list(stream_resampled(file, SAMPLE_RATE_HZ, channel, span)))
    steps = []
    if file.channels > 1:
        mixed = f"mixed {file.channels} channels to their mean"
        steps.append(f"took channel {channel} of {file.channels}" if channel else mixed)
    if len(span) < file.frames:
        end_s = span.stop / file.rate_hz
        steps.append(f"cut to {start_s:g}-{end_s:g} s of {file.duration_s:g} s")
    if file.rate_hz != SAMPLE_RATE_HZ:
        steps.append(f"resampled from {file.rate_hz:,} Hz to {SAMPLE_RATE_HZ:,} Hz")
    offset = float(audio.mean())
    if abs(offset) > 0.1 * audio.std():
        audio = audio - offset
        steps.append(f"removed a DC offset of {offset:.2g}")
    peak = float(np.abs(audio).max())
    if peak < 1e-9:
        steps.append("found only silence")
    elif abs(peak - _PEAK) > 1e-3:
        audio = audio * (_PEAK / peak)
        steps.append(f"scaled the peak from {peak:.2g} to {_PEAK}")
    return PreparedClip(path, audio, steps)


@dataclass(frozen=True)
class FileAnswer:
    file: str
    preparation: list[str]
    """What was done to the file, in words."""
    replies: list[str]
    category: str | None
    leaf: str | None


def ask(
    model: Model, clip: PreparedClip, decoder: Decoder, taxonomy: Taxonomy, prompts: Prompts | None
) -> FileAnswer:
    """Hold one dialogue. The model's own first answer chooses the branch, and so opens the gate."""

    def script(l1: str) -> Script:
        return reworded(script_for(questions(l1, 0, taxonomy), l1, taxonomy=taxonomy), prompts)

    key = json_sha256([str(clip.path), clip.steps])[:20]
    conversation = Conversation(script(L1_NAMES[0]), clip.audio, key)
    replies = conversation.replies
    try:
        take_turn(model, [conversation])
        category = choice_in(replies[0], conversation.script.choices[0], decoder)
        if category:
            conversation.script = script(category)
        while next_turn(conversation.script, replies, decoder):
            take_turn(model, [conversation])
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"[:500]
        raise UABenchError(f"The model failed on {clip.path}. {failure}") from error
    finally:
        end_batch(model)
    leaf = choice_in(replies[1], conversation.script.choices[1], decoder) if category else None
    return FileAnswer(str(clip.path), clip.steps, replies, category, leaf)
