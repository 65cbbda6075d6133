"""`heightmap`: an elevation model as a field that gives the terrain height at each x and y.

Beyond its edge the map is mirrored and blends to a constant height. This continues the terrain
without a cliff, a crease, or the streaks that clamping to the edge would give.
"""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from outcrop.base import limits
from outcrop.field import recording
from outcrop.field.functions import clamp, maximum, mix, smoothstep, sqrt
from outcrop.field.graph import CELL_SIZE, Field, X, Y, as_field, walk
from outcrop.field.ops import arithmetic
from outcrop.field.ops.paged_raster import PAGED_RASTER
from outcrop.field.ops.raster import RASTER
from outcrop.heightmaps import elevation_model
from outcrop.heightmaps.elevation_model import ElevationModel
from outcrop.heightmaps.options import HeightmapKeywords, HeightmapOptions, option

_LOG = logging.getLogger("outcrop.heightmaps")

_BLEND_FRACTION = 0.15  # The default blend width is this much of the shorter side,
_BLEND_PER_DROP = 4  # or this many times the largest drop from the border, if greater.
_COAST_FRACTION = 0.05  # With this much of the border at exactly 0, the sea continues beyond.


class Heightmap(Field):
    """A height field that also describes the map it was read from."""

    __slots__ = ("beyond", "blend", "dem")
    dem: ElevationModel
    beyond: float  # The height far outside the map.
    blend: float  # The distance in metres over which the terrain blends to it.

    def __init__(self, dem: ElevationModel, beyond: float | None, blend: float | None) -> None:
        samples = dem.raster.samples
        border = np.concatenate([*samples[[0, -1]], *samples[:, [0, -1]].T], dtype=np.float64)
        border_m = border * dem.unit_m + dem.base_m
        if beyond is None:
            is_coast = not dem.unscaled_range and (border_m == 0).mean() > _COAST_FRACTION
            beyond = 0.0 if is_coast else float(np.median(border_m))
        object.__setattr__(self, "dem", dem)
        if blend is None:
            drop_m = abs(border_m - beyond).max()
            blend = max(_BLEND_FRACTION * min(self.size), _BLEND_PER_DROP * drop_m)
        object.__setattr__(self, "beyond", beyond)
        object.__setattr__(self, "blend", float(blend))
        field = _build_field(dem, beyond, self.blend)
        super().__init__(field.operation, *field.operands)

    @property
    def shape(self) -> tuple[int, int]:
        return self.dem.shape

    @property
    def cell_size(self) -> tuple[float, float]:
        """The sample spacing in metres, east and north."""
        return self.dem.cell_size

    @property
    def size(self) -> tuple[float, float]:
        """The distance in metres from the first sample to the last, east and north."""
        (rows, columns), (east, north) = self.shape, self.cell_size
        return (columns - 1) * east, (rows - 1) * north

    @property
    def lowest(self) -> float:
        return self.dem.heights_m[0]

    @property
    def highest(self) -> float:
        return self.dem.heights_m[1]

    @property
    def voids(self) -> int:
        """The number of nodata samples that were filled."""
        return self.dem.void_count

    def __reduce__(self) -> tuple[Any, ...]:
        return Heightmap, (self.dem, self.beyond, self.blend)

    def __repr__(self) -> str:
        return f"<{self.dem}>"


def heightmap(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | ArrayLike,
    *,
    beyond: float | None = None,
    blend: float | None = None,
    **options: Unpack[HeightmapKeywords],
) -> Heightmap:
    """Return a field that interpolates a file's or array's heights, centred on x = y = 0, north up.

    `path` may also be a folder, an archive or a list of adjacent georeferenced tiles.
    The options supply what the file does not state, or override it:

    cell_size     Metres between samples: one number, or (east, north).
    height_range  The heights of an integer type's minimum and maximum; of 0 and 1 for floats.
    height_unit   A factor on the heights, such as 0.3048 for feet.
    encoding      An image's encoding: "grey", "terrain-rgb", "terrarium" or "gsi".
    shape         A raw file's (rows, columns).
    byte_order    A raw file's byte order: "little" or "big".
    nodata        The value that marks a void. NaN turns off the detection of undeclared voids.
    dtype         A raw file's sample type, such as "float32".
    layer         Which grid to read: a band's number, a variable, a channel or part of a file name.
    smooth        Whether to remove terraces, moving no height by more than half a step.

    Outside the map, the terrain blends to the height `beyond` over `blend` metres.
    """
    checked = HeightmapOptions.checked(**options)
    beyond = None if beyond is None else limits.coordinate("beyond", beyond)
    blend = None if blend is None else limits.positive("blend", blend)
    paths = path if isinstance(path, list | tuple) else [path]
    if paths and isinstance(paths[0], str | os.PathLike):
        dem = read_files([limits.path("path", each) for each in paths], checked)
        as_metres = f"values taken as metres, so set {option('height_range')}"
        log_summary(dem, *[as_metres] * bool(dem.unscaled_range))
    elif (dem := elevation_model.from_array(path, checked)).void_count:
        log_summary(dem)
    return Heightmap(dem, beyond, blend)


def read_files(paths: Sequence[Path], options: HeightmapOptions) -> ElevationModel:
    """Read a map, and record each of its files as an input of the world."""
    given = dict.fromkeys(recording.input_file(path) for path in paths)
    dem = elevation_model.from_files(tuple(given), options)
    for file in dem.files:
        if file not in given:
            recording.input_file(file)
    return dem


def maps_in(field: Field) -> list[ElevationModel]:
    """List the maps that a field samples."""
    return [s for node in walk(field) for s in node.settings if isinstance(s, ElevationModel)]


def log_summary(dem: ElevationModel, *notes: str) -> None:
    """Log at warning level, the lowest that Python prints when logging is not configured."""
    _LOG.warning("%s", "; ".join([str(dem), *notes]))


def _build_field(dem: ElevationModel, beyond: float, blend: float) -> Field:
    stored, coordinates, outside_m = dem.pages or dem, [], []
    counts, cells_m = stored.shape[::-1], np.hypot(*stored.steps_m).tolist()
    axes = zip(np.linalg.inv(stored.steps_m).tolist(), counts, cells_m, strict=True)
    for (per_east, per_north), count, cell_m in axes:
        offset = (X * per_east if per_east else as_field(0)) + (Y * per_north if per_north else 0)
        coordinates.append(_mirrored(offset + (count - 1) / 2, count))
        outside_m.append(maximum(abs(offset) - (count - 1) / 2, 0) * cell_m)
    settings = stored.raster, dem  # Keeps `dem` in the cache.
    if dem.pages:
        inside = [clamp(c, -1, count) for c, count in zip(coordinates, counts, strict=True)]
        samples = Field(PAGED_RASTER, *inside, CELL_SIZE / min(cells_m), settings=settings)
    else:
        samples = Field(RASTER, *coordinates, settings=settings)
    heights = samples * dem.unit_m + dem.base_m
    return mix(heights, beyond, smoothstep(0, blend, sqrt(outside_m[0] ** 2 + outside_m[1] ** 2)))


def _mirrored(coordinate: Field, count: int) -> Field:
    """Reflect a coordinate beyond the first and last samples, with a parabolic turn at each."""
    coordinate = Field(arithmetic.SMOOTH_MINIMUM, coordinate, 2 * count - coordinate, 2)
    return -Field(arithmetic.SMOOTH_MINIMUM, -coordinate, coordinate + 2, 2)
