"""Diagnose an export that is too detailed, too thin, inside out or all rock.

Each function returns a warning, or an empty string if there is none.
"""

import math

import numpy as np

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.export.box import ExportBox
from outcrop.export.welding import Mesh
from outcrop.meshing.terrain import Terrain
from outcrop.streaming import diagnosis

_WARNING_TRIANGLES = 4_000_000  # An export takes about 0.2 GB for each million.
_THIN_SAMPLES, _THIN_SHARE = 2000, 0.25


def check_box(terrain: Terrain, box: ExportBox, *, is_mesh: bool) -> str:
    """Sample a box before it is meshed. Raise if dense surface puts a mesh over its limit."""
    share = diagnosis.crossed_share(terrain, box.planes[0], box.cells, box.lod)
    triangles = share * 6 * math.prod(box.cells)  # Three edges a cell, and two for each crossing.
    if share >= diagnosis.DENSE_SHARE and triangles > _WARNING_TRIANGLES:
        cause = f"{diagnosis.DENSE}, so the box has about {triangles / 1e6:,.0f} million triangles"
        if is_mesh and triangles > 2 * limits.MAX_EXPORT_TRIANGLES:  # Beyond the estimate's error.
            limit = f"the limit is {limits.MAX_EXPORT_TRIANGLES:,}"
            raise InputError(f"{cause}, and {limit}: {diagnosis.DENSE_FIX}")
        return f"{cause}: {diagnosis.DENSE_FIX}"
    return diagnosis.INSIDE_OUT if diagnosis.is_inside_out(terrain, box.lo) else ""


def mesh_problem(terrain: Terrain, mesh: Mesh, box: ExportBox) -> str:
    inner = np.flatnonzero(((mesh.vertices > box.lo) & (mesh.vertices < box.hi)).all(axis=1))
    if not len(inner):
        is_block = len(mesh.vertices) > 0
        return "everything in the box is rock, so its mesh is a plain block" if is_block else ""
    # One cell to each side of a resolved surface, there is rock on one side and air on the other.
    chosen = inner[:: len(inner) // _THIN_SAMPLES + 1]
    points, steps = mesh.vertices[chosen], mesh.normals[chosen] * box.cell_m
    ahead, behind = (terrain.density(points + s, cell_size=box.cell_m) < 0 for s in (steps, -steps))
    if (ahead == behind).mean() < _THIN_SHARE:
        return ""
    return (
        f"much of the shape is thinner than a cell of {box.cell_m:g} m, so its mesh may have holes:"
        " thicken it, or use a smaller --voxel-size or --lod"
    )
