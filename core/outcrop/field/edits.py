"""Apply an ordered list of carved and filled shapes to a batch of values, or of bounds.

Edits run after the tape and are no part of it, so digging compiles nothing. A field is not a
distance, so an edit must not touch values far from it. It has a *reach*, which depends only on
its size and the cell size: every tile of one LOD then sees the same field, whichever edits it
was handed. An edit with no lattice point in reach cannot be resolved, and is left out.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from outcrop import jit
from outcrop.base.limits import Vector
from outcrop.field.operation import (
    BOUNDS,
    BY_ROW,
    SIGNATURE,
    UNIFORM,
    VARYING,
    Interval,
    Operand,
    interval_of,
    row_of,
    store_interval,
)
from outcrop.field.ops.arithmetic import HUGE, tag_of, tagged
from outcrop.field.ops.noise import middle, radius
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    WIDTH,
    Lanes,
    Pointer,
    bits,
    cast,
    greater,
    least,
    lesser,
    load,
    lowest_bit,
    most,
    pointer,
    scratch,
    select,
    sqrt,
    store,
    with_lane,
)

REACH_CELLS = 3  # Both ends of an edge that the shape crosses, and their neighbours for normals.
REACH_RADII = 4  # So a small edit cannot dent a coarse tile by much more than its own size.

Array = NDArray[np.float64]


class Edit(NamedTuple):
    """A box from corner `a` to corner `b`, or else a capsule. A sphere's two ends are equal."""

    fills: bool
    is_box: bool
    a: Vector
    b: Vector
    radius: float

    @property
    def extent(self) -> tuple[Vector, Vector]:
        """The low and high corners of a box round the shape."""
        (x0, x1), (y0, y1), (z0, z1) = (sorted(ends) for ends in zip(self.a, self.b, strict=True))
        r = self.radius
        return (x0 - r, y0 - r, z0 - r), (x1 + r, y1 + r, z1 + r)


class AxisFit(NamedTuple):
    """Where the places of one axis of a lattice really are, for a box whose sides are not on it.

    The first and the last cell are stretched to end on the sides, and all beyond lies on them too.
    """

    first: float  # The lattice's outer two planes at each end.
    second: float
    last_but_one: float
    last: float
    low_stretch: float
    high_stretch: float
    shift: float

    def apply(self, place: Any, clamp: Callable[..., Any] = np.clip) -> Any:
        """Of an array; or of a field, with its own `clamp`."""
        below = (clamp(place, self.first, self.second) - self.second) * self.low_stretch
        above = (clamp(place, self.last_but_one, self.last) - self.last_but_one) * self.high_stretch
        return clamp(place, self.second, self.last_but_one) + self.shift + below + above

    of = apply


Fit = AxisFit

# A table has a column for each edit. Its rows: the corners of the box of its reach, then these.
_LO, _HI, _REACH, _IS_BALL = 0, 3, 6, 7
_FILLS, _IS_BOX, _A, _B, _RADIUS, _ROWS = 8, 9, 10, 13, 16, 17  # An `Edit`'s own numbers.
# Before a packed table: its width, whether samples carry the cap's tag, and perhaps three `Fit`s.
_FIT_NUMBERS = len(Fit._fields)
_WIDTH, _TAGS, _IS_FITTED, _FIT, _HEADER = 0, 1, 2, 3, 3 + 3 * _FIT_NUMBERS
NOTHING = np.zeros(_HEADER)


