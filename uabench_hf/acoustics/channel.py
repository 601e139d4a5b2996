"""From arrivals to an impulse response, and a signal through it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from uabench_hf.acoustics.compiling import compiled
from uabench_hf.acoustics.environment import Arrivals
from uabench_hf.arrays import Audio, Complexes, Floats, Ints
from uabench_hf.model import SAMPLE_RATE_HZ

_HALF_TAPS = 16
_KAISER_BETA = 6.0
# The window, tabulated finely enough that reading between entries errs by under 1e-7.
_WINDOW = np.kaiser(2 * _HALF_TAPS * 256 + 1, _KAISER_BETA)
# A phase shift or a spectral slope rings before and after its arrival; this much of it is kept.
_RINGING_FRAMES = 1024


def thorp_nepers_per_m(frequency_hz: float) -> float:
    """Return Thorp's volume absorption of sea water."""
    khz2 = (frequency_hz / 1000) ** 2
    db_per_km = 0.0033 + 0.11 * khz2 / (1 + khz2) + 44 * khz2 / (4100 + khz2) + 0.0003 * khz2
    return db_per_km / 1000 * math.log(10) / 20


@dataclass(frozen=True)
class Echoes:
    """The arrivals that are kept at one frequency, in order of delay."""

    frequency_hz: float
    weights: Complexes
    delay_s: Floats


def keep_echoes(
    paths: Arrivals, frequency_hz: float, count: int, with_phase: bool, with_absorption: bool
) -> Echoes:
    """Keep the strongest paths. The earliest takes the last place if it would be dropped."""
    amplitude = paths.amplitude
    if with_absorption:
        amplitude = amplitude * np.exp(-thorp_nepers_per_m(frequency_hz) * paths.length_m)
    kept: Ints | slice = slice(None)
    if len(amplitude) > count:
        kept = (-amplitude).argsort(kind="stable")[:count]
        if np.count_nonzero(kept) == count:
            kept[-1] = 0
        kept.sort()
    phases = np.exp(1j * paths.phase_rad[kept]) if with_phase else 1 + 0j
    return Echoes(frequency_hz, amplitude[kept] * phases, paths.delay_s[kept])


@compiled()
def _delay_taps(weights: Complexes, delays: Floats, frames: int, window: Floats) -> Complexes:
    """Place each weight at its delay, in samples, with a 33-tap Kaiser-windowed sinc."""
    taps = np.zeros(min(frames, int(delays[-1]) + _HALF_TAPS + 2), dtype=np.complex128)
    for at in range(len(delays)):
        nearest = round(delays[at])
        sine = math.sin(math.pi * (nearest - delays[at]))
        for frame in range(max(0, nearest - _HALF_TAPS), min(len(taps), nearest + _HALF_TAPS + 1)):
            offset = frame - delays[at]
            place = (offset / _HALF_TAPS + 1) / 2 * (len(window) - 1)
            if not 0 <= place < len(window) - 1:
                continue
            entry = int(place)
            taper = window[entry] + (place - entry) * (window[entry + 1] - window[entry])
            sign = 1 - 2 * ((frame - nearest) & 1)
            sinc = sign * sine / (math.pi * offset) if offset else 1.0
            taps[frame] += weights[at] * taper * sinc
    return taps


def _taps(echoes: Echoes, origin_s: float, frames: int, lead: int = 0) -> Complexes:
    delays = (echoes.delay_s - origin_s) * SAMPLE_RATE_HZ + lead
    return _delay_taps(echoes.weights, delays, frames + lead, _WINDOW)


def gain_db(echoes: Echoes, frames: int) -> float:
    """Return the paper's channel gain: the energy of the impulse response, cut to the clip."""
    parts = _taps(echoes, echoes.delay_s[0], frames).view(np.float64)
    energy = float(np.square(parts).sum())
    return 10 * math.log10(energy) if energy > 0 else -math.inf


