"""The benchmark's ground-following route: the eye position at each update, computed beforehand."""

import numpy as np

from outcrop.base.camera import EYE_HEIGHT_M
from outcrop.base.limits import Vector
from outcrop.field.spawn import Density

_SEARCH_RANGES_M = (4.0, 64.0, 1024.0)  # Vertical distances searched for ground, in turn.
_SAMPLES = 129


def northward(density: Density, eye: Vector, step_m: float, updates: int) -> list[Vector]:
    """Follow the ground northward, keeping the last height wherever there is no ground."""
    x, y, feet_m = eye[0], eye[1], eye[2] - EYE_HEIGHT_M
    route = []
    for step in range(updates + 1):
        feet_m = _nearest_floor(density, x, y + step * step_m, feet_m)
        route.append((x, y + step * step_m, feet_m + EYE_HEIGHT_M))
    return route


def _nearest_floor(density: Density, x: float, y: float, z: float) -> float:
    for range_m in _SEARCH_RANGES_M:
        heights = z + np.linspace(-range_m, range_m, _SAMPLES)
        values = density(np.column_stack([np.full(_SAMPLES, x), np.full(_SAMPLES, y), heights]))
        floors = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
        if len(floors):
            below = floors[np.abs(heights[floors] - z).argmin()]
            return float(np.interp(0, values[below : below + 2], heights[below : below + 2]))
    return z
