"""Choose what a view draws of the batches on show: by cell, and near the eye by instance.

The result is *runs* of instances that lie side by side in the pool, grouped by what draws them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import Array1, Array2, inline, kernel, kernel_function
from outcrop.jit.vec3 import cube_reaches_plane, row
from outcrop.props.sites import doubled
from outcrop.props.transforms import TRANSFORM, Transforms

Array = NDArray[np.float64]

# The columns of a batch's row. Its cell is a cube, and no instance reaches beyond it by more than
# BULK times its height.
HALF_WIDTH, TALLEST, BULK, FIRST, COUNT, MESH, SHADOWS, VISIBILITY = range(3, 11)  # After x, y, z.
COLUMNS = VISIBILITY + 4

RUN = np.dtype([("first", "<i4"), ("count", "<i4"), ("visibility", "<f4", 4)])
IMPOSTORS_PER_RUN = 16  # A quad is too small an instance to keep any GPU busy.

_WIDEST = 3.0  # About the most by which prop.glsl widens what is left of a thinned forest.
_STRETCHED = 1.3  # The most by which an instance is wider than its height says.
_SHELLS = 40  # Of distance, three to each doubling.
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
    words = pool.view(np.float32).reshape(-1, _WORDS)
    runs, starts = _cull(
        rows, words, meshes, eye_m, planes, float(mesh_reach), float(least_shadow_m)
    )
    return runs.view(RUN)[:, 0], starts


@kernel(nogil=False)
def _cull(
    rows: Array2[np.float64],
    words: Array2[np.float32],
    meshes: int,
    eye_m: Array1[np.float64],
    planes: Array2[np.float64],
    mesh_reach: float,
    least_shadow_m: float,
) -> tuple[Array2[np.float32], Array1[np.int64]]:
    metres, picks, count = words.view(np.int32), np.empty((1024, 4), np.int32), 0
    for batch in range(len(rows)):
        tallest, bulk, half = rows[batch, TALLEST], rows[batch, BULK], rows[batch, HALF_WIDTH]
        if least_shadow_m and not (rows[batch, SHADOWS] and tallest > least_shadow_m):
            continue
        x, y, z = rows[batch, 0] - eye_m[0], rows[batch, 1] - eye_m[1], rows[batch, 2] - eye_m[2]
        if not _reaches(planes, x, y, z, half + tallest * bulk * _WIDEST):
            continue
        nearest_m = _length(max(abs(x) - half, 0), max(abs(y) - half, 0), max(abs(z) - half, 0))
        first, group = int(rows[batch, FIRST]), 2 * int(rows[batch, MESH])
        share = _share(rows[batch, VISIBILITY + 1], rows[batch, VISIBILITY + 2], nearest_m)
        end = _first_of_rank(words, first, first + int(rows[batch, COUNT]), share)
        mesh_heights = rows[batch, VISIBILITY] * mesh_reach
        near_end = end if nearest_m < mesh_heights * tallest else first
        while count + 1 + near_end - first > len(picks):
            picks = doubled(picks)
        for at in range(first, near_end):
            x = metres[at, 0] - eye_m[0] + words[at, _OFFSET]
            y = metres[at, 1] - eye_m[1] + words[at, _OFFSET + 1]
            z = metres[at, 2] - eye_m[2] + words[at, _OFFSET + 2] + words[at, _LIFT]
            distance_m, height_m = _length(x, y, z), words[at, _HEIGHT]
            reach_m = height_m * bulk * _STRETCHED
            if distance_m < mesh_heights * height_m and _reaches(planes, x, y, z, reach_m):
                count = _pick(picks, count, group, distance_m, batch, at, at + 1)
        if end > first:
            count = _pick(picks, count, group + 1, nearest_m, batch, first, end)
    return _runs(rows, picks[:count], 2 * meshes)


@kernel_function(allocates=True)
def _runs(
    rows: Array, picks: NDArray[np.int32], groups: int
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """A counting sort by group and then by distance, so that the near hide the far early."""
    ends = np.zeros(groups * _SHELLS + 2, np.int64)
    for pick in range(len(picks)):
        ends[picks[pick, 0] + 2] += -((picks[pick, 2] - picks[pick, 3]) // IMPOSTORS_PER_RUN)
    for shell in range(2, len(ends)):
        ends[shell] += ends[shell - 1]
    runs = np.empty((ends[-1], 6), np.float32)
    whole = runs.view(np.int32)
    for pick in range(len(picks)):
        shell, batch, end = picks[pick, 0] + 1, picks[pick, 1], picks[pick, 3]
        for at in range(picks[pick, 2], end, IMPOSTORS_PER_RUN):
            whole[ends[shell], 0], whole[ends[shell], 1] = at, min(end - at, IMPOSTORS_PER_RUN)
            for column in range(4):
                runs[ends[shell], 2 + column] = rows[batch, VISIBILITY + column]
            ends[shell] += 1
    return runs, ends[::_SHELLS]


@inline
def _reaches(planes: Array, x: float, y: float, z: float, half: float) -> bool:
    """Whether a cube reaches the positive side of every plane."""
    for plane in range(len(planes)):
        if not cube_reaches_plane(row(planes, plane), planes[plane, 3], (x, y, z), half):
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
def _pick(
    picks: NDArray[np.int32],
    count: int,
    group: int,
    distance_m: float,
    batch: int,
    lo: int,
    hi: int,
) -> int:
    shell = group * _SHELLS + min(int(3 * math.log2(1 + distance_m)), _SHELLS - 1)
    picks[count, 0], picks[count, 1], picks[count, 2], picks[count, 3] = shell, batch, lo, hi
    return count + 1
