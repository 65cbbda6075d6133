"""Columns: the parts of a field that do not depend on z, computed once for a stack of tiles.

Their exact range over a patch is the tightest bound there is, so each page keeps that too.
"""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from outcrop.field.interpreter import (
    FIRST_COLUMN_REGISTER,
    bind,
    column_code,
    column_value,
    register,
    run,
)
from outcrop.field.operation import BY_LANE, VALUES, VARYING, store_interval
from outcrop.field.tape import X_VALUE, Y_VALUE
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    SIDE,
    WIDTH,
    Pointer,
    bits,
    cast,
    greater,
    least,
    lesser,
    load,
    most,
    pointer,
    store,
)
from outcrop.jit.structs import Struct
from outcrop.meshing.workspace import (
    COLUMNS,
    GROUPS,
    PAGE,
    PATCH_RANGES,
    PATCHES,
    PATCHES_ACROSS,
    WHOLE_RANGE,
    Site,
    Work,
)

Pages = NDArray[np.float64]  # (the tape's columns, PAGE)
StackKey = tuple[int, int, int]

CACHE_BYTES = 48 << 20

_LANE_X = (np.arange(WIDTH) % SIDE).astype(np.float64)
_LANE_Y = (np.arange(WIDTH) // SIDE).astype(np.float64)


class ColumnCache:
    """The pages of the stacks used last, shared by all workers.

    Nobody waits for a page: two workers that miss at once both compute it, to the same bits.
    """

    def __init__(self) -> None:
        self._pages: OrderedDict[StackKey, Pages] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: StackKey) -> Pages | None:
        with self._lock:
            if key in self._pages:
                self._pages.move_to_end(key)
            return self._pages.get(key)

    def put(self, key: StackKey, pages: Pages) -> bool:
        """Returns whether another worker got there first."""
        with self._lock:
            twice = self._pages.setdefault(key, pages) is not pages
            while len(self._pages) * max(pages.nbytes, 1024) > CACHE_BYTES:
                self._pages.popitem(last=False)
            return twice


@kernel_function
def place_columns(work: Work, site: Site) -> None:
    """Fill the pages of x and y."""
    xs, ys = work.places, pointer(work.places, PAGE)
    for patch in range(PATCHES):
        east = site.x + patch % PATCHES_ACROSS * SIDE
        north = site.y + patch // PATCHES_ACROSS * SIDE
        store(xs, patch * WIDTH, (load(_LANE_X, 0) + east) * site.cell_m)
        store(ys, patch * WIDTH, (load(_LANE_Y, 0) + north) * site.cell_m)
    for page in (xs, ys):  # Coordinates only rise, so their ranges need no search.
        for patch in range(GROUPS * WIDTH):
            first, at = min(patch, PATCHES - 1) * WIDTH, _range_of(patch)
            page[at], page[at + WIDTH] = page[first], page[first + WIDTH - 1]
        lo, hi = cast(page[0], np.float64), cast(page[COLUMNS - 1], np.float64)
        store_interval(pointer(page, WHOLE_RANGE), 0, lo, hi)


@kernel_function
def compute_columns(machine: Struct, work: Work, pages: Pointer) -> None:
    for start in range(0, COLUMNS, machine.capacity):
        rows = min(machine.capacity, COLUMNS - start) // WIDTH
        bind(machine, X_VALUE, pointer(work.places, start), VARYING)
        bind(machine, Y_VALUE, pointer(work.places, PAGE + start), VARYING)
        run(machine, column_code(machine), rows, VALUES)
        for i in range(machine.column_count):
            found = register(machine, FIRST_COLUMN_REGISTER + i)
            for at in range(0, rows * WIDTH, WIDTH):
                store(pages, i * PAGE + start + at, load(found, at))
    for i in range(machine.column_count):
        _find_ranges(pointer(pages, i * PAGE))


@inline
def bind_pages(machine: Struct, work: Work, pages: Pointer, at: int) -> None:
    """Give the volume code its x, y and columns from one row of the pages."""
    bind(machine, X_VALUE, pointer(work.places, at), BY_LANE)
    bind(machine, Y_VALUE, pointer(work.places, PAGE + at), BY_LANE)
    for i in range(machine.column_count):
        bind(machine, column_value(machine, i), pointer(pages, i * PAGE + at), BY_LANE)


@inline
def _range_of(patch: int) -> int:
    return PATCH_RANGES + patch // WIDTH * 2 * WIDTH + patch % WIDTH


@inline
def _find_ranges(page: Pointer) -> None:
    lo = hi = load(page, 0)
    for patch in range(GROUPS * WIDTH):
        values, at = load(page, min(patch, PATCHES - 1) * WIDTH), _range_of(patch)
        unknown = np.nan if bits(~(abs(values) < np.inf)) else 0.0
        page[at], page[at + WIDTH] = least(values) + unknown, most(values) + unknown
        lo, hi = lesser(lo, values), greater(hi, values)
    unknown = 0.0
    for patch in range(PATCHES):
        unknown += page[_range_of(patch)] * 0
    whole_lo, whole_hi = cast(least(lo) + unknown, np.float64), cast(most(hi) + unknown, np.float64)
    store_interval(pointer(page, WHOLE_RANGE), 0, whole_lo, whole_hi)
