"""Classical descriptors of a clip: what a sonar engineer would measure to tell the classes apart.

None is the clip's length, although a few depend on it through their resolution.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from uabench_hf.arrays import Audio, Complexes, Floats
from uabench_hf.model import SAMPLE_RATE_HZ

FEATURE_COUNT = 78

_TINY = 1e-20
_MIN_FRAMES = 1024
_MAX_BASEBAND = 1 << 15
_OCTAVE_EDGES_HZ = [10, 25, 50, 100, 200, 400, 800, 1600, 3200, 6400, 8000]


def _db(ratio: Floats | float) -> Floats:
    return 10 * np.log10(ratio + _TINY)


def _power(spectrum: Complexes) -> Floats:
    return spectrum.real**2 + spectrum.imag**2


def _pooled(values: Floats, width: int) -> Floats:
    """Return (blocks, width), dropping the remainder."""
    return values[: len(values) // width * width].reshape(-1, width)


def _median(values: Floats) -> Floats:
    """Return `np.median` of the last axis. Sorting is vectorised, and several times as fast."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def _floor(power: Floats, width: int) -> Floats:
    """Return the local median, which narrow lines do not raise."""
    medians = _median(_pooled(power, min(width, len(power))))
    bins = np.arange(len(power), dtype=np.float64)
    floor = np.interp(bins, (np.arange(len(medians)) + 0.5) * width, medians)
    floor += _TINY
    return floor


def _peaks(values: Floats, count: int, guard: int) -> list[int]:
    """Return the positions of the highest values that are more than `guard` apart."""
    left, found = values.copy(), []
    for _ in range(count):
        found.append(int(left.argmax()))
        left[max(0, found[-1] - guard) : found[-1] + guard + 1] = -np.inf
    return found


def above_ambient(hertz: Floats, levels: Floats) -> Floats:
    """Return how far logarithmic levels lie above the ambient noise."""
    # Ambient noise is smooth in log frequency: fit it from below, so that the signal is left out.
    basis = np.vander(np.log(hertz / 1000), 4)
    below = np.ones(len(levels), dtype=bool)
    for _ in range(5):
        residual = levels - basis @ np.linalg.lstsq(basis[below], levels[below])[0]
        below = residual <= max(np.quantile(residual[below], 0.75), 0.15)
    return residual


def _signal_band(power: Floats, bin_hz: float) -> tuple[int, int, float]:
    """Return the bins that stand out of any ambient noise, and how far they stand out."""
    width = max(1, round(8 / bin_hz))
    coarse = _pooled(power, width).mean(axis=1) + _TINY
    hertz = (np.arange(len(coarse)) + 0.5) * width * bin_hz
    residual = above_ambient(hertz[hertz > 90], np.log(coarse[hertz > 90]))
    excess = coarse[hertz > 90] * (1 - np.exp(-residual)) * (residual > 0.7)
    if not excess.any():
        return 0, len(power), 0.0
    share = np.cumsum(excess) / excess.sum()
    low, high = np.searchsorted(share, [0.01, 0.99]) + np.count_nonzero(hertz <= 90)
    return int(low) * width, (int(high) + 1) * width, float(residual.max())


