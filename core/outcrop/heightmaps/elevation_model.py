"""`ElevationModel`: a heightmap's final raster, north up and void-filled, with its size and units.

Files are cached for as long as a world references their model, so a hot reload does not read them.
"""

import contextlib
import os
import re
import time
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from outcrop import heightmaps
from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.ops.raster import Raster
from outcrop.heightmaps import geo_files, image_files, raw_files, voids
from outcrop.heightmaps.options import HeightmapOptions, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid

_SRTM_NAME = re.compile(r"[ns]\d\d[ew]\d\d\d", re.IGNORECASE)  # The name is the only georeference.
_MIN_AGE_NS = 2 * 10**9  # A newer file is not cached: it could change within one timestamp.


@dataclass(frozen=True, kw_only=True, eq=False)
class ElevationModel:
    """Rows run south and columns east, as nearly as a rotated grid allows."""

    name: str
    kind: str
    raster: Raster
    steps_m: NDArray[np.float64]  # As in `SourceGrid`.
    unit_m: float
    base_m: float
    sample_range: tuple[float, float]
    # If the heights have no scale: the two sample values that a `height_range` would map.
    unscaled_range: tuple[float, float] | None
    is_quantised: bool  # Whether its samples are 8-bit or 16-bit levels.
    voids: Mask | None
    void_count: int
    latitude: float | None
    notes: tuple[str, ...]

    @property
    def cell_size(self) -> tuple[float, float]:
        east, north = np.hypot(*self.steps_m).tolist()
        return east, north

    @property
    def heights_m(self) -> tuple[float, float]:
        lowest, highest = sorted(self.base_m + self.unit_m * end for end in self.sample_range)
        return lowest, highest

    def __str__(self) -> str:
        (rows, columns), (east, north) = self.raster.samples.shape, self.cell_size
        facts = [
            f"{columns} x {rows} {self.kind}",
            f"cells {east:.4g} x {north:.4g} m",
            "heights {:g} to {:g} m".format(*(round(h, 2) for h in self.heights_m))
            + f" in steps of {abs(self.unit_m):.3g} m" * self.is_quantised,
        ]
        if self.void_count:
            facts.append(f"{self.void_count:,} void{'s' * (self.void_count > 1)} filled")
        return "; ".join([f"{self.name}: {', '.join(facts)}", *self.notes])


_CACHE: weakref.WeakValueDictionary[object, ElevationModel] = weakref.WeakValueDictionary()


def from_array(source: object, options: HeightmapOptions) -> ElevationModel:
    return _resolve("heightmap", raw_files.from_array(source), options)


