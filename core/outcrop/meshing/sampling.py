"""Find the sign of every sample of a tile, evaluating the field at as few of them as will do.

Bounds settle whole tiles first, then *blocks*: a patch, a few samples high. What is left of each
patch is one batch, on code pruned for that patch. Scattered points, such as the halo that normals
need, are packed into full rows.
"""

from typing import NamedTuple

import numpy as np

from outcrop.field.interpreter import (
    FIRST_COLUMN_REGISTER,
    ROWS,
    Code,
    bind,
    bind_point_registers,
    column_code,
    column_value,
    prune,
    register,
    result,
    run,
    volume_code,
)
from outcrop.field.operation import (
    BOUNDS,
    BY_ROW,
    VALUES,
    VARYING,
    Operand,
    interval_of,
    store_interval,
)
from outcrop.field.ops.arithmetic import HUGE
from outcrop.field.tape import Z_VALUE
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    SIDE,
    WIDTH,
    Lanes,
    Pointer,
    bits,
    cast,
    count_bits,
    gather,
    greater,
    lane,
    lesser,
    load,
    lowest_bit,
    pointer,
    select,
    store,
    store_patch,
)
from outcrop.jit.structs import Struct
from outcrop.meshing.columns import bind_pages
from outcrop.meshing.tile import CELLS
from outcrop.meshing.workspace import (
    ALL_SAMPLES,
    COLUMNS,
    GROUPS,
    KNOWN,
    PAGE,
    PATCH_RANGES,
    PATCHES,
    PATCHES_ACROSS,
    SAMPLES,
    SIGNS,
    SPAN,
    WANTED,
    WHOLE_RANGE,
    Site,
    Tally,
    Work,
    count,
    lap,
    patch_column,
    plane,
    unpack_edges,
)

