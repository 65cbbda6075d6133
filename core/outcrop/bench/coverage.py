"""Detect overlaps and holes in successive shown sets, using only their tile keys.

In Morton order each octree tile is one contiguous interval of LOD0 tiles, so both tests reduce
to comparing intervals on a line.
"""

import numpy as np
from numpy.typing import NDArray

from outcrop.streaming.clipmap import Clipmap

Keys = NDArray[np.int64]  # (N, 4)

_BITS = 9  # Two digits of this size span the widest clipmap: 32 tiles of LOD12.
_SPREAD_BITS = sum((np.arange(1 << _BITS) >> bit & 1) << 3 * bit for bit in range(_BITS))


class Coverage:
    def __init__(self) -> None:
        self._previous = np.zeros((0, 4), np.int64)
        self._is_disjoint = True

    def holds(self, shown: Keys, clipmap: Clipmap) -> bool:
        """Return whether no tiles overlap and the previous call's tiles in range stay covered."""
        previous, self._previous = self._previous, shown
        if np.array_equal(previous, shown):
            return self._is_disjoint
        starts, ends = _morton_intervals(shown, clipmap)
        order = starts.argsort()
        starts, ends = np.append(-1, starts[order]), np.append(-1, ends[order])
        self._is_disjoint = bool((ends[:-1] <= starts[1:]).all())
        if not self._is_disjoint:
            return False
        # Merge adjacent intervals. Each previous tile must then lie within one of them.
        gaps = ends[:-1] < starts[1:]
        starts, ends = starts[np.append(True, gaps)], ends[np.append(gaps, True)]
        old_starts, old_ends = _morton_intervals(previous, clipmap)
        return bool((old_ends <= ends[starts.searchsorted(old_starts, "right") - 1]).all())


def _morton_intervals(keys: Keys, clipmap: Clipmap) -> tuple[Keys, Keys]:
    """Return the interval's start and end for each tile in the clipmap's outermost box."""
    top, lods = len(clipmap.lows) - 1, keys[:, 0]
    starts, within = np.zeros(len(keys), np.int64), lods <= top
    for axis, low in enumerate(clipmap.lows[top]):
        index = (keys[:, 1 + axis] << lods) - (low << top)
        within &= (index >= 0) & (index < clipmap.width << top)
        digits = (np.take(_SPREAD_BITS, index >> s & (1 << _BITS) - 1) << 3 * s for s in (0, _BITS))
        starts |= sum(digits) << axis
    return starts[within], (starts + (1 << 3 * lods))[within]
