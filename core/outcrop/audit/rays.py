"""Ray-triangle intersection against the drawn meshes, independent of the field and the mesher."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.audit.view import Points, SettledView
from outcrop.jit import Array1, Array2, inline, kernel
from outcrop.jit.vec3 import Vector, cross, dot, minus, row
from outcrop.meshing.tile import FACES, FIRST_SKIRT

_GROUP_SIZE = 32  # Consecutive triangles are close together, so they share a bounding box.


class RayHits(NamedTuple):
    distances: Array1[np.float64]  # Infinite for a miss.
    is_back_face: Array1[np.bool_]
    tiles: Array1[np.int64]  # Indices into the view's `masks`.


def cast_rays(view: SettledView, origins: Points, directions: Points) -> RayHits:
    count = len(origins)
    origins, directions = (np.require(a, np.float64, ["C", "W"]) for a in (origins, directions))
    hits = RayHits(np.full(count, np.inf), np.zeros(count, np.bool_), np.full(count, -1))
    for tile, (key, mask) in enumerate(view.masks.items()):
        mesh = view.meshes[key]
        skirts = [FIRST_SKIRT + face for face in range(FACES) if not mask >> face & 1]
        drawn = np.concatenate([mesh.triangles(), *(mesh.triangles(s, s + 1) for s in skirts)])
        if len(drawn):
            vertices = mesh.positions_m(key, view.terrain.voxel_size)
            _cast_at_tile(vertices, drawn, origins, directions, hits, tile)
    return hits


@kernel
def _cast_at_tile(
    vertices: Array2[np.float64],
    triangles: Array2[np.uint32],
    origins: Array2[np.float64],
    directions: Array2[np.float64],
    hits: RayHits,
    tile: int,
) -> None:
    groups = (len(triangles) + _GROUP_SIZE - 1) // _GROUP_SIZE
    lows, highs = np.full((groups + 1, 3), np.inf), np.full((groups + 1, 3), -np.inf)
    for index in range(3 * len(triangles)):
        for axis in range(3):
            coordinate = vertices[triangles[index // 3, index % 3], axis]
            for box in (index // 3 // _GROUP_SIZE, groups):  # The last box bounds the tile.
                lows[box, axis] = min(lows[box, axis], coordinate)
                highs[box, axis] = max(highs[box, axis], coordinate)
    for ray in range(len(origins)):
        origin, direction = row(origins, ray), row(directions, ray)
        nearest = _intersect_box(row(lows, groups), row(highs, groups), origin, direction)
        if nearest >= hits.distances[ray]:
            continue
        for box in range(groups):
            if (
                _intersect_box(row(lows, box), row(highs, box), origin, direction)
                >= hits.distances[ray]
            ):
                continue
            for index in range(box * _GROUP_SIZE, min((box + 1) * _GROUP_SIZE, len(triangles))):
                a = minus(row(vertices, triangles[index, 0]), origin)
                b = minus(row(vertices, triangles[index, 1]), origin)
                c = minus(row(vertices, triangles[index, 2]), origin)
                distance, is_back_face = _intersect_triangle(a, b, c, direction)
                if 0 < distance < hits.distances[ray]:
                    hits.distances[ray], hits.is_back_face[ray] = distance, is_back_face
                    hits.tiles[ray] = tile


@inline
def _intersect_box(low: Vector, high: Vector, origin: Vector, direction: Vector) -> float:
    """Return the distance at which a ray enters a box (slab test), or infinity for a miss."""
    first, last = 0.0, math.inf
    for axis in range(3):
        a = (low[axis] - origin[axis]) / direction[axis]
        b = (high[axis] - origin[axis]) / direction[axis]
        first, last = max(first, min(a, b)), min(last, max(a, b))
    return first if first <= last * (1 + 1e-12) else math.inf


@inline
def _intersect_triangle(a: Vector, b: Vector, c: Vector, direction: Vector) -> tuple[float, bool]:
    """Watertight test of a ray from the origin: adjacent triangles share each edge's product."""
    u, v, w = dot(cross(b, c), direction), dot(cross(c, a), direction), dot(cross(a, b), direction)
    if (u < 0 or v < 0 or w < 0) and (u > 0 or v > 0 or w > 0):
        return math.inf, False
    weighted = u * dot(a, direction) + v * dot(b, direction) + w * dot(c, direction)
    return weighted / (u + v + w), u + v + w > 0
