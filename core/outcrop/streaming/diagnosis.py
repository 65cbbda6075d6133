"""Diagnose, in one sentence, a world that is empty, buried, inside out or too detailed to mesh.

Each function samples the field at a few points, and returns "" if it finds no problem. They may
call a user's functions, so keep them off the frame thread. Tile jobs report any errors in those.
"""

import contextlib

import numpy as np
from numpy.typing import ArrayLike

from outcrop.base.errors import InputError, WorldError
from outcrop.base.limits import Vector
from outcrop.meshing.terrain import Terrain
from outcrop.meshing.tile import CELLS
from outcrop.streaming.clipmap import Clipmap, tile_at
from outcrop.streaming.memory import BUDGET_VARIABLE, GB, mesh_budget_bytes
from outcrop.streaming.settings import StreamSettings

# The surface crosses about 1 in 300 of a landscape's cell edges, and half of those of pure noise.
DENSE_SHARE = 0.1
DENSE = "the world has surface nearly everywhere"
DENSE_FIX = "make its detail larger, or fade it out with oc.cell_size"
_SIGN = "the field's sign may be flipped: rock is negative, as in oc.z - height"
INSIDE_OUT = f"the world has rock above and air below, so {_SIGN}"

_SAMPLED_EDGES = 256
_BYTES_PER_CROSSING = 44  # A vertex and two triangles, and a tenth more for skirts.
_DENSE_WARNING_BYTES, _DENSE_BUDGET_BYTES = 0.3 * GB, 4 * GB
_FAR_M = np.geomspace(5_000, 20_000, 16)


def check_detail(terrain: Terrain, eye: Vector, settings: StreamSettings) -> str:
    """Estimate the size of a view before it is meshed. Raise if dense surface puts it over budget.

    The estimate is too rough for an ordinary world, whose meshes the tile table counts instead.
    """
    centre = tile_at(eye, terrain.voxel_size)
    clipmap = Clipmap.around(centre, settings.clip_radius, settings.max_clip_level)
    width, shares, crossings = clipmap.width * CELLS, [], 0.0
    for lod, low in enumerate(clipmap.lows):
        shares.append(crossed_share(terrain, np.multiply(low, CELLS), width, lod))
        crossings += shares[-1] * 3 * width**3 * (7 / 8 if lod else 1)
    nbytes, budget = crossings * _BYTES_PER_CROSSING, mesh_budget_bytes(_DENSE_BUDGET_BYTES)
    if max(shares) < DENSE_SHARE or nbytes < min(_DENSE_WARNING_BYTES, budget):
        return ""
    first = next(lod for lod, share in enumerate(shares) if share >= DENSE_SHARE)
    where = f" with cells of {terrain.voxel_size * 2**first:g} m" if first else ""
    cause = f"{DENSE}{where}, so this view needs about {nbytes / GB:.1f} GB of meshes"
    if nbytes > budget:
        limit = f"the budget is {budget / GB:.3g} GB ({BUDGET_VARIABLE})"
        raise InputError(f"{cause}, and {limit}: {DENSE_FIX}")
    return f"{cause}: {DENSE_FIX}"


def crossed_share(terrain: Terrain, low_cells: ArrayLike, size_cells: ArrayLike, lod: int) -> float:
    """Estimate the share of the cell edges in a box of one LOD's lattice that cross the surface."""
    random, cell_m = np.random.default_rng(lod), terrain.voxel_size * 2**lod
    offsets = random.random((_SAMPLED_EDGES, 3)) * np.asarray(size_cells, float)
    starts = np.floor(offsets) + np.asarray(low_cells, float)
    ends = starts + np.eye(3)[np.arange(_SAMPLED_EDGES) % 3]
    with contextlib.suppress(WorldError):
        is_rock = terrain.density(np.array([starts, ends]) * cell_m, cell_size=cell_m) < 0
        return float(np.mean(is_rock[0] != is_rock[1]))
    return 0.0


def view_problem(terrain: Terrain, eye: Vector, has_surface: bool) -> str:
    """Explain a view that shows nothing useful. `has_surface` is that of the complete view."""
    with contextlib.suppress(WorldError):
        is_buried = terrain.density(eye) < 0
        if not has_surface:
            kind, sign = ("rock", "positive") if is_buried else ("air", "negative")
            return f"everything in range is {kind}, because the field is nowhere {sign} there"
        if is_inside_out(terrain, eye):
            return f"the eye is in rock and {INSIDE_OUT}" if is_buried else INSIDE_OUT
        if is_buried:
            return f"the eye is in rock, so move the camera, or else {_SIGN}"
    return ""


def is_inside_out(terrain: Terrain, point: Vector) -> bool:
    """Whether there is only rock far above a point, and only air far below it."""
    if terrain.cap is None:
        with contextlib.suppress(WorldError):
            offsets = np.multiply.outer([_FAR_M, -_FAR_M], (0, 0, 1))
            above, below = terrain.density(offsets + point) < 0
            return bool(above.all() and not below.any())
    return False
