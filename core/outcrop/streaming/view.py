"""What the streamer and a renderer hand each other. Frame thread only; needs no numba."""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from outcrop.base.limits import Vector
from outcrop.meshing.tile import TileKey, TileMesh


class Milestone(IntEnum):
    """How much of the wanted view is shown, from the current world. Each includes those before."""

    NONE = 0
    RING = 1  # The support ring.
    LOD0 = 2
    FULL = 3


class Retirement(NamedTuple):
    """The one notice that an uploaded tile is no longer needed."""

    key: TileKey
    handle: int


class TileStore(Protocol):
    """Where meshes live while they may be drawn. Called only from the streamer's own methods."""

    def upload(self, key: TileKey, mesh: TileMesh) -> int:
        """Make a mesh drawable, and return a handle: 0 or more, under 2³¹, and not now in use.

        `AIR` never comes, and `ROCK` only for a tile that has an unmasked face. One key can have
        several handles at once, while a new mesh replaces an old one. A store with no room raises
        `OutcropError` or `MemoryError`: the tile is reported as failed, and offered again later.
        """

    def free(self, receipt: Retirement) -> None:
        """Release what one `upload` made. Called exactly once for each."""


class Tiles(NamedTuple):
    """Uploaded tiles, a row each. The order depends on timing; sort by key for a fixed one."""

    keys: NDArray[np.int32]  # (N, 4): lod, ix, iy, iz.
    handles: NDArray[np.int32]
    masks: NDArray[np.int32]  # Bit f is set when the skirt of face f is hidden.


NO_TILES = Tiles(np.zeros((0, 4), np.int32), np.zeros(0, np.int32), np.zeros(0, np.int32))


class View(NamedTuple):
    """What to draw. The arrays are never written again; the handles hold until the next update."""

    tiles: Tiles  # All that is shown and has triangles. The same object while nothing changes.
    origin_m: Vector  # The render origin: within 1,024 voxels of the eye, on a lattice of as many.
    voxel_size: float
    reached: Milestone
