"""Turning figures and clips into picture files."""

import io
import warnings
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure as Canvas
from matplotlib.image import imsave
from matplotlib.ticker import LogFormatterMathtext, NullFormatter

from uabench_hf.acoustics.spectrogram import RANGE_DB, decibels, spectrogram_power
from uabench_hf.arrays import Audio
from uabench_hf.report.section import Figure

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def render_figure(figure: Figure, file_type: str = "png", dpi: int = 130) -> bytes:
    buffer = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the tables have the full name
        canvas = Canvas(figure.size_inches, layout="constrained")
        figure.draw(canvas)
        for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)):
            # A logarithmic axis writes its labels as mathematics, which is switched off.
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter("{x:g}")
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(NullFormatter())
        undated = {"CreationDate": None} if file_type == "pdf" else None
        canvas.savefig(buffer, format=file_type, dpi=dpi, metadata=undated)
    return buffer.getvalue()


def spectrogram_jpeg(audio: Audio) -> bytes:
    buffer, power = io.BytesIO(), spectrogram_power(audio, window=256, most_columns=400)
    imsave(
        buffer,
        decibels(power, power.max()),
        vmin=-RANGE_DB,
        vmax=0,
        cmap="magma",
        origin="lower",
        format="jpeg",
    )
    return buffer.getvalue()
