"""Whether a part of a dialogue reaches a model, judged by the hardest evidence that it offers.

Near-chance scores are what the paper reports, so a deaf adapter would pass for a result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from uabench_hf.errors import UABenchError
from uabench_hf.model import Dialogue, Model
from uabench_hf.tasks.dialogue.conversation import one_batch
from uabench_hf.taxonomy import options_in

Status = Literal["pass", "warning", "inconclusive", "fail"]
"""From best to worst."""

_Look = Callable[[list[Dialogue]], Any]

_ROUNDING = 1e-5
_NOISE_MARGIN = 4
# Of the logits' standard deviation. Rounding in bfloat16 gives a few hundredths.
_CACHE_ERROR_SHARE = 0.2


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str


@dataclass(frozen=True)
class WiringContrast:
    """Dialogues that differ in one part."""

    name: str
    part: str
    variants: Sequence[Dialogue]
    """The part differs, at the same length where a length could give it away."""
    shortened: Sequence[Dialogue]
    """The first variant with the part cut down ever more, for a model that only counts tokens."""


def _observe(model: Model, dialogue: Dialogue, look: _Look) -> Any:
    """Go through the earlier turns first, as a run does, so that a carried cache is tested too."""
    with one_batch(model):
        for turn in range(1, dialogue.turn):
            messages = dialogue.messages[: 2 * turn - 1]
            options = options_in(messages[-1].text)
            model.reply([replace(dialogue, messages=messages, turn=turn, options=options)])
        return look([dialogue])[0]


def _observe_all(model: Model, contrast: WiringContrast, look: _Look) -> list[Any]:
    """Observe the first variant twice, to tell a real change from chance, and then the others."""
    return [_observe(model, each, look) for each in (contrast.variants[0], *contrast.variants)]


def _by_logits(model: Any, contrast: WiringContrast) -> tuple[Status, str]:
    logits = np.array(_observe_all(model, contrast, model.next_token_logits), dtype=np.float32)
    if np.isnan(logits).any():
        return "fail", "the logits hold NaN. In float16, try -M dtype=bfloat16"
    finite = np.nan_to_num(logits, posinf=0, neginf=0)  # a model may forbid some tokens
    noise, *changes = np.abs(finite[1:] - finite[0]).max(axis=1)
    change = max(changes)
    if change <= _ROUNDING:
        return "fail", f"the logits stay the same whatever {contrast.part} is"
    if change <= _NOISE_MARGIN * noise:
        return "inconclusive", f"the logits move by {noise:.2g} even when nothing changes"
    return "pass", f"{contrast.part} moves the logits by {change:.2g}"


def _by_text(model: Model, contrast: WiringContrast) -> tuple[Status, str, bool]:
    """Also return whether the replies were all the same."""
    usual, again, *others = _observe_all(model, contrast, model.reply)
    if usual != again:
        return "inconclusive", "the same dialogue gets different replies", False
    if any(reply != usual for reply in others):
        return "pass", f"the reply changes with {contrast.part}", False
    return "inconclusive", f"only text can be seen, and it never changed with {contrast.part}", True


def _token_counts(model: Any, contrast: WiringContrast) -> tuple[int | None, int | None]:
    """Return the prompt's length, and its length once cutting the part down has had an effect."""
    whole = _observe(model, contrast.variants[0], model.prompt_token_counts)
    cut = None
    for shortened in contrast.shortened:
        try:
            cut = _observe(model, shortened, model.prompt_token_counts)
        except UABenchError:
            return whole, None  # no run sends such a request, so its refusal is no fault
        if cut != whole:
            break
    return whole, cut


def examine(model: Any, contrast: WiringContrast) -> Finding:
    if hasattr(model, "next_token_logits"):
        return Finding(contrast.name, *_by_logits(model, contrast))
    whole = cut = None
    if hasattr(model, "prompt_token_counts"):
        whole, cut = _token_counts(model, contrast)
    if whole and cut and whole > cut:
        return Finding(contrast.name, "pass", f"{contrast.part} adds {whole - cut} prompt tokens")
    status, detail, never_changed = _by_text(model, contrast)
    # A server may leave audio out of its count, so a reply that changes overrules the count.
    if whole and cut and never_changed:
        status, detail = "fail", f"the prompt has {whole} tokens with or without {contrast.part}"
    return Finding(contrast.name, status, detail)


def examine_cache(model: Any, dialogue: Dialogue) -> Finding:
    """A decoder that loses its cache gets a reply's first token right, and no other."""
    cached, afresh = model.logits_with_and_without_cache(dialogue)
    finite = np.isfinite(afresh).all(axis=0)
    errors = (cached[:, finite] - afresh[:, finite]).std(axis=1) / afresh[:, finite].std(axis=1)
    if errors.max() <= _CACHE_ERROR_SHARE:
        return Finding("cache", "pass", f"{len(errors)} tokens are the same with and without it")
    first = 1 + int(np.argmin(errors <= _CACHE_ERROR_SHARE))
    return Finding("cache", "fail", f"token {first} of a reply differs with and without it")
