"""Read-only queries of the octree: find a tile, check the support ring, list what blocks it."""

import numpy as np

from outcrop.jit import Array2, Array3, kernel, kernel_function
from outcrop.streaming.cut.octree import (
    NOTHING,
    UNWANTED,
    WANTED,
    Nodes,
    Octree,
    find,
    is_current,
    is_unbuilt,
)

Index = tuple[int, int, int]


@kernel(nogil=False)
def locate(nodes: Nodes, lod: int, ix: int, iy: int, iz: int) -> int:
    """Return the shown node that covers a key, at its LOD or a coarser one, or else -1."""
    n = find(nodes, 0, lod, ix, iy, iz, True)
    return n if nodes[n].shown != NOTHING else -1


@kernel(nogil=False)
def ring(
    nodes: Nodes, offsets: Array3[np.int64], support: Index, low: Index, width: int
) -> tuple[int, bool]:
    """Count the support ring's columns that are shown at LOD0, and say if all are up to date.

    With very small tiles the feet can be outside LOD0's box. Tiles out there count as shown.
    """
    n, columns, current = 0, 0, True
    for column in range(offsets.shape[0]):
        shown = True
        for tile in range(offsets.shape[1]):
            ix, iy = support[0] + offsets[column, tile, 1], support[1] + offsets[column, tile, 2]
            iz = support[2] + offsets[column, tile, 3]
            if 0 <= ix - low[0] < width and 0 <= iy - low[1] < width and 0 <= iz - low[2] < width:
                n = find(nodes, n, 0, ix, iy, iz, True)
                shown &= nodes[n].lod == 0 and nodes[n].shown != NOTHING
                current &= shown and is_current(nodes[n])
        columns += shown
    return columns, current


@kernel(nogil=False)
def blockers(tree: Octree, keys: Array2[np.int64], search: int, now_s: float) -> int:
    """List the unbuilt tiles that must be built before the wanted tile at each key can show.

    Below a shown ancestor these are all the children at each level, so that it can split one
    level at a time. Writes the nodes to `marked` and each one's row of `keys` to `queue`, and
    returns how many there are. `search` is one higher for each new plan.
    """
    nodes, count, n = tree.nodes, 0, 0
    for row in range(len(keys)):
        n = find(nodes, n, keys[row, 0], keys[row, 1], keys[row, 2], keys[row, 3], False)
        while nodes[n].role == UNWANTED and nodes[n].parent >= 0:
            n = nodes[n].parent
        if nodes[n].role != WANTED:
            continue
        count = _add_blocker(tree, count, n, row, search, now_s)
        ancestor = nodes[n].parent
        while ancestor >= 0 and nodes[ancestor].shown == NOTHING:
            ancestor = nodes[ancestor].parent
        parent = n
        while ancestor >= 0 and parent != ancestor:
            parent = nodes[parent].parent
            for sibling in range(nodes[parent].child, nodes[parent].child + 8):
                if nodes[sibling].role != UNWANTED and not nodes[sibling].complete:
                    count = _add_blocker(tree, count, sibling, row, search, now_s)
    return count


@kernel_function
def _add_blocker(tree: Octree, count: int, n: int, row: int, search: int, now_s: float) -> int:
    node = tree.nodes[n]
    if node.listed == search or not is_unbuilt(node):
        return count
    if node.role != WANTED and node.listed != search - 1:
        node.requested_s = now_s  # A temporary tile, requested for the first time.
    node.listed = search
    tree.marked[count], tree.queue[count] = n, row
    return count + 1
