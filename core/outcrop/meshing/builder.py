"""The `TileSource` of a compiled field: hands stacks to the kernel, from any number of threads.

Owns the cache of columns that the threads share, and lends each its workspace.
"""

import functools
import itertools
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop import jit
from outcrop.base.errors import FieldWarning
from outcrop.field import edits
from outcrop.field.edits import NO_EDITS, EditList
from outcrop.field.graph import Field
from outcrop.field.interpreter import machine_of
from outcrop.field.ops import arithmetic, custom
from outcrop.field.tape import Tape
from outcrop.jit import kernel
from outcrop.jit.simd import ticks
from outcrop.meshing import mesher
from outcrop.meshing.columns import ColumnCache, Pages
from outcrop.meshing.tile import (
    AIR,
    CELLS,
    MAX_REQUESTS,
    MAX_STACK,
    ROCK,
    Request,
    Stack,
    TileKey,
    TileMesh,
)
from outcrop.meshing.workspace import COLUMNS, PAGE, SPAN, Tally, Workspace

_WITHOUT_SURFACE = {mesher.IS_AIR: AIR, mesher.IS_ROCK: ROCK, mesher.NOT_BUILT: None}


@dataclass(frozen=True)
class CompiledTerrain:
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

    @property
    def density_tape(self) -> Tape:
        return self.untagged


def compile_terrain(
    solid: Field,
    cap: Field | None,
    seed: int,
    params: Mapping[str, float],
    voxel_size: float,
    source_edits: EditList = NO_EDITS,
) -> CompiledTerrain:
    if cap is not None:
        tagged = (Field(arithmetic.TAG, f, settings=[i]) for i, f in enumerate((solid, cap)))
        solid = Field(arithmetic.MINIMUM, *tagged)
    return CompiledTerrain(Tape(solid, seed, params), cap is not None, voxel_size, source_edits)


class _Spares(threading.local):
    def __init__(self) -> None:
        self.workspaces: list[Workspace] = []  # More than one if a custom function builds tiles.


_SPARES = _Spares()


class TileBuilder:
    def __init__(
        self,
        terrain: CompiledTerrain,
        edits: EditList = NO_EDITS,
        *,
        proofs: bool = True,
        profile: bool = False,
    ) -> None:
        self.terrain, self.edits = terrain, edits
        self._flags = (
            proofs * mesher.PROOFS | terrain.has_cap * mesher.HAS_CAP | profile * mesher.PROFILE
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
        jit.load([mesher.MESHER, *[edits.APPLY] * bool(self.edits)])
        machine_of(self.terrain.tape)

    def build_stacks(self, requests: Sequence[Request], max_sampled: int) -> list[Stack]:
        start, spares, lod = _ticks() if self._start else 0, _SPARES.workspaces, requests[0].lod
        is_new, work = not spares, spares.pop() if spares else Workspace()
        machine, cell_m = machine_of(self.terrain.tape), self.voxel_size * (1 << lod)
        cached = [self._columns.get(request[:3]) for request in requests]
        pages = [np.empty((machine.column_count, PAGE)) if p is None else p for p in cached]
        near = [self._edits_near(request, cell_m) for request in requests]
        orders = _orders(requests, pages, cached, near)
        izs = [iz for request in requests for iz in request.izs]
        work.izs[: len(izs)] = izs
        words = mesher.build_stacks(
            machine.address, work.address, orders, lod, cell_m, self._flags, max_sampled
        )
        spares.append(work)
        self._report_faults(work)
        fresh = [
            (r[:3], new) for r, new, old in zip(requests, pages, cached, strict=True) if old is None
        ]
        twice = sum([self._columns.put(*item) for item in fresh])
        meshes = iter(_meshes(work.reports[: len(izs)], words))
        stacks = [
            Stack(list(itertools.islice(meshes, len(request.izs))), sampled)
            for request, sampled in zip(requests, orders[:, -1].tolist(), strict=True)
        ]
        if self._start:
            tally = work.tally.copy()
            tally[Tally.COLUMN_HITS] = len(requests) - len(fresh)
            tally[Tally.COLUMN_MISSES], tally[Tally.COLUMNS_COMPUTED_TWICE] = len(fresh), twice
            tally[Tally.SCRATCH_BYTES] = is_new * work.record.nbytes
            self._tallies.append((lod, tally))
            tally[Tally.PYTHON] = -start - tally[: Tally.PYTHON].sum() + _ticks()
        return stacks

    def build(self, lod: int, ix: int, iy: int, izs: Sequence[int]) -> Stack:
        """One stack, with no tile left out."""
        return self.build_stacks([Request(lod, ix, iy, tuple(izs))], MAX_STACK)[0]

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

        The stages do not overlap, and add up to the time spent building.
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

    def _edits_near(self, request: Request, cell_m: float) -> NDArray[np.float64]:
        if not self.edits:
            return edits.NOTHING
        _, ix, iy, izs = request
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


def _orders(
    requests: Sequence[Request], pages: list[Pages], cached: list[Pages | None], near: list[Pages]
) -> NDArray[np.int64]:
    """Rows of ORDER. The kernel checks no index, so this must."""
    if len(requests) > MAX_REQUESTS or not all(0 < len(r.izs) <= MAX_STACK for r in requests):
        raise ValueError(f"a call takes up to {MAX_REQUESTS} stacks of 1 to {MAX_STACK} tiles")
    rows = [
        (ix, iy, len(izs), own.ctypes.data, old is None, *edits.addresses(packed), 0)
        for (_, ix, iy, izs), own, old, packed in zip(requests, pages, cached, near, strict=True)
    ]
    return np.array(rows, np.int64)


def _meshes(reports: NDArray[np.int64], words: list[mesher.Words]) -> list[TileMesh | None]:
    outcomes = reports[:, 0].tolist()
    meshes = list(map(_WITHOUT_SURFACE.get, outcomes))
    places = [at for at, outcome in enumerate(outcomes) if outcome == mesher.HAS_SURFACE]
    for at, own in zip(places, words, strict=True):
        _, solid_faces, *sections = reports[at].tolist()
        meshes[at] = TileMesh(own, tuple(sections), solid_faces)
    return meshes


@kernel
def _ticks() -> int:
    return int(ticks())
