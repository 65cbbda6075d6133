"""Evaluate a tape at scattered points, from any thread."""

import reprlib
import threading
import weakref

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.errors import InputError
from outcrop.field import custom
from outcrop.field.machine import (
    MAX_BOUND_ROWS,
    Machine,
    bind_point_registers,
    capacity,
    column_code,
    make_machine,
    register,
    result,
    run,
    set_cell_size,
    volume_code,
)
from outcrop.field.tape import Tape
from outcrop.jit import kernel
from outcrop.lanes import WIDTH

_IDLE: weakref.WeakKeyDictionary[Tape, list[Machine]] = weakref.WeakKeyDictionary()
_LOCK = threading.Lock()


def evaluate(tape: Tape, points: ArrayLike, cell_m: float) -> NDArray[np.float64]:
    """The values at (..., 3) points."""
    checked = _checked(points)
    return _run(tape, checked.reshape(-1, 1, 3), cell_m).reshape(checked.shape[:-1])


def bound(tape: Tape, lo: ArrayLike, hi: ArrayLike, cell_m: float) -> NDArray[np.float64]:
    """For each of N boxes, two numbers between which the field stays; NaN if none are known."""
    return _run(tape, np.stack([_checked(lo), _checked(hi)], axis=-2).reshape(-1, 2, 3), cell_m)


def _checked(points: ArrayLike) -> NDArray[np.float64]:
    try:
        array = np.array(points, np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"points must be numbers, not {reprlib.repr(points)}") from None
    if array.shape[-1:] != (3,):
        raise InputError(f"points must have the shape (N, 3), not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError("points must be finite")
    return array


def _run(tape: Tape, places: NDArray[np.float64], cell_m: float) -> NDArray[np.float64]:
    with _LOCK:
        idle = _IDLE.setdefault(tape, [])
        machine = idle.pop() if idle else None
    machine = machine or make_machine(tape)
    values = np.empty(places.shape[:2])
    _run_batches(machine, places, float(cell_m), values)
    idle.append(machine)
    custom.raise_failure()
    return values


@kernel
def _run_batches(
    machine: Machine, places: NDArray[np.float64], cell_m: float, values: NDArray[np.float64]
) -> None:
    """Each place is one point, or the two corners of a box."""
    total, ends = values.shape
    batch = capacity(machine) if ends == 1 else MAX_BOUND_ROWS * WIDTH
    set_cell_size(machine, cell_m)
    bind_point_registers(machine)
    for start in range(0, total, batch):
        count = min(batch, total - start)
        rows = (count + WIDTH - 1) // WIDTH
        for end in range(ends):
            for i in range(rows * WIDTH):
                at = (i // WIDTH * ends + end) * WIDTH + i % WIDTH
                for axis in range(3):
                    register(machine, axis)[at] = places[start + min(i, count - 1), end, axis]
        run(machine, column_code(machine), rows, ends == 2)
        run(machine, volume_code(machine, 0), rows, ends == 2)
        for end in range(ends):
            for i in range(count):
                values[start + i, end] = result(machine)[(i // WIDTH * ends + end) * WIDTH + i % WIDTH]
