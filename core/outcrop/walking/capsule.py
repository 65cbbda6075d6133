"""An upright capsule against triangles: how far apart they are, and when a move first touches.

Parts of kernels. The capsule is placed by its feet, its lowest point. Triangles are (N, 3, 3)
corners in metres, and count from either side.
"""

import math

import numpy as np

from outcrop.jit import Array3, inline, kernel_function
from outcrop.jit.vec3 import Vector, along, cross, dot, length, minus, row, times

RADIUS_M = 0.34
HEIGHT_M = 1.76

# A sweep touches what comes within half of this, and then stops this far short of it. The slack
# between the two lets the capsule slide over the edges of the triangles that it rests on.
SKIN_M = 0.01

UP = (0.0, 0.0, 1.0)

Triangles = Array3[np.float64]

_AXIS_M = HEIGHT_M - 2 * RADIUS_M
_NEWTON_STEPS = 24
_PRECISION_M = 1e-6


@kernel_function
def sweep(triangles: Triangles, feet: Vector, move: Vector) -> tuple[float, Vector]:
    """The share of `move` that is free, and if that is under 1, the normal of what stops it.

    The distance between two convex shapes is convex along a straight move. So Newton's method
    never steps past the contact, however long the move and however thin the obstacle.
    """
    touch, free, normal = 1.0, 1.0, UP
    for index in range(len(triangles)):
        if _out_of_reach(triangles[index], feet, times(move, touch)):
            continue
        share = 0.0
        for attempt in range(_NEWTON_STEPS):
            away = separation(triangles[index], along(feet, move, share))
            distance = max(length(away), 1e-12)
            gap, closing = distance - RADIUS_M, -dot(move, away) / distance
            if closing <= 0 or gap - closing * (touch - share) >= SKIN_M / 2:
                break
            if gap <= SKIN_M / 2 + _PRECISION_M or attempt == _NEWTON_STEPS - 1:
                touch, normal = share, times(away, 1 / distance)
                free = max(share - max(SKIN_M - gap, 0.0) / closing, 0.0)
                break
            share += (gap - SKIN_M / 2) / closing
    return free, normal


@kernel_function
def is_clear(triangles: Triangles, feet: Vector) -> bool:
    """Whether no triangle cuts the capsule, which may still be wholly within rock."""
    for index in range(len(triangles)):
        triangle = triangles[index]
        if _out_of_reach(triangle, feet, (0.0, 0.0, 0.0)):
            continue
        if length(separation(triangle, feet)) < RADIUS_M:
            return False
        if feet[2] < height_over(triangle, feet[0], feet[1]) < feet[2] + HEIGHT_M:
            return False
    return True


@kernel_function
def separation(triangle: Triangles, feet: Vector) -> Vector:
    """The shortest vector from a triangle to the capsule's axis, if that does not pierce it."""
    low = along(feet, UP, RADIUS_M)
    best = (math.inf, 0.0, 0.0)
    for corner in range(3):
        away = _from_edge(row(triangle, corner), row(triangle, (corner + 1) % 3), low)
        if dot(away, away) < dot(best, best):
            best = away
    for end in range(2):
        away = _from_face(triangle, along(low, UP, end * _AXIS_M))
        if dot(away, away) < dot(best, best):
            best = away
    return best


@kernel_function
def height_over(triangle: Triangles, x: float, y: float) -> float:
    """Where the vertical through (x, y) meets a triangle, or NaN."""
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
    # Take the point of the edge that is nearest in plan, then the point of the axis nearest to
    # that, then the point of the edge nearest to that.
    share = _share(start[0] * edge[0] + start[1] * edge[1], edge[0] * edge[0] + edge[1] * edge[1])
    on_axis = along(start, UP, min(max(share * edge[2] - start[2], 0.0), _AXIS_M))
    return along(on_axis, edge, -_share(dot(on_axis, edge), dot(edge, edge)))


@inline
def _share(part: float, whole: float) -> float:
    return min(max(part / whole, 0.0), 1.0) if whole > 0 else 0.0


@inline
def _from_face(triangle: Triangles, point: Vector) -> Vector:
    """The perpendicular from a triangle to a point; infinite if its foot is outside."""
    a, b = minus(row(triangle, 0), point), minus(row(triangle, 1), point)
    c = minus(row(triangle, 2), point)
    normal = cross(minus(b, a), minus(c, a))
    u, v, w = dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal)
    if u > 0 and v > 0 and w > 0:
        return times(normal, -dot(a, normal) / dot(normal, normal))
    return math.inf, 0.0, 0.0


@inline
def _out_of_reach(triangle: Triangles, feet: Vector, move: Vector) -> bool:
    """Whether the triangle's box is too far from the box that the axis sweeps."""
    squared = 0.0
    for axis in range(3):
        a, b, c = triangle[0, axis], triangle[1, axis], triangle[2, axis]
        low = feet[axis] + min(move[axis], 0.0) + UP[axis] * RADIUS_M
        high = low + abs(move[axis]) + UP[axis] * _AXIS_M
        apart = max(max(min(min(a, b), c) - high, low - max(max(a, b), c)), 0.0)
        squared += apart * apart
    return squared > (RADIUS_M + SKIN_M) * (RADIUS_M + SKIN_M)
