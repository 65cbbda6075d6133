"""Turn a look and the sun's place into the colours and constants that the shaders use. No GL."""

import functools
import math
from dataclasses import fields

import numpy as np

from outcrop.base.colour import linear
from outcrop.materials.look import Look
from outcrop_viewer.rendering.gl.device import Uniforms
from outcrop_viewer.rendering.projection import direction

_SUN_STRENGTH = 3.0  # The radiance of white ground that faces a sun undimmed by air.
_AIR_DEPTH = np.array([0.035, 0.085, 0.17])  # Optical depth straight up, for red, green and blue.


@functools.lru_cache(maxsize=4)
def look_uniforms(look: Look, sun: tuple[float, float]) -> Uniforms:
    """Each colour and number of the look as `look_<name>`, and the light of the hour."""
    values = {field.name: getattr(look, field.name) for field in fields(look)}
    uniforms: dict[str, object] = {
        f"look_{name}": linear(value) if isinstance(value, str) else value
        for name, value in values.items()
        if isinstance(value, str | float)
    }
    elevation = sun[1]
    sunlight = np.array(linear(look.sunlight)) * _through_air(elevation)
    # The sky is lit by higher air, where the sun sets later and is less red.
    day = float(np.interp(elevation, [-14, -5, 0, 6, 18], [0.015, 0.1, 0.33, 0.62, 1]))
    dusk = float(np.interp(elevation, [-10, -1, 5, 20], [0, 1, 0.75, 0]))
    zenith, haze = np.array(linear(look.sky)) * day, np.array(linear(look.haze)) * day
    horizon = haze * (1 + dusk * np.array([0.12, -0.16, -0.2]))
    skylight = zenith * 0.55 + horizon * 0.45
    sunlight *= _SUN_STRENGTH * np.interp(elevation, [-1.5, 1], [0, 1])
    to_sun = direction(*sun)[2]
    ground = np.array(linear(look.rock)) * 0.6 + np.array(linear(look.grass)) * 0.4
    water_hue = (np.array(linear(look.water)) / max(*linear(look.water), 1e-4)) ** 0.3
    return uniforms | {
        "to_sun": to_sun,
        "sunlight": sunlight,
        "sun_glow": np.array(linear(look.sunlight)) * _through_air(max(elevation, 0) + 1.5) * day,
        "zenith": zenith,
        "horizon": horizon,
        "skylight": skylight,
        "bounce": (sunlight * max(to_sun[2] + 0.2, 0) + skylight) * ground,
        "water_light": water_hue**2 * look.water_glow,
        "water_absorption": (3.2 - 2.65 * water_hue) / look.clarity,
    }


def _through_air(elevation: float) -> np.ndarray:
    """The share of sunlight that reaches the ground. The air is a shell, so the path is finite."""
    rise, shell = math.sin(math.radians(max(elevation, 0))), 0.003
    air_mass = (math.sqrt(rise**2 + 2 * shell + shell**2) - rise) / shell
    return np.asarray(np.exp(-_AIR_DEPTH * air_mass))
