"""Read GeoTIFF, SRTM and ESRI ASCII grids with rasterio (GDAL), which the `geo` extra installs."""

import codecs
import contextlib
import itertools
import math
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from outcrop.base.errors import InputError, OutcropError
from outcrop.heightmaps import image_files
from outcrop.heightmaps.options import DEM_CELL_M, HeightmapOptions, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid, check_size

# Allow only the driver for the suffix: some others follow references to other files.
_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".hgt": "SRTMHGT", ".asc": "AAIGrid", ".png": "PNG"}
_HEADER_LINE = re.compile(r"\s*($|ncols|nrows|[xy]ll|cellsize|d[xy]|nodata|byteorder)", re.I)
_CACHE_BYTES = 64 << 20  # Each block is read once, so a larger GDAL cache only wastes memory.

_FOOT_M, _SURVEY_FOOT_M = 0.3048, 1200 / 3937
_UNITS_M = {
    **dict.fromkeys(["m", "metre", "metres", "meter", "meters"], 1.0),
    **dict.fromkeys(["ft", "foot", "feet", "international foot"], _FOOT_M),
    **dict.fromkeys(["us survey foot", "us-ft", "ftus", "foot_us"], _SURVEY_FOOT_M),
    **dict.fromkeys(["cm", "centimetre", "centimeter"], 0.01),
    **dict.fromkeys(["km", "kilometre", "kilometer"], 1000.0),
}


def read_geo(path: Path, options: HeightmapOptions) -> SourceGrid:
    try:
        import rasterio
        from rasterio.errors import NotGeoreferencedWarning, RasterioError
    except ImportError as error:
        raise OutcropError(
            f'{path.name} needs the geo extra. Run pip install ".[geo]" in Outcrop\'s folder.'
        ) from error
    driver = _DRIVERS[path.suffix.lower()]
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, AAIGRID_DATATYPE="Float32"),
            _without_bom(path) as readable,
            rasterio.open(readable, driver=driver) as dataset,
        ):
            check_size(dataset.height, dataset.width)
            if driver == "AAIGrid":
                _check_value_count(path, dataset.height, dataset.width)
            grid = _read_samples(dataset, options)
            _georeference(grid, dataset, options)
    except RasterioError as error:
        cause = " ".join(str(error.__cause__ or error).replace(str(path), path.name).split())
        raise InputError(f"it is not a valid {path.suffix} file ({cause.rstrip('.')})") from error
    return grid


@contextlib.contextmanager
def _without_bom(path: Path) -> Iterator[Path]:
    """Give GDAL a copy without the byte order mark, since it rejects text grids that have one."""
    with path.open("rb") as file, tempfile.TemporaryDirectory() as folder:
        if file.read(3) == codecs.BOM_UTF8:
            if path.with_suffix(".prj").is_file():
                shutil.copy(path.with_suffix(".prj"), folder)
            with (path := Path(folder, path.name)).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        yield path


def _check_value_count(path: Path, rows: int, columns: int) -> None:
    """GDAL would skew a text grid with too many values, and read a missing last value as 0."""
    count = 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in itertools.dropwhile(_HEADER_LINE.match, lines):
            is_text = np.frombuffer(f" {line}".encode(), np.uint8) > ord(" ")
            count += int(np.count_nonzero(is_text[1:] > is_text[:-1]))
    if count != rows * columns:
        raise InputError(
            f"its header declares {rows:,} rows of {columns:,}, but it has {count:,} values"
            " separated by spaces"
        )


def _read_samples(dataset: Any, options: HeightmapOptions) -> SourceGrid:
    kind = dataset.dtypes[0]
    if kind.startswith("complex"):
        raise InputError("it holds complex numbers, not heights")
    in_colour = dataset.count in (3, 4) and kind in ("uint8", "uint16")
    if in_colour or options.encoding not in (None, "grey"):
        bands = [dataset.read(band) for band in ((1, 2, 3) if in_colour else (1,))]
        return image_files.decode(bands, _read_voids(dataset), options.encoding)
    values = dataset.read(1, out_dtype="float32" if kind == "float64" else kind)
    if dataset.driver == "AAIGrid" and dataset.nodata is not None:
        voids: Mask | None = values == dataset.nodata  # GDAL's mask would parse the text again.
    else:
        voids = _read_voids(dataset)
    grid = SourceGrid(kind, values, DEM_CELL_M, voids=voids)
    if (dataset.scales[0], dataset.offsets[0]) != (1, 0):
        grid.unit_m, grid.base_m = dataset.scales[0], dataset.offsets[0]
        if not (grid.unit_m and math.isfinite(grid.unit_m + grid.base_m)):
            raise InputError(f"its scale is {grid.unit_m} and its offset {grid.base_m}")
    if dataset.count > 1:
        grid.notes.append(f"the first of {dataset.count} bands")
    return grid


def _read_voids(dataset: Any) -> Mask | None:
    if [flag.name for flag in dataset.mask_flag_enums[0]] == ["all_valid"]:
        return None
    valid = dataset.dataset_mask() if dataset.count == 3 else dataset.read_masks(1)
    return np.asarray(valid == 0)


def _georeference(grid: SourceGrid, dataset: Any, options: HeightmapOptions) -> None:
    """Set the grid's cell steps in metres, and the unit of its heights."""
    from outcrop.heightmaps import projection

    unit_m = _UNITS_M.get((dataset.units[0] or "").strip().lower())
    if not dataset.transform.is_identity:
        reference = projection.locate(dataset.crs, dataset.transform, dataset.height, dataset.width)
        grid.steps_m, grid.latitude = reference.steps_m, reference.latitude
        if reference.note and not options.cell_size:
            grid.notes.append(reference.note)
        is_stated = unit_m or grid.unit_m or options.height_unit or options.height_range
        if not is_stated and math.isclose(reference.unit_m, _FOOT_M, rel_tol=1e-3):
            unit_m = reference.unit_m
            grid.notes.append(f"heights assumed in feet, else set {option('height_unit')}")
        unit_m = unit_m or 1.0
    if unit_m:
        grid.unit_m, grid.base_m = (grid.unit_m or 1) * unit_m, grid.base_m * unit_m
