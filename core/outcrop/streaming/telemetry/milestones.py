"""Track the support ring, and the times at which streaming reaches each milestone."""

from outcrop.meshing.tile import TileKey
from outcrop.streaming.cut.octree import N_UNSHOWN
from outcrop.streaming.cut.shown_set import ShownSet
from outcrop.streaming.telemetry.status import SupportRing
from outcrop.streaming.view import Milestone


class MilestoneTracker:
    def __init__(self) -> None:
        self.ring = SupportRing(TileKey(0, 0, 0, 0), 0, ())
        self.reached = Milestone.NONE
        self.milestones_s: dict[Milestone, float] = {}
        self.started_s = 0.0

    def restart(self, now_s: float) -> None:
        """Measure milestone times from now, for a new world."""
        self.milestones_s, self.started_s = {}, now_s

    def update(
        self, shown: ShownSet, support: TileKey, lookahead: tuple[TileKey, ...], now_s: float
    ) -> None:
        """Recompute everything from the shown set, so that a stale milestone cannot persist."""
        columns, ring_is_current = shown.ring(support)
        self.ring = SupportRing(support, columns, lookahead)
        unshown = shown.counts[:, N_UNSHOWN].tolist()
        if not ring_is_current:
            self.reached = Milestone.NONE
        elif unshown[0]:
            self.reached = Milestone.RING
        else:
            self.reached = Milestone.LOD0 if any(unshown) else Milestone.FULL
        for milestone in range(len(self.milestones_s) + 1, self.reached + 1):
            self.milestones_s[Milestone(milestone)] = now_s - self.started_s
