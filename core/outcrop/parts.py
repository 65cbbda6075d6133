"""Compile the parts of kernels no further than their callers need.

numba would optimise each part and turn it into machine code that nothing calls, and do so again
for each constant argument and each kind of caller. Here a part is translated once for each
signature, and only whole kernels are optimised. That is what keeps the first run short.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register(function: Callable[..., Any], *, forceinline: bool, error_model: str) -> None:
    """Let kernels call `function`, with positional arguments."""

    @functools.cache
    def translated(kinds: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.nrt, flags.forceinline, flags.error_model = False, forceinline, error_model
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)

    def signature(_: Any, kinds: Any, keywords: Any) -> Any:
        return None if keywords else translated(tuple(map(types.unliteral, kinds))).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        part = translated(signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, signature, values)

    template = type(
        "Part", (AbstractTemplate,), {"key": staticmethod(function), "generic": signature}
    )
    infer_global(function, types.Function(template))
    lower_builtin(function, types.VarArg(types.Any))(lower)
