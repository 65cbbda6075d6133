"""The interpreter: runs any tape, a step at a time over a batch, on values or on bounds.

A machine belongs to one thread. Its caller binds the inputs, calls `run`, and reads `result`.
After a run on bounds, `prune` writes shorter code that gives the same values inside those boxes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.field.operation import BY_ROW, VARYING
from outcrop.field.ops import arithmetic
from outcrop.field.ops.custom import CUSTOM
from outcrop.field.tape import CELL_VALUE, FIRST_CONSTANT, Step, Tape
from outcrop.jit import inline, kernel, kernel_function
from outcrop.jit.simd import (
    WIDTH,
    Pointer,
    address_of,
    call,
    cast,
    lowest_bit,
    pointer,
    pointer_at,
    store,
)
from outcrop.jit.structs import Struct, struct_at

ROWS = 40  # Rows of values in a register: a few registers stay in the L1 cache.
PYTHON_ROWS = 1024  # The same where a batch has to pay for a call into Python.
MAX_BOUND_ROWS = ROWS // 2

# The first registers have fixed jobs: x, y, z, the result, then the columns.
RESULT_REGISTER, FIRST_COLUMN_REGISTER = 3, 4


def _integers(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names], align=True)


# A `pinned` instruction is an output: never pruned, and always written for every row.
INSTRUCTION = _integers("function", "data", "value", "a", "b", "c", "register", "pinned", "chooses")
# For each value: where it is and how it varies, then two notes that `prune` keeps on it. The
# last field is not about the value: it is a stack of free registers.
SLOT = _integers("address", "varies", "alias", "register", "free")
MACHINE = _integers(
    # Addresses.
    "steps",  # The column code, the volume code, and room for two pruned copies of that.
    "slots",
    "registers",
    "choices",  # For each instruction and row of bounds, the lanes where one operand decides.
    "columns",  # The value that each column is.
    "constants",  # The cell size, then the tape's; each a row of bounds.
    "edits_function",  # The caller sets these two, as `edits.addresses` gives them.
    "edits",
    # Sizes.
    "capacity",  # The points in a batch.
    "column_count",
    "column_length",
    "volume_length",
)


class Code(NamedTuple):
    """A run of a machine's instructions."""

    start: int
    end: int


class Machine:
    """Owns the memory of the MACHINE at `address`. The tape, which it points into, outlives it."""

    def __init__(self, tape: Tape) -> None:
        column, volume = _assemble(tape.column_steps), _assemble(tape.volume_steps)
        self.column_count = len(tape.columns)
        outputs = FIRST_COLUMN_REGISTER + np.arange(self.column_count)
        column["register"][column["pinned"] > 0] = outputs
        volume["register"][-1] = RESULT_REGISTER
        steps = np.concatenate([column, volume, volume, volume], dtype=INSTRUCTION)
        constants = aligned_doubles(1 + len(tape.constants), 2 * WIDTH)
        constants.T[:] = 0, *tape.constants
        slots = np.zeros(tape.value_count, SLOT)
        slots["alias"] = np.arange(len(slots))
        addresses = constants.ctypes.data + np.arange(len(constants)) * constants.strides[0]
        slots["address"][CELL_VALUE : FIRST_CONSTANT + len(tape.constants)] = addresses
        self._record, self._memory = np.zeros((), MACHINE), list[object]()
        self.address = self._record.ctypes.data
        choices = np.zeros((max(len(column), len(volume)), MAX_BOUND_ROWS), np.int64)
        columns = np.array(tape.columns, np.int64)
        self._own(steps=steps, slots=slots, choices=choices, columns=columns, constants=constants)
        capacity = (PYTHON_ROWS if tape.uses(CUSTOM) else ROWS) * WIDTH
        sizes = capacity, len(columns), len(column), len(volume)
        self._record[["capacity", "column_count", "column_length", "volume_length"]] = sizes
        _allocate_in_place(self.address)
        self._own(registers=aligned_doubles(int(steps["register"].max()) + 1, capacity))

    def _own(self, **arrays: NDArray[np.generic]) -> None:
        for name, array in arrays.items():
            self._record[name] = array.ctypes.data
            self._memory.append(array)


def machine_of(tape: Tape) -> Machine:
    """The calling thread's."""
    try:
        machine: Machine = tape.per_thread.machine
    except AttributeError:
        machine = tape.per_thread.machine = Machine(tape)
    return machine


def aligned_doubles(count: int, length: int) -> NDArray[np.float64]:
    """A (count, length) array that starts on a cache line."""
    memory = np.empty(count * length + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + count * length].reshape(count, length)


def _assemble(steps: list[Step]) -> NDArray[np.void]:
    rows = [
        (
            step.operation.address,
            step.data.ctypes.data,
            step.value,
            *(*step.operands, CELL_VALUE, CELL_VALUE)[:3],
            -1,
            step.operation is arithmetic.KEEP,
            step.operation.choose is not None,
        )
        for step in steps
    ]
    return np.array(rows, INSTRUCTION)


@kernel
def _allocate_in_place(address: int) -> None:
    machine = struct_at(address, MACHINE, 0)
    for code in (column_code(machine), volume_code(machine, 0)):
        _allocate(machine, code, code.end)


