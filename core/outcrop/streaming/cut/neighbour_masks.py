"""Keep the neighbour masks true after a swap.

A skirt is hidden when what is shown across its face is rock all over, or is a tile of the same
LOD that agrees with it. Two meshes agree if there is a version of the world for which both are
right: their borders are then equal to the bit, however many edits lie elsewhere.
"""

from typing import Any

from outcrop.jit import kernel_function
from outcrop.meshing.tile import ALL_FACES, FACES
from outcrop.streaming.clipmap import LODS
from outcrop.streaming.cut.octree import ALL_AIR, ALL_ROCK, HERE, NOTHING, RETIRE, Tree, find, log


@kernel_function
def remask(tree: Tree, end: int) -> None:
    """Log the new mask of each tile that is, or touches, a changed node among `queue[:end]`."""
    nodes, count = tree.nodes, 0
    for at in range(end):
        n = tree.queue[at]
        node = nodes[n]
        if node.changed and node.lod < LODS:
            count = _mark(nodes, tree.marked, count, n)
            for face in range(FACES):
                other = _across(nodes, n, face)
                if node.changed & HERE:
                    count = _mark_along(nodes, tree.marked, count, tree.queue, end, other, face ^ 1)
                else:
                    count = _mark(nodes, tree.marked, count, other)
    for at in range(count):
        _update_mask(tree, tree.marked[at])


@kernel_function
def _across(nodes: Any, n: int, face: int) -> int:
    """The node across a face: the one shown there if it is coarser, else the one of this LOD."""
    node, axis, step = nodes[n], face >> 1, 2 * (face & 1) - 1
    ix, iy, iz = node.ix + step * (axis == 0), node.iy + step * (axis == 1), node.iz
    return find(nodes, n, node.lod, ix, iy, iz + step * (axis == 2), True)


@kernel_function
def _mark(nodes: Any, marked: Any, count: int, n: int) -> int:
    node = nodes[n]
    if node.shown == NOTHING or node.shown == ALL_AIR or node.remask:
        return count
    node.remask = True
    marked[count] = n
    return count + 1


@kernel_function
def _mark_along(
    nodes: Any, marked: Any, count: int, stack: Any, bottom: int, top: int, face: int
) -> int:
    """Mark every tile that is shown on one face of a node. Uses `stack` from `bottom` up."""
    stack[bottom], depth = top, bottom + 1
    while depth > bottom:
        depth -= 1
        n = stack[depth]
        count = _mark(nodes, marked, count, n)
        if nodes[n].child and not nodes[n].shown:
            for octant in range(8):
                if octant >> (face >> 1) & 1 == face & 1:
                    stack[depth] = nodes[n].child + octant
                    depth += 1
    return count


@kernel_function
def _update_mask(tree: Tree, n: int) -> None:
    node, mask = tree.nodes[n], 0
    for face in range(FACES):
        other = tree.nodes[_across(tree.nodes, n, face)]
        agrees = other.since < node.until and node.since < other.until
        if other.solid >> (face ^ 1) & 1 or (other.shown and other.lod == node.lod and agrees):
            mask |= 1 << face
    if node.shown == ALL_ROCK and mask == ALL_FACES:
        if node.slot:  # Buried rock needs no room in the store.
            log(tree, n, node.slot, RETIRE)
        node.slot = 0
    elif mask != node.mask or node.changed & HERE:
        log(tree, n, node.slot, mask)
    node.mask, node.remask = mask, False
