"""Stream a world round a moving eye. The window, captures and the benchmark all drive this.

    eye -> clipmap -> plan -> scheduler -> workers -> results -> store -> shown set -> view

Call every method from one thread, the store's. This module only joins the parts, once a frame.
"""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from outcrop import jit
from outcrop.base import limits
from outcrop.base.camera import EYE_HEIGHT_M
from outcrop.base.errors import InputError, OutcropError
from outcrop.base.limits import Vector
from outcrop.meshing.tile import TileKey, TileMesh, TileSource
from outcrop.streaming.clipmap import NOWHERE, Clipmap, tile_at
from outcrop.streaming.cut.octree import N_SHOWN
from outcrop.streaming.cut.shown_set import EVERYWHERE, KERNELS, ShownSet
from outcrop.streaming.cut.tile_table import NoStore, Residents
from outcrop.streaming.jobs.job import Result
from outcrop.streaming.jobs.mesh_cache import SPARE_BYTES, MeshCache
from outcrop.streaming.jobs.plan import Wants
from outcrop.streaming.jobs.scheduler import Scheduler
from outcrop.streaming.jobs.worker_pool import WorkerPool
from outcrop.streaming.origin import recentred
from outcrop.streaming.settings import Admission, StreamSettings
from outcrop.streaming.support import Motion, support_tile
from outcrop.streaming.telemetry.collector import TelemetryCollector
from outcrop.streaming.telemetry.milestones import Progress
from outcrop.streaming.telemetry.status import JobSpan, LodMap, Ring, Snapshot, TileReport
from outcrop.streaming.telemetry.trace import Trace
from outcrop.streaming.view import Milestone, TileStore, View
from outcrop.streaming.world_changes import NO_BOXES, Change, WorldChanges

FRAME_S = 1 / 60

# The shares of a frame for the store. They grow with a slow frame, which so holds up no streaming.
_UPLOAD_SHARE, _FIRST_VIEW_UPLOAD_SHARE, _FREE_SHARE = 0.06, 0.4, 0.02
SLOWEST_FRAME_S = 0.5
_LEAST_UPLOADS = 4

_RETRY_S = 0.5  # The least time between offers of refused meshes to the store.
_HELD_PATIENCE_S = 1.0  # After this, a held world counts as on show once its ring is.


class Focus(NamedTuple):
    """All of the camera that the plan depends on. While it stays the same, so does the plan."""

    centre: TileKey
    support: TileKey
    lookahead: tuple[TileKey, ...]
    upto: Milestone


