"""Sixteen numbers at a time: an explicit SIMD type for kernels.

`Lanes` has the usual operators, and a scalar on either side is spread over all lanes. It becomes
an LLVM vector, which is split into whatever the CPU has (AVX-512, AVX2, SSE2 or NEON) with the
same result to the bit. Unlike a plain numba loop, it never widens to 64 bits or falls back to
scalar code unseen. Integers wrap, and `>>` shifts in zeros.

The functions here exist only inside kernels. Their memory is a pointer or a contiguous array,
indexed in elements, and nothing checks an index.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

WIDTH = 16
SIDE = 4  # The lanes of a patch are a square of this side.

Lanes: TypeAlias = Any
Pointer: TypeAlias = Any

_I32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"lanes({scalar})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        scalar = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, WIDTH))


class _Site:
    """One call that is being turned into LLVM instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.build, self.values = context, builder, values
        self.kinds = signature.args
        self.result = context.get_value_type(signature.return_type)

    def lanes(self, index: int, like: Any) -> Any:
        """An argument as lanes of the type `like`."""
        kind, value = self.kinds[index], self.values[index]
        if isinstance(kind, _LanesType):
            return value
        empty = self.context.get_value_type(like)(None)
        scalar = self.context.cast(self.build, value, kind, like.scalar)
        return self.pick(self.build.insert_element(empty, scalar, _I32(0)), [0] * WIDTH)

    def pick(self, vector: Any, lanes: Any) -> Any:
        order = ir.VectorType(_I32, len(lanes))(list(lanes))
        return self.build.shuffle_vector(vector, vector, order)

    def integer(self, index: int) -> Any:
        return self.context.cast(self.build, self.values[index], self.kinds[index], types.int64)

    def element(self, offset: Any) -> Any:
        """The address of an element of the first argument."""
        kind, memory = self.kinds[0], self.values[0]
        if isinstance(kind, types.Array):
            memory = self.context.make_array(kind)(self.context, self.build, memory).data
        return self.build.gep(memory, [offset])

    def write(self, vector: Any, offset: Any) -> None:
        place = self.build.bitcast(self.element(offset), vector.type.as_pointer())
        self.build.store(vector, place, align=1)

    def llvm(self, name: str, *values: Any) -> Any:
        """Call one of LLVM's own functions, in its form for the first value's type."""
        kind = values[0].type
        vector = isinstance(kind, ir.VectorType)
        suffix = f"v{WIDTH}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
        shape = ir.FunctionType(self.result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.build.module, shape, f"llvm.{name}.{suffix}")
        return self.build.call(function, values)


def _teach(
    name: Any, result: Callable[..., Any], emit: Callable[[_Site], Any], *forms: Any
) -> None:
    """Give numba a function: the type of its result (None if it does not apply), and its code."""

    def generic(_: Any, kinds: Any, __: Any) -> Any:
        kind = result(*kinds)
        return None if kind is None else kind(*kinds)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(_Site(context, builder, signature, values))
        return context.get_dummy_value() if value is None else value

    template = type(
        "LanesTemplate", (AbstractTemplate,), {"key": staticmethod(name), "generic": generic}
    )
    infer_global(name, types.Function(template))
    for form in forms:
        lower_builtin(name, *form)(lower)


def _function(result: Callable[..., Any]) -> Callable[[Callable[[_Site], Any]], Callable[..., Any]]:
    def define(emit: Callable[[_Site], Any]) -> Callable[..., Any]:
        _teach(emit, result, emit, [types.VarArg(types.Any)])
        return emit

    return define


def _shared(*kinds: Any) -> Any:
    """The one type of lanes among these, if the others are scalars."""
    found = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return found.pop() if len(found) == 1 and isinstance(next(iter(found)), _LanesType) else None


def _operator(function: Any, on_floats: str | None, on_integers: str | None) -> None:
    compares = on_floats is not None and not on_floats.isalpha()

    def emit(site: _Site) -> Any:
        kind = _shared(*site.kinds)
        a, b = site.lanes(0, kind), site.lanes(1, kind)
        floats = isinstance(kind.scalar, types.Float)
        if compares:
            return (site.build.fcmp_ordered if floats else site.build.icmp_signed)(on_floats, a, b)
        return getattr(site.build, str(on_floats if floats else on_integers))(a, b)

    def result(*kinds: Any) -> Any:
        kind = _shared(*kinds)
        return _LanesType(types.boolean) if compares and kind else kind

    forms = (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)
    _teach(function, result, emit, *forms)


