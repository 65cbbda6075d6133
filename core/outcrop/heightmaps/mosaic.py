"""Join georeferenced tiles that lie on one grid. Gaps are voids, and nothing is resampled."""

import dataclasses
import functools
from collections import OrderedDict
from typing import Any

import numpy as np

from outcrop.base.errors import InputError
from outcrop.field.ops.paged_raster import Window
from outcrop.heightmaps import gdal, voids
from outcrop.heightmaps.geo_files import GeoFile, apply_georeference
from outcrop.heightmaps.options import HeightmapOptions, option
from outcrop.heightmaps.source_grid import GridFile, SourceGrid, check_size

_TOLERANCE_CELLS = 0.05  # Text headers round their coordinates.
_MIN_COVERAGE = 0.01  # Of the bounding rectangle.
_MAX_OPEN_TILES = 32


class Mosaic(GridFile):
    """Where tiles overlap, the first from the top left that has a height gives it."""

    def __init__(self, tiles: list[GeoFile], options: HeightmapOptions) -> None:
        windows = np.array([_window_in(tiles[0], tile) for tile in tiles])
        windows -= np.tile(windows[:, :2].min(axis=0), 2)
        order = np.lexsort(windows.T[::-1])
        self._tiles, self._windows = [tiles[i] for i in order], windows[order]
        rows, columns = windows[:, 2:].max(axis=0).tolist()
        self.shape, self.overviews, self._options = (rows, columns), {}, options
        self.is_seekable = all(tile.is_seekable for tile in tiles)
        self._open: OrderedDict[GeoFile, None] = OrderedDict()
        self._check_overlaps()
        self._check_units()
        if sum(np.prod(tile.shape) for tile in tiles) < _MIN_COVERAGE * rows * columns:
            raise InputError(f"its tiles are far apart: they span {columns:,} x {rows:,} samples")
        check_size(rows, columns)

    def read(self, window: Window, level: int = 0) -> SourceGrid:
        starts, ends = self._windows[:, :2], self._windows[:, 2:]
        touched = np.flatnonzero(((starts < window[2:]) & (ends > window[:2])).all(axis=1))
        with gdal.environment(len(self._tiles)):
            grid = dataclasses.replace(self._first, notes=[f"{len(self._tiles):,} tiles"])
            grid.values = np.zeros(window.shape, grid.values.dtype)
            grid.voids = np.ones(window.shape, bool)
            for i in touched:
                place = Window(*self._windows[i].tolist())
                shared = place.intersection(window)
                part = self._read_tile(self._tiles[i], shared.relative_to(place))
                self._paste(part, grid, shared.relative_to(window), self._tiles[i])
            apply_georeference(grid, self._georeference, self._options)
        grid.notes = list(dict.fromkeys(grid.notes))
        return grid

    def close(self) -> None:
        while self._open:
            self._open.popitem()[0].close()

    def _check_overlaps(self) -> None:
        """Refuse a tile that is mostly inside another, as it is inside a hillshade of the map."""
        starts, ends = self._windows[:, :2], self._windows[:, 2:]
        areas = (ends - starts).prod(axis=1)
        for i, stop in enumerate(np.searchsorted(starts[:, 0], ends[:, 0])):
            later = slice(i + 1, stop)  # The tiles that start above this one's bottom edge.
            sides = np.minimum(ends[i], ends[later]) - np.maximum(starts[i], starts[later])
            shared = sides.clip(0).prod(axis=1)
            for j in i + 1 + np.flatnonzero(2 * shared > np.minimum(areas[i], areas[later])):
                raise InputError(
                    f"{_name(self._tiles[i])} and {_name(self._tiles[j])} cover the same ground:"
                    f" set {option('layer')} to a part of the name of the files that hold heights"
                )

    def _check_units(self) -> None:
        """Refuse a `height_unit` that would replace one tile's unit and multiply another's."""
        replaced = next((tile for tile in self._tiles if tile.units.is_replaced), None)
        multiplied = next((tile for tile in self._tiles if tile.units.length_m != 1), None)
        if replaced and multiplied:
            raise InputError(
                f"{_name(replaced)} and {_name(multiplied)} state their units differently:"
                f" leave out {option('height_unit')}"
            )

    def _read_tile(self, tile: GeoFile, window: Window) -> SourceGrid:
        self._open[tile] = None
        self._open.move_to_end(tile)
        if len(self._open) > _MAX_OPEN_TILES:
            self._open.popitem(last=False)[0].close()
        try:
            with gdal.environment():
                return tile.read_samples(window)
        except InputError as error:
            raise InputError(f"{_name(tile)}: {error}") from error

    def _paste(self, part: SourceGrid, grid: SourceGrid, at: Window, tile: GeoFile) -> None:
        """Copy a tile's heights into the voids of the grid, in the grid's units."""
        assert grid.voids is not None
        if part.encoding != grid.encoding:
            raise InputError(
                f"{_name(tile)} reads as {part.kind} and {_name(self._tiles[0])} as {grid.kind}:"
                f" set {option('encoding')}"
            )
        is_new = grid.voids[at.slices] & ~voids.marked(part, self._options, is_dem=True)
        values, units_m = part.values, (part.unit_m or 1, grid.unit_m or 1)
        if units_m[0] != units_m[1] or part.base_m != grid.base_m:
            values = (values * np.float64(units_m[0]) + part.base_m - grid.base_m) / units_m[1]
        if not np.can_cast(values.dtype, grid.values.dtype):
            grid.values = grid.values.astype(np.float32, copy=False)
        np.copyto(grid.values[at.slices], values, "unsafe", where=is_new)
        grid.voids[at.slices] &= ~is_new
        grid.notes += part.notes

    @functools.cached_property
    def _first(self) -> SourceGrid:
        """One sample of the first tile, whose type and units the mosaic takes."""
        return self._read_tile(self._tiles[0], Window(0, 0, 1, 1))

    @functools.cached_property
    def _georeference(self) -> Any:
        from outcrop.heightmaps import projection

        first, (top, left) = self._tiles[0], self._windows[0, :2]
        a, b, x, d, e, y = first.transform[:6]
        transform = a, b, x - a * left - b * top, d, e, y - d * left - e * top
        return projection.locate(first.crs, transform, *self.shape)


def _window_in(first: GeoFile, tile: GeoFile) -> Window:
    """Return where a tile lies in the first one's grid."""
    if not tile.is_georeferenced or tile.transform.is_degenerate:
        raise InputError(f"{_name(tile)} has no georeference, so its place is unknown")
    rows, columns = tile.shape
    corners = np.array([(0, 0, 1), (columns, 0, 1), (0, rows, 1)]).T
    to_map = [np.reshape(tuple(file.transform), (3, 3)) for file in (first, tile)]
    placed = np.linalg.solve(to_map[0], to_map[1] @ corners)[:2]
    moved = placed - corners[:2]
    if tile.crs != first.crs:
        fault = "different coordinate systems"
    elif not np.ptp(moved, axis=1).max() < _TOLERANCE_CELLS:
        fault = "different cell sizes or orientations"
    elif abs(moved[:, 0] - moved[:, 0].round()).max() > _TOLERANCE_CELLS:
        fault = "grids that are a fraction of a cell apart"
    else:
        left, top = (round(offset) for offset in moved[:, 0])
        return Window(top, left, top + rows, left + columns)
    raise InputError(
        f"{_name(first)} and {_name(tile)} have {fault}: merge them with gdalwarp first"
    )


def _name(tile: GeoFile) -> str:
    return tile.files[0].name
