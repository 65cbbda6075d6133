"""Coverage: from the air, every ray meets a front face or leaves the view through open air.

Cracks are so thin that rays at random would miss them. So most viewpoints stand by a border between
two LODs, and half of their rays are aimed just under the surface's rim there.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.audit.rays import cast
from outcrop.audit.survey import CORNERS, Check, Finding, Outcome, Points, Survey, used_vertices
from outcrop.base.camera import Camera
from outcrop.meshing.tile import ALL_FACES, CELLS, FACES, TileKey, unpack_normals

VIEWPOINTS, RAYS = 35, 72

_STATIONS = 48  # Places along a ray at which the field is asked.
_CANDIDATES = 64  # For each viewpoint.
_NEAREST_RIMS = 4 * RAYS


class _Rims(NamedTuple):
    """The surface's vertices on faces where the LOD changes."""

    places: Points
    normals: Points
    outward: Points  # Out of their tiles.
    lods: NDArray[np.int64]


def examine(survey: Survey) -> Outcome:
    origins, directions = _rays(survey)
    findings = _leaks(survey, origins, directions)
    return Outcome({"viewpoints": len(origins) // RAYS, "rays": len(origins)}, findings)


def _rays(survey: Survey) -> tuple[Points, Points]:
    random, rims = np.random.default_rng(0), _rims(survey)
    eyes = _viewpoints(survey, rims, random)
    directions = random.normal(size=(len(eyes), RAYS, 3))
    for eye, fan in zip(eyes, directions if len(rims.places) else (), strict=False):
        distances = np.linalg.norm(rims.places - eye, axis=1)
        aims = random.choice(np.argsort(distances)[:_NEAREST_RIMS], RAYS // 2)
        depths_m = 10 ** random.uniform(-3, 0, len(aims)) * survey.cell_m(0) * 2 ** rims.lods[aims]
        under = fan[: len(aims)] * 0.01 - rims.normals[aims] * (rims.outward[aims] == 0)
        fan[: len(aims)] = rims.places[aims] + under * depths_m[:, None] - eye
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    return np.repeat(eyes, RAYS, axis=0), directions.reshape(-1, 3)


def _rims(survey: Survey) -> _Rims:
    """Found from the keys and the surface, so that it is the same whatever the skirts and masks."""
    parts = [(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0, np.int64))]
    low, high = _extent(survey)
    for key, mesh in survey.surfaces():
        for face in range(FACES):
            outward = np.eye(3, dtype=int)[face // 2] * (face % 2 * 2 - 1)
            across = survey.metres(key, (outward + 0.5) * CELLS)
            beside = TileKey(key.lod, *(outward + key[1:]).tolist())
            if beside not in survey.meshes and ((low < across) & (across < high)).all():
                rim = used_vertices(mesh)
                rim = rim[rim["position"][:, face // 2] == face % 2 * CELLS]
                places, normals = survey.metres(key, rim["position"]), unpack_normals(rim["normal"])
                parts.append((places, normals, places * 0 + outward, np.full(len(rim), key.lod)))
    return _Rims(*map(np.concatenate, zip(*parts, strict=True)))


def _viewpoints(survey: Survey, rims: _Rims, random: np.random.Generator) -> Points:
    """The camera; then places by the rims, of each LOD in turn; then any others in the air."""
    count, (low, high) = VIEWPOINTS * _CANDIDATES, _extent(survey)
    eye = np.array([survey.camera.eye])
    candidates = [eye + random.normal(size=3) * 1e-3]
    if len(rims.places):
        weights = 1 / np.bincount(rims.lods)[rims.lods]
        at = random.choice(len(weights), count, p=weights / weights.sum())
        away = rims.normals[at] + rims.outward[at] + random.normal(size=(count, 3)) * 0.1
        cells = random.uniform(1, 8, count) * 2 ** rims.lods[at]
        candidates.append(rims.places[at] + away * cells[:, None] * survey.cell_m(0))
    scales = np.geomspace(1e-3, 1, count)[:, None]
    candidates.append(eye + (random.uniform(low, high, (count, 3)) - eye) * scales)
    places = np.concatenate(candidates)
    places = places[((low < places) & (places < high)).all(axis=1)]
    return np.asarray(places[_rock_corners(survey, places) == 0][:VIEWPOINTS])


def _leaks(survey: Survey, origins: Points, directions: Points) -> list[Finding]:
    """One finding for each tile in which a ray meets a back face, or is in rock unstopped."""
    hits = cast(survey, origins, directions)
    exits = ((_extent(survey)[:, None] - origins) / directions).max(axis=0).min(axis=1)
    distances = np.minimum(hits.distances, exits)[:, None] * np.geomspace(1e-3, 0.9999, _STATIONS)
    stations = origins[:, None] + directions[:, None] * distances[..., None]
    in_rock = _rock_corners(survey, stations.reshape(-1, 3)).reshape(distances.shape) == 8
    findings: dict[TileKey, Finding] = {}
    for ray in np.flatnonzero(in_rock.any(axis=1) | hits.on_back):
        buried = in_rock[ray].any()
        place = stations[ray, in_rock[ray].argmax() if buried else -1]
        key = TileKey._make(_tiles_at(survey, place[None])[0].tolist())
        problem = (
            "a ray is in its rock, having met no face" if buried else "a ray meets a back face"
        )
        camera = Camera.looking_at(tuple(origins[ray].tolist()), tuple(place.tolist()))
        findings.setdefault(key, Finding(key, problem, camera))
    return list(findings.values())


def _rock_corners(survey: Survey, places: Points) -> NDArray[np.int64]:
    """Of the cell shown at each place. With 0 the mesh has air there, and with 8 rock."""
    lods, counts = _tiles_at(survey, places)[:, 0], np.zeros(len(places), np.int64)
    for lod in np.unique(lods).tolist():
        cells = np.floor(places[lods == lod] / survey.cell_m(lod))
        corners = (cells[:, None] + CORNERS) * survey.cell_m(lod)
        counts[lods == lod] = survey.is_rock(corners, lod).sum(axis=1)
    return counts


def _tiles_at(survey: Survey, places: Points) -> NDArray[np.int64]:
    keys = np.zeros((len(places), 4), np.int64)
    for lod, (low, high) in reversed(list(_boxes(survey))):
        inside = ((low <= places) & (places <= high)).all(axis=1)
        keys[inside, 0], keys[inside, 1:] = lod, places[inside] // (CELLS * survey.cell_m(lod))
    return keys


def _boxes(survey: Survey) -> Iterator[tuple[int, Points]]:
    """The low and high corners of each LOD's tiles, the finest first."""
    keys = np.array(list(survey.meshes))
    for lod in np.unique(keys[:, 0]).tolist():
        indices = keys[keys[:, 0] == lod, 1:]
        corners = np.array([indices.min(axis=0), indices.max(axis=0) + 1])
        yield lod, corners * CELLS * survey.cell_m(lod)


def _extent(survey: Survey) -> Points:
    return list(_boxes(survey))[-1][1]


def _plant_no_skirts(survey: Survey) -> list[Finding] | None:
    """Where all LODs meet exactly, as on a plane, this opens no crack and so is no fault."""
    return examine(replace(survey, masks=dict.fromkeys(survey.masks, ALL_FACES))).findings or None


def _plant_missing_tile(survey: Survey) -> list[Finding] | None:
    origins, directions = _rays(survey)
    tiles = cast(survey, origins, directions).tiles
    if not (tiles >= 0).any():
        return None
    lost = list(survey.masks)[np.bincount(tiles[tiles >= 0]).argmax()]
    masks = {key: mask for key, mask in survey.masks.items() if key != lost}
    return _leaks(replace(survey, masks=masks), origins, directions)


CHECK = Check(
    "coverage",
    examine,
    {"skirts left out": _plant_no_skirts, "a tile left out": _plant_missing_tile},
)
