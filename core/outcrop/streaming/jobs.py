"""The plain values that pass between the frame thread, the scheduler and the workers."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import TileKey, TileMesh, TileSource


class Edition(NamedTuple):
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


class Request(NamedTuple):
    """Tiles above one another, which share their columns and are built in one call."""

    lod: int
    ix: int
    iy: int
    izs: tuple[int, ...]  # Rising, and fewer than 32 apart.

    def tiles(self) -> list[TileKey]:
        return [TileKey(self.lod, self.ix, self.iy, iz) for iz in self.izs]


class Job(NamedTuple):
    request: Request
    edition: Edition
    lane: Lane
    max_sampled: int  # With 0, the job only settles what a proof can.
    plan: int  # The number of the plan that it came from.


class Built(NamedTuple):
    """What became of a job's tiles. Bit b stands for the tile b above the job's lowest."""

    air: int = 0
    rock: int = 0
    surfaces: tuple[tuple[int, TileMesh], ...] = ()  # With the iz of each.
    undone: tuple[int, ...] = ()  # The izs that must be asked for again.
    sampled: int = 0
    error: Exception | None = None


class Result(NamedTuple):
    job: Job
    built: Built
    started_s: float
    finished_s: float

    def done(self) -> Request:
        """The tiles that need no other job."""
        request, undone = self.job.request, self.built.undone
        return request._replace(izs=tuple(iz for iz in request.izs if iz not in undone))
