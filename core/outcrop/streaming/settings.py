"""The streamer's user settings, as validated values. Importing them does not load numba."""

import os
from dataclasses import dataclass, field
from enum import StrEnum

from outcrop.base import limits


class Admission(StrEnum):
    DYNAMIC = "dynamic"  # A worker takes its next job as soon as it is free.
    LEGACY = "legacy"  # For comparison: a simpler policy that leaves workers idle.


class Order(StrEnum):
    NEAR_FIRST = "near-first"
    COARSE_FIRST = "coarse-first"  # The horizon comes right after the support ring.


def available_cores() -> int:
    """The number of logical cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def default_workers() -> int:
    """All cores but one, which is left to the frame thread."""
    return max(1, min(available_cores() - 1, limits.MAX_WORKERS))


@dataclass(frozen=True, slots=True, kw_only=True)
class StreamSettings:
    """Change a setting with `dataclasses.replace`. `admission` and `order` also take strings."""

    workers: int = field(default_factory=default_workers)
    clip_radius: int = 3
    max_clip_level: int = 8
    lookahead: bool = True
    admission: Admission = Admission.DYNAMIC
    order: Order = Order.NEAR_FIRST
    job_delay_ms: float = 0.0  # Every sampled tile takes at least this long.

    def __post_init__(self) -> None:
        checked = {
            "lookahead": limits.flag("lookahead", self.lookahead),
            "workers": limits.integer("workers", self.workers, 1, limits.MAX_WORKERS),
            "clip_radius": limits.integer("clip_radius", self.clip_radius, *limits.CLIP_RADII),
            "max_clip_level": limits.integer(
                "max_clip_level", self.max_clip_level, 0, limits.MAX_LOD
            ),
            "admission": limits.choice("admission", self.admission, Admission),
            "order": limits.choice("order", self.order, Order),
            "job_delay_ms": limits.number(
                "job_delay_ms", self.job_delay_ms, 0, limits.MAX_JOB_DELAY_MS
            ),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
