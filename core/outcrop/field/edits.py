"""Apply an ordered list of carved and filled shapes to a batch of values, or of bounds.

Edits run after the tape and are no part of it, so digging compiles nothing. A field is not a
distance, so an edit must not touch values far from it. It has a *reach*, which depends only on
its size and the cell size: every tile of one LOD then sees the same field, whichever edits it
was handed. An edit with no lattice point in reach cannot be resolved, and is left out.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from outcrop import jit
from outcrop.field.arithmetic import HUGE, tag_of, tagged
from outcrop.field.noise import middle, radius
from outcrop.field.operation import (
    BOUNDS,
    SIGNATURE,
    VARYING,
    Interval,
    Operand,
    interval_of,
    row_of,
    store_interval,
)
from outcrop.jit import inline
from outcrop.lanes import (
    WIDTH,
    Lanes,
    Pointer,
    bits,
    greater,
    least,
    lesser,
    load,
    lowest_bit,
    most,
    pointer,
    select,
    sqrt,
    store,
)
from outcrop.limits import Vector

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


# A table has a column for each edit. Its rows: the corners of the box of its reach, then these.
_LO, _HI, _REACH, _FILLS, _IS_BOX, _A, _B, _RADIUS, _ROWS = 0, 3, 6, 7, 8, 9, 12, 15, 16
_HEADER = 2  # Before a packed table: its width, and whether samples carry the cap's tag.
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
        table = self._strip(cell_m, x0, x1)
        table = table[:, (table[_LO + 1] <= y1) & (table[_HI + 1] >= y0)]
        if table.size:
            table = table[:, (table[_LO + 2] <= z1) & (table[_HI + 2] >= z0)]
        if not table.size:
            return NOTHING
        width = -(-table.shape[1] // WIDTH) * WIDTH
        packed = np.full(_HEADER + _ROWS * width, np.nan)
        packed[:_HEADER] = width, tags
        packed[_HEADER:].reshape(_ROWS, width)[:, : table.shape[1]] = table
        return packed


def _table(shapes: Array, cell_m: float) -> Array:
    table = np.vstack([np.zeros((_FILLS, shapes.shape[1])), shapes])
    a, b, radii = table[_A:_B], table[_B:_RADIUS], table[_RADIUS]
    thickness = np.where(table[_IS_BOX], np.abs(b - a).min(axis=0) / 2, radii)
    table[_REACH] = np.minimum(REACH_CELLS * cell_m, REACH_RADII * thickness)
    margin = (radii + table[_REACH]) * (1 + 1e-6)
    lo, hi = np.minimum(a, b) - margin, np.maximum(a, b) + margin
    table[_LO:_HI], table[_HI:_REACH] = lo, hi
    return table[:, (np.ceil(lo / cell_m) <= hi / cell_m).all(axis=0)] if cell_m else table


def _strip(
    table_of: "functools._lru_cache_wrapper[Array]", cell_m: float, x0: float, x1: float
) -> Array:
    table = table_of(cell_m)
    return table[:, (table[_LO] <= x1) & (table[_HI] >= x0)]


NO_EDITS = EditList()


def addresses(packed: Array) -> tuple[int, int]:
    """Of the function that applies a packed table, and of the table; zeros for `NOTHING`."""
    return (0, 0) if packed is NOTHING else (address(), packed.ctypes.data)


@functools.cache
def address() -> int:
    """Of a function in the shape of an operation on x, y and z, which changes `out` in place."""
    return jit.address(_entry_point, SIGNATURE, home=__name__)


def _entry_point(
    out: Pointer,
    xs: Pointer,
    ys: Pointer,
    zs: Pointer,
    data: Pointer,
    _: Pointer,
    form: int,
    rows: int,
) -> None:
    a, b = Operand(xs, form & VARYING), Operand(ys, form >> 2 & VARYING)
    c, width = Operand(zs, form >> 4 & VARYING), int(data[0])
    for row in range(rows):
        x, y, z = _span(a, row, form), _span(b, row, form), _span(c, row, form)
        lo, hi = _span(Operand(out, VARYING), row, form)
        x0, y0, z0, x1, y1, z1 = (
            least(x.lo),
            least(y.lo),
            least(z.lo),
            most(x.hi),
            most(y.hi),
            most(z.hi),
        )
        for first in range(_HEADER, _HEADER + width, WIDTH):
            group = pointer(data, first)
            near = _meet(group, width, 0, x0, x1) & _meet(group, width, 1, y0, y1)
            near &= _meet(group, width, 2, z0, z1)
            while near:
                edit, near = pointer(group, lowest_bit(near)), near & near - 1
                distance = _distance(edit, width, middle(x), middle(y), middle(z))
                fills, reach = edit[_FILLS * width] > 0, edit[_REACH * width]
                if form & BOUNDS:
                    lo, hi = _edited_bound(lo, hi, distance, radius(x, y, z), fills, reach)
                else:
                    lo = _edited(lo, distance, fills, reach, data[1] > 0)
        if form & BOUNDS:
            store_interval(out, row, lo, hi)
        else:
            store(out, row * WIDTH, lo)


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
    t = lesser(
        1, greater(0, (x * rx + y * ry + z * rz) * (1 / (rx * rx + ry * ry + rz * rz + 1e-18)))
    )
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
