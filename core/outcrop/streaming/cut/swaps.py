"""Move the shown cut through the octree towards the wanted one, with no gap and no overlap.

A split: a shown tile leaves once staged tiles cover all of it, the finest that can.
A merge: a wanted tile appears as soon as it is staged, and all that is shown below it leaves.
"""

from outcrop.jit import kernel, kernel_function
from outcrop.meshing.tile import ALL_FACES
from outcrop.streaming.clipmap import LODS, WINDOW
from outcrop.streaming.cut.neighbour_masks import remask
from outcrop.streaming.cut.octree import (
    BELOW,
    FIRST_SPARE,
    FOREVER,
    HERE,
    N_EDIT_UNBUILT,
    N_FAILED,
    N_SHOWN,
    N_STAGED,
    N_UNBUILT,
    N_UNSHOWN,
    N_WANTED,
    NOTHING,
    RETIRE,
    SPARES,
    SPLIT,
    TALLIES,
    UNWANTED,
    WANTED,
    Node,
    Tree,
    drop_staged,
    is_current,
    is_unbuilt,
    log,
)

# A parent's order to its children.
_OPEN = 0  # Nothing is shown above you: appear when you are ready.
_FILL = 1  # The tile above you has just left: cover your place now.
_STAY = 2  # A tile above you is shown, or is wanted and not ready: change nothing.
_CLEAR = 3  # The tile above you has just appeared, or is out of range: leave.


@kernel(nogil=False)
def swap(tree: Tree, version: int, now_s: float) -> None:
    """Make every swap that has become possible, and log what to draw, mask and retire."""
    nodes, queue = tree.nodes, tree.queue
    at, end = 0, _push_dirty(tree, 0, 0, False)
    while at < end:
        if nodes[queue[at]].child:
            end = _push_dirty(tree, end, nodes[queue[at]].child, False)
        at += 1
    _summarise(tree, end)

    at, end = 0, _push_dirty(tree, 0, 0, False)
    while at < end:
        node = nodes[queue[at]]
        order = nodes[node.parent].order if node.parent >= 0 else _OPEN
        node.order = _obey(tree, queue[at], order, version)
        if node.child:
            end = _push_dirty(tree, end, node.child, node.order == _FILL or node.order == _CLEAR)
        at += 1
    _summarise(tree, end)

    remask(tree, end)
    for at in range(end - 1, -1, -1):
        node = nodes[queue[at]]
        node.dirty, node.changed = False, 0
        _recount(tree, node, now_s)
        _prune(tree, node)


@kernel_function
def _push_dirty(tree: Tree, end: int, first: int, every: bool) -> int:
    for n in range(first, first + 8):
        if every or tree.nodes[n].dirty:
            tree.queue[end] = n
            end += 1
    return end


@kernel_function
def _summarise(tree: Tree, end: int) -> None:
    """Tell each queued node about its children, from the bottom up."""
    for at in range(end - 1, -1, -1):
        node = tree.nodes[tree.queue[at]]
        complete, solid = node.role == SPLIT, 0
        if node.child:
            solid = ALL_FACES
            for octant in range(8):
                child = tree.nodes[node.child + octant]
                complete &= child.complete or child.role == UNWANTED or _can_appear(child)
                solid &= child.solid | ~_outer_faces(octant)
                if child.changed:
                    node.changed |= BELOW
        node.complete = complete
        node.solid = node.shown & ALL_FACES if node.shown else solid


@kernel_function
def _can_appear(node: Node) -> bool:
    return bool(node.staged != NOTHING and not node.edited)


@kernel_function
def _outer_faces(octant: int) -> int:
    return 1 << (octant & 1) | 4 << (octant >> 1 & 1) | 16 << (octant >> 2)


@kernel_function
def _obey(tree: Tree, n: int, order: int, version: int) -> int:
    """Carry out the parent's order, and return this node's order to its own children."""
    node = tree.nodes[n]
    if order == _STAY:
        if node.shown and _can_appear(node):
            _show(tree, n, version)
        elif node.role == UNWANTED and not node.shown:
            drop_staged(tree, n)
        return _STAY
    if order == _CLEAR or node.role == UNWANTED:
        _hide(tree, n)
        drop_staged(tree, n)
        return _CLEAR
    if node.role == WANTED:
        if not _can_appear(node):
            return _STAY
        _show(tree, n, version)
        return _CLEAR
    must_cover = order == _FILL or node.shown != NOTHING
    if must_cover and not node.complete:
        if _can_appear(node):
            _show(tree, n, version)  # A temporary tile, on the way to finer ones.
        return _STAY
    _hide(tree, n)
    drop_staged(tree, n)
    return _FILL if must_cover else _OPEN


@kernel_function
def _show(tree: Tree, n: int, version: int) -> None:
    _hide(tree, n)
    node = tree.nodes[n]
    node.shown, node.slot, node.staged, node.staged_slot = node.staged, node.staged_slot, NOTHING, 0
    node.since, node.until, node.changed = version, FOREVER, HERE


@kernel_function
def _hide(tree: Tree, n: int) -> None:
    node = tree.nodes[n]
    if node.shown:
        if node.slot:
            log(tree, n, node.slot, RETIRE)
        node.shown, node.slot, node.changed = NOTHING, 0, HERE


@kernel_function
def _recount(tree: Tree, node: Node, now_s: float) -> None:
    """Bring the counts and the map of unbuilt tiles up to date with one node."""
    if node.role == UNWANTED and not node.shown:
        node.failed = False
    wanted, shown = node.role == WANTED, node.shown != NOTHING
    tally = (
        wanted << N_WANTED
        | (wanted and (node.failed or not is_current(node))) << N_UNSHOWN
        | (wanted and is_unbuilt(node)) << N_UNBUILT
        | (node.staged != NOTHING) << N_STAGED
        | shown << N_SHOWN
        | node.failed << N_FAILED
        | (shown and node.edited and is_unbuilt(node)) << N_EDIT_UNBUILT
    )
    if tally == node.tally or node.lod >= LODS:
        return
    for column in range(TALLIES):
        tree.counts[node.lod, column] += (tally >> column & 1) - (node.tally >> column & 1)
    if (tally ^ node.tally) >> N_UNBUILT & 1:
        # A tile that leaves and one that enters can share a bit. Toggles work in either order.
        tree.unbuilt[node.lod, node.ix % WINDOW, node.iy % WINDOW] ^= 1 << node.iz % WINDOW
        if tally >> N_UNBUILT & 1:
            node.requested_s = now_s
    node.tally = tally


@kernel_function
def _prune(tree: Tree, node: Node) -> None:
    if not node.child or node.role == SPLIT:
        return
    for n in range(node.child, node.child + 8):
        if tree.nodes[n].child or tree.nodes[n].tally:
            return
    tree.nodes[node.child].parent, tree.sizes[FIRST_SPARE] = tree.sizes[FIRST_SPARE], node.child
    tree.sizes[SPARES] += 1
    node.child = 0
