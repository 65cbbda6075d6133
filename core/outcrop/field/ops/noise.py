"""Fractal noise (fBm): the operations that sum octaves of gradient noise, and their bounds."""

import struct
from typing import NamedTuple

import numpy as np
import xxhash

from outcrop.base import limits
from outcrop.field.operation import (
    BY_ROW,
    Interval,
    Operand,
    Operation,
    box_radius,
    load_row,
    midpoint,
)
from outcrop.field.ops import gradient_noise
from outcrop.field.ops.gradient_noise import SLOPE_2D, SLOPE_3D, GridCoord, plane, to_lattice
from outcrop.jit import inline, kernel_function, pointers
from outcrop.jit.pointers import Doubles, Pointer, pointer, pointer_cast, stack_array
from outcrop.jit.simd import WIDTH, Simd, bitmask, cast, load, maximum, minimum, store

_HEADER = 2  # The number of octaves, and whether they are ridged.
_ROUNDING = 1e-5  # Exceeds the float32 rounding error of one octave.

Sums = Pointer[np.float32]  # While octaves are accumulated, the output register holds float32 sums.


class Octave(NamedTuple):
    frequency: float
    weight: float
    seed: int
    shift_x: float  # Keeps the lattice's zeros off those of other octaves, and off the tile grid.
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
def read_octave(data: Doubles, i: int) -> Octave:
    record = pointer(data, _HEADER + i * _OCTAVE)
    return Octave(record[0], record[1], int(record[2]), record[3], record[4], record[5])


@inline
def lattice_xy(x: Simd, y: Simd, octave: Octave) -> tuple[GridCoord, GridCoord]:
    u, v = x * octave.frequency + octave.shift_x, y * octave.frequency + octave.shift_y
    return to_lattice(u), to_lattice(v)


@inline
def _octave2(x: Simd, y: Simd, octave: Octave) -> Simd:
    u, v = lattice_xy(x, y, octave)
    return gradient_noise.noise2(u, v, octave.seed)


@inline
def _octave3(x: Simd, y: Simd, z: Simd, octave: Octave) -> Simd:
    u, v = lattice_xy(x, y, octave)
    w = to_lattice(z * octave.frequency + octave.shift_z)
    return gradient_noise.noise3(u, v, w, octave.seed)


@inline
def _start_sums(out: Doubles, rows: int) -> Sums:
    sums = pointer_cast(out, np.float32)
    for row in range(rows):
        store(sums, row * WIDTH, cast(0, np.float32))
    return sums


@inline
def _add_octave(sums: Sums, row: int, value: Simd, weight: float, ridged: bool) -> None:
    if ridged:
        value = 1 - 2 * abs(value)
    store(sums, row * WIDTH, load(sums, row * WIDTH) + value * weight)


@inline
def _finish_sums(out: Doubles, rows: int) -> None:
    for row in range(rows - 1, -1, -1):
        total = load(pointer_cast(out, np.float32), row * WIDTH)
        store(out, row * WIDTH, cast(minimum(1, maximum(-1, total)), np.float64))


def _noise2(out: Doubles, x: Operand, y: Operand, c: Operand, data: Doubles, rows: int) -> None:
    sums, ridged = _start_sums(out, rows), data[1] > 0
    for i in range(int(data[0])):
        octave = read_octave(data, i)
        for row in range(rows):
            value = _octave2(load_row(x, row), load_row(y, row), octave)
            _add_octave(sums, row, value, octave.weight, ridged)
    _finish_sums(out, rows)


def _noise3(out: Doubles, x: Operand, y: Operand, z: Operand, data: Doubles, rows: int) -> None:
    sums, ridged = _start_sums(out, rows), data[1] > 0
    is_stacked = z.variation == BY_ROW and not (x.variation | y.variation) & BY_ROW
    if is_stacked and rows <= pointers.STACK_ARRAY_LENGTH:
        _add_stacked(sums, load_row(x, 0), load_row(y, 0), z.memory, data, rows)
    else:
        for i in range(int(data[0])):
            octave = read_octave(data, i)
            for row in range(rows):
                value = _octave3(load_row(x, row), load_row(y, row), load_row(z, row), octave)
                _add_octave(sums, row, value, octave.weight, ridged)
    _finish_sums(out, rows)


