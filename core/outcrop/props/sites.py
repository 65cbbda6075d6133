"""Find the places where a prop might stand, and where each one meets a tile's triangles.

Sites come in layers. Layer k has one in each square of 2^k metres, where a hash of the square puts
it. Each site has a *threshold*, and is used by any density above that. Coarser layers have lower
thresholds, so a far tile lists its few sites without looking at the many, and a denser scatter
holds all the sites of a sparser one.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import READ_ONLY, Array1, Array2, inline, kernel, kernel_function
from outcrop.meshing.tile import CAP, CELLS, TileKey, TileMesh

Array = NDArray[np.float64]
_Points = Annotated[Array2[np.float32], READ_ONLY]

# The columns of a site. Z is on the triangles, and each draw is a random number from 0 to 1.
X, Y, Z, CELL, TILE, THRESHOLD, DRAWS, COLUMNS = 0, 1, 2, 3, 4, 5, 6, 14

_COARSEST_LAYER = 12


class Floors:
    """The upward triangles of one tile's ground, sorted by the column of cells that holds them."""

    def __init__(self, key: TileKey, mesh: TileMesh, voxel_size: float) -> None:
        self.cell_m = key.cell_m(voxel_size)
        x, y, z = (float(index * CELLS * self.cell_m) for index in key[1:])
        self.corner_m = x, y, z
        self._points = mesh.words[mesh.sections[-1] :].view(np.float32).reshape(-1, 4)
        self._corners, self._starts = _sort_floors(self._points, mesh.words[: mesh.sections[CAP]])

    def sites(self, salt: int, density_m2: float, tile: int) -> Array:
        """One row for each floor at each site. `tile` only goes into the column of that name."""
        floors, place = (self._points, self._corners, self._starts), (self.corner_m, self.cell_m)
        return _sites(*floors, *place, tile, np.uint64(salt), float(density_m2))


@kernel
def _sort_floors(
    points: _Points, indices: Annotated[Array1[np.uint32], READ_ONLY]
) -> tuple[Array2[np.int32], Array1[np.int32]]:
    """Column c has the triangles from `starts[c]` to `starts[c + 1]`."""
    columns = np.empty(len(indices) // 3, np.int64)
    starts = np.zeros(CELLS * CELLS + 2, np.int32)
    for triangle in range(len(columns)):
        a, b, c = indices[3 * triangle], indices[3 * triangle + 1], indices[3 * triangle + 2]
        ax, bx, cx = points[a, 0], points[b, 0], points[c, 0]
        ay, by, cy = points[a, 1], points[b, 1], points[c, 1]
        columns[triangle] = -1
        if (bx - ax) * (cy - ay) > (by - ay) * (cx - ax):
            columns[triangle] = int(min(ay, by, cy)) * CELLS + int(min(ax, bx, cx))
            starts[columns[triangle] + 2] += 1
    for column in range(2, len(starts)):
        starts[column] += starts[column - 1]
    corners = np.empty((starts[-1], 3), np.int32)
    for triangle in range(len(columns)):
        if columns[triangle] >= 0:
            row = starts[columns[triangle] + 1]
            starts[columns[triangle] + 1] += 1
            for corner in range(3):
                corners[row, corner] = indices[3 * triangle + corner]
    return corners, starts


@kernel
def _sites(
    points: _Points,
    corners: Array2[np.int32],
    starts: Array1[np.int32],
    corner_m: tuple[float, float, float],
    cell_m: float,
    tile: int,
    salt: np.uint64,
    density_m2: float,
) -> Array:
    (x0, y0, z0), width_m = corner_m, CELLS * cell_m
    sites, count = np.empty((64, COLUMNS)), 0
    layer, side_m = _COARSEST_LAYER, 2.0**_COARSEST_LAYER
    # Together, the coarser layers hold a third as many sites as this one.
    while 1 / (3 * side_m * side_m) < density_m2:
        for row in range(math.floor(y0 / side_m), math.ceil((y0 + width_m) / side_m)):
            for column in range(math.floor(x0 / side_m), math.ceil((x0 + width_m) / side_m)):
                state = _mixed(_mixed(_mixed(salt, layer), row), column)
                threshold = (1 / 3 + _draw(state, 0)) / (side_m * side_m)
                x, y = (column + _draw(state, 1)) * side_m, (row + _draw(state, 2)) * side_m
                u, v = (x - x0) / cell_m, (y - y0) / cell_m
                if threshold >= density_m2 or not (0 <= u < CELLS and 0 <= v < CELLS):
                    continue
                under = int(v) * CELLS + int(u)
                for triangle in range(starts[under], starts[under + 1]):
                    height = _height(points, corners, triangle, u, v)
                    if height == -1:
                        continue
                    if count == len(sites):
                        sites = doubled(sites)
                    sites[count, X], sites[count, Y], sites[count, Z] = x, y, z0 + height * cell_m
                    sites[count, CELL], sites[count, TILE] = cell_m, tile
                    sites[count, THRESHOLD] = threshold
                    for draw in range(DRAWS, COLUMNS):
                        sites[count, draw] = _draw(state, draw)
                    count += 1
        layer, side_m = layer - 1, side_m / 2
    return sites[:count]


@inline
def _mixed(state: np.uint64, value: int) -> np.uint64:
    """A step of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state += np.uint64(value + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@inline
def _draw(state: np.uint64, index: int) -> float:
    return float(_mixed(state, index) >> np.uint64(11)) / 2.0**53


@inline
def _height(points: _Points, corners: Array2[np.int32], triangle: int, u: float, v: float) -> float:
    """Of a triangle over a point, or -1 if it is not over it."""
    total = height = 0.0
    for corner in range(3):
        a, b = corners[triangle, (corner + 1) % 3], corners[triangle, (corner + 2) % 3]
        weight = (points[a, 0] - u) * (points[b, 1] - v) - (points[a, 1] - v) * (points[b, 0] - u)
        if weight < 0:
            return -1
        total, height = total + weight, height + weight * points[corners[triangle, corner], 2]
    return height / total if total else -1


@kernel_function(allocates=True)
def doubled(table: np.ndarray) -> np.ndarray:
    """A copy with room for as many rows again."""
    larger = np.empty((2 * len(table), table.shape[1]), table.dtype)
    for row in range(len(table)):
        for column in range(table.shape[1]):
            larger[row, column] = table[row, column]
    return larger
