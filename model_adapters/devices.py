"""Where models run, and an accelerator that shares nothing with the process's other trainings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import KwargsHandler, parse_flag_from_env


def default_device() -> torch.device:
    """Return the GPU, unless there is none or ACCELERATE_USE_CPU is set."""
    if parse_flag_from_env("ACCELERATE_USE_CPU"):
        return torch.device("cpu")
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@contextmanager
def own_accelerator(
    precision: str | None, handlers: Sequence[KwargsHandler] = ()
) -> Iterator[Accelerator]:
    """Yield an accelerator for one training, and then put accelerate's state back as it was.

    accelerate keeps the device, the precision and whether gradients are being accumulated once
    for the whole process, and has no public way to change them. Its own reset would break a
    `Trainer` that the user still holds. A process group is torch's, and so stays as it is.

    Args:
        precision: "no", "bf16" or "fp16". None is whatever `accelerate launch` was told.
        handlers: accelerate's `kwargs_handlers`.
    """
    states = [kind._shared_state for kind in (PartialState, AcceleratorState, GradientState)]
    earlier = [dict(state) for state in states]
    for state in states:
        state.clear()
    try:
        yield Accelerator(mixed_precision=precision, kwargs_handlers=list(handlers))
    finally:
        for state, values in zip(states, earlier, strict=True):
            state.clear()
            state.update(values)
