"""sin, cos, exp, pow and atan2, with their interval bounds. Each lane calls the C library."""

import math
from collections.abc import Callable

from outcrop.field.operation import Interval, Operation, widen
from outcrop.jit import inline, kernel_function
from outcrop.jit.pointers import Doubles
from outcrop.jit.simd import WIDTH, Simd, extract, floor, insert, maximum, minimum, select


def _per_lane(function: Callable[[float, float], float]) -> Callable[[Simd, Simd], Simd]:
    """Turn a function of two scalars into a kernel function of two vectors."""
    scalar = inline(function)

    def vectorised(a: Simd, b: Simd) -> Simd:
        for i in range(WIDTH):
            a = insert(a, i, scalar(extract(a, i), extract(b, i)))
        return a

    return kernel_function(vectorised)


_sin = _per_lane(lambda a, _: math.sin(a))
_cos = _per_lane(lambda a, _: math.cos(a))
_exp = _per_lane(lambda a, _: math.exp(a))
_power = _per_lane(lambda a, b: math.pow(a, b))
# Adding 0 turns -0 into 0. Pruning does not distinguish the two, so atan2 must not either.
_atan2 = _per_lane(lambda y, x: math.atan2(y + 0.0, x + 0.0))


@inline
def _sinusoid_bound(angle: Interval, first: Simd, last: Simd, peak: float) -> Interval:
    """Span the values at both ends, extended to 1 or -1 if a peak or trough may lie between."""
    slack = (abs(angle.lo) + abs(angle.hi)) * 1e-15 + 1e-12
    start, end = (angle.lo - peak) / math.tau - slack, (angle.hi - peak) / math.tau + slack
    lo, hi = widen(minimum(first, last), maximum(first, last))
    lo = select(floor(end - 0.5) >= start - 0.5, -1, maximum(lo, -1))
    return Interval(lo, select(floor(end) >= start, 1, minimum(hi, 1)))


def _sin_bound(a: Interval, b: Interval, c: Interval, data: Doubles) -> Interval:
    return _sinusoid_bound(a, _sin(a.lo, b.lo), _sin(a.hi, b.hi), math.pi / 2)


def _cos_bound(a: Interval, b: Interval, c: Interval, data: Doubles) -> Interval:
    return _sinusoid_bound(a, _cos(a.lo, b.lo), _cos(a.hi, b.hi), 0.0)


def _exp_bound(a: Interval, b: Interval, c: Interval, data: Doubles) -> Interval:
    return Interval(_exp(a.lo, b.lo) * (1 - 1e-14), _exp(a.hi, b.hi) * (1 + 1e-14))


def _power_bound(a: Interval, b: Interval, c: Interval, data: Doubles) -> Interval:
    """For a base of zero or more, a power is monotonic in each operand. Below, it may be NaN."""
    p, q, r, s = _power(a.lo, b.lo), _power(a.lo, b.hi), _power(a.hi, b.lo), _power(a.hi, b.hi)
    lo, hi = minimum(minimum(p, q), minimum(r, s)), maximum(maximum(p, q), maximum(r, s))
    defined = (a.lo > 0) | (a.lo == 0) & (b.lo >= 0)
    return Interval(select(defined, lo * (1 - 1e-14), math.nan), hi * (1 + 1e-14))


def _atan2_bound(y: Interval, x: Interval, c: Interval, data: Doubles) -> Interval:
    """A box that avoids the branch cut along negative x has its extreme angles at its corners."""
    p, q, r, s = _atan2(y.lo, x.lo), _atan2(y.lo, x.hi), _atan2(y.hi, x.lo), _atan2(y.hi, x.hi)
    avoids_cut = (x.lo > 0) | (y.lo > 0) | (y.hi < 0)
    lo = select(avoids_cut, minimum(minimum(p, q), minimum(r, s)), -math.pi)
    return widen(lo, select(avoids_cut, maximum(maximum(p, q), maximum(r, s)), math.pi))


SIN = Operation("sin", lambda a, b, c, data: _sin(a, b), _sin_bound, expensive=True)
COS = Operation("cos", lambda a, b, c, data: _cos(a, b), _cos_bound, expensive=True)
EXP = Operation("exp", lambda a, b, c, data: _exp(a, b), _exp_bound, expensive=True)
POWER = Operation("power", lambda a, b, c, data: _power(a, b), _power_bound, expensive=True)
ATAN2 = Operation("atan2", lambda y, x, c, data: _atan2(y, x), _atan2_bound, expensive=True)
