"""Join tiles of one LOD into one mesh. Plain numpy.

Positions stay in cells until the end. There, neighbours agree to the bit, so welding needs no
tolerance, and a vertex of the surface is a whole number on two axes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.base.limits import Vector
from outcrop.meshing.tile import CELLS, FACES, FIRST_SKIRT, TileKey, TileMesh

Array = NDArray[np.float64]
Indices = NDArray[np.int32]

_NEAR_CELLS = 8192  # Within so many of 0, float32 tells apart a thousand places in a cell.
_LEAST_GAP_CELLS, _GAP_FLOAT32_STEPS = 2.0**-12, 4


@dataclass(frozen=True, eq=False)
class Mesh:
    """In world space. Triangles are counter-clockwise from outside.

    Less its `origin`, which is 0 on any axis where that will do, a mesh can be rounded to float32
    and still have no two vertices alike and no triangle without area.
    """

    vertices: Array
    normals: Array
    triangles: NDArray[np.int64]
    origin: Vector = (0.0, 0.0, 0.0)

    def __repr__(self) -> str:
        return f"<Mesh: {len(self.vertices):,} vertices, {len(self.triangles):,} triangles>"


class Patch(NamedTuple):
    """A mesh on its way: positions in cells, and normals still packed."""

    cells: Array
    normals: NDArray[np.int16]
    surface: Indices
    skirts: Indices


NO_PATCH = Patch(np.zeros((0, 3)), np.zeros((0, 2), np.int16), *np.zeros((2, 0, 3), np.int32))


def patch_of(key: TileKey, mesh: TileMesh, faces: int) -> Patch:
    """A tile's surface, with the skirts of a mask of faces."""
    shown = [FIRST_SKIRT + face for face in range(FACES) if faces >> face & 1]
    skirts = np.concatenate(
        [NO_PATCH.skirts, *(mesh.triangles(s, s + 1).view(np.int32) for s in shown)]
    )
    cells = mesh.vertices["position"] + np.array(key[1:], np.float64) * CELLS
    return Patch(cells, mesh.vertices["normal"], mesh.triangles().view(np.int32), skirts)


def joined(patches: Iterable[Patch]) -> Patch:
    """Side by side, with nothing shared yet. Gives up as soon as there are too many triangles."""
    parts, vertices, triangles = [NO_PATCH], 0, 0
    for patch in patches:
        parts.append(
            patch._replace(surface=patch.surface + vertices, skirts=patch.skirts + vertices)
        )
        vertices += len(patch.cells)
        triangles += len(patch.surface) + len(patch.skirts)
        check_triangles(triangles)
    return Patch._make(map(np.concatenate, zip(*parts, strict=True)))


def check_triangles(count: int) -> None:
    if count > limits.MAX_EXPORT_TRIANGLES:
        raise InputError(
            f"the mesh would pass the limit of {limits.MAX_EXPORT_TRIANGLES:,} triangles:"
            " export less at once, or a coarser LOD, which has a quarter as many"
        )


def welded(patch: Patch, ends: ArrayLike = ()) -> Patch:
    """Share the vertices that coincide, and drop what that leaves flat or unused.

    Vertices can only coincide on the faces of tiles, and on the planes `ends`, of shape (N, 3).
    """
    cells, on_face = patch.cells, np.zeros(len(patch.cells), bool)
    for along, planes in zip(cells.T, np.reshape(ends, (-1, 3)).T, strict=True):
        on_face |= (np.floor(along / CELLS) * CELLS == along) | np.isin(along, planes)
    order = np.flatnonzero(on_face)
    order = order[np.lexsort(cells[order].T)]
    is_first = np.diff(cells[order], axis=0, prepend=np.nan).any(axis=1)
    same = np.arange(len(cells), dtype=np.int32)
    same[order] = order[is_first][np.cumsum(is_first) - 1]
    surface, skirts = (_whole(same[triangles]) for triangles in (patch.surface, patch.skirts))
    skirts = skirts[np.count_nonzero(np.ptp(cells[skirts], axis=1), axis=1) > 1]
    used = np.zeros(len(cells), bool)
    used[surface] = used[skirts] = True
    numbers = np.cumsum(used, dtype=np.int32) - 1
    return Patch(cells[used], patch.normals[used], numbers[surface], numbers[skirts])


def _whole(triangles: Indices) -> Indices:
    a, b, c = triangles.T
    return np.asarray(triangles[(a != b) & (b != c) & (c != a)])


def origin_for(lo: ArrayLike, hi: ArrayLike, cell_m: float) -> Vector:
    """On each axis: 0 if the box is near it, and otherwise the whole metre at its middle."""
    ends = np.array([lo, hi])
    is_near = (abs(ends).max(axis=0) <= _NEAR_CELLS * cell_m) | (ends.prod(axis=0) <= 0)
    x, y, z = np.where(is_near, 0, ends.mean(axis=0).round()).tolist()
    return x, y, z


def placed(
    cells: Array, place: Callable[[Array, int], Array], cell_m: float, origin: Vector
) -> Array:
    """World positions, by `place(cells, axis)`, with each vertex clear of both ends of its edge.

    Where the surface passes through a lattice point, as a plane at a whole height does, the edges
    that meet there all have a vertex a micrometre from it, which float32 would merge.
    """
    points = np.empty_like(cells)
    for axis, along in enumerate(cells.T):
        points[:, axis], moves = place(along, axis), np.flatnonzero(along != np.floor(along))
        start_m, end_m = place(np.floor(along[moves]), axis), place(np.ceil(along[moves]), axis)
        steps_m = np.spacing((abs(start_m - origin[axis]) + 2 * cell_m).astype(np.float32))
        gaps_m = np.maximum(_GAP_FLOAT32_STEPS * steps_m, _LEAST_GAP_CELLS * cell_m)
        gaps_m = np.minimum(gaps_m, (end_m - start_m) / 4)
        points[moves, axis] = points[moves, axis].clip(start_m + gaps_m, end_m - gaps_m)
    return points