class Streamer:
    def __init__(
        self,
        source: TileSource,
        store: TileStore | None = None,
        settings: StreamSettings | None = None,
        *,
        trace: Path | None = None,
        linger_s: float = 0.0,
        pool: Callable[[Scheduler, MeshCache], WorkerPool] = WorkerPool,
    ) -> None:
        """Return at once; kernels load on another thread, and views are empty until then.

        `trace` is a .jsonl or .json file, written by `close`. A tile that leaves the view keeps
        its handle for `linger_s`, for a cross-fade. Tests pass a `pool` with a fake clock.
        """
        linger_s = limits.number("linger_s", linger_s, 0)
        self._trace, self._cache = Trace(trace), MeshCache()
        self._scheduler = Scheduler(settings or StreamSettings(), self._trace)
        self._pool = pool(self._scheduler, self._cache)
        self.chores = self._pool.chores
        self._residents = Residents(NoStore() if store is None else store, self._pool.now, linger_s)
        self.shown = ShownSet(self._residents, self._trace)
        self._editions = WorldChanges(source, lambda new: self._pool.prepare(lambda: _prepare(new)))
        self._motion, self._progress = Motion(), Progress()
        self._inspector = TelemetryCollector(
            self._scheduler,
            self._pool,
            self._cache,
            self._editions,
            self.shown,
            self._residents,
            self._progress,
        )
        self._focus: Focus | None = None
        self._origin_m: Vector = (0.0, 0.0, 0.0)
        self._voxel_size = source.voxel_size
        self._updated_s = self._update_ms = self._upload_ms = 0.0
        self._retry_s, self._frees = math.inf, 0
        self._closed = False
        self._pool.staff(self.settings.workers)

    def update(
        self, eye: Vector, *, feet: Vector | None = None, upto: Milestone = Milestone.FULL
    ) -> View:
        """Do one frame's streaming, without waiting. `feet` is by default 1.6 m under the eye.

        Nothing beyond `upto` is requested. So a new streamer with a still eye shows exactly that
        milestone's tiles once `View.reached` gets there, whatever the number of workers.
        """
        frame_s = min(max(self._pool.now() - self._updated_s, FRAME_S), SLOWEST_FRAME_S)
        return self._update(eye, feet, upto, frame_s)

    def settle(self, eye: Vector, upto: Milestone = Milestone.FULL) -> View:
        """Update until `upto` is reached. Raises the error of a job that failed."""
        self._motion.reset()
        while (view := self._update(eye, None, upto, math.inf)).reached < upto:
            if self.shown.failures and not self._editions.pending:
                raise self.shown.failures[0].error
            if self.settings.admission is Admission.LEGACY:
                self._pool.sleep(self._updated_s + FRAME_S - self._pool.now())
            else:
                self._pool.wait(SLOWEST_FRAME_S / 10)
        if self._editions.error:
            raise self._editions.error
        return view

    def _update(self, eye: Vector, feet: Vector | None, upto: Milestone, frame_s: float) -> View:
        if self._closed:
            raise OutcropError("this streamer is closed")
        x, y, z = eye = limits.position("eye", eye)
        feet = (x, y, z - EYE_HEIGHT_M) if feet is None else limits.position("feet", feet)
        now_s, store_s = self._pool.now(), self._residents.store_s
        self._free(now_s, frame_s)
        self._advance_edition(now_s)
        if self._editions.current.version:
            focus = self._look(eye, feet, upto, now_s)
            applied = self._upload(frame_s)
            if self.shown.swap(self._editions.current.version, now_s) or focus != self._focus:
                self._progress.review(self.shown, focus.support, focus.lookahead, self._pool.now())
            self._schedule(focus, applied)
        view = self._view(eye, now_s)
        self._updated_s, self._update_ms = now_s, 1000 * (self._pool.now() - now_s)
        self._upload_ms = 1000 * (self._residents.store_s - store_s)
        return view

    def _free(self, now_s: float, frame_s: float) -> None:
        """Hand back what has left, and offer the room to meshes that the store had refused."""
        self._residents.free(now_s, frame_s * _FREE_SHARE)
        freed, self._frees = self._residents.frees > self._frees, self._residents.frees
        if freed and self.shown.refused and self._retry_s == math.inf:
            self._retry_s = now_s + _RETRY_S
        if now_s >= self._retry_s:
            self.shown.retry_refused()
            self._focus, self._retry_s = None, math.inf

    def _advance_edition(self, now_s: float) -> None:
        editions = self._editions
        change = editions.advance(editing=self.shown.editing, on_show=self._on_show)
        if editions.error and not editions.current.version:
            raise editions.error
        if change is None:
            return
        version, voxel_size = editions.current.version, change.source.voxel_size
        if change.restart:
            self._cache.clear(version)
        if change.restart or voxel_size != self._voxel_size:
            self.shown.aim(NOWHERE)
            self.shown.swap(version, now_s)
            self._voxel_size, self._origin_m = voxel_size, (0.0, 0.0, 0.0)
        if change.whole:
            self._progress.begin(now_s)
        boxes_voxels = EVERYWHERE if change.whole else change.boxes_m / voxel_size
        self.shown.outdate(boxes_voxels, version, together=not change.whole)
        self._trace.note(now_s, "reload" if change.whole else "edit", version=version)
        self._focus = None

    def _on_show(self) -> bool:
        waited = self._pool.now() - self._progress.began_s > _HELD_PATIENCE_S
        return self._is_idle() or (waited and self._progress.reached >= Milestone.RING)

    def _is_idle(self) -> bool:
        with self._pool.lock:
            return self._scheduler.idle

    def _look(self, eye: Vector, feet: Vector, upto: Milestone, now_s: float) -> Focus:
        settings, voxel_size, last = self.settings, self._voxel_size, self._focus
        self._motion.observe(feet, now_s, voxel_size)
        if upto < Milestone.FULL and self.shown.counts[1:, N_SHOWN].any():
            upto = Milestone.FULL  # Coarse tiles are shown, and only a whole view can split them.
        lookahead = self._motion.lookahead(voxel_size) if settings.lookahead else ()
        focus = Focus(tile_at(eye, voxel_size), support_tile(feet, voxel_size), lookahead, upto)
        if focus.support != self._progress.ring.support:
            self._trace.note(now_s, "support", key=focus.support)
        if last is None or focus.centre != last.centre:
            clipmap = Clipmap.around(focus.centre, settings.clip_radius, settings.max_clip_level)
            if clipmap != self.shown.clipmap:
                self.shown.aim(clipmap)
        return focus

    def _upload(self, frame_s: float) -> list[Result]:
        """Take finished results, the urgent first, while the budget lasts. Returns those taken."""
        whole_once = Milestone.FULL in self._progress.milestones_s
        budget_s = frame_s * (_UPLOAD_SHARE if whole_once else _FIRST_VIEW_UPLOAD_SHARE)
        with self._pool.lock:
            finished = sorted(self._scheduler.finished, key=lambda result: result.job.lane)
        applied, uploads, deadline_s = [], 0, math.inf
        for result in finished:
            if result.job.edition is self._editions.current:
                meshes = result.meshes
                if meshes and uploads >= _LEAST_UPLOADS and self._pool.now() > deadline_s:
                    continue
                self.shown.take(result)
                if meshes and not uploads:  # A driver may block on a frame's first call.
                    deadline_s = self._pool.now() + budget_s
                uploads += meshes
            applied.append(result)
        return applied

    def _schedule(self, focus: Focus, applied: list[Result]) -> None:
        scheduler, wants = self._scheduler, None
        if focus != self._focus or scheduler.needs_plan:
            scouts = self._motion.scouts(self._voxel_size) if focus.lookahead else ()
            urgent = self.shown.urgent([focus.support, *focus.lookahead, *scouts], self._pool.now())
            wants = Wants(urgent, self.shown.unbuilt, self.shown.clipmap, focus.centre, focus.upto)
        self._focus = focus
        self._cache.limit_bytes = SPARE_BYTES + self._residents.nbytes
        with self._pool.lock:
            now_s = self._pool.now()
            scheduler.applied(applied, now_s)
            if wants:
                scheduler.plan(wants, self._editions.current, now_s)
            scheduler.frame(self._motion.moving or not self.ring.ready, now_s)
            self._pool.wake()
            if self._trace.on and not scheduler.idle:
                lods = self._inspector.lods()
                self._trace.admission(now_s, lods, len(scheduler.running), scheduler.backlog)

    def _view(self, eye: Vector, now_s: float) -> View:
        origin_m = recentred(self._origin_m, eye, self._voxel_size)
        if origin_m is not self._origin_m:
            self._origin_m = origin_m
            self._trace.note(now_s, "recentre", origin_m=origin_m)
            if self._editions.current.version:
                self.shown.check()  # After the commit, so that a fault is raised once.
        tiles, _ = self._residents.drawn()
        return View(tiles, origin_m, self._voxel_size, self._inspector.reached)

    @property
    def settings(self) -> StreamSettings:
        return self._scheduler.settings

    def configure(self, settings: StreamSettings) -> None:
        """Change any setting in mid-flight."""
        if settings != self.settings:
            with self._pool.lock:
                self._scheduler.settings, self._focus = settings, None
            self._pool.staff(settings.workers)

    def replace(self, source: TileSource, *, held: bool = False) -> None:
        """Change the world in place; the old terrain stays until the new replaces it.

        While `held`, as by a slider, one world is shown before the latest begins. Edits that the
        last source did not have must come through `edit`.
        """
        self._editions.add(Change(source, NO_BOXES, whole=True, held=held))

    def edit(self, source: TileSource, boxes: Iterable[tuple[Vector, Vector]]) -> None:
        """Change to a source that differs only within these boxes (low and high corners)."""
        boxes_m = np.array(list(boxes) or NO_BOXES, np.float64)
        if boxes_m.shape[1:] != (2, 3) or not (boxes_m[:, 0] <= boxes_m[:, 1]).all():
            raise InputError(
                "boxes must be pairs of a low and a high corner, of three numbers each"
            )
        self._editions.add(Change(source, boxes_m))

    def restart(self) -> None:
        """Forget every tile, shown or cached, and stream the view again."""
        self._editions.add(Change(self._editions.latest, NO_BOXES, whole=True, restart=True))

    @property
    def voxel_size(self) -> float:
        """Of the tiles that are shown."""
        return self._voxel_size

    @property
    def ring(self) -> Ring:
        """The support ring as of the last update. `ring.ready` opens the walker's gate."""
        return self._progress.ring

    @property
    def is_done(self) -> bool:
        """Whether the view is whole, or as whole as its failed tiles let it be."""
        is_stuck = bool(self.shown.failures) and self._is_idle()
        return is_stuck or self._inspector.reached is Milestone.FULL

    def mesh(self, key: TileKey) -> TileMesh | None:
        """The mesh shown for exactly this key (perhaps `AIR` or `ROCK`), or None."""
        return self.shown.mesh(key) if self._live else None

    def snapshot(self) -> Snapshot:
        return self._inspector.snapshot(self._update_ms, self._upload_ms)

    def timeline(self) -> tuple[JobSpan, ...]:
        """The latest jobs, up to 2,048, oldest first."""
        return self._inspector.timeline()

    def map(self, lod: int) -> LodMap:
        return self._inspector.map(limits.integer("lod", lod, 0, limits.MAX_LOD))

    def inspect(self, position: Vector) -> TileReport | None:
        """Describe the shown tile that holds a position."""
        under = tile_at(limits.position("position", position), self._voxel_size)
        return self._inspector.tile(under) if self._live else None

    @property
    def _live(self) -> bool:
        return self._editions.current.version > 0 and not self._closed

    def close(self) -> None:
        """Stop the workers, drop what waits, free every handle and write the trace."""
        if not self._closed:
            self._closed = True
            self._pool.close()
            self._cache.clear(self._editions.current.version + 1)
            self._residents.retire_all(self._pool.now())
            self._residents.free(math.inf, math.inf)
            self._trace.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _prepare(source: TileSource) -> None:
    jit.load(KERNELS)
    source.prepare()
