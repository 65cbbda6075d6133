"""CSG edits: an ordered list of carved and filled shapes, and the tables that the kernel reads.

Edits are applied after the tape, so digging compiles nothing. A field need not be a distance, so
an edit must not change values far from its shape. It has a *reach*, which depends only on its size
and the cell size: every tile of one LOD then sees the same field, whichever subset of the edits it
was given. An edit with no lattice point in reach is too small for that LOD, and is left out.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from outcrop.base.limits import Vector
from outcrop.field import edit_kernel as layout
from outcrop.field.edit_kernel import APPLY_EDITS, HEADER, HI, LO, REACH, TABLE_ROWS
from outcrop.jit.pointers import NULL, pointer_to
from outcrop.jit.simd import WIDTH

REACH_CELLS = 3  # Both ends of an edge that the shape crosses, and their neighbours for normals.
REACH_RADII = 4  # So a small edit cannot dent a coarse tile by much more than its own size.

EMPTY_TABLE = np.zeros(HEADER)

Array = NDArray[np.float64]


class Edit(NamedTuple):
    """A box from corner `a` to corner `b`, or else a capsule. A sphere has `a` equal to `b`."""

    fills: bool
    is_box: bool
    a: Vector
    b: Vector
    radius: float

    @property
    def extent(self) -> tuple[Vector, Vector]:
        """The low and high corners of the shape's bounding box."""
        (x0, x1), (y0, y1), (z0, z1) = (sorted(ends) for ends in zip(self.a, self.b, strict=True))
        r = self.radius
        return (x0 - r, y0 - r, z0 - r), (x1 + r, y1 + r, z1 + r)


class AxisFit(NamedTuple):
    """Maps one axis of the lattice onto an export box whose sides are not on the lattice.

    The first and last cells are stretched to end on the sides, and anything beyond is clamped.
    """

    first: float  # These four are the two outermost lattice planes at each end.
    second: float
    second_last: float
    last: float
    low_stretch: float
    high_stretch: float
    shift: float

    def apply(self, at: Any, clamp: Callable[..., Any] = np.clip) -> Any:
        """Map an array of coordinates, or a field if given the `clamp` for fields."""
        below = (clamp(at, self.first, self.second) - self.second) * self.low_stretch
        above = (clamp(at, self.second_last, self.last) - self.second_last) * self.high_stretch
        return clamp(at, self.second, self.second_last) + self.shift + below + above


class EditList:
    """Edits in the order that they apply. Immutable, and shared between threads."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        rows = [(e.fills, e.is_box, *e.a, *e.b, e.radius) for e in edits]
        self.__setstate__(np.array(rows, np.float64).reshape(-1, TABLE_ROWS - layout.FILLS).T)

    def __setstate__(self, shapes: Array) -> None:
        self._shapes = shapes
        self._table = functools.lru_cache(16)(functools.partial(_full_table, shapes))
        self._strip = functools.lru_cache(256)(functools.partial(_edits_in_strip, self._table))

    def __reduce__(self) -> tuple[object, ...]:
        return EditList, (), self._shapes

    def __add__(self, later: "EditList") -> "EditList":
        both = object.__new__(EditList)
        both.__setstate__(np.hstack([self._shapes, later._shapes]))
        return both

    def __len__(self) -> int:
        return int(self._shapes.shape[1])

    @property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self._shapes.tobytes())

    def pack(self, lo: ArrayLike, hi: ArrayLike, cell_m: float) -> Array:
        """Build the kernel's table of the edits that reach into a box."""
        (x0, y0, z0), (x1, y1, z1) = np.array([lo, hi]).tolist()
        indices, (south, bottom, north, top) = self._strip(cell_m, x0, x1)
        indices = indices[(south <= y1) & (north >= y0) & (bottom <= z1) & (top >= z0)]
        if not len(indices):
            return EMPTY_TABLE
        width = -(-len(indices) // WIDTH) * WIDTH
        table, padded = np.empty(HEADER + TABLE_ROWS * width), np.full(width, -1)
        table[: layout.FITS], padded[: len(indices)] = (width, False), indices
        rows = table[HEADER:].reshape(TABLE_ROWS, width)
        np.take(self._table(cell_m), padded, axis=1, out=rows, mode="wrap")
        return table


class FittedEdits(EditList):
    """The same edits, for a tape whose x, y and z are mapped by these fits."""

    def __init__(self, edits: EditList, fits: Sequence[AxisFit]) -> None:
        self.__setstate__(edits._shapes)
        self._fits = fits

    def pack(self, lo: ArrayLike, hi: ArrayLike, cell_m: float) -> Array:
        ends = [fit.apply(pair) for fit, pair in zip(self._fits, np.array([lo, hi]).T, strict=True)]
        low, high = np.transpose(ends)
        table = super().pack(low, high, cell_m)
        if table is not EMPTY_TABLE:
            table[layout.IS_FITTED : HEADER] = True, *np.ravel(self._fits)
        return table


def addresses(table: Array) -> tuple[int, ...]:
    """Return the kernel's address and then a pointer to the table, or zeros for `EMPTY_TABLE`."""
    return (0, *NULL) if table is EMPTY_TABLE else (APPLY_EDITS.address, *pointer_to(table))


def _full_table(shapes: Array, cell_m: float) -> Array:
    """Build the rows for all edits at one cell size. An extra column of NaN serves as padding."""
    table = np.empty((TABLE_ROWS, shapes.shape[1]))
    table[layout.FILLS :] = shapes
    a, b = table[layout.A : layout.B], table[layout.B : layout.RADIUS]
    radii, is_box = table[layout.RADIUS], table[layout.IS_BOX]
    table[layout.IS_SPHERE] = (a == b).all(axis=0) & (is_box == 0)
    thickness = np.where(is_box, np.abs(b - a).min(axis=0) / 2, radii)
    table[REACH] = np.minimum(REACH_CELLS * cell_m, REACH_RADII * thickness)
    margin = (radii + table[REACH]) * (1 + 1e-6)
    lo, hi = np.minimum(a, b) - margin, np.maximum(a, b) + margin
    table[LO:HI], table[HI:REACH] = lo, hi
    if cell_m:
        table = table.compress((np.ceil(lo / cell_m) <= hi / cell_m).all(axis=0), axis=1)
    return np.hstack([table, np.full((TABLE_ROWS, 1), np.nan)])


def _edits_in_strip(
    table_for: Callable[[float], Array], cell_m: float, x0: float, x1: float
) -> tuple[NDArray[np.intp], Array]:
    """Find the edits that reach between two x, and their minimum y and z and maximum y and z."""
    table = table_for(cell_m)
    indices = np.flatnonzero((table[LO] <= x1) & (table[HI] >= x0))
    return indices, np.array([table[row][indices] for row in (LO + 1, LO + 2, HI + 1, HI + 2)])


NO_EDITS = EditList()
