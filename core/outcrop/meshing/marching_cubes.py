"""Marching cubes by rows of bits, with one shared vertex on each crossed edge.

A column's signs are one integer, so its crossed edges and its active cells come from a few bit
operations with the columns beside it. Vertices and normals are then made sixteen at a time.
"""

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    WIDTH,
    Lanes,
    Pointer,
    bits,
    cast,
    floor,
    gather,
    greater,
    lesser,
    load,
    lowest_bit,
    pointer,
    pointer_at,
    reinterpret,
    select,
    store,
    store_quads,
)
from outcrop.meshing import case_tables
from outcrop.meshing.tile import CAP, CELLS, FIRST_SKIRT, NORMAL_SCALE
from outcrop.meshing.workspace import (
    CELL_BITS,
    COLUMNS,
    CORNER_BITS,
    CROSSED_X,
    CROSSED_Y,
    CROSSED_Z,
    EDGE_PITCH,
    ENDS,
    KNOWN,
    MAX_CUBE_INDICES,
    SIGNS,
    SPAN,
    STEPS,
    WANTED,
    Tally,
    Work,
    count,
    plane,
    unpack_edges,
)


def edge_offset(edge: case_tables.Point) -> int:
    """Where a cell's edge is in `vertex_of`, from the cell's own place."""
    (x, y, z), end = edge
    return (y * SPAN + x) * EDGE_PITCH + z * 3 + (end[1] - y) + 2 * (end[2] - z)


def _case_table() -> NDArray[np.int32]:
    """For each case, the edges of its triangles and, last, how many those are."""
    table = np.zeros((256, MAX_CUBE_INDICES + 1), np.int32)
    for case, row in enumerate(table):
        offsets = [
            edge_offset(edge) for triangle in case_tables.cube_triangles(case) for edge in triangle
        ]
        row[: len(offsets)], row[-1] = offsets, len(offsets)
    return table


def _columns_with(heights: int, across: int, along: int) -> NDArray[np.int64]:
    mask = np.zeros((SPAN, SPAN), np.int64)
    mask[1 : 1 + along, 1 : 1 + across] = heights
    return mask.ravel()


_CASES = _case_table()
_X_EDGES = _columns_with(CORNER_BITS, CELLS, CELLS + 1)
_Y_EDGES = _columns_with(CORNER_BITS, CELLS + 1, CELLS)
_Z_EDGES = _columns_with(CELL_BITS, CELLS + 1, CELLS + 1)
_COMMON_INDICES = 9  # Few cells have more, and writing this many regardless saves a branch.


@kernel_function
def find_edges(work: Work) -> int:
    """List and number the crossed edges. Returns how many there are."""
    signs = plane(work, SIGNS)
    for at in range(0, COLUMNS, WIDTH):
        here = load(signs, at)
        store(plane(work, CROSSED_X), at, (here ^ load(signs, at + 1)) & load(_X_EDGES, at))
        store(plane(work, CROSSED_Y), at, (here ^ load(signs, at + SPAN)) & load(_Y_EDGES, at))
        store(plane(work, CROSSED_Z), at, (here ^ here >> 1) & load(_Z_EDGES, at))
    edges, vertex_of, total = work.edges, work.vertex_of, 0
    for axis in range(3):
        work.level_edge_count = total
        crossed = plane(work, CROSSED_X + axis)
        for at in range(0, COLUMNS, WIDTH):
            some = bits(load(crossed, at) > 0)
            while some:
                column, some = at + lowest_bit(some), some & some - 1
                heights = crossed[column]
                while heights:
                    z, heights = lowest_bit(heights), heights & heights - 1
                    edges[total] = column << 8 | z << 2 | axis
                    vertex_of[column * EDGE_PITCH + z * 3 + axis] = total
                    total += 1
    store(edges, total, cast(edges[0], np.int32))  # Fill the last row with real edges.
    work.edge_count = work.vertex_count = total
    return total


@kernel_function
def want_halo(work: Work) -> None:
    """Mark in WANTED what proofs skipped of the crossed edges' ends and their six neighbours."""
    ends, along_x, along_y = plane(work, ENDS), plane(work, CROSSED_X), plane(work, CROSSED_Y)
    for at in range(0, COLUMNS, WIDTH):
        up = load(plane(work, CROSSED_Z), at)
        level = (
            load(along_x, at) | load(along_x, at - 1) | load(along_y, at) | load(along_y, at - SPAN)
        )
        store(ends, at, up | up << 1 | level)
    for at in range(0, COLUMNS, WIDTH):
        here = load(ends, at)
        beside = (
            load(ends, at - 1) | load(ends, at + 1) | load(ends, at - SPAN) | load(ends, at + SPAN)
        )
        needed = here | here << 1 | here >> 1 | beside
        store(plane(work, WANTED), at, needed & ~load(plane(work, KNOWN), at))


@inline
def samples_of(edges: Lanes) -> tuple[Lanes, Lanes]:
    """Where the two ends of each edge are in the grid."""
    start, axis = (edges >> 8) + (edges >> 2 & 63) * COLUMNS, edges & 3
    return start, select(axis == 0, start + 1, select(axis == 1, start + SPAN, start + COLUMNS))


@kernel_function
def find_crossings(work: Work) -> None:
    """Set `along` by a straight line between each edge's two samples."""
    for at in range(0, work.edge_count, WIDTH):
        start, end = samples_of(load(work.edges, at))
        a, b = gather(work.grid, start), gather(work.grid, end)
        store(work.along, at, a / (a - b))


