"""Measure how much a field changes in a metre at its surface, which is 1 for a signed distance.

Edits multiply their distances by this slope, so a brush leaves the same shape in `f` as in
`f * 0.01`. One slope serves the whole field: with one for each edit, overlapping edits would
disagree, and the wall of a stroke would ripple.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from outcrop.base.errors import WorldError

Array = NDArray[np.float64]
Sampler = Callable[[Array], Array]  # From (..., 3) points to values.

NEAR_DISTANCE = (2 / 3, 1.5)  # A field with a slope in this range is taken for a distance.

_PROBES = 256
_OCTAVES = 15  # Probes lie within 1, 2, 4 ... cells of the origin, up to 2^15.
_LIMITS = (1e-20, 1e20)  # Samples must stay well within float32.
# The steps of a low-discrepancy sequence: the inverse powers of the root of x⁴ = x + 1.
_SEQUENCE_STEPS = (0.8191725133961645, 0.6710436067037893, 0.5497004779019703)


def at_surface(field: Sampler, cell_m: float) -> float:
    """Return the median slope at points of the surface, or in open space if none is found."""
    indices = np.arange(1, _PROBES + 1)[:, None]
    probes = (indices * _SEQUENCE_STEPS % 1 * 2 - 1) * (1 << indices % (_OCTAVES + 1)) * cell_m
    try:
        with np.errstate(all="ignore"):
            values = field(probes)
            crossings = _surface_points(field, probes, values < 0)
            slope = _median(_gradient_lengths(field, crossings, cell_m))
            slope = slope or _median(_gradient_lengths(field, probes, cell_m))
            slope = slope or _median(np.abs(values))  # A constant, as if a metre from the surface.
    except WorldError:  # A `custom` function is reported by the tiles that it fails in.
        return 1.0
    if not slope or NEAR_DISTANCE[0] <= slope <= NEAR_DISTANCE[1]:
        return 1.0
    return min(max(slope, _LIMITS[0]), _LIMITS[1])


def _surface_points(field: Sampler, probes: Array, is_solid: NDArray[np.bool_]) -> Array:
    """Bisect between probes in rock and probes in air, to a fraction of a cell."""
    if is_solid.all() or not is_solid.any():
        return probes[:0]
    rock, air = (np.resize(probes[mask], (_PROBES // 2, 3)) for mask in (is_solid, ~is_solid))
    for _ in range(_OCTAVES + 4):
        middle = (rock + air) / 2
        is_rock = field(middle)[:, None] < 0
        rock, air = np.where(is_rock, middle, rock), np.where(is_rock, air, middle)
    return (rock + air) / 2


def _gradient_lengths(field: Sampler, points: Array, cell_m: float) -> Array:
    """Use differences across one cell, as the mesher sees them."""
    offsets = np.eye(3)[:, None] * cell_m / 2
    x, y, z = (field(points + offsets) - field(points - offsets)) / cell_m
    return np.asarray(np.sqrt(x * x + y * y + z * z))


def _median(values: Array) -> float:
    """Return the median of the values that are finite and above 0, or 0 if there are none."""
    usable = np.sort(values[np.isfinite(values) & (values > 0)])
    return float(usable[len(usable) // 2]) if len(usable) else 0.0
