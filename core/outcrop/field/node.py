"""The expression graph (a DAG) behind a field: immutable nodes, and their topological order.

`graph.Field` adds the operators that users write. No traversal recurses, so a graph may be deep,
as a union of thousands of shapes built in a loop is.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn, TypeVar

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.operation import Operation

N = TypeVar("N", bound="Node")

# The leaves of a graph. They run no code.
INPUT, CONSTANT, PARAMETER = Operation("input"), Operation("constant"), Operation("parameter")

ON_Z = 1 << 2  # The bit of `Node.depends` for z.

_ATTRIBUTES = "depends", "depth", "operands", "operation", "settings"


class Param(NamedTuple):
    """A named number that the HUD and `--set` can change."""

    name: str
    default: float
    lo: float
    hi: float
    value: float


class Node:
    __slots__ = (*_ATTRIBUTES, "__weakref__")

    operation: Operation
    operands: tuple["Node", ...]
    settings: tuple[Any, ...]  # Hashable. A node among them is evaluated to a number.
    depends: int  # One bit for each input that it reads: x, y, z and the cell size.
    depth: int

    def __init__(self, operation: Operation, *operands: "Node", settings: Iterable[Any] = ()):
        settings = tuple(settings)
        depends = 1 << settings[0] if operation is INPUT else 0
        for operand in operands:
            depends |= operand.depends
        depth = 1 + max((operand.depth for operand in operands), default=0)
        if depth > limits.MAX_OPERATIONS:  # Fail now, not at the end of a runaway loop.
            raise InputError(f"a field may have at most {limits.MAX_OPERATIONS:,} operations")
        values = depends, depth, operands, operation, settings
        for name, value in zip(_ATTRIBUTES, values, strict=True):
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a field cannot be changed")


def walk(*roots: N) -> list[N]:
    """List every node under the roots once, each after its operands.

    The deepest operand is visited first, which keeps few values live at a time.
    """
    done: dict[N, None] = {}
    pending: list[tuple[Any, bool]] = [(root, False) for root in reversed(roots)]
    while pending:
        node, operands_done = pending.pop()
        if operands_done:
            done[node] = None
        elif node not in done:
            pending.append((node, True))
            pending += [(o, False) for o in sorted(node.operands, key=lambda o: o.depth)]
    return list(done)
