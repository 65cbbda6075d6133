"""`TileBuilder`: the `TileSource` that meshes a compiled field, on any number of threads.

This is the Python side of `mesher`. It owns the column cache that the threads share, gives each
thread a workspace, and turns the kernel's reports into meshes.
"""

import itertools
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from outcrop import jit
from outcrop.base.errors import FieldWarning
from outcrop.field.edit_kernel import APPLY_EDITS
from outcrop.field.edits import EMPTY_TABLE, NO_EDITS, EditList, addresses
from outcrop.field.functions import minimum, where
from outcrop.field.graph import Field
from outcrop.field.interpreter import interpreter_for
from outcrop.field.ops import custom
from outcrop.field.tape import Tape
from outcrop.jit.pointers import pointer_to
from outcrop.jit.simd import cycle_count
from outcrop.meshing import mesher, tile
from outcrop.meshing.columns import ColumnCache, Pages
from outcrop.meshing.tile import (
    CELLS,
    MAX_REQUESTS,
    MAX_STACK_TILES,
    Request,
    Stack,
    TileKey,
    TileMesh,
)
from outcrop.meshing.workspace import COLUMNS, PAGE, SPAN, Metric, WorkspaceMemory

_WITHOUT_SURFACE = {mesher.IS_AIR: tile.AIR, mesher.IS_SOLID: tile.ROCK, mesher.NOT_BUILT: None}


@dataclass(frozen=True)
class CompiledTerrain:
    """Everything that determines a world's tiles, except the edits made since it was loaded."""

    tape: Tape
    voxel_size: float
    source_edits: EditList  # Made by the world file's own code, and so part of its identity.
    # Acquired, and never released, by the one thread that warns about NaN.
    warned: threading.Lock = field(default_factory=threading.Lock, compare=False)

    @property
    def identity(self) -> str:
        return f"{self.tape.identity}+{self.source_edits.digest}@{self.voxel_size!r}"


def terrain_fields(solid: Field, cap: Field | None) -> list[Field]:
    """Return the density and, given a cap, the integer surface id: 0 for ground, 1 for cap.

    The interval bounds that prune one branch of the minimum also reduce the id to a constant.
    """
    return [solid] if cap is None else [minimum(solid, cap), where(cap - solid, 0, 1)]


def compile_terrain(
    solid: Field,
    cap: Field | None,
    seed: int,
    params: Mapping[str, float],
    voxel_size: float,
    source_edits: EditList = NO_EDITS,
) -> CompiledTerrain:
    density, *ids = terrain_fields(solid, cap)
    return CompiledTerrain(Tape(density, seed, params, *ids), voxel_size, source_edits)


class _ThreadWorkspaces(threading.local):
    def __init__(self) -> None:
        self.idle: list[WorkspaceMemory] = []  # More than one if a custom function builds tiles.