def from_file(path: Path, options: HeightmapOptions) -> ElevationModel:
    try:
        if path.suffix.lower() not in heightmaps.SUFFIXES:
            raise InputError(f"a heightmap must end in one of {' '.join(heightmaps.SUFFIXES)}")
        sidecars = map(path.with_suffix, (".prj", ".tfw", f"{path.suffix}.aux.xml"))
        stamps = [_stamp(file) for file in (path, *filter(os.path.exists, sidecars))]
        if not path.is_file():
            raise InputError("it is not a file")
        key = path, options, *stamps
        dem = _CACHE.get(key) or _resolve(path.name, _read(path, options), options)
    except (InputError, OSError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from error
    if all(time.time_ns() - changed_ns > _MIN_AGE_NS for changed_ns, *_ in stamps):
        _CACHE[key] = dem
    return dem


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return max(status.st_mtime_ns, status.st_ctime_ns), status.st_size, status.st_ino


def _read(path: Path, options: HeightmapOptions) -> SourceGrid:
    suffix = path.suffix.lower()
    if suffix in heightmaps.RAW_SUFFIXES or (suffix == ".hgt" and not _SRTM_NAME.match(path.name)):
        grid = raw_files.read_raw(path, options)
        grid.unit_m = 1.0 if suffix == ".hgt" else None
        return grid
    if options.byte_order:
        raise InputError(f"it states its own byte order: leave out {option('byte_order')}")
    if suffix in heightmaps.IMAGE_SUFFIXES:
        with contextlib.suppress(image_files.NeedsGdal):
            return image_files.read_image(path, options.encoding)
    return raw_files.read_npy(path) if suffix == ".npy" else geo_files.read_geo(path, options)


def _resolve(name: str, grid: SourceGrid, options: HeightmapOptions) -> ElevationModel:
    if options.shape not in (None, grid.values.shape):
        raise InputError(f"its shape is {grid.values.shape}: leave out {option('shape')}")
    if options.encoding not in (None, grid.encoding):
        raise InputError(f"it holds numbers, not colours: leave out {option('encoding')}")
    void_mask = voids.find(grid, options)
    void_count = int(np.count_nonzero(void_mask))
    if void_count == void_mask.size:
        raise InputError("every sample is a void")
    values, void_mask, steps_m = _north_up(grid.values, void_mask, _steps_m(grid, options))
    raster = Raster(voids.filled(values, void_mask) if void_count else values)
    lowest, highest = float(raster.samples.min()), float(raster.samples.max())
    unit_m, base_m = _units(grid, options)
    levels = _levels(grid.values.dtype)
    is_quantised = values.dtype.kind == "u" and levels is not None
    is_scaled = options.height_range or options.height_unit or grid.unit_m
    is_levels = is_quantised or (values.dtype.kind == "f" and -1 <= lowest < highest <= 1)
    dem = ElevationModel(
        name=name,
        kind=grid.kind,
        raster=raster,
        steps_m=steps_m,
        unit_m=unit_m,
        base_m=base_m,
        sample_range=(lowest, highest),
        unscaled_range=levels if is_levels and not is_scaled else None,
        is_quantised=is_quantised,
        voids=void_mask if void_count else None,
        void_count=void_count,
        latitude=grid.latitude,
        notes=tuple(grid.notes),
    )
    sizes_m = *dem.heights_m, *(abs(steps_m) @ values.shape[::-1])
    if max(map(abs, sizes_m)) > limits.MAX_COORDINATE_M / 2:
        raise InputError(
            f"it would be {max(map(abs, sizes_m)):.3g} m across or high:"
            f" check {option('cell_size')} and {option('height_unit')}"
        )
    return dem


def _steps_m(grid: SourceGrid, options: HeightmapOptions) -> NDArray[np.float64]:
    if grid.steps_m is None:
        if not options.cell_size:
            grid.notes.append(f"cell size assumed, so set {option('cell_size')}")
        east, north = options.cell_size or (grid.default_cell_m, grid.default_cell_m)
        return np.diag([east, -north])
    steps_m, sides_m = grid.steps_m, np.hypot(*grid.steps_m)
    if options.cell_size:
        stated_m = options.cell_size[::-1] if _is_transposed(steps_m) else options.cell_size
        return np.asarray(steps_m / sides_m * stated_m)
    smallest, largest = limits.HEIGHTMAP_CELLS_M
    if not smallest <= sides_m.min() <= sides_m.max() <= largest:
        size = f"{sides_m[0]:g} x {sides_m[1]:g} m"
        raise InputError(f"its header gives cells of {size}: set {option('cell_size')}")
    return steps_m


def _is_transposed(steps_m: NDArray[np.float64]) -> bool:
    return bool(abs(steps_m[0, 1] * steps_m[1, 0]) > abs(steps_m[0, 0] * steps_m[1, 1]))


def _north_up(
    values: NDArray[np.generic], void_mask: Mask, steps_m: NDArray[np.float64]
) -> tuple[NDArray[np.generic], Mask, NDArray[np.float64]]:
    if _is_transposed(steps_m):
        values, void_mask, steps_m = values.T, void_mask.T, steps_m[:, ::-1]
    across, down = (1 if forward else -1 for forward in (steps_m[0, 0] > 0, steps_m[1, 1] < 0))
    return values[::down, ::across], void_mask[::down, ::across], steps_m * (across, down) + 0.0


def _levels(kind: np.dtype[np.generic]) -> tuple[float, float] | None:
    """Return the two sample values that a `height_range` maps, if the type has such a range."""
    if kind.kind in "fb":
        return 0.0, 1.0
    return (np.iinfo(kind.name).min, np.iinfo(kind.name).max) if kind.itemsize <= 2 else None


def _units(grid: SourceGrid, options: HeightmapOptions) -> tuple[float, float]:
    """Return the metres per sample unit, and the height of the sample value 0."""
    if options.height_range:
        levels = _levels(grid.values.dtype)
        if grid.encoding != "grey" or levels is None:
            raise InputError(
                f"{grid.kind} has no range to map: use {option('height_unit')} instead"
            )
        (lo, hi), (first, last) = options.height_range, levels
        return (hi - lo) / (last - first), lo - first * (hi - lo) / (last - first)
    factor = options.height_unit or 1.0
    return (grid.unit_m or 1.0) * factor, grid.base_m * factor
