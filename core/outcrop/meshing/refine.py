"""Refine the vertices of coarse tiles: move each along its edge onto the true surface.

Linear interpolation between samples 64 m apart can miss the surface by metres. Each crossed edge
brackets a root, which regula falsi (with Anderson and Björck's scaling, 1973) narrows down. The
search depends only on the edge, so adjacent tiles agree.
"""

import numpy as np

from outcrop.jit import inline, kernel_function, simd
from outcrop.jit.pointers import pointer, pointer_cast
from outcrop.jit.simd import WIDTH, Simd, bitmask, gather, load, maximum, minimum, select, store
from outcrop.meshing.marching_cubes import edge_samples
from outcrop.meshing.sampling import GridSampler, sample_points
from outcrop.meshing.workspace import EDGE_STEPS, MAX_POINTS, Metric, Workspace, count

FIRST_REFINED_LOD = 7
TOLERANCE_M = 0.02

_BISECT_AFTER = 8  # From then on, every second round bisects, which guarantees progress.
# The arrays in `brackets`: both ends, the field at each, which end moved last, and the vertex.
_LO, _HI, _AT_LO, _AT_HI, _LAST_MOVED, _VERTEX = (i * MAX_POINTS for i in range(6))


@kernel_function
def refine(sampler: GridSampler, work: Workspace, first: int, end: int, on_columns: bool) -> None:
    """Refine `crossings` for a range of the edges."""
    # The tolerance is in cells, and leaves room for quantising the vertex.
    tolerance = max(0.95 * TOLERANCE_M / sampler.origin.cell_m - 1 / EDGE_STEPS, 1 / EDGE_STEPS)
    state, total = work.brackets, end - first
    vertices = pointer_cast(pointer(state, _VERTEX), np.int32)
    for i in range(total):
        state[_LO + i], state[_HI + i], state[_LAST_MOVED + i], vertices[i] = 0, 1, 0, first + i
    for at in range(0, total, WIDTH):
        edges = load(work.edges, first + at)
        start, stop = edge_samples(edges)
        store(work.points, at, edges)
        guess = load(work.crossings, first + at)
        store(work.offsets, at, minimum(maximum(guess, tolerance), 1 - tolerance))
        store(state, _AT_LO + at, gather(work.grid, start))
        store(state, _AT_HI + at, gather(work.grid, stop))
    rounds = 0
    while total:
        sample_points(sampler, work, total, on_columns)
        count(work, Metric.REFINEMENT_SAMPLES, total)
        rounds += 1
        total = _narrow(work, total, tolerance, rounds > _BISECT_AFTER and rounds % 2 == 1)


@inline
def _narrow(work: Workspace, total: int, tolerance: float, bisect: bool) -> int:
    """Narrow each bracket with its new sample, and compact the open ones. Returns their number."""
    state, kept = work.brackets, 0
    vertices = pointer_cast(pointer(state, _VERTEX), np.int32)
    for at in range(0, total, WIDTH):
        t, value = load(work.offsets, at), load(work.values, at)
        at_lo, at_hi = load(state, _AT_LO + at), load(state, _AT_HI + at)
        moves_lo, last = (value < 0) ^ ~(at_lo < 0), load(state, _LAST_MOVED + at)
        # When one end moves twice in a row, scale down the other's value so that it moves too.
        scale = 1 - value / select(moves_lo, at_lo, at_hi)
        scale = select(scale > 0.05, scale, 0.5)
        at_lo = select(moves_lo, value, select(last > 0, _scale_down(at_lo, scale), at_lo))
        at_hi = select(moves_lo, select(last < 0, _scale_down(at_hi, scale), at_hi), value)
        lo = select(moves_lo, t, load(state, _LO + at))
        hi = select(moves_lo, load(state, _HI + at), t)
        guess = lo + (hi - lo) * (at_lo / (at_lo - at_hi))
        guess = (lo + hi) * 0.5 if bisect else guess
        # A closed bracket's vertex is within the tolerance of both ends. In an open one, the next
        # sample stays just far enough from the ends that a good guess closes the bracket.
        closed, gap = hi - lo <= 2 * tolerance, minimum((hi - lo) * 0.5, 1.9 * tolerance)
        final = minimum(maximum(guess, hi - tolerance), lo + tolerance)
        guess = select(closed, final, minimum(maximum(guess, lo + gap), hi - gap))
        store(work.offsets, at, guess)
        store(state, _LO + at, lo)
        store(state, _HI + at, hi)
        store(state, _AT_LO + at, at_lo)
        store(state, _AT_HI + at, at_hi)
        store(state, _LAST_MOVED + at, select(moves_lo, -1, t * 0 + 1))
        valid = (1 << min(WIDTH, total - at)) - 1
        done, still_open = bitmask(closed) & valid, bitmask(~closed) & valid
        if kept == at and not done:
            kept += simd.popcount(still_open)
            continue
        while done:
            i, done = at + simd.lowest_bit(done), done & done - 1
            work.crossings[vertices[i]] = work.offsets[i]
        while still_open:
            i, still_open = at + simd.lowest_bit(still_open), still_open & still_open - 1
            for array in (_LO, _HI, _AT_LO, _AT_HI, _LAST_MOVED):
                state[array + kept] = state[array + i]
            work.points[kept], work.offsets[kept] = work.points[i], work.offsets[i]
            vertices[kept] = vertices[i]
            kept += 1
    return kept


@inline
def _scale_down(value: Simd, scale: Simd) -> Simd:
    """Scale a value, but never to zero, which would lose its sign."""
    return select(abs(value) > 1e-30, value * scale, value)
