"""The mesher's top-level kernel: from a tape to the meshes of several stacks, without the GIL.

For each stack, it computes the 2D columns and tries to prove whole tiles empty or solid. For each
remaining tile, it samples the field, runs marching cubes, refines far vertices and adds skirts.
"""

import numpy as np
from numpy.typing import NDArray

from outcrop.field.interpreter import InterpreterState, prune, set_cell_size, volume_program
from outcrop.jit import Array2, Array3, entry_point_of, inline, kernel, kernel_function
from outcrop.jit.pointers import Doubles, Pointer, copy, pointer, pointer_cast, subarray
from outcrop.jit.simd import WIDTH, cast, cycle_count, load, popcount, select, store
from outcrop.jit.structs import Struct, struct_at
from outcrop.meshing import columns, marching_cubes, sampling, workspace
from outcrop.meshing.refine import FIRST_REFINED_LOD, refine
from outcrop.meshing.sampling import GridSampler
from outcrop.meshing.skirts import make_skirts
from outcrop.meshing.slits import close_slits
from outcrop.meshing.tile import CELLS, SECTIONS
from outcrop.meshing.workspace import (
    COLUMNS,
    REPORT_LENGTH,
    SAMPLES,
    SPAN,
    GridOrigin,
    Metric,
    Workspace,
    bit_plane,
    count,
    end_stage,
)

Words = NDArray[np.uint32]

IS_AIR, IS_SOLID, NOT_BUILT, HAS_SURFACE = range(4)  # The outcomes for a tile.
PROOFS, PROFILE = 1, 2  # The flags of a call.

_METRICS = len(Metric)


class StackTask(Struct):
    """One `Request`, as the kernel takes it."""

    ix: int
    iy: int
    tiles: int
    pages: Doubles
    needs_pages: int  # Whether they are still to be computed.
    edit_function: int  # This and `edits` come from `edits.addresses`.
    edits: Doubles
    sampled: int  # Output: how many of its tiles were sampled.


@kernel
def build_stacks(
    vm_address: int,
    work_address: int,
    tasks: Array2[np.int64],
    lod: int,
    cell_m: float,
    flags: int,
    max_sampled: int,
) -> list[Words]:
    """Build the tiles in `work.izs` and fill `work.reports`. Returns the data of each mesh."""
    vm, work = struct_at(vm_address, InterpreterState), struct_at(work_address, Workspace)
    _reset(work, lod, flags)
    set_cell_size(vm, cell_m)
    meshes, first, proofs = [], 0, flags & PROOFS > 0
    for index in range(len(tasks)):
        task = pointer_cast(tasks, StackTask)[index]
        vm.edit_function, vm.edits = task.edit_function, task.edits
        origin = GridOrigin(task.ix * CELLS - 1, task.iy * CELLS - 1, 0, cell_m)
        stack = GridSampler(vm, volume_program(vm, 0), task.pages, origin)
        _prepare_stack(stack, work, task, first, proofs)
        for i in range(first, first + task.tiles):
            report = subarray(work.reports, i * REPORT_LENGTH, REPORT_LENGTH)
            if report[0] == NOT_BUILT and max_sampled:
                report[0], sampled = _sample_tile(stack, work, pointer(work.izs, i), proofs)
                task.sampled, max_sampled = task.sampled + sampled, max_sampled - sampled
                if report[0] == HAS_SURFACE:
                    words = np.empty(_make_mesh(work, report, vm.id_flag > 0), np.uint32)
                    _pack(work, pointer(words, 0))
                    meshes.append(words)
        first += task.tiles
    return meshes


MESHER = entry_point_of(build_stacks)


@kernel
def mesh_grid(work_address: int, grid: Array3[np.float32]) -> Words:
    """For benchmarks: mesh a [z, y, x] grid of SAMPLES³ finite values into the first report."""
    work = struct_at(work_address, Workspace)
    for z in range(SAMPLES):
        for y in range(SAMPLES):
            for x in (0, WIDTH, SAMPLES - WIDTH):
                values = load(grid, (z * SAMPLES + y) * SAMPLES + x)
                store(work.grid, z * COLUMNS + y * SPAN + x, values)
    for at in range(0, COLUMNS, WIDTH):
        signs = cast(0, np.int64)
        for z in range(SAMPLES):
            signs = select(load(work.grid, z * COLUMNS + at) < 0, signs | 1 << z, signs)
        store(bit_plane(work, workspace.SIGNS), at, signs)
    marching_cubes.find_edges(work)
    marching_cubes.find_crossings(work)
    words = np.empty(_make_mesh(work, work.reports, False), np.uint32)
    _pack(work, pointer(words, 0))
    return words


