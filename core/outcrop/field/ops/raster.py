"""A smooth surface through a grid of samples: Catmull-Rom on both axes.

It passes through every sample, has no crease, and leaves level ground exactly level. Its bounds
come from a pyramid, each node of which holds the lowest and highest sample under it and the
largest step from one of those to the next. Operands are a column and a row, counted in samples.
"""

import itertools
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from outcrop.field.operation import Interval, Operation, widened
from outcrop.jit import inline, kernel_function
from outcrop.jit.simd import (
    Lanes,
    Pointer,
    cast,
    floor,
    gather,
    greater,
    lesser,
    pointer,
    pointer_at,
    select,
)

Floats = NDArray[np.float32]

# Samples carry on in a straight line for so many more, which keeps a slope true up to the edge.
PAD = 2

# A raster's memory:  header (doubles) | padded samples | each level's nodes (float32).
# The header has a digest after the rows, and ends with the start and the width of each level.
_COLUMNS, _ROWS, _LEVEL_COUNT, _LEVELS, _HEADER = 0, 1, 4, 5, 64
_FIRST_NODE = 4  # The side of the finest node, in samples.
_BAND = 128  # Rows to work on at once, so that a large raster needs no large temporaries.

# In largest steps: how far the surface can pass its samples, and how much it can rise in a cell.
# On one axis these are 1/4 and 3/2. The steps of values interpolated on the other grow by 5/4.
_OVERSHOOT, _STEEPEST = 1 / 4 + 1 / 4 * 5 / 4, 3 / 2 * 5 / 4


