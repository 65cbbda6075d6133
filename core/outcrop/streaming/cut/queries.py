"""The kernels that answer questions of the octree. They change nothing that is shown."""

import numpy as np

from outcrop.jit import Array2, Array3, kernel, kernel_function
from outcrop.streaming.cut.octree import (
    NOTHING,
    UNWANTED,
    WANTED,
    Nodes,
    Tree,
    find,
    is_current,
    is_unbuilt,
)

Index = tuple[int, int, int]


@kernel(nogil=False)
def locate(nodes: Nodes, lod: int, ix: int, iy: int, iz: int) -> int:
    """The node shown at a key's place, at its LOD or a coarser one; or else -1."""
    n = find(nodes, 0, lod, ix, iy, iz, True)
    return n if nodes[n].shown != NOTHING else -1


@kernel(nogil=False)
def ring(
    nodes: Nodes, steps: Array3[np.int64], support: Index, low: Index, width: int
) -> tuple[int, bool]:
    """How many columns of `steps` from the support are shown at LOD0, and whether all is current.

    With very small tiles the feet can be beyond LOD0's box, and there nothing is missing.
    """
    n, columns, current = 0, 0, True
    for column in range(steps.shape[0]):
        shown = True
        for tile in range(steps.shape[1]):
            ix, iy = support[0] + steps[column, tile, 1], support[1] + steps[column, tile, 2]
            iz = support[2] + steps[column, tile, 3]
            if 0 <= ix - low[0] < width and 0 <= iy - low[1] < width and 0 <= iz - low[2] < width:
                n = find(nodes, n, 0, ix, iy, iz, True)
                shown &= nodes[n].lod == 0 and nodes[n].shown != NOTHING
                current &= shown and is_current(nodes[n])
        columns += shown
    return columns, current


@kernel(nogil=False)
def blockers(tree: Tree, keys: Array2[np.int64], search: int, now_s: float) -> int:
    """List the unbuilt tiles that keep the wanted tile at each key from being shown.

    Under a shown ancestor, that is every child at each level on the way down, so that the
    ancestor can split one level at a time. Writes the nodes to `marked` and the row of the key
    to `queue`, and returns how many. `search` is a number that has not been used before.
    """
    nodes, count, n = tree.nodes, 0, 0
    for row in range(len(keys)):
        n = find(nodes, n, keys[row, 0], keys[row, 1], keys[row, 2], keys[row, 3], False)
        while nodes[n].role == UNWANTED and nodes[n].parent >= 0:
            n = nodes[n].parent
        if nodes[n].role != WANTED:
            continue
        count = _list(tree, count, n, row, search, now_s)
        above = nodes[n].parent
        while above >= 0 and nodes[above].shown == NOTHING:
            above = nodes[above].parent
        parent = n
        while above >= 0 and parent != above:
            parent = nodes[parent].parent
            for sibling in range(nodes[parent].child, nodes[parent].child + 8):
                if nodes[sibling].role != UNWANTED and not nodes[sibling].complete:
                    count = _list(tree, count, sibling, row, search, now_s)
    return count


@kernel_function
def _list(tree: Tree, count: int, n: int, row: int, search: int, now_s: float) -> int:
    node = tree.nodes[n]
    if node.listed == search or not is_unbuilt(node):
        return count
    if node.role != WANTED and node.listed != search - 1:
        node.requested_s = now_s  # Nothing else asks for this tile, and the last search did not.
    node.listed = search
    tree.marked[count], tree.queue[count] = n, row
    return count + 1
