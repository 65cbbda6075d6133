"""What the streamer tells an inspector: immutable values, made on request. Needs no numba.

Times are seconds on the streamer's clock, which reads 0 when the streamer is made.
"""

from collections.abc import Mapping
from enum import IntEnum, StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import TileKey
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.view import Milestone


class TileState(IntEnum):
    """How far a tile has come. A stack has the state of its least advanced tile."""

    FAILED = 0
    QUEUED = 1
    RUNNING = 2
    AWAITING_UPLOAD = 3
    AWAITING_SWAP = 4  # Uploaded; the rest of what replaces the tile now shown is not.
    SHOWN = 5
    UNWANTED = 6


class Reason(StrEnum):
    """Why a missing tile is not being built."""

    PREPARING = "world being prepared"
    CAP = "every slot is taken"
    RESERVE = "free slots are reserved for LOD0"
    BACKLOG = "the result backlog is full"
    UNAPPLIED = "finished results hold the slots"  # Legacy admission only.
    NEXT_FRAME = "admission waits for the next frame"
    WAKING = "a worker is about to take it"
    MILESTONE = "held at a milestone"
    FAILED = "its job failed"


class LodStatus(NamedTuple):
    """Counts of tiles. Temporary tiles and those about to be replaced count, but not as wanted."""

    lod: int
    wanted: int
    missing: int  # Wanted, and not yet shown from the current world.
    queued: int
    running: int
    awaiting_upload: int
    awaiting_swap: int
    shown: int
    failed: int
    worker_s: float  # Of all its jobs that have finished.
    reason: Reason | None  # None when nothing of this LOD waits for a worker.


class JobSpan(NamedTuple):
    worker: int
    lod: int
    start_s: float
    end_s: float  # The present, for a job that still runs.
    urgent: bool


class Failure(NamedTuple):
    key: TileKey
    error: Exception


class Ring(NamedTuple):
    support: TileKey
    columns_shown: int  # Out of 9.
    lookahead: tuple[TileKey, ...]  # The support tiles predicted, soonest first.

    @property
    def ready(self) -> bool:
        return self.columns_shown == 9


class Snapshot(NamedTuple):
    now_s: float
    settings: StreamSettings
    preparing: bool  # Kernels are loading or compiling.
    reached: Milestone  # FULL is "idle": no wanted tile is missing.
    milestones_s: Mapping[Milestone, float]  # From the first request of this world or restart.
    lods: tuple[LodStatus, ...]
    ring: Ring
    busy_workers: int
    worker_s: float  # Total so far. Its rate of change is the busy-worker equivalent.
    idle_slot_s: float  # Total time that slots stood free while tiles waited.
    backlog: int  # Meshes that await upload.
    backlog_bytes: int
    backlog_peak: int
    backlog_peak_bytes: int
    uploaded_tiles: int
    uploaded_bytes: int
    receipts_pending: int
    cache_bytes: int
    cache_hits: int  # Tiles.
    triangles: int  # Of the shown tiles, without skirts.
    skirt_triangles: int  # Of the shown tiles that have a surface, hidden or not.
    shown_skirt_triangles: int  # Those drawn, with the unmasked faces of solid tiles.
    update_ms: float  # The last update, with its uploads.
    upload_ms: float  # The part of it that was spent in the store.
    failures: tuple[Failure, ...]  # The first few of the current world.


class LodMap(NamedTuple):
    """One LOD of the clipmap from above."""

    lod: int
    ix: int  # The key of states[0, 0].
    iy: int
    states: NDArray[np.uint8]  # A TileState for each stack, indexed [east, north].


class TileReport(NamedTuple):
    """One shown tile. The times are those of its job, and 0 for a tile without a surface."""

    key: TileKey
    state: TileState  # SHOWN, or UNWANTED if it only stays until its replacement is ready.
    triangles: int
    skirt_triangles: int
    mask: int
    waiting_ms: float
    meshing_ms: float
    uploading_ms: float
