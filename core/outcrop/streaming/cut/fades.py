"""LOD changes use a 0.25 s screen-door fade: each pixel switches at its own dither threshold.

A pixel's threshold is a delay, and the pixel draws the tiles that were shown that long ago. So
every pixel sees one complete earlier cut through the octree, with no gap and no overlap, however
many changes are fading at once. A skirt is drawn if any of those cuts needs it. Frame thread only.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import Array1, Array2, kernel
from outcrop.meshing.tile import FACES
from outcrop.streaming.cut.tile_table import NOT_SHOWN, Rows
from outcrop.streaming.view import Slots, Tiles

FADE_S = 0.25
DITHER_LEVELS = 64  # A pixel's threshold is an integer below this.

_SKIRTS_BY_MASK = np.arange(1 << FACES)[:, None] >> np.arange(FACES) & 1 == 0


class DrawList(NamedTuple):
    """A frame's draw list: the tiles that appear in it, including those that are fading out."""

    slots: Slots
    skirts: NDArray[np.bool_]  # (N, 6): which skirts to draw.
    fade_ranges: NDArray[np.int32]  # (N, 2): a fade range is the thresholds that draw the tile.


def without_fades(tiles: Tiles) -> DrawList:
    fade_ranges = np.zeros((len(tiles.slots), 2), np.int32)
    fade_ranges[:, 1] = DITHER_LEVELS
    return DrawList(tiles.slots, _SKIRTS_BY_MASK.take(tiles.masks, axis=0), fade_ranges)


class Fades:
    def __init__(self) -> None:
        self._previous_frame_s = self._changed_s = -np.inf
        self._tiles: Tiles | None = None
        self._settled: DrawList | None = None

    def draw_list(self, tiles: Tiles, rows: Rows, now_s: float) -> DrawList:
        """Call once a frame, with the tile table's shown tiles and its rows.

        Returns the same object for as long as nothing changes or fades.
        """
        if tiles is not self._tiles:
            # Dating a change to the previous frame makes it visible in this one.
            self._tiles, self._changed_s, self._settled = tiles, self._previous_frame_s, None
            _record_change(rows, self._changed_s)
        self._previous_frame_s = now_s
        if now_s - self._changed_s < FADE_S:
            return DrawList(*_recently_shown(rows, now_s))
        self._settled = self._settled or without_fades(tiles)
        return self._settled


@kernel(nogil=False)
def _record_change(rows: Rows, changed_s: float) -> None:
    for slot in range(len(rows)):
        row = rows[slot]
        is_shown = row.mask != NOT_SHOWN
        is_new = is_shown and row.shown_s == np.inf
        if is_new:
            row.shown_s = changed_s
        row.hidden_s = np.inf if is_shown else min(row.hidden_s, changed_s)
        for face in range(FACES):
            hidden_s = -np.inf if is_new else min(row.skirt_hidden_s[face], changed_s)
            row.skirt_hidden_s[face] = hidden_s if row.mask >> face & 1 else np.inf


@kernel(nogil=False)
def _recently_shown(
    rows: Rows, now_s: float
) -> tuple[Array1[np.int32], Array2[np.bool_], Array2[np.int32]]:
    slots, fade_ranges = np.empty(len(rows), np.int32), np.empty((len(rows), 2), np.int32)
    skirts, count = np.empty((len(rows), FACES), np.bool_), 0
    for slot in range(len(rows)):
        row = rows[slot]
        if row.serial and row.hidden_s > now_s - FADE_S:
            slots[count] = slot
            for end, then_s in enumerate((row.hidden_s, row.shown_s)):
                share = min(max((now_s - then_s) / FADE_S, 0.0), 1.0)
                fade_ranges[count, end] = math.ceil(share * DITHER_LEVELS)
            for face in range(FACES):
                skirts[count, face] = row.skirt_hidden_s[face] > now_s - FADE_S
            count += 1
    return slots[:count], skirts[:count], fade_ranges[:count]
