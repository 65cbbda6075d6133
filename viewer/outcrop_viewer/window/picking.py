"""Between the screen and the world: what the pointer is on, and lines drawn over the terrain."""

import itertools
import math
import time
from typing import NamedTuple

import numpy as np
from imgui_bundle import imgui

from outcrop.meshing.tile import CELLS
from outcrop_viewer.hud.readings import Readings
from outcrop_viewer.hud.theme import ink
from outcrop_viewer.state import State
from outcrop_viewer.tools.brushes import Points

_NEAR_M = 0.05
_RAY_SHARE = 0.1  # Of the frame thread's time, at most, however costly the world.


class Spot(NamedTuple):
    position: Points
    normal: Points
    direction: Points  # Of the line of sight.


class Probe:
    """The ground under the pointer, by the world's field rather than its tiles."""

    def __init__(self, state: State) -> None:
        self.spot: Spot | None = None
        self._state, self._rested_s = state, 0.0

    def aim(self, pointer: tuple[float, float], *, now: bool = False) -> None:
        state, began_s = self._state, time.perf_counter()
        if began_s < self._rested_s and not now:
            return
        camera, world, stream = state.camera, state.scene.world, state.stream
        right, up = np.multiply(pointer, math.tan(math.radians(state.settings.fov) / 2))
        direction = np.dot((1, right, up), [camera.forward, camera.right, camera.up])
        direction /= np.linalg.norm(direction)
        reach_m = 2 * (stream.clip_radius + 1) * (CELLS << stream.max_clip_level) * world.voxel_size
        self.spot = None
        with state.reporting():
            if hit := world.raycast(camera.eye, direction, max_distance=reach_m):
                self.spot = Spot(np.array(hit.position), np.array(hit.normal), direction)
        self._rested_s = began_s + (time.perf_counter() - began_s) / _RAY_SHARE


def draw_line(readings: Readings, points: Points, colour: str, *, faint: bool = False) -> None:
    """Join points of the world, under the HUD's cards."""
    camera, centre = readings.camera, np.array([*imgui.get_io().display_size]) / 2
    focal = centre[1] / math.tan(math.radians(readings.fov) / 2)
    seen = (points - camera.eye) @ np.transpose(
        [camera.right, np.negative(camera.up), camera.forward]
    )
    pen = imgui.get_background_draw_list()
    for run in _in_front(seen):
        line = (centre + focal * run[:, :2] / run[:, 2:]).tolist()
        if not faint:
            pen.add_polyline(line, ink("#00000070"), thickness=3.5, flags=0)
        pen.add_polyline(line, ink(colour + "58" * faint), thickness=1.0 if faint else 1.6, flags=0)


def _in_front(seen: Points) -> list[Points]:
    """The parts of a line, in the camera's axes, that lie beyond the near plane."""
    if (seen[:, 2] >= _NEAR_M).all():
        return [seen]
    parts = []
    for ends in itertools.pairwise(seen):
        near, far = sorted(ends, key=lambda point: point[2])
        if far[2] > _NEAR_M:
            cut = max(_NEAR_M - near[2], 0) / max(far[2] - near[2], 1e-12)
            parts.append(np.array([near + (far - near) * cut, far]))
    return parts
