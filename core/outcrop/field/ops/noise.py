"""Octaves of gradient noise as operations: their sums, and their bounds."""

import struct
from typing import NamedTuple

import numpy as np
import xxhash

from outcrop.base import limits
from outcrop.field.operation import BY_ROW, Interval, Operand, Operation, row_of
from outcrop.field.ops import gradient_noise
from outcrop.field.ops.gradient_noise import SLOPE_2D, SLOPE_3D, Axis, between, plane, split
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    WIDTH,
    Lanes,
    Pointer,
    bits,
    cast,
    greater,
    lesser,
    load,
    pointer_at,
    scratch,
    sqrt,
    store,
)

_HEADER = 2  # The number of octaves, and whether they are ridged.
_ROUNDING = 1e-5  # More than float32 can lose in one octave.
_MAX_STACKED_ROWS = 64


class Octave(NamedTuple):
    frequency: float
    weight: float
    seed: int
    shift_x: float  # A shift keeps the lattice's zeros apart from other octaves' and the tiles'.
    shift_y: float
    shift_z: float


_OCTAVE = len(Octave._fields)


def pack_octaves(
    world_seed: int, size: float, octaves: float, seed: float, gain: float, ridged: bool
) -> list[float]:
    size = limits.number("size", size, *limits.NOISE_SIZES_M)
    count = limits.integer("octaves", round(octaves), 1, limits.MAX_OCTAVES)
    weights = limits.number("gain", gain, 0, 2) ** np.arange(count)
    data = [float(count), float(ridged)]
    for i, weight in enumerate(weights / weights.sum()):
        digest = xxhash.xxh3_128_digest(f"{world_seed} {round(seed)} {i}".encode())
        key, *shift = struct.unpack("<4i", digest)
        data += Octave(2**i / size, weight, key, *(part / 2**32 for part in shift))
    return data


@inline
def octave_of(data: Pointer, i: int) -> Octave:
    at = _HEADER + i * _OCTAVE
    return Octave(
        data[at], data[at + 1], int(data[at + 2]), data[at + 3], data[at + 4], data[at + 5]
    )


@inline
def axes(x: Lanes, y: Lanes, octave: Octave) -> tuple[Axis, Axis]:
    east = split(x * octave.frequency + octave.shift_x)
    north = split(y * octave.frequency + octave.shift_y)
    return east, north


@inline
def _octave2(x: Lanes, y: Lanes, octave: Octave) -> Lanes:
    east, north = axes(x, y, octave)
    return gradient_noise.noise2(east, north, octave.seed)


@inline
def _octave3(x: Lanes, y: Lanes, z: Lanes, octave: Octave) -> Lanes:
    east, north = axes(x, y, octave)
    return gradient_noise.noise3(
        east, north, split(z * octave.frequency + octave.shift_z), octave.seed
    )


# While octaves are added up, `out` holds the sums as float32.


@inline
def _start_sums(out: Pointer, rows: int) -> Pointer:
    sums = pointer_at(out, np.float32)
    for row in range(rows):
        store(sums, row * WIDTH, cast(0, np.float32))
    return sums


@inline
def _add_octave(sums: Pointer, row: int, value: Lanes, weight: float, ridged: bool) -> None:
    if ridged:
        value = 1 - 2 * abs(value)
    store(sums, row * WIDTH, load(sums, row * WIDTH) + value * weight)


@inline
def _finish_sums(out: Pointer, rows: int) -> None:
    for row in range(rows - 1, -1, -1):
        total = load(pointer_at(out, np.float32), row * WIDTH)
        store(out, row * WIDTH, cast(lesser(1, greater(-1, total)), np.float64))


@inline
def _noise2(out: Pointer, x: Operand, y: Operand, c: Operand, data: Pointer, rows: int) -> None:
    sums, ridged = _start_sums(out, rows), data[1] > 0
    for i in range(int(data[0])):
        octave = octave_of(data, i)
        for row in range(rows):
            value = _octave2(row_of(x, row), row_of(y, row), octave)
            _add_octave(sums, row, value, octave.weight, ridged)
    _finish_sums(out, rows)


@inline
def _noise3(out: Pointer, x: Operand, y: Operand, z: Operand, data: Pointer, rows: int) -> None:
    sums, ridged = _start_sums(out, rows), data[1] > 0
    if z.varies == BY_ROW and not (x.varies | y.varies) & BY_ROW and rows <= _MAX_STACKED_ROWS:
        _add_stacked(sums, row_of(x, 0), row_of(y, 0), z.memory, data, rows)
    else:
        for i in range(int(data[0])):
            octave = octave_of(data, i)
            for row in range(rows):
                value = _octave3(row_of(x, row), row_of(y, row), row_of(z, row), octave)
                _add_octave(sums, row, value, octave.weight, ridged)
    _finish_sums(out, rows)


