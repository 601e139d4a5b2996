"""A condition changes the audio. In training it is an augmentation, and in testing a control."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Audio, Complexes


@dataclass(frozen=True)
class Scene:
    """All that a change may know beside the clip. It is told nothing of the label."""

    sample_rate_hz: int
    draws: Draws
    """Seeded by the run and the segment, so the same clip always changes in the same way."""
    recording: str
    background: Audio | None = None
    """A clip of the training partition's background, for a condition that `uses_background`."""


@dataclass(frozen=True)
class Condition:
    name: str
    title: str
    """What it does, for a report."""
    change: Callable[[Audio, Scene], Audio]
    """Returns a clip of the same length."""
    version: str = "1"
    """Changes whenever the audio does, so that no cached value or stored row is misused."""
    uses_background: bool = False


def like(changed: Audio, clip: Audio) -> Audio:
    """Restore the clip's level and offset, so that nothing else changes."""
    gain = clip.std() / (changed.std() or 1)
    return np.asarray((changed - changed.mean()) * gain + clip.mean(), dtype=np.float32)


def filtered(clip: Audio, response: Complexes) -> Audio:
    # Circular, so that a segment has no start that the rest of its recording would not give it.
    return like(fft.irfft(fft.rfft(clip - clip.mean()) * response, len(clip)), clip)
