"""Slow, obvious twins of the clipmap and the neighbour masks, on sets of keys."""

import itertools

from outcrop.meshing.tile import AIR, ALL_FACES, CELLS, FACES, ROCK, TileKey


def box(eye, lod, radius, voxel_size):
    centre = [int(at // (CELLS * voxel_size * 2**lod)) for at in eye]
    near = itertools.product(*(range(c - radius, c + radius + 1) for c in centre))
    parents = {parent(TileKey(lod, *index)) for index in near}
    return {child for key in parents for child in children(key)}


def wanted_keys(eye, radius=3, max_level=8, voxel_size=0.25):
    boxes = [box(eye, lod, radius, voxel_size) for lod in range(max_level + 1)]
    return set().union(*boxes) - {parent(key) for finer in boxes[:-1] for key in finer}


def parent(key):
    return TileKey(key.lod + 1, key.ix >> 1, key.iy >> 1, key.iz >> 1)


def ancestors(key):
    ups = range(1, 13 - key.lod)
    return [TileKey(key.lod + up, key.ix >> up, key.iy >> up, key.iz >> up) for up in ups]


def children(key):
    corners = itertools.product((0, 1), repeat=3)
    return [
        TileKey(key.lod - 1, 2 * key.ix + x, 2 * key.iy + y, 2 * key.iz + z) for x, y, z in corners
    ]


def masks(shown):
    """The mask of every tile that has something to draw, when all are of one world."""
    split = {above for key in shown for above in ancestors(key)}

    def solid(key, face):
        for holder in key, *ancestors(key):
            if holder in shown:
                return bool(shown[holder].solid_faces >> face & 1)
        on_face = [c for c in children(key) if c[1 + face // 2] & 1 == face & 1]
        return key in split and all(solid(child, face) for child in on_face)

    def mask(key):
        others = [across(key, face) for face in range(FACES)]
        return sum((o in shown or solid(o, f ^ 1)) << f for f, o in enumerate(others))

    found = {key: mask(key) for key, mesh in shown.items() if mesh is not AIR}
    return {key: m for key, m in found.items() if shown[key] is not ROCK or m != ALL_FACES}


def across(key, face):
    index = list(key)
    index[1 + face // 2] += 1 if face & 1 else -1
    return TileKey(*index)