@kernel_function
def _add_stacked(sums: Pointer, x: Lanes, y: Lanes, z: Pointer, data: Pointer, rows: int) -> None:
    """Rows that lie above one another share the lattice's planes, which are most of the work."""
    heights, cells = scratch(np.float64), scratch(np.int32)
    fractions, fades = scratch(np.float32), scratch(np.float32)
    for row in range(rows):
        heights[row] = z[row * WIDTH]
    ridged = data[1] > 0
    for i in range(int(data[0])):
        octave = octave_of(data, i)
        for row in range(0, rows, WIDTH):
            up = split(load(heights, row) * octave.frequency + octave.shift_z)
            store(cells, row, up.cell)
            store(fractions, row, up.fraction)
            store(fades, row, up.fade)
        east, north = axes(x, y, octave)
        above = below = gradient_noise.Plane(east.fade, east.fade)
        cell = np.int64(cells[0]) - 2
        for row in range(rows):
            if cells[row] != cell:
                adjoins, cell = cells[row] == cell + 1, np.int64(cells[row])
                below = above if adjoins else plane(east, north, cast(cell, np.int32), octave.seed)
                above = plane(east, north, cast(cell + 1, np.int32), octave.seed)
            fraction, fade = cast(fractions[row], np.float32), cast(fades[row], np.float32)
            _add_octave(sums, row, between(below, above, fraction, fade), octave.weight, ridged)


@inline
def middle(a: Interval) -> Lanes:
    return (a.lo + a.hi) * 0.5


@inline
def radius(x: Interval, y: Interval, z: Interval) -> Lanes:
    """How far a point of the box can be from its middle, the rounding of coordinates included."""
    dx, dy, dz = x.hi - x.lo, y.hi - y.lo, z.hi - z.lo
    return sqrt(dx * dx + dy * dy + dz * dz) * 0.5 + (abs(x.lo) + abs(y.lo) + abs(z.lo)) * 1e-15


@inline
def _widen(total: Interval, centre: Lanes, reach: Lanes, weight: float, ridged: bool) -> Interval:
    """Add an octave that is within `reach` of its value at the centre."""
    if ridged:
        centre, reach = 1 - 2 * abs(centre), 2 * reach
    lo, hi = greater(centre - reach, -1), lesser(centre + reach, 1)
    return Interval(total.lo + lo * weight, total.hi + hi * weight)


@inline
def _finish_bound(total: Interval) -> Interval:
    lo, hi = greater(total.lo - _ROUNDING, -1), lesser(total.hi + _ROUNDING, 1)
    return Interval(cast(lo, np.float64), cast(hi, np.float64))


@inline
def _noise2_bound(x: Interval, y: Interval, c: Interval, data: Pointer) -> Interval:
    zero = cast(0, np.float32)
    total, size = Interval(zero, zero), cast(radius(x, y, Interval(c.lo * 0, c.lo * 0)), np.float32)
    for i in range(int(data[0])):
        octave = octave_of(data, i)
        reach = size * (octave.frequency * SLOPE_2D)
        telling = bits(reach < 1)
        centre = _octave2(middle(x), middle(y), octave) if telling else zero
        total = _widen(total, centre, reach, octave.weight, data[1] > 0)
    return _finish_bound(total)


@inline
def _noise3_bound(x: Interval, y: Interval, z: Interval, data: Pointer) -> Interval:
    zero = cast(0, np.float32)
    total, size = Interval(zero, zero), cast(radius(x, y, z), np.float32)
    for i in range(int(data[0])):
        octave = octave_of(data, i)
        reach = size * (octave.frequency * SLOPE_3D)
        telling = bits(reach < 1)  # Otherwise 0 ± reach already spans the octave's whole range.
        centre = _octave3(middle(x), middle(y), middle(z), octave) if telling else zero
        total = _widen(total, centre, reach, octave.weight, data[1] > 0)
    return _finish_bound(total)


NOISE2 = Operation("noise2", bound=_noise2_bound, batch=_noise2, pack=pack_octaves, costly=True)
NOISE3 = Operation("noise3", bound=_noise3_bound, batch=_noise3, pack=pack_octaves, costly=True)
