"""The index ranges of a frame's tiles, and the culling that picks among them. No GL in here.

Tiles are sorted by key. Where two triangles tie in depth the first drawn wins, so the picture must
not follow the order in which workers finished. Sorting also puts the nearer LODs first.
"""

import functools
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import ALL_FACES, CAP, CELLS, FIRST_SKIRT, GROUND, TileKey
from outcrop.streaming import draw_lists
from outcrop.streaming.cut.fades import DrawList
from outcrop.streaming.draw_lists import Ranges
from outcrop_viewer.rendering.projection import Array

Selection = NDArray[np.bool_]


class MeshPart(IntEnum):
    """The shaders know each part as `PART_<NAME>`."""

    GROUND = 0
    CAP = 1
    SKIRT = 2

    @property
    def sections(self) -> int:
        """A bit for each of a mesh's sections that belongs to it."""
        return _SECTIONS[self]


_SECTIONS = 1 << GROUND, 1 << CAP, ALL_FACES << FIRST_SKIRT


def rank(key: TileKey) -> int:
    """One integer that sorts as keys do. It keeps 19 bits of each index, more than a view spans."""
    (lod, x, y, z), half, bits = key, 1 << 18, (1 << 19) - 1
    return lod << 57 | (x + half & bits) << 38 | (y + half & bits) << 19 | z + half & bits


class Batch:
    def __init__(self, records: NDArray[np.void], cast: DrawList, voxel_size: float, masks: bool):
        slots, skirts, lags = cast
        order, skirts = records["rank"][slots].argsort(), skirts if masks else np.ones_like(skirts)
        *arrays, totals = draw_lists.gather(records, slots, skirts, lags, order)
        self.keys, self._cubes, self.serials, self._sections, self._drawn = arrays[:5]
        self.tile_triangles: NDArray[np.int64] = arrays[5]
        self.current: Selection = arrays[6]  # Shown, rather than fading out.
        self.slots, self._tile_m = slots[order], CELLS * voxel_size
        self.triangles, self.skirt_triangles, self.shown_skirt_triangles = totals
        # Equal between batches that differ only in what fades out.
        self.shown = self.serials[self.current].tobytes(), totals

    @functools.cached_property
    def widths_m(self) -> Array:
        return np.asarray(self._cubes[3] * (2 * self._tile_m))

    @property
    def has_surface(self) -> Selection:
        return np.asarray(self._drawn & 1 << GROUND > 0)

    def within(self, eye_m: Array, planes: Array) -> Selection:
        """The tiles that reach the positive side of all these planes, given from `eye_m`."""
        return draw_lists.within(self._cubes, self._tile_m, eye_m, planes)

    def unhidden(
        self, eye_m: Array, to_clip: Array, depths_m: NDArray[np.float32], selection: Selection
    ) -> Selection:
        """Those of the selection that could still show in an image with these depths."""
        return draw_lists.unhidden(self._cubes, self._tile_m, eye_m, to_clip, depths_m, selection)

    def list_ranges(self, selection: Selection, sections: int, out: Ranges) -> int:
        """Write the ranges of these sections (a bit each) of these tiles, and return how many."""
        return draw_lists.ranges(self._sections, self._drawn, selection, sections, *out)
