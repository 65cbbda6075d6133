"""What an operation is: its value on lanes of points, and its bound on lanes of boxes.

Each one compiles on its own into a C function of one shape, which the interpreter calls by
address. So a new operation is written in one place, and no other kernel has to know of it.

A batch is some rows of sixteen lanes. A row of values is 16 doubles, and a row of bounds is 16
lower ends, then 16 upper ends. A bound that is NaN says nothing, not even that the value is finite.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from outcrop import jit
from outcrop.jit import inline
from outcrop.jit.simd import WIDTH, Lanes, Pointer, bits, load, store

# How an operand varies over its batch. What does not vary by row is stored, and computed, once.
UNIFORM, BY_ROW, BY_LANE, VARYING = 0, 1, 2, 3
# A call's `form` holds two such bits for each of the three operands, then one of these.
VALUES, BOUNDS = 0, 1 << 6

_DOUBLES = types.CPointer(types.float64)
# out, a, b, c, data, choices, form, rows
SIGNATURE = (*[_DOUBLES] * 5, types.CPointer(types.int64), types.int64, types.int64)


class Interval(NamedTuple):
    lo: Lanes
    hi: Lanes


class Operand(NamedTuple):
    memory: Pointer
    varies: int


@inline
def row_of(operand: Operand, row: int) -> Lanes:
    return load(operand.memory, (operand.varies & BY_ROW) * WIDTH * row)


@inline
def interval_of(operand: Operand, row: int) -> Interval:
    at = (operand.varies & BY_ROW) * 2 * WIDTH * row
    return Interval(load(operand.memory, at), load(operand.memory, at + WIDTH))


@inline
def store_interval(memory: Pointer, row: int, lo: Lanes, hi: Lanes) -> None:
    store(memory, 2 * WIDTH * row, lo)
    store(memory, 2 * WIDTH * row + WIDTH, hi)


def _as_given(seed: int, *settings: Any) -> ArrayLike:
    return settings


@inline
def _needs_both(a: Interval, b: Interval, c: Interval, data: Pointer) -> tuple[Lanes, Lanes]:
    never = a.lo < a.lo
    return never, never


@dataclass(frozen=True, eq=False)
class Operation:
    """One kind of step of a tape, on up to three operands. All its functions are `jit.inline`.

    `value(a, b, c, data)` works on lanes. An operation that gains from seeing its whole batch
    gives `batch(out, a, b, c, data, rows)` instead. `bound(a, b, c, data)` takes intervals and
    returns one that holds every value, rounding included. `choose`, on the same intervals, returns
    two masks: where the value is exactly operand a, and where it is exactly b.

    `pack(seed, *settings)` runs in Python, and makes the doubles that arrive as `data`.
    A `costly` operation that does not depend on z is worth keeping for a whole stack of tiles.
    """

    name: str
    value: Callable[..., Lanes] | None = None
    bound: Callable[..., Interval] | None = None
    batch: Callable[..., None] | None = None
    choose: Callable[..., tuple[Lanes, Lanes]] | None = None
    pack: Callable[..., ArrayLike] = _as_given
    costly: bool = False

    def __post_init__(self) -> None:
        OPERATIONS[self.name] = self
        if self.bound:
            function = _entry_point(self.value, self.batch, self.bound, self.choose or _needs_both)
            function.__qualname__ = f"operation_{self.name}"
            KERNELS[self] = jit.CFunction(function, SIGNATURE, self.bound.__module__)

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @functools.cached_property
    def address(self) -> int:
        """Loads the machine code, or compiles it the very first time."""
        return KERNELS[self].address if self.bound else 0


OPERATIONS: dict[str, Operation] = {}
KERNELS: dict[Operation, jit.CFunction] = {}  # Inputs, constants and `custom` have none.


def _named(name: str) -> Operation:
    importlib.import_module("outcrop._api")  # A new process has not met the operations yet.
    return OPERATIONS[name]


def _entry_point(value: Any, batch: Any, bound: Any, choose: Any) -> Callable[..., None]:
    batched = batch is not None

    def entry_point(
        out: Pointer,
        first: Pointer,
        second: Pointer,
        third: Pointer,
        data: Pointer,
        choices: Pointer,
        form: int,
        rows: int,
    ) -> None:
        a = Operand(first, form & VARYING)
        b = Operand(second, form >> 2 & VARYING)
        c = Operand(third, form >> 4 & VARYING)
        if form & BOUNDS:
            for row in range(rows):
                p, q, r = interval_of(a, row), interval_of(b, row), interval_of(c, row)
                lo, hi = bound(p, q, r, data)
                unknown = (p.lo * 0 + q.lo * 0) + (r.lo * 0 + (hi - lo) * 0)  # 0 or NaN.
                store_interval(out, row, lo + unknown, hi + unknown)
                only_a, only_b = choose(p, q, r, data)
                known = bits(unknown == 0)
                choices[row] = bits(only_a) & known | (bits(only_b) & known) << WIDTH
        elif batched:
            batch(out, a, b, c, data, rows)
        else:
            for row in range(rows):
                store(out, WIDTH * row, value(row_of(a, row), row_of(b, row), row_of(c, row), data))

    return entry_point


@inline
def widened(lo: Lanes, hi: Lanes) -> Interval:
    """Allow for the rounding of a function that is monotonic only in exact arithmetic."""
    margin = (abs(lo) + abs(hi)) * 1e-14 + np.float64(1e-300)
    return Interval(lo - margin, hi + margin)
