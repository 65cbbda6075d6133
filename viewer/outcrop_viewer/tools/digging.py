"""Turn a held brush into edits: one stroke, which one undo takes back.

It reads no clock, and returns the boxes that changed for the caller to stream again.
"""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from outcrop import World
from outcrop.edits.history import Boxes
from outcrop_viewer.tools.brushes import Brush, Dab, Points, Shape, Tool

_FIRST_REPEAT_S, _REPEAT_S = 0.35, 0.15  # As a key repeats, so that a click is one dab.
_JOINED_RADII = 6.0  # A longer jump went over an edge, or onto other ground.
_ELBOW_ROOM_M = 0.6


class Stroke:
    """Dabs each time that the aim has moved a radius on, or has rested for a moment."""

    def __init__(self, world: World) -> None:
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(world.stroke())
        self._last: Points | None = None
        self._rest_s = 0.0

    def hold(
        self, world: World, brush: Brush, dab: Dab, body: Sequence[Points], seconds: float
    ) -> Boxes:
        """Carry on for `seconds`. `body` is the eye, then other points that a fill must spare."""
        eye, last = body[0], self._last
        direction = (dab.start - eye) / max(math.dist(dab.start, eye), 1e-9)
        self._rest_s -= seconds
        # By the line of sight: the point that it hits has just moved with the ground.
        has_moved = (
            last is not None and np.linalg.norm(np.cross(last - eye, direction)) >= dab.radius_m
        )
        is_near = last is not None and math.dist(dab.start, last) < _JOINED_RADII * dab.radius_m
        # A resting aim that has broken through must not go on in whatever lies far behind.
        if last is not None and not has_moved and (self._rest_s > 0 or not is_near):
            return []
        self._last = dab.start
        self._rest_s = _FIRST_REPEAT_S if last is None or has_moved else _REPEAT_S
        if last is not None and has_moved and is_near and brush.shape is Shape.SPHERE:
            dab = dab._replace(start=last)  # A groove, not a row of pits.
        if brush.tool is Tool.CARVE:
            return world.carve(dab.solid())
        return [] if would_bury(dab, body) else world.fill(dab.solid())

    def close(self) -> None:
        self._exits.close()


def would_bury(dab: Dab, body: Sequence[Points]) -> bool:
    return any(dab.distance(point) < _ELBOW_ROOM_M for point in body)