@inline
def column_code(machine: Struct) -> Code:
    return Code(0, machine.column_length)


@inline
def volume_code(machine: Struct, copy: int) -> Code:
    """Copy 0 is the whole code, and 1 and 2 are room for `prune`."""
    start = machine.column_length + copy * machine.volume_length
    return Code(start, start + machine.volume_length)


@inline
def register(machine: Struct, index: int) -> Pointer:
    return pointer(pointer_at(machine.registers, np.float64), index * machine.capacity)


@inline
def result(machine: Struct) -> Pointer:
    return register(machine, RESULT_REGISTER)


@inline
def column_value(machine: Struct, column: int) -> int:
    return int(pointer_at(machine.columns, np.int64)[column])


@inline
def _slot(machine: Struct, value: int) -> Struct:
    return struct_at(machine.slots, SLOT, value)


@inline
def bind(machine: Struct, value: int, memory: Pointer, varies: int) -> None:
    slot = _slot(machine, value)
    slot.address, slot.varies = address_of(memory, 0), varies


@inline
def bind_point_registers(machine: Struct) -> None:
    """Take x, y and z from registers 0, 1 and 2."""
    for axis in range(3):
        bind(machine, axis, register(machine, axis), VARYING)


@inline
def set_cell_size(machine: Struct, cell_m: float) -> None:
    store(pointer_at(machine.constants, np.float64), 0, cast(cell_m, np.float64))
    store(pointer_at(machine.constants, np.float64), WIDTH, cast(cell_m, np.float64))


@kernel_function
def run(machine: Struct, code: Code, rows: int, form: int) -> None:
    """`form` is VALUES or BOUNDS. Volume code ends with the edits."""
    choices = pointer_at(machine.choices, np.int64)
    for i in range(code.start, code.end):
        step = struct_at(machine.steps, INSTRUCTION, i)
        a, b, c = _slot(machine, step.a), _slot(machine, step.b), _slot(machine, step.c)
        varies = a.varies | b.varies | c.varies | step.pinned * BY_ROW
        out, needed = register(machine, step.register), rows if varies & BY_ROW else 1
        forms = a.varies | b.varies << 2 | c.varies << 4 | form
        call(step.function, out, a.address, b.address, c.address, step.data, choices, forms, needed)
        bind(machine, step.value, out, varies)
        if form and step.chooses:
            for row in range(needed, rows):
                choices[row] = choices[0]
        choices = pointer(choices, MAX_BOUND_ROWS)
    if machine.edits_function and code.end > machine.column_length:
        x, y, z, out = _slot(machine, 0), _slot(machine, 1), _slot(machine, 2), result(machine)
        forms, function = x.varies | y.varies << 2 | z.varies << 4 | form, machine.edits_function
        call(function, out, x.address, y.address, z.address, machine.edits, choices, forms, rows)


@kernel_function
def prune(machine: Struct, code: Code, room: Code, lane: int, rows: int) -> Code:
    """Drop the branches of `code` that are dead in one lane of some rows (a mask) of its last run.

    Returns the end of `room`. It needs no more registers than `code`: a dropped step only hands
    its own register's lifetime to the operand that stands in for it.
    """
    choices, dropped = pointer_at(machine.choices, np.int64), False
    for i in range(code.start, code.end):
        step = struct_at(machine.steps, INSTRUCTION, i)
        alias = step.value
        if step.chooses:
            choice, left = -1, rows
            while left:
                choice, left = choice & choices[lowest_bit(left)], left & left - 1
            if choice >> lane & (1 << WIDTH | 1):
                alias = _slot(machine, step.a if choice >> lane & 1 else step.b).alias
                dropped = True
        _slot(machine, step.value).alias = alias
        choices = pointer(choices, MAX_BOUND_ROWS)
    return Code(_allocate(machine, code, room.end), room.end) if dropped else code


@kernel_function
def _allocate(machine: Struct, code: Code, start: int) -> int:
    """Copy the live steps backward from `start`, and give them registers on the way.

    Operands get theirs before the step's own is freed, so no step writes over what it reads.
    """
    for i in range(code.start, code.end):
        step = struct_at(machine.steps, INSTRUCTION, i)
        _slot(machine, step.value).register = step.register if step.pinned else -1
    fresh, free_count = FIRST_COLUMN_REGISTER + machine.column_count, 0
    for i in range(code.end - 1, code.start - 1, -1):
        old = struct_at(machine.steps, INSTRUCTION, i)
        own = _slot(machine, old.value).register
        if own < 0:
            continue
        start -= 1
        step = struct_at(machine.steps, INSTRUCTION, start)
        step.function, step.data, step.value = old.function, old.data, old.value
        step.register, step.pinned, step.chooses = own, old.pinned, old.chooses
        step.a, step.b = _slot(machine, old.a).alias, _slot(machine, old.b).alias
        step.c = _slot(machine, old.c).alias
        for value in (step.a, step.b, step.c):
            operand = _slot(machine, value)
            if operand.register < 0 and free_count:
                free_count -= 1
                operand.register = _slot(machine, free_count).free
            elif operand.register < 0:
                operand.register, fresh = fresh, fresh + 1
        if not step.pinned:
            _slot(machine, free_count).free = own
            free_count += 1
    return start
