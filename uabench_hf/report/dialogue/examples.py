"""Each class of a dialogue config: what to look for, a picture that shows it, and its sound.

One spectrogram setting cannot show them all. A frequency hop lasts milliseconds, a sweep bends
only over a wide band, and a phase shift changes no frequency. So each kind has a view of its own,
and of several records the one that it shows best is taken.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.signal import ShortTimeFFT, get_window, hilbert, welch

from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.arrays import Audio, Floats
from uabench_hf.model import SAMPLE_RATE_HZ
from uabench_hf.report.formats.page_clips import excerpt_start
from uabench_hf.report.section import ClassExample, Figure
from uabench_hf.tasks.dialogue.records import Record, Records
from uabench_hf.taxonomy import Leaf

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

CANDIDATES = 20

_NYQUIST_HZ = SAMPLE_RATE_HZ / 2
_RANGE_DB = 30
_PLAYED_FRAMES = 5 * SAMPLE_RATE_HZ
_HOPS_SHOWN = 24
_IN_A_ROW = 4


def _middle(positions: Floats, power: Floats) -> tuple[float, float]:
    """Return the span that holds 98% of the power above the background."""
    above = np.cumsum(np.maximum(power - 2 * np.quantile(power, 0.05), 0) + 1e-9 * power + 1e-30)
    low, high = positions[np.searchsorted(above / above[-1], [0.01, 0.99])]
    return float(low), float(high)


@dataclass(frozen=True)
class _Candidate:
    id: str
    audio: Audio
    centre_hz: float | None

    @property
    def duration_s(self) -> float:
        return len(self.audio) / SAMPLE_RATE_HZ

    @cached_property
    def band_hz(self) -> tuple[float, float]:
        hz, power = welch(self.audio, SAMPLE_RATE_HZ, nperseg=min(len(self.audio), 2048))
        near = np.abs(hz / self.centre_hz - 1) < 0.6 if self.centre_hz else hz >= 0
        low, high = _middle(hz[near], power[near]) if near.any() else (0, _NYQUIST_HZ)
        return low, max(high, low + 20)

    @property
    def bandwidth_hz(self) -> float:
        return self.band_hz[1] - self.band_hz[0]


@dataclass(frozen=True)
class _Spectrogram:
    power: Floats
    extent: tuple[float, float, float, float]
    """From and to in seconds, and then in hertz."""

    @classmethod
    def of(
        cls,
        clip: _Candidate,
        window_s: float,
        band_hz: tuple[float, float],
        length_s: float = np.inf,
    ) -> "_Spectrogram":
        frames = int(min(length_s, clip.duration_s) * SAMPLE_RATE_HZ)
        start = excerpt_start(clip.audio, frames) if frames < len(clip.audio) else 0
        window = int(np.clip(window_s * SAMPLE_RATE_HZ, 16, max(16, frames // 4)))
        audio = np.pad(clip.audio[start : start + frames], (0, max(0, window - frames)))
        hop = max(1, frames // 300)
        transform = ShortTimeFFT(get_window("hann", window), hop, SAMPLE_RATE_HZ, mfft=8 * window)
        low, high = np.clip(np.searchsorted(transform.f, band_hz), 0, len(transform.f) - 1)
        power = transform.spectrogram(audio, p0=0, p1=len(audio) // hop)[low : high + 1]
        times_s = start / SAMPLE_RATE_HZ, (start + frames) / SAMPLE_RATE_HZ
        return cls(power + 1e-30, (*times_s, transform.f[low], transform.f[high]))

    def draw(self, axes: "Axes") -> None:
        level_db = 10 * np.log10(self.power / self.power.max())
        axes.imshow(
            level_db, "magma", aspect="auto", vmin=-_RANGE_DB, origin="lower", extent=self.extent
        )
        axes.set(xlabel="Time (s)", ylabel="Frequency (Hz)")
        axes.locator_params(nbins=4)


def _around(clip: _Candidate, margin_hz: float) -> tuple[float, float]:
    return clip.band_hz[0] - margin_hz, clip.band_hz[1] + margin_hz


def _draw_tone(clip: _Candidate, axes: "Axes") -> None:
    _Spectrogram.of(clip, 0.05, _around(clip, 400)).draw(axes)


def _draw_sweep(clip: _Candidate, axes: "Axes") -> None:
    window_s = 1.5 * np.sqrt(clip.duration_s / clip.bandwidth_hz)  # as sharp as a sweep can be
    _Spectrogram.of(clip, window_s, _around(clip, 0.1 * clip.bandwidth_hz)).draw(axes)


def _sweep_clarity(clip: _Candidate) -> float:
    """A sweep over a wide range of pitch shows its bend, and a short one is lost in its echoes."""
    return clip.bandwidth_hz / sum(clip.band_hz) * min(1.0, clip.duration_s)


def _hops(clip: _Candidate, tones: int) -> _Spectrogram:
    window_s = 3 * tones / clip.bandwidth_hz  # just long enough to part the tones
    band_hz = _around(clip, 0.3 * clip.bandwidth_hz)
    return _Spectrogram.of(clip, window_s, band_hz, _HOPS_SHOWN * window_s)


def _hop_clarity(tones: int, clip: _Candidate) -> float:
    """High where each moment has one narrow tone, and the tones lie far apart."""
    shares = (power := _hops(clip, tones).power) / power.sum(axis=0)
    return float(np.square(shares).sum(axis=0).mean() / np.square(shares.mean(axis=1)).sum())


def _squared_spectrum(clip: _Candidate) -> tuple[Floats, Floats]:
    """Return offsets from twice the carrier, and the level of the signal's square there."""
    audio, carrier_hz = clip.audio[:_PLAYED_FRAMES], clip.centre_hz or sum(clip.band_hz) / 2
    turning = np.exp(-2j * np.pi * carrier_hz * np.arange(len(audio)) / SAMPLE_RATE_HZ)
    square = np.square(hilbert(audio) * turning)
    window = min(len(audio), int(60 * SAMPLE_RATE_HZ / clip.bandwidth_hz))
    hz, power = welch(square, SAMPLE_RATE_HZ, nperseg=window, detrend=False, return_onesided=False)
    near = np.flatnonzero(np.abs(hz) <= clip.bandwidth_hz / 2)
    near = near[np.argsort(hz[near])]
    level_db = 10 * np.log10(power[near] + 1e-30)
    return hz[near], level_db - np.median(level_db)


