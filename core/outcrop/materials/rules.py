"""The material model: every terrain material, built-in or a world's own, as plain data.

A rule has conditions, which say where the material covers the ones before it, and an appearance.
`weights.py` evaluates the conditions with numpy, and the viewer compiles the same rules to GLSL.
Both use linear combinations of these attributes of a surface point:

    one, grass_slope       The constant 1, and the look's slope limit in degrees.
    slope, sky, cap        Degrees; sky visibility from 0 to 1; and 1 on the cap, 0 elsewhere.
    above_*_m              The height above the grass line, the snow line and the water.
    mask                   The rule's own `where` field, minus 0.5.
    broad, patches         Noise with unit variance, with features of about 1 km and 100 m.

Only the shader has the rest. Conditions may use just the first two, to roughen their borders:

    detail, specks         Pixel-scale noise with unit variance.
    grain, concavity       `detail` times its number of octaves; and curvature near the eye.
    strata, cliff_strata   Layered noise; and the same, faded out on level ground.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from outcrop.base.colour import srgb_to_linear
from outcrop.base.limits import Vector
from outcrop.materials.look import Look

Terms = Mapping[str, float]  # A linear combination: a coefficient for each attribute.
_ZERO: Terms = {}


class Condition(NamedTuple):
    """A smoothstep from 0 to 1, as the sum of the terms runs from `-softness` to `softness`."""

    terms: Terms
    softness: float


class Appearance(NamedTuple):
    colour: Vector  # Linear RGB.
    second_colour: Vector = (0, 0, 0)
    blend: Terms = _ZERO  # How far the colour moves towards the second, clamped from 0 to 1.
    extra_blend: tuple[float, Condition] | None = None  # Added where the condition holds.
    stops: Terms = _ZERO  # The variation in brightness, in powers of two.
    cracked: bool = False
    smoothness: float | None = None  # 1 flattens all bumps. None keeps those of what it covers.
    glow: float = 0.0
    halo: Terms = _ZERO  # From 0 to 1: how strongly its glow lights the surface around it.


class MaterialRule(NamedTuple):
    name: str  # Of its mask in exports. Rules may share one.
    conditions: list[Condition]  # Its coverage is their product.
    appearance: Appearance
    on: str | None = None  # The coverage is also scaled by this built-in material's weight.


def _negated(terms: Terms) -> dict[str, float]:
    return {name: -factor for name, factor in terms.items()}


_OPEN_SKY = Condition({"sky": 1, "one": -0.3, "detail": 0.03}, 0.1)
_BEACH = {"one": 2.2, "above_water_m": -1, "broad": 0.6, "patches": 0.7, "detail": 0.15}
# Grass and snow leave steep shores bare. On a gentle shore they must reach under the sand, since
# two fades in one place would show the rock between them.
_INLAND = Condition(_negated(_BEACH) | {"one": 34 / 7 - _BEACH["one"], "slope": -1 / 7}, 0.4)
_ABOVE_GRASS = {"above_grass_line_m": 1 / 90, "broad": 0.5, "patches": 0.25}
_NEAR_GRASS_LINE = Condition(_ABOVE_GRASS | {"one": 1.2, "concavity": -0.6}, 1.5)
_SNOW_DEPTH = {"above_snow_line_m": 1 / 70, "broad": 0.5, "patches": 0.2}

_GRASS = [
    Condition({"grass_slope": 1, "one": -0.5}, 0.5),  # A limit of 0 leaves no grass.
    Condition({"grass_slope": 1, "slope": -1, "patches": 2, "detail": 1.5}, 2),
    Condition(_negated(_ABOVE_GRASS) | {"detail": 0.2}, 0.35),
]
_SNOW = [
    Condition(_SNOW_DEPTH | {"detail": 0.15}, 0.2),
    # Snow holds on slopes of 38°, plus 4° for each unit of depth, up to 54°.
    Condition(_SNOW_DEPTH | {"one": 38 / 4, "slope": -1 / 4}, 0.4),
    Condition({"one": 54, "slope": -1}, 1.6),
]
_SAND = [Condition(_BEACH, 0.4), Condition({"one": 30, "slope": -1}, 4)]


def material_rules(look: Look) -> list[MaterialRule]:
    """List a look's rules from the bottom layer up. The world's own materials come last."""
    rgb = look.linear_colours
    strata = {"one": 0.3, "cliff_strata": 0.3, "broad": 0.12}
    stone = {"grain": 0.045, "concavity": -0.2}
    rock = Appearance(rgb["rock"], rgb["strata"], strata, stops=stone, cracked=True, smoothness=0)
    cap = Appearance(rgb["cap"], stops=stone | {"strata": 0.14}, cracked=True, smoothness=0)
    grass = Appearance(
        rgb["grass"],
        rgb["dry_grass"],
        blend={"one": 0.3, "broad": 0.16, "patches": 0.1, "detail": 0.06, "concavity": -0.3},
        extra_blend=(0.4, _NEAR_GRASS_LINE),
        stops={"detail": 0.09, "patches": 0.07},
        smoothness=0.72,
    )
    snow = Appearance(rgb["snow"], stops={"one": math.log2(0.85)}, smoothness=0.8)
    sand = Appearance(rgb["sand"], stops={"detail": 0.04}, smoothness=0.88)
    rules = [
        MaterialRule("rock", [], rock),
        MaterialRule("grass", [*_GRASS, _INLAND, _OPEN_SKY], grass),
        MaterialRule("snow", [*_SNOW, _INLAND, _OPEN_SKY], snow),
        MaterialRule("sand", _SAND, sand),
        MaterialRule("rock", [Condition({"cap": 1, "one": -0.5}, 0.5)], cap),
    ]
    for material in look.materials:
        own = Appearance(srgb_to_linear(material.colour), stops={"detail": 0.12})
        border = {"mask": 1, "detail": 0.08}
        if material.glow:  # Where its mask is weak, it breaks up into specks.
            own = own._replace(glow=material.glow, halo={"mask": 4, "one": 2})
            border = {"mask": 1, "specks": 0.19}
        conditions = [Condition(border, 0.1), Condition({"mask": 1, "one": 0.4}, 0.1)]
        rules.append(MaterialRule(material.name, conditions, own, material.on))
    return rules
