"""Find free space for a walker that is inside rock, as after a teleport, a reload or a fill."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.limits import Vector
from outcrop.field.spawn import Density
from outcrop.walking.capsule import HEIGHT_M

NEARBY_M = 1.5
_SEARCH_RANGE_M = 4096.0

_SPACING_M = 0.5
_DOWNWARD_COST = 4.0  # Relative to moving up, since users expect to end up on top.
_MAX_EXITS = 8


@functools.cache
def nearby_offsets() -> NDArray[np.float64]:
    """Return offsets to try, in order of increasing cost."""
    steps = np.array([0.05, 0.15, 0.3, 0.6, 1.0, NEARBY_M])
    axis = np.concatenate([[0], steps, -steps])
    offsets = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    cost = 2 * np.hypot(offsets[:, 0], offsets[:, 1]) + _cost(offsets[:, 2])
    return np.asarray(offsets[np.argsort(cost, kind="stable")])


def vertical_exits(density: Density, feet: Vector) -> list[Vector]:
    """Return the near end of each gap above or below that is tall enough, the best one last."""
    x, y, z = feet
    heights = z + np.arange(-_SEARCH_RANGE_M, _SEARCH_RANGE_M, _SPACING_M)
    heights = heights[np.abs(heights) < limits.MAX_COORDINATE_M]
    in_air = density(np.column_stack(np.broadcast_arrays(x, y, heights))) >= 0
    fits = np.asarray(sliding_window_view(in_air, int(HEIGHT_M / _SPACING_M) + 2).all(axis=1))
    heights = heights[: len(fits)]
    nearer_fits = np.where(heights > z, np.roll(fits, 1), np.roll(fits, -1))
    ends = heights[fits & ~nearer_fits]
    return [(x, y, end) for end in ends[np.argsort(_cost(ends - z))][:_MAX_EXITS][::-1].tolist()]


def _cost(rise_m: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.maximum(rise_m, -_DOWNWARD_COST * rise_m)
