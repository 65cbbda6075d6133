"""Find a heightmap's voids (nodata samples) and fill them by multigrid Laplace interpolation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.heightmaps.options import HeightmapOptions, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid

Floats = NDArray[np.float32]

_NODATA_VALUES = (-32768, -32767, -9999, -99999)  # Often used for voids without being declared.
_MAX_HEIGHT = 1e9
_HIGHLAND_M = 200  # If all other heights are above this, 0 is nodata and not sea level.

_BAND_ROWS = 64  # A band of this many rows stays in the CPU cache.
_SWEEPS, _SWEPT_SAMPLES = (6, 48), 1 << 26  # Relaxation sweeps; small levels get more.


def find(grid: SourceGrid, options: HeightmapOptions) -> Mask:
    """Return the declared voids, plus those detected by value, which are added to `grid.notes`."""
    values = grid.values
    voids = np.zeros(values.shape, bool) if grid.voids is None else grid.voids.copy()
    if values.dtype.kind == "f" or values.itemsize > 2:
        voids |= ~((values > np.float32(-_MAX_HEIGHT)) & (values < np.float32(_MAX_HEIGHT)))
    if options.nodata is not None:
        with np.errstate(over="ignore"):
            voids |= values == options.nodata
    elif not (options.height_range and values.dtype.kind != "f"):
        for marker in _nodata_candidates(grid):
            undeclared = (values == marker) & ~voids
            if undeclared.any() and (marker or _zero_is_nodata(grid, undeclared, voids)):
                grid.notes.append(f"{marker} taken as a void, else set {option('nodata')}")
                voids |= undeclared
    return voids


def _nodata_candidates(grid: SourceGrid) -> list[int]:
    is_dem, dtype = grid.steps_m is not None, grid.values.dtype  # A DEM is georeferenced.
    if dtype.kind in "ub":
        return [0] * is_dem
    return [*_NODATA_VALUES, *[32767] * (is_dem and dtype == np.int16), *[0] * is_dem]


def _zero_is_nodata(grid: SourceGrid, zeros: Mask, voids: Mask) -> bool:
    valid = ~(zeros | voids)
    if grid.base_m or np.count_nonzero(zeros) >= np.count_nonzero(valid):
        return False
    return not (valid & (grid.values < _HIGHLAND_M / (grid.unit_m or 1))).any()


def filled(values: NDArray[Any], voids: Mask) -> Floats:
    """Return a copy with each void interpolated smoothly, so that it has no pit or spike.

    Each level starts from the filled half-resolution map, and relaxes the steps in that guess.
    """
    heights = np.zeros(values.shape, np.float32)
    np.copyto(heights, values, "unsafe", where=~voids)
    return _fill(heights, voids)


def _fill(heights: Floats, voids: Mask) -> Floats:
    """Fill in place. Voids must be 0 on entry."""
    tops = [top for top in range(0, len(voids), _BAND_ROWS) if voids[top : top + _BAND_ROWS].any()]
    if not tops:
        return heights
    counts = _block_sums((~voids).view(np.uint8))
    coarse = _fill(_block_sums(heights) / np.maximum(counts, 1), counts == 0)
    for top in tops:
        band = slice(top, top + _BAND_ROWS)
        guess = coarse[top // 2 : (top + _BAND_ROWS) // 2].repeat(2, axis=0).repeat(2, axis=1)
        rows, columns = voids[band].shape
        np.copyto(heights[band], guess[:rows, :columns], where=voids[band])
    for _ in range(np.clip(_SWEPT_SAMPLES // heights.size, *_SWEEPS)):
        for top in tops:
            _relax(heights, voids, top)
    return heights


def _block_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Sum each 2 x 2 block of samples."""
    sums = values[::2, ::2].copy()
    for down, across in (0, 1), (1, 0), (1, 1):
        part = values[down::2, across::2]
        sums[: part.shape[0], : part.shape[1]] += part
    return sums


def _relax(heights: Floats, voids: Mask, top: int) -> None:
    end = min(top + _BAND_ROWS, len(heights))
    rows = heights[np.arange(top - 1, end + 1).clip(0, len(heights) - 1)]
    middle = rows[1:-1]
    laplacian = (rows[:-2] - middle) + (rows[2:] - middle)
    across = np.diff(middle)
    laplacian[:, :-1] += across
    laplacian[:, 1:] -= across
    np.add(middle, laplacian * 0.2, out=heights[top:end], where=voids[top:end])
