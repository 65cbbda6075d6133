"""Move far vertices along their edges onto the true surface.

A straight line between samples 64 m apart can miss it by metres. Each crossed edge brackets a
change of sign, and false position (with Anderson and Björck's scaling, 1973) closes that bracket.
An edge's search depends on nothing but the edge, so neighbouring tiles agree.
"""

import numpy as np

from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    WIDTH,
    Lanes,
    bits,
    count_bits,
    gather,
    greater,
    lesser,
    load,
    lowest_bit,
    pointer,
    pointer_at,
    select,
    store,
)
from outcrop.meshing.marching_cubes import samples_of
from outcrop.meshing.sampling import Sampler, sample_points
from outcrop.meshing.workspace import MAX_POINTS, STEPS, Tally, Work, count

FIRST_REFINED_LOD = 7
TOLERANCE_M = 0.02

_STUBBORN_ROUNDS = 8  # After so many, every other guess is the middle, which always gains.
_LO, _HI, _AT_LO, _AT_HI, _LAST_MOVED, _VERTEX = (i * MAX_POINTS for i in range(6))


@kernel_function
def refine(sampler: Sampler, work: Work, first: int, end: int, on_columns: bool) -> None:
    """Refine `along` for a run of the edges."""
    # Leave room for rounding the vertex to its steps.
    reach = max(0.95 * TOLERANCE_M / sampler.site.cell_m - 1 / STEPS, 1 / STEPS)
    state, total = work.brackets, end - first
    vertices = pointer_at(pointer(state, _VERTEX), np.int32)
    for i in range(total):
        state[_LO + i], state[_HI + i], state[_LAST_MOVED + i], vertices[i] = 0, 1, 0, first + i
    for at in range(0, total, WIDTH):
        edges = load(work.edges, first + at)
        start, stop = samples_of(edges)
        store(work.points, at, edges)
        store(work.offsets, at, lesser(greater(load(work.along, first + at), reach), 1 - reach))
        store(state, _AT_LO + at, gather(work.grid, start))
        store(state, _AT_HI + at, gather(work.grid, stop))
    rounds = 0
    while total:
        sample_points(sampler, work, total, on_columns)
        count(work, Tally.REFINEMENT_SAMPLES, total)
        rounds += 1
        total = _narrow(work, total, reach, rounds > _STUBBORN_ROUNDS and rounds % 2 == 1)


@inline
def _narrow(work: Work, total: int, reach: float, halve: bool) -> int:
    """Take in one sample of each bracket, and move those still open to the front."""
    state, kept = work.brackets, 0
    vertices = pointer_at(pointer(state, _VERTEX), np.int32)
    for at in range(0, total, WIDTH):
        t, value = load(work.offsets, at), load(work.values, at)
        at_lo, at_hi = load(state, _AT_LO + at), load(state, _AT_HI + at)
        moves_lo, last = (value < 0) ^ ~(at_lo < 0), load(state, _LAST_MOVED + at)
        # When one end moves twice running, the other's weight shrinks, so that it gets a turn.
        scale = 1 - value / select(moves_lo, at_lo, at_hi)
        scale = select(scale > 0.05, scale, 0.5)
        at_lo = select(moves_lo, value, select(last > 0, _shrunk(at_lo, scale), at_lo))
        at_hi = select(moves_lo, select(last < 0, _shrunk(at_hi, scale), at_hi), value)
        lo = select(moves_lo, t, load(state, _LO + at))
        hi = select(moves_lo, load(state, _HI + at), t)
        guess = lo + (hi - lo) * (at_lo / (at_lo - at_hi))
        guess = (lo + hi) * 0.5 if halve else guess
        # A closed bracket's vertex is within reach of both its ends. An open one's next sample
        # keeps so far from them that, if the guess is good, the bracket closes.
        closed, gap = hi - lo <= 2 * reach, lesser((hi - lo) * 0.5, 1.9 * reach)
        final = lesser(greater(guess, hi - reach), lo + reach)
        guess = select(closed, final, lesser(greater(guess, lo + gap), hi - gap))
        store(work.offsets, at, guess)
        store(state, _LO + at, lo)
        store(state, _HI + at, hi)
        store(state, _AT_LO + at, at_lo)
        store(state, _AT_HI + at, at_hi)
        store(state, _LAST_MOVED + at, select(moves_lo, -1, t * 0 + 1))
        real = (1 << min(WIDTH, total - at)) - 1
        done, still_open = bits(closed) & real, bits(~closed) & real
        if kept == at and not done:
            kept += count_bits(still_open)
            continue
        while done:
            i, done = at + lowest_bit(done), done & done - 1
            work.along[vertices[i]] = work.offsets[i]
        while still_open:
            i, still_open = at + lowest_bit(still_open), still_open & still_open - 1
            for part in (_LO, _HI, _AT_LO, _AT_HI, _LAST_MOVED):
                state[part + kept] = state[part + i]
            work.points[kept], work.offsets[kept] = work.points[i], work.offsets[i]
            vertices[kept] = vertices[i]
            kept += 1
    return kept


@inline
def _shrunk(value: Lanes, scale: Lanes) -> Lanes:
    """Never down to zero, which would lose the sign."""
    return select(abs(value) > 1e-30, value * scale, value)
