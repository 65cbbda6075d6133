"""Put the unbuilt tiles in the order in which to build them. Pure functions and plain queues.

A plan is made anew whenever the wants change, and replaces the last one whole: that is how work
is cancelled and promoted. Its cost follows the number of stacks, and no Python loop visits them.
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
from outcrop.streaming.settings import Order
from outcrop.streaming.view import Milestone

_NO_ROWS = np.zeros((0, 5), np.int64)


class Wants(NamedTuple):
    """All that a plan is made from."""

    urgent: list[TileKey]  # In order.
    unbuilt: NDArray[np.uint32]  # The octree's map of the wanted tiles that have no mesh.
    clipmap: Clipmap
    centre: TileKey
    upto: Milestone


class Queue:
    """Requests in order. The bulk are rows of lod, ix, iy, lowest iz and bits, read as needed."""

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

    def pop_run(self, most: int) -> tuple[Request, ...]:
        """One request, and more of its LOD. A single tile goes alone: it may be a retry."""
        run = [self.pop()]
        while len(run) < most and self and len(run[0].izs) > 1:
            run.append(self.pop())
            if run[-1].lod != run[0].lod or len(run[-1].izs) == 1:
                self.put_back([run.pop()])
                break
        return tuple(run)

    def put_back(self, requests: list[Request]) -> None:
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


def make_plan(wants: Wants, under_way: list[Request], order: Order) -> tuple[Queue, Queue, Queue]:
    """A queue for each `Lane`. No tile is in it twice, and none that is already under way."""
    urgent = _stacks(wants.urgent, under_way)
    unbuilt = _without(wants.unbuilt, wants.clipmap, [*urgent, *under_way])
    rows = _sorted_rows(unbuilt, wants.clipmap, wants.centre, order)
    near = rows[:, 0] == 0
    return (
        Queue(urgent),
        Queue(rows=rows[near]) if wants.upto >= Milestone.LOD0 else Queue(),
        Queue(rows=rows[~near]) if wants.upto >= Milestone.FULL else Queue(),
    )


def _stacks(keys: list[TileKey], under_way: list[Request]) -> list[Request]:
    """Join the keys that follow one another up a stack."""
    taken = {(lod, ix, iy, iz) for lod, ix, iy, izs in under_way for iz in izs} if keys else ()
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
        if bits := sum(1 << iz % WINDOW for iz in izs if clipmap.holds(lod, ix, iy, iz)):
            place = lod, ix % WINDOW, iy % WINDOW
            unbuilt[place] = unbuilt.item(place) & ~bits
    return unbuilt


def _sorted_rows(
    unbuilt: NDArray[np.uint32], clipmap: Clipmap, centre: TileKey, order: Order
) -> NDArray[np.int64]:
    """By LOD, and within each from the centre outward."""
    places = np.flatnonzero(unbuilt != 0)
    lod, x, y = np.unravel_index(places, unbuilt.shape)
    low_x, low_y, low_z = np.array(clipmap.lows)[lod].T
    ix, iy = low_x + (x - low_x) % WINDOW, low_y + (y - low_y) % WINDOW
    distance = (ix - (centre.ix >> lod)) ** 2 + (iy - (centre.iy >> lod)) ** 2
    level = lod if order is Order.NEAR_FIRST else LODS - lod
    by_urgency = np.argsort((level * WINDOW**2 + distance).astype(np.int16), kind="stable")
    rows = np.stack([lod, ix, iy, low_z, unbuilt.take(places)], axis=1, dtype=np.int64)
    return rows.take(by_urgency, axis=0)
