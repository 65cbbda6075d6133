"""The whole way from a tape to the meshes of some stacks, as one kernel: the algorithm in order."""

import numpy as np
from numpy.typing import NDArray

from outcrop.field.interpreter import MACHINE, prune, set_cell_size, volume_code
from outcrop.jit import (
    Array2,
    Array3,
    entry_point_of,
    inline,
    kernel,
    kernel_function,
)
from outcrop.jit.simd import (
    WIDTH,
    Pointer,
    address_of,
    cast,
    copy,
    count_bits,
    load,
    pointer,
    pointer_at,
    select,
    store,
    ticks,
)
from outcrop.jit.structs import Struct, struct_at
from outcrop.meshing import columns, marching_cubes, sampling
from outcrop.meshing.refine import FIRST_REFINED_LOD, refine
from outcrop.meshing.sampling import Sampler
from outcrop.meshing.skirts import make_skirts
from outcrop.meshing.tile import CELLS, SECTIONS
from outcrop.meshing.workspace import (
    COLUMNS,
    KNOWN,
    ORDER,
    REPORT,
    SAMPLES,
    SIGNS,
    SPAN,
    WORKSPACE,
    Site,
    Tally,
    Work,
    count,
    lap,
    plane,
)

Words = NDArray[np.uint32]

# What became of a tile.
IS_AIR, IS_ROCK, NOT_BUILT, HAS_SURFACE = range(4)

# Flags of a job.
PROOFS, HAS_CAP, PROFILE = 1, 2, 4

_TALLIES = len(Tally)


@kernel
def build_stacks(
    machine_address: int,
    work_address: int,
    orders: Array2[np.int64],
    lod: int,
    cell_m: float,
    flags: int,
    max_sampled: int,
) -> list[Words]:
    """Build the tiles of `izs` and fill their `reports`. Returns the words of each surface."""
    machine, work = struct_at(machine_address, MACHINE, 0), struct_at(work_address, WORKSPACE, 0)
    _begin(work, lod, flags)
    set_cell_size(machine, cell_m)
    meshes, first = [], 0
    for index in range(len(orders)):
        order = struct_at(address_of(orders, 0), ORDER, index)
        machine.edits_function, machine.edits = order.edits_function, order.edits
        pages = pointer_at(order.pages, np.float64)
        site = Site(order.ix * CELLS - 1, order.iy * CELLS - 1, 0, cell_m)
        _settle_stack(machine, work, order, site, first, flags)
        for i in range(first, first + order.tiles):
            report = pointer(work.reports, i * REPORT)
            if report[0] == NOT_BUILT and max_sampled:
                iz = pointer(work.izs, i)
                report[0], sampled = _sample_tile(machine, work, pages, site, iz, flags)
                order.sampled, max_sampled = order.sampled + sampled, max_sampled - sampled
                if report[0] == HAS_SURFACE:
                    meshes.append(np.empty(_make_mesh(work, report, flags), np.uint32))
                    _pack(work, pointer(meshes[-1], 0))
        first += order.tiles
    return meshes


MESHER = entry_point_of(build_stacks)


@kernel
def mesh_grid(work_address: int, grid: Array3[np.float32]) -> Words:
    """Mesh a ready-made [z, y, x] grid of SAMPLES³ finite values into the first report."""
    work = struct_at(work_address, WORKSPACE, 0)
    signs = plane(work, SIGNS)
    for z in range(SAMPLES):
        for y in range(SAMPLES):
            for x in (0, WIDTH, SAMPLES - WIDTH):
                values = load(grid, (z * SAMPLES + y) * SAMPLES + x)
                store(work.grid, z * COLUMNS + y * SPAN + x, values)
    for at in range(0, COLUMNS, WIDTH):
        found = cast(0, np.int64)
        for z in range(SAMPLES):
            found = select(load(work.grid, z * COLUMNS + at) < 0, found | 1 << z, found)
        store(signs, at, found)
    marching_cubes.find_edges(work)
    marching_cubes.find_crossings(work)
    words = np.empty(_make_mesh(work, work.reports, 0), np.uint32)
    _pack(work, pointer(words, 0))
    return words


