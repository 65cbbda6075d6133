"""The rock within a box, as one closed mesh: the tiles' surfaces, walled by their outer skirts."""

import numpy as np

from outcrop.export import Progress, no_progress, welding
from outcrop.export.box import Box, Column
from outcrop.export.welding import Array, Indices, Mesh, Patch
from outcrop.meshing.terrain import Terrain
from outcrop.meshing.tile import TileKey, unpack_normals

_FITTED_CELLS = 2  # This near a side, a tile's normals saw stretched or folded samples.


def mesh_box(
    world: Terrain, box: Box, workers: int | None = None, progress: Progress = no_progress
) -> Mesh:
    patch = welding.joined(box.columns(world, lambda tiles: _patch(box, tiles), workers, progress))
    progress("Welding", 0)
    cells, packed, surface, walls = patch = welding.welded(patch, box.planes)  # Frees the old.
    triangles = np.concatenate([surface, _without_t_junctions(cells, walls)], dtype=np.int64)
    origin = welding.origin_for(box.lo, box.hi, box.cell_m)
    progress("Welding", 0.6)
    vertices, normals = welding.placed(cells, box.place, box.cell_m, origin), unpack_normals(packed)
    _mend_normals(world, box, cells, vertices, normals)
    return Mesh(vertices, normals, triangles, origin)


def _patch(box: Box, tiles: Column) -> Patch:
    parts = [(key, mesh, _outer_faces(box, key)) for key, mesh in tiles.items()]
    patch = welding.joined(welding.patch_of(*p) for p in parts if p[1].has_surface or p[2])
    np.clip(patch.cells, *box.planes, out=patch.cells)
    return patch


def _outer_faces(box: Box, key: TileKey) -> int:
    ends = (
        end == i for i, run in zip(key[1:], box.tiles, strict=True) for end in (run[0], run[-1])
    )
    return sum(is_outer << face for face, is_outer in enumerate(ends))


def _without_t_junctions(cells: Array, walls: Indices) -> Indices:
    """Two skirts divide the line between them differently. Give each the other's vertices too."""
    corners = np.unique(walls)
    corners = corners[(cells[corners] % 1 == 0).all(axis=1)]
    ranks = np.empty(len(cells), np.int32)
    for axis in range(3):
        across = [(axis + 1) % 3, (axis + 2) % 3]
        # In this order, whatever lies between two corners on a line ranks between them.
        order = corners[np.lexsort(cells[corners].T[[axis, *across]])]
        ranks[:], ranks[order] = -1, np.arange(len(order))
        done = []
        while len(walls):
            here, beside = ranks[walls], cells[walls][..., across]
            there = np.roll(here, -1, 1)
            long = (beside == np.roll(beside, -1, 1)).all(axis=2) & (abs(here - there) > 1)
            long &= np.minimum(here, there) >= 0
            done.append(walls[~long.any(axis=1)])
            split = np.flatnonzero(long.any(axis=1))
            a, b, c = (walls[split, (long[split].argmax(axis=1) + i) % 3] for i in range(3))
            middle = order[(ranks[a] + ranks[b]) // 2]
            walls = np.hstack([[a, middle, c], [middle, b, c]]).T
        walls = np.concatenate([*done, walls])
    return walls


def _mend_normals(world: Terrain, box: Box, cells: Array, vertices: Array, normals: Array) -> None:
    """A wall's own vertices face outward, and the surface keeps its true normals up to the rim."""
    first, last = box.planes
    near = np.flatnonzero(((cells < first + _FITTED_CELLS) | (cells > last - _FITTED_CELLS)).any(1))
    is_wall = (cells[near] % 1 == 0).all(axis=1)
    walls, rim = near[is_wall], near[~is_wall]
    ahead, behind = world.density(
        vertices[rim, None] + box.cell_m * np.array([[np.eye(3)], [-np.eye(3)]]),
        cell_size=box.cell_m,
    )
    with np.errstate(all="ignore"):
        outward = (cells[walls] == last) * 1.0 - (cells[walls] == first)
        for which, ways in (walls, outward), (rim, ahead - behind):
            units = ways / np.linalg.norm(ways, axis=1, keepdims=True)
            usable = np.linalg.norm(units, axis=1) > 0.5  # Not where the gradient is 0, or NaN.
            normals[which[usable]] = units[usable]
