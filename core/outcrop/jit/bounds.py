"""Bounds checking for kernels, turned on by `OUTCROP_CHECK_BOUNDS=1`. Off, it emits no code.

A failed check aborts the process and names the function, as an address sanitizer does. An
exception would be lost: it cannot cross a C function, and worker threads survive their errors.
"""

import os
from typing import Any

from numba.core import cgutils

CHECK_BOUNDS = os.environ.get("OUTCROP_CHECK_BOUNDS", "0") not in ("", "0")


def require(context: Any, builder: Any, is_in_bounds: Any) -> None:
    """Emit code that aborts unless the LLVM boolean `is_in_bounds` is true."""
    function = f"{context.fndesc.modname}.{context.fndesc.qualname}"
    with cgutils.if_unlikely(builder, builder.not_(is_in_bounds)):
        context.get_python_api(builder).fatal_error(f"out-of-bounds access in {function}")


def check_index(context: Any, builder: Any, index: Any, size: Any, axis: Any = None) -> None:
    require(context, builder, builder.icmp_unsigned("<", index, size))


if CHECK_BOUNDS:
    cgutils.do_boundscheck = check_index  # numba's own check raises an exception.