class EditList:
    """Edits in their order. Immutable, and shared by threads."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        rows = [(e.fills, e.is_box, *e.a, *e.b, e.radius) for e in edits]
        self._hold(np.array(rows, np.float64).reshape(-1, _ROWS - _FILLS).T)

    def _hold(self, shapes: Array) -> None:
        self._shapes = shapes
        self._table = functools.lru_cache(16)(functools.partial(_table, shapes))
        self._strip = functools.lru_cache(256)(functools.partial(_strip, self._table))

    def __add__(self, later: "EditList") -> "EditList":
        both = object.__new__(EditList)
        both._hold(np.hstack([self._shapes, later._shapes]))
        return both

    def __reduce__(self) -> tuple[object, ...]:
        return EditList, (), self._shapes

    __setstate__ = _hold

    @property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self._shapes.tobytes())

    def __len__(self) -> int:
        return int(self._shapes.shape[1])

    def packed(self, lo: ArrayLike, hi: ArrayLike, cell_m: float, *, tags: bool = False) -> Array:
        """The edits that reach into a box, as `address()`'s function takes them."""
        (x0, y0, z0), (x1, y1, z1) = np.array([lo, hi]).tolist()
        numbers, (south, bottom, north, top) = self._strip(cell_m, x0, x1)
        numbers = numbers[(south <= y1) & (north >= y0) & (bottom <= z1) & (top >= z0)]
        if not len(numbers):
            return NOTHING
        width = -(-len(numbers) // WIDTH) * WIDTH
        packed = np.empty(_HEADER + _ROWS * width)
        packed[:_FIT] = width, tags, False
        table, padded = packed[_HEADER:].reshape(_ROWS, width), np.full(width, -1)
        padded[: len(numbers)] = numbers
        np.take(self._table(cell_m), padded, axis=1, out=table, mode="wrap")
        return packed


class FittedEdits(EditList):
    """The same edits, for a tape whose x, y and z go through these fits."""

    def __init__(self, edits: EditList, fits: Sequence[Fit]) -> None:
        self._hold(edits._shapes)
        self._fits = fits

    def packed(self, lo: ArrayLike, hi: ArrayLike, cell_m: float, *, tags: bool = False) -> Array:
        ends = [fit.of(pair) for fit, pair in zip(self._fits, np.array([lo, hi]).T, strict=True)]
        low, high = np.transpose(ends)
        packed = super().packed(low, high, cell_m, tags=tags)
        if packed is not NOTHING:
            packed[_IS_FITTED:_HEADER] = True, *np.ravel(self._fits)
        return packed


def _table(shapes: Array, cell_m: float) -> Array:
    table = np.empty((_ROWS, shapes.shape[1]))
    table[_FILLS:] = shapes
    a, b, radii = table[_A:_B], table[_B:_RADIUS], table[_RADIUS]
    table[_IS_BALL] = (a == b).all(axis=0) & (table[_IS_BOX] == 0)
    thickness = np.where(table[_IS_BOX], np.abs(b - a).min(axis=0) / 2, radii)
    table[_REACH] = np.minimum(REACH_CELLS * cell_m, REACH_RADII * thickness)
    margin = (radii + table[_REACH]) * (1 + 1e-6)
    lo, hi = np.minimum(a, b) - margin, np.maximum(a, b) + margin
    table[_LO:_HI], table[_HI:_REACH] = lo, hi
    if cell_m:
        table = table.compress((np.ceil(lo / cell_m) <= hi / cell_m).all(axis=0), axis=1)
    return np.hstack([table, np.full((_ROWS, 1), np.nan)])  # The last column is to pad with.


def _strip(
    table_of: "functools._lru_cache_wrapper[Array]", cell_m: float, x0: float, x1: float
) -> tuple[NDArray[np.intp], Array]:
    """The edits that reach between two x, with their least y and z and their greatest."""
    table = table_of(cell_m)
    numbers = np.flatnonzero((table[_LO] <= x1) & (table[_HI] >= x0))
    return numbers, np.array([table[row][numbers] for row in (_LO + 1, _LO + 2, _HI + 1, _HI + 2)])


NO_EDITS = EditList()


def addresses(packed: Array) -> tuple[int, int]:
    """Of the function that applies a packed table, and of the table; zeros for `NOTHING`."""
    return (0, 0) if packed is NOTHING else (APPLY.address, packed.ctypes.data)


def _apply_edits(
    out: Pointer,
    xs: Pointer,
    ys: Pointer,
    zs: Pointer,
    data: Pointer,
    _: Pointer,
    form: int,
    rows: int,
) -> None:
    x, y = Operand(xs, form & VARYING), Operand(ys, form >> 2 & VARYING)
    z, pitch = Operand(zs, form >> 4 & VARYING), 2 * WIDTH if form & BOUNDS else WIDTH
    if data[_IS_FITTED]:
        p, q, r = scratch(np.float64), scratch(np.float64), scratch(np.float64)
        for row in range(rows):
            _fit_row(p, x, row, form, pointer(data, _FIT))
            _fit_row(q, y, row, form, pointer(data, _FIT + _FIT_NUMBERS))
            _fit_row(r, z, row, form, pointer(data, _FIT + 2 * _FIT_NUMBERS))
            u, v, w = Operand(p, UNIFORM), Operand(q, UNIFORM), Operand(r, UNIFORM)
            _apply(pointer(out, row * pitch), u, v, w, data, form, 0, 1)
    else:
        for first in range(0, rows, WIDTH):
            _apply(out, x, y, z, data, form, first, min(rows - first, WIDTH))


# In the shape of an operation on x, y and z, which changes `out` in place.
APPLY = jit.CFunction(_apply_edits, SIGNATURE, __name__)


@kernel_function
def _fit_row(out: Pointer, places: Operand, row: int, form: int, fit: Pointer) -> None:
    lo, hi = _span(places, row, form)
    store_interval(out, 0, _fitted(lo, fit), _fitted(hi, fit))


@inline
def _fitted(place: Lanes, fit: Pointer) -> Lanes:
    """As `Fit.of`."""
    below = (lesser(greater(place, fit[0]), fit[1]) - fit[1]) * fit[4]
    above = (lesser(greater(place, fit[2]), fit[3]) - fit[2]) * fit[5]
    return lesser(greater(place, fit[1]), fit[2]) + fit[6] + below + above


@kernel_function
def _apply(
    out: Pointer,
    x: Operand,
    y: Operand,
    z: Operand,
    data: Pointer,
    form: int,
    first: int,
    rows: int,
) -> None:
    """To as many rows as there are lanes: one test then finds all that an edit reaches."""
    width = int(data[_WIDTH])
    east, north = _extents(x, form, first, rows), _extents(y, form, first, rows)
    up = _extents(z, form, first, rows)
    x0, y0, z0 = least(east.lo), least(north.lo), least(up.lo)
    x1, y1, z1 = most(east.hi), most(north.hi), most(up.hi)
    for start in range(_HEADER, _HEADER + width, WIDTH):
        group = pointer(data, start)
        near = _meet(group, width, 0, x0, x1) & _meet(group, width, 1, y0, y1)
        near &= _meet(group, width, 2, z0, z1)
        while near:
            edit, near = pointer(group, lowest_bit(near)), near & near - 1
            reached = _reached(edit, width, east, north, up) & (1 << rows) - 1
            if edit[_IS_BALL * width] and not (form & BOUNDS or (x.varies | y.varies) & BY_ROW):
                _apply_ball(out, x, y, z, edit, width, reached, first, data[_TAGS] > 0)
                continue
            while reached:
                row, reached = first + lowest_bit(reached), reached & reached - 1
                _apply_one(out, x, y, z, edit, width, form, row, data[_TAGS] > 0)


@inline
def _apply_ball(
    out: Pointer,
    x: Operand,
    y: Operand,
    z: Operand,
    edit: Pointer,
    width: int,
    rows: int,
    first: int,
    tags: bool,
) -> None:
    """The commonest case, a sphere on a mask of rows above one another, to the same bits."""
    east, north = row_of(x, 0) - edit[_A * width], row_of(y, 0) - edit[(_A + 1) * width]
    across, height = east * east + north * north, edit[(_A + 2) * width]
    size, fills, reach = edit[_RADIUS * width], edit[_FILLS * width] > 0, edit[_REACH * width]
    while rows:
        row, rows = first + lowest_bit(rows), rows & rows - 1
        up, value = row_of(z, row) - height, load(out, row * WIDTH)
        store(out, row * WIDTH, _edited(value, sqrt(across + up * up) - size, fills, reach, tags))


@inline
def _apply_one(
    out: Pointer,
    x: Operand,
    y: Operand,
    z: Operand,
    edit: Pointer,
    width: int,
    form: int,
    row: int,
    tags: bool,
) -> None:
    fills, reach = edit[_FILLS * width] > 0, edit[_REACH * width]
    if form & BOUNDS:
        p, q, r = interval_of(x, row), interval_of(y, row), interval_of(z, row)
        lo, hi = interval_of(Operand(out, VARYING), row)
        centre = _distance(edit, width, middle(p), middle(q), middle(r))
        lo, hi = _edited_bound(lo, hi, centre, radius(p, q, r), fills, reach)
        store_interval(out, row, lo, hi)
    else:
        distance = _distance(edit, width, row_of(x, row), row_of(y, row), row_of(z, row))
        store(out, row * WIDTH, _edited(load(out, row * WIDTH), distance, fills, reach, tags))


@kernel_function
def _extents(places: Operand, form: int, first: int, rows: int) -> Interval:
    """In each lane, the least and the greatest of one row."""
    span = _span(places, first, form)
    lo, hi = cast(least(span.lo), np.float64), cast(most(span.hi), np.float64)
    for i in range(1, rows if places.varies & BY_ROW else 1):
        span = _span(places, first + i, form)
        lo, hi = with_lane(lo, i, least(span.lo)), with_lane(hi, i, most(span.hi))
    return Interval(lo, hi)


@inline
def _reached(edit: Pointer, width: int, east: Interval, north: Interval, up: Interval) -> int:
    """A mask of the boxes that come within an edit's radius and reach of the box of its ends."""
    x, y = _gap(edit, width, 0, east), _gap(edit, width, 1, north)
    z, margin = _gap(edit, width, 2, up), edit[_RADIUS * width] + edit[_REACH * width]
    return int(bits(x * x + y * y + z * z <= margin * margin * (1 + 1e-6)))


@inline
def _gap(edit: Pointer, width: int, axis: int, boxes: Interval) -> Lanes:
    a, b = edit[(_A + axis) * width], edit[(_B + axis) * width]
    return greater(greater(boxes.lo - max(a, b), min(a, b) - boxes.hi), 0)


@inline
def _span(operand: Operand, row: int, form: int) -> Interval:
    if form & BOUNDS:
        return interval_of(operand, row)
    return Interval(row_of(operand, row), row_of(operand, row))


@inline
def _meet(group: Pointer, width: int, axis: int, lo: float, hi: float) -> int:
    starts, ends = load(group, (_LO + axis) * width), load(group, (_HI + axis) * width)
    return int(bits((starts <= hi) & (ends >= lo)))


@inline
def _distance(edit: Pointer, width: int, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    a, b = pointer(edit, _A * width), pointer(edit, _B * width)
    x, y, z = x - a[0], y - a[width], z - a[2 * width]
    rx, ry, rz = b[0] - a[0], b[width] - a[width], b[2 * width] - a[2 * width]
    if edit[_IS_BOX * width]:
        x, y, z = greater(-x, x - rx), greater(-y, y - ry), greater(-z, z - rz)
        inside = lesser(greater(greater(x, y), z), 0)
        x, y, z = greater(x, 0), greater(y, 0), greater(z, 0)
        return sqrt(x * x + y * y + z * z) + inside
    if not edit[_IS_BALL * width]:
        along = (x * rx + y * ry + z * rz) * (1 / (rx * rx + ry * ry + rz * rz + 1e-18))
        t = lesser(1, greater(0, along))
        x, y, z = x - t * rx, y - t * ry, z - t * rz
    return sqrt(x * x + y * y + z * z) - edit[_RADIUS * width]


@inline
def _edited(value: Lanes, distance: Lanes, fills: bool, reach: float, tags: bool) -> Lanes:
    """What is filled is ground, and what is carved keeps its kind. NaN is air."""
    before = lesser(value, HUGE)
    after, changes = (distance, distance < before) if fills else (-distance, -distance > before)
    if tags:
        after = tagged(after, tag_of(before) & (0 if fills else 1))
    return select(changes & (distance < reach), after, value)


@inline
def _edited_bound(
    lo: Lanes, hi: Lanes, centre: Lanes, size: Lanes, fills: bool, reach: float
) -> Interval:
    slack = size + (size + abs(centre)) * 1e-6 + 1e-9  # Covers the rounding of a tag, too.
    nearest, farthest = centre - slack, centre + slack
    lo, hi = greater(lo, -np.inf), lesser(hi, np.inf)
    if fills:
        lo = select(nearest < reach, lesser(lo, nearest), lo)
        return Interval(lo, select(farthest < reach, lesser(hi, farthest), hi))
    hi = select(nearest < reach, greater(hi, -nearest), hi)
    return Interval(select(farthest < reach, greater(lo, -farthest), lo), hi)
