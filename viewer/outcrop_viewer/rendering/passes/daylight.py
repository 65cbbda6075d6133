"""Compute the colours of sunlight, sky and water from a look and the sun's position. No GL."""

import functools
import math

import numpy as np

from outcrop.materials.look import Look
from outcrop_viewer.rendering.gl.device import Uniforms
from outcrop_viewer.rendering.projection import Array, direction

_SUN_RADIANCE = 3.0  # Of a white surface that faces the sun, with no atmosphere.
_ZENITH_OPTICAL_DEPTH = np.array([0.035, 0.085, 0.17])  # For red, green and blue.
_THICKNESS = 0.003  # Of the atmosphere, relative to the planet's radius.


@functools.lru_cache(maxsize=4)
def look_uniforms(look: Look, sun: tuple[float, float]) -> Uniforms:
    """Return each colour and number of the look as `look_<name>`, and the colours of the light."""
    colours = {name: np.array(rgb) for name, rgb in look.linear_colours.items()}
    numbers = {name: value for name, value in vars(look).items() if isinstance(value, float)}
    elevation, to_sun = sun[1], direction(*sun)[2]
    # The sky is lit at high altitude, where the sun sets later and is less red.
    day = float(np.interp(elevation, [-14, -5, 0, 6, 18], [0.015, 0.1, 0.33, 0.62, 1]))
    dusk = float(np.interp(elevation, [-10, -1, 5, 20], [0, 1, 0.75, 0]))
    zenith = colours["sky"] * day
    horizon = colours["haze"] * day * (1 + dusk * np.array([0.12, -0.16, -0.2]))
    skylight = zenith * 0.55 + horizon * 0.45
    sunlight = colours["sunlight"] * _transmittance(elevation)
    sunlight *= _SUN_RADIANCE * np.interp(elevation, [-1.5, 1], [0, 1])
    ground_albedo = colours["rock"] * 0.6 + colours["grass"] * 0.4
    water_hue = (colours["water"] / max(*colours["water"], 1e-4)) ** 0.3
    return {f"look_{name}": value for name, value in (colours | numbers).items()} | {
        "to_sun": to_sun,
        "sunlight": sunlight,
        "sun_glow": colours["sunlight"] * _transmittance(max(elevation, 0) + 1.5) * day,
        "zenith": zenith,
        "horizon": horizon,
        "skylight": skylight,
        "ground_bounce": (sunlight * max(to_sun[2] + 0.2, 0) + skylight) * ground_albedo,
        "water_emission": water_hue**2 * look.water_glow,
        "water_absorption": (3.2 - 2.65 * water_hue) / look.clarity,
    }


def _transmittance(elevation: float) -> Array:
    """Return the fraction of sunlight that passes through a spherical shell of air."""
    sine = math.sin(math.radians(max(elevation, 0)))
    air_mass = (math.sqrt(sine**2 + 2 * _THICKNESS + _THICKNESS**2) - sine) / _THICKNESS
    return np.asarray(np.exp(-_ZENITH_OPTICAL_DEPTH * air_mass))
