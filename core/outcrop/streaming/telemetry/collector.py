"""Read the streamer's parts into the values of `status`. Frame thread only; changes nothing.

Every count comes from the part that acts on it, so that what is reported cannot drift.
"""

from dataclasses import dataclass

import numpy as np

from outcrop.meshing.tile import FIRST_SKIRT, ROCK, SECTIONS, Request, TileKey
from outcrop.streaming.clipmap import LODS, WINDOW
from outcrop.streaming.cut import octree
from outcrop.streaming.cut.shown_set import ShownSet
from outcrop.streaming.cut.tile_table import Residents
from outcrop.streaming.jobs.job import Lane
from outcrop.streaming.jobs.mesh_cache import MeshCache
from outcrop.streaming.jobs.scheduler import Scheduler
from outcrop.streaming.jobs.worker_pool import WorkerPool
from outcrop.streaming.settings import Admission
from outcrop.streaming.telemetry.milestones import Progress
from outcrop.streaming.telemetry.status import (
    Failure,
    JobSpan,
    LodMap,
    LodStatus,
    Reason,
    Snapshot,
    TileReport,
    TileState,
)
from outcrop.streaming.view import Milestone
from outcrop.streaming.world_changes import WorldChanges

_UNDER_WAY = TileState.QUEUED, TileState.RUNNING, TileState.AWAITING_UPLOAD


