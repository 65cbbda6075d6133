"""Cellular noise (Worley, "A Cellular Texture Basis Function", 1996): one feature point per cell.

Only the cells around a sample are searched. Any other point is at least one cell away, so
distances are clamped to 1, and the result is exact and continuous.
"""

import numpy as np

from outcrop.base import limits
from outcrop.field.operation import Interval, Operation, box_radius, midpoint
from outcrop.field.ops.gradient_noise import HASH_X, HASH_Y, HASH_Z, hash_key, to_lattice
from outcrop.field.ops.noise import lattice_xy, pack_octaves, read_octave
from outcrop.jit import inline, kernel_function
from outcrop.jit.pointers import Doubles
from outcrop.jit.simd import Simd, cast, maximum, minimum, select, sqrt

KINDS = ("distance", "edge", "value")
_KIND = len(pack_octaves(0, 1, 1, 0, 1, False))  # These settings follow one octave's data.
_JITTER, _IS_3D = _KIND + 1, _KIND + 2


def _pack(
    world_seed: int, size: float, seed: float, kind: str, jitter: float, is_2d: bool
) -> list[float]:
    settings = KINDS.index(kind), limits.number("jitter", jitter, 0, 1), not is_2d
    return [*pack_octaves(world_seed, size, 1, seed, 1, False), *settings]


@inline
def _centred(hashed: Simd) -> Simd:
    """Map a hash to the range from -0.5 to 0.5."""
    return cast(hashed, np.float32) * 2.0**-32


@kernel_function
def _cellular(x: Simd, y: Simd, z: Simd, data: Doubles) -> Simd:
    kind, jitter, z_range = data[_KIND], data[_JITTER], int(data[_IS_3D])
    octave = read_octave(data, 0)
    u, v = lattice_xy(x, y, octave)
    w = to_lattice(z * octave.frequency + octave.shift_z)
    home_key = u.cell * HASH_X + v.cell * HASH_Y + w.cell * HASH_Z + octave.seed
    first = second = cast(9, np.float32)  # The two smallest squared distances.
    nearest_hash = home_key
    for k in range(-z_range, z_range + 1):
        for j in range(-1, 2):
            for i in range(-1, 2):
                hashed = hash_key(hash_key(home_key + (i * HASH_X + j * HASH_Y + k * HASH_Z)))
                dx = _centred(hashed) * jitter + (i + 0.5) - u.fraction
                dy = _centred(hashed << 10) * jitter + (j + 0.5) - v.fraction
                squared = dx * dx + dy * dy
                if z_range:
                    dz = _centred(hash_key(hashed)) * jitter + (k + 0.5) - w.fraction
                    squared += dz * dz
                nearest_hash = select(squared < first, hashed, nearest_hash)
                first, second = minimum(first, squared), minimum(second, maximum(first, squared))
    nearest, next_nearest = sqrt(minimum(first, 1)), sqrt(minimum(second, 1))
    cell_value = _centred(hash_key(~nearest_hash)) + 0.5
    value = nearest if kind == 0 else next_nearest - nearest if kind == 1 else cell_value
    return cast(value, np.float64) + (x + y + z) * 0


def _cellular_bound(x: Interval, y: Interval, z: Interval, data: Doubles) -> Interval:
    """A distance is 1-Lipschitz and a difference of two is 2-Lipschitz. A cell's value jumps."""
    kind = data[_KIND]
    centre = _cellular(midpoint(x), midpoint(y), midpoint(z), data)
    slope, slack = read_octave(data, 0).frequency * (kind + 1), 1.0 if kind == 2 else 1e-5
    spread = box_radius(x, y, z) * slope + slack
    return Interval(maximum(centre - spread, 0), minimum(centre + spread, 1))


CELLULAR = Operation("cellular", _cellular, _cellular_bound, pack=_pack, expensive=True)
