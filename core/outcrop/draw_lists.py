"""Choose what a view draws of the shown tiles, and list their index ranges. No GL in here.

Rows of `keys` are tile keys, and `tile_m` is a tile's width at LOD0. Planes and matrices take
metres from `eye_m`. Integer arrays are int64 unless they are for OpenGL, and all are contiguous.
"""

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import inline, kernel
from outcrop.meshing.tile import FACES, FIRST_SKIRT, SECTIONS

Array = NDArray[np.float64]
Integers = NDArray[np.int64]
Selection = NDArray[np.bool_]
Ranges = tuple[NDArray[np.int32], Integers, NDArray[np.int32]]  # Counts, bytes in, base vertices.

_BLOCK = 8  # Pixels on a side, that share one farthest depth.


def load_kernels() -> None:
    keys, eye_m, matrix = np.zeros((0, 4), np.int64), np.zeros(3), np.eye(4)
    sections, none = np.zeros((0, SECTIONS + 1), np.int64), within(keys, 1.0, eye_m, matrix)
    counts, triangles, _ = count(sections, np.zeros((0, FACES), bool), none)
    ranges(counts, sections, triangles, none, 0, 1)
    unhidden(keys, 1.0, eye_m, matrix, np.zeros((1, 1), np.float32), none)


@kernel
def count(
    sections: Integers, skirts: Selection, current: Selection
) -> tuple[Integers, Integers, tuple[int, int, int]]:
    """The indices to draw of each section, and the triangles to draw of each tile.

    Also the triangles of the `current` tiles: of their surfaces, their skirts and those drawn.
    """
    counts = np.empty((len(sections), SECTIONS), np.int64)
    triangles, surfaces, all_skirts, drawn_skirts = np.empty(len(sections), np.int64), 0, 0, 0
    for tile in range(len(sections)):
        drawn = 0
        for at in range(SECTIONS):
            hidden = at >= FIRST_SKIRT and not skirts[tile, at - FIRST_SKIRT]
            counts[tile, at] = 0 if hidden else sections[tile, at + 1] - sections[tile, at]
            drawn += counts[tile, at]
        triangles[tile] = drawn // 3
        if current[tile]:
            surface = sections[tile, FIRST_SKIRT] - sections[tile, 0]
            surfaces, drawn_skirts = surfaces + surface, drawn_skirts + drawn - surface
            all_skirts += sections[tile, SECTIONS] - sections[tile, FIRST_SKIRT]
    return counts, triangles, (surfaces // 3, all_skirts // 3, drawn_skirts // 3)


@kernel
def within(keys: Integers, tile_m: float, eye_m: Array, planes: Array) -> Selection:
    """The tiles that reach the positive side of every plane."""
    found = np.empty(len(keys), np.bool_)
    for tile in range(len(keys)):
        x, y, z, half = _cube(keys, tile, tile_m, eye_m)
        found[tile] = reaches(planes, x, y, z, half)
    return found


@kernel
def unhidden(
    keys: Integers,
    tile_m: float,
    eye_m: Array,
    to_clip: Array,
    depths_m: NDArray[np.float32],
    selection: Selection,
) -> Selection:
    """The selected tiles, less those that lie behind what is drawn in every pixel they may cover.

    `depths_m` is the image so far, as clip space's w. It is 0 where there is nothing yet.
    """
    height, width = depths_m.shape
    farthest_m = np.zeros((height // _BLOCK + 1, width // _BLOCK + 1), np.float32)
    for row in range(height):
        for column in range(width):
            at, depth_m = (row // _BLOCK, column // _BLOCK), depths_m[row, column]
            farthest_m[at] = max(farthest_m[at], depth_m if depth_m > 0 else np.inf)
    found = np.zeros(len(keys), np.bool_)
    for tile in range(len(keys)):
        if selection[tile]:
            x, y, z, half = _cube(keys, tile, tile_m, eye_m)
            left, right, bottom, top, nearest_m = _on_screen(to_clip, x, y, z, half * 1.001)
            found[tile] = nearest_m <= 0
            for row in range(_block(bottom, height), _block(top, height) + 1):
                for column in range(_block(left, width), _block(right, width) + 1):
                    found[tile] |= nearest_m <= farthest_m[row, column]
    return found


@kernel
def ranges(
    counts: Integers, sections: Integers, bases: Integers, selection: Selection, lo: int, hi: int
) -> Ranges:
    """Sections `lo` up to `hi` of the selected tiles, for `glMultiDrawElementsBaseVertex`."""
    most, found = len(counts) * (hi - lo), 0
    lengths, vertices = np.empty(most, np.int32), np.empty(most, np.int32)
    offsets = np.empty(most, np.int64)
    for tile in range(len(counts)):
        for at in range(lo, hi if selection[tile] else lo):
            if counts[tile, at]:
                lengths[found], offsets[found] = counts[tile, at], 4 * sections[tile, at]
                vertices[found] = bases[tile]
                found += 1
    return lengths[:found], offsets[:found], vertices[:found]


@inline
def reaches(planes: Array, x: float, y: float, z: float, half: float) -> bool:
    """Whether a cube reaches the positive side of every plane."""
    for plane in range(len(planes)):
        a, b, c = planes[plane, 0], planes[plane, 1], planes[plane, 2]
        if a * x + b * y + c * z + planes[plane, 3] + (abs(a) + abs(b) + abs(c)) * half < 0:
            return False
    return True


@inline
def _cube(
    keys: Integers, tile: int, tile_m: float, eye_m: Array
) -> tuple[float, float, float, float]:
    """A tile's centre, and half its width."""
    width_m = tile_m * (1 << keys[tile, 0])
    x = (keys[tile, 1] + 0.5) * width_m - eye_m[0]
    y = (keys[tile, 2] + 0.5) * width_m - eye_m[1]
    return x, y, (keys[tile, 3] + 0.5) * width_m - eye_m[2], width_m / 2


@inline
def _on_screen(
    to_clip: Array, x: float, y: float, z: float, half: float
) -> tuple[float, float, float, float, float]:
    """The rectangle round a cube, from -1 to 1, and its least depth."""
    left, right, bottom, top, nearest_m = 1.0, -1.0, 1.0, -1.0, np.inf
    for corner in range(8):
        a = x + (half if corner & 1 else -half)
        b = y + (half if corner & 2 else -half)
        c = z + (half if corner & 4 else -half)
        depth_m = _dot(to_clip, 3, a, b, c)
        across, up = _dot(to_clip, 0, a, b, c) / depth_m, _dot(to_clip, 1, a, b, c) / depth_m
        left, right, bottom, top = (
            min(left, across),
            max(right, across),
            min(bottom, up),
            max(top, up),
        )
        nearest_m = min(nearest_m, depth_m)
    return left, right, bottom, top, nearest_m


@inline
def _dot(matrix: Array, row: int, x: float, y: float, z: float) -> float:
    return float(matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3])


@inline
def _block(screen: float, pixels: int) -> int:
    return int(max(0.0, min(1.0, screen * 0.5 + 0.5)) * pixels) // _BLOCK
