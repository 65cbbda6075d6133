"""C-style structs for kernels, declared as annotated classes and stored in numpy records.

    class Mesh(Struct):
        count: int                                     # A 64-bit integer.
        indices: Pointer[np.uint32]                    # Set from Python with `pointer_to`.
        corners: Annotated[Pointer[np.float32], 24]    # An inline array, with its shape.

numba passes an array as seven values, at every call. A struct is passed as one address, which
halves the compile time.
"""

# mypy: disable-error-code="no-any-return"

from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_global
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from outcrop.jit.intrinsics import CallSite, intrinsic
from outcrop.jit.pointers import POINTER_WORDS, Pointer, make_pointer
from outcrop.jit.signatures import numba_type

S = TypeVar("S", bound="Struct")


class Struct:
    """The base of struct declarations. Python allocates one with `np.zeros((), Mesh.dtype)`."""

    dtype: ClassVar[np.dtype[np.void]]
    numba_type: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        layout = [(name, *_storage(field)) for name, field in cls.__annotations__.items()]
        cls.dtype = np.dtype(layout, align=True)
        cls.numba_type = _StructType(cls)
        infer_global(cls, types.TypeRef(cls.numba_type))


@intrinsic(lambda _, struct: struct.instance_type)
def struct_at(site: CallSite, address: int, struct: type[S]) -> S:
    """View the memory at an address as one struct. The address is trusted."""
    return site.builder.inttoptr(address, site.result_type)


def _storage(annotation: Any) -> tuple[Any, Any]:
    """Return the numpy scalar type and shape of a field."""
    if get_origin(annotation) is Annotated:
        pointer, shape = get_args(annotation)
        return get_args(pointer)[0], shape
    return (np.int64, (POINTER_WORDS,)) if get_origin(annotation) is Pointer else (annotation, ())


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, struct: type[Struct]) -> None:
        self.layout, declared = struct.dtype, struct.__annotations__.items()
        self.fields = {name: numba_type(field) for name, field in declared}
        self.inline_arrays = {name for name, field in declared if hasattr(field, "__metadata__")}
        super().__init__(f"struct({struct.__module__}.{struct.__qualname__})")

    def field_address(self, builder: Any, struct: Any, name: str, llvm_type: Any) -> Any:
        offset = cgutils.intp_t(self.layout.fields[name][1])  # type: ignore[index]
        start = builder.gep(struct, [cgutils.intp_t(0), offset])
        return builder.bitcast(start, llvm_type.as_pointer())


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: _StructType) -> None:
        memory = ir.ArrayType(ir.IntType(8), struct.layout.itemsize)
        super().__init__(manager, struct, memory.as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.fields.get(name)


def _get_field(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    field = struct.fields[name]
    if name not in struct.inline_arrays:
        address = struct.field_address(builder, value, name, context.get_data_type(field))
        return builder.load(address)
    first = struct.field_address(builder, value, name, context.get_data_type(field.dtype))
    return make_pointer(builder, first, cgutils.intp_t(int(np.prod(struct.layout[name].shape))))


def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct, given = signature.args
    assert name not in struct.inline_arrays, f"{name} is an inline array"
    value = context.cast(builder, values[1], given, struct.fields[name])
    builder.store(value, struct.field_address(builder, values[0], name, value.type))


lower_getattr_generic(_StructType)(_get_field)
lower_setattr_generic(_StructType)(_set_field)
