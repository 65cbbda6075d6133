"""Decide which job may start, and say why when none may.

A pure state machine: events in, jobs out, with no thread, clock or GL inside. The pool calls it
under one lock, from the frame thread and from the workers, which take their own jobs.
"""

from collections import deque
from collections.abc import Iterator

from outcrop.meshing.tile import MAX_REQUESTS, Request
from outcrop.streaming.clipmap import LODS
from outcrop.streaming.jobs.job import Built, Job, Lane, Result, WorldSnapshot
from outcrop.streaming.jobs.plan import Queue, Wants, make_plan
from outcrop.streaming.settings import Admission, Order, StreamSettings
from outcrop.streaming.telemetry.status import JobSpan, Reason
from outcrop.streaming.telemetry.trace import Trace
from outcrop.streaming.view import Milestone

MAX_BACKLOG = 256  # Meshes that await upload. Air and rock do not count.

# Jobs are cut to about this long, so that urgent work soon finds a worker. At rest, little is.
_JOB_S, _RESTING_JOB_S = 0.004, 0.01
_LANES = {
    Order.NEAR_FIRST: (Lane.URGENT, Lane.NEAR, Lane.FAR),
    Order.COARSE_FIRST: (Lane.URGENT, Lane.FAR, Lane.NEAR),
}


def near_reserve(workers: int) -> int:
    """The slots that coarse work may not use: four in ten, and never all."""
    return min(round(0.4 * workers), workers - 1)


class Meters:
    """What the scheduler has measured. Nothing here decides anything."""

    def __init__(self) -> None:
        self.timeline: deque[JobSpan] = deque(maxlen=2048)
        self.worker_s = [0.0] * LODS
        self.idle_slot_s = 0.0
        self.backlog_bytes = self.backlog_peak = self.backlog_peak_bytes = 0


