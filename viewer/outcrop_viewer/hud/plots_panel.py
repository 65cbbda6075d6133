"""The HUD's Plots panel: CPU time, GPU time, queue lengths and memory over the latest frames."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from imgui_bundle import imgui, implot

from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.history import HISTORY_FRAMES, FrameHistory
from outcrop_viewer.hud.panel import PanelData
from outcrop_viewer.rendering.gl.gpu_timer import PASSES

_CPU_STAGES = {"stream_ms": "stream", "upload_ms": "upload", "draw_ms": "draw", "hud_ms": "HUD"}
_PLOTS = (  # A title, the label of each series of `FrameHistory`, and a unit.
    ("CPU time on the frame thread", _CPU_STAGES, "ms"),
    ("GPU time by pass", {f"gpu_{name}_ms": name.replace("hud", "HUD") for name in PASSES}, "ms"),
    ("Job queue", {"queued": "queued"}, "tiles"),
    ("Upload backlog", {"backlog": "awaiting upload"}, "meshes"),
    ("Memory", {"gpu_mb": "GPU", "cache_mb": "mesh cache", "backlog_mb": "backlog"}, "MB"),
)
_PLOT_FLAGS = implot.Flags_.canvas_only | implot.Flags_.no_inputs


def draw(data: PanelData) -> None:
    for title, labels, unit in _PLOTS:
        ui.text(title)
        stacked_plot(data.history, list(labels), unit, height=40)
        latest = [f"{label} {_format(data.history[name][-1])}" for name, label in labels.items()]
        ui.legend(zip(latest, theme.SERIES, strict=False))


def stacked_plot(
    history: FrameHistory, series: Sequence[str], unit: str, height: float, note: str = ""
) -> None:
    """Draw a stacked area plot, with the newest frame on the right, and label its peak."""
    zeros = np.zeros(len(history["now_s"]))
    totals = list(itertools.accumulate((history[name] for name in series), initial=zeros))
    frames, peak = np.arange(1.0 - len(zeros), 1), float(totals[-1].max())
    x, y = imgui.get_cursor_screen_pos()
    if implot.begin_plot(f"##{series[0]}", (-1, height), _PLOT_FLAGS):
        implot.setup_axes("", "", *[implot.AxisFlags_.no_decorations] * 2)
        top = 2.0 ** math.ceil(math.log2(max(peak * 1.2, 1)))  # Powers of two keep the axis steady.
        implot.setup_axes_limits(1 - HISTORY_FRAMES, 0, 0, top, implot.Cond_.always)
        for name, low, high, colour in zip(series, totals, totals[1:], theme.SERIES, strict=False):
            spec = implot.Spec(fill_color=theme.rgba(colour), fill_alpha=0.55)
            implot.plot_shaded(name, frames, low, high, spec)
        implot.end_plot()
    caption = f"peak {_format(peak)} {unit}" + (f"  ·  {note}" if note else "")
    ui.draw_text((x + 4, y + 2), caption, theme.TEXT)


def _format(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.1f}"
