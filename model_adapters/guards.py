"""Calling a user's own classifier or encoder, so that its faults are named and not scored."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from traceback import extract_tb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uabench_hf.acoustics.front_end import PAPER_FRONT_END, SAMPLE_RATE_LIMITS_HZ, SEGMENT_LIMITS_S
from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import UABenchError

# Batches of another size round differently, and half precision on a GPU by this much.
_SAME_WITHIN = 0.02
# TF32 on a GPU keeps ten bits, and so moves a deep network's values by about a thousandth.
_UNCHANGED_WITHIN = 0.005


@contextmanager
def blaming(name: str, method: str) -> Iterator[None]:
    try:
        yield
    except UABenchError:
        raise
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        raise UABenchError(
            f"The model {name} failed in {method}. {type(error).__name__}: {error!s:.500} "
            f"({place.filename}:{place.lineno}). Finished work is kept."
        ) from error


def checked_rows(
    name: str, method: Callable[[Sequence[Audio]], Any], clips: Sequence[Audio], width: int | None
) -> Floats:
    """Call `embed` or `scores`, and return a row of finite numbers for each clip."""
    what = getattr(method, "__name__", "a method")
    with blaming(name, what):
        returned = method([clip.copy() for clip in clips])  # it may change them in place
        if hasattr(returned, "detach"):
            returned = returned.detach().float().cpu()
    try:
        rows = np.array(np.asarray(returned), dtype=np.float32)
    except (TypeError, ValueError, RuntimeError):
        raise UABenchError(
            f"The model {name} returned {returned!r:.60} from {what}, not an array of numbers."
        ) from None
    if (
        rows.ndim != 2
        or len(rows) != len(clips)
        or not rows.size
        or width not in (None, rows.shape[1])
    ):
        raise UABenchError(
            f"The model {name} returned the shape {rows.shape} from {what}, for {len(clips)} "
            f"clips. It must be ({len(clips)}, {width or 'values'})."
        )
    if not np.isfinite(rows).all():
        raise UABenchError(f"The model {name} returned NaN or infinity from {what}.")
    return rows


def are_same(rows: Floats, others: Floats) -> bool:
    scale = np.abs(rows) + 0.05 * np.abs(rows).mean()
    return bool((np.abs(others - rows) <= _SAME_WITHIN * scale).all())


def is_unchanged(stored: ArrayLike, fresh: ArrayLike, within: float = _UNCHANGED_WITHIN) -> bool:
    """Whether a model still gives what it gave, but for another device's rounding."""
    before, now = np.asarray(stored, np.float64), np.asarray(fresh, np.float64)
    return before.shape == now.shape and bool(
        np.linalg.norm(now - before) <= within * np.linalg.norm(before)
    )


def check_repeats(
    name: str, method: Callable[[Sequence[Audio]], Any], clips: Sequence[Audio], rows: Floats
) -> None:
    """Refuse a model whose answer for a clip depends on chance, or on the clips beside it."""
    for at in {0, len(clips) - 1}:
        [alone] = checked_rows(name, method, [clips[at]], rows.shape[1])
        if not are_same(rows[at], alone):
            raise UABenchError(
                f"The model {name} returned other values for the same clip, when asked again for "
                "it alone. Switch off dropout and other randomness (in torch, call eval()), and "
                "do not normalise over the batch."
            )


def needs_of(model: Any, name: str) -> tuple[int | None, float | None]:
    """Return the sample rate and the segment length that a user's model asks for, if any."""
    rate_hz = getattr(model, "needs_sample_rate", None)
    length_s = getattr(model, "needs_segment_seconds", None)
    try:
        PAPER_FRONT_END.changed(rate_hz, length_s)
    except (UABenchError, TypeError):
        raise UABenchError(
            f"The model {name} has needs_sample_rate={rate_hz!r} and needs_segment_seconds="
            f"{length_s!r}. They take {SAMPLE_RATE_LIMITS_HZ[0]} to {SAMPLE_RATE_LIMITS_HZ[1]} "
            f"whole hertz, and {SEGMENT_LIMITS_S[0]} to {SEGMENT_LIMITS_S[1]} seconds."
        ) from None
    return rate_hz and int(rate_hz), length_s


def identity_of(model: Any) -> dict[str, Any]:
    """Return what a model of any kind says of itself, with a "name"."""
    try:
        identity = model.identity() if hasattr(model, "identity") else {}
    except Exception as error:
        raise UABenchError(
            f"The model's identity() failed. {type(error).__name__}: {error}"
        ) from error
    if not isinstance(identity, Mapping):
        identity = {"identity": identity}
    try:
        return json.loads(json.dumps({"name": type(model).__name__, **identity}, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UABenchError(f"The model's identity() cannot be stored as JSON: {error}") from None
