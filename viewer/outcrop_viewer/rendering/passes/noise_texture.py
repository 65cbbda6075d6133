"""The one texture behind every material, wave and cloud, and where it lies in the world.

It is a cube of craggy noise that repeats. Level k lays it over the world `RATIO` times larger than
level k - 1, and turned. Each level's offset is worked out here in float64, so the pattern holds
still and stays sharp at any distance from the origin.
"""

import functools

import moderngl
import numpy as np
from numpy.typing import NDArray

from outcrop_viewer.rendering.projection import Array

TEXELS = 64
LEVELS = 12
FIRST_TEXEL_M = 0.004
RATIO = 3.3

_PERIODS_M = TEXELS * FIRST_TEXEL_M * RATIO ** np.arange(LEVELS)
_TURNS = 2.4 * np.arange(LEVELS) + 0.4
# Large features are drawn out vertically, and so run down slopes as gullies do.
_SQUASH = np.interp(_PERIODS_M, [30, 300], [0.8, 0.45])
# Rows: the cosine and sine of the turn, and the vertical scale, each over the period; the period.
_FRAMES = (
    np.stack([np.cos(_TURNS), np.sin(_TURNS), _SQUASH, _PERIODS_M**2], 1) / _PERIODS_M[:, None]
)
_TO_LEVELS = np.array([[[c, -s, 0], [s, c, 0], [0, 0, z]] for c, s, z, _ in _FRAMES])


def noise_texture(context: moderngl.Context) -> moderngl.Texture3D:
    """A is the height of a faceted relief, and RGB its gradient. 0.5 stands for 0."""
    return context.texture3d((TEXELS,) * 3, 4, _texels())


def noise_uniforms(eye_m: Array) -> dict[str, Array]:
    """For noise.glsl."""
    return {"noise_frames": _FRAMES, "noise_eye": _TO_LEVELS @ eye_m % 1}


@functools.cache
def _texels() -> NDArray[np.uint8]:
    random = np.random.default_rng(0)
    # The highest of several smooth fields has rounded faces that meet in sharp creases.
    coarse, fine = (np.max([_band(random, cycles) for _ in range(3)], axis=0) for cycles in (4, 9))
    relief = coarse + 0.45 * fine
    gradient = [np.roll(relief, -1, axis) - np.roll(relief, 1, axis) for axis in (2, 1, 0)]
    channels = np.stack([(c - c.mean()) / c.std() for c in (*gradient, relief)], axis=-1)
    return np.asarray(np.clip(channels * 36 + 128, 0, 255).astype(np.uint8))


def _band(random: np.random.Generator, cycles: float) -> NDArray[np.float32]:
    """Noise of about this many waves across the cube, with a standard deviation of 1."""
    whole, half = np.fft.fftfreq(TEXELS, 1 / TEXELS), np.fft.rfftfreq(TEXELS, 1 / TEXELS)
    frequency = np.sqrt(whole[:, None, None] ** 2 + whole[:, None] ** 2 + half**2, dtype=np.float32)
    phases = random.standard_normal((*frequency.shape, 2), np.float32).view(np.complex64)[..., 0]
    waves = np.fft.irfftn(phases * np.exp(-(((frequency / cycles - 1) * 2.5) ** 2)))
    return np.asarray(waves / waves.std(), np.float32)
