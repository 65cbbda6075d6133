"""3D vector maths on tuples, which kernels keep in registers. Python can call it too."""

import math

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import inline

Vector = tuple[float, float, float]


@inline
def row(array: NDArray[np.float64], index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def along(start: Vector, direction: Vector, amount: float) -> Vector:
    x, y, z = direction
    return start[0] + x * amount, start[1] + y * amount, start[2] + z * amount


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def length(a: Vector) -> float:
    return math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


@inline
def cube_reaches_plane(normal: Vector, offset: float, centre: Vector, half: float) -> bool:
    """Test whether any part of an axis-aligned cube is on the positive side of a plane."""
    a, b, c = normal
    return dot(normal, centre) + offset + (abs(a) + abs(b) + abs(c)) * half >= 0
