"""Compute and cache the 2D (z-independent) parts of a field, once for a whole stack of tiles.

Each such value gets a page (see `workspace`). The page also stores the value's exact range over
each patch, which is the tightest possible interval for the proofs.
"""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from outcrop.field import interpreter
from outcrop.field.interpreter import FIRST_COLUMN_REGISTER, InterpreterState, bind, register, run
from outcrop.field.operation import BY_LANE, VALUES, VARYING, interval_index, store_interval
from outcrop.field.steps import X_VALUE, Y_VALUE
from outcrop.jit import inline, kernel_function, simd
from outcrop.jit.pointers import Doubles, pointer, subarray
from outcrop.jit.simd import SIDE, WIDTH, cast, load, reduce_max, reduce_min, store
from outcrop.meshing import workspace
from outcrop.meshing.workspace import COLUMNS, GROUPS, PAGE, PATCHES, GridOrigin, Workspace

Pages = NDArray[np.float64]  # One row of length PAGE for each of the tape's columns.
StackKey = tuple[int, int, int]

CACHE_BYTES = 48 << 20

_LANE_X = (np.arange(WIDTH) % SIDE).astype(np.float64)
_LANE_Y = (np.arange(WIDTH) // SIDE).astype(np.float64)


class ColumnCache:
    """An LRU cache of each stack's pages, shared by all workers.

    No worker waits for a page. Two that miss at once both compute it, with identical results.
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
        """Return whether another worker had already stored these pages."""
        with self._lock:
            is_duplicate = self._pages.setdefault(key, pages) is not pages
            while len(self._pages) * max(pages.nbytes, 1024) > CACHE_BYTES:
                self._pages.popitem(last=False)
            return is_duplicate


@kernel_function
def fill_xy_pages(work: Workspace, origin: GridOrigin) -> None:
    xs, ys = subarray(work.xy_pages, 0, PAGE), subarray(work.xy_pages, PAGE, PAGE)
    for patch in range(PATCHES):
        x = origin.x + patch % workspace.PATCHES_ACROSS * SIDE
        y = origin.y + patch // workspace.PATCHES_ACROSS * SIDE
        store(xs, patch * WIDTH, (load(_LANE_X, 0) + x) * origin.cell_m)
        store(ys, patch * WIDTH, (load(_LANE_Y, 0) + y) * origin.cell_m)
    for page in (xs, ys):  # Coordinates only increase, so a range is just the first and last.
        for patch in range(GROUPS * WIDTH):
            first, at = min(patch, PATCHES - 1) * WIDTH, _patch_range(patch)
            page[at], page[at + WIDTH] = page[first], page[first + WIDTH - 1]
        _store_whole_range(page, page[0], page[COLUMNS - 1])


@kernel_function
def compute_pages(vm: InterpreterState, work: Workspace, pages: Doubles) -> None:
    for start in range(0, COLUMNS, vm.capacity):
        rows = min(vm.capacity, COLUMNS - start) // WIDTH
        bind(vm, X_VALUE, pointer(work.xy_pages, start), VARYING)
        bind(vm, Y_VALUE, pointer(work.xy_pages, PAGE + start), VARYING)
        run(vm, interpreter.column_program(vm), rows, VALUES)
        for i in range(vm.column_count):
            values = register(vm, FIRST_COLUMN_REGISTER + i)
            for at in range(0, rows * WIDTH, WIDTH):
                store(pages, i * PAGE + start + at, load(values, at))
    for i in range(vm.column_count):
        _compute_ranges(subarray(pages, i * PAGE, PAGE))


@inline
def bind_pages(vm: InterpreterState, work: Workspace, pages: Doubles, at: int) -> None:
    """Bind the volume program's x, y and columns to one row of the pages."""
    bind(vm, X_VALUE, pointer(work.xy_pages, at), BY_LANE)
    bind(vm, Y_VALUE, pointer(work.xy_pages, PAGE + at), BY_LANE)
    for i in range(vm.column_count):
        bind(vm, vm.columns[i], pointer(pages, i * PAGE + at), BY_LANE)


@inline
def _compute_ranges(page: Doubles) -> None:
    """A range is NaN if any value in it is not finite."""
    lo = hi = load(page, 0)
    for patch in range(GROUPS * WIDTH):
        values, at = load(page, min(patch, PATCHES - 1) * WIDTH), _patch_range(patch)
        unknown = np.nan if simd.bitmask(~(abs(values) < np.inf)) else 0.0
        page[at], page[at + WIDTH] = reduce_min(values) + unknown, reduce_max(values) + unknown
        lo, hi = simd.minimum(lo, values), simd.maximum(hi, values)
    unknown = 0.0
    for patch in range(PATCHES):
        unknown += page[_patch_range(patch)] * 0
    _store_whole_range(page, reduce_min(lo) + unknown, reduce_max(hi) + unknown)


@inline
def _patch_range(patch: int) -> int:
    return workspace.PATCH_RANGES + interval_index(patch, 0)


@inline
def _store_whole_range(page: Doubles, lo: float, hi: float) -> None:
    row = pointer(page, workspace.WHOLE_RANGE)
    store_interval(row, 0, cast(lo, np.float64), cast(hi, np.float64))
