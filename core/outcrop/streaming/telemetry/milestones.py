"""How far the view has come: the support ring and the milestones. Frame thread only."""

from outcrop.meshing.tile import TileKey
from outcrop.streaming.cut.octree import N_UNSHOWN
from outcrop.streaming.cut.shown_set import ShownSet
from outcrop.streaming.telemetry.status import Ring
from outcrop.streaming.view import Milestone


class Progress:
    def __init__(self) -> None:
        self.ring = Ring(TileKey(0, 0, 0, 0), 0, ())
        self.reached = Milestone.NONE
        self.milestones_s: dict[Milestone, float] = {}
        self.began_s = 0.0

    def begin(self, now_s: float) -> None:
        """A new world: time its milestones from now."""
        self.milestones_s, self.began_s = {}, now_s

    def review(
        self, shown: ShownSet, support: TileKey, lookahead: tuple[TileKey, ...], now_s: float
    ) -> None:
        """Read it all afresh from the shown set, so that nothing can latch."""
        columns, ring_is_current = shown.ring(support)
        self.ring = Ring(support, columns, lookahead)
        unshown = shown.counts[:, N_UNSHOWN].tolist()
        if not ring_is_current:
            self.reached = Milestone.NONE
        elif unshown[0]:
            self.reached = Milestone.RING
        else:
            self.reached = Milestone.LOD0 if any(unshown) else Milestone.FULL
        for milestone in range(len(self.milestones_s) + 1, self.reached + 1):
            self.milestones_s[Milestone(milestone)] = now_s - self.began_s
