"""Dissolve each change of the shown set instead of letting it pop. No GL in here.

Every pixel lags behind the present by its own fixed share of `FADE_S`, and shows the tiles that
were shown at that moment. So each pixel sees one whole past cut through the octree, with no gap and
no overlap, however many changes are fading at once. A skirt is drawn if any such moment needed it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import FACES
from outcrop.streaming.view import NO_TILES, Tiles

FADE_S = 0.25
LAGS = 64  # A pixel's lag is a whole number below this.

_SKIRTS = np.arange(1 << FACES)[:, None] >> np.arange(FACES) & 1 == 0  # For each mask.


class Cast(NamedTuple):
    """The tiles that appear in a frame."""

    slots: NDArray[np.int32]
    skirts: NDArray[np.bool_]  # (N, 6): those to draw.
    lags: NDArray[np.int32]  # (N, 2): drawn in pixels whose lag is in this half-open range.


def without_fades(tiles: Tiles) -> Cast:
    lags = np.broadcast_to(np.array([0, LAGS], np.int32), (len(tiles.handles), 2))
    return Cast(tiles.handles, _SKIRTS.take(tiles.masks, axis=0), lags)


class Fades:
    def __init__(self) -> None:
        # By slot. What is shown now is seen until infinity.
        self._serials = np.zeros(0, np.int64)
        self._spans_s = np.zeros((0, 2))  # Seen until, and since.
        self._skirts_s = np.zeros((0, FACES))  # Seen until.
        self._previous_s = self._changed_s = -np.inf
        self._tiles: Tiles | None = None
        self._shown = without_fades(NO_TILES)

    def advance(self, tiles: Tiles, serials: NDArray[np.int64], now_s: float) -> Cast:
        """Note what is shown now. `serials` tells, by slot, which upload is in the store.

        Returns the same object for as long as nothing changes.
        """
        if tiles is not self._tiles:
            # A change counts from the frame before, so it begins to show at once.
            self._tiles, self._changed_s, self._shown = (
                tiles,
                self._previous_s,
                without_fades(tiles),
            )
            self._record(serials)
        self._previous_s = now_s
        return self._recent(serials, now_s) if now_s - self._changed_s < FADE_S else self._shown

    def _record(self, serials: NDArray[np.int64]) -> None:
        if more := len(serials) - len(self._serials):
            self._serials = np.pad(self._serials, (0, more))
            self._spans_s = np.pad(self._spans_s, [(0, more), (0, 0)])
            self._skirts_s = np.pad(self._skirts_s, [(0, more), (0, 0)])
        slots, skirts, _ = self._shown
        (until_s, since_s), skirts_s = self._spans_s.T, self._skirts_s
        new = slots[self._serials[slots] != serials[slots]]
        self._serials[new], since_s[new], skirts_s[new] = serials[new], self._changed_s, -np.inf
        np.minimum(until_s, self._changed_s, out=until_s)
        np.minimum(skirts_s, self._changed_s, out=skirts_s)
        until_s[slots] = np.inf
        needed = np.flatnonzero(skirts)
        skirts_s.put(slots[needed // FACES] * FACES + needed % FACES, np.inf)

    def _recent(self, serials: NDArray[np.int64], now_s: float) -> Cast:
        stored = (self._serials == serials[: len(self._serials)]) & (self._serials > 0)
        slots = np.flatnonzero(stored & (self._spans_s[:, 0] > now_s - FADE_S))
        ages = (now_s - self._spans_s.take(slots, axis=0)) / FADE_S
        lags = np.ceil(ages.clip(0, 1) * LAGS).astype(np.int32)
        skirts = self._skirts_s.take(slots, axis=0) > now_s - FADE_S
        return Cast(slots.astype(np.int32), skirts, lags)
