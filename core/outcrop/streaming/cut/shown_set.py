"""The shown set: a cut through the octree that never overlaps and never loses ground.

Frame thread only. Owns the octree, drives its kernels and keeps the residents in step with it.
What to build, and when, is left to the plan and the scheduler.
"""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop import jit
from outcrop.base.errors import OutcropError
from outcrop.meshing.tile import AIR, ROCK, TileKey, TileMesh
from outcrop.streaming.clipmap import NOWHERE, Clipmap
from outcrop.streaming.cut import octree, queries, swaps, tile_table, updates
from outcrop.streaming.cut.tile_table import Residents
from outcrop.streaming.jobs.job import Built, Lane, Result
from outcrop.streaming.support import RING, RING_TILES, ring_keys
from outcrop.streaming.telemetry.status import Failure
from outcrop.streaming.telemetry.trace import Trace

EVERYWHERE = np.array([[[-math.inf] * 3, [math.inf] * 3]])

KERNELS = jit.entry_points_in(swaps, updates, queries, tile_table)

_KEPT_FAILURES = 8


class Urgent(NamedTuple):
    """A tile that cannot wait. The smallest is built first."""

    rank: int  # 0 for the support ring, 1 for an edit, and then each ring of the lookahead.
    minus_lod: int  # Coarse tiles split first.
    ix: int
    iy: int
    iz: int


