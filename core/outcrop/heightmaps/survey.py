"""From a file or an array to a finished raster, with its size on the ground and its units.

While a world holds a file's survey, reading that file again costs nothing, so a reload is instant.
"""

import contextlib
import re
import time
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field.ops.raster import Raster
from outcrop.heightmaps import geo, images, raw, voids
from outcrop.heightmaps.grid import Grid, Mask
from outcrop.heightmaps.options import (
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    SUFFIXES,
    Options,
    spelt,
)

_SRTM_NAME = re.compile(r"[ns]\d\d[ew]\d\d\d", re.IGNORECASE)  # Its only georeference.
_SETTLED_NS = 2 * 10**9  # A newer file could change again and keep its time stamp.


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """Rows run south and columns east, or as nearly as a turned grid allows."""

    name: str
    kind: str
    raster: Raster
    steps_m: NDArray[np.float64]  # As in `Grid`.
    unit_m: float
    base_m: float
    ends: tuple[float, float]  # The lowest and highest sample.
    # If nothing gave the heights a scale: the samples that the ends of a `height_range` would map.
    unscaled: tuple[float, float] | None
    is_stepped: bool  # Whether its samples are 8-bit or 16-bit levels.
    voids: Mask | None
    void_count: int
    latitude: float | None
    remarks: tuple[str, ...]

    @property
    def cell_size(self) -> tuple[float, float]:
        east, north = np.hypot(*self.steps_m).tolist()
        return east, north

    @property
    def heights_m(self) -> tuple[float, float]:
        lowest, highest = sorted(self.base_m + self.unit_m * end for end in self.ends)
        return lowest, highest

    def __str__(self) -> str:
        (rows, columns), (east, north) = self.raster.samples.shape, self.cell_size
        facts = [
            f"{columns} x {rows} {self.kind}",
            f"cells {east:.4g} x {north:.4g} m",
            "heights {:g} to {:g} m".format(*(round(h, 2) for h in self.heights_m))
            + f" in steps of {abs(self.unit_m):.3g} m" * self.is_stepped,
        ]
        if self.void_count:
            facts.append(f"{self.void_count:,} void{'s' * (self.void_count > 1)} filled")
        return "; ".join([f"{self.name}: {', '.join(facts)}", *self.remarks])


_SURVEYS: weakref.WeakValueDictionary[object, Survey] = weakref.WeakValueDictionary()


def of_array(source: object, options: Options) -> Survey:
    return _settle("heightmap", raw.of_array(source), options)


