"""What the HUD knows: one frame's snapshot, and a short history of the numbers that it plots."""

import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import Camera
from outcrop.streaming.telemetry.status import JobSpan, LodMap, Snapshot
from outcrop_viewer.rendering.stats import FrameStats

FRAMES = 240
_AVERAGE_S = 1.0


class Sample(NamedTuple):
    now_s: float
    worker_s: float
    frame_ms: float
    stream_ms: float
    upload_ms: float
    draw_ms: float
    hud_ms: float
    gpu_shadows_ms: float
    gpu_reflection_ms: float
    gpu_geometry_ms: float
    gpu_lighting_ms: float
    gpu_present_ms: float
    gpu_hud_ms: float
    queued: int
    backlog: int
    gpu_mb: float
    cache_mb: float
    backlog_mb: float


class History:
    """The latest `FRAMES` samples, oldest first."""

    def __init__(self) -> None:
        # A ring that is written twice over, so that the latest samples always lie side by side.
        self._ring, self._added = np.zeros((len(Sample._fields), 2 * FRAMES)), 0
        self._columns = self._ring[:, :0]

    def add(self, snapshot: Snapshot, stats: FrameStats, frame_s: float, hud_s: float) -> None:
        sample = Sample(
            now_s=snapshot.now_s,
            worker_s=snapshot.worker_s,
            frame_ms=frame_s * 1e3,
            stream_ms=max(stats.stream_ms - snapshot.upload_ms, 0),
            upload_ms=min(snapshot.upload_ms, stats.stream_ms),
            draw_ms=stats.shadows_ms + stats.geometry_ms + stats.lighting_ms,
            hud_ms=hud_s * 1e3,
            gpu_shadows_ms=stats.gpu_ms.get("shadows", 0),
            gpu_reflection_ms=stats.gpu_ms.get("reflection", 0),
            gpu_geometry_ms=stats.gpu_ms.get("geometry", 0),
            gpu_lighting_ms=stats.gpu_ms.get("lighting", 0),
            gpu_present_ms=stats.gpu_ms.get("present", 0),
            gpu_hud_ms=stats.gpu_ms.get("hud", 0),
            queued=sum(lod.queued for lod in snapshot.lods),
            backlog=snapshot.backlog,
            gpu_mb=stats.pool_used_bytes / 1e6,
            cache_mb=snapshot.cache_bytes / 1e6,
            backlog_mb=snapshot.backlog_bytes / 1e6,
        )
        at, self._added = self._added % FRAMES, self._added + 1
        self._ring[:, at] = self._ring[:, at + FRAMES] = sample
        self._columns = self._ring[:, : at + FRAMES + 1][:, -min(self._added, FRAMES) :]

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return np.asarray(self._columns[Sample._fields.index(name)])

    @property
    def fps(self) -> float:
        return self._per_second(np.arange(self._columns.shape[1], dtype=np.float64))

    @property
    def busy_workers(self) -> float:
        """Busy-worker equivalents: the seconds of work done in each second."""
        return self._per_second(self["worker_s"])

    def _per_second(self, totals: NDArray[np.float64]) -> float:
        times = self["now_s"]
        first = max(bisect.bisect_left(times, times[-1] - _AVERAGE_S) - 1, 0)
        span_s = times[-1] - times[first]
        return max(float((totals[-1] - totals[first]) / span_s), 0) if span_s > 0 else 0.0


class Readings(NamedTuple):
    title: str
    activity: str  # Such as "flying at 20 m/s"; empty off-screen.
    quality: str  # Such as "auto: medium at 71%".
    frozen: bool
    camera: Camera
    fov: float
    voxel_size: float
    snapshot: Snapshot
    stats: FrameStats
    history: History
    timeline: Callable[[], tuple[JobSpan, ...]]
    lod_map: Callable[[int], LodMap]


class Panel(NamedTuple):
    name: str
    draw: Callable[[Readings], None]