class ShownSet:
    def __init__(self, residents: Residents, trace: Trace) -> None:
        self.clipmap = NOWHERE
        self.editing = False  # The tiles of an edit wait for one another.
        # For each of the latest swaps, its tiles' seconds in each of the residents' `STAGES`.
        self.stages_s: deque[NDArray[np.float64]] = deque(maxlen=1024)
        self.failures: list[Failure] = []  # The first few, for as long as any tile has failed.
        self.refused: list[TileKey] = []  # Failed for want of room in the store.
        self._residents, self._trace = residents, trace
        self._tree = octree.Tree.empty()
        self._arrivals: list[int] = []  # Rows for `events.stage`, end to end.
        self._dirty = False
        self._search = 1

    @property
    def counts(self) -> NDArray[np.int64]:
        """[lod, one of the octree's N_ columns]"""
        return self._tree.counts

    @property
    def unbuilt(self) -> NDArray[np.uint32]:
        return self._tree.unbuilt

    def aim(self, clipmap: Clipmap) -> None:
        """Want another set of tiles."""
        before, boxes = self.clipmap.boxes(), clipmap.boxes()
        levels = len(clipmap.lows)
        self._tree = self._tree.with_room((levels + 1) * clipmap.width**3 + 216 * octree.ROOT_LOD)
        updates.aim(self._tree, before, boxes, (before != boxes).any(axis=(1, 2)), levels - 1)
        self.clipmap, self._dirty = clipmap, True

    def outdate(self, boxes_voxels: NDArray[np.float64], version: int, *, together: bool) -> None:
        """The world has changed in these boxes. Old tiles stay until new ones replace them."""
        updates.outdate(self._tree, boxes_voxels, version, together)
        self.editing, self._dirty = together, True
        if not together:
            self.failures, self.refused = [], []

    def take(self, result: Result) -> None:
        """Upload a job's meshes, to be shown by a later `swap`."""
        for built in result.stacks:
            self._take_stack(built, result)

    def _take_stack(self, built: Built, result: Result) -> None:
        (lod, ix, iy, izs), rows = built.request, self._arrivals
        if built.error and not built.undone:
            self._fail(TileKey(lod, ix, iy, izs[0]), built.error)
        if built.air:
            rows += lod, ix, iy, izs[0], built.air, octree.ALL_AIR, 0
        if built.rock:
            rows += lod, ix, iy, izs[0], built.rock, octree.ALL_ROCK, 0
        for iz, mesh in built.surfaces:
            if result.job.lane is Lane.URGENT or self.clipmap.holds(lod, ix, iy, iz):
                key = TileKey(lod, ix, iy, iz)
                if slot := self._upload(key, mesh, result.started_s, result.finished_s):
                    rows += lod, ix, iy, iz, 1, octree.SURFACE | mesh.solid_faces, slot

    def _upload(self, key: TileKey, mesh: TileMesh, started_s: float, finished_s: float) -> int:
        """Returns the slot, or 0 if the store has no room. Coarser tiles then stay."""
        try:
            return self._residents.upload(key, mesh, started_s, finished_s)
        except (OutcropError, MemoryError) as error:
            self.refused.append(key)
            self._fail(key, error)
            return 0

    def _fail(self, key: TileKey, error: Exception) -> None:
        self._arrivals += *key, 1, octree.NOTHING, 0
        if len(self.failures) < _KEPT_FAILURES:
            self.failures.append(Failure(key, error))

    def retry_refused(self) -> None:
        for key in self.refused:
            self._arrivals += *key, 1, updates.RETRY, 0
        self.refused = []

    def swap(self, version: int, now_s: float) -> bool:
        """Show all that can be shown. Returns whether there was any news."""
        if self._arrivals:
            updates.stage(self._tree, np.array(self._arrivals, np.int64).reshape(-1, 7))
            self._arrivals.clear()
        elif not self._dirty:
            return False
        self._dirty = False
        swaps.swap(self._tree, version, now_s)
        if self.failures and not self.counts[:, octree.N_FAILED].any():
            self.failures = []
        self._follow_log(now_s)
        if self.editing and not self.counts[:, octree.N_EDIT_UNBUILT].any():
            nodes = self._tree.used
            nodes["dirty"], nodes["edited"] = nodes["edited"], False
            self.editing, self._dirty = False, True
        self.swap(version, now_s)  # Show an edit that is now whole, and count refused rock.
        return True

    def _follow_log(self, now_s: float) -> None:
        tree, residents = self._tree, self._residents
        rows = tree.log[: tree.sizes[octree.LOGGED]]
        tree.sizes[octree.LOGGED] = 0
        if not len(rows):
            return
        _, slots, masks = rows.T
        if retired := slots[masks == octree.RETIRE].tolist():
            self._trace.retire(now_s, residents.retire(retired, now_s))
        if len(bare := np.flatnonzero(slots == 0)):  # Solid rock has come into the open.
            ns = rows[bare, 0]
            keys = map(TileKey, *(tree.nodes[name][ns].tolist() for name in TileKey._fields))
            slots[bare] = [self._upload(key, ROCK, now_s, now_s) for key in keys]
            tree.nodes["slot"][ns] = slots[bare]
        appeared, stages_s = residents.draw(rows, tree.nodes["requested_s"], now_s)
        if len(appeared):
            self.stages_s.append(stages_s)
            self._trace.show(now_s, map(residents.key, appeared))

    def urgent(self, supports: list[TileKey], now_s: float) -> list[TileKey]:
        """What must be built for these tiles' rings to be shown, and for an edit, in order."""
        tree = self._tree
        self._search += 1
        keys = ring_keys(supports)
        count = queries.blockers(tree, keys[:RING_TILES], self._search, now_s)
        found = _urgent(tree.nodes.take(tree.marked[:count]), [0] * count)
        if self.editing:
            edited = self.nodes(octree.N_EDIT_UNBUILT)
            found += _urgent(edited, [1] * len(edited))
        if len(supports) > 1:
            count = queries.blockers(tree, keys[RING_TILES:], self._search, now_s)
            ranks = (2 + tree.queue[:count] // RING_TILES).tolist()
            found += _urgent(tree.nodes.take(tree.marked[:count]), ranks)
        in_order = (TileKey(-minus_lod, ix, iy, iz) for _, minus_lod, ix, iy, iz in sorted(found))
        return list(dict.fromkeys(in_order))

    def ring(self, support: TileKey) -> tuple[int, bool]:
        """How many of a ring's columns are shown at LOD0, and whether all are, and up to date."""
        low, width = self.clipmap.lows[0], self.clipmap.width
        return queries.ring(self._tree.nodes, RING, support[1:], low, width)

    def check(self) -> None:
        """Raise unless the octree and the residents agree on how many meshes are held."""
        held = sum(np.count_nonzero(self._tree.used[name]) for name in ("slot", "staged_slot"))
        if held != len(self._residents):
            raise RuntimeError(f"tiles hold {held} slots, but {len(self._residents)} are in use")

    def node_over(self, key: TileKey) -> Any:
        """The record of the tile shown at a key's place, at its LOD or a coarser one; or None."""
        n = queries.locate(self._tree.nodes, *key)
        return self._tree.nodes[n] if n >= 0 else None

    def mesh(self, key: TileKey) -> TileMesh | None:
        node = self.node_over(key)
        return self._mesh(node) if node is not None and node["lod"] == key.lod else None

    def stack_tallies(self, lod: int) -> NDArray[np.uint8]:
        """For each stack of a LOD's box, the columns of the counts that hold a tile of it."""
        used, width = self._tree.used, self.clipmap.width
        nodes = used.take(np.flatnonzero((used["lod"] == lod) & (used["role"] != octree.UNWANTED)))
        low_x, low_y, _ = self.clipmap.lows[lod]
        tallies = np.zeros((width, width), np.uint8)
        np.bitwise_or.at(tallies, (nodes["ix"] - low_x, nodes["iy"] - low_y), nodes["tally"])
        return tallies

    def meshes(self) -> dict[TileKey, TileMesh]:
        return {_key(node): self._mesh(node) for node in self.nodes(octree.N_SHOWN)}

    def keys(self, tally: int) -> NDArray[np.int64]:
        """The (N, 4) keys of the tiles in one column of the counts. Reads the whole tree."""
        nodes = self.nodes(tally)
        return np.stack([nodes[name] for name in TileKey._fields], axis=1, dtype=np.int64)

    def nodes(self, tally: int) -> NDArray[Any]:
        used = self._tree.used
        return used.take(np.flatnonzero(used["tally"] & 1 << tally))

    def _mesh(self, node: Any) -> TileMesh:
        if node["shown"] & octree.SURFACE:
            return self._residents.mesh(int(node["slot"]))
        return AIR if node["shown"] == octree.ALL_AIR else ROCK


def _urgent(nodes: NDArray[Any], ranks: list[int]) -> list[Urgent]:
    if not ranks:
        return []
    columns = (-nodes["lod"], nodes["ix"], nodes["iy"], nodes["iz"])
    return list(map(Urgent, ranks, *(column.tolist() for column in columns)))


def _key(node: Any) -> TileKey:
    return TileKey(int(node["lod"]), int(node["ix"]), int(node["iy"]), int(node["iz"]))
