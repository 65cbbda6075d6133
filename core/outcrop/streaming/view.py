"""The interface between the streamer and a renderer: the tile store, and the tiles to draw.

These types are used on the frame thread only. Importing them does not load numba.
"""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import TileKey, TileMesh

Slots = NDArray[np.int32]


class Milestone(IntEnum):
    """How much of the current world's view is shown. Each includes the ones before it."""

    NONE = 0
    RING = 1  # The support ring.
    LOD0 = 2
    FULL = 3


class ResidentTile(NamedTuple):
    """A mesh in the store. One key can have several, while a new mesh replaces an old one."""

    slot: int  # Its row in the tile table. Slots are reused.
    serial: int  # Never reused.
    key: TileKey
    mesh: TileMesh


class TileStore(Protocol):
    """Holds meshes while they may be drawn, usually in GPU buffers."""

    def upload(self, tile: ResidentTile) -> tuple[int, int]:
        """Make a mesh drawable, and return the offsets of its first vertex and first index.

        The mesh is never `AIR`, and is `ROCK` only if a face of the tile is unmasked. A full store
        raises `OutcropError` or `MemoryError`: the tile is reported as failed, and retried later.
        """

    def free(self, tile: ResidentTile, first_vertex: int, first_index: int) -> None:
        """Release what `upload` allocated. Called exactly once for each upload."""


class Tiles(NamedTuple):
    """Shown tiles, one row each. Their order depends on timing; sort by key for a fixed one."""

    keys: NDArray[np.int32]  # (N, 4): lod, ix, iy, iz.
    slots: Slots
    masks: NDArray[np.int32]  # Bit f is set if the skirt of face f is hidden.


NO_TILES = Tiles(np.zeros((0, 4), np.int32), np.zeros(0, np.int32), np.zeros(0, np.int32))


class View(NamedTuple):
    """What to draw. The arrays never change, and the slots are valid until the next update."""

    tiles: Tiles  # Every shown tile that has triangles. The same object while nothing changes.
    voxel_size: float
    reached: Milestone
