"""Measure the time and peak memory needed to open a large heightmap in each format.

    python benchmarks/heightmaps.py [--side 8192] [NAME ...]

Each file is opened by `outcrop bench` in its own process, so the time runs from Python's start to
the first full view, with the kernels already compiled. Needs the geo extra, and Unix.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

NAMES = "float.tif", "voids.tif", "grey.png", "terrarium.png", "raw.r16", "double.npy", "text.asc"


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


def measure(path: Path) -> tuple[float, float]:
    """Return the seconds taken and the peak resident memory in GB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "outcrop_viewer", "bench", str(path)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{path.name} did not open")
    return time.perf_counter() - start, usage.ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--side", type=int, default=8192)
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            # Write in another process, since a child inherits its parent's peak memory figure.
            writer = multiprocessing.Process(
                target=write, args=(Path(folder, name), arguments.side)
            )
            writer.start()
            writer.join()
            seconds, gigabytes = measure(Path(folder, name))
            print(f"{name:14} {seconds:5.1f} s {gigabytes:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