def _draw_square(clip: _Candidate, axes: "Axes") -> None:
    axes.plot(*_squared_spectrum(clip), lw=0.9)
    axes.set(xlabel="From twice the carrier (Hz)", ylabel="The square's level (dB)", ylim=(-12, 28))
    axes.locator_params(nbins=5)


def _draw_whole_band(clip: _Candidate, axes: "Axes") -> None:
    _Spectrogram.of(clip, 0.016, (0, _NYQUIST_HZ), length_s=3).draw(axes)


def _draw_lines(clip: _Candidate, axes: "Axes") -> None:
    hz, power = welch(clip.audio, SAMPLE_RATE_HZ, nperseg=min(len(clip.audio), SAMPLE_RATE_HZ))
    shown = (hz >= 5) & (hz <= 1_000)
    level_db = 10 * np.log10(power[shown] + 1e-30)
    axes.plot(hz[shown], level_db - level_db.max(initial=-300), lw=0.6)
    axes.set(xlabel="Frequency (Hz)", ylabel="Level (dB)")


@dataclass(frozen=True)
class _View:
    look_for: str
    draw: Callable[[_Candidate, "Axes"], None]
    clarity: Callable[[_Candidate], float] | None = None
    """The record on which this is highest is shown. Without it, the first is."""


def _hopping(look_for: str, tones: int) -> _View:
    return _View(
        look_for, lambda clip, axes: _hops(clip, tones).draw(axes), partial(_hop_clarity, tones)
    )