@dataclass(frozen=True)
class TelemetryCollector:
    scheduler: Scheduler
    pool: WorkerPool
    cache: MeshCache
    editions: WorldChanges
    shown: ShownSet
    residents: Residents
    progress: Progress

    @property
    def reached(self) -> Milestone:
        return Milestone.NONE if self.editions.pending else self.progress.reached

    def failures(self) -> tuple[Failure, ...]:
        error = self.editions.error
        unprepared = [Failure(self.progress.ring.support, error)] if error else []
        return (*unprepared, *self.shown.failures)

    def snapshot(self, update_ms: float, upload_ms: float) -> Snapshot:
        scheduler, meters = self.scheduler, self.scheduler.meters
        _, triangles = self.residents.drawn()
        with self.pool.lock:
            now_s = self.pool.now()
            scheduler.meter(now_s)
            running = self._running(now_s)
            return Snapshot(
                now_s=now_s,
                settings=scheduler.settings,
                preparing=self.editions.preparing,
                reached=self.reached,
                milestones_s=dict(self.progress.milestones_s),
                lods=self.lods(),
                ring=self.progress.ring,
                busy_workers=len(running),
                worker_s=sum(meters.worker_s) + sum(now_s - span.start_s for span in running),
                idle_slot_s=meters.idle_slot_s,
                backlog=scheduler.backlog,
                backlog_bytes=meters.backlog_bytes,
                backlog_peak=meters.backlog_peak,
                backlog_peak_bytes=meters.backlog_peak_bytes,
                uploaded_tiles=len(self.residents),
                uploaded_bytes=self.residents.nbytes,
                receipts_pending=len(self.residents.receipts),
                cache_bytes=self.cache.nbytes,
                cache_hits=self.cache.hits,
                triangles=triangles.surface,
                skirt_triangles=triangles.skirts,
                shown_skirt_triangles=triangles.shown_skirts,
                update_ms=update_ms,
                upload_ms=upload_ms,
                failures=self.failures(),
            )

    def timeline(self) -> tuple[JobSpan, ...]:
        with self.pool.lock:
            return (*self.scheduler.meters.timeline, *self._running(self.pool.now()))

    def _running(self, now_s: float) -> list[JobSpan]:
        return [
            JobSpan(worker, job.lod, started_s, now_s, job.lane is Lane.URGENT)
            for worker, (job, started_s) in self.scheduler.running.items()
        ]

    def lods(self) -> tuple[LodStatus, ...]:
        """The caller holds the pool's lock."""
        scheduler = self.scheduler
        by_lane = {
            lane: q.tiles_per_lod() for lane, q in zip(Lane, scheduler.queues, strict=True) if q
        }
        busy = {state: [0] * LODS for state in _UNDER_WAY}
        for request, state in self._under_way():
            busy[state][request.lod] += len(request.izs)
        lods = []
        for lod, (counts, queued, running, finished) in enumerate(
            zip(self.shown.counts.tolist(), *busy.values(), strict=True)
        ):
            if lod > scheduler.settings.max_clip_level and not any(counts):
                continue
            lanes = [lane for lane, tiles in by_lane.items() if tiles[lod]]
            for lane in lanes:
                queued += by_lane[lane][lod]
            wanted, missing, unbuilt, staged, shown, failed, _ = counts
            reason = self._reason(lod, lanes, queued, unbuilt > running + finished, failed)
            figures = wanted, missing, queued, running, finished, staged, shown, failed
            lods.append(LodStatus(lod, *figures, scheduler.meters.worker_s[lod], reason))
        return tuple(lods)

    def _reason(
        self, lod: int, lanes: list[Lane], queued: int, unasked: bool, failed: int
    ) -> Reason | None:
        scheduler = self.scheduler
        if lanes:
            legacy = scheduler.settings.admission is Admission.LEGACY
            return scheduler.obstacle(lanes[0]) or (Reason.NEXT_FRAME if legacy else Reason.WAKING)
        if queued:
            return Reason.WAKING
        if unasked and scheduler.upto < (Milestone.FULL if lod else Milestone.LOD0):
            return Reason.MILESTONE
        if unasked and scheduler.needs_plan:
            return Reason.NEXT_FRAME
        if self.editions.preparing:
            return Reason.PREPARING
        return Reason.FAILED if failed else None

    def _under_way(self) -> list[tuple[Request, TileState]]:
        scheduler = self.scheduler
        running = [job for job, _ in scheduler.running.values()]
        finished = [built for result in scheduler.finished for built in result.stacks]
        return [
            *((ask, TileState.QUEUED) for job in scheduler.admitted for ask in job.requests),
            *((ask, TileState.RUNNING) for job in running for ask in job.requests),
            *((built.done(), TileState.AWAITING_UPLOAD) for built in finished),
        ]

    def map(self, lod: int) -> LodMap:
        clipmap = self.shown.clipmap
        if lod >= len(clipmap.lows):
            return LodMap(lod, 0, 0, np.zeros((0, 0), np.uint8))
        low_x, low_y, _ = clipmap.lows[lod]
        tallies = self.shown.stack_tallies(lod)
        with self.pool.lock:
            under_way = [pair for pair in self._under_way() if pair[0].lod == lod]
        xs, ys = (np.arange(low, low + clipmap.width) % WINDOW for low in (low_x, low_y))
        unclaimed = self.shown.unbuilt[lod][np.ix_(xs, ys)]
        states = np.full(tallies.shape, TileState.UNWANTED, np.uint8)
        states[tallies & 1 << octree.N_WANTED > 0] = TileState.SHOWN
        states[tallies & 1 << octree.N_UNSHOWN > 0] = TileState.AWAITING_SWAP
        for (_, ix, iy, izs), state in under_way:
            if held := [iz for iz in izs if clipmap.holds(lod, ix, iy, iz)]:
                place = ix - low_x, iy - low_y
                states[place] = min(states.item(place), state)
                bits = sum(1 << iz % WINDOW for iz in held if state is not TileState.QUEUED)
                unclaimed[place] = unclaimed.item(place) & ~bits
        states[unclaimed > 0] = TileState.QUEUED
        states[tallies & 1 << octree.N_FAILED > 0] = TileState.FAILED
        return LodMap(lod, low_x, low_y, states)

    def tile(self, under: TileKey) -> TileReport | None:
        node = self.shown.node_over(under)
        if node is None:
            return None
        key = TileKey(*(int(node[name]) for name in TileKey._fields))
        lasting = node["role"] == octree.WANTED and node["until"] == octree.FOREVER
        state = TileState.SHOWN if lasting else TileState.UNWANTED
        if node["shown"] == octree.ALL_AIR:
            return TileReport(key, state, 0, 0, 0, 0.0, 0.0, 0.0)
        mesh, times_ms = ROCK, (0.0, 0.0, 0.0)
        if node["shown"] & octree.SURFACE:
            mesh = self.residents.mesh(node["slot"])
            started_s, finished_s, applied_s, uploaded_s = self.residents.times_s(node["slot"])
            waiting_s = max(0.0, started_s - node["requested_s"]) + applied_s - finished_s
            meshing_s, uploading_s = finished_s - started_s, uploaded_s - applied_s
            times_ms = 1000 * float(waiting_s), 1000 * meshing_s, 1000 * uploading_s
        surface, everything = mesh.sections[FIRST_SKIRT] // 3, mesh.sections[SECTIONS] // 3
        return TileReport(key, state, surface, everything - surface, int(node["mask"]), *times_ms)
