"""Find where a ray first meets a field.

A field is not a distance, so nothing is stepped over on trust: bounds clear the stretches of the
ray that are surely air, and the rest is sampled at half the cell size.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.base.limits import Vector

Array = NDArray[np.float64]

_PARTS = 32  # A stretch is cut into this many.
_AT_ONCE = 16  # Stretches to cut in one call: few, since the nearest usually holds the hit.
_NARROWINGS = 4  # Each cuts the last step by _PARTS, down to a millionth of it.


class Hit(NamedTuple):
    position: Vector
    normal: Vector
    distance: float


class FieldSampler(NamedTuple):
    """A field's values at (..., 3) points, and its (N, 2) bounds between two arrays of corners."""

    values: Callable[[Array], Array]
    bounds: Callable[[Array, Array], Array]
    cell_m: float


Probe = FieldSampler


def cast(probe: FieldSampler, origin: Vector, direction: Vector, max_distance: float) -> Hit | None:
    """A ray that starts in rock hits at once."""
    step = probe.cell_m / 2

    def at(distances: Array) -> Array:
        return np.add(origin, np.minimum(distances, max_distance)[..., None] * direction)

    def first_rock(starts: Array, length: float) -> float | None:
        part = length / _PARTS
        if part <= step:
            distances = (starts[:, None] + part * np.arange(_PARTS + 1)).ravel()
            rock = probe.values(at(distances)) < 0
            return min(float(distances[rock.argmax()]), max_distance) if rock.any() else None
        starts = (starts[:, None] + part * np.arange(_PARTS)).ravel()
        starts = starts[starts <= max_distance]
        near, far = at(starts), at(starts + part)
        starts = starts[~(probe.bounds(np.minimum(near, far), np.maximum(near, far))[:, 0] >= 0)]
        for first in range(0, len(starts), _AT_ONCE):
            if (found := first_rock(starts[first : first + _AT_ONCE], part)) is not None:
                return found
        return None

    length = step * _PARTS
    while length < max_distance:
        length *= _PARTS
    distance = first_rock(np.zeros(1), length)
    if distance is None:
        return None
    for narrowing in range(_NARROWINGS):
        distances = np.linspace(max(distance - step / _PARTS**narrowing, 0), distance, _PARTS + 1)
        rock = np.append(probe.values(at(distances[:-1])) < 0, True)
        distance = float(distances[rock.argmax()])
    position = at(np.array(distance))
    return Hit(tuple(position.tolist()), _normal(probe, position, direction), distance)


def _normal(probe: FieldSampler, position: Array, direction: Vector) -> Vector:
    offsets = np.eye(3) * probe.cell_m / 8
    ahead, behind = probe.values(position + np.array([offsets, -offsets]))
    with np.errstate(all="ignore"):
        normal = (ahead - behind) / np.linalg.norm(ahead - behind)
    x, y, z = (normal if np.isfinite(normal).all() else np.negative(direction)).tolist()
    return x, y, z
