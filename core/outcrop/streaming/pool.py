"""The worker threads, the clock, and the one lock round the scheduler.

Workers take their next job themselves, so that building never waits for a frame. They are daemons:
a world whose own code hangs cannot keep the process alive.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from outcrop.errors import WorldError
from outcrop.meshing.tile import AIR, ROCK, TileMesh
from outcrop.streaming.cache import MeshCache
from outcrop.streaming.jobs import Built, Job
from outcrop.streaming.scheduler import Scheduler

_JOIN_S = 1.0


def run_job(job: Job, cache: MeshCache) -> Built:
    """Never raises: a failure is a result like any other."""
    try:
        return _build(job, cache)
    except BaseException as error:
        izs = job.request.izs
        return Built(undone=izs if len(izs) > 1 else (), error=_as_exception(error))


def _build(job: Job, cache: MeshCache) -> Built:
    """Build what the cache lacks."""
    lod, ix, iy, izs = job.request
    known = cache.get(job.edition, job.request)
    meshes = {iz: known[iz] for iz in izs if iz in known} if known else {}
    hits, sampled = len(meshes), 0
    if hits < len(izs):
        unknown = [iz for iz in izs if iz not in meshes] if meshes else izs
        made, sampled = job.edition.source.build(lod, ix, iy, unknown, job.max_sampled)
        meshes.update({iz: mesh for iz, mesh in zip(unknown, made, strict=True) if mesh})
    if meshes:
        cache.put(job.edition, job.request, meshes, hits)
    return _sort_out(job, meshes, sampled)


def _sort_out(job: Job, meshes: dict[int, TileMesh], sampled: int) -> Built:
    izs, air, rock = job.request.izs, 0, 0
    surfaces: list[tuple[int, TileMesh]] = []
    undone = []
    for iz in izs:
        mesh = meshes.get(iz)
        if mesh is AIR:
            air |= 1 << iz - izs[0]
        elif mesh is ROCK:
            rock |= 1 << iz - izs[0]
        elif mesh and len(surfaces) < job.max_sampled:  # Cached meshes keep to the backlog too.
            surfaces.append((iz, mesh))
        else:
            undone.append(iz)
    return Built(air, rock, tuple(surfaces), tuple(undone), sampled)


def _as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else WorldError(f"the world raised {error!r}")


class WorkerPool:
    def __init__(self, scheduler: Scheduler, cache: MeshCache) -> None:
        self.lock = threading.Lock()
        self._scheduler, self._cache = scheduler, cache
        self._work = threading.Condition(self.lock)
        self._asleep = 0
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
            self._threads.append(thread)
            thread.start()

    def wake(self) -> None:
        """Rouse the workers if there is a job for them. The caller holds the lock."""
        if self._asleep and self._scheduler.has_job:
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

    def _serve(self, worker: int) -> None:
        built = None
        while job := self._next_job(worker, built):
            started_s = self.now()
            built = run_job(job, self._cache)
            if delay_ms := built.sampled * self._scheduler.settings.job_delay_ms:
                self.sleep(started_s + delay_ms / 1000 - self.now())

    def _next_job(self, worker: int, built: Built | None) -> Job | None:
        with self.lock:
            now_s = self.now()
            if built and self._scheduler.finish(worker, built, now_s):
                self._news.set()
            while not self._closed.is_set():
                job = self._scheduler.take(worker, now_s)
                if job or built:  # The slot or the tiles given back may let another worker start.
                    self.wake()
                if job:
                    return job
                self._asleep += 1
                self._work.wait()
                self._asleep -= 1
                built, now_s = None, self.now()
        return None
