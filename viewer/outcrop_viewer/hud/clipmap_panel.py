"""The HUD's Map panel: the clipmap from above, north up, with each stack coloured by its state."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from imgui_bundle import imgui

from outcrop.meshing.tile import CELLS, TileKey
from outcrop.streaming.telemetry.status import LodMap, TileState
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import PanelData
from outcrop_viewer.hud.theme import packed
from outcrop_viewer.rendering.settings import LOD_COLOURS

_STATES = {  # The label and colour of each state.
    TileState.QUEUED: ("queued", "#4a5361"),
    TileState.RUNNING: ("running", theme.BUSY),
    TileState.AWAITING_UPLOAD: ("upload", "#c792ea"),
    TileState.AWAITING_SWAP: ("swap", theme.ACCENT),
    TileState.SHOWN: ("shown", "#2f7a58"),
    TileState.FAILED: ("failed", theme.BAD),
}
_MAP_SIZE, _LOOKAHEAD_COLOUR = 216, "#ff8ad4"


class _MapTransform(NamedTuple):
    """Maps LOD0 tile coordinates to the screen, so that (east, north) lands at (left, bottom)."""

    left: float
    bottom: float
    east: float
    north: float
    scale: float

    def to_screen(self, east: float, north: float) -> ui.Point:
        x, y = (east - self.east) * self.scale, (north - self.north) * self.scale
        return self.left + x, self.bottom - y


class ClipmapPanel:
    """Shows one LOD with the next finer one inside it, and a thumbnail to select each LOD."""

    def __init__(self) -> None:
        self._lod = 1

    def draw(self, data: PanelData) -> None:
        maps = [data.state.scene.streamer.map(lod.lod) for lod in data.snapshot.lods]
        if not maps or not all(lod_map.states.size for lod_map in maps):
            ui.paragraph("No tiles have been requested yet.")
            return
        lod = min(self._lod, len(maps) - 1)
        x, y, _ = ui.reserve(_MAP_SIZE)
        transform = _fit(maps[lod], x, y, _MAP_SIZE)
        for lod_map in reversed(maps[max(lod - 1, 0) : lod + 1]):
            _draw_stacks(lod_map, transform)
            _draw_grid(lod_map, transform)
        _draw_markers(data, transform)
        _draw_legend(data, maps[lod], x + _MAP_SIZE + 10, y)
        self._thumbnails(maps, lod)

    def _thumbnails(self, maps: list[LodMap], selected: int) -> None:
        side = min((imgui.get_content_region_avail().x + 4) // len(maps) - 4, 30)
        for lod_map in maps:
            x, y = imgui.get_cursor_screen_pos()
            if imgui.invisible_button(f"lod{lod_map.lod}", (side, side + 6)):
                self._lod = lod_map.lod
            imgui.set_item_tooltip(f"LOD{lod_map.lod}")
            _draw_stacks(lod_map, _fit(lod_map, x, y, side))
            colour = LOD_COLOURS[lod_map.lod] + ("" if lod_map.lod == selected else "60")
            ui.draw_rect((x, y + side + 3), (x + side, y + side + 6), colour)
            imgui.same_line(spacing=4)


def _fit(lod_map: LodMap, x: float, y: float, side: float) -> _MapTransform:
    width = 1 << lod_map.lod
    scale = side / (max(lod_map.states.shape) * width)
    return _MapTransform(x, y + side, lod_map.ix * width, lod_map.iy * width, scale)


def merged_rectangles(lod_map: LodMap) -> Iterator[tuple[int, int, int, int, int]]:
    """Yield (west, east, south, north, state) for blocks of equal stacks: usually just one."""
    west = lod_map.ix
    for column, equal_columns in itertools.groupby(lod_map.states.tolist()):
        east, south = west + len(list(equal_columns)), lod_map.iy
        for state, run in itertools.groupby(column):
            north = south + len(list(run))
            yield west, east, south, north, state
            south = north
        west = east


def _draw_stacks(lod_map: LodMap, transform: _MapTransform) -> None:
    width = 1 << lod_map.lod
    for west, east, south, north, state in merged_rectangles(lod_map):
        if state != TileState.UNWANTED:
            top_left = transform.to_screen(west * width, north * width)
            bottom_right = transform.to_screen(east * width, south * width)
            ui.draw_rect(top_left, bottom_right, _STATES[TileState(state)][1])


def _draw_grid(lod_map: LodMap, transform: _MapTransform) -> None:
    draw_list, width = imgui.get_window_draw_list(), 1 << lod_map.lod
    columns, rows = lod_map.states.shape
    left, top = transform.to_screen(lod_map.ix * width, (lod_map.iy + rows) * width)
    step, colour = transform.scale * width, packed("#12161c90")
    right, bottom = left + columns * step, top + rows * step
    for column in range(1, columns):
        draw_list.add_line_v(left + column * step, top, bottom, colour)
    for row in range(1, rows):
        draw_list.add_line_h(left, right, top + row * step, colour)
    draw_list.add_rect((left, top), (right, bottom), packed(LOD_COLOURS[lod_map.lod]))


def _draw_markers(data: PanelData, transform: _MapTransform) -> None:
    """Draw the lookahead rings, the support ring, and the camera with its heading."""
    draw_list, ring, camera = imgui.get_window_draw_list(), data.snapshot.ring, data.state.camera
    left, bottom, to_screen = transform.left, transform.bottom, transform.to_screen

    def outline_ring(centre: TileKey, colour: str) -> None:
        corners = to_screen(centre.ix - 1, centre.iy + 2), to_screen(centre.ix + 2, centre.iy - 1)
        draw_list.add_rect(*corners, packed(colour), 2, 1.5)

    draw_list.push_clip_rect((left, bottom - _MAP_SIZE), (left + _MAP_SIZE, bottom))
    for key in ring.lookahead:
        outline_ring(key, _LOOKAHEAD_COLOUR)
    outline_ring(ring.support, theme.TEXT)
    tile_m = CELLS * data.state.scene.world.voxel_size
    ui.draw_camera_marker(to_screen(camera.x / tile_m, camera.y / tile_m), camera.yaw)
    draw_list.pop_clip_rect()


def _draw_legend(data: PanelData, lod_map: LodMap, x: float, y: float) -> None:
    ring, voxel_size = data.snapshot.ring, data.state.scene.world.voxel_size
    width_m = (max(lod_map.states.shape) * CELLS << lod_map.lod) * voxel_size
    entries = [
        (f"LOD{lod_map.lod}", LOD_COLOURS[lod_map.lod]),
        (f"{width_m:,.0f} m" if width_m < 1e4 else f"{width_m / 1e3:,.0f} km", theme.CLEAR),
        ("", theme.CLEAR),
        *_STATES.values(),
        ("", theme.CLEAR),
        (f"ring {ring.stacks_shown}/9", theme.TEXT),
        (f"lookahead {len(ring.lookahead)}", _LOOKAHEAD_COLOUR),
    ]
    for row, (label, colour) in enumerate(entries):
        ui.draw_legend_entry((x, y + row * 18), label, colour)
