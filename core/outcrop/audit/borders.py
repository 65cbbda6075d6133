"""Borders: tiles of one LOD have the very same vertices, with the same normals, where they meet."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from outcrop.audit.survey import Check, Finding, Outcome, Survey, copied, used_vertices
from outcrop.meshing.tile import CELLS, TileKey

_NUDGE_CELLS = 2.0**-16


def examine(survey: Survey) -> Outcome:
    counts, findings = {"faces": 0, "vertices": 0}, []
    for key, other, ours, theirs in _borders(survey):
        counts["faces"] += 1
        counts["vertices"] += len(ours)
        odd = np.setxor1d(ours.view("V16"), theirs.view("V16")).view(ours.dtype)
        if len(odd):
            problem = f"{len(odd)} vertices of its border with {tuple(other)} have no equal across"
            findings.append(survey.finding(key, problem, odd[0]))
    return Outcome(counts, findings)


def _borders(
    survey: Survey,
) -> Iterator[tuple[TileKey, TileKey, NDArray[np.void], NDArray[np.void]]]:
    """Pairs of neighbours, and each one's vertices on their face, in the first one's cells."""
    vertices = {key: used_vertices(mesh) for key, mesh in survey.meshes.items()}
    for key, own in vertices.items():
        for axis, (x, y, z) in enumerate(np.eye(3, dtype=int).tolist()):
            other = TileKey(key.lod, key.ix + x, key.iy + y, key.iz + z)
            if other not in vertices or not len(own) + len(vertices[other]):
                continue
            ours = own[own["position"][:, axis] == CELLS]
            theirs = vertices[other][vertices[other]["position"][:, axis] == 0]
            theirs["position"][:, axis] = CELLS
            if len(ours) + len(theirs):
                yield key, other, ours, theirs


def _plant_nudge(survey: Survey) -> list[Finding] | None:
    """Slide one tile's vertices a hair along their edges, so that they stay on its faces."""
    for key, other, _, _ in _borders(survey):
        positions = (mesh := copied(survey.meshes[key])).vertices["position"]
        positions += _NUDGE_CELLS * (positions % 1 != 0)
        return examine(replace(survey, meshes={key: mesh, other: survey.meshes[other]})).findings
    return None


CHECK = Check("borders", examine, {"one tile nudged": _plant_nudge})
