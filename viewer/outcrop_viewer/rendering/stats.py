"""What a frame drew and what it cost. Plain data, for the HUD and for benchmarks."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class FrameStats(NamedTuple):
    tiles_drawn: int = 0  # After culling.
    triangles_drawn: int = 0  # After culling, including skirts.
    triangles: int = 0  # Of all shown tiles, without skirts.
    skirt_triangles: int = 0  # Of all shown tiles.
    shown_skirt_triangles: int = 0  # Those that no mask hides.
    draw_calls: int = 0
    pool_bytes: int = 0  # The size of the pooled buffers on the GPU,
    pool_used_bytes: int = 0  # and how much of them holds tiles.
    # CPU time on the frame thread. The GPU keeps working after each call has returned.
    stream_ms: float = 0.0  # The streamer's update, with uploads.
    shadows_ms: float = 0.0
    geometry_ms: float = 0.0
    lighting_ms: float = 0.0
    gpu_ms: Mapping[str, float] = MappingProxyType({})  # By pass, from `GpuTimer`.

    @property
    def skirts_hidden(self) -> float:
        """The share of skirt triangles that masks hide, from 0 to 1."""
        return 1 - self.shown_skirt_triangles / self.skirt_triangles if self.skirt_triangles else 0
