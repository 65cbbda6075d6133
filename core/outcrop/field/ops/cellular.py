"""Cellular noise (Worley, "A Cellular Texture Basis Function", 1996): one point in each cell.

Only the cells round a sample are searched. Any other point is at least one cell away, so
distances are cut at 1, and the result is exact and continuous.
"""

import numpy as np

from outcrop.base import limits
from outcrop.field.operation import Interval, Operation
from outcrop.field.ops.gradient_noise import STEP_X, STEP_Y, STEP_Z, scramble, split
from outcrop.field.ops.noise import axes, middle, octave_of, pack_octaves, radius
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import Lanes, Pointer, cast, greater, lesser, select, sqrt

KINDS = ("distance", "edge", "value")
_KIND = len(pack_octaves(0, 1, 1, 0, 1, False))  # Its own settings follow one octave's data.
_JITTER, _LAYERS = _KIND + 1, _KIND + 2


def _pack(
    world_seed: int, size: float, seed: float, kind: str, jitter: float, flat: bool
) -> list[float]:
    settings = KINDS.index(kind), limits.number("jitter", jitter, 0, 1), not flat
    return [*pack_octaves(world_seed, size, 1, seed, 1, False), *settings]


@inline
def _unit(hashed: Lanes) -> Lanes:
    """From -0.5 to 0.5."""
    return cast(hashed, np.float32) * 2.0**-32


@kernel_function
def _cellular(x: Lanes, y: Lanes, z: Lanes, data: Pointer) -> Lanes:
    kind, jitter, layers = data[_KIND], data[_JITTER], int(data[_LAYERS])
    octave = octave_of(data, 0)
    east, north = axes(x, y, octave)
    up = split(z * octave.frequency + octave.shift_z)
    home = east.cell * STEP_X + north.cell * STEP_Y + up.cell * STEP_Z + octave.seed
    first = second = cast(9, np.float32)
    owner = home
    for k in range(-layers, layers + 1):
        for j in range(-1, 2):
            for i in range(-1, 2):
                hashed = scramble(scramble(home + (i * STEP_X + j * STEP_Y + k * STEP_Z)))
                dx = _unit(hashed) * jitter + (i + 0.5) - east.fraction
                dy = _unit(hashed << 10) * jitter + (j + 0.5) - north.fraction
                square = dx * dx + dy * dy
                if layers:
                    dz = _unit(scramble(hashed)) * jitter + (k + 0.5) - up.fraction
                    square += dz * dz
                owner = select(square < first, hashed, owner)
                first, second = lesser(first, square), lesser(second, greater(first, square))
    nearest, after = sqrt(lesser(first, 1)), sqrt(lesser(second, 1))
    own_value = _unit(scramble(~owner)) + 0.5
    value = nearest if kind == 0 else after - nearest if kind == 1 else own_value
    return cast(value, np.float64) + (x + y + z) * 0


@inline
def _cellular_bound(x: Interval, y: Interval, z: Interval, data: Pointer) -> Interval:
    """A distance has a slope of 1, and the difference of two has 2. A cell's value jumps."""
    kind = data[_KIND]
    centre = _cellular(middle(x), middle(y), middle(z), data)
    slope, slack = octave_of(data, 0).frequency * (kind + 1), 1.0 if kind == 2 else 1e-5
    reach = radius(x, y, z) * slope + slack
    return Interval(greater(centre - reach, 0), lesser(centre + reach, 1))


CELLULAR = Operation("cellular", _cellular, _cellular_bound, pack=_pack, costly=True)
