"""Proofs: the tiles and blocks that were skipped hold no surface.

Every tile is built again with every sample taken and no bound consulted. The bytes must be equal.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from outcrop.audit.survey import Check, Finding, Outcome, Survey, used_vertices
from outcrop.field.functions import custom
from outcrop.meshing.builder import TileBuilder
from outcrop.meshing.terrain import Terrain
from outcrop.meshing.tile import CELLS, TileKey, TileMesh

_PLANTED_TILES = 4


def examine(survey: Survey) -> Outcome:
    source = survey.world.builder(proofs=False)
    stacks = [list(keys) for _, keys in itertools.groupby(survey.meshes, lambda key: key[:3])]
    with ThreadPoolExecutor(survey.workers) as pool:
        found = list(pool.map(lambda keys: _compare(survey, source, keys), stacks))
    return Outcome({"tiles": len(survey.meshes)}, list(itertools.chain(*found)))


def _compare(survey: Survey, source: TileBuilder, keys: list[TileKey]) -> list[Finding]:
    sampled = source.build(*keys[0][:3], [key.iz for key in keys]).meshes
    return [
        _difference(survey, key, truth)
        for key, truth in zip(keys, sampled, strict=True)
        if truth and not np.array_equal(truth.words, survey.meshes[key].words)
    ]


def _difference(survey: Survey, key: TileKey, truth: TileMesh) -> Finding:
    problem = "a bound is too tight, such as a hint to `custom`: full sampling gives another mesh"
    true, shown = used_vertices(truth), used_vertices(survey.meshes[key])
    for ours, others in ((true, shown), (shown, true)):
        if len(lost := ours[~np.isin(ours.view("V16"), others.view("V16"))]):
            return survey.finding(key, problem, lost[len(lost) // 2])
    middle = survey.metres(key, np.full(3, CELLS // 2))
    return survey.finding_at(key, problem, middle, np.array([0.0, 0.0, 1.0]))


def _plant_tight_bound(survey: Survey) -> list[Finding] | None:
    """Hand the prover the same field, with a false promise that it is nearly constant."""
    keys = [key for key, _ in survey.surfaces()][:_PLANTED_TILES]
    if not keys:
        return None
    world, cell_m = survey.world, survey.cell_m(keys[0].lod)
    field = custom(lambda points: world.density(points, cell_size=cell_m), lipschitz=1e-12)
    lying = Terrain(field, voxel_size=world.voxel_size)
    built = {key: lying.builder().build(*key[:3], [key.iz]).meshes[0] for key in keys}
    meshes = {key: mesh for key, mesh in built.items() if mesh}
    return examine(replace(survey, world=lying, meshes=meshes)).findings


CHECK = Check("proofs", examine, {"a bound made too tight": _plant_tight_bound})
