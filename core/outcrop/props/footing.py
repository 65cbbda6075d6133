"""Find the true floor near a guess, to the same bits whichever LOD made the guess.

The search only ever samples heights on the voxel lattice, and ends on one edge of it. The root
within that edge then depends on nothing but the edge.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Solid = Callable[[Array], Array]  # Of (..., 3) points, as at LOD0.

REACH_CELLS = 2  # A floor farther from the triangles than this is not what they show.

_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 3**0.5


def floors_near(solid: Solid, guesses: Array, cells_m: Array, voxel_size: float) -> Array:
    """For (N, 3) guesses from tiles with these cells, the floor's height, or NaN."""

    def values(rows: NDArray[np.intp] | slice, heights_voxels: Array) -> Array:
        points = guesses[rows].copy()
        points[:, 2] = heights_voxels * voxel_size
        return np.nan_to_num(solid(points), nan=1.0)  # NaN is air.

    every, spans = slice(None), np.round(cells_m / voxel_size)
    lows = np.floor(guesses[:, 2] / cells_m) * spans
    below, above = values(every, lows), values(every, lows + spans)
    for _ in range(REACH_CELLS):
        if len(rows := np.flatnonzero((below >= 0) | (above < 0))):
            up = above[rows] < 0
            lows[rows] += np.where(up, spans[rows], -spans[rows])
            new = values(rows, lows[rows] + up * spans[rows])
            below[rows], above[rows] = np.where(up, [above[rows], new], [new, below[rows]])
    found = (below < 0) & (above >= 0)
    while len(rows := np.flatnonzero(found & (spans > 1))):
        spans[rows] /= 2
        new = values(rows, lows[rows] + spans[rows])
        lows[rows] += (new < 0) * spans[rows]
        below[rows], above[rows] = np.where(new < 0, [new, above[rows]], [below[rows], new])
    with np.errstate(all="ignore"):
        return np.where(found, (lows + below / (below - above)) * voxel_size, np.nan)


def normals_at(solid: Solid, points: Array, step_m: float) -> Array:
    """The ground's unit normals across about twice this step. NaN where it has none."""
    a, b, c, d = solid(points + _TETRAHEDRON[:, None] * step_m)
    with np.errstate(all="ignore"):
        gradients = np.column_stack([a + b - c - d, a - b + c - d, a - b - c + d])
        return np.asarray(gradients / np.linalg.norm(gradients, axis=1, keepdims=True))