@kernel_function
def _add_stacked(sums: Sums, x: Simd, y: Simd, z: Doubles, data: Doubles, rows: int) -> None:
    """The fast path for rows that differ only in z. They share lattice planes, the main cost."""
    heights, cells = stack_array(np.float64), stack_array(np.int32)
    fractions, fades = stack_array(np.float32), stack_array(np.float32)
    for row in range(rows):
        heights[row] = z[row * WIDTH]
    ridged = data[1] > 0
    for i in range(int(data[0])):
        octave = read_octave(data, i)
        for row in range(0, rows, WIDTH):
            w = to_lattice(load(heights, row) * octave.frequency + octave.shift_z)
            store(cells, row, w.cell)
            store(fractions, row, w.fraction)
            store(fades, row, w.fade)
        u, v = lattice_xy(x, y, octave)
        above = below = gradient_noise.LatticePlane(u.fade, u.fade)
        cell = int(cells[0]) - 2
        for row in range(rows):
            if cells[row] != cell:
                is_adjacent, cell = cells[row] == cell + 1, int(cells[row])
                below = above if is_adjacent else plane(u, v, cast(cell, np.int32), octave.seed)
                above = plane(u, v, cast(cell + 1, np.int32), octave.seed)
            fraction, fade = cast(fractions[row], np.float32), cast(fades[row], np.float32)
            value = gradient_noise.blend_planes(below, above, fraction, fade)
            _add_octave(sums, row, value, octave.weight, ridged)


@inline
def _add_bound(
    total: Interval, centre: Simd, spread: Simd, weight: float, ridged: bool
) -> Interval:
    """Add an octave that is within `spread` of its value at the centre."""
    if ridged:
        centre, spread = 1 - 2 * abs(centre), 2 * spread
    lo, hi = maximum(centre - spread, -1), minimum(centre + spread, 1)
    return Interval(total.lo + lo * weight, total.hi + hi * weight)


@inline
def _finish_bound(total: Interval) -> Interval:
    lo, hi = maximum(total.lo - _ROUNDING, -1), minimum(total.hi + _ROUNDING, 1)
    return Interval(cast(lo, np.float64), cast(hi, np.float64))


def _noise2_bound(x: Interval, y: Interval, c: Interval, data: Doubles) -> Interval:
    zero, flat = cast(0, np.float32), Interval(c.lo * 0, c.lo * 0)
    total, size = Interval(zero, zero), cast(box_radius(x, y, flat), np.float32)
    for i in range(int(data[0])):
        octave = read_octave(data, i)
        spread = size * (octave.frequency * SLOPE_2D)
        is_informative = bitmask(spread < 1)
        centre = _octave2(midpoint(x), midpoint(y), octave) if is_informative else zero
        total = _add_bound(total, centre, spread, octave.weight, data[1] > 0)
    return _finish_bound(total)


def _noise3_bound(x: Interval, y: Interval, z: Interval, data: Doubles) -> Interval:
    zero = cast(0, np.float32)
    total, size = Interval(zero, zero), cast(box_radius(x, y, z), np.float32)
    for i in range(int(data[0])):
        octave = read_octave(data, i)
        spread = size * (octave.frequency * SLOPE_3D)
        is_informative = bitmask(spread < 1)  # Otherwise 0 ± spread spans the octave's whole range.
        centre = _octave3(midpoint(x), midpoint(y), midpoint(z), octave) if is_informative else zero
        total = _add_bound(total, centre, spread, octave.weight, data[1] > 0)
    return _finish_bound(total)


NOISE2 = Operation("noise2", bound=_noise2_bound, batch=_noise2, pack=pack_octaves, expensive=True)
NOISE3 = Operation("noise3", bound=_noise3_bound, batch=_noise3, pack=pack_octaves, expensive=True)
