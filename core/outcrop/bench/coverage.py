"""Find overlaps and lost ground in a series of shown sets, from their keys alone.

In Morton order every tile of an octree is one run of LOD0 tiles, so both questions become
questions about intervals on a line.
"""

import numpy as np
from numpy.typing import NDArray

from outcrop.streaming.clipmap import Clipmap

Keys = NDArray[np.int64]  # (N, 4)

_BITS = 9  # Two such digits span the widest clipmap: 32 tiles of LOD12.
_SPREAD = sum((np.arange(1 << _BITS) >> bit & 1) << 3 * bit for bit in range(_BITS))


class Coverage:
    def __init__(self) -> None:
        self._before = np.zeros((0, 4), np.int64)
        self._apart = True

    def holds(self, shown: Keys, clipmap: Clipmap) -> bool:
        """Whether no tiles overlap, and all that the last call had in range is still covered."""
        before, self._before = self._before, shown
        if np.array_equal(before, shown):
            return self._apart
        starts, ends = _runs(shown, clipmap)
        order = starts.argsort()
        starts, ends = np.append(-1, starts[order]), np.append(-1, ends[order])
        self._apart = bool((ends[:-1] <= starts[1:]).all())
        if not self._apart:
            return False
        # Join the runs that touch. Each earlier tile must then lie within one.
        gaps = ends[:-1] < starts[1:]
        starts, ends = starts[np.append(True, gaps)], ends[np.append(gaps, True)]
        old_starts, old_ends = _runs(before, clipmap)
        return bool((old_ends <= ends[starts.searchsorted(old_starts, "right") - 1]).all())


def _runs(keys: Keys, clipmap: Clipmap) -> tuple[Keys, Keys]:
    """The start and the end of each tile that lies in the clipmap's outermost box."""
    top, lods = len(clipmap.lows) - 1, keys[:, 0]
    starts, within = np.zeros(len(keys), np.int64), lods <= top
    for axis, low in enumerate(clipmap.lows[top]):
        index = (keys[:, 1 + axis] << lods) - (low << top)
        within &= (index >= 0) & (index < clipmap.width << top)
        digits = (np.take(_SPREAD, index >> at & (1 << _BITS) - 1) << 3 * at for at in (0, _BITS))
        starts |= sum(digits) << axis
    return starts[within], (starts + (1 << 3 * lods))[within]