BLOCK_HEIGHT = 4
LAYERS = -(-SAMPLES // BLOCK_HEIGHT)
_SURELY_NEGATIVE = -1e-30  # Nearer to zero, a value might round to air in float32.


class Sampler(NamedTuple):
    """All that it takes to evaluate the field anywhere in one tile's grid."""

    machine: Struct
    code: Code
    pages: Pointer
    site: Site


@kernel_function
def prove_tiles(
    machine: Struct, work: Work, pages: Pointer, izs: Pointer, tiles: int, cell_m: float
) -> tuple[int, int]:
    """Masks of which tiles are all air and all rock. The first is lane 0 of row 0, for `prune`."""
    heights, rows = register(machine, Z_VALUE), (tiles + WIDTH - 1) // WIDTH
    for i in range(rows * WIDTH):
        first, at = izs[min(i, tiles - 1)] * CELLS - 1, i // WIDTH * 2 * WIDTH + i % WIDTH
        heights[at], heights[at + WIDTH] = first * cell_m, (first + SAMPLES - 1) * cell_m
    bind(machine, Z_VALUE, heights, VARYING)
    bind_pages(machine, work, pages, WHOLE_RANGE)
    run(machine, volume_code(machine, 0), rows, BOUNDS)
    air = rock = 0
    for row in range(rows):
        lo, hi = interval_of(Operand(result(machine), VARYING), row)
        air |= bits(lo >= 0) << row * WIDTH
        rock |= bits(hi < _SURELY_NEGATIVE) << row * WIDTH
    return air, rock


@kernel_function
def sample_signs(sampler: Sampler, work: Work, proofs: bool) -> bool:
    """Fill the planes SIGNS and KNOWN. Returns whether the proofs left anything to sample."""
    machine, sampled = sampler.machine, False
    packed = machine.capacity > ROWS * WIDTH  # Python is called for the tile, not for each patch.
    for group in range(GROUPS):
        rock, unproven, layers = cast(0, np.int64), cast(ALL_SAMPLES, np.int64), cast(0, np.int64)
        if proofs:
            rock, unproven, layers = _prove_blocks(sampler, work, group)
        lap(work, Tally.PROOFS)
        for i in range(min(WIDTH, PATCHES - group * WIDTH)):
            patch, heights = group * WIDTH + i, lane(unproven, i)
            signs = cast(lane(rock, i), np.int64)
            if heights and not packed:
                code = sampler.code
                if proofs:
                    code = prune(machine, code, volume_code(machine, 2), i, lane(layers, i))
                signs |= _sample_patch(sampler, work, code, patch, heights)
            store_patch(plane(work, SIGNS), patch_column(patch), SPAN, signs)
            store_patch(plane(work, KNOWN), patch_column(patch), SPAN, cast(heights, np.int64))
            _count_blocks(work, lane(rock, i), heights)
            sampled |= heights != 0
        lap(work, Tally.SAMPLING)
    if packed:
        for at in range(0, COLUMNS, WIDTH):
            store(plane(work, WANTED), at, load(plane(work, KNOWN), at))
        sample_wanted(sampler, work, True)
    return sampled


@inline
def _prove_blocks(sampler: Sampler, work: Work, group: int) -> tuple[Lanes, Lanes, Lanes]:
    """For sixteen patches: masks of the heights proven rock; of unproven heights and layers."""
    machine, site = sampler.machine, sampler.site
    for layer in range(LAYERS):
        bottom, top = layer * BLOCK_HEIGHT, min((layer + 1) * BLOCK_HEIGHT, SAMPLES) - 1
        lo, hi = (site.z + bottom) * site.cell_m, (site.z + top) * site.cell_m
        store_interval(
            register(machine, Z_VALUE), layer, cast(lo, np.float64), cast(hi, np.float64)
        )
    bind(machine, Z_VALUE, register(machine, Z_VALUE), BY_ROW)
    bind_pages(machine, work, sampler.pages, PATCH_RANGES + group * 2 * WIDTH)
    run(machine, sampler.code, LAYERS, BOUNDS)
    rock = unproven = layers = cast(0, np.int64)
    for layer in range(LAYERS):
        least, most = interval_of(Operand(result(machine), VARYING), layer)
        heights = (1 << BLOCK_HEIGHT) - 1 << layer * BLOCK_HEIGHT & ALL_SAMPLES
        proven = (least >= 0) | (most < _SURELY_NEGATIVE)
        rock = select(most < _SURELY_NEGATIVE, rock | heights, rock)
        unproven = select(proven, unproven, unproven | heights)
        layers = select(proven, layers, layers | 1 << layer)
    return rock, unproven, layers


@inline
def _sample_patch(sampler: Sampler, work: Work, code: Code, patch: int, heights: int) -> Lanes:
    """Sample one patch at a mask of heights, into the grid. Returns its columns' signs."""
    machine, site = sampler.machine, sampler.site
    rows, left = count_bits(heights), heights
    for row in range(rows):
        z_m = (site.z + lowest_bit(left)) * site.cell_m
        store(register(machine, Z_VALUE), row * WIDTH, cast(z_m, np.float64))
        left &= left - 1
    bind(machine, Z_VALUE, register(machine, Z_VALUE), BY_ROW)
    bind_pages(machine, work, sampler.pages, patch * WIDTH)
    run(machine, code, rows, VALUES)
    signs, column = cast(0, np.int64), patch_column(patch)
    xs, ys = load(work.places, patch * WIDTH), load(work.places, PAGE + patch * WIDTH)
    for row in range(rows):
        z, zs = lowest_bit(heights), load(register(machine, Z_VALUE), row * WIDTH)
        values = _finish(work, load(result(machine), row * WIDTH), xs, ys, zs)
        store_patch(work.grid, z * COLUMNS + column, SPAN, values)
        signs = select(values < 0, signs | 1 << z, signs)
        heights &= heights - 1
    count(work, Tally.SAMPLES_TAKEN, rows * WIDTH)
    return signs


@inline
def _finish(work: Work, values: Lanes, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """Samples as the grid keeps them: finite float32. NaN is air."""
    if bits(~(abs(values) < HUGE)):
        bad = bits(~(abs(values) < np.inf))
        if bad:
            i, place = lowest_bit(bad), work.not_finite
            place[0], place[1], place[2] = lane(x, i), lane(y, i), lane(z, i)
            work.any_not_finite = 1
        values = greater(lesser(values, HUGE), -HUGE)
    return cast(values, np.float32)


@inline
def _count_blocks(work: Work, rock: int, unproven: int) -> None:
    if work.profiling:
        solid = -(-count_bits(rock) // BLOCK_HEIGHT)
        sampled = -(-count_bits(unproven) // BLOCK_HEIGHT)
        count(work, Tally.BLOCKS_PROVEN_AIR, LAYERS - solid - sampled)
        count(work, Tally.BLOCKS_PROVEN_SOLID, solid)
        count(work, Tally.BLOCKS_SAMPLED, sampled)


@kernel_function
def sample_wanted(sampler: Sampler, work: Work, for_signs: bool) -> None:
    """Take the samples of the plane WANTED, wherever they are.

    A halo leaves the signs alone: after a false hint to `custom` they could differ from the
    edges that are already numbered.
    """
    points, wanted, total = work.points, plane(work, WANTED), 0
    for at in range(0, COLUMNS, WIDTH):
        some = bits(load(wanted, at) > 0)
        while some:
            column, some = at + lowest_bit(some), some & some - 1
            heights = wanted[column]
            plane(work, KNOWN)[column] |= heights
            while heights:
                points[total], work.offsets[total] = column << 8 | lowest_bit(heights) << 2, 0
                total, heights = total + 1, heights & heights - 1
    sample_points(sampler, work, total, True)
    grid, values = work.grid, work.values
    for i in range(total):
        column, z = points[i] >> 8, points[i] >> 2 & 63
        grid[z * COLUMNS + column] = values[i]
        plane(work, SIGNS)[column] |= np.int64(for_signs and values[i] < 0) << z
    count(work, Tally.SAMPLES_TAKEN, total)
    lap(work, Tally.SAMPLING)


@kernel_function
def sample_points(sampler: Sampler, work: Work, total: int, on_columns: bool) -> None:
    """Set `values` from `points` and `offsets`. Points `on_columns` can use the pages."""
    machine, site = sampler.machine, sampler.site
    for i in range(total, total + WIDTH if total else 0):  # Fill the last row with real points.
        work.points[i], work.offsets[i] = work.points[i - 1], work.offsets[i - 1]
    bind_point_registers(machine)
    xs, ys, zs = register(machine, 0), register(machine, 1), register(machine, 2)
    for start in range(0, total, machine.capacity):
        rows = (min(machine.capacity, total - start) + WIDTH - 1) // WIDTH
        for at in range(0, rows * WIDTH, WIDTH):
            x, y, z, axis = unpack_edges(load(work.points, start + at))
            offset = cast(load(work.offsets, start + at), np.float64)
            store(xs, at, _metres(x, site.x, select(axis == 0, offset, 0), site.cell_m))
            store(ys, at, _metres(y, site.y, select(axis == 1, offset, 0), site.cell_m))
            store(zs, at, _metres(z, site.z, select(axis == 2, offset, 0), site.cell_m))
            in_page = ((y >> 2) * PATCHES_ACROSS + (x >> 2)) * WIDTH + (y & 3) * SIDE + (x & 3)
            for i in range(machine.column_count if on_columns else 0):
                column = register(machine, FIRST_COLUMN_REGISTER + i)
                store(column, at, gather(pointer(sampler.pages, i * PAGE), in_page))
                bind(machine, column_value(machine, i), column, VARYING)
        if not on_columns:
            run(machine, column_code(machine), rows, VALUES)
        run(machine, sampler.code, rows, VALUES)
        for at in range(0, rows * WIDTH, WIDTH):
            values = load(result(machine), at)
            found = _finish(work, values, load(xs, at), load(ys, at), load(zs, at))
            store(work.values, start + at, found)


@inline
def _metres(sample: Lanes, first_sample: int, offset: Lanes, cell_m: float) -> Lanes:
    return (cast(sample, np.float64) + first_sample + offset) * cell_m
