"""Collect the statistics of a cold view: the first full view, streamed with empty caches."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import FACES, FIRST_SKIRT, TileKey
from outcrop.streaming.cut.tile_table import STAGES
from outcrop.streaming.streamer import Streamer
from outcrop.streaming.telemetry.status import StreamerStatus
from outcrop.streaming.view import Milestone, View

_COUNTS = (
    "keys",
    "surface_tiles",
    "triangles",
    "skirt_triangles",  # Counted only for tiles that have a surface.
    "hidden_skirt_triangles",  # Those of `skirt_triangles` that neighbour masks hide.
    "shown_skirt_triangles",  # The others, plus the exposed faces of solid tiles.
)


def measure(streamer: Streamer, view: View) -> dict[str, Any]:
    snapshot, lods = streamer.snapshot(), _count_per_lod(streamer, view)
    full_s = snapshot.milestones_s[Milestone.FULL]
    return {
        **{name: sum(counts[name] for counts in lods) for name in _COUNTS},
        "ring_s": snapshot.milestones_s[Milestone.RING],
        "lod0_s": snapshot.milestones_s[Milestone.LOD0],
        "full_s": full_s,
        "worker_s": snapshot.worker_s,
        "workers": snapshot.settings.workers,
        "busy_workers": snapshot.worker_s / full_s,
        "idle_slot_s": snapshot.idle_slot_s,
        "backlog_peak": snapshot.backlog_peak,
        "backlog_peak_bytes": snapshot.backlog_peak_bytes,
        "mesh_bytes": snapshot.uploaded_bytes,
        "stages_ms": stages_ms(streamer.shown.stages_s),
        "lods": [
            {"lod": lod.lod, **{name: counts[name] for name in _COUNTS}, "worker_s": lod.worker_s}
            for lod, counts in zip(snapshot.lods, lods, strict=True)
        ],
    }


def _count_per_lod(streamer: Streamer, view: View) -> list[Counter[str]]:
    lods = [Counter[str]() for _ in range(streamer.settings.max_clip_level + 1)]
    keys = map(TileKey._make, view.tiles.keys.tolist())
    masks = dict(zip(keys, view.tiles.masks.tolist(), strict=True))
    for key, mesh in streamer.shown.meshes().items():
        counts = lods[key.lod]
        counts["keys"] += 1
        if key not in masks:
            continue
        skirts = [len(mesh.triangles(FIRST_SKIRT + f, FIRST_SKIRT + f + 1)) for f in range(FACES)]
        hidden = sum(count for face, count in enumerate(skirts) if masks[key] >> face & 1)
        counts["shown_skirt_triangles"] += sum(skirts) - hidden
        if mesh.has_surface:
            counts.update(surface_tiles=1, triangles=len(mesh.triangles()))
            counts.update(skirt_triangles=sum(skirts), hidden_skirt_triangles=hidden)
    return lods


def add_profile(
    result: dict[str, Any], profile: Mapping[int, Any], snapshot: StreamerStatus
) -> None:
    """Add `TileBuilder.profile` to each LOD and to the total. Its seconds add up to `worker_s`."""
    remainder = "job_delay" if snapshot.settings.job_delay_ms else "python"
    totals: dict[str, Counter[str]] = {"seconds": Counter(), "counts": Counter()}
    for row in result["lods"]:
        seconds, counts = (dict(profile[row["lod"]][part]) for part in totals)
        seconds[remainder] = seconds.get(remainder, 0.0) + row["worker_s"] - sum(seconds.values())
        row["profile"] = {"seconds": seconds, "counts": counts}
        for part, sums in totals.items():
            sums.update(row["profile"][part])
    result["profile"] = {part: dict(sums) for part, sums in totals.items()}


def stages_ms(swaps: Iterable[NDArray[np.float64]]) -> dict[str, dict[str, float]]:
    """Return percentiles of each stage from a tile's request to its display, and of the total."""
    times_s = np.concatenate([np.zeros((0, len(STAGES))), *swaps])
    columns = dict(zip(STAGES, times_s.T, strict=True)) | {"total": times_s.sum(axis=1)}
    return {name: percentiles_ms(column) for name, column in columns.items()}


def percentiles_ms(times_s: Collection[float]) -> dict[str, float]:
    percentiles = np.percentile(list(times_s) or [0.0], [50, 95, 100]) * 1000
    return dict(zip(("p50", "p95", "max"), percentiles.tolist(), strict=True))
