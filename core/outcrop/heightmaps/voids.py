"""Find a heightmap's voids (nodata samples) and fill them by multigrid Laplace interpolation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.heightmaps.options import HeightmapOptions, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid

Floats = NDArray[np.float32]

_NODATA_VALUES = (-32768, -32767, -9999, -99999)  # Often used for voids without being declared.
_MAX_HEIGHT = 1e9
_MAX_INTEGER_HEIGHT_M = 1e5  # If a wide integer type's limits lie beyond this, they are voids.
_HIGHLAND_M = 200  # If all other heights are above this, 0 is nodata and not sea level.

_BAND_ROWS = 64  # A band of this many rows stays in the CPU cache.
_SWEEPS, _SWEPT_SAMPLES = (6, 48), 1 << 26  # Relaxation sweeps; small levels get more.


def find(grid: SourceGrid, options: HeightmapOptions) -> Mask:
    """Return the voids of a whole map. Those detected by value are added to `grid.notes`."""
    is_dem = grid.steps_m is not None and grid.unit_m is not None  # Unlike an image's levels.
    voids = marked(grid, options, is_dem)
    if is_dem and _detects_voids(grid, options):
        zeros = (grid.values == 0) & ~voids
        if zeros.any() and _zero_is_nodata(grid, zeros, voids):
            grid.notes.append(f"0 taken as a void, else set {option('nodata')}")
            voids |= zeros
    return voids


def marked(grid: SourceGrid, options: HeightmapOptions, is_dem: bool) -> Mask:
    """Return the voids that can be told from each sample alone, as in a window of a map."""
    values = grid.values
    voids = np.zeros(values.shape, bool) if grid.voids is None else grid.voids.copy()
    if values.dtype.kind == "f":
        voids |= ~((values > np.float32(-_MAX_HEIGHT)) & (values < np.float32(_MAX_HEIGHT)))
    if options.nodata is not None:
        with np.errstate(over="ignore"):
            voids |= values == options.nodata
    for marker in _nodata_candidates(grid, options, is_dem):
        if (undeclared := (values == marker) & ~voids).any():
            grid.notes.append(f"{marker} taken as a void, else set {option('nodata')}")
            voids |= undeclared
    return voids


def _detects_voids(grid: SourceGrid, options: HeightmapOptions) -> bool:
    return options.nodata is None and not (options.height_range and grid.values.dtype.kind != "f")


def _can_hold_markers(grid: SourceGrid) -> bool:
    dtype = grid.values.dtype
    return dtype.kind not in "ub" and dtype.name != "float16" and grid.encoding == "grey"


def _nodata_candidates(grid: SourceGrid, options: HeightmapOptions, is_dem: bool) -> list[int]:
    dtype, markers = grid.values.dtype, []
    if _detects_voids(grid, options) and _can_hold_markers(grid):
        markers = [*_NODATA_VALUES, *[32767] * (is_dem and dtype == np.int16)]
    if dtype.kind in "iu" and dtype.itemsize > 2 and not options.height_range:
        ends = np.iinfo(dtype.name)
        if ends.max * abs(grid.unit_m or 1) * (options.height_unit or 1) > _MAX_INTEGER_HEIGHT_M:
            markers += [ends.max, *[ends.min, ends.min + 1] * (dtype.kind == "i")]
    return markers


def _zero_is_nodata(grid: SourceGrid, zeros: Mask, voids: Mask) -> bool:
    valid = ~(zeros | voids)
    if grid.base_m or (grid.unit_m or 1) < 0 or np.count_nonzero(zeros) >= np.count_nonzero(valid):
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
    counts = block_sums((~voids).view(np.uint8))
    coarse = _fill(block_sums(heights) / np.maximum(counts, 1), counts == 0)
    for top in tops:
        band = slice(top, top + _BAND_ROWS)
        guess = coarse[top // 2 : (top + _BAND_ROWS) // 2].repeat(2, axis=0).repeat(2, axis=1)
        rows, columns = voids[band].shape
        np.copyto(heights[band], guess[:rows, :columns], where=voids[band])
    for _ in range(np.clip(_SWEPT_SAMPLES // heights.size, *_SWEEPS)):
        for top in tops:
            relax(heights, voids, top, min(top + _BAND_ROWS, len(heights)))
    return heights


def block_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Sum each 2 x 2 block of samples."""
    sums = values[::2, ::2].copy()
    for down, across in (0, 1), (1, 0), (1, 1):
        part = values[down::2, across::2]
        sums[: part.shape[0], : part.shape[1]] += part
    return sums


def relax(heights: Floats, voids: Mask, top: int, end: int) -> None:
    """Take one damped Jacobi step on the voids in a band of rows."""
    rows = heights[np.arange(top - 1, end + 1).clip(0, len(heights) - 1)]
    middle = rows[1:-1]
    laplacian = (rows[:-2] - middle) + (rows[2:] - middle)
    across = np.diff(middle)
    laplacian[:, :-1] += across
    laplacian[:, 1:] -= across
    np.add(middle, laplacian * 0.2, out=heights[top:end], where=voids[top:end])
