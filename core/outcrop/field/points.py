"""Evaluate a tape at scattered points, from any thread."""

import reprlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.errors import InputError
from outcrop.field import custom
from outcrop.field.edits import NO_EDITS, NOTHING, EditList
from outcrop.field.machine import (
    MACHINE,
    MAX_BOUND_ROWS,
    bind_point_registers,
    column_code,
    machine_of,
    register,
    result,
    run,
    set_cell_size,
    volume_code,
)
from outcrop.field.operation import BOUNDS, VALUES
from outcrop.field.tape import Tape
from outcrop.jit import kernel
from outcrop.lanes import WIDTH
from outcrop.structs import struct_at


def evaluate(
    tape: Tape, points: ArrayLike, cell_m: float, edits: EditList = NO_EDITS
) -> NDArray[np.float64]:
    """The values at (..., 3) points."""
    checked = _checked(points)
    return _run(tape, checked.reshape(-1, 1, 3), cell_m, edits).reshape(checked.shape[:-1])


def bound(
    tape: Tape, lo: ArrayLike, hi: ArrayLike, cell_m: float, edits: EditList = NO_EDITS
) -> NDArray[np.float64]:
    """For each of N boxes, two numbers between which the field stays; NaN if none are known."""
    return _run(
        tape, np.stack([_checked(lo), _checked(hi)], axis=-2).reshape(-1, 2, 3), cell_m, edits
    )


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


def _run(
    tape: Tape, places: NDArray[np.float64], cell_m: float, edits: EditList
) -> NDArray[np.float64]:
    machine, values, packed = machine_of(tape), np.empty(places.shape[:2]), NOTHING
    if edits and len(places):
        packed = edits.packed(places.min(axis=(0, 1)), places.max(axis=(0, 1)), cell_m)
    machine.set_edits(packed)
    _run_batches(machine.address, places, float(cell_m), values)
    custom.raise_failure()
    return values


@kernel
def _run_batches(
    address: int, places: NDArray[np.float64], cell_m: float, values: NDArray[np.float64]
) -> None:
    """Each place is one point, or the two corners of a box."""
    machine, (total, ends) = struct_at(address, MACHINE, 0), values.shape
    batch = machine.capacity if ends == 1 else MAX_BOUND_ROWS * WIDTH
    form = VALUES if ends == 1 else BOUNDS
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
        run(machine, column_code(machine), rows, form)
        run(machine, volume_code(machine, 0), rows, form)
        for end in range(ends):
            for i in range(count):
                values[start + i, end] = result(machine)[
                    (i // WIDTH * ends + end) * WIDTH + i % WIDTH
                ]