for _name, _on_floats, _on_integers in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", None),
    ("and", None, "and_"),
    ("or", None, "or_"),
    ("xor", None, "xor"),
    ("lshift", None, "shl"),
    ("rshift", None, "lshr"),
):
    _operator(getattr(operator, f"__{_name}__"), _on_floats, _on_integers)
    _operator(getattr(operator, f"__i{_name}__"), _on_floats, _on_integers)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _operator(getattr(operator, _name), _sign, _sign)
_teach(operator.neg, _shared, lambda site: site.build.fneg(site.values[0]), [_LanesType])
_teach(operator.invert, _shared, lambda site: site.build.not_(site.values[0]), [_LanesType])
_teach(abs, _shared, lambda site: site.llvm("fabs", site.values[0]), [_LanesType])


@_function(lambda _, dtype: _LanesType(dtype.dtype))
def cast(site: _Site) -> Any:
    """cast(value, dtype): convert lanes, or spread a scalar. Floats must fit an integer type."""
    target = site.kinds[1].dtype
    value = site.lanes(0, _LanesType(target))
    if value.type == site.result:
        return value
    source = site.kinds[0].scalar
    from_float, to_float = isinstance(source, types.Float), isinstance(target, types.Float)
    if from_float != to_float:
        return (site.build.fptosi if from_float else site.build.sitofp)(value, site.result)
    if target.bitwidth > source.bitwidth:
        return (site.build.fpext if to_float else site.build.sext)(value, site.result)
    return (site.build.fptrunc if to_float else site.build.trunc)(value, site.result)


@_function(lambda _, dtype: _LanesType(dtype.dtype))
def reinterpret(site: _Site) -> Any:
    """reinterpret(lanes, dtype): the same bits as another type."""
    return site.build.bitcast(site.values[0], site.result)


@_function(lambda _, a, b: _shared(a, b))
def select(site: _Site) -> Any:
    """select(mask, a, b): a in the lanes where the mask is set, and b in the others."""
    kind = _shared(*site.kinds[1:])
    return site.build.select(site.values[0], site.lanes(1, kind), site.lanes(2, kind))


def _extreme(site: _Site, sign: str) -> Any:
    kind = _shared(*site.kinds)
    a, b = site.lanes(0, kind), site.lanes(1, kind)
    return site.build.select(site.build.fcmp_ordered(sign, a, b), a, b)


@_function(_shared)
def lesser(site: _Site) -> Any:
    """lesser(a, b) of floats: b if either is NaN."""
    return _extreme(site, "<")


@_function(_shared)
def greater(site: _Site) -> Any:
    """greater(a, b) of floats: b if either is NaN."""
    return _extreme(site, ">")


@_function(_shared)
def floor(site: _Site) -> Any:
    return site.llvm("floor", *site.values)


@_function(_shared)
def sqrt(site: _Site) -> Any:
    return site.llvm("sqrt", *site.values)


@_function(lambda lanes: lanes.scalar)
def least(site: _Site) -> Any:
    """The smallest float in any lane, leaving out NaN."""
    return site.llvm("vector.reduce.fmin", *site.values)


@_function(lambda lanes: lanes.scalar)
def most(site: _Site) -> Any:
    """The largest float in any lane, leaving out NaN."""
    return site.llvm("vector.reduce.fmax", *site.values)


@_function(lambda _: types.int64)
def bits(site: _Site) -> Any:
    """A mask as an integer, with bit i for lane i."""
    return site.build.zext(site.build.bitcast(site.values[0], ir.IntType(WIDTH)), site.result)


@_function(lambda lanes, _: lanes.scalar)
def lane(site: _Site) -> Any:
    """lane(lanes, i): one of the numbers."""
    return site.build.extract_element(*site.values)


@_function(lambda lanes, *_: lanes)
def with_lane(site: _Site) -> Any:
    """with_lane(lanes, i, value): the lanes with one of them changed."""
    return site.build.insert_element(site.values[0], site.values[2], site.values[1])


@_function(lambda memory, _: _LanesType(memory.dtype))
def load(site: _Site) -> Any:
    """load(memory, i): sixteen elements from element i on."""
    place = site.build.bitcast(site.element(site.integer(1)), site.result.as_pointer())
    return site.build.load(place, align=1)


