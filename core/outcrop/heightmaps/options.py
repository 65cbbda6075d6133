"""Heightmap options, which supply or override a file's metadata. Quick to import."""

import contextlib
import math
import numbers
import re
import reprlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypedDict

from outcrop.base import limits
from outcrop.base.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

ENCODINGS = ("grey", "terrain-rgb", "terrarium", "gsi")
BYTE_ORDERS = ("little", "big")
ARRAY_CELL_M, IMAGE_CELL_M, DEM_CELL_M = 1.0, 10.0, 30.0  # For sources that state no cell size.


class HeightmapKeywords(TypedDict, total=False):
    """The options as `heightmap` and `load` accept them. None means not given."""

    cell_size: float | tuple[float, float] | None
    height_range: tuple[float, float] | None
    height_unit: float | None
    encoding: str | None
    shape: tuple[int, int] | None
    byte_order: str | None
    nodata: float | None
    dtype: "DTypeLike | None"
    layer: int | str | None
    smooth: bool | None


@dataclass(frozen=True, kw_only=True)
class HeightmapOptions:
    cell_size: tuple[float, float] | None = None  # East and north, in metres.
    height_range: tuple[float, float] | None = None
    height_unit: float | None = None
    encoding: str | None = None
    shape: tuple[int, int] | None = None
    byte_order: str | None = None
    nodata: float | None = None
    dtype: str | None = None  # numpy's name, after < or > if a byte order was given with it.
    layer: int | str | None = None
    smooth: bool | None = None  # Never False.

    @classmethod
    def checked(cls, **given: Any) -> Self:
        for name in given.keys() - _VALIDATORS.keys():
            raise TypeError(f"a heightmap has no option {name!r}: it has {', '.join(_VALIDATORS)}")
        given = {name: value for name, value in given.items() if value is not None}
        options = cls(**{n: _VALIDATORS[n](option(n), value) for n, value in given.items()})
        if options.height_range and options.height_unit:
            raise InputError(f"give {option('height_range')} or {option('height_unit')}, not both")
        return options


def option(name: str) -> str:
    """Name an option in a message, for both Python and command-line users."""
    return f"{name} (--{name.replace('_', '-')})"


def _cell_size(name: str, value: object) -> tuple[float, ...]:
    sides = (value, value) if isinstance(value, numbers.Real) else limits.items(name, value, 2)
    return tuple(limits.number(name, side, *limits.HEIGHTMAP_CELLS_M) for side in sides)


def _height_range(name: str, value: object) -> tuple[float, float]:
    lo, hi = (limits.coordinate(name, end) for end in limits.items(name, value, 2))
    if lo == hi:
        raise InputError(f"{name} must be two different heights, not {lo:g} twice")
    return lo, hi


def _shape(name: str, value: object) -> tuple[int, ...]:
    sides = limits.items(name, value, 2)
    return tuple(limits.integer(name, side, 2, limits.MAX_HEIGHTMAP_SAMPLES) for side in sides)


def _nodata(name: str, value: object) -> float:
    is_nan = isinstance(value, float) and math.isnan(value)
    return math.nan if is_nan else limits.number(name, value)


def _dtype(name: str, value: Any) -> str:
    import numpy as np

    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        dtype = np.dtype(value.lower() if isinstance(value, str) else value)
        if dtype.kind in "iuf" and dtype.itemsize <= 8:
            has_order = not dtype.isnative or str(value).startswith(("<", ">"))
            return str(dtype.str if has_order else dtype.name)
    raise InputError(
        f"{name} must be a type such as uint8, int16 or float32, not {reprlib.repr(value)}"
    )


def _layer(name: str, value: object) -> int | str:
    if isinstance(value, str) and not re.fullmatch(r"0|[1-9][0-9]{0,3}", value):
        return limits.label(name, value)
    return limits.integer(name, int(value) if isinstance(value, str) else value, 1, 65_536)


def _choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    text = value.lower().replace("gray", "grey") if isinstance(value, str) else value
    return limits.choice(name, text, choices)


_VALIDATORS: dict[str, Any] = {
    "cell_size": _cell_size,
    "height_range": _height_range,
    "height_unit": lambda name, value: limits.number(name, value, 1e-9, 1e6),
    "encoding": lambda name, value: _choice(name, value, ENCODINGS),
    "shape": _shape,
    "byte_order": lambda name, value: _choice(name, value, BYTE_ORDERS),
    "nodata": _nodata,
    "dtype": _dtype,
    "layer": _layer,
    "smooth": lambda name, value: limits.flag(name, value) or None,
}
