"""The meshes that are in the store: one slot each, from its upload to its one receipt.

Frame thread only. The only caller of the store. Which tiles are shown is the octree's business;
it names them by slot, and this table turns slots into what a renderer needs.
"""

import struct
from collections import deque
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.jit import STRIDED, Array1, Array2, kernel
from outcrop.meshing.tile import FACES, FIRST_SKIRT, SECTIONS, TileKey, TileMesh
from outcrop.streaming.view import NO_TILES, Retirement, Tiles, TileStore

# The stages of a tile with a surface, from its request until it is shown.
STAGES = "queued", "meshing", "backlog", "upload", "swap"

_ROW = np.dtype(
    [
        ("times_s", "f8", 4),  # Its job's start and end, then its upload's.
        ("key", "i4", 4),
        ("handle", "i4"),
        ("mask", "i4"),
        ("sections", "i4", SECTIONS + 1),
    ],
    align=True,
)
_Table = Annotated[Array1[np.void], _ROW]
# For one row, this is many times quicker than numpy.
_write_row: Callable[..., None] = struct.Struct(f"4d{7 + SECTIONS}i").pack_into
_UNDRAWN = -1
_LEAST_FREES = 16


class TriangleCounts(NamedTuple):
    surface: int
    skirts: int  # Of tiles with a surface, hidden or not.
    shown_skirts: int  # Those drawn, with the unmasked faces of solid tiles.


class _Retired(NamedTuple):
    due_s: float
    receipt: Retirement
    nbytes: int


class NoStore:
    """Stands in for a renderer where nothing is drawn."""

    def __init__(self) -> None:
        self._made = 0

    def upload(self, key: TileKey, mesh: TileMesh) -> int:
        self._made += 1
        return self._made % 2**31

    def free(self, receipt: Retirement) -> None:
        pass


