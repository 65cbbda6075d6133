"""One octave of gradient noise (Perlin, "Improving Noise", 2002), on lanes.

3D noise is computed a plane of its lattice at a time. Along a vertical line a plane's share is
`level + rise * dz`, so samples above one another can share the two planes round them. Scattered
points take the very same steps, and so both ways give the same bits.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.jit import inline
from outcrop.jit.simd import Lanes, cast, floor, reinterpret, select

# Gradients are as long as keeps the noise within ±1, and with these lengths it is never steeper
# than the slopes below, per lattice cell. Tests search every cell for the worst case of each.
EDGE_3D = 0.9645
LONG_2D, SHORT_2D = 1.505 * math.cos(math.pi / 8), 1.505 * math.sin(math.pi / 8)
SLOPE_2D, SLOPE_3D = 3.15, 3.65

# Large odd numbers with well-mixed bits: a corner's hash starts as their weighted sum.
STEP_X, STEP_Y, STEP_Z = 0x6C8E9CF5, 0x3D4D51CB, 0x58F38DED
_SCRAMBLE = 0x2C1B3C6D
_SIGN = -(1 << 31)


class Axis(NamedTuple):
    """A coordinate, as a lattice cell (int32, wrapping) and a place within it (float32)."""

    cell: Lanes
    fraction: Lanes
    fade: Lanes


class Plane(NamedTuple):
    level: Lanes
    rise: Lanes


@inline
def split(coordinate: Lanes) -> Axis:
    """Splitting in float64 keeps the noise smooth however far out it is."""
    whole = floor(coordinate)
    # Adding 1.5 * 2^52 moves an integer into the low bits of the double.
    cell = cast(reinterpret(whole + 1.5 * 2.0**52, np.int64), np.int32)
    t = cast(coordinate - whole, np.float32)
    return Axis(cell, t, t * t * t * (t * (t * 6 - 15) + 10))


@inline
def scramble(key: Lanes) -> Lanes:
    """The high bits are the well-mixed ones."""
    return (key ^ key >> 15) * _SCRAMBLE


@inline
def _signed(value: Lanes, hashed: Lanes) -> Lanes:
    """Negated where the top bit of the hash is set."""
    return reinterpret(hashed & _SIGN ^ reinterpret(cast(value, np.float32), np.int32), np.float32)


@inline
def gradient2(key: Lanes) -> tuple[Lanes, Lanes]:
    """One of eight directions, halfway between the axes and the diagonals."""
    hashed = scramble(key)
    long, short = _signed(LONG_2D, hashed), _signed(SHORT_2D, hashed << 1)
    swapped = hashed << 2 < 0
    return select(swapped, short, long), select(swapped, long, short)


@inline
def _corner2(key: Lanes, dx: Lanes, dy: Lanes) -> Lanes:
    gx, gy = gradient2(key)
    return gx * dx + gy * dy


@inline
def _corner3(key: Lanes, dx: Lanes, dy: Lanes) -> Plane:
    """The gradient points to one of a cube's twelve edges: two signs, and an axis to leave out."""
    hashed = scramble(key)
    second, third = hashed << 1, hashed << 2
    no_x, no_z = third < -(1 << 31) // 3, third > (1 << 31) // 3
    level = _signed(select(no_x, dy, dx), hashed)
    return Plane(level + select(no_z, _signed(dy, second), 0), select(no_z, 0, _signed(1, second)))


@inline
def lerp(a: Lanes, b: Lanes, t: Lanes) -> Lanes:
    return a + (b - a) * t


@inline
def noise2(x: Axis, y: Axis, seed: int) -> Lanes:
    key = x.cell * STEP_X + y.cell * STEP_Y + seed
    west, east, south, north = x.fraction, x.fraction - 1, y.fraction, y.fraction - 1
    a, b = _corner2(key, west, south), _corner2(key + STEP_X, east, south)
    c, d = _corner2(key + STEP_Y, west, north), _corner2(key + (STEP_X + STEP_Y), east, north)
    return lerp(lerp(a, b, x.fade), lerp(c, d, x.fade), y.fade)


@inline
def plane(x: Axis, y: Axis, z_cell: Lanes, seed: int) -> Plane:
    key = x.cell * STEP_X + y.cell * STEP_Y + seed + z_cell * STEP_Z
    west, east, south, north = x.fraction, x.fraction - 1, y.fraction, y.fraction - 1
    a, b = _corner3(key, west, south), _corner3(key + STEP_X, east, south)
    c, d = _corner3(key + STEP_Y, west, north), _corner3(key + (STEP_X + STEP_Y), east, north)
    return Plane(
        lerp(lerp(a.level, b.level, x.fade), lerp(c.level, d.level, x.fade), y.fade),
        lerp(lerp(a.rise, b.rise, x.fade), lerp(c.rise, d.rise, x.fade), y.fade),
    )


@inline
def between(below: Plane, above: Plane, fraction: Lanes, fade: Lanes) -> Lanes:
    low, high = below.level + below.rise * fraction, above.level + above.rise * (fraction - 1)
    return lerp(low, high, fade) * EDGE_3D


@inline
def noise3(x: Axis, y: Axis, z: Axis, seed: int) -> Lanes:
    return between(plane(x, y, z.cell, seed), plane(x, y, z.cell + 1, seed), z.fraction, z.fade)
