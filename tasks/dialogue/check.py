"""`uabench check`: finding in seconds the faults that would spoil a run of hours."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio
from uabench_hf.console import progress
from uabench_hf.dataset_scripts.synthetic.questions import questions
from uabench_hf.model import SAMPLE_RATE_HZ, Dialogue, Message, Model, outcome_of
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.dialogue.check_wiring import (
    Finding,
    Status,
    WiringContrast,
    examine,
    examine_cache,
)
from uabench_hf.tasks.dialogue.conversation import (
    Conversation,
    batch_size_of,
    converse,
    end_batch,
    is_out_of_memory,
    one_batch,
    take_turn,
)
from uabench_hf.tasks.dialogue.decoders.built_in import strict
from uabench_hf.tasks.dialogue.inputs import check_takes
from uabench_hf.tasks.dialogue.plan import script_of
from uabench_hf.tasks.dialogue.protocol import TURNS, Script, script_for
from uabench_hf.tasks.dialogue.records import Records, balanced_subset

_PROBE_TOKENS = 24
_PROBE_FRAMES = 2 * SAMPLE_RATE_HZ
_SAMPLE_SIZE = 13
_BATCH_COMPARISONS = 4
_SAMPLING_TRIES = 8
# The paper's test set, which stands in when there is no config.
_PAPER_CLIPS, _PAPER_SHORTEST_S, _PAPER_LONGEST_S = 2600, 0.1, 30.0

_Case = tuple[Script, Audio]


@dataclass(frozen=True)
class Material:
    """What a check puts to the model."""

    name: str
    run_size: int
    shortest: _Case
    longest: _Case
    sample: Sequence[_Case]


@dataclass(frozen=True)
class CheckResult:
    findings: list[Finding]
    seconds_per_dialogue: float | None
    clips: int
    """How many a run has."""
    test_set: str
    timed_dialogues: int

    @property
    def status(self) -> Status:
        """The worst of the findings."""
        return max((finding.status for finding in self.findings), key=get_args(Status).index)


def stored_material(config: StoredConfig) -> Material:
    records = Records(config, "test")
    by_length = sorted(records.all, key=lambda record: record.frames)
    shortest, longest, *sample = (
        (script_of(records, record), records.audio(record))
        for record in (by_length[0], by_length[-1], *balanced_subset(records.all, _SAMPLE_SIZE))
    )
    return Material(config.info.name, len(records.all), shortest, longest, sample)


def made_up_material() -> Material:
    """Return sweeps and noise that span the paper's clip lengths."""
    cases = []
    for number, seconds in enumerate(
        np.geomspace(_PAPER_SHORTEST_S, _PAPER_LONGEST_S, _SAMPLE_SIZE)
    ):
        time_s = np.arange(round(seconds * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
        l1, clip = (
            "active",
            np.sin(2 * np.pi * time_s * (400 * (number + 1) + 300 * time_s / seconds)),
        )
        if seconds > 5:
            l1, clip = "passive", Draws("check", number).normals(len(time_s))
        clip = (0.9 * clip / np.abs(clip).max()).astype(np.float32)
        cases.append((script_for(questions(l1, number), l1), clip))
    return Material("the paper's test set", _PAPER_CLIPS, cases[0], cases[-1], cases)


def _rewritten(dialogue: Dialogue, at: int, text: str) -> Dialogue:
    messages = list(dialogue.messages)
    messages[at] = Message(messages[at].role, text)
    return replace(dialogue, messages=tuple(messages))


def _contrasts(material: Material) -> Iterator[WiringContrast]:
    script = material.sample[0][0]
    # Of one length, so that a model that only measures the clip does not seem to hear it.
    sounds = [audio for _, audio in (material.sample[0], material.longest, material.shortest)]
    clips = [np.resize(audio, _PROBE_FRAMES) for audio in sounds]
    clips.append(np.zeros_like(clips[0]))
    for replies in ([], ["A"], ["A", "B"]):
        variants = [
            Conversation(script, clip, "probe", replies).dialogue(_PROBE_TOKENS) for clip in clips
        ]
        # No audio comes last, for servers that pad every clip to one length. Others refuse it.
        cut = [replace(variants[0], audio=clips[0][:end]) for end in (_PROBE_FRAMES // 4, 0)]
        yield WiringContrast(f"audio at turn {len(replies) + 1}", "the audio", variants, cut)

    last = variants[0]
    more = "Think it over with care before you answer.\n"
    for name, at, texts in (
        ("earlier question", 0, [more + script.questions[0], script.questions[0]]),
        ("earlier reply", 3, [more, "C", "B"]),
    ):
        variants = [_rewritten(last, at, text) for text in texts]
        yield WiringContrast(name, f"an {name}", variants, variants[-1:])


def _survives(model: Model, name: str, case: _Case) -> Finding:
    conversation = Conversation(*case, key=name)
    with one_batch(model):
        for _ in range(TURNS):  # whatever the gate would say
            take_turn(model, [conversation], _PROBE_TOKENS)
    return Finding(name, "pass", f"all turns answered at {len(case[1]) / SAMPLE_RATE_HZ:.3g} s")


def _held(
    model: Model, cases: Sequence[_Case], batch_size: int, **limit: int
) -> list[Conversation]:
    batch = [Conversation(*case, key=f"sample {number}") for number, case in enumerate(cases)]
    # Sorted as a run sorts them, so that padding costs no more than it will.
    by_length = sorted(batch, key=lambda conversation: -len(conversation.audio))
    for start in range(0, len(batch), batch_size):
        converse(model, by_length[start : start + batch_size], strict, **limit)
    return batch


def _format(sample: Sequence[Conversation]) -> Finding:
    choices = [
        (reply, strict(reply, options))
        for each in sample
        for reply, options in zip(each.replies, each.script.choices, strict=False)
    ]
    if cut := sum(outcome_of(reply) == "cut" for reply, _ in choices):
        detail = f"{cut} of {len(choices)} choices reach the token limit; raise --max-new-tokens"
        return Finding("format", "warning", detail)
    if invalid := [reply for reply, choice in choices if choice is None]:
        detail = f"{len(invalid)} of {len(choices)} choices are no bare letter: {invalid[0]!r:.60}"
        return Finding("format", "warning", detail)
    return Finding("format", "pass", f"all {len(choices)} choices are a bare option letter")


def _batching(model: Model, cases: Sequence[_Case], batch_size: int) -> Finding:
    together, alone = (
        _held(model, cases, size, max_new_tokens=_PROBE_TOKENS) for size in (batch_size, 1)
    )
    if count := sum(a.replies != b.replies for a, b in zip(together, alone, strict=True)):
        detail = f"{count} of {len(cases)} dialogues change in a batch; in bfloat16 a few may"
        return Finding("batching", "warning", detail)
    return Finding("batching", "pass", f"{len(cases)} dialogues are the same alone and in a batch")


def _sampling(model: Model, case: _Case) -> Finding:
    """Some servers take a temperature and go on decoding greedily."""
    replies = set()
    for number in range(_SAMPLING_TRIES):
        asked = Conversation(*case, f"draw {number}", ["A", "B"]).dialogue(_PROBE_TOKENS)
        replies.update(model.reply([asked]))
        end_batch(model)
        if len(replies) > 1:
            return Finding("sampling", "pass", "the reply changes with the seed")
    detail = f"{_SAMPLING_TRIES} seeds give one explanation, so the temperature may be ignored"
    return Finding("sampling", "warning", detail)


def check_model(model: Model, material: Material) -> CheckResult:
    check_takes(model)
    batch_size = batch_size_of(model)
    seconds: list[float] = []

    def timed_sample() -> Finding:
        start = time.perf_counter()
        sample = _held(model, material.sample, batch_size)
        seconds.append((time.perf_counter() - start) / len(sample))
        return _format(sample)

    ends = {"shortest clip": material.shortest, "longest clip": material.longest}
    steps: dict[str, Callable[[], Finding]] = {
        **{name: partial(_survives, model, name, case) for name, case in ends.items()},
        **{contrast.name: partial(examine, model, contrast) for contrast in _contrasts(material)},
    }
    if hasattr(model, "logits_with_and_without_cache"):
        first_turn = Conversation(*material.sample[0], "probe").dialogue()
        steps["cache"] = partial(examine_cache, model, first_turn)
    decoding = identity_of(model).get("decoding")
    if isinstance(decoding, dict) and decoding.get("greedy") is False:
        steps["sampling"] = partial(_sampling, model, material.sample[0])
    steps["format"] = timed_sample
    if batch_size > 1:
        spread = material.sample[:: _SAMPLE_SIZE // _BATCH_COMPARISONS + 1]
        steps["batching"] = partial(_batching, model, spread, batch_size)

    findings: list[Finding] = []
    for name, step in progress(steps.items(), "Checking", unit="check"):
        try:
            findings.append(step())
        except Exception as error:
            if is_out_of_memory(error) and name in ("format", "batching") and batch_size > 1:
                findings.append(Finding(name, "warning", "out of memory; a run halves its batches"))
            else:
                findings.append(Finding(name, "fail", f"{type(error).__name__}: {error}"[:400]))
        if [finding.status for finding in findings] == ["fail"] * len(ends):
            break  # it answers nothing, and a server's retries would make every step slow
    return CheckResult(
        findings,
        seconds_per_dialogue=seconds[0] if seconds else None,
        clips=material.run_size,
        test_set=material.name,
        timed_dialogues=len(material.sample),
    )
