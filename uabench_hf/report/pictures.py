"""Turning figures and clips into picture files."""

import io
import warnings
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogFormatterMathtext, NullFormatter

from uabench_hf.acoustics.spectrogram import coloured, decibels, spectrogram_power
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
    "figure.autolayout": False,
}


def render_figure(figure: Figure, file_type: str = "png", dpi: int = 130) -> bytes:
    buffer = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the tables have the full name
        layout = ConstrainedLayoutEngine()
        canvas = FigureCanvasAgg(Canvas(figure.size_inches, dpi, layout=layout)).figure
        figure.draw(canvas)
        for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)):
            # A logarithmic axis writes its labels as mathematics, which is switched off.
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter("{x:g}")
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(NullFormatter())
        # Left to savefig, the layout would cost a second drawing.
        layout.execute(canvas)
        canvas.set_layout_engine(None)
        undated = {"CreationDate": None} if file_type == "pdf" else None
        canvas.savefig(buffer, format=file_type, dpi=dpi, metadata=undated)
    return buffer.getvalue()


def spectrogram_jpeg(audio: Audio) -> bytes:
    buffer, power = io.BytesIO(), spectrogram_power(audio, window=256, most_columns=400)
    coloured(decibels(power, power.max())).save(buffer, "jpeg")
    return buffer.getvalue()
