"""The kernels that answer questions of the octree. They change nothing that is shown."""

from typing import Any

from outcrop.jit import kernel, routine
from outcrop.streaming.octree import NOTHING, UNWANTED, WANTED, Tree, find, is_unbuilt


@kernel
def locate(nodes: Any, keys: Any, found: Any) -> None:
    """For each key, all of one LOD, the node shown there at that or a coarser one; or else -1."""
    n = 0
    for row in range(len(keys)):
        n = find(nodes, n, keys[row, 0], keys[row, 1], keys[row, 2], keys[row, 3], True)
        found[row] = n if nodes[n].shown != NOTHING else -1


@kernel
def blockers(tree: Tree, keys: Any, search: int, now_s: float) -> int:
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


@routine
def _list(tree: Tree, count: int, n: int, row: int, search: int, now_s: float) -> int:
    node = tree.nodes[n]
    if node.listed == search or not is_unbuilt(node):
        return count
    if node.role != WANTED and node.listed != search - 1:
        node.requested_s = now_s  # Nothing else asks for this tile, and the last search did not.
    node.listed = search
    tree.marked[count], tree.queue[count] = n, row
    return count + 1
