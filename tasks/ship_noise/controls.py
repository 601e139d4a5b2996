"""Controls: the test audio with one thing changed, to see which change a model cannot bear.

Each draws from the segment or its recording alone, so every model is tested on the same audio.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from scipy import fft

from uabench_hf.acoustics.ambient import ambient_spectrum, with_noise
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.environment import Environment
from uabench_hf.acoustics.logmel import SEGMENT_SAMPLES
from uabench_hf.arrays import Audio, Complexes
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.tasks.classification.clips import Change
from uabench_hf.tasks.classification.segments import Segment

DC_OVER_RMS = 3.0
TILT_DB_PER_OCTAVE = -3.0
SNRS_DB = (20, 10, 0)

_BAND_HZ = (20.0, SAMPLE_RATE_HZ / 2)
_WIND_MPS, _SHIPPING = 7.0, 0.5
_RANGE_M = (500.0, 2000.0)
_ANCHORS_HZ = (100.0, 1000.0, 4000.0, 8000.0)
_ECHOES = 40

TITLES = {
    "dc": f"a DC offset of {DC_OVER_RMS:g} times the signal's RMS",
    "tilt": f"a hydrophone whose response tilts by {TILT_DB_PER_OCTAVE:g} dB an octave",
    **{f"noise-{snr}db": f"ambient noise at an SNR of {snr} dB" for snr in SNRS_DB},
    "channel": f"a simulated channel, 60 m deep and {_RANGE_M[0]:g} to {_RANGE_M[1]:g} m long",
}


def _like(changed: Audio, clip: Audio) -> Audio:
    """Restore the clip's level and offset, so that nothing else changes."""
    gain = clip.std() / (changed.std() or 1)
    return np.asarray((changed - changed.mean()) * gain + clip.mean(), dtype=np.float32)


def _filtered(clip: Audio, response: Complexes) -> Audio:
    # Circular, so that a segment has no start that the rest of its recording would not give it.
    return _like(fft.irfft(fft.rfft(clip - clip.mean()) * response, len(clip)), clip)


def _with_offset(clip: Audio, segment: Segment) -> Audio:
    return clip + np.float32(DC_OVER_RMS * clip.std())


def _tilted(clip: Audio, segment: Segment) -> Audio:
    octaves = np.log2(np.maximum(fft.rfftfreq(len(clip), 1 / SAMPLE_RATE_HZ), _BAND_HZ[0]))
    return _filtered(clip, 10 ** (TILT_DB_PER_OCTAVE * octaves / 20) + 0j)


def _noisy(clip: Audio, segment: Segment, snr_db: float) -> Audio:
    noise = ambient_spectrum(len(clip), _WIND_MPS, _SHIPPING, Draws("control", segment.id))
    return _like(with_noise(clip - clip.mean(), noise, snr_db, _BAND_HZ, len(clip)), clip)


@lru_cache(16)
def _channel_response(recording: str) -> Complexes:
    from uabench_hf.acoustics.channel import impulse_response, keep_echoes  # imports numba
    from uabench_hf.acoustics.eigenrays import arrivals

    water = Environment(
        depth_m=(0, 20, 60),
        sound_speed_mps=(1505, 1503, 1492),
        source_depth_m=4,
        receiver_depth_m=40,
        range_m=math.exp(Draws("control", recording).uniform(*np.log(_RANGE_M))),
        bottom_speed_mps=1650,
        bottom_density_ratio=1.9,
        bottom_attenuation_db_per_wavelength=0.8,
    )
    paths = arrivals(water)
    echoes = [keep_echoes(paths, hz, _ECHOES, True, True) for hz in _ANCHORS_HZ]
    taps, _ = impulse_response(echoes, SEGMENT_SAMPLES)
    return fft.rfft(taps / np.abs(taps).max(), SEGMENT_SAMPLES)


def _propagated(clip: Audio, segment: Segment) -> Audio:
    return _filtered(clip, _channel_response(segment.recording))


CONTROLS: dict[str, dict[str, Change]] = {
    "dc": {"dc": _with_offset},
    "tilt": {"tilt": _tilted},
    "noise": {f"noise-{snr}db": partial(_noisy, snr_db=snr) for snr in SNRS_DB},
    "channel": {"channel": _propagated},
}
"""Each control's conditions."""


def checked_controls(names: Sequence[str]) -> list[str]:
    if isinstance(names, str):
        raise UABenchError(f"controls must be a list, such as [{names!r}].")
    for name in names:
        if name not in CONTROLS:
            raise unknown_name("control", name, CONTROLS)
    return [name for name in CONTROLS if name in names]


def changes_of(controls: Sequence[str]) -> dict[str, Change]:
    return {
        k: change for name in checked_controls(controls) for k, change in CONTROLS[name].items()
    }
