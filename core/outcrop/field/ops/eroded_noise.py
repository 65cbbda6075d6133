"""Eroded noise: smooth hills, cut by gullies that run downhill and branch.

The first octaves are gradient noise. Each later one lays stripes along the slope so far, and adds
its own slope, so that the next one's stripes run down the sides of its gullies. Where the slope
vanishes a direction means nothing, so there the finer octaves all repeat the coarser one: that
keeps the result continuous, and sharpens crests and creases. The ideas are Clay John's, Felix
Westin's and Rune Skovbo Johansen's.
"""

from typing import NamedTuple

import numpy as np

from outcrop.base import limits
from outcrop.field.operation import Interval, Operation
from outcrop.field.ops.gradient_noise import (
    SLOPE_2D,
    STEP_X,
    STEP_Y,
    Axis,
    gradient2,
    lerp,
    scramble,
)
from outcrop.field.ops.noise import Octave, axes, middle, octave_of, pack_octaves, radius
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import Lanes, Pointer, cast, floor, greater, lesser, pointer, select, sqrt

HILL_OCTAVES = 2
STRIPES = 0.9  # In each cell of an octave's lattice.
DEPTH = 0.42  # Of a gully at full strength, in its octave's weights.
CREST = 0.09  # A ridged hill's crest is rounded over this much of the noise.


class Sloped(NamedTuple):
    """A height, and its gradient for each cell of the lattice."""

    height: Lanes
    east: Lanes
    north: Lanes


def _pack(seed: int, size: float, *settings: float) -> list[float]:
    """The strength comes first, before the data of plain noise."""
    octaves, own_seed, gain, ridged, strength = settings
    plain = pack_octaves(seed, size, octaves, own_seed, gain, bool(ridged))
    return [limits.number("eroded", strength, 0, 2), *plain]


@kernel_function
def _eroded(x: Lanes, y: Lanes, c: Lanes, packed: Pointer) -> Lanes:
    data, depth = pointer(packed, 1), packed[0] * DEPTH
    count, first = int(data[0]), octave_of(data, 0)
    height = east = north = cast(0, np.float32)
    for i in range(min(count, HILL_OCTAVES)):
        octave = octave_of(data, i)
        hill, steepness = _hill(x, y, octave, data[1] > 0), _steepness(octave, first)
        height += hill.height * octave.weight
        east, north = east + hill.east * steepness, north + hill.north * steepness
    level = lesser(0.7, greater(-0.7, height * 2.5))  # Peaks end as crests, and hollows as creases.
    share = _ease_out(sqrt(east * east + north * north) * 0.7)
    for i in range(HILL_OCTAVES, count):
        octave, length = octave_of(data, i), sqrt(east * east + north * north) + 1e-9
        across_east, across_north = -north / length, east / length
        cos, sin = _stripes(x, y, octave, across_east * STRIPES, across_north * STRIPES)
        level = lerp(level, cos * 0.6, share)
        height += level * (octave.weight * depth)
        turn = select(sin < 0, share, -share) * (_steepness(octave, first) * depth * 2.6)
        east, north = east + across_east * turn, north + across_north * turn
        share = _ease_out(share) * _ease_out(abs(sin) * 1.3)
        share *= _ease_out(sqrt(east * east + north * north) * 4)
    return cast(lesser(1, greater(-1, height)), np.float64) + (x + y) * 0


@inline
def _steepness(octave: Octave, first: Octave) -> float:
    return octave.weight * octave.frequency / (first.weight * first.frequency)


@inline
def _ease_out(t: Lanes) -> Lanes:
    rest = 1 - lesser(t, 1)
    return 1 - rest * rest


@inline
def _hill(x: Lanes, y: Lanes, octave: Octave, ridged: bool) -> Sloped:
    u, v = axes(x, y, octave)
    key = u.cell * STEP_X + v.cell * STEP_Y + octave.seed
    south, north = _side(key, u, v.fraction), _side(key + STEP_Y, u, v.fraction - 1)
    height, east = lerp(south.height, north.height, v.fade), lerp(south.east, north.east, v.fade)
    rise = lerp(south.north, north.north, v.fade) + (north.height - south.height) * _fade_slope(v)
    if not ridged:
        return Sloped(height, east, rise)
    folded = sqrt(height * height + CREST**2)
    return Sloped(1 - 2 * folded, east * height / folded * -2, rise * height / folded * -2)


@inline
def _side(key: Lanes, u: Axis, dy: Lanes) -> Sloped:
    """The noise along the south or the north side of a cell."""
    (ax, ay), (bx, by) = gradient2(key), gradient2(key + STEP_X)
    a, b = ax * u.fraction + ay * dy, bx * (u.fraction - 1) + by * dy
    east = lerp(ax, bx, u.fade) + (b - a) * _fade_slope(u)
    return Sloped(lerp(a, b, u.fade), east, lerp(ay, by, u.fade))


@inline
def _fade_slope(axis: Axis) -> Lanes:
    bump = axis.fraction * (1 - axis.fraction)
    return bump * bump * 30


@inline
def _stripes(x: Lanes, y: Lanes, octave: Octave, east: Lanes, north: Lanes) -> tuple[Lanes, Lanes]:
    """A wave with this wave vector. Each corner has its own; they blend as points of a circle."""
    u, v = axes(x, y, octave)
    key = u.cell * STEP_X + v.cell * STEP_Y + octave.seed
    phase = u.fraction * east + v.fraction * north
    cos = sin = cast(0, np.float32)
    for j in range(2):
        for i in range(2):
            shift = cast(scramble(key + (i * STEP_X + j * STEP_Y)), np.float32) * 2.0**-33
            turns = phase - east * i - north * j + shift
            weight = (u.fade if i else 1 - u.fade) * (v.fade if j else 1 - v.fade)
            cos, sin = cos + _cos(turns) * weight, sin + _cos(turns - 0.25) * weight
    length = greater(sqrt(cos * cos + sin * sin), 0.5)
    return cos / length, sin / length


@inline
def _cos(turns: Lanes) -> Lanes:
    """A smoothed triangle wave, which is within 2% of the cosine."""
    t = abs(turns - floor(turns) - 0.5) * 4 - 1
    return t * (1.5 - 0.5 * t * t)


@inline
def _eroded_bound(x: Interval, y: Interval, c: Interval, packed: Pointer) -> Interval:
    """The hills are bounded by their slope. A gully can turn too fast for that to say anything."""
    data, size = pointer(packed, 1), radius(x, y, Interval(c.lo * 0, c.lo * 0))
    centre, reach = cast(0, np.float64), cast(1e-5, np.float64)
    for i in range(int(data[0])):
        octave = octave_of(data, i)
        if i < HILL_OCTAVES:
            hill = _hill(middle(x), middle(y), octave, data[1] > 0)
            centre += cast(hill.height, np.float64) * octave.weight
            reach += size * (octave.frequency * SLOPE_2D * (1 + data[1]) * octave.weight)
        else:
            reach += octave.weight * packed[0] * DEPTH
    lo, hi = lesser(1, greater(centre - reach, -1)), greater(-1, lesser(centre + reach, 1))
    return Interval(lo, hi)


ERODED = Operation("eroded", _eroded, _eroded_bound, pack=_pack, costly=True)
