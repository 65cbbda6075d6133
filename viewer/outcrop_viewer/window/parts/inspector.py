"""Point at the ground to see its tile: an outline on the terrain, and the tile's story."""

import itertools
import math
import time
from collections.abc import Iterable

import numpy as np
from imgui_bundle import imgui
from numpy.typing import NDArray

from outcrop.limits import Vector
from outcrop.meshing.tile import CELLS
from outcrop.streaming.status import TileReport, TileState
from outcrop_viewer.drawing.settings import LOD_COLOURS
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.part import Part

_FACES = ("-x", "+x", "-y", "+y", "-z", "+z")
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
_NEAR_M = 0.05
_RAY_SHARE = 0.1  # Of the frame thread's time, at most, however costly the world.


class Inspector(Part):
    def __init__(self, state: State) -> None:
        self._state = state
        self._pointer: ui.Point | None = None
        self._ray: tuple[Vector, Vector] | None = None
        self._spot: Vector | None = None  # Stays while the pointer is on the HUD.
        self._next_ray_s = 0.0

    def panels(self) -> Iterable[Panel]:
        return [Panel("Inspect", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        self._pointer = intent.pointer

    def _panel(self, readings: Readings) -> None:
        if self._pointer and time.perf_counter() > self._next_ray_s:
            with self._state.reporting():
                self._cast(readings, self._pointer)
        report = self._spot and self._state.scene.streamer.inspect(self._spot)
        if not self._spot or not report:
            ui.paragraph("Point at the ground.")
            return
        _outline(report, readings)
        _describe(report, readings)
        ui.row("Point", ", ".join(f"{value:.1f}" for value in self._spot))
        ui.row("Distance", f"{math.dist(self._spot, readings.camera.eye):,.1f} m")

    def _cast(self, readings: Readings, pointer: ui.Point) -> None:
        axes, centre, focal = _lens(readings)
        x, y, z = (np.append((pointer - centre) / focal, 1) @ axes).tolist()
        ray, began = (readings.camera.eye, (x, y, z)), time.perf_counter()
        if ray != self._ray:
            self._ray, stream = ray, readings.snapshot.settings
            tile_m = readings.voxel_size * (CELLS << stream.max_clip_level)
            reach_m = 2 * (stream.clip_radius + 1) * tile_m
            hit = self._state.scene.world.raycast(*ray, max_distance=reach_m)
            self._spot = hit.position if hit else None
            self._next_ray_s = began + (time.perf_counter() - began) / _RAY_SHARE


def _lens(readings: Readings) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """The camera's right, down and forward; the middle of the screen; the focal length."""
    camera, centre = readings.camera, np.array([*imgui.get_io().display_size]) / 2
    axes = np.array([camera.right, np.negative(camera.up), camera.forward])
    return axes, centre, centre[1] / math.tan(math.radians(readings.fov) / 2)


def _outline(report: TileReport, readings: Readings) -> None:
    key, (axes, centre, focal) = report.key, _lens(readings)
    corners = key.corner_m(readings.voxel_size) + _CORNERS * CELLS * key.cell_m(readings.voxel_size)
    seen = (corners - readings.camera.eye) @ axes.T
    pen = imgui.get_background_draw_list()
    for edge in _EDGES:
        near, far = sorted(seen[list(edge)], key=lambda point: point[2])
        if far[2] <= _NEAR_M:
            continue
        if near[2] < _NEAR_M:
            near = near + (far - near) * (_NEAR_M - near[2]) / (far[2] - near[2])
        start, end = ((centre + focal * point[:2] / point[2]).tolist() for point in (near, far))
        pen.add_line(start, end, theme.ink("#00000080"), 3.5)
        pen.add_line(start, end, theme.ink(LOD_COLOURS[key.lod]), 1.5)


def _describe(report: TileReport, readings: Readings) -> None:
    key = report.key
    ui.row(f"LOD{key.lod} tile", f"{key.ix}, {key.iy}, {key.iz}", LOD_COLOURS[key.lod])
    ui.row("State", "shown" if report.state is TileState.SHOWN else "shown until it is replaced")
    ui.row("Cell", f"{key.cell_m(readings.voxel_size):g} m")
    ui.row("Triangles", f"{report.triangles:,} and {report.skirt_triangles:,} in skirts")
    hidden = [face for bit, face in enumerate(_FACES) if report.mask >> bit & 1]
    ui.row("Mask hides", "  ".join(hidden) or "nothing")
    times = report.waiting_ms, report.meshing_ms, report.uploading_ms
    names = "Waiting", "Meshing", "Uploading"
    ui.figures({name: ui.duration(ms / 1e3) for name, ms in zip(names, times, strict=True)})
