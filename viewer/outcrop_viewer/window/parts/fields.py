"""Look inside a world: its `show`n fields on the terrain and from above, and any on a slice."""

from collections.abc import Iterable

import moderngl
import numpy as np

from outcrop_viewer.authoring import maps
from outcrop_viewer.authoring.maps import Cut
from outcrop_viewer.drawing.settings import RAMP_COLOURS
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.window.easel import Easel
from outcrop_viewer.window.part import Part

_RAMP = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP_COLOURS], float)


class Slice(Part):
    def __init__(self, state: State, context: moderngl.Context) -> None:
        self._state, self._easel = state, Easel(context, (300, 200), 200)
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
        sample = self._name if self._name in world.shown else None, camera, self._cut
        if easel.sample(_slice, world, world.revision, *sample) and easel.chart:
            easel.paint(maps.slice_picture(easel.chart.values))
            step = maps.contour_step(easel.chart.values)
            self._caption = f"Orange is below zero, white is zero; a line every {step:g}"
        headings = {Cut.ALONG: 90 - camera.pitch, Cut.LEVEL: camera.yaw}
        easel.show(headings.get(self._cut))
        ui.small(self._caption)
