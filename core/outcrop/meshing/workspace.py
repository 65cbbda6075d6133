"""The memory that one thread builds tiles in, and how the grid is laid out in it.

    sample  -1 | 0 1 ... 32 | 33     The apron gives both neighbours
         apron |  corners   | apron  the same normals on their border.

Kernels count samples from 0. In x and y there is one more, so that the 36 x 36 *columns* divide
into *patches* of 4 x 4, one lane each. A column's signs are one integer, with bit z set for rock.

The workspace is sized for the worst tile, so it never grows. The system only backs the part of
it that is touched.
"""

import enum
import mmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from outcrop.jit import inline
from outcrop.jit.simd import SIDE, WIDTH, Lanes, Pointer, pointer, ticks
from outcrop.meshing.tile import CELLS, FACES, MAX_REQUESTS, MAX_STACK, SECTIONS

SAMPLES = CELLS + 3
SPAN = SAMPLES + 1
COLUMNS = SPAN * SPAN
PATCHES_ACROSS = SPAN // SIDE
PATCHES = PATCHES_ACROSS**2
GROUPS = -(-PATCHES // WIDTH)  # Proofs take sixteen patches at a time.

ALL_SAMPLES = (1 << SAMPLES) - 1
CORNER_BITS = (1 << CELLS + 1) - 1 << 1
CELL_BITS = (1 << CELLS) - 1 << 1

# A page holds one value of every column, patch by patch; then its range over each patch, as rows
# of bounds; then its range over them all.
PATCH_RANGES = COLUMNS
WHOLE_RANGE = PATCH_RANGES + GROUPS * 2 * WIDTH
PAGE = WHOLE_RANGE + 2 * WIDTH

# An edge is `column << 8 | z << 2 | axis`, and starts at that sample. Its vertex's number is at
# `column * EDGE_PITCH + z * 3 + axis` of `vertex_of`.
EDGE_PITCH = 3 * SPAN
REPORT = 2 + SECTIONS + 1  # A tile's outcome, its solid faces and its sections.
MAX_POINTS = 3 * (CELLS + 1) ** 2 * CELLS + 2 * WIDTH
MAX_CUBE_INDICES = 15
_MAX_VERTICES = MAX_POINTS + FACES * (CELLS + 1) ** 2
_MAX_INDICES = MAX_CUBE_INDICES * CELLS**3 + FACES * 12 * CELLS**2
_MARGIN = 3 * WIDTH  # Round the planes of bits, for loads that reach a line beyond them.

# A vertex is a whole number of these steps along its edge, and never at an end of it.
STEPS = 1 << 18


class Tally(enum.IntEnum):
    """What a profile records of one call: the cycles of each stage, then the counts."""

    COLUMNS = 0
    PROOFS = 1
    SAMPLING = 2
    CLASSIFICATION = 3
    VERTICES = 4
    NORMALS = 5
    REFINEMENT = 6
    TRIANGLES = 7
    SKIRTS = 8
    PACKING = 9
    PYTHON = 10
    TILES_PROVEN_AIR = 11
    TILES_PROVEN_SOLID = 12
    TILES_UNPROVEN = 13
    BLOCKS_PROVEN_AIR = 14
    BLOCKS_PROVEN_SOLID = 15
    BLOCKS_SAMPLED = 16
    SAMPLES_TAKEN = 17
    SAMPLES_SKIPPED = 18
    REFINEMENT_SAMPLES = 19
    ACTIVE_CELLS = 20
    SKIRT_TRIANGLES = 21
    COLUMN_HITS = 22
    COLUMN_MISSES = 23
    COLUMNS_COMPUTED_TWICE = 24
    SCRATCH_BYTES = 25


WORKSPACE = np.dtype(
    [
        ("places", np.float64, (2, PAGE)),  # The pages of x and y.
        ("grid", np.float32, SAMPLES * COLUMNS),  # [z, y, x]; stale where KNOWN is not set.
        ("bit_planes", np.int64, (7, COLUMNS + 2 * _MARGIN)),
        ("edges", np.int32, MAX_POINTS),  # The crossed edges, those along z last.
        ("along", np.float32, MAX_POINTS),  # How far along each the surface is, from 0 to 1.
        ("points", np.int32, MAX_POINTS),  # Edges on which to sample,
        ("offsets", np.float32, MAX_POINTS),  # how far along each,
        ("values", np.float32, MAX_POINTS),  # and what was found.
        ("brackets", np.float32, 6 * MAX_POINTS),  # The state of the refinement.
        ("vertex_of", np.uint32, COLUMNS * EDGE_PITCH),
        ("vertices", np.int32, 4 * _MAX_VERTICES),
        ("indices", np.uint32, _MAX_INDICES),
        ("sections", np.int64, SECTIONS + 1),
        ("izs", np.int64, MAX_REQUESTS * MAX_STACK),  # The tiles to build, stack after stack,
        ("reports", np.int64, (MAX_REQUESTS * MAX_STACK, REPORT)),  # and what became of each.
        ("tally", np.int64, len(Tally)),
        ("not_finite", np.float64, 3),  # A place where the field was NaN or infinite.
        *[(name, np.int64) for name in ("edge_count", "level_edge_count", "vertex_count")],
        *[(name, np.int64) for name in ("lod", "last_tick", "profiling", "any_not_finite")],
    ],
    align=True,
)
Work: TypeAlias = Any  # A struct of WORKSPACE.

# One request, as the kernel takes it. `pages` and the two of `edits.addresses` are addresses.
_ORDER = "ix", "iy", "tiles", "pages", "fresh_pages", "edits_function", "edits", "sampled"
ORDER = np.dtype([(name, np.int64) for name in _ORDER], align=True)

# The planes of bits: one integer for each column.
SIGNS, KNOWN, WANTED, CROSSED_X, CROSSED_Y, CROSSED_Z, ENDS = range(7)


class Site(NamedTuple):
    """Where a grid is: its first sample, in cells from the world's origin, and a cell's size."""

    x: int
    y: int
    z: int
    cell_m: float


@inline
def plane(work: Work, which: int) -> Pointer:
    return pointer(work.bit_planes, which * (COLUMNS + 2 * _MARGIN) + _MARGIN)


@inline
def patch_column(patch: int) -> int:
    """The first column of a patch."""
    return patch // PATCHES_ACROSS * (SIDE * SPAN) + patch % PATCHES_ACROSS * SIDE


@inline
def unpack_edges(edges: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The x, y and z of their first samples, and their axes."""
    column = edges >> 8
    y = column * ((1 << 16) // SPAN + 1) >> 16  # Divides by SPAN, exactly for every column.
    return column - y * SPAN, y, edges >> 2 & 63, edges & 3


@inline
def count(work: Work, what: Tally, amount: int) -> None:
    work.tally[what.value] += amount


@inline
def lap(work: Work, stage: Tally) -> None:
    """Charge a stage with the time since the last lap."""
    if work.profiling:
        now = ticks()
        count(work, stage, now - work.last_tick)
        work.last_tick = now


class Workspace:
    """One record that starts on a cache line, and views of what Python uses most."""

    def __init__(self) -> None:
        # Straight from the system, so that the pages which no tile reaches cost nothing.
        records = np.frombuffer(
            mmap.mmap(-1, WORKSPACE.itemsize, access=mmap.ACCESS_COPY), WORKSPACE
        )
        self.record: Any = records[0]
        self.address = records.ctypes.data
        self.izs, self.reports, self.tally = (self.record[n] for n in ("izs", "reports", "tally"))
