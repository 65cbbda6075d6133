"""Evaluate a tape at scattered points, from any thread."""

import reprlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.base.errors import InputError
from outcrop.field.edits import NO_EDITS, NOTHING, EditList, addresses
from outcrop.field.interpreter import (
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
from outcrop.field.ops import custom
from outcrop.field.tape import Tape
from outcrop.jit import Array2, Array3, inline, kernel, kernel_function
from outcrop.jit.simd import WIDTH, Pointer, bits, cast, copy, load, load_triples, pointer, store
from outcrop.jit.structs import Struct, struct_at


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
        array = np.require(points, np.float64, ["C", "A", "W", "E"])  # One type for the kernel.
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"points must be numbers, not {reprlib.repr(points)}") from None
    if array.shape[-1:] != (3,):
        raise InputError(f"points must have the shape (N, 3), not {array.shape}")
    return array


def _run(
    tape: Tape, places: NDArray[np.float64], cell_m: float, edits: EditList
) -> NDArray[np.float64]:
    values, packed = np.empty((len(places), places.shape[1])), NOTHING
    if edits and len(places):
        packed = edits.packed(places.min(axis=(0, 1)), places.max(axis=(0, 1)), cell_m)
    machine = machine_of(tape).address
    finite = _run_batches(machine, places, float(cell_m), addresses(packed), values)
    custom.raise_failure()
    if not finite:
        raise InputError("points must be finite")
    return values


@kernel
def _run_batches(
    address: int,
    places: Array3[np.float64],
    cell_m: float,
    edits: tuple[int, int],
    values: Array2[np.float64],
) -> bool:
    """Each place is one point, or the two corners of a box. Stops at one that is not finite."""
    machine, (total, ends) = struct_at(address, MACHINE, 0), values.shape
    batch = machine.capacity if ends == 1 else MAX_BOUND_ROWS * WIDTH
    form = VALUES if ends == 1 else BOUNDS
    machine.edits_function, machine.edits = edits
    set_cell_size(machine, cell_m)
    bind_point_registers(machine)
    for start in range(0, total, batch):
        count = min(batch, total - start)
        rows = (count + WIDTH - 1) // WIDTH
        if not _take_places(machine, pointer(places, 3 * ends * start), count, ends):
            return False
        run(machine, column_code(machine), rows, form)
        run(machine, volume_code(machine, 0), rows, form)
        if ends == 1:
            copy(pointer(values, start), result(machine), count)
        for i in range(2 * count if ends == 2 else 0):
            values[start + i // 2, i % 2] = result(machine)[_in_bounds(i // 2, i % 2)]
    return True


@kernel_function
def _take_places(machine: Struct, places: Pointer, count: int, ends: int) -> bool:
    """Part x, y and z into their registers, and fill the last row with the last place."""
    xs, ys, zs = register(machine, 0), register(machine, 1), register(machine, 2)
    whole = count // WIDTH * WIDTH if ends == 1 else 0
    for at in range(0, whole, WIDTH):
        x, y, z = load_triples(places, 3 * at)
        store(xs, at, x)
        store(ys, at, y)
        store(zs, at, z)
    padded = (count + WIDTH - 1) // WIDTH * WIDTH
    for i in range(whole, padded):
        for end in range(ends):
            at = i if ends == 1 else _in_bounds(i, end)
            place = pointer(places, 3 * (min(i, count - 1) * ends + end))
            xs[at], ys[at], zs[at] = place[0], place[1], place[2]
    zeros = cast(0, np.float64)
    for at in range(0, padded * ends, WIDTH):
        zeros += (load(xs, at) + load(ys, at) + load(zs, at)) * 0
    return bool(bits(zeros == 0) == (1 << WIDTH) - 1)


@inline
def _in_bounds(i: int, end: int) -> int:
    return (i // WIDTH * 2 + end) * WIDTH + i % WIDTH
