"""Fly a streamer along a route at 60 updates a second, and measure how well it keeps up.

An arrival is the camera's move onto a new LOD0 tile. Its lag lasts until the support ring around
that tile is shown, or until the camera leaves.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from outcrop.base.limits import Vector
from outcrop.bench.cold_view import percentiles_ms, stages_ms
from outcrop.bench.coverage import Coverage
from outcrop.meshing.tile import Request, TileKey, TileSource
from outcrop.streaming.cut.octree import N_SHOWN, N_UNSHOWN
from outcrop.streaming.streamer import FRAME_S, Streamer
from outcrop.streaming.support import RING_COLUMNS, RING_TILES, ring_keys


@dataclass
class _Arrival:
    support: TileKey
    at_s: float
    lag_s: float = 0.0
    shown: bool = False


def fly(
    streamer: Streamer,
    route: Sequence[Vector],
    source: TileSource,
    clock: Callable[[], float] = time.perf_counter,
    sleep: Callable[[float], None] = time.sleep,
) -> dict[str, Any]:
    """Settle at the route's start, then fly. Only arrivals with a surface in `source` count."""
    shown, coverage = streamer.shown, Coverage()
    streamer.settle(route[0])
    shown.stages_s.clear()
    coverage.holds(shown.keys(N_SHOWN), shown.clipmap)
    arrivals = [_Arrival(streamer.ring.support, 0.0, shown=True)]
    updates_s, uncovered, lod0_missing, due_s = [], 0, 0, clock()
    for eye in route[1:]:
        # After a late update the next one runs at once, which keeps the requested speed.
        due_s += FRAME_S
        sleep(max(0.0, due_s - clock()))
        start_s = clock()
        streamer.update(eye)
        updates_s.append(clock() - start_s)
        _record_arrival(streamer, arrivals, start_s)
        lod0_missing += bool(shown.counts[0, N_UNSHOWN])
        uncovered += not coverage.holds(shown.keys(N_SHOWN), shown.clipmap)
    counted = [arrival for arrival in arrivals[1:] if _ring_has_surface(source, arrival.support)]
    return {
        "arrivals": len(counted),
        "arrivals_ready": sum(arrival.shown and not arrival.lag_s for arrival in counted),
        "worst_lag_ms": 1000 * max((arrival.lag_s for arrival in counted), default=0.0),
        "unresolved": sum(not arrival.shown for arrival in counted),
        "lod0_missing_frames": lod0_missing,
        "frames": len(updates_s),
        "uncovered_frames": uncovered,
        "update_ms": percentiles_ms(updates_s),
        "stages_ms": stages_ms(shown.stages_s),
    }


def _record_arrival(streamer: Streamer, arrivals: list[_Arrival], now_s: float) -> None:
    ring, last = streamer.ring, arrivals[-1]
    if not last.shown:
        last.lag_s = now_s - last.at_s
    if ring.support != last.support:
        arrivals.append(_Arrival(ring.support, now_s))
    arrivals[-1].shown |= ring.ready


def _ring_has_surface(source: TileSource, support: TileKey) -> bool:
    columns = ring_keys([support]).reshape(RING_COLUMNS, -1, 4).tolist()
    requests = [Request(0, c[0][1], c[0][2], tuple(sorted(key[3] for key in c))) for c in columns]
    stacks = source.build_stacks(requests, RING_TILES)
    return any(mesh and mesh.has_surface for stack in stacks for mesh in stack.meshes)
