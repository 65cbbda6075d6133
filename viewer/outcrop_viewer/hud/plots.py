"""Plots of the latest frames."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
from imgui_bundle import imgui, implot

from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import FRAMES, History, Readings
from outcrop_viewer.hud.theme import ink, rgba
from outcrop_viewer.rendering.gl.gpu_timer import PASSES

_STAGES = {"stream_ms": "stream", "upload_ms": "upload", "draw_ms": "draw", "hud_ms": "HUD"}
_CHARTS = (
    ("CPU time of the frame thread", _STAGES, "ms"),
    ("GPU time by pass", {f"gpu_{name}_ms": name.replace("hud", "HUD") for name in PASSES}, "ms"),
    ("Queue", {"queued": "queued"}, "tiles"),
    ("Backlog", {"backlog": "awaiting upload"}, "meshes"),
    ("Memory", {"gpu_mb": "GPU", "cache_mb": "mesh cache", "backlog_mb": "backlog"}, "MB"),
)
_BARE = implot.Flags_.canvas_only | implot.Flags_.no_inputs


def draw(readings: Readings) -> None:
    for title, series, unit in _CHARTS:
        ui.text(title)
        chart(readings.history, series, unit, height=40)
        latest = [f"{name} {_short(readings.history[key][-1])}" for key, name in series.items()]
        ui.legend(zip(latest, theme.SERIES, strict=False))


def chart(
    history: History, series: Mapping[str, str], unit: str, height: float, note: str = ""
) -> None:
    """Stack these series from zero, the newest frame at the right, and name the peak."""
    zeros = np.zeros(len(history["now_s"]))
    stacked = list(itertools.accumulate((history[key] for key in series), initial=zeros))
    frames, peak = np.arange(1.0 - len(zeros), 1), float(stacked[-1].max())
    x, y = imgui.get_cursor_screen_pos()
    if implot.begin_plot(f"##{next(iter(series))}", (-1, height), _BARE):
        implot.setup_axes("", "", *[implot.AxisFlags_.no_decorations] * 2)
        top = 2.0 ** math.ceil(math.log2(max(peak * 1.2, 1)))  # Steps, so that the scale rests.
        implot.setup_axes_limits(1 - FRAMES, 0, 0, top, implot.Cond_.always)
        for key, low, high, colour in zip(series, stacked, stacked[1:], theme.SERIES, strict=False):
            spec = implot.Spec(fill_color=rgba(colour), fill_alpha=0.55)
            implot.plot_shaded(key, frames, low, high, spec)
        implot.end_plot()
    words = f"peak {_short(peak)} {unit}" + f"  ·  {note}" * bool(note)
    pen = imgui.get_window_draw_list()
    pen.add_text(imgui.get_font(), theme.SMALL_SIZE, (x + 4, y + 2), ink(theme.TEXT), words)


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.1f}"
