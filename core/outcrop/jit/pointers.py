"""Typed pointers for kernels: `p[i]` reads or writes an element, as in C. They own no memory.

A pointer is normally one machine word. With bounds checking on it is a fat pointer (address,
start, end), which keeps its limits through calls, struct fields and C functions.
"""

# mypy: disable-error-code="no-any-return"

import operator
from typing import Any, Generic, TypeAlias, TypeVar, overload

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

from outcrop.jit.bounds import CHECK_BOUNDS, require
from outcrop.jit.intrinsics import CallSite, define, intrinsic

T = TypeVar("T")
Scalar = TypeVar("Scalar", bound=np.generic)

POINTER_WORDS = 3 if CHECK_BOUNDS else 1
NULL = (0,) * POINTER_WORDS
STACK_ARRAY_LENGTH = 64


class Pointer(Generic[T]):
    """The annotation for a pointer to numbers or structs. Python never holds an instance."""

    @overload
    def __getitem__(self: "Pointer[np.float32] | Pointer[np.float64]", index: int) -> float: ...
    @overload
    def __getitem__(self: "Pointer[Scalar]", index: int) -> int: ...
    @overload
    def __getitem__(self, index: int) -> T: ...
    def __getitem__(self, index: int) -> object: ...
    def __setitem__(self, index: int, value: float) -> None: ...


Doubles: TypeAlias = Pointer[np.float64]
Memory: TypeAlias = Pointer[Scalar] | NDArray[Scalar]  # An array must be C-contiguous.


def pointer_to(array: NDArray[Any]) -> tuple[int, ...]:
    """In Python, return the words of a pointer to a contiguous array, to store in a struct."""
    address = array.ctypes.data
    return (address, address, address + array.nbytes) if CHECK_BOUNDS else (address,)


class PointerType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"pointer({dtype})")


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        word = manager.lookup(pointer.dtype).get_data_type().as_pointer()
        if hasattr(pointer.dtype, "fields"):
            word = word.pointee  # A struct's value is already its address.
        fat = ir.LiteralStructType([word] * 3)
        super().__init__(manager, pointer, fat if CHECK_BOUNDS else word)


def make_pointer(builder: Any, address: Any, count: Any) -> Any:
    """Emit a pointer that may reach `count` elements from `address`."""
    if not CHECK_BOUNDS:
        return address
    return _pack(builder, [address, address, builder.gep(address, [count])])


def element_address(site: CallSite, index: Any, count: Any = 1, argument: int = 0) -> Any:
    """Emit the address of `count` elements of a pointer or array. Every access uses this."""
    builder, (address, *limits) = site.builder, _unpack(site, argument)
    first = builder.gep(address, [index])
    if limits:
        last = builder.gep(first, [cgutils.intp_t(count) if isinstance(count, int) else count])
        for low, high in (limits[0], first), (first, last), (last, limits[1]):
            require(site.context, builder, builder.icmp_unsigned("<=", low, high))
    return first


def _pack(builder: Any, words: list[Any]) -> Any:
    return cgutils.make_anonymous_struct(builder, words) if CHECK_BOUNDS else words[0]


def _unpack(site: CallSite, argument: int = 0) -> list[Any]:
    numba_type, value = site.types[argument], site.values[argument]
    if isinstance(numba_type, types.Array):
        assert numba_type.layout == "C", "only a contiguous array can be used as a pointer"
        array = site.context.make_array(numba_type)(site.context, site.builder, value)
        value = make_pointer(site.builder, array.data, array.nitems)
    return cgutils.unpack_tuple(site.builder, value, 3) if CHECK_BOUNDS else [value]


def _get_item(site: CallSite, *_: Any) -> Any:
    address = element_address(site, site.argument(1))
    return address if hasattr(site.types[0].dtype, "fields") else site.builder.load(address)


def _set_item(site: CallSite, *_: Any) -> None:
    value = site.argument(2, site.types[0].dtype)
    site.builder.store(value, element_address(site, site.argument(1)))


define(
    operator.getitem,
    lambda memory, _: memory.dtype if isinstance(memory, PointerType) else None,
    _get_item,
    (PointerType, types.Integer),
)
define(
    operator.setitem,
    lambda memory, *_: types.none if isinstance(memory, PointerType) else None,
    _set_item,
    (PointerType, types.Integer, types.Any),
)


@intrinsic(lambda memory, _: PointerType(memory.dtype))
def pointer(site: CallSite, memory: Memory[Scalar], index: int) -> Pointer[Scalar]:
    """Point to an element. The new pointer may reach all of `memory`, in both directions."""
    address, *limits = _unpack(site)
    return _pack(site.builder, [site.builder.gep(address, [site.argument(1)]), *limits])


@intrinsic(lambda memory, *_: PointerType(memory.dtype))
def subarray(site: CallSite, memory: Memory[Scalar], index: int, count: int) -> Pointer[Scalar]:
    """As `pointer`, but the bounds check allows only `count` elements from `index` on."""
    first = element_address(site, site.argument(1), site.argument(2))
    return make_pointer(site.builder, first, site.argument(2))


@intrinsic(lambda _, element: PointerType(element.instance_type))
def pointer_cast(site: CallSite, memory: Memory[Any], element: type[T]) -> Pointer[T]:
    """View the same bytes as elements of another type: a numpy scalar type or a struct."""
    word = site.result_type.elements[0] if CHECK_BOUNDS else site.result_type
    return _pack(site.builder, [site.builder.bitcast(part, word) for part in _unpack(site)])


@intrinsic(lambda element: PointerType(element.instance_type))
def stack_array(site: CallSite, element: type[T]) -> Pointer[T]:
    """Reserve STACK_ARRAY_LENGTH uninitialised elements, until the calling function returns."""
    element_type = site.context.get_data_type(site.types[0].instance_type)
    address = cgutils.alloca_once(site.builder, element_type, size=STACK_ARRAY_LENGTH)
    return make_pointer(site.builder, address, cgutils.intp_t(STACK_ARRAY_LENGTH))


@intrinsic(lambda to, source, _: types.none if to.dtype.bitwidth == source.dtype.bitwidth else None)
def copy(site: CallSite, target: Memory[Any], source: Memory[Any], count: int) -> None:
    """Copy `count` elements with `memcpy`. The two ranges must not overlap."""
    ends = [element_address(site, cgutils.intp_t(0), site.argument(2), i) for i in range(2)]
    cgutils.raw_memcpy(site.builder, *ends, site.argument(2), site.types[0].dtype.bitwidth // 8)


@intrinsic(lambda *_: types.none)
def call(site: CallSite, address: int, *arguments: Pointer[Any] | int) -> None:
    """Call the C function at an address. It returns nothing, and nothing checks its signature."""
    signature = ir.FunctionType(ir.VoidType(), [value.type for value in site.values[1:]])
    site.builder.call(site.builder.inttoptr(address, signature.as_pointer()), arguments)
