"""What a tile is: its key, its mesh, and the source that builds it.

A tile has 32³ cells of `voxel_size · 2^lod`, and its low corner is its index times its width.
Plain data that any thread may read; nothing here needs a kernel.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

CELLS = 32

MAX_STACK, MAX_REQUESTS = 32, 32  # Tiles in a request, and requests in a call.

# Names the geometry. Any change to the bytes of a mesh needs a new number.
RECIPE = 1

# A mesh's eight index ranges: ground, cap, then the skirt of each face.
GROUND, CAP, FIRST_SKIRT, SECTIONS = 0, 1, 2, 8

# Faces run -x, +x, -y, +y, -z, +z. Face f is bit f of a mask, and `f ^ 1` is its opposite.
FACES = 6
ALL_FACES = (1 << FACES) - 1

# A tile's mesh depends on nothing that is more than this many of its cells outside it.
REACH_CELLS = 6

# Positions are in cells from the tile's low corner, in steps of 2^-18, so float32 holds them
# exactly and neighbours agree to the bit. Normals are octahedral (see `unpack_normals`).
VERTEX = np.dtype([("position", "<f4", 3), ("normal", "<i2", 2)])
NORMAL_SCALE = 32767


class TileKey(NamedTuple):
    lod: int
    ix: int
    iy: int
    iz: int

    def cell_m(self, voxel_size: float) -> float:
        return voxel_size * (1 << self.lod)

    def corner_m(self, voxel_size: float) -> NDArray[np.float64]:
        return np.array(self[1:], np.float64) * CELLS * self.cell_m(voxel_size)


class TileMesh:
    """One tile's section group: a block of vertices and eight ranges of indices into it.

    Immutable. Triangles are counter-clockwise from the air. Surface and skirts together close the
    tile's rock. Every tile without a surface is one of the two objects `AIR` and `ROCK`.
    """

    __slots__ = ("sections", "solid_faces", "words")

    def __init__(self, words: NDArray[np.uint32], sections: Sequence[int], solid_faces: int):
        self.words = words  # The bytes for the GPU: all indices, then all vertices.
        self.sections = sections  # Section s is indices[sections[s] : sections[s + 1]].
        self.solid_faces = solid_faces  # A mask of the faces that are rock all over.

    @property
    def indices(self) -> NDArray[np.uint32]:
        return self.words[: self.sections[SECTIONS]]

    @property
    def vertices(self) -> NDArray[np.void]:
        return self.words[self.sections[SECTIONS] :].view(VERTEX)

    @property
    def has_surface(self) -> bool:
        return self.sections[FIRST_SKIRT] > 0

    @property
    def nbytes(self) -> int:
        return self.words.nbytes

    def triangles(self, first: int = GROUND, end: int = FIRST_SKIRT) -> NDArray[np.uint32]:
        """The (M, 3) triangles of a run of sections; by default the ground and the cap."""
        return self.words[self.sections[first] : self.sections[end]].reshape(-1, 3)

    def positions_m(self, key: TileKey, voxel_size: float) -> NDArray[np.float64]:
        cells = self.vertices["position"] + np.array(key[1:], np.float64) * CELLS
        return np.asarray(cells * key.cell_m(voxel_size))


class Request(NamedTuple):
    """Tiles above one another, which share their columns."""

    lod: int
    ix: int
    iy: int
    izs: tuple[int, ...]  # Rising, and fewer than MAX_STACK apart.

    def tiles(self) -> list[TileKey]:
        return [TileKey(self.lod, self.ix, self.iy, iz) for iz in self.izs]


class Stack(NamedTuple):
    """What became of one request."""

    meshes: list[TileMesh | None]  # In the order asked for; None where `max_sampled` ran out.
    sampled: int  # How many of the tiles could not be proven empty, and were sampled.


class TileSource(Protocol):
    """An unchanging snapshot of a world that builds tiles. Any number of threads may share it."""

    @property
    def identity(self) -> str:
        """Equal for sources that build equal tiles, edits apart."""

    @property
    def voxel_size(self) -> float: ...

    def prepare(self) -> None:
        """Load the kernels, which compile on the very first run. Quick when called again."""

    def build_stacks(self, requests: Sequence[Request], max_sampled: int) -> list[Stack]:
        """Build up to MAX_REQUESTS stacks of one LOD, in one kernel call without the GIL.

        All that a proof settles are returned. The rest are sampled in the order given, at most
        `max_sampled` of them. Raises `WorldError` if the world's own code fails.
        """


def unpack_normals(packed: NDArray[np.int16]) -> NDArray[np.float64]:
    """Unit normals from points of an octahedron whose lower half is folded outward."""
    xy = packed / NORMAL_SCALE
    z = 1 - np.abs(xy).sum(axis=1, keepdims=True)
    normals = np.hstack([xy - np.copysign(np.maximum(-z, 0), xy), z])
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))


def _solid_cube() -> TileMesh:
    """One quad on each face. Corner c is at bit 0 of c in x, bit 1 in y and bit 2 in z."""
    vertices = np.zeros(8, VERTEX)
    vertices["position"] = [[CELLS * (c >> axis & 1) for axis in range(3)] for c in range(8)]
    indices = []
    for face in range(FACES):
        axis, high = divmod(face, 2)
        base, u, v = high << axis, 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        u, v = (u, v) if high else (v, u)
        indices += [base, base + u, base + u + v, base, base + u + v, base + v]
    words = np.concatenate([np.array(indices, np.uint32), vertices.view(np.uint32)])
    return TileMesh(words, (0, 0, *range(0, len(indices) + 1, 6)), ALL_FACES)


AIR = TileMesh(np.zeros(0, np.uint32), (0,) * (SECTIONS + 1), 0)
ROCK = _solid_cube()
