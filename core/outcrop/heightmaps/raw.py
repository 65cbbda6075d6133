"""Read arrays, .npy files, and raw files that hold nothing but samples."""

import math
import reprlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.base.errors import InputError
from outcrop.heightmaps.grid import ARRAY_CELL_M, PICTURE_CELL_M, Grid, check_size, thinned
from outcrop.heightmaps.options import Options, spelt

_TYPES = {".r16": "<u2", ".raw": "<u2", ".r32": "<f4", ".hgt": ">i2"}

# Ground read in the wrong way is far rougher than this many times its true self.
_CLEARLY = 4
_JUDGED = 1 << 18  # Samples to judge by.


def of_array(source: object) -> Grid:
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
    return Grid(kind=values.dtype.name, values=values, usual_cell_m=ARRAY_CELL_M, voids=voids)


def read_npy(path: Path) -> Grid:
    try:
        return of_array(np.lib.format.open_memmap(path, "r"))
    except InputError:
        raise
    except (ValueError, TypeError, EOFError) as error:
        raise InputError("it is not a whole .npy file of real numbers") from error


def read_raw(path: Path, options: Options) -> Grid:
    usual, size = np.dtype(_TYPES[path.suffix.lower()]), path.stat().st_size
    rows, columns = _shape(size, usual.itemsize, options)
    check_size(rows, columns)
    data, remarks, voids = np.zeros((rows, columns), usual), [], None
    with path.open("rb") as file:
        file.readinto(data.view(np.uint8).data)
    if size < data.nbytes:
        voids = np.zeros((rows, columns), bool)
        voids[-1, -1] = True
        remarks.append(f"its {size:,} bytes are one short, so the last sample is a void")
    if options.byte_order:
        data = data.view(usual.newbyteorder("<" if options.byte_order == "little" else ">"))
    elif _is_swapped(data):
        data = data.view(usual.newbyteorder())
        order = "little" if data.dtype.str[0] == "<" else "big"
        remarks.append(f"{order}-endian by its smoothness, else set {spelt('byte_order')}")
    if not options.shape:
        _refuse_if_wider(data, size)
    kind = f"raw {data.dtype.name}"
    return Grid(kind=kind, values=data, usual_cell_m=PICTURE_CELL_M, voids=voids, remarks=remarks)


def _shape(size: int, width: int, options: Options) -> tuple[int, int]:
    side = math.isqrt(size // width)
    if options.shape is None and side * side * width != size:
        nearly = (side + 1) ** 2 * width == size + 1
        hint = f"it is one byte short of {side + 1} x {side + 1}" if nearly else "that is no square"
        raise InputError(
            f"it has {size:,} bytes, and at {width} a sample {hint}:"
            f" give its rows and columns as {spelt('shape')}"
        )
    rows, columns = options.shape or (side, side)
    if rows * columns * width not in (size, size + 1):
        raise InputError(
            f"it has {size:,} bytes, and {rows} rows of {columns} need"
            f" {rows * columns * width:,}: check {spelt('shape')}"
        )
    return rows, columns


def _is_swapped(data: NDArray[Any]) -> bool:
    some = thinned(data, max(1, _JUDGED // data.shape[1]))
    bytes_ = some.view(np.uint8).reshape(-1, some.itemsize)
    if some.itemsize == 2 and not np.ptp(bytes_, axis=0).all():
        return False  # With one byte constant, both orders give the same shape.
    swapped = some.view(some.dtype.newbyteorder())
    return _roughness(swapped[:, 1:], swapped[:, :-1]) * _CLEARLY < _roughness(
        some[:, 1:], some[:, :-1]
    )


def _refuse_if_wider(data: NDArray[Any], size: int) -> None:
    """2,048 x 512 has as many bytes as 1,024 x 1,024, but read so, its rows do not follow on."""
    side = len(data)
    flat = data.ravel()[data.size // 3 :][: _JUDGED + 8 * side]
    widths = [w for w in range(side, 4 * side + 1) if data.size % w == 0 and 4 * w < len(flat)]
    roughness = {width: _roughness(flat[width:], flat[:-width]) for width in widths}
    best = min(roughness, key=roughness.__getitem__, default=side)
    if best != side and 0 < roughness[best] * _CLEARLY < roughness[side]:
        raise InputError(
            f"its {size:,} bytes would make a square, but it looks like {data.size // best} rows"
            f" of {best}: give its rows and columns as {spelt('shape')}"
        )


def _roughness(a: NDArray[Any], b: NDArray[Any]) -> float:
    """The mean difference, leaving out the largest few, which may be voids."""
    with np.errstate(all="ignore"):
        differences = np.nan_to_num(abs(a.astype(float) - b), nan=1e38, posinf=1e38).ravel()
    steps = np.sort(differences[differences > 0])
    return float(steps[: len(steps) - len(steps) // 10].sum() / len(differences))
