"""Stand-ins for streaming tests: a world with no kernels, a strict store and a fake clock."""

import functools
import heapq
import math
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from outcrop.base.errors import OutcropError, WorldError
from outcrop.bench import flight
from outcrop.bench.coverage import Coverage
from outcrop.meshing.tile import AIR, CELLS, REACH_CELLS, ROCK, Stack, TileKey, TileMesh
from outcrop.streaming.cut.octree import N_SHOWN
from outcrop.streaming.jobs.worker_pool import WorkerPool, run_job
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import FRAME_S, Streamer

EYE = (1.0, 1.0, 4.6)  # Standing on the default ground.
SMALL = {"clip_radius": 2, "max_clip_level": 2}


class FakeMesh(TileMesh):
    """One triangle in the ground and in each skirt, and a label that says what it was built of."""

    __slots__ = ("label",)

    def __init__(self, label, solid_faces):
        super().__init__(np.zeros(21 + 12, np.uint32), (0, 3, *range(3, 22, 3)), solid_faces)
        self.label = label


@dataclass(frozen=True)
class FakeSource:
    """Ground at `height + slope · y`, or with `shaft` a shaft around the z axis."""

    name: str = "plain"
    height: float = 3.0
    slope: float = 0.0
    shaft: bool = False
    edits: tuple = ()
    broken: frozenset = frozenset()  # The keys that raise.
    voxel_size: float = 0.25
    sampled: list = field(default_factory=list, compare=False)  # Shared by edited copies.

    @functools.cached_property
    def identity(self):
        return repr((self.name, self.height, self.slope, self.shaft, self.broken, self.voxel_size))

    @functools.cached_property
    def _boxes(self):
        return np.array(self.edits).swapaxes(0, 1)

    def edited(self, box):
        return replace(self, edits=(*self.edits, box))

    def prepare(self):
        pass

    def build_stacks(self, requests, max_sampled):
        stacks = []
        for request in requests:
            stacks.append(self._build(*request, max_sampled - sum(s.sampled for s in stacks)))
        return stacks

    def _build(self, lod, ix, iy, izs, max_sampled):
        meshes, sampled = [], 0
        for iz in izs:
            key = TileKey(lod, ix, iy, iz)
            if key in self.broken:
                raise WorldError(f"{key} is broken")
            mesh = self.mesh(key)
            if mesh.has_surface and sampled == max_sampled:
                mesh = None
            elif mesh.has_surface:
                sampled += 1
                self.sampled.append(key)
            meshes.append(mesh)
        return Stack(meshes, sampled)

    def mesh(self, key):
        width = CELLS * key.cell_m(self.voxel_size)
        y, z, edits = key.iy * width, key.iz * width, ()
        if self.edits:
            low, reach = key.corner_m(self.voxel_size), REACH_CELLS * width / CELLS
            near = (low - reach <= self._boxes[1]) & (self._boxes[0] <= low + width + reach)
            edits = tuple(near.all(axis=1).nonzero()[0].tolist())
        if edits:
            return FakeMesh((self.identity, key, edits), 0)
        if self.shaft:
            inside = key.ix in (-1, 0) and key.iy in (-1, 0)
            return FakeMesh((self.identity, key, ()), 0) if inside else ROCK
        grounds = self.height + self.slope * y, self.height + self.slope * (y + width)
        if z >= max(grounds):
            return AIR
        if z + width < min(grounds):
            return ROCK
        return FakeMesh((self.identity, key, ()), 1 << 4 if z < min(grounds) else 0)


class StrictStore:
    """Fails on a slot that is used twice, freed twice or freed under another key."""

    def __init__(self, on_call=lambda: None):
        self.live, self.uploads, self.frees, self.on_call = {}, 0, 0, on_call
        self.refuses = lambda key, mesh: False

    def upload(self, tile):
        slot, _, key, mesh = tile
        assert mesh is not AIR and slot not in self.live
        if self.refuses(key, mesh):
            raise OutcropError("the store is full")
        self.on_call()
        self.uploads += 1
        self.live[slot] = key, mesh
        return slot, 2 * slot

    def free(self, tile, *offsets):
        self.on_call()
        self.frees += 1
        assert self.live.pop(tile.slot)[0] == tile.key and offsets == (tile.slot, 2 * tile.slot)