class Raster:
    """Finite samples, two or more on each axis, copied as float32. Immutable."""

    def __init__(self, samples: NDArray[Any]) -> None:
        rows, columns = (side + 2 * PAD for side in samples.shape)
        shapes = [(-(-rows // _FIRST_NODE), -(-columns // _FIRST_NODE))]
        while max(shapes[-1]) > 2:
            shapes.append((-(-shapes[-1][0] // 2), -(-shapes[-1][1] // 2)))
        starts = np.cumsum([rows * columns, *(3 * down * across for down, across in shapes)])
        memory = np.zeros(_HEADER + (starts[-1] + 1) // 2)
        first, *rest = np.split(memory[_HEADER:].view(np.float32), starts)
        padded = first.reshape(rows, columns)
        self.samples: Floats = padded[PAD:-PAD, PAD:-PAD]
        self.samples[:] = samples
        _extend(padded[:, PAD:-PAD])
        _extend(padded.T)
        levels = [part.reshape(*shape, 3) for part, shape in zip(rest, shapes, strict=False)]
        _build_pyramid(padded, levels)
        digest = xxhash.xxh3_128_intdigest(padded.data)
        places = np.column_stack([starts[:-1], np.array(shapes)[:, 1]]).ravel()
        header = columns, rows, digest >> 76, digest % 2**52, len(levels), *places
        memory[: len(header)] = header
        # A tape hashes only this view, digest and all. Kernels read on into the memory behind it.
        self.header = memory[:_HEADER]
        self.samples.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Raster, (self.samples,)


def _extend(lines: Floats) -> None:
    for i in range(PAD - 1, -1, -1):
        lines[i] = lines[i + 1] + (lines[i + 1] - lines[i + 2])
        lines[~i] = lines[~i - 1] + (lines[~i - 1] - lines[~i - 2])


def _build_pyramid(padded: Floats, levels: list[Floats]) -> None:
    for top in range(0, len(padded), _BAND):
        band = padded[top : top + _BAND]
        steps, down = np.zeros_like(band), abs(np.diff(padded[top : top + _BAND + 1], axis=0))
        steps[:, :-1] = abs(np.diff(band))
        np.maximum(steps[: len(down)], down, out=steps[: len(down)])
        nodes = _halved(*_halved(band, band, steps))
        levels[0][top // _FIRST_NODE :][: len(nodes[0])] = np.stack(nodes, axis=-1)
    for finer, coarser in itertools.pairwise(levels):
        coarser[:] = np.stack(_halved(*np.moveaxis(finer, -1, 0)), axis=-1)


def _halved(lows: Floats, highs: Floats, steps: Floats) -> list[Floats]:
    halved = []
    for values, extreme in (lows, np.minimum), (highs, np.maximum), (steps, np.maximum):
        values = np.pad(values, [(0, side % 2) for side in values.shape], "edge")
        values = extreme(values[::2], values[1::2])
        halved.append(extreme(values[:, ::2], values[:, 1::2]))
    return halved


@inline
def _floats(data: Pointer) -> Pointer:
    return pointer_at(pointer(data, _HEADER), np.float32)


@inline
def _locate(place: Lanes, count: float) -> tuple[Lanes, Lanes]:
    """The first of the four padded samples that count here, and the way from the second on."""
    inside = lesser(greater(place + (PAD - 1), 0), count - 3)
    first = lesser(floor(inside), count - 4)
    return first, inside - first


@inline
def _cubic(p: Lanes, q: Lanes, r: Lanes, s: Lanes, t: Lanes) -> Lanes:
    """From q to r. Made of differences, so that equal samples give exactly their own value."""
    rise, enter, leave = r - q, (r - p) * 0.5, (s - q) * 0.5
    return q + t * (enter + t * (3 * rise - 2 * enter - leave + t * (enter + leave - 2 * rise)))


@inline
def _fetch(floats: Pointer, offset: int, at: Lanes) -> Lanes:
    return cast(gather(pointer(floats, offset), at), np.float64)


@kernel_function
def _along_row(row: Pointer, at: Lanes, t: Lanes) -> Lanes:
    return _cubic(_fetch(row, 0, at), _fetch(row, 1, at), _fetch(row, 2, at), _fetch(row, 3, at), t)


@kernel_function
def _surface(u: Lanes, v: Lanes, c: Lanes, data: Pointer) -> Lanes:
    column, across = _locate(u, data[_COLUMNS])
    row, down = _locate(v, data[_ROWS])
    at, pitch = cast(row * data[_COLUMNS] + column, np.int32), int(data[_COLUMNS])
    p = _along_row(_floats(data), at, across)
    q = _along_row(pointer(_floats(data), pitch), at, across)
    r = _along_row(pointer(_floats(data), 2 * pitch), at, across)
    s = _along_row(pointer(_floats(data), 3 * pitch), at, across)
    return _cubic(p, q, r, s, down) + (u * 0 + v * 0)  # NaN stays NaN.


@inline
def _surface_bound(u: Interval, v: Interval, c: Interval, data: Pointer) -> Interval:
    """The samples' range suits a large box, and the greatest slope a small one."""
    left, top = _locate(u.lo, data[_COLUMNS])[0], _locate(v.lo, data[_ROWS])[0]
    right, bottom = _locate(u.hi, data[_COLUMNS])[0] + 3, _locate(v.hi, data[_ROWS])[0] + 3
    lo, hi, step = _summary(data, left, greater(right, left), top, greater(bottom, top))
    step = step * (1 + 1e-6)  # It was rounded to float32.
    centre = _surface((u.lo + u.hi) * 0.5, (v.lo + v.hi) * 0.5, c.lo, data)
    cells = (u.hi - u.lo + (v.hi - v.lo)) * 0.5 + 1e-6
    reach, overshoot = step * _STEEPEST * cells, step * _OVERSHOOT
    return widened(greater(centre - reach, lo - overshoot), lesser(centre + reach, hi + overshoot))


@inline
def _summary(
    data: Pointer, left: Lanes, right: Lanes, top: Lanes, bottom: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Of the 2 x 2 nodes that cover these samples, at the finest level where so few do."""
    start = width = scale = left * 0
    for level in range(int(data[_LEVEL_COUNT]) - 1, -1, -1):
        shrink = 1 / (_FIRST_NODE << level)
        fits = floor(right * shrink) - floor(left * shrink) < 2
        fits &= floor(bottom * shrink) - floor(top * shrink) < 2
        start = select(fits, data[_LEVELS + 2 * level], start)
        width = select(fits, data[_LEVELS + 2 * level + 1], width)
        scale = select(fits, shrink, scale)
    lo, hi, step = cast(np.inf, np.float64), cast(-np.inf, np.float64), left * 0
    for corner in range(4):
        column, row = right if corner & 1 else left, bottom if corner & 2 else top
        at = cast(start + 3 * (floor(row * scale) * width + floor(column * scale)), np.int32)
        lo, hi = lesser(lo, _fetch(_floats(data), 0, at)), greater(hi, _fetch(_floats(data), 1, at))
        step = greater(step, _fetch(_floats(data), 2, at))
    return lo, hi, step


class _RasterOperation(Operation):
    def __reduce__(self) -> Any:
        return "RASTER"  # By its own name, so that a process which unpickles it imports this.


# Its settings are a raster, and anything that should live as long as the field does.
RASTER = _RasterOperation(
    "raster", _surface, _surface_bound, pack=lambda _, raster, *__: raster.header, costly=True
)