@_function(lambda memory, _: types.UniTuple(_LanesType(memory.dtype), 3))
def load_triples(site: _Site) -> Any:
    """load_triples(memory, i): a, b and c from a0 b0 c0 a1 b1 c1 and so on."""
    triples = ir.VectorType(site.result.element.element, 3 * WIDTH)
    place = site.build.bitcast(site.element(site.integer(1)), triples.as_pointer())
    loaded = site.build.load(place, align=1)
    return cgutils.pack_array(
        site.build, [site.pick(loaded, range(first, 3 * WIDTH, 3)) for first in range(3)]
    )


@_function(lambda memory, _: _LanesType(memory.dtype))
def gather(site: _Site) -> Any:
    """gather(memory, indices): one element for each lane."""
    found = site.result(None)
    for i in map(_I32, range(WIDTH)):
        element = site.element(site.build.extract_element(site.values[1], i))
        found = site.build.insert_element(found, site.build.load(element), i)
    return found


@_function(lambda memory, _, lanes: types.none if memory.dtype == lanes.scalar else None)
def store(site: _Site) -> None:
    """store(memory, i, lanes)."""
    site.write(site.values[2], site.integer(1))


@_function(lambda memory, _, __, lanes: types.none if memory.dtype == lanes.scalar else None)
def store_patch(site: _Site) -> None:
    """store_patch(memory, i, pitch, lanes): a square of an image whose lines are `pitch` apart."""
    offset = site.integer(1)
    for first in range(0, WIDTH, SIDE):
        site.write(site.pick(site.values[3], range(first, first + SIDE)), offset)
        offset = site.build.add(offset, site.integer(2))


@_function(lambda *_: types.none)
def store_quads(site: _Site) -> None:
    """store_quads(memory, i, a, b, c, d): a0 b0 c0 d0 a1 b1 c1 d1 and so on."""

    def interleave(a: Any, b: Any) -> Any:
        count = a.type.count
        order = [i // 2 + i % 2 * count for i in range(2 * count)]
        return site.build.shuffle_vector(a, b, ir.VectorType(_I32, 2 * count)(order))

    a, b, c, d = site.values[2:]
    site.write(interleave(interleave(a, c), interleave(b, d)), site.integer(1))


@_function(lambda *_: types.none)
def copy(site: _Site) -> None:
    """copy(target, source, count): elements of the target's size, which must not overlap."""
    size = site.kinds[0].dtype.bitwidth // 8
    cgutils.raw_memcpy(site.build, *site.values[:2], site.integer(2), size)


@_function(lambda memory, _: types.CPointer(memory.dtype))
def pointer(site: _Site) -> Any:
    """pointer(memory, i): a pointer to element i."""
    return site.element(site.integer(1))


@_function(lambda _, dtype: types.CPointer(dtype.dtype))
def pointer_at(site: _Site) -> Any:
    """pointer_at(address, dtype): a pointer from an address, or from a pointer of another type."""
    convert = (
        site.build.inttoptr if isinstance(site.kinds[0], types.Integer) else site.build.bitcast
    )
    return convert(site.values[0], site.result)


@_function(lambda *_: types.int64)
def address_of(site: _Site) -> Any:
    """address_of(memory, i): the address of element i."""
    return site.build.ptrtoint(site.element(site.integer(1)), site.result)


@_function(lambda dtype: types.CPointer(dtype.dtype))
def scratch(site: _Site) -> Any:
    """scratch(dtype): room on the stack for 64 elements."""
    return cgutils.alloca_once(site.build, site.result.pointee, size=64)


@_function(lambda *_: types.none)
def call(site: _Site) -> None:
    """call(address, *arguments): call a C function that returns nothing."""
    target, *arguments = site.values
    shape = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    site.build.call(site.build.inttoptr(target, shape.as_pointer()), arguments)


@_function(lambda _: types.int64)
def count_bits(site: _Site) -> Any:
    return site.llvm("ctpop", site.integer(0))


@_function(lambda _: types.int64)
def lowest_bit(site: _Site) -> Any:
    """The position of an integer's lowest set bit; 64 if there is none."""
    return site.llvm("cttz", site.integer(0), cgutils.false_bit)


@_function(lambda: types.int64)
def ticks(site: _Site) -> Any:
    """The CPU's time stamp counter, which runs at a fixed rate."""
    shape = ir.FunctionType(site.result, [])
    counter = cgutils.get_or_insert_function(site.build.module, shape, "llvm.readcyclecounter")
    return site.build.call(counter, [])
