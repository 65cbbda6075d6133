"""Choose what a view draws of the batches on show: by cell, and near the eye by instance.

The result is *runs* of instances that lie side by side in the pool, grouped by what draws them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import inline, kernel
from outcrop.props.transforms import NO_TRANSFORMS, TRANSFORM, Transforms

Array = NDArray[np.float64]

# The columns of a batch's row. Its cell is a cube, and no instance reaches beyond it by more than
# BULK times its height.
CENTRE, HALF_WIDTH, TALLEST, BULK, FIRST, COUNT, MESH, SHADOWS, VISIBILITY = 0, *range(3, 11)
COLUMNS = VISIBILITY + 4

RUN = np.dtype([("first", "<i4"), ("count", "<i4"), ("visibility", "<f4", 4)])
PICTURES_PER_RUN = 16  # A quad is too small an instance to keep any GPU busy.
MESH_FADE = 0.12  # The share of its reach over which a mesh dissolves into its picture.

_WIDEST = 2.3  # The most by which prop.glsl widens what is left of a thinned forest.
_WORDS = TRANSFORM.itemsize // 4
_RANK, _OFFSET, _LIFT, _HEIGHT = 3, 4, 7, 14  # Words of a transform.


def cull(
    rows: Array,
    pool: Transforms,
    meshes: int,
    eye_m: Array,
    planes: Array,
    mesh_reach: float = 1.0,
    least_shadow_m: float = 0.0,
) -> tuple[NDArray[np.void], NDArray[np.int64]]:
    """The runs within planes that are given from the eye, and where each group of them starts.

    Group 2m is drawn with mesh m, and group 2m + 1 with its pictures. `mesh_reach` scales how far
    meshes are used. With a `least_shadow_m`, only batches that cast shadows so long are taken.
    """
    planes = planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    words = pool.view(np.float32).reshape(-1, _WORDS)
    view = eye_m, planes, float(mesh_reach), float(least_shadow_m)
    starts = np.zeros(2 * meshes + 2, np.int64)
    _gather(rows, words, words.view(np.int32), *view, starts[2:], np.zeros((0, 6), np.float32))
    runs = np.empty((np.cumsum(starts, out=starts)[-1], 6), np.float32)
    if len(runs):
        _gather(rows, words, words.view(np.int32), *view, starts[1:], runs)
    return runs.view(RUN)[:, 0], starts[:-1]


def load_kernels() -> None:
    cull(np.zeros((0, COLUMNS)), NO_TRANSFORMS, 0, np.zeros(3), np.ones((1, 4)))


@kernel
def _gather(
    rows: Array,
    floats: NDArray[np.float32],
    ints: NDArray[np.int32],
    eye_m: Array,
    planes: Array,
    mesh_reach: float,
    least_shadow_m: float,
    ends: NDArray[np.int64],
    runs: NDArray[np.float32],
) -> None:
    """Add each run at the end of its group. With no room for runs, only count them."""
    whole = runs.view(np.int32)
    for batch in range(len(rows)):
        tallest, bulk, half = rows[batch, TALLEST], rows[batch, BULK], rows[batch, HALF_WIDTH]
        if least_shadow_m and not (rows[batch, SHADOWS] and tallest > least_shadow_m):
            continue
        x, y, z = rows[batch, 0] - eye_m[0], rows[batch, 1] - eye_m[1], rows[batch, 2] - eye_m[2]
        if not _within(planes, x, y, z, half, tallest * bulk * _WIDEST):
            continue
        nearest_m = _length(max(abs(x) - half, 0), max(abs(y) - half, 0), max(abs(z) - half, 0))
        first, group = int(rows[batch, FIRST]), 2 * int(rows[batch, MESH])
        share = _share(rows[batch, VISIBILITY + 1], rows[batch, VISIBILITY + 2], nearest_m)
        end = _first_of_rank(floats, first, first + int(rows[batch, COUNT]), share)
        mesh_heights = rows[batch, VISIBILITY] * mesh_reach
        if nearest_m < mesh_heights * tallest:
            for at in range(first, end):
                x = ints[at, 0] - eye_m[0] + floats[at, _OFFSET]
                y = ints[at, 1] - eye_m[1] + floats[at, _OFFSET + 1]
                z = ints[at, 2] - eye_m[2] + floats[at, _OFFSET + 2] + floats[at, _LIFT]
                near = _length(x, y, z) < mesh_heights * floats[at, _HEIGHT]
                if near and _within(planes, x, y, z, 0.0, floats[at, _HEIGHT] * bulk):
                    _add(runs, whole, ends, group, at, 1, rows, batch)
        for at in range(first, end, PICTURES_PER_RUN):
            _add(runs, whole, ends, group + 1, at, min(end - at, PICTURES_PER_RUN), rows, batch)


@inline
def _within(planes: Array, x: float, y: float, z: float, half: float, margin: float) -> bool:
    """Whether a cube with a margin round it reaches the positive side of every plane."""
    for plane in range(len(planes)):
        a, b, c = planes[plane, 0], planes[plane, 1], planes[plane, 2]
        if a * x + b * y + c * z + planes[plane, 3] + (abs(a) + abs(b) + abs(c)) * half < -margin:
            return False
    return True


@inline
def _length(x: float, y: float, z: float) -> float:
    return math.sqrt(x * x + y * y + z * z)


@inline
def _share(full_m: float, end_m: float, distance_m: float) -> float:
    """As `Visibility.share`."""
    last, here = full_m / end_m, full_m / max(distance_m, full_m)
    return (here * here - last * last) / (1 - last * last)


@inline
def _first_of_rank(floats: NDArray[np.float32], lo: int, hi: int, rank: float) -> int:
    if floats[hi - 1, _RANK] < rank:
        return hi
    while lo < hi:
        middle = (lo + hi) // 2
        lo, hi = (middle + 1, hi) if floats[middle, _RANK] < rank else (lo, middle)
    return lo


@inline
def _add(
    runs: NDArray[np.float32],
    whole: NDArray[np.int32],
    ends: NDArray[np.int64],
    group: int,
    first: int,
    count: int,
    rows: Array,
    batch: int,
) -> None:
    if len(runs):
        whole[ends[group], 0], whole[ends[group], 1] = first, count
        for column in range(4):
            runs[ends[group], 2 + column] = rows[batch, VISIBILITY + column]
    ends[group] += 1