_VIEWS = {
    "CW": _View(
        "A sonar ping at one pitch. Look for a single level line.",
        _draw_tone,
        lambda clip: clip.duration_s,
    ),
    "LFM": _View(
        "A ping whose pitch rises or falls at a steady rate. Look for a straight, sloping line.",
        _draw_sweep,
        _sweep_clarity,
    ),
    "HFM": _View(
        "A ping whose pitch moves slowly where it is low, and fast where it is high. Look for a "
        "bent line. Over a narrow band the bend is slight, and it looks much like LFM.",
        _draw_sweep,
        _sweep_clarity,
    ),
    "2FSK": _hopping("Data sent by hopping between two pitches. Look for dashes on two levels.", 2),
    "4FSK": _hopping("Data sent by hopping among four pitches. Look for dashes on four levels.", 4),
    "BPSK": _View(
        "Data sent by switching a tone between two opposite phases, which sounds like a hiss. "
        "Squaring the signal makes both phases one, so look for a spike in the square's spectrum.",
        _draw_square,
        lambda clip: float(_squared_spectrum(clip)[1].max()),
    ),
    "QPSK": _View(
        "Data sent by switching a tone among four phases. It sounds like BPSK, but squaring leaves "
        "two phases that cancel, so the square's spectrum has no spike.",
        _draw_square,
        lambda clip: clip.duration_s * clip.bandwidth_hz,
    ),
    "OFDM": _View(
        "Data sent on hundreds of close tones at once. Look for a block of noise with sharp edges.",
        _draw_whole_band,
        lambda clip: min(3.0, clip.duration_s),
    ),
}
_SHIP_VIEW = _View(
    "Broad noise, with narrow lines from the propeller and machinery. Ships of one class differ, "
    "so no single picture marks the class.",
    _draw_lines,
)
_OTHER_VIEW = _View("A signal that was sent on purpose.", _draw_whole_band)


@dataclass(frozen=True)
class ChosenExample:
    """The record that stands for a class."""

    leaf: Leaf
    view: _View
    clip: _Candidate

    def draw(self, axes: "Axes") -> None:
        self.view.draw(self.clip, axes)


def clearest(records: Records, candidates: Sequence[Record]) -> ChosenExample:
    """Choose among records of one leaf. Where there is noise, those with the least compete."""
    leaf = records.taxonomy.leaf_named(candidates[0].leaf)
    view = _SHIP_VIEW if leaf.l1 == "passive" else _VIEWS.get(leaf.name, _OTHER_VIEW)
    by_snr = sorted(candidates, key=lambda record: -(records.strata(record)["snr_db"] or 0))
    clips = [
        _Candidate(record.id, records.audio(record), records.strata(record)["center_frequency_hz"])
        for record in by_snr[: CANDIDATES if view.clarity else 1]
    ]
    return ChosenExample(leaf, view, max(clips, key=view.clarity) if view.clarity else clips[0])


def class_example(shown: ChosenExample, with_audio: bool) -> ClassExample:
    audio, caption = shown.clip.audio, f"Record {shown.clip.id}."
    if with_audio and len(audio) > _PLAYED_FRAMES:
        start = excerpt_start(audio, _PLAYED_FRAMES)
        audio = audio[start : start + _PLAYED_FRAMES]
        caption += f" The player has {_PLAYED_FRAMES // SAMPLE_RATE_HZ} s of it."
    picture = Figure("example", caption, lambda canvas: shown.draw(canvas.subplots()), (3.6, 2.4))
    flac = encode_flac(audio) if with_audio else None
    return ClassExample(shown.leaf.title, shown.view.look_for, picture, flac)


def examples_figure(examples: Sequence[ChosenExample]) -> Figure:
    """Return all the pictures as one, for a paper."""
    rows = -(-len(examples) // _IN_A_ROW)

    def draw(canvas: "Canvas") -> None:
        for at, shown in enumerate(examples, 1):
            axes = canvas.add_subplot(rows, _IN_A_ROW, at, title=shown.leaf.name)
            shown.draw(axes)

    caption = (
        "One clear record of each class: spectrograms around the signal, spectra of the squared "
        "signal for phase shift keying, and spectra of ships."
    )
    return Figure("examples", caption, draw, (11, 2.3 * rows), in_page=False)
