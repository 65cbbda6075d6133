"""`Field`: an immutable expression of position, built with Python's operators and transforms.

A field only describes a function. `tape` compiles it, and `interpreter` runs the result.
"""

import functools
import numbers
import reprlib
from collections.abc import Iterable
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.base import limits
from outcrop.field.node import AT, CONSTANT, INPUT, ON_CELL_SIZE, Node, topological_order
from outcrop.field.node import ON_Z as ON_Z
from outcrop.field.node import Param as Param
from outcrop.field.operation import Operation
from outcrop.field.ops import arithmetic, transcendental
from outcrop.field.points import evaluate
from outcrop.field.simplify import simplify
from outcrop.field.tape import Tape

Value: TypeAlias = "Field | float"

_MAX_MULTIPLIED_POWER = 64  # Integer powers up to this one are computed by repeated squaring.


class Field(Node):
    """A scalar function of position. As a solid, it is inside wherever it is negative."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes `numpy_number * field` call __rmul__.

    operands: tuple["Field", ...]

    def __init__(self, operation: Operation, *operands: Value, settings: Iterable[Any] = ()):
        super().__init__(operation, *map(as_field, operands), settings=settings)

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        """Evaluate at an (N, 3) array of points, with seed 0 and each param's default."""
        return evaluate(Tape(self), points, limits.DEFAULT_VOXEL_SIZE_M)

    def warp(self, x: Value = 0, y: Value = 0, z: Value = 0) -> "Field":
        """Warp the domain: sample this field at the position plus these numbers or fields."""
        return self.at(X + as_field(x, "x"), Y + as_field(y, "y"), Z + as_field(z, "z"))

    def at(self, x: Value, y: Value, z: Value) -> "Field":
        """Sample this field at the coordinates given by three numbers or fields."""
        given = as_field(x, "x"), as_field(y, "y"), as_field(z, "z")
        if not self.depends & ~ON_CELL_SIZE:
            return self
        if self.operation is INPUT:
            axis: int = self.settings[0]
            return given[axis]
        used = [given[i] if self.depends >> i & 1 else same for i, same in enumerate((X, Y, Z))]
        return Field(AT, self, *used)

    def translate(self, offset: Iterable[Value]) -> "Field":
        """Move by (x, y, z)."""
        dx, dy, dz = as_vector(offset, "offset")
        return self.at(X - dx, Y - dy, Z - dz)

    def rotate(self, degrees: Value, axis: Iterable[float] = (0, 0, 1)) -> "Field":
        """Rotate about an axis through the origin, counter-clockwise as seen from its tip."""
        angle = as_field(degrees, "degrees") * (np.pi / 180)
        sin, cos = Field(transcendental.SIN, angle), Field(transcendental.COS, angle)
        unit, point = limits.direction("axis", axis), (X, Y, Z)
        along = sum((p * u for p, u in zip(point, unit, strict=True) if u), as_field(0))
        rotated = []
        for i in range(3):  # Rodrigues' formula. Omit zero terms, which would add dependencies.
            j, k = (i + 1) % 3, (i + 2) % 3
            term = point[i] * cos + (along * (1 - cos) * unit[i] if unit[i] else 0)
            term += point[j] * (sin * unit[k]) if unit[k] else 0
            term -= point[k] * (sin * unit[j]) if unit[j] else 0
            rotated.append(point[i] if abs(unit[i]) == 1 else term)
        return self.at(*rotated)

    def scale(self, factor: "Value | Iterable[Value]") -> "Field":
        """Scale about the origin, by one factor or by (x, y, z).

        Values are multiplied by the smallest factor, so a distance is never overestimated.
        """
        sx, sy, sz = (as_positive(f, "factor") for f in _per_axis(factor, "factor"))
        smallest = Field(arithmetic.MINIMUM, Field(arithmetic.MINIMUM, sx, sy), sz)
        return self.at(X / sx, Y / sy, Z / sz) * smallest

    def repeat(self, spacing: "Value | Iterable[Value]") -> "Field":
        """Repeat the region around the origin forever. In (x, y, z), 0 leaves an axis alone."""
        folded = []
        for axis, step in zip((X, Y, Z), _per_axis(spacing, "spacing"), strict=True):
            if step.is_number(0):
                folded.append(axis)
            else:
                phase = Field(arithmetic.FRACTION, axis / as_positive(step, "spacing") + 0.5)
                folded.append((phase - 0.5) * step)
        return self.at(*folded)

    def is_number(self, number: float) -> bool:
        return self.operation is CONSTANT and self.settings == (number,)

    def __add__(self, other: Value) -> "Field":
        other = as_field(other)
        return self if other.is_number(0) else Field(arithmetic.ADD, self, other)

    def __sub__(self, other: Value) -> "Field":
        other = as_field(other)
        return self if other.is_number(0) else Field(arithmetic.SUBTRACT, self, other)

    def __mul__(self, other: Value) -> "Field":
        other = as_field(other)
        return self if other.is_number(1) else Field(arithmetic.MULTIPLY, self, other)

    def __truediv__(self, other: Value) -> "Field":
        return Field(arithmetic.DIVIDE, self, other)

    def __pow__(self, other: Value) -> "Field":
        exponent = as_field(other)
        power = exponent.settings[0] if exponent.operation is CONSTANT else 0.5
        if power % 1 or abs(power) > _MAX_MULTIPLIED_POWER:
            return Field(transcendental.POWER, self, exponent)
        if power < 0:
            return 1 / self**-power
        if power < 2:
            return self if power else as_field(1)
        even = Field(arithmetic.SQUARE, self ** (power // 2))
        return even * self if power % 2 else even

    def __mod__(self, other: Value) -> "Field":
        return Field(arithmetic.FRACTION, self / other) * other

    def __floordiv__(self, other: Value) -> "Field":
        return Field(arithmetic.FLOOR, self / other)

    def __divmod__(self, other: Value) -> "tuple[Field, Field]":
        return self // other, self % other

    def __radd__(self, other: float) -> "Field":
        return self + other

    def __rsub__(self, other: float) -> "Field":
        return as_field(other) - self

    def __rmul__(self, other: float) -> "Field":
        return self * other

    def __rtruediv__(self, other: float) -> "Field":
        return as_field(other) / self

    def __rpow__(self, other: float) -> "Field":
        return as_field(other) ** self

    def __rmod__(self, other: float) -> "Field":
        return as_field(other) % self

    def __rfloordiv__(self, other: float) -> "Field":
        return as_field(other) // self

    def __rdivmod__(self, other: float) -> "tuple[Field, Field]":
        return divmod(as_field(other), self)

    def __neg__(self) -> "Field":
        return self * -1

    def __pos__(self) -> "Field":
        return self

    def __abs__(self) -> "Field":
        return Field(arithmetic.ABS, self)

    def __lt__(self, other: Value) -> "Field":
        return Field(arithmetic.LESS, self, other)

    def __gt__(self, other: Value) -> "Field":
        return Field(arithmetic.LESS, other, self)

    def __le__(self, other: Value) -> "Field":
        return 1 - (self > other)

    def __ge__(self, other: Value) -> "Field":
        return 1 - (self < other)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a field is not true or false: use oc.where, oc.minimum and oc.maximum"
            " instead of if, min and max, and * instead of and"
        )

    def __float__(self) -> NoReturn:
        raise TypeError("a field is not one number: use oc.sin, oc.sqrt and so on, not math's")

    def __and__(self, other: object = None) -> NoReturn:
        raise TypeError(
            "&, |, ^ and ~ do not work on fields: use oc.intersection, oc.union and -f for solids,"
            " * and oc.maximum for conditions, and ** for powers"
        )

    __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = __and__

    def __reduce__(self) -> tuple[Any, ...]:
        index = {f: i for i, f in enumerate(topological_order(self))}  # Flat: pickle recurses.
        steps = [(f.operation, [index[o] for o in f.operands], f.settings) for f in index]
        return _rebuild, (steps,)

    def __repr__(self) -> str:
        return f"<Field: {self.operation.name}>"


def as_field(value: object, name: str = "an operand") -> Field:
    if isinstance(value, Field):
        return value
    if isinstance(value, bool):
        raise TypeError(
            f"{name} must be a field or a number, not {value}."
            " == and != do not work on fields: use abs(f - g) < 0.5"
        )
    if not isinstance(value, limits.REAL):
        hint = ". Call it, or wrap a function of points in oc.custom" if callable(value) else ""
        raise TypeError(f"{name} must be a field or a number, not {reprlib.repr(value)}{hint}")
    return _constant(limits.number(name, value) + 0.0)


@functools.lru_cache(256)
def _constant(number: float) -> Field:
    return Field(CONSTANT, settings=[number])


def as_vector(value: object, name: str) -> tuple[Field, Field, Field]:
    x, y, z = (as_field(item, name) for item in limits.items(name, value, 3))
    return x, y, z


def as_positive(value: object, name: str) -> Field:
    field = as_field(value, name)
    if field.operation is CONSTANT:
        limits.positive(name, field.settings[0])
    return field


def as_setting(value: object, name: str) -> Value:
    """Accept a number, or a field of params only, which the tape compiler folds into a number."""
    if not isinstance(value, Field):
        return limits.number(name, value)
    if value.depends:
        raise TypeError(f"{name} must be a number or a param: it cannot vary with position")
    return value


def walk(*roots: Field) -> list[Node]:
    """List the operations that evaluate these fields, with transforms inlined, operands first."""
    return topological_order(*simplify(roots))


def _per_axis(value: object, name: str) -> tuple[Field, Field, Field]:
    return as_vector([value] * 3 if isinstance(value, Field | numbers.Real) else value, name)


def _rebuild(steps: list[tuple[Operation, list[int], tuple[Any, ...]]]) -> Field:
    fields: list[Field] = []
    for operation, operands, settings in steps:
        fields.append(Field(operation, *(fields[i] for i in operands), settings=settings))
    return fields[-1]


X, Y, Z, CELL_SIZE = (Field(INPUT, settings=[i]) for i in range(4))
