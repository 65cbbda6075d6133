"""The plan: the unbuilt tiles, sorted into the scheduler's priority queues.

A new plan replaces the previous one whenever the demand changes, which is how work is cancelled or
reprioritised. Making one is vectorised: no Python loop visits every stack.
"""

import functools
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import Request, TileKey
from outcrop.streaming.clipmap import LODS, WINDOW, Clipmap
from outcrop.streaming.jobs.policies import OrderPolicy
from outcrop.streaming.view import Milestone

_NO_ROWS = np.zeros((0, 5), np.int64)


class Demand(NamedTuple):
    """The inputs of a plan."""

    urgent: list[TileKey]  # In order.
    unbuilt: NDArray[np.uint32]  # The octree's bitmap of the wanted tiles that have no mesh.
    clipmap: Clipmap
    centre: TileKey
    upto: Milestone


class Queue:
    """A queue of requests. Most are rows of (lod, ix, iy, lowest iz, bits), decoded on demand."""

    def __init__(self, first: Iterable[Request] = (), rows: NDArray[np.int64] = _NO_ROWS) -> None:
        self._first, self._rows, self._next, self._end = deque(first), rows, 0, len(rows)

    def __len__(self) -> int:
        return self._end - self._next + len(self._first)

    def __iter__(self) -> Iterator[Request]:
        yield from self._first
        for lod, ix, iy, low, bits in self._rows[self._next :].tolist():
            yield Request(lod, ix, iy, _izs(low, bits))

    def copy(self) -> "Queue":
        return Queue(self._first, self._rows[self._next :])

    def pop(self) -> Request:
        if self._first:
            return self._first.popleft()
        lod, ix, iy, low, bits = self._rows[self._next].tolist()
        self._next += 1
        return Request(lod, ix, iy, _izs(low, bits))

    def pop_batch(self, limit: int) -> tuple[Request, ...]:
        """Pop up to `limit` requests of one LOD. A single tile, perhaps a retry, goes alone."""
        batch = [self.pop()]
        while len(batch) < limit and self and len(batch[0].izs) > 1:
            batch.append(self.pop())
            if batch[-1].lod != batch[0].lod or len(batch[-1].izs) == 1:
                self.push_front([batch.pop()])
                break
        return tuple(batch)

    def push_front(self, requests: list[Request]) -> None:
        self._first.extendleft(reversed(requests))

    def tiles_per_lod(self) -> list[int]:
        rows = self._rows[self._next :]
        sums = np.bincount(rows[:, 0], np.bitwise_count(rows[:, 4]), LODS)
        counts: list[int] = sums.astype(int).tolist()
        for request in self._first:
            counts[request.lod] += len(request.izs)
        return counts


@functools.lru_cache(maxsize=1024)
def _izs(low: int, bits: int) -> tuple[int, ...]:
    return tuple(iz for iz in range(low, low + WINDOW) if bits >> iz % WINDOW & 1)


def make_plan(
    demand: Demand, in_flight: list[Request], order: OrderPolicy
) -> tuple[Queue, Queue, Queue]:
    """Return a queue for each `Lane`, with no tile twice and none that is already in flight."""
    urgent = _as_requests(demand.urgent, in_flight)
    unbuilt = _without(demand.unbuilt, demand.clipmap, [*urgent, *in_flight])
    rows = _sorted_rows(unbuilt, demand.clipmap, demand.centre, order)
    near = rows[:, 0] == 0
    return (
        Queue(urgent),
        Queue(rows=rows[near]) if demand.upto >= Milestone.LOD0 else Queue(),
        Queue(rows=rows[~near]) if demand.upto >= Milestone.FULL else Queue(),
    )


def _as_requests(keys: list[TileKey], in_flight: list[Request]) -> list[Request]:
    """Merge consecutive keys of the same stack into one request."""
    taken = {(lod, ix, iy, iz) for lod, ix, iy, izs in in_flight for iz in izs} if keys else ()
    requests: list[Request] = []
    for lod, ix, iy, iz in itertools.filterfalse(taken.__contains__, keys):
        last = requests[-1] if requests else None
        if last and last[:3] == (lod, ix, iy) and last.izs[-1] < iz < last.izs[0] + WINDOW:
            requests[-1] = Request(lod, ix, iy, (*last.izs, iz))
        else:
            requests.append(Request(lod, ix, iy, (iz,)))
    return requests


def _without(
    unbuilt: NDArray[np.uint32], clipmap: Clipmap, requests: list[Request]
) -> NDArray[np.uint32]:
    unbuilt = unbuilt[: len(clipmap.lows)].copy()
    for lod, ix, iy, izs in requests:
        if bits := sum(1 << iz % WINDOW for iz in izs if clipmap.contains(lod, ix, iy, iz)):
            index = lod, ix % WINDOW, iy % WINDOW
            unbuilt[index] = unbuilt.item(index) & ~bits
    return unbuilt


def _sorted_rows(
    unbuilt: NDArray[np.uint32], clipmap: Clipmap, centre: TileKey, order: OrderPolicy
) -> NDArray[np.int64]:
    """Decode the bitmap into a queue's rows, in the policy's order."""
    indices = np.flatnonzero(unbuilt != 0)
    lod, x, y = np.unravel_index(indices, unbuilt.shape)
    low_x, low_y, low_z = np.array(clipmap.lows)[lod].T
    ix, iy = low_x + (x - low_x) % WINDOW, low_y + (y - low_y) % WINDOW
    priority = order.priority(lod, ix - (centre.ix >> lod), iy - (centre.iy >> lod))
    by_priority = np.argsort(priority.astype(np.int16), kind="stable")  # A radix sort.
    rows = np.stack([lod, ix, iy, low_z, unbuilt.take(indices)], axis=1, dtype=np.int64)
    return rows.take(by_priority, axis=0)
