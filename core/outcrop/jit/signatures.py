"""Derive a kernel's numba signature from its type annotations.

    int, float, bool, np.uint64 ...     scalars; int and float are 64 bits wide
    tuple[A, B], a NamedTuple           tuples of any of these
    Array2[np.int32]                    a C-contiguous, writable array of two dimensions
    Annotated[Array1[np.void], NODE]    an array of records with the dtype NODE
    Annotated[Array1[...], READ_ONLY]   accepts a read-only array too; STRIDED accepts any strides
    Pointer[np.float64], a Struct       for C functions and struct fields only

A known signature lets a kernel be compiled before its first call, in another process. It also
turns an argument of the wrong type into a `TypeError` instead of a second compilation.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, get_args, get_origin

import numba
import numpy as np
from numba import types

from outcrop.jit.pointers import Pointer, PointerType, Scalar

Array1: TypeAlias = np.ndarray[tuple[int], np.dtype[Scalar]]
Array2: TypeAlias = np.ndarray[tuple[int, int], np.dtype[Scalar]]
Array3: TypeAlias = np.ndarray[tuple[int, int, int], np.dtype[Scalar]]

READ_ONLY, STRIDED = "read-only", "strided"


def argument_types(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(numba_type(p.annotation) for p in inspect.signature(function).parameters.values())


def numba_type(annotation: Any, *qualifiers: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return numba_type(*arguments)
    if origin is np.ndarray and get_args(arguments[0]).count(int):
        shape, (scalar,) = map(get_args, arguments)
        dtype = next((q for q in qualifiers if isinstance(q, np.dtype)), np.dtype(scalar))
        flags = {q for q in qualifiers if isinstance(q, str)}
        layout = "A" if STRIDED in flags else "C"
        return types.Array(numba.from_dtype(dtype), len(shape), layout, READ_ONLY in flags)
    if origin is Pointer:
        return PointerType(numba_type(*arguments))
    if hasattr(annotation, "numba_type"):
        return annotation.numba_type
    if origin is tuple:
        return types.Tuple(list(map(numba_type, arguments)))
    if hasattr(annotation, "_fields"):
        fields = list(map(numba_type, annotation.__annotations__.values()))
        return types.BaseTuple.from_types(fields, annotation)
    if annotation in (int, float, bool) or annotation in np.sctypeDict.values():
        return numba.from_dtype(np.dtype(annotation))
    raise TypeError(f"a kernel cannot take an argument of the type {annotation}")
