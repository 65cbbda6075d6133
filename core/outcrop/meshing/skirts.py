"""Skirts: the rock part of each face of a tile, filled in the face's plane.

With them the surface is a closed solid, so no difference of LOD can open a crack. A face is 33
*lines* of 33 signs. In the strip between two lines, cells that the surface crosses get their
polygon of marching squares, and full cells merge into runs:

    line j + 1   o-------o---o---*        o  an inner vertex
                 |  run    / |  /         *  a vertex of the surface
    line j       o-----------o-*

A run takes in every vertex that the strips beside it have on its sides, so there is no T-junction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    WIDTH,
    Pointer,
    bits,
    count_bits,
    load,
    lowest_bit,
    pointer,
    pointer_at,
    scratch,
)
from outcrop.meshing import case_tables
from outcrop.meshing.marching_cubes import edge_offset
from outcrop.meshing.tile import CELLS, FACES, FIRST_SKIRT
from outcrop.meshing.workspace import EDGE_PITCH, SIGNS, SPAN, Tally, Work, count, plane

_FULL_LINE = (1 << CELLS + 1) - 1
_FULL_STRIP = (1 << CELLS) - 1

# For the faces across x, y and z: the axis along a line, and the axis from line to line.
_AXES = ((2, 1), (2, 0), (0, 1))
_ALONG, _ACROSS = np.array(_AXES).T.copy()
_PITCHES = np.array([EDGE_PITCH, SPAN * EDGE_PITCH, 3])  # Of x, y and z in `vertex_of`.
_MAX_POLYGON = 6


def _polygon_table() -> NDArray[np.int32]:
    """For each face and case: how many points, one on the surface, then the points.

    Bit `along + 2 * across` of a case is a rock corner, and the point `~bit` is that corner.
    Any other point is an edge's offset in `vertex_of`.
    """
    table = np.zeros((FACES, 16, 2 + _MAX_POLYGON), np.int32)
    for face, case in np.ndindex(FACES, 16):
        along, across = _AXES[face // 2]
        bit = {
            corner: corner[along] + 2 * corner[across] for corner in case_tables.face_corners(face)
        }
        rock = {corner for corner in bit if case >> bit[corner] & 1}
        into_face = int(face % 2 * _PITCHES[face // 2])
        points = [
            ~bit[a] if a == b else edge_offset((a, b)) - into_face
            for a, b in case_tables.rock_polygon(face, rock.__contains__)
        ]
        table[face, case, : 2 + len(points)] = len(points), max(points, default=0), *points
    return table


_POLYGONS = _polygon_table()


class _Face(NamedTuple):
    number: int
    lines: Pointer
    used: Pointer  # For each line, a mask of its inner vertices,
    firsts: Pointer  # and the number of the first.


@kernel_function
def make_skirts(work: Work) -> int:
    """Append the six skirts. Returns a mask of the faces that are rock all over."""
    lines, used, firsts = scratch(np.int64), scratch(np.int64), scratch(np.int64)
    sections, indices, solid_faces = work.sections, work.indices, 0
    for index in range(FACES):
        face, total = _Face(index, lines, used, firsts), sections[FIRST_SKIRT + index]
        any_rock, all_rock = _read_lines(work, face)
        if any_rock:
            solid = all_rock == _FULL_LINE
            solid_faces |= solid << index
            _make_inner_vertices(work, face, solid)
            for j in range(1 if solid else CELLS):
                total = _write_runs(indices, total, face, j, CELLS if solid else j + 1)
                total = _write_crossed_cells(work, total, face, j)
        sections[FIRST_SKIRT + index + 1] = total
    count(work, Tally.SKIRT_TRIANGLES, (sections[FIRST_SKIRT + FACES] - sections[FIRST_SKIRT]) // 3)
    return solid_faces


@inline
def _read_lines(work: Work, face: _Face) -> tuple[int, int]:
    signs, depth = plane(work, SIGNS), 1 + face.number % 2 * CELLS
    any_rock, all_rock = 0, _FULL_LINE
    for j in range(CELLS + 1):
        if face.number < 4:
            column = (j + 1) * SPAN + depth if face.number < 2 else depth * SPAN + j + 1
            line = signs[column] >> 1 & _FULL_LINE
        else:
            first = (j + 1) * SPAN + 1
            line = (signs[first + CELLS] >> depth & 1) << CELLS
            for at in range(0, CELLS, WIDTH):
                line |= bits(load(signs, first + at) & 1 << depth > 0) << at
        face.lines[j], any_rock, all_rock = line, any_rock | line, all_rock & line
    return any_rock, all_rock


@inline
def _cells(near: int, far: int) -> tuple[int, int]:
    """Masks of a strip's full cells and of its crossed cells."""
    both, either = near & far, near | far
    full = both & both >> 1
    return full, (either | either >> 1) & ~full & _FULL_STRIP


