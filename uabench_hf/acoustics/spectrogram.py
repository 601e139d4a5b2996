"""A clip's spectrogram: as numbers, and as the picture that a model is shown."""

import io
import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont
from scipy import fft

from uabench_hf.arrays import Audio, Floats
from uabench_hf.model import SAMPLE_RATE_HZ

RANGE_DB = 60
SIDE_PIXELS = 512

_LEFT, _RIGHT = 62, 442
_BAR_LEFT, _BAR_RIGHT = 450, 460
_TICK_PIXELS = 4
_PALETTE = colormaps["magma"](np.arange(256), bytes=True)[:, :3].tobytes()


@dataclass(frozen=True)
class _Panel:
    top: int
    bottom: int
    highest_hz: int
    step_hz: int


# The second is for a ship's lines, which the first would crowd into a few pixels.
_PANELS = (_Panel(30, 310, SAMPLE_RATE_HZ // 2, 1000), _Panel(330, 470, 500, 100))


def spectrogram_power(audio: Audio, window: int, most_columns: int) -> Floats:
    """Return (frequencies, times), averaged down to so many columns, which span the clip.

    A steady tone has the same power at any window.
    """
    hop = int(np.clip(len(audio) // most_columns, 1, window // 2))
    padded = np.pad(audio, (window // 2, window // 2 - 1))
    frames = np.lib.stride_tricks.sliding_window_view(padded, window)[hop // 2 :: hop]
    taper = np.hanning(window).astype(np.float32)
    power = np.abs(fft.rfft(frames * (taper / taper.sum()))) ** 2
    starts = np.unique(np.arange(most_columns) * len(power) // most_columns)
    return (np.add.reduceat(power, starts) / np.diff(starts, append=len(power))[:, None]).T


def decibels(power: Floats, peak: float) -> Floats:
    """Return the levels relative to the peak, down to RANGE_DB below it, where silence lies."""
    return 10 * np.log10(np.maximum(power / (peak or 1), 10 ** (-RANGE_DB / 10)))


def _panel_power(audio: Audio, panel: _Panel) -> Floats:
    """Return a power for each pixel, from the lowest row up."""
    # With this window, time and frequency blur over about equally many pixels.
    window = 2 ** max(4, round(math.log2(2 * math.sqrt(len(audio) * 8000 / panel.highest_hz))))
    columns, rows = _RIGHT - _LEFT, panel.bottom - panel.top
    power = spectrogram_power(audio, window, columns)
    # A row shows the strongest of its bins, so that no narrow line falls between two rows.
    edges = np.arange(rows + 1) / rows * panel.highest_hz / SAMPLE_RATE_HZ * window
    bins = np.round(edges).astype(int)
    by_row = np.maximum.reduceat(power[: bins[-1] + 1], bins[:-1])
    return by_row[:, np.arange(columns) * by_row.shape[1] // columns]


def coloured(levels_db: Floats) -> Image.Image:
    shades = np.minimum(256 * (1 + levels_db[::-1] / RANGE_DB), 255)
    picture = Image.fromarray(shades.astype(np.uint8))
    picture.putpalette(_PALETTE)  # twice as fast as the colour map itself
    return picture.convert("RGB")


def _axes(seconds: float) -> Image.Image:
    """Return the picture without its panels: the title, the axes and the scale of levels."""
    picture = Image.new("RGB", (SIDE_PIXELS, SIDE_PIXELS), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)

    def write(x: float, y: float, text: str, anchor: str) -> None:
        draw.text((x, y), text, "black", font, anchor)

    write(SIDE_PIXELS / 2, 2, "Frequency (Hz)", "ma")
    picture.paste(picture.rotate(90))  # which turns that label up the left edge
    top, bottom, middle = _PANELS[0].top, _PANELS[-1].bottom, (_LEFT + _RIGHT) / 2
    write(middle, 4, "Spectrogram of the audio, with 0 to 500 Hz enlarged below", "ma")
    write(middle, SIDE_PIXELS - 2, "Time (s)", "md")
    for panel in _PANELS:
        for hz in range(0, panel.highest_hz + 1, panel.step_hz):
            y = round(panel.bottom - (panel.bottom - panel.top) * hz / panel.highest_hz)
            draw.line((_LEFT - _TICK_PIXELS, y, _LEFT, y), "black")
            write(_LEFT - _TICK_PIXELS - 2, y, str(hz), "rm")
    for time_s in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, seconds):
        if (x := round(_LEFT + (_RIGHT - _LEFT) * time_s / seconds)) <= _RIGHT:
            for panel in _PANELS:
                draw.line((x, panel.bottom, x, panel.bottom + _TICK_PIXELS), "black")
            write(x, bottom + _TICK_PIXELS, f"{time_s:g}", "ma")
    scale_db = np.linspace(-RANGE_DB, 0, bottom - top)[:, None].repeat(_BAR_RIGHT - _BAR_LEFT, 1)
    picture.paste(coloured(scale_db), (_BAR_LEFT, top))
    for below_db in range(0, RANGE_DB + 1, 20):
        write(_BAR_RIGHT + 3, top + (bottom - top) * below_db / RANGE_DB, f"{-below_db} dB", "lm")
    return picture


def spectrogram_png(audio: Audio) -> bytes:
    """Return the picture of a clip. It depends on the samples alone, and is safe in threads."""
    picture = _axes(len(audio) / SAMPLE_RATE_HZ)
    powers = [_panel_power(audio, panel) for panel in _PANELS]
    peak = max(power.max() for power in powers)
    for panel, power in zip(_PANELS, powers, strict=True):
        picture.paste(coloured(decibels(power, peak)), (_LEFT, panel.top))
    buffer = io.BytesIO()
    picture.save(buffer, "png", compress_level=1)
    return buffer.getvalue()
