"""The plain values that pass between the frame thread, the scheduler and the workers."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import Request, TileMesh, TileSource


class WorldSnapshot(NamedTuple):
    """One state of the world. Every job carries the edition that it builds."""

    version: int  # Rises with every reload, edit and restart.
    source: TileSource
    identity: str
    revision: int  # How many boxes have been edited, in all.
    edits_m: NDArray[np.float64]  # The latest of those boxes: [box, low or high, axis].


class Lane(IntEnum):
    """The scheduler's queues."""

    URGENT = 0  # The support ring, an edit, the lookahead, and whatever blocks their swaps.
    NEAR = 1  # The rest of LOD0.
    FAR = 2


class Job(NamedTuple):
    """What a worker does in one kernel call."""

    requests: tuple[Request, ...]  # Of one LOD.
    edition: WorldSnapshot
    lane: Lane
    max_sampled: int  # With 0, the job only settles what a proof can.
    plan: int  # The number of the plan that it came from.

    @property
    def lod(self) -> int:
        return self.requests[0].lod


class Built(NamedTuple):
    """What became of a request's tiles. Bit b stands for the tile b above its lowest."""

    request: Request
    air: int = 0
    rock: int = 0
    surfaces: tuple[tuple[int, TileMesh], ...] = ()  # With the iz of each.
    undone: tuple[int, ...] = ()  # The izs that must be asked for again.
    sampled: int = 0
    error: Exception | None = None

    def done(self) -> Request:
        """The tiles that need no other job."""
        if not self.undone:
            return self.request
        return self.request._replace(
            izs=tuple(iz for iz in self.request.izs if iz not in self.undone)
        )


class Result(NamedTuple):
    job: Job
    stacks: list[Built]
    started_s: float
    finished_s: float
    meshes: int  # How many have a surface, and so wait in the backlog,
    nbytes: int  # and their size.