def impulse_response(responses: Sequence[Echoes], frames: int) -> tuple[Floats, int]:
    """Return a real filter, and how many of its taps come before the earliest arrival.

    The responses share that delay origin. They are interpolated linearly between their rising
    frequencies, and held beyond the first and the last.
    """
    origin_s = min(echoes.delay_s[0] for echoes in responses)
    if len(responses) == 1 and not responses[0].weights.imag.any():
        return _taps(responses[0], origin_s, frames).real, 0

    taps = [_taps(echoes, origin_s, frames, _RINGING_FRAMES) for echoes in responses]
    length = max(map(len, taps)) + _RINGING_FRAMES
    size = fft.next_fast_len(length + 2 * _RINGING_FRAMES, real=True)
    bins_hz = fft.rfftfreq(size, 1 / SAMPLE_RATE_HZ)
    anchors_hz = [echoes.frequency_hz for echoes in responses]
    padded = np.zeros((len(taps), size), dtype=np.complex128)
    for row, each in zip(padded, taps, strict=True):
        row[: len(each)] = each
    spectra = fft.fft(padded, overwrite_x=True)  # together, since transforms share vector lanes
    # A response has weight only between its neighbours' frequencies.
    edges = [0, *np.searchsorted(bins_hz, anchors_hz), len(bins_hz)]
    spectrum = np.zeros(len(bins_hz), dtype=np.complex128)
    for at, one_hot in enumerate(np.eye(len(taps))):
        band = slice(edges[at], edges[at + 2])
        spectrum[band] += np.interp(bins_hz[band], anchors_hz, one_hot) * spectra[at, band]
    return ramped(fft.irfft(spectrum, size)[:length], _RINGING_FRAMES // 2), _RINGING_FRAMES


def ramped(signal: Floats, ramp_frames: int) -> Floats:
    """Fade both ends with a raised cosine, in place."""
    ramp_frames = min(ramp_frames, len(signal) // 2)
    if ramp_frames:
        ramp = np.sin(np.pi / 2 * (np.arange(ramp_frames) + 0.5) / ramp_frames) ** 2
        signal[:ramp_frames] *= ramp
        signal[-ramp_frames:] *= ramp[::-1]
    return signal


def _filling_lanes(rows: int) -> int:
    """SciPy transforms four rows at once, in less time than three that are left over."""
    return rows + 1 if rows % 4 == 3 else rows


def convolve(signal: Audio, taps: Floats) -> Audio:
    """Return the full convolution. Many short transforms at once beat one long one."""
    length = len(signal) + len(taps) - 1
    size = min(fft.next_fast_len(length, real=True), max(2048, 1 << (4 * len(taps)).bit_length()))
    hop = size - len(taps) + 1
    count, whole = -(-len(signal) // hop), len(signal) // hop
    # The taps go as one more row, since transforms share vector lanes.
    rows = np.zeros((_filling_lanes(count + 1), size), dtype=np.float32)
    rows[:whole, :hop] = signal[: whole * hop].reshape(whole, hop)
    rows[whole:count, : len(signal) - whole * hop] = signal[whole * hop :]
    rows[count, : len(taps)] = taps
    spectra = fft.rfft(rows)
    spectra[:count] *= spectra[count]
    blocks = fft.irfft(spectra[: _filling_lanes(count)], size, overwrite_x=True)[:count]
    if len(blocks) == 1:
        return blocks[0, :length]
    output = np.zeros((len(blocks) + 1, hop), dtype=np.float32)
    output[:-1] = blocks[:, :hop]
    output[1:, : size - hop] += blocks[:, hop:]
    return output.ravel()[:length]


def propagate(source: Audio, responses: Sequence[Echoes], frames: int, onset: int = 0) -> Audio:
    """Return `frames` samples, with the earliest arrival at `onset`, at an arbitrary level."""
    taps, lead = impulse_response(responses, frames)
    # Gains reach -300 dB, which single precision could not square.
    received = convolve(source, taps / np.abs(taps).max())
    shift = onset - lead
    received = received[max(0, -shift) : frames - shift]
    clip = np.zeros(frames, dtype=np.float32)
    clip[max(0, shift) : max(0, shift) + len(received)] = received
    return clip
