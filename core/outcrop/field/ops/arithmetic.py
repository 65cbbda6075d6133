"""The arithmetic operations, each beside its bound.

IEEE rounding is monotonic, so for + - * / and sqrt, the same operation on an interval's ends
bounds the rounded values exactly.
"""

import math

import numpy as np

from outcrop.field.operation import Interval, Operation, widened
from outcrop.jit import inline
from outcrop.jit.simd import (
    Lanes,
    Pointer,
    cast,
    floor,
    greater,
    lesser,
    reinterpret,
    select,
    sqrt,
)

HUGE = 1e30  # Samples are cut to this, which leaves float32 room for their differences.


@inline
def _hull(p: Lanes, q: Lanes, r: Lanes, s: Lanes) -> Interval:
    unknown = (p + q + r + s) * 0
    lo, hi = lesser(lesser(p, q), lesser(r, s)), greater(greater(p, q), greater(r, s))
    return Interval(lo + unknown, hi)


@inline
def _keep(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a


@inline
def _keep_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return a


KEEP = Operation("keep", _keep, _keep_bound)


@inline
def _add(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a + b


@inline
def _add_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(a.lo + b.lo, a.hi + b.hi)


ADD = Operation("add", _add, _add_bound)


@inline
def _subtract(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a - b


@inline
def _subtract_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(a.lo - b.hi, a.hi - b.lo)


SUBTRACT = Operation("subtract", _subtract, _subtract_bound)


@inline
def _multiply(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a * b


@inline
def _multiply_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return _hull(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi)


MULTIPLY = Operation("multiply", _multiply, _multiply_bound)


@inline
def _divide(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a / b


@inline
def _divide_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    lo, hi = _hull(a.lo / b.lo, a.lo / b.hi, a.hi / b.lo, a.hi / b.hi)
    return Interval(select((b.lo > 0) | (b.hi < 0), lo, math.nan), hi)


DIVIDE = Operation("divide", _divide, _divide_bound)


@inline
def _abs(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return abs(a)


@inline
def _abs_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(greater(greater(a.lo, -a.hi), 0), greater(-a.lo, a.hi))


ABS = Operation("abs", _abs, _abs_bound)


@inline
def _square(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a * a


@inline
def _square_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    lo, hi = _abs_bound(a, b, c, data)
    return Interval(lo * lo, hi * hi)


SQUARE = Operation("square", _square, _square_bound)


@inline
def _sqrt(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return sqrt(a)


@inline
def _sqrt_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(sqrt(a.lo), sqrt(a.hi))


SQRT = Operation("sqrt", _sqrt, _sqrt_bound)


@inline
def _floor(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return floor(a)


@inline
def _floor_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(floor(a.lo), floor(a.hi))


FLOOR = Operation("floor", _floor, _floor_bound)


@inline
def _fraction(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return a - floor(a)


@inline
def _fraction_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    whole = floor(a.lo)
    unbroken = whole == floor(a.hi)
    return Interval(select(unbroken, a.lo - whole, 0), select(unbroken, a.hi - whole, 1))


FRACTION = Operation("fraction", _fraction, _fraction_bound)


@inline
def _minimum(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return select(a == a, lesser(a, b), a)


@inline
def _minimum_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(lesser(a.lo, b.lo), lesser(a.hi, b.hi))


@inline
def _minimum_choice(a: Interval, b: Interval, c: Interval, data: Pointer) -> tuple[Lanes, Lanes]:
    return a.hi < b.lo, b.hi <= a.lo


MINIMUM = Operation("minimum", _minimum, _minimum_bound, choose=_minimum_choice)


@inline
def _maximum(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return select(a == a, greater(a, b), a)


@inline
def _maximum_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(greater(a.lo, b.lo), greater(a.hi, b.hi))


@inline
def _maximum_choice(a: Interval, b: Interval, c: Interval, data: Pointer) -> tuple[Lanes, Lanes]:
    return a.lo > b.hi, b.lo >= a.hi


MAXIMUM = Operation("maximum", _maximum, _maximum_bound, choose=_maximum_choice)


@inline
def _smooth_minimum(a: Lanes, b: Lanes, width: Lanes, data: Pointer) -> Lanes:
    """A parabola joins a and b where they are less than `width` apart."""
    overlap = width - abs(a - b)
    rounding = select(overlap > 0, overlap * overlap / (4 * width), 0)
    return _minimum(a, b, width, data) - rounding


@inline
def _smooth_minimum_bound(a: Interval, b: Interval, width: Interval, data: Pointer) -> Interval:
    lo = _smooth_minimum(a.lo, b.lo, width.hi, data)
    hi = _smooth_minimum(a.hi, b.hi, width.lo, data)
    margin = abs(width.hi) * 1e-14
    return widened(lo - margin, hi + margin)


@inline
def _smooth_minimum_choice(
    a: Interval, b: Interval, width: Interval, data: Pointer
) -> tuple[Lanes, Lanes]:
    apart = greater(width.hi, 0)
    return b.lo - a.hi > apart, a.lo - b.hi > apart


SMOOTH_MINIMUM = Operation(
    "smooth_minimum", _smooth_minimum, _smooth_minimum_bound, choose=_smooth_minimum_choice
)


@inline
def _less(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return select(a < b, cast(1, np.float64), 0)


@inline
def _less_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return Interval(_less(a.hi, b.lo, c.lo, data), _less(a.lo, b.hi, c.lo, data))


LESS = Operation("less", _less, _less_bound)


@inline
def _where(a: Lanes, b: Lanes, condition: Lanes, data: Pointer) -> Lanes:
    return select(condition > 0, a, b)


@inline
def _where_choice(a: Interval, b: Interval, c: Interval, data: Pointer) -> tuple[Lanes, Lanes]:
    return c.lo > 0, c.hi <= 0


@inline
def _where_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    only_a, only_b = _where_choice(a, b, c, data)
    lo = select(only_a, a.lo, select(only_b, b.lo, lesser(a.lo, b.lo)))
    return Interval(lo, select(only_a, a.hi, select(only_b, b.hi, greater(a.hi, b.hi))))


WHERE = Operation("where", _where, _where_bound, choose=_where_choice)


@inline
def _mix(a: Lanes, b: Lanes, t: Lanes, data: Pointer) -> Lanes:
    return a * (1 - t) + b * t


@inline
def _mix_at(a: Interval, b: Interval, t: Lanes) -> Interval:
    p, q, r, s = a.lo * (1 - t), a.hi * (1 - t), b.lo * t, b.hi * t
    return Interval(lesser(p, q) + lesser(r, s), greater(p, q) + greater(r, s))


@inline
def _mix_bound(a: Interval, b: Interval, t: Interval, data: Pointer) -> Interval:
    """The mix is linear in t, so its extremes are at t's ends."""
    first, last = _mix_at(a, b, t.lo), _mix_at(a, b, t.hi)
    lo, hi = _hull(first.lo, first.hi, last.lo, last.hi)
    size = (abs(a.lo) + abs(a.hi) + abs(b.lo) + abs(b.hi)) * (1 + abs(t.lo) + abs(t.hi))
    return Interval(lo - size * 1e-15, hi + size * 1e-15)


@inline
def _mix_choice(a: Interval, b: Interval, t: Interval, data: Pointer) -> tuple[Lanes, Lanes]:
    return (t.lo == 0) & (t.hi == 0), (t.lo == 1) & (t.hi == 1)


MIX = Operation("mix", _mix, _mix_bound, choose=_mix_choice)


@inline
def _ease(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    t = lesser(1, greater(0, a))
    return lesser(1, t * t * (3 - 2 * t))


@inline
def _ease_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    """Exact outside the ramp, so that a `mix` by it can drop a branch."""
    lo, hi = _ease(a.lo, b.lo, c.lo, data), _ease(a.hi, b.hi, c.hi, data)
    return Interval(select(a.lo >= 1, lo, lo * (1 - 1e-14)), lesser(hi * (1 + 1e-14), 1))


EASE = Operation("ease", _ease, _ease_bound)


@inline
def tagged(a: Lanes, tag: Lanes) -> Lanes:
    """Round to float32 and set the last bit: the mesher's mark of a cap sample."""
    rounded = reinterpret(cast(a + 0, np.float32), np.int32)
    return select(abs(a) < HUGE, cast(reinterpret(rounded & ~1 | tag, np.float32), np.float64), a)


@inline
def tag_of(a: Lanes) -> Lanes:
    return reinterpret(cast(a, np.float32), np.int32) & 1


@inline
def _tag(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    return tagged(a, cast(data[0], np.int32))


@inline
def _tag_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    lo = a.lo - select(a.lo < 0, a.lo * -1e-6 + 1e-40, lesser(a.lo * 1e-6 + 1e-40, a.lo))
    return Interval(lo, a.hi + (abs(a.hi) * 1e-6 + 1e-40))


TAG = Operation("tag", _tag, _tag_bound)
