"""The vocabulary of worlds: maths on fields, noise, params and custom functions."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.graph import (
    CONSTANT,
    PARAMETER,
    Field,
    Param,
    Value,
    X,
    Y,
    Z,
    as_field,
    as_positive,
    as_setting,
)
from outcrop.field.operation import Operation
from outcrop.field.ops import arithmetic, cellular, curves, eroded_noise, noise, transcendental
from outcrop.field.ops.custom import CUSTOM, Custom, Function


def minimum(a: Value, b: Value, *more: Value) -> Field:
    return functools.reduce(
        functools.partial(Field, arithmetic.MINIMUM), [as_field(b, "b"), *more], as_field(a, "a")
    )


def maximum(a: Value, b: Value, *more: Value) -> Field:
    return functools.reduce(
        functools.partial(Field, arithmetic.MAXIMUM), [as_field(b, "b"), *more], as_field(a, "a")
    )


def clamp(f: Value, lo: Value, hi: Value) -> Field:
    return minimum(maximum(as_field(f, "f"), as_field(lo, "lo")), as_field(hi, "hi"))


def mix(a: Value, b: Value, t: Value) -> Field:
    """`a` where `t` is 0, `b` where it is 1, and a straight line through the two."""
    return Field(arithmetic.MIX, as_field(a, "a"), as_field(b, "b"), as_field(t, "t"))


def smoothstep(lo: Value, hi: Value, f: Value) -> Field:
    """0 where `f` is `lo` and 1 where it is `hi`, easing between. `lo` may be the greater."""
    lo, hi = as_field(lo, "lo"), as_field(hi, "hi")
    if hi.operation is CONSTANT and lo.is_number(hi.settings[0]):
        raise InputError("lo and hi of a smoothstep must differ")
    return Field(arithmetic.EASE, (as_field(f, "f") - lo) / (hi - lo))


def where(condition: Value, a: Value, b: Value) -> Field:
    """`a` where the condition is above 0, and `b` elsewhere. `f < g` is 1 or 0."""
    operands = as_field(a, "a"), as_field(b, "b"), as_field(condition, "condition")
    return Field(arithmetic.WHERE, *operands)


def sqrt(f: Value) -> Field:
    return Field(arithmetic.SQRT, as_field(f, "f"))


def floor(f: Value) -> Field:
    return Field(arithmetic.FLOOR, as_field(f, "f"))


def exp(f: Value) -> Field:
    return Field(transcendental.EXP, as_field(f, "f"))


def sin(f: Value) -> Field:
    """Of radians, as in GLSL."""
    return Field(transcendental.SIN, as_field(f, "f"))


def cos(f: Value) -> Field:
    """Of radians, as in GLSL."""
    return Field(transcendental.COS, as_field(f, "f"))


def atan2(y: Value, x: Value) -> Field:
    """In radians, as in GLSL."""
    return Field(transcendental.ATAN2, as_field(y, "y"), as_field(x, "x"))


def curve(f: Value, points: Iterable[Sequence[Value]], *, smooth: bool = True) -> Field:
    """Map `f` through (input, output) points, without overshoot and level beyond the ends."""
    numbers = [as_setting(n, "points") for point in _several(points, 2) for n in point]
    return _checked(curves.CURVE, [as_field(f, "f")], limits.flag("smooth", smooth), *numbers)


def terrace(f: Value, step: Value, *, sharpness: float = 0.6) -> Field:
    """Turn `f` into steps of this height. `sharpness` is the share of each that is level."""
    step = as_positive(step, "step")
    level = limits.number("sharpness", sharpness, 0, 0.99) / 2
    return Field(curves.TERRACE, as_field(f, "f") / step, settings=[level]) * step


def slope(f: Value, *, step: Value = 1.0) -> Field:
    """How steep `f` is in x and y, as rise over run, measured across `step` metres."""
    f, step = as_field(f, "f"), as_positive(step, "step")
    return sqrt((f.warp(x=step) - f) ** 2 + (f.warp(y=step) - f) ** 2) / step


def polyline(points: Iterable[Sequence[Value]]) -> Field:
    """The distance to a line through points: on the map for (x, y), in space for (x, y, z)."""
    listed = _several(points, 2, 3)
    if len({len(point) for point in listed}) > 1:
        raise InputError("points must all be (x, y), or all be (x, y, z)")
    numbers = [as_setting(n, "points") for point in listed for n in (*point, 0)[:3]]
    return _checked(curves.POLYLINE, [X, Y, Z if len(listed[0]) == 3 else 0], *numbers)


def noise2(
    size: Value,
    *,
    octaves: int | Field = 1,
    seed: int = 0,
    gain: Value = 0.5,
    ridged: bool = False,
    eroded: Value = 0,
) -> Field:
    """Gradient noise of x and y, within ±1, on a lattice of `size` metres.

    Each octave halves the size and multiplies the weight by `gain`; the weights sum to 1.
    `ridged` folds each octave into sharp crests at +1. With `eroded`, the octaves after the second
    are branching gullies of that strength: 1 is natural, and 2 the most.
    """
    settings = *_octaves(size, octaves, seed, gain), limits.flag("ridged", ridged)
    if as_field(eroded, "eroded").is_number(0):
        return _checked(noise.NOISE2, [X, Y], *settings)
    return _checked(eroded_noise.ERODED, [X, Y], *settings, as_setting(eroded, "eroded"))


def noise3(
    size: Value, *, octaves: int | Field = 1, seed: int = 0, gain: Value = 0.5, ridged: bool = False
) -> Field:
    """As `noise2`, of x, y and z."""
    return _checked(
        noise.NOISE3, [X, Y, Z], *_octaves(size, octaves, seed, gain), limits.flag("ridged", ridged)
    )


def cellular2(size: Value, *, seed: int = 0, kind: str = "distance", jitter: Value = 1) -> Field:
    """Cells of x and y round one point in each `size` metres, from 0 to 1.

    `kind` is the "distance" to the nearest point in units of `size`; "edge", which is 0 on the
    borders between cells; or a random "value" for each cell. A `jitter` of 0 gives a grid.
    """
    return _checked(cellular.CELLULAR, [X, Y, 0], *_cells(size, seed, kind, jitter), True)


def cellular3(size: Value, *, seed: int = 0, kind: str = "distance", jitter: Value = 1) -> Field:
    """As `cellular2`, of x, y and z."""
    return _checked(cellular.CELLULAR, [X, Y, Z], *_cells(size, seed, kind, jitter), False)


def param(name: str, default: float, lo: float, hi: float) -> Field:
    """A number that the HUD and `--set` can change. Use it wherever a world takes a number."""
    lo = limits.number("lo", lo)
    hi = limits.number("hi", hi, lo)
    default = limits.number("default", default, lo, hi)
    return Field(PARAMETER, settings=[Param(limits.label("name", name), default, lo, hi, default)])


def custom(fn: Function, *, lipschitz: float | None = None, bounds: object = None) -> Field:
    """Any numpy function from (N, 3) points to N values. Several threads call it at once.

    Without hints every tile is sampled. `lipschitz` promises the greatest slope (1 for a true
    distance). `bounds` promises either the least and greatest value, or the two corners of a box
    outside which the function is not negative.
    """
    if not callable(fn):
        raise TypeError(f"fn must be a function of (N, 3) points, not {type(fn).__name__}")
    steepest = None if lipschitz is None else limits.number("lipschitz", lipschitz, 0)
    ends = None
    if bounds is not None:
        pair = limits.items("bounds", bounds, 2)
        check = limits.position if hasattr(pair[0], "__len__") else limits.number
        ends = np.array([check("bounds", end) for end in pair])
        if (ends[0] > ends[1]).any():
            raise InputError("bounds must give the low end first")
    return Field(CUSTOM, X, Y, Z, settings=[Custom(fn, steepest, ends)])


def _checked(operation: Operation, operands: list[Value], *settings: object) -> Field:
    """Pack plain settings at once, so that a mistake is reported on the line that made it."""
    if not any(isinstance(setting, Field) for setting in settings):
        operation.pack(0, *settings)
    return Field(operation, *operands, settings=settings)


def _several(points: object, *lengths: int) -> list[tuple[object, ...]]:
    if not isinstance(points, Iterable):
        raise TypeError(f"points must be a list of points, not {type(points).__name__}")
    listed = [limits.items("each of the points", point, *lengths) for point in points]
    limits.integer("the number of points", len(listed), 2, limits.MAX_CURVE_POINTS)
    return listed


def _octaves(size: Value, octaves: int | Field, seed: int, gain: Value) -> tuple[object, ...]:
    if not isinstance(octaves, Field):
        limits.integer("octaves", octaves, 1, limits.MAX_OCTAVES)
    count = as_setting(octaves, "octaves")
    return as_setting(size, "size"), count, limits.seed(seed), as_setting(gain, "gain")


def _cells(size: Value, seed: int, kind: str, jitter: Value) -> tuple[object, ...]:
    kind = limits.choice("kind", kind, cellular.KINDS)
    return as_setting(size, "size"), limits.seed(seed), kind, as_setting(jitter, "jitter")
