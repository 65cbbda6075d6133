"""The triangles round the walker, copied out of the LOD0 tiles that are shown.

Skirts are among them. They lie within rock, and so only matter while neighbours differ, as during
a reload: then they are the wall that is drawn.
"""

import itertools
from typing import Annotated, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from outcrop.base.limits import Vector
from outcrop.jit import READ_ONLY, Array1, Array2, kernel
from outcrop.jit.vec3 import cross, minus, row
from outcrop.meshing.tile import CELLS, GROUND, SECTIONS, TileKey, TileMesh
from outcrop.streaming.telemetry.status import Ring
from outcrop.walking.capsule import HEIGHT_M, Triangles, height_over, is_clear

# Vertices lie on a lattice of 2^-18 cells. A vertical this far off a point of it meets no edge.
_OFF_LATTICE_CELLS = np.array([0.3183, 0.5772, 0.0]) * 2.0**-16


class Terrain(Protocol):
    """What is drawn. A `Streamer` is one."""

    @property
    def voxel_size(self) -> float: ...

    @property
    def ring(self) -> Ring: ...

    def mesh(self, key: TileKey) -> TileMesh | None: ...


class Patch(NamedTuple):
    box: NDArray[np.float64]  # Low and high corners. Every triangle that meets it is here.
    triangles: Triangles
    meshes: dict[TileKey, TileMesh]
    voxel_size: float

    @classmethod
    def around(cls, terrain: Terrain, feet: Vector, reach_m: float) -> Self | None:
        """The patch of all within `reach_m` of the body's axis, or None if a tile is not shown."""
        voxel_size = terrain.voxel_size
        box = np.add(feet, [[-reach_m] * 3, [reach_m, reach_m, reach_m + HEIGHT_M]])
        first, last = np.floor(box / (CELLS * voxel_size)).astype(int).tolist()
        meshes = {}
        for index in itertools.product(*map(range, first, [end + 1 for end in last])):
            if (mesh := terrain.mesh(key := TileKey(0, *index))) is None:
                return None
            meshes[key] = mesh
        parts = [
            (_within(mesh, box / voxel_size - corner) + corner) * voxel_size
            for key, mesh in meshes.items()
            for corner in [np.multiply(key[1:], CELLS)]
        ]
        return cls(box, np.concatenate(parts), meshes, voxel_size)

    def is_current(self, terrain: Terrain) -> bool:
        same = (terrain.mesh(key) is mesh for key, mesh in self.meshes.items())
        return terrain.voxel_size == self.voxel_size and all(same)

    def first_room(self, places: NDArray[np.float64]) -> Vector | None:
        """The first of these (N, 3) places for the feet at which the body is wholly in the air."""
        places = places[_are_clear(self.triangles, places)]
        cells = np.add(places, (0, 0, HEIGHT_M / 2)) / self.voxel_size
        cells = np.round(cells * 2.0**16) / 2.0**16 + _OFF_LATTICE_CELLS
        tiles, in_air = np.floor(cells / CELLS), np.zeros(len(places), np.bool_)
        for key, mesh in self.meshes.items():
            if (here := (tiles == key[1:]).all(axis=1)).any():
                points = cells[here] - np.multiply(key[1:], CELLS)
                above = np.array([points.min(axis=0), [*points.max(axis=0)[:2], CELLS]])
                in_air[here] = _are_outside(_within(mesh, above), points)
        if not in_air.any():
            return None
        x, y, z = places[in_air.argmax()].tolist()
        return x, y, z


def _within(mesh: TileMesh, box_cells: NDArray[np.float64]) -> Triangles:
    words, end = mesh.words, mesh.sections[SECTIONS]
    vertices = words[end:].view(np.float32).reshape(-1, 4)
    return _select(words[mesh.sections[GROUND] : end].reshape(-1, 3), vertices, box_cells)


@kernel
def _select(
    indices: Annotated[Array2[np.uint32], READ_ONLY],
    vertices: Annotated[Array2[np.float32], READ_ONLY],
    box: Array2[np.float64],
) -> Triangles:
    triangles, count = np.empty((len(indices), 3, 3)), 0
    for index in range(len(indices)):
        meets = True
        for axis in range(3):
            a = triangles[count, 0, axis] = vertices[indices[index, 0], axis]
            b = triangles[count, 1, axis] = vertices[indices[index, 1], axis]
            c = triangles[count, 2, axis] = vertices[indices[index, 2], axis]
            if min(min(a, b), c) > box[1, axis] or max(max(a, b), c) < box[0, axis]:
                meets = False
                break
        count += meets
    return triangles[:count]


@kernel
def _are_clear(triangles: Triangles, places: Array2[np.float64]) -> Array1[np.bool_]:
    clear = np.empty(len(places), np.bool_)
    for index in range(len(places)):
        clear[index] = is_clear(triangles, row(places, index))
    return clear


@kernel
def _are_outside(solid: Triangles, points: Array2[np.float64]) -> Array1[np.bool_]:
    """A point is outside a closed solid if the way up from it enters as often as it leaves."""
    outside = np.empty(len(points), np.bool_)
    for index in range(len(points)):
        (x, y, z), exits = row(points, index), 0
        for face in range(len(solid)):
            if height_over(solid[face], x, y) > z:
                a, b, c = row(solid[face], 0), row(solid[face], 1), row(solid[face], 2)
                exits += 1 if cross(minus(b, a), minus(c, a))[2] > 0 else -1
        outside[index] = exits <= 0
    return outside
