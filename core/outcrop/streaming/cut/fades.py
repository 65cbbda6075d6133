"""Dissolve each change of the shown set instead of letting it pop. Frame thread only.

Every pixel lags behind the present by its own fixed share of `FADE_S`, and shows the tiles that
were shown at that moment. So each pixel sees one whole past cut through the octree, with no gap and
no overlap, however many changes are fading at once. A skirt is drawn if any such moment needed it.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import STRIDED, Array1, Array2, kernel
from outcrop.meshing.tile import FACES
from outcrop.streaming.view import Tiles

FADE_S = 0.25
LAGS = 64  # A pixel's lag is a whole number below this.

_SKIRTS = np.arange(1 << FACES)[:, None] >> np.arange(FACES) & 1 == 0  # For each mask.

# When a slot's upload was seen, and until when each of its skirts. What shows now has no end.
_SEEN = np.dtype(
    [("serial", "i8"), ("since_s", "f8"), ("until_s", "f8"), ("skirts_s", "f8", FACES)]
)
_Seen = Annotated[Array1[np.void], _SEEN]
_Serials = Annotated[Array1[np.int64], STRIDED]


class DrawList(NamedTuple):
    """The tiles that appear in a frame."""

    slots: NDArray[np.int32]
    skirts: NDArray[np.bool_]  # (N, 6): those to draw.
    lags: NDArray[np.int32]  # (N, 2): drawn in pixels whose lag is in this half-open range.


def without_fades(tiles: Tiles) -> DrawList:
    lags = np.zeros((len(tiles.handles), 2), np.int32)
    lags[:, 1] = LAGS
    return DrawList(tiles.handles, _SKIRTS.take(tiles.masks, axis=0), lags)


class Fades:
    def __init__(self) -> None:
        self._seen = np.zeros(0, _SEEN)  # By slot.
        self._previous_s = self._changed_s = -np.inf
        self._tiles: Tiles | None = None
        self._settled: DrawList | None = None

    def advance(self, tiles: Tiles, serials: NDArray[np.int64], now_s: float) -> DrawList:
        """Note what is shown now. `serials` tells, by slot, which upload is in the store.

        Returns the same object for as long as nothing changes.
        """
        if more := len(serials) - len(self._seen):
            self._seen = np.concatenate([self._seen, np.zeros(more, _SEEN)])
        if tiles is not self._tiles:
            # A change counts from the frame before, so it begins to show at once.
            self._tiles, self._changed_s, self._settled = tiles, self._previous_s, None
            _record(self._seen, serials, tiles.handles, tiles.masks, self._changed_s)
        self._previous_s = now_s
        if now_s - self._changed_s < FADE_S:
            return DrawList(*_recent(self._seen, serials, now_s))
        self._settled = self._settled or without_fades(tiles)
        return self._settled


@kernel(nogil=False)
def _record(
    seen: _Seen,
    serials: _Serials,
    slots: Array1[np.int32],
    masks: Array1[np.int32],
    changed_s: float,
) -> None:
    for slot in range(len(seen)):
        row = seen[slot]
        if row.until_s > changed_s:
            row.until_s = changed_s
            for face in range(FACES):
                row.skirts_s[face] = min(row.skirts_s[face], changed_s)
    for tile in range(len(slots)):
        row = seen[slots[tile]]
        is_new = row.serial != serials[slots[tile]]
        if is_new:
            row.serial, row.since_s = serials[slots[tile]], changed_s
        row.until_s = np.inf
        for face in range(FACES):
            if not masks[tile] >> face & 1:
                row.skirts_s[face] = np.inf
            elif is_new:
                row.skirts_s[face] = -np.inf


@kernel(nogil=False)
def _recent(
    seen: _Seen, serials: _Serials, now_s: float
) -> tuple[Array1[np.int32], Array2[np.bool_], Array2[np.int32]]:
    slots, lags = np.empty(len(seen), np.int32), np.empty((len(seen), 2), np.int32)
    skirts, count = np.empty((len(seen), FACES), np.bool_), 0
    for slot in range(len(seen)):
        row = seen[slot]
        if row.serial and row.serial == serials[slot] and row.until_s > now_s - FADE_S:
            slots[count] = slot
            for end, then_s in enumerate((row.until_s, row.since_s)):
                lags[count, end] = math.ceil(min(max((now_s - then_s) / FADE_S, 0.0), 1.0) * LAGS)
            for face in range(FACES):
                skirts[count, face] = row.skirts_s[face] > now_s - FADE_S
            count += 1
    return slots[:count], skirts[:count], lags[:count]
