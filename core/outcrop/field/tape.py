"""Compile a field into a flat list of steps. Plain Python: no kernel is needed to make a tape.

Equal subexpressions are shared. Costly ones that do not depend on z become *columns*: they have
code of their own, which runs once for a whole stack of tiles.

Each value has a number:  x, y, z, cell size | constants | one for each step.
"""

import functools
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.graph import CONSTANT, INPUT, ON_Z, PARAMETER, Field, Param, walk
from outcrop.field.operation import Operation
from outcrop.field.ops import arithmetic

X_VALUE, Y_VALUE, Z_VALUE, CELL_VALUE, FIRST_CONSTANT = range(5)


class Step(NamedTuple):
    operation: Operation
    operands: tuple[int, ...]
    data: NDArray[np.float64]
    value: int


class Tape:
    """One field, for one seed and one setting of its params. Immutable, and shared by threads."""

    def __init__(self, root: Field, seed: int = 0, params: Mapping[str, float] | None = None):
        self._seed, self._params = seed, params or {}
        self._root = self._share(root)  # Keeps alive whatever the steps' data points to.
        self.per_thread = threading.local()
        self.constants: list[float] = []
        self.column_steps: list[Step] = []
        self.volume_steps: list[Step] = []
        self.columns: list[int] = []  # The values that column steps hand to volume steps.
        self._compile(self._root)

    @property
    def value_count(self) -> int:
        return self.volume_steps[-1].value + 1

    @functools.cached_property
    def identity(self) -> str:
        digest = xxhash.xxh3_128(np.array(self.constants).tobytes())
        for step in self.column_steps + self.volume_steps:
            digest.update(repr((step.operation.name, step.operands, len(step.data))).encode())
            digest.update(step.data.data)
        return digest.hexdigest()

    def uses(self, operation: Operation) -> bool:
        return any(step.operation is operation for step in self.column_steps + self.volume_steps)

    def without(self, operation: Operation) -> "Tape":
        """The same tape with each use of a one-operand operation replaced by its operand."""
        new: dict[Field, Field] = {}
        for field in walk(self._root):
            operands = [new[operand] for operand in field.operands]
            rebuilt = Field(field.operation, *operands, settings=field.settings)
            new[field] = operands[0] if field.operation is operation else rebuilt
        return Tape(new[self._root], self._seed)

    def _share(self, root: Field) -> Field:
        """An equal graph without params, in which equal subexpressions are one object."""
        new: dict[Field, Field] = {}
        known: dict[tuple[Any, ...], Field] = {}
        for field in walk(root):
            operation, operands = field.operation, tuple(new[o] for o in field.operands)
            settings = tuple(self._number(s) if isinstance(s, Field) else s for s in field.settings)
            if operation is PARAMETER:
                operation, settings = CONSTANT, (self._number(field),)
            elif operation is arithmetic.MULTIPLY and operands[0] is operands[1]:
                operation, operands = arithmetic.SQUARE, operands[:1]  # It is never negative.
            key = operation, tuple(map(id, operands)), settings
            if key not in known:
                known[key] = Field(operation, *operands, settings=settings)
            new[field] = known[key]
        if len(known) > limits.MAX_OPERATIONS:
            raise InputError(
                f"the field has {len(known):,} operations, and the limit is"
                f" {limits.MAX_OPERATIONS:,}: use repeat or noise in place of separate shapes"
            )
        return new[root]

    def _number(self, field: Field) -> float:
        return number_of(field, self._params)

    def _compile(self, root: Field) -> None:
        fields = walk(root)
        values = {f: int(f.settings[0]) for f in fields if f.operation is INPUT}
        for field in fields:
            if field.operation is CONSTANT:
                values[field] = FIRST_CONSTANT + len(self.constants)
                self.constants.append(field.settings[0])
        fields = [field for field in fields if field not in values]
        hoisted = _costly_columns(fields)
        volume = [field for field in fields if field not in hoisted]
        for field in fields:
            if field in hoisted:
                values[field] = self._emit(self.column_steps, field, values)
        for field in dict.fromkeys([*(o for f in volume for o in f.operands), root]):
            if field in hoisted:
                values[field] = self._emit(self.column_steps, Field(arithmetic.KEEP, field), values)
                self.columns.append(values[field])
        for field in [*volume, Field(arithmetic.KEEP, root)]:
            values[field] = self._emit(self.volume_steps, field, values)

    def _emit(self, steps: list[Step], field: Field, values: Mapping[Field, int]) -> int:
        emitted = len(self.column_steps) + len(self.volume_steps)
        value = FIRST_CONSTANT + len(self.constants) + emitted
        data = np.asarray(field.operation.pack(self._seed, *field.settings), np.float64)
        steps.append(Step(field.operation, tuple(values[o] for o in field.operands), data, value))
        return value


def _costly_columns(fields: list[Field]) -> set[Field]:
    """What does not depend on z and involves a costly operation, with all that goes into it.

    Cheap steps stay with the volume, where they can be pruned and take no room in the cache.
    """
    hoisted: set[Field] = set()
    for field in fields:
        costly = field.operation.costly or any(o in hoisted for o in field.operands)
        if costly and field.depends and not field.depends & ON_Z:
            hoisted.add(field)
    for field in reversed(fields):
        if field in hoisted:
            hoisted.update(operand for operand in field.operands if operand.operands)
    return hoisted


def number_of(value: "Field | float", params: Mapping[str, float]) -> float:
    """The value of a setting: a number, or a field of params alone."""
    if not isinstance(value, Field):
        return value
    if value.operation is PARAMETER:
        param: Param = value.settings[0]
        return params.get(param.name, param.default)
    from outcrop.field.points import evaluate

    return float(evaluate(Tape(value, 0, params), (0, 0, 0), 0.0))


def params_of(*roots: Field) -> dict[str, Param]:
    """The params that these fields use, by name."""
    found: dict[str, Param] = {}
    for field in walk(*roots):
        nested = [setting for setting in field.settings if isinstance(setting, Field)]
        own = field.settings if field.operation is PARAMETER else ()
        for param in [*own, *(params_of(*nested).values() if nested else ())]:
            if found.setdefault(param.name, param) != param:
                raise InputError(f"two different params are named {param.name!r}")
    return dict(sorted(found.items()))