class SimulatedPool(WorkerPool):
    """Workers without threads. Time passes only in `sleep`, and a job takes `cost_s` of it."""

    def __init__(self, scheduler, cache):
        super().__init__(scheduler, cache)
        self.scheduler, self.cache = scheduler, cache
        self.time_s = 0.0
        self.prepare_s = 0.0
        self.cost_s = lambda job, sampled: 50e-6 * len(job.requests) + 250e-6 * sampled
        self.after_event = lambda: None
        self._due = []  # A heap of time, serial number and what then happens.
        self._serial = 0

    def now(self):
        return self.time_s

    def start_workers(self, workers):
        pass

    def prepare(self, task):
        future = Future()

        def run():
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)

        if self.prepare_s:
            self._at(self.time_s + self.prepare_s, run)
        else:
            run()
        return future

    def wake(self):
        for worker in range(self.scheduler.settings.workers):
            if worker not in self.scheduler.running and self.scheduler.has_job:
                job = self.scheduler.take(worker, self.time_s)
                built = run_job(job, self.cache)
                sampled = sum(stack.sampled for stack in built)
                delay_s = sampled * self.scheduler.settings.job_delay_ms / 1000
                end_s = self.time_s + max(self.cost_s(job, sampled), delay_s)
                self._at(end_s, functools.partial(self._finish, worker, built))

    def wait(self, timeout_s):
        assert self._due or not self.scheduler.idle, "waiting for a result that cannot come"
        self.sleep(FRAME_S)

    def sleep(self, duration_s):
        end_s = self.time_s + duration_s
        while self._due and self._due[0][0] <= end_s:
            due_s, _, happen = heapq.heappop(self._due)
            self.time_s = max(self.time_s, due_s)
            happen()
            self.after_event()
        self.time_s = end_s

    def _finish(self, worker, built):
        self.scheduler.finish(worker, built, self.time_s)
        self.wake()

    def _at(self, time_s, happen):
        self._serial += 1
        heapq.heappush(self._due, (time_s, self._serial, happen))


class Rig:
    """A streamer on a fake clock, with a strict store."""

    def __init__(self, source=None, *, trace=None, linger_s=0.0, **settings):
        self.source, self.store = source or FakeSource(), StrictStore()
        settings = StreamSettings(**{"workers": 1, **settings})
        self.coverage = Coverage()
        self.streamer = Streamer(
            self.source, self.store, settings, trace=trace, linger_s=linger_s, pool=self._pool
        )

    def _pool(self, scheduler, cache):
        self.pool = SimulatedPool(scheduler, cache)
        return self.pool

    def frame(self, eye, **options):
        """One update and a frame's time. Fails on an overlap or a hole."""
        view, shown = self.streamer.update(eye, **options), self.streamer.shown
        assert not shown.clipmap.lows or self.coverage.holds(shown.keys(N_SHOWN), shown.clipmap)
        self.pool.sleep(FRAME_S)
        return view

    def until_idle(self, eye, each=lambda view: None):
        """Like `settle`, but frame by frame, and also when tiles have failed."""
        for _ in range(5000):
            each(view := self.frame(eye))
            if self.pool.scheduler.idle and not self.streamer._changes.pending:
                return view
        raise AssertionError("the streamer never came to rest")

    def fly(self, start, velocity, seconds):
        """The figures of `outcrop bench --fly` for a straight line."""
        route = [start, *self.path(start, velocity, seconds)]
        return flight.fly(self.streamer, route, self.source, self.pool.now, self.pool.sleep)

    def edit(self, centre, radius):
        box = tuple(at - radius for at in centre), tuple(at + radius for at in centre)
        self.source = self.source.edited(box)
        self.streamer.edit(self.source, [box])

    def replace(self, held=False, **changes):
        self.source = replace(self.source, **changes)
        self.streamer.replace(self.source, held=held)

    def fresh(self, eye):
        """What a new streamer with this one's world and settings draws."""
        other = Rig(replace(self.source, sampled=[]), **asdict(self.streamer.settings))
        return other.drawn(other.until_idle(eye))

    def path(self, start, velocity, seconds):
        """The eye at each frame of a straight flight."""
        for frame in range(1, math.ceil(seconds / FRAME_S) + 1):
            yield tuple(at + v * frame * FRAME_S for at, v in zip(start, velocity, strict=True))

    def drawn(self, view):
        """{key: (label, mask)} of a view, by way of the store."""
        drawn = {}
        for key, slot, mask in zip(*(column.tolist() for column in view.tiles), strict=True):
            stored_key, mesh = self.store.live[slot]
            assert stored_key == tuple(key) and stored_key not in drawn
            drawn[stored_key] = getattr(mesh, "label", "rock"), mask
        return drawn
