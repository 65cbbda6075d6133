"""Small heightmap files, and the means to compare a field with its samples."""

import warnings

import numpy as np
import rasterio
from rasterio.transform import Affine

UTM = {"crs": "EPSG:32611", "transform": Affine(30, 0, 500_000, 0, -30, 4_000_000)}


def hills(rows=24, columns=40, base=1700, relief=60):
    """Smooth heights that differ from all of their flips and rotations."""
    south, east = np.mgrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j]
    waves = np.sin(7 * east + 3 * south) * np.cos(5 * south + 1) + east - south / 2
    return base + relief * (waves - waves.min()) / np.ptp(waves)


def points_of(field):
    rows, columns = field.shape
    x = (np.arange(columns) - (columns - 1) / 2) * field.cell_size[0]
    y = ((rows - 1) / 2 - np.arange(rows)) * field.cell_size[1]
    return np.stack(np.broadcast_arrays(x, y[:, None], 0.0), axis=-1)


def samples_of(field):
    """Evaluate a field at its samples, with the northern row first."""
    return field(points_of(field))


def assert_heights(field, heights, within=1e-3):
    assert field.shape == np.shape(heights)
    np.testing.assert_allclose(samples_of(field), heights, rtol=0, atol=within)


def write_tiles(folder, heights, side, suffix=".tif", overlap=0, **profile):
    """Cut a map into tiles, whose names are not in the order of their places."""
    folder.mkdir(exist_ok=True)
    paths = []
    for top in range(0, len(heights) - overlap, side):
        for left in range(0, heights.shape[1] - overlap, side):
            tile = heights[top : top + side + overlap, left : left + side + overlap]
            place = UTM | {"transform": UTM["transform"] @ Affine.translation(left, top)}
            path = folder / f"{left % 7}_{top}_{left}{suffix}"
            paths.append(write_raster(path, tile, **place, **profile))
    return paths


def write_raster(path, values, driver="GTiff", metadata=None, **profile):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", driver, width, height, count, dtype=bands.dtype, **profile) as out,
    ):
        out.write(bands)
        for name, value in (metadata or {}).items():
            setattr(out, name, value)
    return path


def write_asc(path, values, cell=3, corner=(559705, 4380220), nodata=-9999):
    header = f"ncols {values.shape[1]}\nnrows {len(values)}\nxllcorner {corner[0]}\n"
    header += f"yllcorner {corner[1]}\ncellsize {cell}\nNODATA_value {nodata}"
    np.savetxt(path, values, "%.3f", header=header, comments="")
    return path
