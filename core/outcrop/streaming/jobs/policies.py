"""The scheduler's policies: when a job may start (admission), and which goes first (order).

Policies are plain values, which can be tested without threads.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.streaming.clipmap import LODS, WINDOW
from outcrop.streaming.jobs.job import Lane
from outcrop.streaming.settings import Admission, Order

MAX_BACKLOG = 256  # Meshes that await upload. Air and rock do not count.

Integers = NDArray[np.int64]


class Reason(StrEnum):
    """Why a missing tile is not being built. Traces hold these words."""

    PREPARING = "world being prepared"
    CAP = "every slot is taken"
    RESERVE = "free slots are reserved for LOD0"
    BACKLOG = "the result backlog is full"
    UNAPPLIED = "finished results hold the slots"
    NEXT_FRAME = "admission waits for the next frame"
    WAKING = "a worker is about to take it"
    MILESTONE = "held at a milestone"
    FAILED = "its job failed"


class Load(NamedTuple):
    """The scheduler's state, as far as admission depends on it. Each worker is one job slot."""

    workers: int
    jobs: list[int]  # The admitted and running jobs of each lane.
    unapplied: int  # Finished jobs that the frame thread has not yet taken.
    backlog: int  # Meshes that await upload, plus the most that those jobs can add.
    needs_reserve: bool  # The camera is moving, or the support ring is late.


class AdmissionPolicy(NamedTuple):
    once_per_frame: bool = False  # Otherwise a worker takes its next job as soon as it is free.
    fixed_reserve: bool = False  # Keep slots free for LOD0 even while the camera is at rest.
    results_hold_slots: bool = False

    def obstacle(self, lane: Lane, load: Load) -> Reason | None:
        """Return why no job of this lane may start, or None if one may."""
        free = load.workers - sum(load.jobs)
        if free <= 0:
            return Reason.CAP
        if self.results_hold_slots and free <= load.unapplied:
            return Reason.UNAPPLIED
        if load.backlog >= MAX_BACKLOG:
            return Reason.BACKLOG
        if lane is Lane.FAR and (load.needs_reserve or self.fixed_reserve):
            far_slots = load.workers - near_reserve(load.workers)
            return Reason.RESERVE if load.jobs[lane] >= far_slots else None
        return None


def near_reserve(workers: int) -> int:
    """The number of slots that coarse tiles may not use: four in ten, but never all."""
    return min(round(0.4 * workers), workers - 1)


class OrderPolicy(NamedTuple):
    lanes: tuple[Lane, ...]  # In the order in which workers look at them.
    coarse_first: bool

    def priority(self, lod: Integers, dx: Integers, dy: Integers) -> Integers:
        """Rank stacks within a lane, lowest first, by LOD and then by distance in tiles."""
        level = LODS - lod if self.coarse_first else lod
        return level * WINDOW**2 + dx**2 + dy**2


ADMISSION_POLICIES = {
    Admission.DYNAMIC: AdmissionPolicy(),
    Admission.LEGACY: AdmissionPolicy(True, fixed_reserve=True, results_hold_slots=True),
}
ORDER_POLICIES = {
    Order.NEAR_FIRST: OrderPolicy((Lane.URGENT, Lane.NEAR, Lane.FAR), coarse_first=False),
    Order.COARSE_FIRST: OrderPolicy((Lane.URGENT, Lane.FAR, Lane.NEAR), coarse_first=True),
}
