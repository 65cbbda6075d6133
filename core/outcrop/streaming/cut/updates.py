"""Update the octree when the camera moves, tiles finish or the world changes.

These kernels only record the change and mark nodes dirty. `swaps.swap` changes what is shown.
"""

import numpy as np

from outcrop.jit import Array1, Array2, Array3, kernel, kernel_function
from outcrop.meshing.tile import CELLS, REACH_CELLS
from outcrop.streaming.clipmap import LODS, WINDOW
from outcrop.streaming.cut.octree import (
    FIRST_FREE,
    FREE_BLOCKS,
    HERE,
    NOTHING,
    RETIRE,
    SPLIT,
    UNWANTED,
    USED,
    WANTED,
    Node,
    Octree,
    drop_staged,
    find,
    is_current,
    log,
    mark_dirty,
    push_block,
)

Boxes = Array3[np.int64]  # As `Clipmap.boxes` returns them.

RETRY = 1  # A content value for `stage` that clears a tile's failure.

_OUTSIDE, _STRADDLES, _INSIDE = range(3)


@kernel(nogil=False)
def assign_roles(
    tree: Octree, before: Boxes, boxes: Boxes, moved: Array1[np.bool_], top: int
) -> None:
    """Give each node its role in a new clipmap. `moved[lod]` says if that LOD's box has changed.

    `top` is the coarsest LOD. The caller has made room for a whole clipmap of new nodes.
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
        if node.child and (descend or _contains_a_change(node, before, boxes, moved)):
            end = push_block(tree.queue, end, node.child)


@kernel_function
def _role(node: Node, boxes: Boxes, top: int) -> int:
    if node.lod > 0 and _relation(node, boxes, min(node.lod - 1, top)) != _OUTSIDE:
        return SPLIT
    if node.lod <= top and _relation(node, boxes, node.lod) == _INSIDE:
        return WANTED
    return UNWANTED


@kernel_function
def _contains_a_change(node: Node, before: Boxes, boxes: Boxes, moved: Array1[np.bool_]) -> bool:
    for lod in range(min(node.lod, LODS)):
        if moved[lod]:
            relation = _relation(node, boxes, lod)
            if relation == _STRADDLES or relation != _relation(node, before, lod):
                return True
    return False


@kernel_function
def _relation(node: Node, boxes: Boxes, lod: int) -> int:
    """Classify a node against the box of its own LOD or of a finer one."""
    size = 1 << node.lod - lod
    relation = _INSIDE
    for axis, index in enumerate((node.ix, node.iy, node.iz)):
        low, end = boxes[lod, 0, axis], boxes[lod, 1, axis]
        if max(index * size, low) >= min(index * size + size, end):
            return _OUTSIDE
        if index * size < low or index * size + size > end:
            relation = _STRADDLES
    return relation


@kernel_function
def _make_children(tree: Octree, n: int) -> None:
    """Allocate eight children. A free block has no meshes or categories left to reset."""
    node = tree.nodes[n]
    if tree.sizes[FREE_BLOCKS]:
        node.child = tree.sizes[FIRST_FREE]
        tree.sizes[FIRST_FREE] = tree.nodes[node.child].parent
        tree.sizes[FREE_BLOCKS] -= 1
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
def stage(tree: Octree, rows: Array2[np.int64]) -> None:
    """Stage built tiles. A row is lod, ix, iy, lowest iz, a bit for each tile, content and slot.

    The content NOTHING marks a failure. A tile that is no longer needed has its slot retired.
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
                node.changed = 0 if node.failed else HERE  # Exposed rock is uploaded again.
            elif node.lod == lod and node.staged == NOTHING and not is_current(node):
                node.staged, node.staged_slot, node.failed = content, slot, False
            elif slot:
                log(tree, n, slot, RETIRE)
            mark_dirty(tree.nodes, n)


@kernel(nogil=False)
def invalidate(
    tree: Octree, boxes_voxels: Array3[np.float64], version: int, together: bool
) -> None:
    """Invalidate the tiles that touch these boxes, [box, low or high, axis], as of `version`.

    With `together`, those tiles are marked as edited, which delays their swaps until all are built.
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
def _touches(node: Node, boxes_voxels: Array3[np.float64]) -> bool:
    cell = float(1 << node.lod)
    for box in range(len(boxes_voxels)):
        disjoint = False
        for axis, index in enumerate((node.ix, node.iy, node.iz)):
            disjoint |= (index * CELLS - REACH_CELLS) * cell > boxes_voxels[box, 1, axis]
            disjoint |= (index * CELLS + CELLS + REACH_CELLS) * cell < boxes_voxels[box, 0, axis]
        if not disjoint:
            return True
    return False
