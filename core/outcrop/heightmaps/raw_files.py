"""Read heightmaps from arrays, .npy files and headerless raw files."""

import math
import reprlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from outcrop.base.errors import InputError
from outcrop.heightmaps.options import ARRAY_CELL_M, IMAGE_CELL_M, HeightmapOptions, option
from outcrop.heightmaps.source_grid import SourceGrid, check_size, fits_in_memory, sample_rows

TYPES = {".r16": "<u2", ".raw": "<u2", ".r32": "<f4", ".hgt": ">i2"}

# Terrain read with the wrong byte order or width is at least this many times rougher.
_ROUGHNESS_RATIO = 4
_CLIFF_RATIO = 8  # A step of more than this many mean steps is a cliff.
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
    suffix, size = path.suffix.lower(), path.stat().st_size
    usual = TYPES.get(suffix, "<")
    dtype, order = np.dtype(options.dtype or usual), _stated_order(options)
    dtype = dtype.newbyteorder(order or ("<" if usual[0] == "<" else ">"))
    rows, columns = _shape(size, dtype.itemsize, options)
    check_size(rows, columns)
    notes, voids = [], None
    if size < rows * columns * dtype.itemsize or fits_in_memory(rows, columns):
        data = np.zeros((rows, columns), dtype)
        with path.open("rb") as file:
            file.readinto(data.view(np.uint8).data)
    else:
        data = np.memmap(path, dtype, "r", shape=(rows, columns))
    if size < data.nbytes:
        voids = np.zeros((rows, columns), bool)
        voids[-1, -1] = True
        notes.append(f"its {size:,} bytes are one short, so the last sample is a void")
    if not order and dtype.itemsize > 1 and _is_swapped(data):
        data = data.view(dtype.newbyteorder())
        detected = "little" if data.dtype.str[0] == "<" else "big"
        notes.append(f"{detected}-endian detected, else set {option('byte_order')}")
    if not (options.dtype or options.height_range) and dtype.kind == "u" and _is_signed(data):
        data = data.view(data.dtype.str.replace("u", "i"))
        notes.append(f"int16 detected, else set {option('dtype')}")
    if not options.dtype and dtype.itemsize == 2:
        _check_sample_width(data)
    if not options.shape:
        _check_is_square(data, size)
    grid = SourceGrid(f"raw {data.dtype.name}", data, IMAGE_CELL_M, voids=voids, notes=notes)
    grid.unit_m = 1.0 if suffix == ".hgt" else None
    return grid


def _stated_order(options: HeightmapOptions) -> Literal["<", ">"] | None:
    stated = options.byte_order or (options.dtype or "")[:1]
    return "<" if stated in ("little", "<") else ">" if stated in ("big", ">") else None


def _shape(size: int, width: int, options: HeightmapOptions) -> tuple[int, int]:
    side = math.isqrt(size // width)
    if options.shape is None and side * side * width != size:
        is_byte_short = (side + 1) ** 2 * width == size + 1
        hint = f"one byte short of {side + 1} x {side + 1}" if is_byte_short else "not square"
        raise InputError(
            f"it has {size:,} bytes, and at {width} bytes a sample it is {hint}:"
            f" give its rows and columns as {option('shape')}, or its type as {option('dtype')}"
        )
    rows, columns = options.shape or (side, side)
    if rows * columns * width not in (size, size + 1):
        raise InputError(
            f"it has {size:,} bytes, and {rows} rows of {columns} need"
            f" {rows * columns * width:,}: check {option('shape')} and {option('dtype')}"
        )
    return rows, columns


def _is_signed(data: NDArray[Any]) -> bool:
    """Read as uint16, heights on both sides of 0 fill both ends of the range and not its middle."""
    levels = np.unique(sample_rows(data, max(1, _TEST_SAMPLES // data.shape[1])))
    low, high = (levels < 2**14).sum(), (levels >= 3 * 2**14).sum()
    crosses_zero = levels[0] < 2**8 and levels[-1] >= 2**16 - 2**8
    if not (crosses_zero and min(low, high) > 2 and low + high == len(levels)):
        return False
    # So do unsigned levels with a sheer cliff, but read as int16 they still have a cliff at 0.
    signed, across, others = data.view(data.dtype.str.replace("u", "i")), [], []
    for grid in signed, signed.T:
        rows = sample_rows(grid, max(1, _TEST_SAMPLES // grid.shape[1])).astype(np.int32)
        steps, is_across = abs(np.diff(rows)), np.diff(rows < 0)
        across.append(steps[is_across])
        others.append(steps[~is_across & (steps > 0)])
    at_zero, elsewhere = np.concatenate(across), np.concatenate(others)
    if not (at_zero.size and elsewhere.size):
        return False
    return bool(np.median(at_zero) <= _CLIFF_RATIO * elsewhere.mean())


def _is_swapped(data: NDArray[Any]) -> bool:
    subset = sample_rows(data, max(1, _TEST_SAMPLES // data.shape[1]))
    bytes_ = subset.view(np.uint8).reshape(-1, subset.itemsize)
    if subset.itemsize == 2 and not np.ptp(bytes_, axis=0).all():
        return False  # With one byte constant, both orders give the same shape.
    swapped = subset.view(subset.dtype.newbyteorder())
    as_read, as_swapped = (_roughness(rows[:, 1:], rows[:, :-1]) for rows in (subset, swapped))
    return as_swapped * _ROUGHNESS_RATIO < as_read


def _check_sample_width(data: NDArray[Any]) -> None:
    """Detect 32-bit or 64-bit samples, whose top 16 bits resemble only each other."""
    rows = sample_rows(data, max(1, _TEST_SAMPLES // data.shape[1]))
    top, as_read = rows[:, 3::4], _roughness(rows[:, 1:], rows[:, :-1])
    is_noise = top.shape[1] > 4 and as_read > 2**11
    if is_noise and _roughness(top[:, 1:], top[:, :-1]) * _ROUGHNESS_RATIO**2 < as_read:
        raise InputError(f"its samples look wider than 16 bits: set {option('dtype')}")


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
            f" of {best}: give its rows and columns as {option('shape')},"
            f" or its type as {option('dtype')}"
        )


def _roughness(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Return the mean absolute difference, without the largest tenth, which may be voids."""
    with np.errstate(all="ignore"):
        differences = np.nan_to_num(abs(a.astype(float) - b), nan=1e38, posinf=1e38).ravel()
    steps = np.sort(differences[differences > 0])
    return float(steps[: len(steps) - len(steps) // 10].sum() / len(differences))
