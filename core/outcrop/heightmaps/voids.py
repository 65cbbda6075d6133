"""Find the samples that hold no height, and fill them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.heightmaps.grid import Grid, Mask
from outcrop.heightmaps.options import Options, spelt

Floats = NDArray[np.float32]

_MARKERS = (-32768, -32767, -9999, -99999)  # What programs write for a void, and do not declare.
_NO_HEIGHT = 1e9
_HIGHLAND_M = 200  # On a map with nothing between 0 and this, 0 is not the sea.

_BAND = 64  # Rows to work on at once, which keeps them in the cache.
_SWEEPS, _SWEPT_SAMPLES = (6, 48), 1 << 26  # Small levels can afford more sweeps.


def find(grid: Grid, options: Options) -> Mask:
    """The declared voids, and those that only a value gives away, of which it leaves a remark."""
    values = grid.values
    voids = np.zeros(values.shape, bool) if grid.voids is None else grid.voids.copy()
    if values.dtype.kind == "f" or values.itemsize > 2:
        voids |= ~((values > np.float32(-_NO_HEIGHT)) & (values < np.float32(_NO_HEIGHT)))
    if options.nodata is not None:
        with np.errstate(over="ignore"):
            voids |= values == options.nodata
    elif not (options.height_range and values.dtype.kind != "f"):
        for marker in _markers(grid):
            undeclared = (values == marker) & ~voids
            if undeclared.any() and (marker or _is_above_zeros(grid, undeclared, voids)):
                grid.remarks.append(f"{marker} taken as a void, else set {spelt('nodata')}")
                voids |= undeclared
    return voids


def _markers(grid: Grid) -> list[int]:
    is_placed, kind = grid.steps_m is not None, grid.values.dtype
    if kind.kind in "ub":
        return [0] * is_placed
    return [*_MARKERS, *[32767] * (is_placed and kind == np.int16), *[0] * is_placed]


def _is_above_zeros(grid: Grid, zeros: Mask, voids: Mask) -> bool:
    rest = ~(zeros | voids)
    if grid.base_m or np.count_nonzero(zeros) >= np.count_nonzero(rest):
        return False
    return not (rest & (grid.values < _HIGHLAND_M / (grid.unit_m or 1))).any()


def filled(values: NDArray[Any], voids: Mask) -> Floats:
    """A copy with a membrane stretched over each void, which so has neither a pit nor a spike.

    Each level starts from the filled map of half its size, and smooths out that guess's steps.
    """
    heights = np.zeros(values.shape, np.float32)
    np.copyto(heights, values, "unsafe", where=~voids)
    return _fill(heights, voids)


def _fill(heights: Floats, voids: Mask) -> Floats:
    """In place. Voids come in as 0."""
    tops = [top for top in range(0, len(voids), _BAND) if voids[top : top + _BAND].any()]
    if not tops:
        return heights
    counts = _sums((~voids).view(np.uint8))
    coarse = _fill(_sums(heights) / np.maximum(counts, 1), counts == 0)
    for top in tops:
        band = slice(top, top + _BAND)
        guess = coarse[top // 2 : (top + _BAND) // 2].repeat(2, axis=0).repeat(2, axis=1)
        rows, columns = voids[band].shape
        np.copyto(heights[band], guess[:rows, :columns], where=voids[band])
    for _ in range(np.clip(_SWEPT_SAMPLES // heights.size, *_SWEEPS)):
        for top in tops:
            _smooth(heights, voids, top)
    return heights


def _sums(values: NDArray[Any]) -> NDArray[Any]:
    """Of each 2 x 2 samples."""
    sums = values[::2, ::2].copy()
    for down, across in (0, 1), (1, 0), (1, 1):
        part = values[down::2, across::2]
        sums[: part.shape[0], : part.shape[1]] += part
    return sums


def _smooth(heights: Floats, voids: Mask, top: int) -> None:
    end = min(top + _BAND, len(heights))
    rows = heights[np.arange(top - 1, end + 1).clip(0, len(heights) - 1)]
    middle = rows[1:-1]
    pull = (rows[:-2] - middle) + (rows[2:] - middle)
    across = np.diff(middle)
    pull[:, :-1] += across
    pull[:, 1:] -= across
    np.add(middle, pull * 0.2, out=heights[top:end], where=voids[top:end])
