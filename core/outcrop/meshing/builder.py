"""The `TileSource` of a compiled field: hands stacks to the kernel, from any number of threads.

Owns the cache of columns that the threads share, and lends each its workspace.
"""

import functools
import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.errors import FieldWarning
from outcrop.field import arithmetic, custom, edits
from outcrop.field.edits import NO_EDITS, EditList
from outcrop.field.machine import machine_of
from outcrop.field.tape import Tape
from outcrop.jit import kernel
from outcrop.lanes import ticks
from outcrop.meshing import kernels
from outcrop.meshing.columns import ColumnCache
from outcrop.meshing.tile import AIR, CELLS, ROCK, Stack, TileKey, TileMesh
from outcrop.meshing.workspace import COLUMNS, MAX_STACK, PAGE, SPAN, Tally, Workspace

_WITHOUT_SURFACE = {kernels.IS_AIR: AIR, kernels.IS_ROCK: ROCK, kernels.NOT_BUILT: None}


@dataclass(frozen=True)
class Terrain:
    """All that decides a world's tiles, apart from the edits made since it was loaded."""

    tape: Tape
    has_cap: bool  # If so, the last bit of each float32 sample is set where the cap is nearer.
    voxel_size: float
    own_edits: EditList = NO_EDITS  # Made by the world file, and so as much a part of it.
    # Taken, and never released, by the thread that warns of NaN.
    warned: threading.Lock = field(default_factory=threading.Lock, compare=False)

    @property
    def identity(self) -> str:
        return f"{self.tape.identity}+{self.own_edits.digest}@{self.voxel_size!r}"

    @functools.cached_property
    def untagged(self) -> Tape:
        """The same field in full precision."""
        return self.tape.without(arithmetic.TAG) if self.has_cap else self.tape


class _Spares(threading.local):
    def __init__(self) -> None:
        self.workspaces: list[Workspace] = []  # More than one if a custom function builds tiles.


_SPARES = _Spares()


class TileBuilder:
    def __init__(
        self,
        terrain: Terrain,
        edits: EditList = NO_EDITS,
        *,
        proofs: bool = True,
        profile: bool = False,
    ) -> None:
        self.terrain, self.edits = terrain, edits
        self._flags = (
            proofs * kernels.PROOFS | terrain.has_cap * kernels.HAS_CAP | profile * kernels.PROFILE
        )
        self._columns = ColumnCache()
        self._tallies: list[tuple[int, NDArray[np.int64]]] = []
        self._start = (_ticks(), time.perf_counter()) if profile else None

    @property
    def identity(self) -> str:
        return self.terrain.identity

    @property
    def voxel_size(self) -> float:
        return self.terrain.voxel_size

    def prepare(self) -> None:
        machine, work = machine_of(self.terrain.tape), Workspace()
        kernels.build_stack(
            machine.address, work.address, np.zeros((0, PAGE)), 0, 0, 0, 0, 1.0, 0, 0
        )
        if self.edits:
            edits.address()

    def build(
        self, lod: int, ix: int, iy: int, izs: Sequence[int], max_sampled: int = MAX_STACK
    ) -> Stack:
        if not 0 < len(izs) <= MAX_STACK:
            raise ValueError(f"a stack holds 1 to {MAX_STACK} tiles, not {len(izs)}")
        start, spares = _ticks() if self._start else 0, _SPARES.workspaces
        is_new, work = not spares, spares.pop() if spares else Workspace()
        machine, key, cell_m = (
            machine_of(self.terrain.tape),
            (lod, ix, iy),
            self.voxel_size * (1 << lod),
        )
        cached = self._columns.get(key)
        pages = np.empty((machine.column_count, PAGE)) if cached is None else cached
        flags = self._flags | (cached is None) * kernels.FRESH_PAGES
        machine.set_edits(self._edits_near(ix, iy, izs, cell_m) if self.edits else edits.NOTHING)
        work.izs[: len(izs)] = izs
        words = kernels.build_stack(
            machine.address, work.address, pages, len(izs), *key, cell_m, flags, max_sampled
        )
        spares.append(work)
        self._report_faults(work)
        twice = cached is None and self._columns.put(key, pages)
        meshes = [
            TileMesh(words.pop(0), tuple(report[2:]), report[1])
            if report[0] == kernels.HAS_SURFACE
            else _WITHOUT_SURFACE[report[0]]
            for report in work.reports[: len(izs)].tolist()
        ]
        if self._start:
            tally = work.tally.copy()
            tally[Tally.COLUMN_MISSES if cached is None else Tally.COLUMN_HITS] = 1
            tally[Tally.COLUMNS_COMPUTED_TWICE] = twice
            tally[Tally.SCRATCH_BYTES] = is_new * work.record.nbytes
            self._tallies.append((lod, tally))
            tally[Tally.PYTHON] = -start - tally[: Tally.PYTHON].sum() + _ticks()
        return Stack(meshes, int(work.record["sampled"]))

    def tile(self, key: TileKey) -> TileMesh:
        (mesh,) = self.build(key.lod, key.ix, key.iy, [key.iz]).meshes
        assert mesh is not None
        return mesh

    def edge_samples(self, key: TileKey) -> NDArray[np.float32]:
        """The two samples of each crossed edge of a tile that has a surface."""
        self.tile(key)
        work: Any = _SPARES.workspaces[-1].record
        edges = work["edges"][: work["edge_count"]]
        starts = (edges >> 8) + (edges >> 2 & 63) * COLUMNS
        ends = starts + np.array([1, SPAN, COLUMNS])[edges & 3]
        return np.asarray(work["grid"][np.column_stack([starts, ends])] + 0)  # No -0.

    def profile(self) -> dict[int, dict[str, dict[str, float]]]:
        """For each LOD that was built, the `seconds` of each stage and the `counts`.

        The stages do not overlap, and add up to the time spent in `build`.
        """
        if not self._start:
            return {}
        tick_s = (time.perf_counter() - self._start[1]) / (_ticks() - self._start[0])
        report = {}
        for lod in sorted({lod for lod, _ in self._tallies}):
            sums = np.sum([tally for of, tally in self._tallies if of == lod], axis=0).tolist()
            report[lod] = {
                "seconds": {t.name.lower(): sums[t] * tick_s for t in Tally if t <= Tally.PYTHON},
                "counts": {t.name.lower(): sums[t] for t in Tally if t > Tally.PYTHON},
            }
        return report

    def _edits_near(
        self, ix: int, iy: int, izs: Sequence[int], cell_m: float
    ) -> NDArray[np.float64]:
        lo = [(i * CELLS - 1) * cell_m for i in (ix, iy, min(izs))]
        hi = [(i * CELLS + SPAN) * cell_m for i in (ix, iy, max(izs))]
        return self.edits.packed(lo, hi, cell_m, tags=self.terrain.has_cap)

    def _report_faults(self, work: Workspace) -> None:
        custom.raise_failure()
        if work.record["any_not_finite"] and self.terrain.warned.acquire(blocking=False):
            x, y, z = work.record["not_finite"]
            warnings.warn(
                f"the field is NaN or infinite at ({x:g}, {y:g}, {z:g}), and NaN counts as air:"
                " look for a division by zero, or the sqrt or power of a negative number",
                FieldWarning,
                stacklevel=1,
            )


@kernel
def _ticks() -> int:
    return int(ticks())
