"""Solids, and the ways to join them. The shapes are true distances, negative inside."""

from collections.abc import Iterable
from typing import Any

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.edits import Edit
from outcrop.field.functions import clamp, maximum, minimum, polyline, sqrt
from outcrop.field.graph import CONSTANT, Field, Value, X, Y, Z, as_field, as_positive, as_vector
from outcrop.field.ops import arithmetic

Point = Iterable[Value]


class Shape(Field):
    """A field that remembers the numbers it was made of, so that it can also be an edit."""

    __slots__ = ("edit",)
    edit: Edit

    def __reduce__(self) -> tuple[Any, ...]:
        return _remembering, (Field(self.operation, *self.operands), self.edit)


def as_edit(shape: object, *, fills: bool) -> Edit:
    if not isinstance(shape, Shape):
        raise TypeError(
            "shape must be a sphere, a box or a capsule of plain numbers, not moved or combined"
        )
    for corner in shape.edit.extent:
        limits.position("the extent of shape", corner)
    return shape.edit._replace(fills=fills)


def _remembering(field: Field, edit: Edit) -> Shape:
    shape = Shape(field.operation, *field.operands)
    object.__setattr__(shape, "edit", edit)
    return shape


def _shape(field: Field, is_box: bool, *parts: Field) -> Field:
    if any(part.operation is not CONSTANT for part in parts):
        return field
    ax, ay, az, bx, by, bz, radius = (part.settings[0] for part in parts)
    return _remembering(field, Edit(True, is_box, (ax, ay, az), (bx, by, bz), radius))


def sphere(center: Point, radius: Value) -> Field:
    (cx, cy, cz), radius = as_vector(center, "center"), as_positive(radius, "radius")
    return _shape(_length(X - cx, Y - cy, Z - cz) - radius, False, cx, cy, cz, cx, cy, cz, radius)


def box(lo: Point, hi: Point) -> Field:
    """The box between two corners, along the axes."""
    gaps, lows, highs = [], as_vector(lo, "lo"), as_vector(hi, "hi")
    for axis, low, high in zip((X, Y, Z), lows, highs, strict=True):
        if low.operation is high.operation is CONSTANT and low.settings >= high.settings:
            raise InputError("hi must be above lo on every axis")
        gaps.append(maximum(low - axis, axis - high))
    distance = _length(*(maximum(gap, 0) for gap in gaps)) + minimum(maximum(*gaps), 0)
    return _shape(distance, True, *lows, *highs, as_field(0))


def capsule(a: Point, b: Point, radius: Value) -> Field:
    """All that is within `radius` of the segment from `a` to `b`."""
    start, end = as_vector(a, "a"), as_vector(b, "b")
    radius = as_positive(radius, "radius")
    if all(part.operation is CONSTANT for part in start + end):
        line = polyline([[part.settings[0] for part in point] for point in (start, end)])
        return _shape(line - radius, False, *start, *end, radius)
    px, py, pz = (axis - part for axis, part in zip((X, Y, Z), start, strict=True))
    rx, ry, rz = (to - at for at, to in zip(start, end, strict=True))
    t = clamp((px * rx + py * ry + pz * rz) / maximum(rx**2 + ry**2 + rz**2, 1e-18), 0, 1)
    return _length(px - t * rx, py - t * ry, pz - t * rz) - radius


def union(*solids: Value, smooth: Value = 0) -> Field:
    """Rock where any of the solids is. `smooth` rounds the joins over about that many metres."""
    joined, *others = _solids(solids)
    width = as_field(smooth, "smooth")
    for solid in others:
        if width.is_number(0):
            joined = minimum(joined, solid)
        else:
            joined = Field(arithmetic.SMOOTH_MINIMUM, joined, solid, as_positive(width, "smooth"))
    return joined


def intersection(*solids: Value, smooth: Value = 0) -> Field:
    """Rock where all of the solids are."""
    first, *others = _solids(solids)
    if others and as_field(smooth, "smooth").is_number(0):
        return maximum(first, *others)
    return -union(-first, *(-solid for solid in others), smooth=smooth)


def difference(*solids: Value, smooth: Value = 0) -> Field:
    """The first solid, with the others cut out of it."""
    first, *others = _solids(solids)
    return intersection(first, *(-solid for solid in others), smooth=smooth)


def _solids(solids: tuple[Value, ...]) -> list[Field]:
    if not solids:
        raise InputError("solids must hold at least one solid")
    if isinstance(solids[0], list | tuple):
        raise TypeError("solids must be separate arguments: write *shapes to unpack a list")
    return [as_field(solid, "each solid") for solid in solids]


def _length(x: Field, y: Field, z: Field) -> Field:
    return sqrt(x**2 + y**2 + z**2)
