"""Where the eye is at the start and at each update of a flight. Worked out before any timing."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import EYE_HEIGHT_M
from outcrop.base.limits import Vector

Density = Callable[[NDArray[np.float64]], NDArray[np.float64]]

_REACHES_M = (4.0, 64.0, 1024.0)  # How far up and down to look for the ground, in turn.
_PROBES = 129


def downward(eye: Vector, step_m: float, updates: int) -> list[Vector]:
    x, y, z = eye
    return [(x, y, z - step * step_m) for step in range(updates + 1)]


def northward(density: Density, eye: Vector, step_m: float, updates: int) -> list[Vector]:
    """Keep the feet on the ground, and hold the height where there is none."""
    x, y, feet_m = eye[0], eye[1], eye[2] - EYE_HEIGHT_M
    route = []
    for step in range(updates + 1):
        feet_m = _nearest_floor(density, x, y + step * step_m, feet_m)
        route.append((x, y + step * step_m, feet_m + EYE_HEIGHT_M))
    return route


def _nearest_floor(density: Density, x: float, y: float, z: float) -> float:
    for reach_m in _REACHES_M:
        heights = z + np.linspace(-reach_m, reach_m, _PROBES)
        values = density(np.column_stack([np.full(_PROBES, x), np.full(_PROBES, y), heights]))
        floors = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
        if len(floors):
            below = floors[np.abs(heights[floors] - z).argmin()]
            return float(np.interp(0, values[below : below + 2], heights[below : below + 2]))
    return z
