"""Compile a field into a *tape*: the flat list of steps that the interpreter runs.

Params are replaced by their values, and common subexpressions are eliminated. `steps` then puts
the graph in order. No machine code is generated, so a changed world never waits for the JIT.
"""

from collections.abc import Mapping
from typing import Any

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.node import CONSTANT, PARAMETER, Node, Param, walk
from outcrop.field.ops import arithmetic
from outcrop.field.points import evaluate
from outcrop.field.steps import StepList

Params = Mapping[str, float]


class Tape(StepList):
    """A field compiled for one seed and one setting of its params, with optional surface ids."""

    def __init__(
        self, root: Node, seed: int = 0, params: Params | None = None, ids: Node | None = None
    ) -> None:
        super().__init__(_simplify([root] if ids is None else [root, ids], params or {}), seed)


def number_of(value: Node | float, params: Params) -> float:
    """Evaluate a setting, which is a number or a field that depends only on params."""
    if not isinstance(value, Node):
        return value
    if value.operation is PARAMETER:
        param: Param = value.settings[0]
        return params.get(param.name, param.default)
    return float(evaluate(Tape(value, 0, params), (0, 0, 0), 0.0))


def params_of(*roots: Node) -> dict[str, Param]:
    """Find the params that these fields use, sorted by name."""
    found: dict[str, Param] = {}
    for node in walk(*roots):
        nested = [setting for setting in node.settings if isinstance(setting, Node)]
        own = node.settings if node.operation is PARAMETER else ()
        for param in [*own, *(params_of(*nested).values() if nested else ())]:
            if found.setdefault(param.name, param) != param:
                raise InputError(f"two different params are named {param.name!r}")
    return dict(sorted(found.items()))


def _simplify(roots: list[Node], params: Params) -> list[Node]:
    """Build an equivalent graph without params, in which equal subexpressions are one node."""
    new: dict[Node, Node] = {}
    unique: dict[tuple[Any, ...], Node] = {}
    for node in walk(*roots):
        operation, operands = node.operation, tuple(new[o] for o in node.operands)
        settings = tuple(number_of(setting, params) for setting in node.settings)
        if operation is PARAMETER:
            operation, settings = CONSTANT, (number_of(node, params),)
        elif operation is arithmetic.MULTIPLY and operands[0] is operands[1]:
            operation, operands = arithmetic.SQUARE, operands[:1]  # Its bound is never negative.
        key = operation, tuple(map(id, operands)), settings
        if key not in unique:
            unique[key] = Node(operation, *operands, settings=settings)
        new[node] = unique[key]
    if len(unique) > limits.MAX_OPERATIONS:
        raise InputError(
            f"the field has {len(unique):,} operations, and the limit is"
            f" {limits.MAX_OPERATIONS:,}: use repeat or noise instead of separate shapes"
        )
    return [new[root] for root in roots]
