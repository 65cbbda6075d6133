"""The index ranges of a frame's tiles, and the culling that picks among them. No GL in here.

Tiles are sorted by key. Where two triangles tie in depth the first drawn wins, so the picture must
not follow the order in which workers finished. Sorting also puts the nearer LODs first.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from outcrop import draw_lists
from outcrop.draw_lists import Array, Ranges
from outcrop.meshing.tile import CAP, CELLS, FIRST_SKIRT, GROUND, SECTIONS, TileKey
from outcrop_viewer.drawing.fades import Cast

Selection = NDArray[np.bool_]


class Part(IntEnum):
    """The shaders know each part as `PART_<NAME>`."""

    GROUND = 0
    CAP = 1
    SKIRT = 2


_SECTIONS = ((GROUND, CAP), (CAP, FIRST_SKIRT), (FIRST_SKIRT, SECTIONS))  # Of each part.


def rank(key: TileKey) -> int:
    """One integer that sorts as keys do. It keeps 19 bits of each index, more than a view spans."""
    x, y, z = ((index + (1 << 18)) % (1 << 19) for index in key[1:])
    return key.lod << 57 | x << 38 | y << 19 | z


class Batch:
    def __init__(self, records: NDArray[np.void], cast: Cast, voxel_size: float, masks: bool):
        order = records["rank"][cast.slots].argsort()
        self.slots = cast.slots[order]
        rows = records.take(self.slots)
        self.keys, self.serials = rows["key"].copy(), rows["serial"]
        self._sections, self._bases = rows["sections"].copy(), rows["first_vertex"].copy()
        self.current: Selection = cast.lags[:, 0][order] == 0  # Shown, rather than fading out.
        self._tile_m = CELLS * voxel_size
        self.widths_m = self._tile_m * (1 << self.keys[:, 0])
        skirts = cast.skirts.take(order, axis=0) | (not masks)
        self._counts, self.tile_triangles, totals = draw_lists.count(
            self._sections, skirts, self.current
        )
        self.triangles, self.skirt_triangles, self.shown_skirt_triangles = totals
        # Equal between batches that differ only in what fades out.
        self.shown = self.serials[self.current].tobytes(), totals
        self.has_surface: Selection = self._counts[:, GROUND] > 0

    def within(self, eye_m: Array, planes: Array) -> Selection:
        """The tiles that reach the positive side of all these planes, given from `eye_m`."""
        return draw_lists.within(self.keys, self._tile_m, eye_m, planes)

    def unhidden(
        self, eye_m: Array, to_clip: Array, depths_m: NDArray[np.float32], selection: Selection
    ) -> Selection:
        """Those of the selection that could still show in an image with these depths."""
        return draw_lists.unhidden(self.keys, self._tile_m, eye_m, to_clip, depths_m, selection)

    def ranges(self, part: Part, selection: Selection) -> Ranges:
        lo, hi = _SECTIONS[part]
        return draw_lists.ranges(self._counts, self._sections, self._bases, selection, lo, hi)
