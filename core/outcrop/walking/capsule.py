"""Collision between an upright capsule and triangles: distance, overlap and swept tests.

These are kernel functions. A capsule's position is its lowest point, the feet. Triangles are
(N, 3, 3) corners in metres, and are two-sided.
"""

import math

import numpy as np

from outcrop.jit import Array3, inline, kernel_function
from outcrop.jit.vec3 import Vector, along, cross, dot, length, minus, row, times

RADIUS_M = 0.34
HEIGHT_M = 1.76

# The skin width. A sweep hits what comes within half of it, then stops a whole skin away. The
# difference lets the capsule slide over the edges of the triangles that it rests on.
SKIN_M = 0.01

UP = (0.0, 0.0, 1.0)

Triangles = Array3[np.float64]

_AXIS_M = HEIGHT_M - 2 * RADIUS_M
_NEWTON_STEPS = 24
_PRECISION_M = 1e-6


@kernel_function
def sweep(triangles: Triangles, feet: Vector, move: Vector) -> tuple[float, Vector]:
    """Return the fraction of `move` that is free and, if it is below 1, the contact normal.

    This is conservative advancement. The distance between two convex shapes is convex along a
    straight move, so Newton's method never overshoots, however long the move or thin the obstacle.
    """
    contact, free, normal = 1.0, 1.0, UP
    for index in range(len(triangles)):
        if _boxes_are_apart(triangles[index], feet, times(move, contact)):
            continue
        t = 0.0
        for attempt in range(_NEWTON_STEPS):
            offset = separation(triangles[index], along(feet, move, t))
            distance = max(length(offset), 1e-12)
            gap, closing = distance - RADIUS_M, -dot(move, offset) / distance
            if closing <= 0 or gap - closing * (contact - t) >= SKIN_M / 2:
                break
            if gap <= SKIN_M / 2 + _PRECISION_M or attempt == _NEWTON_STEPS - 1:
                contact, normal = t, times(offset, 1 / distance)
                free = max(t - max(SKIN_M - gap, 0.0) / closing, 0.0)
                break
            t += (gap - SKIN_M / 2) / closing
    return free, normal


@kernel_function
def is_clear(triangles: Triangles, feet: Vector) -> bool:
    """Return whether no triangle intersects the capsule. It may still be entirely inside rock."""
    for index in range(len(triangles)):
        triangle = triangles[index]
        if _boxes_are_apart(triangle, feet, (0.0, 0.0, 0.0)):
            continue
        if length(separation(triangle, feet)) < RADIUS_M:
            return False
        if feet[2] < height_at(triangle, feet[0], feet[1]) < feet[2] + HEIGHT_M:
            return False
    return True


@kernel_function
def separation(triangle: Triangles, feet: Vector) -> Vector:
    """Return the shortest vector from a triangle to the capsule's axis, if they do not cross."""
    low = along(feet, UP, RADIUS_M)
    best = (math.inf, 0.0, 0.0)
    for corner in range(3):
        offset = _from_edge(row(triangle, corner), row(triangle, (corner + 1) % 3), low)
        if dot(offset, offset) < dot(best, best):
            best = offset
    for end in range(2):
        offset = _from_face(triangle, along(low, UP, end * _AXIS_M))
        if dot(offset, offset) < dot(best, best):
            best = offset
    return best


@kernel_function
def height_at(triangle: Triangles, x: float, y: float) -> float:
    """Return the z at which the vertical line through (x, y) meets a triangle, or NaN."""
    origin = (x, y, 0.0)
    a, b = minus(row(triangle, 0), origin), minus(row(triangle, 1), origin)
    c = minus(row(triangle, 2), origin)
    u, v, w = cross(b, c)[2], cross(c, a)[2], cross(a, b)[2]
    if (u < 0 or v < 0 or w < 0) and (u > 0 or v > 0 or w > 0):
        return math.nan
    return (u * a[2] + v * b[2] + w * c[2]) / (u + v + w)


@inline
def _from_edge(a: Vector, b: Vector, low: Vector) -> Vector:
    edge, start = minus(b, a), minus(low, a)
    # Find the edge's point that is closest to the axis in x and y, then the axis's point closest to
    # that, then the edge's point closest to that.
    t = _unit_ratio(start[0] * edge[0] + start[1] * edge[1], edge[0] * edge[0] + edge[1] * edge[1])
    on_axis = along(start, UP, min(max(t * edge[2] - start[2], 0.0), _AXIS_M))
    return along(on_axis, edge, -_unit_ratio(dot(on_axis, edge), dot(edge, edge)))


@inline
def _unit_ratio(numerator: float, denominator: float) -> float:
    return min(max(numerator / denominator, 0.0), 1.0) if denominator > 0 else 0.0


@inline
def _from_face(triangle: Triangles, point: Vector) -> Vector:
    """Return the perpendicular from a triangle to a point, or infinity if it misses the face."""
    a, b = minus(row(triangle, 0), point), minus(row(triangle, 1), point)
    c = minus(row(triangle, 2), point)
    normal = cross(minus(b, a), minus(c, a))
    u, v, w = dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal)
    if u > 0 and v > 0 and w > 0:
        return times(normal, -dot(a, normal) / dot(normal, normal))
    return math.inf, 0.0, 0.0


@inline
def _boxes_are_apart(triangle: Triangles, feet: Vector, move: Vector) -> bool:
    """Broad phase: compare the triangle's bounding box with the box that the axis sweeps."""
    squared = 0.0
    for axis in range(3):
        a, b, c = triangle[0, axis], triangle[1, axis], triangle[2, axis]
        low = feet[axis] + min(move[axis], 0.0) + UP[axis] * RADIUS_M
        high = low + abs(move[axis]) + UP[axis] * _AXIS_M
        gap = max(max(min(min(a, b), c) - high, low - max(max(a, b), c)), 0.0)
        squared += gap * gap
    return squared > (RADIUS_M + SKIN_M) * (RADIUS_M + SKIN_M)
