"""The interpreter: runs any tape, a step at a time over a batch, on values or on bounds.

A machine belongs to one thread. Its caller binds the inputs, calls `run`, and reads `result`.
After a run on bounds, `prune` writes shorter code that gives the same values inside those boxes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.field import arithmetic
from outcrop.field.custom import CUSTOM
from outcrop.field.operation import BOUNDS, BY_ROW, VARYING
from outcrop.field.tape import CELL_VALUE, FIRST_CONSTANT, Step, Tape
from outcrop.jit import inline, kernel, routine
from outcrop.lanes import WIDTH, Pointer, address_of, call, cast, pointer, pointer_at, store

ROWS = 40  # Rows of values in a register: a few registers stay in the L1 cache.
PYTHON_ROWS = 1024  # The same where a batch has to pay for a call into Python.
MAX_BOUND_ROWS = ROWS // 2

# The first registers have fixed jobs: x, y, z, the result, then the columns.
RESULT_REGISTER, FIRST_COLUMN_REGISTER = 3, 4

INSTRUCTION = np.dtype(
    [
        ("function", np.int64),
        ("data", np.int64),
        *[(name, np.int32) for name in ("value", "a", "b", "c", "register")],
        ("pinned", np.bool_),  # An output: never pruned, and always written for every row.
        ("chooses", np.bool_),
    ],
    align=True,
)
# For each value: where it is and how it varies, then two notes that `prune` keeps on it. The
# last field is not about the value: it is a stack of free registers.
SLOT = np.dtype([(name, np.int64) for name in ("address", "varies", "alias", "register", "free")])

Code = NDArray[np.void]


class Machine(NamedTuple):
    code: Code  # The column code, the volume code, and room for two pruned copies of that.
    slots: NDArray[np.void]
    registers: NDArray[np.float64]  # (count, rows * WIDTH)
    choices: NDArray[np.int64]  # (instructions, MAX_BOUND_ROWS)
    columns: NDArray[np.int64]
    constants: NDArray[np.float64]  # The cell size, then the tape's; each a row of bounds.
    column_length: int
    volume_length: int


def make_machine(tape: Tape) -> Machine:
    """The tape must outlive the machine, whose code points into it."""
    column, volume = _assemble(tape.column_steps), _assemble(tape.volume_steps)
    column["register"][column["pinned"]] = FIRST_COLUMN_REGISTER + np.arange(len(tape.columns))
    volume["register"][-1] = RESULT_REGISTER
    slots = np.zeros(tape.value_count, SLOT)
    slots["alias"] = np.arange(len(slots))
    constants = np.repeat([[0.0], *([c] for c in tape.constants)], 2 * WIDTH, axis=1)
    addresses = constants.ctypes.data + np.arange(len(constants)) * constants.strides[0]
    slots["address"][CELL_VALUE : FIRST_CONSTANT + len(tape.constants)] = addresses
    first_free = FIRST_COLUMN_REGISTER + len(tape.columns)
    choices = np.zeros((max(len(column), len(volume)), MAX_BOUND_ROWS), np.int64)
    for code in column, volume:
        _allocate_in_place(code, slots, first_free)
    code = np.concatenate([column, volume, volume, volume], dtype=INSTRUCTION)
    rows = PYTHON_ROWS if tape.uses(CUSTOM) else ROWS
    registers = aligned_doubles(int(code["register"].max()) + 1, rows * WIDTH)
    columns = np.array(tape.columns, np.int64)
    return Machine(code, slots, registers, choices, columns, constants, len(column), len(volume))


def aligned_doubles(count: int, length: int) -> NDArray[np.float64]:
    """A (count, length) array that starts on a cache line."""
    memory = np.empty(count * length + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + count * length].reshape(count, length)


def _assemble(steps: list[Step]) -> Code:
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
def _allocate_in_place(code: Code, slots: NDArray[np.void], first_free: int) -> None:
    _allocate(code, code, slots, first_free)


@inline
def column_code(machine: Machine) -> Code:
    return machine.code[: machine.column_length]


@inline
def volume_code(machine: Machine, copy: int) -> Code:
    """Copy 0 is the whole code, and 1 and 2 are room for `prune`."""
    start = machine.column_length + copy * machine.volume_length
    return machine.code[start : start + machine.volume_length]


@inline
def register(machine: Machine, index: int) -> Pointer:
    return pointer(machine.registers, index * machine.registers.shape[1])


@inline
def result(machine: Machine) -> Pointer:
    return register(machine, RESULT_REGISTER)


@inline
def capacity(machine: Machine) -> int:
    """How many points a batch can hold."""
    return int(machine.registers.shape[1])


@inline
def bind(machine: Machine, value: int, memory: Pointer, varies: int) -> None:
    slot = machine.slots[value]
    slot["address"], slot["varies"] = address_of(memory, 0), varies


@inline
def bind_point_registers(machine: Machine) -> None:
    """Take x, y and z from registers 0, 1 and 2."""
    for axis in range(3):
        bind(machine, axis, register(machine, axis), VARYING)


@inline
def set_cell_size(machine: Machine, cell_m: float) -> None:
    store(machine.constants, 0, cast(cell_m, np.float64))
    store(machine.constants, WIDTH, cast(cell_m, np.float64))


@inline
def run(machine: Machine, code: Code, rows: int, bounds: bool) -> None:
    slots = machine.slots
    for i in range(len(code)):
        step = code[i]
        a, b, c = slots[step["a"]], slots[step["b"]], slots[step["c"]]
        varies = a["varies"] | b["varies"] | c["varies"] | (BY_ROW if step["pinned"] else 0)
        out = register(machine, step["register"])
        call(
            step["function"],
            out,
            pointer_at(a["address"], np.float64),
            pointer_at(b["address"], np.float64),
            pointer_at(c["address"], np.float64),
            pointer_at(step["data"], np.float64),
            pointer(machine.choices, i * MAX_BOUND_ROWS),
            a["varies"] | b["varies"] << 2 | c["varies"] << 4 | (BOUNDS if bounds else 0),
            rows if varies & BY_ROW else 1,
        )
        bind(machine, step["value"], out, varies)
        if bounds and step["chooses"] and not varies & BY_ROW:
            for row in range(1, rows):
                machine.choices[i, row] = machine.choices[i, 0]


@routine
def prune(machine: Machine, code: Code, room: Code, lane: int, rows: int) -> Code:
    """Drop the branches of `code` that are dead in one lane of some rows (a mask) of its last run.

    Returns the end of `room`. It needs no more registers than `code`: a dropped step only hands
    its own register's lifetime to the operand that stands in for it.
    """
    slots, dropped = machine.slots, False
    for i in range(len(code)):
        step = code[i]
        alias = step["value"]
        if step["chooses"]:
            choice = -1
            for row in range(MAX_BOUND_ROWS):
                choice &= machine.choices[i, row] if rows >> row & 1 else -1
            if choice >> lane & (1 << WIDTH | 1):
                alias, dropped = slots[step["a"] if choice >> lane & 1 else step["b"]]["alias"], True
        slots[step["value"]]["alias"] = alias
    if not dropped:
        return code
    first_free = FIRST_COLUMN_REGISTER + len(machine.columns)
    return room[_allocate(code, room, slots, first_free) :]


@routine
def _allocate(code: Code, room: Code, slots: NDArray[np.void], fresh: int) -> int:
    """Copy the live steps to the end of `room`, backward, and give them registers on the way.

    Operands get theirs before the step's own is freed, so no step writes over what it reads.
    """
    for i in range(len(code)):
        slots[code[i]["value"]]["register"] = code[i]["register"] if code[i]["pinned"] else -1
    start, free_count = len(room), 0
    for i in range(len(code) - 1, -1, -1):
        own = slots[code[i]["value"]]["register"]
        if own < 0:
            continue
        start -= 1
        room[start] = code[i]
        step = room[start]
        step["a"], step["b"] = slots[step["a"]]["alias"], slots[step["b"]]["alias"]
        step["c"], step["register"] = slots[step["c"]]["alias"], own
        for operand in (step["a"], step["b"], step["c"]):
            if slots[operand]["register"] < 0:
                if free_count:
                    free_count -= 1
                    slots[operand]["register"] = slots[free_count]["free"]
                else:
                    slots[operand]["register"] = fresh
                    fresh += 1
        if not step["pinned"]:
            slots[free_count]["free"] = own
            free_count += 1
    return start
