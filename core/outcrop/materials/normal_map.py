"""Bake a normal map for a stack of tiles, at several times the mesh's resolution. Any thread.

The map is a top-down view. The mesh gives the top surface's height in each column, and one Newton
step on the field moves each texel from there to the true surface. That is exact for a height field,
and approximate otherwise. Where it fails, as on an overhang, the texel's confidence is 0, and the
shader keeps the mesh's normal.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.terrain import Array
from outcrop.meshing.tile import CELLS, FIRST_SKIRT, NORMAL_SCALE, TileKey, TileMesh

Density = Callable[[Array, float], Array]  # Takes (N, 3) points and a cell size.

# Confidence falls from 1 to 0 over these ranges of the Newton step's length and the mesh's slope.
_STEP_CELLS, _MESH_SLOPES = (1.5, 3.0), (3.0, 5.0)


class NormalMap(NamedTuple):
    """One baked normal map. Rows run north, and the outer texels are on the stack's borders."""

    texels: NDArray[np.uint8]  # The normal's x and y (127.5 is 0), the height, and the confidence.
    base_m: float  # The height channel's 0.
    span_m: float  # The height channel's range.


def bake_normal_map(
    density: Density,
    meshes: Mapping[TileKey, TileMesh],
    voxel_size: float,
    factor: int,
    pause: Callable[[], object] = lambda: None,
) -> NormalMap:
    """Bake the normal map of one stack of tiles, with `factor` texels for each cell.

    `pause` is called before each stretch of Python code, and may block to yield to another thread.
    """
    pause()
    key = next(iter(meshes))
    cell_m, corner_m = key.cell_m(voxel_size), key.corner_m(voxel_size)
    texel_m = cell_m / factor

    def sample(heights_m: Array, step_m: float, first: int) -> Array:
        offsets_m = (np.arange(heights_m.shape[-1]) + first) * step_m
        points = np.empty((*heights_m.shape, 3))
        points[..., 0], points[..., 1] = corner_m[0] + offsets_m, corner_m[1] + offsets_m[:, None]
        points[..., 2] = heights_m
        values = density(points.reshape(-1, 3), max(texel_m, voxel_size))
        pause()
        return values.reshape(heights_m.shape)

    tops_m, confidence = _top_surface(meshes)
    tops_m *= cell_m
    below, above = sample(tops_m + np.array([[[-0.5]], [[0.5]]]) * cell_m, cell_m, 0)
    with np.errstate(all="ignore"):  # Values that are not finite get a confidence of 0.
        derivatives = (above - below) / cell_m
        usable = (derivatives > 0) & (derivatives < np.inf)
        columns = np.array([tops_m, np.where(usable, derivatives, 0), confidence * usable])
        guess_m, derivatives, confidence = _upsample(_upsample(columns, factor), factor)
        steps_m = np.nan_to_num(sample(guess_m, texel_m, -1) / derivatives, nan=np.inf)
        confidence *= np.interp(abs(steps_m) / cell_m, _STEP_CELLS, (1, 0))
    limit_m = _STEP_CELLS[1] * cell_m
    return _pack(guess_m - np.clip(steps_m, -limit_m, limit_m), confidence, texel_m)


def _top_surface(meshes: Mapping[TileKey, TileMesh]) -> tuple[Array, Array]:
    """Return each lattice column's highest upward-facing vertex in cells, and its confidence."""
    tops = np.full((CELLS + 1, CELLS + 1), -np.inf)
    for key, mesh in meshes.items():
        vertices = mesh.vertices[: mesh.indices[: mesh.sections[FIRST_SKIRT]].max() + 1]
        (x, y, z), (nx, ny) = vertices["position"].T, abs(vertices["normal"].T.astype(np.int32))
        floors = (x == np.floor(x)) & (y == np.floor(y)) & (nx + ny < NORMAL_SCALE)
        columns = y[floors].astype(int), x[floors].astype(int)
        np.maximum.at(tops, columns, z[floors].astype(float) + key.iz * CELLS)
    found = tops > -np.inf
    tops[~found] = tops[found].mean() if found.any() else 0
    return tops, found * np.interp(np.hypot(*np.gradient(tops)), _MESH_SLOPES, (1, 0))


def _upsample(maps: Array, factor: int) -> Array:
    """Transpose the maps and interpolate their rows linearly, with a one-texel border.

    A matrix product would wake the BLAS threads, which then spin on every core.
    """
    rows = np.clip(np.arange(-1, CELLS * factor + 2) / factor, 0, CELLS)
    lows = np.minimum(rows.astype(int), CELLS - 1)
    maps, t = np.ascontiguousarray(maps.swapaxes(1, 2)), (rows - lows)[:, None]
    return np.asarray(maps[:, lows] * (1 - t) + maps[:, lows + 1] * t)


def _pack(heights_m: Array, confidence: Array, texel_m: float) -> NormalMap:
    inner = slice(1, -1)
    east = (heights_m[inner, :-2] - heights_m[inner, 2:]).astype(np.float32)
    north = (heights_m[:-2, inner] - heights_m[2:, inner]).astype(np.float32)
    scale = 127.5 / np.sqrt(east * east + north * north + 4 * texel_m**2)
    heights_m = heights_m[inner, inner]
    base_m, span_m = float(heights_m.min()), float(np.ptp(heights_m)) + texel_m
    texels = np.empty((*heights_m.shape, 4), np.uint8)
    texels[..., 0], texels[..., 1] = east * scale + 128, north * scale + 128
    texels[..., 2] = (heights_m - base_m) * (255 / span_m) + 0.5
    texels[..., 3] = confidence[inner, inner] * 255 + 0.5
    return NormalMap(texels, base_m, span_m)
