"""Shaping operations: a curve through points, the distance to a line through points, terraces."""

import itertools

import numpy as np

from outcrop.base.errors import InputError
from outcrop.field.operation import Interval, Operation, widened
from outcrop.field.ops.noise import middle, radius
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import Lanes, Pointer, cast, floor, greater, lesser, select, sqrt

_PIECE = 6  # A piece of a curve: its start, 1 / its width, and a cubic from 0 to 1.
_SEGMENT = 7  # A segment of a line: its start, its run, and 1 / its length squared.


def _pack_curve(seed: int, smooth: bool, *numbers: float) -> list[float]:
    """Slopes are harmonic means (Fritsch and Butland, 1984), so that no piece overshoots."""
    xs, ys = np.array(numbers).reshape(-1, 2).T
    widths, rises = np.diff(xs), np.diff(ys)
    if (widths <= 0).any():
        raise InputError("the points of a curve must be in rising order of their first numbers")
    slopes = rises / widths
    inner = [2 * a * b / (a + b) if a * b > 0 else 0 for a, b in itertools.pairwise(slopes)]
    tangents = np.array([0, *inner, 0])
    enter, leave = (tangents[:-1] * widths, tangents[1:] * widths) if smooth else (rises, rises)
    cubic = ys[:-1], enter, 3 * rises - 2 * enter - leave, enter + leave - 2 * rises
    pieces = np.column_stack([xs[:-1], 1 / widths, *cubic])
    return [len(pieces), 1e-13 * np.abs(ys).max(), *pieces.ravel()]


@kernel_function
def _curve(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    value = a
    for i in range(int(data[0])):
        at = 2 + i * _PIECE
        t = lesser(1, greater(0, (a - data[at]) * data[at + 1]))
        piece = data[at + 2] + t * (data[at + 3] + t * (data[at + 4] + t * data[at + 5]))
        value = select(a >= data[at], piece, value) if i else piece
    return value


@inline
def _curve_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    """Each piece is monotonic, so the extremes are at the ends or at the points between them."""
    first, last = _curve(a.lo, b.lo, c.lo, data), _curve(a.hi, b.hi, c.hi, data)
    lo, hi = lesser(first, last), greater(first, last)
    for i in range(1, int(data[0])):
        at = 2 + i * _PIECE
        passed = (a.lo <= data[at]) & (a.hi >= data[at])
        lo = select(passed, lesser(lo, data[at + 2]), lo)
        hi = select(passed, greater(hi, data[at + 2]), hi)
    return Interval(lo - data[1], hi + data[1])


CURVE = Operation("curve", _curve, _curve_bound, pack=_pack_curve)


def _pack_polyline(seed: int, *numbers: float) -> list[float]:
    points = np.array(numbers).reshape(-1, 3)
    runs = np.diff(points, axis=0)
    segments = np.column_stack([points[:-1], runs, 1 / np.maximum((runs**2).sum(axis=1), 1e-18)])
    return [len(segments), 1e-14 * np.abs(points).max(), *segments.ravel()]


@kernel_function
def _polyline(x: Lanes, y: Lanes, z: Lanes, data: Pointer) -> Lanes:
    nearest = cast(np.inf, np.float64)
    for i in range(int(data[0])):
        at = 2 + i * _SEGMENT
        px, py, pz = x - data[at], y - data[at + 1], z - data[at + 2]
        rx, ry, rz = data[at + 3], data[at + 4], data[at + 5]
        t = lesser(1, greater(0, (px * rx + py * ry + pz * rz) * data[at + 6]))
        dx, dy, dz = px - t * rx, py - t * ry, pz - t * rz
        nearest = lesser(nearest, dx * dx + dy * dy + dz * dz)
    return sqrt(nearest)


@inline
def _polyline_bound(x: Interval, y: Interval, z: Interval, data: Pointer) -> Interval:
    centre = _polyline(middle(x), middle(y), middle(z), data)
    reach = radius(x, y, z) * (1 + 1e-12) + (centre * 1e-12 + data[1])
    return Interval(greater(centre - reach, 0), centre + reach)


POLYLINE = Operation("polyline", _polyline, _polyline_bound, pack=_pack_polyline, costly=True)


@inline
def _terrace(a: Lanes, b: Lanes, c: Lanes, data: Pointer) -> Lanes:
    """Steps of height 1, level within `data[0]` of each whole number."""
    whole = floor(a)
    t = lesser(1, greater(0, (a - whole - data[0]) * (1 / (1 - 2 * data[0]))))
    return whole + t * t * (3 - 2 * t)


@inline
def _terrace_bound(a: Interval, b: Interval, c: Interval, data: Pointer) -> Interval:
    lo, hi = _terrace(a.lo, b.lo, c.lo, data), _terrace(a.hi, b.hi, c.hi, data)
    return widened(lo - 1e-15, hi + 1e-15)


TERRACE = Operation("terrace", _terrace, _terrace_bound)
