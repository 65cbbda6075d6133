"""With OUTCROP_CHECK_BOUNDS=1, each kind of access works at its limit and aborts just past it."""

import os
import subprocess
import sys

import pytest

from support.commands import finish

PROGRAM = """
from typing import Annotated
import numpy as np
from outcrop.jit import Array1, CFunction, kernel, kernel_function, simd
from outcrop.jit.pointers import *
from outcrop.jit.structs import Struct, struct_at

class Item(Struct):
    value: int

class Bag(Struct):
    inline: Annotated[Doubles, 4]
    outside: Doubles
    items: Pointer[Item]

@kernel_function
def read(memory, index):
    return memory[index]

def write(memory: Doubles, index: int):
    memory[index] = 1

@kernel
def access(address: int, function: int, array: Array1[np.float64], over: int):
    bag, vector, start = struct_at(address, Bag), simd.load(array, 0), pointer(array, 0)
    {statement}

array = np.zeros(200)[50:150]  # An unchecked overrun would go unnoticed.
items, bag = np.zeros(9, Item.dtype)[:3], np.zeros((), Bag.dtype)
bag["outside"], bag["items"] = pointer_to(array), pointer_to(items)
function = CFunction(write, __name__).address
for over in 0, 1:
    access(bag.ctypes.data, function, array, over)
    print(over, flush=True)
"""

ACCESSES = {
    "array": ("array[99 + over] = 1", "access"),
    "pointer": ("read(start, 99 + over)", "read"),
    "before a pointer": ("pointer(array, 5)[-5 - over] = 1", "access"),
    "subarray": ("subarray(start, 10, 5)[4 + over] = 1", "access"),
    "cast pointer": ("pointer_cast(start, np.float32)[199 + over] = 1", "access"),
    "stack array": ("stack_array(np.int32)[63 + over] = 1", "access"),
    "copy": ("copy(start, bag.inline, 4 + over)", "access"),
    "vector load": ("simd.load(array, 84 + over)", "access"),
    "vector store": ("simd.store(start, 84 + over, vector)", "access"),
    "gather": ("simd.gather(start, simd.cast(99 + over, np.int32))", "access"),
    "square": ("simd.store_square(start, 66 + over, 10, vector)", "access"),
    "lane": ("simd.extract(vector, 15 + over)", "access"),
    "inline array": ("bag.inline[3 + over] = 1", "access"),
    "pointer field": ("bag.outside[99 + over] = 1", "access"),
    "pointer to structs": ("bag.items[2 + over].value = 1", "access"),
    "C function": ("call(function, start, 99 + over)", "write"),
}


def run(statement, folder, check):
    command = [sys.executable, "-c", PROGRAM.format(statement=statement)]
    environment = os.environ | {"OUTCROP_CHECK_BOUNDS": check}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return finish(subprocess.Popen(command, cwd=folder, env=environment, **pipes))


@pytest.mark.parametrize("kind", ACCESSES)
def test_a_planted_overrun_is_caught(kind, tmp_path):
    statement, function = ACCESSES[kind]
    status, out, err = run(statement, tmp_path, "1")
    assert (status != 0, out) == (True, "0\n"), err
    assert f"out-of-bounds access in __main__.{function}" in err


def test_checked_and_unchecked_kernels_do_not_share_a_cache_entry(tmp_path):
    outputs = [run(ACCESSES["array"][0], tmp_path, check)[1] for check in "010"]
    assert outputs == ["0\n1\n", "0\n", "0\n1\n"]
