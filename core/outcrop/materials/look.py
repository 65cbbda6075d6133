"""The palette, materials and atmosphere that a world chooses. Plain, checked data.

The viewer draws it, and `materials` applies it to points for exports.
A *mask* is a field from 0 to 1, such as `f > 0.3` or a `smoothstep`; its border is at 0.5.
"""

import numbers
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, fields

from outcrop.base import limits
from outcrop.base.colour import linear
from outcrop.base.errors import InputError
from outcrop.field.graph import Field, as_field

MAX_MATERIALS = 8
BUILT_IN_MATERIALS = ("rock", "grass", "snow", "sand")

_MAY_BE_FIELDS = ("grass_line", "snow_line", "dry")
_HEIGHTS_M = (-limits.MAX_COORDINATE_M, limits.MAX_COORDINATE_M)
_RANGES = {
    "grass_slope": (0, 90),
    "grass_line": _HEIGHTS_M,
    "snow_line": _HEIGHTS_M,
    "relief": (0, 4),
    "clarity": (0.01, 1e4),
    "visibility": (1, 1e8),
    "dry": (0, 1),
    "water_glow": (0, 100),
    "clouds": (0, 1),
    "lamp": (0, 100),
    "exposure": (-8, 8),
}


@dataclass(frozen=True)
class Material:
    """A world's own material, laid over the built-in ones where a mask says so."""

    name: str  # Of its mask in exports.
    colour: str
    where: "Field | float"
    on: str | None = None  # It covers only this built-in material, as a biome does the grass.
    glow: float = 0.0  # The light that it gives off: 1 is about as bright as in sunshine.

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"[\w-]{1,40}", self.name):
            raise InputError(f"a material's name must be one word, not {reprlib.repr(self.name)}")
        if self.on is not None and self.on not in BUILT_IN_MATERIALS:
            choices = ", ".join(BUILT_IN_MATERIALS)
            raise InputError(f"on must be one of {choices}, not {reprlib.repr(self.on)}")
        linear(self.colour)
        object.__setattr__(self, "where", field_or_number("where", self.where, 0, 1))
        object.__setattr__(self, "glow", limits.number("glow", self.glow, 0, 100))


@dataclass(frozen=True, kw_only=True)
class Look:
    """How a world is coloured and lit. Colours are sRGB, as "#rrggbb"; units metres and degrees."""

    grass: str = "#4f6535"
    dry_grass: str = "#857c4e"  # In patches, on ridges, and towards the grass line.
    rock: str = "#8f8880"
    strata: str = "#655a52"  # The darker bands in rock.
    sand: str = "#cdbb94"  # The shore and the sea bed.
    snow: str = "#f0f2f5"
    cap: str = "#6b6560"  # A world's rock ceiling.
    grass_slope: float = 40.0  # Steeper ground is bare. 0 leaves no grass.
    grass_line: "Field | float" = 520.0  # Higher ground is bare.
    snow_line: "Field | float" = 640.0
    relief: float = 1.0  # The strength of bumps finer than the triangles.
    materials: Sequence[Material] = ()  # Later ones cover earlier ones.

    water: str = "#12506b"  # Where it is deep.
    clarity: float = 9.0  # The depth at which the bed fades from sight.
    dry: "Field | float" = 0.0  # A mask of the places that water stays out of.
    water_glow: float = 0.0  # The water's own light, which also falls on the rock round it.

    sun: tuple[float, float] = (245.0, 19.0)  # Azimuth (0 is north, 90 east) and elevation.
    sunlight: str = "#fffaf2"  # Before the air reddens it.
    sky: str = "#3f78c8"  # Overhead.
    haze: str = "#bfd3e6"  # At the horizon.
    visibility: float = 30_000.0  # The distance at which haze hides nine tenths of the ground.
    clouds: float = 0.4  # How much of the sky they cover.

    glow: str = "#14171c"  # The light that is left where no sky reaches.
    lamp: float = 1.0  # The strength of the head lamp, which comes on in the dark.
    exposure: float = 0.0  # In stops.

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name == "sun":
                value = limits.sun_angles(value)
            elif name == "materials":
                value = _materials(value)
            elif name in _MAY_BE_FIELDS:
                value = field_or_number(name, value, *_RANGES[name])
            elif name in _RANGES:
                value = limits.number(name, value, *_RANGES[name])
            else:
                linear(value, name)
            object.__setattr__(self, name, value)

    @property
    def fields(self) -> "list[Field]":
        """All the fields that the look uses."""
        values = [getattr(self, name) for name in _MAY_BE_FIELDS]
        values += [material.where for material in self.materials]
        return [value for value in values if not isinstance(value, float)]


def field_or_number(name: str, value: object, lo: float, hi: float) -> "Field | float":
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return limits.number(name, value, lo, hi)
    return as_field(value, name)


def _materials(value: object) -> tuple[Material, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(m, Material) for m in value):
        raise TypeError(f"materials must be a list of oc.Material, not {reprlib.repr(value)}")
    limits.integer("the number of materials", len(value), 0, MAX_MATERIALS)
    names = [*BUILT_IN_MATERIALS, *(material.name for material in value)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"materials need names of their own, and {name!r} is taken")
    return tuple(value)
