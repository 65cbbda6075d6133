from typing import Annotated

import numpy as np

from outcrop.jit import Array1, cache, kernel
from outcrop.jit.pointers import (
    Pointer,
    copy,
    pointer,
    pointer_cast,
    pointer_to,
    stack_array,
    subarray,
)
from outcrop.jit.structs import Struct, struct_at


class Item(Struct):
    flags: Annotated[Pointer[np.int8], 3]  # Leaves padding before the next field.
    weight: float


class Bag(Struct):
    count: int
    items: Pointer[Item]
    totals: Annotated[Pointer[np.float32], (2, 2)]
    cursor: Pointer[np.float32]


def test_a_kernel_and_numpy_see_the_same_fields():
    @kernel
    def run(address: int) -> None:
        bag = struct_at(address, Bag)
        bag.cursor = pointer(bag.totals, 2)
        for i in range(bag.count):
            item = bag.items[i]
            bag.cursor[1] += item.weight
            item.weight = i
            item.flags[2] = item.flags[0] + 1
        bag.count -= 1

    items, bag = np.array([((4, 0, 0), 1.5), ((6, 0, 0), 2)], Item.dtype), np.zeros((), Bag.dtype)
    bag["count"], bag["items"] = len(items), pointer_to(items)
    run(bag.ctypes.data)
    assert (bag["count"], bag["totals"].tolist()) == (1, [[0, 0], [0, 3.5]])
    assert items["flags"].tolist() == [[4, 0, 5], [6, 0, 7]]
    assert items["weight"].tolist() == [0, 1]


def test_pointers_offset_narrow_cast_and_copy():
    @kernel
    def run(values: Array1[np.int32]):
        middle, local = pointer(values, 2), stack_array(np.int32)
        local[0], local[1] = middle[-2], middle[1]
        copy(subarray(values, 4, 2), local, 2)
        return pointer_cast(middle, np.int64)[0]

    values = np.arange(10, 17, dtype=np.int32)
    assert run(values) == 13 << 32 | 12
    assert values.tolist() == [10, 11, 12, 13, 10, 13, 16]


def test_the_layout_of_a_nested_struct_is_part_of_the_cache_key():
    def key(length):
        class Inner(Struct):
            values: Annotated[Pointer[np.int8], length]

        class Outer(Struct):
            inner: Pointer[Inner]

        return cache.path_for("example", lambda address: struct_at(address, Outer), {})

    assert key(3) == key(3) != key(4)
