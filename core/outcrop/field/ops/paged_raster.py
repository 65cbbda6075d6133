"""A raster too large for memory, or endless, whose pages come on demand from a `PageSource`.

The operands are a column and a row of level 0, and the spacing of the queries in those units,
which selects a mipmap level. A sample of level n covers 2ⁿ x 2ⁿ samples of level 0.

Each point belongs to one page, and a page depends only on its key. So values and bounds have the
same bits in any order, on any thread, and whatever has been evicted. A page is a `Raster` with an
apron, and is interpolated and bounded as one.

Pages live in an LRU cache that all threads share. In front of it, each interpreter has a small
direct-mapped page table that only its own thread uses. A hit there needs no lock and no GIL. A
miss calls back into Python, and the table keeps the page alive until another takes its entry.
"""

import ctypes
import threading
import weakref
from collections import OrderedDict
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from outcrop.field.operation import Interval, Operation
from outcrop.field.ops import custom
from outcrop.field.ops.raster import Floats, Raster, surface, surface_bound
from outcrop.jit import inline, kernel_function
from outcrop.jit.pointers import Doubles, call, pointer_cast, pointer_to
from outcrop.jit.simd import (
    Simd,
    bitmask,
    cast,
    extract,
    floor,
    lowest_bit,
    maximum,
    minimum,
    select,
)
from outcrop.jit.structs import Struct

PAGE_SIDE = 256  # In samples, without the apron.
CACHE_BYTES = 256 << 20  # For each raster.

_APRON_BEFORE, _APRON_AFTER = 1, 2  # The samples that cubic interpolation reads beyond a page.
_TABLE_SIDE = 4  # A page table holds any block of this many pages on each side.
_MAX_COORDINATE = 2.0**40
_MAX_VALUE = 1e39  # Beyond any interpolation of float32 samples.


class Window(NamedTuple):
    """A rectangle of samples. `bottom` and `right` are excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int) -> "Window":
        top, left, bottom, right = self
        return Window(top - margin, left - margin, bottom + margin, right + margin)

    def intersection(self, other: "Window") -> "Window":
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def relative_to(self, outer: "Window") -> "Window":
        top, left, bottom, right = self
        return Window(top - outer.top, left - outer.left, bottom - outer.top, right - outer.left)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


class PageSource(Protocol):
    """Makes the samples of a paged raster. It must be picklable, and any thread may call it."""

    identity: str  # Equal only for sources whose samples are equal.
    level_count: int

    def samples(self, level: int, window: Window) -> Floats:
        """Return finite samples that depend only on their level and position.

        The window may lie anywhere. A source may evaluate fields, and read its coarser levels.
        """


class PagedRaster:
    """The cache of one source's pages. Any thread may call it."""

    def __init__(self, source: PageSource) -> None:
        self.source = source
        digest = xxhash.xxh3_128_intdigest(source.identity.encode())
        # A tape hashes only the view, so that its identity leaves out this object's address.
        self.header = np.array([digest >> 76, digest % 2**52, id(self)], np.float64)[:2]
        self._pages: OrderedDict[tuple[int, int, int], Future[Raster]] = OrderedDict()
        self._lock = threading.Lock()
        _RASTERS[id(self)] = self

    def page(self, level: int, row: int, column: int) -> Raster:
        """Return a page. One thread makes it, and any others that need it wait."""
        key, ours = (level, row, column), Future[Raster]()
        with self._lock:
            future = self._pages.setdefault(key, ours)
            self._pages.move_to_end(key)
        if future is not ours:
            return self.page(*key) if future.exception() else future.result()
        try:
            page = Raster(self.source.samples(level, _window_of(row, column)))
        except BaseException as error:
            with self._lock:
                self._pages.pop(key, None)
            ours.set_exception(error)
            raise
        ours.set_result(page)
        with self._lock:
            while len(self._pages) * page.memory.nbytes > CACHE_BYTES:
                self._pages.popitem(last=False)
        return page

    def __reduce__(self) -> tuple[Any, ...]:
        return PagedRaster, (self.source,)


def _window_of(row: int, column: int) -> Window:
    top, left = row * PAGE_SIDE - _APRON_BEFORE, column * PAGE_SIDE - _APRON_BEFORE
    side = _APRON_BEFORE + PAGE_SIDE + _APRON_AFTER
    return Window(top, left, top + side, left + side)


class _Entry(Struct):
    """One entry of a page table. Each repeats the first three fields."""

    on_miss: int  # The address of a C function that takes `table`, an entry's index and a key.
    table: int
    level_count: int
    scale: int  # The key: 2 to the power of the level (0 in an empty entry), row and column.
    row: int
    column: int
    page: Doubles


class _PageTable(np.ndarray[Any, Any]):
    """An array of `_Entry` that owns the pages that it points to."""

    raster: PagedRaster
    pages: list[Raster | None]


def _on_miss(table_id: int, index: int, scale: int, row: int, column: int) -> None:
    """Fill an entry. After a failure it stays empty, and the kernel's caller raises the error."""
    table = _TABLES[table_id]
    try:
        page = table.pages[index] = table.raster.page(scale.bit_length() - 1, row, column)
        table["page"][index] = pointer_to(page.memory)
        table["row"][index], table["column"][index], table["scale"][index] = row, column, scale
    except BaseException as failure:
        custom.store_failure(failure)