@kernel_function
def make_vertices(work: Work) -> None:
    """Normals are the grid's central differences, blended along the edge."""
    grid = work.grid
    for at in range(0, work.edge_count, WIDTH):
        edges = load(work.edges, at)
        x, y, z, axis = unpack_edges(edges)
        start, end = samples_of(edges)
        t = greater(lesser(floor(load(work.along, at) * STEPS + 0.5), STEPS - 1), 1) * (1 / STEPS)
        nx, ny = _difference(grid, start, end, t, 1), _difference(grid, start, end, t, SPAN)
        nz = _difference(grid, start, end, t, COLUMNS)
        flat = abs(nx) + abs(ny) + abs(nz) < 1e-30
        if bits(flat):  # The differences cancel, as in a thin wall. The edge still points to air.
            outward = select(gather(grid, start) < 0, cast(1, np.float32), -1)
            nx = select(flat & (axis == 0), outward, nx)
            ny = select(flat & (axis == 1), outward, ny)
            nz = select(flat & (axis == 2), outward, nz)
        px, py = _coordinate(x, axis == 0, t), _coordinate(y, axis == 1, t)
        pz = _coordinate(z, axis == 2, t)
        store_quads(work.vertices, 4 * at, px, py, pz, _pack_normals(nx, ny, nz))


@inline
def _difference(grid: Pointer, start: Lanes, end: Lanes, t: Lanes, step: int) -> Lanes:
    ahead, behind = pointer(grid, step), pointer(grid, -step)
    first = gather(ahead, start) - gather(behind, start)
    return first * (1 - t) + (gather(ahead, end) - gather(behind, end)) * t


@inline
def _coordinate(sample: Lanes, moves: Lanes, t: Lanes) -> Lanes:
    return reinterpret(cast(sample - 1, np.float32) + select(moves, t, 0), np.int32)


@inline
def _pack_normals(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """Project onto an octahedron and fold its lower half outward; `unpack_normals` undoes it."""
    length = abs(x) + abs(y) + abs(z)
    x, y, fold = x / length, y / length, greater(-z / length, 0)
    u, v = select(x < 0, x - fold, x + fold), select(y < 0, y - fold, y + fold)
    low, high = floor(u * NORMAL_SCALE + 0.5), floor(v * NORMAL_SCALE + 0.5)
    return cast(low, np.int32) & 0xFFFF | cast(high, np.int32) << 16


@kernel_function
def make_triangles(work: Work) -> None:
    """Write them all as ground."""
    signs, indices, total, cells = plane(work, SIGNS), work.indices, 0, 0
    for y in range(1, CELLS + 1):
        for first in range(y * SPAN + 1, y * SPAN + CELLS + 1, WIDTH):
            p, q = load(signs, first), load(signs, first + 1)
            r, s = load(signs, first + SPAN), load(signs, first + SPAN + 1)
            any_rock, all_rock = p | q | r | s, p & q & r & s
            active = (any_rock | any_rock >> 1) & ~(all_rock & all_rock >> 1) & CELL_BITS
            store(plane(work, WANTED), 0, active)
            some = bits(active > 0)
            while some:
                i, some = lowest_bit(some), some & some - 1
                heights, column = plane(work, WANTED)[i], first + i
                a, b = signs[column], signs[column + 1]
                c, d = signs[column + SPAN], signs[column + SPAN + 1]
                while heights:
                    z, heights = lowest_bit(heights), heights & heights - 1
                    case = a >> z & 3 | (b >> z & 3) << 2 | (c >> z & 3) << 4 | (d >> z & 3) << 6
                    vertices = pointer(work.vertex_of, column * EDGE_PITCH + z * 3)
                    total += _write_cell(pointer(indices, total), vertices, case)
                    cells += 1
    work.sections[CAP] = work.sections[FIRST_SKIRT] = total
    count(work, Tally.ACTIVE_CELLS, cells)


@inline
def _write_cell(indices: Pointer, vertices: Pointer, case: int) -> int:
    edges = pointer(_CASES, case * (MAX_CUBE_INDICES + 1))
    for i in range(_COMMON_INDICES):
        indices[i] = vertices[edges[i]]
    if edges[MAX_CUBE_INDICES] > _COMMON_INDICES:
        for i in range(_COMMON_INDICES, MAX_CUBE_INDICES):
            indices[i] = vertices[edges[i]]
    return int(edges[MAX_CUBE_INDICES])


@kernel_function
def split_off_cap(work: Work) -> None:
    """Move the cap's triangles after the ground's. A cap sample is one whose last bit is set."""
    tags, on_cap = pointer_at(work.grid, np.int32), work.points
    for at in range(0, work.edge_count, WIDTH):
        start, end = samples_of(load(work.edges, at))
        store(on_cap, at, gather(tags, select(gather(work.grid, start) < 0, start, end)) & 1)
    indices, front, back = work.indices, 0, work.sections[CAP]
    while front < back:
        if on_cap[indices[front]] + on_cap[indices[front + 1]] + on_cap[indices[front + 2]] < 2:
            front += 3
        else:
            back -= 3
            for i in range(3):
                indices[front + i], indices[back + i] = indices[back + i], indices[front + i]
    work.sections[CAP] = front
