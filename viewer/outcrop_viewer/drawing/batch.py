"""The index ranges of a frame's tiles, and the culling that picks among them. No GL in here.

Tiles are sorted by key. Where two triangles tie in depth the first drawn wins, so the picture must
not follow the order in which workers finished. Sorting also puts the nearer LODs first.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import CAP, CELLS, FIRST_SKIRT, GROUND
from outcrop_viewer.drawing.fades import Cast

Selection = NDArray[np.bool_]


class Part(IntEnum):
    """The shaders know each part as `PART_<NAME>`."""

    GROUND = 0
    CAP = 1
    SKIRT = 2


_SECTIONS = {
    Part.GROUND: slice(GROUND, CAP),
    Part.CAP: slice(CAP, FIRST_SKIRT),
    Part.SKIRT: slice(FIRST_SKIRT, None),
}


class Batch:
    def __init__(self, records: NDArray[np.void], cast: Cast, voxel_size: float, masks: bool):
        order = np.lexsort(records["key"][cast.slots].T[::-1])
        self.slots = slots = cast.slots[order]
        self.keys = keys = records["key"][slots]
        sections = records["sections"][slots]
        self.current: Selection = cast.lags[order, 0] == 0  # Shown, rather than fading out.
        self.widths_m = np.ldexp(CELLS * voxel_size, keys[:, 0])
        self.centres_m = (keys[:, 1:] + 0.5) * self.widths_m[:, None]
        self.serials = records["serial"][slots]

        counts = np.diff(sections)
        self.has_surface: Selection = counts[:, GROUND] > 0
        self.triangles = int(counts[self.current, :FIRST_SKIRT].sum()) // 3
        self.skirt_triangles = int(counts[self.current, FIRST_SKIRT:].sum()) // 3
        if masks:
            counts[:, FIRST_SKIRT:] *= cast.skirts[order]
        self.shown_skirt_triangles = int(counts[self.current, FIRST_SKIRT:].sum()) // 3
        self.tile_triangles = counts.sum(axis=1) // 3

        bases = records["first_vertex"][slots]
        self._parts = {}
        for part, columns in _SECTIONS.items():
            at = tiles, _ = np.nonzero(counts[:, columns])
            ranges = [counts[:, columns][at], sections[:, columns][at], bases[tiles]]
            self._parts[part] = tiles, np.stack(ranges, axis=1)

    def within(self, origin_m: NDArray[np.float64], planes: NDArray[np.float64]) -> Selection:
        """The tiles that reach the positive side of all these planes, given from `origin_m`."""
        normals, offsets = planes[:, :3], planes[:, 3:]
        reach = np.abs(normals).sum(axis=1, keepdims=True) * (self.widths_m / 2)
        return np.asarray((normals @ (self.centres_m - origin_m).T + offsets + reach > 0).all(0))

    def ranges(self, part: Part, selection: Selection) -> NDArray[np.int64]:
        """Rows of index count, first index and base vertex."""
        tiles, ranges = self._parts[part]
        return ranges.compress(selection[tiles], axis=0)