class Scheduler:
    def __init__(self, settings: StreamSettings, trace: Trace) -> None:
        self.settings = settings
        self.queues = (Queue(), Queue(), Queue())  # By lane.
        self.admitted: deque[Job] = deque()  # Only legacy admission queues jobs in slots.
        self.running: dict[int, tuple[Job, float]] = {}  # By worker, with the time of its start.
        self.finished: list[Result] = []
        self.backlog = 0
        self.needs_plan = False
        self.upto = Milestone.FULL  # Nothing beyond it has been planned.
        self.meters = Meters()
        self._trace = trace
        self._edition: WorldSnapshot | None = None
        self._plan = 0
        self._in_slots = [0] * len(Lane)  # Admitted and running jobs.
        self._promised = 0  # The most meshes that those can add to the backlog.
        self._keep_reserve = True
        self._tile_s = 0.001  # What a sampled tile has lately cost,
        self._stack_s = 0.002  # and a whole request.
        self._metered_s = 0.0

    @property
    def idle(self) -> bool:
        waiting = any(self.queues) or self.admitted or self.needs_plan
        return not (waiting or self.running or self.finished)

    # The frame thread's events.

    def plan(self, wants: Wants, edition: WorldSnapshot, now_s: float) -> None:
        """Replace all that waits. Jobs under way run on, and block a second request."""
        self.meter(now_s)
        self._edition, self._plan, self.needs_plan = edition, self._plan + 1, False
        under_way = [request for request, job in self.under_way() if job.edition is edition]
        self.queues, self.upto = make_plan(wants, under_way, self.settings.order), wants.upto
        self._trace.plan(now_s, self.queues)

    def applied(self, results: list[Result], now_s: float) -> None:
        """These finished results have been uploaded, or dropped as stale."""
        gone = set(map(id, results))
        self.finished = [result for result in self.finished if id(result) not in gone]
        for result in results:
            self.backlog -= result.meshes
            self.meters.backlog_bytes -= result.nbytes
        self._trace.apply(now_s, results)

    def frame(self, keep_reserve: bool, now_s: float) -> None:
        """Once a frame: whether the camera moves or the ring is late. Legacy admits here alone."""
        self.meter(now_s)
        legacy = self.settings.admission is Admission.LEGACY
        self._keep_reserve = keep_reserve or legacy
        while legacy and (job := self._admit()):
            self.admitted.append(job)

    def drain(self, now_s: float) -> None:
        """At the very end: drop all that waits for a worker or an upload."""
        self.applied(self.finished, now_s)
        self.admitted.clear()
        self.queues, self.needs_plan = (Queue(), Queue(), Queue()), False

    # The workers' events.

    @property
    def has_job(self) -> bool:
        if self.admitted or self.settings.admission is Admission.LEGACY:
            return bool(self.admitted)
        return self._open_lane() is not None

    def take(self, worker: int, now_s: float) -> Job | None:
        """Start the most urgent job that may start."""
        if worker >= self.settings.workers:
            return None
        self.meter(now_s)
        job = self.admitted.popleft() if self.admitted else None
        if job is None and self.settings.admission is Admission.DYNAMIC:
            job = self._admit()
        if job:
            self.running[worker] = job, now_s
            self._trace.start(now_s, worker, job)
        return job

    def finish(self, worker: int, stacks: list[Built], now_s: float) -> bool:
        """Free a worker's slot. Returns whether an update is now worth more than waiting."""
        self.meter(now_s)
        job, started_s = self.running.pop(worker)
        self._in_slots[job.lane] -= 1
        self._promised -= job.max_sampled
        sizes = [mesh.words.nbytes for built in stacks for _, mesh in built.surfaces]
        result = Result(job, stacks, started_s, now_s, len(sizes), sum(sizes))
        if any(len(built.undone) < len(built.request.izs) for built in stacks):
            self.finished.append(result)
        for built in reversed(stacks):
            if built.undone:
                self._put_back(job, built)
        self.backlog += result.meshes
        self._record(worker, result)
        self._trace.finish(now_s, worker, result)
        lane_done = not (self._in_slots[job.lane] or self.queues[job.lane])
        return lane_done or self.needs_plan or self.backlog >= MAX_BACKLOG // 2

    # Admission.

    def obstacle(self, lane: Lane) -> Reason | None:
        """What keeps a job of this lane from being admitted now."""
        workers, in_slots = self.settings.workers, self._in_slots
        free = workers - sum(in_slots)
        if free <= 0:
            return Reason.CAP
        if self.settings.admission is Admission.LEGACY and free <= len(self.finished):
            return Reason.UNAPPLIED
        if self.backlog + self._promised >= MAX_BACKLOG:
            return Reason.BACKLOG
        if lane is Lane.FAR and self._keep_reserve:
            return Reason.RESERVE if in_slots[lane] >= workers - near_reserve(workers) else None
        return None

    def _open_lane(self) -> Lane | None:
        for lane in _LANES[self.settings.order]:
            if self.queues[lane] and self.obstacle(lane) is None:
                return lane
        return None

    def _admit(self) -> Job | None:
        lane = self._open_lane()
        if lane is None or self._edition is None:
            return None
        requests, max_sampled = self._cut(lane)
        max_sampled = min(max_sampled, MAX_BACKLOG - self.backlog - self._promised)
        self._in_slots[lane] += 1
        self._promised += max_sampled
        return Job(requests, self._edition, lane, max_sampled, self._plan)

    def _cut(self, lane: Lane) -> tuple[tuple[Request, ...], int]:
        """Size a job. Cheap tiles go by several stacks; costly ones are spread over the workers."""
        queue, workers = self.queues[lane], self.settings.workers
        tile_s = max(self._tile_s, self.settings.job_delay_ms / 1000)
        if tile_s <= _JOB_S:
            # Each call costs some Python, and a turn at the GIL. But every worker gets its share.
            job_s = _JOB_S if self._keep_reserve else _RESTING_JOB_S
            stacks = min(int(job_s / self._stack_s), len(queue) // workers, MAX_REQUESTS)
            requests = queue.pop_run(stacks)
            tiles = sum(len(request.izs) for request in requests)
            return requests, min(
                int(2 * job_s / tile_s), tiles, max(MAX_BACKLOG // 2 // workers, 1)
            )
        request = queue.pop()
        if lane is Lane.URGENT and len(request.izs) > 1:
            queue.put_back([request._replace(izs=request.izs[1:])])
            request = request._replace(izs=request.izs[:1])
        # Prove a stack first; the rest comes back tile by tile. Legacy would lose a frame.
        proves = len(request.izs) > 1 and self.settings.admission is Admission.DYNAMIC
        return (request,), 0 if proves else 1

    def _put_back(self, job: Job, built: Built) -> None:
        if job.plan != self._plan:
            self.needs_plan = True  # Only the frame thread knows if they are still wanted.
            return
        apart = job.max_sampled == 0 or built.error  # After an error, to find the tile at fault.
        parts = [(iz,) for iz in built.undone] if apart else [built.undone]
        self.queues[job.lane].put_back([built.request._replace(izs=izs) for izs in parts])

    # Accounts.

    def under_way(self) -> Iterator[tuple[Request, Job]]:
        for job in (*self.admitted, *(job for job, _ in self.running.values())):
            yield from ((request, job) for request in job.requests)
        for result in self.finished:
            yield from ((built.done(), result.job) for built in result.stacks)

    def meter(self, now_s: float) -> None:
        """Bring the idle slot time up to the present."""
        free = self.settings.workers - len(self.running)
        if free > 0 and now_s > self._metered_s and (self.admitted or any(self.queues)):
            self.meters.idle_slot_s += free * (now_s - self._metered_s)
        self._metered_s = now_s

    def _record(self, worker: int, result: Result) -> None:
        meters, (job, stacks, started_s, finished_s, _, nbytes) = self.meters, result
        seconds = max(finished_s - started_s, 1e-6)
        if sampled := sum(built.sampled for built in stacks):
            self._tile_s += (seconds / sampled - self._tile_s) / 4
        self._stack_s += (seconds / len(stacks) - self._stack_s) / 4
        meters.timeline.append(JobSpan(worker, job.lod, started_s, finished_s, not job.lane))
        meters.worker_s[job.lod] += seconds
        meters.backlog_bytes += nbytes
        meters.backlog_peak = max(meters.backlog_peak, self.backlog)
        meters.backlog_peak_bytes = max(meters.backlog_peak_bytes, meters.backlog_bytes)