@inline
def _make_inner_vertices(work: Work, face: _Face, solid: bool) -> None:
    """At the rock corners of crossed cells and the ends of runs. Their normals start out as up."""
    axis, vertices = face.number // 2, pointer_at(work.vertices, np.float32)
    total, before = work.vertex_count, 0
    for j in range(CELLS + 1):
        full, crossed = _cells(face.lines[j], face.lines[min(j + 1, CELLS)])
        after = full ^ full << 1 | crossed | crossed << 1 if j < CELLS else 0
        used = 0 if solid and 0 < j < CELLS else face.lines[j] & (before | after)
        face.used[j], face.firsts[j], before = used, total, after
        while used:
            vertex = pointer(vertices, 4 * total)
            vertex[axis], vertex[_ACROSS[axis]] = face.number % 2 * CELLS, j
            vertex[_ALONG[axis]], vertex[3] = lowest_bit(used), 0
            total, used = total + 1, used & used - 1
    work.vertex_count = total


@inline
def _inner(face: _Face, i: int, j: int) -> int:
    return int(face.firsts[j] + count_bits(face.used[j] & (1 << i) - 1))


@inline
def _write_runs(indices: Pointer, total: int, face: _Face, near: int, far: int) -> int:
    """Fan each run's near side from its far start, and its far side from its near end."""
    full, _ = _cells(face.lines[near], face.lines[far])
    ends = full ^ full << 1
    # Which way (along, across) turns, as seen from outside, differs from face to face.
    second = 1 if face.number in (0, 3, 5) else 2
    while ends:
        start, ends = lowest_bit(ends), ends & ends - 1
        end, ends = lowest_bit(ends), ends & ends - 1
        far_start, near_end = _inner(face, start, far), _inner(face, end, near)
        for vertex in range(_inner(face, start, near), near_end):
            indices[total], indices[total + second] = vertex, vertex + 1
            indices[total + 3 - second], total = far_start, total + 3
        for vertex in range(far_start, _inner(face, end, far)):
            indices[total], indices[total + second] = vertex + 1, vertex
            indices[total + 3 - second], total = near_end, total + 3
    return total


@inline
def _write_crossed_cells(work: Work, total: int, face: _Face, j: int) -> int:
    """Inner corners take a surface normal, so that a skirt shades as the ground beside it."""
    near, far, axis = face.lines[j], face.lines[j + 1], face.number // 2
    indices, vertices, polygon = work.indices, work.vertices, scratch(np.int64)
    strip = (1 + face.number % 2 * CELLS) * _PITCHES[axis] + (1 + j) * _PITCHES[_ACROSS[axis]]
    _, crossed = _cells(near, far)
    while crossed:
        i, crossed = lowest_bit(crossed), crossed & crossed - 1
        case = near >> i & 3 | (far >> i & 3) << 2
        row = pointer(_POLYGONS, (face.number * 16 + case) * (2 + _MAX_POLYGON))
        vertex_of = pointer(work.vertex_of, strip + (1 + i) * _PITCHES[_ALONG[axis]])
        normal = vertices[4 * vertex_of[row[1]] + 3]
        for k in range(row[0]):
            point = row[2 + k]
            if point < 0:
                polygon[k] = _inner(face, i + (~point & 1), j + (~point >> 1))
                vertices[4 * polygon[k] + 3] = normal
            else:
                polygon[k] = vertex_of[point]
        for k in range(1, row[0] - 1):
            indices[total] = polygon[0]
            indices[total + 1], indices[total + 2] = polygon[k], polygon[k + 1]
            total += 3
    return total
