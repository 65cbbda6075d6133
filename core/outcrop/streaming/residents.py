"""The meshes that are in the store: one slot each, from its upload to its one receipt.

Frame thread only. The only caller of the store. Which tiles are shown is the octree's business;
it names them by slot, and this table turns slots into what a renderer needs.
"""

import struct
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from outcrop.meshing.tile import FACES, FIRST_SKIRT, SECTIONS, TileKey, TileMesh
from outcrop.streaming.view import NO_TILES, Receipt, Tiles, TileStore

_HANDLE, _MASK, _SECTIONS, _COLUMNS = 4, 5, 6, 7 + SECTIONS  # The table's columns, after the key.
_ROW = struct.Struct(f"{_COLUMNS}i")  # Several times quicker than numpy, for one row.
_UNDRAWN = -1
_LEAST_FREES = 16


class Resident(NamedTuple):
    key: TileKey
    handle: int
    mesh: TileMesh
    started_s: float  # Its job's start and end, then its upload's.
    finished_s: float
    applied_s: float
    uploaded_s: float


class TriangleCounts(NamedTuple):
    surface: int
    skirts: int  # Of tiles with a surface, hidden or not.
    shown_skirts: int  # Those drawn, with the unmasked faces of solid tiles.


class NoStore:
    """Stands in for a renderer where nothing is drawn."""

    def __init__(self) -> None:
        self._made = 0

    def upload(self, key: TileKey, mesh: TileMesh) -> int:
        self._made += 1
        return self._made % 2**31

    def free(self, receipt: Receipt) -> None:
        pass


class Residents:
    def __init__(self, store: TileStore, clock: Callable[[], float], linger_s: float) -> None:
        self._store, self._clock, self._linger_s = store, clock, linger_s
        self._slots: dict[int, Resident] = {}
        self._spare: list[int] = []
        self._table = np.full((1024, _COLUMNS), _UNDRAWN, np.int32)  # Row 0 is never used.
        self._tiles: Tiles | None = NO_TILES
        self._triangles: TriangleCounts | None = None
        self.receipts: deque[tuple[float, Receipt]] = deque()
        self.nbytes = 0
        self.store_s = 0.0  # All the time that the store has taken.

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, slot: int) -> Resident:
        return self._slots[slot]

    def upload(self, key: TileKey, mesh: TileMesh, started_s: float, finished_s: float) -> int:
        """Put a mesh in the store, not yet drawn, and return its slot."""
        before_s = self._clock()
        handle = self._store.upload(key, mesh)
        after_s = self._clock()
        slot = self._spare.pop() if self._spare else len(self._slots) + 1
        if slot == len(self._table):
            self._table = np.vstack([self._table, np.full_like(self._table, _UNDRAWN)])
        _ROW.pack_into(self._table.data, slot * _ROW.size, *key, handle, _UNDRAWN, *mesh.sections)
        self._slots[slot] = Resident(key, handle, mesh, started_s, finished_s, before_s, after_s)
        self.nbytes += mesh.nbytes
        self.store_s += after_s - before_s
        return slot

    def draw(self, slot: int, mask: int) -> bool:
        """Show a slot with this mask. Returns whether it has only now appeared."""
        appeared: bool = self._table.item(slot, _MASK) == _UNDRAWN
        self._table[slot, _MASK] = mask
        self._tiles = self._triangles = None
        return appeared

    def retire(self, slot: int, now_s: float) -> Receipt:
        resident = self._slots.pop(slot, None)
        if resident is None:
            raise RuntimeError(f"slot {slot} was retired twice")
        if self._table.item(slot, _MASK) != _UNDRAWN:
            self._table[slot, _MASK] = _UNDRAWN
            self._tiles = self._triangles = None
        self._spare.append(slot)
        self.nbytes -= resident.mesh.nbytes
        receipt = Receipt(resident.key, resident.handle)
        self.receipts.append((now_s + self._linger_s, receipt))
        return receipt

    def retire_all(self, now_s: float) -> None:
        for slot in list(self._slots):
            self.retire(slot, now_s)

    def free(self, now_s: float, budget_s: float) -> int:
        """Hand the store the receipts that are due, a few at least, and return how many."""
        before_s, count = self._clock(), 0
        while self.receipts and self.receipts[0][0] <= now_s:
            if count >= _LEAST_FREES and self._clock() - before_s > budget_s:
                break
            self._store.free(self.receipts.popleft()[1])
            count += 1
        self.store_s += self._clock() - before_s
        return count

    def tiles(self) -> Tiles:
        """Those to draw."""
        if self._tiles is None:
            rows = self._table[self._drawn(), :_SECTIONS]
            keys, handles, masks = rows[:, :_HANDLE], rows[:, _HANDLE], rows[:, _MASK]
            self._tiles = Tiles(keys.copy(), handles.copy(), masks.copy())
        return self._tiles

    def triangles(self) -> TriangleCounts:
        if self._triangles is None:
            rows = self._table[self._drawn()]
            surface = rows[:, _SECTIONS + FIRST_SKIRT] // 3
            skirts = np.diff(rows[:, _SECTIONS + FIRST_SKIRT :]) // 3
            unmasked = ~rows[:, _MASK, None] >> np.arange(FACES) & 1
            self._triangles = TriangleCounts(
                int(surface.sum()), int(skirts[surface > 0].sum()), int((skirts * unmasked).sum())
            )
        return self._triangles

    def _drawn(self) -> np.ndarray:
        used = len(self._slots) + len(self._spare) + 1
        return np.flatnonzero(self._table[:used, _MASK] != _UNDRAWN)
