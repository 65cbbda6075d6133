"""The kernels by which news enters the octree: the eye moved, tiles arrived, the world changed.

Each only notes the news and marks it dirty. What is shown changes in `swaps.swap` alone.
"""

from typing import Any

import numpy as np

from outcrop.jit import Array1, Array2, Array3, kernel, kernel_function
from outcrop.meshing.tile import CELLS, REACH_CELLS
from outcrop.streaming.clipmap import LODS, WINDOW
from outcrop.streaming.cut.octree import (
    FIRST_SPARE,
    HERE,
    NOTHING,
    RETIRE,
    SPARES,
    SPLIT,
    UNWANTED,
    USED,
    WANTED,
    Node,
    Tree,
    drop_staged,
    find,
    is_current,
    log,
    mark_dirty,
    push_block,
)

RETRY = 1  # In place of a tile's content: forget that it failed.

_OUTSIDE, _ACROSS, _INSIDE = range(3)


@kernel(nogil=False)
def aim(
    tree: Tree, before: Array3[np.int64], boxes: Array3[np.int64], moved: Array1[np.bool_], top: int
) -> None:
    """Give each node its role among new boxes. `moved[lod]` says that a box differs from before.

    The caller has made room for a whole clipmap of new nodes.
    """
    at, end = 0, push_block(tree.queue, 0, 0)
    while at < end:
        n = tree.queue[at]
        at += 1
        node = tree.nodes[n]
        role = _role(node, boxes, top)
        descend = role != node.role
        if descend:
            node.role = role
            mark_dirty(tree.nodes, n)
        if role == SPLIT and not node.child:
            _make_children(tree, n)
        if node.child and (descend or _holds_a_change(node, before, boxes, moved)):
            end = push_block(tree.queue, end, node.child)


@kernel_function
def _role(node: Node, boxes: Any, top: int) -> int:
    if node.lod > 0 and _relation(node, boxes, min(node.lod - 1, top)) != _OUTSIDE:
        return SPLIT
    if node.lod <= top and _relation(node, boxes, node.lod) == _INSIDE:
        return WANTED
    return UNWANTED


@kernel_function
def _holds_a_change(node: Node, before: Any, boxes: Any, moved: Any) -> bool:
    for lod in range(min(node.lod, LODS)):
        if moved[lod]:
            relation = _relation(node, boxes, lod)
            if relation == _ACROSS or relation != _relation(node, before, lod):
                return True
    return False


@kernel_function
def _relation(node: Node, boxes: Any, lod: int) -> int:
    """Where a node lies against the box of its own or a finer LOD."""
    size = 1 << node.lod - lod
    relation = _INSIDE
    for axis, index in enumerate((node.ix, node.iy, node.iz)):
        low, end = boxes[lod, 0, axis], boxes[lod, 1, axis]
        if max(index * size, low) >= min(index * size + size, end):
            return _OUTSIDE
        if index * size < low or index * size + size > end:
            relation = _ACROSS
    return relation


@kernel_function
def _make_children(tree: Tree, n: int) -> None:
    """A spare block holds no mesh and is counted nowhere, so little of it needs resetting."""
    node = tree.nodes[n]
    if tree.sizes[SPARES]:
        node.child = tree.sizes[FIRST_SPARE]
        tree.sizes[FIRST_SPARE] = tree.nodes[node.child].parent
        tree.sizes[SPARES] -= 1
    else:
        node.child = tree.sizes[USED]
        tree.sizes[USED] += 8
        for fresh in range(node.child, node.child + 8):
            tree.nodes[fresh] = tree.nodes[len(tree.nodes) - 1]
    for octant in range(8):
        child = tree.nodes[node.child + octant]
        child.ix = 2 * node.ix + (octant & 1)
        child.iy = 2 * node.iy + (octant >> 1 & 1)
        child.iz = 2 * node.iz + (octant >> 2)
        child.lod, child.parent, child.edited, child.dirty = node.lod - 1, n, node.edited, False


@kernel(nogil=False)
def stage(tree: Tree, rows: Array2[np.int64]) -> None:
    """Take in built tiles. A row is lod, ix, iy, a first iz, bits from there up, content and slot.

    NOTHING as the content is a failure. A tile of no use any more has its slot retired.
    """
    n = 0
    for row in range(len(rows)):
        lod, content, slot = rows[row, 0], rows[row, 5], rows[row, 6]
        for bit in range(WINDOW):
            if not rows[row, 4] >> bit & 1:
                continue
            n = find(tree.nodes, n, lod, rows[row, 1], rows[row, 2], rows[row, 3] + bit, False)
            node = tree.nodes[n]
            if node.lod == lod and content <= RETRY:
                node.failed = content == NOTHING
                node.changed = 0 if node.failed else HERE  # Bare rock is then uploaded again.
            elif node.lod == lod and node.staged == NOTHING and not is_current(node):
                node.staged, node.staged_slot, node.failed = content, slot, False
            elif slot:
                log(tree, n, slot, RETIRE)
            mark_dirty(tree.nodes, n)


@kernel(nogil=False)
def outdate(tree: Tree, boxes_voxels: Array3[np.float64], version: int, together: bool) -> None:
    """From `version` on, the world differs in these boxes: [box, low or high, axis].

    With `together`, the tiles touched do not swap while they are marked as edited.
    """
    at, end = 0, push_block(tree.queue, 0, 0)
    while at < end:
        n = tree.queue[at]
        at += 1
        node = tree.nodes[n]
        if _touches(node, boxes_voxels):
            drop_staged(tree, n)
            node.until = min(node.until, version)
            node.dirty, node.failed, node.edited = True, False, together
            if node.child:
                end = push_block(tree.queue, end, node.child)


@kernel_function
def _touches(node: Node, boxes_voxels: Any) -> bool:
    cell = float(1 << node.lod)
    for box in range(len(boxes_voxels)):
        apart = False
        for axis, index in enumerate((node.ix, node.iy, node.iz)):
            apart |= (index * CELLS - REACH_CELLS) * cell > boxes_voxels[box, 1, axis]
            apart |= (index * CELLS + CELLS + REACH_CELLS) * cell < boxes_voxels[box, 0, axis]
        if not apart:
            return True
    return False
