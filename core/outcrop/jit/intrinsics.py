"""Define intrinsics: functions that exist only inside kernels and expand to LLVM instructions.

An intrinsic's annotations are the types that its callers see. Its body runs at compile time, and
receives a `CallSite` followed by the LLVM value of each argument.
"""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

P = ParamSpec("P")
R = TypeVar("R")
ResultRule = Callable[..., Any]  # Maps numba argument types to the result's, or None if invalid.


class CallSite:
    """One call of an intrinsic, while it is being lowered to LLVM IR."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types = signature.args
        self.result_type = context.get_value_type(signature.return_type)

    def argument(self, index: int, numba_type: Any = types.int64) -> Any:
        """Convert a scalar argument to another type."""
        return self.context.cast(self.builder, self.values[index], self.types[index], numba_type)

    def llvm(self, name: str, *values: Any) -> Any:
        """Call the LLVM intrinsic `llvm.<name>`, in its overload for the first value's type."""
        if values:
            first = values[0].type
            prefix = f"v{first.count}" if isinstance(first, ir.VectorType) else ""
            name += f".{prefix}{getattr(first, 'element', first).intrinsic_name}"
        signature = ir.FunctionType(self.result_type, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, values)


def define(function: Any, result: ResultRule, emit: Callable[..., Any], *overloads: Any) -> None:
    """Tell numba how to type and lower `function`, for each sequence of types in `overloads`."""

    def generic(_: Any, arguments: Any, keywords: Any) -> Any:
        result_type = None if keywords else result(*arguments)
        return None if result_type is None else result_type(*arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(CallSite(context, builder, signature, values), *values)
        return context.get_dummy_value() if value is None else value

    members = {"key": staticmethod(function), "generic": generic}
    infer_global(function, types.Function(type("Intrinsic", (AbstractTemplate,), members)))
    for argument_types in overloads:
        lower_builtin(function, *argument_types)(lower)


def intrinsic(
    result: ResultRule,
) -> Callable[[Callable[Concatenate[CallSite, P], R]], Callable[P, R]]:
    def decorate(emit: Callable[Concatenate[CallSite, P], R]) -> Callable[P, R]:
        define(emit, result, emit, [types.VarArg(types.Any)])
        return cast(Callable[P, R], emit)

    return decorate
