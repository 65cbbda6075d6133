"""Tile jobs and their results: the values that pass between the frame thread and the workers."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import Request, TileMesh, TileSource


class WorldSnapshot(NamedTuple):
    """A world snapshot: one immutable state of the world. Each job carries the one it meshes."""

    version: int  # Increases with every reload, edit and restart.
    source: TileSource
    identity: str
    revision: int  # The total number of edited boxes.
    edits_m: NDArray[np.float64]  # The most recent of those boxes: [box, low or high, axis].


class Lane(IntEnum):
    """The scheduler's queues."""

    URGENT = 0  # The support ring, an edit, the lookahead, and the tiles that block their swaps.
    NEAR = 1  # The rest of LOD0.
    FAR = 2


class Job(NamedTuple):
    """The work of one kernel call."""

    requests: tuple[Request, ...]  # All of one LOD.
    world: WorldSnapshot
    lane: Lane
    max_sampled: int  # With 0, the job only finds the tiles that are provably air or rock.
    plan: int  # The number of the plan that it came from.

    @property
    def lod(self) -> int:
        return self.requests[0].lod


class StackResult(NamedTuple):
    """The outcome of one request. In `air` and `rock`, bit b is the tile b above its lowest."""

    request: Request
    air: int = 0
    rock: int = 0
    surfaces: tuple[tuple[int, TileMesh], ...] = ()  # Each mesh with its iz.
    undone: tuple[int, ...] = ()  # The izs that must be requested again.
    sampled: int = 0
    error: Exception | None = None

    def done(self) -> Request:
        """The part of the request that needs no further job."""
        if not self.undone:
            return self.request
        izs = tuple(iz for iz in self.request.izs if iz not in self.undone)
        return self.request._replace(izs=izs)


class JobResult(NamedTuple):
    job: Job
    stacks: list[StackResult]
    started_s: float
    finished_s: float
    meshes: int  # The number of tiles with a surface. Only these count towards the backlog.
    nbytes: int


class JobSpan(NamedTuple):
    """One bar of the workers' timeline."""

    worker: int
    lod: int
    start_s: float
    end_s: float  # The current time, if the job is still running.
    urgent: bool
