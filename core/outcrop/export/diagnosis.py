"""Diagnose a box that is too detailed, inside out or all rock. "" means that it has no problem."""

import math

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.export.box import ExportBox
from outcrop.export.welding import Mesh
from outcrop.meshing.terrain import Terrain
from outcrop.streaming import diagnosis

_WARNING_TRIANGLES = 4_000_000  # An export takes about 0.2 GB for each million.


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


def mesh_problem(mesh: Mesh, box: ExportBox) -> str:
    is_inner = ((mesh.vertices > box.lo) & (mesh.vertices < box.hi)).all(axis=1)
    is_block = len(mesh.vertices) and not is_inner.any()
    return "everything in the box is rock, so its mesh is a plain block" if is_block else ""
