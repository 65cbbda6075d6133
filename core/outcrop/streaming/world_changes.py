"""Turn a stream of reloads and edits into editions of the world, one at a time.

Frame thread only. Dropping all that is stale would show nothing while a brush or a slider is
held, so changes gather until the current edition is on show, and then the latest begins.

    replace, edit -> gathered -> being prepared (a new world only) -> current
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import TileSource
from outcrop.streaming.jobs.job import WorldSnapshot

NO_BOXES = np.zeros((0, 2, 3))

_REMEMBERED_BOXES = 1024  # Cached meshes that are more edits behind than this are built again.


class Change(NamedTuple):
    source: TileSource
    boxes_m: NDArray[np.float64]  # Of the edits: [box, low or high, axis].
    whole: bool = False  # The world itself is another.
    held: bool = False
    restart: bool = False


class WorldChanges:
    def __init__(self, source: TileSource, prepare: Callable[[TileSource], Future[None]]) -> None:
        self.current = WorldSnapshot(0, source, "", 0, NO_BOXES)  # Version 0 is never built.
        self.latest = source
        self.error: Exception | None = None  # Why the latest world could not be prepared.
        self._prepare = prepare
        self._gathered: Change | None = None
        first = Change(source, NO_BOXES, whole=True)
        self._preparing: tuple[Change, Future[None]] | None = first, prepare(source)
        self._unused_boxes_m = NO_BOXES

    @property
    def preparing(self) -> bool:
        return self._preparing is not None

    @property
    def pending(self) -> bool:
        return self._gathered is not None or self.preparing

    def add(self, change: Change) -> None:
        self.latest = change.source
        if self.error:  # The change builds on a world that never became current.
            change, self.error = change._replace(whole=True), None
        self._gathered = _merged(self._gathered, change) if self._gathered else change

    def advance(self, *, editing: bool, on_show: Callable[[], bool]) -> Change | None:
        """Begin the next edition if its time has come, and return how it differs."""
        change = self._gathered
        if change and not self._preparing:
            if not change.whole and not editing:
                self._gathered = None
                return self._begin(change)
            if change.whole and (not change.held or on_show()):
                self._gathered, self._preparing = None, (change, self._prepare(change.source))
        if self._preparing and self._preparing[1].done():
            (change, future), self._preparing = self._preparing, None
            error = future.exception()
            if not isinstance(error, Exception):
                return self._begin(change)
            self._fail(change, error)
        return None

    def _begin(self, change: Change) -> Change:
        last, source = self.current, change.source
        boxes_m = np.concatenate([self._unused_boxes_m, change.boxes_m])
        edits_m = np.concatenate([last.edits_m, boxes_m])[-_REMEMBERED_BOXES:]
        revision = last.revision + len(boxes_m)
        self.current = WorldSnapshot(last.version + 1, source, source.identity, revision, edits_m)
        self._unused_boxes_m = NO_BOXES
        return change

    def _fail(self, change: Change, error: Exception) -> None:
        self._unused_boxes_m = np.concatenate([self._unused_boxes_m, change.boxes_m])
        if self._gathered:
            self._gathered = self._gathered._replace(whole=True)
        else:
            self.error = error


def _merged(earlier: Change, later: Change) -> Change:
    return Change(
        later.source,
        np.concatenate([earlier.boxes_m, later.boxes_m]),
        earlier.whole or later.whole,
        later.held if later.whole else earlier.held,
        earlier.restart or later.restart,
    )
