"""Show that ten times the input costs at most twelve times the time and memory.

    python benchmarks/scaling.py [WORD ...]

Runs the workloads whose names contain any of the words, or all. Time is the process's CPU time,
the least of several rounds. Each round repeats the small size ten times, so that a busy machine
disturbs both sizes alike. Memory is the peak that `tracemalloc` sees, in a separate run.
"""

import contextlib
import functools
import gc
import math
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

import outcrop as oc
from measuring import machine, table
from outcrop.edits.history import EditHistory
from outcrop.edits.recovery import recover
from outcrop.field.edits import Edit

FACTOR, TARGET, ROUNDS = 10, 12, 3

Workload = Callable[[int], object]


def carve(count: int) -> oc.World:
    world = oc.World(oc.z)
    for i in range(count):
        world.carve(oc.sphere((i, 0, 0), 2))
    return world


def undo_and_redo(count: int) -> None:
    world = carve(count)
    for turn in world.undo, world.redo:
        for _ in range(count):
            turn()


def carve_and_query(count: int) -> None:
    world = oc.World(oc.z)
    for i in range(count):
        world.carve(oc.sphere((i, 0, 0), 2))
        world.density((i, 0, 0))


def ball(x: float) -> Edit:
    return Edit(False, False, (x, 0, 0), (x, 0, 0), 2)


def share_a_file(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        histories = [EditHistory(Path(folder, "a.edits")) for _ in range(2)]
        for i in range(count):
            histories[i % 2].add(ball(i))


def save_open_and_recover(count: int) -> None:
    history = EditHistory()
    for i in range(count):
        history.add(ball(i))
    with tempfile.TemporaryDirectory() as folder:
        history.save_copy(path := Path(folder, "a.edits"))
        EditHistory(path)
        recover(path, Path(folder, "b.edits"))


def mesh_a_tile(solid: oc.Field) -> None:
    oc.World(solid).tile(0, 0, 0, 0)


def chain(step: Callable[[oc.Field, int], oc.Field]) -> Workload:
    ground = oc.z - oc.noise2(100)
    return lambda count: mesh_a_tile(functools.reduce(step, range(count), ground))


def spheres(count: int) -> list[oc.Field]:
    return [oc.sphere((i, i, i), 1) for i in range(count)]


def wave(count: int) -> list[tuple[float, float]]:
    return [(i, math.sin(i)) for i in range(count)]


WORKLOADS: dict[str, tuple[int, Workload]] = {
    "Edits: `carve`": (1000, carve),
    "Edits: `carve`, then `undo` and `redo` all": (1000, undo_and_redo),
    "Edits: `density` after each `carve`": (500, carve_and_query),
    "Edits: two programs take turns on one file": (100, share_a_file),
    "Edits: save, open and recover a file": (1000, save_open_and_recover),
    "Warps: `warp`": (1000, chain(lambda f, _: f.warp(x=oc.sin(oc.y)))),
    "Warps: `translate`": (1000, chain(lambda f, _: f.translate((1, 0, 0)))),
    "Warps: `rotate`, `scale` and `repeat`": (
        200,
        chain(lambda f, _: f.rotate(1).scale(1.001).repeat((900, 0, 0))),
    ),
    "Shapes: one `union`": (500, lambda count: mesh_a_tile(oc.union(*spheres(count)))),
    "Shapes: a smooth `union` in a loop": (
        500,
        chain(lambda f, i: oc.union(f, oc.sphere((i, i, i), 1), smooth=1)),
    ),
    "Points: `polyline`": (5000, lambda count: mesh_a_tile(oc.polyline(wave(count)) - 2)),
    "Points: `curve`": (5000, lambda count: mesh_a_tile(oc.z - oc.curve(oc.x, wave(count)))),
}


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    gc.collect()
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def peak_megabytes(work: Callable[[], object]) -> float:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compared(small: float, large: float) -> str:
    missed = ", **missed**" if large > TARGET * small else ""
    return f"{small:.3g} → {large:.3g} ({large / small:.1f} times{missed})"


def measure(name: str, count: int, workload: Workload) -> list[str]:
    workload(2)  # Loads the kernels.
    sizes = [functools.partial(workload, n) for n in (count, FACTOR * count)]
    rounds = [(cpu_seconds(sizes[0], FACTOR), cpu_seconds(sizes[1])) for _ in range(ROUNDS)]
    seconds = np.min(rounds, axis=0)
    megabytes = map(peak_megabytes, sizes)
    return [name, f"{count:,} → {FACTOR * count:,}", compared(*seconds), compared(*megabytes)]


def refusal_seconds(shapes: list[oc.Field]) -> float:
    def refused() -> None:
        with contextlib.suppress(oc.InputError):
            oc.World(oc.union(*shapes))
            raise AssertionError("the union was accepted")

    return min(cpu_seconds(refused) for _ in range(ROUNDS))


def main(words: list[str]) -> None:
    names = [name for name in WORKLOADS if not words or any(word in name for word in words)]
    rows = [measure(name, *WORKLOADS[name]) for name in names]
    print(f"{machine()}\n\n{table(['Workload', 'Count', 'CPU seconds', 'Peak MB'], rows)}\n")
    print(f"A union of 20,000 spheres is refused in {refusal_seconds(spheres(20_000)):.2f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