def of_file(path: Path, options: Options) -> Survey:
    try:
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"a heightmap must end in one of {' '.join(SUFFIXES)}")
        stamps = [_stamp(path), *_sidecar_stamps(path)]
        if not path.is_file():
            raise InputError("it is not a file")
        key = path, options, *stamps
        survey = _SURVEYS.get(key) or _settle(path.name, _read(path, options), options)
    except (InputError, OSError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from error
    if all(time.time_ns() - changed_ns > _SETTLED_NS for changed_ns, *_ in stamps):
        _SURVEYS[key] = survey
    return survey


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return max(status.st_mtime_ns, status.st_ctime_ns), status.st_size, status.st_ino


def _sidecar_stamps(path: Path) -> list[tuple[int, ...]]:
    stamps = []
    for suffix in ".prj", ".tfw", f"{path.suffix}.aux.xml":
        with contextlib.suppress(OSError):
            stamps.append(_stamp(path.with_suffix(suffix)))
    return stamps


def _read(path: Path, options: Options) -> Grid:
    suffix = path.suffix.lower()
    if suffix in RAW_SUFFIXES or (suffix == ".hgt" and not _SRTM_NAME.match(path.name)):
        grid = raw.read_raw(path, options)
        grid.unit_m = 1.0 if suffix == ".hgt" else None
        return grid
    if options.byte_order:
        raise InputError(f"it states its own byte order: leave out {spelt('byte_order')}")
    if suffix in IMAGE_SUFFIXES:
        with contextlib.suppress(images.NeedsGdal):
            return images.read_image(path, options.encoding)
    return raw.read_npy(path) if suffix == ".npy" else geo.read_geo(path, options)


def _settle(name: str, grid: Grid, options: Options) -> Survey:
    if options.shape not in (None, grid.values.shape):
        raise InputError(f"its shape is {grid.values.shape}: leave out {spelt('shape')}")
    if options.encoding not in (None, grid.encoding):
        raise InputError(f"it holds numbers, not colours: leave out {spelt('encoding')}")
    empty = voids.find(grid, options)
    void_count = int(np.count_nonzero(empty))
    if void_count == empty.size:
        raise InputError("every sample is a void")
    values, empty, steps_m = _north_up(grid.values, empty, _steps_m(grid, options))
    raster = Raster(voids.filled(values, empty) if void_count else values)
    ends = float(raster.samples.min()), float(raster.samples.max())
    unit_m, base_m = _units(grid, options)
    levels = _levels(grid.values.dtype)
    is_stepped = values.dtype.kind == "u" and levels is not None
    is_scaled = options.height_range or options.height_unit or grid.unit_m
    is_picture = is_stepped or (values.dtype.kind == "f" and -1 <= ends[0] < ends[1] <= 1)
    survey = Survey(
        name=name,
        kind=grid.kind,
        raster=raster,
        steps_m=steps_m,
        unit_m=unit_m,
        base_m=base_m,
        ends=ends,
        unscaled=levels if is_picture and not is_scaled else None,
        is_stepped=is_stepped,
        voids=empty if void_count else None,
        void_count=void_count,
        latitude=grid.latitude,
        remarks=tuple(grid.remarks),
    )
    sizes_m = *survey.heights_m, *(abs(steps_m) @ values.shape[::-1])
    if max(map(abs, sizes_m)) > limits.MAX_COORDINATE_M / 2:
        raise InputError(
            f"it would be {max(map(abs, sizes_m)):.3g} m across or high:"
            f" check {spelt('cell_size')} and {spelt('height_unit')}"
        )
    return survey


def _steps_m(grid: Grid, options: Options) -> NDArray[np.float64]:
    if grid.steps_m is None:
        if not options.cell_size:
            grid.remarks.append(f"cell size assumed, so set {spelt('cell_size')}")
        east, north = options.cell_size or (grid.usual_cell_m, grid.usual_cell_m)
        return np.diag([east, -north])
    steps_m, sides_m = grid.steps_m, np.hypot(*grid.steps_m)
    if options.cell_size:
        stated_m = options.cell_size[::-1] if _is_transposed(steps_m) else options.cell_size
        return np.asarray(steps_m / sides_m * stated_m)
    least, most = limits.HEIGHTMAP_CELLS_M
    if not least <= sides_m.min() <= sides_m.max() <= most:
        raise InputError(
            f"its header gives cells of {sides_m[0]:g} x {sides_m[1]:g} m: set {spelt('cell_size')}"
        )
    return steps_m


def _is_transposed(steps_m: NDArray[np.float64]) -> bool:
    return bool(abs(steps_m[0, 1] * steps_m[1, 0]) > abs(steps_m[0, 0] * steps_m[1, 1]))


def _north_up(
    values: NDArray[np.generic], empty: Mask, steps_m: NDArray[np.float64]
) -> tuple[NDArray[np.generic], Mask, NDArray[np.float64]]:
    if _is_transposed(steps_m):
        values, empty, steps_m = values.T, empty.T, steps_m[:, ::-1]
    across, down = (1 if forward else -1 for forward in (steps_m[0, 0] > 0, steps_m[1, 1] < 0))
    return values[::down, ::across], empty[::down, ::across], steps_m * (across, down) + 0.0


def _levels(kind: np.dtype[np.generic]) -> tuple[float, float] | None:
    """The two values that a `height_range` maps."""
    if kind.kind in "fb":
        return 0.0, 1.0
    return (np.iinfo(kind.name).min, np.iinfo(kind.name).max) if kind.itemsize <= 2 else None


def _units(grid: Grid, options: Options) -> tuple[float, float]:
    """The metres in one unit, and the height of 0."""
    if options.height_range:
        levels = _levels(grid.values.dtype)
        if grid.encoding != "grey" or levels is None:
            raise InputError(f"{grid.kind} has no range to map: use {spelt('height_unit')} instead")
        (lo, hi), (first, last) = options.height_range, levels
        return (hi - lo) / (last - first), lo - first * (hi - lo) / (last - first)
    factor = options.height_unit or 1.0
    return (grid.unit_m or 1.0) * factor, grid.base_m * factor