@inline
def _reset(work: Workspace, lod: int, flags: int) -> None:
    work.lod, work.is_profiling, work.found_non_finite = lod, flags & PROFILE, 0
    if work.is_profiling:
        work.stage_start = cycle_count()
        for i in range(_METRICS):
            work.metrics[i] = 0


@kernel_function
def _prepare_stack(
    stack: GridSampler, work: Workspace, task: StackTask, first: int, proofs: bool
) -> None:
    """Compute a stack's pages, and report the tiles that are provably air or solid."""
    columns.fill_xy_pages(work, stack.origin)
    if task.needs_pages:
        columns.compute_pages(stack.vm, work, stack.pages)
    end_stage(work, Metric.COLUMNS)
    air = solid = 0
    if proofs:
        air, solid = sampling.prove_tiles(stack, work, pointer(work.izs, first), task.tiles)
    for i in range(task.tiles):
        outcome = IS_AIR if air >> i & 1 else IS_SOLID if solid >> i & 1 else NOT_BUILT
        work.reports[(first + i) * REPORT_LENGTH] = outcome
    count(work, Metric.TILES_PROVEN_AIR, popcount(air & (1 << task.tiles) - 1))
    count(work, Metric.TILES_PROVEN_SOLID, popcount(solid & (1 << task.tiles) - 1))
    end_stage(work, Metric.PROOFS)


@kernel_function
def _sample_tile(
    stack: GridSampler, work: Workspace, iz: Pointer[np.int64], proofs: bool
) -> tuple[int, bool]:
    """Find where the surface crosses edges. Returns the outcome, and whether it took samples."""
    vm, program, pages, (x, y, _, cell_m) = stack
    if proofs:  # Bound this tile alone, to prune the program for it.
        sampling.prove_tiles(stack, work, iz, 1)
        program = prune(vm, program, volume_program(vm, 1), 0, 1)
    sampler = GridSampler(vm, program, pages, GridOrigin(x, y, iz[0] * CELLS - 1, cell_m))
    any_sampled = sampling.sample_signs(sampler, work, proofs)
    if any_sampled:
        close_slits(sampler, work)
    crossed = marching_cubes.find_edges(work)
    end_stage(work, Metric.CLASSIFICATION)
    if crossed:
        marching_cubes.mark_halo(work)
        sampling.sample_wanted(sampler, work, False)
        marching_cubes.find_crossings(work)
        end_stage(work, Metric.VERTICES)
        if work.lod >= FIRST_REFINED_LOD:
            refine(sampler, work, 0, work.horizontal_edge_count, False)
            refine(sampler, work, work.horizontal_edge_count, crossed, True)
            end_stage(work, Metric.REFINEMENT)
    count(work, Metric.TILES_UNPROVEN, 1)
    for column in range(COLUMNS if work.is_profiling else 0):
        known = bit_plane(work, workspace.KNOWN)[column]
        count(work, Metric.SAMPLES_SKIPPED, SAMPLES - popcount(known))
    uniform = IS_SOLID if bit_plane(work, workspace.SIGNS)[SPAN + 1] & 2 else IS_AIR
    return HAS_SURFACE if crossed else uniform, any_sampled


@kernel_function
def _make_mesh(work: Workspace, report: Pointer[np.int64], has_cap: bool) -> int:
    """Make the vertices, triangles and skirts. Returns the mesh's size in 32-bit words."""
    marching_cubes.make_vertices(work)
    end_stage(work, Metric.NORMALS)
    marching_cubes.make_triangles(work)
    if has_cap:
        marching_cubes.partition_cap(work)
    end_stage(work, Metric.TRIANGLES)
    report[1] = make_skirts(work)
    for section in range(SECTIONS + 1):
        report[2 + section] = work.sections[section]
    end_stage(work, Metric.SKIRTS)
    return work.sections[SECTIONS] + 4 * work.vertex_count


@kernel_function
def _pack(work: Workspace, words: Pointer[np.uint32]) -> None:
    copy(words, work.indices, work.sections[SECTIONS])
    copy(pointer(words, work.sections[SECTIONS]), work.vertices, 4 * work.vertex_count)
    end_stage(work, Metric.PACKING)
