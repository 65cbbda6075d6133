"""Derive the tables of marching squares and marching cubes (Lorensen and Cline, 1987).

One rule decides everything: on a face, diagonal rock corners are joined. A face's rock is then
one convex polygon, which is the skirt. The sides of that polygon that cut across the face are
where the surface meets it. Cubes on both sides agree on them, so the surface is watertight.

Corners are (x, y, z) offsets. A point is a pair of corners: an edge, or one corner twice.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

Corner = tuple[int, ...]
Point = tuple[Corner, Corner]
Triangle = tuple[Point, Point, Point]

# Bit i of a cube's case is set if corner i is rock. z changes fastest, as in the rows of signs.
CORNERS = [(x, y, z) for y in (0, 1) for x in (0, 1) for z in (0, 1)]


def face_corners(face: int) -> list[Corner]:
    """Counter-clockwise as seen from outside the cube."""
    axis, high = divmod(face, 2)
    square = [(high, u, v) for u, v in ((0, 0), (1, 0), (1, 1), (0, 1))]
    corners = [tuple(corner[(i - axis) % 3] for i in range(3)) for corner in square]
    return corners if high else corners[::-1]


def rock_polygon(face: int, is_rock: Callable[[Corner], bool]) -> list[Point]:
    """Walk round a face, and keep each rock corner and each crossed edge."""
    corners = face_corners(face)
    polygon = []
    for here, after in zip(corners, corners[1:] + corners[:1], strict=True):
        if is_rock(here):
            polygon.append((here, here))
        if is_rock(here) != is_rock(after):
            polygon.append((min(here, after), max(here, after)))
    return polygon


def cube_triangles(case: int) -> list[Triangle]:
    """The surface in one cube, counter-clockwise as seen from the air."""
    rock = {corner for i, corner in enumerate(CORNERS) if case >> i & 1}
    following: dict[Point, Point] = {}
    for face in range(6):
        polygon = rock_polygon(face, rock.__contains__)
        for start, end in zip(polygon, polygon[1:] + polygon[:1], strict=True):
            if start[0] != start[1] and end[0] != end[1]:
                following[end] = start  # The surface runs along the cut against the skirt.
    triangles: list[Triangle] = []
    while following:
        loop = [min(following)]
        while (point := following.pop(loop[-1])) != loop[0]:
            loop.append(point)
        triangles += min(_triangulations(tuple(loop)), key=_perimeter)
    return triangles


def _triangulations(loop: tuple[Point, ...]) -> Iterator[list[Triangle]]:
    """All those with no diagonal in a face of the cube, where a neighbour's could meet it."""
    if len(loop) < 3:
        yield []
    for apex in range(1, len(loop) - 1):
        left, right = loop[: apex + 1], loop[apex:]
        if not any(len(part) > 2 and _share_face(part[0], part[-1]) for part in (left, right)):
            for first, second in itertools.product(_triangulations(left), _triangulations(right)):
                yield [*first, (loop[0], loop[apex], loop[-1]), *second]


@functools.cache
def _share_face(a: Point, b: Point) -> bool:
    return any(len(set(offsets)) == 1 for offsets in zip(*a, *b, strict=True))


@functools.cache
def _length(a: Point, b: Point) -> int:
    """Rounded to a whole number, so that ties break alike on every machine."""
    middles = [[p + q for p, q in zip(*point, strict=True)] for point in (a, b)]
    return round(1000 * math.dist(*middles))


def _perimeter(triangles: list[Triangle]) -> int:
    return sum(_length(a, b) + _length(b, c) + _length(c, a) for a, b, c in triangles)