@inline
def _begin(work: Work, lod: int, flags: int) -> None:
    work.lod, work.profiling, work.any_not_finite = lod, flags & PROFILE, 0
    if work.profiling:
        work.last_tick = ticks()
        for i in range(_TALLIES):
            work.tally[i] = 0


@kernel_function
def _settle_stack(
    machine: Struct, work: Work, order: Struct, site: Site, first: int, flags: int
) -> None:
    pages, izs, tiles = pointer_at(order.pages, np.float64), pointer(work.izs, first), order.tiles
    columns.place_columns(work, site)
    if order.fresh_pages:
        columns.compute_columns(machine, work, pages)
    lap(work, Tally.COLUMNS)
    air = rock = 0
    if flags & PROOFS:
        air, rock = sampling.prove_tiles(machine, work, pages, izs, tiles, site.cell_m)
    for i in range(tiles):
        work.reports[(first + i) * REPORT] = (
            IS_AIR if air >> i & 1 else IS_ROCK if rock >> i & 1 else NOT_BUILT
        )
    count(work, Tally.TILES_PROVEN_AIR, count_bits(air & (1 << tiles) - 1))
    count(work, Tally.TILES_PROVEN_SOLID, count_bits(rock & (1 << tiles) - 1))
    lap(work, Tally.PROOFS)


@kernel_function
def _sample_tile(
    machine: Struct, work: Work, pages: Pointer, stack: Site, iz: Pointer, flags: int
) -> tuple[int, bool]:
    """Find where the surface crosses edges. Returns the outcome, and whether it took samples."""
    code, site = volume_code(machine, 0), Site(stack.x, stack.y, iz[0] * CELLS - 1, stack.cell_m)
    if flags & PROOFS:
        sampling.prove_tiles(machine, work, pages, iz, 1, site.cell_m)
        code = prune(machine, code, volume_code(machine, 1), 0, 1)
    sampler = Sampler(machine, code, pages, site)
    sampled = sampling.sample_signs(sampler, work, flags & PROOFS > 0)
    crossed = marching_cubes.find_edges(work)
    lap(work, Tally.CLASSIFICATION)
    if crossed:
        marching_cubes.want_halo(work)
        sampling.sample_wanted(sampler, work, False)
        marching_cubes.find_crossings(work)
        lap(work, Tally.VERTICES)
        if work.lod >= FIRST_REFINED_LOD:
            refine(sampler, work, 0, work.level_edge_count, False)
            refine(sampler, work, work.level_edge_count, crossed, True)
            lap(work, Tally.REFINEMENT)
    count(work, Tally.TILES_UNPROVEN, 1)
    for column in range(COLUMNS if work.profiling else 0):
        count(work, Tally.SAMPLES_SKIPPED, SAMPLES - count_bits(plane(work, KNOWN)[column]))
    uniform = IS_ROCK if plane(work, SIGNS)[SPAN + 1] & 2 else IS_AIR
    return HAS_SURFACE if crossed else uniform, sampled


@kernel_function
def _make_mesh(work: Work, report: Pointer, flags: int) -> int:
    """Returns its size in words."""
    marching_cubes.make_vertices(work)
    lap(work, Tally.NORMALS)
    marching_cubes.make_triangles(work)
    if flags & HAS_CAP:
        marching_cubes.split_off_cap(work)
    lap(work, Tally.TRIANGLES)
    report[1] = make_skirts(work)
    for section in range(SECTIONS + 1):
        report[2 + section] = work.sections[section]
    lap(work, Tally.SKIRTS)
    return int(work.sections[SECTIONS] + 4 * work.vertex_count)


@kernel_function
def _pack(work: Work, words: Pointer) -> None:
    copy(words, work.indices, work.sections[SECTIONS])
    copy(pointer(words, work.sections[SECTIONS]), work.vertices, 4 * work.vertex_count)
    lap(work, Tally.PACKING)
