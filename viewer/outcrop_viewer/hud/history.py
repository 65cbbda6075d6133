"""Keep the latest frames' timings and counts in a ring buffer, for the HUD's plots and averages."""

import bisect

import numpy as np
from numpy.typing import NDArray

from outcrop.streaming.telemetry.status import StreamerStatus
from outcrop_viewer.rendering.gl.gpu_timer import PASSES
from outcrop_viewer.rendering.stats import FrameStats

HISTORY_FRAMES = 240
_AVERAGING_S = 1.0


class FrameHistory:
    """Indexing with the name of a series gives its last `HISTORY_FRAMES` values, oldest first."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._ring = self._latest = np.zeros((0, 0))
        self._count = 0

    def add(
        self, snapshot: StreamerStatus, stats: FrameStats, frame_s: float, hud_s: float
    ) -> None:
        sample = {
            "now_s": snapshot.now_s,
            "frame_number": self._count,
            "worker_s": snapshot.worker_s,
            "frame_ms": frame_s * 1e3,
            "stream_ms": max(stats.stream_ms - snapshot.upload_ms, 0),
            "upload_ms": min(snapshot.upload_ms, stats.stream_ms),
            "draw_ms": stats.shadows_ms + stats.geometry_ms + stats.lighting_ms,
            "hud_ms": hud_s * 1e3,
            **{f"gpu_{name}_ms": stats.gpu_ms.get(name, 0) for name in PASSES},
            "queued": sum(lod.queued for lod in snapshot.lods),
            "backlog": snapshot.backlog,
            "gpu_mb": stats.pool_used_bytes / 1e6,
            "cache_mb": snapshot.cache_bytes / 1e6,
            "backlog_mb": snapshot.backlog_bytes / 1e6,
        }
        if not self._rows:
            self._rows = {name: row for row, name in enumerate(sample)}
            self._ring = np.zeros((len(sample), 2 * HISTORY_FRAMES))
        # Each sample is stored twice, so that the latest ones are always a contiguous slice.
        end, self._count = self._count % HISTORY_FRAMES + HISTORY_FRAMES, self._count + 1
        self._ring[:, end - HISTORY_FRAMES] = self._ring[:, end] = list(sample.values())
        self._latest = self._ring[:, end + 1 - min(self._count, HISTORY_FRAMES) : end + 1]

    def __getitem__(self, series: str) -> NDArray[np.float64]:
        return np.asarray(self._latest[self._rows[series]])

    @property
    def fps(self) -> float:
        return self._rate("frame_number")

    @property
    def busy_workers(self) -> float:
        """Return the average number of busy workers: seconds of work done per second."""
        return self._rate("worker_s")

    def _rate(self, series: str) -> float:
        times, totals = self["now_s"], self[series]
        first = max(bisect.bisect_left(times, times[-1] - _AVERAGING_S) - 1, 0)
        span_s = times[-1] - times[first]
        return max(float((totals[-1] - totals[first]) / span_s), 0) if span_s > 0 else 0.0
