"""Cast rays at the triangles that are drawn. Knows nothing of cells, fields or the mesher."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.audit.survey import Points, Survey
from outcrop.jit import Array1, Array2, inline, kernel
from outcrop.jit.vec3 import Vector, cross, dot, minus, row
from outcrop.meshing.tile import FACES, FIRST_SKIRT

_BUNCH = 32  # Triangles that follow one another lie close, so a box round a few skips them well.


class Hits(NamedTuple):
    distances: Array1[np.float64]  # Infinite for a ray that meets nothing.
    on_back: Array1[np.bool_]
    tiles: Array1[np.int64]  # Indices into the survey's masks.


def cast(survey: Survey, origins: Points, directions: Points) -> Hits:
    count = len(origins)
    origins, directions = (
        np.require(rays, np.float64, ["C", "W"]) for rays in (origins, directions)
    )
    hits = Hits(np.full(count, np.inf), np.zeros(count, np.bool_), np.full(count, -1))
    for tile, (key, mask) in enumerate(survey.masks.items()):
        mesh = survey.meshes[key]
        skirts = [FIRST_SKIRT + face for face in range(FACES) if not mask >> face & 1]
        drawn = np.concatenate([mesh.triangles(), *(mesh.triangles(s, s + 1) for s in skirts)])
        if len(drawn):
            vertices = mesh.positions_m(key, survey.world.voxel_size)
            _cast(vertices, drawn, origins, directions, hits, tile)
    return hits


@kernel
def _cast(
    vertices: Array2[np.float64],
    triangles: Array2[np.uint32],
    origins: Array2[np.float64],
    directions: Array2[np.float64],
    hits: Hits,
    tile: int,
) -> None:
    bunches = (len(triangles) + _BUNCH - 1) // _BUNCH
    lows, highs = np.full((bunches + 1, 3), np.inf), np.full((bunches + 1, 3), -np.inf)
    for index in range(3 * len(triangles)):
        for axis in range(3):
            at = vertices[triangles[index // 3, index % 3], axis]
            for box in (index // 3 // _BUNCH, bunches):  # The last box holds them all.
                lows[box, axis] = min(lows[box, axis], at)
                highs[box, axis] = max(highs[box, axis], at)
    for ray in range(len(origins)):
        origin, direction = row(origins, ray), row(directions, ray)
        nearest = _entry(row(lows, bunches), row(highs, bunches), origin, direction)
        if nearest >= hits.distances[ray]:
            continue
        for box in range(bunches):
            if _entry(row(lows, box), row(highs, box), origin, direction) >= hits.distances[ray]:
                continue
            for index in range(box * _BUNCH, min((box + 1) * _BUNCH, len(triangles))):
                a = minus(row(vertices, triangles[index, 0]), origin)
                b = minus(row(vertices, triangles[index, 1]), origin)
                c = minus(row(vertices, triangles[index, 2]), origin)
                distance, on_back = _meet(a, b, c, direction)
                if 0 < distance < hits.distances[ray]:
                    hits.distances[ray], hits.on_back[ray] = distance, on_back
                    hits.tiles[ray] = tile


@inline
def _entry(low: Vector, high: Vector, origin: Vector, direction: Vector) -> float:
    """How far along a ray a box begins; infinite if the ray passes it."""
    first, last = 0.0, math.inf
    for axis in range(3):
        a = (low[axis] - origin[axis]) / direction[axis]
        b = (high[axis] - origin[axis]) / direction[axis]
        first, last = max(first, min(a, b)), min(last, max(a, b))
    return first if first <= last * (1 + 1e-12) else math.inf


@inline
def _meet(a: Vector, b: Vector, c: Vector, direction: Vector) -> tuple[float, bool]:
    """For a ray from zero. Neighbours work out the same product for an edge, so none slips by."""
    u, v, w = dot(cross(b, c), direction), dot(cross(c, a), direction), dot(cross(a, b), direction)
    if (u < 0 or v < 0 or w < 0) and (u > 0 or v > 0 or w > 0):
        return math.inf, False
    weighted = u * dot(a, direction) + v * dot(b, direction) + w * dot(c, direction)
    return weighted / (u + v + w), u + v + w > 0
