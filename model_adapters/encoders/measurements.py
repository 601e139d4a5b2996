"""What a sonar engineer would read off a clip. Nothing here is fitted.

Each function measures one of the values that a question can name, and returns None if it finds
no signal.
"""

from collections.abc import Callable, Mapping

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from uabench_hf.arrays import Audio, Floats
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.model_adapters.encoders.dsp_features import above_ambient, propeller_features

Measurement = Callable[[Audio], float | bool | None]

_WINDOW, _HOP = 512, 256
_BIN_HZ, _FRAME_S = SAMPLE_RATE_HZ / _WINDOW, _HOP / SAMPLE_RATE_HZ
_LOWEST_BIN = 4
_DETECTION_RATIO = 2.5


def _spectrogram(audio: Audio, window: int, hop: int) -> Floats:
    """Return (frames, bins) of power. The first frame is centred on the first sample."""
    frames = sliding_window_view(np.pad(audio, window // 2), window)[::hop]
    return np.square(np.abs(fft.rfft(frames * np.hanning(window).astype(np.float32)))) + 1e-12


def _signal_power(audio: Audio) -> Floats:
    """Return a spectrogram of the signal alone: the patches that stand out of the ambient noise."""
    power = _spectrogram(audio, _WINDOW, _HOP)
    power[:, :_LOWEST_BIN] = 0
    heard, hertz = power[:, _LOWEST_BIN:-1], np.arange(_LOWEST_BIN, _WINDOW // 2) * _BIN_HZ
    usual = np.median(heard, axis=0) / np.log(2)  # the mean, if it is noise
    ambient = np.full(power.shape[1], usual.max())
    ambient[_LOWEST_BIN:-1] = usual / np.exp(above_ambient(hertz, np.log(usual)))
    ratio = ndimage.uniform_filter(power / ambient, (5, 5))
    patches, count = ndimage.label(ratio > _DETECTION_RATIO)
    if not count:
        return 0 * power
    strength = np.bincount(patches.ravel(), (ratio - _DETECTION_RATIO).ravel())
    strength[0] = 0
    return np.maximum(power - ambient, 0) * (strength > 0.02 * strength.max())[patches]


def _quantiles(weights: Floats, shares: list[float]) -> Floats:
    """Return the fractional positions below which these shares of the weight lie."""
    totals = np.append(0, np.cumsum(weights))
    return np.interp(np.multiply(shares, totals[-1]), totals, np.arange(len(totals)) - 0.5)


def _of_signal(measure: Callable[[Audio, Floats], float | bool]) -> Measurement:
    def measured(audio: Audio) -> float | bool | None:
        power = _signal_power(audio) if audio.any() else np.zeros(1)
        return measure(audio, power) if power.any() else None

    return measured


def _center_hz(audio: Audio, power: Floats) -> float:
    return float(_quantiles(power.sum(axis=0), [0.1, 0.9]).mean() * _BIN_HZ)


def _signal_s(audio: Audio, power: Floats) -> float:
    """Amplitude and not power, so that a pulse that fades in part keeps its length."""
    start, end = _quantiles(np.sqrt(power.sum(axis=1)), [0.1, 0.9])
    return float((end - start) / 0.8 * _FRAME_S)


def _upward(audio: Audio, power: Floats) -> bool:
    """Whether the high frequencies arrive after the low ones. Echoes delay both alike."""
    frames, bins = np.arange(len(power)), np.arange(power.shape[1])
    shares = power / power.sum()
    later, higher = frames - frames @ shares.sum(axis=1), bins - bins @ shares.sum(axis=0)
    return bool(later @ shares @ higher > 0)


def _symbol_rate_baud(audio: Audio, power: Floats) -> float:
    """The middle 80% of a phase-keyed signal's power is about one symbol rate wide."""
    return float(np.ptp(_quantiles(power.sum(axis=0), [0.1, 0.9])) * _BIN_HZ)


def _sounding_part(audio: Audio, power: Floats) -> tuple[Audio, Floats]:
    """Return the samples that hold the signal, and the ends of its band in hertz."""
    start, end = _quantiles(power.sum(axis=1), [0.02, 0.98]) * _HOP
    band_hz = (_quantiles(power.sum(axis=0), [0.002, 0.998]) + np.array([-1, 1])) * _BIN_HZ
    return audio[max(0, int(start)) : int(end) + _HOP], band_hz


def _tone_count(audio: Audio, power: Floats) -> float:
    """Count the humps of the spectrum, smoothed to a twelfth of its width to even out fading."""
    part, (low_hz, high_hz) = _sounding_part(audio, power)
    size = fft.next_fast_len(max(len(part), SAMPLE_RATE_HZ), real=True)
    spectrum = np.square(np.abs(fft.rfft(part * scipy.signal.windows.tukey(len(part), 0.2), size)))
    bin_hz = SAMPLE_RATE_HZ / size
    band = spectrum[max(0, int(low_hz / bin_hz)) : int(high_hz / bin_hz)]
    width = max(np.ptp(_quantiles(band, [0.02, 0.98])), 20 / bin_hz)
    step = max(1, int(width / 200))
    coarse = np.add.reduceat(band, np.arange(0, len(band), step))
    smooth = ndimage.gaussian_filter1d(np.pad(coarse, 50), width / step / 24)
    level_db = 10 * np.log10(smooth / smooth.max() + 1e-6)
    return len(scipy.signal.find_peaks(level_db, height=-12, prominence=3)[0])


def _symbol_count(audio: Audio, power: Floats) -> float:
    """Count the hops between the band's lower and upper part. A glide is one pulse."""
    part, (low_hz, high_hz) = _sounding_part(audio, power)
    window = int(np.clip(8 * SAMPLE_RATE_HZ / (high_hz - low_hz), 128, 2048)) // 64 * 64
    bin_hz = SAMPLE_RATE_HZ / window
    band = _spectrogram(part, window, window // 2)
    band = band[:, max(0, int(low_hz / bin_hz)) : int(high_hz / bin_hz) + 2]
    ridge = band.argmax(axis=1)
    low, high = np.quantile(ridge, [0.15, 0.85])
    sides = np.where(ridge <= low, -1, np.where(ridge >= high, 1, 0))
    if high == low or abs(np.corrcoef(sides, np.arange(len(sides)))[0, 1]) > 0.4:
        return 1
    hops = int(np.count_nonzero(np.diff(sides[sides != 0])))
    return max(1, 2 * hops)  # about every second symbol changes sides


def _shaft_rate_hz(audio: Audio) -> float | None:
    if not audio.any():
        return None
    size = fft.next_fast_len(max(len(audio), SAMPLE_RATE_HZ), real=True)
    *_, shaft_rate_hz, _ = propeller_features(fft.rfft(audio, size), SAMPLE_RATE_HZ / size)
    return shaft_rate_hz


MEASUREMENTS: Mapping[str, Measurement] = {
    "center_hz": _of_signal(_center_hz),
    "signal_s": _of_signal(_signal_s),
    "upward": _of_signal(_upward),
    "symbol_rate_baud": _of_signal(_symbol_rate_baud),
    "tone_count": _of_signal(_tone_count),
    "symbol_count": _of_signal(_symbol_count),
    "shaft_rate_hz": _shaft_rate_hz,
}
