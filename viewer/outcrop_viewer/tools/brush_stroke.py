"""Turn a held brush into a stroke: a series of edits that one undo reverts.

The caller supplies the elapsed time, and remeshes the returned bounding boxes. Edits are saved in
the background, so the caller must also `poll` and finally `flush` the world's edit history.
"""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from outcrop import World
from outcrop.edits.history import Boxes
from outcrop.field.shapes import as_edit
from outcrop_viewer.tools.brushes import Brush, BrushDab, BrushMode, BrushShape, Points

_FIRST_REPEAT_S, _REPEAT_S = 0.35, 0.15  # Like key repeat, so that a click makes one dab.
_MAX_JOIN_RADII = 6.0  # A longer jump means that the pointer crossed onto another surface.
_BODY_CLEARANCE_M = 0.6


class BrushStroke:
    """Applies a dab whenever the pointer has moved by one radius, or has rested briefly."""

    def __init__(self, world: World) -> None:
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(world.stroke())
        self._last_position: Points | None = None
        self._until_repeat_s = 0.0

    def advance(
        self, world: World, brush: Brush, dab: BrushDab, body: Sequence[Points], seconds: float
    ) -> Boxes:
        """Continue for `seconds`. `body` holds the eye, then other points that must stay in air."""
        eye, last = body[0], self._last_position
        self._until_repeat_s -= seconds
        if last is not None:
            # Measure from the view ray, because each dab moves the surface that the ray hits.
            direction = (dab.start - eye) / max(math.dist(dab.start, eye), 1e-9)
            has_moved = np.linalg.norm(np.cross(last - eye, direction)) >= dab.radius_m
            is_near = math.dist(dab.start, last) < _MAX_JOIN_RADII * dab.radius_m
            # A resting brush that has broken through a wall must not carve what is far behind it.
            if not has_moved and (self._until_repeat_s > 0 or not is_near):
                return []
        self._last_position = dab.start
        self._until_repeat_s = _FIRST_REPEAT_S if last is None or has_moved else _REPEAT_S
        if last is not None and has_moved and is_near and brush.shape is BrushShape.SPHERE:
            dab = dab._replace(start=last)  # Sweep a capsule, for a continuous groove.
        fills = brush.mode is BrushMode.FILL
        if fills and would_bury(dab, body):
            return []
        return world.edits.add(as_edit(dab.solid(), fills=fills), wait=False)

    def close(self) -> None:
        self._exits.close()


def would_bury(dab: BrushDab, body: Sequence[Points]) -> bool:
    return any(dab.distance(point) < _BODY_CLEARANCE_M for point in body)
