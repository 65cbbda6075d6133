"""Find somewhere to stand near a point of the map, and a way to face."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import EYE_HEIGHT_M
from outcrop.base.limits import Vector

Array = NDArray[np.float64]
Values = Callable[[Array], Array]

_HEIGHTS_M = np.sinh(np.linspace(-1, 1, 1024) * 6) * 100  # To ±20 km; a metre apart near 0.
_SPOTS, _SPOTS_AT_ONCE = 1024, 16
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_BODY_M = np.array([(x, y, z) for x in (-0.4, 0.4) for y in (-0.4, 0.4) for z in (0.7, 1.4, 2.2)])
_SIGHT_M = np.geomspace(1, 4000, 64)


def find(density: Values, ground: Values, near: tuple[float, float], water: float | None) -> Vector:
    """`ground` is the field without its cap. With no floor in 8 km, start over the water or 0."""
    order = np.arange(_SPOTS)
    radii = order * 2 + (order / _SPOTS) ** 2 * 6000
    spots = near + (radii * [np.sin(order * _GOLDEN_ANGLE), np.cos(order * _GOLDEN_ANGLE)]).T
    for batch in np.split(spots, [1, *range(_SPOTS_AT_ONCE, _SPOTS, _SPOTS_AT_ONCE)]):
        for feet in _floors(density, ground, batch):
            if (water is None or feet[2] > water + 0.5) and (density(feet + _BODY_M) > 0).all():
                x, y, z = np.add(feet, (0, 0, EYE_HEIGHT_M)).round(3).tolist()
                return x, y, z
    return *near, 0.0 if water is None else water + 10


def _floors(density: Values, ground: Values, spots: Array) -> Array:
    """For each spot with a floor: the highest under an open sky, or else the nearest to z = 0."""
    points = np.empty((len(spots), len(_HEIGHTS_M), 3))
    points[..., :2], points[..., 2] = spots[:, None], _HEIGHTS_M
    air = ~(density(points) < 0)
    is_floor = air[:, 1:] & ~air[:, :-1]
    is_floor[is_floor] = ground(points[:, :-1][is_floor]) < 0
    rank = np.where(air[:, -1:], _HEIGHTS_M[:-1], -np.abs(_HEIGHTS_M[:-1]))
    has_floor = np.flatnonzero(is_floor.any(axis=1))
    best = np.where(is_floor, rank, -np.inf).argmax(axis=1)[has_floor]
    below, above = points[has_floor, best], points[has_floor, best + 1]
    for _ in range(20 if len(best) else 0):
        middle = (below + above) / 2
        rock = density(middle)[:, None] < 0
        below, above = np.where(rock, middle, below), np.where(rock, above, middle)
    return np.asarray(above)


def most_open_yaw(density: Values, eye: Vector) -> float:
    """The way that sees farthest, taken over about a field of view."""
    yaws = np.arange(0, 360, 10)
    level = np.column_stack([np.sin(np.radians(yaws)), np.cos(np.radians(yaws)), 0 * yaws])
    rock = density(eye + level[:, None] * _SIGHT_M[:, None]) < 0
    sight = (rock.cumsum(axis=1) == 0).sum(axis=1)
    openness = sum(np.roll(sight, turn) * (4 - abs(turn)) for turn in range(-3, 4))
    return float(yaws[np.argmax(openness)])
