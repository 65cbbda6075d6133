"""The `TileSource` of a compiled field: hands stacks to the kernel, from any number of threads.

Owns each thread's machine and workspace, and the cache of columns that they share.
"""

import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.errors import FieldWarning
from outcrop.field import custom
from outcrop.field.machine import Machine, make_machine
from outcrop.field.tape import Tape
from outcrop.jit import kernel
from outcrop.lanes import ticks
from outcrop.meshing import kernels
from outcrop.meshing.columns import ColumnCache
from outcrop.meshing.tile import AIR, ROCK, Stack, TileMesh
from outcrop.meshing.workspace import MAX_STACK, PAGE, Tally, new_workspace

_WITHOUT_SURFACE = {kernels.IS_AIR: AIR, kernels.IS_ROCK: ROCK, kernels.NOT_BUILT: None}


@dataclass(frozen=True)
class Terrain:
    """All that decides a world's tiles."""

    tape: Tape
    has_cap: bool  # If so, the last bit of each float32 sample is set where the cap is nearer.
    voxel_size: float
    # Taken, and never released, by the thread that warns of NaN.
    warned: threading.Lock = field(default_factory=threading.Lock, compare=False)


class Scratch(NamedTuple):
    """One thread's memory. After a build it still holds the last sampled tile's grid and edges."""

    machine: Machine
    workspace: Any
    tally: NDArray[np.int64]
    any_not_finite: NDArray[np.int64]


class TileBuilder:
    def __init__(self, terrain: Terrain, *, proofs: bool = True, profile: bool = False) -> None:
        self.terrain = terrain
        self._flags = proofs * kernels.PROOFS | terrain.has_cap * kernels.HAS_CAP
        self._profiling = profile
        self._columns = ColumnCache()
        self._thread = threading.local()
        self._tallies: list[NDArray[np.int64]] = []
        self._start = (_ticks(), time.perf_counter()) if profile else (0, 0.0)

    @property
    def identity(self) -> str:
        return f"{self.terrain.tape.identity}@{self.voxel_size!r}"

    @property
    def voxel_size(self) -> float:
        return self.terrain.voxel_size

    def prepare(self) -> None:
        scratch = self.scratch()
        pages, izs = np.zeros((0, PAGE)), np.zeros(0, np.int64)
        kernels.build_stack(scratch.machine, new_workspace(), pages, izs, 0, 0, 0, 1.0, 0, 0)

    def build(
        self, lod: int, ix: int, iy: int, izs: Sequence[int], max_sampled: int = MAX_STACK
    ) -> Stack:
        if not 0 < len(izs) <= MAX_STACK:
            raise ValueError(f"a stack holds 1 to {MAX_STACK} tiles, not {len(izs)}")
        start = _ticks() if self._profiling else 0
        scratch, key = self.scratch(), (lod, ix, iy)
        cached = self._columns.get(key)
        pages = np.empty((len(scratch.machine.columns), PAGE)) if cached is None else cached
        flags = self._flags | (cached is None) * kernels.FRESH_PAGES
        heights, cell_m = np.array(izs, np.int64), self.voxel_size * (1 << lod)
        outcomes, built, sampled = kernels.build_stack(
            scratch.machine, scratch.workspace, pages, heights, *key, cell_m, flags, max_sampled
        )
        self._report_faults(scratch)
        twice = cached is None and self._columns.put(key, pages)
        surfaces = (TileMesh(words, sections, solid) for words, solid, sections in built)
        meshes = [
            next(surfaces) if outcome == kernels.HAS_SURFACE else _WITHOUT_SURFACE[outcome]
            for outcome in outcomes
        ]
        if self._profiling:
            tally = scratch.tally[lod]
            tally[Tally.COLUMN_MISSES if cached is None else Tally.COLUMN_HITS] += 1
            tally[Tally.COLUMNS_COMPUTED_TWICE] += twice
            tally[Tally.SCRATCH_BYTES] += self._thread.__dict__.pop("new_bytes", 0)
            tally[Tally.PYTHON] += _ticks() - start  # `profile` takes the kernel's share out.
        return Stack(meshes, sampled)

    def scratch(self) -> Scratch:
        """The calling thread's."""
        try:
            scratch: Scratch = self._thread.scratch
        except AttributeError:
            machine, work = make_machine(self.terrain.tape), new_workspace()
            work["profiling"] = self._profiling
            scratch = Scratch(machine, work, work["tally"][0], work["any_not_finite"])
            self._thread.scratch = scratch
            self._thread.new_bytes = work.nbytes + sum(np.asarray(a).nbytes for a in machine)
            if self._profiling:
                self._tallies.append(scratch.tally)
        return scratch

    def profile(self) -> dict[int, dict[str, dict[str, float]]]:
        """For each LOD that was built, the `seconds` of each stage and the `counts`.

        The stages do not overlap, and add up to the time spent in `build`.
        """
        tick_s = (time.perf_counter() - self._start[1]) / (_ticks() - self._start[0])
        report = {}
        for lod, tally in enumerate(np.sum(self._tallies, axis=0) if self._tallies else ()):
            tally[Tally.PYTHON] -= tally[: Tally.PYTHON].sum()
            if tally.any():
                seconds = {t.name.lower(): float(tally[t] * tick_s) for t in Tally if t <= Tally.PYTHON}
                counts = {t.name.lower(): tally[t].item() for t in Tally if t > Tally.PYTHON}
                report[lod] = {"seconds": seconds, "counts": counts}
        return report

    def _report_faults(self, scratch: Scratch) -> None:
        not_finite, scratch.any_not_finite[0] = scratch.any_not_finite[0], 0
        custom.raise_failure()
        if not_finite and self.terrain.warned.acquire(blocking=False):
            x, y, z = scratch.workspace["not_finite"][0]
            warnings.warn(
                f"the field is NaN or infinite at ({x:g}, {y:g}, {z:g}), and NaN counts as air:"
                " look for a division by zero, or the sqrt or power of a negative number",
                FieldWarning,
                stacklevel=1,
            )


@kernel
def _ticks() -> int:
    return int(ticks())