def _spectrum_features(power: Floats, bin_hz: float, low: int, high: int) -> list[float]:
    total = power.sum()
    edges = (np.array(_OCTAVE_EDGES_HZ[:-1]) / bin_hz).astype(int)
    octaves = _db(np.add.reduceat(power, edges) / total)
    band = power[low:high] + _TINY
    in_band, strongest = band.sum(), np.sort(band)[-30:]
    share = np.cumsum(band) / in_band
    quantiles = np.searchsorted(share, [0.05, 0.25, 0.5, 0.75, 0.95]) + 1
    smooth = ndimage.uniform_filter1d(band, max(1, len(band) // 24)) + _TINY
    return [
        *octaves,
        *np.diff(octaves)[[2, 4, 6, 7]],
        (low + quantiles[2]) * bin_hz,
        (quantiles[4] - quantiles[0]) * bin_hz,
        (quantiles[4] - quantiles[0]) / (low + quantiles[2]),
        (quantiles[3] - quantiles[1]) / (quantiles[4] - quantiles[0] + 1),
        (quantiles[2] - quantiles[0]) / (quantiles[4] - quantiles[0] + 1),
        in_band / total,
        *(strongest[-count:].sum() / in_band for count in (3, 30)),
        float(np.mean(_db(np.abs(smooth) / band.mean()))),
    ]


def _baseband(spectrum: Complexes, low: int, high: int) -> tuple[Complexes, float]:
    """Return a band's complex envelope while it sounds, and its centre in cycles per sample."""
    margin = (high - low) // 8 + 4
    band = spectrum[max(0, low - margin) : high + margin]
    size = fft.next_fast_len(max(256, 3 * len(band)))
    centred, middle = np.zeros(size, band.dtype), len(band) // 2
    centred[: len(band) - middle], centred[size - middle :] = band[middle:], band[:middle]
    envelope = fft.ifft(centred, overwrite_x=True)
    level = ndimage.uniform_filter1d(_power(envelope), max(8, size // 100))
    quiet, loud = np.quantile(level, 0.02), level.max()
    sounding = np.flatnonzero(level > quiet + 0.15 * (loud - quiet))
    if loud > 4 * quiet and len(sounding) and sounding[-1] - sounding[0] > 64:
        envelope = envelope[sounding[0] : sounding[-1]]
    return envelope / (np.sqrt(_power(envelope).mean()) + _TINY), (low + high) / 2 / size


def _line_features(signal: Complexes | Floats, count: int) -> list[float]:
    """Return the strongest spectral lines: their share of the power, and the first's prominence."""
    size = fft.next_fast_len(len(signal))
    power = _power(fft.fft(signal, size)) + _TINY
    wrapped = np.concatenate([power[-1:], power, power[:1]])
    joined = power + np.maximum(wrapped[:-2], wrapped[2:])
    peaks = _peaks(joined, count, 4)
    prominence = _db(np.max(power / _floor(power, max(32, size // 64))))
    return [*_db(joined[peaks] / power.sum()), float(prominence)]


def _keying_features(envelope: Complexes) -> list[float]:
    """Squaring BPSK, and raising QPSK to the fourth power, leaves a line. FSK has its own lines."""
    part = envelope[:_MAX_BASEBAND]
    magnitude = _power(part)
    squared = part * part
    one, two, four = (
        _line_features(part, 5),
        _line_features(squared, 4),
        _line_features(squared**2, 2),
    )
    return [
        *one,
        *two,
        *four,
        one[1] - one[0],
        one[2] - one[1],
        one[4] - one[3],
        two[1] - two[0],
        two[2] - two[1],
        two[0] - one[0],
        four[0] - two[0],
        *_line_features(magnitude - magnitude.mean(), 1),
        float(np.mean(magnitude**2)),
        float(np.abs(np.mean(squared))),
    ]


def _sweep_features(envelope: Complexes, center_cycles: float) -> list[float]:
    """Fit the ridge of the spectrogram: straight in frequency for LFM, in period for HFM."""
    width = int(np.clip(2 ** round(np.log2(1.5 * np.sqrt(len(envelope)))), 16, 512))
    frames = sliding_window_view(envelope, width)[:: max(1, (len(envelope) - width) // 96)]
    power = fft.fftshift(_power(fft.fft(frames * np.hanning(width), 4 * width)), axes=1)
    power += _TINY
    ridge = power.argmax(axis=1) / (4 * width) - 0.5
    crests = power.max(axis=1)
    weights = np.sqrt(crests / crests.max())
    time = np.linspace(-1, 1, len(ridge))
    spread = ridge.std() + 1e-4

    def fit(track: Floats, degree: int) -> tuple[Floats, Floats]:
        basis, trust = np.vander(time, degree + 1), weights
        for _ in range(4):  # reweighted, since echoes and fades throw single frames far off
            terms = np.linalg.lstsq(basis * trust[:, None], track * trust)[0]
            misses = np.abs(track - basis @ terms)
            trust = weights / (1 + (misses / (2 * _median(misses) + _TINY)) ** 2)
        return terms, misses

    frequency = np.maximum(ridge + center_cycles, 1e-3)
    (slope, _), linear = fit(ridge, 1)
    (curve, _, _), quadratic = fit(ridge, 2)
    hyperbolic = fit(1 / frequency, 1)[1] * frequency**2
    errors = [float(_median(misses)) / spread + 1e-4 for misses in (linear, quadratic, hyperbolic)]
    # A hyperbolic sweep has curvature slope² / centre, which makes the last but one about 1.
    return [
        *errors,
        errors[2] / errors[0],
        abs(slope) / spread,
        float(np.mean(np.abs(np.diff(ridge)))) / spread,
        float(np.mean(((ridge - ridge.mean()) / spread) ** 4)),
        float(np.clip(curve * _median(frequency) / (slope**2 + 1e-9), -5, 5)),
        float(np.mean(crests / power.sum(axis=1)) * width),
    ]


def _tonal_features(power: Floats, bin_hz: float) -> list[float]:
    """Count and place the narrow lines below 3 kHz."""
    low = power[: max(64, round(3000 / bin_hz))]
    ratio = low / _floor(low, max(16, round(12 / bin_hz)))
    ratio[: round(8 / bin_hz)] = 0
    peaks = np.array(_peaks(ratio, 16, max(2, round(2 / bin_hz))))
    lines_hz = peaks[ratio[peaks] > 22] * bin_hz
    places = np.quantile(lines_hz, [0, 0.5, 1]) if len(lines_hz) else [0.0] * 3
    return [len(lines_hz), *places, *_db(ratio[peaks[[0, 2, 5]]] * bin_hz)]


def propeller_features(spectrum: Complexes, bin_hz: float) -> list[float]:
    """Find the shaft and blade rates in the envelope of the broadband noise."""
    # Whitened first, so that the whole band counts and not just its loudest part.
    band = spectrum[round(60 / bin_hz) : round(5000 / bin_hz)]
    white = band / np.sqrt(_floor(_power(band), max(16, round(20 / bin_hz)))).astype(np.float32)
    white *= np.minimum(1, 3 / (np.abs(white) + 1e-9))
    level = _power(fft.ifft(white, fft.next_fast_len(len(white))))
    slow = fft.rfft(level / (level.mean() + _TINY) - 1)[: max(64, round(200 / bin_hz))]
    # Interpolated, or a line between two bins would read up to a third too low.
    depth = np.abs(fft.fft(fft.ifft(slow), 4 * len(slow))) / len(level)
    step_hz = bin_hz / 4
    depth[: round(1 / step_hz)] = 0
    peaks = _peaks(depth, 6, max(12, round(0.5 / step_hz)))
    shafts = np.arange(max(1, round(1 / step_hz)), max(2, round(36 / step_hz)))
    widened = np.pad(ndimage.maximum_filter1d(depth, 5), (0, 8 * len(depth)))
    pairs = np.array(
        [np.minimum(depth[shafts], widened[blades * shafts]) for blades in range(3, 8)]
    )
    blades, shaft = np.unravel_index(pairs.argmax(), pairs.shape)
    return [
        *depth[peaks],
        *sorted(peak * step_hz for peak in peaks[:2]),
        float(pairs.max()),
        float(pairs.max() / (_median(depth) + _TINY)),
        float(blades + 3),
        shafts[shaft] * step_hz,
        (blades + 3) * shafts[shaft] * step_hz,
    ]


def dsp_features(audio: Audio) -> Floats:
    peak = float(max(audio.max(initial=0), -audio.min(initial=0)))
    if peak < 1e-12:
        return np.zeros(FEATURE_COUNT)
    size = fft.next_fast_len(max(len(audio), _MIN_FRAMES), real=True)
    spectrum = fft.rfft(audio / np.float32(peak), size)
    spectrum[0] = 0
    power, bin_hz = _power(spectrum) + np.float32(_TINY), SAMPLE_RATE_HZ / size
    low, high, prominence = _signal_band(power, bin_hz)
    envelope, center_cycles = _baseband(spectrum, low, high)
    features = [
        prominence,
        *_spectrum_features(power, bin_hz, low, high),
        *_keying_features(envelope),
        *_sweep_features(envelope, center_cycles),
        *_tonal_features(power, bin_hz),
        *propeller_features(spectrum, bin_hz),
    ]
    return np.nan_to_num(np.array(features, dtype=np.float32))
