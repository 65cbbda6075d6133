"""True relief: the ground's slope at several times the resolution of its mesh. Any thread.

A *page* covers one stack of tiles, as seen from above. The mesh gives the height of the top surface
at each column, and one Newton step on the field moves each finer texel from there onto the true
surface. That is exact for a height field, and a bump map of anything else. Where the step means
nothing, as on an overhang, the page says so and the mesh's own normal stands.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import CELLS, FIRST_SKIRT, NORMAL_SCALE, TileKey, TileMesh

Array = NDArray[np.float64]
Density = Callable[[Array, float], Array]  # Of (N, 3) points, and a cell size.

# The trust in a texel falls to 0 between these: how far it moved, and how steep the mesh is.
_STEP_CELLS = (1.5, 3.0)
_MESH_SLOPES = (3.0, 5.0)


class Page(NamedTuple):
    """Rows run north, and the outer texels lie on the stack's borders."""

    texels: NDArray[np.uint8]  # The normal's x and y (127.5 is 0), the height, and the trust.
    base_m: float  # The height that 0 stands for,
    span_m: float  # and how much more 255 does.


def relief_page(
    density: Density,
    meshes: Mapping[TileKey, TileMesh],
    voxel_size: float,
    factor: int,
    pause: Callable[[], object] = lambda: None,
) -> Page:
    """The page of some tiles above one another, with `factor` texels for each cell.

    `pause` is called before each stretch of Python, and may hold this thread back.
    """
    pause()
    key = next(iter(meshes))
    cell_m, corner_m = key.cell_m(voxel_size), key.corner_m(voxel_size)
    texel_m = cell_m / factor

    def sample(heights_m: Array, step_m: float, first: int) -> Array:
        along_m = (np.arange(heights_m.shape[-1]) + first) * step_m
        points = np.empty((*heights_m.shape, 3))
        points[..., 0], points[..., 1] = corner_m[0] + along_m, corner_m[1] + along_m[:, None]
        points[..., 2] = heights_m
        values = density(points.reshape(-1, 3), max(texel_m, voxel_size))
        pause()
        return values.reshape(heights_m.shape)

    tops_m, trust = _top_surface(meshes)
    tops_m *= cell_m
    below, above = sample(tops_m + np.array([[[-0.5]], [[0.5]]]) * cell_m, cell_m, 0)
    with np.errstate(all="ignore"):  # Whatever is not finite earns no trust.
        rises = (above - below) / cell_m
        usable = (rises > 0) & (rises < np.inf)
        columns = np.array([tops_m, np.where(usable, rises, 0), trust * usable])
        guess_m, rises, trust = _spread(_spread(columns, factor), factor)
        steps_m = np.nan_to_num(sample(guess_m, texel_m, -1) / rises, nan=np.inf)
        trust *= np.interp(abs(steps_m) / cell_m, _STEP_CELLS, (1, 0))
    limit_m = _STEP_CELLS[1] * cell_m
    return _pack(guess_m - np.clip(steps_m, -limit_m, limit_m), trust, texel_m)


def _top_surface(meshes: Mapping[TileKey, TileMesh]) -> tuple[Array, Array]:
    """For each column of the lattice, the highest floor in cells, and the trust in it."""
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


def _spread(maps: Array, factor: int) -> Array:
    """Turn the maps, and interpolate their rows to texels, with one more at each end.

    As a matrix product this would wake BLAS's threads, which then spin on every core.
    """
    places = np.clip(np.arange(-1, CELLS * factor + 2) / factor, 0, CELLS)
    lows = np.minimum(places.astype(int), CELLS - 1)
    maps, shares = np.ascontiguousarray(maps.swapaxes(1, 2)), (places - lows)[:, None]
    return np.asarray(maps[:, lows] * (1 - shares) + maps[:, lows + 1] * shares)


def _pack(heights_m: Array, trust: Array, texel_m: float) -> Page:
    inner = slice(1, -1)
    east = (heights_m[inner, :-2] - heights_m[inner, 2:]).astype(np.float32)
    north = (heights_m[:-2, inner] - heights_m[2:, inner]).astype(np.float32)
    scale = 127.5 / np.sqrt(east * east + north * north + 4 * texel_m**2)
    heights_m = heights_m[inner, inner]
    base_m, span_m = float(heights_m.min()), float(np.ptp(heights_m)) + texel_m
    texels = np.empty((*heights_m.shape, 4), np.uint8)
    texels[..., 0], texels[..., 1] = east * scale + 128, north * scale + 128
    texels[..., 2] = (heights_m - base_m) * (255 / span_m) + 0.5
    texels[..., 3] = trust[inner, inner] * 255 + 0.5
    return Page(texels, base_m, span_m)