class Residents:
    def __init__(self, store: TileStore, clock: Callable[[], float], linger_s: float) -> None:
        self._store, self._clock, self._linger_s = store, clock, linger_s
        self._slots: dict[int, tuple[TileKey, int, TileMesh]] = {}  # With the handle.
        self._spare: list[int] = []
        self._table = np.zeros(1024, _ROW)  # Row 0 is never used.
        self._drawn: tuple[Tiles, TriangleCounts] | None = NO_TILES, TriangleCounts(0, 0, 0)
        self.receipts: deque[_Retired] = deque()
        self.nbytes = self.frees = 0
        self.store_s = 0.0  # All the time that the store has taken.

    def __len__(self) -> int:
        return len(self._slots)

    def key(self, slot: int) -> TileKey:
        return self._slots[slot][0]

    def mesh(self, slot: int) -> TileMesh:
        return self._slots[slot][2]

    def times_s(self, slot: int) -> list[float]:
        """When its job started and ended, and then its upload."""
        return list(map(float, self._table["times_s"][slot]))

    def upload(self, key: TileKey, mesh: TileMesh, started_s: float, finished_s: float) -> int:
        """Put a mesh in the store, not yet drawn, and return its slot.

        As much as it needs is freed first, if that is due. A store keeps the size that it has grown
        to, so uploads that outran the frees would leave it room for the dead as well.
        """
        before_s, needed = self._clock(), mesh.words.nbytes
        while needed > 0 and self._is_due(before_s):
            needed -= self._free_one()
        handle = self._store.upload(key, mesh)
        after_s = self._clock()
        slot = self._spare.pop() if self._spare else len(self._slots) + 1
        if slot == len(self._table):
            self._table = np.concatenate([self._table, np.zeros_like(self._table)])
        row = started_s, finished_s, before_s, after_s, *key, handle, _UNDRAWN, *mesh.sections
        _write_row(self._table, slot * _ROW.itemsize, *row)
        self._slots[slot] = key, handle, mesh
        self.nbytes += mesh.words.nbytes
        self.store_s += after_s - before_s
        return slot

    def draw(
        self, orders: NDArray[np.int64], requested_s: NDArray[np.float64], now_s: float
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Obey rows of a place in `requested_s`, a slot, and the mask to show it with.

        Slot 0 and negative masks are skipped. Returns the slots with a surface that have only now
        appeared, and the seconds that each spent in the `STAGES`.
        """
        slots, stages_s = np.empty(len(orders), np.int64), np.empty((len(orders), len(STAGES)))
        count, changed = _draw(self._table, orders, requested_s, now_s, slots, stages_s)
        if changed:
            self._drawn = None
        return slots[:count], stages_s[:count].copy()

    def retire(self, slots: list[int], now_s: float) -> list[Retirement]:
        receipts, due_s = [], now_s + self._linger_s
        for slot in slots:
            if slot not in self._slots:
                raise RuntimeError(f"slot {slot} was retired twice")
            key, handle, mesh = self._slots.pop(slot)
            self.nbytes -= mesh.words.nbytes
            receipts.append(Retirement(key, handle))
            self.receipts.append(_Retired(due_s, receipts[-1], mesh.words.nbytes))
        self._spare += slots
        masks = self._table["mask"]
        if (masks[slots] != _UNDRAWN).any():
            masks[slots], self._drawn = _UNDRAWN, None
        return receipts

    def retire_all(self, now_s: float) -> None:
        self.retire(list(self._slots), now_s)

    def free(self, now_s: float, budget_s: float) -> None:
        """Hand the store the receipts that are due, a few at least."""
        before_s, least = self._clock(), self.frees + _LEAST_FREES
        while self._is_due(now_s) and (self.frees < least or self._clock() - before_s <= budget_s):
            self._free_one()
        self.store_s += self._clock() - before_s

    def _is_due(self, now_s: float) -> bool:
        return bool(self.receipts) and self.receipts[0].due_s <= now_s

    def _free_one(self) -> int:
        """Returns its size."""
        _, receipt, nbytes = self.receipts.popleft()
        self._store.free(receipt)
        self.frees += 1
        return nbytes

    def drawn(self) -> tuple[Tiles, TriangleCounts]:
        """The same objects for as long as nothing changes."""
        if self._drawn is None:
            used, size = len(self._slots) + len(self._spare) + 1, len(self._slots)
            handles, masks = np.empty((2, size), np.int32)
            columns = np.empty((size, 4), np.int32), handles, masks
            count, *triangles = _list_drawn(self._table[1:used], *columns)
            self._drawn = Tiles(*(column[:count] for column in columns)), TriangleCounts(*triangles)
        return self._drawn


@kernel(nogil=False)
def _draw(
    table: _Table,
    orders: Array2[np.int64],
    requested_s: Annotated[Array1[np.float64], STRIDED],
    now_s: float,
    slots: Array1[np.int64],
    stages_s: Array2[np.float64],
) -> tuple[int, bool]:
    count, changed = 0, False
    for order in range(len(orders)):
        slot, mask = orders[order, 1], orders[order, 2]
        if not slot or mask < 0:
            continue
        row, changed = table[slot], True
        if row.mask == _UNDRAWN and row.sections[FIRST_SKIRT]:
            began_s = requested_s[orders[order, 0]]
            for stage in range(len(STAGES)):
                ended_s = row.times_s[stage] if stage < len(row.times_s) else now_s
                stages_s[count, stage], began_s = max(ended_s - began_s, 0.0), ended_s
            slots[count] = slot
            count += 1
        row.mask = mask
    return count, changed


@kernel(nogil=False)
def _list_drawn(
    table: _Table, keys: Array2[np.int32], handles: Array1[np.int32], masks: Array1[np.int32]
) -> tuple[int, int, int, int]:
    """Returns how many there are, and their `TriangleCounts`."""
    count = surfaces = skirts = shown_skirts = 0
    for slot in range(len(table)):
        row = table[slot]
        if row.mask == _UNDRAWN:
            continue
        for column in range(4):
            keys[count, column] = row.key[column]
        handles[count], masks[count] = row.handle, row.mask
        count += 1
        surfaces += row.sections[FIRST_SKIRT]
        for face in range(FACES):
            skirt = row.sections[FIRST_SKIRT + face + 1] - row.sections[FIRST_SKIRT + face]
            skirts += skirt if row.sections[FIRST_SKIRT] else 0
            shown_skirts += 0 if row.mask >> face & 1 else skirt
    return count, surfaces // 3, skirts // 3, shown_skirts // 3
