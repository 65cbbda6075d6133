"""The palette and atmosphere that a world chooses. Plain, checked data; the viewer draws it."""

import re
import reprlib
from dataclasses import dataclass, fields

from outcrop import limits
from outcrop.errors import InputError
from outcrop.limits import Vector

_HEIGHTS_M = (-limits.MAX_COORDINATE_M, limits.MAX_COORDINATE_M)
_RANGES = {
    "grass_slope": (0, 90),
    "grass_line": _HEIGHTS_M,
    "snow_line": _HEIGHTS_M,
    "relief": (0, 4),
    "clarity": (0.01, 1e4),
    "visibility": (1, 1e8),
    "clouds": (0, 1),
    "lamp": (0, 100),
    "exposure": (-8, 8),
}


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
    grass_line: float = 520.0  # Higher ground is bare.
    snow_line: float = 640.0
    relief: float = 1.0  # The strength of bumps finer than the triangles.

    water: str = "#12506b"  # Where it is deep.
    clarity: float = 9.0  # The depth at which the bed fades from sight.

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
                value = sun_angles(value)
            elif name in _RANGES:
                value = limits.number(name, value, *_RANGES[name])
            else:
                linear(value, name)
            object.__setattr__(self, name, value)


def sun_angles(value: object) -> tuple[float, float]:
    """Return a user's azimuth and elevation, checked."""
    azimuth, elevation = limits.items("sun", value, 2)
    return limits.number("sun azimuth", azimuth), limits.number("sun elevation", elevation, -90, 90)


def linear(colour: object, name: str = "colour") -> Vector:
    """Return the linear red, green and blue of an sRGB colour written "#rrggbb"."""
    wanted = f'{name} must be a colour such as "#4d6b2c", not {reprlib.repr(colour)}'
    if not isinstance(colour, str):
        raise TypeError(wanted)
    if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise InputError(wanted)
    encoded = (byte / 255 for byte in bytes.fromhex(colour[1:]))
    red, green, blue = (
        v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in encoded
    )
    return red, green, blue
