"""The clipmap from above, north up: a few LODs at a time, each stack coloured by its state."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from imgui_bundle import imgui

from outcrop.meshing.tile import CELLS, TileKey
from outcrop.streaming.telemetry.status import LodMap, TileState
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Readings
from outcrop_viewer.hud.theme import ink
from outcrop_viewer.rendering.settings import LOD_COLOURS

_STATES = {
    TileState.QUEUED: ("queued", "#4a5361"),
    TileState.RUNNING: ("running", theme.BUSY),
    TileState.AWAITING_UPLOAD: ("upload", "#c792ea"),
    TileState.AWAITING_SWAP: ("swap", theme.ACCENT),
    TileState.SHOWN: ("shown", "#2f7a58"),
    TileState.FAILED: ("failed", theme.BAD),
}
_NESTED, _HEIGHT, _LOOKAHEAD = 2, 216, "#ff8ad4"


class _Frame(NamedTuple):
    """Maps LOD0 tile coordinates to the screen."""

    left: float
    bottom: float
    east: float
    north: float
    scale: float

    def point(self, east: float, north: float) -> ui.Point:
        x, y = (east - self.east) * self.scale, (north - self.north) * self.scale
        return self.left + x, self.bottom - y


class ClipmapPanel:
    """A large map of one LOD round the next finer one, above a small map of each to choose by."""

    def __init__(self) -> None:
        self._lod = 1

    def __call__(self, readings: Readings) -> None:
        maps = [readings.lod_map(lod.lod) for lod in readings.snapshot.lods]
        if not maps or not all(lod_map.states.size for lod_map in maps):
            ui.paragraph("Nothing is wanted yet.")
            return
        lod = min(self._lod, len(maps) - 1)
        x, y, _ = ui.reserve(_HEIGHT)
        frame = _fit(maps[lod], x, y, _HEIGHT)
        for lod_map in maps[max(lod + 1 - _NESTED, 0) : lod + 1][::-1]:
            _stacks(lod_map, frame, grid=True)
        _markers(readings, frame)
        _key(readings, maps[lod], x + _HEIGHT + 10, y)
        self._chooser(maps, lod)

    def _chooser(self, maps: list[LodMap], chosen: int) -> None:
        side = min((imgui.get_content_region_avail().x + 4) // len(maps) - 4, 30)
        for lod_map in maps:
            x, y = imgui.get_cursor_screen_pos()
            if imgui.invisible_button(f"lod{lod_map.lod}", (side, side + 6)):
                self._lod = lod_map.lod
            imgui.set_item_tooltip(f"LOD{lod_map.lod}")
            _stacks(lod_map, _fit(lod_map, x, y, side), grid=False)
            colour = LOD_COLOURS[lod_map.lod] + ("" if lod_map.lod == chosen else "60")
            pen = imgui.get_window_draw_list()
            pen.add_rect_filled((x, y + side + 3), (x + side, y + side + 6), ink(colour))
            imgui.same_line(spacing=4)


def _fit(lod_map: LodMap, x: float, y: float, side: float) -> _Frame:
    width = 1 << lod_map.lod
    scale = side / (max(lod_map.states.shape) * width)
    return _Frame(x, y + side, lod_map.ix * width, lod_map.iy * width, scale)


def rectangles(lod_map: LodMap) -> Iterator[tuple[int, int, int, int, int]]:
    """Rectangles of equal stacks: west, east, south, north and state. Most maps need only one."""
    west = lod_map.ix
    for column, twins in itertools.groupby(lod_map.states.tolist()):
        east, south = west + len(list(twins)), lod_map.iy
        for state, run in itertools.groupby(column):
            north = south + len(list(run))
            yield west, east, south, north, state
            south = north
        west = east


def _stacks(lod_map: LodMap, frame: _Frame, grid: bool) -> None:
    pen, width = imgui.get_window_draw_list(), 1 << lod_map.lod
    for west, east, south, north, state in rectangles(lod_map):
        low, high = (
            frame.point(west * width, north * width),
            frame.point(east * width, south * width),
        )
        if state != TileState.UNWANTED:
            pen.add_rect_filled(low, high, ink(_STATES[TileState(state)][1]))
    if not grid:
        return
    columns, rows = lod_map.states.shape
    left, top = frame.point(lod_map.ix * width, (lod_map.iy + rows) * width)
    step, line = frame.scale * width, ink("#12161c90")
    right, bottom = left + columns * step, top + rows * step
    for column in range(1, columns):
        pen.add_line_v(left + column * step, top, bottom, line)
    for row in range(1, rows):
        pen.add_line_h(left, right, top + row * step, line)
    pen.add_rect((left, top), (right, bottom), ink(LOD_COLOURS[lod_map.lod]))


def _markers(readings: Readings, frame: _Frame) -> None:
    """The rings that are predicted, the support ring, and the camera with its heading."""
    pen, ring, camera = imgui.get_window_draw_list(), readings.snapshot.ring, readings.camera

    def outline(key: TileKey, colour: str) -> None:
        corners = frame.point(key.ix - 1, key.iy + 2), frame.point(key.ix + 2, key.iy - 1)
        pen.add_rect(*corners, ink(colour), 2, 1.5)

    pen.push_clip_rect((frame.left, frame.bottom - _HEIGHT), (frame.left + _HEIGHT, frame.bottom))
    for key in ring.lookahead:
        outline(key, _LOOKAHEAD)
    outline(ring.support, theme.TEXT)
    tile_m = CELLS * readings.voxel_size
    ui.marker(frame.point(camera.x / tile_m, camera.y / tile_m), camera.yaw)
    pen.pop_clip_rect()


def _key(readings: Readings, lod_map: LodMap, x: float, y: float) -> None:
    ring, pen = readings.snapshot.ring, imgui.get_window_draw_list()
    across_m = (max(lod_map.states.shape) * CELLS << lod_map.lod) * readings.voxel_size
    entries = [
        (f"LOD{lod_map.lod}", LOD_COLOURS[lod_map.lod]),
        (f"{across_m:,.0f} m" if across_m < 1e4 else f"{across_m / 1e3:,.0f} km", None),
        ("", None),
        *_STATES.values(),
        ("", None),
        (f"ring {ring.columns_shown}/9", theme.TEXT),
        (f"ahead {len(ring.lookahead)}", _LOOKAHEAD),
    ]
    for line, (words, colour) in enumerate(entries):
        top = y + line * 18
        if colour:
            pen.add_circle_filled((x + 4, top + 6), 3.5, ink(colour))
        pen.add_text(imgui.get_font(), theme.SMALL_SIZE, (x + 12, top), ink(theme.DIM), words)
