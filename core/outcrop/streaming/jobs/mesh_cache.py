"""Keep the meshes built lately, so that turning back costs nothing. Any thread may call it.

A mesh is found by world identity, recipe, tile and edit revision. An edit costs the cache nothing
when it is made: a stack that is read at a later revision first loses the tiles touched since.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from outcrop.meshing.tile import CELLS, REACH_CELLS, RECIPE, Request, TileMesh
from outcrop.streaming.jobs.job import WorldSnapshot

SPARE_BYTES = 96 << 20  # Over and above the meshes in view, which the cache shares.

_STACK_BYTES, _TILE_BYTES = 500, 60  # Python's share, so that a flight through air is bounded too.

_Key = tuple[str, int, int, int, int]


@dataclass(slots=True)
class _Stack:
    revision: int
    meshes: dict[int, TileMesh]  # By iz. Replaced and never changed, so that readers need no lock.
    nbytes: int


class MeshCache:
    def __init__(self, limit_bytes: int = SPARE_BYTES) -> None:
        self.limit_bytes = limit_bytes
        self.nbytes = self.hits = 0
        self._stacks: OrderedDict[_Key, _Stack] = OrderedDict()  # The least recently used first.
        self._oldest_version = 0
        self._lock = threading.Lock()

    def get(self, edition: WorldSnapshot, request: Request) -> dict[int, TileMesh]:
        """The known meshes of a request's whole stack, by iz."""
        stack = self._stacks.get((edition.identity, RECIPE, request.lod, request.ix, request.iy))
        return _valid(stack, edition, request) if stack else {}

    def put(
        self, edition: WorldSnapshot, request: Request, meshes: dict[int, TileMesh], hits: int = 0
    ) -> None:
        """Keep these meshes, of which `hits` came from `get`, as the most recently used."""
        key = edition.identity, RECIPE, request.lod, request.ix, request.iy
        with self._lock:
            self.hits += hits
            old = self._stacks.get(key)
            if edition.version < self._oldest_version or (old and old.revision > edition.revision):
                return
            if old:
                meshes = _valid(old, edition, request) | meshes
                self.nbytes -= self._stacks.pop(key).nbytes
            if len(meshes) > 4 * CELLS:  # An endless fall would keep one stack the most recent.
                near = request.izs[0]
                meshes = {iz: mesh for iz, mesh in meshes.items() if abs(iz - near) <= CELLS}
            nbytes = sum([mesh.words.nbytes for mesh in meshes.values()])
            nbytes += _STACK_BYTES + _TILE_BYTES * len(meshes)
            self._stacks[key] = _Stack(edition.revision, meshes, nbytes)
            self.nbytes += nbytes
            while self.nbytes > self.limit_bytes:
                self.nbytes -= self._stacks.popitem(last=False)[1].nbytes

    def clear(self, version: int) -> None:
        """Forget everything, and whatever jobs older than `version` still bring."""
        with self._lock:
            self._stacks.clear()
            self.nbytes, self._oldest_version = 0, version


def _valid(stack: _Stack, edition: WorldSnapshot, request: Request) -> dict[int, TileMesh]:
    """The meshes of a stack that no edit has touched between their revision and the edition's."""
    behind = edition.revision - stack.revision
    if behind == 0:
        return stack.meshes
    if not 0 < behind <= len(edition.edits_m):
        return {}
    cells = edition.edits_m[-behind:] / (edition.source.voxel_size * (1 << request.lod))
    first = (cells[:, 0] - REACH_CELLS) / CELLS - 1  # The tiles that each box touches.
    last = (cells[:, 1] + REACH_CELLS) / CELLS
    over = ((first[:, :2] <= request[1:3]) & (request[1:3] <= last[:, :2])).all(axis=1)
    izs = np.array(list(stack.meshes))[:, None]
    touched = ((first[over, 2] <= izs) & (izs <= last[over, 2])).any(axis=1)
    return {iz: stack.meshes[iz] for iz in izs[~touched, 0].tolist()}
