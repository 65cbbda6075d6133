"""The interpreter: runs any tape, a step at a time over a batch, on values or on bounds.

A machine belongs to one thread. Its caller binds the inputs, calls `run`, and reads `result`.
After a run on bounds, `prune` writes shorter code that gives the same values inside those boxes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.field import arithmetic, edits
from outcrop.field.custom import CUSTOM
from outcrop.field.operation import BY_ROW, VARYING
from outcrop.field.tape import CELL_VALUE, FIRST_CONSTANT, Step, Tape
from outcrop.jit import inline, kernel, routine
from outcrop.lanes import WIDTH, Pointer, address_of, call, cast, pointer, store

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
SLOT = np.dtype(
    [(name, np.int64) for name in ("address", "varies", "alias", "register", "free")], align=True
)

Records = NDArray[np.void]


class Code(NamedTuple):
    """A run of a machine's instructions."""

    start: int
    end: int


class Machine(NamedTuple):
    steps: Records  # The column code, the volume code, and room for two pruned copies of that.
    slots: Records
    registers: NDArray[np.float64]  # (count, rows * WIDTH)
    choices: NDArray[np.int64]  # (instructions, MAX_BOUND_ROWS)
    columns: NDArray[np.int64]
    constants: NDArray[np.float64]  # The cell size, then the tape's; each a row of bounds.
    edits: NDArray[np.int64]  # The addresses of their function and their data, or zeros.
    column_length: int
    volume_length: int


def machine_of(tape: Tape) -> Machine:
    """The calling thread's. The tape must outlive it, since its code points into the tape."""
    if not hasattr(tape.per_thread, "machine"):
        tape.per_thread.machine = _make_machine(tape)
    return tape.per_thread.machine  # type: ignore[no-any-return]


def set_edits(machine: Machine, packed: NDArray[np.float64]) -> None:
    """The caller keeps `packed` alive while the machine runs."""
    if packed is not edits.NOTHING:
        machine.edits[:] = edits.address(), packed.ctypes.data
    else:
        machine.edits[0] = 0


def _make_machine(tape: Tape) -> Machine:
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
    for steps in column, volume:
        _allocate_in_place(steps, slots, first_free)
    steps = np.concatenate([column, volume, volume, volume], dtype=INSTRUCTION)
    rows = PYTHON_ROWS if tape.uses(CUSTOM) else ROWS
    registers = aligned_doubles(int(steps["register"].max()) + 1, rows * WIDTH)
    columns = np.array(tape.columns, np.int64)
    return Machine(
        steps,
        slots,
        registers,
        choices,
        columns,
        constants,
        np.zeros(2, np.int64),
        len(column),
        len(volume),
    )


def aligned_doubles(count: int, length: int) -> NDArray[np.float64]:
    """A (count, length) array that starts on a cache line."""
    memory = np.empty(count * length + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + count * length].reshape(count, length)


def _assemble(steps: list[Step]) -> Records:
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
def _allocate_in_place(steps: Records, slots: Records, first_free: int) -> None:
    _allocate(steps, Code(0, len(steps)), len(steps), slots, first_free)


@inline
def column_code(machine: Machine) -> Code:
    return Code(0, machine.column_length)


@inline
def volume_code(machine: Machine, copy: int) -> Code:
    """Copy 0 is the whole code, and 1 and 2 are room for `prune`."""
    start = machine.column_length + copy * machine.volume_length
    return Code(start, start + machine.volume_length)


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


@routine
def run(machine: Machine, code: Code, rows: int, form: int) -> None:
    """`form` is VALUES or BOUNDS. Volume code ends with the edits."""
    slots = machine.slots
    for i in range(code.end - code.start):
        step = machine.steps[code.start + i]
        a, b, c = slots[step["a"]], slots[step["b"]], slots[step["c"]]
        varies = a["varies"] | b["varies"] | c["varies"] | (BY_ROW if step["pinned"] else 0)
        out = register(machine, step["register"])
        _call(
            machine,
            step["function"],
            out,
            step["a"],
            step["b"],
            step["c"],
            step["data"],
            i,
            form,
            rows if varies & BY_ROW else 1,
        )
        bind(machine, step["value"], out, varies)
        if form and step["chooses"] and not varies & BY_ROW:
            for row in range(1, rows):
                machine.choices[i, row] = machine.choices[i, 0]
    if machine.edits[0] and code.end > machine.column_length:
        _call(machine, machine.edits[0], result(machine), 0, 1, 2, machine.edits[1], 0, form, rows)


@inline
def _call(
    machine: Machine,
    function: int,
    out: Pointer,
    a: int,
    b: int,
    c: int,
    data: int,
    step: int,
    form: int,
    rows: int,
) -> None:
    first, second, third = machine.slots[a], machine.slots[b], machine.slots[c]
    call(
        function,
        out,
        first["address"],
        second["address"],
        third["address"],
        data,
        pointer(machine.choices, step * MAX_BOUND_ROWS),
        first["varies"] | second["varies"] << 2 | third["varies"] << 4 | form,
        rows,
    )


@routine
def prune(machine: Machine, code: Code, room: Code, lane: int, rows: int) -> Code:
    """Drop the branches of `code` that are dead in one lane of some rows (a mask) of its last run.

    Returns the end of `room`. It needs no more registers than `code`: a dropped step only hands
    its own register's lifetime to the operand that stands in for it.
    """
    slots, dropped = machine.slots, False
    for i in range(code.end - code.start):
        step = machine.steps[code.start + i]
        alias = step["value"]
        if step["chooses"]:
            choice = -1
            for row in range(MAX_BOUND_ROWS):
                choice &= machine.choices[i, row] if rows >> row & 1 else -1
            if choice >> lane & (1 << WIDTH | 1):
                alias, dropped = (
                    slots[step["a"] if choice >> lane & 1 else step["b"]]["alias"],
                    True,
                )
        slots[step["value"]]["alias"] = alias
    if not dropped:
        return code
    first_free = FIRST_COLUMN_REGISTER + len(machine.columns)
    return Code(_allocate(machine.steps, code, room.end, slots, first_free), room.end)


@routine
def _allocate(steps: Records, code: Code, start: int, slots: Records, fresh: int) -> int:
    """Copy the live steps backward from `start`, and give them registers on the way.

    Operands get theirs before the step's own is freed, so no step writes over what it reads.
    """
    for i in range(code.start, code.end):
        slots[steps[i]["value"]]["register"] = steps[i]["register"] if steps[i]["pinned"] else -1
    free_count = 0
    for i in range(code.end - 1, code.start - 1, -1):
        own = slots[steps[i]["value"]]["register"]
        if own < 0:
            continue
        start -= 1
        steps[start] = steps[i]
        step = steps[start]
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
