"""Proof check: tiles and blocks that interval bounds proved empty really contain no surface.

Every tile is rebuilt with full sampling and no bounds, and the two meshes must be byte-identical.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from outcrop.audit.view import CheckResult, Finding, SettledView, used_vertices
from outcrop.field.functions import custom
from outcrop.meshing.builder import TileBuilder
from outcrop.meshing.terrain import Terrain
from outcrop.meshing.tile import CELLS, TileKey, TileMesh

_PLANTED_TILES = 4


def examine(view: SettledView) -> CheckResult:
    source = view.terrain.builder(proofs=False)
    stacks = [list(keys) for _, keys in itertools.groupby(view.meshes, lambda key: key[:3])]
    with ThreadPoolExecutor(view.workers) as pool:
        found = list(pool.map(lambda keys: _compare(view, source, keys), stacks))
    return {"tiles": len(view.meshes)}, list(itertools.chain(*found))


def _compare(view: SettledView, source: TileBuilder, keys: list[TileKey]) -> list[Finding]:
    rebuilt = source.build(*keys[0][:3], [key.iz for key in keys]).meshes
    return [
        _difference(view, key, expected)
        for key, expected in zip(keys, rebuilt, strict=True)
        if expected and not np.array_equal(expected.words, view.meshes[key].words)
    ]


def _difference(view: SettledView, key: TileKey, expected: TileMesh) -> Finding:
    problem = "full sampling gives another mesh: a bound, such as a `custom` hint, is too tight"
    correct, shown = used_vertices(expected), used_vertices(view.meshes[key])
    for ours, others in ((correct, shown), (shown, correct)):
        if len(unmatched := ours[~np.isin(ours.view("V16"), others.view("V16"))]):
            return view.finding(key, problem, unmatched[len(unmatched) // 2])
    centre = view.to_world(key, np.full(3, CELLS // 2))
    return view.finding_at(key, problem, centre, np.array([0.0, 0.0, 1.0]))


def plant_tight_bound(view: SettledView) -> list[Finding] | None:
    """Mesh the same field with a false Lipschitz hint, which claims that it is nearly constant."""
    keys = [key for key, _ in view.surfaces()][:_PLANTED_TILES]
    if not keys:
        return None
    terrain, cell_m = view.terrain, view.cell_m(keys[0].lod)
    field = custom(lambda points: terrain.density(points, cell_size=cell_m), lipschitz=1e-12)
    faulty = Terrain(field, voxel_size=terrain.voxel_size)
    built = {key: faulty.builder().build(*key[:3], [key.iz]).meshes[0] for key in keys}
    meshes = {key: mesh for key, mesh in built.items() if mesh}
    return examine(replace(view, terrain=faulty, meshes=meshes))[1]
