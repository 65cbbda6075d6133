"""Point at the ground to see its tile: an outline on the terrain, and the tile's story."""

import math
from collections.abc import Iterable

from outcrop.meshing.tile import CELLS
from outcrop.streaming.telemetry.status import TileReport, TileState
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.rendering.settings import LOD_COLOURS
from outcrop_viewer.state import State
from outcrop_viewer.tools.brushes import box_edges
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.picking import Probe, draw_line

_FACES = ("-x", "+x", "-y", "+y", "-z", "+z")


class TileInspector(Feature):
    def __init__(self, state: State) -> None:
        self._state, self._probe = state, Probe(state)
        self._pointer: ui.Point | None = None

    def panels(self) -> Iterable[Panel]:
        return [Panel("Inspect", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        self._pointer = intent.pointer

    def _panel(self, readings: Readings) -> None:
        if self._pointer:  # The last tile stays while the pointer is on the HUD.
            self._probe.aim(self._pointer)
        spot = self._probe.spot
        report = spot and self._state.scene.streamer.inspect(spot.position.tolist())
        if not spot or not report:
            ui.paragraph("Point at the ground.")
            return
        _outline(report, readings)
        _describe(report, readings)
        ui.row("Point", ", ".join(f"{value:.1f}" for value in spot.position))
        ui.row("Distance", f"{math.dist(spot.position, readings.camera.eye):,.1f} m")


def _outline(report: TileReport, readings: Readings) -> None:
    key = report.key
    half_m = CELLS / 2 * key.cell_m(readings.voxel_size)
    for edge in box_edges(key.corner_m(readings.voxel_size) + half_m, half_m):
        draw_line(readings, edge, LOD_COLOURS[key.lod])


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
