"""The whole clipmap round an eye as one mesh: what the viewer would draw, out to the horizon.

Each LOD is welded. Skirts close the gaps between LODs, and the outer edge is left open.
"""

from collections.abc import Callable

import numpy as np

from outcrop.base.limits import Vector
from outcrop.export import Progress, no_progress, welding
from outcrop.export.welding import Array, Mesh
from outcrop.meshing.terrain import Terrain
from outcrop.meshing.tile import ALL_FACES, CELLS, TileKey, TileMesh, unpack_normals
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import Streamer

Shown = tuple[TileKey, TileMesh, int]  # With a mask of the faces whose skirts are needed.


def mesh_view(
    world: Terrain, eye: Vector, settings: StreamSettings, progress: Progress = no_progress
) -> Mesh:
    progress("Meshing", 0)
    tiles = _shown(world, eye, settings)
    welding.check_triangles(sum(len(mesh.triangles()) for _, mesh, _ in tiles))
    origin = welding.origin_for(eye, eye, world.voxel_size)
    vertices, normals, triangles, earlier = [], [], [], 0
    for lod in range(settings.max_clip_level + 1):
        progress("Welding", lod / (settings.max_clip_level + 1))
        parts = (welding.patch_of(*tile) for tile in tiles if tile[0].lod == lod)
        patch, cell_m = welding.welded(welding.joined(parts)), world.voxel_size * 2**lod
        triangles.append(np.concatenate([patch.surface, patch.skirts], dtype=np.int64) + earlier)
        vertices.append(welding.placed(patch.cells, _on_lattice(cell_m), cell_m, origin))
        normals.append(unpack_normals(patch.normals))
        earlier += len(patch.cells)
    return Mesh(np.vstack(vertices), np.vstack(normals), np.vstack(triangles), origin)


def _on_lattice(cell_m: float) -> Callable[[Array, int], Array]:
    return lambda cells, _: cells * cell_m


def _shown(world: Terrain, eye: Vector, settings: StreamSettings) -> list[Shown]:
    with Streamer(world.builder(), None, settings) as streamer:
        tiles, meshes = streamer.settle(eye).tiles, streamer.shown.meshes()
        top = settings.max_clip_level
        low, end = streamer.shown.clipmap.boxes()[top] * CELLS << top
    shown = []
    for row, hidden in sorted(zip(tiles.keys.tolist(), tiles.masks.tolist(), strict=True)):
        key = TileKey(*row)
        corner, width = np.array(key[1:]) * CELLS << key.lod, CELLS << key.lod
        outer = np.column_stack([corner == low, corner + width == end]).ravel()
        shown.append((key, meshes[key], ALL_FACES & ~hidden & ~int(outer @ 2 ** np.arange(6))))
    return shown
