"""Measurements of triangle meshes, and a slow reference implementation of marching cubes."""

import itertools
from collections import Counter

import numpy as np

from outcrop.meshing import case_tables


def soup(tile, skirts=False):
    """Return a tile's triangle soup, as (N, 3, 3) corners."""
    return tile.vertices[np.concatenate([tile.triangles, *(tile.skirts if skirts else ())])]


def block(world, lo, hi, lod=0, skirts=False):
    keys = itertools.product(*map(range, lo, hi))
    return np.concatenate([soup(world.tile(lod, *key), skirts) for key in keys])


def area_vectors(corners):
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def area(corners):
    return np.linalg.norm(area_vectors(corners), axis=1).sum()


def volume(corners):
    corners = corners - corners[0, 0]
    return (area_vectors(corners) * corners[:, 0]).sum() / 3


def welded(corners):
    return np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)


def is_closed(corners):
    """Check that each edge is used exactly once in each direction, with exactly equal vertices."""
    return not len(open_edges(corners))


def open_edges(corners):
    """Return the (N, 2, 3) ends of the edges that do not have exactly one opposite edge."""
    triangles = welded(corners)
    starts, ends = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    _, which, uses = np.unique(starts << 32 | ends, return_inverse=True, return_counts=True)
    lone = ~np.isin(starts << 32 | ends, ends << 32 | starts) | (uses[which] > 1)
    return np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2, 3)[lone]


def tile_is_closed(tile):
    """Two skirts may subdivide an edge of their tile differently, but both must cover all of it."""
    low, high = tile.vertices.min(axis=0), tile.vertices.max(axis=0)
    balance = Counter()
    for start, end in open_edges(soup(tile, skirts=True)):
        on_face = (start == end) & ((start == low) | (start == high))
        if on_face.sum() != 2:
            return False
        balance[on_face.argmin(), *start] += 1
        balance[on_face.argmin(), *end] -= 1
    return not any(balance.values())


def slow_mesh(grid):
    """Visit every cube of a 35³ grid [x, y, z]. Returns triangles of edges, and their vertices."""
    triangles, vertices = Counter(), {}
    slopes = np.stack(np.gradient(grid.astype(float)), axis=-1)
    windows = np.lib.stride_tricks.sliding_window_view(grid[1:-1, 1:-1, 1:-1] < 0, (2, 2, 2))
    for cell in np.argwhere(windows.sum(axis=(3, 4, 5)) % 8):
        case = sum(
            int(windows[(*cell, *corner)]) << i for i, corner in enumerate(case_tables.CORNERS)
        )
        for triangle in _TRIANGLES[case]:
            edges = [tuple(tuple((cell + end).tolist()) for end in edge) for edge in triangle]
            triangles[rotated(edges)] += 1
            for a, b in edges:
                at_a, at_b = tuple(np.add(a, 1)), tuple(np.add(b, 1))
                t = float(grid[at_a]) / (float(grid[at_a]) - float(grid[at_b]))
                normal = slopes[at_a] * (1 - t) + slopes[at_b] * t
                vertices[a, b] = np.add(a, t * np.subtract(b, a)), normal / np.linalg.norm(normal)
    return triangles, vertices


def rotated(triangle):
    first = triangle.index(min(triangle))
    return tuple(triangle[first:] + triangle[:first])


_TRIANGLES = [case_tables.cube_triangles(case) for case in range(256)]