_ON_MISS = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 5)(_on_miss)
_RASTERS: weakref.WeakValueDictionary[int, PagedRaster] = weakref.WeakValueDictionary()
_TABLES: weakref.WeakValueDictionary[int, _PageTable] = weakref.WeakValueDictionary()


@kernel_function
def _find_page(data: Doubles, scale: int, row: int, column: int) -> _Entry:
    index = (row & _TABLE_SIDE - 1) * _TABLE_SIDE + (column & _TABLE_SIDE - 1)
    entry = pointer_cast(data, _Entry)[index]
    if entry.scale != scale or entry.row != row or entry.column != column:
        entry.scale = 0
        call(entry.on_miss, entry.table, index, scale, row, column)
    return entry


@inline
def _scale_for(spacing: Simd, data: Doubles) -> Simd:
    """Return the sample spacing of the coarsest level that is as fine as the queries."""
    scale = cast(1, np.float64)
    for _ in range(pointer_cast(data, _Entry)[0].level_count - 1):
        scale = select(spacing >= scale * 2, scale * 2, scale)
    return scale


@inline
def _at_scale(coordinate: Simd, scale: Simd) -> Simd:
    """Convert a coordinate to a level. NaN becomes a number, so that it names a page."""
    inside = minimum(maximum(coordinate, -_MAX_COORDINATE), _MAX_COORDINATE)
    return (inside - (scale - 1) * 0.5) / scale


@inline
def _in_page(coordinate: Simd, page: Simd) -> Simd:
    return minimum(maximum(coordinate - page * PAGE_SIDE, 0), PAGE_SIDE) + _APRON_BEFORE


@inline
def _next_page(
    data: Doubles, lanes: int, scale: Simd, row: Simd, column: Simd
) -> tuple[_Entry, Simd]:
    """Find the page of the first of some lanes, and the mask of all lanes that share it."""
    lane = lowest_bit(lanes)
    s, r, c = extract(scale, lane), extract(row, lane), extract(column, lane)
    return _find_page(data, int(s), int(r), int(c)), (scale == s) & (row == r) & (column == c)


def _paged_surface(u: Simd, v: Simd, spacing: Simd, data: Doubles) -> Simd:
    scale = _scale_for(spacing, data)
    x, y = _at_scale(u, scale), _at_scale(v, scale)
    column, row = floor(x / PAGE_SIDE), floor(y / PAGE_SIDE)
    x, y = _in_page(x, column), _in_page(y, row)
    values, lanes = cast(0, np.float64), bitmask(u * 0 + v * 0 == 0)
    while lanes:
        entry, shared = _next_page(data, lanes, scale, row, column)
        if entry.scale:
            values = select(shared, surface(x, y, x, entry.page), values)
        lanes &= ~bitmask(shared)
    return values + (u * 0 + v * 0)


def _paged_bound(u: Interval, v: Interval, spacing: Interval, data: Doubles) -> Interval:
    """Join the bounds of up to 2 x 2 pages. A larger box gets the widest bound, and reads none."""
    scale = _scale_for(spacing.lo, data)
    x0, x1 = _at_scale(u.lo, scale), _at_scale(u.hi, scale)
    y0, y1 = _at_scale(v.lo, scale), _at_scale(v.hi, scale)
    left, right = floor(x0 / PAGE_SIDE), floor(x1 / PAGE_SIDE)
    top, bottom = floor(y0 / PAGE_SIDE), floor(y1 / PAGE_SIDE)
    fits = (right - left < 2) & (bottom - top < 2) & (_scale_for(spacing.hi, data) == scale)
    fits &= (u.hi - u.lo) * 0 + (v.hi - v.lo) * 0 == 0
    lo = select(fits, cast(_MAX_VALUE, np.float64), -_MAX_VALUE)
    hi = -lo
    for corner in range(4):
        column, row = left + (corner & 1), top + (corner >> 1)
        x = Interval(_in_page(x0, column), _in_page(x1, column))
        y = Interval(_in_page(y0, row), _in_page(y1, row))
        touched = fits & (column <= right) & (row <= bottom)
        lanes = bitmask(touched)
        while lanes:
            entry, shared = _next_page(data, lanes, scale, row, column)
            if entry.scale:
                part = surface_bound(x, y, x, entry.page)
                lo = select(shared & touched, minimum(lo, part.lo), lo)
                hi = select(shared & touched, maximum(hi, part.hi), hi)
            lanes &= ~bitmask(shared)
    return Interval(minimum(lo, hi), maximum(lo, hi))  # They are crossed after a failure.


class _PagedOperation(Operation):
    def thread_data(self, data: NDArray[np.float64]) -> NDArray[Any]:
        table = np.zeros(_TABLE_SIDE**2, _Entry.dtype).view(_PageTable)
        table.raster = _RASTERS[int(super().thread_data(data)[-1])]
        table.pages = [None] * len(table)
        table["on_miss"] = ctypes.cast(_ON_MISS, ctypes.c_void_p).value
        table["table"], table["level_count"] = id(table), table.raster.source.level_count
        _TABLES[id(table)] = table
        return table

    def __reduce__(self) -> Any:
        return "PAGED_RASTER"  # Pickled as a global, so that unpickling imports this module.


# Its settings are a `PagedRaster`, and anything that should live as long as the field does.
PAGED_RASTER = _PagedOperation(
    "paged_raster",
    _paged_surface,
    _paged_bound,
    pack=lambda _, raster, *__: raster.header,
    expensive=True,
)
