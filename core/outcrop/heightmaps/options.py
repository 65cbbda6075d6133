"""What a user may say about a heightmap that its file does not. Needs neither numba nor numpy."""

import math
import numbers
import reprlib
from dataclasses import dataclass
from typing import Any, Self, TypedDict

from outcrop.base import limits
from outcrop.base.errors import InputError

IMAGE_SUFFIXES = (".png", ".webp", ".jpg", ".jpeg")
RAW_SUFFIXES = (".r16", ".raw", ".r32")
SUFFIXES = (".tif", ".tiff", ".hgt", ".asc", *IMAGE_SUFFIXES, *RAW_SUFFIXES, ".npy")

ENCODINGS = ("grey", "terrain-rgb", "terrarium")
BYTE_ORDERS = ("little", "big")


class Keywords(TypedDict, total=False):
    """The options as `heightmap` and `load` take them. None means not given."""

    cell_size: float | tuple[float, float] | None
    height_range: tuple[float, float] | None
    height_unit: float | None
    encoding: str | None
    shape: tuple[int, int] | None
    byte_order: str | None
    nodata: float | None


@dataclass(frozen=True, kw_only=True)
class Options:
    cell_size: tuple[float, float] | None = None  # East and north, in metres.
    height_range: tuple[float, float] | None = None
    height_unit: float | None = None
    encoding: str | None = None
    shape: tuple[int, int] | None = None
    byte_order: str | None = None
    nodata: float | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        for name in given.keys() - _CHECKS.keys():
            raise TypeError(f"a heightmap has no option {name!r}: it has {', '.join(_CHECKS)}")
        options = cls(**{n: _CHECKS[n](spelt(n), v) for n, v in given.items() if v is not None})
        if options.height_range and options.height_unit:
            raise InputError(f"give {spelt('height_range')} or {spelt('height_unit')}, not both")
        return options


def spelt(name: str) -> str:
    """An option's name for a message, which may be read from Python or from the command line."""
    return f"{name} (--{name.replace('_', '-')})"


def _cell_size(name: str, value: object) -> tuple[float, ...]:
    sides = (value, value) if isinstance(value, numbers.Real) else limits.items(name, value, 2)
    return tuple(limits.number(name, side, *limits.HEIGHTMAP_CELLS_M) for side in sides)


def _height_range(name: str, value: object) -> tuple[float, float]:
    most = limits.MAX_COORDINATE_M
    lo, hi = (limits.number(name, end, -most, most) for end in limits.items(name, value, 2))
    if lo == hi:
        raise InputError(f"{name} must be two different heights, not {lo:g} twice")
    return lo, hi


def _shape(name: str, value: object) -> tuple[int, ...]:
    sides = limits.items(name, value, 2)
    return tuple(limits.integer(name, side, 2, limits.MAX_HEIGHTMAP_SAMPLES) for side in sides)


def _nodata(name: str, value: object) -> float:
    is_nan = isinstance(value, float) and math.isnan(value)
    return math.nan if is_nan else limits.number(name, value)


def _one_of(name: str, value: object, choices: tuple[str, ...]) -> str:
    word = value.lower().replace("gray", "grey") if isinstance(value, str) else None
    if word not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {reprlib.repr(value)}")
    return word


_CHECKS: dict[str, Any] = {
    "cell_size": _cell_size,
    "height_range": _height_range,
    "height_unit": lambda name, value: limits.number(name, value, 1e-9, 1e6),
    "encoding": lambda name, value: _one_of(name, value, ENCODINGS),
    "shape": _shape,
    "byte_order": lambda name, value: _one_of(name, value, BYTE_ORDERS),
    "nodata": _nodata,
}
