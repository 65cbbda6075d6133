"""Look inside a world: its `show`n fields on the terrain and from above, and any on a slice."""

from collections.abc import Iterable

import moderngl
import numpy as np

from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.rendering.settings import RAMP_COLOURS
from outcrop_viewer.state import State
from outcrop_viewer.tools import maps
from outcrop_viewer.tools.maps import Cut
from outcrop_viewer.window.chart_panel import ChartPanel
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature

_RAMP = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP_COLOURS], float)


class Fields(Feature):
    """The map sets the range of the colours, so the terrain and the map share one legend."""

    def __init__(self, state: State, context: moderngl.Context) -> None:
        self._state, self._easel = state, ChartPanel(context, (160, 160), 4000)
        self._name: str | None = None
        self._range = (0.0, 1.0)
        self._ranged: object = None  # The range holds still while only the camera moves.
        self._painted: object = (None, self._range)

    def panels(self) -> Iterable[Panel]:
        return [Panel("Fields", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        field = self._state.scene.world.shown.get(self._name or "")
        wanted = field, self._range if field is not None else (0.0, 1.0)
        if wanted != self._painted:
            self._painted = wanted
            self._state.scene.paint(field, *self._range)

    def close(self) -> None:
        self._easel.close()

    def _panel(self, _: Readings) -> None:
        world, camera, easel = self._state.scene.world, self._state.camera, self._easel
        if world.shown:
            self._name = ui.menu("Field", self._name, list(world.shown), "none (map the height)")
        else:
            ui.paragraph('Each oc.show("name", field) in a world is offered here.')
        field, place = world.shown.get(self._name or ""), camera._replace(yaw=0, pitch=0)
        if easel.sample(maps.from_above, world, field, place) and easel.chart:
            if field is None or self._ranged != (easel.subject[:2], easel.width_m):
                self._ranged = easel.subject[:2], easel.width_m
                self._range = maps.value_range(easel.chart.values)
            easel.paint(maps.map_picture(easel.chart, _RAMP, *self._range, world.water))
        easel.show(camera.yaw)
        ui.ramp(RAMP_COLOURS, *self._range)


class Slice(Feature):
    def __init__(self, state: State, context: moderngl.Context) -> None:
        self._state, self._easel = state, ChartPanel(context, (300, 200), 200)
        self._name: str | None = None
        self._cut, self._caption = Cut.ALONG, ""

    def panels(self) -> Iterable[Panel]:
        return [Panel("Slice", self._panel)]

    def close(self) -> None:
        self._easel.close()

    def _panel(self, _: Readings) -> None:
        world, camera, easel = self._state.scene.world, self._state.camera, self._easel
        if world.shown:
            self._name = ui.menu("Field", self._name, list(world.shown), "the solid")
        self._cut = ui.choice("Plane", self._cut, Cut)
        field = world.shown.get(self._name or "")
        if easel.sample(maps.slice_through, world, field, camera, self._cut) and easel.chart:
            easel.paint(maps.slice_picture(easel.chart.values))
            step = maps.contour_step(easel.chart.values)
            self._caption = f"Orange is below zero, white is zero; a line every {step:g}"
        headings = {Cut.ALONG: 90 - camera.pitch, Cut.LEVEL: camera.yaw}
        easel.show(headings.get(self._cut))
        ui.small(self._caption)
