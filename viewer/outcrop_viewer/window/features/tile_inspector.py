"""The Inspect panel: outline the tile under the pointer, and show its state and timings."""

import math

from outcrop.meshing.tile import CELLS
from outcrop.streaming.telemetry.status import TileReport, TileState
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import Panel, PanelData
from outcrop_viewer.rendering.settings import LOD_COLOURS
from outcrop_viewer.state import ViewerState
from outcrop_viewer.tools.brushes import box_edges
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.input_handler import FrameInput
from outcrop_viewer.window.line_overlay import draw_polyline
from outcrop_viewer.window.picking import TerrainPicker

_FACES = ("-x", "+x", "-y", "+y", "-z", "+z")


class TileInspector(Feature):
    def __init__(self, state: ViewerState) -> None:
        self._state, self._picker = state, TerrainPicker(state)
        self._pointer: ui.Point | None = None
        self.panels = [Panel("Inspect", self._draw_panel)]

    def update(self, inputs: FrameInput, seconds: float) -> None:
        self._pointer = inputs.pointer

    def _draw_panel(self, _: PanelData) -> None:
        if self._pointer:  # While the pointer is over the HUD, keep the last tile.
            self._picker.pick(self._pointer)
        state, hit = self._state, self._picker.hit
        report = hit and state.scene.streamer.inspect(hit.position.tolist())
        if not hit or not report:
            ui.paragraph("Point at the terrain to inspect a tile.")
            return
        key, voxel_size = report.key, state.scene.world.voxel_size
        half_m = CELLS / 2 * key.cell_m(voxel_size)
        for edge in box_edges(key.corner_m(voxel_size) + half_m, half_m):
            draw_polyline(state, edge, LOD_COLOURS[key.lod])
        _show_report(report, voxel_size)
        ui.row("Point", ", ".join(f"{value:.1f}" for value in hit.position))
        ui.row("Distance", f"{math.dist(hit.position, state.camera.eye):,.1f} m")


def _show_report(report: TileReport, voxel_size: float) -> None:
    key = report.key
    ui.row(f"LOD{key.lod} tile", f"{key.ix}, {key.iy}, {key.iz}", LOD_COLOURS[key.lod])
    ui.row("State", "shown" if report.state is TileState.SHOWN else "shown until it is replaced")
    ui.row("Cell size", f"{key.cell_m(voxel_size):g} m")
    ui.row("Triangles", f"{report.triangles:,}, plus {report.skirt_triangles:,} in skirts")
    hidden = [face for bit, face in enumerate(_FACES) if report.mask >> bit & 1]
    ui.row("Hidden skirts", "  ".join(hidden) or "none")
    times_ms = report.waiting_ms, report.meshing_ms, report.uploading_ms
    names = "Waiting", "Meshing", "Uploading"
    ui.stat_row({name: ui.format_time(ms / 1e3) for name, ms in zip(names, times_ms, strict=True)})
