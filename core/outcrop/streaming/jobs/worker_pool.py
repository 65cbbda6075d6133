"""The worker threads, the clock, and the one lock round the scheduler.

Workers take their next job themselves, so that building never waits for a frame. They are daemons:
a world whose own code hangs cannot keep the process alive.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future

from outcrop.base.errors import OutcropError, WorldError
from outcrop.meshing.tile import AIR, ROCK, Request, TileMesh
from outcrop.streaming.jobs.background import Chore, Chores
from outcrop.streaming.jobs.job import Built, Job
from outcrop.streaming.jobs.mesh_cache import MeshCache
from outcrop.streaming.jobs.scheduler import Scheduler

_JOIN_S = 1.0


def run_job(job: Job, cache: MeshCache) -> list[Built]:
    """Never raises: a failure is a result like any other, and is tried again tile by tile."""
    try:
        return _build(job, cache)
    except BaseException as error:
        alone = len(job.requests) == len(job.requests[0].izs) == 1
        return [
            Built(request, undone=() if alone else request.izs, error=_as_exception(error))
            for request in job.requests
        ]


def _build(job: Job, cache: MeshCache) -> list[Built]:
    """Build what the cache lacks."""
    known = [cache.get(job.edition, request) for request in job.requests]
    lacking = [
        request._replace(izs=tuple(iz for iz in request.izs if iz not in had)) if had else request
        for request, had in zip(job.requests, known, strict=True)
    ]
    asked = [request for request in lacking if request.izs]
    made = iter(job.edition.source.build_stacks(asked, job.max_sampled) if asked else ())
    stacks, room = [], job.max_sampled
    for request, lack, had in zip(job.requests, lacking, known, strict=True):
        new, sampled = next(made) if lack.izs else ((), 0)
        meshes = had | {iz: mesh for iz, mesh in zip(lack.izs, new, strict=True) if mesh}
        cache.put(job.edition, request, meshes, hits=len(request.izs) - len(lack.izs))
        stacks.append(_sort_out(request, meshes, sampled, room))
        room -= len(stacks[-1].surfaces)
    return stacks


def _sort_out(request: Request, meshes: dict[int, TileMesh], sampled: int, room: int) -> Built:
    izs, air, rock = request.izs, 0, 0
    surfaces: list[tuple[int, TileMesh]] = []
    undone = []
    for iz in izs:
        mesh = meshes.get(iz)
        if mesh is AIR:
            air |= 1 << iz - izs[0]
        elif mesh is ROCK:
            rock |= 1 << iz - izs[0]
        elif mesh and len(surfaces) < room:  # Cached meshes keep to the backlog too.
            surfaces.append((iz, mesh))
        else:
            undone.append(iz)
    return Built(request, air, rock, tuple(surfaces), tuple(undone), sampled)


def _as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else WorldError(f"the world raised {error!r}")


class WorkerPool:
    def __init__(self, scheduler: Scheduler, cache: MeshCache) -> None:
        self.lock = threading.Lock()
        self._scheduler, self._cache = scheduler, cache
        self._work = threading.Condition(self.lock)
        self.chores = Chores(self._work)
        self._news, self._closed = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._born_s = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._born_s

    def prepare(self, task: Callable[[], None]) -> Future[None]:
        """Run a slow task on a thread of its own, where it holds up no frame and no job."""
        future: Future[None] = Future()

        def run() -> None:
            try:
                task()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(_as_exception(error))
            self._news.set()

        threading.Thread(target=run, name="outcrop-prepare", daemon=True).start()
        return future

    def staff(self, workers: int) -> None:
        """Have at least this many threads. The scheduler gives no jobs to those left over."""
        for worker in range(len(self._threads), workers):
            name = f"outcrop-worker-{worker}"
            thread = threading.Thread(target=self._serve, args=[worker], name=name, daemon=True)
            try:
                thread.start()
            except RuntimeError as error:
                raise OutcropError(
                    f"the system allows only {worker} workers: ask for fewer"
                ) from error
            self._threads.append(thread)

    def wake(self) -> None:
        """Rouse the workers if there is a job for them. The caller holds the lock."""
        if self._scheduler.has_job:
            self._work.notify_all()

    def wait(self, timeout_s: float) -> None:
        """Sleep until an update would be worth while, or for this long."""
        self._news.wait(timeout_s)
        self._news.clear()

    def sleep(self, duration_s: float) -> None:
        self._closed.wait(duration_s)

    def close(self) -> None:
        with self.lock:
            self._closed.set()
            self._work.notify_all()
        deadline_s = self.now() + _JOIN_S
        for thread in self._threads:
            thread.join(max(0.0, deadline_s - self.now()))
        with self.lock:
            self._scheduler.drain(self.now())
            while self.chores.waiting:
                self.chores.waiting.pop().future.cancel()

    def _serve(self, worker: int) -> None:
        while not self._closed.is_set():
            self._build_tiles(worker)
            with self.lock:
                self._work.wait_for(lambda: self._is_called(worker) or self._has_chore(worker))
                is_called = self._is_called(worker)
            if not is_called and (chore := self.chores.take()):
                self._do(worker, chore)

    def _build_tiles(self, worker: int) -> None:
        """Until no job may start."""
        built = None
        while job := self._next_job(worker, built):
            started_s = self.now()
            built = run_job(job, self._cache)
            if delay_ms := self._scheduler.settings.job_delay_ms:
                sampled = sum(stack.sampled for stack in built)
                self.sleep(started_s + sampled * delay_ms / 1000 - self.now())

    def _next_job(self, worker: int, built: list[Built] | None) -> Job | None:
        with self.lock:
            now_s = self.now()
            if built and self._scheduler.finish(worker, built, now_s):
                self._news.set()
            job = None if self._closed.is_set() else self._scheduler.take(worker, now_s)
            if job or built:  # The slot or the tiles given back may let another worker start.
                self.wake()
            return job

    def _do(self, worker: int, chore: Chore) -> None:
        patience_s = chore.patience_s

        def pause() -> None:
            nonlocal patience_s
            began_s = self.now()
            with self.lock:
                self._work.wait_for(
                    lambda: not self.chores.held or self._is_called(worker), max(patience_s, 0)
                )
            patience_s -= self.now() - began_s
            self._build_tiles(worker)
            if self._closed.is_set() or not chore.future.is_wanted:
                raise CancelledError
            if not chore.pressing and (other := self.chores.take(only_pressing=True)):
                self._do(worker, other)

        chore.run(pause)

    def _is_called(self, worker: int) -> bool:
        """To build a tile, or to stop."""
        return self._closed.is_set() or (self._is_on_duty(worker) and self._scheduler.has_job)

    def _has_chore(self, worker: int) -> bool:
        return bool(self.chores.waiting) and self._is_on_duty(worker)

    def _is_on_duty(self, worker: int) -> bool:
        return worker < self._scheduler.settings.workers
