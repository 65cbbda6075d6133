"""The whole way from a tape to a stack's meshes, as one kernel: the algorithm in order."""

import numpy as np
from numpy.typing import NDArray

from outcrop.field.machine import Machine, prune, set_cell_size, volume_code
from outcrop.jit import inline, kernel
from outcrop.lanes import WIDTH, cast, count_bits, load, pointer, pointer_at, select, store, ticks
from outcrop.meshing import columns, cubes, sampling
from outcrop.meshing.columns import Pages
from outcrop.meshing.refine import FIRST_REFINED_LOD, refine
from outcrop.meshing.sampling import Sampler
from outcrop.meshing.skirts import make_skirts
from outcrop.meshing.tile import CELLS, SECTIONS
from outcrop.meshing.workspace import (
    COLUMNS,
    KNOWN,
    SAMPLES,
    SIGNS,
    SPAN,
    Site,
    Tally,
    Work,
    count,
    lap,
    plane,
)

Words = NDArray[np.uint32]
# A surface tile: its words, its solid faces and its sections.
Built = tuple[Words, int, tuple[int, ...]]

# What became of a tile.
IS_AIR, IS_ROCK, NOT_BUILT, HAS_SURFACE = range(4)

# Flags of a job.
PROOFS, HAS_CAP, FRESH_PAGES, PROFILE = 1, 2, 4, 8


@kernel
def build_stack(
    machine: Machine,
    workspace: Work,
    pages: Pages,
    izs: NDArray[np.int64],
    lod: int,
    ix: int,
    iy: int,
    cell_m: float,
    flags: int,
    max_sampled: int,
) -> tuple[list[int], list[Built], int]:
    """Returns what became of each tile, the meshes of those with surface, and the count sampled."""
    work, proofs = workspace[0], bool(flags & PROOFS)
    work["lod"], work["profiling"], work["any_not_finite"] = lod, flags & PROFILE, 0
    if flags & PROFILE:
        work["last_tick"] = ticks()
        for i in range(len(work["tally"])):
            work["tally"][i] = 0
    set_cell_size(machine, cell_m)
    columns.place_columns(work, Site(ix * CELLS - 1, iy * CELLS - 1, 0, cell_m))
    if flags & FRESH_PAGES:
        columns.compute_columns(machine, work, pages)
    lap(work, Tally.COLUMNS)
    air, rock = sampling.prove_tiles(machine, work, pages, izs, cell_m) if proofs else (0, 0)
    outcomes, meshes, sampled = [NOT_BUILT for _ in izs], [], 0
    for i in range(len(izs)):
        if (air | rock) >> i & 1:
            outcomes[i] = IS_ROCK if rock >> i & 1 else IS_AIR
            count(work, Tally.TILES_PROVEN_SOLID if rock >> i & 1 else Tally.TILES_PROVEN_AIR, 1)
        elif sampled < max_sampled:
            code = volume_code(machine, 0)
            if proofs:
                sampling.prove_tiles(machine, work, pages, izs[i : i + 1], cell_m)
                code = prune(machine, code, volume_code(machine, 1), 0, 1)
            site = Site(ix * CELLS - 1, iy * CELLS - 1, izs[i] * CELLS - 1, cell_m)
            sampler = Sampler(machine, code, pages, site)
            sampled += sampling.sample_signs(sampler, work, proofs)
            outcomes[i] = _classify(work)
            if outcomes[i] == HAS_SURFACE:
                _find_surface(sampler, work)
                meshes.append(_pack(work, _make_mesh(work, bool(flags & HAS_CAP))))
            _count_samples(work)
    lap(work, Tally.PROOFS)
    return outcomes, meshes, sampled


@kernel
def mesh_grid(workspace: Work, grid: NDArray[np.float32]) -> Built:
    """Mesh a ready-made [z, y, x] grid of SAMPLES³ finite values, with no field behind it."""
    work = workspace[0]
    for y in range(SAMPLES):
        for x in (0, WIDTH, SAMPLES - WIDTH):
            signs = cast(0, np.int64)
            for z in range(SAMPLES):
                values = load(grid, (z * SAMPLES + y) * SAMPLES + x)
                store(work["grid"], z * COLUMNS + y * SPAN + x, values)
                signs = select(values < 0, signs | 1 << z, signs)
            store(plane(work, SIGNS), y * SPAN + x, signs)
    cubes.find_edges(work)
    cubes.find_crossings(work)
    return _pack(work, _make_mesh(work, False))


@inline
def _classify(work: Work) -> int:
    crossed = cubes.find_edges(work)
    lap(work, Tally.CLASSIFICATION)
    return HAS_SURFACE if crossed else IS_ROCK if plane(work, SIGNS)[SPAN + 1] & 2 else IS_AIR


@inline
def _find_surface(sampler: Sampler, work: Work) -> None:
    cubes.want_halo(work)
    sampling.sample_wanted(sampler, work)
    cubes.find_crossings(work)
    lap(work, Tally.VERTICES)
    if work["lod"] >= FIRST_REFINED_LOD:
        level = work["level_edge_count"]
        for upright in (False, True):
            refine(
                sampler,
                work,
                level if upright else 0,
                work["edge_count"] if upright else level,
                upright,
            )
        lap(work, Tally.REFINEMENT)


@inline
def _make_mesh(work: Work, has_cap: bool) -> int:
    cubes.make_vertices(work)
    lap(work, Tally.NORMALS)
    cubes.make_triangles(work)
    if has_cap:
        cubes.split_off_cap(work)
    lap(work, Tally.TRIANGLES)
    solid_faces = make_skirts(work)
    lap(work, Tally.SKIRTS)
    return solid_faces


@kernel
def _pack(work: Work, solid_faces: int) -> Built:
    s = work["sections"]
    words = np.empty(s[SECTIONS] + 4 * work["vertex_count"], np.uint32)
    out, vertices = pointer(words, 0), pointer_at(pointer(work["vertices"], 0), np.uint32)
    for i in range(s[SECTIONS]):
        out[i] = pointer(work["indices"], 0)[i]
    out = pointer(words, s[SECTIONS])
    for i in range(4 * work["vertex_count"]):
        out[i] = vertices[i]
    lap(work, Tally.PACKING)
    return words, solid_faces, (s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8])


@inline
def _count_samples(work: Work) -> None:
    count(work, Tally.TILES_UNPROVEN, 1)
    for column in range(COLUMNS if work["profiling"] else 0):
        count(work, Tally.SAMPLES_SKIPPED, SAMPLES - count_bits(plane(work, KNOWN)[column]))
