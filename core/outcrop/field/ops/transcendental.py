"""Operations that call the C library for each lane, each beside its bound."""

import math

from outcrop.field.operation import Interval, Operation, widened
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import WIDTH, Lanes, Pointer, floor, greater, lane, lesser, select, with_lane


@kernel_function
def _sin(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    for i in range(WIDTH):
        a = with_lane(a, i, math.sin(lane(a, i)))
    return a


@kernel_function
def _cos(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    for i in range(WIDTH):
        a = with_lane(a, i, math.cos(lane(a, i)))
    return a


@inline
def _wave_bound(angle: Interval, first: Lanes, last: Lanes, crest: float) -> Interval:
    """A wave's values at the ends, and 1 or -1 if a crest or a trough may lie between them."""
    slack = (abs(angle.lo) + abs(angle.hi)) * 1e-15 + 1e-12
    start, end = (angle.lo - crest) / math.tau - slack, (angle.hi - crest) / math.tau + slack
    lo, hi = widened(lesser(first, last), greater(first, last))
    lo = select(floor(end - 0.5) >= start - 0.5, -1, greater(lo, -1))
    return Interval(lo, select(floor(end) >= start, 1, lesser(hi, 1)))


@inline
def _sin_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return _wave_bound(a, _sin(a.lo, b.lo, c.lo, data), _sin(a.hi, b.hi, c.hi, data), math.pi / 2)


@inline
def _cos_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    return _wave_bound(a, _cos(a.lo, b.lo, c.lo, data), _cos(a.hi, b.hi, c.hi, data), 0.0)


SIN = Operation("sin", _sin, _sin_bound, costly=True)
COS = Operation("cos", _cos, _cos_bound, costly=True)


@kernel_function
def _exp(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    for i in range(WIDTH):
        a = with_lane(a, i, math.exp(lane(a, i)))
    return a


@inline
def _exp_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    lo, hi = _exp(a.lo, b.lo, c.lo, data), _exp(a.hi, b.hi, c.hi, data)
    return Interval(lo * (1 - 1e-14), hi * (1 + 1e-14))


EXP = Operation("exp", _exp, _exp_bound, costly=True)


@kernel_function
def _power(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    for i in range(WIDTH):
        a = with_lane(a, i, math.pow(lane(a, i), lane(b, i)))
    return a


@inline
def _power_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    """From zero up a power is monotonic in each operand. Below zero it may be NaN."""
    p, q = _power(a.lo, b.lo, c.lo, data), _power(a.lo, b.hi, c.lo, data)
    r, s = _power(a.hi, b.lo, c.lo, data), _power(a.hi, b.hi, c.lo, data)
    lo, hi = lesser(lesser(p, q), lesser(r, s)), greater(greater(p, q), greater(r, s))
    safe = (a.lo > 0) | (a.lo == 0) & (b.lo >= 0)
    return Interval(select(safe, lo * (1 - 1e-14), math.nan), hi * (1 + 1e-14))


POWER = Operation("power", _power, _power_bound, costly=True)


@kernel_function
def _atan2(y: Lanes, x: Lanes, c: Lanes, data: Pointer) -> Lanes:
    for i in range(WIDTH):  # Adding 0 turns -0 into 0, which pruning does not tell apart.
        y = with_lane(y, i, math.atan2(lane(y, i) + 0.0, lane(x, i) + 0.0))
    return y


@inline
def _atan2_bound(y: Interval, x: Interval, c: Interval, data: Pointer) -> Interval:
    """A box that is clear of the cut along negative x has its extreme angles at its corners."""
    p, q = _atan2(y.lo, x.lo, c.lo, data), _atan2(y.lo, x.hi, c.lo, data)
    r, s = _atan2(y.hi, x.lo, c.lo, data), _atan2(y.hi, x.hi, c.lo, data)
    clear = (x.lo > 0) | (y.lo > 0) | (y.hi < 0)
    lo = select(clear, lesser(lesser(p, q), lesser(r, s)), -math.pi)
    return widened(lo, select(clear, greater(greater(p, q), greater(r, s)), math.pi))


ATAN2 = Operation("atan2", _atan2, _atan2_bound, costly=True)
