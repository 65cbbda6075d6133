"""A chart in a panel, sampled in the background whenever what it shows changes. GL thread only."""

import time
from collections.abc import Callable

import moderngl
import numpy as np
from imgui_bundle import imgui

from outcrop import World
from outcrop.base.errors import OutcropError
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.tasks import Task
from outcrop_viewer.tools.maps import Chart, Pixels

_SAMPLING_SHARE = 0.3  # Of one core, at most, while the camera moves.
_WIDTHS_M = (4.0, 40_000.0)


class ChartPanel:
    def __init__(self, context: moderngl.Context, size: tuple[int, int], width_m: float) -> None:
        self.size, self.width_m = size, width_m
        self.chart: Chart | None = None
        self._texture = context.texture(size, 3)
        self._texture.repeat_x = self._texture.repeat_y = False
        self._task: Task[Chart] | None = None
        self._asked: tuple[object, ...] = ()
        self.subject: tuple[object, ...] = ()  # The world and the arguments that `chart` is of.
        self._rested_s, self._error = 0.0, ""

    def sample(self, function: Callable[..., Chart], world: World, *arguments: object) -> bool:
        """Ask for `function(world, *arguments, width_m, size)`. Returns whether a chart came."""
        has_come = self._task is not None and self._task.wait() and self._take(self._task)
        asked = (world, *arguments, self.width_m, self.size, world.edits.current)
        if not self._task and asked != self._asked and time.monotonic() > self._rested_s:
            self._asked, self._task = asked, Task(lambda: function(*asked[:-1]))
        return has_come

    def paint(self, pixels: Pixels) -> None:
        self._texture.write(pixels.tobytes())

    def show(self, heading_degrees: float | None) -> None:
        """The picture, with the camera at its middle, and a slider for its width."""
        columns, rows = self.size
        x, y, width = ui.reserve(imgui.get_content_region_avail().x * rows / columns)
        pen, height = imgui.get_window_draw_list(), width * rows / columns
        if self.chart:
            pen.add_image(imgui.ImTextureRef(self._texture.glo), (x, y), (x + width, y + height))
            ui.marker((x + width / 2, y + height / 2), heading_degrees)
            if imgui.is_item_hovered():
                across, down = np.subtract([*imgui.get_mouse_pos()], (x, y)) * columns / width
                _tell(self.chart, min(int(down), rows - 1), min(int(across), columns - 1))
        if self._error:
            ui.paragraph(self._error, theme.BAD)
        self.width_m = ui.slider("Width", self.width_m, *_WIDTHS_M, "%.0f m", log=True)

    def close(self) -> None:
        self._texture.release()

    def _take(self, task: Task[Chart]) -> bool:
        self._task, self._error, self.subject = None, "", self._asked
        self._rested_s = time.monotonic() + task.seconds * (1 / _SAMPLING_SHARE - 1)
        try:
            self.chart = task.result()
        except OutcropError as error:
            self.chart, self._error = None, str(error)
        return self.chart is not None


def _tell(chart: Chart, row: int, column: int) -> None:
    where = ", ".join(f"{value:.1f}" for value in chart.points[row, column])
    if imgui.begin_tooltip():
        ui.text(f"{chart.values[row, column]:.5g}")
        ui.small(f"at {where}")
        imgui.end_tooltip()
