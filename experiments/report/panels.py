"""A figure's panels as separate pictures, each with its own legend, so that they fit any width."""

import base64
import io
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from matplotlib import rc_context
from matplotlib.figure import Figure

from ocerl.experiments.figures.reproduction import Panel, Reproduction

_WIDTH, _PLOT_HEIGHT, _LEGEND_LINE = 3.8, 2.9, 0.2
"""In inches."""


def pictures(figure: Reproduction) -> Iterator[tuple[Panel, str]]:
    """Each panel with its SVG as a data URL. The panels of a row have one vertical scale."""
    for row in figure.rows:
        drawn = [_draw(panel, figure.logarithmic) for panel in row]
        limits = [limit for each in drawn for limit in each.axes[0].get_ylim()]
        for each in drawn:
            each.axes[0].set_ylim(min(limits), max(limits))
        yield from zip(row, map(_data_url, drawn), strict=True)


def _draw(panel: Panel, logarithmic: bool) -> Figure:
    height = _PLOT_HEIGHT + _LEGEND_LINE * len(panel.series)
    picture = Figure(figsize=(_WIDTH, height), layout="constrained")
    axes = picture.add_subplot(ylabel="suboptimality")
    replace(panel, title=textwrap.fill(panel.title, 40)).draw(axes, logarithmic=logarithmic)
    picture.legend(loc="outside lower center", frameon=False)
    return picture


def _data_url(picture: Figure) -> str:
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "ocerl", "svg.fonttype": "none"}):
        picture.savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
