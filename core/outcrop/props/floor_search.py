"""Find the exact floor height near an estimate, with the same bits whichever LOD gave the estimate.

The search samples only heights on the voxel lattice, and bisects down to one lattice edge. The
interpolated root then depends on that edge alone.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.terrain import Array

Solid = Callable[[Array], Array]  # Samples the field at (..., 3) points, as at LOD0.

MAX_SEARCH_CELLS = 2  # A floor farther than this from the triangles is a different surface.

_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 3**0.5


def floor_heights(solid: Solid, estimates: Array, cells_m: Array, voxel_size: float) -> Array:
    """Return the floor's height, or NaN, for (N, 3) estimates from tiles with these cell sizes."""

    def sample(rows: NDArray[np.intp] | slice, heights_voxels: Array) -> Array:
        points = estimates[rows].copy()
        points[:, 2] = heights_voxels * voxel_size
        return np.nan_to_num(solid(points), nan=1.0)  # NaN is air.

    every, spans = slice(None), np.round(cells_m / voxel_size)
    lows = np.floor(estimates[:, 2] / cells_m) * spans
    below, above = sample(every, lows), sample(every, lows + spans)
    for _ in range(MAX_SEARCH_CELLS):  # Step up or down until the interval brackets a floor.
        if len(rows := np.flatnonzero((below >= 0) | (above < 0))):
            up = above[rows] < 0
            lows[rows] += np.where(up, spans[rows], -spans[rows])
            new = sample(rows, lows[rows] + up * spans[rows])
            below[rows], above[rows] = np.where(up, [above[rows], new], [new, below[rows]])
    found = (below < 0) & (above >= 0)
    while len(rows := np.flatnonzero(found & (spans > 1))):
        spans[rows] /= 2
        new = sample(rows, lows[rows] + spans[rows])
        lows[rows] += (new < 0) * spans[rows]
        below[rows], above[rows] = np.where(new < 0, [new, above[rows]], [below[rows], new])
    with np.errstate(all="ignore"):
        return np.where(found, (lows + below / (below - above)) * voxel_size, np.nan)


def normals_at(solid: Solid, points: Array, step_m: float) -> Array:
    """Return unit normals from a tetrahedral finite difference, or NaN where the gradient is 0."""
    a, b, c, d = solid(points + _TETRAHEDRON[:, None] * step_m)
    with np.errstate(all="ignore"):
        gradients = np.column_stack([a + b - c - d, a - b + c - d, a - b - c + d])
        return np.asarray(gradients / np.linalg.norm(gradients, axis=1, keepdims=True))
