"""Read heightmaps from arrays, .npy files and headerless raw files."""

import math
import reprlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.base.errors import InputError
from outcrop.heightmaps.options import ARRAY_CELL_M, IMAGE_CELL_M, HeightmapOptions, option
from outcrop.heightmaps.source_grid import SourceGrid, check_size, sample_rows

_TYPES = {".r16": "<u2", ".raw": "<u2", ".r32": "<f4", ".hgt": ">i2"}

# Terrain read with the wrong byte order or width is at least this many times rougher.
_ROUGHNESS_RATIO = 4
_TEST_SAMPLES = 1 << 18  # How many samples those tests use.


def from_array(source: object) -> SourceGrid:
    try:
        values = np.asarray(source)
    except ValueError:
        values = np.array(None)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"path must be a path or an array of numbers, not {reprlib.repr(source)}")
    if not values.size or 2 not in (values.ndim, values.squeeze().ndim):
        raise InputError(f"path must be a path or an array of (rows, columns), not {values.shape}")
    values = values if values.ndim == 2 else values.squeeze()
    check_size(*values.shape)
    voids = np.ma.getmaskarray(source).squeeze() if isinstance(source, np.ma.MaskedArray) else None
    return SourceGrid(values.dtype.name, values, ARRAY_CELL_M, voids=voids)


def read_npy(path: Path) -> SourceGrid:
    try:
        return from_array(np.lib.format.open_memmap(path, "r"))
    except InputError:
        raise
    except (ValueError, TypeError, EOFError) as error:
        raise InputError("it is not a valid .npy file of real numbers") from error


def read_raw(path: Path, options: HeightmapOptions) -> SourceGrid:
    dtype, size = np.dtype(_TYPES[path.suffix.lower()]), path.stat().st_size
    rows, columns = _shape(size, dtype.itemsize, options)
    check_size(rows, columns)
    data, notes, voids = np.zeros((rows, columns), dtype), [], None
    with path.open("rb") as file:
        file.readinto(data.view(np.uint8).data)
    if size < data.nbytes:
        voids = np.zeros((rows, columns), bool)
        voids[-1, -1] = True
        notes.append(f"its {size:,} bytes are one short, so the last sample is a void")
    if options.byte_order:
        data = data.view(dtype.newbyteorder("<" if options.byte_order == "little" else ">"))
    elif _is_swapped(data):
        data = data.view(dtype.newbyteorder())
        order = "little" if data.dtype.str[0] == "<" else "big"
        notes.append(f"{order}-endian detected, else set {option('byte_order')}")
    if not options.shape:
        _check_is_square(data, size)
    return SourceGrid(f"raw {data.dtype.name}", data, IMAGE_CELL_M, voids=voids, notes=notes)


def _shape(size: int, width: int, options: HeightmapOptions) -> tuple[int, int]:
    side = math.isqrt(size // width)
    if options.shape is None and side * side * width != size:
        is_byte_short = (side + 1) ** 2 * width == size + 1
        hint = f"one byte short of {side + 1} x {side + 1}" if is_byte_short else "not square"
        raise InputError(
            f"it has {size:,} bytes, and at {width} bytes a sample it is {hint}:"
            f" give its rows and columns as {option('shape')}"
        )
    rows, columns = options.shape or (side, side)
    if rows * columns * width not in (size, size + 1):
        raise InputError(
            f"it has {size:,} bytes, and {rows} rows of {columns} need"
            f" {rows * columns * width:,}: check {option('shape')}"
        )
    return rows, columns


def _is_swapped(data: NDArray[Any]) -> bool:
    subset = sample_rows(data, max(1, _TEST_SAMPLES // data.shape[1]))
    bytes_ = subset.view(np.uint8).reshape(-1, subset.itemsize)
    if subset.itemsize == 2 and not np.ptp(bytes_, axis=0).all():
        return False  # With one byte constant, both orders give the same shape.
    swapped = subset.view(subset.dtype.newbyteorder())
    as_read, as_swapped = (_roughness(rows[:, 1:], rows[:, :-1]) for rows in (subset, swapped))
    return as_swapped * _ROUGHNESS_RATIO < as_read


def _check_is_square(data: NDArray[Any], size: int) -> None:
    """Detect a wider grid with a square's size, such as 2,048 x 512, by comparing adjacent rows."""
    side = len(data)
    flat = data.ravel()[data.size // 3 :][: _TEST_SAMPLES + 8 * side]
    widths = [w for w in range(side, 4 * side + 1) if data.size % w == 0 and 4 * w < len(flat)]
    roughness = {width: _roughness(flat[width:], flat[:-width]) for width in widths}
    best = min(roughness, key=roughness.__getitem__, default=side)
    if best != side and 0 < roughness[best] * _ROUGHNESS_RATIO < roughness[side]:
        raise InputError(
            f"its {size:,} bytes would make a square, but it looks like {data.size // best} rows"
            f" of {best}: give its rows and columns as {option('shape')}"
        )


def _roughness(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Return the mean absolute difference, without the largest tenth, which may be voids."""
    with np.errstate(all="ignore"):
        differences = np.nan_to_num(abs(a.astype(float) - b), nan=1e38, posinf=1e38).ravel()
    steps = np.sort(differences[differences > 0])
    return float(steps[: len(steps) - len(steps) // 10].sum() / len(differences))
