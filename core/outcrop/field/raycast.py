"""Raycast a field: find the first point on a ray where it is negative.

A field need not be a distance, so sphere tracing is unsafe. Instead, interval bounds skip the
segments of the ray that are certainly air, and the rest is sampled at half the cell size.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.base.limits import Vector

Array = NDArray[np.float64]

_SPLIT = 32  # A segment is subdivided into this many.
_SEGMENTS_PER_CALL = 16  # Few, since the nearest segment usually contains the hit.
_REFINEMENTS = 4  # Each divides the step by _SPLIT, down to a millionth of it.


class Hit(NamedTuple):
    position: Vector
    normal: Vector
    distance: float


class FieldSampler(NamedTuple):
    values: Callable[[Array], Array]  # At (..., 3) points.
    bounds: Callable[[Array, Array], Array]  # (N, 2) intervals, from boxes' low and high corners.
    cell_m: float


def cast(field: FieldSampler, origin: Vector, direction: Vector, max_distance: float) -> Hit | None:
    """A ray that starts inside the solid hits at distance 0."""
    step = field.cell_m / 2

    def at(distances: Array) -> Array:
        return np.add(origin, np.minimum(distances, max_distance)[..., None] * direction)

    def first_solid(starts: Array, length: float) -> float | None:
        part = length / _SPLIT
        if part <= step:
            distances = (starts[:, None] + part * np.arange(_SPLIT + 1)).ravel()
            solid = field.values(at(distances)) < 0
            return min(float(distances[solid.argmax()]), max_distance) if solid.any() else None
        starts = (starts[:, None] + part * np.arange(_SPLIT)).ravel()
        starts = starts[starts <= max_distance]
        near, far = at(starts), at(starts + part)
        starts = starts[~(field.bounds(np.minimum(near, far), np.maximum(near, far))[:, 0] >= 0)]
        for i in range(0, len(starts), _SEGMENTS_PER_CALL):
            if (found := first_solid(starts[i : i + _SEGMENTS_PER_CALL], part)) is not None:
                return found
        return None

    length = step * _SPLIT
    while length < max_distance:
        length *= _SPLIT
    distance = first_solid(np.zeros(1), length)
    if distance is None:
        return None
    for level in range(_REFINEMENTS):
        distances = np.linspace(max(distance - step / _SPLIT**level, 0), distance, _SPLIT + 1)
        solid = np.append(field.values(at(distances[:-1])) < 0, True)
        distance = float(distances[solid.argmax()])
    position = at(np.array(distance))
    return Hit(tuple(position.tolist()), _normal(field, position, direction), distance)


def _normal(field: FieldSampler, position: Array, direction: Vector) -> Vector:
    """Use central differences. Where they give no direction, point back along the ray."""
    offsets = np.eye(3) * field.cell_m / 8
    ahead, behind = field.values(position + np.array([offsets, -offsets]))
    with np.errstate(all="ignore"):
        normal = (ahead - behind) / np.linalg.norm(ahead - behind)
    x, y, z = (normal if np.isfinite(normal).all() else np.negative(direction)).tolist()
    return x, y, z
