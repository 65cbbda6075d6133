"""Measure the time and peak memory needed to open large heightmaps.

    python benchmarks/heightmaps.py [--side 8192] [NAME ...]   Each format, in memory
    python benchmarks/heightmaps.py --paged [--side 40000]     A GeoTIFF that is read in pages
    python benchmarks/heightmaps.py --tiles                    How the cost of a mosaic grows

Each file is opened by `outcrop bench` in its own process, so the time runs from Python's start to
the first full view, with the kernels already compiled. `--tiles` measures only the reading.
`--paged` needs 3 GB of temporary space. All need the geo extra, and Unix.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window

NAMES = "float.tif", "voids.tif", "grey.png", "terrarium.png", "raw.r16", "double.npy", "text.asc"
MAX_GROWTH = 12  # For ten times the tiles.
PAGED_LIMITS = 10, 2  # Seconds and GB, for a file that has overviews.


def write(path: Path, side: int) -> None:
    along = np.linspace(0, 60, side, dtype=np.float32)
    heights = 900 + 400 * np.sin(along)[:, None] * np.cos(0.7 * along)
    heights += np.random.default_rng(0).random(heights.shape, np.float32)
    levels = (heights * 40).astype("<u2")
    if path.stem == "voids":
        heights[(heights < 900) | (levels % 50 == 0)] = -9999  # Half the map, plus single samples.
    if path.suffix in (".tif", ".asc"):
        place = {"crs": "EPSG:32611", "transform": rasterio.Affine(5, 0, 5e5, 0, -5, 4e6)}
        packing = {"tiled": True, "compress": "deflate", "zlevel": 1}
        packing = packing if path.suffix == ".tif" else {"decimal_precision": 2}
        shape = {"width": side, "height": side, "count": 1, "dtype": "float32", "nodata": -9999}
        with rasterio.open(path, "w", **shape, **place, **packing) as out:
            out.write(heights, 1)
    elif path.stem == "terrarium":
        codes = ((heights + 32768) * 256).astype(">u4").view(np.uint8).reshape(side, side, 4)
        Image.fromarray(codes[..., 1:]).save(path, compress_level=1)
    elif path.suffix == ".png":
        Image.fromarray(levels).save(path, compress_level=1)
    elif path.suffix == ".npy":
        np.save(path, heights.astype(np.float64))
    else:
        levels.tofile(path)


def terrain(top: int, left: int, rows: int, columns: int) -> np.ndarray:
    """Return a window of endless ridges with detail at every scale, rounded to 1/8 m."""
    y, x = np.arange(top, top + rows), np.arange(left, left + columns)
    heights = np.full((rows, columns), 2400, np.float32)
    for octave in range(7):
        length = 1900 / 2.7**octave
        across, down = np.sin(x / length + octave), np.cos(y / length * 0.83 + 2 * octave)
        heights -= abs(np.add.outer(down.astype("f4"), across.astype("f4"))) * (length / 3)
    return (heights * 8).round() / 8


def write_terrain(path: Path, top: int, left: int, side: int) -> None:
    corner = rasterio.Affine(2, 0, 4.6e5 + 2 * left, 0, -2, 4e6 - 2 * top)
    packing = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "IF_SAFER"}
    with rasterio.open(
        path, "w", "GTiff", side, side, 1, "EPSG:32611", corner, "float32", predictor=3, **packing
    ) as out:
        for row in range(0, side, 256):
            for column in range(0, side, 2048):
                rows, columns = min(256, side - row), min(2048, side - column)
                heights = terrain(top + row, left + column, rows, columns)
                out.write(heights, 1, window=Window(column, row, columns, rows))


def add_overviews(path: Path) -> None:
    with rasterio.Env(GDAL_CACHEMAX=1 << 30, ZLEVEL_OVERVIEW=1), rasterio.open(path, "r+") as file:
        file.build_overviews([2**level for level in range(1, 9)], Resampling.average)


def in_child(function: Callable[..., object], *arguments: object) -> object:
    """Work in another process, since a child inherits its parent's peak memory figure."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(name: str, path: Path) -> tuple[float, float]:
    """Print and return the seconds taken and the peak resident memory in GB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "outcrop_viewer", "bench", str(path)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{path.name} did not open")
    seconds, cpu_s = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"{name:28} {seconds:5.1f} s ({cpu_s:5.1f} s of CPU) {gigabytes:5.2f} GB", flush=True)
    return seconds, gigabytes


def measure_paged(path: Path, side: int) -> None:
    from outcrop.heightmaps.overviews import FOLDER

    in_child(write_terrain, path, 0, 0, side)
    cached = set(FOLDER.glob("*"))
    measure("no overviews, first time", path)
    measure("no overviews, again", path)
    for file in set(FOLDER.glob("*")) - cached:
        file.unlink()
    in_child(add_overviews, path)
    if (np.array(measure("with overviews", path)) > PAGED_LIMITS).any():
        sys.exit("the limits are {} s and {} GB".format(*PAGED_LIMITS))


def read_mosaic(folder: Path) -> tuple[float, float]:
    """Return the least CPU time of three reads, and the peak MB of Python objects and arrays."""
    import outcrop as oc

    seconds = []
    for _ in range(3):
        start = time.process_time()
        oc.heightmap(folder)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    oc.heightmap(folder)
    return min(seconds), tracemalloc.get_traced_memory()[1] / 1e6


def measure_tiles(folder: Path, side: int = 128, across: int = 20) -> None:
    costs, written = [], 0
    for count in 40, 400, 4000:
        for i in range(written, count):
            write_terrain(folder / f"{i}.tif", i // across * side, i % across * side, side)
        written = count
        costs.append(in_child(read_mosaic, folder))
        print("{:5} tiles {:6.2f} s of CPU {:7.1f} MB".format(count, *costs[-1]), flush=True)
    growth = np.divide(costs[1:], costs[:-1]).max(axis=0)
    print("ten times the tiles: {:.1f} times the time, {:.1f} times the memory".format(*growth))
    if growth.max() > MAX_GROWTH:
        sys.exit(f"the limit is {MAX_GROWTH} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--side", type=int)
    parser.add_argument("--paged", action="store_true")
    parser.add_argument("--tiles", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.paged:
            measure_paged(Path(folder, "large.tif"), arguments.side or 40_000)
        elif arguments.tiles:
            measure_tiles(Path(folder))
        else:
            for name in arguments.names:
                in_child(write, Path(folder, name), arguments.side or 8192)
                measure(name, Path(folder, name))
                Path(folder, name).unlink()


if __name__ == "__main__":
    main()
