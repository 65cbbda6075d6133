"""Far ground lies within 2 cm of its LOD's surface, and the far cap has no part missing."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outcrop.audit.survey import (
    CORNERS,
    Check,
    Finding,
    Outcome,
    Points,
    Survey,
    copied,
    used_vertices,
)
from outcrop.meshing.tile import CAP, CELLS, FIRST_SKIRT, GROUND, TileKey, TileMesh, unpack_normals

# Stated here again, and not taken from the mesher: they are the promise that it is held to.
FIRST_FAR_LOD = 7
TOLERANCE_M = 0.02

_FLOAT32_CELLS = 2.0**-17  # With voxels of over 10 m, a far vertex cannot be placed any better.
_OFFSET_M = 1.0
_COARSE_CELLS = 4


def examine_ground(survey: Survey) -> Outcome:
    counts, findings = {"ground vertices": 0, "cap vertices": 0}, []
    for key, mesh in survey.surfaces(FIRST_FAR_LOD):
        for section, name in zip((GROUND, CAP), counts, strict=True):
            astray = used_vertices(mesh, section, section + 1)
            counts[name] += len(astray)
            reach_m = max(TOLERANCE_M, _FLOAT32_CELLS * survey.cell_m(key.lod))
            for probes in (2, 65):  # The second look finds rock or air thinner than the reach.
                star = np.linspace(-reach_m, reach_m, probes)[:, None, None] * np.eye(3)
                points = survey.metres(key, astray["position"])[:, None] + star.reshape(-1, 3)
                rock = survey.is_rock(points, key.lod)
                astray = astray[rock.all(axis=1) | ~rock.any(axis=1)]
            if len(astray):
                problem = f"{len(astray)} {name} are over {100 * reach_m:.3g} cm from the surface"
                findings.append(survey.finding(key, problem, astray[0]))
    return Outcome(counts, findings)


def _plant_offset(survey: Survey) -> list[Finding] | None:
    for key, mesh in survey.surfaces(FIRST_FAR_LOD):
        vertices = (mesh := copied(mesh)).vertices
        offsets_m = unpack_normals(vertices["normal"]) * _OFFSET_M
        vertices["position"] += offsets_m / survey.cell_m(key.lod)
        return examine_ground(replace(survey, meshes={key: mesh})).findings
    return None


def examine_cap(survey: Survey) -> Outcome:
    crossings, down = dict(_cap_crossings(survey)), np.array([0.0, 0.0, -1.0])
    findings = [
        survey.finding_at(key, "the cap crosses it, but it has no cap triangles", place, down)
        for key, place in crossings.items()
        if not len(survey.meshes[key].triangles(CAP, FIRST_SKIRT))
    ]
    return Outcome({"tiles": len(crossings)}, findings)


def _cap_crossings(survey: Survey) -> Iterator[tuple[TileKey, Points]]:
    """The far tiles with a cell that the cap alone crosses, and the middle of such a cell."""
    world, cap = survey.world, survey.world.cap
    if cap is None:
        return
    coarse = np.array(list(itertools.product(range(0, CELLS + 1, _COARSE_CELLS), repeat=3)))
    fine = np.moveaxis(np.indices((CELLS + 1,) * 3), 0, -1)
    for key in (key for key in survey.meshes if key.lod >= FIRST_FAR_LOD):
        cell_m = survey.cell_m(key.lod)
        inside = world.evaluate(cap, survey.metres(key, coarse), cell_size=cell_m) < 0
        if inside.all() or not inside.any():
            continue
        inside = world.evaluate(cap, survey.metres(key, fine), cell_size=cell_m) < 0
        at_corners = np.lib.stride_tricks.sliding_window_view(inside, (2, 2, 2))
        cells = np.argwhere(~np.isin(at_corners.sum(axis=(3, 4, 5)), (0, 8)))
        corners = survey.metres(key, cells[:, None] + CORNERS)
        alone = ~(world.evaluate(world.solid, corners, cell_size=cell_m) < 0)
        alone &= survey.is_rock(corners, key.lod) == at_corners[tuple(cells.T)].reshape(-1, 8)
        if alone.all(axis=1).any():
            yield key, corners[alone.all(axis=1)][0].mean(axis=0)


def _plant_dropped_band(survey: Survey) -> list[Finding] | None:
    """Take the cap out of one row of tiles."""
    for first, _ in _cap_crossings(survey):
        row = [key for key in survey.meshes if (key.lod, key.iy) == (first.lod, first.iy)]
        band = {key: _capless(survey.meshes[key]) for key in row}
        return examine_cap(replace(survey, meshes=band)).findings
    return None


def _capless(mesh: TileMesh) -> TileMesh:
    start, end = mesh.sections[CAP], mesh.sections[FIRST_SKIRT]
    sections = [at - (end - start) * (at >= end) for at in mesh.sections]
    return TileMesh(np.delete(mesh.words, slice(start, end)), sections, mesh.solid_faces)


GROUND_CHECK = Check("far ground", examine_ground, {"a 100 cm offset": _plant_offset})
CAP_CHECK = Check("far cap", examine_cap, {"a band dropped": _plant_dropped_band})
