"""Pointers to numpy records, for kernels: `work.edge_count` is a number, `work.edges` a pointer.

numba passes an array as seven values, and spells them out at each call and each use. A struct is
one address, which halves the time to compile. Nothing here checks an index or owns memory.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

Struct: TypeAlias = Any


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"struct({record})")

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return "struct", (self.record.size,)

    def kind_of(self, name: str) -> Any:
        kind = self.record.typeof(name)
        return types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind

    def place(self, context: Any, builder: Any, struct: Any, name: str) -> Any:
        kind = self.kind_of(name)
        pointer = kind if isinstance(kind, types.CPointer) else types.CPointer(kind)
        start = builder.gep(struct, [ir.IntType(64)(self.record.offset(name))])
        return builder.bitcast(start, context.get_value_type(pointer))


def _resolve(_: Any, struct: _StructType, name: str) -> Any:
    return struct.kind_of(name) if name in struct.record.fields else None


def _read(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    place = struct.place(context, builder, value, name)
    return place if isinstance(struct.kind_of(name), types.CPointer) else builder.load(place)


def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, values[1], given, struct.kind_of(name))
    builder.store(value, struct.place(context, builder, values[0], name))


def _struct_at(_: Any, address: Any, dtype: Any, index: Any) -> Any:
    """struct_at(address, dtype, i): record i of the array that starts at an address."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offset = builder.mul(values[2], values[2].type(dtype.dtype.size))
        return builder.gep(builder.inttoptr(values[0], ir.IntType(8).as_pointer()), [offset])

    return _StructType(dtype.dtype)(types.int64, dtype, types.int64), lower


register_model(_StructType)(models.OpaqueModel)
infer_getattr(
    type("Fields", (AttributeTemplate,), {"key": _StructType, "generic_resolve": _resolve})
)
lower_getattr_generic(_StructType)(_read)
lower_setattr_generic(_StructType)(_write)
struct_at = intrinsic(_struct_at)
