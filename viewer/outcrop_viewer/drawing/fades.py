"""Dissolve each change of the shown set instead of letting it pop. No GL in here.

Every pixel lags behind the present by its own fixed share of `FADE_S`, and shows the tiles that
were shown at that moment. So each pixel sees one whole past cut through the octree, with no gap and
no overlap, however many changes are fading at once. A skirt is drawn if any such moment needed it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import FACES
from outcrop.streaming.view import Tiles

FADE_S = 0.25
LAGS = 64  # A pixel's lag is a whole number below this.

_FACE_BITS = 1 << np.arange(FACES)
_HISTORY = np.dtype(
    [("serial", np.int64), ("born_s", float), ("seen_s", float), ("skirt_seen_s", float, FACES)]
)


class Cast(NamedTuple):
    """The tiles that appear in a frame."""

    slots: NDArray[np.int32]
    skirts: NDArray[np.bool_]  # (N, 6): those to draw.
    lags: NDArray[np.int32]  # (N, 2): drawn in pixels whose lag is in this half-open range.


def without_fades(tiles: Tiles) -> Cast:
    lags = np.broadcast_to(np.array([0, LAGS], np.int32), (len(tiles.handles), 2))
    return Cast(tiles.handles, tiles.masks[:, None] & _FACE_BITS == 0, lags)


class Fades:
    def __init__(self) -> None:
        self._history = np.zeros(0, _HISTORY)  # By slot.
        self._previous_s = self._changed_s = -np.inf
        self._tiles: Tiles | None = None
        self._settled: Cast | None = None

    def advance(self, tiles: Tiles, serials: NDArray[np.int64], now_s: float) -> Cast:
        """Note what is shown now. `serials` tells, by slot, which upload is in the store.

        Returns the same object for as long as nothing changes.
        """
        # A change counts from the frame before, so it begins to show at once.
        if tiles is not self._tiles:
            self._tiles, self._changed_s, self._settled = tiles, self._previous_s, None
        shown = self._settled or without_fades(tiles)
        self._record(shown, serials, now_s)
        if now_s - self._changed_s < FADE_S:
            return self._recent(now_s)
        self._settled = shown
        return shown

    def _record(self, shown: Cast, serials: NDArray[np.int64], now_s: float) -> None:
        if len(serials) > len(self._history):
            more = np.zeros(len(serials) - len(self._history), _HISTORY)
            self._history = np.concatenate([self._history, more])
        history, slots = self._history, shown.slots
        history["serial"][history["serial"] != serials] = 0
        new = slots[history["serial"][slots] == 0]
        history["serial"][new], history["born_s"][new] = serials[new], self._previous_s
        history["skirt_seen_s"][new] = -np.inf
        history["seen_s"][slots] = now_s
        rows, faces = np.nonzero(shown.skirts)
        history["skirt_seen_s"][slots[rows], faces] = now_s
        self._previous_s = now_s

    def _recent(self, now_s: float) -> Cast:
        history, since_s = self._history, now_s - FADE_S
        slots = np.flatnonzero((history["serial"] != 0) & (history["seen_s"] > since_s))
        ages_s = now_s - np.stack([history["seen_s"][slots], history["born_s"][slots]], axis=1)
        lags = np.ceil(np.minimum(ages_s / FADE_S, 1) * LAGS).astype(np.int32)
        return Cast(slots.astype(np.int32), history["skirt_seen_s"][slots] > since_s, lags)