_THREAD = _ThreadWorkspaces()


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
        self._flags = proofs * mesher.PROOFS | profile * mesher.PROFILE
        self._columns = ColumnCache()
        self._metrics: list[tuple[int, NDArray[np.int64]]] = []
        self._start = (_cycle_count(), time.perf_counter()) if profile else None

    @property
    def identity(self) -> str:
        return self.terrain.identity

    @property
    def voxel_size(self) -> float:
        return self.terrain.voxel_size

    def prepare(self) -> None:
        jit.load([mesher.MESHER, *[APPLY_EDITS] * bool(self.edits)])
        interpreter_for(self.terrain.tape)

    def build_stacks(self, requests: Sequence[Request], max_sampled: int) -> list[Stack]:
        start, idle, lod = _cycle_count() if self._start else 0, _THREAD.idle, requests[0].lod
        is_new, work = not idle, idle.pop() if idle else WorkspaceMemory()
        vm, cell_m = interpreter_for(self.terrain.tape), self.voxel_size * (1 << lod)
        cached = [self._columns.get(request[:3]) for request in requests]
        pages = [np.empty((vm.column_count, PAGE)) if p is None else p for p in cached]
        edits = [self._edit_table(request, cell_m) for request in requests]
        tasks = _pack_tasks(requests, pages, cached, edits)
        izs = [iz for request in requests for iz in request.izs]
        work.izs[: len(izs)] = izs
        words = mesher.build_stacks(
            vm.address, work.address, tasks, lod, cell_m, self._flags, max_sampled
        )
        idle.append(work)
        self._report_errors(work)
        misses = [i for i, old in enumerate(cached) if old is None]
        duplicates = sum([self._columns.put(requests[i][:3], pages[i]) for i in misses])
        meshes = iter(_unpack_meshes(work.reports[: len(izs)], words))
        stacks = [
            Stack(list(itertools.islice(meshes, len(request.izs))), sampled)
            for request, sampled in zip(requests, tasks[:, -1].tolist(), strict=True)
        ]
        if self._start:
            metrics = work.record["metrics"].copy()
            metrics[Metric.COLUMN_HITS] = len(requests) - len(misses)
            metrics[Metric.COLUMN_MISSES] = len(misses)
            metrics[Metric.COLUMNS_COMPUTED_TWICE] = duplicates
            metrics[Metric.SCRATCH_BYTES] = is_new * work.record.nbytes
            self._metrics.append((lod, metrics))
            metrics[Metric.PYTHON] = -start - metrics[: Metric.PYTHON].sum() + _cycle_count()
        return stacks

    def build(self, lod: int, ix: int, iy: int, izs: Sequence[int]) -> Stack:
        """Build every tile of one stack."""
        return self.build_stacks([Request(lod, ix, iy, tuple(izs))], MAX_STACK_TILES)[0]

    def tile(self, key: TileKey) -> TileMesh:
        (mesh,) = self.build(key.lod, key.ix, key.iy, [key.iz]).meshes
        assert mesh is not None
        return mesh

    def edge_samples(self, key: TileKey) -> NDArray[np.float32]:
        """Return the two samples of each crossed edge, for a tile that has a surface."""
        self.tile(key)
        work = _THREAD.idle[-1].record
        edges = work["edges"][: work["edge_count"]]
        starts = (edges >> 8) + (edges >> 2 & 63) * COLUMNS
        ends = starts + np.array([1, SPAN, COLUMNS])[edges & 3]
        return np.asarray(work["grid"][np.column_stack([starts, ends])] + 0)  # Turns -0 into 0.

    def profile(self) -> dict[int, dict[str, dict[str, float]]]:
        """For each LOD that was built, return the `seconds` of each stage, and the `counts`.

        The stages do not overlap, and add up to the time spent building.
        """
        if not self._start:
            return {}
        cycle_s = (time.perf_counter() - self._start[1]) / (_cycle_count() - self._start[0])
        report = {}
        for lod in sorted({lod for lod, _ in self._metrics}):
            sums = np.sum([metrics for at, metrics in self._metrics if at == lod], axis=0).tolist()
            seconds = {m.name.lower(): sums[m] * cycle_s for m in Metric if m <= Metric.PYTHON}
            counts = {m.name.lower(): sums[m] for m in Metric if m > Metric.PYTHON}
            report[lod] = {"seconds": seconds, "counts": counts}
        return report

    def _edit_table(self, request: Request, cell_m: float) -> NDArray[np.float64]:
        if not self.edits:
            return EMPTY_TABLE
        _, ix, iy, izs = request
        lo = [(i * CELLS - 1) * cell_m for i in (ix, iy, min(izs))]
        hi = [(i * CELLS + SPAN) * cell_m for i in (ix, iy, max(izs))]
        return self.edits.pack(lo, hi, cell_m)

    def _report_errors(self, work: WorkspaceMemory) -> None:
        custom.raise_failure()
        if work.record["found_non_finite"] and self.terrain.warned.acquire(blocking=False):
            x, y, z = work.record["non_finite_at"]
            warnings.warn(
                f"the field is NaN or infinite at ({x:g}, {y:g}, {z:g}), and NaN counts as air:"
                " look for a division by zero, or the sqrt or power of a negative number",
                FieldWarning,
                stacklevel=1,
            )


def _pack_tasks(
    requests: Sequence[Request], pages: list[Pages], cached: list[Pages | None], edits: list[Pages]
) -> NDArray[np.int64]:
    """Pack each request as a `StackTask`. The kernel checks no index, so check the sizes here."""
    if len(requests) > MAX_REQUESTS or not all(0 < len(r.izs) <= MAX_STACK_TILES for r in requests):
        raise ValueError(
            f"a call takes up to {MAX_REQUESTS} stacks of 1 to {MAX_STACK_TILES} tiles"
        )
    rows = [
        (ix, iy, len(izs), *pointer_to(own), old is None, *addresses(table), 0)
        for (_, ix, iy, izs), own, old, table in zip(requests, pages, cached, edits, strict=True)
    ]
    return np.array(rows, np.int64)


def _unpack_meshes(reports: NDArray[np.int64], words: list[mesher.Words]) -> list[TileMesh | None]:
    outcomes = reports[:, 0].tolist()
    meshes = list(map(_WITHOUT_SURFACE.get, outcomes))
    with_surface = [at for at, outcome in enumerate(outcomes) if outcome == mesher.HAS_SURFACE]
    for at, own in zip(with_surface, words, strict=True):
        _, solid_faces, *sections = reports[at].tolist()
        meshes[at] = TileMesh(own, tuple(sections), solid_faces)
    return meshes


@jit.kernel
def _cycle_count() -> int:
    return cycle_count()
